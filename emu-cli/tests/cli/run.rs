use std::fs;

use serde_json::json;

use crate::command::{amdemu, amdemu_in};

const SAXPY: &str = "run %saxpy-gfx900 --global 6 --arg f32[2,3]=1 --arg f32[6]=ramp --arg 2 --arg 6";

#[test]
fn the_first_command_shows_a_result_and_what_it_assumed() {
    let ran = amdemu("run %saxpy-gfx900 --wave64").exits(0);
    insta::assert_snapshot!(ran.stdout, @r"
    argument 0 (y): f32[4096], 63 elements changed
      [0]    0.0  3.0  6.0  9.0 12.0 15.0 18.0 21.0 24.0 27.0 30.0 33.0 36.0 39.0 42.0 45.0
      [16]  48.0 51.0 54.0 57.0 60.0 63.0 66.0 69.0 72.0 75.0 78.0 81.0 84.0 87.0 90.0 93.0
      ...
    ");
    ran.says(
        "assumed --grid 1 --block 64 --arg 'f32[4096]=ramp' --arg 'f32[4096]=ramp' --arg f32:2 --arg 64",
    );
}

#[test]
fn made_up_arguments_suit_ordinary_kernels() {
    for kernel in [
        "sgemm-gfx900",
        "reduce-gfx1030",
        "transpose-gfx90a",
        "histogram-gfx900",
        "scan-gfx900",
        "hgemm-gfx90a",
    ] {
        assert!(amdemu(&format!("run %{kernel}")).exits(0).stdout.contains("changed"), "{kernel}");
    }
}

#[test]
fn buffers_print_by_index_or_name_whole_or_in_part() {
    let ran = amdemu(&format!("{SAXPY} --print y --print 1:hex:1..3")).exits(0);
    insta::assert_snapshot!(ran.stdout, @r"
    argument 0 (y): f32[2,3]
      [0,0]   1.0  3.0  5.0
      [1,0]   7.0  9.0 11.0
    argument 1 (x): f32[6]
      [1]  0x3f800000 0x40000000
    ");
    let object = amdemu(&format!("{SAXPY} --print y:4.. --json")).exits(0).json();
    assert_eq!(
        object["buffers"]["y:4.."],
        json!({"type": "f32", "shape": [2, 3], "from": 4, "values": [9.0, 11.0]})
    );
    // llvm-objdump lists 29 instructions, and none is skipped.
    assert_eq!(
        (&object["version"], &object["instructions"], &object["findings"]),
        (&json!(1), &json!(29), &json!([]))
    );
}

#[test]
fn saved_files_can_be_read_again_and_inputs_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line: &str| amdemu_in(folder.path(), line);
    run(&format!("{SAXPY} --save 0=y.npy --save y=y.bin")).exits(0);
    let want: Vec<u8> = [1f32, 3.0, 5.0, 7.0, 9.0, 11.0].into_iter().flat_map(f32::to_le_bytes).collect();
    assert_eq!(fs::read(folder.path().join("y.bin")).unwrap(), want);
    let again = "run %saxpy-gfx1030 --arg @y.npy --arg @y.bin --arg -1 --arg 6";
    run(&format!("{again} --expect 0=0 --expect 1=@y.npy")).exits(0);
    run(&format!("{again} --save 0=./y.bin")).exits(2).says("would overwrite");
    run("run %saxpy-gfx900 --arg @y.npy --arg @y.bin --arg 1 --arg 7 --save 0=lost.bin")
        .exits(3)
        .says("nothing was saved");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn an_expectation_objects_unless_within_tolerance() {
    let near = format!("{SAXPY} --expect y=1,3,5,7.01,9,11");
    amdemu(&near)
        .exits(1)
        .says("mismatch: in argument 0 (y), 1 of 6 elements differ")
        .says("[1,0] is 7.0, expected 7.01")
        .says("[1,0] was stored: in saxpy, workgroup (0,0,0), wave 0, lane 3");
    assert_eq!(
        amdemu(&format!("{near} --ulps 100 --json")).exits(1).json()["findings"][0]["kind"],
        "mismatch"
    );
    amdemu(&format!("{near} --atol 0.02")).exits(0);
    amdemu(&format!("{near} --rtol 0.002")).exits(0);
}

#[test]
fn warm_up_keeps_memory_and_buffers_can_alias() {
    amdemu(&format!("{SAXPY} --warmup 2 --expect y=f32[6]=ramp:1:6")).exits(0);
    amdemu("run %saxpy-gfx90a --arg f32[4]=ramp --arg same:0 --arg 2 --arg 4 --expect 0=0,3,6,9").exits(0);
}

#[test]
fn globals_are_set_and_checked_by_name() {
    let line = "run %probes-gfx900 -k use_globals --block 4 --arg f32[4] --set weights=f32[]=5,6,7,8 --set counter=-1";
    amdemu(&format!("{line} --expect out=5,6,7,8 --expect counter=3")).exits(0);
    amdemu(&format!("{line} --set counter=u8:1")).exits(2).says("has 4 bytes, but the value has 1");
}

#[test]
fn a_kernel_s_output_goes_to_standard_output_or_into_the_object() {
    let line = "run %probes-gfx900 -k greet --arg 3 --arg 1";
    assert_eq!(amdemu(line).exits(0).stdout, "item 3: hello 1.00 1,2,3\n");
    assert_eq!(amdemu(&format!("{line} --json")).json()["stdout"], "item 3: hello 1.00 1,2,3\n");
}

#[test]
fn a_fault_is_located() {
    let line = "run %saxpy-gfx900-lines --grid 2 --block 128 --arg f32[256] --arg f32[200] --arg 2 --arg 256";
    let ran = amdemu(line).exits(3);
    let finding = ran.stderr.split("saxpy was stopped").next().unwrap();
    let address =
        amdemu(&format!("{line} --json")).exits(3).json()["findings"][0]["address"].as_u64().unwrap();
    insta::assert_snapshot!(finding.replace(&format!("{address:#x}"), "ADDRESS"), @r"
    error: out-of-bounds: 4-byte load at ADDRESS, just past the end of argument 1 (x), which has 800 bytes
      in saxpy, workgroup (1,0,0), wave 1, lane 8, work-item (72,0,0)
      at ./sources/saxpy.cl:3:27 (saxpy)
        0x196c  v_add_co_u32_e32 v3, vcc, s6, v0
        0x1970  v_addc_co_u32_e32 v4, vcc, v5, v4, vcc
      > 0x1974  global_load_dword v0, v[3:4], off
        0x197c  global_load_dword v5, v[1:2], off
        0x1984  s_waitcnt vmcnt(0)
    ");
    amdemu(&format!("{line} --bounds page")).exits(0);
}

#[test]
fn hangs_end_with_the_place_of_the_waves() {
    amdemu("run %probes-gfx900 -k wait_for --arg u32[1]").exits(3).says("deadlock: ").says("in wait_for");
    amdemu("run %probes-gfx900 -k count_for_ever --timeout 10ms").exits(3).says("limit: the time limit");
    amdemu("run %probes-gfx900 -k count_for_ever --max-instructions 1K").exits(3).says("1,024 instructions");
}

#[test]
fn bare_instructions_show_their_registers() {
    let folder = tempfile::tempdir().unwrap();
    // s_movk_i32 s9, 0x1234; s_endpgm
    fs::write(folder.path().join("code.bin"), [0x34, 0x12, 0x09, 0xb0, 0x00, 0x00, 0x81, 0xbf]).unwrap();
    let ran = amdemu_in(folder.path(), "run code.bin --raw --device gfx900 --registers").exits(0);
    assert!(ran.stdout.contains("s9    00001234"), "{}", ran.stdout);
}

#[test]
fn triton_s_file_supplies_the_block_and_the_trailing_pointers() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(kernels::prebuilt("probes", "gfx900"), folder.path().join("k.hsaco")).unwrap();
    let json = r#"{"name": "meet", "num_warps": 2, "warp_size": 64, "shared": 96, "global_scratch_size": 4}"#;
    fs::write(folder.path().join("k.json"), json).unwrap();
    let object = amdemu_in(folder.path(), "run k.hsaco -k meet --grid 3 --arg u32[3] --expect 0=3 --json")
        .exits(0)
        .json();
    assert_eq!((&object["shape"]["block"], &object["resources"]["lds"]), (&json!([128, 1, 1]), &json!(96)));
}

#[test]
fn one_typed_value_is_expected_of_every_element() {
    amdemu(&format!("{SAXPY} --expect x:0..1=f32:0")).exits(0);
    amdemu(&format!("{SAXPY} --expect y=f32:1")).exits(1).says("5 of 6 elements differ");
}

#[test]
fn large_files_go_in_and_out_whole() {
    let folder = tempfile::tempdir().unwrap();
    let ramp =
        |step: f32| (0..100_003).flat_map(|index| (index as f32 * step).to_le_bytes()).collect::<Vec<_>>();
    fs::write(folder.path().join("x.bin"), ramp(1.0)).unwrap();
    let launch = "run %saxpy-gfx900 --global 100003 --arg @x.bin --arg 2 --arg 100003 --save 0=y.bin";
    amdemu_in(folder.path(), &launch.replace("--arg @", "--arg @x.bin --arg @")).exits(0);
    assert!(fs::read(folder.path().join("y.bin")).unwrap() == ramp(3.0));
    amdemu_in(folder.path(), &launch.replace("--arg @", "--arg f32[100002]@x.bin --arg @"))
        .exits(2)
        .says("f32[100002] takes 400008 bytes, but there are 400012");
}
