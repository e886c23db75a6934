//! Finds why the loader cannot bind one name. The most certain cause is tried first.

use std::sync::Arc;

use crate::explain::host_names::{NameDifference, WantedName};
use crate::loader::{LoadFacts, LoadMoment, LoadableFile, UnresolvedName};
use crate::model::name::{REGISTRATION_PREFIX, WRAPPER_PREFIX, is_mangled, source_in_id};

/// A search for a near miss reads every exported name, and a few of them show the cause.
const MAX_NEAR_MISS_SEARCHES: usize = 40;

/// A number is the index of a loaded file.
#[derive(Clone)]
pub(super) enum NameCause<'a> {
    NoDeviceLink,
    StaleDeviceLink,
    /// The loaded library lacks the name, which the other copy has, if there is one.
    OlderCopy(usize, Option<&'a Arc<LoadableFile>>),
    NearMiss(&'a Arc<LoadableFile>, &'a str, NameDifference),
    /// The file is loaded, but with `RTLD_LOCAL`.
    OutOfScope(usize),
    NotLoaded(&'a Arc<LoadableFile>),
    /// The name belongs to this library of NVIDIA's, given as it follows `-l`.
    CudaLibrary(String, Option<&'a Arc<LoadableFile>>),
    CxxRuntime,
    Hidden(&'a Arc<LoadableFile>),
    Unknown,
}

impl NameCause<'_> {
    /// Returns true if two names have one cause, and so are one problem.
    pub fn is_same(&self, other: &Self) -> bool {
        use NameCause::*;
        match (self, other) {
            (OlderCopy(one, _), OlderCopy(other, _)) | (OutOfScope(one), OutOfScope(other)) => {
                one == other
            }
            (Hidden(one), Hidden(other)) => Arc::ptr_eq(one, other),
            (NearMiss(_, _, one), NearMiss(_, _, other)) => one == other,
            (CudaLibrary(one, _), CudaLibrary(other, _)) => one == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

pub(super) struct CauseSearch<'a> {
    facts: &'a LoadFacts,
    near_miss_searches: usize,
}

impl<'a> CauseSearch<'a> {
    pub fn new(facts: &'a LoadFacts) -> Self {
        Self {
            facts,
            near_miss_searches: 0,
        }
    }

    pub fn cause_of(&mut self, name: &UnresolvedName) -> NameCause<'a> {
        let facts = self.facts;
        let mut visible = facts.closure_of(name.referrer);
        let others = (0..facts.loaded.len()).filter(|&it| facts.loaded[it].is_global);
        let others: Vec<_> = others.filter(|it| !visible.contains(it)).collect();
        visible.extend(others);
        visible.retain(|&index| index != name.referrer);

        if let Some(cause) = self.in_other_copy(name, &visible) {
            return cause;
        }
        let hidden = facts.hidden.get(&name.symbol);
        if let Some((_, library)) = name.version {
            let near = self.near_miss(name, [&facts.loaded[library].file]);
            let hidden = hidden.filter(|it| Arc::ptr_eq(it, &facts.loaded[library].file));
            let cause = near.or(hidden.map(NameCause::Hidden));
            return cause
                .filter(|_| !name.lacks_version)
                .unwrap_or(NameCause::OlderCopy(library, None));
        }
        if self.is_of_stale_device_link(name) {
            return NameCause::StaleDeviceLink;
        }
        if let Some(cause) = self.in_other_library(name) {
            return cause;
        }
        // A plain name may well be the host's, even if a library has something like it.
        if facts.moment == LoadMoment::UnknownHost && !is_mangled(&name.symbol) {
            return NameCause::Unknown;
        }
        let is_visible = |file: &&Arc<LoadableFile>| {
            let mut searched = visible.iter().chain([&name.referrer]);
            searched.any(|&it| Arc::ptr_eq(file, &facts.loaded[it].file))
        };
        if let Some(file) = hidden.filter(is_visible) {
            return NameCause::Hidden(file);
        }
        let near = self.near_miss(name, visible.iter().map(|&it| &facts.loaded[it].file));
        let elsewhere = || {
            let loaded = facts
                .loaded
                .iter()
                .enumerate()
                .filter(|it| it.0 != name.referrer);
            let files = loaded.map(|(_, it)| &it.file).chain(&facts.neighbours);
            self.near_miss(name, files).filter(|cause| {
                let is_abi = matches!(
                    cause,
                    NameCause::NearMiss(.., NameDifference::StringAbi { .. })
                );
                is_abi || (facts.moment != LoadMoment::UnknownHost && is_mangled(&name.symbol))
            })
        };
        let cause = near.or(hidden.map(NameCause::Hidden)).or_else(elsewhere);
        cause.unwrap_or(NameCause::Unknown)
    }

    /// An old device link asks for one id of a source, while its new object asks for another.
    fn is_of_stale_device_link(&self, name: &UnresolvedName) -> bool {
        let source_after = |prefix: &str, symbol: &str| source_in_id(symbol.strip_prefix(prefix)?);
        let prefixes = [REGISTRATION_PREFIX, WRAPPER_PREFIX];
        let Some(source) = prefixes
            .iter()
            .find_map(|it| source_after(it, &name.symbol))
        else {
            return false;
        };
        prefixes.iter().all(|prefix| {
            self.facts.unresolved.iter().any(|other| {
                other.referrer == name.referrer
                    && source_after(prefix, &other.symbol).as_ref() == Some(&source)
            })
        })
    }

    /// Looks for a copy of a loaded library that has the name.
    fn in_other_copy(&mut self, name: &UnresolvedName, visible: &[usize]) -> Option<NameCause<'a>> {
        let facts = self.facts;
        let shadowed = facts.shadowed.iter().map(|(_, file, _)| (file, true));
        let copies = shadowed.chain(facts.neighbours.iter().map(|file| (file, false)));
        for (copy, is_in_search) in copies.filter(|(file, _)| name.is_defined_by(file)) {
            let copy_name = copy.library_name();
            let is_same_library = |&&it: &&usize| facts.loaded[it].file.library_name() == copy_name;
            if let Some(&loaded) = visible.iter().find(is_same_library) {
                // A copy that merely lies nearby is often the one that the build linked against.
                let near = self
                    .near_miss(name, [&facts.loaded[loaded].file])
                    .filter(|cause| {
                        !is_in_search
                            || matches!(
                                cause,
                                NameCause::NearMiss(.., NameDifference::StringAbi { .. })
                            )
                    });
                return Some(near.unwrap_or(NameCause::OlderCopy(loaded, Some(copy))));
            }
        }
        None
    }

    fn in_other_library(&self, name: &UnresolvedName) -> Option<NameCause<'a>> {
        let facts = self.facts;
        let symbol = name.symbol.as_str();
        if let Some(index) = facts
            .loaded
            .iter()
            .position(|it| name.is_defined_by(&it.file))
            && index != name.referrer
        {
            return Some(NameCause::OutOfScope(index));
        }
        let providers = facts
            .neighbours
            .iter()
            .filter(|file| name.is_defined_by(file));
        // Every library that uses an inline function has a weak copy of it.
        let provider = providers.min_by_key(|file| {
            let is_weak = file.definition(symbol, None).is_some_and(|it| it.is_weak());
            (
                file.library_name() != "libstdc++.so.6",
                is_weak,
                file.is_python_module,
            )
        });
        if symbol.starts_with(REGISTRATION_PREFIX) {
            // A library that holds only the device link needs its inputs from the other one.
            let wrapper = symbol.replacen(REGISTRATION_PREFIX, WRAPPER_PREFIX, 1);
            let provider = provider.filter(|file| file.definition(&wrapper, None).is_none());
            return Some(provider.map_or(NameCause::NoDeviceLink, NameCause::NotLoaded));
        }
        let library = provider.map(|file| file.library_name()).unwrap_or_default();
        let stem = library
            .strip_prefix("lib")
            .and_then(|it| it.split(".so").next());
        if library == "libstdc++.so.6" {
            return Some(NameCause::CxxRuntime);
        }
        match (cuda_library_of(symbol), stem) {
            (Some(known), Some(stem)) if stem.starts_with(known) => {
                Some(NameCause::CudaLibrary(stem.into(), provider))
            }
            (Some(known), None) => Some(NameCause::CudaLibrary(known.to_owned(), None)),
            _ => provider.map(NameCause::NotLoaded),
        }
    }

    fn near_miss(
        &mut self,
        name: &UnresolvedName,
        files: impl IntoIterator<Item = &'a Arc<LoadableFile>>,
    ) -> Option<NameCause<'a>> {
        self.near_miss_searches += 1;
        if name.symbol.is_empty() || self.near_miss_searches > MAX_NEAR_MISS_SEARCHES {
            return None;
        }
        let files = files.into_iter();
        let names = files.flat_map(|file| file.exported_names().map(move |name| (file, name)));
        let (file, defined, difference) = WantedName::new(&name.symbol).nearest(names)?;
        Some(NameCause::NearMiss(file, defined, difference))
    }
}

/// Recognizes the C interfaces of NVIDIA's libraries by their prefixes.
fn cuda_library_of(symbol: &str) -> Option<&'static str> {
    #[rustfmt::skip]
    const PREFIXES: [(&str, &str); 13] = [
        ("cuda", "cudart"), ("cu", "cuda"), ("cublasLt", "cublasLt"), ("cublas", "cublas"),
        ("cufft", "cufft"), ("curand", "curand"), ("cusolver", "cusolver"), ("cusparse", "cusparse"),
        ("cudnn", "cudnn"), ("nccl", "nccl"), ("nvrtc", "nvrtc"), ("nvJitLink", "nvJitLink"),
        ("nvml", "nvidia-ml"),
    ];
    let matches = |prefix: &str| {
        let rest = symbol.trim_start_matches('_').strip_prefix(prefix);
        rest.is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_uppercase()))
    };
    let found = PREFIXES.iter().find(|(prefix, _)| matches(prefix));
    found.map(|&(_, library)| library)
}
