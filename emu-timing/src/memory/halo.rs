//! Windows that slide along an allocation, as a filter's do.
//!
//! Each workgroup reads its own stretch first, and then runs on into its neighbour's, which that one has
//! fetched by then. So it matters which of a sample's lines are the shared ones, and not only how many.

use rustc_hash::FxHashMap;

use super::extent::Extent;

/// Where a line lies for the workgroup that asks for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Among those that it has asked for before.
    Behind,
    /// Past its share, in a window that is compact and at most twice that share.
    Halo,
    Elsewhere,
}

/// The lines of one allocation that each sampled workgroup was the first of the sample to ask for.
#[derive(Default)]
pub struct Windows {
    by_workgroup: FxHashMap<u64, (u64, Extent)>,
    lines: u64,
    /// Those that were taken to be a neighbour's.
    in_halos: u64,
}

impl Windows {
    /// Takes in a line that the cache has no record of. `distinct` is the sample's part of all lines so far.
    pub fn add(&mut self, workgroup: u64, line: Extent, distinct: f64) -> Place {
        let (count, window) = self.by_workgroup.entry(workgroup).or_insert((0, line));
        let width = window.hull(line).bytes() / line.bytes();
        if *count >= width {
            // The window has no gap, so the cache has forgotten this one.
            return Place::Behind;
        }
        (*count, *window, self.lines) = (*count + 1, window.hull(line), self.lines + 1);
        let (count, share) = (*count as f64, distinct / self.by_workgroup.len() as f64);
        // The sample's extent may fall short by a share at each end, which is no sign of sharing.
        let is_halo = count - 1.0 >= 0.95 * share
            && width as f64 <= (2.0 * count).min(2.0 * share + 1.0)
            && (self.lines - self.in_halos - 1) as f64 >= distinct + 2.0 * share;
        self.in_halos += u64::from(is_halo);
        if is_halo { Place::Halo } else { Place::Elsewhere }
    }

    pub fn lines(&self) -> u64 {
        self.lines
    }
}
