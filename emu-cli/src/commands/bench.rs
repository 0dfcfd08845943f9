//! `amdemu bench`

use std::path::{Path, PathBuf};

use amdemu::Report;
use anyhow::{Context, Result, ensure};
use clap::Args;
use emu_input::file::{self, Output};
use serde_json::json;

use super::test;
use crate::bench::{self, Baseline, Row, Verdict};
use crate::console::{Console, Status};
use crate::suite::{self, Outcome, Purpose, SuiteOptions};

const EXIT_HELP: &str = "Exit status: 0 no launch is slower; 1 one is, the baseline is stale, or a test failed; \
    2 bad command line or file.";

/// Save the modelled cycles of tests as a baseline, or fail if they have grown past one
#[derive(Args)]
#[command(after_help = EXIT_HELP)]
pub struct Bench {
    #[command(flatten)]
    suite: SuiteOptions,
    /// Write the cycles and counters as a baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Compare with a baseline
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How much slower a launch may get
    #[arg(long, value_name = "PERCENT", default_value = "2", value_parser = parse_percent, requires = "baseline")]
    threshold: f64,
    /// Write the table as Markdown too
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

fn parse_percent(text: &str) -> Result<f64> {
    let number = text.trim().trim_end_matches('%').trim().parse().ok();
    number.filter(|percent| *percent >= 0.0).context("expected a percentage, such as 2 or 0.5%")
}

impl Bench {
    pub fn execute(self, console: &Console) -> Result<Status> {
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        self.markdown.iter().try_for_each(|path| suite::check_output("--markdown", path))?;
        self.save.iter().try_for_each(|path| Output::create(path).map(drop))?;
        // A file that is not a baseline is not to be overwritten by a slip of the hand.
        let existing = self.save.as_deref().filter(|path| path.metadata().is_ok_and(|it| it.len() > 0));
        let existing = existing.map(Baseline::read).transpose()?;

        let mut outcomes = self.suite.run(&self.suite.cases()?.0, Purpose::Bench, |_| Ok(()))?;
        test::print_failures(&outcomes, console)?;
        let status = test::status(&outcomes);
        let failures: Vec<_> = outcomes.extract_if(.., |it| it.verdict != suite::Verdict::Passed).collect();
        let rows = self.rows(&outcomes, baseline, failures.is_empty())?;
        let summary = self.summary(&rows, failures.len());

        match &self.save {
            Some(path) if failures.is_empty() => self.save(&outcomes, path, existing)?,
            Some(_) => console.note("no baseline was saved, since a test failed"),
            None => {}
        }
        self.markdown
            .iter()
            .try_for_each(|path| file::write(path, bench::markdown(&rows, &summary).as_bytes()))?;
        console
            .results(|out| bench::print(out, &rows).and_then(|()| out.line(format_args!("\n{summary}"))))?;
        console.object(&json!({ "version": Report::VERSION, "launches": rows, "failures": failures }))?;
        Ok(status.max(if rows.iter().any(Row::fails) { Status::OBJECTION } else { Status::CLEAN }))
    }

    fn rows(&self, outcomes: &[Outcome], baseline: Option<Baseline>, all_passed: bool) -> Result<Vec<Row>> {
        let place = self.baseline.as_deref().or(self.save.as_deref()).unwrap_or(Path::new("baseline"));
        let mut before = baseline.map(|it| it.launches).unwrap_or_default();
        let row = |name, before, after| Row::new(name, before, after, self.threshold / 100.0);
        let now = Baseline::of(outcomes, place)?.launches.into_iter();
        let mut rows: Vec<_> =
            now.map(|(name, entry)| row(name.clone(), before.remove(&name), Some(entry))).collect();
        if self.baseline.is_some() && self.suite.is_whole() && all_passed {
            let compared = rows.iter().any(|row| row.before.is_some());
            ensure!(
                compared,
                "{} has none of these launches; its names are paths from its own folder",
                place.display()
            );
            rows.extend(before.into_iter().map(|(name, entry)| row(name, Some(entry), None)));
        }
        Ok(rows)
    }

    /// A run of some of the tests keeps what the file holds about the others.
    fn save(&self, outcomes: &[Outcome], path: &Path, existing: Option<Baseline>) -> Result<()> {
        let mut baseline = Baseline::of(outcomes, path)?;
        for (name, entry) in
            existing.filter(|_| !self.suite.is_whole()).into_iter().flat_map(|it| it.launches)
        {
            baseline.launches.entry(name).or_insert(entry);
        }
        baseline.write(path)
    }

    fn summary(&self, rows: &[Row], failed: usize) -> String {
        let count = |verdict| rows.iter().filter(|row| row.verdict == verdict).count();
        let within = format!("within {}%", self.threshold);
        let counts = [
            (failed, "failed"),
            (count(Verdict::Slower), "slower"),
            (count(Verdict::Stale), "with a stale baseline"),
            (count(Verdict::Faster), "faster"),
            (count(Verdict::Same), &*within),
            (count(Verdict::New), if self.baseline.is_some() { "new" } else { "timed" }),
            (count(Verdict::Gone), "gone"),
        ];
        let counts: Vec<_> =
            counts.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}")).collect();
        let result = if failed > 0 || rows.iter().any(Row::fails) { "FAILED" } else { "ok" };
        format!("bench result: {result}. {}", counts.join("; "))
    }
}
