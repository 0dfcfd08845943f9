//! What the workgroups outside a sample do to a cache that they share with it.
//!
//! A sampled miss stands for many, unless workgroups share the line, when another has probably fetched it.
//! The span of addresses that the sample covers in an allocation tells which: the device cannot miss on
//! more bytes than lie in it. A line that the sample comes back to a period later is shared as it was before.

use super::extent::{Cell, Cover, Extent};
use super::footprint::{Region, Sliver, Touch};
use super::halo::{Place, Windows};
use super::lines::Line;
use crate::Plan;
use crate::card::Cache;

/// What becomes of a request for a line that the sample itself has not fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// No workgroup of this launch has asked for it before.
    First,
    /// One has, but it has been evicted since.
    Evicted,
    /// Another workgroup is fetching it, so it costs latency but no bandwidth.
    UnderWay,
    Present,
}

impl Fate {
    pub fn is_miss(self) -> bool {
        matches!(self, Self::First | Self::Evicted)
    }
}

/// The sample's requests to one allocation.
struct Track {
    region: Region,
    /// Since the launch began; in this window, and in the last one too; and by the latest workgroup.
    total: Cover,
    current: Cover,
    recent: Cover,
    own: Cover,
    workgroup: u64,
    /// Whether more than one workgroup has used it.
    is_common: bool,
    /// Whether its extent has outrun the grid, as when the launch sweeps it again and again.
    is_swept_often: bool,
    /// The widest that `own` has been.
    spread: u64,
    /// Device-wide bytes: asked for in the two windows and in all, taken as first touches, and swept but
    /// not yet missed.
    demand: [f64; 2],
    asked: f64,
    first_touched: f64,
    swept: f64,
    /// Turns a probability into a repeatable sequence.
    chance: f64,
    windows: Windows,
    /// The slivers that were new to the sample, by half, and the bytes of all slivers less those of their misses.
    halves: [u64; 2],
    sliver_bytes: i64,
}

pub struct Peers {
    tracks: Vec<Track>,
    capacity: f64,
    line: u64,
    /// The device-wide bytes that one sampled request stands for.
    weight: f64,
    /// How many times faster than the real dispatcher the sample moves through the grid.
    pace: f64,
    /// How far beyond the sample's extent the others reach, as a share of it.
    margin: f64,
    window: f64,
    /// The device-wide bytes of all misses.
    missed: f64,
    workgroups: f64,
    period: Option<u64>,
    /// Whether enough workgroups run at once for a hole between them to mean something.
    sees_holes: bool,
    /// Whether this is where the slivers of neighbouring workgroups meet.
    joins_slivers: bool,
    /// Whether other dies use it too. They keep in step, so each waits for what any fetches.
    serves_dies: bool,
}

impl Peers {
    /// `resident` is the number of sampled workgroups that run at once.
    pub fn new(cache: &Cache, is_l2: bool, weight: f64, plan: &Plan, resident: u64) -> Self {
        let (pace, line) = (plan.pace, u64::from(cache.line));
        Self {
            tracks: Vec::new(),
            capacity: f64::from(cache.kib) * 1024.0,
            line,
            weight: line as f64 * weight * pace,
            pace,
            margin: 1.0 / resident.saturating_sub(1).max(1) as f64,
            window: 0.0,
            missed: 0.0,
            workgroups: plan.workgroups as f64,
            period: plan.period,
            sees_holes: resident >= 4,
            serves_dies: cache.copies < plan.real.dies,
            joins_slivers: is_l2 && cache.copies == 1 && line == 128,
        }
    }

    fn advance_window(&mut self) {
        self.window += self.weight;
        if self.window > (self.capacity * self.pace / 4.0).max(256.0 * self.weight) {
            self.window = 0.0;
            for track in &mut self.tracks {
                (track.recent, track.current, track.demand) =
                    (track.current, Cover::EMPTY, [track.demand[1], 0.0]);
            }
        }
    }

    /// Notes a sliver of a line that the sample has fetched itself.
    pub fn note_hit(&mut self, region: Region, sliver: Sliver) {
        let track = self.tracks.iter_mut().find(|track| track.region == region);
        track.into_iter().for_each(|track| track.sliver_bytes += i64::from(sliver.bytes));
    }

    /// The line lasts in the cache until `lifetime` more bytes have come in.
    pub fn fate(&mut self, touch: &Touch, workgroup: u64, lifetime: u64, line: &mut Line) -> Fate {
        self.advance_window();
        let index = self.tracks.iter().position(|track| track.region == touch.region).unwrap_or_else(|| {
            self.tracks.push(Track::new(touch.region, workgroup));
            self.tracks.len() - 1
        });
        let (extent, track) =
            (Extent::of(touch.address & !(self.line - 1), self.line), &mut self.tracks[index]);
        let is_frontier = track.extend(extent, workgroup, self.sees_holes);
        track.demand[1] += self.weight;
        track.asked += self.weight;
        let distance = u64::from((workgroup as u32).wrapping_sub(line.asker));
        let place = match line.fate {
            Some(_) if distance == 0 => Place::Behind,
            None if track.region != Region::SCRATCH => {
                track.windows.add(workgroup, extent, track.total.bytes() as f64 / self.weight)
            }
            _ => Place::Elsewhere,
        };
        let is_repeat =
            |_: &Fate| self.period.is_some_and(|period| distance > 0 && distance.is_multiple_of(period));
        let fate = match line.fate.filter(is_repeat) {
            // The launch has come round, and shares the line as it did before.
            Some(earlier) => {
                track.swept = (track.swept - self.weight).max(0.0);
                if earlier.is_miss() { Fate::Evicted } else { Fate::Present }
            }
            // A sample that skips workgroups knows their shares too roughly.
            None if place == Place::Halo && self.pace == 1.0 => Fate::Present,
            // No one else can have brought it back.
            None if place == Place::Behind && track.is_private(self.weight) => Fate::Evicted,
            None if self.joins_slivers && track.is_neighbours(touch) => Fate::UnderWay,
            None => self.guess(index, touch, is_frontier, lifetime),
        };
        self.missed += if fate.is_miss() { self.weight } else { 0.0 };
        (line.asker, line.fate) = (workgroup as u32, Some(fate));
        fate
    }

    fn guess(&mut self, index: usize, touch: &Touch, is_frontier: bool, lifetime: u64) -> Fate {
        let (weight, track) = (self.weight, &mut self.tracks[index]);
        let (size, total) = (track.region.size as f64, track.total.bytes() as f64);
        let (recent, workgroup) = (track.recent.bytes() as f64, track.workgroup);
        track.is_swept_often |= total / size > 0.25 + 2.0 * workgroup as f64 / self.workgroups;
        let reach = if track.is_common { size.min(total + recent * self.margin) } else { size };
        if track.first_touched + weight <= reach.max(weight) || track.region == Region::SCRATCH {
            track.first_touched += weight;
            track.swept -= weight;
            return Fate::First;
        } else if is_frontier {
            return Fate::UnderWay;
        }
        if touch.sliver.is_some() && track.asked <= 2.0 * size {
            return Fate::Present;
        }
        // A sample that skips ahead sees a repeated sweep as narrow visits all over one extent.
        let is_advancing = !track.is_swept_often;
        let is_blurred = self.pace > 2.0 && !is_advancing && 16 * track.spread < track.total.bytes();
        if track.swept >= weight || is_blurred {
            // The launch has come round to where it was before.
            track.swept = (track.swept - weight).max(0.0);
            let footprint: u64 = self.tracks.iter().map(|track| track.total.bytes()).sum();
            return if footprint <= lifetime { Fate::Present } else { Fate::Evicted };
        }
        // Resident workgroups share this stretch, and it holds its share of the cache.
        let active =
            (recent / if is_advancing { self.pace } else { 1.0 }).max((track.spread as f64).min(recent));
        let demand = |track: &Track| track.demand[0] + track.demand[1];
        let others = self.tracks.iter().map(|it| it.total.bytes() as f64).sum::<f64>() - total;
        let share = demand(&self.tracks[index]) / self.tracks.iter().map(demand).sum::<f64>();
        let room = (self.capacity * share).max(self.capacity - others);
        let track = &mut self.tracks[index];
        // The sample's own lines are part of that share, and this one is not among them.
        let lasting = (self.capacity * self.pace / self.missed).min(1.0);
        let held = (room / active).min(1.0);
        let own = (track.asked / weight * self.line as f64 * lasting / active).min(0.9 * held);
        track.chance += (held - own) / (1.0 - own);
        if track.chance < 1.0 {
            return Fate::Evicted;
        }
        track.chance -= 1.0;
        if self.serves_dies { Fate::UnderWay } else { Fate::Present }
    }
}

impl Track {
    fn new(region: Region, workgroup: u64) -> Self {
        Self {
            region,
            total: Cover::EMPTY,
            current: Cover::EMPTY,
            recent: Cover::EMPTY,
            own: Cover::EMPTY,
            workgroup,
            is_common: false,
            is_swept_often: false,
            spread: 0,
            demand: [0.0; 2],
            asked: 0.0,
            first_touched: 0.0,
            swept: 0.0,
            chance: 0.0,
            windows: Windows::default(),
            halves: [0; 2],
            sliver_bytes: 0,
        }
    }

    /// Whether each line has been one workgroup's alone, nearly.
    fn is_private(&self, weight: f64) -> bool {
        self.windows.lines() as f64 * weight <= 1.05 * self.first_touched
    }

    /// Whether a line is a neighbour's to fetch. Tiles narrower than a line share it, however far apart their
    /// rows lie. That is so if lines are first met in either half, and then they cost only the bytes used.
    fn is_neighbours(&mut self, touch: &Touch) -> bool {
        let Some(sliver) = touch.sliver else { return false };
        self.halves[usize::from(sliver.is_in_upper_half)] += 1;
        self.sliver_bytes += i64::from(sliver.bytes);
        let [lower, upper] = self.halves;
        let is_neighbours = self.sliver_bytes <= 0 && 4 * lower.min(upper) > lower.max(upper);
        self.sliver_bytes = (self.sliver_bytes - if is_neighbours { 0 } else { 128 }).max(-128);
        is_neighbours
    }

    /// Takes in a line. Returns whether it lies beyond all that went before.
    fn extend(&mut self, line: Extent, workgroup: u64, sees_holes: bool) -> bool {
        if std::mem::replace(&mut self.workgroup, workgroup) != workgroup {
            (self.is_common, self.own) = (true, Cover::EMPTY);
        }
        let cell = if sees_holes { Cell::of(line, self.region) } else { Cell::default() };
        self.own.add(line, cell);
        self.spread = self.spread.max(self.own.bytes());
        self.current.add(line, cell);
        self.swept += self.recent.add(line, cell) as f64;
        self.total.add(line, cell) > 0
    }
}
