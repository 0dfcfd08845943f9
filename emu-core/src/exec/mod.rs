//! The plain tier: runs any instruction, a lane at a time. It is the definition that the fast tier must match.

pub(crate) mod atomic;
pub(crate) mod buffer;
mod context;
pub(crate) mod control;
pub(crate) mod cross_lane;
pub(crate) mod dpp;
mod ds;
pub(crate) mod flat;
mod format;
pub(crate) mod gws;
pub(crate) mod hwreg;
mod indexing;
pub(crate) mod plan;
mod salu;
mod smem;
mod transfer;
mod valu;

use std::fmt;
use std::sync::atomic::{Ordering, fence};

pub(crate) use context::Context;
pub use gws::Gws;
pub(crate) use indexing::as_issued;

use crate::table::{Action, Format};
use crate::{Cause, Inst};

/// What a wave does after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    Jump(u64),
    Barrier,
    /// It goes on, but lets others run first.
    Sleep,
    /// It goes on once the host has seen its message.
    Interrupt,
    End,
}

pub(crate) type Outcome = Result<Flow, Cause>;
pub(crate) type HandlerFn = fn(&Inst, &mut Context<'_>) -> Outcome;

/// The function of a row that no shared driver runs.
#[derive(Clone, Copy)]
pub struct Handler(pub(crate) HandlerFn);

impl fmt::Debug for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Handler")
    }
}

/// Names an instruction together with the part of it that amdemu does not run.
pub(crate) fn unsupported(inst: &Inst, part: &str) -> Cause {
    Cause::Unsupported(format!("{} with {part}", inst.name()))
}

/// Runs an instruction that [`as_issued`] gave.
#[inline]
pub(crate) fn execute(inst: &Inst, context: &mut Context<'_>) -> Outcome {
    match inst.row.action {
        Action::End => return Ok(Flow::End),
        Action::Barrier => return Ok(Flow::Barrier),
        Action::Special(handler) => return (handler.0)(inst, context),
        Action::Branch(condition) => return Ok(control::branch(condition, inst, context.wave)),
        Action::Unsupported => return Err(Cause::Unsupported(inst.name().to_owned())),
        Action::Nothing => {}
        Action::ReadPc => context.set_scalar(&inst.dst, context.next_pc(inst)),
        // Memory is coherent, so ordering the host's accesses is all that is left of waits and cache control.
        Action::Wait(_) => fence(Ordering::AcqRel),
        Action::Cache(_) => fence(Ordering::SeqCst),
        Action::Scalar(function) => salu::execute(function, inst, context)?,
        Action::Exec { function, saves } => salu::execute_on_exec(function, saves, inst, context)?,
        Action::Lanes(function) => valu::execute(function, inst, context)?,
        Action::CrossLane(kind) => cross_lane::execute(kind, inst, context)?,
        Action::Matrix(shape) => crate::matrix::execute(shape, inst, context)?,
        Action::Memory(op) => match inst.format {
            Format::Smem => smem::execute(op, inst, context)?,
            Format::Ds => ds::execute(op, inst, context)?,
            Format::Mubuf | Format::Mtbuf => buffer::execute(op, inst, context)?,
            _ => flat::execute(op, inst, context)?,
        },
    }
    Ok(Flow::Next)
}
