//! What the fast tier needs from a SIMD level besides `fearless_simd`, or can have more cheaply on some.

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86;

use fearless_simd::prelude::*;
use fearless_simd::{Fallback, f32x16, f64x8, u32x16};

use super::kernel::{Job, Kernels, Results};
use super::lanes::{Vectors, is_set};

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

    /// The doubles of sixteen lanes, in whatever order is cheapest.
    #[inline(always)]
    fn join(self, low: u32x16<Self>, high: u32x16<Self>) -> [f64x8<Self>; 2] {
        [low.zip_low(high).bitcast(), low.zip_high(high).bitcast()]
    }

    /// The inverse of [`Self::join`].
    #[inline(always)]
    fn split(self, [first, second]: [f64x8<Self>; 2]) -> [u32x16<Self>; 2] {
        let (first, second): (u32x16<Self>, u32x16<Self>) = (first.bitcast(), second.bitcast());
        [first.unzip_low(second), first.unzip_high(second)]
    }
}

impl Host for Fallback {
    const INLINES: bool = false;
}

#[cfg(target_arch = "aarch64")]
impl Host for fearless_simd::Neon {}
