//! Comparing memory with what was expected, and finding who stored the difference.

use amdemu::{Finding, FindingKind, Launch, Site};
use anyhow::{Result, bail};
use emu_input::{Array, Fill, Layout, Mismatch, Spec, Tolerance, compare};

use super::selector::Selector;
use super::{Memory, Setup};

/// Finding a store takes a second, slower run, which is not worth it past this many instructions.
pub const MOST_RETRACED: u64 = 1 << 26;
/// The most stores shown for one buffer.
const STORES_SHOWN: usize = 3;

pub struct Expectation {
    memory: Memory,
    want: Array,
    tolerance: Tolerance,
}

/// The array that `spec` stands for where a result of `layout` is compared with it.
pub fn expected(spec: &Spec, layout: Layout, folder: &std::path::Path, seed: u64) -> Result<Array> {
    let element = layout.element();
    Ok(match spec {
        Spec::Untyped(text) => Fill::values(text, element)?.generate(layout, 0)?,
        Spec::Value(bytes) if bytes.len() == element.size() => {
            Fill::Repeat(element.load(bytes)).generate(layout, 0)?
        }
        Spec::Value(bytes) => Array::new(layout, bytes.clone())?,
        Spec::Buffer(spec) => spec.build(folder, Some(element), seed)?,
        Spec::Local(_) | Spec::Same(_) | Spec::Named(..) => {
            bail!("expected a file, a fill, a list or a value")
        }
    })
}

impl Expectation {
    /// Checks, before the launch, that the two can be compared.
    pub fn new(setup: &Setup, name: &str, spec: &Spec, tolerance: Tolerance) -> Result<Self> {
        let selector: Selector = name.parse()?;
        let mut memory = selector.slice(setup)?;
        let want = expected(spec, memory.layout.clone(), &setup.scope.folder, memory.seed)?;
        if selector.is_untyped(setup) && memory.layout.bytes() == want.layout().bytes() {
            memory.layout = want.layout().clone();
        }
        memory.layout.compared_with(want.layout())?;
        Ok(Self::of(memory, want, tolerance))
    }

    pub fn of(memory: Memory, want: Array, tolerance: Tolerance) -> Self {
        Self { memory, want, tolerance }
    }

    pub fn check(&self) -> Result<Option<Objection>> {
        let mismatch = compare(&self.memory.read()?, &self.want, self.tolerance)?;
        let (title, address) = (self.memory.title.clone(), self.memory.buffer.address());
        Ok(mismatch.map(|mismatch| Objection { title, address, mismatch }))
    }
}

/// An expectation that was not met.
pub struct Objection {
    title: String,
    address: u64,
    mismatch: Mismatch,
}

/// The addresses of the differing elements that the objections list.
pub fn addresses(objections: &[Objection]) -> Vec<u64> {
    objections.iter().flat_map(Objection::addresses).collect()
}

/// Runs a launch and its warm-ups, and notes in `stores` who wrote each of the [`addresses`] last.
pub fn retrace(
    mut launch: Launch,
    warmup: u32,
    objections: &[Objection],
    stores: &mut [Option<Site>],
) -> Result<()> {
    for _ in 0..=warmup {
        for (last, found) in stores.iter_mut().zip(launch.find_stores(&addresses(objections))?) {
            *last = found.or(last.take());
        }
    }
    Ok(())
}

/// `stores`, if they are known, go with [`addresses`].
pub fn findings(objections: &[Objection], stores: Option<Vec<Option<Site>>>) -> Vec<Finding> {
    let mut stores = stores.into_iter().flatten();
    objections.iter().map(|objection| objection.finding(&mut stores)).collect()
}

impl Objection {
    fn addresses(&self) -> impl Iterator<Item = u64> {
        let size = self.mismatch.layout.element().size();
        self.mismatch.first.iter().map(move |it| self.address + (it.index * size) as u64)
    }

    fn finding(&self, stores: impl Iterator<Item = Option<Site>>) -> Finding {
        let mut finding =
            Finding::new(FindingKind::Mismatch, format!("in {}, {}", self.title, self.mismatch));
        finding.address = self.addresses().next();
        for (difference, store) in self.mismatch.first.iter().zip(stores) {
            let position = self.mismatch.layout.position(difference.index);
            match store {
                None => drop(finding.help.get_or_insert(format!("the kernel never stored to {position}"))),
                Some(site)
                    if finding.sites.len() == STORES_SHOWN
                        || finding.sites.iter().any(|it| it.pc == site.pc) => {}
                Some(mut site) => {
                    site.role = Some(format!("{position} was stored"));
                    finding.sites.push(site);
                }
            }
        }
        finding
    }
}
