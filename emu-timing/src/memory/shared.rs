//! Everything beyond a CU's own caches.
//!
//! A request's whole path is settled when its instruction issues. Every resource on it is reserved from that
//! moment, so reservations come in order of time, and the request ends when the slowest has served it.

use rustc_hash::FxHashMap;

use super::footprint::Touch;
use super::level::{Kept, Level};
use super::lines::Lines;
use super::peers::Fate;
use super::pipe::{Channels, Pipe};
use crate::{Card, Plan};

const PAGE: u64 = 2 << 20;
/// Cycles of writes that a cache can hold back before stores must wait.
const WRITE_BUFFER: u64 = 500;

/// What a device's caches hold between launches.
#[derive(Default)]
pub struct Caches {
    levels: [Kept; 3],
    pages: Option<Lines>,
    /// A time after every arrival that the caches remember.
    pub(crate) time: u64,
}

/// Who asks.
#[derive(Clone, Copy)]
pub struct Client {
    pub unit: u32,
    pub workgroup: u64,
    pub now: u64,
}

/// A line that atomics work on.
#[derive(Default)]
struct Contended {
    pipe: Pipe,
    /// The first few workgroups that came.
    visitors: [u64; 4],
    count: usize,
}

pub struct Shared {
    pub levels: Vec<Level>,
    /// The index of L2 in `levels`.
    pub l2: usize,
    pub channels: Channels,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// The most cycles that atomics have spent on one line.
    pub atomic_busy: f64,
    contended: FxHashMap<u64, Contended>,
    sweep_at: usize,
    pages: Lines,
    figures: crate::card::Dram,
    latency: u64,
    /// Cycles of the whole device's memory that one byte of the sample stands for.
    per_byte_read: f64,
    per_byte_written: f64,
    share: f64,
}

impl Shared {
    pub fn new(card: &Card, plan: &Plan, caches: Caches) -> Self {
        let (figures, l1_latency) = (card.memory, card.l1.vector_latency);
        let all = [("mid", card.mid_cache), ("l2", card.l2), ("last", card.last_cache)];
        let present = all.into_iter().filter(|(_, cache)| cache.kib > 0).zip(caches.levels);
        Self {
            levels: present.map(|((name, it), kept)| Level::new(name, it, card, plan, kept)).collect(),
            l2: usize::from(card.mid_cache.kib > 0),
            channels: Channels::default(),
            bytes_read: 0,
            bytes_written: 0,
            atomic_busy: 0.0,
            contended: FxHashMap::default(),
            sweep_at: 1024,
            pages: caches.pages.unwrap_or_else(|| Lines::new(u64::from(figures.translation_reach_mib) << 21)),
            figures,
            latency: figures.latency.saturating_sub(l1_latency).into(),
            per_byte_read: 1.0 / (card.bytes_per_cycle(figures.read_gb_s) * plan.share),
            per_byte_written: 1.0 / (card.bytes_per_cycle(figures.write_gb_s) * plan.share),
            share: plan.share,
        }
    }

    pub fn into_caches(self, time: u64) -> Caches {
        let mut kept = self.levels.into_iter().map(Level::into_kept);
        Caches {
            levels: std::array::from_fn(|_| kept.next().unwrap_or_default()),
            pages: Some(self.pages),
            time,
        }
    }

    /// Whether much of what a sample found in L2 was put there by guesswork.
    pub fn guesses_sharing(&self) -> bool {
        let l2 = &self.levels[self.l2];
        2 * l2.guessed > l2.counts.requests - l2.counts.hits
    }

    /// The longest that a read takes when nothing is busy.
    pub fn unloaded_latency(&self) -> u64 {
        self.latency
    }

    /// Makes the requests of a scattered access quicker to answer. It changes no answer.
    pub fn prefetch(&self, unit: u32, touches: &[Touch]) {
        self.levels[self.l2].prefetch(unit, touches);
    }

    /// When `bytes` reach the CU, asking from level `from` on, less the latency of a hit there.
    pub fn read(&mut self, from: usize, client: Client, touch: &Touch, bytes: u64) -> u64 {
        let Self { levels, channels, pages, figures, .. } = self;
        let (latency, per_byte, bytes_read) = (self.latency, self.per_byte_read, &mut self.bytes_read);
        let mut memory = |bytes: u64| {
            *bytes_read += bytes;
            let served = channels.reserve(client.now, bytes as f64 * per_byte, figures.queueing);
            // Allocations start on pages of their own.
            let page = (touch.region.base >> 12 << 20) + touch.address.wrapping_sub(touch.region.base) / PAGE;
            let (is_mapped, _, filled) = pages.access(page, u64::from(figures.translation_reach_mib) << 20);
            *filled += if is_mapped { 0 } else { PAGE };
            served + latency + if is_mapped { 0 } else { figures.translation_latency.into() }
        };
        read_through(&mut levels[from..], client, touch, bytes, latency, &mut memory)
    }

    /// When L2 takes a store, less its latency. Lines are charged for their write-back when first dirtied.
    pub fn write(&mut self, client: Client, touch: &Touch, mut bytes: u64) -> u64 {
        let mut taken = client.now;
        for (depth, level) in self.levels[self.l2..].iter_mut().enumerate() {
            let line = level.line;
            let answer = level.request(client, touch, bytes);
            taken = taken.max(answer.served.saturating_sub(if depth == 0 { 0 } else { WRITE_BUFFER }));
            if std::mem::replace(&mut answer.line.dirty, true) {
                return taken;
            }
            bytes = line;
        }
        self.bytes_written += bytes;
        let served = self.channels.reserve(client.now, bytes as f64 * self.per_byte_written, 0.0);
        taken.max(served.saturating_sub(WRITE_BUFFER))
    }

    /// As [`Self::read`] from L2, for atomics, which take turns on each line.
    pub fn update(&mut self, client: Client, touch: &Touch, bytes: u64) -> u64 {
        let arrival = self.read(self.l2, client, touch, bytes);
        let taken = self.write(client, touch, 0);
        if self.contended.len() >= self.sweep_at {
            self.contended.retain(|_, line| line.pipe.free() > client.now);
            self.sweep_at = self.sweep_at.max(2 * self.contended.len());
        }
        let line = self.contended.entry(touch.address).or_default();
        // A line that several sampled workgroups want is taken to be wanted by their peers too. In a large
        // allocation, a few may meet by chance.
        let several = if touch.region.size < 1 << 16 { 2 } else { 4 };
        if line.count < several && !line.visitors[..line.count].contains(&client.workgroup) {
            (line.visitors[line.count], line.count) = (client.workgroup, line.count + 1);
        }
        let crowd = if line.count == several { 1.0 / self.share } else { 1.0 };
        line.pipe.reserve(client.now, f64::from(touch.turns) * self.figures.atomic_interval * crowd);
        self.atomic_busy = self.atomic_busy.max(line.pipe.busy);
        arrival.max(taken).max(line.pipe.free() + self.levels[self.l2].latency)
    }
}

fn read_through(
    levels: &mut [Level],
    client: Client,
    touch: &Touch,
    bytes: u64,
    memory_latency: u64,
    memory: &mut impl FnMut(u64) -> u64,
) -> u64 {
    let Some((level, below)) = levels.split_first_mut() else { return memory(bytes) };
    let (line, latency) = (level.line, level.latency);
    let answer = level.request(client, touch, bytes);
    match answer.fate {
        Fate::Present => {}
        Fate::UnderWay => answer.line.arrival = client.now + *answer.miss_cycles,
        Fate::First | Fate::Evicted => {
            answer.line.arrival = read_through(below, client, touch, line, memory_latency, memory);
            *answer.miss_cycles = (answer.line.arrival - client.now).min(memory_latency);
        }
    }
    answer.line.arrival.max(answer.served + latency)
}
