//! A test's launches on one device.

use std::time::Duration;

use amdemu::{Checks, Report, Site, Suppressions, Timing};
use anyhow::{Context, Result, ensure};

use super::format::{self, Test};
use super::{Purpose, judge};
use crate::console::Console;
use crate::launch::expectation::{self, Expectation, MOST_RETRACED, Objection};
use crate::launch::{Bounds, InputOptions, Scope, Setup, run_warmed, seed_of_name};

pub struct Run<'a> {
    test: &'a Test,
    scope: Scope,
    timeout: Duration,
    purpose: Purpose,
    checks: Checks,
}

impl<'a> Run<'a> {
    pub fn new(test: &'a Test, mut scope: Scope, timeout: Duration, purpose: Purpose) -> Result<Self> {
        // Buffers with a fixed address go first, so that no other takes their place.
        let mut buffers: Vec<_> = test.buffers.iter().collect();
        buffers.sort_by_key(|(_, shared)| shared.address.is_none());
        for (name, shared) in buffers {
            let memory = scope.allocate(
                name.clone(),
                &shared.data,
                None,
                seed_of_name(test.seed, name),
                shared.address,
            );
            scope.shared.push(memory.with_context(|| format!("buffer `{name}`"))?);
        }
        let mut checks = match purpose {
            Purpose::Test => test.check.as_ref().map_or_else(Checks::all, |it| it.0.clone()),
            Purpose::Bench => Checks::none(),
        };
        if let Some(path) = &test.suppress {
            checks = checks.suppress(Suppressions::open(scope.folder.join(path))?);
        }
        Ok(Self { test, scope, timeout, purpose, checks })
    }

    fn setup(&self, launch: &format::Launch, console: &Console) -> Result<Setup> {
        let options = InputOptions {
            grid: launch.grid.map(|it| it.0),
            global: launch.global.map(|it| it.0),
            block: launch.block.map(|it| it.0),
            global_offset: launch.global_offset.map(|it| it.0),
            lds: launch.lds.map(|it| it.0),
            stack: launch.stack.map(|it| it.0),
            cooperative: launch.cooperative,
            args: launch.args.iter().flatten().map(|it| it.0.clone()).collect(),
            set: launch.set.iter().map(|(name, it)| (name.clone(), it.0.clone())).collect(),
            seed: self.test.seed,
            noisy: false,
        };
        let module = &self.scope.module;
        let kernel =
            launch.kernel.as_deref().map_or_else(|| module.only_kernel(), |name| module.kernel(name))?;
        let lacks_args = launch.args.as_ref().is_some_and(Vec::is_empty)
            && kernel.parameters().is_some_and(|it| !it.is_empty());
        ensure!(!lacks_args, "`args` is empty, but the kernel takes some\n  {}", kernel.signature());
        Setup::within(self.scope.clone(), kernel, &options, console)
    }

    fn launch<'b>(&self, launch: &format::Launch, setup: &Setup) -> amdemu::Launch<'b> {
        let built = setup.launch().timeout(self.timeout).page_bounds(launch.bounds == Bounds::Page);
        // One thread makes cycles repeatable even where workgroups depend on each other's order.
        let built = built.threads((self.purpose == Purpose::Bench).into());
        let built = built.max_instructions(launch.max_instructions.map_or(u64::MAX, |it| it.0));
        launch.expect.registers.iter().fold(built, |built, it| built.capture(it.workgroup, it.wave))
    }

    /// Runs one launch, adds its report and its code's fingerprint to `reports`, and returns what is wrong.
    pub fn judge(
        &self,
        launch: &format::Launch,
        console: &Console,
        reports: &mut Vec<(Report, u64)>,
    ) -> Result<Vec<String>> {
        let setup = self.setup(launch, console)?;
        let expectation = |(name, contents): (&String, &format::Contents)| {
            Expectation::new(&setup, name, &contents.0, contents.1)
                .with_context(|| format!("expect.buffers.{name}"))
        };
        let expectations = launch.expect.buffers.iter().map(expectation).collect::<Result<Vec<_>>>()?;
        // Earlier launches warm the modelled caches, so all are timed if any is.
        let is_timed =
            self.purpose == Purpose::Bench || self.test.launch.iter().any(|it| it.expect.needs_timing());
        let timing = if is_timed { Timing::Sampled } else { Timing::Off };
        let mut built = self.launch(launch, &setup).check(self.checks.clone()).timing(timing);
        let mut report = run_warmed(&mut built, launch.warmup)?;
        report.notes.iter().for_each(|note| console.note(note));
        // After a stop that was not expected, the other expectations would only add noise.
        let is_cut_short =
            report.findings.iter().any(|it| it.kind.stops_kernel() && Some(it.kind) != launch.expect.finding);
        let mut complaints = Vec::new();
        if !is_cut_short {
            let objections =
                expectations.iter().filter_map(|it| it.check().transpose()).collect::<Result<Vec<_>>>()?;
            let instructions: u64 =
                reports.iter().map(|it| &it.0).chain([&report]).map(|it| it.instructions).sum();
            let retraced = (!objections.is_empty() && instructions <= MOST_RETRACED)
                .then(|| self.retrace(reports.len(), &objections));
            report.findings.extend(expectation::findings(&objections, retraced.and_then(Result::ok)));
            complaints = judge::others(&launch.expect, &report, &self.scope.folder)?;
        }
        complaints.splice(..0, judge::findings(&launch.expect, &report, self.purpose));
        reports.push((report, setup.kernel.fingerprint()));
        Ok(complaints)
    }

    /// Runs the launches up to `last` again on a new device, which gives out the same addresses, to see
    /// who stored the differing elements.
    fn retrace(&self, last: usize, objections: &[Objection]) -> Result<Vec<Option<Site>>> {
        let again = Self::new(self.test, self.scope.afresh()?, self.timeout, self.purpose)?;
        let mut stores = vec![None; expectation::addresses(objections).len()];
        for launch in &self.test.launch[..=last] {
            let built = again.launch(launch, &again.setup(launch, &Console::capturing())?);
            expectation::retrace(built, launch.warmup, objections, &mut stores)?;
        }
        Ok(stores)
    }
}
