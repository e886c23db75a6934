//! The code of one source, for the commands that write it or look into it.

use std::path::PathBuf;
use std::sync::Arc;

use super::built::{Built, Ingredients};
use super::{DeviceCode, Machine};
use crate::compile::{self, Compiled, Goal};
use crate::engine;
use crate::explain;
use crate::inspect::{self, CodeFile};
use crate::link::default_arch;
use crate::model::{Arch, CodeKind, Diagnostic, Options};
use crate::project::{CompileCommand, LinkSet, Mode, Target, Unapplied};
use crate::toolkit::Context;
use crate::toolkit::linker::Output;

/// A source with its command.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub file: Arc<CodeFile>,
    pub command: CompileCommand,
    /// Where the build's machine code comes from, if the source compiles to LTO-IR.
    pub link: Option<LinkSet>,
    pub has_own_options: bool,
}

pub(crate) struct Shipped {
    /// `None` if it did not compile.
    pub code: Option<Vec<u8>>,
    pub arch: Arch,
    pub compiler: String,
    pub log: String,
    pub built: Option<Built>,
    pub unapplied: Vec<Unapplied>,
    pub diagnostics: Vec<Diagnostic>,
    /// The sources and headers that it was made from.
    pub read: Vec<PathBuf>,
}

/// What a command that looks into binaries needs of a source.
#[derive(Clone, Copy, Default)]
pub(crate) struct Need<'a> {
    /// With none, the build's.
    pub architectures: &'a [Arch],
    pub one_is_enough: bool,
    /// Also those of the build's that were not named.
    pub whole_fatbin: bool,
    pub ptx: bool,
    /// Even if that takes a link.
    pub machine_code: bool,
    /// With source lines, which change no instruction.
    pub lines: bool,
}

impl Recipe {
    pub fn lone(file: Arc<CodeFile>, options: &Options) -> Self {
        Self {
            command: CompileCommand::lone(&file.path).overlaid(options),
            file,
            link: None,
            has_own_options: true,
        }
    }

    fn arch(&self, named: Option<Arch>, context: Context) -> Result<Arch, Diagnostic> {
        let targets = &self.command.targets;
        let spelled = named.map(|arch| targets.spelling_of(arch).unwrap_or(arch));
        match spelled.or_else(|| Some(compile::usual_arch(targets)?.0)) {
            Some(arch) => Ok(arch),
            None => Ok(default_arch(&context.toolchain.compiler()?.library)),
        }
    }

    /// With nothing added to the command's options.
    pub fn make(
        &mut self,
        arch: Option<Arch>,
        output: Output,
        context: Context,
    ) -> Result<Shipped, Diagnostic> {
        compile::resolve_targets(&mut self.command, context)?;
        let arch = self.arch(arch, context)?;
        if let Some(set) = self.link.as_ref().filter(|_| output == Output::Cubin) {
            return linked(set, arch, context);
        }
        let mut shipped = self.compile(Goal::new(arch, output), context)?;
        if let Some(text) = shipped.code.as_mut().filter(|_| output == Output::Ptx) {
            text.pop_if(|last| *last == 0);
        }
        if self.command.is_from_build() {
            shipped
                .diagnostics
                .extend(explain::arch_not_in_build(&self.command.targets, arch));
        }
        if let (Some(cubin), Some(object), Output::Cubin) =
            (&shipped.code, &self.command.object, output)
        {
            let ingredients = Ingredients {
                files: shipped.read.iter().map(PathBuf::as_path).collect(),
                has_own_options: self.has_own_options,
            };
            shipped.built = Some(Built::compare(
                &DeviceCode::of_cubin(cubin),
                arch,
                object,
                &ingredients,
            ));
        }
        Ok(shipped)
    }

    fn compile(&self, goal: Goal, context: Context) -> Result<Shipped, Diagnostic> {
        // A lone source's code is meant for the toolkit's linker.
        let linker = context
            .toolchain
            .nvjitlink()
            .ok()
            .filter(|_| !self.command.is_from_build());
        let goal = Goal {
            linker: linker.as_ref(),
            ..goal
        };
        let compiled = compile::compile(&self.file, &self.command, goal, context)?;
        let mut diagnostics = explain::explain_compilation(&compiled, &Machine(context));
        if is_without_kernels(&compiled) {
            diagnostics.extend(explain::without_kernels(&compiled));
        }
        Ok(Shipped {
            read: compiled.texts().map(|(path, _)| path.to_owned()).collect(),
            code: compiled.output,
            arch: goal.arch,
            compiler: compiled.compiler,
            log: compiled.log,
            built: None,
            unapplied: compiled.command.unapplied,
            diagnostics,
        })
    }

    /// The source as if it were the binary that is made of it, and what there is to say of that.
    pub fn into_binary(
        mut self,
        need: Need,
        context: Context,
    ) -> Result<(Option<CodeFile>, Vec<Diagnostic>), Diagnostic> {
        if need.lines {
            let of_link = self.link.iter_mut().map(|set| &mut set.options);
            of_link
                .chain([&mut self.command.options])
                .for_each(Options::add_lines);
        }
        compile::resolve_targets(&mut self.command, context)?;
        let (built, mut architectures) = (self.command.targets.architectures(), Vec::new());
        for &named in need.architectures {
            let own = Vec::from_iter(built.iter().copied().filter(|&arch| named.selects(arch)));
            architectures.extend(if own.is_empty() { vec![named] } else { own });
        }
        if architectures.is_empty() {
            let is_one = need.one_is_enough || built.is_empty();
            architectures = if is_one {
                vec![self.arch(None, context)?]
            } else {
                built
            };
        }
        let mut parts = Vec::new();
        if self.command.is_from_build() && !(need.machine_code && self.link.is_some()) {
            let packed = self.targets_for(&architectures, need);
            let goal = Goal {
                packed: &packed,
                ..Goal::new(architectures[0], Output::Cubin)
            };
            let mut shipped = self.compile(goal, context)?;
            let departures = architectures
                .iter()
                .filter_map(|&arch| explain::arch_not_in_build(&self.command.targets, arch));
            shipped
                .diagnostics
                .extend(departures.filter(|_| !need.whole_fatbin));
            parts.push(shipped);
        } else {
            for arch in architectures {
                parts.push(self.whole_if_possible(arch, context)?);
                if need.ptx && self.link.is_none() {
                    parts.push(self.make(Some(arch), Output::Ptx, context)?);
                }
            }
        }
        self.join(parts)
    }

    /// Those of the build's for these architectures, and what it lacks of what is needed.
    fn targets_for(&self, architectures: &[Arch], need: Need) -> Vec<Target> {
        let targets = &self.command.targets;
        let mut packed = targets.listed.clone();
        if need.whole_fatbin {
            return packed;
        }
        let is_narrowed = need.one_is_enough || !need.architectures.is_empty();
        packed.retain(|target| !is_narrowed || architectures.contains(&target.arch));
        for &arch in architectures {
            let is_absent = !packed.iter().any(|target| target.arch == arch);
            let wanted = [
                (CodeKind::Sass, is_absent || need.machine_code),
                (CodeKind::Ptx, need.ptx && need.one_is_enough),
            ];
            for (kind, _) in wanted.into_iter().filter(|(_, is_wanted)| *is_wanted) {
                let target = targets.way_to(kind, arch);
                packed.extend((!packed.contains(&target)).then_some(target));
            }
        }
        packed
    }

    /// A lone source is taken as `nvcc -c` takes it, unless it makes sense only in a link.
    fn whole_if_possible(&mut self, arch: Arch, context: Context) -> Result<Shipped, Diagnostic> {
        if !self.command.is_from_build() {
            self.command.mode = Mode::WholeProgram;
            let whole = self.make(Some(arch), Output::Cubin, context)?;
            let needs_link = ["Unresolved extern", "separate compilation", "-rdc"]
                .iter()
                .any(|words| whole.log.contains(words));
            match whole.code.as_deref() {
                Some(cubin) if has_kernel(cubin) != Some(false) && !whole.log.contains("-rdc") => {
                    return Ok(whole);
                }
                None if !needs_link => return Ok(whole),
                _ => self.command.mode = Mode::Relocatable,
            }
        }
        self.make(Some(arch), Output::Cubin, context)
    }

    fn join(&self, parts: Vec<Shipped>) -> Result<(Option<CodeFile>, Vec<Diagnostic>), Diagnostic> {
        let (mut files, mut diagnostics) = (Vec::new(), Vec::new());
        for part in parts {
            files.extend(
                part.code
                    .map(|code| inspect::open_bytes(&self.file.path, code.into()))
                    .transpose()?,
            );
            for diagnostic in part.diagnostics {
                diagnostics.extend((!diagnostics.contains(&diagnostic)).then_some(diagnostic));
            }
        }
        Ok((
            (!files.is_empty()).then(|| CodeFile::compiled_from(&self.file, files)),
            diagnostics,
        ))
    }
}

/// `None` if the code does not tell.
fn has_kernel(code: &[u8]) -> Option<bool> {
    let file = inspect::open_bytes("".as_ref(), code.to_vec().into()).ok()?;
    let entry = file
        .all_entries()
        .find(|entry| entry.kind != CodeKind::LtoIr)?;
    Some(
        entry
            .symbols()
            .ok()?
            .functions
            .iter()
            .any(|function| function.kernel),
    )
}

fn is_without_kernels(compiled: &Compiled) -> bool {
    compiled.output.as_deref().and_then(has_kernel) == Some(false)
}

fn linked(set: &LinkSet, arch: Arch, context: Context) -> Result<Shipped, Diagnostic> {
    let set = LinkSet {
        arch: Some(arch),
        ..set.clone()
    };
    let report = engine::link_and_explain(&set, context, &|_| {})?;
    let code = report
        .linked()
        .then(|| report.prepared.plain(Output::Cubin, context));
    let compiled = &report.prepared.compiled;
    let compiler = compiled.first().map_or("", |first| &first.compiler);
    Ok(Shipped {
        code: code.transpose()?,
        arch,
        compiler: format!("{compiler} and {}", report.plan().linker),
        unapplied: report.unapplied(),
        read: compiled
            .iter()
            .flat_map(Compiled::texts)
            .map(|(path, _)| path.to_owned())
            .collect(),
        log: report.log,
        built: report.built,
        diagnostics: report.diagnostics,
    })
}
