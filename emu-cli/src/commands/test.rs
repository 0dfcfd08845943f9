//! `amdemu test`

use std::path::PathBuf;
use std::time::Instant;

use amdemu::Report;
use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::console::{Console, Status};
use crate::render::counted;
use crate::suite::{self, Outcome, Purpose, SuiteOptions, Verdict};

/// Run tests of kernels, from TOML files or from comments in their sources
#[derive(Args)]
#[command(
    after_help = "Exit status: 0 all passed; 1 a test failed; 2 a test could not be read, compiled or launched."
)]
pub struct Test {
    #[command(flatten)]
    suite: SuiteOptions,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print the tests' names, and run none
    #[arg(long, conflicts_with = "junit")]
    list: bool,
    /// Print only failures and the summary
    #[arg(long, short)]
    quiet: bool,
}

impl Test {
    pub fn execute(self, console: &Console) -> Result<Status> {
        let began = Instant::now();
        let (cases, left_out) = self.suite.cases()?;
        if self.list {
            console.results(|out| cases.iter().try_for_each(|case| out.line(&case.name)))?;
            let tests: Vec<_> = cases.iter().map(|case| json!({ "name": case.name })).collect();
            return console
                .object(&json!({ "version": Report::VERSION, "tests": tests }))
                .map(|()| Status::CLEAN);
        }
        self.junit.iter().try_for_each(|path| suite::check_output("--junit", path))?;
        console.results(|out| out.line(format_args!("running {}", counted(cases.len() as u64, "test"))))?;
        let outcomes = self.suite.run(&cases, Purpose::Test, |outcome| match outcome.verdict {
            Verdict::Passed if self.quiet => Ok(()),
            Verdict::Passed => console.results(|out| out.line(format_args!("test {} ... ok", outcome.name))),
            _ => console.results(|out| out.line(format_args!("test {} ... FAILED", outcome.name))),
        })?;
        let seconds = began.elapsed().as_secs_f64();
        if let Some(path) = &self.junit {
            emu_input::file::write(path, suite::junit::xml(&outcomes, seconds).as_bytes())?;
        }

        let passed = outcomes.iter().filter(|outcome| outcome.verdict == Verdict::Passed).count();
        let failed = outcomes.len() - passed;
        print_failures(&outcomes, console)?;
        let result = if failed == 0 { "ok" } else { "FAILED" };
        let counts = format!("{passed} passed; {failed} failed; {left_out} filtered out");
        console.results(|out| {
            out.line(format_args!("\ntest result: {result}. {counts}; finished in {seconds:.2}s"))
        })?;
        console.object(
            &json!({ "version": Report::VERSION, "passed": passed, "failed": failed, "tests": outcomes }),
        )?;
        Ok(status(&outcomes))
    }
}

pub(super) fn print_failures(outcomes: &[Outcome], console: &Console) -> Result<()> {
    let failures: Vec<_> = outcomes.iter().filter(|outcome| outcome.verdict != Verdict::Passed).collect();
    if failures.is_empty() {
        return Ok(());
    }
    console.results(|out| {
        out.line("\nfailures:")?;
        failures
            .iter()
            .try_for_each(|it| out.line(format_args!("\n---- {} ----\n{}{}", it.name, it.log, it.message)))?;
        out.line("\nfailures:")?;
        failures.iter().try_for_each(|it| out.line(format_args!("    {}", it.name)))
    })
}

pub(super) fn status(outcomes: &[Outcome]) -> Status {
    let status = |outcome: &Outcome| match outcome.verdict {
        Verdict::Passed => Status::CLEAN,
        Verdict::Failed => Status::OBJECTION,
        Verdict::Error => Status::BAD_INPUT,
    };
    outcomes.iter().map(status).max().unwrap_or(Status::CLEAN)
}
