//! Finds why a name is undefined, by looking for the file that does define it.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use goblin::elf::sym::{STT_FUNC, STT_OBJECT, STV_DEFAULT};

use super::device_links;
use super::facts::{BuildFile, LibraryLocation, UndefinedCause};
use super::origin::BuildOutputs;
use super::resolve::{HostInput, LineFile, ResolvedLink};
use super::search::{self, library_stem};
use super::undefined::{IndirectLibraries, UndefinedReference};
use crate::model::name;
use crate::model::name::{REGISTRATION_PREFIX, source_in_id};
use crate::platform::RealPath;

const SYSTEM_LIBRARIES: [&str; 7] = ["stdc++", "m", "dl", "rt", "pthread", "gomp", "atomic"];

pub(super) struct ProviderSearch<'a> {
    link: &'a ResolvedLink<'a>,
    outputs: &'a BuildOutputs,
    indirect: &'a IndirectLibraries,
    toolkit_folders: Vec<PathBuf>,
    /// The libraries in the link's folders, and then in the toolkit's.
    libraries: Vec<PathBuf>,
    /// Each library on the line, with another copy of it.
    other_copies: Vec<(&'a LineFile, PathBuf)>,
    /// NVIDIA's libraries, and the parts of the compiler's runtime that must be asked for.
    well_known: Vec<PathBuf>,
    rewritten_objects: Vec<&'a HostInput>,
    nearby_libraries: OnceCell<Vec<PathBuf>>,
    built_files: OnceCell<Vec<LineFile>>,
    /// Each static or hidden definition on the line, by its demangled name.
    private_names: OnceCell<HashMap<String, (HostInput, usize)>>,
}

impl<'a> ProviderSearch<'a> {
    pub fn new(
        link: &'a ResolvedLink<'a>,
        outputs: &'a BuildOutputs,
        indirect: &'a IndirectLibraries,
    ) -> Self {
        let toolkit = search::toolkit_folders(link.capture, link.step);
        let mut real_folders = Vec::new();
        let mut libraries = Vec::new();
        for folder in link.folders.iter().chain(&toolkit) {
            let real = folder.real_path().ok();
            if !real_folders.contains(&real) {
                real_folders.push(real);
                libraries.extend(search::libraries_in(&link.process().absolute(folder)));
            }
        }
        let mut other_copies = Vec::new();
        for taken in link
            .line
            .iter()
            .filter(|it| library_stem(&it.path).is_some())
        {
            for path in &libraries {
                let is_copy = library_stem(path) == library_stem(&taken.path);
                if is_copy && link.line.iter().all(|file| file.path != *path) {
                    other_copies.push((taken, path.clone()));
                }
            }
        }
        let mut well_known = libraries.clone();
        well_known.retain(|path| {
            library_stem(path)
                .is_some_and(|it| is_cuda_library(it) || SYSTEM_LIBRARIES.contains(&it))
        });
        let objects = link.objects.iter();
        Self {
            other_copies,
            well_known,
            rewritten_objects: objects.filter(|it| outputs.was_written_twice(it)).collect(),
            nearby_libraries: OnceCell::new(),
            toolkit_folders: toolkit
                .iter()
                .filter_map(|it| it.real_path().ok())
                .collect(),
            link,
            outputs,
            indirect,
            libraries,
            built_files: OnceCell::new(),
            private_names: OnceCell::new(),
        }
    }

    pub fn cause_of(&self, reference: &UndefinedReference) -> UndefinedCause {
        let name = reference.name.as_str();
        if let Some(cause) = self.skipped_library(name) {
            return cause;
        }
        if let Some(id) = device_links::module_id(name) {
            return self.device_link_cause(name, id);
        }
        self.missing_dependency(reference)
            .or_else(|| self.older_library(name))
            .or_else(|| self.older_dependency(reference))
            .or_else(|| self.overwritten_object(name))
            .or_else(|| self.private_definition(name))
            .or_else(|| self.cxx_runtime(name))
            .or_else(|| self.unlinked_library(name))
            .or_else(|| self.built_provider(name).map(UndefinedCause::NotLinked))
            .or_else(|| self.conventional_library(name))
            .unwrap_or(UndefinedCause::Unknown)
    }

    /// Returns a library of this name that the link could use, wherever it is known to be.
    pub fn locate(&self, stem: &str, is_static: bool) -> Option<LibraryLocation> {
        let built = self.outputs.linkable_files().into_iter();
        let nearby = self.nearby_libraries();
        let mut paths = built.chain(self.libraries.iter().chain(nearby).map(PathBuf::as_path));
        let static_stem = format!("{stem}_static");
        let path = paths.find(|path| {
            let is_archive = path.extension().is_some_and(|ending| ending == "a");
            library_stem(path).is_some_and(|own| own == stem || (is_static && own == static_stem))
                && (is_archive || !is_static)
                && self.link.open(path).is_ok()
        });
        path.map(|path| self.location(path))
    }

    fn nearby_libraries(&self) -> &[PathBuf] {
        let start = &self.link.capture.processes[0].directory;
        self.nearby_libraries
            .get_or_init(|| search::libraries_below(start))
    }

    fn location(&self, path: &Path) -> LibraryLocation {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let folder = path.parent().and_then(|folder| folder.real_path().ok());
        let mut searched = self.link.folders.iter();
        LibraryLocation {
            request: match library_stem(path).filter(|_| !file_name.contains(".so.")) {
                Some(stem) => stem.to_owned(),
                None => format!(":{file_name}"),
            },
            is_searched: searched.any(|own| own.real_path().ok() == folder),
            is_in_toolkit: folder.is_some_and(|it| self.toolkit_folders.contains(&it)),
            path: path.to_owned(),
        }
    }

    fn describe(&self, input: &HostInput) -> BuildFile {
        self.outputs.describe(self.link, input)
    }

    fn defines(&self, path: &Path, name: &str) -> bool {
        let file = self.link.open(path);
        file.is_ok_and(|entry| entry.file.defines(name))
    }

    fn skipped_library(&self, name: &str) -> Option<UndefinedCause> {
        if self.link.is_defined(name) {
            return None;
        }
        let mut line = self.link.line.iter();
        let provider = line.find_map(|file| file.provider_of(name))?;
        let mut library = self.outputs.describe_path(self.link, &provider.path);
        library.is_shared = !provider.binary.is_object;
        Some(UndefinedCause::Order(library))
    }

    fn device_link_cause(&self, name: &str, id: &str) -> UndefinedCause {
        if let Some(stale) = device_links::stale_device_link(self.link, id) {
            let changed = device_links::changed_objects(self.link, &stale);
            UndefinedCause::StaleDeviceLink {
                device_link: self.describe(&stale),
                changed: changed.iter().map(|it| self.describe(it)).collect(),
            }
        } else if name.starts_with(REGISTRATION_PREFIX) {
            let objects = self.link.objects.iter();
            let others = objects.filter(|object| device_links::is_device_link(&object.binary));
            // The device link of another program also has inputs that this link lacks.
            let fits = |device_link: &HostInput| {
                let mut needs = device_link.binary.references().map(|symbol| symbol.name);
                needs.all(|need| match device_links::module_id(need) {
                    Some(id) => self.link.is_defined(need) || device_links::is_device_runtime(id),
                    None => true,
                })
            };
            let built = self.built_files().iter().filter(|file| !file.is_archive());
            let mut providers = built.filter_map(|file| file.provider_of(name));
            let left_out = providers.find(|it| it.binary.is_object && fits(it));
            UndefinedCause::NoDeviceLink {
                others: others.map(|other| self.describe(other)).collect(),
                left_out: left_out.map(|object| self.describe(&object)),
            }
        } else if device_links::is_device_runtime(id) {
            let older = self.older_library(name);
            older.unwrap_or_else(|| UndefinedCause::NoDeviceRuntime(self.locate("cudadevrt", true)))
        } else {
            UndefinedCause::NoDeviceLinkInput {
                source: source_in_id(id).unwrap_or_else(|| id.to_owned()),
                object: self.built_provider(name),
            }
        }
    }

    fn missing_dependency(&self, reference: &UndefinedReference) -> Option<UndefinedCause> {
        let name = &reference.name;
        let mut unproven = None;
        for (soname, user) in &self.indirect.missing {
            if user.path != reference.user.path {
                continue;
            }
            let stem = library_stem(Path::new(soname)).unwrap_or(soname);
            let found = self.locate(stem, false);
            let defines = found.as_ref().map(|it| self.defines(&it.path, name));
            let soname = soname.clone();
            let cause = UndefinedCause::MissingDependency { soname, found };
            if defines == Some(true) || search::conventional_library(name) == Some(stem) {
                return Some(cause);
            } else if defines.is_none() {
                unproven.get_or_insert(cause);
            }
        }
        unproven
    }

    fn older_library(&self, name: &str) -> Option<UndefinedCause> {
        let mut copies = self.other_copies.iter();
        let (taken, newer) =
            copies.find(|(taken, copy)| !taken.file.defines(name) && self.defines(copy, name))?;
        Some(UndefinedCause::OlderLibrary {
            taken: taken.path.clone(),
            newer: newer.clone(),
        })
    }

    /// Looks for another copy of a library that the name's user lists, and that is not on the line.
    fn older_dependency(&self, reference: &UndefinedReference) -> Option<UndefinedCause> {
        let process = self.link.process();
        let user = &reference.user;
        let dynamic = &user.binary.dynamic;
        let own_path = dynamic.runpath.as_deref().or(dynamic.rpath.as_deref());
        for taken in &self.indirect.found {
            let file_name = taken.path.file_name()?;
            if !dynamic.needed.iter().any(|it| file_name == it.as_str()) {
                continue;
            }
            let folders =
                search::dependency_folders(&self.link.command, process, &user.path, own_path);
            let in_search = folders
                .iter()
                .map(|it| process.absolute(it.join(file_name)));
            let elsewhere = self.libraries.iter().chain(self.nearby_libraries());
            let elsewhere = elsewhere.filter(|path| path.ends_with(file_name));
            let mut copies = in_search.chain(elsewhere.cloned());
            if let Some(newer) = copies.find(|copy| self.defines(copy, &reference.name)) {
                let library_path = process.variable("LD_LIBRARY_PATH").unwrap_or_default();
                let mut entries = library_path.split(':').map(|it| process.absolute(it));
                return Some(UndefinedCause::OlderDependency {
                    is_on_library_path: !library_path.is_empty()
                        && entries.any(|folder| folder.join(file_name) == taken.path),
                    taken: taken.path.clone(),
                    newer,
                });
            }
        }
        None
    }

    fn overwritten_object(&self, name: &str) -> Option<UndefinedCause> {
        let mut objects = self.rewritten_objects.iter();
        let overwrite = objects.find_map(|it| self.outputs.overwrite_of(self.link, it, Some(name)));
        overwrite.map(UndefinedCause::Overwritten)
    }

    fn private_definition(&self, name: &str) -> Option<UndefinedCause> {
        let names = self.private_names.get_or_init(|| self.list_private_names());
        let (owner, index) = names.get(&name::demangle(name))?;
        let symbols = owner.binary.all_symbols();
        let definer = self.outputs.describe_definer(self.link, owner, name);
        let stub = format!("__device_stub_{name}");
        let template_stub = format!("__wrapper__device_stub_{}", name::identifier(name));
        let mut own_names = symbols.iter().map(|symbol| symbol.name);
        if own_names.any(|own| own.contains(&stub) || own.contains(&template_stub)) {
            return Some(UndefinedCause::LocalKernel(definer));
        }
        // A linker makes hidden names local, so in a shared library only the mangling tells.
        let symbol = symbols.get(*index);
        Some(UndefinedCause::NotExported {
            is_static: symbol.name != name || (owner.binary.is_object && symbol.is_local()),
            owner: definer,
        })
    }

    /// Leaves out the libraries of the system and the toolkit, whose private names are not meant.
    fn list_private_names(&self) -> HashMap<String, (HostInput, usize)> {
        let is_foreign = |path: &Path| {
            let stem = library_stem(path).unwrap_or_default();
            path.starts_with("/usr/lib") || path.starts_with("/lib") || is_cuda_library(stem)
        };
        let own_files = self.link.line.iter().filter(|file| !is_foreign(&file.path));
        let mut names = HashMap::default();
        for part in own_files.flat_map(LineFile::parts) {
            let symbols = part.binary.all_symbols();
            for index in 1..symbols.len() {
                let symbol = symbols.get(index);
                let is_private = symbol.is_local() || symbol.visibility != STV_DEFAULT;
                if is_private && symbol.is_defined() && matches!(symbol.kind, STT_FUNC | STT_OBJECT)
                {
                    let readable = name::demangle(symbol.name);
                    let readable = readable.replace("(anonymous namespace)::", "");
                    names
                        .entry(readable)
                        .or_insert_with(|| (part.clone(), index));
                }
            }
        }
        names
    }

    fn cxx_runtime(&self, name: &str) -> Option<UndefinedCause> {
        let is_runtime = |path: &Path| library_stem(path) == Some("stdc++");
        let mut runtimes = self.well_known.iter().filter(|path| is_runtime(path));
        let is_missing = !self.link.line.iter().any(|file| is_runtime(&file.path))
            && runtimes.any(|path| self.defines(path, name));
        is_missing.then_some(UndefinedCause::CxxRuntime)
    }

    /// Looks in NVIDIA's libraries, in the C library's parts, and in what the link loads indirectly.
    fn unlinked_library(&self, name: &str) -> Option<UndefinedCause> {
        let conventional = search::conventional_library(name);
        let mut candidates: Vec<&PathBuf> = self.well_known.iter().collect();
        candidates.sort_by_key(|path| conventional.is_none() || library_stem(path) != conventional);
        for path in candidates {
            let stem = library_stem(path).unwrap_or_default();
            // An archive's index also lists its internal names.
            let is_public = !name::is_mangled(name) || !path.to_string_lossy().ends_with(".a");
            if is_cuda_library(stem) && is_public && self.defines(path, name) {
                return Some(UndefinedCause::CudaLibrary {
                    stem: stem.to_owned(),
                    found: Some(self.location(path)),
                });
            } else if SYSTEM_LIBRARIES.contains(&stem) && self.defines(path, name) {
                let mut library = self.outputs.describe_path(self.link, path);
                library.name = format!("-l{stem}");
                library.cmake_target = Some(stem.to_owned());
                return Some(UndefinedCause::NotLinked(library));
            }
        }
        let mut indirect = self.indirect.found.iter();
        let provider = indirect.find(|library| library.binary.definition(name).is_some())?;
        Some(UndefinedCause::NotLinked(self.describe(provider)))
    }

    fn conventional_library(&self, name: &str) -> Option<UndefinedCause> {
        let stem = search::conventional_library(name)?;
        let is_that_library = |path: &&PathBuf| {
            library_stem(path).is_some_and(|own| own.trim_end_matches("_static") == stem)
        };
        let on_line = self.link.line.iter().map(|file| &file.path);
        Some(
            match on_line.chain(&self.well_known).find(is_that_library) {
                Some(library) => UndefinedCause::NotInCudaLibrary(library.clone()),
                None => UndefinedCause::CudaLibrary {
                    stem: stem.to_owned(),
                    found: None,
                },
            },
        )
    }

    fn built_files(&self) -> &[LineFile] {
        self.built_files.get_or_init(|| {
            let mut paths = self.outputs.linkable_files();
            paths.retain(|path| !self.link.line.iter().any(|file| file.path == *path));
            paths.retain(|path| *path != self.link.output_path());
            let files = paths.iter().filter_map(|path| self.link.open(path).ok());
            files.collect()
        })
    }

    fn built_provider(&self, name: &str) -> Option<BuildFile> {
        // Every program has a `main` of its own.
        let mut files = self.built_files().iter().filter(|_| name != "main");
        let provider = files.find_map(|file| file.provider_of(name))?;
        Some(self.describe(&provider))
    }
}

fn is_cuda_library(stem: &str) -> bool {
    let starts = [
        "cuda",
        "cublas",
        "cufft",
        "cufile",
        "curand",
        "cusolver",
        "cusparse",
        "cudnn",
        "cupti",
        "cutensor",
        "culibos",
        "nccl",
        "npp",
        "nvrtc",
        "nvJitLink",
        "nvfatbin",
        "nvjpeg",
        "nvidia-ml",
        "nvToolsExt",
        "nvptxcompiler",
        "nvshmem",
        "nvvm",
    ];
    starts.iter().any(|start| stem.starts_with(start))
}
