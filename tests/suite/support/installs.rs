//! What the tests and the benchmarks install under `target/tmp`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_fatscope");
pub const NEWEST: &str = "13.5";
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

#[track_caller]
pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    let words = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {words}");
}

/// The data folder that the toolkits are installed in.
pub fn data_home() -> PathBuf {
    Path::new(SCRATCH).join("data")
}

/// The folder of a pinned toolkit. `fatscope setup` installs it, once and under its own lock.
pub fn toolkit(version: &str) -> PathBuf {
    // Wine has no pip, so `.ci/cross` has installed it from outside.
    if let Some(folder) = std::env::var_os("FATSCOPE_TEST_TOOLKIT").filter(|_| version == NEWEST) {
        return folder.into();
    }

    let mut setup = Command::new(PROGRAM);
    succeed(
        setup
            .args(["setup", "--yes", "--cuda", version])
            .env("XDG_DATA_HOME", data_home()),
    );
    data_home().join(format!("fatscope/toolkits/cuda-{version}"))
}

/// A mirror of the newest toolkit, to which `fatscope setup --tile` has added its tools.
#[allow(dead_code, reason = "not every target that shares this has Tile code")]
pub fn tile_toolkit() -> PathBuf {
    let data = Path::new(SCRATCH).join("data-with-tile-tools");
    let folder = data.join(format!("fatscope/toolkits/cuda-{NEWEST}"));
    if !folder.exists() {
        let unfinished = tempfile::tempdir_in(SCRATCH).unwrap();
        let mirror = unfinished.path().join("mirror");
        // nvcc looks for its tools beside its real path.
        let script = r#"cp -rs "$1" "$2" && cp --remove-destination "$1/$3/nvcc" "$2/$3""#;
        let mut shell = Command::new("sh");
        shell.args(["-c", script, "sh"]).arg(toolkit(NEWEST));
        succeed(shell.arg(&mirror).arg("nvidia/cu13/bin"));
        fs::create_dir_all(folder.parent().unwrap()).unwrap();
        // This fails if another test was quicker.
        let _ = fs::rename(mirror, &folder);
    }
    let mut setup = Command::new(PROGRAM);
    succeed(
        setup
            .args(["setup", "--yes", "--tile"])
            .env("XDG_DATA_HOME", data),
    );
    folder
}

/// The folder that holds a pinned Python package, without its dependencies.
pub fn package(requirement: &str) -> PathBuf {
    let folder = Path::new(SCRATCH).join("libraries").join(requirement);
    if !folder.exists() {
        let unfinished = tempfile::tempdir_in(SCRATCH).unwrap();
        let mut pip = Command::new("python3");
        pip.args([
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--no-compile",
            requirement,
        ]);
        succeed(pip.arg("--target").arg(unfinished.path()));
        fs::create_dir_all(folder.parent().unwrap()).unwrap();
        // This fails if another test was quicker.
        let _ = fs::rename(unfinished.path(), &folder);
    }
    folder
}

/// A virtual environment with Numba and Triton.
#[allow(
    dead_code,
    reason = "not every target that shares this has Python sources"
)]
pub fn python_environment() -> PathBuf {
    const PACKAGES: [&str; 4] = [
        "numba-cuda[cu13]==0.30.4",
        "numba==0.68.1",
        "numpy==2.4.6",
        "triton==3.9.0",
    ];
    static INSTALLING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = INSTALLING.lock();
    let folder = Path::new(SCRATCH).join("numba-0.30.4-triton-3.9.0");
    if !folder.exists() {
        let unfinished = tempfile::tempdir_in(SCRATCH).unwrap();
        succeed(
            Command::new("python3")
                .args(["-m", "venv"])
                .arg(unfinished.path()),
        );
        let mut python = Command::new(unfinished.path().join("bin/python"));
        succeed(
            python
                .args(["-m", "pip", "install", "--no-compile"])
                .args(PACKAGES),
        );
        // This fails if another process was quicker.
        let _ = fs::rename(unfinished.path(), &folder);
    }
    folder
}

/// Mirrors the newest toolkit, with the library names that nvlink and CMake miss in pip's packages.
pub fn complete_toolkit(target: &Path) {
    let script = r#"cp -rs "$1" "$2" && cd "$2" && cp --remove-destination "$1/bin/nvcc" bin/ &&
        mkdir -p nvvm/lib64 && ln -sf "$1/lib/libnvvm.so.4" nvvm/lib64/libnvvm.so &&
        ln -sf libcudart.so.13 lib/libcudart.so && ln -sfn lib lib64 &&
        ln -sf "$3/nvidia/cu13/lib/libculibos.a" lib/"#;
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script, "sh"])
        .arg(toolkit(NEWEST).join("nvidia/cu13"));
    succeed(
        shell
            .arg(target)
            .arg(package("nvidia-cuda-culibos==13.4.92")),
    );
}
