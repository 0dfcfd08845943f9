//! A function's loop over the lanes, compiled for each host level.

use fearless_simd::prelude::*;
use fearless_simd::{Fallback, f32x16, f64x4, u32x8, u32x16};

use super::lanes::{HALF, Vectors, Words, is_set};
use crate::Mode;
use crate::num::Env;
use crate::table::op::{Inputs, Op, split};

/// The operands of half a wave.
pub(super) struct Job<'a> {
    /// Each source's low and high dword.
    pub sources: [[&'a Words; 2]; 3],
    /// Negative where the mask's bit is set.
    pub flags: &'a Words,
    pub mode: Mode,
    pub clamp: bool,
    pub first_lane: u32,
}

/// The low dwords, the high dwords, and all ones where the flag is set.
#[repr(align(64))]
pub(super) struct Results(pub [Words; 3]);

impl Results {
    pub const ZERO: Self = Self([[0; HALF]; 3]);
}

/// The compiler vectorises this; the functions are written so that it can. The sources that have a bit in
/// `UNIFORM` come from `scalars`.
#[inline(always)]
pub(super) fn evaluate<O: Op, const UNIFORM: u8>(
    job: &Job<'_>,
    scalars: [u64; 3],
    Results(results): &mut Results,
) {
    // With the rounding bits known to be clear, the calls to software floats fold away.
    let mode = Mode(job.mode.0 & (Mode::IEEE | Mode::DX10_CLAMP));
    let [[a, a_high], [b, b_high], [c, c_high]] = job.sources;
    for lane in 0..HALF {
        let sources = [
            if UNIFORM & 1 != 0 { split(scalars[0]) } else { [a[lane], a_high[lane]] },
            if UNIFORM & 2 != 0 { split(scalars[1]) } else { [b[lane], b_high[lane]] },
            if UNIFORM & 4 != 0 { split(scalars[2]) } else { [c[lane], c_high[lane]] },
        ];
        let env = Env { mode, clamp: job.clamp, lane: job.first_lane & 32 | lane as u32 };
        let outputs = O::apply(Inputs::new(sources, (job.flags[lane] as i32) < 0, env));
        if O::SIGNATURE.result.dwords() > 0 {
            results[0][lane] = outputs.value[0];
        }
        if O::SIGNATURE.result.dwords() > 1 {
            results[1][lane] = outputs.value[1];
        }
        if O::SIGNATURE.flag_out {
            results[2][lane] = u32::from(outputs.flag).wrapping_neg();
        }
    }
}

fn on_baseline<O: Op>(job: &Job<'_>, results: &mut Results) {
    evaluate::<O, 0>(job, [0; 3], results);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn on_avx2<O: Op>(job: &Job<'_>, results: &mut Results) {
    evaluate::<O, 0>(job, [0; 3], results);
}

/// The loops of one function, for when it is not inlined in the interpreter.
pub(crate) struct Kernels {
    /// For the compiler's default target, which on AArch64 has NEON.
    baseline: fn(&Job<'_>, &mut Results),
    #[cfg(target_arch = "x86_64")]
    avx2: unsafe fn(&Job<'_>, &mut Results),
}

impl Kernels {
    pub const fn of<O: Op>() -> Self {
        Self {
            baseline: on_baseline::<O>,
            #[cfg(target_arch = "x86_64")]
            avx2: if cfg!(debug_assertions) { on_baseline::<O> } else { on_avx2::<O> },
        }
    }
}

/// A host level. Holding one proves that the host has its instructions.
pub(super) trait Host: Simd {
    /// Whether hot functions are worth inlining in the interpreter.
    const INLINES: bool = true;

    /// Runs `work` in a function of its own, which has the host's registers to itself.
    #[inline(never)]
    fn apart<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn call(self, kernels: &Kernels, job: &Job<'_>, results: &mut Results) {
        (kernels.baseline)(job, results);
    }

    #[inline(always)]
    fn is_zero(self, lanes: u32x16<Self>) -> bool {
        lanes.simd_eq(0).all_true()
    }

    /// `chosen` where `signs` is negative, and `other` elsewhere.
    #[inline(always)]
    fn choose(self, signs: u32x16<Self>, chosen: u32x16<Self>, other: u32x16<Self>) -> u32x16<Self> {
        is_set(signs).select(chosen, other)
    }

    /// The mask of the negative lanes.
    #[inline(always)]
    fn signs(self, [low, high]: Vectors<Self>) -> u32 {
        (is_set(low).to_bitmask() | is_set(high).to_bitmask() << 16) as u32
    }

    /// Whether any lane may be an f32 NaN.
    #[inline(always)]
    fn any_nan(self, first: Vectors<Self>, second: Vectors<Self>) -> bool {
        let [a, b, c, d]: [f32x16<Self>; 4] =
            [first[0].bitcast(), first[1].bitcast(), second[0].bitcast(), second[1].bitcast()];
        (a + b + (c + d)).is_nan().any_true()
    }

    /// The doubles of eight lanes, in whatever order is cheapest.
    #[inline(always)]
    fn join(self, low: u32x8<Self>, high: u32x8<Self>) -> [f64x4<Self>; 2] {
        [low.zip_low(high).bitcast(), low.zip_high(high).bitcast()]
    }

    /// The inverse of [`Self::join`].
    #[inline(always)]
    fn split(self, [first, second]: [f64x4<Self>; 2]) -> [u32x8<Self>; 2] {
        let (first, second): (u32x8<Self>, u32x8<Self>) = (first.bitcast(), second.bitcast());
        [first.unzip_low(second), first.unzip_high(second)]
    }
}

impl Host for Fallback {
    const INLINES: bool = false;
}

#[cfg(target_arch = "aarch64")]
impl Host for fearless_simd::Neon {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    //! In each block, `self` exists only on hosts with the features of its level.

    use std::arch::x86_64::*;

    use fearless_simd::{Avx2, Avx512};

    use super::*;

    /// The methods that call code for a level. Its features are those that `fearless_simd` detects for it.
    macro_rules! calls {
        ($features:literal) => {
            #[inline(always)]
            fn apart<R>(self, work: impl FnOnce() -> R) -> R {
                #[inline(never)]
                #[target_feature(enable = $features)]
                fn apart<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                // SAFETY: see the module.
                unsafe { apart(work) }
            }

            #[inline(always)]
            fn call(self, kernels: &Kernels, job: &Job<'_>, results: &mut Results) {
                // SAFETY: see the module.
                unsafe { (kernels.avx2)(job, results) }
            }
        };
    }

    impl Host for Avx512 {
        calls!(
            "adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f,avx512ifma,avx512vbmi,avx512vbmi2,avx512vl,\
            avx512vnni,avx512vpopcntdq,bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,pclmulqdq,popcnt,rdrand,rdseed,\
            sha,vaes,vpclmulqdq,xsave,xsavec,xsaveopt,xsaves"
        );
    }

    /// Keeps the compiler from making a masked store of a blend.  AMD hosts run those slowly.
    #[inline]
    #[target_feature(enable = "avx")]
    fn opaque(mut lanes: __m256) -> __m256 {
        // SAFETY: it is a comment.
        unsafe {
            std::arch::asm!("/* {0} */", inout(ymm_reg) lanes, options(pure, nomem, nostack, preserves_flags))
        };
        lanes
    }

    #[inline(always)]
    fn quarters([low, high]: Vectors<Avx2>) -> [__m256i; 4] {
        let ((a, b), (c, d)) = (low.split(), high.split());
        [a.into(), b.into(), c.into(), d.into()]
    }

    /// Each of these takes half the instructions of the portable form.
    impl Host for Avx2 {
        calls!("avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave");

        #[inline(always)]
        fn choose(self, signs: u32x16<Self>, chosen: u32x16<Self>, other: u32x16<Self>) -> u32x16<Self> {
            let (signs, chosen, other) = (signs.split(), chosen.split(), other.split());
            macro_rules! blend {
                ($half:tt) => {{
                    let float = _mm256_castsi256_ps;
                    let blended = _mm256_blendv_ps(
                        float(other.$half.into()),
                        float(chosen.$half.into()),
                        float(signs.$half.into()),
                    );
                    u32x8::simd_from(self, _mm256_castps_si256(opaque(blended)))
                }};
            }
            // SAFETY: see the module.
            unsafe { blend!(0).combine(blend!(1)) }
        }

        #[inline(always)]
        fn is_zero(self, lanes: u32x16<Self>) -> bool {
            let (low, high) = lanes.split();
            let any = (low | high).into();
            // SAFETY: see the module.
            unsafe { _mm256_testz_si256(any, any) != 0 }
        }

        #[inline(always)]
        fn signs(self, lanes: Vectors<Self>) -> u32 {
            let [a, b, c, d] = quarters(lanes);
            // SAFETY: see the module.
            unsafe {
                let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
                let in_order = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
                _mm256_movemask_epi8(in_order) as u32
            }
        }

        #[inline(always)]
        fn any_nan(self, first: Vectors<Self>, second: Vectors<Self>) -> bool {
            let ([a, b, c, d], [e, f, g, h]) = (quarters(first), quarters(second));
            macro_rules! unordered {
                ($a:ident, $b:ident) => {
                    _mm256_cmp_ps::<_CMP_UNORD_Q>(_mm256_castsi256_ps($a), _mm256_castsi256_ps($b))
                };
            }
            // SAFETY: see the module.
            unsafe {
                let (first, second) = (
                    _mm256_or_ps(unordered!(a, b), unordered!(c, d)),
                    _mm256_or_ps(unordered!(e, f), unordered!(g, h)),
                );
                _mm256_movemask_ps(_mm256_or_ps(first, second)) != 0
            }
        }

        #[inline(always)]
        fn join(self, low: u32x8<Self>, high: u32x8<Self>) -> [f64x4<Self>; 2] {
            let (low, high) = (low.into(), high.into());
            // SAFETY: see the module.
            unsafe {
                let (first, second) = (_mm256_unpacklo_epi32(low, high), _mm256_unpackhi_epi32(low, high));
                [_mm256_castsi256_pd(first).simd_into(self), _mm256_castsi256_pd(second).simd_into(self)]
            }
        }

        #[inline(always)]
        fn split(self, [first, second]: [f64x4<Self>; 2]) -> [u32x8<Self>; 2] {
            // SAFETY: see the module.
            unsafe {
                let (a, b) = (_mm256_castpd_ps(first.into()), _mm256_castpd_ps(second.into()));
                let (low, high) =
                    (_mm256_shuffle_ps::<0b10_00_10_00>(a, b), _mm256_shuffle_ps::<0b11_01_11_01>(a, b));
                [_mm256_castps_si256(low).simd_into(self), _mm256_castps_si256(high).simd_into(self)]
            }
        }
    }
}
