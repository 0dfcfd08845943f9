//! When things happen on a GPU, from a device file. Nothing here knows what an instruction computes.
//!
//! A [`Card`] holds a device's figures. A [`Plan`] chooses the workgroups of a [`Job`] to time, and
//! [`simulate`] runs those, stepping each wave when the modelled hardware would issue it. The caller runs
//! the rest at full speed and counts them in a [`Workload`], from which [`Measurement::conclude`] scales the
//! sample to the whole launch. `docs/timing.md` describes the model.

mod card;
mod catalog;
mod cost;
mod engine;
mod extrapolate;
mod measurement;
mod memory;
mod occupancy;
mod pilot;
mod plan;
mod report;
mod slice;
mod tally;
mod verdict;
mod workload;

pub use card::{Card, CardError};
pub use engine::{Host, Leftovers, simulate};
pub use measurement::{Conclusion, Measurement};
pub use memory::Caches;
pub use occupancy::Demand;
pub use plan::{Effort, Grid, Job, Plan};
pub use report::{CacheUse, HotSpot, Occupancy, Performance, Roofline, Sample, Span};
pub use workload::{Recorder, Workload};

/// Raised whenever a change to the code moves cycle counts, so that stored ones are known to be stale.
const MODEL_VERSION: u32 = 3;
