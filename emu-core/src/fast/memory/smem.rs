//! Scalar loads. `scalars` are the base and the offset, and `src[2]` is the immediate.

use super::immediate;
use crate::fast::dispatch::{Key, Node, Outcome};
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
