//! Loads and stores. Loads are part of the strips. Stores follow them, each for the whole wave, so that lanes see
//! each other's in the order of the instructions.

use emu_isa::ops::{AccessKind, Addressing, Format, Half, MemoryOp};
use emu_isa::passes::Field;
use emu_isa::{Inst, Place};
use emu_mem::Space;

use super::Builder;
use super::address::{Address, Group};
use crate::ir::{Binary, Op, Part, Relation, STRIPS, Shift, Value};
use crate::layout::{Call, Logged, Reason, temporary};

/// Consecutive bytes of each lane.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub address: Address,
    pub offset: i32,
    pub bytes: u8,
    /// Their position in the instruction's data.
    pub data_offset: u8,
}

impl Builder<'_, '_> {
    /// Whether a load may join the run, where it comes before all its stores and in any order with its loads.
    fn admit_load(&mut self, space: Space, inst: &Inst) -> Option<()> {
        let (groups, modifiers) = (&mut self.groups, &inst.modifiers);
        if space == Space::Global {
            groups.is_ordered |= modifiers.glc || modifiers.dlc || modifiers.scc;
            (!(std::mem::replace(&mut groups.has_loaded, true) && groups.is_ordered)).then_some(())?;
        }
        (!groups.stored.contains(&space)).then_some(())
    }

    /// A wait for global accesses orders them, as other threads see them. In a run, that comes between its loads
    /// and its stores.
    pub(super) fn wait(&mut self, inst: &Inst) -> Option<()> {
        let wait = inst.wait(0)?;
        if wait.vm.is_some() || wait.vs.is_some() || inst.src[0].constant().is_none() {
            (!self.groups.stored.contains(&Space::Global)).then_some(())?;
            self.effect(STRIPS + 1, Op::Fence, &[]);
        }
        Some(())
    }

    pub(super) fn scalar_load(&mut self, op: MemoryOp, inst: &Inst) -> Option<()> {
        let (Place::Sgpr(first), AccessKind::Load, Addressing::Usual) =
            (inst.dst.place, op.kind, op.addressing)
        else {
            return None;
        };
        self.admit_load(Space::Global, inst)?;
        let parts = [self.early_scalar(&inst.src[Inst::BASE])?, self.early_scalar(&inst.src[Inst::SOFFSET])?];
        let [base, soffset] = parts.map(|part| self.g.wide_with(Binary::And, part, !3));
        let (base, none) = (self.g.wide(Binary::Add, base, soffset), Value::NONE);
        let address =
            Address { space: Space::Global, writes: false, base, low: none, high: none, stride: Some(0) };
        let request =
            Request { address, offset: inst.modifiers.offset & !3, bytes: op.bytes, data_offset: 0 };
        let group = self.group(address, request.offset);
        self.cover(Space::Global, group, request.offset..request.offset + i32::from(op.bytes));
        for dword in 0..inst.dst.dwords {
            let fetch = Op::Fetch { offset: request.offset + 4 * i32::from(dword), bytes: 4 };
            let value = self.g.add(fetch, &[group.pointer, group.guard]);
            self.set_sgprs(first + dword, 1, value);
        }
        self.log(request, group, &[])
    }

    pub(super) fn access(&mut self, op: MemoryOp, inst: &Inst) -> Option<()> {
        let (modifiers, writes) = (&inst.modifiers, op.kind == AccessKind::Store);
        (op.atomic.is_none() && op.components == 0 && !(modifiers.gds || modifiers.lds || modifiers.tfe))
            .then_some(())?;
        let requests = self.requests(op, inst)?;
        if writes {
            self.groups.stored.push(requests[0].address.space);
            return requests.into_iter().try_for_each(|request| self.store(request, op, inst));
        }
        self.admit_load(requests[0].address.space, inst)?;
        let loaded = requests.into_iter().map(|request| self.load(request)).collect::<Option<Vec<_>>>()?;
        self.deliver(op, inst, loaded.concat())
    }

    fn requests(&mut self, op: MemoryOp, inst: &Inst) -> Option<Vec<Request>> {
        let (operand, base, offset) =
            (&inst.src[Inst::ADDRESS], &inst.src[Inst::BASE], inst.modifiers.offset);
        let offsets = match op.addressing {
            Addressing::Usual => vec![offset],
            Addressing::Pair(scale) if offset & 0xff != offset >> 8 => {
                [offset & 0xff, offset >> 8].map(|it| it * i32::from(scale) * i32::from(op.bytes)).into()
            }
            _ => return None,
        };
        let (low, none) = (self.vgpr(operand, 0)?, Value::NONE);
        let (space, base, high) = match (inst.format, operand.dwords) {
            (Format::Ds, _) => (Space::Lds, none, none),
            // A flat address in an aperture finds no window, and so ends up with the interpreter.
            (Format::Global | Format::Flat, 2) if base.constant() == Some(0) => {
                (Space::Global, none, self.vgpr(operand, 1)?)
            }
            (Format::Global, 1) => (Space::Global, self.early_scalar(base)?, none),
            (Format::Mubuf, _) => return self.buffer(op, inst, low),
            (Format::Scratch, _) => return self.flat_scratch(op, inst, low),
            _ => return None,
        };
        let address = Address {
            space,
            writes: op.kind == AccessKind::Store,
            base,
            low,
            high,
            stride: self.stride(op, low),
        };
        let request =
            |(index, offset)| Request { address, offset, bytes: op.bytes, data_offset: index * op.bytes };
        Some((0..).zip(offsets).map(request).collect())
    }

    /// The distance to guess between the addresses of neighbouring lanes.
    pub(super) fn stride(&self, op: MemoryOp, low: Value) -> Option<u8> {
        let (mut strides, is_uniform) = (self.facts().strides(), self.g.is_uniform(low));
        let is_dense = strides.clone().any(|stride| stride == op.bytes);
        match op.kind {
            AccessKind::Load if is_uniform => Some(0),
            AccessKind::Load if is_dense => Some(op.bytes),
            AccessKind::Load => strides.find(|&stride| stride == 0 || stride >= op.bytes.min(4)),
            _ if op.bytes < 4 || is_uniform => None,
            _ if self.is_full => is_dense.then_some(op.bytes),
            // A lane that stores alone has every stride, and its strip may not fit the buffer.
            _ => (self.g.shape.masks_stores && strides.eq([op.bytes])).then_some(op.bytes),
        }
    }

    /// The dwords that a request loads, zero-extended.
    fn load(&mut self, request: Request) -> Option<Vec<Value>> {
        let Request { address, offset, bytes, .. } = request;
        let (group, kept) = (self.group(address, offset), u32::MAX >> (32 - 8 * bytes.min(4)));
        let (operands, lanes) = ([group.pointer, group.guard], self.g.shape.lanes as i32);
        self.cover(address.space, group, offset..offset + i32::from(bytes));
        let mut dwords = Vec::new();
        for offset in (offset..offset + i32::from(bytes)).step_by(4) {
            let dword = match address.stride {
                None => self.gather(group, request, (offset - request.offset) as u8),
                Some(0) if bytes >= 4 => self.g.add(Op::Broadcast { offset }, &operands),
                Some(0) => {
                    let scalar = self.g.add(Op::Fetch { offset, bytes }, &operands);
                    self.g.splat(scalar)
                }
                Some(stride @ ..4) => {
                    self.cover(address.space, group, offset..offset + i32::from(stride) * lanes);
                    self.g.add(Op::LoadNarrow { offset, bytes: stride }, &operands)
                }
                Some(stride) => {
                    // Dwords within one stride of the group's first, or the request's, come from the same vectors.
                    let within = (offset - group.anchor.min(request.offset)) % i32::from(stride);
                    let component = if within > 0 && within % 4 == 0 { within / 4 } else { 0 };
                    let offset = offset - 4 * component;
                    self.cover(address.space, group, offset..offset + i32::from(stride) * lanes);
                    let part = |index| self.g.add(Op::Load(Part { offset, stride, index }), &operands);
                    let parts = (0..stride / 4).map(part).collect();
                    self.component(parts, component)
                }
            };
            dwords.push(self.g.with(Binary::And, dword, kept));
        }
        self.log(request, group, &[]).map(|()| dwords)
    }

    /// One dword of each lane, from vectors that have as many for each lane as there are vectors.
    fn component(&mut self, parts: Vec<Value>, index: i32) -> Value {
        if let [only] = parts[..] {
            return only;
        }
        let halved =
            parts.chunks(2).map(|pair| self.g.add(Op::Unzip { is_high: index % 2 == 1 }, pair)).collect();
        self.component(halved, index / 2)
    }

    /// The inverse, for all components.
    fn interleaved(&mut self, components: &[Value]) -> Vec<Value> {
        if components.len() == 1 {
            return components.to_vec();
        }
        let [even, odd] = [0, 1].map(|first| {
            let alternate: Vec<_> = components[first..].iter().copied().step_by(2).collect();
            self.interleaved(&alternate)
        });
        even.into_iter().zip(odd).flat_map(|(even, odd)| self.g.zip(even, odd)).collect()
    }

    /// The dword at one of a request's bytes.
    fn gather(&mut self, group: Group, Request { offset, bytes, .. }: Request, at: u8) -> Value {
        // Inactive lanes read from the start of the window, which has room since an active lane lies in it.
        let lowest = self.g.lanes(1 << 31);
        let offsets = self.g.select(self.active, group.offsets, lowest);
        if bytes >= 4 {
            let (first, stride) = if bytes != 12 {
                (0, bytes)
            } else if at < 8 {
                (0, 8)
            } else {
                (8, 4)
            };
            let (offset, operands) = (offset + i32::from(first), [group.pointer, offsets, group.guard]);
            let part = |index| self.g.add(Op::Gather(Part { offset, stride, index }), &operands);
            let parts = (0..stride / 4).map(part).collect();
            return self.component(parts, i32::from(at - first) / 4);
        }
        // The aligned dword around a valid byte is on the same page.
        let pointer = self.g.wide_with(Binary::Add, group.pointer, offset as u64);
        let [pointer, skew] = [!3, 3].map(|bits| self.g.wide_with(Binary::And, pointer, bits));
        let skew = self.g.splat(skew);
        let offsets = self.g.vector(Binary::Add, offsets, skew);
        let [aligned, within] = [!3, 3].map(|bits| self.g.with(Binary::And, offsets, bits));
        let fits = self.g.compare_with(Relation::Less, within, 5 - u32::from(bytes));
        if bytes > 1 {
            self.guard_lanes(fits, Reason::Addresses { index: self.index as u32 }, &[]);
        }
        let dword =
            self.g.add(Op::Gather(Part { offset: 0, stride: 4, index: 0 }), &[pointer, aligned, group.guard]);
        let count = self.g.shift_by(Shift::Left, within, 3);
        self.g.vector(Binary::Shift(Shift::Right), dword, count)
    }

    fn deliver(&mut self, op: MemoryOp, inst: &Inst, mut dwords: Vec<Value>) -> Option<()> {
        if op.signed {
            dwords[0] =
                self.extract(Field { shift: 0, bits: 8 * u32::from(op.bytes), signed: true }, dwords[0]);
        }
        if let Some(half) = op.d16 {
            let old = if inst.target.d16_zeroes_other_half() { None } else { Some(self.vgpr(&inst.dst, 0)?) };
            dwords[0] = self.insert(Field::half(half == Half::High), dwords[0], old);
        }
        (inst.dst.vgpr()?..).zip(dwords).try_for_each(|(number, value)| self.set_vgpr(number, value, None))
    }

    fn store(&mut self, request: Request, op: MemoryOp, inst: &Inst) -> Option<()> {
        let Request { address, offset, bytes, data_offset } = request;
        let (data, first) =
            (&inst.src[Inst::DATA + usize::from(data_offset / op.bytes)], data_offset % op.bytes / 4);
        let mut data = (first..first + bytes.div_ceil(4))
            .map(|dword| self.vgpr(data, dword))
            .collect::<Option<Vec<_>>>()?;
        if op.d16 == Some(Half::High) {
            data[0] = self.g.shift_by(Shift::Right, data[0], 16);
        }
        let group = self.group(address, offset);
        if let Some(stride) = address.stride {
            self.cover(address.space, group, offset..offset + i32::from(stride) * self.g.shape.lanes as i32);
            self.store_strips(group, Part { offset, stride, index: 0 }, &data)?;
        } else {
            self.cover(address.space, group, offset..offset + i32::from(bytes));
            let call =
                Call::Scatter { offsets: self.keep(&[group.offsets])?, data: self.keep(&data)?, bytes };
            let pointer = self.g.wide_with(Binary::Add, group.pointer, offset as u64);
            self.call(call, &[pointer, self.exec])?;
        }
        self.log(request, group, &data)
    }

    /// Stores the lanes' consecutive dwords, in a loop of their own.
    fn store_strips(&mut self, group: Group, first: Part, data: &[Value]) -> Option<()> {
        let mut rows = self.interleaved(data);
        if !self.is_full {
            let [set, clear] = [u32::MAX, 0].map(|dword| self.g.lanes(dword));
            rows.push(self.g.select(self.active, set, clear));
        }
        let (pointer, row, stage) = (self.keep(&[group.pointer])?, self.keep(&rows)?, self.next_stage(true)?);
        let pointer = self.g.add_from(stage, Op::ReadScalar(temporary(pointer.into())), &[]);
        let read = |row| self.g.add_from(stage, Op::ReadVector(temporary(row)), &[]);
        let rows: Vec<_> = (row.into()..).take(rows.len()).map(read).collect();
        let masks = rows.get(data.len()).map(|&mask| self.interleaved(&vec![mask; data.len()]));
        for (index, &part) in rows[..data.len()].iter().enumerate() {
            let mask = masks.as_ref().map_or(Value::NONE, |masks| masks[index]);
            self.effect(stage, Op::Store(Part { index: index as u8, ..first }), &[pointer, part, mask]);
        }
        Some(())
    }

    fn call(&mut self, call: Call, arguments: &[Value]) -> Option<()> {
        let (stage, calls) = (self.next_stage(false)?, &mut self.context.tables.calls);
        calls.push(call);
        let number = calls.len() as u32 - 1;
        self.effect(stage, Op::Call(number), arguments);
        Some(())
    }

    fn log(&mut self, request: Request, group: Group, stored: &[Value]) -> Option<()> {
        let Request { address: Address { space, writes, low, .. }, offset, bytes, data_offset } = request;
        let Some(detail) = self.context.variant.log.filter(|detail| detail.lds || space != Space::Lds) else {
            return Some(());
        };
        let (base, offsets) = match space {
            Space::Global => (self.g.wide_with(Binary::Add, group.base, offset as u64), low),
            _ => (group.base, self.g.with(Binary::Add, low, offset as u32)),
        };
        let logged = Logged {
            pc: self.context.slots[self.index].pc,
            kind: if writes { AccessKind::Store } else { AccessKind::Load },
            space,
            site: (space == Space::Global).then_some(group.index),
            offsets: if offsets == Value::NONE { None } else { Some(self.keep(&[offsets])?) },
            data: self.keep(if detail.stored { stored } else { &[] })?,
            bytes,
            data_offset,
        };
        self.call(Call::Log(logged), &[base, self.exec])
    }
}
