//! Addressing of flat, global and scratch instructions.

use emu_mem::aperture::{PRIVATE_BASE, SHARED_BASE, swizzle};
use emu_mem::{Lanes, Request, Space, active_lanes};

use super::transfer::{Transfer, straddles};
use super::{Context, unsupported};
use crate::operand::sgpr;
use crate::table::op::join;
use crate::table::{Addressing, Format, MemoryOp};
use crate::{Cause, Inst, Isa};

pub(super) fn execute(op: MemoryOp, inst: &Inst, context: &mut Context<'_>) -> Result<(), Cause> {
    emu_mem::vectorized(
        #[inline(always)]
        || access(op, inst, context),
    )
}

#[inline(always)]
fn access(op: MemoryOp, inst: &Inst, context: &mut Context<'_>) -> Result<(), Cause> {
    // Before gfx1030 hardware gets this mode wrong, and LLVM refuses it.
    if inst.target.is(Isa::RDNA1) && !inst.src[Inst::BASE].is_some() && !inst.src[Inst::ADDRESS].is_some() {
        return Err(unsupported(inst, "no address register"));
    }
    let exec = context.wave.exec();
    let base = context.scalar(&inst.src[Inst::BASE])?.wrapping_add_signed(inst.modifiers.offset.into());
    let high = *context.vgpr(&inst.src[Inst::ADDRESS], 1);
    let low = match op.addressing {
        Addressing::AddTid => Lanes::from_fn(|lane| 4 * lane as u32),
        _ => *context.vgpr(&inst.src[Inst::ADDRESS], 0),
    };
    // A flat address is put in its aperture before the immediate is added.
    let within = |aperture: u64| match high.contains(&((aperture >> 32) as u32)) {
        true => {
            active_lanes(exec).map(|lane| u64::from(u64::from(high[lane]) == aperture >> 32) << lane).sum()
        }
        false => 0,
    };
    let (shared, private) = match inst.format {
        Format::Flat => (within(SHARED_BASE), within(PRIVATE_BASE)),
        Format::Scratch => (0, exec),
        _ => (0, 0),
    };
    let mut transfer = Transfer::new(op, inst);
    transfer.start(context)?;
    if let global @ 1.. = exec & !shared & !private {
        let address = |lane: usize| base.wrapping_add(join([low[lane], high[lane]]));
        transfer.perform(&Request::new(Space::Global, op.bytes, global, address), context)?;
    }
    if shared != 0 {
        let offset = |lane: usize| low[lane].wrapping_add(base as u32).into();
        transfer.perform(&Request::new(Space::Lds, op.bytes, shared, offset), context)?;
    }
    if private != 0 {
        let offsets = Lanes::from_fn(|lane| low[lane].wrapping_add(base as u32));
        let (scratch, lanes) =
            (flat_scratch(inst.target.is(Isa::GFX10), context.wave), inst.wave_size.lanes());
        transfer.perform_swizzled(
            op.bytes,
            straddles(&offsets, private, op.bytes),
            context,
            |first, width| {
                let address = |lane: usize| {
                    scratch.wrapping_add(swizzle(offsets[lane].wrapping_add(first.into()), lane, lanes))
                };
                Request::new(Space::Global, width, private, address)
            },
        )?;
    }
    transfer.finish(context)
}

/// Where the wave says that its scratch is.
#[inline(always)]
pub(crate) fn flat_scratch(gfx10: bool, wave: &crate::Wave) -> u64 {
    if gfx10 { wave.flat_scratch } else { wave.sgpr_pair(sgpr::FLAT_SCRATCH) }
}
