//! A device link that is missing, stale, doubled, or made from an input that the host link lacks.

use super::advice::{self, MissingNames, agree, file_list, link_name, link_target, target_of};
use crate::host_link::facts::{BuildFile, HostLinkFacts, LibraryLocation, push_new};
use crate::model::capture_origin::BuildSystem;
use crate::model::text::quoted;
use crate::model::{Diagnostic, DiagnosticCode, text};

/// A longer command is no longer read, only searched.
const MAX_COMMAND_INPUTS: usize = 12;

pub(super) fn missing(
    facts: &HostLinkFacts,
    names: &MissingNames,
    others: &[BuildFile],
    left_out: Option<&BuildFile>,
) -> Diagnostic {
    let message = format!(
        "{} {} relocatable device code, and no device link in {} covers it",
        file_list(names.users.iter().copied()),
        agree(names.users.len(), "has", "have"),
        facts.output.name
    );
    let mut error = names.error(DiagnosticCode::DeviceLinkMissing, message).note(
        "code that is compiled with -dc or -rdc=true must go through nvcc -dlink, which defines its __cudaRegisterLinkedBinary function",
    );
    if let Some(other) = others.iter().find(|other| other.library.is_none()) {
        error = error.note(format!("only other objects went into {}", other.name));
    }
    match left_out.filter(|_| link_target(facts).is_none()) {
        Some(device_link) => error
            .note(format!(
                "the build ran that device link, and left out its result, {}",
                device_link.name
            ))
            .help(advice::add_file(facts, device_link)),
        None => error.help(add_device_link(facts, &names.users, others)),
    }
}

fn add_device_link(facts: &HostLinkFacts, users: &[&BuildFile], others: &[BuildFile]) -> String {
    let output = &facts.output.name;
    if let Some(library) = users.iter().find(|user| user.is_shared) {
        return format!(
            "link {} again with the object of nvcc -dlink: no device link reaches into a shared library",
            library.name
        );
    }
    if let Some(target) = link_target(facts) {
        return format!(
            "add set_target_properties({target} PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)"
        );
    }
    let mut inputs = Vec::new();
    for user in users {
        push_new(&mut inputs, quoted(link_name(user)));
    }
    if inputs.len() > MAX_COMMAND_INPUTS {
        inputs.truncate(MAX_COMMAND_INPUTS);
        inputs.push("…".to_owned());
    }
    let inputs = inputs.join(" ");
    if let Some(other) = others.iter().find(|other| other.library.is_none()) {
        return format!(
            "add {inputs} to the nvcc -dlink command of {}, and run it again",
            other.name
        );
    }
    let known_flags = users.iter().find(|user| !user.arch_flags.is_empty());
    let arch = match known_flags {
        Some(user) => format!(" {}", user.arch_flags),
        None if users.iter().all(|user| user.was_built_now) => String::new(),
        None => " -arch=ARCH".to_owned(),
    };
    let pic = if facts.output.is_shared {
        " -Xcompiler -fPIC"
    } else {
        ""
    };
    let has_archive = users.iter().any(|user| user.library.is_some());
    let place = if has_archive {
        ", before the archives"
    } else {
        ""
    };
    let command = format!("nvcc{arch}{pic} -dlink {inputs} -o device_link.o");
    match facts.build_system {
        BuildSystem::Setuptools => format!(
            "run {command}, and add device_link.o to the extension's extra_objects in setup.py; PyTorch's CUDAExtension does both if it has dlink=True"
        ),
        _ => format!("run {command}, and add device_link.o to the link of {output}{place}"),
    }
}

pub(super) fn stale(
    facts: &HostLinkFacts,
    names: &MissingNames,
    device_link: &BuildFile,
    changed: &[BuildFile],
) -> Diagnostic {
    let name = &device_link.name;
    let objects = file_list(changed);
    let message = format!("the device link {name} was made from another compile of {objects}");
    let help = match target_of(facts, device_link) {
        Some(target) => format!(
            "build {target} again from scratch: cmake --build . --target {target} --clean-first"
        ),
        None => {
            let inputs = text::list(changed.iter().map(|file| &file.name), 4);
            format!("run the nvcc -dlink command of {name} again, and make it depend on {inputs}")
        }
    };
    let error = names.error(DiagnosticCode::StaleDeviceLink, message);
    error
        .note("a device link knows each object by an id, which changes with the source's first function and its path")
        .help(help)
        .about(&device_link.path)
}

pub(super) fn runtime_missing(
    facts: &HostLinkFacts,
    names: &MissingNames,
    library: Option<&LibraryLocation>,
) -> Diagnostic {
    let message = format!(
        "the device link {} took code from libcudadevrt.a, which the link of {} lacks",
        file_list(names.users.iter().copied()),
        facts.output.name
    );
    let error = names.error(DiagnosticCode::DeviceLinkInputMissing, message);
    error
        .note("nvcc adds the device runtime to every device link, and a host compiler does not add it to the host link")
        .help(advice::add_cuda_library(facts, "cudadevrt", library))
}

pub(super) fn input_missing(
    facts: &HostLinkFacts,
    names: &MissingNames,
    source: &str,
    object: Option<&BuildFile>,
) -> Diagnostic {
    let output = &facts.output.name;
    let message = format!(
        "the device link {} was made with {}, which the link of {output} lacks",
        file_list(names.users.iter().copied()),
        object.map_or(format!("the object of {source}"), advice::with_source),
    );
    let help = match object {
        Some(object) => advice::add_file(facts, object),
        None => format!(
            "add the object of {source} to the link of {output}, or run nvcc -dlink again without it"
        ),
    };
    let error = names.error(DiagnosticCode::DeviceLinkInputMissing, message);
    error
        .note("the result of nvcc -dlink does not replace its inputs: the host link needs them too")
        .help(help)
}

pub(super) fn doubled(
    facts: &HostLinkFacts,
    device_links: &[BuildFile],
    modules: &[BuildFile],
) -> Diagnostic {
    let message = format!(
        "{} {} in more than one device link: {}",
        file_list(modules),
        agree(modules.len(), "is", "are"),
        file_list(device_links)
    );
    let output = &facts.output.name;
    let mut error = Diagnostic::error(DiagnosticCode::DeviceLinkedTwice, message)
        .note(format!("each device link defines a __cudaRegisterLinkedBinary function for every input, so {output} may have only one for an object"))
        .help(one_device_link(facts, device_links));
    error.input = device_links.first().map(|first| first.path.clone());
    error
}

pub(super) fn already_linked(
    facts: &HostLinkFacts,
    device_links: &[BuildFile],
    callers: &[BuildFile],
) -> Diagnostic {
    let message = format!(
        "the device link of {} needs code that is already in another one: {}",
        file_list(callers),
        file_list(device_links)
    );
    let mut error = Diagnostic::error(DiagnosticCode::DeviceLinkedTwice, message)
        .note("nvlink leaves out the objects that an earlier device link covers, and device code cannot call into that link's result")
        .help(one_device_link(facts, device_links));
    error.input = device_links.first().map(|first| first.path.clone());
    error
}

fn one_device_link(facts: &HostLinkFacts, device_links: &[BuildFile]) -> String {
    let output = &facts.output.name;
    match link_target(facts) {
        Some(target) => {
            let mut libraries =
                Vec::from_iter(device_links.iter().filter_map(|it| target_of(facts, it)));
            libraries.retain(|library| *library != target);
            format!(
                "turn CUDA_RESOLVE_DEVICE_SYMBOLS off for {}, and on for {target}, so that it has the only device link",
                text::list(libraries, 8)
            )
        }
        None => format!(
            "run nvcc -dlink once, on all the relocatable objects of {output}, and link only that result"
        ),
    }
}
