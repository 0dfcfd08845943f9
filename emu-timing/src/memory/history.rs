//! What earlier launches left in a cache, by allocation, for when its lines are not all known.

use super::extent::Extent;
use super::footprint::{Region, Touch};

/// More allocations than this are not remembered.
const REMEMBERED: usize = 256;

#[derive(Clone, Copy)]
struct Use {
    region: Region,
    extent: Extent,
    /// The bytes of it that were touched.
    bytes: u64,
    /// Those, and all that were touched in the same launch or later.
    depth: u64,
    /// Whether the cache's table of lines has the truth about it.
    is_exact: bool,
}

/// Allocations in the order of their last use.
#[derive(Default)]
pub struct History {
    earlier: Vec<Use>,
    current: Vec<Use>,
    /// The bytes that this launch has brought in.
    fetched: u64,
}

impl History {
    /// The table of lines is being emptied.
    pub fn forget_lines(&mut self) {
        self.earlier.iter_mut().for_each(|used| used.is_exact = false);
    }

    /// Notes the first touch of a line, which stands for `bytes`. Returns whether an earlier launch left it
    /// among the last `reach` bytes.
    pub fn first_touch(&mut self, touch: &Touch, bytes: u64, reach: u64) -> bool {
        let (region, line) = (touch.region, Extent::of(touch.address, 1));
        match self.current.iter().position(|used| used.region == region) {
            Some(at) => {
                let used = &mut self.current[at];
                (used.extent, used.bytes) = (used.extent.hull(line), (used.bytes + bytes).min(region.size));
            }
            None if self.current.len() < REMEMBERED => {
                self.current.push(Use { region, extent: line, bytes, depth: 0, is_exact: false });
            }
            None => {}
        }
        let mut in_reach = self.earlier.iter().take_while(|used| used.depth + self.fetched <= reach);
        let is_warm = in_reach.any(|used| {
            used.region == region && !used.is_exact && used.extent.is_near(touch.address, used.extent.bytes())
        });
        self.fetched += if is_warm { 0 } else { bytes };
        is_warm
    }

    /// Ends a launch. `is_exact` says whether the table of lines saw all of it.
    pub fn close(&mut self, is_exact: bool) {
        let mut latest = std::mem::take(&mut self.current);
        let mut depth: u64 = latest.iter().map(|used| used.bytes).sum();
        for used in &mut latest {
            let earlier = self.earlier.iter().find(|other| other.region == used.region);
            (used.depth, used.is_exact) = (depth, is_exact && earlier.is_none_or(|other| other.is_exact));
            used.extent = earlier.map_or(used.extent, |other| other.extent.hull(used.extent));
        }
        self.earlier.retain(|used| latest.iter().all(|other| other.region != used.region));
        for used in &mut self.earlier {
            depth += used.bytes;
            used.depth = used.depth.max(depth);
        }
        latest.append(&mut self.earlier);
        latest.truncate(REMEMBERED);
        *self = Self { earlier: latest, ..Self::default() };
    }
}
