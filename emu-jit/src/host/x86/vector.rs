//! Vector and mask operations. Codes come in pairs, for AVX2 and for AVX-512.
//!
//! AVX2 keeps masks in vectors. Its shuffles stay within 128 bits, so there a strip is two halves of four lanes, and
//! each vector of doubles has two lanes of either half. AVX-512 keeps doubles in the order of their lanes.

use iced_x86::Code::{self, *};
use iced_x86::MemoryOperand;
use iced_x86::Register::{self, K0, K6, K7, RAX, RBX, RCX, XMM0, YMM0, ZMM0};

use super::scalar::sized;
use super::{FIRST_MASK, I, M, Operand, R, X86, address, at};
use crate::host::{FIRST_VECTOR, Place};
use crate::ir::{Binary, Dword, Float, FloatRelation, Memory, Op, Part, Precision, Relation, Shift};
use crate::layout::field;

type Codes = [Code; 2];

const MOVE: Codes = [VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_zmm_k1z_zmmm512];
const STORE: Codes = [VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_zmmm512_k1z_zmm];
const BROADCAST: Codes = [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32];
const SHUFFLE: Codes = [VEX_Vpshufd_ymm_ymmm256_imm8, EVEX_Vpshufd_zmm_k1z_zmmm512b32_imm8];
const SHUFFLE_TWO: Codes = [VEX_Vshufps_ymm_ymm_ymmm256_imm8, EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8];
/// Selects the second and third of four quadwords in each other's place.
const SWAP_MIDDLE: i32 = 0b11_01_10_00;

fn integer_codes(op: Op) -> Option<Codes> {
    let (Op::Vector(op) | Op::Mask(op)) = op else {
        return Some(match op {
            Op::Min { is_signed: true } => [VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32],
            Op::Min { is_signed: false } => {
                [VEX_Vpminud_ymm_ymm_ymmm256, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32]
            }
            Op::Max { is_signed: true } => [VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32],
            Op::Max { is_signed: false } => {
                [VEX_Vpmaxud_ymm_ymm_ymmm256, EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32]
            }
            _ => return None,
        });
    };
    Some(match op {
        Binary::Add => [VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32],
        Binary::Sub => [VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32],
        Binary::Mul => [VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32],
        Binary::And => [VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32],
        Binary::AndNot => [VEX_Vpandn_ymm_ymm_ymmm256, EVEX_Vpandnd_zmm_k1z_zmm_zmmm512b32],
        Binary::Or => [VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32],
        Binary::Xor => [VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32],
        Binary::Shift(Shift::Left) => [VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32],
        Binary::Shift(Shift::Right) => [VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32],
        Binary::Shift(Shift::RightSigned) => {
            [VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32]
        }
    })
}

/// For singles, then doubles. An FMA's are for the form that replaces its addend, or else its first factor.
#[rustfmt::skip]
fn float_codes(op: Float, replaces_addend: bool) -> [Codes; 2] {
    match op {
        Float::Add => [[VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er]],
        Float::Sub => [[VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er]],
        Float::Mul => [[VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er]],
        Float::Div => [[VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er]],
        Float::Min => [[VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae], [VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae]],
        Float::Max => [[VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae], [VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae]],
        Float::Sqrt => [[VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er], [VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er]],
        Float::ToInteger(_) => [[VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae], [VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae]],
        Float::Fma { negates_product, negates_addend } => match (negates_product, negates_addend, replaces_addend) {
            (false, false, true) => [[VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er]],
            (false, true, true) => [[VEX_Vfmsub231ps_ymm_ymm_ymmm256, EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vfmsub231pd_ymm_ymm_ymmm256, EVEX_Vfmsub231pd_zmm_k1z_zmm_zmmm512b64_er]],
            (true, false, true) => [[VEX_Vfnmadd231ps_ymm_ymm_ymmm256, EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vfnmadd231pd_ymm_ymm_ymmm256, EVEX_Vfnmadd231pd_zmm_k1z_zmm_zmmm512b64_er]],
            (true, true, true) => [[VEX_Vfnmsub231ps_ymm_ymm_ymmm256, EVEX_Vfnmsub231ps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vfnmsub231pd_ymm_ymm_ymmm256, EVEX_Vfnmsub231pd_zmm_k1z_zmm_zmmm512b64_er]],
            (false, false, false) => [[VEX_Vfmadd213ps_ymm_ymm_ymmm256, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vfmadd213pd_ymm_ymm_ymmm256, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er]],
            (false, true, false) => [[VEX_Vfmsub213ps_ymm_ymm_ymmm256, EVEX_Vfmsub213ps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vfmsub213pd_ymm_ymm_ymmm256, EVEX_Vfmsub213pd_zmm_k1z_zmm_zmmm512b64_er]],
            (true, false, false) => [[VEX_Vfnmadd213ps_ymm_ymm_ymmm256, EVEX_Vfnmadd213ps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vfnmadd213pd_ymm_ymm_ymmm256, EVEX_Vfnmadd213pd_zmm_k1z_zmm_zmmm512b64_er]],
            (true, true, false) => [[VEX_Vfnmsub213ps_ymm_ymm_ymmm256, EVEX_Vfnmsub213ps_zmm_k1z_zmm_zmmm512b32_er], [VEX_Vfnmsub213pd_ymm_ymm_ymmm256, EVEX_Vfnmsub213pd_zmm_k1z_zmm_zmmm512b64_er]],
        },
    }
}

fn predicate(relation: FloatRelation) -> Operand {
    I(match relation {
        FloatRelation::Equal => 0x00,
        FloatRelation::Less => 0x11,
        FloatRelation::LessEqual => 0x12,
        FloatRelation::Ordered => 0x07,
    })
}

fn xmm(number: u8) -> Operand {
    R(XMM0 + u32::from(number))
}

fn ymm(number: u8) -> Operand {
    R(YMM0 + u32::from(number))
}

fn place_of(number: u8) -> Place {
    Place::Register(FIRST_VECTOR + number)
}

impl X86 {
    /// One of the three vector registers that are the assembler's.
    pub(super) fn temporary(&self, index: u8) -> u8 {
        index + if self.is_avx512 { 29 } else { 13 }
    }

    fn whole(&self, number: u8) -> Operand {
        R((if self.is_avx512 { ZMM0 } else { YMM0 }) + u32::from(number))
    }

    fn half(&self, number: u8) -> Operand {
        if self.is_avx512 { ymm(number) } else { xmm(number) }
    }

    fn either(&mut self, codes: Codes, operands: &[Operand]) {
        self.emit(codes[usize::from(self.is_avx512)], operands);
    }

    fn operand(&self, place: Place) -> Operand {
        match place {
            Place::Register(number) => self.whole(number - FIRST_VECTOR),
            Place::Memory(memory) => address(memory),
            _ => unreachable!("a vector is in a register or in memory"),
        }
    }

    /// The number of a register that has a vector: its own, or else a temporary.
    fn number(&mut self, place: Place, temporary: u8) -> u8 {
        if let Place::Register(number) = place {
            return number - FIRST_VECTOR;
        }
        self.copy_vector(place_of(self.temporary(temporary)), place);
        self.temporary(temporary)
    }

    fn register(&mut self, place: Place, temporary: u8) -> Operand {
        let number = self.number(place, temporary);
        self.whole(number)
    }

    pub(super) fn copy_vector(&mut self, to: Place, from: Place) {
        match to {
            _ if to == from => {}
            Place::Memory(to) => {
                let from = self.register(from, 0);
                self.either(STORE, &[address(to), from]);
            }
            _ => self.either(MOVE, &[self.operand(to), self.operand(from)]),
        }
    }

    fn two_operands(&mut self, codes: Codes, to: Operand, a: Place, b: Place, immediate: Option<Operand>) {
        let operands = [to, self.register(a, 0), self.operand(b), immediate.unwrap_or(to)];
        self.either(codes, &operands[..3 + usize::from(immediate.is_some())]);
    }

    fn float(&mut self, op: Float, precision: Precision, to: u8, operands: &[Place]) {
        let (own, result, codes) =
            (place_of(to), self.whole(to), |addend| float_codes(op, addend)[precision as usize]);
        // The operand in memory, if any, should come last.
        let factors =
            |a, b| if b == own || (a != own && matches!(a, Place::Memory(_))) { (b, a) } else { (a, b) };
        match (op, operands) {
            (Float::Sqrt, &[a]) => self.either(codes(false), &[result, self.operand(a)]),
            // The added 8 keeps it from raising "inexact".
            (Float::ToInteger(rounding), &[a]) => {
                self.either(codes(false), &[result, self.operand(a), I(rounding as i32 + 8)])
            }
            (Float::Add | Float::Mul, &[a @ Place::Memory(_), b]) => {
                self.two_operands(codes(false), result, b, a, None)
            }
            (_, &[a, b]) => self.two_operands(codes(false), result, a, b, None),
            (_, &[a, b, c]) if c != own && (a == own || b == own) => {
                self.two_operands(codes(false), result, factors(a, b).1, c, None)
            }
            (_, &[a, b, c]) => {
                self.copy_vector(own, c);
                self.two_operands(codes(true), result, factors(a, b).0, factors(a, b).1, None);
            }
            _ => unreachable!("{op:?} has other operands"),
        }
    }

    fn mul_high(&mut self, is_signed: bool, to: u8, a: Place, b: Place) {
        const ODD: i32 = 0b11_11_01_01;
        let codes = match is_signed {
            true => [VEX_Vpmuldq_ymm_ymm_ymmm256, EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64],
            false => [VEX_Vpmuludq_ymm_ymm_ymmm256, EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64],
        };
        let [even, odd, other] = [0, 1, 2].map(|index| self.whole(self.temporary(index)));
        self.either(SHUFFLE, &[odd, self.operand(a), I(ODD)]);
        self.either(SHUFFLE, &[other, self.operand(b), I(ODD)]);
        self.either(codes, &[odd, odd, other]);
        self.two_operands(codes, even, a, b, None);
        self.either(SHUFFLE_TWO, &[even, even, odd, I(0b11_01_11_01)]);
        self.either(SHUFFLE, &[self.whole(to), even, I(SWAP_MIDDLE)]);
    }

    /// Takes any dwords of two vectors, with AVX-512.
    fn permute(&mut self, to: u8, a: Place, b: Place, index: impl Fn(u32) -> u32) {
        let (indices, own) = (Place::Memory(self.constants.vector(index)), place_of(to));
        if a == own {
            return self.two_operands(
                [EVEX_Vpermt2d_zmm_k1z_zmm_zmmm512b32; 2],
                self.whole(to),
                indices,
                b,
                None,
            );
        }
        let result = if b == own { self.temporary(1) } else { to };
        self.copy_vector(place_of(result), indices);
        self.two_operands([EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32; 2], self.whole(result), a, b, None);
        self.copy_vector(own, place_of(result));
    }

    fn widen(&mut self, from: Dword, is_second: bool, to: u8, a: Place) {
        let (mut source, temporary) = (self.number(a, 0), self.temporary(0));
        if !self.is_avx512 {
            let quadwords = if is_second { 0b11_01 } else { 0b10_00 };
            self.emit(VEX_Vpermq_ymm_ymmm256_imm8, &[ymm(temporary), ymm(source), I(quadwords)]);
            source = temporary;
        } else if is_second {
            self.emit(EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8, &[ymm(temporary), self.whole(source), I(1)]);
            source = temporary;
        }
        let codes = match from {
            Dword::Signed => [VEX_Vcvtdq2pd_ymm_xmmm128, EVEX_Vcvtdq2pd_zmm_k1z_ymmm256b32_er],
            Dword::Single => [VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae],
        };
        self.either(codes, &[self.whole(to), self.half(source)]);
    }

    fn narrow(&mut self, dword: Dword, to: u8, operands: &[Place]) {
        let codes = match dword {
            Dword::Signed => [VEX_Vcvttpd2dq_xmm_ymmm256, EVEX_Vcvttpd2dq_ymm_k1z_zmmm512b64_sae],
            Dword::Single => [VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er],
        };
        let halves = [0, 1].map(|index| self.temporary(index));
        for (half, &doubles) in halves.into_iter().zip(operands) {
            self.either(codes, &[self.half(half), self.operand(doubles)]);
        }
        let insert = [VEX_Vinserti128_ymm_ymm_xmmm128_imm8, EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8];
        self.either(insert, &[self.whole(to), self.whole(halves[0]), self.half(halves[1]), I(1)]);
        if !self.is_avx512 {
            self.emit(VEX_Vpermq_ymm_ymmm256_imm8, &[ymm(to), ymm(to), I(SWAP_MIDDLE)]);
        }
    }

    fn half_to_single(&mut self, to: u8, a: Place) {
        let (source, packed) = (self.register(a, 0), self.temporary(0));
        if self.is_avx512 {
            self.emit(EVEX_Vpmovdw_ymmm256_k1z_zmm, &[ymm(packed), source]);
        } else {
            let low_shorts = address(self.constants.vector(|lane| 0x0504_0100 + 0x0808_0808 * (lane % 2)));
            self.emit(VEX_Vpshufb_ymm_ymm_ymmm256, &[ymm(packed), source, low_shorts]);
            self.emit(VEX_Vpermq_ymm_ymmm256_imm8, &[ymm(packed), ymm(packed), I(0b10_00)]);
        }
        self.either(
            [VEX_Vcvtph2ps_ymm_xmmm128, EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae],
            &[self.whole(to), self.half(packed)],
        );
    }

    /// Where a part lies: whole, or with AVX2 in two halves.
    fn part(&mut self, Part { offset, stride, index }: Part, pointer: Place) -> (Operand, Option<Operand>) {
        let (pointer, stride, index) =
            (self.scalar_register(pointer, RAX), i32::from(stride), i32::from(index));
        match self.is_avx512 || stride == 4 {
            true => (at(pointer, offset + 64 * index), None),
            false => (at(pointer, offset + 16 * index), Some(at(pointer, offset + 16 * index + 4 * stride))),
        }
    }

    fn store_some(&mut self, part: Part, pointer: Place, data: Place, mask: Place) {
        let (data, mask) = (self.number(data, 0), self.number(mask, 1));
        match self.part(part, pointer) {
            (whole, None) if self.is_avx512 => {
                self.emit(EVEX_Vpmovd2m_kr_zmm, &[R(K7), self.whole(mask)]);
                self.emit_masked(STORE[1], K7, &[whole, self.whole(data)]);
            }
            (whole, None) => self.emit(VEX_Vmaskmovps_m256_ymm_ymm, &[whole, ymm(mask), ymm(data)]),
            (low, Some(high)) => {
                self.emit(VEX_Vmaskmovps_m128_xmm_xmm, &[low, xmm(mask), xmm(data)]);
                let halves = [0, 1].map(|index| xmm(self.temporary(index)));
                for (half, whole) in halves.into_iter().zip([data, mask]) {
                    self.emit(VEX_Vextractf128_xmmm128_ymm_imm8, &[half, ymm(whole), I(1)]);
                }
                self.emit(VEX_Vmaskmovps_m128_xmm_xmm, &[high, halves[1], halves[0]]);
            }
        }
    }

    fn gather(&mut self, Part { offset, stride, index }: Part, to: u8, pointer: Place, offsets: Place) {
        let offsets = if let Place::Memory(memory) = offsets {
            memory
        } else {
            self.copy_vector(Place::Memory(field!(spare)), offsets);
            field!(spare)
        };
        let (pointer, piece) = (self.scalar_register(pointer, RAX), self.temporary(0));
        let element = M(MemoryOperand::with_base_index_scale_displ_size(pointer, RCX, 1, offset.into(), 1));
        // Each 128 bits are filled in a register of their own.
        let (count, index) = (16 / u32::from(stride), u32::from(index));
        for quarter in 0..self.constants.lanes as u32 / 4 {
            let first =
                if self.is_avx512 { (4 * index + quarter) * count } else { 4 * quarter + index * count };
            let filled = xmm(if quarter == 0 { to } else { piece });
            for within in 0..count {
                let lane = Memory { offset: offsets.offset + 4 * (first + within), ..offsets };
                self.emit(Movsxd_r64_rm32, &[R(RCX), address(lane)]);
                match (stride, within) {
                    (4, 0) => self.either([VEX_Vmovd_xmm_rm32, EVEX_Vmovd_xmm_rm32], &[filled, element]),
                    (8, 0) => self.either([VEX_Vmovq_xmm_xmmm64, EVEX_Vmovq_xmm_xmmm64], &[filled, element]),
                    (8, _) => self.either(
                        [VEX_Vmovhps_xmm_xmm_m64, EVEX_Vmovhps_xmm_xmm_m64],
                        &[filled, filled, element],
                    ),
                    (16, _) => self
                        .either([VEX_Vmovups_xmm_xmmm128, EVEX_Vmovups_xmm_k1z_xmmm128], &[filled, element]),
                    _ => {
                        let codes = [VEX_Vpinsrd_xmm_xmm_rm32_imm8, EVEX_Vpinsrd_xmm_xmm_rm32_imm8];
                        self.either(codes, &[filled, filled, element, I(within as i32)]);
                    }
                }
            }
            if quarter > 0 {
                let codes =
                    [VEX_Vinserti128_ymm_ymm_xmmm128_imm8, EVEX_Vinserti32x4_zmm_k1z_zmm_xmmm128_imm8];
                self.either(codes, &[self.whole(to), self.whole(to), filled, I(quarter as i32)]);
            }
        }
    }

    fn splat(&mut self, to: u8, scalar: Place) {
        match self.scalar_operand(scalar, RAX, false) {
            memory @ M(_) => self.either(BROADCAST, &[self.whole(to), memory]),
            register if self.is_avx512 => {
                self.emit(EVEX_Vpbroadcastd_zmm_k1z_r32, &[self.whole(to), register])
            }
            register => {
                self.emit(VEX_Vmovd_xmm_rm32, &[xmm(to), register]);
                self.either(BROADCAST, &[ymm(to), xmm(to)]);
            }
        }
    }

    pub(super) fn vector_operation(&mut self, op: Op, to: u8, operands: &[Place]) {
        let (a, b, result) = (operands[0], operands.get(1).copied().unwrap_or(Place::None), self.whole(to));
        if let Some(codes) = integer_codes(op) {
            let swaps = match op {
                Op::Vector(Binary::AndNot) | Op::Mask(Binary::AndNot) => true,
                Op::Vector(Binary::Sub | Binary::Shift(_)) => false,
                _ => matches!(a, Place::Memory(_)),
            };
            return self.two_operands(
                codes,
                result,
                if swaps { b } else { a },
                if swaps { a } else { b },
                None,
            );
        }
        match op {
            Op::Splat => self.splat(to, a),
            Op::ShiftBy(shift, count) => {
                let codes = match shift {
                    Shift::Left => [VEX_Vpslld_ymm_ymm_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8],
                    Shift::Right => [VEX_Vpsrld_ymm_ymm_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8],
                    Shift::RightSigned => [VEX_Vpsrad_ymm_ymm_imm8, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8],
                };
                let a = if self.is_avx512 { self.operand(a) } else { self.register(a, 0) };
                self.either(codes, &[result, a, I(count.into())]);
            }
            Op::MulHigh { is_signed } => self.mul_high(is_signed, to, a, b),
            Op::Float(op, precision) => self.float(op, precision, to, operands),
            Op::Select(precision) if self.is_avx512 => {
                let codes = [EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpblendmq_zmm_k1z_zmm_zmmm512b64];
                let (mask, clear) = (self.mask_register(a, K7), self.register(operands[2], 0));
                self.emit_masked(codes[precision as usize], mask, &[result, clear, self.operand(b)]);
            }
            Op::Select(_) => {
                let (mask, clear) = (self.register(a, 1), self.register(operands[2], 0));
                self.emit(VEX_Vblendvps_ymm_ymm_ymmm256_ymm, &[result, clear, self.operand(b), mask]);
            }
            Op::SignedToSingle => self.either(
                [VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er],
                &[result, self.operand(a)],
            ),
            Op::SingleToSigned => self.either(
                [VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae],
                &[result, self.operand(a)],
            ),
            Op::HalfToSingle => self.half_to_single(to, a),
            Op::SingleToHalf => {
                let (singles, halves) = (self.register(a, 0), self.half(to));
                self.either(
                    [VEX_Vcvtps2ph_xmmm128_ymm_imm8, EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae],
                    &[halves, singles, I(0)],
                );
                self.either([VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256], &[result, halves]);
            }
            Op::Widen { from, is_second } => self.widen(from, is_second, to, a),
            Op::Narrow { to: dword } => self.narrow(dword, to, operands),
            Op::Zip { is_second } if self.is_avx512 => {
                self.permute(to, a, b, |lane| lane / 2 + 16 * (lane % 2) + 8 * u32::from(is_second))
            }
            Op::Unzip { is_high } if self.is_avx512 => {
                self.permute(to, a, b, |lane| 2 * lane + u32::from(is_high))
            }
            Op::Zip { is_second } | Op::ZipMask { is_second } => {
                let code =
                    if is_second { VEX_Vpunpckhdq_ymm_ymm_ymmm256 } else { VEX_Vpunpckldq_ymm_ymm_ymmm256 };
                self.two_operands([code; 2], result, a, operands[operands.len() - 1], None);
            }
            Op::Unzip { is_high: true } => {
                self.two_operands(SHUFFLE_TWO, result, a, b, Some(I(0b11_01_11_01)))
            }
            Op::Unzip { .. } | Op::UnzipMasks => {
                self.two_operands(SHUFFLE_TWO, result, a, b, Some(I(0b10_00_10_00)))
            }
            Op::Shuffle => {
                let codes = [VEX_Vpermd_ymm_ymm_ymmm256, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32];
                self.two_operands(codes, result, a, b, None)
            }
            Op::Load(part) => match self.part(part, a) {
                (whole, None) => self.either(MOVE, &[result, whole]),
                (low, Some(high)) => {
                    self.emit(VEX_Vmovups_xmm_xmmm128, &[xmm(to), low]);
                    self.emit(VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, &[result, result, high, I(1)]);
                }
            },
            Op::Store(part) if operands.len() == 3 => self.store_some(part, a, b, operands[2]),
            Op::Store(part) => match (self.number(b, 0), self.part(part, a)) {
                (data, (whole, None)) => self.either(STORE, &[whole, self.whole(data)]),
                (data, (low, Some(high))) => {
                    self.emit(VEX_Vmovups_xmmm128_xmm, &[low, xmm(data)]);
                    self.emit(VEX_Vextractf128_xmmm128_ymm_imm8, &[high, ymm(data), I(1)]);
                }
            },
            Op::LoadNarrow { offset, bytes } => {
                let codes = match bytes {
                    1 => [VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128],
                    _ => [VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256],
                };
                let pointer = self.scalar_register(a, RAX);
                self.either(codes, &[result, at(pointer, offset)]);
            }
            Op::Broadcast { offset } => {
                let pointer = self.scalar_register(a, RAX);
                self.either(BROADCAST, &[result, at(pointer, offset)]);
            }
            Op::Gather(part) => self.gather(part, to, a, b),
            Op::Compare(Relation::Equal) => {
                self.two_operands([VEX_Vpcmpeqd_ymm_ymm_ymmm256; 2], result, a, b, None)
            }
            Op::Compare(Relation::Less) => {
                self.two_operands([VEX_Vpcmpgtd_ymm_ymm_ymmm256; 2], result, b, a, None)
            }
            Op::Compare(Relation::Float(relation, precision)) => {
                let code =
                    [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8][precision as usize];
                self.two_operands([code; 2], result, a, b, Some(predicate(relation)));
            }
            Op::BitsToMask => {
                let bits = address(self.constants.vector(|lane| 1 << lane));
                self.splat(to, a);
                self.emit(VEX_Vpand_ymm_ymm_ymmm256, &[result, result, bits]);
                self.emit(VEX_Vpcmpeqd_ymm_ymm_ymmm256, &[result, result, bits]);
            }
            _ => unreachable!("{op:?} is no vector operation"),
        }
    }

    pub(super) fn vector_to_scalar(&mut self, op: Op, to: Register, operands: &[Place]) {
        let result = R(sized(to, false));
        match (op, operands) {
            (Op::Extract, &[Place::Register(vector), Place::Constant(0)]) => {
                self.either([VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm], &[result, xmm(vector - FIRST_VECTOR)])
            }
            (Op::Extract, &[Place::Memory(vector), Place::Constant(0)]) => {
                self.emit(Mov_r32_rm32, &[result, address(vector)])
            }
            (Op::Extract, &[vector, lane]) => {
                let (spare, lane): (Memory, _) = (field!(spare), self.scalar_register(lane, RCX));
                self.copy_vector(Place::Memory(spare), vector);
                let dword =
                    MemoryOperand::with_base_index_scale_displ_size(RBX, lane, 4, spare.offset.into(), 1);
                self.emit(Mov_r32_rm32, &[result, M(dword)]);
            }
            _ if self.is_avx512 => {
                let mask = self.mask_register(operands[0], K7);
                self.emit(VEX_Kmovw_r32_kr, &[result, R(mask)]);
            }
            _ => {
                let mask = self.register(operands[0], 0);
                self.emit(VEX_Vmovmskps_r32_ymm, &[result, mask]);
            }
        }
    }

    fn mask_register(&mut self, place: Place, spare: Register) -> Register {
        match place {
            Place::Register(number) => return K0 + u32::from(number - FIRST_MASK),
            Place::Memory(memory) => self.emit(VEX_Kmovw_kr_km16, &[R(spare), address(memory)]),
            _ => unreachable!("a mask is in a register or in memory"),
        }
        spare
    }

    pub(super) fn copy_mask(&mut self, to: Place, from: Place) {
        match to {
            Place::Memory(to) => {
                let from = self.mask_register(from, K7);
                self.emit(VEX_Kmovw_m16_kr, &[address(to), R(from)]);
            }
            _ => {
                let to = self.mask_register(to, K7);
                let from = self.mask_register(from, to);
                if from != to {
                    self.emit(VEX_Kmovw_kr_km16, &[R(to), R(from)]);
                }
            }
        }
    }

    /// Sets the carry flag if a mask has all the lanes of another, and the zero flag if it has none.
    pub(super) fn test_mask(&mut self, mask: Place, among: Place) {
        if self.is_avx512 {
            let mask = R(self.mask_register(mask, K7));
            let (code, other) = match among {
                Place::None => (VEX_Kortestw_kr_kr, mask),
                _ => (VEX_Ktestw_kr_kr, R(self.mask_register(among, K6))),
            };
            return self.emit(code, &[mask, other]);
        }
        let among =
            if among == Place::None { Place::Memory(self.constants.vector(|_| u32::MAX)) } else { among };
        let mask = self.register(mask, 0);
        self.emit(VEX_Vtestps_ymm_ymmm256, &[mask, self.operand(among)]);
    }

    /// With AVX-512.
    pub(super) fn mask_operation(&mut self, op: Op, to: Register, operands: &[Place]) {
        let (a, b, result) = (operands[0], operands[operands.len() - 1], R(to));
        let (code, immediate) = match op {
            Op::Compare(Relation::Equal) => (EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8, I(0)),
            Op::Compare(Relation::Less) => (EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8, I(1)),
            Op::Compare(Relation::Below) => (EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8, I(1)),
            Op::Compare(Relation::Float(relation, precision)) => {
                let codes =
                    [EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae];
                (codes[precision as usize], predicate(relation))
            }
            Op::BitsToMask => {
                let bits = self.scalar_register(a, RAX);
                return self.emit(VEX_Kmovw_kr_r32, &[result, R(sized(bits, false))]);
            }
            Op::ZipMask { is_second } => {
                let mask = self.mask_register(a, K7);
                return self.emit(VEX_Kshiftrw_kr_kr_imm8, &[result, R(mask), I(8 * i32::from(is_second))]);
            }
            _ => {
                let code = match op {
                    Op::Mask(Binary::And) => VEX_Kandw_kr_kr_kr,
                    Op::Mask(Binary::AndNot) => VEX_Kandnw_kr_kr_kr,
                    Op::Mask(Binary::Or) => VEX_Korw_kr_kr_kr,
                    Op::Mask(Binary::Xor) => VEX_Kxorw_kr_kr_kr,
                    Op::UnzipMasks => VEX_Kunpckbw_kr_kr_kr,
                    _ => unreachable!("{op:?} is no mask operation"),
                };
                let (a, b) = (self.mask_register(a, K7), self.mask_register(b, K6));
                return self.emit(code, &[result, R(b), R(a)]);
            }
        };
        self.two_operands([code; 2], result, a, b, Some(immediate));
    }
}
