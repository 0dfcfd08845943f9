//! Choosing which workgroups to time.
//!
//! A sample is a slice of the device: a few CUs of one die, with their share of the grid and of the memory's bandwidth.

use emu_core::Workgroup;
use emu_mem::Memory;

use crate::extrapolate::Machine;
use crate::pilot;
use crate::slice::Slice;
use crate::{Card, Demand};

/// A slice whose share of the grid is more than this is given only part of it.
const MOST_WORKGROUPS: u64 = 1 << 14;
const MOST_INSTRUCTIONS: u64 = 1 << 23;
/// Uneven waves load the SIMDs of one unit unevenly by chance, so such work gets this many if it can.
const UNEVEN_UNITS: f64 = 4.0;
/// A workgroup with this many times the mean of instructions may end long after the others.
pub(crate) const STRAGGLER: f64 = 4.0;
/// Waves that poll can run far more instructions side by side than one after another.
const POLLING_PATIENCE: u64 = 1 << 22;

/// How much host time accuracy is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// A sample, beside a run of every workgroup.
    Sampled,
    /// A larger sample, which is all that runs.
    Estimate,
    /// Every workgroup.
    Full,
}

/// Makes a launch's workgroups.
pub trait Grid: Sync {
    /// Room for one workgroup at a time.
    fn new_workgroup(&self) -> Workgroup;

    /// Gives `group` the first state of the `index`th workgroup, and tells no one.
    fn prepare(&self, index: u64, group: &mut Workgroup);
}

/// A launch, as the model sees it.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The device.
    pub card: &'a Card,
    /// Its workgroups.
    pub grid: &'a dyn Grid,
    /// The device's memory.
    pub memory: &'a Memory,
    /// The guest address of the code object.
    pub image: u64,
    /// The size of the grid.
    pub workgroups: u64,
    /// What each needs.
    pub demand: Demand,
    /// Whether all must be resident together.
    pub cooperative: bool,
    /// How much to time.
    pub effort: Effort,
    /// The instructions to aim for, in place of the effort's own number.
    pub sample_size: Option<u64>,
    /// Whether to record a timeline.
    pub timeline: bool,
    /// What `s_memtime` reads when it begins.
    pub clock: u64,
}

/// The workgroups to time, and the part of the device that they get.
#[derive(Clone, Debug)]
pub struct Plan {
    /// In increasing order; empty for the whole grid.
    sample: Vec<u64>,
    pub(crate) workgroups: u64,
    /// The part of the device that is modelled, and the part that the real launch uses.
    pub(crate) timed: Machine,
    pub(crate) real: Machine,
    pub(crate) workgroups_per_unit: u32,
    /// The slice's part of the device's bandwidth, and of the grid, which is nearly the same.
    pub(crate) share: f64,
    pub(crate) density: f64,
    /// The sample repeats its places after this many workgroups, if it does.
    pub(crate) period: Option<u64>,
    /// How many workgroups of the slice each sampled one stands for.
    pub(crate) pace: f64,
    /// After this many instructions, timing stops and the rest is extrapolated.
    pub(crate) patience: u64,
}

impl Plan {
    /// Plans a job. This may rehearse a few waves, which changes no memory.
    pub fn new(job: &Job<'_>) -> Self {
        let (launch, units) = (&job.card.launch, job.workgroups.min(job.card.units().into()) as u32);
        let interval = launch.workgroup_interval.max(launch.wave_interval * f64::from(job.demand.waves));
        let real = Machine { units, dies: job.card.chip.dies.min(units), interval };
        let (budget, patience) = match job.effort {
            Effort::Sampled => (1 << 19, 1 << 24),
            Effort::Estimate => (1 << 22, 1 << 25),
            Effort::Full => (u64::MAX, u64::MAX),
        };
        let whole = Self {
            sample: Vec::new(),
            workgroups: job.workgroups,
            timed: real,
            real,
            workgroups_per_unit: job.card.occupancy(&job.demand).workgroups_per_multiprocessor.max(1),
            share: 1.0,
            density: 1.0,
            period: None,
            pace: 1.0,
            patience: patience.max(job.sample_size.unwrap_or(0).saturating_mul(4)),
        };
        if job.effort == Effort::Full || job.cooperative || job.workgroups <= 2 {
            return whole;
        }
        let forecast = pilot::forecast(job, job.sample_size.unwrap_or(budget));
        let usual = if forecast.is_uneven { MOST_INSTRUCTIONS.min(4 * budget) } else { budget };
        let budget = job.sample_size.unwrap_or(usual) as f64;
        let most = job.sample_size.unwrap_or(MOST_INSTRUCTIONS) as f64;
        let total = forecast.instructions * job.workgroups as f64;
        let unit_share = forecast.instructions * job.workgroups.div_ceil(units.into()) as f64;
        let has_stragglers = forecast.longest > (STRAGGLER * forecast.instructions).max(unit_share / 16.0);
        if forecast.needs_all {
            Self { patience: job.sample_size.unwrap_or(POLLING_PATIENCE), ..whole }
        } else if total <= 2.0 * budget {
            // Leaving out less than half saves too little.
            whole
        } else if has_stragglers && total <= 2.0 * most {
            // No sample can tell which of them will meet on a unit, and a forecast from so few is rough.
            Self { patience: whole.patience.saturating_mul(2), ..whole }
        } else {
            let for_luck = if forecast.is_uneven { most.min((UNEVEN_UNITS + 0.5) * unit_share) } else { 0.0 };
            whole.sliced(forecast.instructions, budget.max(for_luck), most)
        }
    }

    /// As many units as `budget` instructions pay for, at `each` a workgroup. If even the fewest run over
    /// `most`, they skip workgroups.
    fn sliced(self, each: f64, budget: f64, most: f64) -> Self {
        // Dies take workgroups in turn, and have caches of their own. The slice is of the first.
        let (dies, slots) = (u64::from(self.real.dies), u64::from(self.workgroups_per_unit));
        let (workgroups, all) = (self.workgroups.div_ceil(dies), u64::from(self.real.units).div_ceil(dies));
        let rounds = workgroups / all;
        let affordable = (budget / (each * workgroups.div_ceil(all) as f64)) as u64;
        // It takes two workgroups side by side to see what workgroups share.
        let least = if slots == 1 || workgroups <= all { 2 } else { 1 };
        let units = affordable.min(MOST_WORKGROUPS / rounds).max(least).min(all);
        let taken = rounds.min((((most / each) as u64).min(MOST_WORKGROUPS) / units).max(3 * slots));
        if units == self.real.units.into() && taken == rounds {
            return self;
        }
        let slice = Slice { workgroups, all, units, slots };
        let period = slice.period().filter(|_| taken == rounds);
        let sample = period.map_or_else(|| slice.by_rounds(taken), |period| slice.periodic(period));
        let share = (rounds * units + slice.last_round()) as f64 / self.workgroups as f64;
        Self {
            timed: Machine {
                units: units as u32,
                dies: 1,
                interval: self.real.interval / (dies as f64 * share),
            },
            share,
            density: if period.is_some() { sample.len() as f64 / self.workgroups as f64 } else { share },
            period: period.map(|period| period * dies),
            pace: rounds as f64 / taken as f64,
            sample: sample.into_iter().map(|index| index * dies).collect(),
            ..self
        }
    }

    /// Whether every workgroup is to be timed.
    pub fn is_whole(&self) -> bool {
        self.sample.is_empty()
    }

    /// The workgroups to time, in increasing order, unless that is all of them.
    pub fn sample(&self) -> &[u64] {
        &self.sample
    }

    /// How many sampled workgroups run at once.
    pub(crate) fn resident(&self) -> u64 {
        u64::from(self.timed.units * self.workgroups_per_unit).min(self.sample.len() as u64)
    }
}
