//! Builds the libraries that `record` injects, which the program embeds. Each is a crate of its
//! own with no dependencies, so `cargo install` needs nothing else.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=assets/recorder");
    build("recorder", &["link-arg=-Wl,-z,defs"]);
    // The timer calls the C library of the program that loads it.
    build("timer", &[]);
}

fn build(name: &str, own_options: &[&str]) {
    let source = format!("assets/{name}.rs");
    println!("cargo::rerun-if-changed={source}");
    let variable = |name| env::var(name).unwrap_or_default();
    let library = PathBuf::from(variable("OUT_DIR")).join(format!("{name}.so"));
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
        "link-arg=-nostdlib",
    ];
    rustc.args(
        options
            .iter()
            .chain(own_options)
            .map(|option| format!("-C{option}")),
    );
    if processor == "aarch64" {
        // These would ask the C library what the processor can do.
        rustc.arg("-Ctarget-feature=-outline-atomics");
    }
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let status = rustc.arg(&source).arg("-o").arg(library).status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "{source} does not compile"
    );
}
