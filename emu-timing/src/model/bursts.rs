//! Runs of code, cut into the bursts that a SIMD issues.
//!
//! A burst is one memory, matrix or barrier instruction, or a few arithmetic ones that a wave issues back to back.
//! Stalls within a burst depend on nothing else, so they are worked out once.

use std::ops::Range;

use emu_isa::ops::{Action, Class, Special};
use emu_isa::{Counters, Inst, Wait};
use rustc_hash::FxHashMap;

use super::cost::{Cost, Port};
use super::tally::{Stall, Tally};
use crate::Card;
use crate::trace::{Run, Runs, SCALAR_LINE};

/// The cycles after which a burst ends, so that older waves get the SIMD. Matrix cores must be fed more often.
const LONGEST: u16 = 64;
const LONGEST_BESIDE_MATRIX: u16 = 16;
pub const EVERYTHING: Wait = Wait { vm: Some(0), vs: Some(0), lgkm: Some(0), exp: Some(0) };

/// What a burst's last instruction does, besides taking time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    Lds,
    /// It has a record among the trace's accesses.
    Access,
    Barrier,
    End,
    Sleep(u16),
    Priority(u8),
}

pub struct Burst {
    /// The port that it competes for.
    pub port: Port,
    pub contention: Stall,
    pub effect: Effect,
    /// Whether it is the last of its run.
    pub is_last: bool,
    /// Cycles until the wave may issue again.
    pub length: u16,
    /// For how long it uses each of [`Port::ARITHMETIC`].
    pub holds: [u16; 3],
    /// What its first instruction waits for.
    pub wait: Option<Wait>,
    pub counters: Counters,
    pub returns: bool,
    pub dwords_sent: u8,
    pub reads_clock: bool,
    /// Scoreboard entries that it needs, the earliest first, and that become ready after its end. Each is
    /// given with the cycles from its start.
    pub reads: Box<[(u16, u16)]>,
    pub writes: Box<[(u16, u16)]>,
    /// Its instructions, among [`Code::sites`].
    pub sites: Range<u32>,
    /// The lines of code that it lies in.
    pub lines: Range<u64>,
    /// The address after it.
    pub end: u64,
    pub tally: Tally,
}

/// One instruction of a burst.
#[derive(Clone)]
pub struct Site {
    pub pc: u64,
    pub inst: Inst,
    pub cost: Cost,
    /// The cycles for which it waits for others of its burst.
    delay: u16,
    /// Filled in by [`Code::into_sites`].
    pub tally: Tally,
}

impl Site {
    /// The cycles that waves spent on it.
    pub fn cycles(&self) -> u64 {
        self.tally.count * u64::from(self.cost.issue) + self.tally.stalls.iter().sum::<u64>()
    }
}

/// The runs that timed waves have reached.
#[derive(Default)]
pub struct Code {
    pub bursts: Vec<Burst>,
    pub sites: Vec<Site>,
    pub bytes: u64,
    /// For each run, its first burst and its address.
    starts: Vec<Option<(u32, u64)>>,
}

impl Code {
    /// The first burst of a run, and its address.
    #[inline]
    pub fn enter(&mut self, id: usize, runs: &Runs, card: &Card) -> (u32, u64) {
        match self.starts.get(id) {
            Some(&Some(start)) => start,
            _ => self.add(&runs.numbered(id), card),
        }
    }

    #[cold]
    fn add(&mut self, run: &Run, card: &Card) -> (u32, u64) {
        let (start, mut next) = ((self.bursts.len() as u32, run.pc), self.sites.len());
        let site = |&(pc, inst): &(u64, Inst)| Site {
            pc,
            inst,
            cost: Cost::new(&inst, card),
            delay: 0,
            tally: Tally::default(),
        };
        self.sites.extend(run.insts.iter().map(site));
        let has_matrix = self.sites[next..].iter().any(|site| site.cost.class == Class::Matrix);
        let longest = if has_matrix { LONGEST_BESIDE_MATRIX } else { LONGEST };
        while next < self.sites.len() {
            let burst = schedule(&mut self.sites, next, longest, card.cadence());
            next = burst.sites.end as usize;
            self.bursts.push(burst);
        }
        self.bytes += run.end - run.pc;
        self.starts.resize(self.starts.len().max(run.id as usize + 1), None);
        self.starts[run.id as usize] = Some(start);
        start
    }

    /// The address of the instruction that a burst's stalls of some cause are charged to.
    pub fn blamed(&self, burst: usize, cause: Stall) -> u64 {
        self.sites[blamed(&self.bursts[burst], &self.sites, cause)].pc
    }

    /// Every instruction, with its share of its burst's counts.
    pub fn into_sites(mut self) -> Vec<Site> {
        for burst in &self.bursts {
            let (sites, tally) = (burst.sites.start as usize..burst.sites.end as usize, &burst.tally);
            for site in &mut self.sites[sites] {
                let lanes = if site.cost.is_vector { tally.lanes } else { 0 };
                site.tally = Tally { lanes, stalls: Default::default(), ..tally.clone() };
                site.tally.stalls[Stall::Dependency as usize] = tally.count * u64::from(site.delay);
            }
            for cause in Stall::ALL {
                let at = blamed(burst, &self.sites, cause);
                self.sites[at].tally.stalls[cause as usize] += tally.stalls[cause as usize];
            }
        }
        self.sites
    }
}

fn blamed(burst: &Burst, sites: &[Site], cause: Stall) -> usize {
    let mut own = burst.sites.start as usize..burst.sites.end as usize;
    let first = own.start;
    match cause {
        Stall::Branch | Stall::Barrier | Stall::Sleep => own.end - 1,
        _ if cause == burst.contention => own.find(|&at| sites[at].cost.port == burst.port).unwrap_or(first),
        _ => first,
    }
}

fn effect(site: &Site) -> Effect {
    let simm16 = site.inst.modifiers.simm16;
    match (site.cost.class, site.inst.row.action) {
        (Class::Lds, _) => Effect::Lds,
        (class, _) if class.is_memory() => Effect::Access,
        (Class::Barrier, _) => Effect::Barrier,
        (Class::End, _) => Effect::End,
        (Class::Sleep, _) => Effect::Sleep(64 * (simm16 & 0x7f)),
        (_, Action::Special(Special::SetPriority)) => Effect::Priority(simm16 as u8 & 3),
        _ => Effect::None,
    }
}

fn wait(site: &Site) -> Option<Wait> {
    match site.cost.class {
        // A wave keeps its slot until its stores are acknowledged.
        Class::End => Some(EVERYTHING),
        // A count in a register is taken for zero, which is what compilers put there.
        _ => site.inst.wait(site.inst.src[0].constant().unwrap_or(0) as u32),
    }
}

/// The burst that starts at `sites[first]`.
fn schedule(sites: &mut [Site], first: usize, longest: u16, cadence: u16) -> Burst {
    let is_alone = |site: &Site| effect(site) != Effect::None || site.cost.class == Class::Matrix;
    let (mut length, mut holds, mut free) = (0, [0; 3], [0; Port::COUNT]);
    let (mut reads, mut written) = (Vec::new(), FxHashMap::<u16, u16>::default());
    let mut end = first;
    while let Some(site) = sites.get_mut(end) {
        if end > first && (length >= longest || is_alone(site) || wait(site).is_some()) {
            break;
        }
        let cost = &site.cost;
        let operands = cost.reads.iter().filter_map(|entry| written.get(entry).copied());
        let start = operands.fold(length.max(free[cost.port as usize]), u16::max).next_multiple_of(cadence);
        for &entry in cost.reads.iter().filter(|entry| !written.contains_key(entry)) {
            if !reads.iter().any(|&(known, _)| known == entry) {
                reads.push((entry, start));
            }
        }
        written.extend(cost.writes.iter().map(|&(entry, latency)| (entry, start + latency)));
        free[cost.port as usize] = start + cost.holds;
        if let Some(held) = holds.get_mut(cost.port as usize) {
            *held += cost.holds;
        }
        holds[Port::Valu as usize] += if cost.port == Port::Side { cost.holds_valu } else { 0 };
        (site.delay, length, end) = (start - length, start + cost.issue, end + 1);
        if is_alone(site) {
            break;
        }
    }
    let (head, last) = (&sites[first], &sites[end - 1]);
    let users = sites[first..end].iter().map(|site| &site.cost).filter(|cost| cost.port != Port::None);
    let main = users
        .max_by_key(|cost| (holds.get(cost.port as usize), cost.port == Port::Valu))
        .unwrap_or(&head.cost);
    let after = last.pc + u64::from(last.inst.size);
    Burst {
        port: main.port,
        contention: main.contention,
        effect: effect(last),
        is_last: end == sites.len(),
        length,
        holds,
        wait: wait(head),
        counters: last.cost.counters,
        returns: last.cost.returns,
        dwords_sent: last.cost.dwords_sent,
        reads_clock: last.cost.reads_clock,
        reads: reads.into(),
        writes: written.into_iter().filter(|&(_, ready)| ready > length).collect(),
        sites: first as u32..end as u32,
        lines: head.pc / SCALAR_LINE..(after - 1) / SCALAR_LINE + 1,
        end: after,
        tally: Tally::default(),
    }
}
