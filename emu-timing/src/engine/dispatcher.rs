//! The order and rate in which workgroups reach the CUs.

use crate::memory::Pipe;
use crate::{Job, Plan};

/// Workgroups go to the dies in turn, whatever their load, and within a die to the first CU with room.
pub struct Dispatcher<'a> {
    sample: &'a [u64],
    count: u64,
    /// For each die, the position of its next workgroup, and its rate.
    dies: Vec<(u64, Pipe)>,
    interval: f64,
}

impl<'a> Dispatcher<'a> {
    pub fn new(job: &Job<'_>, plan: &'a Plan, origin: u64) -> Self {
        let count = if plan.is_whole() { job.workgroups } else { plan.sample().len() as u64 };
        let mut pipe = Pipe::default();
        pipe.block_until(origin);
        Self {
            sample: plan.sample(),
            count,
            dies: (0..plan.timed.dies).map(|die| (die.into(), pipe)).collect(),
            interval: plan.timed.interval,
        }
    }

    /// The next workgroup for a unit that has room at `now`, and when it is sent.
    pub fn next(&mut self, unit: usize, now: u64) -> Option<(u64, u64)> {
        let dies = self.dies.len();
        let (next, pipe) = &mut self.dies[unit % dies];
        let position = (*next < self.count).then_some(*next)?;
        *next += dies as u64;
        Some((
            self.sample.get(position as usize).copied().unwrap_or(position),
            pipe.reserve(now, self.interval),
        ))
    }

    pub fn busy(&self) -> f64 {
        self.dies.iter().map(|(_, pipe)| pipe.busy).sum::<f64>() / self.dies.len() as f64
    }

    /// The planned workgroups that have not been sent: a list, and for a whole grid all from an index on.
    pub fn unsent(&self) -> (Vec<u64>, u64) {
        let next = || self.dies.iter().map(|(next, _)| (*next).min(self.count));
        let (low, high) = (next().min().unwrap_or(0), next().max().unwrap_or(0));
        match self.sample.is_empty() {
            true => {
                ((low..high).filter(|&at| at >= self.dies[at as usize % self.dies.len()].0).collect(), high)
            }
            false => (self.sample[low as usize..].to_vec(), 0),
        }
    }
}
