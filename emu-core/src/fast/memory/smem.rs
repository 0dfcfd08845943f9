//! Scalar loads. `scalars` are the base and the offset, and `src[2]` is the immediate.

use emu_mem::View;

use super::immediate;
use crate::fast::dispatch::{Apart, Handler, Key, Next, Node, Outcome, Path};
use crate::fast::frame::{Crew, Frame};
use crate::fast::host::Host;
use crate::fast::uop::Uop;

/// Loads `N` dwords into the SGPRs from `sdst` on.
pub(in crate::fast) struct ScalarLoad<const N: usize>;

impl<const N: usize> Node for ScalarLoad<N> {
    #[inline]
    fn find(key: Key) -> Option<u16> {
        (key == Key::of::<Self>()).then_some(0)
    }

    #[inline(always)]
    fn run<H: Host>(path: Path, crew: &mut Crew<'_, H>, uop: &Uop) -> Outcome {
        let (first, offset) = (usize::from(uop.sdst), immediate(uop));
        // Waves usually load from one address.
        let mut shared = None;
        if let (Some(base), Some(soffset)) = (crew.scalar(uop.scalars[0], 2), crew.scalar(uop.scalars[1], 1))
        {
            shared = load::<N>(&mut crew.shared.global, base, soffset as u32, offset);
        }
        let Some(dwords) = shared else { return Apart::<ForOneWave<N>>::run(path, crew, uop) };
        crew.each::<64>(
            #[inline(always)]
            |frame| {
                frame.sgprs()[first..][..N].copy_from_slice(&dwords);
                Next::Continue
            },
        )
    }
}

struct ForOneWave<const N: usize>;

impl<const N: usize> Handler for ForOneWave<N> {
    type Key = Self;
    const HAS_LANES: bool = false;

    #[inline(always)]
    fn run<H: Host, const W: usize>(frame: &mut Frame<'_, H, W>, uop: &Uop) -> Next {
        let (base, soffset) = (frame.sgpr_pair(uop.scalars[0]), frame.sgpr(uop.scalars[1]));
        let dwords = load::<N>(&mut frame.shared().global, base, soffset, immediate(uop));
        let sgprs = frame.sgprs()[usize::from(uop.sdst)..].first_chunk_mut();
        sgprs.zip(dwords).map(|(sgprs, dwords)| *sgprs = dwords).is_some().into()
    }
}

#[inline(always)]
fn load<const N: usize>(view: &mut View, base: u64, soffset: u32, offset: u64) -> Option<[u32; N]> {
    // Each part loses its two low bits before the sum.
    let address = (base & !3).wrapping_add(u64::from(soffset & !3)).wrapping_add(offset & !3);
    let region = view.find(address)?;
    region.span.dwords(address - region.address)
}
