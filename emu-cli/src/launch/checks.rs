//! The flags that turn checkers on, and what becomes of their findings.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use amdemu::{Checks, Launch, Report, Suppressions};
use anyhow::Result;
use clap::Args;
use emu_input::file;

use super::Files;
use crate::sarif;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Checks")]
pub struct CheckOptions {
    /// Look for bugs that hardware hides, with every checker or those listed: missing-waitcnt, lds-race,
    /// global-race, uninitialized, hazard, out-of-range; -NAME leaves one out; equal-writes and
    /// lenient-barriers change what a race is
    #[arg(long, value_name = "LIST", num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    pub check: Option<Checks>,
    /// Leave out the known findings that this TOML file lists
    #[arg(long, value_name = "FILE", value_parser = |path: &str| Suppressions::open(path).map(|known| (PathBuf::from(path), known)))]
    suppress: Vec<(PathBuf, Suppressions)>,
    /// Write the checkers' findings and the kernel's faults as SARIF too
    #[arg(long, value_name = "PATH")]
    sarif: Option<PathBuf>,
    /// The findings of every launch so far.
    #[arg(skip)]
    log: Arc<Mutex<sarif::Log>>,
}

impl CheckOptions {
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.suppress.iter().map(|(path, _)| path)
    }

    /// Adds the files that these flags read and write.
    pub fn claim(&self, files: &mut Files) -> Result<()> {
        files.also_reading(self.inputs());
        self.sarif.iter().try_for_each(|path| files.claim("--sarif", path))
    }

    pub fn apply<'a>(&self, launch: Launch<'a>) -> Launch<'a> {
        match self.check.clone() {
            Some(checks) => launch
                .check(self.suppress.iter().map(|(_, known)| known.clone()).fold(checks, Checks::suppress)),
            None => launch,
        }
    }

    /// Adds a launch's findings to the SARIF file, and gives the report back.
    pub fn record(&self, report: Report) -> Result<Report> {
        if self.sarif.is_some() && !report.findings.is_empty() {
            self.log.lock().unwrap_or_else(PoisonError::into_inner).add(&report);
            self.write_sarif()?;
        }
        Ok(report)
    }

    /// Writes the SARIF file, if one was asked for, with the findings so far.
    pub fn write_sarif(&self) -> Result<()> {
        let Some(path) = &self.sarif else { return Ok(()) };
        let log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(file::write(path, format!("{:#}\n", log.to_json()).as_bytes())?)
    }
}
