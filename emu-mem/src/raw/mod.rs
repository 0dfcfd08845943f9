//! The only code that turns guest offsets into host pointers.

mod element;
mod pattern;
mod span;
mod storage;
mod tile;
mod window;

pub use element::{Element, Group};
pub use span::Span;
pub(crate) use storage::Storage;
pub use tile::{Tile, sums};
pub use window::Window;
