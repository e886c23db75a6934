//! A definition that is private, lost, doubled, slightly different, or only for the device.

use super::advice::{
    self, MissingNames, agree, file_list, link_target, source_name, target_of, with_source,
};
use crate::explain::host_names::{
    NO_DEFINITION_NOTE, NameDifference, WantedName, readable_host_name, readable_host_names,
};
use crate::host_link::facts::{
    BuildFile, DeviceFunctionCall, DuplicateGroup, HostLinkFacts, ObjectOverwrite,
};
use crate::model::capture_origin::BuildSystem;
use crate::model::{Diagnostic, DiagnosticCode, name};

pub(super) fn local_kernel(
    facts: &HostLinkFacts,
    names: &MissingNames,
    owner: &BuildFile,
) -> Diagnostic {
    let message = format!(
        "{}, whose launch stub is private to {}",
        names.need(),
        with_source(owner)
    );
    let mut error = names.error(DiagnosticCode::KernelStubNotExported, message);
    let mut flags = Vec::new();
    if names
        .symbols
        .iter()
        .any(|it| name::without_parameters(it).ends_with('>'))
    {
        flags.push("-static-global-template-stub=false");
        error = error.note("from CUDA 13 on, nvcc makes the stub of a template kernel static, unless it compiles with -rdc=true");
    }
    if owner.is_shared || names.users.iter().any(|user| user.is_shared) {
        flags.push("-device-entity-has-hidden-visibility=false");
        error = error
            .note("from CUDA 13 on, nvcc hides kernels from other shared libraries and programs");
    }
    if flags.is_empty() {
        return error.help(format!(
            "remove static from the kernel in {}",
            source_name(owner)
        ));
    }
    let add_flags = advice::add_nvcc_flags(facts, owner, &flags);
    error.help(format!(
        "{add_flags}, or launch the kernel from a function beside it"
    ))
}

pub(super) fn not_exported(names: &MissingNames, owner: &BuildFile, is_static: bool) -> Diagnostic {
    let (state, change) = match is_static {
        true => (
            "static",
            "remove static or the unnamed namespace, or for a const variable add extern,",
        ),
        false => (
            "hidden",
            "add __attribute__((visibility(\"default\"))), and check -fvisibility and any version script,",
        ),
    };
    let message = format!(
        "{}, which {} defines as {state}",
        names.need(),
        with_source(owner)
    );
    let error = names.error(DiagnosticCode::DefinitionNotExported, message);
    error.help(format!(
        "{change} at the definition in {}",
        source_name(owner)
    ))
}

pub(super) fn not_linked(
    facts: &HostLinkFacts,
    names: &MissingNames,
    provider: &BuildFile,
) -> Diagnostic {
    let message = format!(
        "{}, which nothing in the link of {} defines",
        names.need(),
        facts.output.name
    );
    let error = names.error(DiagnosticCode::MissingDefinition, message);
    error
        .note(format!(
            "{} defines {}, and is not on the link line",
            with_source(provider),
            names.them()
        ))
        .help(advice::add_file(facts, provider))
}

pub(super) fn overwritten(
    facts: &HostLinkFacts,
    overwrite: &ObjectOverwrite,
    names: Option<&MissingNames>,
) -> Diagnostic {
    let ObjectOverwrite {
        object,
        lost_source,
        last_source,
    } = overwrite;
    let message = format!(
        "{lost_source} and {last_source} were both compiled to {}, so the code of {lost_source} is lost",
        object.name
    );
    let error = match names {
        Some(names) => names
            .error(DiagnosticCode::ObjectOverwritten, message)
            .note(names.need()),
        None => Diagnostic::error(DiagnosticCode::ObjectOverwritten, message),
    };
    error.about(&object.path).help(match facts.build_system {
        BuildSystem::Setuptools => format!("rename {lost_source}: setuptools names an object after its source, without the extension"),
        _ => format!("give the two objects different names, and link both into {}", facts.output.name),
    })
}

pub(super) fn listed_twice(facts: &HostLinkFacts, object: &BuildFile) -> Diagnostic {
    let message = format!(
        "{} is in the link of {} twice",
        object.name, facts.output.name
    );
    Diagnostic::error(DiagnosticCode::SameInputTwice, message)
        .about(&object.path)
        .help(format!("name {} once", advice::link_name(object)))
}

pub(super) fn duplicates(group: &DuplicateGroup) -> Diagnostic {
    let is_kernel = group.kernel_count >= group.names.len();
    let kind = if is_kernel {
        agree(group.names.len(), "the kernel ", "the kernels ")
    } else {
        ""
    };
    let message = format!(
        "{} each define {kind}{}",
        file_list(&group.objects),
        readable_host_names(&group.names)
    );
    let mut error = Diagnostic::error(DiagnosticCode::DuplicateDefinition, message);
    error.symbols = group.names.clone();
    error.input = group.objects.last().map(|object| object.path.clone());
    if let Some(object) = &group.device_side {
        error
            .note(format!(
                "in {} it is a __device__ function, to which nvcc also gives a host symbol",
                object.name
            ))
            .help(format!(
                "make the __device__ function in {} static, or rename it",
                source_name(object)
            ))
    } else if is_kernel {
        error
            .note("every file that compiles a kernel's body gets a host function that launches it")
            .help("make the kernel static, or define it in one .cu file and only declare it in the header")
    } else {
        error.help("keep one definition; if it is in a header, make it inline or static")
    }
}

pub(super) fn device_function_call(facts: &HostLinkFacts, call: &DeviceFunctionCall) -> Diagnostic {
    let message = format!(
        "host code in {} calls {}, which in {} is only for the device",
        file_list(&call.callers),
        readable_host_names(&call.names),
        with_source(&call.owner)
    );
    let mut error = Diagnostic::error(DiagnosticCode::HostCallsDeviceFunction, message).note(format!(
        "nvcc gives a __device__ function a host body that only calls exit(1), so {} links, and ends at that call with no message",
        facts.output.name
    ));
    error.symbols = call.names.clone();
    error.input = call.callers.first().map(|caller| caller.path.clone());
    let source = source_name(&call.owner);
    match &call.host_definition {
        Some(real) => error
            .note(format!(
                "the host function of that name in {} was passed over",
                real.name
            ))
            .help(format!(
                "make the __device__ function in {source} static, or rename it"
            )),
        None => error.help(format!("mark the function __host__ __device__ in {source}")),
    }
}

/// Explains the names that no file defines, by the definitions that come close.
pub(super) fn unknown(
    facts: &HostLinkFacts,
    references: &[(String, BuildFile)],
) -> Vec<Diagnostic> {
    type NearMiss<'a> = Option<(&'a BuildFile, &'a str, NameDifference)>;
    let mut groups: Vec<(NearMiss, Vec<&(String, BuildFile)>)> = Vec::new();
    let mut known: foldhash::HashMap<&str, NearMiss> = foldhash::HashMap::default();
    for reference in references {
        let near = *known.entry(&reference.0).or_insert_with(|| {
            let files = facts.definitions.iter();
            let all =
                files.flat_map(|(file, names)| names.iter().map(move |it| (file, it.as_str())));
            WantedName::new(&reference.0).nearest(all)
        });
        let cause_of =
            |near: NearMiss<'_>| near.map(|(file, _, difference)| (file.path.clone(), difference));
        match groups
            .iter_mut()
            .find(|(other, _)| cause_of(*other) == cause_of(near))
        {
            Some((_, members)) => members.push(reference),
            None => groups.push((near, vec![reference])),
        }
    }
    let mut diagnostics = Vec::new();
    for (near, members) in groups {
        let names = MissingNames::new(members);
        match near {
            Some((owner, defined, difference)) => {
                diagnostics.push(near_miss(facts, &names, owner, defined, difference));
            }
            // An input that was not read may have the definition.
            None if !facts.unread.is_empty() => {}
            None => diagnostics.push(undefined(facts, &names)),
        }
    }
    diagnostics
}

fn undefined(facts: &HostLinkFacts, names: &MissingNames) -> Diagnostic {
    let output = &facts.output.name;
    let message = format!(
        "{}, which nothing in the link of {output} defines",
        names.need()
    );
    let is_template = |symbol: &&str| name::without_parameters(symbol).contains('<');
    let help = match link_target(facts) {
        _ if names.symbols.iter().all(is_template) => "instantiate the template in the file that has its body, or move the body into the header".to_owned(),
        Some(target) => format!("add the source or the library that defines {} to {target}", names.them()),
        None => format!("add the object or the library that defines {} to the link of {output}", names.them()),
    };
    let error = names.error(DiagnosticCode::MissingDefinition, message);
    error.note(NO_DEFINITION_NOTE).help(help)
}

fn near_miss(
    facts: &HostLinkFacts,
    names: &MissingNames,
    owner: &BuildFile,
    defined: &str,
    difference: NameDifference,
) -> Diagnostic {
    let user = names.users[0];
    let need = names.need();
    let provider = with_source(owner);
    match difference {
        NameDifference::StringAbi { reference_is_old } => {
            let value = u8::from(reference_is_old);
            let definition = format!("_GLIBCXX_USE_CXX11_ABI={value}");
            let help = match (target_of(facts, user), &facts.build_system) {
                (Some(target), _) => {
                    format!("use target_compile_definitions({target} PRIVATE {definition})")
                }
                (_, BuildSystem::Setuptools) => format!(
                    "give the extension extra_compile_args=[\"-D{definition}\"] in setup.py"
                ),
                _ => format!("compile {} with -D{definition}", source_name(user)),
            };
            let message = format!("{need}, which {provider} defines for the other std::string ABI");
            names
                .error(DiagnosticCode::CxxAbiMismatch, message)
                .note(format!(
                    "{} was compiled with {definition}, and {} with {}",
                    owner.name,
                    user.name,
                    1 - value
                ))
                .help(format!("{help}, in place of any other value"))
        }
        NameDifference::Linkage { reference_is_c } => {
            let (linkage, cxx_side) = match reference_is_c {
                true => ("C++", format!("definition in {}", source_name(owner))),
                false => ("C", format!("declaration that {} uses", source_name(user))),
            };
            let message = format!("{need}, which {provider} defines with {linkage} linkage");
            let error = names.error(DiagnosticCode::ExternCMismatch, message);
            error.help(format!("put extern \"C\" on the {cxx_side}"))
        }
        NameDifference::Signature => {
            let message = format!(
                "{need}, but {provider} defines {}",
                readable_host_name(defined)
            );
            let error = names.error(DiagnosticCode::SignatureMismatch, message);
            error.help(format!(
                "make the declaration that {} uses match the definition, or build both against the same header",
                source_name(user)
            ))
        }
    }
}
