//! The processors that amdemu runs, and what sets them apart.

use std::fmt;
use std::str::FromStr;

use emu_mem::Generation;

/// A set of instruction set variants. A processor has one; a table row names all that have its opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa(u16);

#[allow(missing_docs, reason = "named after their processors")]
impl Isa {
    pub const GFX9_GENERIC: Self = Self(1 << 0);
    /// Also gfx902, gfx909 and gfx90c.
    pub const GFX900: Self = Self(1 << 1);
    pub const GFX904: Self = Self(1 << 2);
    pub const GFX906: Self = Self(1 << 3);
    pub const GFX908: Self = Self(1 << 4);
    pub const GFX90A: Self = Self(1 << 5);
    pub const GFX9_4_GENERIC: Self = Self(1 << 6);
    pub const GFX942: Self = Self(1 << 7);
    /// Also gfx10-1-generic.
    pub const GFX1010: Self = Self(1 << 8);
    /// Also gfx1012.
    pub const GFX1011: Self = Self(1 << 9);
    pub const GFX1013: Self = Self(1 << 10);
    /// All of gfx103x.
    pub const RDNA2: Self = Self(1 << 11);

    /// GFX9 before the matrix cores.
    pub const VEGA: Self = Self(0x000f);
    pub const CDNA3: Self = Self::GFX9_4_GENERIC.and(Self::GFX942);
    /// The targets with one file of VGPRs and AGPRs.
    pub const CDNA2_UP: Self = Self::GFX90A.and(Self::CDNA3);
    pub const CDNA: Self = Self::GFX908.and(Self::CDNA2_UP);
    pub const GFX9: Self = Self::VEGA.and(Self::CDNA);
    pub const RDNA1: Self = Self(0x0700);
    pub const GFX10: Self = Self::RDNA1.and(Self::RDNA2);
    pub const ALL: Self = Self::GFX9.and(Self::GFX10);
    pub const NONE: Self = Self(0);

    /// The variants of both sets.
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The variants of this set that `other` lacks.
    pub const fn but(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether the sets share a variant.
    pub const fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// A processor as LLVM names it, real or generic.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    /// As in `-mcpu`.
    pub name: &'static str,
    /// `EF_AMDGPU_MACH` in an ELF header's `e_flags`.
    pub mach: u8,
    /// Its one instruction set variant.
    pub isa: Isa,
    /// The generic processor whose code it also runs.
    pub generic: &'static str,
}

impl Processor {
    /// Every supported processor.
    pub const ALL: &'static [Self] = &[
        Self::new("gfx900", 0x2c, Isa::GFX900, "gfx9-generic"),
        Self::new("gfx902", 0x2d, Isa::GFX900, "gfx9-generic"),
        Self::new("gfx904", 0x2e, Isa::GFX904, "gfx9-generic"),
        Self::new("gfx906", 0x2f, Isa::GFX906, "gfx9-generic"),
        Self::new("gfx908", 0x30, Isa::GFX908, ""),
        Self::new("gfx909", 0x31, Isa::GFX900, "gfx9-generic"),
        Self::new("gfx90a", 0x3f, Isa::GFX90A, ""),
        Self::new("gfx90c", 0x32, Isa::GFX900, "gfx9-generic"),
        Self::new("gfx942", 0x4c, Isa::GFX942, "gfx9-4-generic"),
        Self::new("gfx1010", 0x33, Isa::GFX1010, "gfx10-1-generic"),
        Self::new("gfx1011", 0x34, Isa::GFX1011, "gfx10-1-generic"),
        Self::new("gfx1012", 0x35, Isa::GFX1011, "gfx10-1-generic"),
        Self::new("gfx1013", 0x42, Isa::GFX1013, "gfx10-1-generic"),
        Self::new("gfx1030", 0x36, Isa::RDNA2, "gfx10-3-generic"),
        Self::new("gfx1031", 0x37, Isa::RDNA2, "gfx10-3-generic"),
        Self::new("gfx1032", 0x38, Isa::RDNA2, "gfx10-3-generic"),
        Self::new("gfx1033", 0x39, Isa::RDNA2, "gfx10-3-generic"),
        Self::new("gfx1034", 0x3e, Isa::RDNA2, "gfx10-3-generic"),
        Self::new("gfx1035", 0x3d, Isa::RDNA2, "gfx10-3-generic"),
        Self::new("gfx1036", 0x45, Isa::RDNA2, "gfx10-3-generic"),
        Self::new("gfx9-generic", 0x51, Isa::GFX9_GENERIC, ""),
        Self::new("gfx9-4-generic", 0x5f, Isa::GFX9_4_GENERIC, ""),
        Self::new("gfx10-1-generic", 0x52, Isa::GFX1010, ""),
        Self::new("gfx10-3-generic", 0x53, Isa::RDNA2, ""),
    ];

    const fn new(name: &'static str, mach: u8, isa: Isa, generic: &'static str) -> Self {
        Self { name, mach, isa, generic }
    }

    /// The processor with this `EF_AMDGPU_MACH`.
    pub fn from_mach(mach: u8) -> Option<&'static Self> {
        Self::ALL.iter().find(|processor| processor.mach == mach)
    }

    /// Whether code compiled for `other` runs here.
    pub fn runs(&self, other: &Self) -> bool {
        self == other || self.generic == other.name
    }
}

/// How code was compiled with respect to `xnack` or `sramecc`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Setting {
    /// It runs either way, or the processor lacks the feature.
    #[default]
    Any,
    /// `feature-`
    Off,
    /// `feature+`
    On,
}

/// A processor with its feature settings, as in `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The processor.
    pub processor: &'static Processor,
    /// Replay of faulting memory instructions.
    pub xnack: Setting,
    /// Error correction of registers.
    pub sramecc: Setting,
}

impl Target {
    /// Whether this target is one of `set`.
    pub fn is(self, set: Isa) -> bool {
        self.processor.isa.meets(set)
    }

    /// Whether D16 loads zero the other half. Cards that have SRAM ECC ship with it on.
    pub fn d16_zeroes_other_half(self) -> bool {
        self.is(Isa::GFX906.and(Isa::CDNA)) && self.sramecc != Setting::Off
    }

    /// The layout of its buffer descriptors.
    pub fn buffer_generation(self) -> Generation {
        if self.is(Isa::GFX10) { Generation::Gfx10 } else { Generation::Gfx9 }
    }

    /// The wave size that LLVM compiles for unless told otherwise.
    pub fn default_wave_size(self) -> WaveSize {
        if self.is(Isa::GFX10) { WaveSize::Wave32 } else { WaveSize::Wave64 }
    }
}

impl From<&'static Processor> for Target {
    fn from(processor: &'static Processor) -> Self {
        Self { processor, xnack: Setting::Any, sramecc: Setting::Any }
    }
}

/// A target name that amdemu does not run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("target `{0}` is not supported; amdemu runs {names}", names = processor_names())]
pub struct UnknownTarget(pub String);

fn processor_names() -> String {
    Processor::ALL.iter().map(|processor| processor.name).collect::<Vec<_>>().join(", ")
}

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(text: &str) -> Result<Self, UnknownTarget> {
        let unknown = || UnknownTarget(text.to_owned());
        let mut parts = text.split(':');
        let name = parts.next().unwrap_or_default();
        let mut target = Self::from(Processor::ALL.iter().find(|p| p.name == name).ok_or_else(unknown)?);
        for feature in parts {
            match feature {
                "xnack+" => target.xnack = Setting::On,
                "xnack-" => target.xnack = Setting::Off,
                "sramecc+" => target.sramecc = Setting::On,
                "sramecc-" => target.sramecc = Setting::Off,
                _ => return Err(unknown()),
            }
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.processor.name)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            match setting {
                Setting::Any => {}
                Setting::Off => write!(f, ":{name}-")?,
                Setting::On => write!(f, ":{name}+")?,
            }
        }
        Ok(())
    }
}

/// The number of lanes in a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    /// GFX10 only.
    Wave32 = 32,
    /// Every target.
    Wave64 = 64,
}

impl WaveSize {
    /// 32 or 64.
    pub const fn lanes(self) -> usize {
        self as usize
    }

    /// A lane mask with every lane set.
    pub const fn full_mask(self) -> u64 {
        u64::MAX >> (64 - self.lanes())
    }
}
