//! `lds-race` and `global-race`: accesses of two waves, not both loads or both atomic, that nothing orders.
//!
//! The order is happens-before, with the code sequences of LLVM's AMDGPU memory model as its edges. A
//! barrier or a release orders only what `s_waitcnt` has shown to be over.

mod budget;
mod clock;
mod global;
mod lds;
mod order;
mod page;
mod report;
mod role;
mod stamp;

use std::sync::Arc;

use emu_core::Wave;
use emu_isa::ops::{Action, CacheOp};
use emu_mem::{Access, AccessKind, Space};
use parking_lot::Mutex;

use self::clock::Channel;
use self::global::{Cursor, GlobalRecords, SATURATING};
use self::lds::{LdsRecords, append_data, record_part};
use self::order::{Order, Ordering, Release};
use self::page::{Conflict, PAGE, Visit};
pub(super) use self::report::{GLOBAL_RACE, LDS_RACE};
use self::role::Role;
use self::stamp::Stamp;
use crate::common::inst::memory_op;
use crate::common::pieces::{Pieces, by_page, inside};
use crate::common::sync::{Invalidation, SyncUse};
use crate::common::{
    Checker, Conclusion, Context, Counter, Event, Gap, InFlight, Kind, Launch, Members, Run,
};

/// In code that never acquires, an access of more lanes than this, at different addresses, is not a flag.
const FLAG_LANES: u32 = 4;

#[derive(Clone)]
pub(crate) struct Races {
    checks_lds: bool,
    checks_global: bool,
    sync: SyncUse,
    are_stores_marked: bool,
    cursor: Cursor,
    /// The address of each instruction that stamps have a number for.
    instructions: Arc<Mutex<Vec<u64>>>,
    /// What the current access stores.
    data: Vec<u8>,
    /// Whether a wave has made more accesses than stamps can tell apart.
    ran_out_of_time: bool,
}

/// What one event means to the memory model.
pub(crate) struct Meaning {
    instruction: u32,
    /// In global memory, and in LDS.
    roles: [Role; 2],
    /// Whether races depend on the value that it finds.
    wants_values: bool,
}

#[derive(Default)]
pub(crate) struct Group {
    ordering: Ordering,
    lds: LdsRecords,
}

impl Checker for Races {
    type Plan = Vec<Meaning>;
    type Group = Group;

    fn kinds() -> Vec<Kind> {
        vec![LDS_RACE, GLOBAL_RACE]
    }

    fn new(launch: &Launch) -> Self {
        Self {
            checks_lds: launch.options.has(LDS_RACE),
            checks_global: launch.options.has(GLOBAL_RACE),
            sync: launch.sync(),
            are_stores_marked: Role::are_stores_marked(launch),
            cursor: Cursor::new(GlobalRecords::new(launch.options.memory_limit)),
            instructions: Arc::default(),
            data: Vec::new(),
            ran_out_of_time: false,
        }
    }

    fn needs_one_thread(&self, _: &Launch) -> bool {
        self.checks_global && self.sync.observes_global
    }

    fn plan(&mut self, launch: &Launch, run: &Run) -> Vec<Meaning> {
        let meaning = |(pc, inst): (u64, &emu_isa::Inst)| {
            let wants_values = memory_op(inst).is_some_and(|op| op.atomic.is_some()) && inst.dst.is_some();
            let roles = Role::of(launch, pc, inst);
            let mut instructions = self.instructions.lock();
            instructions.push(pc);
            Meaning { instruction: instructions.len() as u32 - 1, roles, wants_values }
        };
        run.event_insts().map(meaning).collect()
    }

    fn start(&mut self, group: &mut Group, members: &mut Members<'_>, waves: &[Wave]) {
        group.ordering.reset(members.group, waves.len());
        group.lds.reset(members.launch.kernel.config.lds as usize);
    }

    #[inline(always)]
    fn takes_whole(&self, _: &Self::Plan, _: &Group, _: usize, _: &Wave) -> bool {
        true
    }

    fn wants_values(&self, plan: &Self::Plan) -> bool {
        plan.iter().any(|meaning| meaning.wants_values)
    }

    #[inline(always)]
    fn event(&mut self, plan: &Self::Plan, group: &mut Group, context: &mut Context<'_>, event: &Event<'_>) {
        for access in event.accesses {
            self.ran_out_of_time |= context.in_flight.now() == InFlight::LAST_TIME;
            match access.request.space {
                Space::Lds if self.checks_lds => self.lds(&plan[event.number], group, context, event, access),
                Space::Global if self.checks_global => {
                    self.global(&plan[event.number], group, context, event, access)
                }
                _ => {}
            }
        }
        if matches!(event.inst.row.action, Action::Cache(_)) || event.inst.modifiers.gds {
            self.fence(&mut group.ordering, context, event);
        }
    }

    fn barrier(&mut self, group: &mut Group, members: &mut Members<'_>) {
        group.ordering.barrier(members.launch, members.in_flight);
        group.lds.barrier(&group.ordering.settled, |wave| members.in_flight[wave].now());
    }

    fn grid_barrier(&mut self, group: &mut Group, wave: usize) {
        group.ordering.waves[wave].knows.seen.learn(&self.cursor.records.grid.lock());
    }

    fn conclude(self, launch: &Launch, conclusion: &mut Conclusion) {
        let most_workgroups = 1 << Stamp::GROUP_BITS;
        let too_long = self
            .ran_out_of_time
            .then(|| format!("a wave made more than {} accesses", InFlight::LAST_TIME - 1));
        let too_wide = (launch.kernel.workgroups > most_workgroups)
            .then(|| format!("the grid has more than {most_workgroups} workgroups"));
        let shortage = self
            .cursor
            .records
            .budget
            .shortage()
            .map(|cause| format!("{cause}, so later accesses were not checked"));
        let gaps = [
            (LDS_RACE, too_long.clone()),
            (GLOBAL_RACE, too_long),
            (GLOBAL_RACE, too_wide),
            (GLOBAL_RACE, shortage),
        ];
        conclusion
            .gaps
            .extend(gaps.into_iter().filter_map(|(kind, cause)| Some(Gap { kind, cause: cause? })));
    }
}

/// The lanes of an access in the roles that they have. Adding zero is how much code loads atomically.
#[inline(always)]
fn by_role<'a>(
    access: &'a Access,
    lanes: u64,
    stamp: Stamp,
    returns: bool,
) -> impl Iterator<Item = (Stamp, Pieces<'a>)> {
    let observers = if returns && stamp.role() == Role::Update { lanes & access.unchanged } else { 0 };
    let rest = (lanes != observers).then(|| (stamp, Pieces::of(access, lanes & !observers)));
    rest.into_iter()
        .chain((observers != 0).then(|| (stamp.in_role(Role::Observe), Pieces::by_lane(access, observers))))
}

impl Races {
    #[inline(always)]
    fn stamp(
        meaning: &Meaning,
        context: &Context<'_>,
        access: &Access,
        channel: Channel,
        role: Role,
    ) -> Stamp {
        let (now, width) = (context.in_flight.now(), access.request.width);
        Stamp::new(context.group, context.index, now, meaning.instruction, channel, role, width)
    }

    #[inline(always)]
    fn visit<'a>(
        &mut self,
        ordering: &'a Ordering,
        context: &Context<'_>,
        access: &Access,
        role: Role,
    ) -> Visit<'a> {
        let (wave, is_lds) = (&ordering.waves[context.index], access.request.space == Space::Lds);
        let order = Order {
            settled: &ordering.settled,
            fresh: if is_lds || context.launch.kernel.shares_cache { &ordering.settled } else { &wave.fresh },
            knows: &wave.knows,
            is_lds,
            allows_equal_writes: !context.launch.options.equal_writes,
            are_stores_marked: self.are_stores_marked,
        };
        if role == Role::Store {
            self.data.clear();
            append_data(access, &mut self.data);
        }
        Visit { order, release: None, found: None, conflict: None }
    }

    #[inline(always)]
    fn lds(
        &mut self,
        meaning: &Meaning,
        group: &mut Group,
        context: &mut Context<'_>,
        event: &Event<'_>,
        access: &Access,
    ) {
        let (role, channel) = match access.kind {
            AccessKind::Store if event.inst.modifiers.lds => (Role::Store, Channel::Direct),
            AccessKind::Load if event.inst.modifiers.lds => (Role::Load, Channel::Direct),
            AccessKind::Load if meaning.roles[1] != Role::Observe => (Role::Load, Channel::Lds),
            _ => (meaning.roles[1], Channel::Lds),
        };
        let (stamp, Group { ordering, lds }) = (Self::stamp(meaning, context, access, channel, role), group);
        let may_wait =
            role == Role::Load || (matches!(role, Role::Store | Role::Update) && !self.sync.observes_lds);
        if ordering.waves.len() == 1
            || inside(access) == 0
            || lds.defer(stamp, access, may_wait, &ordering.settled)
        {
            return;
        }
        let (mut visit, wave) = (self.visit(ordering, context, access, role), context.index);
        let returns = role != Role::Load && event.inst.dst.is_some();
        if self.sync.observes_lds {
            visit.found = returns.then(Release::default);
            visit.release = (access.kind != AccessKind::Load && channel == Channel::Lds).then(|| {
                // LDS runs a wave's instructions in order, so this one needs no wait to follow the others.
                let mut progress = ordering.progress(context.launch, wave, context.in_flight);
                progress.near[Channel::Lds as usize] = context.in_flight.now() + 1;
                ordering.release(wave, progress).into()
            });
        }
        for (stamp, pieces) in by_role(access, inside(access), stamp, returns) {
            lds.record(pieces, stamp, &self.data, &mut visit);
        }
        let Visit { conflict, found, .. } = visit;
        self.report(context, LDS_RACE, conflict, ordering);
        if let Some(found) = found {
            ordering.waves[wave].knows.learn_from_neighbour(&found, context.launch.kernel.shares_cache);
        }
    }

    #[inline(always)]
    fn global(
        &mut self,
        meaning: &Meaning,
        group: &mut Group,
        context: &mut Context<'_>,
        event: &Event<'_>,
        access: &Access,
    ) {
        if self.cursor.records.budget.shortage().is_some()
            || context.launch.kernel.unchecked.contains(&access.allocation)
        {
            return;
        }
        let (role, sync) = (meaning.roles[0], self.sync);
        let lanes = match SATURATING.iter().position(|&it| it == role) {
            Some(class) if role == Role::Load || !sync.observes_global => {
                self.cursor.unsaturated(access, class)
            }
            _ => access.request.mask,
        };
        if lanes == 0 {
            return;
        }
        let channel = match role {
            Role::Load if !access.scalar => Channel::Load,
            Role::Store | Role::NearPublish if !access.scalar => Channel::Store,
            _ => Channel::Instant,
        };
        let (stamp, ordering) = (Self::stamp(meaning, context, access, channel, role), &mut group.ordering);
        let (mut visit, wave) = (self.visit(ordering, context, access, role), context.index);
        let returns = role != Role::Load && event.inst.dst.is_some();
        if sync.observes_global {
            let is_flag = lanes.count_ones() <= FLAG_LANES || access.bounds[0] == access.bounds[1];
            visit.found = returns.then(Release::default);
            visit.release = (access.kind != AccessKind::Load && (sync.acquires || is_flag)).then(|| {
                let progress = ordering.progress(context.launch, wave, context.in_flight);
                // Another workgroup has caches of its own to invalidate.
                Release { seen: ordering.release(wave, progress).seen, ..Release::default() }.into()
            });
        }
        for (stamp, pieces) in by_role(access, lanes, stamp, returns) {
            for piece in pieces {
                for part in by_page::<PAGE>(piece.bytes.clone()) {
                    self.cursor.update(
                        part.0,
                        part.1.clone(),
                        #[inline(always)]
                        |page| record_part(page, part, &piece, stamp, &self.data, &mut visit),
                    );
                }
            }
        }
        let Visit { conflict, found, .. } = visit;
        self.report(context, GLOBAL_RACE, conflict, ordering);
        if let Some(found) = found {
            let state = &mut ordering.waves[wave];
            state.last_observation = (context.in_flight.now(), state.knows.seen.clone());
            state.knows.learn(&found);
        }
    }

    #[inline(always)]
    fn report(&self, context: &mut Context<'_>, kind: Kind, conflict: Option<Conflict>, ordering: &Ordering) {
        if let Some(conflict) = conflict {
            let pcs =
                [conflict.earlier, conflict.later].map(|stamp| self.instructions.lock()[stamp.instruction()]);
            report::add(context, kind, conflict, pcs, ordering);
        }
    }

    /// Follows an operation on a cache, or the arrival at a grid barrier.
    fn fence(&mut self, ordering: &mut Ordering, context: &Context<'_>, event: &Event<'_>) {
        let (invalidation, in_flight) = (Invalidation::of(event.inst), &*context.in_flight);
        let wave = &mut ordering.waves[context.index];
        // An atomic load that is still in flight may read after the invalidation.
        let (time, before) = &wave.last_observation;
        let seen = if *time < in_flight.done_before(Counter::Vm) { &wave.knows.seen } else { before };
        if invalidation.near {
            wave.fresh.clone_from(&ordering.settled);
            wave.knows.past_near_cache.learn(seen);
        }
        if invalidation.far {
            wave.knows.past_far_cache.learn(seen);
        }
        // Without `sc1`, targets with scope bits write nothing back.
        let writes_back = matches!(event.inst.row.action, Action::Cache(CacheOp::WriteBackL2));
        if writes_back && event.inst.modifiers.scc {
            wave.written_back = [in_flight.now(), wave.written_back[0]];
        }
        if event.inst.modifiers.gds {
            let progress = ordering.progress(context.launch, context.index, in_flight);
            self.cursor.records.grid.lock().learn(&ordering.release(context.index, progress).seen);
        }
    }
}
