//! Turns the names that the loader cannot bind into one diagnostic for each cause.

use std::path::Path;

use super::causes::{CauseSearch, NameCause};
use super::wording::{LoaderWording, registered_source};
use crate::explain::host_names::{
    NO_DEFINITION_NOTE, NameDifference, readable_host_name, readable_host_names,
};
use crate::loader::{LoadFacts, LoadMoment, LoadableFile, UnresolvedName};
use crate::model::{Diagnostic, DiagnosticCode, text};

const ABI_MACRO: &str = "_GLIBCXX_USE_CXX11_ABI";

#[derive(Default)]
pub(super) struct NameVerdicts<'a> {
    pub problems: Vec<Diagnostic>,
    /// The names that a host or a later load may still supply.
    pub open_names: Vec<&'a UnresolvedName>,
}

struct NameProblem<'a> {
    facts: &'a LoadFacts,
    wording: &'a LoaderWording<'a>,
    cause: NameCause<'a>,
    names: Vec<&'a UnresolvedName>,
    /// The names of the same file that have no cause of their own.
    others: Vec<&'a UnresolvedName>,
}

pub(super) fn unresolved_names<'a>(
    facts: &'a LoadFacts,
    wording: &'a LoaderWording,
) -> NameVerdicts<'a> {
    let mut search = CauseSearch::new(facts);
    let mut verdicts = NameVerdicts::default();
    let mut problems: Vec<NameProblem> = Vec::new();
    for name in &facts.unresolved {
        let cause = search.cause_of(name);
        let is_same = |problem: &&mut NameProblem| {
            let is_shared = matches!(cause, NameCause::OlderCopy(..));
            problem.cause.is_same(&cause)
                && (is_shared || problem.names[0].referrer == name.referrer)
        };
        if may_be_supplied(facts, name, &cause) {
            verdicts.open_names.push(name);
        } else if let Some(problem) = problems.iter_mut().find(is_same) {
            problem.names.push(name);
        } else {
            let (names, others) = (vec![name], Vec::new());
            problems.push(NameProblem {
                facts,
                wording,
                cause,
                names,
                others,
            });
        }
    }
    problems.sort_by_key(NameProblem::vagueness);
    while let Some(problem) = problems.pop() {
        let is_cause = |other: &&mut NameProblem| {
            other.names[0].referrer == problem.names[0].referrer
                && other.vagueness() < problem.vagueness()
        };
        match problems.iter_mut().find(is_cause) {
            Some(other) => other
                .others
                .extend(problem.names.iter().chain(&problem.others)),
            None => verdicts.problems.insert(0, problem.to_diagnostic()),
        }
    }
    verdicts
}

fn may_be_supplied(facts: &LoadFacts, name: &UnresolvedName, cause: &NameCause) -> bool {
    let is_open = match facts.moment {
        LoadMoment::UnknownHost => true,
        LoadMoment::Startup => name.is_lazy && name.referrer != 0,
        LoadMoment::Dlopen | LoadMoment::LazyCall => false,
    };
    let shows_a_mismatch = matches!(
        cause,
        NameCause::NoDeviceLink
            | NameCause::StaleDeviceLink
            | NameCause::OlderCopy(..)
            | NameCause::NearMiss(..)
            | NameCause::Hidden(_)
    );
    is_open && !shows_a_mismatch
}

impl NameProblem<'_> {
    /// Another ABI or release also breaks names in ways that have no rule, so those join its problem.
    fn vagueness(&self) -> u8 {
        match self.cause {
            NameCause::Unknown => 2,
            NameCause::NearMiss(.., NameDifference::Signature) => 1,
            _ => 0,
        }
    }

    fn user(&self) -> &Path {
        &self.facts.loaded[self.names[0].referrer].path
    }

    fn loaded_label(&self, index: usize) -> String {
        self.wording.label(&self.facts.loaded[index].path)
    }

    fn own_symbols(&self) -> impl Iterator<Item = &String> {
        let names = self.names.iter();
        let own = names.filter(|it| it.referrer == self.names[0].referrer);
        own.map(|name| &name.symbol).filter(|it| !it.is_empty())
    }

    /// Formats `a.so needs f(int) and 2 more`.
    fn need(&self) -> String {
        let first = self.names[0];
        let symbols = text::list(self.own_symbols().map(|it| readable_host_name(it)), 1);
        let what = match &first.version {
            Some((version, _)) if symbols.is_empty() => format!("the version {version}"),
            Some((version, _)) if first.lacks_version => {
                format!("the version {version}, for {symbols}")
            }
            _ => symbols,
        };
        format!("{} needs {what}", self.wording.label(self.user()))
    }

    fn to_diagnostic(&self) -> Diagnostic {
        let mut diagnostic = self.describe_cause().about(self.user());
        if self.own_symbols().count() > 1 {
            let names = readable_host_names(self.own_symbols().skip(1));
            diagnostic.notes.push(format!("the same holds for {names}"));
        }
        if !self.others.is_empty() {
            let names = readable_host_names(self.others.iter().map(|name| &name.symbol));
            diagnostic.notes.push(format!(
                "it also needs {names}, which nothing loaded defines"
            ));
        }
        let root = &self.facts.root;
        if root != self.user() && self.facts.moment == LoadMoment::Dlopen {
            diagnostic.notes.push(format!(
                "that made the load of {} fail",
                self.wording.label(root)
            ));
        }
        if self.facts.moment == LoadMoment::LazyCall {
            let note = "functions are bound when they are first called, so the program could start";
            diagnostic.notes.push(note.to_owned());
        }
        let all = self
            .names
            .iter()
            .chain(&self.others)
            .filter(|it| !it.symbol.is_empty());
        diagnostic.symbols = all.map(|name| name.symbol.clone()).collect();
        diagnostic
    }

    fn describe_cause(&self) -> Diagnostic {
        let (wording, user, need) = (self.wording, self.user(), self.need());
        let label = wording.label(user);
        match &self.cause {
            NameCause::NoDeviceLink => self.no_device_link(),
            NameCause::StaleDeviceLink => {
                let sources = self
                    .names
                    .iter()
                    .filter_map(|it| registered_source(&it.symbol));
                let sources = text::list(sources, 3);
                let message = format!(
                    "{label} cannot load: its device link was made from another compile of {sources}"
                );
                Diagnostic::error(DiagnosticCode::StaleDeviceLink, message)
                    .help("run its nvcc -dlink command again, and make that depend on the objects")
            }
            NameCause::OlderCopy(loaded, copy) => self.older_copy(*loaded, copy.map(|it| &**it)),
            NameCause::NearMiss(file, defined, difference) => {
                self.near_miss(file, defined, *difference)
            }
            NameCause::OutOfScope(index) => {
                let provider = self.loaded_label(*index);
                let link = wording.add_dependency(user, &self.facts.loaded[*index].file);
                let message = format!(
                    "{need}, which {provider} defines, but that was loaded with RTLD_LOCAL"
                );
                Diagnostic::error(DiagnosticCode::ProviderNotLoaded, message)
                    .note(format!(
                        "{label} does not list it as a dependency, so it sees only global names"
                    ))
                    .help(format!(
                        "load {provider} with RTLD_GLOBAL, or link {label} to it: {link}"
                    ))
            }
            NameCause::NotLoaded(file) => {
                let (provider, link) = (
                    wording.label(&file.path),
                    wording.add_dependency(user, file),
                );
                let message = format!("{need}, which {provider} defines, but that is not loaded");
                Diagnostic::error(DiagnosticCode::ProviderNotLoaded, message)
                    .note(format!("{label} does not list it as a dependency"))
                    .help(format!(
                        "load {provider} first, with RTLD_GLOBAL, or link {label} to it: {link}"
                    ))
            }
            NameCause::CudaLibrary(name, copy) => {
                let message = format!("{need}, but is not linked to lib{name}");
                Diagnostic::error(DiagnosticCode::CudaLibraryMissing, message)
                    .note("the linker lets a shared library leave names undefined")
                    .help(wording.add_cuda_library(user, name, copy.map(|it| &**it)))
            }
            NameCause::CxxRuntime => {
                let message = format!("{need}, but is not linked to the C++ runtime, libstdc++");
                let link = wording.add_library(user, "stdc++", "stdc++");
                Diagnostic::error(DiagnosticCode::CxxRuntimeMissing, message)
                    .help(format!("link it with g++ or nvcc, or {link}"))
            }
            NameCause::Hidden(owner) => self.hidden(owner),
            NameCause::Unknown => {
                let message = format!("{need}, which no loaded file defines");
                let flag = wording.add_linker_flag(user, "--no-undefined");
                Diagnostic::error(DiagnosticCode::MissingDefinition, message)
                    .note(NO_DEFINITION_NOTE)
                    .help(format!("link the source or the library that defines it; to see this at link time, {flag}"))
            }
        }
    }

    fn no_device_link(&self) -> Diagnostic {
        let user = self.user();
        let label = self.wording.label(user);
        let sources = self
            .names
            .iter()
            .filter_map(|name| registered_source(&name.symbol));
        let sources = text::list(sources, 3);
        let sources = if sources.is_empty() {
            "relocatable device code".to_owned()
        } else {
            sources
        };
        let message = format!(
            "{label} cannot load: it has {sources}, compiled with -rdc, and no device link"
        );
        let help = self.wording.in_build(
            user,
            "set_target_properties({} PROPERTIES CUDA_RESOLVE_DEVICE_SYMBOLS ON)",
            "extra_objects with the result of `nvcc -dlink -Xcompiler -fPIC`, or in PyTorch dlink=True,",
            "link it with nvcc, or add the object that `nvcc -dlink -Xcompiler -fPIC` makes of its objects",
        );
        Diagnostic::error(DiagnosticCode::DeviceLinkMissing, message)
            .note(format!(
                "only a device link defines {}",
                self.names[0].symbol
            ))
            .help(help)
    }

    fn older_copy(&self, loaded: usize, copy: Option<&LoadableFile>) -> Diagnostic {
        let (facts, wording) = (self.facts, self.wording);
        let library = &facts.loaded[loaded];
        let (label, step) = (
            self.loaded_label(loaded),
            wording.search_step(&library.reason),
        );
        let message = format!(
            "{}, but the loader took {label}, which lacks it",
            self.need()
        );
        let mut diagnostic = Diagnostic::error(DiagnosticCode::OlderLibraryLoaded, message);
        let referrer = self.names[0].referrer;
        let was_loaded = library.needed_by != Some(referrer);
        let reuse = "and the loader reuses a library of the same soname";
        diagnostic.notes.push(match library.needed_by {
            _ if !was_loaded => format!("that copy was found through {step}"),
            Some(other) => {
                let other = self.loaded_label(other);
                format!("that copy was already loaded for {other}, through {step}, {reuse}")
            }
            None => format!("that copy was already loaded, through {step}, {reuse}"),
        });
        let Some(copy) = copy else {
            let (name, user) = (library.file.library_name(), wording.label(self.user()));
            return diagnostic
                .note("no other copy that has it was found")
                .help(format!(
                    "install a newer {name}, or rebuild {user} against this one"
                ));
        };
        let shadowed = facts
            .shadowed
            .iter()
            .find(|(_, file, _)| std::ptr::eq(&**file, copy));
        let path = shadowed.map_or(&copy.path, |(path, ..)| path);
        let better = wording.label(path);
        diagnostic.notes.push(match shadowed {
            Some((.., reason)) => {
                format!(
                    "{better} has it, and would be found through {}",
                    wording.search_step(reason)
                )
            }
            None => format!("{better} has it, but is on no search path"),
        });
        let mut help = wording.displace(facts, loaded, Some(path));
        if was_loaded && library.reason.is_own_choice() {
            help = format!(
                "load {better} before anything else does, as with LD_PRELOAD={}",
                path.display()
            );
            if facts.moment == LoadMoment::Dlopen {
                help += &format!(", or load {} first", wording.label(&facts.root));
            }
        }
        diagnostic.help(help)
    }

    fn near_miss(
        &self,
        file: &LoadableFile,
        defined: &str,
        difference: NameDifference,
    ) -> Diagnostic {
        let (wording, user, need) = (self.wording, self.user(), self.need());
        let loaded = self
            .facts
            .loaded
            .iter()
            .find(|it| std::ptr::eq(&*it.file, file));
        let provider = wording.label(loaded.map_or(&file.path, |it| &it.path));
        let (label, found) = (wording.label(user), readable_host_name(defined));
        let mut diagnostic = match difference {
            NameDifference::StringAbi { reference_is_old } => {
                let (ours, theirs) = (u8::from(!reference_is_old), u8::from(reference_is_old));
                let message =
                    format!("{need}, which {provider} defines for the other std::string ABI");
                let fix = wording.add_definition(user, ABI_MACRO, theirs);
                Diagnostic::error(DiagnosticCode::CxxAbiMismatch, message)
                    .note(format!("{label} was compiled with {ABI_MACRO}={ours}, and {provider} with {ABI_MACRO}={theirs}"))
                    .help(format!("rebuild {label} with {ABI_MACRO}={theirs}: {fix}, and remove any flag that sets it to {ours}"))
            }
            NameDifference::Linkage { reference_is_c } => {
                let (message, place) = match reference_is_c {
                    true => (
                        format!(
                            "{need} as extern \"C\", but {provider} defines the C++ function {found}"
                        ),
                        format!("definition in {provider}"),
                    ),
                    false => (
                        format!(
                            "{need} as a C++ function, but {provider} defines {found} as extern \"C\""
                        ),
                        format!("declaration in {label}"),
                    ),
                };
                Diagnostic::error(DiagnosticCode::ExternCMismatch, message)
                    .help(format!("put extern \"C\" on its {place}"))
            }
            NameDifference::Signature => {
                let message = format!("{need}, but {provider} defines {found}");
                Diagnostic::error(DiagnosticCode::SignatureMismatch, message)
                    .note(format!("{label} was compiled against the headers of another release, or declares it differently"))
                    .help(format!("rebuild {label} against the release that {provider} belongs to, or install the one that it was built for"))
            }
        };
        let shadowed = self.facts.shadowed.iter().map(|(_, file, _)| file);
        let mut copies = shadowed.chain(&self.facts.neighbours);
        if let Some((copy, loaded)) = copies
            .find(|it| self.names[0].is_defined_by(it))
            .zip(loaded)
        {
            let (copy, step) = (
                wording.label(&copy.path),
                wording.search_step(&loaded.reason),
            );
            diagnostic.notes.push(format!(
                "{copy} matches, but {provider} was found through {step}"
            ));
        }
        diagnostic
    }

    fn hidden(&self, owner: &LoadableFile) -> Diagnostic {
        let mut files = self.facts.loaded.iter();
        let loaded = files.find(|it| std::ptr::eq(&*it.file, owner));
        let provider = self
            .wording
            .label(loaded.map_or(&owner.path, |it| &it.path));
        let message = format!(
            "{}, which {provider} defines, but does not export",
            self.need()
        );
        if self.facts.hidden_kernels.contains(&self.names[0].symbol) {
            let flags =
                "-static-global-template-stub=false -device-entity-has-hidden-visibility=false";
            let fix = self.wording.in_build(
                &owner.path,
                &format!("target_compile_options({{}} PRIVATE \"$<$<COMPILE_LANGUAGE:CUDA>:SHELL:{flags}>\")"),
                &format!("extra_compile_args={{\"nvcc\": \"{flags}\".split()}}"),
                &format!("compile {provider} with {flags}"),
            );
            return Diagnostic::error(DiagnosticCode::KernelStubNotExported, message)
                .note("that is a kernel, and from CUDA 13 nvcc hides a kernel's host stub")
                .help(format!(
                    "launch it from a function of {provider}, or export the stub: {fix}"
                ));
        }
        let help = match owner.is_program {
            true => {
                let fix = self.wording.in_build(
                    &owner.path,
                    "set_target_properties({} PROPERTIES ENABLE_EXPORTS ON)",
                    "extra_link_args=[\"-rdynamic\"]",
                    "add -rdynamic to its link",
                );
                format!("make {provider} export its names: {fix}")
            }
            false => format!(
                "declare it with __attribute__((visibility(\"default\"))) and rebuild {provider}, or use a name that it exports"
            ),
        };
        let error = Diagnostic::error(DiagnosticCode::DefinitionNotExported, message)
            .note("it is in that file's .symtab and not in its .dynsym, which is all that the loader reads");
        if loaded.is_some() {
            return error.help(help);
        }
        let label = self.wording.label(self.user());
        error
            .note(format!("{provider} is not loaded; with --as-needed, the linker drops a library that exports nothing that is used"))
            .help(format!("{help}; then link {label} against it again"))
    }
}
