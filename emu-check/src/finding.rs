//! What the checkers report.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// The checkers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the stable `amdemu::FindingKind` describes what each finds")]
pub enum Kind {
    MissingWaitcnt,
    LdsRace,
    GlobalRace,
    Uninitialized,
    Hazard,
    OutOfRange,
}

/// An instruction, as one wave ran it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    /// Its guest address.
    pub pc: u64,
    /// The workgroup's index.
    pub group: u64,
    /// The wave's index in the workgroup.
    pub wave: usize,
    /// The lane, unless the whole wave is meant.
    pub lane: Option<usize>,
}

impl Spot {
    /// The lowest of `lanes`.
    pub(crate) fn in_lanes(self, lanes: u64) -> Self {
        Self { lane: (lanes != 0).then(|| lanes.trailing_zeros() as usize), ..self }
    }

    /// Another instruction of the same wave.
    pub(crate) fn at(self, pc: u64) -> Self {
        Self { pc, lane: None, ..self }
    }
}

/// Something wrong at one site.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The checker that found it.
    pub kind: Kind,
    /// The instruction at fault.
    pub spot: Spot,
    /// The other instruction involved.
    pub other: Option<Spot>,
    /// What the two are called.
    pub roles: [&'static str; 2],
    /// What happened.
    pub message: String,
    /// The global address at which it did.
    pub address: Option<u64>,
    /// The likely mend.
    pub help: String,
    /// How many times a wave did it.
    pub count: u64,
}

impl Finding {
    pub(crate) fn new(kind: Kind, spot: Spot, message: String, help: impl Into<String>) -> Self {
        Self { kind, spot, other: None, roles: [""; 2], message, address: None, help: help.into(), count: 1 }
    }

    pub(crate) fn with(self, role: &'static str, other_role: &'static str, other: Spot) -> Self {
        Self { roles: [role, other_role], other: Some(other), ..self }
    }
}

/// A site is an instruction, or for a race two in either order.
type Key = (Kind, u64, u64);

/// The findings of one thread.
#[derive(Default)]
pub(crate) struct Findings(BTreeMap<Key, Finding>);

impl Findings {
    /// Counts a finding at `spot`. Only a site's first is put into words.
    #[cold]
    pub fn add(&mut self, kind: Kind, spot: Spot, describe: impl FnOnce() -> Finding) {
        self.add_pair(kind, spot, spot.pc, describe);
    }

    /// The same for a site of two instructions.
    #[cold]
    pub fn add_pair(&mut self, kind: Kind, spot: Spot, other: u64, describe: impl FnOnce() -> Finding) {
        let key = (kind, spot.pc.min(other), spot.pc.max(other));
        self.0.entry(key).and_modify(|finding| finding.count += 1).or_insert_with(describe);
    }

    pub fn merge(parts: impl Iterator<Item = Self>) -> Vec<Finding> {
        let mut all = BTreeMap::<Key, Finding>::new();
        for (key, finding) in parts.flat_map(|part| part.0) {
            match all.entry(key) {
                Entry::Vacant(entry) => drop(entry.insert(finding)),
                Entry::Occupied(entry) => {
                    let kept = entry.into_mut();
                    let count = kept.count + finding.count;
                    if finding.spot.group < kept.spot.group {
                        *kept = finding;
                    }
                    kept.count = count;
                }
            }
        }
        let mut findings: Vec<_> = all.into_values().collect();
        findings.sort_by_key(|finding| (finding.spot.group, finding.spot.pc, finding.kind));
        findings
    }
}
