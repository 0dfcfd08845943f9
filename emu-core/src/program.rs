//! The predecoded instruction cache that all waves share.
//!
//! Code is decoded when a wave first reaches it, a routine at a time: everything that direct branches lead
//! to from there. A library's other kernels, and data between functions, are never looked at.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, PoisonError, RwLock};

use crate::fast::Code;
use crate::table::Flags;
use crate::{Cause, DecodeError, Fault, Inst, Target, WaveSize, decode};

/// The code of one loaded code object, for one wave size.
pub struct Program {
    target: Target,
    wave_size: WaveSize,
    address: u64,
    bytes: Arc<[u8]>,
    routines: boxcar::Vec<Routine>,
    positions: RwLock<HashMap<u64, Position>>,
}

/// An instruction's place in the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub routine: u32,
    pub index: u32,
}

/// Instructions in address order.
pub(crate) struct Routine {
    pub slots: Vec<Slot>,
    /// The number of instructions in earlier routines.
    pub first_site: usize,
    pub code: Code,
}

pub(crate) struct Slot {
    pub pc: u64,
    /// A word that does not decode faults only when it is reached.
    pub inst: Result<Inst, DecodeError>,
    /// The index of the instruction that follows, if that is in this routine.
    pub next: Option<u32>,
    /// Likewise for the label.
    pub label: Option<u32>,
}

impl Routine {
    /// How many of its instructions lie below an address.
    #[inline(always)]
    pub fn rank(&self, pc: u64) -> u32 {
        match pc {
            0 => 0,
            u64::MAX => self.slots.len() as u32,
            _ => self.slots.partition_point(|slot| slot.pc < pc) as u32,
        }
    }
}

impl Slot {
    pub fn fault(&self, wave: usize, cause: Cause) -> Fault {
        Fault { pc: self.pc, wave, cause }
    }
}

impl Program {
    /// `bytes` is the code that lies at guest address `address`.
    pub fn new(target: Target, wave_size: WaveSize, address: u64, bytes: Arc<[u8]>) -> Self {
        Self { target, wave_size, address, bytes, routines: boxcar::Vec::new(), positions: RwLock::default() }
    }

    /// The target that it is decoded for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The wave size that it is decoded for.
    pub fn wave_size(&self) -> WaveSize {
        self.wave_size
    }

    /// Decodes the instruction at a guest address, without the cache.
    pub fn decode(&self, pc: u64) -> Result<Inst, DecodeError> {
        match self.bytes.get(usize::try_from(pc.wrapping_sub(self.address)).unwrap_or(usize::MAX)..) {
            Some(bytes) if !bytes.is_empty() && pc.is_multiple_of(4) => {
                decode(self.target, self.wave_size, bytes)
            }
            _ => Err(DecodeError::OutsideCode),
        }
    }

    #[inline(always)]
    pub(crate) fn routine(&self, position: Position) -> &Routine {
        &self.routines[position.routine as usize]
    }

    pub(crate) fn locate(&self, pc: u64) -> Position {
        if let Some(&position) = self.positions.read().unwrap_or_else(PoisonError::into_inner).get(&pc) {
            return position;
        }
        let mut positions = self.positions.write().unwrap_or_else(PoisonError::into_inner);
        if !positions.contains_key(&pc) {
            let (slots, first_site) = (self.explore(pc, &positions), positions.len());
            let routine = self.routines.count() as u32;
            positions.extend((0..).zip(&slots).map(|(index, slot)| (slot.pc, Position { routine, index })));
            self.routines.push(Routine { code: Code::lower(&slots), slots, first_site });
        }
        positions[&pc]
    }

    /// Decodes what `entry` leads to, short of what is `known`.
    fn explore(&self, entry: u64, known: &HashMap<u64, Position>) -> Vec<Slot> {
        let successors = |pc: u64, inst: &Result<Inst, DecodeError>| match inst {
            Ok(inst) => [
                (!inst.row.has(Flags::ENDS_BLOCK)).then(|| pc + u64::from(inst.size)),
                inst.branch_target(pc),
            ],
            Err(_) => [None; 2],
        };
        let (mut slots, mut indices, mut pending) = (Vec::new(), BTreeMap::new(), vec![entry]);
        while let Some(pc) = pending.pop() {
            if !known.contains_key(&pc) && indices.insert(pc, 0).is_none() {
                let inst = self.decode(pc);
                pending.extend(successors(pc, &inst).into_iter().rev().flatten());
                slots.push(Slot { pc, inst, next: None, label: None });
            }
        }
        slots.sort_by_key(|slot| slot.pc);
        indices.values_mut().zip(0..).for_each(|(index, rank)| *index = rank);
        for slot in &mut slots {
            [slot.next, slot.label] = successors(slot.pc, &slot.inst).map(|pc| indices.get(&pc?).copied());
        }
        slots
    }
}
