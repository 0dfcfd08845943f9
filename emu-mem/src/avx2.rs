//! Letting the compiler use AVX2 in ordinary loops over lanes.

/// Runs `work` as compiled for AVX2, if the host has that. Only what is inlined into `work` gains.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = fearless_simd::Level::new().as_avx2() {
        return fearless_simd::Simd::vectorize(avx2, work);
    }
    work()
}
