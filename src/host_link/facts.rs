//! What is wrong with a host link, as plain data.

use std::path::PathBuf;

use super::files::LinkInputError;
use crate::model::capture_origin::BuildSystem;

pub(crate) struct HostLinkFacts {
    pub output: BuildFile,
    pub build_system: BuildSystem,
    /// The compiler that ran the linker, such as `g++` or `nvcc`.
    pub driver: String,
    pub has_failed: bool,
    pub faults: Vec<HostLinkFault>,
    /// The names that each file on the line defines. They are listed only if an undefined name
    /// has no known cause.
    pub definitions: Vec<(BuildFile, Vec<String>)>,
    /// The real path of each shared library whose own link, in this command, made this one fail.
    pub doomed_libraries: Vec<PathBuf>,
    pub unread: Vec<(String, LinkInputError)>,
}

/// A file as the user's build knows it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct BuildFile {
    /// This is `libx.a(y.o)` for a member, and the source for a compiler's temporary object.
    pub name: String,
    /// The absolute path, which for a member is the archive's.
    pub path: PathBuf,
    /// The name of the archive or the shared library that this file is, or is part of.
    pub library: Option<String>,
    pub source: Option<String>,
    pub cmake_target: Option<String>,
    /// The flags that choose its GPU architectures, if they are known.
    pub arch_flags: String,
    pub is_shared: bool,
    pub is_device_link: bool,
    pub was_built_now: bool,
}

pub(crate) enum HostLinkFault {
    LibraryNotFound {
        request: String,
        is_static: bool,
        found: Option<LibraryLocation>,
    },
    Undefined(UndefinedGroup),
    /// The relocatable code of `modules` is in several device links.
    DeviceLinkedTwice {
        device_links: Vec<BuildFile>,
        modules: Vec<BuildFile>,
    },
    /// nvlink left out the inputs of these device links, which the `callers` need.
    AlreadyDeviceLinked {
        device_links: Vec<BuildFile>,
        callers: Vec<BuildFile>,
    },
    Duplicates(DuplicateGroup),
    ListedTwice {
        object: BuildFile,
        overwrite: Option<ObjectOverwrite>,
    },
    NotPic(Vec<BuildFile>),
    Overflow {
        total_size: u64,
        largest: Vec<LargeItem>,
    },
    DeviceFunctionCall(DeviceFunctionCall),
}

/// Undefined names that have one cause.
pub(crate) struct UndefinedGroup {
    pub cause: UndefinedCause,
    /// Each name, with a file that needs it.
    pub references: Vec<(String, BuildFile)>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum UndefinedCause {
    NoDeviceLink {
        /// The device links in the link, which cover other objects.
        others: Vec<BuildFile>,
        /// A device link that was made, and is not in the link.
        left_out: Option<BuildFile>,
    },
    StaleDeviceLink {
        device_link: BuildFile,
        changed: Vec<BuildFile>,
    },
    NoDeviceRuntime(Option<LibraryLocation>),
    /// The device link had an input that the host link lacks.
    NoDeviceLinkInput {
        source: String,
        object: Option<BuildFile>,
    },
    /// The library stands before the first use of the name.
    Order(BuildFile),
    OlderLibrary {
        taken: PathBuf,
        newer: PathBuf,
    },
    /// The linker found an older copy of a library that a shared library needs.
    OlderDependency {
        taken: PathBuf,
        newer: PathBuf,
        is_on_library_path: bool,
    },
    Overwritten(ObjectOverwrite),
    LocalKernel(BuildFile),
    NotExported {
        owner: BuildFile,
        is_static: bool,
    },
    CxxRuntime,
    CudaLibrary {
        stem: String,
        found: Option<LibraryLocation>,
    },
    /// NVIDIA's library for such names is on the line, and lacks this one.
    NotInCudaLibrary(PathBuf),
    /// A library that a shared library needs was not found.
    MissingDependency {
        soname: String,
        found: Option<LibraryLocation>,
    },
    /// A file of the build, or a system library, defines the name and is not in the link.
    NotLinked(BuildFile),
    Unknown,
}

#[derive(Clone, PartialEq)]
pub(crate) struct LibraryLocation {
    pub path: PathBuf,
    /// What follows `-l` to select this file.
    pub request: String,
    /// This is true if the link already searches its folder.
    pub is_searched: bool,
    pub is_in_toolkit: bool,
}

/// Two compiles wrote one object.
#[derive(Clone, PartialEq)]
pub(crate) struct ObjectOverwrite {
    pub object: BuildFile,
    pub lost_source: String,
    pub last_source: String,
}

/// The names that the same objects all define.
pub(crate) struct DuplicateGroup {
    pub objects: Vec<BuildFile>,
    pub names: Vec<String>,
    pub kernel_count: usize,
    /// The object in which the first name is only the host body of a `__device__` function.
    pub device_side: Option<BuildFile>,
}

#[derive(Clone)]
pub(crate) struct LargeItem {
    pub object: BuildFile,
    pub section: String,
    /// This is `None` for a section with no large variable.
    pub symbol: Option<String>,
    pub size: u64,
    pub is_device_variable: bool,
}

/// Host code calls the body that nvcc generates for `__device__` functions.
pub(crate) struct DeviceFunctionCall {
    pub names: Vec<String>,
    pub owner: BuildFile,
    pub callers: Vec<BuildFile>,
    /// A library with a real host function of the first name, which lost.
    pub host_definition: Option<BuildFile>,
}

/// Adds an item to a list, unless the list has it.
pub(crate) fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
