//! Every kind of command, on files with the names that people give them.

use std::fs;

use crate::support::*;
use crate::{CALLEE, CALLER, two_sources};

fn corpus() -> Project {
    let project = Project::new();
    project.copy("corpus/13.4").copy("windows");
    project
}

#[test]
fn binaries_of_both_systems_are_listed_measured_and_judged() {
    let project = corpus();
    for file in ["libboth.so", "kernels.dll"] {
        assert_has(
            &project
                .run(&format!("functions {file}"))
                .assert_status(0)
                .stdout,
            &["saxpy"],
        );
        assert_has(
            &project.run(&format!("size {file}")).assert_status(0).stdout,
            &["sm_90"],
        );
        assert_eq!(
            project.json(&format!("compat {file} --arch sm_90"), 0)["compatible"],
            true
        );
    }
}

#[test]
fn entries_are_extracted_and_extracted_again() {
    let project = corpus();
    for _ in 0..2 {
        project
            .run("extract lz4.fatbin -o 'é out' --kind sass")
            .assert_status(0);
    }
    assert_eq!(
        project.read("é out/lz4.1.sm_90.cubin").len(),
        project.read("kernels.sm_90.cubin").len()
    );
}

#[test]
fn headers_are_found_under_spaces_and_accents() {
    let project = Project::new();
    project
        .write("mon côté/k é.cu", "#include \"près.h\"\n#include \"near.h\"\n#include <far.h>\n__global__ void k(int *p) { *p = A + B + C; }")
        .write("mon côté/près.h", "#define A 100")
        .write("mon côté/near.h", "#define B 20")
        .write("inc ü 中/far.h", "#define C 3");
    let result = project.json("link 'mon côté/k é.cu' -I 'inc ü 中'", 0);
    assert_has(text(&result, "ptx"), &[" 123;"]);
}

#[test]
fn an_error_in_such_a_header_has_its_place() {
    let project = Project::new();
    project
        .write("k.cu", "#include <bad.h>")
        .write("inc é/bad.h", "\n__device__ int x = ;");
    let result = project.json("link k.cu -I 'inc é'", 1);
    let location = &result["diagnostics"][0]["location"];
    assert_eq!(
        (text(location, "file").replace('\\', "/"), &location["line"]),
        ("inc é/bad.h".to_owned(), &2.into())
    );
}

#[test]
fn the_toolkits_headers_are_found() {
    let project = Project::new();
    project.write("k.cu", "#include <cuda_fp16.h>\n#include <cuda/std/limits>\n__global__ void k(__half *p) { *p = __hadd(*p, *p); }");
    assert_has(text(&project.json("link k.cu", 0), "ptx"), &["add.f16"]);
}

#[test]
fn a_finding_has_its_line() {
    let project = Project::new();
    project.write("é/spills.cu", fs::read(fixture("code/spills.cu")).unwrap());
    let result = project.json("analyze é/spills.cu --arch sm_90", 0);
    let finding = items(&result, "diagnostics")
        .iter()
        .find(|one| one["code"] == "spill-in-loop")
        .unwrap();
    assert_eq!(
        text(&finding["location"], "file").replace('\\', "/"),
        "é/spills.cu"
    );
}

#[test]
fn grep_counts_an_opcode() {
    let result = corpus().json("grep FFMA kernels.sm_90.cubin --match saxpy", 0);
    assert_eq!(result["matches"][0]["count"], 1);
}

#[test]
fn a_sweep_builds_each_variant() {
    let project = Project::new();
    project.write("k.cu", "__global__ void k(int *p) { *p = N; }");
    assert_has(
        &project
            .run("sweep k.cu --vary N=1,2")
            .assert_status(0)
            .stdout,
        &["N=1", "N=2"],
    );
}

#[test]
fn a_snapshot_of_another_system_guards_also_with_its_line_ends() {
    let project = Project::new();
    project.copy("stored");
    for name in ["snapshot-v1.snapshot", "snapshot-v2.snapshot"] {
        let stored = fs::read_to_string(project.path(name)).unwrap();
        project
            .write("crlf.snapshot", stored.replace('\n', "\r\n"))
            .run("diff crlf.snapshot snapshot-v1.fatbin --fail-on change")
            .assert_status(0);
    }
    let stored = fs::read_to_string(fixture("stored/snapshot-v2.snapshot")).unwrap();
    project
        .run("snapshot snapshot-v1.fatbin -o ours")
        .assert_status(0);
    assert_eq!(String::from_utf8(project.read("ours")).unwrap(), stored);
}

#[test]
fn a_change_is_shown_by_diff() {
    let project = two_sources();
    project.run("link a.cu b.cu -o old.cubin").assert_status(0);
    project.edit("b.cu", "2 * x", "3 * x");
    project.run("link a.cu b.cu -o new.cubin").assert_status(0);
    let result = project.json("diff old.cubin new.cubin --fail-on change", 1);
    assert_eq!(result["functions"][0]["status"], "changed");
}

#[test]
fn a_stored_link_set_links() {
    let set = fixture("stored/set-v1.toml");
    assert_eq!(
        Project::new().json(&format!("link '{}'", set.display()), 0)["linked"],
        true
    );
}

#[test]
fn a_written_link_set_has_forward_slashes() {
    let project = Project::new();
    project
        .write("src/a.cu", CALLER)
        .write("src/deep/b.cu", CALLEE)
        .write("sets/keep", "");
    let (a, b) = (
        project.path("src").join("a.cu"),
        project.path("src").join("deep").join("b.cu"),
    );
    project
        .run(&format!(
            "import -o sets/both.toml -- nvcc -rdc=true -arch=sm_90 '{}' '{}' -o app",
            a.display(),
            b.display()
        ))
        .assert_status(0);
    let set = String::from_utf8(project.read("sets/both.toml")).unwrap();
    assert_has(&set, &["\"../src/a.cu\"", "\"../src/deep/b.cu\""]);
}

#[test]
fn an_input_is_never_overwritten() {
    let project = corpus();
    let before = project.read("kernels.ptx");
    fs::hard_link(project.path("kernels.ptx"), project.path("twin.ptx")).unwrap();
    assert_has(
        &project.run("link kernels.ptx -o twin.ptx").stderr,
        &["one of the inputs"],
    );
    assert_has(
        &project.pipe("kernels.ptx", "link - -o kernels.ptx").stderr,
        &["one of the inputs"],
    );
    assert_eq!(project.read("kernels.ptx"), before);
}

#[test]
fn the_cache_never_gives_an_old_result() {
    let project = two_sources();
    let modified = project.path("b.cu").metadata().unwrap().modified().unwrap();
    project.json("link a.cu b.cu", 0);
    project.edit("b.cu", "2 * x", "8 * x");
    fs::File::options()
        .write(true)
        .open(project.path("b.cu"))
        .unwrap()
        .set_modified(modified)
        .unwrap();
    assert_has(
        text(&project.json("link a.cu b.cu", 0), "ptx"),
        &["0f41000000"],
    );
    assert_eq!(project.litter(), [""; 0].map(std::path::PathBuf::from));
}
