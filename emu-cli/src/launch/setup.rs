//! A kernel with its arguments in device memory, ready to launch.

use std::path::{Path, PathBuf};

use amdemu::{Arg, Kernel, Launch, Parameter, ParameterKind, Report, Shape, Site};
use anyhow::{Context, Result, bail, ensure};
use emu_input::{BufferSpec, Element, Layout, Spec, scalar_bytes};
use emu_object::TritonInfo;

use super::expectation::{self, MOST_RETRACED, Objection};
use super::made_up::{self, declared};
use super::scope::{seed_of_argument, seed_of_name};
use super::{ExecutionOptions, InputOptions, Memory, Scope};
use crate::code::CodeOptions;
use crate::console::Console;

pub struct Setup {
    pub scope: Scope,
    pub kernel: Kernel,
    pub parameters: Vec<Parameter>,
    /// For each argument, its memory if it is a buffer.
    pub buffers: Vec<Option<Memory>>,
    /// The global variables that `--set` named.
    pub globals: Vec<(String, Memory)>,
    /// The options as given, with what was assumed for them.
    pub completed: InputOptions,
    /// The same, with what Triton's file adds.
    options: InputOptions,
    args: Vec<Arg>,
}

impl Setup {
    pub fn new(file: &Path, code: &CodeOptions, options: &InputOptions, console: &Console) -> Result<Self> {
        let scope = Scope::new(code.binary(file, console)?, code.device.as_deref(), file)?;
        let kernel = code.kernel(&scope.module)?;
        Self::within(scope, kernel, options, console)
    }

    pub fn within(scope: Scope, kernel: Kernel, options: &InputOptions, console: &Console) -> Result<Self> {
        let parameters = kernel.parameters().unwrap_or_default();
        let triton = TritonInfo::beside(&scope.file)?.filter(|triton| triton.name == kernel.name());
        let (buffers, globals, args) = Default::default();
        let (completed, options) = (options.clone(), options.clone());
        let mut this = Self { scope, kernel, parameters, buffers, globals, completed, options, args };
        if let Some(triton) = &triton {
            this.adopt(triton, console);
        }
        let shape = this.launch().shape()?;
        for spec in this.specs(&shape, triton.as_ref(), console)? {
            let index = this.args.len();
            this.add_argument(&spec, console).with_context(|| this.title(index))?;
        }
        for (name, spec) in this.options.set.clone() {
            this.set_global(&name, &spec).with_context(|| format!("setting `{name}`"))?;
        }
        Ok(this)
    }

    /// Every file that was read.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let specs = self.options.args.iter().chain(self.options.set.iter().map(|(_, spec)| spec));
        specs.filter_map(Spec::path).map(|path| self.scope.folder.join(path)).chain(self.scope.files())
    }

    /// Who stored the differing elements, if that can be found soon. The launch is run again on a new
    /// device, which gives out the same addresses.
    pub fn retrace(
        &self,
        objections: &[Objection],
        report: &Report,
        execution: &ExecutionOptions,
    ) -> Option<Vec<Option<Site>>> {
        let work = report.instructions.saturating_mul(u64::from(execution.warmup) + 1);
        // A pipe cannot be read twice.
        if objections.is_empty() || work > MOST_RETRACED || !self.files().all(|path| path.is_file()) {
            return None;
        }
        let scope = self.scope.afresh().ok()?;
        let kernel = scope.module.kernel(self.kernel.name()).ok()?;
        let again = Self::within(scope, kernel, &self.completed, &Console::capturing()).ok()?;
        let mut stores = vec![None; expectation::addresses(objections).len()];
        expectation::retrace(execution.apply(again.launch()), execution.warmup, objections, &mut stores)
            .ok()?;
        Some(stores)
    }

    /// A launch with the shape and the arguments. Launches share the buffers.
    pub fn launch<'a>(&self) -> Launch<'a> {
        self.options.apply(self.kernel.launch()).args(self.args.iter().cloned())
    }

    /// Takes from Triton's file what the command line leaves open.
    fn adopt(&mut self, triton: &TritonInfo, console: &Console) {
        let (block, lds) = (
            *self.options.block.get_or_insert(triton.block.into()),
            *self.options.lds.get_or_insert(triton.lds),
        );
        self.options.cooperative |= triton.cooperative;
        console.note(format_args!(
            "with {}: --block {block} --lds {lds}",
            self.scope.file.with_extension("json").display()
        ));
    }

    /// The arguments as given or made up, and those that Triton appends. Says what it assumed.
    fn specs(&mut self, shape: &Shape, triton: Option<&TritonInfo>, console: &Console) -> Result<Vec<Spec>> {
        let trailing = triton.map_or(&[][..], |triton| &triton.scratch_args);
        let own = self.parameters.len().saturating_sub(trailing.len());
        let (mut specs, mut assumed) = (self.options.args.clone(), Vec::new());
        if self.options.grid.is_none() && self.options.global.is_none() {
            self.completed.grid = Some(1.into());
            assumed.push("--grid 1".to_owned());
        }
        if self.options.block.is_none() {
            self.completed.block = Some(shape.block.into());
            let axes = shape.block[..shape.rank.into()].iter().map(u32::to_string);
            assumed.push(format!("--block {}", axes.collect::<Vec<_>>().join(",")));
        }
        if specs.is_empty() {
            for spec in made_up::specs(&self.kernel, shape, own, self.options.noisy) {
                specs.push(spec.parse()?);
                assumed.push(if spec.contains('[') {
                    format!("--arg '{spec}'")
                } else {
                    format!("--arg {spec}")
                });
            }
        }
        self.completed.args = specs.clone();
        if !assumed.is_empty() {
            console.note(format_args!("assumed {}", assumed.join(" ")));
        }
        if specs.len() == own {
            for &size in trailing {
                let spec = if size == 0 {
                    "null".into()
                } else {
                    format!("u8[{}]", size.saturating_mul(shape.workgroups()))
                };
                specs.push(spec.parse()?);
            }
        }
        if self.kernel.parameters().is_some() && specs.len() != self.parameters.len() {
            let (wanted, signature) =
                (crate::render::counted(own as u64, "argument"), self.kernel.signature());
            bail!("the kernel takes {wanted}, but got {}\n  {signature}", specs.len());
        }
        Ok(specs)
    }

    fn title(&self, index: usize) -> String {
        match self.parameters.get(index).and_then(|parameter| parameter.name.as_ref()) {
            Some(name) => format!("argument {index} ({name})"),
            None => format!("argument {index}"),
        }
    }

    fn add_argument(&mut self, spec: &Spec, console: &Console) -> Result<()> {
        let index = self.args.len();
        let memory = match spec {
            Spec::Buffer(spec) => Some(self.allocate(index, spec, console)?),
            _ => self.existing(spec)?,
        };
        let arg = self.arg(index, spec, memory.as_ref());
        self.args.push(arg.map_err(|error| anyhow::anyhow!("{error}\n  {}", self.kernel.signature()))?);
        self.buffers.push(memory);
        Ok(())
    }

    /// The memory that `spec` refers to, if it is a reference.
    fn existing(&self, spec: &Spec) -> Result<Option<Memory>> {
        Ok(Some(match spec {
            Spec::Same(earlier) => {
                let memory = self.buffers.get(*earlier).cloned().flatten();
                memory.with_context(|| format!("argument {earlier} is not an earlier buffer"))?
            }
            Spec::Named(name, 0) => {
                self.scope.shared(name).with_context(|| format!("[buffers] has no `{name}`"))?.clone()
            }
            Spec::Named(name, offset) => {
                let whole = self.scope.shared(name).with_context(|| format!("[buffers] has no `{name}`"))?;
                let buffer = whole.buffer.slice(*offset..whole.buffer.len())?;
                let flat = |element| Layout::flat(element, buffer.len());
                let layout = flat(whole.layout.element()).or_else(|_| flat(Element::U8))?;
                Memory { title: format!("{name}+{offset}"), buffer, layout, seed: whole.seed }
            }
            _ => return Ok(None),
        }))
    }

    fn arg(&self, index: usize, spec: &Spec, memory: Option<&Memory>) -> Result<Arg> {
        let parameter = self.parameters.get(index);
        let is_number = parameter.is_some_and(|it| it.kind == ParameterKind::Value && declared(it).is_some());
        Ok(match (spec, parameter) {
            (Spec::Value(bytes), _) => Arg::bytes(bytes),
            (Spec::Local(size), _) => Arg::local(*size),
            (Spec::Untyped(text), None) => {
                Arg::bytes(&scalar_bytes(text, 4 * text.split(',').count(), None)?)
            }
            (Spec::Untyped(text), Some(parameter)) => match parameter.kind {
                ParameterKind::Buffer => {
                    bail!("expected a buffer, such as 'f32[64]', @in.npy or null, not {text}")
                }
                ParameterKind::Local => bail!("expected local memory, such as local:{text}"),
                _ => Arg::bytes(&scalar_bytes(text, parameter.size as usize, declared(parameter))?),
            },
            _ => (&memory.filter(|_| !is_number).context("expected a number, not a buffer")?.buffer).into(),
        })
    }

    fn allocate(&self, index: usize, spec: &BufferSpec, console: &Console) -> Result<Memory> {
        let (title, seed) = (self.title(index), seed_of_argument(self.options.seed, index));
        let pointer = self.parameters.get(index).filter(|it| it.kind == ParameterKind::Buffer);
        let wanted = pointer.and_then(declared).map(|(element, _)| element);
        let memory = self.scope.allocate(title, spec, wanted, seed, None)?;
        // NumPy's default of 64 bits is an easy mistake, and gives nonsense with no fault.
        let (title, given) = (&memory.title, memory.layout.element());
        if let Some(wanted) = wanted.filter(|wanted| wanted.size() > 1 && given.size() > 1)
            && (wanted.size(), wanted.is_float()) != (given.size(), given.is_float())
        {
            console.say(format_args!("warning: {title} holds {given}, but the kernel reads it as {wanted}"));
        }
        Ok(memory)
    }

    /// A global variable, seen as the words or bytes that fill it unless `--set` gave it a type.
    pub fn global(&self, name: &str) -> Result<Memory> {
        if let Some((_, memory)) = self.globals.iter().rfind(|(set, _)| set == name) {
            return Ok(memory.clone());
        }
        let buffer = self.scope.module.global::<u8>(name)?;
        let layout =
            Layout::flat(Element::U32, buffer.len()).or_else(|_| Layout::flat(Element::U8, buffer.len()))?;
        Ok(Memory { title: name.into(), buffer, layout, seed: seed_of_name(self.options.seed, name) })
    }

    fn set_global(&mut self, name: &str, spec: &Spec) -> Result<()> {
        let mut memory = self.global(name)?;
        let size = memory.buffer.len();
        let bytes = match spec {
            Spec::Untyped(text) => scalar_bytes(text, size, None)?,
            Spec::Value(bytes) => bytes.clone(),
            Spec::Buffer(spec) => {
                let array = spec.build(&self.scope.folder, None, memory.seed)?;
                memory.layout = array.layout().clone();
                array.bytes().into()
            }
            _ => {
                let pointee = self.existing(spec)?.context("a global variable cannot hold local memory")?;
                pointee.buffer.address().to_le_bytes().into()
            }
        };
        ensure!(bytes.len() == size, "the variable has {size} bytes, but the value has {}", bytes.len());
        memory.buffer.write(&bytes)?;
        self.globals.push((name.into(), memory));
        Ok(())
    }
}
