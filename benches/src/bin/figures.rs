//! Measures the scaling figures of docs/performance.md. Its argument is the `amdemu` command to start.

use std::error::Error;
use std::process::{Command, Stdio};
use std::time::Instant;

use benches::Workload;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The least time of several runs, in seconds.
fn best_of(runs: usize, mut run: impl FnMut() -> Outcome<()>) -> Outcome<f64> {
    (0..runs).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        run()?;
        Ok(best.min(start.elapsed().as_secs_f64()))
    })
}

fn seconds(workload: &Workload, threads: usize) -> Outcome<f64> {
    best_of(5, || Ok(workload.launch().threads(threads).run().map(drop)?))
}

/// The most memory that this process has had resident, where Linux tells it.
fn peak_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok())
}

fn main() -> Outcome<()> {
    let command = std::env::args().nth(1).ok_or("usage: figures PATH-TO-AMDEMU")?;

    // Both grids share their size of buffers, and come first, so that the peak is theirs.
    let (small, large) = (Workload::sgemm("gfx900", 640, 64)?, Workload::sgemm("gfx900", 640, 640)?);
    let (short, before) = (seconds(&small, 2)?, peak_kib());
    let (long, after) = (seconds(&large, 2)?, peak_kib());
    println!("ten times the grid: {:.2} times as long", long / short);
    if let (Some(before), Some(after)) = (before, after) {
        println!("ten times the grid: {} KiB more memory", after - before);
    }

    for workload in [large, Workload::histogram("gfx900", 1 << 26)?] {
        // In turns, so that both see the host in the same states.
        let (mut one, mut two) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..5 {
            (one, two) = (one.min(seconds(&workload, 1)?), two.min(seconds(&workload, 2)?));
        }
        println!("{}: two threads are {:.2} times as fast as one", workload.name, one / two);
    }
    println!("1024³ f16 MFMA product on two threads: {:.3} s", seconds(&Workload::hgemm(1024)?, 2)?);

    let mut one_wave = Command::new(command);
    one_wave.arg("run").arg(kernels::prebuilt("saxpy", "gfx900")).args(["--block", "64"]);
    one_wave.stdout(Stdio::null()).stderr(Stdio::null());
    let whole =
        best_of(50, || if one_wave.status()?.success() { Ok(()) } else { Err("amdemu failed".into()) })?;
    println!("one wave, timed, as a whole process: {:.2} ms", 1e3 * whole);
    Ok(())
}
