//! The parts of `run` that other commands share: inputs, execution and results.

mod checks;
mod execution;
pub mod expectation;
mod files;
mod inputs;
mod made_up;
mod results;
mod scope;
mod selector;
mod setup;

pub use self::execution::{Bounds, ExecutionOptions, Interrupt, parse_duration, run_warmed};
pub use self::files::Files;
pub use self::inputs::{InputOptions, SPEC_HELP};
pub use self::results::{ResultOptions, ToleranceOptions};
pub use self::scope::{Memory, Scope, seed_of_name};
pub use self::selector::Selector;
pub use self::setup::Setup;
