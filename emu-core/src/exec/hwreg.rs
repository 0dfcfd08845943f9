//! Hardware registers, and the instructions that change MODE.

use emu_mem::aperture::{PRIVATE_BASE, SHARED_BASE};

use super::{Context, Flow, Outcome, unsupported};
use crate::operand::sgpr;
use crate::{Cause, Inst, Isa, Mode};

const MODE: u16 = 1;
const STATUS: u16 = 2;
const TRAPSTS: u16 = 3;
const HW_ID: u16 = 4;
const GPR_ALLOC: u16 = 5;
const LDS_ALLOC: u16 = 6;
const IB_STS: u16 = 7;
const SH_MEM_BASES: u16 = 15;
const FLAT_SCR_LO: u16 = 20;
const FLAT_SCR_HI: u16 = 21;
/// gfx942's use of 20.
const XCC_ID: u16 = 20;
const HW_ID1: u16 = 23;
const HW_ID2: u16 = 24;
const SHADER_CYCLES: u16 = 29;

/// The register, and a mask of the bits that `simm16` names.
fn named(inst: &Inst) -> (u16, u32) {
    let simm16 = inst.modifiers.simm16;
    (simm16 & 63, u32::MAX >> (31 - (simm16 >> 11)) << (simm16 >> 6 & 31))
}

fn unknown(inst: &Inst) -> Cause {
    unsupported(inst, &format!("hardware register {}", named(inst).0))
}

pub fn get(inst: &Inst, context: &mut Context<'_>) -> Outcome {
    let ((register, field), wave, target) = (named(inst), &*context.wave, inst.target);
    let (gfx10, index) = (target.is(Isa::GFX10), context.index as u32);
    let value = match register {
        MODE => wave.mode.0,
        STATUS => {
            let (execz, vccz) = (u32::from(wave.exec() == 0) << 9, u32::from(wave.vcc() == 0) << 10);
            let (in_workgroup, valid) = (u32::from(!context.shared.is_single) << 11, 1 << 16);
            u32::from(wave.scc()) | u32::from(wave.priority) << 3 | execz | vccz | in_workgroup | valid
        }
        TRAPSTS => wave.trap_status,
        // Every workgroup is told that it has the first CU, with its waves dealt out to the SIMDs in turn.
        HW_ID if !target.is(Isa::RDNA2) => (index / 4) | (index % 4) << 4,
        HW_ID1 if gfx10 => (index / 4) | (index % 4) << 8,
        HW_ID2 if gfx10 => 0,
        XCC_ID if target.is(Isa::CDNA3) => 0,
        GPR_ALLOC => {
            let vgpr_size = u32::from(context.shared.config.vgprs.div_ceil(4).saturating_sub(1));
            vgpr_size << if target.is(Isa::CDNA3) { 6 } else { 8 }
        }
        LDS_ALLOC => (context.shared.lds.bytes().len() as u32 / 256) << 12,
        // Nothing is ever outstanding.
        IB_STS => 0,
        SH_MEM_BASES => (SHARED_BASE >> 48 << 16 | PRIVATE_BASE >> 48) as u32,
        FLAT_SCR_LO if gfx10 => wave.flat_scratch as u32,
        FLAT_SCR_HI if gfx10 => (wave.flat_scratch >> 32) as u32,
        SHADER_CYCLES if target.is(Isa::RDNA2) => context.shared.cycles() as u32 & 0xf_ffff,
        _ => return Err(unknown(inst)),
    };
    context.set_scalar(&inst.dst, ((value & field) >> field.trailing_zeros()).into());
    Ok(Flow::Next)
}

pub fn set(inst: &Inst, context: &mut Context<'_>) -> Outcome {
    let ((register, field), gfx10) = (named(inst), inst.target.is(Isa::GFX10));
    let value = (context.scalar(&inst.src[0])? as u32) << field.trailing_zeros() & field;
    let wave = &mut *context.wave;
    match register {
        MODE => {
            let writable = if gfx10 { field & !(Mode::GPR_IDX_EN | Mode::VSKIP | Mode::CSP) } else { field };
            wave.mode.0 = wave.mode.0 & !writable | value & writable;
        }
        TRAPSTS => wave.trap_status = wave.trap_status & !field | value,
        FLAT_SCR_LO | FLAT_SCR_HI if gfx10 => {
            let shift = if register == FLAT_SCR_HI { 32 } else { 0 };
            wave.flat_scratch = wave.flat_scratch & !(u64::from(field) << shift) | u64::from(value) << shift;
        }
        STATUS | HW_ID | GPR_ALLOC | LDS_ALLOC | IB_STS | SH_MEM_BASES => {}
        _ => return Err(unknown(inst)),
    }
    Ok(Flow::Next)
}

fn set_mode(context: &mut Context<'_>, field: u32, value: u32) -> Outcome {
    context.wave.mode.set(field, value);
    Ok(Flow::Next)
}

fn set_m0(context: &mut Context<'_>, field: u32, value: u32) -> Outcome {
    context.wave.sgprs[usize::from(sgpr::M0)] =
        context.wave.m0() & !field | value << field.trailing_zeros() & field;
    Ok(Flow::Next)
}

pub fn set_round_mode(inst: &Inst, context: &mut Context<'_>) -> Outcome {
    set_mode(context, Mode::ROUNDING, inst.modifiers.simm16.into())
}

pub fn set_denorm_mode(inst: &Inst, context: &mut Context<'_>) -> Outcome {
    set_mode(context, Mode::DENORMALS, inst.modifiers.simm16.into())
}

pub fn set_vskip(inst: &Inst, context: &mut Context<'_>) -> Outcome {
    let (bits, bit) = (context.scalar(&inst.src[0])? as u32, context.scalar(&inst.src[1])? as u32);
    set_mode(context, Mode::VSKIP, bits.wrapping_shr(bit))
}

pub fn set_priority(inst: &Inst, context: &mut Context<'_>) -> Outcome {
    context.wave.priority = inst.modifiers.simm16 as u8 & 3;
    Ok(Flow::Next)
}

pub fn gpr_idx_on(inst: &Inst, context: &mut Context<'_>) -> Outcome {
    gpr_idx_idx(inst, context)?;
    gpr_idx_mode(inst, context)?;
    set_mode(context, Mode::GPR_IDX_EN, 1)
}

pub fn gpr_idx_idx(inst: &Inst, context: &mut Context<'_>) -> Outcome {
    let index = context.scalar(&inst.src[0])? as u32;
    set_m0(context, 0xff, index)
}

pub fn gpr_idx_mode(inst: &Inst, context: &mut Context<'_>) -> Outcome {
    set_m0(context, 0xf000, inst.modifiers.simm16.into())
}

pub fn gpr_idx_off(_: &Inst, context: &mut Context<'_>) -> Outcome {
    set_mode(context, Mode::GPR_IDX_EN, 0)
}
