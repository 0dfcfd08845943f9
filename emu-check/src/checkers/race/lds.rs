//! The records of a workgroup's LDS.
//!
//! Most accesses come between two barriers with nothing to race with at their addresses. Those are only
//! listed, and the next barrier drops the list. Their extents tell that, or else the waves that have reached each
//! dword. An access that could race with them has them recorded first.

use std::ops::Range;

use emu_mem::{Access, AccessKind, Lanes, active_lanes};

use super::clock::{Channel, Times};
use super::order::{Order, Release};
use super::page::{PAGE, Page, Visit};
use super::role::Role;
use super::stamp::Stamp;
use crate::common::pieces::{Piece, Pieces, by_page, extent, inside, overlap};

const MOST_READS: usize = 4096;
const MOST_STORES: usize = 256;

#[derive(Default)]
pub(super) struct LdsRecords {
    pages: Vec<Page>,
    /// The listed loads and atomics.
    reads: Vec<Listed>,
    stores: Vec<Listed>,
    /// What the listed stores stored.
    data: Vec<u8>,
    /// For each [`AccessKind`], where the accesses lie that no barrier has settled.
    extents: [Range<u64>; 3],
    /// Whether any of those is in the pages, and so not in the lists.
    has_recorded: bool,
    /// A bit for each wave that made them.
    waves: u32,
    /// For each dword, the union of the [marks](Listed::mark) of so many of the listed reads and stores.
    users: Vec<u16>,
    marked: [usize; 2],
}

struct Listed {
    stamp: Stamp,
    mask: u64,
    /// Where a store's bytes begin in [`LdsRecords::data`].
    data: usize,
    offsets: Lanes,
}

impl Listed {
    /// A bit for loads and one for atomics, which stores have both of; the wave's number; and its complement.
    fn mark(&self) -> u16 {
        let kind = match self.stamp.role() {
            Role::Load => 1,
            Role::Store => 3,
            _ => 2,
        };
        let wave = self.stamp.wave() as u16;
        kind | wave << 2 | (!wave & 31) << 7
    }

    /// Whether some marks hold a store, or a load and an atomic, and two waves.
    #[inline(always)]
    fn is_clash(union: u16) -> bool {
        (union & 3 == 3) & (union >> 2 & union >> 7 & 31 != 0)
    }

    /// Adds its mark to its dwords. Returns whether two waves may race at any.
    fn clashes(&self, users: &mut [u16]) -> bool {
        let (mark, width, mut clash) = (self.mark(), self.stamp.width() as u32, false);
        let mut visit = |start: u32, bytes: u32| {
            for union in &mut users[start as usize / 4..(start + bytes).div_ceil(4) as usize] {
                *union |= mark;
                clash |= Self::is_clash(*union);
            }
        };
        let lanes = &self.offsets[..self.mask.count_ones() as usize];
        let odd = || lanes.iter().zip(&lanes[1..]).fold(0, |odd, (a, b)| odd | b.wrapping_sub(*a) ^ width);
        if self.mask.trailing_ones() as usize == lanes.len() && odd() == 0 {
            visit(lanes[0], lanes.len() as u32 * width);
        } else if width == 4 && self.offsets.iter().fold(0, |bits, offset| bits | offset) % 4 == 0 {
            for lane in active_lanes(self.mask) {
                let union = &mut users[self.offsets[lane] as usize / 4];
                *union |= mark;
                clash |= Self::is_clash(*union);
            }
        } else {
            active_lanes(self.mask).for_each(|lane| visit(self.offsets[lane], width));
        }
        clash
    }
}

/// Adds the bytes that an access stores, a lane after another.
#[inline(always)]
pub(super) fn append_data(access: &Access, bytes: &mut Vec<u8>) {
    let (first, width) = (usize::from(access.request.data_offset), usize::from(access.request.width));
    let (lanes, start) = (64 - access.request.mask.leading_zeros() as usize, bytes.len());
    if width == 4 && first % 4 == 0 {
        return bytes.extend_from_slice(bytemuck::cast_slice(&access.data[first / 4][..lanes]));
    }
    bytes.resize(start + lanes * width, 0);
    let elements = bytes[start..].chunks_exact_mut(width).enumerate();
    if width % 4 == 0 && first % 4 == 0 {
        for (lane, element) in elements {
            for (dword, row) in element.as_chunks_mut::<4>().0.iter_mut().zip(&access.data[first / 4..]) {
                *dword = row[lane].to_le_bytes();
            }
        }
    } else {
        for (lane, element) in elements {
            for (at, byte) in (first..).zip(element) {
                *byte = (access.data[at / 4 % 4][lane] >> (8 * (at % 4))) as u8;
            }
        }
    }
}

/// Records the part of a piece that lies in the `number`th page. `data` is as [`append_data`] gives it.
#[inline(always)]
pub(super) fn record_part(
    page: &mut Page,
    (number, bytes): (u64, Range<usize>),
    piece: &Piece,
    stamp: Stamp,
    data: &[u8],
    visit: &mut Visit<'_>,
) {
    let (base, stamp) = (number * PAGE as u64, stamp.starting(piece.lane, piece.bytes.start));
    if stamp.role() == Role::Store {
        let first = piece.lane * stamp.width() + (base + bytes.start as u64 - piece.bytes.start) as usize;
        page.write(base, bytes.clone(), &data[first..first + bytes.len()], stamp, visit);
    } else {
        page.read(base, bytes, stamp, visit);
    }
}

#[inline(always)]
fn record(pages: &mut [Page], pieces: Pieces<'_>, stamp: Stamp, data: &[u8], visit: &mut Visit<'_>) {
    for piece in pieces {
        for part in by_page::<PAGE>(piece.bytes.clone()) {
            record_part(&mut pages[part.0 as usize], part, &piece, stamp, data, visit);
        }
    }
}

impl LdsRecords {
    /// Another workgroup's records can stay, since their stamps name it.
    pub fn reset(&mut self, size: usize) {
        self.pages.resize_with(size.div_ceil(PAGE), Page::new);
        self.users.resize(self.pages.len() * PAGE / 4, 0);
        self.pages.iter_mut().for_each(Page::forget_releases);
        self.settle();
    }

    fn settle(&mut self) {
        if std::mem::take(&mut self.marked) != [0; 2] {
            for bytes in &self.extents {
                self.users[bytes.start as usize / 4..bytes.end.div_ceil(4) as usize].fill(0);
            }
        }
        (self.extents, self.has_recorded, self.waves) = Default::default();
        self.reads.clear();
        self.stores.clear();
        self.data.clear();
    }

    #[inline(always)]
    pub fn record(&mut self, pieces: Pieces<'_>, stamp: Stamp, data: &[u8], visit: &mut Visit<'_>) {
        record(&mut self.pages, pieces, stamp, data, visit);
    }

    /// Lists an access and returns true, if it `may_wait` and can race with nothing so far. Otherwise makes
    /// the pages ready for it.
    #[inline(always)]
    pub fn defer(&mut self, stamp: Stamp, access: &Access, may_wait: bool, settled: &[Times]) -> bool {
        let (bytes, mask) = (extent(access), inside(access));
        let kind = match stamp.role() {
            Role::Load => AccessKind::Load,
            Role::Store => AccessKind::Store,
            _ => AccessKind::Atomic,
        };
        let meets = |other: AccessKind| {
            (other != kind || kind == AccessKind::Store) && overlap(&self.extents[other as usize], &bytes)
        };
        let may_race = meets(AccessKind::Load) || meets(AccessKind::Atomic) || meets(AccessKind::Store);
        let known = &mut self.extents[kind as usize];
        *known =
            if known.is_empty() { bytes } else { known.start.min(bytes.start)..known.end.max(bytes.end) };
        self.waves |= 1 << stamp.wave();
        let is_store = kind == AccessKind::Store;
        let (list, most) =
            if is_store { (&mut self.stores, MOST_STORES) } else { (&mut self.reads, MOST_READS) };
        if may_wait && list.len() < most && !(may_race && self.has_recorded) {
            let offsets = Lanes::from_fn(|lane| access.request.addresses[lane] as u32);
            list.push(Listed { stamp, mask, data: self.data.len(), offsets });
            if !may_race || self.waves.is_power_of_two() || !self.lists_clash() {
                if is_store {
                    append_data(access, &mut self.data);
                }
                return true;
            }
            if is_store { &mut self.stores } else { &mut self.reads }.pop();
        }
        self.has_recorded = true;
        if may_race {
            self.record_listed(true, settled);
        }
        false
    }

    /// Whether the latest listed access may race with another.
    #[inline(never)]
    fn lists_clash(&mut self) -> bool {
        let marked = std::mem::replace(&mut self.marked, [self.reads.len(), self.stores.len()]);
        let mut unmarked = self.reads[marked[0]..].iter().chain(&self.stores[marked[1]..]);
        unmarked.any(|listed| listed.clashes(&mut self.users))
    }

    /// Moves the listed stores into the pages, and perhaps then the reads. They race with nothing.
    #[inline(never)]
    fn record_listed(&mut self, reads: bool, settled: &[Times]) {
        let knows = &Release::default();
        let order = Order {
            settled,
            fresh: settled,
            knows,
            is_lds: true,
            allows_equal_writes: false,
            are_stores_marked: false,
        };
        let mut visit = Visit { order, release: None, found: None, conflict: None };
        let lists = [(true, &mut self.stores), (reads, &mut self.reads)];
        for listed in lists.into_iter().filter(|(wanted, _)| *wanted).flat_map(|(_, list)| list.drain(..)) {
            let addresses = listed.offsets.map(u64::from);
            let pieces = Pieces::new(&addresses, listed.mask, listed.stamp.width() as u64);
            record(
                &mut self.pages,
                pieces,
                listed.stamp,
                self.data.get(listed.data..).unwrap_or(&[]),
                &mut visit,
            );
        }
        self.data.clear();
    }

    /// `now` gives each wave's time.
    pub fn barrier(&mut self, settled: &[Times], now: impl Fn(usize) -> u32) {
        let is_idle = |wave: usize| {
            [Channel::Lds, Channel::Direct].iter().all(|&it| settled[wave][it as usize] > now(wave))
        };
        if (0..settled.len()).all(is_idle) {
            return self.settle();
        }
        let is_open = |Listed { stamp, .. }: &Listed| stamp.time() >= settled[stamp.wave()][stamp.channel()];
        self.reads.retain(is_open);
        // The list of stores must empty now and then, or their data would pile up.
        self.stores.retain(is_open);
        self.has_recorded = true;
        self.record_listed(false, settled);
    }
}
