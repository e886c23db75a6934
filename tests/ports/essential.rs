//! The few that also run under qemu.

use crate::support::*;
use crate::two_sources;

/// Of the cubin that CUDA 13.5 makes of the two sources on x86-64 Linux.
const CUBIN_HASH: &str = "055360e781d810232fb14d31f205e3be6979011e060640520328e385de47dc86";

#[test]
fn a_link_gives_the_cubin_of_x86_64_linux() {
    let project = two_sources();
    project
        .run("link a.cu b.cu --arch sm_90 -o out.cubin")
        .assert_status(0);
    assert_eq!(
        blake3::hash(&project.read("out.cubin")).to_string(),
        CUBIN_HASH
    );
}

#[test]
fn the_toolkit_is_for_this_processor() {
    let found = Project::new().json("doctor", 0);
    assert_has(
        &found["toolkits"].to_string(),
        &["13.5", "13.4", "nvdisasm"],
    );
}

#[test]
fn a_missing_function_is_explained() {
    let result = two_sources().json("link a.cu --arch sm_90", 1);
    assert_eq!(codes(&result), ["missing-definition"]);
    assert_has(
        &words_of(&result, "missing-definition"),
        &["twice(float)", "a.cu"],
    );
}

#[test]
fn sass_is_shown_with_plain_line_ends() {
    let project = Project::new();
    project.copy("corpus/13.4");
    let shown = project
        .run("show kernels.sm_90.cubin --function saxpy --sass")
        .assert_status(0);
    assert_has(&shown.stdout, &["FFMA", "EXIT"]);
    assert!(!shown.stdout.contains('\r'));
}

/// The recorded program is fatscope itself, whose workers call NVRTC and nvJitLink.
#[cfg(target_os = "linux")]
#[test]
fn a_program_is_recorded_and_replayed() {
    let project = two_sources();
    project
        .run(&format!(
            "record -o made -- '{PROGRAM}' link a.cu b.cu --arch sm_90"
        ))
        .assert_status(0);
    let replay = project.run("replay made").assert_status(0);
    let mut links = replay
        .stdout
        .lines()
        .filter(|line| line.contains("-link-scale"));
    assert!(
        links.any(|line| line.contains("the same bytes")),
        "{}",
        replay.stdout
    );
}
