//! Vector arithmetic through the loop of the function at `index`, in any denormal mode and with any NaNs.

use emu_mem::active_lanes;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use super::dispatch::Outcome;
use super::frame::{Crew, Half};
use super::host::Host;
use super::kernel::{Job, Kernels, Results};
use super::lanes::{HALF, Vectors, Words, expand, load, store};
use super::uop::{NO_SGPR, Options, Uop};
use super::vector::{ANY, Spread, commit, flushes, may_have_nan};
use crate::num::Layout;
use crate::operand::sgpr;
use crate::table::op::{Signature, join, split};
use crate::{Type, WaveSize};

/// Runs the halves from `from` on.
#[inline(always)]
pub(super) fn run<H: Host>(crew: &mut Crew<'_, H>, uop: &Uop, from: usize) -> Outcome {
    let (host, mode, function) = (crew.host, crew.mode, crew.code.functions[usize::from(uop.index)]);
    let signature = function.signature();
    let flushes_pairs = signature.result == Type::PkF16 && !mode.keeps_denormal_outputs(16);
    let Some(kernels) = function.kernels().filter(|_| !flushes_pairs) else {
        return Outcome::HandBack(crew.members());
    };
    let (mut spread, mut results) = (Spread::ZERO, Results::ZERO);
    let (upper, mut scalars) = (usize::from(crew.size == WaveSize::Wave64), [0; 3]);
    for index in from..crew.halves.len() {
        // A wave's first half may overwrite an SGPR that its second still needs.
        if index & upper == 0 || index == from {
            for source in (0..3).filter(|&source| uop.scalars[source] != NO_SGPR) {
                let value = crew.scalar_in(index >> upper, uop.scalars[source], 2) | uop.immediate(source);
                if std::mem::replace(&mut scalars[source], value) != value {
                    spread.fill(source, value, 2);
                }
            }
        }
        let half = &mut crew.halves.each()[index];
        let exec = half.mask(sgpr::EXEC);
        if exec != 0 {
            let (sources, clamp) =
                (spread.sources::<ANY>(half, uop), uop.options.contains(Options::SATURATES));
            let job =
                Job { sources, flags: &[0; HALF], mode, clamp, first_lane: (HALF * (index & upper)) as u32 };
            call(host, kernels, signature, half, uop, job, &mut results);
        }
        let [low, high, flags] = &results.0;
        commit(host, half, uop, signature, exec, [load(host, low), load(host, high), load(host, flags)]);
    }
    Outcome::Continue
}

#[inline(always)]
fn call<H: Host>(
    host: H,
    kernels: &Kernels,
    signature: &Signature,
    half: &Half,
    uop: &Uop,
    job: Job<'_>,
    results: &mut Results,
) {
    let (mut flags, mut changed);
    let (mode, mut job) = (job.mode, job);
    if signature.flag_in {
        flags = [0; HALF];
        store(expand(host, half.mask(uop.mask)), &mut flags);
        job.flags = &flags;
    }
    let flushes_sources = flushes(mode) && !uop.options.contains(Options::KEEPS_DENORMAL_SOURCES);
    if flushes_sources || uop.options.intersects(Options::NEGATES_ANY) {
        changed = [const { None }; 3];
        for (index, (copy, source)) in changed.iter_mut().zip(&mut job.sources).enumerate() {
            let Some(layout) = Layout::of(signature.sources[index]) else { continue };
            let copy: &mut [Words; 2] = copy.insert([*source[0], *source[1]]);
            if flushes_sources && !mode.keeps_denormal_inputs(layout.bits) {
                flush(layout, copy);
            }
            if uop.options.contains(Options::negating(index)) {
                let top = usize::from(layout.bits == 64);
                copy[top].iter_mut().for_each(|dword| *dword ^= split(layout.sign())[top]);
            }
            *source = copy.each_ref();
        }
    }
    host.call(kernels, &job, results);
    if let Some(layout) = Layout::of(signature.result) {
        if !mode.keeps_denormal_outputs(layout.bits) {
            flush(layout, &mut results.0);
        }
        let (low, high) = (load(host, &results.0[0]), load(host, &results.0[1]));
        if may_have_nan(host, signature.result, &[[low, high, high]])
            && !uop.options.contains(Options::OWN_NANS)
        {
            choose_nans(host, layout, signature, &job, half.mask(sgpr::EXEC), &mut results.0);
        }
    }
}

/// Flushes the denormals among low and high dwords.
#[inline(always)]
fn flush(layout: Layout, dwords: &mut [Words]) {
    let top = usize::from(layout.bits == 64);
    let (exponent, sign) = (split(layout.infinity())[top], split(layout.sign())[top]);
    if let [low, high, ..] = dwords
        && top == 1
    {
        (0..HALF).for_each(|lane| low[lane] = if high[lane] & exponent == 0 { 0 } else { low[lane] });
    }
    dwords[top].iter_mut().for_each(|dword| *dword &= if *dword & exponent == 0 { sign } else { u32::MAX });
}

/// Replaces the host's NaNs with the first NaN source, or else the default one.
#[inline(always)]
fn choose_nans<H: Host>(
    host: H,
    layout: Layout,
    signature: &Signature,
    job: &Job<'_>,
    exec: u32,
    results: &mut [Words; 3],
) {
    let [a, b, c] = signature.sources;
    let is_other_float = |ty: Type| ty.is_float() && ty != Type::F32;
    if signature.result != Type::F32 || is_other_float(a) || is_other_float(b) || is_other_float(c) {
        return choose_nans_by_lane(layout, signature, job, exec, results);
    }
    // Library code computes both sides of a select, so f32 NaNs are common enough for vectors.
    let mut chosen = [u32x16::splat(host, layout.default_nan() as u32); 2];
    for index in [2, 1, 0] {
        if signature.sources[index] == Type::F32 {
            let source = load(host, job.sources[index][0]);
            chosen = where_nan(
                source,
                [source[0] | layout.quiet_bit() as u32, source[1] | layout.quiet_bit() as u32],
                chosen,
            );
        }
    }
    let result = load(host, &results[0]);
    store(where_nan(result, chosen, result), &mut results[0]);
}

/// `then` in the lanes where `floats` is a NaN, and `other` elsewhere.
#[inline(always)]
fn where_nan<H: Host>(floats: Vectors<H>, then: Vectors<H>, other: Vectors<H>) -> Vectors<H> {
    let (low, high): (f32x16<H>, f32x16<H>) = (floats[0].bitcast(), floats[1].bitcast());
    [low.is_nan().select(then[0], other[0]), high.is_nan().select(then[1], other[1])]
}

#[cold]
fn choose_nans_by_lane(
    layout: Layout,
    signature: &Signature,
    job: &Job<'_>,
    exec: u32,
    results: &mut [Words; 3],
) {
    let layouts = signature.sources.map(Layout::of);
    for lane in active_lanes(exec.into()) {
        if layout.is_nan(join([results[0][lane], results[1][lane]])) {
            let floats = layouts
                .iter()
                .zip(job.sources)
                .filter_map(|(&from, [low, high])| Some((from?, join([low[lane], high[lane]]))));
            let first = floats.into_iter().find(|(from, bits)| from.is_nan(*bits));
            [results[0][lane], results[1][lane]] =
                split(first.map_or(layout.default_nan(), |(from, nan)| layout.nan_from(from, nan)));
        }
    }
}
