//! The one table of instructions. Decoding, disassembly, register use, cost and execution all start here.

pub(crate) mod compare;
mod control;
pub(crate) mod convert;
mod cross_lane;
mod ds;
pub(crate) mod float;
mod graphics;
pub(crate) mod integer;
mod memory;
pub(crate) mod op;
mod packed;
mod row;
pub(crate) mod salu;
mod smem;
mod vmem;

use std::sync::{LazyLock, OnceLock};

pub use memory::{Addressing, Atomic, Half, MemoryOp};
pub use op::Function;
pub(crate) use row::NO;
pub use row::{Action, CacheOp, Class, Condition, CrossLane, Flags, Format, Opcode, Row, WaitFor};

use crate::{Isa, Processor, Target};

/// Every instruction of every target.
pub fn rows() -> &'static [Row] {
    static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
        let mut table = Vec::with_capacity(1600);
        for add_rows in [
            salu::add_rows,
            salu::add_exec_rows,
            control::add_rows,
            integer::add_rows,
            float::add_rows,
            convert::add_rows,
            packed::add_rows,
            compare::add_rows,
            cross_lane::add_rows,
            crate::matrix::add_rows,
            smem::add_rows,
            ds::add_rows,
            vmem::add_rows,
            graphics::add_rows,
        ] {
            add_rows(&mut table);
        }
        table
    });
    &ROWS
}

/// A target's rows by format and opcode.
pub(crate) struct Index(Vec<Vec<Option<&'static Row>>>);

impl Index {
    pub fn of(target: Target) -> &'static Self {
        static INDICES: [OnceLock<Index>; Processor::ALL.len()] =
            [const { OnceLock::new() }; Processor::ALL.len()];
        let position = Processor::ALL.iter().position(|processor| processor.mach == target.processor.mach);
        INDICES[position.unwrap_or_default()].get_or_init(|| Self::build(target))
    }

    fn build(target: Target) -> Self {
        let mut index = Self(vec![Vec::new(); Format::Exp as usize + 1]);
        for row in rows().iter().filter(|row| target.is(row.isa)) {
            let &Opcode { format, number: Some(number), .. } = row.opcode(target) else { continue };
            index.insert(format, number, row);
            if let Some(first) = vop3_base(format, target).filter(|_| !row.has(Flags::SHORT_ONLY)) {
                index.insert(Format::Vop3, first + number, row);
            }
        }
        index
    }

    fn insert(&mut self, format: Format, number: u16, row: &'static Row) {
        let rows = &mut self.0[format as usize];
        rows.resize(rows.len().max(usize::from(number) + 1), None);
        let other = rows[usize::from(number)].replace(row);
        debug_assert!(other.is_none(), "{} takes another row's opcode", row.gfx9.name);
    }

    pub fn find(&self, format: Format, number: u32) -> Option<&'static Row> {
        *self.0[format as usize].get(number as usize)?
    }
}

/// Where a 32-bit format's opcodes begin among VOP3's.
fn vop3_base(format: Format, target: Target) -> Option<u16> {
    let gfx10 = target.is(Isa::GFX10);
    match format {
        Format::Vopc => Some(0),
        Format::Vop2 => Some(0x100),
        Format::Vop1 => Some(if gfx10 { 0x180 } else { 0x140 }),
        Format::Vintrp => Some(if gfx10 { 0x200 } else { 0x270 }),
        _ => None,
    }
}
