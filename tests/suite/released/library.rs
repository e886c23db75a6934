//! The public items that the released manual shows, with their types. The compiler is the test.

#![allow(dead_code, reason = "these only have to compile")]

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use fatscope::{
    Arch, Backend, CodeKind, Diagnostic, Entry, Error, FileKind, Function, LinkResult, LinkResults,
    Linker, ObjectCode, Origin, ParseArchError, Program, Severity, Toolkit,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

fn toolkits(folder: &Path) -> Result<[Toolkit; 3], Error> {
    let () = fatscope::isolate();
    Ok([
        Toolkit::find()?.timeout(Duration::ZERO),
        Toolkit::named("13.5")?,
        Toolkit::install("13.5", folder)?,
    ])
}

fn objects(path: PathBuf, origin: Origin) -> Result<[ObjectCode; 7], Error> {
    Ok([
        ObjectCode::detect(origin)?,
        ObjectCode::from_cubin(&path)?,
        ObjectCode::from_ptx(("name", "text"))?,
        ObjectCode::from_lto_ir((String::new(), Vec::<u8>::new()))?,
        ObjectCode::from_fatbin(("name", &[0_u8][..]))?,
        ObjectCode::from_object(path.as_path())?,
        ObjectCode::from_archive(path)?,
    ])
}

fn contents(code: &ObjectCode) -> Result<Vec<Function>, Error> {
    let _: (&str, &[u8], FileKind) = (code.name(), code.bytes(), code.kind());
    let _: Vec<Entry> = code.entries();
    code.functions()
}

fn programs(toolkit: &Toolkit, arch: Arch) -> Result<[ObjectCode; 3], Error> {
    let program = Program::new("name", "text").option("name", "value")?;
    Ok([
        program.to_ptx(toolkit, arch)?,
        program.to_lto_ir(toolkit, arch)?,
        Program::open("path")?.to_cubin(toolkit, arch)?,
    ])
}

fn links(toolkit: &Toolkit, code: ObjectCode, program: Program, arch: Arch) -> Result<(), Error> {
    let linker: Linker = Linker::new(toolkit)
        .code(code)
        .program(program)
        .lto(true)
        .backend(Backend::default())
        .option("name", "value")?;
    let result: LinkResult = linker.link(arch)?;
    let _: (Arch, bool, &[u8]) = (result.arch(), result.is_linked(), result.cubin()?);
    let _: (Option<&str>, &str) = (result.ptx(), result.log());
    let _: (&[Function], &[Diagnostic]) = (result.functions(), result.diagnostics());
    let _: ObjectCode = linker.fatbin(&[arch])?;

    let results: LinkResults = linker.results();
    let _: [Option<&LinkResult>; 2] = [results.get(arch), results.iter().next()];
    let _: [LinkResults; 2] = [LinkResults::load("path")?, LinkResults::default()];
    results.save("path")
}

fn records(diagnostic: Diagnostic, entry: Entry, function: Function) {
    let _: (Severity, String, String) = (diagnostic.severity, diagnostic.code, diagnostic.message);
    let _: [Vec<String>; 2] = [diagnostic.notes, diagnostic.symbols];
    let _: [Option<String>; 3] = [diagnostic.help, diagnostic.input, entry.member];
    let _: (CodeKind, Arch, u64) = (entry.kind, entry.arch, entry.size);
    let _: [String; 2] = [function.demangled(), function.name];
    let _: (bool, Arch) = (function.kernel, function.arch);
    let _: [Option<u32>; 5] = [
        function.registers,
        function.stack,
        function.spill_stores,
        function.shared,
        function.code_size,
    ];
}

fn errors(error: Error) {
    match error {
        Error::WrongKind {
            name,
            expected,
            found,
            ..
        } => drop::<(String, [FileKind; 2])>((name, [expected, found])),
        Error::Input(cause) | Error::Tool(cause) => drop::<Box<Diagnostic>>(cause),
        Error::Option(message) => drop::<String>(message),
        Error::Compile {
            name,
            diagnostics,
            log,
            ..
        } => drop::<(String, Vec<Diagnostic>, String)>((name, diagnostics, log)),
        Error::Link {
            arch, diagnostics, ..
        } => drop::<(Arch, Vec<Diagnostic>)>((arch, diagnostics)),
        Error::Storage { path, cause, .. } => drop::<(PathBuf, std::io::Error)>((path, cause)),
        _ => {}
    }
}

fn variants() {
    let _ = [Severity::Error, Severity::Warning, Severity::Note];
    let _ = [Backend::NvJitLink, Backend::Driver];
    let _ = [
        CodeKind::LtoIr,
        CodeKind::Sass,
        CodeKind::Ptx,
        CodeKind::TileIr,
        CodeKind::Unknown(0_u16),
    ];
    let _ = [
        FileKind::Fatbin,
        FileKind::Cubin,
        FileKind::Ptx,
        FileKind::LtoIr,
        FileKind::Source,
        FileKind::Object,
        FileKind::SharedLibrary,
        FileKind::Executable,
        FileKind::Archive,
        FileKind::ThinArchive,
        FileKind::Wheel,
    ];
}

/// A tuple has one of these traits only if each of its members has it.
fn traits() {
    fn is_shared<T: Debug + Send + Sync + 'static>() {}
    fn is_cloned<T: Clone + Debug + Send + Sync>() {}
    fn is_compared<T: Clone + Debug + Eq + Send + Sync>() {}
    fn is_key<T: Copy + Debug + Eq + Hash>() {}
    fn is_ordered<T: Copy + Debug + Ord>() {}
    fn is_stored<T: Serialize + DeserializeOwned>() {}
    fn is_shown<T: Display>() {}
    fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
    fn is_parsed<T: FromStr<Err = ParseArchError>>() {}

    is_shared::<Linker>();
    is_cloned::<(Toolkit, Program, ObjectCode, Origin)>();
    is_compared::<(Diagnostic, Entry, Function, LinkResult, LinkResults)>();
    is_key::<(Arch, CodeKind, FileKind, Backend)>();
    is_ordered::<(Arch, CodeKind, Severity)>();
    is_stored::<(Arch, Severity, Diagnostic, Function)>();
    is_shown::<Arch>();
    is_shown::<CodeKind>();
    is_shown::<FileKind>();
    is_shown::<Diagnostic>();
    is_error::<Error>();
    is_error::<ParseArchError>();
    is_parsed::<Arch>();
}
