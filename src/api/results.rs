//! The results of links, and the file that stores them. `docs/library.md` describes the format.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::{Diagnostic, Error, Function};
use crate::engine::BuildOutput;
use crate::format::MAX_ENTRY_SIZE;
use crate::format::cubin::Cubin;
use crate::model::Arch;
use crate::store::{self, SaveError};
use crate::toolkit::linker::OutputKind;
use crate::toolkit::{ToolContext, ToolError};

const VERSION: u32 = 1;
const INDEX: &str = "results.json";

/// The outcome of one link, successful or not. Clones share the data.
#[derive(Clone, PartialEq, Eq)]
pub struct LinkResult(Arc<Record>);

#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Record {
    arch: Arch,
    linked: bool,
    ptx: Option<String>,
    functions: Vec<Function>,
    diagnostics: Vec<Diagnostic>,
    log: String,
    #[serde(skip)]
    cubin: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Index<T> {
    version: u32,
    results: T,
}

impl LinkResult {
    pub(super) fn of(output: &BuildOutput, context: ToolContext) -> Result<Self, ToolError> {
        let arch = output.arch;
        let product = output.product.as_deref();
        let cubin = product.map(|_| output.user_code(OutputKind::Cubin, context));
        let functions = product.iter().flat_map(|product| &product.functions);
        Ok(Self(Arc::new(Record {
            arch,
            linked: output.is_successful(),
            ptx: product.and_then(|product| Some(product.ptx.as_ref()?.to_string())),
            functions: functions.map(|f| Function::of(f, arch)).collect(),
            diagnostics: output.diagnostics.iter().map(Diagnostic::of).collect(),
            log: output.log.clone(),
            cubin: cubin.transpose()?.unwrap_or_default(),
        })))
    }

    /// Returns the target architecture.
    pub fn arch(&self) -> Arch {
        self.0.arch
    }

    /// Returns true if the link succeeded. fatscope's checks are stricter than the linker's.
    pub fn is_linked(&self) -> bool {
        self.0.linked
    }

    /// Returns the code, ready for `cuModuleLoadData`, or an [`Error::Link`] if the link failed.
    pub fn cubin(&self) -> Result<&[u8], Error> {
        if self.is_linked() {
            return Ok(&self.0.cubin);
        }
        Err(Error::Link {
            arch: self.arch(),
            diagnostics: self.0.diagnostics.clone(),
        })
    }

    /// Returns the optimized PTX, or `None` without LTO or if the link failed.
    pub fn ptx(&self) -> Option<&str> {
        self.0.ptx.as_deref()
    }

    /// Returns the linked functions with kernels first, or none if the link failed.
    pub fn functions(&self) -> &[Function] {
        &self.0.functions
    }

    /// Returns the diagnostics, with errors first.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    /// Returns all the output of NVIDIA's tools.
    pub fn log(&self) -> &str {
        &self.0.log
    }
}

impl fmt::Debug for LinkResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinkResult")
            .field("arch", &format_args!("{}", self.arch()))
            .field("linked", &self.is_linked())
            .field("diagnostics", &self.diagnostics())
            .finish_non_exhaustive()
    }
}

/// The results of one set, by architecture. Loading and reading them needs no toolkit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LinkResults(BTreeMap<Arch, LinkResult>);

impl LinkResults {
    /// Returns the result for exactly this architecture.
    pub fn get(&self, arch: Arch) -> Option<&LinkResult> {
        self.0.get(&arch)
    }

    /// Iterates from the oldest architecture to the newest.
    pub fn iter(&self) -> impl Iterator<Item = &LinkResult> {
        self.0.values()
    }

    pub(super) fn insert(&mut self, result: LinkResult) {
        self.0.insert(result.arch(), result);
    }

    /// Replaces the file atomically. It is a zip file that later releases can load.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let bytes = self.pack().map_err(storage_error(path))?;
        let saved = store::save(path, &bytes).map_err(|error| match error {
            SaveError::Io { source, .. } => source,
            other => io::Error::other(other),
        });
        saved.map_err(storage_error(path))
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::unpack(path.as_ref()).map_err(storage_error(path.as_ref()))
    }

    fn pack(&self) -> io::Result<Vec<u8>> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let results: Vec<&Record> = self.iter().map(|result| &*result.0).collect();
        let index = Index {
            version: VERSION,
            results: &results,
        };
        zip.start_file(INDEX, SimpleFileOptions::default())?;
        zip.write_all(&serde_json::to_vec_pretty(&index)?)?;
        for record in results.iter().filter(|record| record.linked) {
            zip.start_file(record.cubin_name(), SimpleFileOptions::default())?;
            zip.write_all(&record.cubin)?;
        }
        Ok(zip.finish()?.into_inner())
    }

    fn unpack(path: &Path) -> io::Result<Self> {
        // Opening a pipe would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(invalid("it is not a regular file"));
        }
        let mut zip = ZipArchive::new(File::open(path)?).map_err(invalid)?;
        let mut read = |name: &str| {
            let mut member = zip.by_name(name).map_err(invalid)?.take(MAX_ENTRY_SIZE);
            let mut bytes = Vec::new();
            member.read_to_end(&mut bytes).map_err(invalid)?;
            io::Result::Ok(bytes)
        };
        let index: Index<serde_json::Value> =
            serde_json::from_slice(&read(INDEX)?).map_err(invalid)?;
        if index.version != VERSION {
            let found = index.version;
            let message = format!("it has version {found}, and this release reads {VERSION}");
            return Err(invalid(message));
        }
        let mut results = Self::default();
        for mut record in Vec::<Record>::deserialize(index.results).map_err(invalid)? {
            if record.linked {
                record.cubin = read(&record.cubin_name())?;
                Cubin::parse(&record.cubin).map_err(invalid)?;
            }
            results.insert(LinkResult(Arc::new(record)));
        }
        Ok(results)
    }
}

impl Record {
    fn cubin_name(&self) -> String {
        format!("{}.cubin", self.arch)
    }
}

fn invalid(cause: impl fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

fn storage_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    let path = path.to_owned();
    |cause| Error::Storage { path, cause }
}
