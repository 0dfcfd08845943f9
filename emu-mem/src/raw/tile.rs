//! Loads and stores of up to 256 lanes whose offsets are a sum of steps: one bounds check for all.
//!
//! On races, see [`Window`].

use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::u32x8;

use super::Window;
use super::element::{Element, GROUP, Group};

/// Lanes are handed over this many groups at a time: half a wave.
const GROUPS: usize = 4;

/// Elements that all lie in one window. Lane `i` adds `steps[b]` to the first for each bit `b` that is set in `i`.
pub struct Tile<'a, S, E> {
    simd: S,
    first: *mut E,
    steps: [u32; 8],
    /// Where each half starts.
    halves: [u32; 8],
    window: PhantomData<Window<'a>>,
}

/// The eight sums of some of three steps, in binary order.
#[inline(always)]
pub fn sums<S: Simd>(simd: S, [a, b, c]: [u32; 3]) -> u32x8<S> {
    const ON: u32 = u32::MAX;
    (u32x8::from_slice(simd, &[0, ON, 0, ON, 0, ON, 0, ON]) & a)
        + (u32x8::from_slice(simd, &[0, 0, ON, ON, 0, 0, ON, ON]) & b)
        + (u32x8::from_slice(simd, &[0, 0, 0, 0, ON, ON, ON, ON]) & c)
}

impl<'a> Window<'a> {
    /// The tile whose first lane has the offset `first`, if all of it lies inside.
    #[inline(always)]
    pub fn tile<S: Simd, E: Element>(self, simd: S, first: u32, steps: [u32; 8]) -> Option<Tile<'a, S, E>> {
        let mut reach = size_of::<E>() as u64;
        for step in steps {
            reach += u64::from(step);
        }
        let halves = sums(simd, [steps[5], steps[6], steps[7]]).into();
        self.covers(first, reach).then_some(Tile {
            simd,
            first: self.at(first),
            steps,
            halves,
            window: PhantomData,
        })
    }
}

impl<S: Simd, E: Element> Tile<'_, S, E> {
    /// Whether neighbours in a group lie this many elements apart.
    #[inline(always)]
    fn has_stride(&self, elements: u32) -> bool {
        let stride = elements * size_of::<E>() as u32;
        (self.steps[0] == stride) & (self.steps[1] == 2 * stride) & (self.steps[2] == 4 * stride)
    }

    /// Whether each group is one block of memory or one element, which takes one load.
    #[inline(always)]
    pub fn has_blocks(&self) -> bool {
        self.is_contiguous() || self.has_stride(0)
    }

    #[inline(always)]
    fn is_contiguous(&self) -> bool {
        self.has_stride(1)
    }

    /// The first element of each group of a half.
    #[inline(always)]
    fn heads(&self, half: u32) -> [*mut E; GROUPS] {
        let (first, second, third) =
            (self.first.wrapping_byte_add(half as usize), self.steps[3] as usize, self.steps[4] as usize);
        let later = first.wrapping_byte_add(third);
        [first, first.wrapping_byte_add(second), later, later.wrapping_byte_add(second)]
    }

    /// The elements of a group.
    #[inline(always)]
    fn lanes(&self, head: *mut E) -> [*mut E; GROUP] {
        let mut lanes = [head; GROUP];
        for lane in 1..GROUP {
            let bit = lane.ilog2() as usize;
            lanes[lane] = lanes[lane - (1 << bit)].wrapping_byte_add(self.steps[bit] as usize);
        }
        lanes
    }

    /// Loads a half for each of up to eight `places`, and has `put` put it there.
    #[inline(always)]
    pub fn load<T>(&self, places: &mut [T], put: impl Fn(&mut T, [Group<S>; GROUPS])) {
        macro_rules! each_group {
            (|$head:ident| $group:expr) => {
                for (place, &half) in places.iter_mut().zip(&self.halves) {
                    let mut groups = [[u32x8::splat(self.simd, 0); 4]; GROUPS];
                    for (index, $head) in self.heads(half).into_iter().enumerate() {
                        // SAFETY: `tile` checked every lane, and these are the lanes of one group.
                        groups[index] = unsafe { $group };
                    }
                    put(place, groups);
                }
            };
        }
        if self.is_contiguous() {
            each_group!(|head| E::to_group(self.simd, head.cast::<[E; GROUP]>().read_unaligned()));
        } else if self.has_stride(0) {
            each_group!(|head| head.read_unaligned().splat(self.simd));
        } else {
            each_group!(|head| {
                let mut elements = [E::zeroed(); GROUP];
                for (lane, at) in self.lanes(head).into_iter().enumerate() {
                    elements[lane] = at.read_unaligned();
                }
                E::gather(self.simd, elements)
            });
        }
    }

    /// Stores the half that `get` finds in each of up to eight `places`. Where lanes collide, the highest wins.
    #[inline(always)]
    pub fn store<T>(&self, places: &[T], get: impl Fn(&T, usize) -> Group<S>) {
        let is_contiguous = self.is_contiguous();
        for (place, &half) in places.iter().zip(&self.halves) {
            if is_contiguous {
                for (index, head) in self.heads(half).into_iter().enumerate() {
                    // SAFETY: as in `load`.
                    unsafe { head.cast::<[E; GROUP]>().write_unaligned(E::from_group(get(place, index))) }
                }
                continue;
            }
            for (index, head) in self.heads(half).into_iter().enumerate() {
                let elements = E::from_group(get(place, index));
                for (lane, at) in self.lanes(head).into_iter().enumerate() {
                    // SAFETY: as in `load`.
                    unsafe { at.write_unaligned(elements[lane]) }
                }
            }
        }
    }

    /// Has `change` make each group anew from what it holds, one after another, if the tile is contiguous. Every
    /// lane is written, so this is for memory that no other thread has.
    #[inline(always)]
    pub fn update<T>(&self, places: &[T], change: impl Fn(&T, usize, Group<S>) -> Group<S>) -> bool {
        if !self.is_contiguous() {
            return false;
        }
        for (place, &half) in places.iter().zip(&self.halves) {
            for (index, head) in self.heads(half).into_iter().enumerate() {
                let at = head.cast::<[E; GROUP]>();
                // SAFETY: as in `load`.
                unsafe {
                    at.write_unaligned(E::from_group(change(
                        place,
                        index,
                        E::to_group(self.simd, at.read_unaligned()),
                    )))
                }
            }
        }
        true
    }
}
