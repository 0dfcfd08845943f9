//! Spans of addresses.

use super::footprint::Region;

/// The addresses from `low` up to `high`.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    low: u64,
    high: u64,
}

impl Extent {
    const EMPTY: Self = Self { low: u64::MAX, high: 0 };

    pub fn of(address: u64, bytes: u64) -> Self {
        Self { low: address, high: address + bytes }
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn bytes(self) -> u64 {
        self.high.saturating_sub(self.low)
    }

    /// Whether `address` lies inside, or within `slack` of it.
    pub fn is_near(self, address: u64, slack: u64) -> bool {
        self.low.saturating_sub(slack) <= address && address < self.high + slack
    }
}

/// The span of some lines of an allocation, less one hole that dwarfs all others, as where an index wraps round.
#[derive(Clone, Copy)]
pub struct Cover {
    extent: Extent,
    /// Which 64ths of the allocation have a line.
    cells: u64,
    hole: u64,
}

impl Cover {
    pub const EMPTY: Self = Self { extent: Extent::EMPTY, cells: 0, hole: 0 };

    pub fn bytes(&self) -> u64 {
        self.extent.bytes() - self.hole
    }

    /// Takes in a line, and returns the bytes by which it grows. Lines with no `cell` leave it no hole.
    #[inline]
    pub fn add(&mut self, line: Extent, cell: Cell) -> u64 {
        let before = self.bytes();
        self.extent = self.extent.hull(line);
        if cell.bit & !self.cells != 0 {
            self.cells |= cell.bit;
            self.hole = u64::from(lone_hole(self.cells)) * cell.bytes;
        }
        self.bytes().saturating_sub(before)
    }
}

/// A 64th of an allocation, or by default none.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    bit: u64,
    bytes: u64,
}

impl Cell {
    pub fn of(line: Extent, region: Region) -> Self {
        let bytes = (region.size / 64).next_power_of_two();
        Self { bit: 1 << (line.low.wrapping_sub(region.base) >> bytes.trailing_zeros()).min(63), bytes }
    }
}

/// The longest run of zeros between ones, if it is far longer than any other.
fn lone_hole(mut bits: u64) -> u32 {
    let (mut longest, mut next) = (0, 0);
    bits >>= bits.trailing_zeros();
    while let Some(rest) = bits.checked_shr(bits.trailing_ones()).filter(|&rest| rest != 0) {
        let zeros = rest.trailing_zeros();
        (longest, next, bits) = (longest.max(zeros), next.max(longest.min(zeros)), rest >> zeros);
    }
    if longest >= 4 * (next + 1) { longest } else { 0 }
}
