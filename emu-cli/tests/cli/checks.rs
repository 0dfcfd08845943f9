use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::command::amdemu_in;

const RUN: &str = "run hasty.co --arg f32[128] --arg f32[128] --arg 2 --arg 128 --grid 2";

/// A folder with saxpy, whose `s_waitcnt vmcnt(0)` has become `s_nop 0`.
fn folder() -> TempDir {
    let mut bytes = fs::read(kernels::prebuilt("saxpy", "gfx900-lines")).unwrap();
    let waits = bytes.as_chunks_mut().0.iter_mut().filter(|word| **word == 0xbf8c_0f70_u32.to_le_bytes());
    waits.for_each(|word| *word = 0xbf80_0000_u32.to_le_bytes());
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("hasty.co"), bytes).unwrap();
    folder
}

#[test]
fn checkers_are_chosen_and_suppressed() {
    let folder = folder();
    let run = |flags: &str| amdemu_in(folder.path(), &format!("{RUN} {flags}"));
    fs::write(folder.path().join("known.toml"), "version = 1\n[[suppress]]\nfile = 'saxpy.cl'").unwrap();
    run("").exits(0);
    run("--check").exits(1).says("missing-waitcnt").says("(2 times)").says("saxpy.cl:3");
    run("--check=-missing-waitcnt").exits(0);
    run("--check=waits").exits(2).says("`waits` is not a checker");
    run("--check --suppress known.toml").exits(0).says("1 finding was suppressed");
    run("--check --suppress absent.toml").exits(2).says("absent.toml");
}

#[test]
fn sarif_has_both_instructions_with_their_lines() {
    let folder = folder();
    let results = |flags: &str, status: i32| {
        amdemu_in(folder.path(), &format!("{RUN} --sarif out.sarif {flags}")).exits(status);
        let log: Value = serde_json::from_slice(&fs::read(folder.path().join("out.sarif")).unwrap()).unwrap();
        assert_eq!(log["version"], "2.1.0");
        log["runs"][0]["results"].as_array().unwrap().clone()
    };
    let [result] = &results("--check", 1)[..] else { panic!() };
    assert_eq!(result["ruleId"], "missing-waitcnt");
    assert_eq!(result["occurrenceCount"], 2);
    for locations in ["locations", "relatedLocations"] {
        let place = &result[locations][0]["physicalLocation"];
        assert!(place["artifactLocation"]["uri"].as_str().unwrap().ends_with("sources/saxpy.cl"));
        assert_eq!(place["region"]["startLine"], 3);
    }
    assert!(results("--check=hazard", 0).is_empty());
}

#[test]
fn a_finding_in_a_warm_up_alone_is_kept() {
    // It writes LDS at the address in its buffer, then sets that address to 0.
    let code: [&[u32]; 9] = [
        &[0xc006_0100, 0],           // s_load_dwordx2 s[4:5], s[0:1], 0
        &[0xbf8c_0000],              // s_waitcnt 0
        &[0xc002_0182, 0],           // s_load_dword s6, s[4:5], 0
        &[0xbf8c_0000],              // s_waitcnt 0
        &[0x7e02_0206],              // v_mov_b32 v1, s6
        &[0xd81a_0000, 1],           // ds_write_b32 v1, v0
        &[0x7e04_0280],              // v_mov_b32 v2, 0
        &[0xdc70_8000, 0x0004_0202], // global_store_dword v2, v2, s[4:5]
        &[0xbf81_0000],              // s_endpgm
    ];
    let folder = TempDir::new().unwrap();
    let bytes: Vec<u8> = code.concat().into_iter().flat_map(u32::to_le_bytes).collect();
    fs::write(folder.path().join("once.bin"), bytes).unwrap();
    let run = |flags: &str| {
        amdemu_in(
            folder.path(),
            &format!("run once.bin --raw -d gfx900 --block 1 --check --warmup 2 {flags}"),
        )
    };
    run("--arg u32[1]").exits(0);
    let ran = run("--arg u32[1]=0x20000").exits(1).says("out-of-range");
    assert_eq!(ran.stderr.matches("(in a warm-up launch)").count(), 1, "{}", ran.stderr);
}
