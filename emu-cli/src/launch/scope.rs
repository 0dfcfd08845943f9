//! Loaded code, and the memory that its launches share.

use std::io;
use std::path::{Path, PathBuf};

use amdemu::{Binary, Buffer, Device, Module};
use anyhow::{Context, Result};
use emu_input::file::Output;
use emu_input::{Array, BufferSpec, Element, Layout};

/// Device memory, and how to read it.
#[derive(Clone)]
pub struct Memory {
    /// For people, as in `argument 0 (y)`.
    pub title: String,
    pub buffer: Buffer<u8>,
    pub layout: Layout,
    /// The seed of its random fills.
    pub seed: u64,
}

impl Memory {
    pub fn read(&self) -> Result<Array> {
        Ok(Array::new(self.layout.clone(), self.buffer.to_vec()?)?)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let read =
            |offset: usize, piece: &mut [u8]| self.buffer.slice(offset..offset + piece.len())?.read(piece);
        Ok(Output::create(path)?
            .finish_with_array(&self.layout, |offset, piece| read(offset, piece).map_err(io::Error::other))?)
    }
}

#[derive(Clone)]
pub struct Scope {
    binary: Binary,
    device: Option<String>,
    pub module: Module,
    /// Where the code came from.
    pub file: PathBuf,
    /// Where relative paths start.
    pub folder: PathBuf,
    /// The buffers that a test declares, which have their names as titles.
    pub shared: Vec<Memory>,
}

impl Scope {
    /// Loads `binary` on a new device: the one named, or else its own target.
    pub fn new(binary: Binary, device: Option<&str>, file: &Path) -> Result<Self> {
        let module = match device {
            Some(name) => Device::new(name)?,
            None if binary.targets()?.len() > 1 => binary.default_device().context("--device is needed")?,
            None => binary.default_device()?,
        }
        .load(&binary)?;
        let (device, file) = (device.map(Into::into), file.into());
        Ok(Self { binary, device, module, file, folder: PathBuf::new(), shared: Vec::new() })
    }

    /// The same code on a new device, with no buffers.
    pub fn afresh(&self) -> Result<Self> {
        Ok(Self {
            folder: self.folder.clone(),
            ..Self::new(self.binary.clone(), self.device.as_deref(), &self.file)?
        })
    }

    /// The code's, and the device's if it has one.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.device.iter().map(PathBuf::from).filter(|path| path.exists()).chain([self.file.clone()])
    }

    pub fn shared(&self, name: &str) -> Option<&Memory> {
        self.shared.iter().find(|memory| memory.title == name)
    }

    /// Makes a buffer. `likely` is the type of a raw file that states none.
    pub fn allocate(
        &self,
        title: String,
        spec: &BufferSpec,
        likely: Option<Element>,
        seed: u64,
        address: Option<u64>,
    ) -> Result<Memory> {
        let (layout, contents) = spec.open(&self.folder, likely, seed)?;
        let buffer = match address {
            Some(address) => self.module.device().zeros_at(address, layout.bytes(), &title)?,
            None => self.module.device().zeros_named(layout.bytes(), &title)?,
        };
        contents.pour(layout.bytes(), |offset, piece| {
            anyhow::Ok(buffer.slice(offset..offset + piece.len())?.write(piece)?)
        })?;
        Ok(Memory { title, buffer, layout, seed })
    }
}

/// Gives each argument its own noise under one seed.
pub fn seed_of_argument(seed: u64, index: usize) -> u64 {
    seed.rotate_left(32) ^ index as u64
}

/// The same for a buffer or variable with a name.
pub fn seed_of_name(seed: u64, name: &str) -> u64 {
    seed.rotate_left(32)
        ^ !name.bytes().fold(0u64, |hash, byte| hash.wrapping_mul(257).wrapping_add(byte.into()))
}
