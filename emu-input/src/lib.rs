//! What users hand to the front ends, and what they get back in files.
//!
//! This crate knows numbers, arrays, files and compilers. It never knows a device or a kernel.

mod array;
mod compare;
pub mod compile;
mod element;
pub mod file;
mod fill;
pub mod npy;
mod spec;

pub use array::{Array, Layout};
pub use compare::{Difference, Mismatch, Tolerance, compare};
pub use element::{Element, Number};
pub use fill::Fill;
pub use spec::{BufferSpec, Contents, Spec, parse_size, scalar_bytes};

/// A message for the user about something that they typed or supplied.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    /// Says where the fault lies, as in `PLACE: what is wrong`.
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

/// The result of reading input.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! error {
    ($($format:tt)*) => { $crate::Error(format!($($format)*)) };
}
pub(crate) use error;
