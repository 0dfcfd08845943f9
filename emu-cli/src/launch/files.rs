//! The files that a command reads and writes, so that no output replaces an input or another output.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};
use emu_input::file::Output;

pub struct Files(Vec<PathBuf>);

fn identity(path: &Path) -> PathBuf {
    fs::canonicalize(path).or_else(|_| path::absolute(path)).unwrap_or_else(|_| path.into())
}

impl Files {
    pub fn reading(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut files = Self(Vec::new());
        files.also_reading(inputs);
        files
    }

    pub fn also_reading(&mut self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) {
        self.0.extend(inputs.into_iter().map(|path| identity(path.as_ref())));
    }

    /// Keeps `path` for `flag` to write, unless the command has another use for it. Pipes and devices are shared.
    pub fn claim(&mut self, flag: &str, path: &Path) -> Result<()> {
        let is_special = path.metadata().is_ok_and(|existing| !existing.is_file());
        let is_free = is_special || !self.0.contains(&identity(path));
        ensure!(is_free, "{flag} would overwrite {}, which this run also uses", path.display());
        self.0.push(identity(path));
        // A bad path is better found before a long run than after it.
        Ok(Output::create(path).map(drop)?)
    }
}
