//! The contents of a large cache.

use rustc_hash::FxHashMap;

use super::peers::Fate;

const PAGE: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Line {
    /// The cache's count of filled bytes when this line came in; 0 if it never did.
    filled_at: u64,
    /// When its data arrives, on the device's clock.
    pub arrival: u64,
    pub dirty: bool,
    /// In a sample: the low bits of the workgroup that last missed it, and what became of that request.
    pub asker: u32,
    pub fate: Option<Fate>,
}

/// A fully associative cache that evicts its oldest line.
///
/// A line is present until a cache's worth of bytes has come in after it. So a sample can stand for more
/// traffic than its own, by advancing that count further.
pub struct Lines {
    pages: FxHashMap<u64, Box<[Line; PAGE]>>,
    /// Lines are forgotten once this many bytes have come in after them.
    memory: u64,
    filled: u64,
    sweep_at: usize,
}

impl Lines {
    /// `memory` is at least any reach that will be asked about.
    pub fn new(memory: u64) -> Self {
        Self { pages: FxHashMap::default(), memory, filled: memory + 1, sweep_at: 1024 }
    }

    /// Whether a line is among the last `reach` bytes. If not, it is now.
    /// Also gives the count of filled bytes, for the caller to advance.
    #[inline]
    pub fn access(&mut self, line: u64, reach: u64) -> (bool, &mut Line, &mut u64) {
        if self.pages.len() >= self.sweep_at {
            let oldest = self.filled - self.memory;
            self.pages.retain(|_, page| page.iter().any(|line| line.filled_at >= oldest));
            self.sweep_at = self.sweep_at.max(2 * self.pages.len());
        }
        let entry = &mut self.pages.entry(line / PAGE as u64).or_default()[line as usize % PAGE];
        let hit = self.filled - entry.filled_at <= reach;
        if !hit {
            *entry = Line { filled_at: self.filled, arrival: 0, dirty: false, ..*entry };
        }
        (hit, entry, &mut self.filled)
    }

    /// Brings lines into the host's cache. Looked up together, their misses there overlap.
    pub fn prefetch(&self, lines: impl Iterator<Item = u64>) {
        let find = |line: u64| Some(self.pages.get(&(line / PAGE as u64))?[line as usize % PAGE].filled_at);
        std::hint::black_box(lines.filter_map(find).fold(0, |all, time| all ^ time));
    }
}
