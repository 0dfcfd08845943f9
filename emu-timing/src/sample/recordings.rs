//! The traces of a launch, and timing it from them.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use parking_lot::Mutex;
use rustc_hash::FxHasher;

use super::balance::Balance;
use super::dependence::follows_from_arguments;
use super::replay::Replay;
use super::scale::Scale;
use super::{DeviceState, Plan, Workload};
use crate::model::{Layout, simulate};
use crate::trace::{Extent, GroupTrace};
use crate::{Conclusion, Job, Recorder, Recording};

/// What a launch's threads have recorded.
#[derive(Default)]
pub struct Recordings {
    /// By position.
    traces: Mutex<Vec<GroupTrace>>,
    /// The guest addresses of the allocations that they reach.
    allocations: Mutex<BTreeSet<u64>>,
}

impl Recordings {
    /// Keeps the traces of the workgroup at a position. `instructions` is what it ran, if it has ended.
    pub fn add(&self, position: u64, recording: &Recording, instructions: Option<u64>) {
        let (trace, position) = (recording.finish(instructions), position as usize);
        let mut traces = self.traces.lock();
        if traces.len() <= position {
            traces.resize_with(position + 1, GroupTrace::default);
        }
        traces[position] = trace;
    }

    /// A thread has recorded its last.
    pub fn leave(&self, recorder: &Recorder<'_>) {
        self.allocations.lock().extend(recorder.allocations());
    }

    /// Times a launch that has ended. `workload` has the count of each workgroup that ran to its end.
    pub fn time(
        &self,
        job: &Job<'_>,
        plan: &Plan,
        workload: &Workload,
        state: &mut DeviceState,
    ) -> Conclusion {
        let mut traces = std::mem::take(&mut *self.traces.lock());
        let counted = traces.drain(traces.len() - plan.counted.len()..);
        let counted: Vec<_> = counted.map(|trace| trace.instructions.unwrap_or(0) as f64).collect();
        let DeviceState { caches, repeats } = state;
        let mut time = || {
            let Balance { units, factors } = Balance::new(job, &traces, plan.detail);
            let skips = plan.skips(job.round());
            let extents = if skips.is_empty() { Vec::new() } else { self.extents(job) };
            let workgroups = traces.len() as u64;
            let layout = Layout {
                runs: &plan.runs,
                workgroups,
                units,
                traces: &traces,
                skips: &skips,
                extents: &extents,
            };
            let measurement = simulate(job, &layout, caches, &mut Replay::new(plan, &traces));
            let totals =
                Scale { job, plan, workload, traces: &traces, counted: &counted, measurement: &measurement }
                    .totals(factors);
            measurement.conclude(job, &totals, Vec::new())
        };
        if job.profile {
            repeats.interrupt();
            return time();
        }
        let mut digest = FxHasher::default();
        (job.image, job.workgroups, job.demand, job.effort, job.sample_size, &plan.windows).hash(&mut digest);
        traces.iter().for_each(|trace| (trace.digest, trace.instructions).hash(&mut digest));
        workload.bins().for_each(|bin| bin.hash(&mut digest));
        let is_whole =
            traces.iter().map(|trace| trace.recorded.instructions).sum::<u64>() == workload.total();
        let is_fixed = || follows_from_arguments(&plan.runs, plan.entry, is_whole);
        repeats.time(job.identity, digest.finish(), time, is_fixed)
    }

    fn extents(&self, job: &Job<'_>) -> Vec<Extent> {
        let allocations = self.allocations.lock();
        let found = allocations.iter().filter_map(|&address| job.memory.find(address));
        found.map(|it| Extent { base: it.modelled_address(), size: it.size() }).collect()
    }
}
