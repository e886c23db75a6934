//! Finding the kernel to launch, and the code to load for it.

use crate::engine::BuildOutput;
use crate::inspect::coverage::loaded_entry;
use crate::inspect::index::Name;
use crate::inspect::{CodeFile, Depth, ParallelScan, find};
use crate::link::{LinkedCode, Prepared};
use crate::model::{Arch, Code, CodeKind, Diagnostic, Function, name, text};
use crate::toolkit::Context;
use crate::toolkit::linker::Output;

const MOST_LISTED: usize = 12;

pub(crate) struct Kernel {
    pub function: Function,
    /// The cubin or the PTX to load, and what that was built for.
    pub image: Vec<u8>,
    pub arch: Arch,
    /// Any PTX that declares it.
    pub ptx: String,
}

impl Kernel {
    /// With no name, the only kernel.
    pub fn in_link(
        report: &BuildOutput,
        product: &LinkedCode,
        wanted: Option<&str>,
        context: Context,
    ) -> Result<Self, Diagnostic> {
        let function = choose(&product.symbols.functions, wanted)?.clone();
        let image = report.plain(Output::Cubin, context);
        Ok(Self {
            function,
            image: image?,
            arch: report.arch,
            ptx: format!(
                "{}\n{}",
                product.ptx.as_deref().unwrap_or_default(),
                report.link().map(Prepared::inputs_ptx).unwrap_or_default()
            ),
        })
    }

    /// Among the entries of a finished binary that the driver would load on this GPU.
    pub fn in_file(
        file: &CodeFile,
        wanted: Option<&str>,
        gpu: Arch,
        context: Context,
    ) -> Result<Self, Diagnostic> {
        let loaded = file
            .bundles
            .iter()
            .filter_map(|bundle| loaded_entry(file, bundle, gpu));
        let entries = Vec::from_iter(
            loaded
                .filter(|entry| !entry.is_spare_copy())
                .map(|entry| entry.index),
        );
        if entries.is_empty() {
            let message = format!("{} has no code for {gpu}", file.path.display());
            let diagnostic = Diagnostic::error(Code::NoCodeForGpu, message);
            return Err(diagnostic
                .help("`fatscope list` shows what it has")
                .about(&file.path));
        }
        let sweep = ParallelScan::quiet(&context.limits.cancel);
        let lists = sweep.map(file, &entries, |entry, unpacker| {
            entry.symbols_with(unpacker, Depth::Functions)
        });
        let (mut functions, mut homes) = (Vec::new(), Vec::new());
        for (&entry, list) in entries.iter().zip(lists.unwrap_or_default()) {
            functions.extend(list?.functions);
            homes.resize(functions.len(), entry);
        }
        let function = choose(&functions, wanted)?;
        let place = functions
            .iter()
            .position(|other| other.name == function.name);
        let entry = file.entry(homes[place.unwrap_or_default()]);
        let image = entry.bytes()?;
        Ok(Self {
            function: function.clone(),
            ptx: if entry.kind == CodeKind::Ptx {
                text::decode(&image)
            } else {
                String::new()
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
    let named = kernels
        .iter()
        .map(|&kernel| (Name::new(kernel.name.as_str().into()), kernel));
    let matching: Vec<&Function> = match wanted {
        Some(wanted) => find::closest(named.collect(), wanted)
            .into_iter()
            .map(|(_, kernel)| kernel)
            .collect(),
        None => kernels.clone(),
    };
    let (code, message, listed) = match (&matching[..], wanted) {
        ([only], _) => return Ok(only),
        ([], None) => (
            Code::NoKernel,
            "there is no kernel to run".to_owned(),
            &kernels,
        ),
        ([], Some(wanted)) => (
            Code::NoMatch,
            format!("no kernel matches `{wanted}`"),
            &kernels,
        ),
        (several, None) => (
            Code::AmbiguousName,
            format!("there are {} kernels", several.len()),
            &matching,
        ),
        (several, Some(wanted)) => (
            Code::AmbiguousName,
            format!("{} kernels match `{wanted}`", several.len()),
            &matching,
        ),
    };
    let mut diagnostic = Diagnostic::error(code, message);
    if !listed.is_empty() {
        let names = listed
            .iter()
            .map(|kernel| name::shorten(&name::demangle(&kernel.name), 100));
        diagnostic = diagnostic.help(format!(
            "give --kernel one of {}",
            text::list(names, MOST_LISTED)
        ));
    }
    Err(diagnostic)
}
