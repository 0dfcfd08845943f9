//! What patterns of addresses cost. An instruction usually repeats its own, only somewhere else in memory.

use emu_mem::{MAX_LANES, Request, Space};

use super::footprint::Sliver;

const SLOTS: usize = 512;

/// A line that a pattern asks for; see [`super::Touch`].
#[derive(Clone, Copy)]
pub struct Piece {
    pub offset: u64,
    pub turns: u32,
    pub sliver: Option<Sliver>,
}

pub struct Pattern {
    /// The instruction's address, its lanes, their width, and whether they reach LDS.
    key: (u64, u64, u8, bool),
    /// Their addresses, from an aligned base.
    offsets: [u64; MAX_LANES],
    pub cycles: u32,
    pub conflicts: u32,
    pub pieces: Vec<Piece>,
}

/// A direct-mapped cache of them.
pub struct Patterns(Vec<Option<Box<Pattern>>>);

impl Default for Patterns {
    fn default() -> Self {
        Self((0..SLOTS).map(|_| None).collect())
    }
}

impl Patterns {
    /// The pattern of a request whose addresses are moved by `shift`, and the base that it counts from. Costs
    /// must repeat every `period` bytes, a power of two. `work_out` gets a new pattern and the base.
    #[inline]
    pub fn find(
        &mut self,
        pc: u64,
        request: &Request,
        shift: u64,
        period: u64,
        work_out: impl FnOnce(&mut Pattern, u64),
    ) -> (&Pattern, u64) {
        let first = request.addresses[request.mask.trailing_zeros() as usize % MAX_LANES].wrapping_add(shift);
        let (base, key) =
            (first & !(period - 1), (pc, request.mask, request.width, request.space == Space::Lds));
        let mix = (pc ^ (first - base) << 16 ^ u64::from(request.data_offset) << 24)
            .wrapping_add(request.mask >> 1);
        let slot = &mut self.0[(super::scatter(mix ^ mix >> 32) * SLOTS as f64) as usize];
        let pattern = slot.get_or_insert_with(|| {
            let (key, offsets) = Default::default();
            Box::new(Pattern {
                key,
                offsets: [offsets; MAX_LANES],
                cycles: 0,
                conflicts: 0,
                pieces: Vec::new(),
            })
        });
        let mut difference = 0;
        for (known, address) in pattern.offsets.iter_mut().zip(&request.addresses) {
            let offset = address.wrapping_add(shift.wrapping_sub(base));
            difference |= std::mem::replace(known, offset) ^ offset;
        }
        if std::mem::replace(&mut pattern.key, key) != key || difference != 0 {
            pattern.pieces.clear();
            work_out(pattern, base);
        }
        (pattern, base)
    }
}
