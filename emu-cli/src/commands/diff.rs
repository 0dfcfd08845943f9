//! `amdemu diff`

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use amdemu::{Finding, FindingKind, Report};
use anyhow::{Context, Result, ensure};
use clap::Args;
use emu_input::{Array, Tolerance};
use serde_json::json;

use crate::code::CodeOptions;
use crate::console::{Console, Lines, Status};
use crate::launch::expectation::{self, Expectation};
use crate::launch::{ExecutionOptions, Files, InputOptions, Memory, SPEC_HELP, Setup, ToleranceOptions};
use crate::metrics::{self, HEADLINE};
use crate::render;

const EXIT_HELP: &str = "Exit status: 0 the outputs agree; 1 they differ, or a checker objects; \
    2 bad command line or file; 3 a kernel was stopped.";

/// Run two builds of a kernel on the same inputs, and compare outputs, cycles and resources
#[derive(Args)]
#[command(after_help = format!("{SPEC_HELP}\n\n{EXIT_HELP}"))]
pub struct Diff {
    /// The build that is taken to be right: any file that `run` takes
    a: PathBuf,
    /// The other [default: the same file, with the flags below]
    b: Option<PathBuf>,
    /// Compiler flags for A alone
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags_a: Vec<String>,
    /// Compiler flags for B alone
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags_b: Vec<String>,
    /// B's kernel, if it has another name
    #[arg(long, value_name = "NAME")]
    kernel_b: Option<String>,
    /// B's card or target, if it has another
    #[arg(long, value_name = "NAME")]
    device_b: Option<String>,
    /// B's compiler, if it has another
    #[arg(long, value_name = "PROGRAM")]
    compiler_b: Option<PathBuf>,
    #[command(flatten)]
    tolerance: ToleranceOptions,
    #[command(flatten)]
    code: CodeOptions,
    #[command(flatten)]
    inputs: InputOptions,
    #[command(flatten)]
    execution: ExecutionOptions,
}

impl Diff {
    pub fn execute(self, console: &Console) -> Result<Status> {
        let (a, b) = self.setups(console)?;
        self.execution.checks.claim(&mut Files::reading(a.files().chain(b.files())))?;
        let pairs = Pair::all(&a, &b, self.tolerance.into())?;
        let run = |setup: &Setup| self.execution.run_quietly(setup.launch());
        let reports = [run(&a)?, run(&b)?];
        for (side, report) in ["A", "B"].into_iter().zip(&reports) {
            report.notes.iter().for_each(|note| console.note(format_args!("{side}: {note}")));
            report.findings.iter().for_each(|finding| console.say(format_args!("error: {side}: {finding}")));
        }
        let ended = reports.iter().all(|report| !report.was_stopped());
        let differences = if ended { self.differences(&pairs, &b, &reports, console)? } else { Vec::new() };
        differences.iter().for_each(|finding| console.say(format_args!("error: B against A: {finding}")));
        console.results(|out| {
            table(out, &reports)?;
            out.line(match (ended, differences.is_empty()) {
                (false, _) => "the outputs were not compared, since a kernel was stopped",
                (true, true) => "the outputs agree",
                (true, false) => "the outputs differ",
            })
        })?;
        console.object(
            &json!({ "version": Report::VERSION, "findings": differences, "a": reports[0], "b": reports[1] }),
        )?;
        let differ = if differences.is_empty() { Status::CLEAN } else { Status::OBJECTION };
        Ok(reports.iter().map(Status::of).fold(differ, Status::max))
    }

    fn setups(&self, console: &Console) -> Result<(Setup, Setup)> {
        let (mut code_a, mut code_b) = (self.code.clone(), self.code.clone());
        code_a.cflags.extend(self.cflags_a.clone());
        code_b.cflags.extend(self.cflags_b.clone());
        code_b.kernel = self.kernel_b.clone().or(code_b.kernel);
        code_b.device = self.device_b.clone().or(code_b.device);
        code_b.compiler = self.compiler_b.clone().or(code_b.compiler);
        ensure!(
            self.b.is_some() || code_a != code_b,
            "name a second file, or give a flag that sets B apart, such as --cflags-b"
        );
        let setup = |file: &Path, code: &CodeOptions, inputs: &InputOptions, side: &'static str| {
            Setup::new(file, code, inputs, console).context(side)
        };
        let a = setup(&self.a, &code_a, &InputOptions { noisy: true, ..self.inputs.clone() }, "A")?;
        // Whatever was assumed for A holds for B, even if B has another wave size.
        let b = setup(self.b.as_ref().unwrap_or(&self.a), &code_b, &a.completed, "B")?;
        Ok((a, b))
    }

    fn differences(
        &self,
        pairs: &[Pair],
        b: &Setup,
        reports: &[Report; 2],
        console: &Console,
    ) -> Result<Vec<Finding>> {
        let (mut objections, mut wrote) = (Vec::new(), false);
        for pair in pairs {
            let after = [pair.a.read()?, pair.b.read()?];
            // A constant may hold addresses of code, which differ between builds and mean nothing.
            if after != pair.before {
                let [want, _] = after;
                objections.extend(Expectation::of(pair.b.clone(), want, pair.tolerance).check()?);
                wrote = true;
            }
        }
        if !wrote && reports.iter().all(|report| report.stdout.is_empty()) {
            console.say("warning: neither kernel changed memory or printed, so their agreement shows little");
        }
        let mut findings =
            expectation::findings(&objections, b.retrace(&objections, &reports[1], &self.execution));
        // Workgroups print in any order.
        let [printed_a, printed_b] = reports.each_ref().map(|report| {
            let mut lines: Vec<_> = report.stdout.lines().collect();
            lines.sort_unstable();
            lines
        });
        if printed_a != printed_b {
            let common = printed_a.iter().zip(&printed_b).take_while(|(a, b)| a == b).count();
            let [a, b] = [printed_a, printed_b]
                .map(|lines| lines.get(common).map_or("nothing".into(), |line| format!("{line:?}")));
            findings.push(Finding::new(FindingKind::Mismatch, format!("B printed {b} where A printed {a}")));
        }
        Ok(findings)
    }
}

/// The same buffer or global variable on both sides, with its contents before the launches.
struct Pair {
    a: Memory,
    b: Memory,
    before: [Array; 2],
    tolerance: Tolerance,
}

impl Pair {
    fn new(a: Memory, b: Memory, tolerance: Tolerance) -> Result<Self> {
        Ok(Self { before: [a.read()?, b.read()?], a, b, tolerance })
    }

    fn all(a: &Setup, b: &Setup, tolerance: Tolerance) -> Result<Vec<Self>> {
        let (mut pairs, mut seen) = (Vec::new(), HashSet::new());
        for (a, b) in a.buffers.iter().zip(&b.buffers).filter_map(|(a, b)| a.clone().zip(b.clone())) {
            if seen.insert(a.buffer.address()) {
                pairs.push(Self::new(a, b, tolerance)?);
            }
        }
        for (name, _) in a.scope.module.globals()? {
            let pair = a.global(&name).ok().zip(b.global(&name).ok());
            if let Some((a, b)) = pair.filter(|(a, b)| a.layout == b.layout) {
                // A variable of unknown type is read as words, and a share of a float's bits is a vast error.
                let relative = if a.layout.element().is_float() { tolerance.relative } else { 0.0 };
                let tolerance = Tolerance { relative, ..tolerance };
                pairs.push(Self::new(a, b, tolerance)?);
            }
        }
        Ok(pairs)
    }
}

fn table(out: &mut Lines, reports: &[Report; 2]) -> Result<()> {
    let [a, b] = reports.each_ref().map(metrics::of);
    let mut rows = vec![["", "A", "B", "change"].map(String::from)];
    for name in HEADLINE {
        if let Some((&a, &b)) = a.get(name).zip(b.get(name)).filter(|&figures| figures != (&0.0, &0.0)) {
            rows.push([name.into(), metrics::show(a), metrics::show(b), metrics::change(a, b)]);
        }
    }
    render::table(out, &rows)
}
