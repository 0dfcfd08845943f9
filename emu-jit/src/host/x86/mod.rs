//! x86-64, with AVX2 or AVX-512.

mod scalar;
mod vector;

use emu_mem::Lanes;
use iced_x86::Register::{R8, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
use iced_x86::{Code, Encoder, Instruction, MemoryOperand, Register};

use super::{Assembler, Constants, FIRST_VECTOR, Label, Place, Reserved};
use crate::ir::{Base, Class, Condition, Memory, Op, Shape, Test};
use crate::layout::field;

const FIRST_MASK: u8 = 64;
/// What a C function must leave as it found it.
const SAVED: [Register; 6] = [RBX, RBP, R12, R13, R14, R15];

/// An instruction's operand.
#[derive(Clone, Copy)]
enum Operand {
    Register(Register),
    Memory(MemoryOperand),
    Immediate(i32),
}

use Operand::{Immediate as I, Memory as M, Register as R};

pub(super) struct X86 {
    is_avx512: bool,
    encoder: Encoder,
    len: usize,
    labels: Vec<usize>,
    /// The ends of jumps, whose last four bytes are the distance to a label.
    jumps: Vec<(usize, Label)>,
    constants: Constants,
}

fn at(base: Register, offset: i32) -> Operand {
    M(MemoryOperand::with_base_displ(base, offset.into()))
}

fn base_register(base: Base) -> Register {
    match base {
        Base::Frame => RBX,
        Base::Sgprs => R12,
        Base::Vgprs => R13,
        Base::Constants => R15,
    }
}

fn address(memory: Memory) -> Operand {
    let (index, scale) = if memory.by_lane { (RBP, 4) } else { (Register::None, 1) };
    M(MemoryOperand::with_base_index_scale_displ_size(
        base_register(memory.base),
        index,
        scale,
        memory.offset.into(),
        1,
    ))
}

impl X86 {
    pub fn new(is_avx512: bool) -> Self {
        let constants = Constants::new(if is_avx512 { 16 } else { 8 });
        Self {
            is_avx512,
            encoder: Encoder::new(64),
            len: 0,
            labels: Vec::new(),
            jumps: Vec::new(),
            constants,
        }
    }

    fn put(&mut self, instruction: &Instruction) {
        self.len += self.encoder.encode(instruction, 0).expect("operands fit their instruction");
    }

    fn emit(&mut self, code: Code, operands: &[Operand]) {
        self.emit_masked(code, Register::None, operands);
    }

    /// With one of AVX-512's mask registers.
    fn emit_masked(&mut self, code: Code, mask: Register, operands: &[Operand]) {
        let made = match *operands {
            [] => Ok(Instruction::with(code)),
            [R(a)] => Instruction::with1(code, a),
            [M(a)] => Instruction::with1(code, a),
            [R(a), R(b)] => Instruction::with2(code, a, b),
            [R(a), M(b)] => Instruction::with2(code, a, b),
            [R(a), I(b)] => Instruction::with2(code, a, b),
            [M(a), R(b)] => Instruction::with2(code, a, b),
            [M(a), I(b)] => Instruction::with2(code, a, b),
            [R(a), R(b), R(c)] => Instruction::with3(code, a, b, c),
            [R(a), R(b), M(c)] => Instruction::with3(code, a, b, c),
            [R(a), R(b), I(c)] => Instruction::with3(code, a, b, c),
            [R(a), M(b), R(c)] => Instruction::with3(code, a, b, c),
            [R(a), M(b), I(c)] => Instruction::with3(code, a, b, c),
            [M(a), R(b), R(c)] => Instruction::with3(code, a, b, c),
            [M(a), R(b), I(c)] => Instruction::with3(code, a, b, c),
            [R(a), R(b), R(c), R(d)] => Instruction::with4(code, a, b, c, d),
            [R(a), R(b), M(c), R(d)] => Instruction::with4(code, a, b, c, d),
            [R(a), R(b), R(c), I(d)] => Instruction::with4(code, a, b, c, d),
            [R(a), R(b), M(c), I(d)] => Instruction::with4(code, a, b, c, d),
            _ => unreachable!("no instruction has such operands"),
        };
        let mut instruction = made.expect("immediates fit their instruction");
        instruction.set_op_mask(mask);
        self.put(&instruction);
    }

    fn emit_jump(&mut self, code: Code, to: Label) {
        self.put(&Instruction::with_branch(code, 0).expect("it is a jump"));
        self.jumps.push((self.len, to));
    }

    fn load_bases(&mut self) {
        for (base, field) in [(Base::Sgprs, field!(sgprs)), (Base::Vgprs, field!(vgprs))] {
            self.emit(Code::Mov_r64_rm64, &[R(base_register(base)), address(field)]);
        }
    }
}

/// The System V convention, which generated code follows on every system.
pub(super) const ARGUMENTS: [Register; 5] = [RDI, RSI, RDX, RCX, R8];

impl Assembler for X86 {
    fn shape(&self) -> Shape {
        Shape {
            lanes: self.constants.lanes,
            compares_unsigned: self.is_avx512,
            shuffles_bytes: false,
            masks_stores: true,
        }
    }

    fn reserved(&self) -> Reserved {
        Reserved { budget: 14, lane: 5, lanes_left: 11 }
    }

    fn registers(&self, class: Class) -> u128 {
        match class {
            // RDX, RSI, RDI and R8 to R10. RAX and RCX are the assembler's.
            Class::Scalar => 0b111_1100_0100,
            Class::Mask if self.is_avx512 => 0b11_1110 << FIRST_MASK,
            _ => ((1 << self.temporary(0)) - 1) << FIRST_VECTOR,
        }
    }

    fn constants(&mut self) -> &mut Constants {
        &mut self.constants
    }

    fn new_label(&mut self) -> Label {
        self.labels.push(usize::MAX);
        Label(self.labels.len() - 1)
    }

    fn bind(&mut self, label: Label) -> usize {
        self.labels[label.0] = self.len;
        self.len
    }

    fn jump(&mut self, to: Label) {
        self.emit_jump(Code::Jmp_rel32_64, to);
    }

    fn jump_if(&mut self, condition: Condition, holds: bool, [a, b]: [Place; 2], to: Label) {
        let test = match condition {
            Condition::Scalars { test, is_wide } => {
                self.compare_scalars(is_wide, a, b);
                test
            }
            // The carry flag tells of all, and the zero flag of none.
            Condition::Every { set } => {
                self.test_mask(a, b);
                if set { Test::Below } else { Test::Equal }
            }
        };
        let code = match if holds { test } else { test.opposite() } {
            Test::Equal => Code::Je_rel32_64,
            Test::NotEqual => Code::Jne_rel32_64,
            Test::Below => Code::Jb_rel32_64,
            Test::NotBelow => Code::Jae_rel32_64,
            Test::Less => Code::Jl_rel32_64,
            Test::NotLess => Code::Jge_rel32_64,
        };
        self.emit_jump(code, to);
    }

    fn enter(&mut self) {
        SAVED.into_iter().for_each(|register| self.emit(Code::Push_r64, &[R(register)]));
        // Calls need the stack aligned to 16 bytes.
        self.emit(Code::Sub_rm64_imm8, &[R(RSP), I(8)]);
        self.emit(Code::Mov_r64_rm64, &[R(RBX), R(ARGUMENTS[0])]);
        self.emit(Code::Mov_r64_rm64, &[R(R15), address(field!(constants))]);
        self.emit(Code::Mov_r64_rm64, &[R(R14), address(field!(budget))]);
        self.load_bases();
        self.emit(Code::Jmp_rm64, &[R(ARGUMENTS[1])]);
    }

    fn leave(&mut self) {
        self.emit(Code::VEX_Vzeroupper, &[]);
        self.emit(Code::Add_rm64_imm8, &[R(RSP), I(8)]);
        SAVED.into_iter().rev().for_each(|register| self.emit(Code::Pop_r64, &[R(register)]));
        self.emit(Code::Retnq, &[]);
    }

    fn call(&mut self, number: u32, arguments: &[Place]) {
        self.emit(Code::VEX_Vzeroupper, &[]);
        self.emit(Code::Mov_r64_rm64, &[R(ARGUMENTS[0]), R(RBX)]);
        for (&register, &argument) in
            ARGUMENTS[1..].iter().zip([Place::Constant(number.into())].iter().chain(arguments))
        {
            self.load_scalar(register, argument);
        }
        self.emit(Code::Call_rm64, &[address(field!(callback))]);
        self.load_bases();
    }

    fn copy(&mut self, class: Class, to: Place, from: Place) {
        match class {
            _ if to == from => {}
            Class::Scalar => self.copy_scalar(to, from),
            Class::Mask if self.is_avx512 => self.copy_mask(to, from),
            _ => self.copy_vector(to, from),
        }
    }

    fn merge(&mut self, to: Memory, bits: Place) {
        let bits = self.scalar_register(bits, RAX);
        self.emit(Code::Or_rm64_r64, &[address(to), R(bits)]);
    }

    fn operation(&mut self, op: Op, to: u8, operands: &[Place]) {
        match op {
            // x86 keeps all of these orders by itself.
            Op::Fence => {}
            Op::Extract | Op::MaskToBits => self.vector_to_scalar(op, RAX + u32::from(to), operands),
            Op::Put { .. } => self.scalar_operation(op, RAX, operands),
            _ if op.class() == Some(Class::Scalar) => {
                self.scalar_operation(op, RAX + u32::from(to), operands)
            }
            _ if op.class() == Some(Class::Mask) && self.is_avx512 => {
                self.mask_operation(op, Register::K0 + u32::from(to - FIRST_MASK), operands)
            }
            _ => self.vector_operation(op, to.saturating_sub(FIRST_VECTOR), operands),
        }
    }

    fn finish(mut self: Box<Self>) -> Option<(Vec<u8>, Vec<Lanes>)> {
        let mut code = self.encoder.take_buffer();
        for &(end, label) in &self.jumps {
            let distance = i32::try_from(i64::try_from(self.labels[label.0]).ok()? - end as i64).ok()?;
            code[end - 4..end].copy_from_slice(&distance.to_le_bytes());
        }
        Some((code, self.constants.into_rows()))
    }
}
