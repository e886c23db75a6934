//! Odd names and odd text: they work like plain ones, and stay text.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::made_up::{PTX_HEADER, archive};
use crate::support::terminal::Terminal;
use crate::support::*;

const SIZE: (u16, u16) = (140, 40);
/// Sets the window's title, by both spellings of the escape, and reverses what follows.
const ATTACK: &str = "\x1b]0;owned\x07\u{9d}0;owned\u{9c}\u{202e}";

#[track_caller]
fn assert_harmless(terminal: &Terminal, what: &str) {
    let sent = terminal.sent();
    let acts = ["\x1b]0;", "\x07", "\u{9d}", "\u{202e}"];
    assert!(
        !acts.iter().any(|act| sent.contains(act)),
        "{what}: {sent:?}"
    );
}

/// The attack is in a symbol, a member's name, a file's name, a comment and a compiler's log.
fn hostile_project() -> Project {
    let project = Project::new();
    let ptx = format!("{PTX_HEADER}// {ATTACK}\n.visible .entry k() {{ ret; // {ATTACK}\n}}\n");
    let mut cubin = fs::read(fixture("corpus/13.4/caller.rdc.sm_90.cubin")).unwrap();
    for at in Vec::from_iter(memchr::memmem::find_iter(&cubin, "_Z")) {
        cubin[at..at + 6].copy_from_slice(b"\x1b]0;x\x07");
    }
    project
        .write("symbols.cubin", cubin)
        .write(&format!("{ATTACK}.ptx"), &ptx);
    project.write("members.a", archive(&[(ATTACK, ptx.as_bytes())]));
    project.write(
        "log.cu",
        format!("#warning {ATTACK}\n__global__ void k2() {{}} // {ATTACK}\n"),
    );
    project
}

#[test]
fn no_command_sends_control_characters_to_the_terminal() {
    let project = hostile_project();
    let all = format!("symbols.cubin members.a '{ATTACK}.ptx'");
    let commands = [
        format!("list {all}"),
        format!("functions {all}"),
        format!("functions --variables {all}"),
        format!("size {all}"),
        format!("compat --arch 75 {all}"),
        format!("show --ptx {all}"),
        format!("show --sass {all}"),
        format!("extract -o out {all}"),
        format!("diff members.a '{ATTACK}.ptx'"),
        format!("link {all}"),
        "link members.a --verbose".to_owned(),
        "link log.cu --verbose".to_owned(),
        format!("list '--{ATTACK}'"),
        format!("list '{ATTACK}'"),
    ];
    for command in commands
        .iter()
        .flat_map(|plain| [plain.clone(), format!("{plain} --json")])
    {
        let mut terminal = Terminal::start(&project, &command, SIZE);
        assert!(terminal.finish() <= 2, "{command}");
        assert_harmless(&terminal, &command);
    }
}

#[test]
fn no_tab_of_the_workbench_sends_control_characters() {
    let project = hostile_project();
    for inputs in [
        "log.cu members.a",
        "symbols.cubin",
        &format!("'{ATTACK}.ptx'"),
    ] {
        let mut terminal = Terminal::start(&project, inputs, SIZE);
        terminal.wait_for("watching");
        for key in "1234567\t1234567j123".split_inclusive(|_| true) {
            terminal.press(key).snapshot();
        }
        assert!(terminal.sent().contains('\u{FFFD}'), "{inputs}");
        assert_harmless(&terminal, inputs);
    }
}

#[test]
fn a_copied_command_links_the_same_and_runs_nothing_else() {
    let project = Project::new();
    let (name, source) = (
        "-a b'$(touch ran);é.cu",
        "__global__ void k(int *p) { *p = N; }",
    );
    project.write(name, source).write("tab\t.cu", source);
    let arguments = format!("-DN=4242 -- {}", shlex::try_quote(name).unwrap());
    let mut terminal = Terminal::start(&project, &arguments, SIZE);
    terminal
        .wait_for("✓ compiled")
        .press("y")
        .wait_for("clipboard");
    assert_has(&terminal.clipboard(), &[".entry _Z1kPi", "4242"]);

    terminal.press("Y").wait_for("Copied");
    let script = format!("fatscope() {{ \"$0\" \"$@\"; }}; {}", terminal.clipboard());
    let run = Run::of(project.command_of("sh", "-c").args([&script, PROGRAM]));
    assert_has(&run.assert_status(0).stdout, &["4242"]);
    assert!(!project.path("ran").exists());

    let mut terminal = Terminal::start(&project, "-DN=1 'tab\t.cu'", SIZE);
    terminal
        .wait_for("✓ compiled")
        .press("Y")
        .wait_for("not safe to paste");
}

#[test]
fn both_compilers_find_and_read_oddly_saved_files() {
    let project = Project::new();
    let utf_16 = |text: &str| {
        Vec::from_iter(
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        )
    };
    project
        .write("Bob's/inc/n.h", "#define N 1\n")
        .write("Bob's/inc,v2/n.h", "#define N 9753\n\0");
    project.write("wide/n.h", utf_16("#define N 9753\n"));
    for host in ["", "int main() {}"] {
        let source = format!("#include <n.h>\n__global__ void k(int *p) {{ *p = N; }}\n{host}");
        project
            .write("Bob's/k,1.cu", &source)
            .write("wide.cu", utf_16(&source));
        for input in ["Bob's/k,1.cu", "wide.cu"] {
            let result = project.json(
                &format!("link \"{input}\" -I \"Bob's/inc,v2\" --deny-warnings"),
                0,
            );
            assert_has(text(&result, "ptx"), &["9753"]);
        }
    }
    assert_has(
        &words_of(&project.json("link wide.cu -I wide", 1), "tool-failed"),
        &["wide/n.h", "UTF-16"],
    );
    project.write(
        "Bob's/inc,v2/n.h",
        "#define N 1\nint wrong = ;\n#include <cstdio>",
    );
    assert_has(
        &words_of(
            &project.json("link wide.cu -I \"Bob's/inc,v2\"", 1),
            "source-compile-error",
        ),
        &["Bob's/inc,v2/n.h:2"],
    );
}

#[test]
fn dashes_accents_links_and_read_only_folders_are_ordinary() {
    let project = Project::new();
    let source = "#include \"h.cuh\"\n__global__ void k(int *p) { *p = N; }\n";
    // The second accent is a letter of its own, as macOS writes it.
    let folder = "-é e\u{301}";
    project.write(&format!("{folder}/h.cuh"), "\u{feff}#define N 8642\r\n\0");
    project.write(&format!("{folder}/device.cu"), format!("{source}\0"));
    project.write(
        &format!("{folder}/HOST"),
        format!("\u{feff}{source}int main() {{}}\0"),
    );
    symlink(folder, project.path("alias")).unwrap();
    let set_mode =
        |mode| fs::set_permissions(project.path(folder), fs::Permissions::from_mode(mode));

    set_mode(0o555).unwrap();
    for input in [folder, "alias"]
        .map(|way| [format!("{way}/device.cu"), format!("{way}/HOST")])
        .concat()
    {
        project
            .run(&format!("link --output=-out.ptx -- '{input}'"))
            .assert_status(0);
        assert_has(&project.run("show -- -out.ptx").stdout, &["8642"]);
        fs::remove_file(project.path("-out.ptx")).unwrap();
    }
    assert_eq!(fs::read_dir(project.path(folder)).unwrap().count(), 3);
    set_mode(0o755).unwrap();
}
