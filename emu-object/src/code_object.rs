//! The code for one target, from one ELF file or from raw instruction bytes.

use std::sync::OnceLock;

use bytes::Bytes;
use emu_core::{Target, WaveSize};

use crate::elf::{self, EM_AMDGPU, Elf, Header, SHT_DYNSYM, SHT_SYMTAB};
use crate::layout::{Layout, Lds};
use crate::limits::check;
use crate::lines::Lines;
use crate::metadata::Note;
use crate::relocation::{Bases, Relocations};
use crate::{Descriptor, Error, Frame, Kernel, Result, Segment, Symbol, SymbolKind};
use crate::{container, kernel, names, symbol, target};

/// A section of instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeSection {
    /// Such as `.text`.
    pub name: String,
    /// Where it starts in the image.
    pub address: u64,
    bytes: Bytes,
}

impl CodeSection {
    /// The instructions as the file has them, before relocation.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// The code for one target. Addresses count from the start of its [image](Self::image).
pub struct CodeObject {
    file: Bytes,
    header: Option<Header>,
    target: Target,
    layout: Layout,
    relocations: Relocations,
    lds_base: u64,
    symbols: Vec<Symbol>,
    code: Vec<CodeSection>,
    kernels: Vec<Kernel>,
    printf: Vec<String>,
    lines: OnceLock<Option<Lines>>,
}

impl CodeObject {
    /// Reads an ELF file. `wave_size` applies to code with no descriptor.
    pub(crate) fn parse(file: Bytes, wave_size: Option<WaveSize>) -> Result<Self> {
        if !file.starts_with(elf::MAGIC) {
            return Err(container::foreign(&file));
        }
        let elf = Elf::parse(&file)?;
        if elf.header.machine != EM_AMDGPU {
            return Err(Error::Foreign("it is an ELF file for another machine"));
        }
        let target = target::of_header(&elf.header)?;
        check_abi(&elf)?;

        let mut layout = Layout::new(&elf, &file)?;
        let raw = elf.symbols(if elf.header.linked { SHT_DYNSYM } else { SHT_SYMTAB })?;
        let (values, lds) = layout.place_symbols(&elf, &raw)?;
        let relocations = Relocations::read(&elf, &mut layout, &raw, &values)?;
        let symbols = if elf.header.linked && elf.table(SHT_SYMTAB).is_some() {
            let raw = elf.symbols(SHT_SYMTAB)?;
            let (values, _) = layout.place_symbols(&elf, &raw)?;
            symbol::collect(&elf, &layout, &raw, &values)
        } else {
            symbol::collect(&elf, &layout, &raw, &values)
        };
        let code = code_sections(&elf, &file, &layout)?;
        let (header, notes) = (Some(elf.header), elf.metadata_notes()?);

        let blank = Self::blank(file.clone(), target);
        let mut object = Self { header, layout, relocations, symbols, code, ..blank };
        object.read_kernels(&notes, wave_size)?;
        object.add_lds_variables(lds)?;
        Ok(object)
    }

    /// Instruction bytes with nothing around them.
    pub(crate) fn raw(bytes: Bytes, target: Target, wave_size: Option<WaveSize>) -> Result<Self> {
        if bytes.is_empty() || !bytes.len().is_multiple_of(4) {
            return Err(Error::Foreign("raw instructions must be one or more whole 4-byte words"));
        }
        let mut object = Self::blank(bytes.clone(), target);
        object.layout.push(0, bytes.len() as u64, bytes.clone(), true, false)?;
        object.code.push(CodeSection { name: ".text".into(), address: 0, bytes });
        object.read_kernels(&[], wave_size)?;
        Ok(object)
    }

    fn blank(file: Bytes, target: Target) -> Self {
        Self {
            file,
            header: None,
            target,
            layout: Layout::default(),
            relocations: Relocations::default(),
            lds_base: 0,
            symbols: Vec::new(),
            code: Vec::new(),
            kernels: Vec::new(),
            printf: Vec::new(),
            lines: OnceLock::new(),
        }
    }

    fn read_kernels(&mut self, notes: &[&[u8]], wave_size: Option<WaveSize>) -> Result<()> {
        let mut metadata = Vec::new();
        for note in notes {
            let note = Note::parse(note)?;
            metadata.extend(note.kernels);
            self.printf.extend(note.printf);
        }
        self.kernels = kernel::described(&self.symbols, metadata, |symbol| self.descriptor(symbol))?;
        // A compiler's file with metadata and no kernel holds device functions, which cannot be launched.
        if self.kernels.is_empty() && notes.is_empty() {
            let wave_size = wave_size.unwrap_or(self.target.default_wave_size());
            self.kernels = kernel::bare(&self.symbols, &self.code, self.target, wave_size);
        }
        Ok(())
    }

    fn descriptor(&self, symbol: &Symbol) -> Result<Descriptor> {
        let corrupt = |fault| Error::Corrupt(format!("the kernel descriptor `{}` {fault}", symbol.name));
        let bytes = self.layout.read(symbol.address, Descriptor::SIZE as u64);
        let mut bytes = *bytes.and_then(<[u8]>::first_chunk).ok_or_else(|| corrupt("is cut short"))?;
        self.relocations.apply(&mut bytes, symbol.address, Bases::default())?;
        let descriptor = Descriptor::decode(&bytes, symbol.address, self.target);
        let segment = self.layout.segment_of(descriptor.entry, 4).map(|index| &self.segments()[index]);
        if !segment.is_some_and(|segment| segment.executable) || !descriptor.entry.is_multiple_of(4) {
            return Err(corrupt("does not point at an instruction"));
        }
        Ok(descriptor)
    }

    /// Kernels may share code, so LDS symbols go after the LDS of them all, and every kernel gets the room.
    fn add_lds_variables(&mut self, lds: Lds) -> Result<()> {
        if lds.alignment == 0 {
            return Ok(());
        }
        let mut described: Vec<_> = (self.kernels.iter_mut())
            .filter(|kernel| kernel.descriptor_address.is_some())
            .map(|kernel| &mut kernel.descriptor.group_segment_fixed_size)
            .collect();
        let used = described.iter().map(|size| u64::from(**size)).max().unwrap_or(0);
        self.lds_base = used.next_multiple_of(lds.alignment);
        let total = check("the size of LDS variables", self.lds_base + lds.size, u32::MAX.into())?;
        described.iter_mut().for_each(|size| **size = total as u32);
        Ok(())
    }

    /// What it was compiled for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The AMDHSA code object version, from 3 to 6; `None` for bare code.
    pub fn version(&self) -> Option<u32> {
        self.header?.version()
    }

    /// The ELF file or the raw instructions, decompressed.
    pub fn file(&self) -> &[u8] {
        &self.file
    }

    /// Its kernels, the loader's own among them.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernels that `name`, mangled or not, matches most closely. More than one means it is ambiguous.
    pub fn find_kernels(&self, name: &str) -> Vec<&Kernel> {
        names::closest(self.kernels.iter().map(|kernel| (&*kernel.name, kernel)), name)
    }

    /// The `amdhsa.printf` strings, each `ID:N:SIZE1:...:SIZEN:FORMAT`.
    pub fn printf_formats(&self) -> &[String] {
        &self.printf
    }

    /// Its symbols, in order of address.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// The symbol with exactly this name.
    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.symbols.iter().filter(|symbol| symbol.name == name).max_by_key(|symbol| symbol.global)
    }

    /// The global variable that `name`, mangled or not, alone matches most closely.
    pub fn variable(&self, name: &str) -> Option<&Symbol> {
        let variables = self.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Variable);
        match names::closest(variables.map(|symbol| (&*symbol.name, symbol)), name)[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// The function around `address`, or else the last label before it, and the offset from there.
    pub fn function_at(&self, address: u64) -> Option<(&Symbol, u64)> {
        let start = self.segments()[self.layout.segment_of(address, 1)?].range.start;
        let before = &self.symbols[..self.symbols.partition_point(|symbol| symbol.address <= address)];
        let mut nearby = before.iter().rev().take_while(|symbol| symbol.address >= start);
        let function = nearby.clone().find(|symbol| symbol.kind == SymbolKind::Function);
        let symbol = match function {
            Some(it) if it.size == 0 || address - it.address < it.size => it,
            _ => nearby.find(|it| it.is_code()).filter(|it| it.kind == SymbolKind::Label)?,
        };
        Some((symbol, address - symbol.address))
    }

    /// The sections to disassemble, in order of address.
    pub fn code_sections(&self) -> &[CodeSection] {
        &self.code
    }

    /// The source of the instruction at `address`, innermost inlined frame first. Empty without usable debug
    /// information, which is read on the first call.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let lines = self.lines.get_or_init(|| self.header.and_then(|_| Lines::read(&self.file).ok()));
        lines.as_ref().map_or_else(Vec::new, |lines| lines.frames(address))
    }

    /// The used ranges of the image, disjoint and in order.
    pub fn segments(&self) -> &[Segment] {
        &self.layout.segments
    }

    /// The image's size in bytes.
    pub fn image_size(&self) -> u64 {
        self.layout.size()
    }

    /// What the image's base address must be a multiple of.
    pub fn image_alignment(&self) -> u64 {
        self.layout.alignment.max(256)
    }

    /// The symbols that the code needs and the file lacks. With any, there is no image.
    pub fn undefined_symbols(&self) -> &[String] {
        &self.relocations.undefined
    }

    /// The memory of this code object when it is loaded at `base`, with every relocation applied.
    pub fn image(&self, base: u64) -> Result<Vec<u8>> {
        if !self.undefined_symbols().is_empty() {
            let names = self.undefined_symbols().iter().map(|name| names::demangle(name).into_owned());
            return Err(Error::UndefinedSymbols(names.collect()));
        }
        let size = self.image_size();
        let image = usize::try_from(size).ok().and_then(|size| bytemuck::try_zeroed_vec(size).ok());
        let mut image: Vec<u8> = image.ok_or(Error::OutOfMemory(size))?;
        for (segment, contents) in self.segments().iter().zip(&self.layout.contents) {
            image[segment.range.start as usize..][..contents.len()].copy_from_slice(contents);
        }
        self.relocations.apply(&mut image, 0, Bases { image: base, lds: self.lds_base })?;
        Ok(image)
    }
}

impl std::fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CodeObject({}, {} kernels)", self.target, self.kernels.len())
    }
}

/// Other ABIs set registers up differently, so running their code would silently go wrong.
fn check_abi(elf: &Elf) -> Result<()> {
    let abi = match (elf.header.version(), elf.header.os) {
        (Some(3..=6), _) => return Ok(()),
        (Some(version), _) => {
            let text =
                format!("code object version {version} is not supported; amdemu reads versions 3 to 6");
            return Err(Error::Unsupported(text));
        }
        (_, 65) => "AMDPAL",
        (_, 66) => "Mesa",
        _ if elf.section_named(".AMDGPU.config").is_some() => "no operating system",
        _ => return Ok(()),
    };
    Err(Error::Unsupported(format!("the code was compiled for {abi}; compile it for amdgcn-amd-amdhsa")))
}

fn code_sections(elf: &Elf, file: &Bytes, layout: &Layout) -> Result<Vec<CodeSection>> {
    let mut code = Vec::new();
    for (section, address) in elf.sections.iter().zip(&layout.sections) {
        let (true, &Some(address)) = (section.is_code(), address) else { continue };
        let bytes = file.slice_ref(elf.contents(section)?);
        if bytes.is_empty() {
            continue;
        }
        let name = String::from_utf8_lossy(section.name).into_owned();
        if layout.segment_of(address, bytes.len() as u64).is_none() {
            return Err(Error::Corrupt(format!("the section `{name}` lies outside every segment")));
        }
        code.push(CodeSection { name, address, bytes });
    }
    code.sort_by_key(|section| section.address);
    Ok(code)
}
