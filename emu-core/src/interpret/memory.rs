//! Accesses whose lanes all lie in one piece of memory.

use emu_isa::ops::{AccessKind, Addressing, Atomic, Format, Half, MemoryOp};
use emu_isa::passes::Field;
use emu_isa::{Feature, Inst, Operand, Place};
use emu_mem::aperture::{PRIVATE_BASE, SHARED_BASE};
use emu_mem::{BufferDescriptor, Lanes, MAX_LANES, Offsets, Port, Space, lanes_where};

use super::Work;
use crate::reference::Context;
use crate::reference::atomic::{self, Operands};
use crate::reference::flat::flat_scratch;
use crate::reference::transfer::lds_address;
use crate::state::Wave;

/// No wave has this much scratch for each lane, and more would overflow once swizzled.
const MOST_PRIVATE_BYTES: u32 = 1 << 24;

/// One instruction on its way.
struct Transfer<'a, 'b> {
    op: MemoryOp,
    inst: &'a Inst,
    context: &'a mut Context<'b>,
    work: &'a mut Work,
    exec: u64,
}

pub(super) fn execute(op: MemoryOp, inst: &Inst, context: &mut Context<'_>, work: &mut Work) -> Option<()> {
    let log = &context.shared.log;
    if (log.enabled && log.values) || op.components > 0 || inst.modifiers.gds || inst.modifiers.tfe {
        return None;
    } else if inst.format == Format::Smem {
        return load_scalar(op, inst, context);
    }
    let (logged, exec) = (log.accesses().len(), context.wave.exec());
    let done = context.shared.config.simd.vectorize(
        #[inline(always)]
        || Transfer { op, inst, context, work, exec }.run(),
    );
    // The reference may repeat a part that was stored, which does no harm, but must not log it twice.
    if done.is_none() {
        context.shared.log.truncate(logged);
    }
    done
}

#[inline(always)]
fn load_scalar(op: MemoryOp, inst: &Inst, context: &mut Context<'_>) -> Option<()> {
    let (Place::Sgpr(first), AccessKind::Load, Addressing::Usual) = (inst.dst.place, op.kind, op.addressing)
    else {
        return None;
    };
    let (base, soffset) =
        (context.wave.scalar(&inst.src[Inst::BASE])?, context.wave.scalar(&inst.src[Inst::SOFFSET])?);
    let address =
        (base & !3).wrapping_add(soffset & !3).wrapping_add_signed((inst.modifiers.offset & !3).into());
    let Wave { sgprs, scratch, .. } = &mut *context.wave;
    context
        .shared
        .port(scratch)
        .try_load_scalar(address, &mut sgprs[first.into()..][..inst.dst.dwords.into()])
}

impl Transfer<'_, '_> {
    #[inline(always)]
    fn run(&mut self) -> Option<()> {
        let (op, inst) = (self.op, self.inst);
        if self.exec == 0 || (inst.modifiers.lds && (op.kind != AccessKind::Load || op.bytes > 4)) {
            return None;
        }
        match (inst.format, op.addressing) {
            (Format::Ds, Addressing::Usual | Addressing::Pair(_)) => self.ds()?,
            (Format::Mubuf, Addressing::Usual) => self.buffer()?,
            (Format::Flat | Format::Global | Format::Scratch, Addressing::Usual | Addressing::Lds) => {
                self.flat()?
            }
            _ => return None,
        }
        self.deliver()
    }

    /// Takes the lanes' offsets from the address register, plus `added`.
    #[inline(always)]
    fn set_offsets(&mut self, added: u32) {
        let address = self.context.vgpr(&self.inst.src[Inst::ADDRESS], 0);
        self.work.offsets = Lanes::from_fn(|lane| address[lane].wrapping_add(added));
    }

    #[inline(always)]
    fn ds(&mut self) -> Option<()> {
        let (op, inst, offset) = (self.op, self.inst, self.inst.modifiers.offset as u32);
        let (offsets, count) = match op.addressing {
            Addressing::Pair(_) if op.kind == AccessKind::Atomic || offset & 0xff == offset >> 8 => {
                return None;
            }
            Addressing::Pair(scale) => {
                ([offset & 0xff, offset >> 8].map(|it| it * u32::from(scale) * u32::from(op.bytes)), 2)
            }
            _ => ([offset, 0], 1),
        };
        for (index, &offset) in offsets[..count].iter().enumerate() {
            self.set_offsets(offset);
            let data = (&inst.src[Inst::DATA + index], 0);
            self.perform(Space::Lds, 0, self.exec, op.bytes, index as u8 * op.bytes, data)?;
        }
        Some(())
    }

    #[inline(always)]
    fn flat(&mut self) -> Option<()> {
        let (inst, wave) = (self.inst, &*self.context.wave);
        let (address, base) = (&inst.src[Inst::ADDRESS], &inst.src[Inst::BASE]);
        (address.is_some() || base.is_some() || !inst.target.has(Feature::NoAddressScratchBug))
            .then_some(())?;
        let base = wave.scalar(base)?.wrapping_add_signed(inst.modifiers.offset.into());
        let highs = self.context.vgpr(address, 1);
        let high = highs[self.exec.trailing_zeros() as usize % MAX_LANES];
        if address.dwords > 1 && highs.iter().fold(0, |bits, it| bits | (it ^ high)) != 0 {
            (lanes_where(|lane| highs[lane] != high) & self.exec == 0).then_some(())?;
        }
        let (space, base, added) = match (inst.format, u64::from(high) << 32) {
            (Format::Scratch, _) | (Format::Flat, PRIVATE_BASE) => {
                let scratch = flat_scratch(inst.target.has(Feature::FlatScratchSgprs), wave);
                self.set_offsets(base as u32);
                return self.swizzled(scratch);
            }
            (Format::Flat, SHARED_BASE) => (Space::Lds, 0, base as u32),
            (_, high) => (Space::Global, base.wrapping_add(high), 0),
        };
        self.set_offsets(added);
        self.perform(space, base, self.exec, self.op.bytes, 0, (&inst.src[Inst::DATA], 0))
    }

    #[inline(always)]
    fn buffer(&mut self) -> Option<()> {
        let (inst, bytes, lanes) = (self.inst, self.op.bytes, self.inst.wave_size.lanes());
        let words = self.context.scalars(&inst.src[Inst::BASE]);
        let descriptor = BufferDescriptor::new(words, inst.target.descriptor_layout(), false);
        let soffset = self.context.wave.scalar(&inst.src[Inst::SOFFSET])? as u32;
        let (index_limit, limit) = descriptor.limits(false, soffset, bytes.min(4).into());
        let is_plain = !inst.modifiers.idxen && !descriptor.is_unbound() && index_limit >= lanes as u64;
        (is_plain && descriptor.swizzle == descriptor.add_tid).then_some(())?;
        let (base, immediate) = (descriptor.base + u64::from(soffset), inst.modifiers.offset as u32);
        match inst.modifiers.offen {
            true => self.set_offsets(immediate),
            false => self.work.offsets = Lanes::splat(immediate),
        }
        if descriptor.swizzle {
            (descriptor.index_stride as usize == lanes && limit == u64::MAX).then_some(())?;
            return self.swizzled(base);
        }

        // Compilers mask lanes off by sending them out of range. One that is cut short is left to the reference.
        let (limit, offsets) = (u32::try_from(limit).ok()?, &self.work.offsets);
        let whole = limit.saturating_sub(u32::from(bytes).saturating_sub(4));
        let mask = self.exec & lanes_where(|lane| offsets[lane] < whole);
        if mask != self.exec {
            (lanes_where(|lane| offsets[lane] < limit) & self.exec == mask).then_some(())?;
            self.work.results[..usize::from(bytes.div_ceil(4))].fill(Lanes::ZERO);
        }
        match mask {
            0 => Some(()),
            _ => self.perform(Space::Global, base, mask, bytes, 0, (&inst.src[Inst::DATA], 0)),
        }
    }

    /// Accesses each lane's private bytes, in scratch that starts at the global address `base`.
    #[inline(always)]
    fn swizzled(&mut self, base: u64) -> Option<()> {
        let (inst, width, lanes) = (self.inst, self.op.bytes.min(4), self.inst.wave_size.lanes() as u32);
        let (offsets, unfit) = (&mut self.work.offsets, !(MOST_PRIVATE_BYTES - 1) | u32::from(width - 1));
        if offsets.iter().fold(0, |bits, offset| bits | offset) & unfit != 0 {
            (lanes_where(|lane| offsets[lane] & unfit != 0) & self.exec == 0).then_some(())?;
        }
        *offsets = Lanes::from_fn(|lane| {
            (offsets[lane] & !3).wrapping_mul(lanes) | (4 * lane as u32) | offsets[lane] & 3
        });
        let base = u32::try_from(base.wrapping_sub(self.context.wave.scratch.address())).ok()?;
        (self.op.kind != AccessKind::Atomic).then_some(())?;
        for dword in 0..self.op.bytes.div_ceil(4) {
            let base = u64::from(base) + u64::from(4 * lanes * u32::from(dword));
            self.perform(Space::Scratch, base, self.exec, width, 4 * dword, (&inst.src[Inst::DATA], dword))?;
        }
        Some(())
    }

    /// Carries out one request at the lanes' offsets. `data` is an operand, and the first of its dwords to store.
    #[inline(always)]
    fn perform(
        &mut self,
        space: Space,
        base: u64,
        mask: u64,
        width: u8,
        data_offset: u8,
        (data, dword): (&Operand, u8),
    ) -> Option<()> {
        let Work { offsets, results, sources, .. } = &mut *self.work;
        let request =
            Offsets { space, base, offsets, mask, lanes: self.inst.wave_size.lanes(), width, data_offset };
        if self.op.kind == AccessKind::Load {
            return self.context.port().try_load(&request, results);
        }
        let first = usize::from(data.vgpr()? + u16::from(dword));
        self.context.wave.vgprs_mut(first as u16, width.div_ceil(4).into());
        let Wave { rows, scratch, mode, .. } = &mut *self.context.wave;
        let (mut port, data) = (self.context.shared.port(scratch), &rows[first..]);
        match self.op.atomic {
            Some(atomic) if width == 4 => {
                let operands = Operands { data: 0, other: 0, bytes: 4, space, mode: *mode };
                update(atomic, operands, &request, &mut port, &data[0], &mut results[0])
            }
            Some(_) => None,
            None if self.op.d16 == Some(Half::High) => {
                sources[0][0] = Lanes::from_fn(|lane| data[0][lane] >> 16);
                port.try_store(&request, &sources[0])
            }
            None => port.try_store(&request, data),
        }
    }

    /// Takes what came back to its registers, or to LDS.
    #[inline(always)]
    fn deliver(&mut self) -> Option<()> {
        let (op, inst, Work { results, offsets, .. }) = (self.op, self.inst, &mut *self.work);
        if op.signed {
            let field = Field { shift: 0, bits: 8 * u32::from(op.bytes), signed: true };
            results[0] = Lanes::from_fn(|lane| field.extract(results[0][lane]));
        }
        if inst.modifiers.lds {
            *offsets = Lanes::from_fn(|lane| 4 * lane as u32);
            let base = lds_address(inst, self.context.wave).into();
            let (mask, lanes) = (self.exec, inst.wave_size.lanes());
            let request = Offsets { space: Space::Lds, base, offsets, mask, lanes, width: 4, data_offset: 0 };
            return self.context.port().try_store(&request, results);
        }
        if let Some(half) = op.d16.filter(|_| inst.dst.is_some()) {
            let (field, old) = (Field::half(half == Half::High), self.context.vgpr(&inst.dst, 0));
            let kept = if inst.target.d16_zeroes_other_half() { 0 } else { !field.mask() };
            results[0] = Lanes::from_fn(|lane| old[lane] & kept | field.place(results[0][lane]));
        }
        self.context.set_vgprs(&inst.dst, self.exec, results);
        Some(())
    }
}

/// Applies one of the atomics that take one value, in a loop of its own.
#[inline(never)]
fn update(
    atomic: Atomic,
    operands: Operands,
    request: &Offsets<'_>,
    port: &mut Port<'_>,
    data: &Lanes,
    returned: &mut Lanes,
) -> Option<()> {
    macro_rules! loops {
        ($($name:ident)*) => {
            match atomic {
                $(Atomic::$name => {
                    port.try_atomic(request, #[inline(always)] |lane: usize, old: u32| {
                        let operands = Operands { data: data[lane % MAX_LANES].into(), bytes: 4, ..operands };
                        atomic::apply(Atomic::$name, old.into(), operands) as u32
                    }, returned)
                })*
                _ => None,
            }
        };
    }
    loops!(Add Sub Inc Dec Swap Smin Smax Umin Umax And Or Xor FloatAdd)
}
