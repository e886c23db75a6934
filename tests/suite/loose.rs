//! Code that is in no fatbin, and files that are wrapped in something else.

use std::io::Write;

use serde_json::Value;

use crate::support::{Project, Run, assert_has, codes, items, text, words_of};

fn kernel(project: &Project, name: &str, flags: &str) -> Vec<u8> {
    project.write(
        "k.cu",
        format!("extern \"C\" __global__ void {name}(int *out) {{ *out = 12345; }}"),
    );
    project.nvidia("nvcc", &format!("{flags} -arch=sm_90 k.cu -o made"));
    project.read("made")
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 3).unwrap()
}

fn shell(project: &Project, command: &str) {
    Run::of(project.command_of("sh", "-c").arg(command)).assert_status(0);
}

fn library_with(project: &Project, data: &[u8]) {
    project
        .write("data", data)
        .write("host.s", ".section .rodata\n.incbin \"data\"\n");
    shell(project, "g++ -shared host.s -z noexecstack -o lib.so");
}

fn names(result: &Value) -> Vec<&str> {
    items(result, "functions")
        .iter()
        .map(|row| text(row, "name"))
        .collect()
}

#[test]
fn cubins_and_ptx_are_found_in_a_programs_data() {
    let project = Project::new();
    let (cubin, ptx) = (
        kernel(&project, "machine", "-cubin -lineinfo"),
        kernel(&project, "text", "-ptx"),
    );
    let decoys: [&[u8]; 4] = [
        b".version %d.%d\n.target sm_%d\n\0",
        b".version 8.0\n.target sm_80\n.visible .entry %s() { ret; }\0",
        &gzip(b"1 2 3"),
        &cubin[..cubin.len() / 2],
    ];
    // Without its NUL, as Rust and Go keep a string.
    let parts: [&[u8]; 9] = [
        &ptx,
        b"\0",
        &cubin,
        &gzip(&ptx),
        &zstd(&cubin),
        &gzip(&cubin),
        &ptx,
        &ptx,
        b"the next string {\0",
    ];
    library_with(
        &project,
        &[decoys[..3].concat(), parts.concat(), decoys[3].to_vec()].concat(),
    );
    assert_eq!(
        names(&project.json("functions lib.so", 0)),
        [
            "machine", "text", "machine", "text", "machine", "text", "text"
        ]
    );
    project.run("extract lib.so -o out").assert_status(0);
    assert_eq!(
        (
            project.read("out/lib.1.sm_90.ptx"),
            project.read("out/lib.3.sm_90.cubin")
        ),
        (ptx, cubin)
    );
}

#[test]
fn beside_a_fatbin_it_takes_the_flag() {
    let project = Project::new();
    let parts = [
        kernel(
            &project,
            "listed",
            "-fatbin -gencode arch=compute_90,code=sm_90",
        ),
        kernel(&project, "hidden", "-ptx"),
    ];
    library_with(&project, &parts.concat());
    assert!(!names(&project.json("functions lib.so", 0)).contains(&"hidden"));
    assert_eq!(
        names(&project.json("functions lib.so --deep", 0)).last(),
        Some(&"hidden")
    );
}

#[test]
fn the_systems_own_programs_have_no_device_code() {
    let result = Project::without_toolkit().json(
        "list --deep /usr/bin/g++ /usr/bin/ld /usr/bin/gzip /usr/bin/python3",
        0,
    );
    assert!(
        items(&result, "files")
            .iter()
            .all(|file| items(file, "entries").is_empty())
    );
}

#[test]
fn a_packed_file_and_one_of_cupys_cache_open_as_what_they_hold() {
    let project = Project::new();
    let cubin = kernel(&project, "inner", "-cubin");
    project
        .write("cache/a.cubin", [&[b'f'; 40], &cubin[..]].concat())
        .write("cache/b.zst", zstd(&cubin))
        .write("cache/c.gz", gzip(&cubin));
    project.write("cache/notes.gz", gzip(b"nothing"));
    assert_eq!(names(&project.json("functions cache", 0)), ["inner"; 3]);
    let sizes = project.json("size cache/b.zst --by kind", 0);
    assert!(
        items(&sizes["files"][0]["by"], "kind")
            .iter()
            .map(|row| row["stored"].as_u64().unwrap())
            .sum::<u64>()
            == zstd(&cubin).len() as u64
    );
    assert_has(
        &words_of(&project.json("list cache/notes.gz", 1), "unknown-file-type"),
        &["gzip"],
    );
    let cut = gzip(&cubin);
    assert_eq!(
        codes(
            &project
                .write("cut.gz", &cut[..cut.len() - 200])
                .json("list cut.gz", 1)
        ),
        ["incomplete-file"]
    );
}

#[test]
fn a_cubin_with_lines_shows_its_ptx() {
    let project = Project::new();
    kernel(&project, "work", "-cubin -lineinfo");
    assert_has(
        &project
            .run("show made --ptx -f work")
            .assert_status(0)
            .stdout,
        &[".entry work", "12345"],
    );
    assert_eq!(
        items(&project.json("list made", 0)["files"][0], "entries").len(),
        1
    );
    kernel(&project, "work", "-cubin");
    assert_has(
        &words_of(&project.json("show made --ptx", 1), "no-match"),
        &["-lineinfo"],
    );
}

#[test]
fn what_is_sound_but_unsupported_is_not_called_damaged() {
    let project = Project::new();
    kernel(&project, "work", "-dc");
    shell(
        &project,
        "ar rc plain.a made && ar rcT outer.a plain.a && ar rcT paths.a made && ar rcS holder.a paths.a",
    );
    assert!(names(&project.json("functions outer.a", 0)).contains(&"work"));
    assert_has(
        &words_of(&project.json("list holder.a", 1), "unknown-file-type"),
        &["thin"],
    );
    shell(&project, "python3 -m zipfile -c k.whl made");
    let mut wheel = project.read("k.whl");
    let central = memchr::memmem::rfind(&wheel, b"PK\x01\x02").unwrap();
    const PPMD: u8 = 98;
    wheel[8] = PPMD;
    wheel[central + 10] = PPMD;
    assert_has(
        &words_of(
            &project.write("k.whl", wheel).json("list k.whl", 1),
            "unknown-file-type",
        ),
        &["compression"],
    );
}

#[test]
fn size_names_the_kernels_that_a_library_holds_many_times() {
    let project = Project::new();
    let source = "template <class T> __global__ void common(T *v) { *v += 1; } template __global__ void common(float *);
__global__ void OWN(int *out) { *out = 1; }";
    project.write("part.cu", source);
    for own in ["a", "b", "c"] {
        project.nvidia(
            "nvcc",
            &format!("-c -arch=sm_90 -DOWN={own} part.cu -o {own}.o"),
        );
    }
    shell(&project, "ar rc lib.a a.o b.o c.o");
    let result = project.json("size lib.a", 0);
    let repeated = Vec::from_iter(
        items(&result["files"][0], "repeated")
            .iter()
            .map(|row| (text(row, "demangled"), row["copies"].as_u64())),
    );
    assert_eq!(repeated, [("common<float>(float*)", Some(3))]);
}
