//! Shows one thread's instructions to the checkers, a run at a time.

use emu_core::{Observer, Step, Wave};
use emu_isa::ops::{Action, Class};
use emu_isa::{Inst, Place};
use emu_mem::Access;
use rustc_hash::FxHashMap;

use crate::checkers::All;
use crate::common::{Checker, Context, Event, Findings, InFlight, Launch, Members, Run};

/// The run at an instruction is planned when its visits weigh this much. A visit weighs `USUAL_VISIT`, or 1
/// in the middle of a run that was refused.
const HOT: u8 = 32;
const USUAL_VISIT: u8 = 16;

/// Watches the workgroups of one thread.
pub struct Watcher<'a> {
    launch: &'a Launch,
    checkers: All,
    findings: Findings,
    /// By the number that the device gives each instruction.
    sites: Vec<Site>,
    /// Instructions whose registers relative indexing has changed.
    indexed: FxHashMap<(usize, [u32; 5]), usize>,
    planned: Vec<Planned>,
    /// The one of those that is running, and EXEC at its start.
    running: (usize, u64),
    /// The workgroups that have started and not ended, and room that earlier ones have left.
    groups: Vec<Group>,
    current: usize,
    spare: Vec<usize>,
    /// Where in `groups` each workgroup is.
    slots: FxHashMap<u64, usize>,
}

/// The runs that start at one instruction, as indices into [`Watcher::planned`].
#[derive(Clone, Copy, Default)]
struct Site {
    single: Option<u32>,
    whole: Option<u32>,
    visits: u8,
}

struct Planned {
    run: Run,
    plan: <All as Checker>::Plan,
    wants_values: bool,
}

#[derive(Default)]
struct Group {
    index: u64,
    state: <All as Checker>::Group,
    in_flight: Vec<InFlight>,
    /// For each wave, what is left of a run that was refused.
    refused: Vec<u64>,
}

impl<'a> Watcher<'a> {
    pub(crate) fn new(launch: &'a Launch, checkers: All) -> Self {
        let (findings, sites, indexed, planned, running, groups, spare, slots) = Default::default();
        Self {
            launch,
            checkers,
            findings,
            sites,
            indexed,
            planned,
            running,
            groups,
            current: 0,
            spare,
            slots,
        }
    }

    pub(crate) fn into_parts(self) -> (All, Findings) {
        (self.checkers, self.findings)
    }

    /// A workgroup has its first registers. What is observed next belongs to it.
    pub fn start(&mut self, index: u64, waves: &[Wave]) {
        self.current = self.spare.pop().unwrap_or_else(|| {
            self.groups.push(Group::default());
            self.groups.len() - 1
        });
        self.slots.insert(index, self.current);
        let group = &mut self.groups[self.current];
        group.index = index;
        group.in_flight.resize_with(waves.len(), InFlight::default);
        group.in_flight.iter_mut().for_each(InFlight::reset);
        group.refused.clear();
        group.refused.resize(waves.len(), 0);
        self.with_members(|checkers, state, members| checkers.start(state, members, waves));
    }

    /// What is observed next belongs to this workgroup.
    #[inline]
    pub fn resume(&mut self, index: u64) {
        if self.groups.get(self.current).is_none_or(|group| group.index != index) {
            self.current = self.slots.get(&index).copied().unwrap_or(0);
        }
    }

    /// A workgroup's waves have all ended.
    pub fn finish(&mut self, index: u64) {
        self.resume(index);
        self.with_members(All::finish);
        self.spare.extend(self.slots.remove(&index));
    }

    fn with_members(&mut self, work: impl FnOnce(&mut All, &mut <All as Checker>::Group, &mut Members<'_>)) {
        let Group { index, state, in_flight, .. } = &mut self.groups[self.current];
        let mut members =
            Members { launch: self.launch, group: *index, in_flight, findings: &mut self.findings };
        work(&mut self.checkers, state, &mut members);
    }

    /// Gives `work` what the checkers need for the run that a wave is at.
    #[inline(always)]
    fn with_context(
        &mut self,
        index: usize,
        wave: &Wave,
        work: impl FnOnce(&mut All, &mut <All as Checker>::Plan, &mut <All as Checker>::Group, &mut Context<'_>),
    ) {
        let (Planned { run, plan, .. }, exec) = (&mut self.planned[self.running.0], self.running.1);
        let (group, findings) = (&mut self.groups[self.current], &mut self.findings);
        let in_flight = &mut group.in_flight[index];
        let mut context =
            Context { launch: self.launch, run, wave, group: group.index, index, exec, in_flight, findings };
        work(&mut self.checkers, plan, &mut group.state, &mut context);
    }

    #[inline(always)]
    fn site(&mut self, site: usize) -> &mut Site {
        if self.sites.len() <= site {
            self.sites.resize(site + 1, Site::default());
        }
        &mut self.sites[site]
    }

    #[cold]
    fn plan(&mut self, run: Run) -> u32 {
        let plan = self.checkers.plan(self.launch, &run);
        self.planned.push(Planned { wants_values: self.checkers.wants_values(&plan), run, plan });
        self.planned.len() as u32 - 1
    }

    #[cold]
    fn plan_single(&mut self, step: &Step<'_>) -> usize {
        let key = step.indexed.then(|| (step.site, first_registers(step.inst)));
        if let Some(&known) = key.and_then(|key| self.indexed.get(&key)) {
            return known;
        }
        let number = self.plan(Run::single(step.pc, step.inst));
        match key {
            Some(key) => _ = self.indexed.insert(key, number as usize),
            None => self.site(step.site).single = Some(number),
        }
        number as usize
    }

    /// Shows the events of the run that a wave has executed.
    #[inline(always)]
    fn follow(&mut self, index: usize, wave: &Wave, mut accesses: &[Access]) {
        self.with_context(
            index,
            wave,
            #[inline(always)]
            |checkers, plan, state, context| {
                let (run, arguments) = (context.run, context.launch.kernel.arguments);
                for (number, (position, issue)) in run.events.iter().enumerate() {
                    let (pc, inst) = &run.insts[*position];
                    let own = accesses.iter().take_while(|access| access.pc == *pc).count();
                    // Most of a short kernel's loads are of its arguments, which concern no checker.
                    let shown = match &accesses[..own] {
                        [only] if only.allocation == arguments && only.out_of_range == 0 => &[],
                        all => all,
                    };
                    let event = Event { number, pc: *pc, inst, accesses: shown };
                    accesses = &accesses[own..];
                    let is_issued = !matches!(inst.row.class, Class::Wait | Class::End);
                    if is_issued {
                        context.in_flight.tick();
                    }
                    checkers.event(plan, state, context, &event);
                    match inst.row.action {
                        _ if is_issued => {
                            context.in_flight.issue(*pc, inst, issue, context.exec, event.accesses)
                        }
                        Action::Wait(_) => {
                            context.in_flight.wait(inst.wait(count_in(inst, wave)).unwrap_or_default())
                        }
                        _ => context.in_flight.complete(),
                    }
                }
                checkers.after(plan, state, context);
            },
        );
    }

    fn follow_vectorized(&mut self, index: usize, wave: &Wave, accesses: &[Access]) {
        // Entering the large function costs more than a run of arithmetic takes.
        if self.planned[self.running.0].run.events.is_empty() {
            return self.with_context(index, wave, |checkers, plan, state, context| {
                checkers.after(plan, state, context)
            });
        }
        self.launch.kernel.config.simd.vectorize(
            #[inline(always)]
            || self.follow(index, wave, accesses),
        );
    }
}

/// What tells the forms of an instruction under relative indexing apart.
fn first_registers(inst: &Inst) -> [u32; 5] {
    let [a, b, c, d] = inst.src;
    [inst.dst, a, b, c, d].map(|operand| match operand.place {
        Place::Sgpr(number) => number.into(),
        Place::Vgpr(number) => number.into(),
        _ => u32::MAX,
    })
}

/// The operand of a wait.
#[inline]
fn count_in(inst: &Inst, wave: &Wave) -> u32 {
    match inst.src[0].place {
        Place::Sgpr(number) => wave.sgpr_pair(number) as u32,
        _ => inst.src[0].value as u32,
    }
}

impl Observer for Watcher<'_> {
    #[inline]
    fn wants_values(&self) -> bool {
        self.planned.get(self.running.0).is_some_and(|planned| planned.wants_values)
    }

    #[inline]
    fn wants_stored(&self) -> bool {
        true
    }

    #[inline]
    fn skip_block(&mut self, index: usize, wave: &Wave, site: usize, most: u64) -> u64 {
        let refused = &mut self.groups[self.current].refused[index];
        let weight = if *refused > 0 { 1 } else { USUAL_VISIT };
        *refused = refused.saturating_sub(1);
        let number = match self.site(site) {
            Site { whole: Some(number), .. } => *number,
            Site { visits, .. } if *visits + weight < HOT => {
                *visits += weight;
                return 0;
            }
            _ => {
                let number = self.plan(Run::leading(&self.launch.kernel.program.block(wave.pc())));
                *self.site(site).whole.insert(number)
            }
        };
        let (Planned { run, plan, wants_values }, group) =
            (&self.planned[number as usize], &mut self.groups[self.current]);
        let (count, mode) = (run.insts.len() as u64, wave.mode());
        let is_plain = !(*wants_values || mode.gpr_idx_en() || mode.vskip());
        if !(1..=most).contains(&count)
            || !is_plain
            || !self.checkers.takes_whole(plan, &group.state, index, wave)
        {
            group.refused[index] = count.saturating_sub(1);
            return 0;
        }
        group.refused[index] = 0;
        self.running = (number as usize, wave.exec());
        self.with_context(
            index,
            wave,
            #[inline(always)]
            |checkers, plan, state, context| checkers.before(plan, state, context),
        );
        count
    }

    #[inline]
    fn skipped(&mut self, index: usize, wave: &Wave, accesses: &[Access]) {
        self.follow_vectorized(index, wave, accesses);
    }

    #[inline]
    fn before(&mut self, step: &Step<'_>) {
        let known = self.site(step.site).single.filter(|_| !step.indexed);
        self.running = (known.map_or_else(|| self.plan_single(step), |number| number as usize), step.exec);
        match step.skipped {
            true => self.with_context(step.index, step.wave, All::not_issued),
            false => self.with_context(step.index, step.wave, All::before),
        }
    }

    #[inline]
    fn after(&mut self, step: &Step<'_>) {
        if !step.skipped {
            self.follow_vectorized(step.index, step.wave, step.accesses);
        }
    }

    fn barrier(&mut self) {
        self.with_members(All::barrier);
    }

    fn grid_barrier(&mut self, wave: usize) {
        self.checkers.grid_barrier(&mut self.groups[self.current].state, wave);
    }
}
