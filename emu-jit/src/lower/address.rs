//! From guest addresses to host pointers. No pointer comes without the guard that checks it.

use std::mem::offset_of;
use std::ops::Range;

use emu_mem::Space;
use rustc_hash::FxHashMap;

use super::Builder;
use crate::ir::{Binary, Condition, Count, Graph, Op, PROLOGUE, Relation, STRIPS, Shift, Test, Value};
use crate::layout::{Reason, Site, Window, field};

const SIGN: u32 = 1 << 31;

/// The addresses of an access, short of its immediate.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub space: Space,
    pub writes: bool,
    /// A scalar that is added to all lanes, or none.
    pub base: Value,
    /// Each lane's low and high dword, or none.
    pub low: Value,
    pub high: Value,
    /// The distance between neighbouring lanes that is guessed, if one is.
    pub stride: Option<u8>,
}

/// Accesses at one [`Address`], which share a guard. It covers all that any of them reaches.
#[derive(Clone, Copy)]
pub(super) struct Group {
    /// With a stride, the host's address for the strip's first lane. Otherwise, what `offsets` are added to.
    pub pointer: Value,
    /// Signed.
    pub offsets: Value,
    pub guard: Value,
    /// The guest address that `low` is added to.
    pub base: Value,
    /// The offset of the first access.
    pub anchor: i32,
    /// Its site, or else its range in LDS or scratch.
    pub index: u32,
}

#[derive(Default)]
pub(super) struct Groups {
    known: FxHashMap<Address, Group>,
    /// What [`Builder::first_of`] has found.
    firsts: FxHashMap<(Value, u8), Value>,
    /// The bytes that each group in LDS or scratch reaches.
    local: Vec<Range<i32>>,
    /// The spaces that the run has stored to.
    pub stored: Vec<Space>,
    pub has_loaded: bool,
    /// Whether it has a load that other threads' loads must see in order.
    pub is_ordered: bool,
}

impl Groups {
    /// Fills in the constants that depend on what groups reach.
    pub fn settle(&self, graph: &mut Graph) {
        for node in &mut graph.nodes {
            if let Op::Later(number) = node.op {
                let bytes = &self.local[number as usize / 2];
                node.op =
                    Op::Constant([bytes.start, bytes.end - bytes.start - 1][number as usize % 2] as u64);
            }
        }
    }
}

impl Builder<'_, '_> {
    /// The group of an access whose first byte is at `offset`. It must then be told what it is to cover.
    pub(super) fn group(&mut self, address: Address, offset: i32) -> Group {
        if let Some(&group) = self.groups.known.get(&address) {
            return group;
        }
        let group = match address.space {
            Space::Global => self.global_group(address, offset),
            _ => self.local_group(address, offset),
        };
        *self.groups.known.entry(address).or_insert(group)
    }

    pub(super) fn cover(&mut self, space: Space, group: Group, bytes: Range<i32>) {
        let covered = match space {
            Space::Global => &mut self.context.tables.sites[group.index as usize].bytes,
            _ => &mut self.groups.local[group.index as usize],
        };
        *covered = covered.start.min(bytes.start)..covered.end.max(bytes.end);
    }

    /// Where the strip's first lane would be, as a scalar, given that lanes are `stride` apart.
    ///
    /// Addresses mostly come from one index, by shifts and by adding what is the same in all lanes. They then share
    /// that index's guard.
    fn first_of(&mut self, offsets: Value, stride: u8) -> Value {
        if let Some(&first) = self.groups.firsts.get(&(offsets, stride)) {
            return first;
        }
        let first = match self.g.parts(offsets) {
            _ if stride > 0 && offsets == self.lane_numbers(stride.into()) => {
                let lane = self.g.add_from(STRIPS, Op::Lane, &[]);
                self.g.wide_with(Binary::Mul, lane, stride.into())
            }
            (Op::Vector(op @ (Binary::Add | Binary::Sub)), [a, b, _]) if self.g.is_uniform(b) => {
                let (a, b) = (self.first_of(a, stride), self.first_of(b, 0));
                self.g.scalar(op, false, a, b)
            }
            (Op::Vector(Binary::Add), [a, b, _]) if self.g.is_uniform(a) => {
                let (a, b) = (self.first_of(a, 0), self.first_of(b, stride));
                self.g.scalar(Binary::Add, false, a, b)
            }
            (Op::ShiftBy(Shift::Left, count), [a, ..])
                if u32::from(stride).trailing_zeros() >= count.into() =>
            {
                let a = self.first_of(a, stride.unbounded_shr(count.into()));
                let count = self.g.constant(count.into());
                self.g.scalar(Binary::Shift(Shift::Left), false, a, count)
            }
            _ => self.guarded_first_of(offsets, stride),
        };
        *self.groups.firsts.entry((offsets, stride)).or_insert(first)
    }

    fn guarded_first_of(&mut self, offsets: Value, stride: u8) -> Value {
        let ramp =
            if stride == 0 { self.g.lanes(0) } else { self.g.add(Op::Ramp { step: stride.into() }, &[]) };
        let (levelled, mut lane) = (self.g.vector(Binary::Sub, offsets, ramp), self.g.constant(0));
        match (self.g.parts(levelled), self.g.known_lanes(levelled)) {
            (_, Some(known)) => return self.g.constant(known.into()),
            ((Op::Splat, [scalar, ..]), _) => return self.g.low(scalar),
            _ if self.g[levelled].stage == PROLOGUE => return self.g.add(Op::Extract, &[levelled, lane]),
            _ if self.is_full => {}
            _ => {
                let active = self.strip_bits(self.exec);
                lane = self.g.add(Op::Count { of: Count::TrailingZeros, is_wide: true }, &[active]);
            }
        }
        let first = self.g.add(Op::Extract, &[levelled, lane]);
        let everywhere = self.g.splat(first);
        let is_level = self.g.compare(Relation::Equal, levelled, everywhere);
        self.guard_lanes(is_level, Reason::Addresses { index: self.index as u32 }, &[]);
        first
    }

    /// Checks that `offsets - start` is below `count`. Returns the guard, and signed offsets from `start + 2³¹`.
    fn scattered(
        &mut self,
        offsets: Value,
        [start, count]: [Value; 2],
        reason: Reason,
        report: &[Value],
    ) -> (Value, Value) {
        let [start, count] = [start, count].map(|scalar| {
            let centred = self.g.wide_with(Binary::Xor, scalar, SIGN.into());
            self.g.splat(centred)
        });
        let centred = self.g.vector(Binary::Sub, offsets, start);
        let is_inside = self.g.add(Op::Compare(Relation::Less), &[centred, count]);
        (self.guard_lanes(is_inside, reason, report), centred)
    }

    /// In LDS or scratch, where addresses wrap at 32 bits.
    fn local_group(&mut self, address: Address, anchor: i32) -> Group {
        let (index, zero) = (self.groups.local.len() as u32, self.g.constant(0));
        self.groups.local.push(anchor..anchor + 1);
        let [start, last] = [0, 1].map(|which| self.g.add(Op::Later(2 * index + which), &[]));
        let fields = if address.space == Space::Lds {
            [field!(lds), field!(lds_bytes)]
        } else {
            [field!(scratch), field!(scratch_bytes)]
        };
        let [host, size] = fields.map(|field| self.g.add(Op::ReadScalar(field), &[]));
        let (origin, count) = (self.g.wide(Binary::Sub, host, start), self.g.wide(Binary::Sub, size, last));
        let reason = Reason::Addresses { index: self.index as u32 };
        let (guard, offsets, distance) = match address.stride {
            Some(stride) => {
                let first = self.first_of(address.low, stride);
                let lowest = self.g.scalar(Binary::Add, false, first, start);
                let condition = Condition::Scalars { test: Test::Less, is_wide: true };
                (self.guard(condition, &[lowest, count], reason), Value::NONE, lowest)
            }
            None => {
                let range = [
                    self.g.wide(Binary::Sub, zero, start),
                    self.g.choose_by(Test::NotLess, true, count, zero),
                ];
                let (guard, offsets) = self.scattered(address.low, range, reason, &[]);
                (guard, offsets, self.g.constant(SIGN.into()))
            }
        };
        Group {
            pointer: self.g.wide(Binary::Add, origin, distance),
            offsets,
            guard,
            base: zero,
            anchor,
            index,
        }
    }

    fn global_group(&mut self, address: Address, anchor: i32) -> Group {
        let (sites, windows) =
            (&mut self.context.tables.sites, self.g.add(Op::ReadScalar(field!(windows)), &[]));
        let site = sites.len();
        sites.push(Site { bytes: anchor..anchor + 1, used: anchor, writes: address.writes });
        let fields = [
            offset_of!(Window, first),
            offset_of!(Window, count),
            offset_of!(Window, host),
            offset_of!(Window, segment),
        ];
        let [first, count, host, segment] = fields.map(|field| {
            self.g
                .add(Op::Fetch { offset: (site * size_of::<Window>() + field) as i32, bytes: 8 }, &[windows])
        });
        let base = if address.base == Value::NONE { segment } else { address.base };
        let report = [base, address.low, address.high];
        let vectors = report[1..].iter().filter(|&&it| it != Value::NONE).count() as u8;
        let reason = Reason::Window { index: self.index as u32, site: site as u32, vectors };
        if address.high != Value::NONE {
            let high = self.g.high(segment);
            let high = self.g.splat(high);
            let is_same = self.g.compare(Relation::Equal, address.high, high);
            self.guard_lanes(is_same, reason, &report);
        }

        let (mut distance, zero) = (self.g.wide(Binary::Sub, base, first), self.g.constant(0));
        let (guard, offsets) = match address.stride {
            Some(stride) => {
                if address.low != Value::NONE {
                    let lowest = self.first_of(address.low, stride);
                    if stride != 0 {
                        let limit =
                            self.g.constant((1 << 32) - u64::from(stride) * (self.g.shape.lanes as u64 - 1));
                        let does_not_wrap = Condition::Scalars { test: Test::Below, is_wide: false };
                        self.guard(
                            does_not_wrap,
                            &[lowest, limit],
                            Reason::Addresses { index: self.index as u32 },
                        );
                    }
                    distance = self.g.wide(Binary::Add, distance, lowest);
                }
                let is_inside = Condition::Scalars { test: Test::Below, is_wide: true };
                (self.guard(is_inside, &[&[distance, count][..], &report].concat(), reason), Value::NONE)
            }
            None => {
                // The offsets that lie inside, if there are any. A narrow gather may add 3 to them.
                let (before, left) =
                    (self.g.wide(Binary::Sub, zero, distance), self.g.wide(Binary::Sub, count, distance));
                let most = self.g.constant(u64::from(u32::MAX - 3));
                let (start, end) = (
                    self.g.choose_by(Test::NotLess, true, before, zero),
                    self.g.choose_by(Test::Less, true, left, most),
                );
                let (any, between) =
                    (self.g.test(Test::Less, true, start, end), self.g.wide(Binary::Sub, end, start));
                let (range, centre) = (
                    [start, self.g.choose(any, between, zero)],
                    self.g.wide_with(Binary::Add, start, SIGN.into()),
                );
                distance = self.g.wide(Binary::Add, distance, centre);
                self.scattered(address.low, range, reason, &report)
            }
        };
        Group {
            pointer: self.g.wide(Binary::Add, host, distance),
            offsets,
            guard,
            base,
            anchor,
            index: site as u32,
        }
    }
}
