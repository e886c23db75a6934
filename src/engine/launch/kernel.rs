//! Finds the kernel to launch, and the code to load for it.

use crate::engine::BuildOutput;
use crate::inspect::coverage::loaded_entry;
use crate::inspect::index::Name;
use crate::inspect::{CodeFile, Depth, ParallelScan, find};
use crate::link::{LinkedCode, Prepared};
use crate::model::{Arch, Code, CodeKind, Diagnostic, Function, name, text};
use crate::toolkit::Context;
use crate::toolkit::linker::Output;

const MAX_LISTED: usize = 12;

pub(crate) struct Kernel {
    pub function: Function,
    /// The cubin or PTX to load.
    pub image: Vec<u8>,
    /// The architecture that `image` was built for.
    pub arch: Arch,
    /// PTX that declares the kernel, or an empty string if there is none.
    pub ptx: String,
}

impl Kernel {
    /// Finds the kernel in a link's result. Without a name, there must be exactly one kernel.
    pub fn in_link(
        output: &BuildOutput,
        product: &LinkedCode,
        wanted: Option<&str>,
        context: Context,
    ) -> Result<Self, Diagnostic> {
        let function = choose(&product.symbols.functions, wanted)?.clone();
        let linked_ptx = product.ptx.as_deref().unwrap_or_default();
        let inputs_ptx = output.link().map(Prepared::inputs_ptx).unwrap_or_default();
        Ok(Self {
            function,
            image: output.plain(Output::Cubin, context)?,
            arch: output.arch,
            ptx: format!("{linked_ptx}\n{inputs_ptx}"),
        })
    }

    /// Finds the kernel among the entries of a binary that the driver would load on this GPU.
    pub fn in_file(
        file: &CodeFile,
        wanted: Option<&str>,
        gpu: Arch,
        context: Context,
    ) -> Result<Self, Diagnostic> {
        let bundles = file.bundles.iter();
        let entries: Vec<_> = bundles
            .filter_map(|bundle| loaded_entry(file, bundle, gpu))
            .filter(|entry| !entry.is_spare_copy())
            .map(|entry| entry.index)
            .collect();
        if entries.is_empty() {
            let message = format!("{} has no code for {gpu}", file.path.display());
            let diagnostic = Diagnostic::error(Code::NoCodeForGpu, message).about(&file.path);
            return Err(diagnostic.help("`fatscope list` shows what it contains"));
        }
        let scan = ParallelScan::quiet(&context.limits.cancel);
        let lists = scan.map(file, &entries, |entry, unpacker| {
            entry.symbols_with(unpacker, Depth::Functions)
        });
        let mut functions = Vec::new();
        let mut entry_of = Vec::new();
        for (&entry, list) in entries.iter().zip(lists.unwrap_or_default()) {
            functions.extend(list?.functions);
            entry_of.resize(functions.len(), entry);
        }
        let function = choose(&functions, wanted)?;
        let index = functions.iter().position(|one| one.name == function.name);
        let entry = file.entry(entry_of[index.unwrap_or_default()]);
        let image = entry.bytes()?;
        Ok(Self {
            function: function.clone(),
            ptx: match entry.kind {
                CodeKind::Ptx => text::decode(&image),
                _ => String::new(),
            },
            image,
            arch: entry.arch,
        })
    }
}

fn choose<'a>(functions: &'a [Function], wanted: Option<&str>) -> Result<&'a Function, Diagnostic> {
    let mut kernels: Vec<&Function> = functions.iter().filter(|f| f.kernel).collect();
    kernels.sort_by_key(|kernel| &kernel.name);
    kernels.dedup_by_key(|kernel| &kernel.name);
    let mut matching = kernels.clone();
    if let Some(wanted) = wanted {
        let names = kernels
            .iter()
            .map(|one| Name::new(one.name.as_str().into()));
        let closest = find::closest(names.zip(matching).collect(), wanted);
        matching = closest.into_iter().map(|(_, kernel)| kernel).collect();
    }
    let ambiguous = |message| Diagnostic::error(Code::AmbiguousName, message);
    let error = match (matching.len(), wanted) {
        (1, _) => return Ok(matching[0]),
        (0, None) => Diagnostic::error(Code::NoKernel, "there is no kernel to run"),
        (0, Some(name)) => Diagnostic::error(Code::NoMatch, format!("no kernel matches `{name}`")),
        (count, None) => ambiguous(format!("there are {count} kernels")),
        (count, Some(name)) => ambiguous(format!("{count} kernels match `{name}`")),
    };
    let listed = match (matching.is_empty(), kernels.is_empty()) {
        (_, true) => return Err(error),
        (true, _) => kernels.iter(),
        (false, _) => matching.iter(),
    };
    let names = listed.map(|kernel| name::shorten(&name::demangle(&kernel.name), 100));
    let names = text::list(names, MAX_LISTED);
    Err(error.help(format!("give --kernel one of {names}")))
}
