//! What a simulation measured, and the report that follows from it.

use std::collections::BTreeMap;

use emu_isa::Feature;
use emu_isa::ops::Class;

use super::bursts::Site;
use super::memory::Counts;
use super::tally::{Kind, Stall, named_stalls};
use super::verdict::bottleneck;
use crate::occupancy::SIMDS;
use crate::{CacheUse, HotSpot, Job, Performance, Roofline, Sample, Span};

/// When the workgroups of one round and one die ended.
#[derive(Clone, Copy, Default)]
pub struct Round {
    sum: u64,
    count: u64,
}

impl Round {
    pub fn add(&mut self, end: u64) {
        (self.sum, self.count) = (self.sum + end, self.count + 1);
    }

    pub fn mean_end(self) -> f64 {
        self.sum as f64 / self.count.max(1) as f64
    }
}

/// The raw result of a simulation.
pub struct Measurement {
    /// From the first dispatch to the last wave's end, and the same for each die.
    pub cycles: u64,
    pub die_cycles: Vec<u64>,
    /// By die and then by round, if any workgroups were skipped.
    pub rounds: Vec<Vec<Round>>,
    /// Whether the source let it run to its end.
    pub is_complete: bool,
    /// The workgroups that were timed, and their multiprocessors.
    pub workgroups: u64,
    pub units: usize,
    pub(super) sites: Vec<Site>,
    /// Each resource's cycles in use, averaged over its copies: those of the timed multiprocessors, and the others.
    pub(super) own_busy: Vec<(&'static str, f64)>,
    pub(super) shared_busy: Vec<(&'static str, f64)>,
    /// The instruction cache's requests from timed waves, and the other caches' from all.
    pub(super) fetches: Counts,
    pub(super) caches: Vec<(&'static str, Counts)>,
    /// The bytes read from memory, and written to it.
    pub(super) traffic: [u64; 2],
    pub(super) timeline: Vec<Span>,
}

/// What a measurement comes to for the whole launch.
pub struct Totals {
    /// Without the cost of launching: the estimate, and its 95% interval unless everything was timed.
    pub cycles: f64,
    pub interval: Option<[f64; 2]>,
    /// The instructions of the launch, and those whose accesses reached the modelled caches.
    pub instructions: u64,
    pub simulated: u64,
}

/// The timing of a whole launch.
#[derive(Clone)]
pub struct Conclusion {
    /// Shader cycles, the cost of launching included.
    pub cycles: u64,
    /// What holds the cycles of timing every workgroup, 19 times in 20.
    pub interval: [u64; 2],
    /// Wave instructions: counted, or for an estimate scaled from the sample.
    pub instructions: u64,
    /// Where they went.
    pub performance: Performance,
    /// If the job asked for a profile: every instruction that was timed, in address order and with no source lines.
    pub hot_spots: Vec<HotSpot>,
    /// And the lives and long stalls of the first waves.
    pub timeline: Vec<Span>,
    /// Reasons to trust it less.
    pub notes: Vec<String>,
}

/// Reports hold short decimals, which read well and survive any JSON parser.
fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

fn scaler(scale: f64) -> impl Fn(u64) -> u64 + Copy {
    move |count| (count as f64 * scale).round() as u64
}

impl Measurement {
    /// The instructions that were timed.
    pub fn instructions(&self) -> u64 {
        self.sites.iter().map(|site| site.tally.count).sum()
    }

    /// Each resource, and the cycles for which it was in use.
    pub fn busy(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.own_busy.iter().chain(&self.shared_busy).copied()
    }

    /// The cycles that a timed wave spent on an instruction, on average.
    pub fn cycles_per_instruction(&self) -> f64 {
        self.sites.iter().map(Site::cycles).sum::<u64>() as f64 / self.instructions().max(1) as f64
    }

    pub fn conclude(self, job: &Job<'_>, totals: &Totals, notes: Vec<String>) -> Conclusion {
        let launch_cycles = (job.card.launch.overhead_ns * f64::from(job.card.chip.clock_mhz) / 1e3) as u64;
        let (timed, cycles) = (self.instructions(), totals.cycles.round() as u64);
        let growth = |part: u64| totals.instructions as f64 / part.max(1) as f64;
        let mut performance = self.performance(job, growth(timed), growth(totals.simulated), cycles);
        performance.launch_cycles = launch_cycles;
        performance.sample = totals.interval.map(|_| Sample {
            workgroups: self.workgroups,
            instructions: timed,
            multiprocessors: self.units as u32,
        });
        performance.bottleneck = bottleneck(&performance, job, cycles);
        Conclusion {
            cycles: cycles + launch_cycles,
            interval: totals
                .interval
                .unwrap_or([totals.cycles; 2])
                .map(|it| it.round() as u64 + launch_cycles),
            instructions: totals.instructions,
            performance,
            hot_spots: if job.profile { self.hot_spots(job, scaler(growth(timed))) } else { Vec::new() },
            timeline: self.timeline,
            notes,
        }
    }

    /// The launch has `growth` times the instructions that were timed, and `spread` times those simulated.
    fn performance(&self, job: &Job<'_>, growth: f64, spread: f64, cycles: u64) -> Performance {
        let (card, scale) = (job.card, scaler(growth));
        let sum = |of: &dyn Fn(&Site) -> u64| self.sites.iter().map(of).sum::<u64>();
        let stalls = Stall::ALL.map(|stall| sum(&|site| site.tally.stalls[stall as usize]));
        let mix =
            Kind::ALL.map(|kind| (kind, sum(&|site| site.tally.count * u64::from(site.cost.kind == kind))));
        let vector = sum(&|site| site.tally.count * u64::from(site.cost.is_vector));
        let lanes = vector * job.demand.wave_size.lanes() as u64;
        let wave_cycles = scale(sum(&Site::cycles));
        let cycles = cycles.max(1) as f64;
        let own = self
            .own_busy
            .iter()
            .map(|&(name, busy)| (name, busy * growth * self.units as f64 / job.units() as f64));
        let busy = own.chain(self.shared_busy.iter().map(|&(name, busy)| (name, busy * spread)));
        let share_of_time = |(name, busy): (&str, f64)| (name.to_string(), rounded((busy / cycles).min(1.0)));
        let mut occupancy = card.occupancy(&job.demand);
        occupancy.achieved_waves_per_simd = rounded(
            (wave_cycles as f64 / cycles / job.simds() as f64).min(occupancy.waves_per_simd.max(1.0)),
        );
        let caches = [("instruction", self.fetches, growth)].into_iter();
        let caches = caches.chain(self.caches.iter().map(|&(name, counts)| (name, counts, spread)));
        let cache = |(name, counts, scale): (&str, Counts, f64)| CacheUse {
            name: name.to_string(),
            requests: scaler(scale)(counts.requests),
            hit_rate: rounded(counts.hits as f64 / counts.requests as f64),
        };
        Performance {
            card: card.name.clone(),
            model: card.fingerprint(),
            clock_mhz: card.chip.clock_mhz,
            occupancy,
            mix: mix
                .iter()
                .filter(|it| it.1 > 0)
                .map(|&(kind, count)| (kind.name().into(), scale(count)))
                .collect(),
            lane_utilization: if lanes == 0 {
                1.0
            } else {
                rounded(sum(&|site| site.tally.lanes) as f64 / lanes as f64)
            },
            wave_cycles,
            stalls: named_stalls(&stalls, scale),
            busy: busy.filter(|(_, busy)| *busy > 0.0).map(share_of_time).collect(),
            caches: caches.filter(|(_, counts, _)| counts.requests > 0).map(cache).collect(),
            lds_cycles: scale(sum(&|site| site.tally.lds_cycles)),
            bank_conflict_cycles: scale(sum(&|site| site.tally.conflict_cycles)),
            roofline: self.roofline(job, scale, self.traffic.map(scaler(spread))),
            ..Performance::default()
        }
    }

    fn roofline(
        &self,
        job: &Job<'_>,
        scale: impl Fn(u64) -> u64,
        [bytes_read, bytes_written]: [u64; 2],
    ) -> Roofline {
        let card = job.card;
        let simd_ghz = f64::from(card.units()) * SIMDS as f64 * f64::from(card.chip.clock_mhz) / 1e3;
        let lanes = if card.is_rdna() { 32.0 } else { 64.0 };
        let packing = if card.target.has(Feature::PackedF32) { 2.0 } else { 1.0 };
        let matrices = self.sites.iter().map(|site| &site.cost).filter(|cost| cost.class == Class::Matrix);
        let matrix_rate =
            matrices.map(|cost| f64::from(cost.operations) / f64::from(cost.holds)).fold(0.0, f64::max);
        Roofline {
            operations: scale(
                self.sites.iter().map(|site| site.tally.lanes * u64::from(site.cost.operations)).sum(),
            ),
            bytes_read,
            bytes_written,
            peak_gflop_s: rounded(simd_ghz * lanes * 2.0 * packing / f64::from(card.alu.plain)),
            peak_matrix_gflop_s: rounded(simd_ghz * lanes * matrix_rate),
            peak_gb_s: card.memory.read_gb_s,
        }
    }

    fn hot_spots(&self, job: &Job<'_>, scale: impl Fn(u64) -> u64 + Copy) -> Vec<HotSpot> {
        // Runs overlap where a jump lands inside one.
        let mut by_address = BTreeMap::<u64, Site>::new();
        for site in self.sites.iter().filter(|site| site.tally.count > 0) {
            by_address
                .entry(site.pc)
                .and_modify(|sum| sum.tally.add(&site.tally))
                .or_insert_with(|| site.clone());
        }
        let spot = |site: Site| HotSpot {
            pc: site.pc.wrapping_sub(job.image),
            instruction: site.inst.to_string(),
            count: scale(site.tally.count),
            cycles: scale(site.cycles()),
            stalls: named_stalls(&site.tally.stalls, scale),
            lanes: site.cost.is_vector.then(|| rounded(site.tally.lanes as f64 / site.tally.count as f64)),
            lines: scale(site.tally.lines),
            bank_conflict_cycles: scale(site.tally.conflict_cycles),
            ..HotSpot::default()
        };
        by_address.into_values().map(spot).collect()
    }
}
