//! What the table says about one instruction.

use std::borrow::Cow;

use super::memory::MemoryOp;
use super::op::Function;
use crate::exec::Handler;
use crate::{Isa, Target, Type};

/// An encoding family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "named as in the guides")]
pub enum Format {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop2,
    Vop1,
    Vopc,
    Vop3,
    Vop3p,
    Vintrp,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Mtbuf,
    Mimg,
    Exp,
}

impl Format {
    /// Whether the scalar unit runs it.
    pub fn is_scalar(self) -> bool {
        self as u8 <= Self::Smem as u8
    }
}

/// The unit that runs an instruction, and its cost there. Devices give each class its cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Scalar arithmetic and moves.
    Salu,
    /// Branches, calls and returns.
    Branch,
    /// `s_nop`, which idles for `simm16 + 1` wait states.
    Nop,
    /// Hints and mode changes, which use no unit.
    Internal,
    /// The `s_waitcnt` family.
    Wait,
    /// `s_barrier`
    Barrier,
    /// `s_sleep`
    Sleep,
    /// `s_sendmsg`
    Message,
    /// The end of the wave.
    End,
    /// Scalar loads, stores, atomics, cache operations and clock reads.
    ScalarMemory,
    /// Full-rate vector arithmetic, packed 16-bit forms included.
    Valu,
    /// Conversions of up to 32 bits.
    Convert,
    /// Multiplication of 32-bit integers, and the quad sums of differences.
    IntMul,
    /// f32 and f16 reciprocals, roots, exponentials, logarithms and sines.
    Transcendental,
    /// Shifts, compares and other simple operations on 64-bit integers.
    Int64,
    /// f64 addition, comparison, rounding and conversion.
    F64Add,
    /// f64 multiplication and FMA.
    F64Mul,
    /// f64 reciprocals and roots.
    F64Transcendental,
    /// Dot products.
    Dot,
    /// Two f32 operations at once.
    PackedF32,
    /// `v_swap_b32`
    Swap,
    /// MFMA and sparse MFMA.
    Matrix,
    /// DS instructions, the permutes among them.
    Lds,
    /// Buffer, global, scratch and image instructions.
    VectorMemory,
    /// Flat instructions, which may reach LDS too.
    Flat,
    /// `exp`
    Export,
}

impl Class {
    /// Whether instructions of this class may access memory.
    pub fn is_memory(self) -> bool {
        matches!(self, Self::ScalarMemory | Self::Lds | Self::VectorMemory | Self::Flat)
    }
}

bitflags::bitflags! {
    /// Properties of a row that its operand types do not give.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u64 {
        /// It reads SCC.
        const READS_SCC = 1 << 0;
        /// It writes SCC.
        const WRITES_SCC = 1 << 1;
        /// A scalar instruction that reads VCC.
        const READS_VCC = 1 << 2;
        /// A scalar instruction that reads EXEC.
        const READS_EXEC = 1 << 3;
        /// It writes EXEC.
        const WRITES_EXEC = 1 << 4;
        /// It reads M0.
        const READS_M0 = 1 << 5;
        /// It writes M0.
        const WRITES_M0 = 1 << 6;
        /// It writes its first source too.
        const WRITES_SRC0 = 1 << 7;
        /// It reads a lane mask: VCC, or in VOP3 the third source if that is free.
        const MASK_IN = 1 << 8;
        /// It writes a lane mask: VCC, or in VOP3 any SGPRs.
        const MASK_OUT = 1 << 9;
        /// Its last source is its destination.
        const ACCUMULATES = 1 << 10;
        /// Its second source is the literal.
        const LITERAL_SECOND = 1 << 11;
        /// Its last source is the literal.
        const LITERAL_LAST = 1 << 12;
        /// Its last source is `simm16`.
        const IMMEDIATE = 1 << 13;
        /// `simm16` is a branch offset.
        const LABEL = 1 << 14;
        /// `simm16` names a hardware register.
        const HWREG = 1 << 15;
        /// Execution never goes on to the next instruction.
        const ENDS_BLOCK = 1 << 16;
        /// On GFX9 its 16-bit result zeroes the register's other half.
        const ZEROES_HIGH = 1 << 17;
        /// It takes `neg` and `abs` although its sources are untyped.
        const FLOAT_MODIFIERS = 1 << 18;
        /// Its function decides which NaN to return.
        const OWN_NANS = 1 << 19;
        /// MODE does not flush its denormal sources.
        const KEEPS_DENORMAL_SOURCES = 1 << 20;
        /// Its function runs on both halves of its operands.
        const PACKED = 1 << 21;
        /// `op_sel_hi` makes a source f16.
        const MIX = 1 << 22;
        /// Its 16-bit result goes to the register's high half.
        const HIGH_RESULT = 1 << 23;
        /// Its destination is an AGPR.
        const AGPR_DST = 1 << 24;
        /// Its source is an AGPR.
        const AGPR_SRC = 1 << 25;
        /// A vector instruction whose destination is an SGPR.
        const SCALAR_DST = 1 << 26;
        /// M0 is added to its source's register number.
        const RELATIVE_SRC = 1 << 27;
        /// M0 is added to its destination's register number.
        const RELATIVE_DST = 1 << 28;
        /// M0 is added to both.
        const RELATIVE_BOTH = Self::RELATIVE_SRC.bits() | Self::RELATIVE_DST.bits() | Self::READS_M0.bits();
        /// M0 holds separate indices for the source and the destination.
        const SPLIT_INDEX = 1 << 29;
        /// A compare whose function takes the sources in reverse order.
        const SWAPPED = 1 << 30;
        /// A compare whose function gives the opposite result.
        const INVERTED = 1 << 31;
        /// It has no VOP3, SDWA or DPP form.
        const SHORT_ONLY = 1 << 32;
        /// Each half of its result comes from one source.
        const HALF_FROM_EACH = 1 << 33;
    }
}

/// What a conditional branch tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in the guides")]
pub enum Condition {
    Always,
    Scc0,
    Scc1,
    Vccz,
    Vccnz,
    Execz,
    Execnz,
    /// A debugger's condition; there is never one attached.
    Never,
}

/// The counter that a wait names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in the guides")]
pub enum WaitFor {
    /// `s_waitcnt`'s three fields.
    Packed,
    Vm,
    Vs,
    Lgkm,
    Exp,
    Idle,
}

/// An operation on a cache. Memory is always coherent here, so only observers act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheOp {
    /// Invalidates the scalar cache.
    InvalidateScalar,
    /// Writes the scalar cache back.
    WriteBackScalar,
    /// Invalidates the CU's vector cache. On gfx942 `sc0` and `sc1` give the scope.
    InvalidateVector,
    /// Invalidates GFX10's shader-array cache.
    InvalidateMid,
    /// Invalidates L2's lines of other agents' memory.
    InvalidateL2,
    /// Writes L2 back.
    WriteBackL2,
    /// Probes or discards lines.
    Hint,
}

/// A move between lanes, or between a lane and an SGPR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrossLane {
    /// `v_readlane_b32`; `src[1]` selects the lane.
    ReadLane,
    /// `v_readfirstlane_b32`
    ReadFirstLane,
    /// `v_writelane_b32`; `src[1]` selects the lane.
    WriteLane,
    /// `v_permlane16_b32`
    Permlane16,
    /// `v_permlanex16_b32`
    PermlaneX16,
    /// `ds_swizzle_b32`
    Swizzle,
    /// `ds_permute_b32`
    Permute,
    /// `ds_bpermute_b32`
    BackwardPermute,
}

/// Which shared driver runs a row, and what that driver needs to know.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Applies a function to scalars.
    Scalar(Function),
    /// Applies a function to a source and EXEC, into EXEC. The destination gets the old EXEC if `saves`,
    /// else the new.
    #[allow(missing_docs)]
    Exec { function: Function, saves: bool },
    /// Applies a function in each active lane.
    Lanes(Function),
    /// Gives the address of the next instruction.
    ReadPc,
    /// Branches to the label.
    Branch(Condition),
    /// Loads, stores or changes memory.
    Memory(MemoryOp),
    /// Orders memory.
    Cache(CacheOp),
    /// Waits for counters, which here are always zero.
    Wait(WaitFor),
    /// Moves values between lanes.
    CrossLane(CrossLane),
    /// Multiplies matrices.
    Matrix(crate::matrix::Shape),
    /// Waits for the workgroup's other waves.
    Barrier,
    /// Ends the wave.
    End,
    /// Has no effect on state.
    Nothing,
    /// Runs a handler of its own.
    Special(Handler),
    /// Belongs to graphics or to the driver: it stops the kernel as `unsupported`.
    Unsupported,
}

/// A row's name and number on one generation.
#[derive(Clone, Debug)]
pub struct Opcode {
    /// The mnemonic, without a suffix for the encoding.
    pub name: Cow<'static, str>,
    /// Its shortest encoding.
    pub format: Format,
    /// The number in that encoding, or `None` if the generation lacks it.
    pub number: Option<u16>,
}

/// One instruction.
#[derive(Clone, Debug)]
pub struct Row {
    /// On GFX9.
    pub gfx9: Opcode,
    /// On GFX10.
    pub gfx10: Opcode,
    /// The targets that have it.
    pub isa: Isa,
    /// The type of its result.
    pub dst: Type,
    /// The types of its sources, lane masks aside.
    pub src: [Type; 3],
    /// Its unit and cost.
    pub class: Class,
    /// Its other properties.
    pub flags: Flags,
    /// How it runs.
    pub action: Action,
}

/// The opcode of a row that a generation lacks.
pub(crate) const NO: u16 = u16::MAX;

impl Row {
    pub(crate) fn new(
        name: impl Into<Cow<'static, str>>,
        format: Format,
        [gfx9, gfx10]: [u16; 2],
        class: Class,
        action: Action,
    ) -> Self {
        let name = name.into();
        let opcode = |name, number| Opcode { name, format, number: (number != NO).then_some(number) };
        let lacking = |number, set| if number == NO { set } else { Isa::NONE };
        Self {
            gfx9: opcode(name.clone(), gfx9),
            gfx10: opcode(name, gfx10),
            isa: Isa::ALL.but(lacking(gfx9, Isa::GFX9)).but(lacking(gfx10, Isa::GFX10)),
            dst: Type::None,
            src: [Type::None; 3],
            class,
            flags: Flags::empty(),
            action,
        }
    }

    /// A row that applies a function, whose signature gives the operands.
    pub(crate) fn applying(
        function: Function,
        name: impl Into<Cow<'static, str>>,
        format: Format,
        numbers: [u16; 2],
        class: Class,
    ) -> Self {
        let (action, flag_in, flag_out) = match format.is_scalar() {
            true => (Action::Scalar(function), Flags::READS_SCC, Flags::WRITES_SCC),
            false => (Action::Lanes(function), Flags::MASK_IN, Flags::MASK_OUT),
        };
        let signature = function.signature();
        let mut row =
            Self::new(name, format, numbers, class, action).typed(signature.result, &signature.sources);
        row.flags.set(flag_in, signature.flag_in);
        row.flags.set(flag_out, signature.flag_out);
        row.flags.set(Flags::IMMEDIATE, format == Format::Sopk);
        row.flags.set(Flags::ZEROES_HIGH, matches!(format, Format::Vop1 | Format::Vop2));
        row
    }

    /// The name and number on a target's generation.
    pub fn opcode(&self, target: Target) -> &Opcode {
        if target.is(Isa::GFX10) { &self.gfx10 } else { &self.gfx9 }
    }

    /// The mnemonic on a target.
    pub fn name(&self, target: Target) -> &str {
        &self.opcode(target).name
    }

    /// Whether it has any of `flags`.
    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// The number of its sources.
    pub fn arity(&self) -> usize {
        self.src.iter().take_while(|&&ty| ty != Type::None).count()
    }

    pub(crate) fn typed(mut self, dst: Type, src: &[Type]) -> Self {
        self.dst = dst;
        self.src[..src.len()].copy_from_slice(src);
        self
    }

    pub(crate) fn with(mut self, flags: Flags) -> Self {
        self.flags |= flags;
        self
    }

    pub(crate) fn without(mut self, flags: Flags) -> Self {
        self.flags -= flags;
        self
    }

    /// Keeps only these of its targets.
    pub(crate) fn on(self, isa: Isa) -> Self {
        self.not_on(Isa::ALL.but(isa))
    }

    pub(crate) fn not_on(mut self, isa: Isa) -> Self {
        self.isa = self.isa.but(isa);
        self
    }

    pub(crate) fn gfx9_name(mut self, name: &'static str) -> Self {
        self.gfx9.name = name.into();
        self
    }

    pub(crate) fn gfx10_name(mut self, name: &'static str) -> Self {
        self.gfx10.name = name.into();
        self
    }

    pub(crate) fn gfx10_format(mut self, format: Format) -> Self {
        self.gfx10.format = format;
        self
    }

    /// Runs the function on both halves of each operand.
    pub(crate) fn packed(mut self) -> Self {
        (self.dst, self.src) = (self.dst.packed(), self.src.map(Type::packed));
        self.with(Flags::PACKED).without(Flags::ZEROES_HIGH)
    }
}
