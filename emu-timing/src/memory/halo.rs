//! Windows that slide along an allocation, as a filter's do.
//!
//! Each workgroup reads its own stretch first, and then runs on into its neighbour's, which that one has
//! fetched by then. So it matters which of a sample's lines are the shared ones, and not only how many.

use rustc_hash::FxHashMap;

use super::extent::Extent;

/// The lines of one allocation that each sampled workgroup was the first of the sample to ask for.
#[derive(Default)]
pub struct Windows {
    by_workgroup: FxHashMap<u64, (u64, Extent)>,
    lines: u64,
    /// Those that were taken to be a neighbour's.
    in_halos: u64,
}

impl Windows {
    /// Takes in a line. Returns whether it lies in a halo: past a workgroup's share of the `distinct` lines that
    /// the sample would have fetched itself, in a window that is compact and at most twice that share.
    pub fn add(&mut self, workgroup: u64, line: Extent, distinct: f64) -> bool {
        let (count, window) = self.by_workgroup.entry(workgroup).or_insert((0, line));
        (*count, *window, self.lines) = (*count + 1, window.hull(line), self.lines + 1);
        let (count, width) = (*count as f64, (window.bytes() / line.bytes()) as f64);
        let share = distinct / self.by_workgroup.len() as f64;
        let is_halo = count - 1.0 >= 0.95 * share
            && width <= (2.0 * count).min(2.0 * share + 1.0)
            && (self.lines - self.in_halos - 1) as f64 >= distinct;
        self.in_halos += u64::from(is_halo);
        is_halo
    }

    pub fn lines(&self) -> u64 {
        self.lines
    }
}
