//! Values that are an affine function of a lane's place in its crew, as work-item ids and most addresses are.

use std::ops::{Add, Sub};

/// A lane's place in its crew has this many bits.
pub(in crate::fast) const BITS: usize = crate::fast::CREW_LANES.ilog2() as usize;

/// `base`, plus `steps[b]` for each bit `b` that is set in the lane's place, modulo 2³². With a step for each
/// bit, the coordinates in a tile are such values too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Affine {
    pub(in crate::fast) steps: [u32; BITS],
    pub(in crate::fast) base: u32,
    /// At least the sum of the steps, or else [`UNBOUNDED`].
    reach: u64,
}

/// A reach that makes any value wrap.
const UNBOUNDED: u64 = 1 << 32;

impl From<u32> for Affine {
    #[inline(always)]
    fn from(base: u32) -> Self {
        Self { base, steps: [0; BITS], reach: 0 }
    }
}

impl Add for Affine {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { reach: (self.reach + other.reach).min(UNBOUNDED), ..self.zip(other, u32::wrapping_add) }
    }
}

impl Sub for Affine {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        let difference = self.zip(other, u32::wrapping_sub);
        if other.reach == 0 { difference } else { Self::new(difference.base, difference.steps) }
    }
}

/// Operations return `None` where the result is not such a value, or is not cheaply shown to be.
impl Affine {
    #[inline(always)]
    pub(super) fn new(base: u32, steps: [u32; BITS]) -> Self {
        let mut reach = 0;
        for step in steps {
            reach += u64::from(step);
        }
        Self { base, steps, reach: reach.min(UNBOUNDED) }
    }

    /// Keeps the reach.
    #[inline(always)]
    fn zip(mut self, other: Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        for bit in 0..BITS {
            self.steps[bit] = combine(self.steps[bit], other.steps[bit]);
        }
        Self { base: combine(self.base, other.base), ..self }
    }

    /// Keeps the reach.
    #[inline(always)]
    fn map(self, change: impl Fn(u32) -> u32) -> Self {
        self.zip(self, |term, _| change(term))
    }

    /// The value, if it is the same in every lane.
    #[inline(always)]
    pub(in crate::fast) fn uniform(self) -> Option<u32> {
        (self.reach == 0).then_some(self.base)
    }

    /// A bound on the values, if none wraps. The lowest is then `base`.
    #[inline(always)]
    fn highest(self) -> Option<u32> {
        (u64::from(self.base) + self.reach).try_into().ok()
    }

    #[inline(always)]
    pub(super) fn times(self, other: Self) -> Option<Self> {
        let (varying, factor) = if other.reach == 0 { (self, other.base) } else { (other, self.uniform()?) };
        Some(Self {
            reach: (varying.reach * u64::from(factor)).min(UNBOUNDED),
            ..varying.map(|term| term.wrapping_mul(factor))
        })
    }

    #[inline(always)]
    pub(super) fn shift_left(self, count: Self) -> Option<Self> {
        let count = count.uniform()? % 32;
        Some(Self { reach: (self.reach << count).min(UNBOUNDED), ..self.map(|term| term << count) })
    }

    #[inline(always)]
    pub(super) fn shift_right(self, count: Self) -> Option<Self> {
        let (count, highest) = (count.uniform()? % 32, self.highest()?);
        if self.base >> count == highest >> count {
            return Some((highest >> count).into());
        }
        self.low_bits(!(u32::MAX << count))?;
        Some(Self { reach: self.reach >> count, ..self.map(|term| term >> count) })
    }

    /// The bits of `mask`, which are the lowest ones, if no lane's sum carries out of them.
    #[inline(always)]
    pub(super) fn low_bits(self, mask: u32) -> Option<Self> {
        let low = if self.reach <= mask.into() {
            Self { base: self.base & mask, ..self }
        } else {
            Self::new(self.base & mask, self.map(|term| term & mask).steps)
        };
        (low.highest()? <= mask).then_some(low)
    }

    #[inline(always)]
    pub(super) fn and(self, other: Self) -> Option<Self> {
        let (varying, mask) = if self.reach == 0 { (other, self.base) } else { (self, other.uniform()?) };
        let below = mask.wrapping_sub(1) & !mask;
        match mask | below {
            // One run of ones.
            up_to if up_to & up_to.wrapping_add(1) == 0 && below == 0 => varying.low_bits(up_to),
            up_to if up_to & up_to.wrapping_add(1) == 0 => {
                Some(varying.low_bits(up_to)? - varying.low_bits(below)?)
            }
            _ => varying.uniform().map(|value| (value & mask).into()),
        }
    }

    /// The bits that may be set in some lane.
    #[inline(always)]
    fn possible_bits(self) -> Option<u32> {
        let (changing, mut steps) =
            (u32::MAX.unbounded_shr((self.base ^ self.highest()?).leading_zeros()), 0);
        for step in self.steps {
            steps |= step;
        }
        Some(self.base | changing & (steps | steps.wrapping_neg()))
    }

    /// Compilers add with `or` where no bit is set in both.
    #[inline(always)]
    pub(super) fn or(self, other: Self) -> Option<Self> {
        (self.possible_bits()? & other.possible_bits()? == 0).then_some(self + other)
    }

    /// The sum, and the carry if it is the same in every lane.
    #[inline(always)]
    pub(super) fn carrying_add(self, other: Self, carry: bool) -> Option<(Self, bool)> {
        let lowest = u64::from(self.base) + u64::from(other.base) + u64::from(carry);
        let highest = u64::from(self.highest()?) + u64::from(other.highest()?) + u64::from(carry);
        (lowest >> 32 == highest >> 32).then_some((self + other + u32::from(carry).into(), lowest >> 32 != 0))
    }

    /// The low and high dwords of the product.
    #[inline(always)]
    pub(super) fn widening_times(self, other: Self) -> Option<[Self; 2]> {
        let lowest = u64::from(self.base) * u64::from(other.base);
        let highest = u64::from(self.highest()?) * u64::from(other.highest()?);
        (lowest >> 32 == highest >> 32).then_some([self.times(other)?, ((lowest >> 32) as u32).into()])
    }

    /// Whether it is below `other`, if that is the same in every lane.
    #[inline(always)]
    pub(super) fn is_below(self, other: Self) -> Option<bool> {
        let (always, never) = (self.highest()? < other.base, self.base >= other.highest()?);
        (always || never).then_some(always)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    fn at(value: Affine, lane: u32) -> u32 {
        (0..BITS)
            .filter(|bit| lane >> bit & 1 != 0)
            .fold(value.base, |sum, bit| sum.wrapping_add(value.steps[bit]))
    }

    /// A tile's offsets or a constant, often near a place where bits carry.
    fn draw(random: &mut TestRng) -> Affine {
        let mut pick = |choices: &[u32]| choices[random.next_u32() as usize % choices.len()];
        let base = pick(&[0, 0, 1, 16, 256, 1 << 10, 1 << 20, 1 << 31])
            .wrapping_sub(pick(&[0, 0, 0, 1, 4, 16, 255]));
        let (stride, pitch, split) =
            (pick(&[1, 1, 3, 4, u32::MAX]), pick(&[0, 16, 68, 1 << 12, 1 << 28]), pick(&[3, 4, 8]) as usize);
        let steps =
            std::array::from_fn(|bit| if bit < split { stride << bit } else { pitch << (bit - split) });
        if pick(&[0, 1]) == 0 { base.into() } else { Affine::new(base, steps) }
    }

    #[test]
    fn an_operation_that_gives_a_value_gives_it_for_every_lane() {
        type Case = (fn(Affine, Affine) -> Option<Affine>, fn(u32, u32) -> u32);
        let cases: [Case; 12] = [
            (|a, b| Some(a + b), u32::wrapping_add),
            (|a, b| Some(a - b), u32::wrapping_sub),
            (Affine::times, u32::wrapping_mul),
            (Affine::shift_left, u32::wrapping_shl),
            (Affine::shift_right, u32::wrapping_shr),
            (Affine::and, |a, b| a & b),
            (Affine::or, |a, b| a | b),
            (|a, b| Some(u32::from(a.is_below(b)?).into()), |a, b| (a < b).into()),
            (|a, b| Some(a.carrying_add(b, true)?.0), |a, b| a.wrapping_add(b).wrapping_add(1)),
            (|a, b| Some(u32::from(a.carrying_add(b, true)?.1).into()), |a, b| (a >= !b).into()),
            (|a, b| Some(a.widening_times(b)?[0]), u32::wrapping_mul),
            (|a, b| Some(a.widening_times(b)?[1]), |a, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        ];
        let random = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &[0; 32]);
        for (index, (operation, expected)) in cases.into_iter().enumerate() {
            let mut varying = 0;
            for (a, b) in std::iter::repeat_with(|| (draw(random), draw(random))).take(1000) {
                let Some(result) = operation(a, b) else { continue };
                varying += u32::from(a.reach + b.reach > 0);
                let is_right =
                    (0..1 << BITS).all(|lane| at(result, lane) == expected(at(a, lane), at(b, lane)));
                assert!(
                    is_right && result.reach >= Affine::new(0, result.steps).reach,
                    "case {index}: {a:?} and {b:?} give {result:?}"
                );
            }
            assert!(varying > 40, "case {index} held for only {varying} values that vary");
        }
    }
}
