//! Where an access to LDS lies, in a form that is quick to compare and to keep.

use std::ops::Range;

use emu_mem::{Access, MAX_LANES, active_lanes};

/// The lanes of an access that lie within the workgroup's LDS.
#[derive(Clone)]
pub(crate) struct Footprint {
    pub mask: u64,
    pub width: usize,
    /// From the lowest byte to the highest.
    pub extent: Range<usize>,
    pub offsets: [u16; MAX_LANES],
}

impl Footprint {
    #[inline(always)]
    pub fn of(access: &Access) -> Self {
        let (mask, width) = (access.request.mask & !access.out_of_range, usize::from(access.request.width));
        let offsets: [u16; MAX_LANES] = std::array::from_fn(|lane| access.request.addresses[lane] as u16);
        let inside = || active_lanes(mask).map(|lane| usize::from(offsets[lane]));
        let extent = match access.out_of_range {
            0 => access.bounds[0] as usize..access.bounds[1] as usize + width,
            _ => inside().min().unwrap_or(0)..inside().max().map_or(0, |high| high + width),
        };
        Self { mask, width, extent, offsets }
    }

    /// Each lane with its first byte.
    #[inline]
    pub fn lanes(&self) -> impl Iterator<Item = (usize, usize)> {
        active_lanes(self.mask).map(|lane| (lane, self.offsets[lane].into()))
    }
}

#[inline]
pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// Widens `range` to hold `other`.
#[inline]
pub(crate) fn extend(range: &mut Range<usize>, other: &Range<usize>) {
    *range = if Range::is_empty(range) {
        other.clone()
    } else {
        range.start.min(other.start)..range.end.max(other.end)
    };
}
