//! The x86-64 levels. In each unsafe block, `self` exists only on hosts with the features of its level.

use std::arch::x86_64::*;

use fearless_simd::prelude::*;
use fearless_simd::{Avx2, Avx512, f64x4, f64x8, u32x8, u32x16};

use super::Host;
use crate::fast::kernel::{Job, Kernels, Results};
use crate::fast::lanes::Vectors;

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

/// Shuffles that pick two dwords of each source's four.
const EVEN: i32 = 0b10_00_10_00;
const ODD: i32 = 0b11_01_11_01;

/// Its shuffles stay within 128 bits: the portable forms keep the lanes in order, which nothing needs.
impl Host for Avx512 {
    calls!(
        "adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f,avx512ifma,avx512vbmi,avx512vbmi2,avx512vl,\
        avx512vnni,avx512vpopcntdq,bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,pclmulqdq,popcnt,rdrand,rdseed,\
        sha,vaes,vpclmulqdq,xsave,xsavec,xsaveopt,xsaves"
    );

    #[inline(always)]
    fn join(self, low: u32x16<Self>, high: u32x16<Self>) -> [f64x8<Self>; 2] {
        let (low, high) = (low.into(), high.into());
        // SAFETY: see the module.
        unsafe {
            let (first, second) = (_mm512_unpacklo_epi32(low, high), _mm512_unpackhi_epi32(low, high));
            [_mm512_castsi512_pd(first).simd_into(self), _mm512_castsi512_pd(second).simd_into(self)]
        }
    }

    #[inline(always)]
    fn split(self, [first, second]: [f64x8<Self>; 2]) -> [u32x16<Self>; 2] {
        // SAFETY: see the module.
        unsafe {
            let (a, b) = (_mm512_castpd_ps(first.into()), _mm512_castpd_ps(second.into()));
            let (low, high) = (_mm512_shuffle_ps::<EVEN>(a, b), _mm512_shuffle_ps::<ODD>(a, b));
            [_mm512_castps_si512(low).simd_into(self), _mm512_castps_si512(high).simd_into(self)]
        }
    }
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
    fn join(self, low: u32x16<Self>, high: u32x16<Self>) -> [f64x8<Self>; 2] {
        let [a, b, c, d] = quarters([low, high]);
        macro_rules! doubles {
            ($low:ident, $high:ident) => {
                f64x4::simd_from(self, _mm256_castsi256_pd(_mm256_unpacklo_epi32($low, $high)))
                    .combine(f64x4::simd_from(self, _mm256_castsi256_pd(_mm256_unpackhi_epi32($low, $high))))
            };
        }
        // SAFETY: see the module.
        unsafe { [doubles!(a, c), doubles!(b, d)] }
    }

    #[inline(always)]
    fn split(self, [first, second]: [f64x8<Self>; 2]) -> [u32x16<Self>; 2] {
        let [a, b, c, d] = quarters([first.bitcast(), second.bitcast()]);
        macro_rules! dwords {
            ($which:ident, $a:ident, $b:ident) => {{
                let picked = _mm256_shuffle_ps::<$which>(_mm256_castsi256_ps($a), _mm256_castsi256_ps($b));
                u32x8::simd_from(self, _mm256_castps_si256(picked))
            }};
        }
        // SAFETY: see the module.
        unsafe {
            [dwords!(EVEN, a, b).combine(dwords!(EVEN, c, d)), dwords!(ODD, a, b).combine(dwords!(ODD, c, d))]
        }
    }
}
