//! Finds the kernel to launch, and the code to load for it.

use crate::engine::BuildOutput;
use crate::inspect::coverage::loaded_entry;
use crate::inspect::index::SymbolName;
use crate::inspect::{CodeFile, ParallelScan, SymbolDepth, find};
use crate::link::{LinkedCode, PreparedLink};
use crate::model::{Arch, CodeKind, Diagnostic, DiagnosticCode, FunctionSymbol, name, text};
use crate::toolkit::ToolContext;
use crate::toolkit::linker::OutputKind;

const MAX_LISTED: usize = 12;

pub(crate) struct LaunchableKernel {
    pub function: FunctionSymbol,
    /// The cubin or PTX to load.
    pub image: Vec<u8>,
    /// The architecture that `image` was built for.
    pub arch: Arch,
    /// PTX that declares the kernel, or an empty string if there is none.
    pub ptx: String,
}

impl LaunchableKernel {
    /// Finds the kernel in a link's result. Without a name, there must be exactly one kernel.
    pub fn in_link(
        output: &BuildOutput,
        product: &LinkedCode,
        wanted: Option<&str>,
        context: ToolContext,
    ) -> Result<Self, Diagnostic> {
        let function = choose(&product.symbols.functions, wanted)?.clone();
        let linked_ptx = product.ptx.as_deref().unwrap_or_default();
        let inputs_ptx = output
            .link()
            .map(PreparedLink::inputs_ptx)
            .unwrap_or_default();
        Ok(Self {
            function,
            image: output.user_code(OutputKind::Cubin, context)?,
            arch: output.arch,
            ptx: format!("{linked_ptx}\n{inputs_ptx}"),
        })
    }

    /// Finds the kernel among the entries of a binary that the driver would load on this GPU.
    pub fn in_file(
        file: &CodeFile,
        wanted: Option<&str>,
        gpu: Arch,
        context: ToolContext,
    ) -> Result<Self, Diagnostic> {
        let bundles = file.fatbins.iter();
        let entries: Vec<_> = bundles
            .filter_map(|bundle| loaded_entry(file, bundle, gpu))
            .filter(|entry| !entry.is_relocatable_copy() && entry.kind != CodeKind::TileIr)
            .map(|entry| entry.index)
            .collect();
        if entries.is_empty() {
            let message = format!("{} has no code for {gpu}", file.path.display());
            let diagnostic =
                Diagnostic::error(DiagnosticCode::NoCodeForGpu, message).about(&file.path);
            return Err(diagnostic.help("`fatscope list` shows what it contains"));
        }
        let scan = ParallelScan::quiet(&context.limits.cancel);
        let lists = scan.map(file, &entries, |entry, unpacker| {
            entry.symbols_with(unpacker, SymbolDepth::Functions)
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

fn choose<'a>(
    functions: &'a [FunctionSymbol],
    wanted: Option<&str>,
) -> Result<&'a FunctionSymbol, Diagnostic> {
    let mut kernels: Vec<&FunctionSymbol> = functions.iter().filter(|f| f.kernel).collect();
    kernels.sort_by_key(|kernel| &kernel.name);
    kernels.dedup_by_key(|kernel| &kernel.name);
    let mut matching = kernels.clone();
    if let Some(wanted) = wanted {
        let names = kernels
            .iter()
            .map(|one| SymbolName::new(one.name.as_str().into()));
        let closest = find::closest(names.zip(matching).collect(), wanted);
        matching = closest.into_iter().map(|(_, kernel)| kernel).collect();
    }
    let ambiguous = |message| Diagnostic::error(DiagnosticCode::AmbiguousName, message);
    let error = match (matching.len(), wanted) {
        (1, _) => return Ok(matching[0]),
        (0, None) => Diagnostic::error(DiagnosticCode::NoKernel, "there is no kernel to run"),
        (0, Some(name)) => Diagnostic::error(
            DiagnosticCode::NoMatch,
            format!("no kernel matches `{name}`"),
        ),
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
