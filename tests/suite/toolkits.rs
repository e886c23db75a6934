//! Finding and installing toolkits, and linking with each supported one.

use std::process::Command;

use serde_json::Value;

use crate::support::*;

/// `doctor`, with only these variables to go by.
fn doctor(project: &Project, variables: &[(&str, &std::path::Path)], arguments: &str) -> Value {
    let mut command = project.command(&format!("doctor --json {arguments}"));
    Run::of(
        command
            .env_remove("FATSCOPE_TOOLKIT")
            .envs(variables.iter().copied()),
    )
    .json()
}

fn linker_in_use(report: &Value) -> &str {
    let toolkit = items(report, "toolkits")
        .iter()
        .find(|toolkit| toolkit["in_use"] == true);
    toolkit.map_or("", |toolkit| text(&toolkit["parts"][0], "version"))
}

#[test]
fn the_demo_links_on_every_supported_toolkit() {
    for version in ALL_TOOLKITS {
        let project = Project::with_toolkit(version);
        project.run("demo .").assert_status(0);
        let result = project.json("link advance.cu drag.fatbin wind.o", 0);
        assert_eq!(
            (text(&result["linker"], "version"), text(&result, "arch")),
            (version, "sm_75")
        );
        assert_eq!(codes(&result), ["non-lto-input"], "{version}");
        let ptx = text(&result, "ptx");
        assert!(
            ptx.contains("_Z4windf") && !ptx.contains("_Z4dragf,"),
            "{version}: {ptx}"
        );
        project.json(
            "link advance.cu drag.fatbin wind.o --no-lto --arch sm_90 --emit sass",
            0,
        );

        let functions_only = project.json("link prebuilt/wind.cu drag.fatbin", 0);
        assert_has(text(&functions_only, "ptx"), &["_Z4windf(", "_Z4dragf("]);
        assert_has(&words_of(&functions_only, "no-kernel"), &["no kernel"]);

        project.write(
            "half.cu",
            "#include <cuda_fp16.h>\n#include \
             <cub/block/block_reduce.cuh>\n__global__ void k(__half *p) { *p = 1.f; \
             }",
        );
        assert_eq!(
            items(&project.json("link half.cu", 0), "diagnostics").len(),
            0,
            "{version}"
        );
    }
}

#[test]
fn the_demo_keeps_the_users_edits() {
    let project = Project::new();
    project.run("demo").assert_status(0);
    project.edit("fatscope-demo/physics.cuh", "9.81f", "2.0f");
    std::fs::remove_file(project.path("fatscope-demo/wind.o")).unwrap();
    assert_has(
        &project.run("demo").assert_status(0).stdout,
        &["kGravity = 0f40000000"],
    );
}

#[test]
fn toolkits_are_found_wherever_people_keep_them() {
    let project = Project::new();
    let unified = toolkit("13.0").join("nvidia/cu13");
    let site_packages = project.path("env/lib/python3.12/site-packages");
    std::fs::create_dir_all(site_packages.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(toolkit("12.4"), &site_packages).unwrap();
    let places = [
        ("CUDA_HOME", unified.clone(), "CUDA_HOME", "13.0"),
        ("CUDA_PATH", unified.clone(), "CUDA_PATH", "13.0"),
        (
            "CONDA_PREFIX",
            unified.clone(),
            "the conda environment",
            "13.0",
        ),
        ("PATH", unified.join("bin"), "PATH", "13.0"),
        (
            "VIRTUAL_ENV",
            project.path("env"),
            "the Python environment",
            "12.4",
        ),
        ("XDG_DATA_HOME", data_home(), "fatscope setup", "12.4"),
    ];
    for (variable, path, origin, version) in places {
        let report = doctor(&project, &[(variable, &path)], "");
        let is_it =
            |found: &Value| found["found_by"] == origin && found["parts"][0]["version"] == version;
        assert!(
            items(&report, "toolkits").iter().any(is_it),
            "{variable}: {report:#}"
        );
    }
}

#[test]
fn the_newest_linker_wins_unless_another_is_asked_for() {
    let project = Project::new();
    let (old, data) = (toolkit("12.4"), data_home());
    let variables = [("CUDA_HOME", &*old), ("XDG_DATA_HOME", &*data)];
    assert_eq!(linker_in_use(&doctor(&project, &variables, "")), NEWEST);
    assert_eq!(
        linker_in_use(&doctor(&project, &variables, "--toolkit 12.4")),
        "12.4"
    );
    assert_has(
        &words_of(
            &doctor(&project, &variables, "--toolkit 11.8"),
            "missing-tool",
        ),
        &["11.8", "12.4"],
    );
}

#[test]
fn another_nvrtc_on_the_loader_path_does_not_displace_the_chosen_one() {
    let project = Project::with_toolkit("12.4");
    let newer = toolkit(NEWEST).join("nvidia/cu13/lib");
    project.write(
        "k.cu",
        "__global__ void k(int *p) { *p = 1000 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__; }",
    );
    let run = Run::of(project.command("link k.cu").env("LD_LIBRARY_PATH", newer)).assert_status(0);
    assert_has(&run.stdout, &["12004"]);
}

#[test]
fn without_a_linker_the_fix_is_named() {
    let project = Project::new();
    project.write("k.cu", "__global__ void k() {}");
    assert_has(
        &words_of(&project.json("link k.cu --toolkit .", 2), "missing-tool"),
        &["fatscope setup"],
    );
    project.json("doctor --toolkit none", 2);
}

#[test]
fn setup_says_what_it_will_do_and_takes_silence_for_no() {
    let project = Project::without_toolkit();
    let mut command = project.command("setup --cuda 12.4");
    let run = Run::of(command.env("PATH", std::env::var_os("PATH").unwrap())).assert_status(2);
    assert_has(
        &run.stderr,
        &[
            "nvidia-nvjitlink-cu12==12.4.127",
            "MB",
            "License",
            "[y/N]",
            "nothing was installed",
        ],
    );
    assert!(!project.path("../home/.local").exists());
    assert_has(
        &project.run("setup --cuda 9.0").assert_status(2).stderr,
        &["12.4"],
    );
}

#[test]
fn an_interrupted_install_is_not_taken_for_a_whole_one() {
    let project = Project::without_toolkit();
    let data = project.path("data");
    let setup = || {
        let mut command = Command::new(PROGRAM);
        command
            .args(["setup", "--yes", "--cuda", "12.1"])
            .env("XDG_DATA_HOME", &data);
        command
    };
    let is_ours = |found: &Value| found["found_by"] == "fatscope setup";
    let is_found = || {
        items(
            &doctor(&project, &[("XDG_DATA_HOME", &data)], ""),
            "toolkits",
        )
        .iter()
        .any(is_ours)
    };

    let mut running = setup().stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the installer", || children_of(running.id()).pop());
    running.kill().unwrap();
    running.wait().unwrap();
    assert!(!is_found());
    Run::of(&mut setup()).assert_status(0);
    assert!(is_found() && !data.join("fatscope/toolkits/.12.1.partial").exists());
}
