//! The IR of one run: a graph of values, which folds constants and merges equal values as it is built.

mod op;
mod scalar;
mod vector;

pub use op::*;
use rustc_hash::FxHashMap;

/// A node of a graph. Operands always come before their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

impl Value {
    /// An operand that is left out.
    pub const NONE: Self = Self(u32::MAX);
}

pub const MOST_OPERANDS: usize = 5;

/// When a node is computed. A run is a series of stages, and each odd one is a loop over strips.
pub type Stage = u8;
/// Once, before anything has changed.
pub const PROLOGUE: Stage = 0;
/// The loop that does the run's arithmetic and loads.
pub const STRIPS: Stage = 1;
/// Once, when no guard can fail any more.
pub const EPILOGUE: Stage = 254;

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub op: Op,
    pub operands: [Value; MOST_OPERANDS],
    pub stage: Stage,
    /// The bits of a scalar, or of each dword of a vector, that may be set.
    pub bits: u64,
}

impl Node {
    pub fn used(&self) -> impl Iterator<Item = Value> + use<> {
        self.operands.into_iter().filter(|&operand| operand != Value::NONE)
    }
}

/// What the graph must know of the host.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The lanes of a strip.
    pub lanes: usize,
    pub compares_unsigned: bool,
    /// Whether [`Op::Shuffle`] takes the places of bytes instead, each within the vector.
    pub shuffles_bytes: bool,
    /// Whether [`Op::Store`] can leave dwords out.
    pub masks_stores: bool,
}

pub struct Graph {
    pub shape: Shape,
    pub nodes: Vec<Node>,
    known: FxHashMap<(Op, [Value; MOST_OPERANDS], Stage), Value>,
}

impl Graph {
    pub fn new(shape: Shape) -> Self {
        Self { shape, nodes: Vec::new(), known: FxHashMap::default() }
    }

    /// A node in the first stage that has its operands, so that what is the same for all strips is computed once.
    pub fn add(&mut self, op: Op, operands: &[Value]) -> Value {
        self.add_from(PROLOGUE, op, operands)
    }

    /// The same, but no earlier than a stage.
    pub fn add_from(&mut self, stage: Stage, op: Op, given: &[Value]) -> Value {
        let mut operands = [Value::NONE; MOST_OPERANDS];
        operands[..given.len()].copy_from_slice(given);
        let mut node = Node { op, operands, stage, bits: u64::MAX };
        node.stage = node.used().map(|operand| self[operand].stage).fold(stage, Stage::max);
        let new = Value(self.nodes.len() as u32);
        let value = *self.known.entry((op, operands, node.stage)).or_insert(new);
        if value == new {
            node.bits = if op.class() == Some(Class::Vector) {
                self.vector_bits(&node).into()
            } else {
                self.scalar_bits(&node)
            };
            self.nodes.push(node);
        }
        value
    }

    /// A node's operation and first three operands, to match on.
    pub fn parts(&self, value: Value) -> (Op, [Value; 3]) {
        let Node { op, operands: [a, b, c, ..], .. } = self[value];
        (op, [a, b, c])
    }
}

impl std::ops::Index<Value> for Graph {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.0 as usize]
    }
}

impl Binary {
    fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor)
    }

    /// `ones` has the bits of the width.
    fn apply(self, a: u64, b: u64, ones: u64) -> u64 {
        let (count, above) = (b as u32 % ones.count_ones(), ones.leading_zeros());
        ones & match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::And => a & b,
            Self::AndNot => a & !b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shift(Shift::Left) => a << count,
            Self::Shift(Shift::Right) => a >> count,
            Self::Shift(Shift::RightSigned) => ((a << above) as i64 >> above >> count) as u64,
        }
    }

    /// The bits that the result may have, from those that the operands may have.
    fn bits(self, a: u64, b: u64, ones: u64) -> u64 {
        let up_to = |most: u64| u64::MAX.unbounded_shr(most.leading_zeros());
        ones & match self {
            Self::And => a & b,
            Self::AndNot => a,
            Self::Or | Self::Xor => a | b,
            Self::Add if a & b == 0 => a | b,
            Self::Add => up_to(a.saturating_add(b)),
            Self::Mul => up_to(a.saturating_mul(b)),
            Self::Shift(Shift::Right) => up_to(a),
            _ => ones,
        }
    }

    /// The result if it needs no operation. An operand comes with the bits that it may have, and `b` with its
    /// value if that is known.
    fn simplified(
        self,
        (a, a_bits): (Value, u64),
        (b, b_bits): (Value, u64),
        known: Option<u64>,
        ones: u64,
    ) -> Option<Simple> {
        Some(match (self, known) {
            (Self::And, _) if a_bits & b_bits == 0 => Simple::Constant(0),
            (Self::And, Some(mask)) if a_bits & !mask == 0 => Simple::Operand(a),
            (Self::Mul, Some(0)) => Simple::Constant(0),
            (Self::Mul, Some(1)) | (_, Some(0)) => Simple::Operand(a),
            (Self::Or, Some(mask)) if mask == ones => Simple::Constant(ones),
            (Self::And | Self::Or, _) if a == b => Simple::Operand(a),
            (Self::Sub | Self::Xor | Self::AndNot, _) if a == b => Simple::Constant(0),
            (Self::Shift(_) | Self::AndNot, _) if a_bits == 0 => Simple::Constant(0),
            _ => return None,
        })
    }
}

enum Simple {
    Constant(u64),
    Operand(Value),
}
