//! Buffers, LDS and scratch.

use emu_core::{Cause, Config, Stop};
use emu_mem::aperture::{PRIVATE_BASE, SCRATCH_BASE, SHARED_BASE};

use crate::encode::{Smem, Vmem, hwreg, salu};
use crate::machine::{MEMORY, Machine};
use crate::state::{EXEC, M0, State, ZERO};

fn dwords(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect()
}

/// Each dword of global memory holds 1000 more than its index, and of LDS 2000. s[0:3] is a raw buffer of
/// `size` bytes there, v2 is 16 × the lane, and v4 to v7 hold 4 to 7.
fn numbered(target: &str, size: u32) -> (Machine, State) {
    let machine = Machine::new(target, 64);
    let mut state = machine.state();
    [state.global, state.lds] =
        [1000, 2000].map(|first| (first..).flat_map(u32::to_le_bytes).take(MEMORY).collect());
    state.set_scalar(0, 64, machine.global());
    (state.s[2], state.s[3]) = (size, if machine.gfx10() { 0x3101_6fac } else { 0x2_7fac });
    state.v[2] = std::array::from_fn(|lane| 16 * lane as u32);
    (4..8).for_each(|register| state.v[register] = [register as u32; 64]);
    (machine, state)
}

fn buffer() -> Vmem {
    Vmem { address: 2, data: 4, offen: true, soffset: ZERO, ..Vmem::default() }
}

fn lane(state: &State, lane: usize) -> [u32; 4] {
    [4, 5, 6, 7].map(|register| state.v[register][lane])
}

/// rocm-systems 10928.
#[test]
fn a_buffer_is_checked_dword_by_dword_and_soffset_counts() {
    for target in ["gfx942", "gfx1030"] {
        let (machine, state) = numbered(target, 32);
        let after = machine
            .run(&Vmem { soffset: ZERO + 8, ..buffer() }.encode(&machine, "buffer_load_dwordx4"), &state);
        assert_eq!(
            [0, 1, 2].map(|n| lane(&after, n)),
            [[1002, 1003, 1004, 1005], [1006, 1007, 0, 0], [0; 4]]
        );
    }
}

#[test]
fn a_descriptor_of_zeros_reads_zero() {
    for target in ["gfx900", "gfx1030"] {
        let (machine, mut state) = numbered(target, 1024);
        state.s[3] = 0;
        assert_eq!(
            lane(&machine.run(&buffer().encode(&machine, "buffer_load_dwordx2"), &state), 0),
            [0, 0, 6, 7]
        );
    }
}

#[test]
fn the_data_format_extends_the_stride_under_add_tid_on_gfx9() {
    let (machine, mut state) = numbered("gfx900", 0);
    // Lane 1 is 16384 bytes after a base that is that far below the buffer.
    state.set_scalar(0, 64, machine.global() - 16384);
    state.s[3] = 1 << 23 | 1 << 15;
    state.set_mask(EXEC, 2);
    assert_eq!(machine.run(&buffer().encode(&machine, "buffer_load_dword"), &state).v[4][1], 1004);
}

/// rocm-systems 10192 and 10928.
#[test]
fn a_load_to_lds_adds_the_immediate_to_both_addresses_and_writes_zeros_out_of_range() {
    let (machine, mut state) = numbered("gfx90a", 32);
    state.s[M0] = 4;
    let after = machine.run(
        &Vmem { data: 0, lds: true, offset: 8, ..buffer() }.encode(&machine, "buffer_load_ubyte"),
        &state,
    );
    assert_eq!(dwords(&after.lds[..24]), [2000, 2001, 2002, 1002 % 256, 1006 % 256, 0]);
    assert!(after.v == state.v);
}

/// rocm-systems 5747.
#[test]
fn each_workgroup_loads_into_its_own_lds() {
    let (machine, state) = numbered("gfx90a", 1024);
    let words = Vmem { data: 0, lds: true, offen: false, address: 0, soffset: 4, ..buffer() }
        .encode(&machine, "buffer_load_dword");
    machine.run(&words, &state);
    let groups = [0, 4].map(|soffset| {
        let mut group = machine.workgroup(&words, 1, Config { lds: 256, ..Config::default() });
        group.waves_mut()[0].sgprs_mut()[..5].copy_from_slice(&[&state.s[..4], &[soffset]].concat());
        assert_eq!(group.run(100), Ok(Stop::Done));
        group
    });
    assert_eq!(groups.map(|group| dwords(group.lds().bytes())[63]), [1000, 1001]);
}

/// rocm-systems 5656 and 5132.
#[test]
fn ds_pairs_scale_by_the_element_and_ignore_m0() {
    let (machine, state) = numbered("gfx900", 0);
    let read = |name, offset| {
        lane(
            &machine
                .run(&Vmem { dst: 4, address: 2, offset, ..Vmem::default() }.encode(&machine, name), &state),
            0,
        )
    };
    assert_eq!(read("ds_read2_b64", 0x0301), [2002, 2003, 2006, 2007]);
    assert_eq!(read("ds_read2st64_b32", 0x2001), [2064, 0, 6, 7]);
    assert_eq!(read("ds_read_b64", 8), [2002, 2003, 6, 7]);
}

#[test]
fn ds_write2_with_equal_offsets_writes_the_first_data() {
    let (machine, state) = numbered("gfx900", 0);
    let inst = Vmem { address: 2, data: 4, data1: 5, offset: 0x0101, ..Vmem::default() };
    assert_eq!(
        dwords(&machine.run(&inst.encode(&machine, "ds_write2_b32"), &state).lds[..12]),
        [2000, 4, 2002]
    );
}

/// LLVM 210661.
#[test]
fn bpermute_stays_in_its_half_on_gfx10() {
    for (target, expected) in [("gfx900", [16 * 33, 16 * 33]), ("gfx1030", [16, 16 * 33])] {
        let (machine, state) = numbered(target, 0);
        let after = machine.run(
            &Vmem { address: 4, data: 2, offset: 128, ..Vmem::default() }.encode(&machine, "ds_bpermute_b32"),
            &state,
        );
        assert_eq!([after.v[0][0], after.v[0][63]], expected);
    }
}

/// ROCm/rocMLIR 422.
#[test]
fn sram_ecc_makes_d16_loads_zero_the_other_half() {
    for (target, expected) in
        [("gfx900", 0x03e8_0004), ("gfx90a", 0x03e8_0000), ("gfx90a:sramecc-", 0x03e8_0004)]
    {
        let (machine, state) = numbered(target, 1024);
        assert_eq!(
            machine.run(&buffer().encode(&machine, "buffer_load_short_d16_hi"), &state).v[4][0],
            expected
        );
    }
}

#[test]
fn compare_and_swap_takes_its_data_in_opposite_orders() {
    let (machine, mut state) = numbered("gfx900", 1024);
    (state.v[5], state.v[6]) = ([1000; 64], [2000; 64]);
    for glc in [false, true] {
        let after = machine.run(&Vmem { glc, ..buffer() }.encode(&machine, "buffer_atomic_cmpswap"), &state);
        assert_eq!(
            (dwords(&after.global)[0], lane(&after, 0)),
            (4, [if glc { 1000 } else { 4 }, 1000, 2000, 7])
        );
    }
    let after = machine.run(
        &Vmem { address: 2, data: 6, data1: 4, ..Vmem::default() }.encode(&machine, "ds_cmpst_b32"),
        &state,
    );
    assert_eq!(dwords(&after.lds)[0], 4);
}

#[test]
fn gfx908_cannot_return_from_a_float_atomic() {
    let (machine, state) = numbered("gfx908", 1024);
    let words = Vmem { glc: true, ..buffer() }.encode(&machine, "buffer_atomic_add_f32");
    assert!(matches!(machine.try_run(&words, &state), Err(Cause::Illegal(_))));
}

#[test]
fn gds_stops_the_kernel() {
    let (machine, state) = numbered("gfx900", 0);
    let cause =
        machine.try_run(&Vmem { gds: true, ..Vmem::default() }.encode(&machine, "ds_add_u32"), &state).err();
    assert_eq!(cause, Some(Cause::Unsupported("ds_add_u32 with `gds`".to_owned())));
}

#[test]
fn each_part_of_a_scalar_address_loses_its_low_bits() {
    let (machine, mut state) = numbered("gfx1030", 0);
    (state.s[0], state.s[2]) = (state.s[0] + 3, 3);
    let inst = Smem { data: 4, soffset: Some(2), offset: Some(7), ..Smem::default() };
    assert_eq!(machine.run(&inst.encode(&machine, "s_load_dword"), &state).s[4], 1001);
}

#[test]
fn an_aperture_is_in_the_high_dword() {
    let (machine, state) = numbered("gfx900", 0);
    let after = machine
        .run(&[salu(&machine, "s_mov_b64", 0, 235, 0), salu(&machine, "s_mov_b64", 2, 237, 0)], &state);
    assert_eq!([after.scalar(0, 64), after.scalar(2, 64)], [SHARED_BASE, PRIVATE_BASE]);
    assert!(after.s[0] == 0 && after.s[2] == 0 && after.s[1] != after.s[3]);
}

/// gem5 1445 and 1947.
#[test]
fn scratch_interleaves_dwords_and_each_wave_has_its_own() {
    let machine = Machine::new("gfx942", 64);
    let words = [
        Vmem { base: Some(0), offset: -8, data: 4, ..Vmem::default() }
            .encode(&machine, "scratch_store_dwordx2"),
        vec![salu(&machine, "s_barrier", 0, 0, 0)],
        Vmem { address: 2, dst: 6, ..Vmem::default() }.encode(&machine, "flat_load_dword"),
    ];
    let mut group = machine.workgroup(&words.concat(), 2, Config { scratch: 16, ..Config::default() });
    for (index, wave) in (0..).zip(group.waves_mut()) {
        let base = wave.scratch().address();
        wave.sgprs_mut()[0] = 12;
        wave.sgprs_mut()[102..104].copy_from_slice(&[base as u32, (base >> 32) as u32]);
        for (register, value) in [(2, 8), (3, (PRIVATE_BASE >> 32) as u32), (4, 40 + index), (5, 50 + index)]
        {
            wave.vgpr_mut(register).fill(value);
        }
    }
    assert_eq!(group.run(100), Ok(Stop::Done));
    for (index, wave) in (0..).zip(group.waves()) {
        let scratch = dwords(wave.scratch().bytes());
        assert_eq!(
            [scratch[63], scratch[64], scratch[127], scratch[128], wave.vgpr(6)[9]],
            [0, 40 + index, 40 + index, 50 + index, 50 + index]
        );
    }
}

/// GFX10 keeps FLAT_SCRATCH in hardware registers 20 and 21.
#[test]
fn s_setreg_moves_scratch_on_gfx10() {
    let (machine, mut state) = numbered("gfx1030", 0);
    state.scratch = (3000..).flat_map(u32::to_le_bytes).take(1024).collect();
    state.set_scalar(8, 64, SCRATCH_BASE + 256);
    let set = |half: usize| salu(&machine, "s_setreg_b32", 8 + half, hwreg(20 + half, 0, 32), 0);
    let load = Vmem { dst: 4, ..Vmem::default() }.encode(&machine, "scratch_load_dword");
    assert_eq!(machine.run(&[vec![set(0), set(1)], load].concat(), &state).v[4][3], 3067);
}

/// LLVM 53136.
#[test]
fn scratch_needs_an_address_register_before_gfx1030() {
    let (machine, mut state) = numbered("gfx1010", 0);
    state.scratch = vec![0; 1024];
    let words = Vmem { dst: 4, ..Vmem::default() }.encode(&machine, "scratch_load_dword");
    assert!(matches!(machine.try_run(&words, &state), Err(Cause::Unsupported(_) | Cause::Illegal(_))));
}
