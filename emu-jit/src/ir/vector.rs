//! Building vectors and masks.

use super::{Binary, Float, Graph, Node, Op, PROLOGUE, Precision, Relation, Shift, Simple, Value};

const DWORD: u64 = u32::MAX as u64;

impl Graph {
    pub(super) fn vector_bits(&self, node: &Node) -> u32 {
        let bits = |index: usize| self[node.operands[index]].bits;
        (match node.op {
            Op::Repeated(pair) => pair | pair >> 32,
            Op::Splat => bits(0),
            Op::Vector(op) => op.bits(bits(0), bits(1), DWORD),
            Op::ShiftBy(shift, count) => Binary::Shift(shift).apply(bits(0), count.into(), DWORD),
            Op::Min { .. } | Op::Max { .. } => bits(0) | bits(1),
            Op::Select(_) => bits(1) | bits(2),
            Op::SingleToHalf => 0xffff,
            Op::LoadNarrow { bytes, .. } => (1 << (8 * bytes)) - 1,
            _ => DWORD,
        }) as u32
    }

    /// A dword in every lane.
    pub fn lanes(&mut self, dword: u32) -> Value {
        self.add(Op::Repeated(u64::from(dword) * (1 << 32 | 1)), &[])
    }

    pub fn known_lanes(&self, value: Value) -> Option<u32> {
        match self[value].op {
            Op::Repeated(pair) if pair >> 32 == pair & DWORD => Some(pair as u32),
            _ => None,
        }
    }

    /// A scalar's low dword in every lane.
    pub fn splat(&mut self, scalar: Value) -> Value {
        match self.known_scalar(scalar) {
            Some(known) => self.lanes(known as u32),
            None => self.add(Op::Splat, &[scalar]),
        }
    }

    /// Whether an integer is the same in every lane of the wave.
    pub fn is_uniform(&self, value: Value) -> bool {
        self[value].stage == PROLOGUE && !matches!(self[value].op, Op::Ramp { .. })
    }

    /// The mask and the two constants that a vector is selected from. Compilers scale operands that way, and what is
    /// then computed from the scale folds away.
    fn either_constant(&self, value: Value) -> Option<(Value, [Value; 2])> {
        let (Op::Select(Precision::Single), [mask, set, clear]) = self.parts(value) else { return None };
        self.known_lanes(set).and(self.known_lanes(clear)).map(|_| (mask, [set, clear]))
    }

    pub fn vector(&mut self, op: Binary, mut a: Value, mut b: Value) -> Value {
        if op.commutes() && self.known_lanes(a).is_some() {
            (a, b) = (b, a);
        }
        let known = self.known_lanes(b).map(u64::from);
        if let (Some(a), Some(b)) = (self.known_lanes(a), known) {
            return self.lanes(op.apply(a.into(), b, DWORD) as u32);
        } else if let Some((mask, [set, clear])) = self.either_constant(a).filter(|_| known.is_some()) {
            let [set, clear] = [set, clear].map(|it| self.vector(op, it, b));
            return self.select(mask, set, clear);
        } else if let Binary::Shift(shift) = op {
            return match known {
                Some(count) => self.shift_by(shift, a, count as u32 % 32),
                None if self[a].bits == 0 => a,
                None => {
                    let count = self.with(Binary::And, b, 31);
                    self.add(Op::Vector(op), &[a, count])
                }
            };
        }
        match op.simplified((a, self[a].bits), (b, self[b].bits), known, DWORD) {
            Some(Simple::Constant(value)) => return self.lanes(value as u32),
            Some(Simple::Operand(value)) => return value,
            None => {}
        }
        let inverted = |value: Value| match self.parts(value) {
            (Op::Vector(Binary::Xor), [value, ones, _]) if self.known_lanes(ones) == Some(u32::MAX) => {
                Some(value)
            }
            _ => None,
        };
        match (op, known, self.parts(a), inverted(a), inverted(b)) {
            (Binary::Mul, Some(factor), ..) if factor.is_power_of_two() => {
                self.shift_by(Shift::Left, a, factor.ilog2())
            }
            (Binary::And | Binary::Xor | Binary::Add, Some(outer), (Op::Vector(same), [a, inner, _]), ..)
                if same == op && self.known_lanes(inner).is_some() =>
            {
                let both = self.with(op, inner, outer as u32);
                self.vector(op, a, both)
            }
            // Takes the half of a packed pair that was just put there.
            (Binary::And, Some(mask), (Op::Vector(Binary::Or), [x, y, _]), ..)
                if self[x].bits & mask == 0 || self[y].bits & mask == 0 =>
            {
                self.vector(op, if self[x].bits & mask == 0 { y } else { x }, b)
            }
            (Binary::And, _, _, _, Some(b)) => self.add(Op::Vector(Binary::AndNot), &[a, b]),
            (Binary::And, None, _, Some(a), _) => self.add(Op::Vector(Binary::AndNot), &[b, a]),
            _ => self.add(Op::Vector(op), &[a, b]),
        }
    }

    /// The same with a constant.
    pub fn with(&mut self, op: Binary, a: Value, b: u32) -> Value {
        let b = self.lanes(b);
        self.vector(op, a, b)
    }

    /// `count` must be below 32.
    pub fn shift_by(&mut self, mut shift: Shift, a: Value, count: u32) -> Value {
        if shift == Shift::RightSigned && self[a].bits < 1 << 31 {
            shift = Shift::Right;
        }
        if let Some((mask, [set, clear])) = self.either_constant(a) {
            let [set, clear] = [set, clear].map(|it| self.shift_by(shift, it, count));
            return self.select(mask, set, clear);
        }
        let shifted = |value: u64| Binary::Shift(shift).apply(value, count.into(), DWORD);
        match (self.parts(a), self.known_lanes(a)) {
            _ if count == 0 => a,
            _ if shifted(self[a].bits) == 0 => self.lanes(0),
            (_, Some(known)) => self.lanes(shifted(known.into()) as u32),
            ((Op::ShiftBy(same, first), [a, ..]), _) if same == shift => {
                self.shift_by(shift, a, (u32::from(first) + count).min(31))
            }
            ((Op::ShiftBy(Shift::Left, first), [a, ..]), _)
                if u32::from(first) == count
                    && self[a].bits << count < 1 << if shift == Shift::Right { 32 } else { 31 } =>
            {
                a
            }
            ((Op::Vector(Binary::Or), [x, y, _]), _)
                if shifted(self[x].bits) == 0 || shifted(self[y].bits) == 0 =>
            {
                self.shift_by(shift, if shifted(self[x].bits) == 0 { y } else { x }, count)
            }
            _ => self.add(Op::ShiftBy(shift, count as u8), &[a]),
        }
    }

    pub fn mul_high(&mut self, is_signed: bool, a: Value, b: Value) -> Value {
        match self[a].bits * self[b].bits {
            0..=0x7fff_ffff => self.lanes(0),
            _ => self.add(Op::MulHigh { is_signed }, &[a, b]),
        }
    }

    pub fn every(&mut self, set: bool) -> Value {
        self.add(Op::Every(set), &[])
    }

    pub fn known_mask(&self, mask: Value) -> Option<bool> {
        if let Op::Every(set) = self[mask].op { Some(set) } else { None }
    }

    pub fn compare(&mut self, relation: Relation, a: Value, b: Value) -> Value {
        if let (Some((mask, constants)), Some(_)) = (self.either_constant(a), self.known_lanes(b))
            && !matches!(relation, Relation::Float(..))
        {
            let [set, clear] = constants.map(|it| self.compare(relation, it, b));
            let (set, clear) = (self.mask(Binary::And, mask, set), self.mask(Binary::AndNot, clear, mask));
            return if self.inverted(clear) == Some(set) {
                self.every(true)
            } else {
                self.mask(Binary::Or, set, clear)
            };
        }
        let known = if a == b { Some((0, 0)) } else { self.known_lanes(a).zip(self.known_lanes(b)) };
        let are_positive = self[a].bits | self[b].bits < 1 << 31;
        match (relation, known) {
            (Relation::Equal, Some((a, b))) => self.every(a == b),
            (Relation::Below, Some((a, b))) => self.every(a < b),
            (Relation::Less, Some((a, b))) => self.every((a as i32) < b as i32),
            (Relation::Below, _) if self[b].bits == 0 => self.every(false),
            (Relation::Below, _) if are_positive => self.compare(Relation::Less, a, b),
            (Relation::Below, _) if !self.shape.compares_unsigned => {
                let larger = self.add(Op::Max { is_signed: false }, &[a, b]);
                let is_not_below = self.compare(Relation::Equal, larger, a);
                self.not(is_not_below)
            }
            _ => self.add(Op::Compare(relation), &[a, b]),
        }
    }

    /// The same with a constant.
    pub fn compare_with(&mut self, relation: Relation, a: Value, b: u32) -> Value {
        let b = self.lanes(b);
        self.compare(relation, a, b)
    }

    /// The mask that this one is the opposite of.
    pub fn inverted(&self, mask: Value) -> Option<Value> {
        match self.parts(mask) {
            (Op::Mask(Binary::Xor), [mask, all, _]) if self.known_mask(all) == Some(true) => Some(mask),
            _ => None,
        }
    }

    pub fn not(&mut self, mask: Value) -> Value {
        match (self.known_mask(mask), self.inverted(mask)) {
            (Some(set), _) => self.every(!set),
            (_, Some(mask)) => mask,
            _ => {
                let all = self.every(true);
                self.add(Op::Mask(Binary::Xor), &[mask, all])
            }
        }
    }

    /// `op` is `And`, `AndNot`, `Or` or `Xor`.
    pub fn mask(&mut self, op: Binary, a: Value, b: Value) -> Value {
        if op == Binary::AndNot {
            let b = self.not(b);
            return self.mask(Binary::And, a, b);
        } else if self.known_mask(a).is_some() && self.known_mask(b).is_none() {
            return self.mask(op, b, a);
        }
        match (op, self.known_mask(b), self.inverted(a), self.inverted(b)) {
            (Binary::Xor, Some(true), ..) => self.not(a),
            (Binary::And, Some(false), ..) | (Binary::Or, Some(true), ..) => b,
            (_, Some(_), ..) => a,
            (Binary::And | Binary::Or, ..) if a == b => a,
            (Binary::And | Binary::Or, _, Some(a), Some(b)) => {
                let dual = self.mask(if op == Binary::And { Binary::Or } else { Binary::And }, a, b);
                self.not(dual)
            }
            (Binary::And, _, _, Some(b)) => self.add(Op::Mask(Binary::AndNot), &[a, b]),
            (Binary::And, _, Some(a), _) => self.add(Op::Mask(Binary::AndNot), &[b, a]),
            (Binary::Or, _, Some(inverted), None) | (Binary::Or, _, None, Some(inverted)) => {
                let other = if self.inverted(a).is_some() { b } else { a };
                let neither = self.add(Op::Mask(Binary::AndNot), &[inverted, other]);
                self.not(neither)
            }
            _ => self.add(Op::Mask(op), &[a, b]),
        }
    }

    pub fn select(&mut self, mask: Value, set: Value, clear: Value) -> Value {
        match (self.known_mask(mask), self.inverted(mask)) {
            _ if set == clear => set,
            (Some(true), _) => set,
            (Some(false), _) => clear,
            (_, Some(mask)) => self.select(mask, clear, set),
            _ => self.add(Op::Select(Precision::Single), &[mask, set, clear]),
        }
    }

    /// The two vectors of doubles that have these low and high dwords. What was split is not joined again.
    pub fn zip(&mut self, low: Value, high: Value) -> [Value; 2] {
        if let Some((low, high)) = self.known_lanes(low).zip(self.known_lanes(high)) {
            return [self.add(Op::Repeated(u64::from(low) | u64::from(high) << 32), &[]); 2];
        }
        match (self.parts(low), self.parts(high)) {
            ((Op::Unzip { is_high: false }, pairs), (Op::Unzip { is_high: true }, same)) if pairs == same => {
                [pairs[0], pairs[1]]
            }
            ((Op::Select(_), [mask, a, b]), (Op::Select(_), [same, c, d])) if mask == same => {
                let (set, clear) = (self.zip(a, c), self.zip(b, d));
                [0, 1].map(|half| {
                    let mask = self.add(Op::ZipMask { is_second: half == 1 }, &[mask]);
                    self.add(Op::Select(Precision::Double), &[mask, set[half], clear[half]])
                })
            }
            (_, (Op::Vector(op @ (Binary::And | Binary::Xor)), [high, bits, _]))
                if self.known_lanes(bits).is_some() =>
            {
                let keeps_low = self.lanes(if op == Binary::And { u32::MAX } else { 0 });
                let (pairs, [bits, _]) = (self.zip(low, high), self.zip(keeps_low, bits));
                pairs.map(|pair| self.add(Op::Vector(op), &[pair, bits]))
            }
            _ => [false, true].map(|is_second| self.add(Op::Zip { is_second }, &[low, high])),
        }
    }

    pub fn unzip(&mut self, pairs: [Value; 2]) -> [Value; 2] {
        [false, true].map(|is_high| self.add(Op::Unzip { is_high }, &pairs))
    }

    /// Folds the negation of operands into the operation, which changes only the signs of NaNs.
    pub fn float(&mut self, op: Float, precision: Precision, operands: &[Value]) -> Value {
        let sign = if precision == Precision::Double { 1 << 63 } else { 1 << 63 | 1 << 31 };
        let plain = |index: usize| match self.parts(operands[index]) {
            (Op::Vector(Binary::Xor), [value, bits, _]) if self[bits].op == Op::Repeated(sign) => {
                (value, true)
            }
            _ => (operands[index], false),
        };
        match op {
            Float::Add if plain(1).1 => {
                self.add(Op::Float(Float::Sub, precision), &[operands[0], plain(1).0])
            }
            Float::Add if plain(0).1 => {
                self.add(Op::Float(Float::Sub, precision), &[operands[1], plain(0).0])
            }
            Float::Fma { negates_product, negates_addend } => {
                let [a, b, c] = [0, 1, 2].map(plain);
                let op = Float::Fma {
                    negates_product: negates_product ^ a.1 ^ b.1,
                    negates_addend: negates_addend ^ c.1,
                };
                self.add(Op::Float(op, precision), &[a.0, b.0, c.0])
            }
            _ => self.add(Op::Float(op, precision), operands),
        }
    }
}
