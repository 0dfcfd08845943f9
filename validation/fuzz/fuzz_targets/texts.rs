//! Any bytes as each kind of file that users write: tests, baselines, device files, suppressions and Triton's JSON.

#![no_main]

use std::sync::LazyLock;

use amdemu::{Arg, Binary, Checks, Device, Result, Suppressions};
use emu_object::TritonInfo;
use emu_suite::bench::Baseline;
use emu_suite::launch::Selector;
use emu_suite::test::Case;
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

/// Figures that were accepted must also be safe to model with.
fn time_on(card: &str) -> Result<()> {
    let device = Device::from_toml(card)?;
    let binary = Binary::from_bytes(include_bytes!("../../../kernels/prebuilt/saxpy-gfx900.co").to_vec())?;
    let buffer = device.zeros::<f32>(256)?;
    let args = [Arg::from(&buffer), Arg::from(&buffer), 2f32.into(), 256u32.into()];
    device.load(&binary)?.only_kernel()?.launch().args(args).run().map(drop)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let written = |name| {
        let path = FOLDER.path().join(name);
        std::fs::write(&path, data).unwrap();
        path
    };
    let _ = ["a.test.toml", "a.cl", "a.ll"].map(|name| Case::all_in(&written(name)));
    let json = written("a.json");
    let _ = (Baseline::read(&json), TritonInfo::beside(&json));
    let Ok(text) = str::from_utf8(data) else { return };
    let _ = (text.parse::<Suppressions>(), text.parse::<Checks>(), text.parse::<Selector>(), time_on(text));
});
