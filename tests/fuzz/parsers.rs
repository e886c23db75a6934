//! Each parser of ours, with what must hold for any bytes. The fuzz targets and the property tests
//! both call these. It is a module of the crate, because the parsers are private.
#![allow(missing_docs)]

use std::path::Path;

use crate::format::cubin::{self, Cubin};
use crate::format::{self, ByteRegion, PayloadUnpacker};
use crate::inspect::coverage::{CoverageScope, GpuCoverage, HostSymbolTables, JitOutcomes};
use crate::inspect::index::{FunctionIndex, IndexRequest};
use crate::inspect::{self, ParallelScan, SymbolDepth, extract, size};
use crate::model::{Arch, CancelToken, CheckVerdict, CodeSymbols, name, text};
use crate::project::build::{BuildGraph, database, make, ninja};
use crate::project::set_file;
use crate::project::{ImportedLink, Project};
use crate::source::ScannedSource;

/// No parser is led to a real file.
const NOWHERE: &str = "nowhere";

/// A fatbin, or any host file that may hold one.
pub fn fatbin(bytes: &[u8]) {
    let Ok(file) = inspect::open_bytes(NOWHERE.as_ref(), bytes.to_vec().into()) else {
        return;
    };
    for entry in file.all_entries() {
        assert!(entry.offset() <= file.size);
        if let Ok(unpacked) = entry.unpack(&entry.member.region) {
            assert_eq!(unpacked.len() as u64, entry.size());
        }
        let _ = (
            entry.is_relocatable(),
            entry.as_fatbin(),
            entry.function_names(&mut PayloadUnpacker::default()),
        );
    }
    for name in extract::EntryNamer::default().names(&file) {
        assert_eq!(Path::new(&name).file_name(), Some(name.as_ref()));
    }
    let request = IndexRequest {
        entries: (0..file.entries.len()).collect(),
        depth: SymbolDepth::Everything,
        prepare: |_| {},
        snapshots: None,
    };
    let sweep = ParallelScan {
        cancel: &CancelToken::default(),
        advance: &|_| {},
    };
    let index = FunctionIndex::build(&file, request, sweep).unwrap();
    let scope = CoverageScope {
        file: &file,
        index: &index,
        hosts: &HostSymbolTables::default(),
        entries: 0..file.entries.len(),
    };
    GpuCoverage::of(&scope, Arch::plain(90), &JitOutcomes::new());
    let stored: u64 = size::pieces(&file, &index)
        .iter()
        .map(|piece| piece.stored)
        .sum();
    assert!(stored >= file.size);
}

pub fn cubin(bytes: &[u8]) {
    let _ = (
        cubin::function_names(bytes),
        cubin::arch_from_start(bytes),
        cubin::CubinOutliner::default().outline(bytes),
    );
    let Ok(cubin) = Cubin::parse(bytes) else {
        return;
    };
    let _ = (
        cubin.arch(),
        cubin.toolkit(),
        cubin.embedded_ptx(),
        cubin.image(),
    );
    if let Ok(symbols) = cubin.symbols() {
        check_symbols(&symbols, bytes.len());
        let first = symbols.functions.first().and_then(|f| f.symbol_index);
        let trimmed = cubin.with_only_functions(first.as_slice());
        assert_eq!(trimmed.len(), bytes.len());
    }
}

pub fn ptx(bytes: &[u8]) {
    let text = text::decode(bytes);
    let _ = format::ptx::describe(&ByteRegion::from_bytes(bytes.to_vec()));
    let _ = format::ptx::checked_symbols(text.as_bytes());
    let symbols = format::ptx::symbols(&text);
    check_symbols(&symbols, text.len());
    for function in symbols.functions.iter().take(2) {
        assert!(text.get(function.extent.clone()).is_some());
        format::ptx::parameter_directives(&text, &function.name);
    }
    #[cfg(feature = "cli")]
    routines(&text);
    let (indented, origins) = format::ptx::indent_with_origins(&text);
    assert_eq!(indented.matches('\n').count(), origins.len());
}

/// The output of nvdisasm.
#[cfg(feature = "cli")]
pub fn sass(bytes: &[u8]) {
    routines(&text::decode(bytes));
}

/// Bare and packed code among a program's data, and files that are one stream.
pub fn streams(bytes: &[u8]) {
    let region = ByteRegion::from_bytes(bytes.to_vec());
    for entry in format::loose::find(&region, 0..region.len()) {
        assert!(entry.extent.end <= region.len());
        let _ = entry.unpack(&region);
    }
    let _ = inspect::open_bytes_with(
        NOWHERE.as_ref(),
        bytes.to_vec().into(),
        inspect::LooseCodeSearch::Everywhere,
    );
}

/// Packages of every kind, through the path that opens them. The bytes also go in with their tar
/// checksums made right, and as the files of a conda and a Debian package, since a mutation would
/// otherwise rarely get past a checksum.
pub fn package(bytes: &[u8]) {
    check_package(bytes.to_vec());
    let tar = with_tar_checksums(bytes);
    let mut deb = b"!<arch>\n".to_vec();
    for (name, content) in [("debian-binary", &b"2.0\n"[..]), ("data.tar", &tar)] {
        deb.extend(format!("{name:<48}{:<10}`\n", content.len()).as_bytes());
        deb.extend(content);
    }
    let mut conda = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::STORE);
    for (name, content) in [("metadata.json", &b"{}"[..]), ("pkg-k.tar.zst", &tar)] {
        conda.start_file(name, stored).unwrap();
        std::io::Write::write_all(&mut conda, content).unwrap();
    }
    check_package(conda.finish().unwrap().into_inner());
    check_package(deb);
    check_package(tar);
}

fn with_tar_checksums(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for block in bytes.chunks_exact_mut(512) {
        if block[257..].starts_with(b"ustar") {
            let mut header = tar::Header::from_byte_slice(block).clone();
            header.set_cksum();
            block.copy_from_slice(header.as_bytes());
        }
    }
    bytes
}

fn check_package(bytes: Vec<u8>) {
    let Ok(file) = inspect::open_bytes(NOWHERE.as_ref(), bytes.into()) else {
        return;
    };
    for entry in file.all_entries() {
        assert!(entry.extent.end <= entry.member.region.len());
    }
    for name in extract::EntryNamer::default().names(&file) {
        assert_eq!(Path::new(&name).file_name(), Some(name.as_ref()));
    }
    for error in &file.read_errors {
        let diagnostic = error.to_diagnostic();
        assert!(!CheckVerdict::new((0, "entry"), &[], &[diagnostic]).is_pass());
    }
}

/// `compile_commands.json`.
pub fn database(bytes: &[u8]) {
    let (text, mut steps) = (text::decode(bytes).replace('/', "_"), BuildGraph::default());
    let _ = database::parse(&text, &Path::new(NOWHERE).join("build"), &mut steps);
    for unit in steps.units.iter().take(4) {
        let _ = unit.step.estimated_invocation();
    }
}

/// A recording's journal, as far as the jobs that it tells of.
#[cfg(feature = "cli")]
pub fn journal(bytes: &[u8]) {
    crate::recording::fuzzing::read_jobs(bytes);
}

/// As PTX, and as the output of nvdisasm.
#[cfg(feature = "cli")]
fn routines(text: &str) {
    use crate::code::{CodeLanguage, DataFlow, RoutineProfile, diff, findings, ptx, sass};
    let module = ptx::PtxModule::new(text);
    let mut all = sass::parse(text);
    all.extend(
        module
            .functions
            .iter()
            .take(3)
            .map(|function| module.routine(function)),
    );
    for (routine, next) in all.iter().zip(all.iter().cycle().skip(1)) {
        assert!(diff::is_renaming(routine, routine));
        if routine.language == CodeLanguage::Sass {
            let (values, is_cold) = (DataFlow::new(routine), findings::cold_instructions(routine));
            RoutineProfile::new(routine, values.live_counts().as_deref(), &is_cold);
            let lanes = crate::code::lanes::LaneAnalysis::new(&values, 90, &[[16, 3, 1]]);
            let function = crate::model::FunctionSymbol::default();
            let arch = "sm_90".parse().unwrap();
            let facts =
                findings::RoutineFacts::new(&function, arch, None, &values, &lanes, &is_cold);
            findings::find(&facts);
        }
        if !diff::is_renaming(routine, next) {
            diff::diff_routines(routine, next);
        }
    }
}

pub fn archive(bytes: &[u8]) {
    let region = ByteRegion::from_bytes(bytes.to_vec());
    for thin in [false, true] {
        let (members, _) = format::archive::members(&region, thin);
        let held: u64 = members
            .iter()
            .flat_map(|member| &member.bytes)
            .map(ByteRegion::len)
            .sum();
        assert!(held <= region.len());
    }
    fatbin(bytes);
}

/// Whatever reads as a set also reads back after an edit.
pub fn link_set(bytes: &[u8]) {
    let (text, base) = (text::decode(bytes), Path::new(NOWHERE));
    let Ok(mut set) = set_file::parse(&text, base) else {
        return;
    };
    set.inputs.reverse();
    set.lto = Some(set.lto != Some(true));
    set.options.set("maxrregcount", vec!["40".to_owned()]);
    let edited = set_file::edit(&text, &set, base).unwrap();
    let again = set_file::parse(&edited, base).unwrap_or_else(|_| panic!("{edited}"));
    assert_eq!((again.inputs.len(), again.lto), (set.inputs.len(), set.lto));
    assert_eq!(again.options, set.options, "{edited}");
}

/// A command line, or any of the files in which a build keeps them.
pub fn build_command(bytes: &[u8]) {
    let text = text::decode(bytes).replace('/', "_");
    let (file, mut steps) = (Path::new(NOWHERE).join("build"), BuildGraph::default());
    let _ = ninja::parse(&text, &file, None, &mut steps);
    let _ = database::parse(&text, &file, &mut steps);
    make::compile_commands(&text, &text, |_| true);
    let of_units = steps
        .units
        .iter()
        .map(|unit| &unit.step)
        .chain(&steps.links);
    let lines = of_units
        .filter_map(|step| step.words().ok())
        .chain(shlex::split(&text));
    for project in lines
        .take(8)
        .filter_map(|words| Project::pasted(&words).ok())
    {
        let _ = project.import_sources(&mut ImportedLink::default(), &|_| true);
        let _ = project
            .steps
            .links
            .first()
            .map(|link| project.select_link(link));
    }
    for kernel in ScannedSource::new(&text).kernels() {
        assert!(text.get(kernel.extent.clone()).is_some());
        kernel.sample_instance();
    }
}

/// Also with its checksum made right, or nothing behind that would be reached.
#[cfg(feature = "cli")]
pub fn snapshot(bytes: &[u8]) {
    use crate::engine::compare::CodeSnapshot;
    let text = text::decode(bytes);
    let body = Vec::from_iter(text.lines().take_while(|line| !line.starts_with("end")));
    let sum = crate::format::data::Digest::of_parts(body.iter().flat_map(|line| [*line, "\n"]));
    for text in [format!("{}\nend\t{sum}", body.join("\n")), text.clone()] {
        if let Ok(snapshot) = CodeSnapshot::parse(NOWHERE.as_ref(), &text) {
            let again = CodeSnapshot::parse(NOWHERE.as_ref(), &snapshot.to_text()).unwrap();
            assert_eq!(again.function_count(), snapshot.function_count());
        }
    }
}

fn check_symbols(symbols: &CodeSymbols, size: usize) {
    for function in symbols.functions.iter().take(8) {
        assert!(function.extent.is_empty() || function.extent.end <= size);
        let short = name::shorten(&name::demangle(&function.name), 40);
        assert!(!text::printable(&short).contains(char::is_control));
        let _ = (
            name::identifier(&function.name),
            name::parameter_types(&function.name),
        );
    }
}

#[cfg(test)]
#[path = "properties.rs"]
mod properties;
