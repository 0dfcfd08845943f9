//! Workgroups coming and going, and their barriers.

use emu_core::{State, Workgroup};

use super::Engine;
use super::simd::{Entry, NEVER};
use super::spin::Watch;
use super::wave::Wave;
use crate::cost::{Port, scoreboard_size};
use crate::extrapolate::Timed;
use crate::occupancy::SIMDS;
use crate::tally::Stall;

/// The most workgroups whose times are kept for extrapolating.
const MOST_TIMED: usize = 1 << 15;
/// The cycles between the starts of a workgroup's waves.
const WAVE_STAGGER: u64 = 4;
/// The cycles from the last wave reaching a barrier to all going on.
const BARRIER_LATENCY: u64 = 16;

/// A place for a workgroup on a unit.
pub struct Resident {
    pub group: Box<Workgroup>,
    /// The workgroup that is there.
    pub index: u64,
    pub is_live: bool,
    unit: usize,
    /// The SIMDs of the unit that it may use.
    simds: std::ops::Range<usize>,
    first_wave: usize,
    /// The workgroup's count of instructions when this one started.
    began: u64,
    /// As [`Timed::cycles`].
    cycles: u64,
    /// Its waves that are held at `s_barrier`.
    pub waiting: Vec<usize>,
}

impl Resident {
    pub fn instructions(&self) -> u64 {
        self.group.executed() - self.began
    }
}

impl Engine<'_> {
    /// Sends workgroups to the units in turn, until those are full.
    pub(super) fn fill(&mut self) {
        let parts = self.job.card.partitions(&self.job.demand) as usize;
        for round in 0..self.plan.workgroups_per_unit as usize {
            for unit in 0..self.units.len() {
                let Some((index, sent)) = self.dispatcher.next(unit, self.origin) else { continue };
                let (place, first) = (self.groups.len(), unit * SIMDS + round % parts * SIMDS / parts);
                self.groups.push(Resident {
                    group: self.job.grid.new_workgroup().into(),
                    index,
                    is_live: false,
                    unit,
                    simds: first..first + SIMDS / parts,
                    first_wave: self.waves.len(),
                    began: 0,
                    cycles: 0,
                    waiting: Vec::new(),
                });
                let wave = |index| Wave::new(place, index, scoreboard_size(self.job.card));
                self.waves.extend((0..self.job.demand.waves as usize).map(wave));
                self.admit(place, index, sent);
            }
        }
    }

    fn admit(&mut self, place: usize, index: u64, sent: u64) {
        let resident = &mut self.groups[place];
        self.host.start(index, &mut resident.group);
        (resident.index, resident.is_live) = (index, true);
        (resident.began, resident.cycles) = (resident.group.executed(), 0);
        self.started += 1;
        let (simds, first) = (resident.simds.clone(), resident.first_wave);
        let mut placed = [0; SIMDS];
        for number in first..first + resident.group.waves().len() {
            // A workgroup's waves go round the SIMDs, the emptiest first.
            let load = |&simd: &usize| (placed[simd % SIMDS], self.simds[simd].waves.len());
            let simd = simds.clone().min_by_key(load).unwrap_or(simds.start);
            placed[simd % SIMDS] += 1;
            let wave = &mut self.waves[number];
            let born =
                sent + u64::from(self.job.card.launch.start_latency) + WAVE_STAGGER * wave.index as u64;
            let born = (born + self.last_phase) & !self.last_phase;
            let slots = &mut self.simds[simd].slots;
            wave.slot = slots.trailing_ones().min(63);
            *slots |= 1 << wave.slot;
            (wave.simd, wave.born, wave.counted, wave.contention) = (simd, born, born, 0);
            (wave.workgroup, wave.code_line, wave.spin) = (index, u64::MAX, Watch::Off);
            let entry =
                Entry { ready: NEVER, port: Port::None, priority: 0, is_shared: true, wave: number as u32 };
            self.simds[simd].waves.push(entry);
            self.resume(number, sent);
        }
    }

    /// Looks at the next instruction of a wave that was not running.
    fn resume(&mut self, number: usize, now: u64) {
        let simd = self.waves[number].simd;
        if let Some(position) = self.simds[simd].waves.iter().position(|entry| entry.wave as usize == number)
        {
            self.begin_stretch(simd, position, now);
            self.wake(simd, self.simds[simd].waves[position].ready);
        }
    }

    /// Lets a workgroup's waves go on, if the barrier that held them has opened.
    pub(super) fn open_barrier(&mut self, place: usize, now: u64) {
        let resident = &mut self.groups[place];
        let Some(&first) = resident.waiting.first() else { return };
        if resident.group.waves()[self.waves[first].index].state() == State::AtBarrier {
            return;
        }
        let mut waiting = std::mem::take(&mut resident.waiting);
        let latency = if waiting.len() > 1 { BARRIER_LATENCY } else { 0 };
        for number in waiting.drain(..) {
            let hold = (now + latency).max(self.waves[number].counted);
            // The wait belongs to the barrier, which is still the wave's site.
            self.stall(number, hold, Stall::Barrier);
            self.resume(number, now);
        }
        self.groups[place].waiting = waiting;
    }

    /// A wave has ended. If it was its workgroup's last, the next workgroup takes the place.
    pub(super) fn retire(&mut self, simd: usize, position: usize, now: u64) {
        let wave = &self.waves[self.simds[simd].waves.remove(position).wave as usize];
        let (place, resident) = (wave.group, &mut self.groups[wave.group]);
        self.simds[simd].slots &= !(1 << wave.slot);
        self.timeline.life(wave);
        resident.cycles = resident.cycles.max(wave.uncontended_life());
        self.last_end = self.executed;
        if !resident.group.is_done() {
            return self.open_barrier(place, now);
        }
        resident.is_live = false;
        let unit = resident.unit;
        self.unit_cycles[unit] = now - self.origin;
        self.note_time(place);
        if let Some((index, sent)) = self.dispatcher.next(unit, now) {
            self.admit(place, index, sent);
        }
    }

    fn note_time(&mut self, place: usize) {
        let resident = &self.groups[place];
        let cycles = resident.cycles + u64::from(self.job.card.launch.start_latency);
        if self.timed.len() < MOST_TIMED {
            self.timed.push(Timed { index: resident.index, instructions: resident.instructions(), cycles });
        }
    }

    /// Gives up the workgroups that have not ended.
    pub(super) fn evict(&mut self) -> Vec<(u64, Box<Workgroup>, u64)> {
        for entry in self.simds.iter().flat_map(|simd| &simd.waves) {
            let wave = &self.waves[entry.wave as usize];
            let resident = &mut self.groups[wave.group];
            resident.cycles = resident.cycles.max(wave.uncontended_life());
            self.timeline.life(wave);
        }
        for place in 0..self.groups.len() {
            if self.groups[place].is_live {
                self.note_time(place);
            }
        }
        let clock = self.clock(self.latest);
        let leave = |mut resident: Resident| {
            resident.group.set_clock(clock);
            let instructions = resident.instructions();
            (resident.index, resident.group, instructions)
        };
        let mut running: Vec<_> = self.groups.drain(..).filter(|it| it.is_live).map(leave).collect();
        running.sort_by_key(|(index, ..)| *index);
        running
    }
}
