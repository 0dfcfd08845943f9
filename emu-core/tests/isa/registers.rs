//! Hardware registers and the special operands, with values laid out as in the guides' tables.

use emu_core::{Cause, Config, Stop};
use emu_mem::aperture::{PRIVATE_BASE, SHARED_BASE};

use crate::encode::{Smem, Valu, hwreg, salu};
use crate::machine::Machine;
use crate::state::{EXEC, M0, NULL, V, VCC, ZERO};

const MODE: usize = 1;
const STATUS: usize = 2;
const TRAPSTS: usize = 3;
const HW_ID: usize = 4;
const GPR_ALLOC: usize = 5;
const LDS_ALLOC: usize = 6;
const IB_STS: usize = 7;
const SH_MEM_BASES: usize = 15;
const TBA_LO: usize = 16;
const FLAT_SCR_LO: usize = 20;
const FLAT_SCR_HI: usize = 21;
const XCC_ID: usize = 20;
const HW_ID1: usize = 23;
const HW_ID2: usize = 24;
const SHADER_CYCLES: usize = 29;

const TTMP0: usize = 108;
const LDS_DIRECT: usize = 254;

fn get(machine: &Machine, dst: usize, register: usize) -> u32 {
    salu(machine, "s_getreg_b32", dst, hwreg(register, 0, 32), 0)
}

/// What each wave of a workgroup reads from a register, with 40 VGPRs and 1,100 bytes of LDS.
fn read(target: &str, register: usize, waves: usize) -> Vec<u32> {
    let machine = Machine::new(target, 64);
    let config = Config { vgprs: 40, lds: 1100, ..Config::default() };
    let mut group = machine.workgroup(&[get(&machine, 0, register)], waves, config);
    assert_eq!(group.run(100), Ok(Stop::Done));
    group.waves().iter().map(|wave| wave.sgprs()[0]).collect()
}

#[test]
fn each_wave_has_a_slot_of_its_own() {
    assert_eq!(read("gfx900", HW_ID, 6), [0x00, 0x10, 0x20, 0x30, 0x01, 0x11]);
    assert_eq!(read("gfx1030", HW_ID1, 6), [0x000, 0x100, 0x200, 0x300, 0x001, 0x101]);
    assert_eq!(read("gfx1030", HW_ID2, 2), [0, 0]);
    assert_eq!(read("gfx942", XCC_ID, 2), [0, 0]);
}

#[test]
fn allocations_are_counted_in_granules() {
    for (target, vgprs, lds) in
        [("gfx900", 9 << 8, 6 << 12), ("gfx942", 9 << 6, 6 << 12), ("gfx1030", 9 << 8, 8 << 12)]
    {
        assert_eq!(
            [GPR_ALLOC, LDS_ALLOC].map(|register| read(target, register, 1)[0]),
            [vgprs, lds],
            "{target}"
        );
    }
}

#[test]
fn status_shows_a_valid_wave_with_nothing_outstanding() {
    let (vccz, in_workgroup, valid) = (1 << 10, 1 << 11, 1 << 16);
    assert_eq!(read("gfx900", STATUS, 2), [vccz | in_workgroup | valid; 2]);
    assert_eq!(read("gfx900", STATUS, 1), [vccz | valid]);
    assert_eq!(read("gfx900", IB_STS, 1), [0]);
}

/// LLVM once found the apertures this way, shifting each half up by 48 bits.
#[test]
fn sh_mem_bases_holds_the_top_of_each_aperture() {
    let bases = u64::from(read("gfx900", SH_MEM_BASES, 1)[0]);
    assert_eq!([bases << 48, bases >> 16 << 48], [PRIVATE_BASE, SHARED_BASE]);
}

#[test]
fn shader_cycles_is_the_low_20_bits_of_the_clock() {
    let machine = Machine::new("gfx1030", 32);
    let mut words = vec![salu(&machine, "s_sleep", 0, 127, 0); 200];
    words.push(get(&machine, 2, SHADER_CYCLES));
    words.extend(Smem::default().encode(&machine, "s_memtime"));
    let after = machine.run(&words, &machine.state());
    assert!(after.s[0] > 1 << 20 && (1..64).contains(&(after.s[0] % (1 << 20) - after.s[2])));
}

#[test]
fn a_field_is_written_only_if_its_register_is_writable() {
    let machine = Machine::new("gfx1030", 32);
    let writable = [TRAPSTS, FLAT_SCR_LO, FLAT_SCR_HI].map(|register| (register, true));
    let fixed = [STATUS, GPR_ALLOC, LDS_ALLOC, IB_STS, SH_MEM_BASES].map(|register| (register, false));
    for (register, changes) in writable.into_iter().chain(fixed) {
        let set = salu(&machine, "s_setreg_imm32_b32", 0, hwreg(register, 12, 8), 0);
        let words = [get(&machine, 0, register), set, 0xffff_ffa5, get(&machine, 1, register)];
        let after = machine.run(&words, &machine.state());
        let expected = if changes { after.s[0] & !0xf_f000 | 0xa_5000 } else { after.s[0] };
        assert_eq!(after.s[1], expected, "register {register}");
    }
}

#[test]
fn gfx10_has_no_vskip_to_set() {
    for (target, expected) in [("gfx900", 0x1000_03f0), ("gfx1030", 0x3f0)] {
        let machine = Machine::new(target, 64);
        let words = [salu(&machine, "s_setreg_imm32_b32", 0, hwreg(MODE, 28, 1), 0), 1];
        assert_eq!(machine.run(&words, &machine.state()).mode, expected);
    }
}

#[test]
fn a_register_that_is_not_modelled_stops_the_kernel() {
    for (target, register) in
        [("gfx900", TBA_LO), ("gfx900", FLAT_SCR_HI), ("gfx1030", HW_ID), ("gfx1010", SHADER_CYCLES)]
    {
        let machine = Machine::new(target, 64);
        assert_eq!(
            machine.try_run(&[get(&machine, 0, register)], &machine.state()).err(),
            Some(Cause::Unsupported(format!("s_getreg_b32 with hardware register {register}")))
        );
    }
}

/// RDNA2 10.4.1.
#[test]
fn lds_direct_gives_every_lane_the_value_that_m0_describes() {
    for target in ["gfx900", "gfx1030"] {
        let machine = Machine::new(target, 64);
        let mut state = machine.state();
        state.lds = vec![0; 1024];
        state.lds[8..12].copy_from_slice(&[0x81, 0x92, 0xa3, 0xb4]);
        state.v[2] = std::array::from_fn(|lane| lane as u32);
        state.set_mask(EXEC, !1);
        let xor = Valu { src: [LDS_DIRECT, V + 2, 0], ..Valu::default() }.encode(&machine, "v_xor_b32");
        let read = Valu { dst: 5, src: [LDS_DIRECT, 0, 0], ..Valu::default() }
            .encode(&machine, "v_readfirstlane_b32");
        for (m0, value) in [
            (0x0_0008, 0x81),
            (0x1_0008, 0x9281),
            (0x2_0008, 0xb4a3_9281),
            (0x4_0008, 0xffff_ff81),
            (0x5_0008, 0xffff_9281),
            (0x2_0408, 0),
        ] {
            state.s[M0] = m0;
            machine.check_change(&[&xor[..], &read].concat(), &state, |after| {
                (1..64).for_each(|lane| after.v[0][lane] = value ^ lane as u32);
                after.s[5] = value;
            });
        }
    }
}

#[test]
fn vector_instructions_read_vccz_execz_and_scc() {
    let machine = Machine::new("gfx1030", 32);
    let mut state = machine.state();
    // Wave32 does not count `vcc_hi`.
    (state.s[VCC + 1], state.scc) = (1, true);
    for (source, value) in [(251, 1), (252, 0), (253, 1)] {
        let words = Valu { src: [source, 0, 0], ..Valu::default() }.encode(&machine, "v_not_b32");
        machine.check_change(&words, &state, |after| after.v[0][..32].fill(!value));
    }
}

/// Only a trap handler may use the trap temporaries (CDNA3 3.10).
#[test]
fn null_and_the_trap_temporaries_drop_writes_and_read_zero() {
    for (target, register, kept) in
        [("gfx1030", NULL, 0), ("gfx942", TTMP0, 0), ("gfx1030", TTMP0 + 15, 0), ("gfx1030", 102, 7)]
    {
        let machine = Machine::new(target, 64);
        let words = [
            vec![
                salu(&machine, "s_mov_b32", register, ZERO + 7, 0),
                salu(&machine, "s_not_b32", 0, register, 0),
            ],
            Valu { src: [register, 0, 0], ..Valu::default() }.encode(&machine, "v_not_b32"),
        ];
        machine.check_change(&words.concat(), &machine.state(), |after| {
            (after.s[register], after.s[0], after.v[0], after.scc) = (kept, !kept, [!kept; 64], true)
        });
    }
}
