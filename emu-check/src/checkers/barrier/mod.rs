//! `divergent-barrier`: a barrier that only some of a workgroup reaches.
//!
//! Hardware counts waves, at any `s_barrier`, and not those that have ended. Kernels rely on that to return
//! early and to give waves different jobs. So divergence is reported only where it can do harm: when lanes that
//! skipped a barrier go on to use LDS or another barrier, or when a wave that was out of step is in a race.

use emu_core::Wave;
use emu_isa::ops::{Action, Class};
use emu_mem::Space;

use super::race::{GLOBAL_RACE, LDS_RACE};
use crate::common::{Cause, Checker, Context, Event, Finding, Kind, Launch, Location, Members, Run};

const DIVERGENT_BARRIER: Kind = Kind("divergent-barrier");
const HELP: &str = "every work-item must reach the same barrier: move it out of the branch, or make the loop's count uniform";

#[derive(Clone)]
pub(crate) struct Barriers;

#[derive(Clone, Copy, Default)]
pub(crate) struct WaveState {
    /// The lanes that it started with.
    lanes: u64,
    /// Those that a barrier ran without, and the last such barrier.
    skipped: (u64, u64),
    /// The barrier or the end that it has reached since the waves last met.
    reached: Option<(u64, Class)>,
}

impl Checker for Barriers {
    /// Whether the run is a barrier.
    type Plan = bool;
    type Group = Vec<WaveState>;

    fn kinds() -> Vec<Kind> {
        vec![DIVERGENT_BARRIER]
    }

    fn new(_: &Launch) -> Self {
        Self
    }

    fn plan(&mut self, _: &Launch, run: &Run) -> bool {
        run.insts.iter().any(|(_, inst)| matches!(inst.row.action, Action::Barrier))
    }

    fn start(&mut self, group: &mut Self::Group, members: &mut Members<'_>, waves: &[Wave]) {
        // In GCC's kernels, which keep stacks so, a thread is a wave and its lanes are only a vector.
        let threads = if members.launch.kernel.stacks.is_some() { 0 } else { u64::MAX };
        group.clear();
        group.extend(
            waves.iter().map(|wave| WaveState { lanes: wave.exec() & threads, ..WaveState::default() }),
        );
    }

    #[inline(always)]
    fn takes_whole(&self, _: &bool, _: &Self::Group, _: usize, _: &Wave) -> bool {
        true
    }

    #[inline(always)]
    fn before(&mut self, is_barrier: &mut bool, group: &mut Self::Group, context: &mut Context<'_>) {
        if !*is_barrier {
            return;
        }
        let (pc, wave) = (context.run.insts[0].0, &mut group[context.index]);
        wave.reached = Some((pc, Class::Barrier));
        wave.check(context, pc, context.exec, "reach a later one");
        // A compiler may run a short branch with no lanes, in the place of jumping over it.
        if context.exec != 0 && wave.lanes & !context.exec & !wave.skipped.0 != 0 {
            wave.skipped = (wave.skipped.0 | wave.lanes & !context.exec, pc);
        }
    }

    #[inline(always)]
    fn event(&mut self, _: &bool, group: &mut Self::Group, context: &mut Context<'_>, event: &Event<'_>) {
        let wave = &mut group[context.index];
        if event.inst.row.class == Class::End {
            wave.reached = Some((event.pc, Class::End));
        } else if wave.skipped.0 != 0 {
            for access in event.accesses.iter().filter(|access| access.request.space == Space::Lds) {
                wave.check(context, event.pc, access.request.mask, "go on to use LDS");
            }
        }
    }

    fn barrier(&mut self, group: &mut Self::Group, members: &mut Members<'_>) {
        let at = |wave: usize, pc: u64| Location { pc, group: members.group, wave, lane: None };
        let reached = || group.iter().enumerate().filter_map(|(wave, state)| Some((wave, state.reached?)));
        let Some((first, (barrier, _))) = reached().find(|(_, (_, class))| *class == Class::Barrier) else {
            return;
        };
        for (wave, (pc, class)) in reached().filter(|(_, (pc, _))| *pc != barrier) {
            members.findings.add_pair(DIVERGENT_BARRIER, at(first, barrier), pc, || {
                let (message, role) = match class {
                    Class::End => (
                        "a wave ends without reaching a barrier at which others wait, so they race",
                        "the end",
                    ),
                    _ => ("waves meet at different barriers, so they race", "the other barrier"),
                };
                let finding = Finding::new(DIVERGENT_BARRIER, at(first, barrier), message.into(), HELP);
                let finding = finding.with("the barrier", role, at(wave, pc)).because(OUT_OF_STEP);
                Finding { only_with: &[LDS_RACE, GLOBAL_RACE], ..finding }
            });
        }
        group.iter_mut().for_each(|wave| wave.reached = None);
    }
}

/// Once waves are out of step, they are so at every later barrier.
const OUT_OF_STEP: Cause = Cause::Named("out of step", 0);

impl WaveState {
    /// `lanes` do something that counts on the barriers before it.
    #[inline(always)]
    fn check(&mut self, context: &mut Context<'_>, pc: u64, lanes: u64, action: &str) {
        let (skipped, barrier) = self.skipped;
        if lanes & skipped != 0 {
            let location = context.at(barrier).in_lanes(lanes & skipped);
            context.findings.add(DIVERGENT_BARRIER, location, || {
                let message = format!("some lanes of a wave skip a barrier, and {action}");
                let finding = Finding::new(DIVERGENT_BARRIER, location, message, HELP).because(OUT_OF_STEP);
                finding.with("the barrier", "what follows", Location { pc, ..location })
            });
            self.skipped.0 = 0;
        }
    }
}
