//! The workgroups that a few units would get, out of all of a die's.

use crate::memory::scatter;

/// `units` of a die's `all`, which has `workgroups` to run. A round is one workgroup for each unit.
pub struct Slice {
    pub workgroups: u64,
    pub all: u64,
    pub units: u64,
    /// The workgroups that fit on a unit.
    pub slots: u64,
}

/// `numerator / denominator` of `whole`, rounded down.
fn portion(whole: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(whole) * u128::from(numerator) / u128::from(denominator)) as u64
}

/// One of each of `count` equal parts of `length` indices from `start`, at the fraction that `place` gives.
fn spread(count: u64, start: u64, length: u64, place: impl Fn(u64) -> f64) -> impl Iterator<Item = u64> {
    (0..count).map(move |part| {
        let [first, end] = [part, part + 1].map(|part| portion(length, part, count));
        start + first + (place(part) * (end - first) as f64) as u64
    })
}

/// A fraction from 0 to 1. Its differences spread evenly too, so that no stride in a kernel's addresses meets
/// the sample's more often than by chance.
fn jitter(number: u64) -> f64 {
    scatter((number + 1) * (number + 2) / 2)
}

impl Slice {
    /// The slice's workgroups in the grid's last, partial round.
    pub fn last_round(&self) -> u64 {
        (self.workgroups % self.all * self.units).div_ceil(self.all)
    }

    /// Kernels that come back to their data mostly do so after a power of two of workgroups. A sample that
    /// repeats likewise sees that for itself. The period is longer than the workgroups that are resident together.
    pub fn period(&self) -> Option<u64> {
        let period = (self.all * self.slots).max(16 * self.all / self.units).next_power_of_two();
        (self.workgroups >= 3 * period).then_some(period)
    }

    /// The same places in each period.
    pub fn periodic(&self, period: u64) -> Vec<u64> {
        let count = (period * self.units + self.all / 2) / self.all;
        let starts = (0..self.workgroups).step_by(period as usize);
        starts
            .flat_map(|start| spread(count, start, period, jitter))
            .filter(|&at| at < self.workgroups)
            .collect()
    }

    /// `taken` rounds from all over the grid, and the last.
    pub fn by_rounds(&self, taken: u64) -> Vec<u64> {
        let (rounds, rest, last) =
            (self.workgroups / self.all, self.workgroups % self.all, self.last_round());
        // The units that it stands for, of which the first have a workgroup in the last round.
        let others = spread(self.units - last, rest, self.all - rest, |_| 0.5);
        let units: Vec<_> = spread(last, 0, rest, |_| 0.5).chain(others).collect();
        let mut sample = Vec::new();
        for round in 0..taken {
            let [first, end] = [round, round + 1].map(|at| portion(rounds, at, taken));
            // The first workgroups lie as the dispatcher puts them. Later ones go wherever there is room,
            // and varying their places keeps the sample from following one column of the grid.
            if round < self.slots && taken == rounds {
                sample.extend(units.iter().map(|unit| first * self.all + unit));
            } else {
                let place = if round < self.slots { 0.5 } else { scatter(round) };
                sample.extend(spread(self.units, first * self.all, (end - first) * self.all, |_| place));
            }
        }
        sample.extend(units[..last as usize].iter().map(|unit| rounds * self.all + unit));
        sample
    }
}
