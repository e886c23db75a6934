//! Relocations that the linker cannot apply.

use super::advice::{agree, file_list, link_target, source_name, target_of};
use crate::explain::host_names::readable_host_name;
use crate::host_link::facts::{BuildFile, HostLinkFacts, LargeItem, push_new};
use crate::model::capture_origin::BuildSystem;
use crate::model::{Diagnostic, DiagnosticCode, text};

pub(super) fn not_pic(facts: &HostLinkFacts, objects: &[BuildFile]) -> Diagnostic {
    let kind = match facts.output.is_shared {
        true => "the shared library",
        false => "the position-independent program",
    };
    let message = format!(
        "{} {} not compiled with -fPIC, and cannot go into {kind} {}",
        file_list(objects),
        agree(objects.len(), "was", "were"),
        facts.output.name
    );
    let mut targets = Vec::new();
    for target in objects.iter().filter_map(|object| target_of(facts, object)) {
        push_new(&mut targets, target);
    }
    let (device_links, compiled): (Vec<_>, Vec<_>) =
        objects.iter().partition(|it| it.is_device_link);
    let mut changes = Vec::new();
    if !targets.is_empty() {
        changes.push(format!(
            "add set_target_properties({} PROPERTIES POSITION_INDEPENDENT_CODE ON)",
            targets.join(" ")
        ));
    } else {
        if !compiled.is_empty() {
            let sources = text::list(compiled.iter().map(|it| source_name(it)), 4);
            changes.push(format!(
                "compile {sources} with -fPIC, which for nvcc is -Xcompiler -fPIC"
            ));
        }
        if !device_links.is_empty() {
            let results = file_list(device_links.iter().copied());
            changes.push(format!(
                "add -Xcompiler -fPIC to the nvcc -dlink command of {results}"
            ));
        }
    }
    let mut error = match compiled.is_empty() {
        true => Diagnostic::error(DiagnosticCode::DeviceLinkNotPic, message),
        false => Diagnostic::error(DiagnosticCode::ObjectNotPic, message),
    };
    if !device_links.is_empty() {
        error = error.note(
            "nvcc -dlink compiles a host stub of its own, and does not take -fPIC from its inputs",
        );
    }
    error.input = objects.first().map(|object| object.path.clone());
    error.help(changes.join(", and "))
}

pub(super) fn overflow(
    facts: &HostLinkFacts,
    total_size: u64,
    largest: &[LargeItem],
) -> Diagnostic {
    let message = format!(
        "{} would hold {} of code and data, which is more than its 32-bit offsets reach",
        facts.output.name,
        text::size(total_size)
    );
    let mut error = Diagnostic::error(DiagnosticCode::RelocationOverflow, message);
    for item in largest {
        let what = match &item.symbol {
            Some(symbol) => readable_host_name(symbol),
            None => format!("the section {}", item.section),
        };
        error = error.note(format!(
            "{what} in {} takes {}",
            item.object.name,
            text::size(item.size)
        ));
        error.symbols.extend(item.symbol.clone());
    }
    let Some(first) = largest.first() else {
        return error;
    };
    error = error.about(&first.object.path);
    if first.is_device_variable {
        return error
            .note("a __device__ variable has a host shadow of its full size")
            .help("allocate the array with cudaMalloc, and keep only a pointer in the __device__ variable");
    }
    if first.section.contains("fatbin") {
        let option = link_target(facts).map_or("-gencode", |_| "CMAKE_CUDA_ARCHITECTURES");
        return error.help(format!(
            "name fewer architectures in {option}, compile with -Xfatbin=-compress-all, or split {} into shared libraries",
            facts.output.name
        ));
    }
    let flag = match (target_of(facts, &first.object), &facts.build_system) {
        (Some(target), _) => {
            format!("add target_compile_options({target} PRIVATE -mcmodel=medium)")
        }
        (_, BuildSystem::Setuptools) => {
            "give the extension extra_compile_args=[\"-mcmodel=medium\"]".to_owned()
        }
        _ => format!(
            "compile {} with -mcmodel=medium",
            source_name(&first.object)
        ),
    };
    error.help(format!("allocate the data at run time, or {flag}"))
}
