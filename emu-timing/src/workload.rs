//! How a launch's instructions are spread over its grid.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const MOST_BINS: u64 = 1 << 15;

/// The instructions of every workgroup, or in a large grid of every run of them. Threads may share it.
pub struct Workload {
    /// The sum and the most.
    bins: Vec<[AtomicU64; 2]>,
    /// A bin is this power of two of workgroups.
    shift: u32,
    workgroups: u64,
}

/// The instructions of a run of workgroups.
#[derive(Clone, Copy)]
pub struct Bin {
    pub mean: f64,
    pub longest: f64,
}

impl Bin {
    pub fn even(instructions: f64) -> Self {
        Self { mean: instructions, longest: instructions }
    }
}

/// One thread's way to add to a [`Workload`]. Its counts are all in once it is dropped.
pub struct Recorder<'a> {
    workload: &'a Workload,
    bin: usize,
    sum: u64,
    longest: u64,
}

impl Workload {
    /// For a grid of this size.
    pub fn new(workgroups: u64) -> Self {
        let shift = workgroups.div_ceil(MOST_BINS).next_power_of_two().ilog2();
        let bins = (0..workgroups.div_ceil(1 << shift)).map(|_| Default::default()).collect();
        Self { bins, shift, workgroups }
    }

    /// A recorder for one thread.
    pub fn recorder(&self) -> Recorder<'_> {
        Recorder { workload: self, bin: 0, sum: 0, longest: 0 }
    }

    pub(crate) fn bins(&self) -> Vec<Bin> {
        let bin = |([sum, longest], number): (&[AtomicU64; 2], u64)| {
            let size = (self.workgroups - (number << self.shift)).min(1 << self.shift);
            Bin { mean: sum.load(Relaxed) as f64 / size as f64, longest: longest.load(Relaxed) as f64 }
        };
        self.bins.iter().zip(0..).map(bin).collect()
    }

    pub(crate) fn total(&self) -> u64 {
        self.bins.iter().map(|[sum, _]| sum.load(Relaxed)).sum()
    }
}

impl Recorder<'_> {
    /// Notes that a workgroup has ended, after this many instructions.
    #[inline]
    pub fn record(&mut self, index: u64, instructions: u64) {
        let bin = (index >> self.workload.shift) as usize;
        if bin != self.bin {
            self.flush();
        }
        (self.bin, self.sum, self.longest) = (bin, self.sum + instructions, self.longest.max(instructions));
    }

    fn flush(&mut self) {
        let [sum, longest] = &self.workload.bins[self.bin];
        sum.fetch_add(std::mem::take(&mut self.sum), Relaxed);
        longest.fetch_max(std::mem::take(&mut self.longest), Relaxed);
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}
