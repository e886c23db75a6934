//! What the benchmarks install under `target/tmp`.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const FATSCOPE: &str = env!("CARGO_BIN_EXE_fatscope");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

pub fn toolkit() -> PathBuf {
    let data = Path::new(SCRATCH).join("data");
    succeed(
        Command::new(FATSCOPE)
            .args(["setup", "--yes", "--cuda", "13.5"])
            .env("XDG_DATA_HOME", &data),
    );
    data.join("fatscope/toolkits/cuda-13.5")
}

pub fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

pub fn install(package: &str, file: &str) -> PathBuf {
    let folder = Path::new(SCRATCH).join("libraries").join(package);
    if !folder.join(file).exists() {
        let pip = [
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--upgrade",
            package,
            "--target",
        ];
        succeed(Command::new("python3").args(pip).arg(&folder));
    }
    folder.join(file)
}
