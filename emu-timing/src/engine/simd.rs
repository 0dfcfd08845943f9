//! Which of a SIMD's waves issues next.

use crate::cost::{Cost, Port};

/// A time that never comes. Earlier ones leave a byte free for ranking.
pub const NEVER: u64 = 1 << 55;

/// A resident wave.
#[derive(Clone, Copy)]
pub struct Entry {
    /// When its next instruction could issue, if `port` were free.
    pub ready: u64,
    pub port: Port,
    pub priority: u8,
    /// Whether that instruction involves other SIMDs, and so must issue in order of time with theirs.
    pub is_shared: bool,
    /// Its number in the engine.
    pub wave: u32,
}

#[derive(Default)]
pub struct Simd {
    /// The oldest first.
    pub waves: Vec<Entry>,
    /// When each port can take another instruction.
    free: [u64; Port::COUNT + 1],
    /// The cycles for which each has been held.
    pub busy: [u64; Port::COUNT + 1],
    /// The time of its entry in the engine's queue; any other entries are stale.
    pub wakes_at: u64,
    /// The wave slots in use.
    pub slots: u64,
}

impl Simd {
    pub fn new() -> Self {
        Self { wakes_at: NEVER, ..Self::default() }
    }

    /// The time of the next issue, and the position of its wave: of those that are ready then, the oldest
    /// with the highest priority.
    #[inline]
    pub fn next(&self) -> (u64, usize) {
        let rank = |(position, entry): (usize, &Entry)| {
            let time = entry.ready.max(self.free[entry.port as usize]);
            time << 8 | u64::from(3 - entry.priority) << 6 | position as u64
        };
        let best = self.waves.iter().enumerate().map(rank).min().unwrap_or(u64::MAX);
        (best >> 8, best as usize & 63)
    }

    /// Takes the ports that an instruction needs.
    #[inline]
    pub fn occupy(&mut self, cost: &Cost, now: u64) {
        let port = cost.port as usize;
        self.free[port] = now + u64::from(cost.holds);
        self.busy[port] += u64::from(cost.holds);
        if cost.holds_valu > 0 {
            let (valu, side) = (Port::Valu as usize, Port::Side as usize);
            self.free[valu] = now + u64::from(cost.holds_valu);
            self.free[side] = self.free[side].max(self.free[valu]);
            self.busy[valu] += if port == side { cost.holds_valu.into() } else { 0 };
        }
    }

    /// Keeps a port shut until its queue has room.
    #[inline]
    pub fn hold(&mut self, port: Port, until: u64) {
        self.free[port as usize] = self.free[port as usize].max(until);
    }
}
