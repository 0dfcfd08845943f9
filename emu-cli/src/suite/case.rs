//! One test for one target, wave size and set of flags.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use amdemu::{Device, Report};
use anyhow::{Context, Result, anyhow};
use serde::Serialize;

use super::format::Test;
use super::run::Run;
use super::{SuiteOptions, read};
use crate::code::CodeOptions;
use crate::console::Console;
use crate::launch::Scope;

pub struct Case {
    /// The file, then what sets this case apart, as in `add.cl [gfx900 -O0]`.
    pub name: String,
    pub path: PathBuf,
    /// A file that cannot be read is one case, which fails.
    test: Result<Arc<Test>, String>,
    target: Option<String>,
    wave: Option<u32>,
    flags: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// With the checkers, and timed only if an expectation needs it.
    Test,
    /// Timed, with no checkers, and repeatable.
    Bench,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    /// The kernel is not as the test expects.
    Failed,
    /// The test could not be read, compiled or launched.
    Error,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub name: String,
    pub file: PathBuf,
    pub verdict: Verdict,
    pub seconds: f64,
    /// What is wrong, for people; empty if it passed.
    pub message: String,
    /// Compiler commands, warnings and assumptions.
    pub log: String,
    /// One for each launch that ran.
    pub reports: Vec<Report>,
    /// Likewise, a fingerprint of the machine code.
    #[serde(skip)]
    pub code: Vec<u64>,
}

impl Case {
    /// Every combination that the test in `path` asks for.
    pub fn all_in(path: &Path) -> Vec<Self> {
        fn axis<T: Clone>(values: &[T]) -> Vec<Option<T>> {
            if values.is_empty() { vec![None] } else { values.iter().cloned().map(Some).collect() }
        }
        let case = |test, target: Option<String>, wave: Option<u32>, flags: Option<String>| {
            let parts = [target.clone(), wave.map(|lanes| format!("wave{lanes}")), flags.clone()];
            let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
            let variant = if parts.is_empty() { String::new() } else { format!(" [{}]", parts.join(" ")) };
            Self {
                name: format!("{}{variant}", path.display()),
                path: path.into(),
                test,
                target,
                wave,
                flags,
            }
        };
        let test = match read::read(path) {
            Ok(test) => Arc::new(test),
            Err(error) => return vec![case(Err(format!("{error:#}")), None, None, None)],
        };
        let mut cases = Vec::new();
        for target in axis(&test.targets) {
            let device = target.as_ref().and_then(|name| Device::new(&device_name(name, path)).ok());
            let is_gfx9 = device.is_some_and(|it| it.target().starts_with("gfx9"));
            // With no other size to run, wave32 on GFX9 stays, and fails with its reason.
            for wave in axis(&test.waves)
                .into_iter()
                .filter(|&wave| !(is_gfx9 && wave == Some(32) && test.waves.contains(&64)))
            {
                cases.extend(
                    axis(&test.flags)
                        .into_iter()
                        .map(|flags| case(Ok(test.clone()), target.clone(), wave, flags)),
                );
            }
        }
        cases
    }

    pub fn run(&self, options: &SuiteOptions, purpose: Purpose) -> Outcome {
        let (began, console, mut reports) = (Instant::now(), Console::capturing(), Vec::new());
        let (verdict, message) = match self.judge(options, purpose, &console, &mut reports) {
            Ok(complaints) if complaints.is_empty() => (Verdict::Passed, String::new()),
            Ok(complaints) => (Verdict::Failed, complaints.join("\n")),
            Err(error) => (Verdict::Error, format!("{error:#}")),
        };
        let (name, file, seconds) = (self.name.clone(), self.path.clone(), began.elapsed().as_secs_f64());
        let (reports, code) = reports.into_iter().unzip();
        Outcome { code, name, file, verdict, seconds, message, log: console.captured(), reports }
    }

    /// Runs the launches until one fails, and returns what is wrong with that one.
    fn judge(
        &self,
        options: &SuiteOptions,
        purpose: Purpose,
        console: &Console,
        reports: &mut Vec<(Report, u64)>,
    ) -> Result<Vec<String>> {
        let test = self.test.as_ref().map_err(|message| anyhow!("{message}"))?;
        let timeout =
            test.timeout.map_or(Ok(options.timeout), Duration::try_from_secs_f64).context("`timeout`")?;
        let run = Run::new(test, self.load(test, options, console)?, timeout, purpose)?;
        for (number, launch) in test.launch.iter().enumerate() {
            let place = || format!("launch {} of {}", number + 1, test.launch.len());
            let judged = run.judge(launch, console, reports);
            let mut complaints = if test.launch.len() > 1 { judged.with_context(place)? } else { judged? };
            if !complaints.is_empty() {
                complaints.splice(..0, (test.launch.len() > 1).then(|| format!("in {}:", place())));
                return Ok(complaints);
            }
        }
        Ok(Vec::new())
    }

    fn load(&self, test: &Test, options: &SuiteOptions, console: &Console) -> Result<Scope> {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let code = CodeOptions {
            device: self.target.as_ref().map(|name| device_name(name, &self.path)),
            wave64: self.wave == Some(64),
            wave32: self.wave == Some(32),
            compiler: options.compiler.clone(),
            cflags: self.flags.iter().cloned().collect(),
            command: test.compile.clone(),
            folder: folder.into(),
            ..CodeOptions::default()
        };
        let target = code.named_device()?.map(|device| device.target()).unwrap_or_default();
        let wave = self.wave.map(|lanes| lanes.to_string()).unwrap_or_default();
        let filled_in =
            |path: &PathBuf| path.to_string_lossy().replace("{target}", &target).replace("{wave}", &wave);
        let file = test.code.as_ref().map_or_else(|| self.path.clone(), |path| folder.join(filled_in(path)));
        let mut scope = Scope::new(code.binary(&file, console)?, code.device.as_deref(), &file)?;
        scope.folder = code.folder;
        Ok(scope)
    }
}

/// A card or a target as it is, and a device file's path from the test's folder.
fn device_name(name: &str, test: &Path) -> String {
    let folder = test.parent().unwrap_or(Path::new(""));
    if name.ends_with(".toml") { folder.join(name).display().to_string() } else { name.into() }
}
