//! How long memory instructions take.

mod banks;
mod coalesce;
mod extent;
mod footprint;
mod halo;
mod history;
mod level;
mod lines;
mod patterns;
mod peers;
mod pipe;
mod shared;
mod tags;
mod unit;

pub(crate) use footprint::{Footprint, Probe, Region, Touch};
pub(crate) use pipe::Pipe;
pub use shared::Caches;
pub(crate) use shared::{Client, Shared};
pub(crate) use unit::{SCALAR_LINE, UnitMemory};

/// The requests that a cache has seen.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub requests: u64,
    pub hits: u64,
}

impl Counts {
    fn add(&mut self, hit: bool) {
        self.requests += 1;
        self.hits += u64::from(hit);
    }
}

/// A fraction from 0 to 1, such that consecutive numbers spread as evenly as can be: by the golden ratio.
pub(crate) fn scatter(number: u64) -> f64 {
    (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 as f64 / (1u64 << 32) as f64
}
