//! From a sample's cycles to the whole launch's.
//!
//! A coarse model, in which a workgroup is just a number of instructions, dispatches first the sample and
//! then the grid. Only the ratio of its two answers is used, so its errors largely cancel, while it still
//! knows what a sample cannot: how much work there is, and whether a few long workgroups finish last.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::memory::scatter;
use crate::workload::Bin;

/// Starting and ending a workgroup are taken to cost no more than this, unless the sample shows otherwise.
const USUAL_FIXED: f64 = 2000.0;
/// However busy its unit, a young workgroup finds gaps enough for this share of its pace.
const TRICKLE: f64 = 0.03;
/// A larger grid than has a bin for each workgroup is shrunk to about this many.
const SHRUNK: usize = 2048;

/// Where chance decides the end, the median of this many tries counts. They differ by up to these cycles a workgroup.
const DRAWS: u64 = 7;
const JITTER: f64 = 100.0;

/// A workgroup that was timed.
#[derive(Clone, Copy, Debug)]
pub struct Timed {
    pub index: u64,
    pub instructions: u64,
    /// The life of its longest wave, less the cycles that it waited for a busy unit.
    pub cycles: u64,
}

/// The part of a device that workgroups are dispatched to.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub units: u32,
    pub dies: u32,
    /// The cycles between two workgroups of one die, at best.
    pub interval: f64,
}

/// How long a grid takes.
pub struct Makespan {
    pub cycles: f64,
    /// By what share that varies with which workgroups happen to meet on a unit.
    pub spread: f64,
}

/// A workgroup takes `fixed + alone × instructions` cycles, unless older ones saturate its unit.
pub struct Coarse {
    fixed: f64,
    alone: f64,
    /// The pace of the oldest workgroup on a unit, of the next, and so on. 1 is that of a workgroup alone.
    speeds: Vec<f64>,
    /// Whether the sample's workgroups differ much in size.
    pub is_uneven: bool,
}

#[derive(Clone, Copy)]
struct Resident {
    /// When its fixed cycles are over, and how many of the others are left.
    starts_at: f64,
    left: f64,
}

#[derive(Clone, Default)]
struct Unit {
    /// The oldest first.
    residents: Vec<Resident>,
    time: f64,
    /// The workgroup that ends at its next event, if one does.
    ending: Option<usize>,
}

impl Unit {
    /// When a workgroup next starts or ends.
    fn next_event(&mut self, speeds: &[f64]) -> Option<f64> {
        let (mut next, mut rank) = (f64::INFINITY, 0);
        for (position, resident) in self.residents.iter().enumerate() {
            let is_working = resident.starts_at <= self.time;
            let time = if is_working { self.time + resident.left / speeds[rank] } else { resident.starts_at };
            if time < next {
                (next, self.ending) = (time, is_working.then_some(position));
            }
            rank += usize::from(is_working);
        }
        next.is_finite().then_some(next)
    }

    /// Moves on to that event. Returns whether a workgroup ended.
    fn advance(&mut self, now: f64, speeds: &[f64]) -> bool {
        let working = self.residents.iter_mut().filter(|resident| resident.starts_at <= self.time);
        for (resident, speed) in working.zip(speeds) {
            resident.left = (resident.left - (now - self.time) * speed).max(0.0);
        }
        self.time = now;
        self.ending.map(|position| self.residents.remove(position)).is_some()
    }
}

/// A smooth minimum of 1 and `load`.
fn throughput(load: f64) -> f64 {
    load / smooth_max([1.0, load])
}

/// The 8-norm, from operations that round alike on every host.
pub fn smooth_max(values: impl IntoIterator<Item = f64>) -> f64 {
    let square = |value: f64| value * value;
    values.into_iter().map(square).map(square).map(square).sum::<f64>().sqrt().sqrt().sqrt()
}

impl Coarse {
    /// `saturated` is the busiest resource's cycles for each instruction. `in_loops` is a workgroup's own, for
    /// each instruction of its loops: what more work would cost, if the sample has none to show.
    pub fn fit(timed: &[Timed], saturated: f64, in_loops: Option<f64>, slots: u32) -> Self {
        let mean = |of: &dyn Fn(&Timed) -> f64| timed.iter().map(of).sum::<f64>() / timed.len() as f64;
        let (work, time) =
            (mean(&|it| it.instructions as f64).max(1.0), mean(&|it| it.cycles as f64).max(1.0));
        let variance = mean(&|it| (it.instructions as f64 - work) * (it.instructions as f64 - work));
        let slope = mean(&|it| (it.instructions as f64 - work) * (it.cycles as f64 - time)) / variance;
        let is_uneven = variance > 0.01 * work * work;
        let fixed = is_uneven.then_some(slope).or(in_loops).map_or(USUAL_FIXED, |slope| time - slope * work);
        let fixed = fixed.clamp(0.0, (time - saturated * work).clamp(0.0, 0.95 * time));
        let alone = (time - fixed) / work;
        let load = (saturated / alone).max(1e-6);
        let speed =
            |older: u32| throughput(f64::from(older + 1) * load) - throughput(f64::from(older) * load);
        let speeds = (0..slots).map(|older| (speed(older) / load).max(TRICKLE / load.max(1.0))).collect();
        Self { fixed, alone, speeds, is_uneven }
    }

    /// The cycles of a workgroup that has a unit to itself.
    pub fn cycles_alone(&self, instructions: f64) -> f64 {
        self.fixed + self.alone * instructions / self.speeds[0]
    }

    /// When each unit finishes its last, given the instructions of each workgroup in order. Each `draw` but
    /// the first moves their starts a little, and so changes which meet on a unit.
    pub fn ends(&self, work: &[f64], machine: Machine, draw: u64) -> Vec<f64> {
        let mut units = vec![Unit::default(); machine.units as usize];
        // For each die, its next workgroup and when it can send that.
        let mut dies: Vec<_> = (0..machine.dies as usize).map(|die| (die, 0.0)).collect();
        let mut admit = |unit: &mut Unit, number: usize| {
            let (next, free) = &mut dies[number % machine.dies as usize];
            if let Some(instructions) = work.get(*next) {
                let (sent, luck) = (unit.time.max(*free), scatter(draw * (*next as u64).pow(2)));
                (*next, *free) = (*next + machine.dies as usize, sent + machine.interval);
                unit.residents.push(Resident {
                    starts_at: sent + self.fixed + JITTER * luck,
                    left: self.alone * instructions,
                });
            }
        };
        for _ in &self.speeds {
            units.iter_mut().enumerate().for_each(|(number, unit)| admit(unit, number));
        }
        // Times are not negative, so their bits sort as they do.
        let event = |(number, unit): (usize, &mut Unit)| {
            unit.next_event(&self.speeds).map(|time| Reverse((time.to_bits(), number)))
        };
        let mut events: BinaryHeap<_> = units.iter_mut().enumerate().filter_map(event).collect();
        while let Some(Reverse((time, number))) = events.pop() {
            let unit = &mut units[number];
            if unit.advance(f64::from_bits(time), &self.speeds) {
                admit(unit, number);
            }
            events.extend(event((number, unit)));
        }
        units.iter().map(|unit| unit.time).collect()
    }

    /// The cycles of a grid of `workgroups`, given the work in each of equal stretches of it.
    pub fn makespan(&self, bins: &[Bin], workgroups: u64, machine: Machine) -> Makespan {
        let shrunk = |count: usize| {
            let mean = |at: usize| {
                let first = at * bins.len() / count;
                let some = &bins[first..((at + 1) * bins.len() / count).max(first + 1)];
                some.iter().map(|bin| bin.mean).sum::<f64>() / some.len() as f64
            };
            self.usual_end(&(0..count).map(mean).collect::<Vec<_>>(), machine)
        };
        let filling = machine.units as usize * self.speeds.len();
        let enough = SHRUNK.max(2 * filling).next_multiple_of(filling);
        if workgroups == bins.len() as u64 {
            return shrunk(bins.len());
        }
        let smooth = if workgroups <= 2 * enough as u64 {
            shrunk(workgroups as usize).cycles
        } else {
            // Beyond a few fillings of the device, time grows in proportion.
            let (once, twice) = (shrunk(enough).cycles, shrunk(2 * enough).cycles);
            once + (twice - once) * (workgroups as f64 / enough as f64 - 1.0)
        };
        Makespan { cycles: smooth.max(self.last_straggler(bins, smooth)), spread: 0.0 }
    }

    /// Tries several draws if a few long workgroups may decide it.
    fn usual_end(&self, work: &[f64], machine: Machine) -> Makespan {
        let end = |draw| self.ends(work, machine, draw).into_iter().fold(0.0, f64::max);
        let (first, longest) = (end(0), work.iter().copied().fold(0.0, f64::max));
        let stands_out = longest * work.len() as f64 > 2.0 * work.iter().sum::<f64>();
        if !stands_out || self.cycles_alone(longest) < 0.1 * first {
            return Makespan { cycles: first, spread: 0.0 };
        }
        let mut ends: Vec<_> = (1..DRAWS).map(end).chain([first]).collect();
        ends.sort_by(f64::total_cmp);
        let cycles = ends[ends.len() / 2];
        Makespan { cycles, spread: (ends[ends.len() - 1] - ends[0]) / cycles }
    }

    /// When the longest workgroups end, which means hide. `smooth` is the makespan without them.
    fn last_straggler(&self, bins: &[Bin], smooth: f64) -> f64 {
        let total: f64 = bins.iter().map(|bin| self.cycles_alone(bin.mean)).sum();
        let (mut before, mut last) = (0.0, 0.0f64);
        for bin in bins {
            let (usual, longest) = (self.cycles_alone(bin.mean), self.cycles_alone(bin.longest));
            before += usual;
            last = last.max(longest).max((smooth - usual) * before / total + longest);
        }
        last
    }
}
