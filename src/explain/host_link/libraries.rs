//! A library that is not found, not named, out of order or too old.

use std::path::Path;

use super::advice::{self, MissingNames, file_name, folder_of, link_name, link_target, target_of};
use crate::host_link::facts::{BuildFile, HostLinkFacts, LibraryLocation};
use crate::model::capture_origin::BuildSystem;
use crate::model::text::quoted;
use crate::model::{Diagnostic, DiagnosticCode};

pub(super) fn not_found(
    facts: &HostLinkFacts,
    requests: &[&str],
    is_static: bool,
    found: Option<&LibraryLocation>,
) -> Diagnostic {
    let flags = Vec::from_iter(requests.iter().map(|request| format!("-l{request}"))).join(" ");
    let output = &facts.output.name;
    let message = format!(
        "the link of {output} asks for {flags}, and no folder that it searches has such a library"
    );
    let mut error =
        Diagnostic::error(DiagnosticCode::LibraryNotFound, message).about(&facts.output.path);
    if is_static {
        error = error.note("-static or -Bstatic is in effect there, so only an archive counts");
    }
    let Some(found) = found else {
        let folder_option = match link_target(facts) {
            Some(target) => format!("target_link_directories({target} PRIVATE FOLDER)"),
            None => "-L".to_owned(),
        };
        let source = match requests {
            ["cuda"] => "install NVIDIA's driver, or the toolkit's stub of it (cuda-driver-dev)",
            _ => "install or build it",
        };
        return error
            .note("neither the CUDA toolkit nor the command's folder has such a library")
            .help(format!(
                "{source}, and name its folder with {folder_option}"
            ));
    };
    error = error.note(format!("there is {}", found.path.display()));
    let folder = folder_of(&found.path);
    let add_folder = match (link_target(facts), &facts.build_system) {
        (Some(target), _) => format!(
            "add target_link_directories({target} PRIVATE {}), which passes -L",
            quoted(&folder)
        ),
        (_, BuildSystem::Setuptools) => {
            format!("give the extension library_dirs=[\"{folder}\"] in setup.py, which passes -L")
        }
        _ => format!("add -L{} to the link of {output}", quoted(&folder)),
    };
    error.notes.extend(advice::run_path_note(facts, found));
    let rename = format!("write -l{} in place of {flags}", found.request);
    error.help(
        match (
            found.is_searched,
            requests.contains(&found.request.as_str()),
        ) {
            (false, true) => add_folder,
            (false, false) => format!("{add_folder}, and {rename}"),
            (true, false) => rename,
            (true, true) => format!(
                "make {output} depend on {}, which was built too late",
                file_name(&found.path)
            ),
        },
    )
}

pub(super) fn cuda_library(
    facts: &HostLinkFacts,
    names: &MissingNames,
    stem: &str,
    found: Option<&LibraryLocation>,
) -> Diagnostic {
    let message = format!(
        "{}, and lib{stem} is not in the link of {}",
        names.need(),
        facts.output.name
    );
    let note = match (found, stem) {
        (Some(found), _) => format!("{} defines {}", found.path.display(), names.them()),
        (None, "cuda") => "such names belong to the driver's library, and neither it nor the toolkit's stub of it was found".to_owned(),
        (None, _) => format!("such names belong to lib{stem}, which is neither in the toolkit nor in a folder of the link"),
    };
    let add = advice::add_cuda_library(facts, stem, found);
    let help = match found {
        Some(_) => add,
        None => format!("install that library, and {add}"),
    };
    let mut error = names
        .error(DiagnosticCode::CudaLibraryMissing, message)
        .note(note);
    error
        .notes
        .extend(found.and_then(|it| advice::run_path_note(facts, it)));
    error.help(help)
}

pub(super) fn not_in_cuda_library(names: &MissingNames, library: &Path) -> Diagnostic {
    let message = format!("{}, which nothing in the link defines", names.need());
    let error = names.error(DiagnosticCode::MissingDefinition, message);
    error
        .note(format!(
            "{} lacks {}, and so does every other library of the toolkit",
            library.display(),
            names.them()
        ))
        .help(
            "check the spelling, and that the headers and the libraries are from the same release",
        )
}

pub(super) fn cxx_runtime(facts: &HostLinkFacts, names: &MissingNames) -> Diagnostic {
    let message = format!(
        "{} from libstdc++, which is not in the link of {}",
        names.need(),
        facts.output.name
    );
    let help = match (link_target(facts), &facts.build_system) {
        (Some(target), _) => {
            format!("add set_target_properties({target} PROPERTIES LINKER_LANGUAGE CXX)")
        }
        (_, BuildSystem::Setuptools) => {
            "give the extension language=\"c++\" in setup.py".to_owned()
        }
        _ => format!(
            "{}, or link with g++",
            advice::add_library(facts, "stdc++", None, "stdc++")
        ),
    };
    let error = names.error(DiagnosticCode::CxxRuntimeMissing, message);
    error
        .note(format!(
            "{} does not add the C++ runtime, and nvcc compiles even a plain kernel launch as C++",
            facts.driver
        ))
        .help(help)
}

pub(super) fn order(
    facts: &HostLinkFacts,
    names: &MissingNames,
    library: &BuildFile,
) -> Diagnostic {
    // The library must follow every file that needs it.
    let user = names.users[names.users.len() - 1];
    let message = format!(
        "{}, but {} stands earlier on the link line",
        names.need(),
        library.name
    );
    let note = match library.is_shared {
        true => "with --as-needed, the linker drops a shared library that nothing before it needs",
        false => "the linker takes from an archive only what the files before it need",
    };
    let help = match target_of(facts, user) {
        Some(target) => {
            let name = library.cmake_target.as_ref().unwrap_or(&library.name);
            format!(
                "add target_link_libraries({target} PRIVATE {})",
                quoted(name)
            )
        }
        None if user.library.is_some() && !library.is_shared => format!(
            "put {} after {}, or both between -Wl,--start-group and -Wl,--end-group",
            library.name,
            link_name(user)
        ),
        None => format!(
            "put {} after {} in the link of {}",
            library.name,
            link_name(user),
            facts.output.name
        ),
    };
    let error = names.error(DiagnosticCode::LibraryOrder, message);
    error.note(note).help(help)
}

pub(super) fn older(
    facts: &HostLinkFacts,
    names: &MissingNames,
    taken: &Path,
    newer: &Path,
) -> Diagnostic {
    let message = format!(
        "{}, which the linked copy of {} lacks",
        names.need(),
        file_name(taken)
    );
    let path = quoted(&newer.to_string_lossy());
    let help = match link_target(facts) {
        Some(target) => {
            format!("name {path} in target_link_libraries({target} …), in place of the other copy")
        }
        None if taken.parent() == newer.parent() || file_name(taken) != file_name(newer) => {
            format!("link {path} by its path, in place of the other copy")
        }
        None => format!(
            "put -L{} before the other -L folders",
            quoted(&folder_of(newer))
        ),
    };
    let error = names.error(DiagnosticCode::OlderLibraryLinked, message);
    error
        .note(format!("the link took {}", taken.display()))
        .note(format!("{} defines {}", newer.display(), names.them()))
        .help(help)
}

pub(super) fn older_dependency(
    facts: &HostLinkFacts,
    names: &MissingNames,
    taken: &Path,
    newer: &Path,
    is_on_library_path: bool,
) -> Diagnostic {
    let message = format!(
        "{}, but the linker took {}, which lacks {}",
        names.need(),
        taken.display(),
        names.them()
    );
    let folder = quoted(&folder_of(newer));
    let mut error = names.error(DiagnosticCode::OlderLibraryLinked, message);
    error = error.note(format!("{} defines {}", newer.display(), names.them()));
    if is_on_library_path {
        return error
            .note(
                "the linker and the loader both search LD_LIBRARY_PATH before a library's RUNPATH",
            )
            .help(format!(
                "put {folder} on LD_LIBRARY_PATH in place of {}",
                quoted(&folder_of(taken))
            ));
    }
    let path = quoted(&newer.to_string_lossy());
    error.help(match link_target(facts) {
        Some(target) => format!("add target_link_libraries({target} PRIVATE {path})"),
        None => format!(
            "add {path} to the link of {}, after its objects",
            facts.output.name
        ),
    })
}

pub(super) fn dependency_missing(
    facts: &HostLinkFacts,
    names: &MissingNames,
    soname: &str,
    found: Option<&LibraryLocation>,
) -> Diagnostic {
    let output = &facts.output.name;
    let message = format!(
        "{} from {soname}, which the link of {output} cannot find",
        names.need()
    );
    if soname.starts_with("libcuda.so") {
        let error = names.error(DiagnosticCode::DriverLibraryMissing, message);
        let help = advice::add_cuda_library(facts, "cuda", found);
        return match found {
            Some(stub) => error
                .note(format!("only the driver installs {soname}, and its stand-in {} has no link of that name", stub.path.display()))
                .help(help),
            None => error
                .note(format!("only the driver installs {soname}; without one, the toolkit's stubs folder stands in for it"))
                .help(format!("{help}, with -L for the toolkit's stubs folder")),
        };
    }
    let error = names
        .error(DiagnosticCode::LibraryNotFound, message)
        .note("the linker looks for what a shared library needs in -rpath-link and -rpath folders, and not in -L folders");
    match found {
        Some(found) => {
            let cmake_name = quoted(&found.path.to_string_lossy());
            error
                .note(format!("there is {}", found.path.display()))
                .help(advice::add_library(facts, soname, Some(found), &cmake_name))
        }
        None => error.help(format!(
            "add -Wl,-rpath-link,FOLDER to the link of {output}, with the folder of {soname}"
        )),
    }
}
