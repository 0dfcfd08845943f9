//! Test files, and running many of them. `test` and `bench` share this.

mod case;
mod format;
mod judge;
pub mod junit;
mod read;
mod run;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use emu_input::file::Output;

pub use self::case::{Case, Outcome, Purpose, Verdict};
use crate::launch::parse_duration;

#[derive(Args, Clone, Debug)]
pub struct SuiteOptions {
    /// Test files, and folders to search for *.test.toml and for sources with an `amdemu-test:` comment
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose name holds this; may be repeated
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    filter: Vec<String>,
    /// Leave out the tests whose name holds this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    skip: Vec<String>,
    /// Run the Ith of N equal shares, counting from 1
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<(usize, usize)>,
    /// Tests to run at once [default: one for each core]
    #[arg(long, short, value_name = "N", alias = "threads")]
    jobs: Option<NonZeroUsize>,
    /// The limit for each launch of a test that sets none: seconds, or a number with ms, s, m or h
    #[arg(long, value_name = "TIME", value_parser = parse_duration, default_value = "60")]
    timeout: Duration,
    /// The clang or hipcc that compiles sources [default: search]
    #[arg(long, env = "AMDEMU_COMPILER", value_name = "PROGRAM")]
    compiler: Option<PathBuf>,
}

fn parse_shard(text: &str) -> Result<(usize, usize)> {
    let numbers =
        text.split_once('/').and_then(|(i, n)| Some((i.trim().parse().ok()?, n.trim().parse().ok()?)));
    numbers.filter(|&(i, n)| (1..=n).contains(&i)).context("expected a form like 1/4, from 1/N to N/N")
}

/// Checks a report's path before the tests run. Taking `flag` for a switch must not cost the next test.
pub fn check_output(flag: &str, path: &Path) -> Result<()> {
    ensure!(!(path.is_file() && read::is_test(path)?), "{flag} would overwrite the test {}", path.display());
    Ok(Output::create(path).map(drop)?)
}

impl SuiteOptions {
    /// The cases to run, and how many the filters left out.
    pub fn cases(&self) -> Result<(Vec<Case>, usize)> {
        let mut cases: Vec<_> =
            read::discover(&self.paths)?.iter().flat_map(|path| Case::all_in(path)).collect();
        ensure!(!cases.is_empty(), "found no *.test.toml and no source with an `amdemu-test:` comment");
        let total = cases.len();
        let holds = |case: &Case, texts: &[String]| texts.iter().any(|text| case.name.contains(text));
        cases
            .retain(|case| (self.filter.is_empty() || holds(case, &self.filter)) && !holds(case, &self.skip));
        ensure!(!cases.is_empty(), "the filters leave none of the {total} tests");
        let (shard, shards) = self.shard.unwrap_or((1, 1));
        let cases: Vec<_> = cases.into_iter().skip(shard - 1).step_by(shards).collect();
        let left_out = total - cases.len();
        Ok((cases, left_out))
    }

    /// Whether every test that was found gets run.
    pub fn is_whole(&self) -> bool {
        self.filter.is_empty() && self.skip.is_empty() && self.shard.is_none()
    }

    /// Runs the cases side by side, and shows each outcome to `done` in the cases' own order.
    pub fn run(
        &self,
        cases: &[Case],
        purpose: Purpose,
        mut done: impl FnMut(&Outcome) -> Result<()>,
    ) -> Result<Vec<Outcome>> {
        let jobs = self.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let next = AtomicUsize::new(0);
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for _ in 0..jobs.min(cases.len()) {
                let (sender, next) = (sender.clone(), &next);
                let work = move || {
                    let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                    let mut mine = indices.take_while(|&index| index < cases.len());
                    // Sending fails once the receiver has given up, which ends the run.
                    mine.all(|index| sender.send((index, cases[index].run(self, purpose))).is_ok());
                };
                thread::Builder::new().spawn_scoped(scope, work).context("cannot start a thread")?;
            }
            drop(sender);
            let (mut outcomes, mut early) = (Vec::new(), std::collections::BTreeMap::new());
            for (index, outcome) in receiver {
                early.insert(index, outcome);
                while let Some(outcome) = early.remove(&outcomes.len()) {
                    done(&outcome)?;
                    outcomes.push(outcome);
                }
            }
            Ok(outcomes)
        })
    }
}
