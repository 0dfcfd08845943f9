//! The waves of one workgroup, taking turns on one thread.

use std::sync::Arc;

use emu_mem::{Bounds, Lds, Log, Memory, Scratch, View};

use crate::exec::{self, Context, Flow, Gws};
use crate::program::Position;
use crate::table::Action;
use crate::{Cause, Fault, Inst, Isa, Observer, Program, Simd, State, Step, Wave, fast};

/// A wave gives way after this many instructions, so that one that spins on another cannot starve it.
const QUANTUM: u64 = 4096;
const JUMP_CACHE: usize = 64;

/// What is the same for every workgroup of a launch.
#[derive(Clone)]
pub struct Config {
    /// Bytes of LDS, static and dynamic.
    pub lds: u32,
    /// Bytes of scratch for each lane, stack included.
    pub scratch: u32,
    /// The VGPRs that each wave is allocated; relative indexing ends there.
    pub vgprs: u16,
    /// Where global allocations end.
    pub bounds: Bounds,
    /// Whether a write past a wave's scratch is dropped, for a checker to report, instead of a fault.
    pub lenient_scratch: bool,
    /// How lanes are run.
    pub simd: Simd,
    /// The shader clock, which relates `s_memrealtime` to `s_memtime`.
    pub clock_mhz: u32,
    /// The launch's grid barriers.
    pub gws: Arc<Gws>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            lds: 0,
            scratch: 0,
            vgprs: 256,
            bounds: Bounds::Exact,
            lenient_scratch: false,
            simd: Simd::best(),
            clock_mhz: 1500,
            gws: Arc::default(),
        }
    }
}

/// Why a workgroup stopped running, short of a fault. It can go on after any but `Done`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Every wave has ended.
    Done,
    /// It has run as many instructions as it was allowed.
    OutOfBudget,
    /// Each wave that can run has just slept or waits at a grid barrier, so others should have a turn.
    Sleeping,
    /// A wave has interrupted the host with `s_sendmsg`.
    Interrupt {
        /// Its index.
        wave: usize,
        /// The message's payload.
        m0: u32,
    },
}

/// An instruction that a wave is about to issue.
#[derive(Clone, Copy)]
pub struct Upcoming<'a> {
    /// Its address.
    pub pc: u64,
    /// As [`Step::site`].
    pub site: usize,
    /// The instruction, or `None` if the wave will fault there.
    pub inst: Option<&'a Inst>,
}

/// A workgroup's waves, LDS and view of memory. It can be suspended, and reused for the next workgroup.
pub struct Workgroup {
    program: Arc<Program>,
    waves: Vec<Wave>,
    /// How many of `waves` this workgroup has.
    count: usize,
    /// The wave whose turn it is, and what is left of its quantum.
    turn: (usize, u64),
    /// How many waves have not ended, and how many of those are at `s_barrier`.
    live: usize,
    at_barrier: usize,
    jumps: [Option<(u64, Position)>; JUMP_CACHE],
    shared: Shared,
}

/// What a workgroup's waves share.
pub(crate) struct Shared {
    pub config: Config,
    pub global: View,
    pub lds: Lds,
    pub log: Log,
    pub workspace: fast::Workspace,
    /// The instructions run so far.
    pub executed: u64,
    /// The clock, less what `executed` adds to it.
    pub clock: u64,
}

impl Shared {
    /// Where nothing is timed, each instruction takes this many cycles.
    const CYCLES_AN_INSTRUCTION: u64 = 4;

    pub fn cycles(&self) -> u64 {
        self.clock.wrapping_add(self.executed.wrapping_mul(Self::CYCLES_AN_INSTRUCTION))
    }
}

impl Workgroup {
    /// A workgroup with no waves yet; see [`Self::reset`].
    pub fn new(program: Arc<Program>, memory: &Memory, config: Config) -> Self {
        let lds = Lds::new(config.lds, if program.target().is(Isa::RDNA2) { 1024 } else { 512 });
        let shared = Shared {
            global: memory.view(config.bounds),
            lds,
            log: Log::default(),
            workspace: fast::Workspace::default(),
            executed: 0,
            clock: 0,
            config,
        };
        Self {
            program,
            waves: Vec::new(),
            count: 0,
            turn: (0, QUANTUM),
            live: 0,
            at_barrier: 0,
            jumps: [None; JUMP_CACHE],
            shared,
        }
    }

    /// Starts `waves` waves at `entry`, with zeroed registers, LDS and scratch, every lane active and
    /// [`crate::Mode::DEFAULT`]. The count of instructions and the clock run on.
    pub fn reset(&mut self, entry: u64, waves: usize) {
        let size = self.program.wave_size();
        while self.waves.len() < waves {
            let scratch =
                Scratch::new(self.waves.len(), u64::from(self.shared.config.scratch) * size.lanes() as u64);
            self.waves.push(Wave::new(size, scratch));
        }
        let position = locate(&self.program, &mut self.jumps, entry);
        self.waves[..waves].iter_mut().for_each(|wave| wave.reset(entry, Some(position)));
        self.shared.lds.reset();
        (self.count, self.live, self.at_barrier, self.turn) = (waves, waves, 0, (0, QUANTUM));
    }

    /// The code that it runs.
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Its waves.
    pub fn waves(&self) -> &[Wave] {
        &self.waves[..self.count]
    }

    /// Its waves, to set up or change.
    pub fn waves_mut(&mut self) -> &mut [Wave] {
        &mut self.waves[..self.count]
    }

    /// Its LDS.
    pub fn lds(&self) -> &Lds {
        &self.shared.lds
    }

    /// Its LDS, to change.
    pub fn lds_mut(&mut self) -> &mut Lds {
        &mut self.shared.lds
    }

    /// Whether every wave has ended.
    pub fn is_done(&self) -> bool {
        self.live == 0
    }

    /// The wave instructions run since [`Self::new`], waits and no-ops included.
    pub fn executed(&self) -> u64 {
        self.shared.executed
    }

    /// What `s_memtime` would read now.
    pub fn clock(&self) -> u64 {
        self.shared.cycles()
    }

    /// Sets what `s_memtime` reads now. From there it advances with each instruction and sleep.
    pub fn set_clock(&mut self, cycles: u64) {
        self.shared.clock = self.shared.clock.wrapping_add(cycles.wrapping_sub(self.shared.cycles()));
    }

    /// Runs at most `budget` wave instructions.
    pub fn run(&mut self, budget: u64) -> Result<Stop, Fault> {
        self.take_turns(budget, &mut (), |group, index, budget, _| group.run_wave(index, budget))
    }

    /// Runs at most `budget` wave instructions, in the same order as [`Self::run`], showing each to `observer`.
    pub fn run_observed<O: Observer + ?Sized>(
        &mut self,
        budget: u64,
        observer: &mut O,
    ) -> Result<Stop, Fault> {
        self.take_turns(budget, observer, |group, index, budget, observer| {
            let mut left = budget;
            while left > 0 {
                let site = group.upcoming(index).site;
                let (flow, count) = match observer.let_pass(index, &group.waves[index], site, left) {
                    0 => (group.step_wave(index, observer)?, 1),
                    unseen => (group.run_wave(index, unseen)?, unseen),
                };
                if !matches!(flow, Flow::Next | Flow::Jump(_)) {
                    return Ok(flow);
                }
                left -= count;
            }
            Ok(Flow::Next)
        })
    }

    /// What a wave will issue next.
    #[inline]
    pub fn upcoming(&mut self, wave: usize) -> Upcoming<'_> {
        let position = self.position(wave);
        let routine = self.program.routine(position);
        let slot = &routine.slots[position.index as usize];
        Upcoming {
            pc: slot.pc,
            site: routine.first_site + position.index as usize,
            inst: slot.inst.as_ref().ok(),
        }
    }

    /// Runs one instruction of one wave, for callers that choose the order themselves. Returns
    /// [`Stop::OutOfBudget`] when there is nothing else to tell, and [`Stop::Sleeping`] if the wave slept or
    /// could not issue.
    #[inline]
    pub fn step<O: Observer + ?Sized>(&mut self, wave: usize, observer: &mut O) -> Result<Stop, Fault> {
        if !self.can_issue(wave, observer) {
            return Ok(if self.is_done() { Stop::Done } else { Stop::Sleeping });
        }
        let flow = self.step_wave(wave, observer)?;
        self.settle(wave, flow, observer);
        Ok(match flow {
            Flow::End if self.is_done() => Stop::Done,
            Flow::Sleep => Stop::Sleeping,
            Flow::Interrupt => Stop::Interrupt { wave, m0: self.waves[wave].m0() },
            _ => Stop::OutOfBudget,
        })
    }

    /// Runs `count` instructions of one wave at full speed, unobserved. None of them may make it give way.
    #[inline]
    pub fn advance(&mut self, wave: usize, count: u64) -> Result<(), Fault> {
        self.run_wave(wave, count).map(drop)
    }

    /// Whether a wave is running, after letting it through a grid barrier that has opened.
    #[inline]
    pub fn can_issue<O: Observer + ?Sized>(&mut self, index: usize, observer: &mut O) -> bool {
        let wave = &mut self.waves[index];
        if wave.state == State::AtGridBarrier && self.shared.config.gws.has_opened(wave.grid_barrier) {
            wave.state = State::Running;
            observer.grid_barrier(index);
        }
        wave.state == State::Running
    }

    #[inline(always)]
    fn take_turns<O: Observer + ?Sized>(
        &mut self,
        budget: u64,
        observer: &mut O,
        mut run_wave: impl FnMut(&mut Self, usize, u64, &mut O) -> Result<Flow, Fault>,
    ) -> Result<Stop, Fault> {
        let end = self.shared.executed.saturating_add(budget);
        let mut idle_turns = 0;
        while self.live > 0 {
            let ((index, quantum), start) = (self.turn, self.shared.executed);
            if idle_turns == self.count {
                return Ok(Stop::Sleeping);
            } else if start == end {
                return Ok(Stop::OutOfBudget);
            }
            let runs = self.can_issue(index, observer);
            let flow =
                if runs { run_wave(self, index, quantum.min(end - start), observer)? } else { Flow::Sleep };
            self.settle(index, flow, observer);
            idle_turns = if flow == Flow::Sleep { idle_turns + 1 } else { 0 };
            self.turn = match quantum - (self.shared.executed - start) {
                left if left > 0 && flow == Flow::Next => (index, left),
                _ => (if index + 1 == self.count { 0 } else { index + 1 }, QUANTUM),
            };
            if flow == Flow::Interrupt {
                return Ok(Stop::Interrupt { wave: index, m0: self.waves[index].m0() });
            }
        }
        Ok(Stop::Done)
    }

    /// Keeps the books of barriers. Waves that have ended are not waited for.
    #[inline(always)]
    fn settle<O: Observer + ?Sized>(&mut self, index: usize, flow: Flow, observer: &mut O) {
        match flow {
            Flow::Barrier => {
                (self.waves[index].state, self.at_barrier) = (State::AtBarrier, self.at_barrier + 1)
            }
            Flow::End => (self.waves[index].state, self.live) = (State::Done, self.live - 1),
            _ => return,
        }
        if self.at_barrier == self.live && self.live > 0 {
            self.waves_mut()
                .iter_mut()
                .filter(|wave| wave.state == State::AtBarrier)
                .for_each(|wave| wave.state = State::Running);
            self.at_barrier = 0;
            observer.barrier();
        }
    }

    #[inline(always)]
    fn position(&mut self, index: usize) -> Position {
        let wave = &mut self.waves[index];
        *wave.position.get_or_insert_with(|| locate(&self.program, &mut self.jumps, wave.pc))
    }

    /// Runs a wave until it has used `budget`, which gives [`Flow::Next`], or must give way.
    fn run_wave(&mut self, index: usize, budget: u64) -> Result<Flow, Fault> {
        let end = self.shared.executed + budget;
        self.shared.log.enabled = false;
        loop {
            let position = self.position(index);
            let (routine, wave, left) =
                (self.program.routine(position), &mut self.waves[index], end - self.shared.executed);
            let position = fast::run(routine, position, wave, &mut self.shared, left);
            if self.shared.executed == end {
                return Ok(Flow::Next);
            }
            let slot = &routine.slots[position.index as usize];
            let inst = slot.inst.as_ref().map_err(|&error| Fault {
                pc: slot.pc,
                wave: index,
                cause: error.into(),
            })?;
            let mut context = Context { wave, index, shared: &mut self.shared };
            let flow =
                issue(inst, &mut context).map_err(|cause| Fault { pc: slot.pc, wave: index, cause })?;
            context.retire(inst, slot, position, flow);
            if !matches!(flow, Flow::Next | Flow::Jump(_)) {
                return Ok(flow);
            }
        }
    }

    #[inline]
    fn step_wave<O: Observer + ?Sized>(&mut self, index: usize, observer: &mut O) -> Result<Flow, Fault> {
        let position = self.position(index);
        let (routine, wave, shared) =
            (self.program.routine(position), &mut self.waves[index], &mut self.shared);
        let slot = &routine.slots[position.index as usize];
        let fault = |cause: Cause| Fault { pc: slot.pc, wave: index, cause };
        let encoded = slot.inst.as_ref().map_err(|&error| fault(error.into()))?;
        let mut moved = None;
        let issued = exec::as_issued(encoded, wave, shared.config.vgprs, &mut moved);
        let (inst, skipped) = (issued.unwrap_or(encoded), issued.is_none());
        let indexed = !std::ptr::eq(inst, encoded);
        let (pc, site, exec) = (slot.pc, routine.first_site + position.index as usize, wave.exec());
        observer.before(&Step {
            index,
            wave,
            pc,
            site,
            inst,
            indexed,
            exec,
            skipped,
            accesses: &[],
            lds: &shared.lds,
        });

        shared.log.clear();
        let (start, mut flow) = (shared.executed, Flow::Next);
        // Only the plain tier logs accesses.
        if inst.row.class.is_memory() {
            (shared.log.enabled, shared.log.values) = (true, observer.wants_values());
        } else {
            fast::run(routine, position, wave, shared, 1);
        }
        if shared.executed == start {
            let mut context = Context { wave, index, shared };
            if !skipped {
                flow = execute(inst, &mut context).map_err(fault)?;
            }
            context.retire(inst, slot, position, flow);
        }
        let accesses = shared.log.accesses();
        observer.after(&Step {
            index,
            wave,
            pc,
            site,
            inst,
            indexed,
            exec,
            skipped,
            accesses,
            lds: &shared.lds,
        });
        Ok(flow)
    }
}

/// Runs an instruction as it is encoded: VSKIP and relative indexing apply.
#[inline(always)]
fn issue(inst: &Inst, context: &mut Context<'_>) -> exec::Outcome {
    match exec::as_issued(inst, context.wave, context.shared.config.vgprs, &mut None) {
        Some(inst) => execute(inst, context),
        None => Ok(Flow::Next),
    }
}

#[inline(always)]
fn execute(inst: &Inst, context: &mut Context<'_>) -> exec::Outcome {
    match inst.row.action {
        Action::End => Ok(Flow::End),
        Action::Lanes(function) if fast::try_move(function, inst, context) => Ok(Flow::Next),
        _ => exec::execute(inst, context),
    }
}

/// Calls and returns look their targets up here first, to stay off the program's lock.
#[inline(always)]
fn locate(program: &Program, jumps: &mut [Option<(u64, Position)>; JUMP_CACHE], pc: u64) -> Position {
    let entry = &mut jumps[(pc >> 2 ^ pc >> 8) as usize % JUMP_CACHE];
    match *entry {
        Some((cached, position)) if cached == pc => position,
        _ => entry.insert((pc, program.locate(pc))).1,
    }
}
