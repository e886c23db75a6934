//! The public API, in this process: the test program never calls `isolate`.

use std::process::Command;

use fatscope::{
    Arch, CodeKind, CompileOption, Error, FileKind, LinkResults, Linker, ObjectCode, Program,
    Suffix, Toolkit,
};

use crate::support::kinds::{KERNEL, KINDS};
use crate::support::{NEWEST, Project, Run, assert_has, fixture, toolkit};

const TIMES: &str = r#"extern "C" __device__ int times(int x) { return FACTOR * x; }"#;

fn tools(version: &str) -> Toolkit {
    Toolkit::named(toolkit(version)).unwrap()
}

fn arch(name: &str) -> Arch {
    name.parse().unwrap()
}

fn times(factor: u32) -> Program {
    let program = Program::new("times.cu", TIMES);
    program
        .option("define", &format!("FACTOR={factor}"))
        .unwrap()
}

fn kernel() -> Program {
    Program::new("kernel.cu", KERNEL)
}

#[test]
fn object_code_reads_what_it_is_from_its_bytes() {
    let path = fixture("corpus/13.4/librdc.a");
    let bytes = std::fs::read(&path).unwrap();
    for code in [
        ObjectCode::from_archive(&path),
        ObjectCode::detect(("mine", bytes.clone())),
    ] {
        let code = code.unwrap();
        assert_eq!((code.kind(), code.bytes()), (FileKind::Archive, &bytes[..]));
        let first = &code.entries()[0];
        assert_eq!((first.kind, first.arch), (CodeKind::Sass, arch("sm_90")));
        assert_eq!(first.member.as_deref(), Some("caller.rdc.o"));
        let kernel = &code.functions().unwrap()[0];
        assert!(kernel.kernel && kernel.name == "apply" && kernel.registers.is_some());
    }
}

#[test]
fn wrong_bytes_are_typed_errors() {
    let cubin = std::fs::read(fixture("corpus/13.4/kernels.sm_90.cubin")).unwrap();
    let Err(Error::WrongKind {
        name,
        expected,
        found,
        ..
    }) = ObjectCode::from_object(("k.o", cubin.clone()))
    else {
        panic!("a cubin is no host object");
    };
    assert_eq!(
        (&*name, expected, found),
        ("k.o", FileKind::Object, FileKind::Cubin)
    );
    for (result, code) in [
        (
            ObjectCode::from_cubin(("cut", &cubin[..900])),
            "incomplete-file",
        ),
        (ObjectCode::from_ptx(("empty", "")), "incomplete-file"),
        (ObjectCode::detect(("source", KERNEL)), "unknown-file-type"),
        (ObjectCode::detect(fixture("absent")), "unreadable-file"),
    ] {
        assert!(
            matches!(&result, Err(Error::Input(why)) if why.code == code),
            "{result:?}"
        );
    }
    assert!(matches!(
        kernel().option("relocatable", "true"),
        Err(Error::Option(_))
    ));
    assert!(matches!(
        kernel().option("std", "c++98"),
        Err(Error::Option(_))
    ));
}

#[test]
fn a_program_compiles_to_each_form_or_says_why_not() {
    let (toolkit, target) = (tools(NEWEST), arch("sm_86"));
    let forms = [Program::to_ptx, Program::to_lto_ir, Program::to_cubin];
    for (compile, kind) in forms
        .into_iter()
        .zip([FileKind::Ptx, FileKind::LtoIr, FileKind::Cubin])
    {
        let code = compile(&times(3), &toolkit, target).unwrap();
        assert_eq!((code.kind(), code.entries()[0].arch), (kind, target));
    }
    let error = Program::new("times.cu", TIMES)
        .to_ptx(&toolkit, target)
        .unwrap_err();
    assert!(matches!(error, Error::Compile { .. }));
    assert_has(&error.to_string(), &["times.cu:1", "FACTOR"]);
    let nothing = Toolkit::named("none").unwrap();
    assert!(matches!(
        times(3).to_ptx(&nothing, target),
        Err(Error::Tool(_))
    ));
    assert!(matches!(
        Linker::new(&nothing).link(target),
        Err(Error::Tool(_))
    ));
}

/// The half of the matrix that needs no GPU.
#[test]
fn every_kind_links_from_a_file_and_from_memory() {
    let (project, toolkit) = (Project::new(), tools(NEWEST));
    for kind in &KINDS {
        kind.build(&project, "sm_90", 3, |flags| {
            drop(project.nvidia("nvcc", flags))
        });
        for from_memory in [false, true] {
            match kind.added_to(
                Linker::new(&toolkit).program(kernel()),
                &project,
                from_memory,
            ) {
                Err(error) if kind.is_thin() && from_memory => {
                    assert_has(&error.to_string(), &["only paths"])
                }
                linker => {
                    let result = linker.unwrap().link(arch("sm_90")).unwrap();
                    let linked =
                        ObjectCode::from_cubin(("linked", result.cubin().unwrap())).unwrap();
                    assert!(
                        linked
                            .functions()
                            .unwrap()
                            .iter()
                            .any(|f| f.name == "kernel"),
                        "{}",
                        kind.title
                    );
                }
            }
        }
    }
}

/// On one thread, this very sequence crashes nvJitLink from 12.9 on.
#[test]
fn a_duplicate_after_a_good_link_is_a_diagnostic() {
    for version in ["12.1", "12.9", NEWEST] {
        let (toolkit, target) = (tools(version), arch("sm_80"));
        let good = Linker::new(&toolkit).program(kernel()).program(times(3));
        assert!(good.link(target).unwrap().is_linked());

        let cubins = [kernel(), times(3), times(5)].map(|p| p.to_cubin(&toolkit, target).unwrap());
        let result = cubins
            .into_iter()
            .fold(Linker::new(&toolkit), Linker::code)
            .link(target)
            .unwrap();
        assert_eq!(result.diagnostics()[0].code, "duplicate-definition");
        assert_has(
            &result.cubin().unwrap_err().to_string(),
            &["sm_80", "times"],
        );
    }
}

/// The linker says some of these only on standard error, which is not ours to read here.
#[test]
fn mismatched_objects_fail_in_this_process_too() {
    let (project, toolkit) = (Project::new(), tools(NEWEST));
    project
        .write("kernel.cu", KERNEL)
        .nvidia("nvcc", "-dc -arch=sm_90 kernel.cu");
    for (definition, code) in [
        (
            "__device__ int times(int a, int b) { return a * b; }",
            "prototype-mismatch",
        ),
        ("{ __device__ int times; }", "symbol-kind-mismatch"),
    ] {
        project
            .write("wrong.cu", format!("extern \"C\" {definition}"))
            .nvidia("nvcc", "-dc -arch=sm_90 wrong.cu");
        let objects =
            ["kernel.o", "wrong.o"].map(|name| ObjectCode::detect(project.path(name)).unwrap());
        let linker = objects
            .into_iter()
            .fold(Linker::new(&toolkit), Linker::code);
        assert_eq!(
            linker.link(arch("sm_90")).unwrap().diagnostics()[0].code,
            code
        );
    }
}

#[test]
fn results_are_kept_per_architecture_until_the_set_changes() {
    let project = Project::new();
    project.write("factor.h", "#define FACTOR 77");
    let source = Program::new(
        project.path("times.cu"),
        format!("#include \"factor.h\"\n{TIMES}"),
    );
    let linker = Linker::new(&tools(NEWEST))
        .program(kernel())
        .program(source);
    let ptx = |linker: &Linker, name| linker.link(arch(name)).unwrap().ptx().unwrap().to_owned();
    assert_has(&ptx(&linker, "sm_80"), &["77", ".target sm_80"]);

    project.write("factor.h", "#define FACTOR 99");
    assert_has(&ptx(&linker, "sm_80"), &["77"]);
    assert_has(&ptx(&linker, "sm_90"), &["99", ".target sm_90"]);
    assert_has(&ptx(&linker.option("ftz", "1").unwrap(), "sm_80"), &["99"]);
}

#[test]
fn saved_results_load_whole_and_damage_is_an_error() {
    let (project, toolkit) = (Project::new(), tools(NEWEST));
    let code = times(3).to_lto_ir(&toolkit, arch("sm_90")).unwrap();
    let linker = Linker::new(&toolkit).program(kernel()).code(code);
    assert!(!linker.link(arch("sm_80")).unwrap().is_linked());
    assert!(linker.link(arch("sm_90a")).unwrap().is_linked());
    let path = project.path("saved.zip");
    linker.results().save(&path).unwrap();
    assert_eq!(LinkResults::load(&path).unwrap(), linker.results());

    let saved = project.read("saved.zip");
    for place in (0..saved.len()).step_by(7) {
        let mut altered = saved.clone();
        altered[place] ^= 0x55;
        project.write("saved.zip", altered);
        assert!(
            LinkResults::load(&path)
                .ok()
                .is_none_or(|loaded| loaded == linker.results())
        );
        project.write("saved.zip", &saved[..place]);
        assert!(matches!(
            LinkResults::load(&path),
            Err(Error::Storage { .. })
        ));
    }
}

#[test]
fn results_of_format_version_1_load() {
    let results = LinkResults::load(fixture("stored/results-v1.zip")).unwrap();
    let [failed, linked] = results.iter().collect::<Vec<_>>()[..] else {
        panic!("{results:?}");
    };
    assert_eq!(
        (failed.arch(), &*failed.diagnostics()[0].code),
        (arch("sm_80"), "no-code-for-arch")
    );
    assert_has(linked.ptx().unwrap(), &[".entry kernel"]);
    let cubin = ObjectCode::from_cubin(("saved", linked.cubin().unwrap())).unwrap();
    assert_eq!(
        cubin.functions().unwrap()[0].registers,
        linked.functions()[0].registers
    );
}

#[test]
fn without_default_features_no_terminal_crate_is_built() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args("tree --locked --no-default-features --edges normal --prefix none".split(' '));
    let tree = Run::of(&mut cargo).assert_status(0).stdout;
    assert_has(&tree, &["goblin"]);
    for name in [
        "ratatui",
        "crossterm",
        "clap",
        "indicatif",
        "console",
        "anstream",
        "syntect",
        "notify",
    ] {
        assert!(!tree.contains(&format!("\n{name} ")), "{name}");
    }
}

#[test]
fn headers_come_from_memory_under_both_compilers() {
    let toolkit = tools(NEWEST);
    for host_code in ["", "int main() { k<<<1, 1>>>(nullptr); }"] {
        let source = format!(
            "#include <lib/outer.h>\n__global__ void k(int *p) {{ *p = VALUE; }}\n{host_code}"
        );
        let program = |inner: &str| {
            let program =
                Program::new("k.cu", &source).header("lib/outer.h", "#include \"inner.h\"\n");
            program.unwrap().header("lib/inner.h", inner).unwrap()
        };
        let ptx = program("#define VALUE 4711")
            .to_ptx(&toolkit, arch("sm_90"))
            .unwrap();
        assert_has(&String::from_utf8_lossy(ptx.bytes()), &["4711"]);
        let linked = Linker::new(&toolkit)
            .program(program("#define VALUE 815"))
            .link(arch("sm_90"));
        assert_has(linked.unwrap().ptx().unwrap(), &["815"]);

        let broken = program("#define VALUE 1\nmistake here;").to_ptx(&toolkit, arch("sm_90"));
        let Err(Error::Compile { diagnostics, .. }) = broken else {
            panic!("{broken:?}")
        };
        let place = diagnostics[0].location.as_ref().unwrap();
        assert_eq!((place.file.as_str(), place.line), ("lib/inner.h", 2));
    }
    for name in ["../up.h", "/root.h", ""] {
        assert!(matches!(kernel().header(name, ""), Err(Error::Option(_))));
    }
}

#[test]
fn a_name_expression_gives_a_kernel_with_all_its_figures() {
    let source = "template <class T, int N = 2> __global__ void __launch_bounds__(BOUND) fill(T *p) { *p = N; }";
    let program = Program::new("fill.cu", source)
        .with(CompileOption::Define("BOUND=96".into()))
        .name_expression("fill<float>");
    let hopper = Arch::new(9, 0).unwrap().with_suffix(Suffix::Specific);
    assert_eq!(
        (hopper, hopper.major(), hopper.minor()),
        (arch("sm_90a"), 9, 0)
    );
    assert_eq!(Arch::new(8, 10), None);

    let code = program.to_cubin(&tools(NEWEST), hopper).unwrap();
    let function = &code.functions().unwrap()[0];
    assert_eq!(code.lowered_name("fill<float>"), Some(&*function.name));
    assert_eq!(code.lowered_name("fill<int>"), None);
    assert_eq!((function.max_threads, function.frame), (Some(96), Some(0)));
    assert!(function.constant.is_some());
}

#[test]
fn an_entry_gives_its_bytes() {
    let code = ObjectCode::detect(fixture("corpus/13.4/librdc.a")).unwrap();
    for entry in code.entries() {
        let alone = ObjectCode::detect(("entry", code.entry_bytes(entry.index).unwrap())).unwrap();
        assert_eq!(alone.entries()[0].kind, entry.kind);
    }
    assert!(matches!(
        code.entry_bytes(code.entries().len()),
        Err(Error::Input(_))
    ));
}
