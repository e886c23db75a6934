//! What only Windows has.

use std::ffi::CString;
use std::fs;
use std::io::Read;
use std::os::windows::io::FromRawHandle;
use std::os::windows::process::CommandExt;

use serde_json::json;
use windows_sys::Win32::Storage::FileSystem::PIPE_ACCESS_DUPLEX;
use windows_sys::Win32::System::Pipes::CreateNamedPipeA;
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use crate::discovery::{environment_at, found_by, found_with, linker_in};
use crate::support::watch::Watch;
use crate::support::*;
use crate::two_sources;

#[test]
fn a_toolkit_is_found_by_its_libraries_on_the_path() {
    let project = Project::new();
    linker_in(&project.path("v13.5/bin/x64"));
    assert_eq!(found_with(&project, "PATH", r"v13.5\bin\x64"), "PATH");
}

#[test]
fn a_toolkit_is_found_where_uv_keeps_the_programs_environment() {
    let project = Project::new();
    environment_at(&project.path("../home/uv/tools/fatscope"));
    assert_eq!(
        found_by(&project, &mut project.command("doctor --json")),
        "the Python environment"
    );
}

#[test]
fn a_toolkit_is_found_among_the_users_own_packages() {
    let project = Project::new();
    linker_in(&project.path("../home/Python/Python312/site-packages/nvidia/cu13/bin/x86_64"));
    assert_eq!(
        found_by(&project, &mut project.command("doctor --json")),
        "the Python environment"
    );
}

#[test]
fn a_wildcard_is_expanded() {
    assert_eq!(two_sources().json("link *.cu", 0)["linked"], true);
}

#[test]
fn a_device_can_be_written_to() {
    two_sources()
        .run("link a.cu b.cu --emit cubin -o NUL")
        .assert_status(0);
}

#[test]
fn a_save_waits_for_a_reader() {
    let project = two_sources();
    project
        .write("out.cubin", "old")
        .run("link a.cu b.cu")
        .assert_status(0);
    let reader = fs::File::open(project.path("out.cubin")).unwrap();
    let mut link = project
        .command("link a.cu b.cu -o out.cubin")
        .spawn()
        .unwrap();
    wait_until("the new file beside the old one", || {
        let is_saving = project.path("").read_dir().unwrap().count() > 3;
        (is_saving || link.try_wait().unwrap().is_some()).then_some(())
    });
    drop(reader);
    assert!(link.wait().unwrap().success());
    assert!(project.read("out.cubin").starts_with(b"\x7fELF"));
    assert_eq!(project.path("").read_dir().unwrap().count(), 3);
}

#[test]
fn a_header_is_watched_whatever_its_letter_case() {
    let project = Project::new();
    project.write(
        "k.cu",
        "#include \"VALUE.H\"\n__global__ void k(int *p) { *p = N; }",
    );
    let watch = Watch::start(&project, "K.CU");
    watch.until_code("source-compile-error");
    project.write("value.h", "#define N 7");
    watch.until_value(7);
}

#[test]
fn a_device_link_is_imported_from_a_windows_command() {
    let project = Project::new();
    project.write(
        "my lib/both.lib",
        fs::read(fixture("windows/both.lib")).unwrap(),
    );
    project.write(
        "sub/callee.obj",
        fs::read(fixture("windows/callee.obj")).unwrap(),
    );
    let line = r#"cmd.exe /C "cd /D . && "C:\CUDA v13\bin\nvcc.exe" -arch=sm_90 -dlink sub\callee.obj host.cpp.obj later.lib -L"my lib" -lboth -o link.obj""#;
    Run::of(project.command("import -o set.toml --").arg(line)).assert_status(0);
    let set = String::from_utf8(project.read("set.toml")).unwrap();
    assert_has(
        &set,
        &[
            "sub/callee.obj\"",
            "my lib/both.lib",
            "later.lib\", only-needed = true",
        ],
    );
    assert!(!set.contains("host.cpp"), "{set}");
}

#[test]
fn a_database_is_read_with_windows_quoting() {
    let project = two_sources();
    let nvcc = nvidia_tool("nvcc.exe");
    let entry = |name: &str| {
        let command = format!(
            r#""{}" -I"my inc\é" -DNAME=\"x\" -arch=sm_90 -dc {name}.cu -o obj\{name}.cu.obj"#,
            nvcc.display()
        );
        json!({"directory": project.path(""), "file": format!("{name}.cu"), "command": command})
    };
    let link = format!(
        r#""{}" -arch=sm_90 -dlink obj\a.cu.obj obj\b.cu.obj -o obj\link.obj"#,
        nvcc.display()
    );
    let link = json!({"directory": project.path(""), "file": r"obj\a.cu.obj", "command": link});
    project.write(
        "compile_commands.json",
        json!([entry("a"), entry("b"), link]).to_string(),
    );
    project
        .run("import compile_commands.json -o set.toml")
        .assert_status(0);
    let set = String::from_utf8(project.read("set.toml")).unwrap();
    assert_has(&set, &["\"a.cu\"", "\"b.cu\"", "my inc/é", "NAME=\"x\""]);
}

#[test]
fn a_source_with_host_code_asks_for_microsofts_compiler() {
    let project = Project::new();
    project.write(
        "é k.cu",
        "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }",
    );
    let result = project.run("link 'é k.cu' --json").json();
    assert_has(&words_of(&result, "missing-tool"), &["Visual Studio"]);
}

#[test]
fn recording_says_that_it_is_for_linux() {
    let refusal = Project::new().run("record -- cmd").assert_status(2);
    assert_has(&refusal.stderr, &["only on Linux"]);
}

/// The two ends of a pipe that passes for a terminal, as those of Git Bash do.
fn terminal_pipe(name: &str) -> (fs::File, fs::File) {
    let name = format!(r"\\.\pipe\msys-{}-pty0-{name}", std::process::id());
    let in_c = CString::new(name.clone()).unwrap();
    // SAFETY: the name ends in a NUL, and the new handle has no other owner.
    let ours = unsafe {
        fs::File::from_raw_handle(CreateNamedPipeA(
            in_c.as_ptr().cast(),
            PIPE_ACCESS_DUPLEX,
            0,
            1,
            1 << 16,
            1 << 16,
            0,
            std::ptr::null(),
        ))
    };
    (
        ours,
        fs::File::options()
            .read(true)
            .write(true)
            .open(name)
            .unwrap(),
    )
}

#[test]
fn the_workbench_draws_a_link_and_follows_a_save() {
    let project = two_sources();
    let ((_keyboard, input), (mut screen, output)) =
        (terminal_pipe("from-master"), terminal_pipe("to-master"));
    let mut program = project
        .command("a.cu b.cu")
        .stdin(input)
        .stdout(output)
        .creation_flags(CREATE_NO_WINDOW)
        .spawn()
        .unwrap();
    let (sender, frames) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let size = std::num::NonZeroU16::new(300).unwrap();
        let (mut parser, mut buffer) = (vt100::Parser::new(size, size, 0), [0; 1 << 16]);
        while let Ok(count @ 1..) = screen.read(&mut buffer) {
            parser.process(&buffer[..count]);
            let _ = sender.send(parser.screen().contents());
        }
    });
    let shows = |words: &str| {
        std::iter::from_fn(|| frames.recv_timeout(PATIENCE / 2).ok())
            .any(|text| text.contains(words))
    };
    let has_linked = shows("add.f32");
    project.edit("b.cu", "2 * x", "8 * x");
    let has_followed = has_linked && shows("0f41000000");
    program.kill().and_then(|()| program.wait()).unwrap();
    assert_eq!((has_linked, has_followed), (true, true));
}
