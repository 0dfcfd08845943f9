//! Memory micro-operations, for waves whose lanes all lie within one piece of memory.
//!
//! `dst` is the data, `index` its bytes for each lane, `src[0]` the address row and `src[2]` the immediate.
//! `scalars` are the base and the offset.

use emu_mem::aperture::{PRIVATE_BASE, SHARED_BASE};
use emu_mem::{BufferDescriptor, Generation, Lanes, Scratch, Space, View, Window, active_lanes};
use fearless_simd::prelude::*;

use super::dispatch::{Handler, Key, Next, Node, Outcome};
use super::frame::{Crew, Frame, Transfer};
use super::kernel::Host;
use super::lanes::{all_are, lanes_where, write_halves};
use super::uop::{Options, Row, Uop};
use crate::Mode;
use crate::exec::atomic::{self, Operands};
use crate::table::Atomic;
use crate::workgroup::Shared as Group;

/// Makes a handler of a function that returns `None` to hand its instruction back.
macro_rules! handler {
    ($(#[$doc:meta])* $name:ident$(<$store:ident>)? = $function:ident) => {
        $(#[$doc])*
        pub(super) struct $name$(<const $store: bool>)?;

        impl$(<const $store: bool>)? Handler for $name$(<$store>)? {
            type Key = Self;

            #[inline(always)]
            fn run<H: Host, const W: usize>(frame: &mut Frame<'_, H, W>, uop: &Uop) -> Next {
                // Without vectors, the plain tier moves lanes as well.
                (const { H::INLINES } && $function::<H, W, $($store)?>(frame, uop).is_some()).into()
            }
        }
    };
}

handler!(
    /// Global and flat accesses. `src[1]` is the row of the addresses' high dwords.
    Global<STORE> = global
);
handler!(
    /// LDS accesses.
    Shared<STORE> = shared
);
handler!(
    /// Buffer accesses with no index. `src[1]` is a constant `soffset`.
    Buffer<STORE> = buffer
);
handler!(
    /// Scratch instructions.
    Private<STORE> = scratch
);
handler!(
    /// The LDS atomic at `index` in [`LDS_ATOMICS`]. `src[1]` is the data.
    LdsAtomic = lds_atomic
);

#[inline(always)]
pub(super) fn immediate(uop: &Uop) -> u64 {
    uop.src[2] as i32 as u64
}

/// The data rows of an access.
enum Data<'a> {
    Into(&'a mut [Lanes]),
    From(&'a [Lanes]),
}

impl Data<'_> {
    /// Row `index` alone.
    #[inline(always)]
    fn row(&mut self, index: usize) -> Data<'_> {
        match self {
            Self::Into(rows) => Data::Into(&mut rows[index..=index]),
            Self::From(rows) => Data::From(&rows[index..=index]),
        }
    }
}

#[inline(always)]
fn registers<'a, H: Host, const W: usize, const STORE: bool>(
    frame: &'a mut Frame<'_, H, W>,
    uop: &Uop,
    copy: &'a mut Option<Lanes>,
) -> Transfer<'a, Data<'a>> {
    let (addresses, data, count) = (Row(uop.src[0]), Row(uop.dst), usize::from(uop.index).div_ceil(4));
    if STORE {
        let Transfer { addresses, data, shared, scratch } = frame.reading(addresses, data, count);
        Transfer { addresses, data: Data::From(data), shared, scratch }
    } else {
        let Transfer { addresses, data, shared, scratch } = frame.writing(addresses, data, count, copy);
        Transfer { addresses, data: Data::Into(data), shared, scratch }
    }
}

/// A block move, with everything that it needs.
struct Move<'a> {
    window: Window<'a>,
    width: u8,
    offsets: &'a Lanes,
    mask: u64,
    data: Data<'a>,
}

impl Move<'_> {
    /// Every kind of access shares this one copy of the moves.
    #[inline(always)]
    fn run<H: Host, const W: usize>(&mut self, host: H) -> Option<()> {
        let moved = host.apart(
            #[inline(always)]
            move || match &mut self.data {
                Data::From(data) => {
                    self.window.store::<H, W>(host, self.width, self.offsets, self.mask, data)
                }
                Data::Into(data) => self.window.load::<H, W>(host, self.width, self.offsets, self.mask, data),
            },
        );
        moved.then_some(())
    }
}

/// Moves the data of a global or LDS access, through the window that `window` finds for the offsets.
#[inline(always)]
fn transfer<H: Host, const W: usize, const STORE: bool>(
    frame: &mut Frame<'_, H, W>,
    uop: &Uop,
    window: impl for<'a> Fn(&'a mut Group, &Lanes) -> Option<Window<'a>>,
) -> Option<()> {
    let (host, mask, width) = (frame.host, frame.exec(), uop.index as u8);
    let mut copy = None;
    let Transfer { addresses: offsets, data, shared, .. } = registers::<H, W, STORE>(frame, uop, &mut copy);
    Move { window: window(shared, offsets)?, width, offsets, mask, data }.run::<H, W>(host)
}

/// The window for offsets from `base`, in the allocation that `offset` reaches.
#[inline(always)]
pub(super) fn global_window<const STORE: bool>(
    view: &mut View,
    base: u64,
    offset: u32,
) -> Option<Window<'_>> {
    let region = view.find(base.wrapping_add(offset.into()))?;
    let region = if STORE { region.writable() } else { region };
    Some(region.span.window(base.wrapping_sub(region.address) as i64))
}

#[inline(always)]
fn global<H: Host, const W: usize, const STORE: bool>(frame: &mut Frame<'_, H, W>, uop: &Uop) -> Option<()> {
    let (host, exec) = (frame.host, frame.exec());
    if exec == 0 {
        return Some(());
    }
    let (first, highs) = (exec.trailing_zeros() as usize % W, frame.row(Row(uop.src[1])));
    let high = highs[first];
    if Row(uop.src[1]) != Row::ZERO && !all_are::<H, W>(host, highs, high) {
        let same = lanes_where::<H, W>(
            host,
            highs,
            #[inline(always)]
            |lanes| lanes.simd_eq(high),
        );
        (exec & !same == 0).then_some(())?;
    }
    let high = u64::from(high) << 32;
    if uop.options.contains(Options::FLAT) && (high == SHARED_BASE || high == PRIVATE_BASE) {
        return frame.apart(
            #[inline(always)]
            |frame| match high {
                SHARED_BASE => shared::<H, W, STORE>(frame, uop),
                _ => scratch::<H, W, STORE>(frame, uop),
            },
        );
    }
    let base = frame.sgpr_pair(uop.scalars[0]).wrapping_add(high).wrapping_add(immediate(uop));
    transfer::<H, W, STORE>(
        frame,
        uop,
        #[inline(always)]
        |shared, offsets| global_window::<STORE>(&mut shared.global, base, offsets[first]),
    )
}

#[inline(always)]
fn shared<H: Host, const W: usize, const STORE: bool>(frame: &mut Frame<'_, H, W>, uop: &Uop) -> Option<()> {
    transfer::<H, W, STORE>(
        frame,
        uop,
        #[inline(always)]
        |shared, _| Some(shared.lds.span().wrapping_window(uop.src[2])),
    )
}

#[inline(always)]
fn scratch<H: Host, const W: usize, const STORE: bool>(frame: &mut Frame<'_, H, W>, uop: &Uop) -> Option<()> {
    let (base, offset) =
        (frame.flat_scratch(uop.options.contains(Options::GFX10)), frame.sgpr(uop.scalars[0]));
    swizzled::<H, W, STORE>(frame, uop, base, offset.wrapping_add(uop.src[2]))
}

/// The window on a wave's scratch for the `dword`th dword of an element, from `base`.
#[inline(always)]
fn scratch_window<const W: usize>(scratch: &mut Scratch, base: u64, dword: usize) -> Option<Window<'_>> {
    let start = u32::try_from(base.wrapping_sub(scratch.address())).ok()?;
    Some(scratch.span().window(i64::from(start) + (4 * W * dword) as i64))
}

/// Accesses the private bytes at each lane's address plus `offset`, in scratch that starts at `base`.
#[inline(always)]
fn swizzled<H: Host, const W: usize, const STORE: bool>(
    frame: &mut Frame<'_, H, W>,
    uop: &Uop,
    base: u64,
    offset: u32,
) -> Option<()> {
    // Offsets from here on would overflow once swizzled; no wave has that much.
    const TOO_FAR: u32 = 1 << 24;
    let (host, mask, width, mut copy) = (frame.host, frame.exec(), uop.index.min(4) as u8, None);
    let unfit = !(TOO_FAR - 1) | u32::from(width - 1);
    // Spills and constant indices reach one whole row of scratch.
    let Transfer { addresses, data, scratch, .. } = frame.reading(Row(uop.src[0]), Row(uop.dst), 1);
    let private = addresses[0].wrapping_add(offset);
    let is_uniform = Row(uop.src[0]) == Row::ZERO
        || addresses[1] == addresses[0] && all_are::<H, W>(host, addresses, addresses[0]);
    if is_uniform && uop.index == 4 && private & unfit == 0 {
        let at = u64::from(private) * W as u64;
        let at = usize::try_from(base.wrapping_sub(scratch.address()).checked_add(at)?)
            .ok()
            .filter(|at| at % 4 == 0)?;
        let row = scratch.dwords_mut().get_mut(at / 4..)?.get_mut(..W)?;
        if STORE {
            write_halves::<H, W>(host, row, mask, &data[0][..]);
        } else {
            let mut loaded = Lanes::ZERO;
            write_halves::<H, W>(host, &mut loaded[..], u64::MAX, row);
            frame.write(Row(uop.dst), &loaded);
        }
        return Some(());
    }
    let Transfer { addresses, mut data, scratch, .. } = registers::<H, W, STORE>(frame, uop, &mut copy);
    let (mut all_bits, mut offsets) = (0, Lanes::ZERO);
    for lane in 0..W {
        let private = addresses[lane].wrapping_add(offset);
        let (dword, byte) = if width == 4 { (private, 0) } else { (private & !3, private & 3) };
        offsets[lane] = dword.wrapping_mul(W as u32) | (4 * lane as u32) | byte;
        all_bits |= private;
    }
    if all_bits & unfit != 0
        && active_lanes(mask).any(|lane| addresses[lane].wrapping_add(offset) & unfit != 0)
    {
        return None;
    }

    // The last dword goes first: if any is out of range it is, and nothing has been done yet.
    for dword in (0..usize::from(uop.index).div_ceil(4)).rev() {
        let window = scratch_window::<W>(scratch, base, dword)?;
        Move { window, width, offsets: &offsets, mask, data: data.row(dword) }.run::<H, W>(host)?;
    }
    Some(())
}

#[inline(always)]
fn buffer<H: Host, const W: usize, const STORE: bool>(frame: &mut Frame<'_, H, W>, uop: &Uop) -> Option<()> {
    let (host, exec, width, offset) = (frame.host, frame.exec(), uop.index as u8, uop.src[2]);
    let generation = if uop.options.contains(Options::GFX10) { Generation::Gfx10 } else { Generation::Gfx9 };
    let descriptor = BufferDescriptor::new(
        *frame.sgprs()[usize::from(uop.scalars[0])..].first_chunk()?,
        generation,
        false,
    );
    let soffset = frame.sgpr(uop.scalars[1]) | uop.src[1];
    let (base, (index_limit, limit)) =
        (descriptor.base + u64::from(soffset), descriptor.limits(false, soffset, width.min(4).into()));
    if descriptor.is_unbound() || index_limit < W as u64 || descriptor.swizzle != descriptor.add_tid {
        return None;
    } else if descriptor.swizzle {
        let is_scratch = descriptor.index_stride == W as u32 && limit == u64::MAX;
        return if is_scratch { swizzled::<H, W, STORE>(frame, uop, base, offset) } else { None };
    }

    // Compilers mask lanes off by sending them out of range. A lane that is cut short is left to the plain tier.
    let (limit, mut copy) = (u32::try_from(limit).ok()?, None);
    let Transfer { addresses: offsets, data, shared, .. } = registers::<H, W, STORE>(frame, uop, &mut copy);
    let whole = limit.saturating_sub(u32::from(width).saturating_sub(4));
    let mask = exec
        & lanes_where::<H, W>(
            host,
            offsets,
            #[inline(always)]
            |lanes| (lanes + offset).simd_lt(whole),
        );
    if active_lanes(exec & !mask).any(|lane| offsets[lane].wrapping_add(offset) < limit) {
        return None;
    }
    if mask != 0 {
        let region = shared
            .global
            .find(base + u64::from(offsets[mask.trailing_zeros() as usize % W].wrapping_add(offset)))?;
        let region = if STORE { region.writable() } else { region };
        let window = region.span.between(base.checked_sub(region.address)?, u64::MAX).wrapping_window(offset);
        Move { window, width, offsets, mask, data }.run::<H, W>(host)?;
    }
    for row in (0..width.div_ceil(4)).filter(|_| !STORE && mask != exec) {
        let lanes = frame.row_mut(Row(uop.dst).plus(row));
        active_lanes(exec & !mask).for_each(|lane| lanes[lane] = 0);
    }
    Some(())
}

/// Lists the 32-bit atomics that [`LdsAtomic`] runs, and makes a loop for each.
macro_rules! lds_atomics {
    ($($atomic:ident),*) => {
        pub(super) const LDS_ATOMICS: &[Atomic] = &[$(Atomic::$atomic),*];

        #[inline(always)]
        fn lds_atomic<H: Host, const W: usize>(frame: &mut Frame<'_, H, W>, uop: &Uop) -> Option<()> {
            match LDS_ATOMICS[usize::from(uop.index)] {
                $(Atomic::$atomic => change_lds(frame, uop, Atomic::$atomic),)*
                _ => None,
            }
        }
    };
}
lds_atomics!(Add, Inc, Sub, Umin, Umax, Smin, Smax, And, Or, FloatAdd);

#[inline(always)]
fn change_lds<H: Host, const W: usize>(frame: &mut Frame<'_, H, W>, uop: &Uop, atomic: Atomic) -> Option<()> {
    let (host, exec, offset, mode) = (frame.host, frame.exec(), uop.src[2], frame.mode);
    let Transfer { addresses, data: [data], shared, .. } = frame.reading(Row(uop.src[0]), Row(uop.src[1]), 1)
    else {
        return None;
    };
    let mut lanes = Lanes::ZERO;
    if shared.lds.span().wrapping_window(offset).locate::<H, W>(host, 4, addresses, &mut lanes) & exec != 0 {
        return None;
    }
    let dwords: &mut [u32] = bytemuck::cast_slice_mut(shared.lds.bytes_mut());
    // Each lane's place gives way to the old value there.
    if exec == Frame::<H, W>::FULL {
        for (lanes, data) in lanes[..W].as_chunks_mut::<8>().0.iter_mut().zip(data.as_chunks::<8>().0) {
            for lane in 0..8 {
                lanes[lane] = change(&mut dwords[lanes[lane] as usize / 4], atomic, data[lane], mode);
            }
        }
    } else {
        for lane in active_lanes(exec) {
            lanes[lane] = change(&mut dwords[lanes[lane] as usize / 4], atomic, data[lane], mode);
        }
    }
    if uop.writes != 0 {
        frame.write(Row(uop.dst), &lanes);
    }
    Some(())
}

/// Returns the old value.
#[inline(always)]
fn change(dword: &mut u32, atomic: Atomic, data: u32, mode: Mode) -> u32 {
    let operands = Operands { data: data.into(), other: 0, bytes: 4, space: Space::Lds, mode };
    std::mem::replace(dword, atomic::apply(atomic, (*dword).into(), operands) as u32)
}

/// Loads `N` dwords into the SGPRs from `sdst` on.
pub(super) struct ScalarLoad<const N: usize>;

impl<const N: usize> Node for ScalarLoad<N> {
    #[inline]
    fn find(key: Key) -> Option<u16> {
        (key == Key::of::<Self>()).then_some(0)
    }

    #[inline(always)]
    fn run<H: Host>(_: u32, crew: &mut Crew<'_, H>, uop: &Uop) -> Outcome {
        // Waves usually load from one address. No address has its low bits set.
        let (uop, mut loaded) = (*uop, (1, [0; N]));
        crew.each::<64>(
            #[inline(always)]
            |frame| load_scalars(frame, &uop, &mut loaded).is_some().into(),
        )
    }
}

/// `loaded` is the last address, and what was there.
#[inline(always)]
fn load_scalars<H: Host, const W: usize, const N: usize>(
    frame: &mut Frame<'_, H, W>,
    uop: &Uop,
    loaded: &mut (u64, [u32; N]),
) -> Option<()> {
    // Each part loses its two low bits before the sum.
    let offset = u64::from(frame.sgpr(uop.scalars[1]) & !3).wrapping_add(immediate(uop) & !3);
    let address = (frame.sgpr_pair(uop.scalars[0]) & !3).wrapping_add(offset);
    if address != loaded.0 {
        let region = frame.shared().global.find(address)?;
        *loaded = (address, region.span.dwords::<N>(address - region.address)?);
    }
    frame.sgprs()[usize::from(uop.sdst)..].first_chunk_mut().map(|sgprs| *sgprs = loaded.1)
}
