//! Builds the recording library, which the program embeds. It is a crate of its own with no
//! dependencies, so `cargo install` needs nothing else.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const SOURCE: &str = "assets/recorder.rs";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rerun-if-changed=assets/recorder");
    let variable = |name| env::var(name).unwrap_or_default();
    let library = PathBuf::from(variable("OUT_DIR")).join("recorder.so");
    let (target, processor) = (variable("TARGET"), variable("CARGO_CFG_TARGET_ARCH"));
    let is_supported = target.contains("-linux-") && ["x86_64", "aarch64"].contains(&&*processor);
    if !is_supported || env::var_os("CARGO_FEATURE_CLI").is_none() {
        return fs::write(library, []).expect("OUT_DIR can be written");
    }

    // RUSTFLAGS are left out on purpose: coverage or a processor's extensions would break it.
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--target", &target]);
    #[rustfmt::skip]
    let options = [
        "panic=abort", "opt-level=s", "lto", "strip=symbols", "force-unwind-tables",
        "link-arg=-nostdlib", "link-arg=-Wl,-z,defs",
    ];
    rustc.args(options.map(|option| format!("-C{option}")));
    if processor == "aarch64" {
        // These would ask the C library what the processor can do.
        rustc.arg("-Ctarget-feature=-outline-atomics");
    }
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let status = rustc.arg(SOURCE).arg("-o").arg(library).status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "{SOURCE} does not compile"
    );
}
