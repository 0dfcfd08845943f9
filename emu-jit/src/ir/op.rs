//! The operations of the IR. Each is one host instruction, or a few.
//!
//! A vector holds a dword for each lane of a *strip*: as many of a wave's lanes as fit a host register. Doubles
//! take two vectors, in an order that each host chooses. A scalar of 32 bits is always zero-extended.

/// The kind of host register that a value needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Scalar,
    Vector,
    /// A bit for each lane of a strip.
    Mask,
}

/// What generated code keeps a pointer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Frame,
    Sgprs,
    Vgprs,
    Constants,
}

/// A place in the host's memory that needs no check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub base: Base,
    pub offset: u32,
    /// Whether four bytes are added for each lane before the current strip.
    pub by_lane: bool,
    /// For a scalar: whether it has 32 bits.
    pub is_narrow: bool,
}

impl Memory {
    pub const fn at(base: Base, offset: usize) -> Self {
        Self { base, offset: offset as u32, by_lane: false, is_narrow: false }
    }

    /// The current strip of a dword for each lane.
    pub const fn row(base: Base, offset: usize) -> Self {
        Self { by_lane: true, ..Self::at(base, offset) }
    }

    pub const fn narrow(self) -> Self {
        Self { is_narrow: true, ..self }
    }

    pub fn overlaps(self, other: Self) -> bool {
        let end = |it: Self| it.offset + if it.is_narrow { 4 } else { 8 };
        self.base == other.base && self.offset < end(other) && other.offset < end(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    Left,
    Right,
    RightSigned,
}

/// Integer operations of two operands. A scalar shift takes its count modulo the width; a vector's is below 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    And,
    /// `a & !b`
    AndNot,
    Or,
    Xor,
    Shift(Shift),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Count {
    Ones,
    LeadingZeros,
    TrailingZeros,
}

/// A relation between scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Equal,
    NotEqual,
    Below,
    NotBelow,
    Less,
    NotLess,
}

impl Test {
    pub fn opposite(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Below => Self::NotBelow,
            Self::NotBelow => Self::Below,
            Self::Less => Self::NotLess,
            Self::NotLess => Self::Less,
        }
    }
}

/// A relation between the lanes of vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    Below,
    Less,
    Float(FloatRelation, Precision),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatRelation {
    Equal,
    Less,
    LessEqual,
    Ordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    Single,
    /// On half a strip. So are the masks that such operations take or give.
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Nearest,
    Down,
    Up,
    TowardZero,
}

/// Float arithmetic, rounded to nearest. Which NaN it gives is not defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    /// Either of two zeros.
    Min,
    Max,
    Fma {
        negates_product: bool,
        negates_addend: bool,
    },
    ToInteger(Rounding),
}

/// What a double is converted from or to. A double that becomes an integer is in range, and is truncated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dword {
    Signed,
    Single,
}

/// Lanes whose addresses are `stride` bytes apart fill `stride / 4` vectors. This is one of those, in the order
/// that [`Op::Unzip`] takes and [`Op::Zip`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub offset: i32,
    pub stride: u8,
    pub index: u8,
}

/// What a jump tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Scalars {
        test: Test,
        is_wide: bool,
    },
    /// Whether a mask is `set` in every lane of a second mask, or of the strip if there is none.
    Every {
        set: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(u64),
    /// A constant that is known only once the run is complete.
    Later(u32),
    /// The number of the strip's first lane.
    Lane,
    ReadScalar(Memory),
    Scalar {
        op: Binary,
        is_wide: bool,
    },
    /// 1 or 0.
    Test {
        test: Test,
        is_wide: bool,
    },
    /// The second operand if the first is not zero, else the third.
    Choose,
    /// The low dword, extended with zeros or with its sign.
    Extend {
        is_signed: bool,
    },
    /// A low and a high dword.
    Join,
    Count {
        of: Count,
        is_wide: bool,
    },
    /// Zero-extended bytes at a pointer. Like every access through a pointer, it names its guard last.
    Fetch {
        offset: i32,
        bytes: u8,
    },
    /// A vector's dword, by its place in the strip.
    Extract,
    MaskToBits,
    /// The union of a scalar over all strips.
    Collect,

    /// Two dwords, repeated.
    Repeated(u64),
    /// 0, `step`, twice `step` and so on.
    Ramp {
        step: u32,
    },
    ReadVector(Memory),
    Splat,
    Vector(Binary),
    ShiftBy(Shift, u8),
    MulHigh {
        is_signed: bool,
    },
    Min {
        is_signed: bool,
    },
    Max {
        is_signed: bool,
    },
    Float(Float, Precision),
    /// A mask, the value where it is set, and the value where it is not.
    Select(Precision),
    SignedToSingle,
    /// Truncates. Below the range it gives the lowest integer; above, anything.
    SingleToSigned,
    /// Of the low 16 bits.
    HalfToSingle,
    SingleToHalf,
    Widen {
        from: Dword,
        is_second: bool,
    },
    Narrow {
        to: Dword,
    },
    /// One of the two vectors of pairs that vectors of low and high dwords make.
    Zip {
        is_second: bool,
    },
    /// The low or the high dwords of two vectors of pairs.
    Unzip {
        is_high: bool,
    },
    /// The dwords of the second operand that the first gives the places of, modulo the strip. See [`super::Shape`].
    Shuffle,
    Load(Part),
    /// Consecutive bytes or shorts, zero-extended.
    LoadNarrow {
        offset: i32,
        bytes: u8,
    },
    /// One dword, in every lane.
    Broadcast {
        offset: i32,
    },
    /// As [`Self::Load`], but each lane's `stride` bytes are at the pointer plus a signed offset of its own. Hosts
    /// that have an instruction for this are mostly faster without it.
    Gather(Part),

    /// Set or clear in every lane.
    Every(bool),
    Compare(Relation),
    Mask(Binary),
    BitsToMask,
    /// As [`Self::Zip`] of a mask with itself.
    ZipMask {
        is_second: bool,
    },
    UnzipMasks,

    Write(Memory),
    /// Writes a dword at a pointer.
    Put {
        offset: i32,
    },
    /// With a third operand, it stores only the dwords whose top bit is set there.
    Store(Part),
    /// Leaves through an exit unless the condition holds. Any later operands go into the exit's report.
    Guard {
        condition: Condition,
        exit: u32,
    },
    /// Takes the branch that ends the run, if the condition holds.
    Branch(Condition),
    /// Calls back into Rust with a number and up to three scalars.
    Call(u32),
    /// Orders earlier accesses before later ones, as other threads see them.
    Fence,
}

impl Op {
    /// `None` if it has only an effect.
    pub fn class(self) -> Option<Class> {
        use Op::*;
        match self {
            Constant(_)
            | Later(_)
            | Lane
            | ReadScalar(_)
            | Scalar { .. }
            | Test { .. }
            | Choose
            | Extend { .. }
            | Join
            | Count { .. }
            | Fetch { .. }
            | Extract
            | MaskToBits
            | Collect => Some(Class::Scalar),
            Every(_) | Compare(_) | Mask(_) | BitsToMask | ZipMask { .. } | UnzipMasks => Some(Class::Mask),
            Write(_) | Put { .. } | Store(_) | Guard { .. } | Branch(_) | Call(_) | Fence => None,
            _ => Some(Class::Vector),
        }
    }
}
