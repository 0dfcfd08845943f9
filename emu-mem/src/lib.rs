//! Guest memory: global allocations, LDS, scratch, buffer descriptors and flat apertures.
//!
//! Every guest address is checked before the host touches it. Nothing here knows an instruction.

mod access;
mod allocation;
pub mod aperture;
mod avx2;
mod descriptor;
mod lanes;
mod local;
mod memory;
mod port;
#[allow(unsafe_code)]
mod raw;
mod view;

pub use access::{Access, AccessKind, Log, MemoryFault, Request, Space, Violation};
pub use allocation::{Allocation, RangeError};
pub use avx2::vectorized;
pub use descriptor::{BufferDescriptor, Generation};
pub use lanes::{Lanes, MAX_LANES, active_lanes};
pub use local::{Lds, Scratch};
pub use memory::{AllocationError, Freed, MAX_ALLOCATION, Memory};
pub use port::Port;
pub use raw::{Element, Group, Span, Tile, Window, sums};
pub use view::{Bounds, Region, View};
