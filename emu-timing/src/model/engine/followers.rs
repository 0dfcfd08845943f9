//! Multiprocessors that are not timed, but whose accesses reach the caches.
//!
//! A timed multiprocessor takes a batch of consecutive workgroups of its die: one for itself, and one for each
//! follower. Whenever one of its waves makes an access, the same wave of each follower makes its own. So the caches
//! see every real address at about the right time, and only the timed waves need scheduling.

use std::ops::Range;

use super::Engine;
use crate::model::memory::When;
use crate::occupancy::SIMDS;
use crate::trace::{AccessRecord, GroupTrace, RecordedWave, Request};

pub struct Follower<'a> {
    accesses: &'a [u32],
    done: u32,
    count: u32,
    unit: usize,
}

impl<'a> Follower<'a> {
    pub fn new(wave: RecordedWave<'a>, unit: usize) -> Self {
        Self { accesses: wave.accesses, done: 0, count: wave.access_count, unit }
    }
}

/// Which workgroup of a batch to time: the one whose work is nearest the mean. The first is preferred, since
/// the dispatcher would give that one to the timed multiprocessor.
pub fn choose_timed<'a>(batch: impl ExactSizeIterator<Item = &'a GroupTrace> + Clone) -> usize {
    let (count, sum) = (batch.len() as u64, batch.clone().map(|trace| trace.recorded.work()).sum::<u64>());
    let distance =
        |&(_, trace): &(usize, &GroupTrace)| (trace.recorded.work() * count).abs_diff(sum).max(sum / 100);
    batch.enumerate().min_by_key(distance).map_or(0, |(member, _)| member)
}

impl Engine<'_> {
    /// Lets some of a wave's followers come as far through their accesses as it has through its own.
    #[inline]
    pub(super) fn follow(&mut self, number: usize, which: Range<usize>, when: When) {
        let (wave, units) = (&mut self.waves[number], self.memories.len());
        let (done, count) = (u64::from(wave.progress.0), u64::from(wave.progress.1));
        for follower in &mut wave.followers[which] {
            let memory = &mut self.memories[follower.unit];
            let scratch = (wave.scratch_slot * units + follower.unit) as u64 * self.scratch_stride;
            while follower.done < follower.count
                && u64::from(follower.done) * count < done * u64::from(follower.count)
            {
                follower.done += 1;
                let record = AccessRecord::take(&mut follower.accesses);
                if record.request.has(Request::SCALAR) {
                    memory.scalar(&mut self.shared, when, record, 0);
                } else {
                    memory.vector(&mut self.shared, when, wave.simd % SIMDS, record, scratch);
                }
            }
        }
    }
}
