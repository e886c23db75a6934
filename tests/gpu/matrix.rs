//! Every kind of input, from a file and from memory, under both linkers.

use fatscope::{Backend, Error, Linker, ObjectCode, Program, Toolkit};
use serde_json::json;

use crate::device;
use crate::support::kinds::{KERNEL, KINDS, Kind};
use crate::support::{Project, assert_has, codes, words_of};

const LINKERS: [(Backend, &str); 2] = [
    (Backend::NvJitLink, "nvjitlink"),
    (Backend::Driver, "driver"),
];

const DOUBLE: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .func (.param .b32 status) double_it(.param .b64 result, .param .b32 value)
{
    .reg .b32 %r<2>;
    .reg .b64 %rd;
    ld.param.u64 %rd, [result];
    ld.param.u32 %r0, [value];
    shl.b32 %r1, %r0, 1;
    st.u32 [%rd], %r1;
    st.param.b32 [status], 0;
    ret;
}";

const CALLS_DOUBLE: &str = r#"extern "C" __device__ int double_it(int *result, int value);
extern "C" __global__ void kernel(int *p) { if (threadIdx.x == 0) p[1] = double_it(p, p[0]); }"#;

/// `runs`, or the code of the refusal. The library and the command line must agree.
fn cell(
    project: &Project,
    kind: &Kind,
    factor: i32,
    from_memory: bool,
    (backend, word): (Backend, &str),
) -> String {
    let linker = Linker::new(&Toolkit::find().unwrap()).backend(backend);
    let linker = kind.added_to(
        linker.program(Program::new("kernel.cu", KERNEL)),
        project,
        from_memory,
    );
    let result = linker.map(|linker| linker.link(device::arch().parse().unwrap()).unwrap());
    let expected = [factor, 2 * factor, -3 * factor];
    let refusal = match &result {
        Ok(result) if result.is_linked() => {
            assert_eq!(
                device::launch(result.cubin().unwrap(), "kernel", &[1, 2, -3]),
                expected
            );
            None
        }
        Ok(result) => Some(result.diagnostics()[0].code.as_str()),
        Err(Error::Input(diagnostic)) => Some(diagnostic.code.as_str()),
        Err(other) => panic!("{other}"),
    };

    let input = if from_memory { "-" } else { kind.file };
    let command = format!("run kernel.cu {input} --linker {word} --block 3 -a i32[]:1,2,-3 --json");
    let ran = project
        .pipe(kind.file, &command)
        .assert_status(refusal.is_some().into())
        .json();
    match refusal {
        Some(code) => {
            assert_eq!(codes(&ran), [code]);
            format!("`{code}`")
        }
        None => {
            assert_eq!(ran["buffers"][0]["values"], json!(expected));
            "runs".to_owned()
        }
    }
}

pub fn every_kind_from_every_origin_runs_or_is_refused() {
    let project = Project::on_gpu();
    project.write("kernel.cu", KERNEL);
    let mut table = String::new();
    for (factor, kind) in (2..).zip(&KINDS) {
        kind.build(&project, &device::arch(), factor, |flags| {
            drop(device::tool(&project, "nvcc", flags))
        });
        let both_origins =
            |linker| [false, true].map(|memory| cell(&project, kind, factor, memory, linker));
        let cells = LINKERS.map(both_origins).concat().join(" | ");
        table += &format!("| {} | {cells} |\n", kind.title);
    }
    assert!(
        include_str!("../../docs/gpu.md").contains(&table),
        "{table}"
    );
}

pub fn hand_written_ptx_from_memory_doubles_under_both_linkers() {
    let toolkit = Toolkit::find().unwrap();
    for (backend, _) in LINKERS {
        let linker = Linker::new(&toolkit)
            .backend(backend)
            .program(Program::new("kernel.cu", CALLS_DOUBLE))
            .code(ObjectCode::from_ptx(("double.ptx", DOUBLE)).unwrap());
        let result = linker.link(device::arch().parse().unwrap()).unwrap();
        let [value, status] = device::launch(result.cubin().unwrap(), "kernel", &[1, -1])[..]
        else {
            panic!("two values went in");
        };
        assert_eq!((value, status), (2, 0), "{backend:?}");
    }
}

pub fn the_driver_links_with_no_toolkit_and_its_failures_are_explained() {
    let project = Project::on_gpu();
    project
        .write("double.ptx", DOUBLE)
        .write("again.ptx", DOUBLE.replace(", 1;", ", 2;"));
    project
        .write("kernel.cu", CALLS_DOUBLE)
        .run("compile kernel.cu --arch sm_75 -o kernel.ptx")
        .assert_status(0);
    let driver = "--linker driver --toolkit none";
    let ran = project.json(
        &format!("run kernel.ptx double.ptx {driver} -a i32[]:1,-1"),
        0,
    );
    assert_eq!(ran["buffers"][0]["values"], json!([2, 0]));
    let linked = project.json(
        &format!("link kernel.ptx double.ptx {driver} --arch sm_80 --maxrregcount 32"),
        0,
    );
    assert_eq!(
        (&linked["linker"]["name"], &linked["functions"][0]["name"]),
        (&json!("driver"), &json!("kernel"))
    );

    project
        .write("future.ptx", DOUBLE.replace("7.0", "19.9"))
        .write("typo.ptx", DOUBLE.replace("shl.", "shk."));
    for (inputs, code, words) in [
        ("", "missing-definition", "double_it"),
        ("double.ptx again.ptx", "duplicate-definition", "again.ptx"),
        (
            "future.ptx",
            "input-newer-than-linker",
            "too new for driver",
        ),
        ("typo.ptx", "ptx-syntax-error", "typo.ptx:11"),
        ("double.ptx --lto", "driver-has-no-lto", "--no-lto"),
        (
            "double.ptx --relocatable",
            "unsupported-option",
            "--linker nvjitlink",
        ),
        ("double.ptx --arch sm_990", "unsupported-arch", "sm_990"),
    ] {
        let failed = project.json(&format!("link kernel.ptx {inputs} {driver}"), 1);
        assert_eq!(codes(&failed), [code], "{failed:#}");
        assert_has(&words_of(&failed, code), &[words]);
    }
}
