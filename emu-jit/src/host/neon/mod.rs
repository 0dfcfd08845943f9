//! AArch64, with NEON. Masks are vectors, and doubles keep the order of their lanes.

#![allow(clippy::useless_conversion, reason = "dynasm converts every register number")]

/// Assembles instructions.
macro_rules! asm {
    ($neon:ident $($line:tt)*) => {{
        dynasmrt::dynasm!($neon.code; .arch aarch64 $($line)*);
    }};
}

mod scalar;
mod vector;

use dynasmrt::aarch64::Aarch64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler};
use emu_mem::Lanes;

use super::{Assembler, Constants, FIRST_VECTOR, Label, Place, Reserved};
use crate::ir::{Base, Class, Condition, Memory, Op, Shape, Test};
use crate::layout::field;

/// The assembler's own scalar registers: one for addresses, and two for operands.
const ADDRESS: u8 = 15;
const FIRST: u8 = 16;
const SECOND: u8 = 17;
const FRAME: u8 = 19;
const LANE: u8 = 24;

pub(super) struct Neon {
    code: VecAssembler<Aarch64Relocation>,
    labels: Vec<DynamicLabel>,
    constants: Constants,
    /// Whether jumps may be beyond the 1 MiB that a conditional one reaches.
    is_large: bool,
}

fn base_register(base: Base) -> u8 {
    match base {
        Base::Frame => FRAME,
        Base::Sgprs => 20,
        Base::Vgprs => 21,
        Base::Constants => 22,
    }
}

impl Neon {
    pub fn new(is_large: bool) -> Self {
        Self { code: VecAssembler::new(0), labels: Vec::new(), constants: Constants::new(4), is_large }
    }

    /// A register that holds `base + offset`.
    fn exact_address(&mut self, mut base: u8, offset: i32) -> u8 {
        let mut left = offset.unsigned_abs();
        while left != 0 {
            let (step, pages) = (left & 0xfff, (left >> 12).min(0xfff));
            match (step, offset < 0) {
                (0, false) => asm!(self; add XSP(ADDRESS), XSP(base), pages, LSL 12),
                (0, true) => asm!(self; sub XSP(ADDRESS), XSP(base), pages, LSL 12),
                (_, false) => asm!(self; add XSP(ADDRESS), XSP(base), step),
                (_, true) => asm!(self; sub XSP(ADDRESS), XSP(base), step),
            }
            (base, left) = (ADDRESS, left - if step == 0 { pages << 12 } else { step });
        }
        base
    }

    /// A register and an offset that an access of some bytes can encode.
    fn address(&mut self, base: u8, offset: i32, bytes: i32) -> (u8, u32) {
        let kept = if offset >= 0 && offset % bytes == 0 { offset % (4096 * bytes) } else { 0 };
        (self.exact_address(base, offset - kept), kept as u32)
    }

    fn address_of(&mut self, memory: Memory, bytes: i32) -> (u8, u32) {
        let mut base = base_register(memory.base);
        if memory.by_lane {
            asm!(self; add X(ADDRESS), X(base), X(LANE), LSL 2);
            base = ADDRESS;
        }
        self.address(base, memory.offset as i32, bytes)
    }

    fn load_bases(&mut self) {
        for (base, field) in [(Base::Sgprs, field!(sgprs)), (Base::Vgprs, field!(vgprs))] {
            self.load_scalar(base_register(base), Place::Memory(field));
        }
    }

    fn jump_on(&mut self, test: Test, to: Label) {
        let to = self.labels[to.0];
        match test {
            Test::Equal => asm!(self; b.eq =>to),
            Test::NotEqual => asm!(self; b.ne =>to),
            Test::Below => asm!(self; b.lo =>to),
            Test::NotBelow => asm!(self; b.hs =>to),
            Test::Less => asm!(self; b.lt =>to),
            Test::NotLess => asm!(self; b.ge =>to),
        }
    }
}

impl Assembler for Neon {
    fn shape(&self) -> Shape {
        Shape { lanes: 4, compares_unsigned: true, shuffles_bytes: true, masks_stores: false }
    }

    fn reserved(&self) -> Reserved {
        Reserved { budget: 23, lane: LANE, lanes_left: 14 }
    }

    fn registers(&self, class: Class) -> u128 {
        match class {
            Class::Scalar => (1 << 14) - 1,
            // v8 to v15 belong to the caller, and the last three to the assembler.
            _ => 0x1fff_00ff << FIRST_VECTOR,
        }
    }

    fn constants(&mut self) -> &mut Constants {
        &mut self.constants
    }

    fn new_label(&mut self) -> Label {
        self.labels.push(self.code.new_dynamic_label());
        Label(self.labels.len() - 1)
    }

    fn bind(&mut self, label: Label) -> usize {
        let label = self.labels[label.0];
        asm!(self; =>label);
        self.code.offset().0
    }

    fn jump(&mut self, to: Label) {
        let to = self.labels[to.0];
        asm!(self; b =>to);
    }

    fn jump_if(&mut self, condition: Condition, holds: bool, [a, b]: [Place; 2], to: Label) {
        let test = match condition {
            Condition::Scalars { test, is_wide } => {
                self.compare_scalars(is_wide, a, b);
                test
            }
            Condition::Every { set } => {
                self.find_exceptions(set, a, b);
                Test::Equal
            }
        };
        let test = if holds { test } else { test.opposite() };
        if !self.is_large {
            return self.jump_on(test, to);
        }
        let past = self.new_label();
        self.jump_on(test.opposite(), past);
        self.jump(to);
        self.bind(past);
    }

    fn enter(&mut self) {
        asm!(self
            ; stp x29, x30, [sp, -64]!
            ; mov x29, sp
            ; stp x19, x20, [sp, 16]
            ; stp x21, x22, [sp, 32]
            ; stp x23, x24, [sp, 48]
            ; mov X(FRAME), x0
        );
        self.load_scalar(base_register(Base::Constants), Place::Memory(field!(constants)));
        self.load_scalar(self.reserved().budget, Place::Memory(field!(budget)));
        self.load_bases();
        asm!(self; br x1);
    }

    fn leave(&mut self) {
        asm!(self
            ; ldp x19, x20, [sp, 16]
            ; ldp x21, x22, [sp, 32]
            ; ldp x23, x24, [sp, 48]
            ; ldp x29, x30, [sp], 64
            ; ret
        );
    }

    fn call(&mut self, number: u32, arguments: &[Place]) {
        let first = [Place::Register(FRAME), Place::Constant(number.into())];
        (0..)
            .zip(first.iter().chain(arguments))
            .for_each(|(register, &argument)| self.load_scalar(register, argument));
        self.load_scalar(FIRST, Place::Memory(field!(callback)));
        asm!(self; blr X(FIRST));
        self.load_bases();
    }

    fn copy(&mut self, class: Class, to: Place, from: Place) {
        match class {
            _ if to == from => {}
            Class::Scalar => self.copy_scalar(to, from),
            _ => self.copy_vector(to, from),
        }
    }

    fn merge(&mut self, to: Memory, bits: Place) {
        let (old, bits) =
            (self.scalar_register(Place::Memory(to), FIRST), self.scalar_register(bits, SECOND));
        asm!(self; orr X(old), X(old), X(bits));
        self.copy_scalar(Place::Memory(to), Place::Register(old));
    }

    fn operation(&mut self, op: Op, to: u8, operands: &[Place]) {
        match op {
            Op::Fence => asm!(self; dmb ish),
            Op::Extract | Op::MaskToBits => self.vector_to_scalar(op, to, operands),
            Op::Put { .. } => self.scalar_operation(op, to, operands),
            _ if op.class() == Some(Class::Scalar) => self.scalar_operation(op, to, operands),
            _ => self.vector_operation(op, to.saturating_sub(FIRST_VECTOR), operands),
        }
    }

    fn finish(self: Box<Self>) -> Option<(Vec<u8>, Vec<Lanes>)> {
        Some((self.code.finalize().ok()?, self.constants.into_rows()))
    }
}
