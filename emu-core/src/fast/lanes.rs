//! Masks and masked writes, on the host's vectors.

use fearless_simd::prelude::*;
use fearless_simd::{i32x16, mask32x16, u32x16};

use super::host::Host;

/// The lanes of a [`super::frame::Half`].
pub(super) const HALF: usize = 32;
/// The lanes that one host vector, or a pair of them, holds.
const CHUNK: usize = 16;

/// A dword for each lane of a half.
pub(super) type Words = [u32; HALF];
/// The same, in the host's registers.
pub(super) type Vectors<H> = [u32x16<H>; 2];

#[inline(always)]
pub(super) fn load<H: Host>(host: H, words: &Words) -> Vectors<H> {
    [u32x16::from_slice(host, &words[..CHUNK]), u32x16::from_slice(host, &words[CHUNK..])]
}

#[inline(always)]
pub(super) fn store<H: Host>([low, high]: Vectors<H>, words: &mut Words) {
    low.store_slice(&mut words[..CHUNK]);
    high.store_slice(&mut words[CHUNK..]);
}

/// The mask of the first `W` lanes that pass a test.
#[inline(always)]
pub(super) fn lanes_where<H: Host, const W: usize>(
    host: H,
    lanes: &emu_mem::Lanes,
    test: impl Fn(u32x16<H>) -> mask32x16<H>,
) -> u64 {
    let mut mask = 0;
    for (index, chunk) in lanes[..W].as_chunks::<CHUNK>().0.iter().enumerate() {
        mask |= test(u32x16::from_slice(host, chunk)).to_bitmask() << (index * CHUNK);
    }
    mask
}

/// Each lane's bit of `mask`, moved to its sign.
#[inline(always)]
pub(super) fn expand<H: Host>(host: H, mask: u32) -> Vectors<H> {
    const TO_SIGN: Words = {
        let (mut shifts, mut lane) = ([0; HALF], 0);
        while lane < HALF {
            (shifts[lane], lane) = (31 - lane as u32, lane + 1);
        }
        shifts
    };
    let ([low, high], mask) = (load(host, &TO_SIGN), u32x16::splat(host, mask));
    [mask << low, mask << high]
}

#[inline(always)]
pub(super) fn is_set<H: Host>(lanes: u32x16<H>) -> mask32x16<H> {
    lanes.bitcast::<i32x16<H>>().simd_lt(0)
}

/// Writes the lanes of `exec`.
#[inline(always)]
pub(super) fn write<H: Host>(host: H, register: &mut Words, exec: u32, values: Vectors<H>) {
    if exec == u32::MAX {
        store(values, register);
    } else if exec != 0 {
        let (active, old) = (expand(host, exec), load(host, register));
        store(
            [host.choose(active[0], values[0], old[0]), host.choose(active[1], values[1], old[1])],
            register,
        );
    }
}

/// Writes those of `W` lanes that are in `exec`.
#[inline(always)]
pub(super) fn write_halves<H: Host, const W: usize>(host: H, lanes: &mut [u32], exec: u64, values: &[u32]) {
    for index in 0..W / HALF {
        let values = load(host, &values.as_chunks().0[index]);
        write(host, &mut lanes.as_chunks_mut().0[index], (exec >> (HALF * index)) as u32, values);
    }
}

/// Whether each of the first `W` lanes, active or not, holds `value`.
#[inline(always)]
pub(super) fn all_are<H: Host, const W: usize>(host: H, lanes: &emu_mem::Lanes, value: u32) -> bool {
    let mut differences = u32x16::splat(host, 0);
    for words in lanes[..W].as_chunks().0 {
        let [low, high] = load(host, words);
        differences |= (low ^ value) | (high ^ value);
    }
    host.is_zero(differences)
}
