//! Running a launch for a person: limits, Ctrl-C, a progress bar and the kernel's own output.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use amdemu::{Finding, Launch, Progress, Report, Timing};
use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use emu_input::parse_size;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Deserialize;

use super::checks::CheckOptions;
use super::inputs::with;
use crate::console::Console;
use crate::render;

/// A launch shorter than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(700);
const IN_WARMUP: &str = " (in a warm-up launch)";

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Execution")]
pub struct ExecutionOptions {
    /// Results only, with no estimate of time
    #[arg(long)]
    pub no_timing: bool,
    /// Time every workgroup, on one thread, and not a sample of a large grid
    #[arg(long, conflicts_with = "no_timing")]
    pub time_all: bool,
    /// Launch N times first, keeping memory and modelled caches, and report the next launch
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub warmup: u32,
    /// Host threads [default: all]
    #[arg(long, short = 'j', value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Stop a launch after this many wave instructions
    #[arg(long, value_name = "N", value_parser = parse_size::<u64>)]
    pub max_instructions: Option<u64>,
    /// Stop a launch after this long: seconds, or a number with ms, s, m or h
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Where a buffer ends: at its last byte, or with its last 4 KiB page as on hardware
    #[arg(long, value_enum, default_value_t = Bounds::Byte)]
    pub bounds: Bounds,
    /// The host's SIMD to use: avx512, avx2, neon, portable or plain [default: the widest]
    #[arg(long, env = "AMDEMU_SIMD", value_name = "LEVEL")]
    pub simd: Option<String>,
    #[command(flatten)]
    pub checks: CheckOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bounds {
    #[default]
    Byte,
    Page,
}

pub fn parse_duration(text: &str) -> Result<Duration> {
    let units = [("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("", 1.0)];
    let seconds = units
        .iter()
        .find_map(|(unit, scale)| Some(text.trim().strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale));
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .context("expected a time such as 10, 1.5s or 200ms")
}

impl ExecutionOptions {
    /// Applies the flags that are about one launch.
    pub fn apply<'a>(&'a self, mut launch: Launch<'a>) -> Launch<'a> {
        launch = with(launch, self.threads.map(NonZeroUsize::get), Launch::threads);
        launch = with(launch, self.max_instructions, Launch::max_instructions);
        launch = with(launch, self.timeout, Launch::timeout);
        launch = with(launch, self.simd.as_deref(), Launch::simd);
        launch = launch.timing(match (self.no_timing, self.time_all) {
            (true, _) => Timing::Off,
            (_, true) => Timing::Full,
            _ => Timing::Sampled,
        });
        self.checks.apply(launch).page_bounds(self.bounds == Bounds::Page)
    }

    /// Runs the warm-up launches and then the one to report. A kernel that is stopped gives a report too.
    pub fn run(&self, launch: Launch, console: &Console) -> Result<Report> {
        self.run_printing(launch, (!console.json).then_some(console))
    }

    /// The same, keeping what the kernel prints in the report.
    pub fn run_quietly(&self, launch: Launch) -> Result<Report> {
        self.run_printing(launch, None)
    }

    fn run_printing(&self, launch: Launch, console: Option<&Console>) -> Result<Report> {
        // A launch with no findings leaves no earlier ones in the file.
        self.checks.write_sarif()?;
        let interrupt = Interrupt::catch();
        let (bar, failure) = (OnceLock::<ProgressBar>::new(), OnceLock::new());
        let mut launch = self.apply(launch).cancel_on(interrupt.0);
        if std::io::stderr().is_terminal() {
            launch = launch.on_progress(|progress| show(&bar, progress));
        }
        if let Some(console) = console {
            launch = launch.on_output(|stream, text| {
                let print = || console.kernel_output(stream, text);
                if let Err(error) = bar.get().map_or_else(print, |bar| bar.suspend(print)) {
                    failure.get_or_init(|| format!("{error:#}"));
                    interrupt.0.store(true, Ordering::Relaxed);
                }
            });
        }
        let report = run_warmed(&mut launch, self.warmup);
        bar.get().inspect(|bar| bar.finish_and_clear());
        match failure.get() {
            Some(failure) => anyhow::bail!("{failure}"),
            None => self.checks.record(report?),
        }
    }
}

/// Runs `warmup` launches and one more, and reports the last, or the first that is stopped.
///
/// Launches change memory, so a warm-up may have findings that later ones lack. Those are added.
pub fn run_warmed(launch: &mut Launch, warmup: u32) -> amdemu::Result<Report> {
    let place = |finding: &Finding| (finding.kind, finding.sites.first().map(|site| site.pc));
    let mut run = || match launch.run() {
        Err(amdemu::Error::Stopped(report)) => Ok(*report),
        other => other,
    };
    let mut report = run()?;
    for _ in 0..warmup {
        if report.was_stopped() {
            break;
        }
        for mut finding in std::mem::replace(&mut report, run()?).findings {
            if report.findings.iter().all(|later| place(later) != place(&finding)) {
                finding.message = format!("{}{IN_WARMUP}", finding.message.trim_end_matches(IN_WARMUP));
                report.findings.push(finding);
            }
        }
    }
    Ok(report)
}

fn show(bar: &OnceLock<ProgressBar>, progress: Progress) {
    if progress.elapsed < PATIENCE {
        return;
    }
    let bar = bar.get_or_init(|| {
        let style =
            ProgressStyle::with_template("{bar:30} {human_pos}/{human_len} workgroups, {msg}, {eta} left");
        ProgressBar::new(progress.workgroups)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
    });
    bar.set_position(progress.workgroups_done);
    bar.set_message(render::counted(progress.instructions, "instruction"));
}

/// While this lives, the first Ctrl-C sets a flag. At any other time it ends the process as usual.
pub struct Interrupt(pub &'static AtomicBool);

impl Interrupt {
    pub fn catch() -> Self {
        static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
            use signal_hook::{consts::SIGINT, flag};
            let raised = Arc::new(AtomicBool::new(false));
            // If no handler can be set, Ctrl-C still ends the process.
            let _ = flag::register_conditional_default(SIGINT, raised.clone())
                .and_then(|_| flag::register(SIGINT, raised.clone()));
            raised
        });
        FLAG.store(false, Ordering::Relaxed);
        Self(&FLAG)
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
