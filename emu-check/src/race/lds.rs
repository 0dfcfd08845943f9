//! The records of a workgroup's LDS.
//!
//! Most accesses come between two barriers with nothing to race with at their addresses. Those are only
//! listed, and the next barrier drops the list; an access that could race with them has them recorded first.

use std::ops::Range;

use emu_mem::{Access, AccessKind, Lanes};

use super::cells::{Cells, Stamp, lane_data};
use super::clock::{Channel, Times};
use super::dword_bits;
use super::order::{Order, Release};
use crate::footprint::{Footprint, extend, overlap};

const MOST_READS: usize = 4096;
const MOST_STORES: usize = 256;

pub(super) struct LdsShadow {
    pub cells: Cells,
    /// The listed loads and atomics.
    reads: Vec<(Stamp, Footprint)>,
    stores: Vec<Store>,
    /// For each [`AccessKind`], where the accesses lie that no barrier has settled.
    extents: [Range<usize>; 3],
    /// A bit for each dword that such a store may have reached.
    stored: Vec<u64>,
}

struct Store {
    stamp: Stamp,
    footprint: Footprint,
    data_offset: usize,
    data: [Lanes; 4],
}

impl Default for LdsShadow {
    fn default() -> Self {
        let (reads, stores, extents, stored) = Default::default();
        Self { cells: Cells::new(0), reads, stores, extents, stored }
    }
}

impl LdsShadow {
    /// Another workgroup's records can stay, since their stamps name it.
    pub fn reset(&mut self, size: usize) {
        if self.cells.size() != size {
            self.cells = Cells::new(size);
            self.stored.resize(size.div_ceil(256), 0);
        }
        self.cells.forget_releases();
        self.reads.clear();
        self.stores.clear();
        self.settle();
    }

    fn settle(&mut self) {
        self.extents = Default::default();
        self.stored.fill(0);
    }

    /// Lists an access and returns true, if it `may_wait` and can race with nothing so far. Otherwise makes
    /// the cells ready for it.
    #[inline(always)]
    pub fn defer(
        &mut self,
        stamp: Stamp,
        access: &Access,
        footprint: &Footprint,
        may_wait: bool,
        settled: &[Times],
    ) -> bool {
        let kind = stamp.kind();
        let meets =
            |other: AccessKind| other != kind && overlap(&self.extents[other as usize], &footprint.extent);
        let meets_reads = meets(AccessKind::Load) || meets(AccessKind::Atomic);
        let meets_stores =
            meets(AccessKind::Store) || (kind == AccessKind::Store && self.mark_stored(footprint));
        extend(&mut self.extents[kind as usize], &footprint.extent);
        if meets_reads || meets_stores {
            self.record(meets_reads, meets_stores, settled);
            return false;
        }
        match kind {
            AccessKind::Store if may_wait && self.stores.len() < MOST_STORES => {
                let (data_offset, data) = (access.request.data_offset.into(), access.data);
                self.stores.push(Store { stamp, footprint: footprint.clone(), data_offset, data });
            }
            AccessKind::Load | AccessKind::Atomic if may_wait && self.reads.len() < MOST_READS => {
                self.reads.push((stamp, footprint.clone()))
            }
            _ => return false,
        }
        true
    }

    /// Returns whether any of the dwords was marked before.
    fn mark_stored(&mut self, footprint: &Footprint) -> bool {
        let Footprint { mask, width, ref extent, .. } = *footprint;
        let mut marks = [0; 256];
        let mut mark = |bytes| dword_bits(bytes).for_each(|(word, bits)| marks[word % 256] |= bits);
        if extent.len() <= mask.count_ones() as usize * width {
            mark(extent.clone());
        } else {
            footprint.lanes().for_each(|(_, offset)| mark(offset..offset + width));
        }
        dword_bits(extent.clone()).fold(false, |any, (word, _)| {
            let (before, new) = (self.stored[word], marks[word % 256]);
            self.stored[word] |= new;
            any || before & new != 0
        })
    }

    /// Moves listed accesses into the cells.
    fn record(&mut self, reads: bool, stores: bool, settled: &[Times]) {
        let knows = &Release::default();
        let order = Order { settled, fresh: settled, knows, is_lds: true, allows_equal_writes: false };
        if reads {
            for (stamp, footprint) in self.reads.drain(..) {
                for (lane, offset) in footprint.lanes() {
                    self.cells.read(offset, footprint.width, stamp.in_lane(lane), &order);
                }
            }
        }
        if stores {
            for Store { stamp, footprint, data_offset, data } in &self.stores {
                for (lane, offset) in footprint.lanes() {
                    let data = lane_data(data, lane, *data_offset);
                    self.cells.write(offset, footprint.width, data, stamp.in_lane(lane), &order);
                }
            }
            self.stores.clear();
        }
    }

    /// `now` gives each wave's time.
    pub fn barrier(&mut self, settled: &[Times], now: impl Fn(usize) -> u32) {
        let is_idle = |wave: usize| {
            [Channel::Lds, Channel::Direct].iter().all(|&it| settled[wave][it as usize] > now(wave))
        };
        if (0..settled.len()).all(is_idle) {
            self.settle();
        }
        let is_open = |stamp: Stamp| stamp.time() >= settled[stamp.wave()][stamp.channel()];
        self.reads.retain(|&(stamp, _)| is_open(stamp));
        self.stores.retain(|store| is_open(store.stamp));
    }
}
