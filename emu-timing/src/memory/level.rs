//! One level of the caches that CUs share.

use super::footprint::Touch;
use super::history::History;
use super::lines::{Line, Lines};
use super::peers::{Fate, Peers};
use super::pipe::Pipe;
use super::shared::Client;
use super::{Counts, scatter};
use crate::card::Cache;
use crate::{Card, Plan};

/// What a cache of which the device has only one holds between launches.
#[derive(Default)]
pub struct Kept {
    lines: Option<Lines>,
    history: History,
}

/// One of the level's copies, or in a sample the part of one that serves the sampled CUs.
struct Instance {
    lines: Lines,
    peers: Option<Peers>,
    pipe: Pipe,
}

pub struct Level {
    pub name: &'static str,
    pub line: u64,
    /// Cycles beyond those of a hit in the vector L1.
    pub latency: u64,
    pub counts: Counts,
    /// The hits on lines that workgroups outside the sample are taken to have fetched.
    pub guessed: u64,
    /// How long its latest miss took, short of any queue for memory.
    miss_cycles: u64,
    figures: Cache,
    instances: Vec<Instance>,
    history: History,
    /// The bytes that fill a copy for each miss, and those that a first touch stands for over the launch.
    fill: u64,
    touched: u64,
    cycles_per_byte: f64,
}

/// How a level answers a request.
pub struct Answer<'a> {
    /// When it has the bandwidth for it.
    pub served: u64,
    pub fate: Fate,
    pub line: &'a mut Line,
    pub miss_cycles: &'a mut u64,
}

impl Level {
    pub fn new(name: &'static str, figures: Cache, card: &Card, plan: &Plan, mut kept: Kept) -> Self {
        let (capacity, line) = (u64::from(figures.kib) << 10, u64::from(figures.line));
        let real = figures.copies.min(plan.real.units);
        // A slice lies on one die.
        let dies = if plan.is_whole() { 1 } else { plan.real.dies };
        let (copies, units) = (real.div_ceil(dies), plan.real.units.div_ceil(dies));
        let modelled = (plan.timed.units * copies).div_ceil(units);
        let sees_all = plan.timed.units == units && plan.pace == 1.0 && real >= dies;
        let part = f64::from(modelled) / f64::from(real);
        let weight = if sees_all { 1.0 } else { part / plan.density };
        // Unevenness can double a line's life. A sample's few lines are worth knowing of for longer.
        let memory = (capacity as f64 * weight.clamp(2.0, 16.0)) as u64;
        if !plan.is_whole() {
            kept.lines = None;
            kept.history.forget_lines();
        }
        let slowness = match figures.clock_mhz {
            0 => 1.0,
            own => f64::from(card.chip.clock_mhz) / f64::from(own),
        };
        let resident = plan.resident() / u64::from(modelled);
        let instance = |_| Instance {
            lines: kept.lines.take().unwrap_or_else(|| Lines::new(memory)),
            peers: (!sees_all).then(|| Peers::new(&figures, name == "l2", weight, plan, resident)),
            pipe: Pipe::default(),
        };
        Self {
            name,
            line,
            latency: figures.latency.saturating_sub(card.l1.vector_latency).into(),
            counts: Counts::default(),
            guessed: 0,
            miss_cycles: 0,
            figures,
            instances: (0..modelled).map(instance).collect(),
            history: kept.history,
            fill: (line as f64 * weight) as u64,
            touched: (line as f64 * weight * plan.pace) as u64,
            cycles_per_byte: part / plan.share * slowness / figures.bytes_per_cycle,
        }
    }

    /// Physical pages load the sets unevenly, so some lines last longer than others.
    fn reach(&self, touch: &Touch) -> u64 {
        let luck = scatter(touch.address.wrapping_sub(touch.region.base) >> 8) * 2.0 - 1.0;
        (f64::from(self.figures.kib) * 1024.0 * (1.0 + self.figures.unevenness * luck)) as u64
    }

    fn instance_of(&self, unit: u32) -> usize {
        if self.instances.len() == 1 { 0 } else { unit as usize % self.instances.len() }
    }

    pub fn prefetch(&self, unit: u32, touches: &[Touch]) {
        let lines = touches.iter().map(|touch| touch.address >> self.line.trailing_zeros());
        self.instances[self.instance_of(unit)].lines.prefetch(lines);
    }

    #[inline]
    pub fn request(&mut self, client: Client, touch: &Touch, bytes: u64) -> Answer<'_> {
        let (reach, number) = (self.reach(touch), touch.address >> self.line.trailing_zeros());
        let index = self.instance_of(client.unit);
        let instance = &mut self.instances[index];
        let served = instance.pipe.reserve(client.now, bytes as f64 * self.cycles_per_byte);
        let (hit, line, filled) = instance.lines.access(number, reach);
        let mut fate = match &mut instance.peers {
            Some(peers) if !hit => peers.fate(touch, client.workgroup, reach, line),
            Some(peers) => {
                touch.sliver.inspect(|&sliver| peers.note_hit(touch.region, sliver));
                Fate::Present
            }
            None if hit => Fate::Present,
            None => Fate::First,
        };
        let is_new = fate.is_miss();
        self.guessed += u64::from(!hit && !is_new);
        *filled += if is_new { self.fill } else { 0 };
        if fate == Fate::First
            && self.figures.copies == 1
            && self.history.first_touch(touch, self.touched, reach)
        {
            // Then peers find their lines there too.
            (fate, self.miss_cycles) = (Fate::Present, 0);
        }
        // Whoever fetched the line answers for writing it back.
        line.dirty |= !hit && !fate.is_miss();
        self.counts.add(!fate.is_miss());
        Answer { served, fate, line, miss_cycles: &mut self.miss_cycles }
    }

    /// The cycles for which a copy was in use, on average.
    pub fn busy(&self) -> f64 {
        self.instances.iter().map(|instance| instance.pipe.busy).sum::<f64>() / self.instances.len() as f64
    }

    /// Caches with several copies are not coherent, so each launch starts by invalidating them.
    pub fn into_kept(mut self) -> Kept {
        let Some(only) = self.instances.pop().filter(|_| self.figures.copies == 1) else {
            return Kept::default();
        };
        self.history.close(only.peers.is_none());
        Kept { lines: only.peers.is_none().then_some(only.lines), history: self.history }
    }
}
