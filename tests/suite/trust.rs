//! Someone else's files run nothing until the user has said yes.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::builds::{SOURCE, nvcc};
use crate::support::terminal::Terminal;
use crate::support::*;

const WITH_HOST_CODE: &str = "__global__ void k(int *p) { *p = 1; }\nint main() {}";

/// A project whose compiler leaves the file `ran` behind.
fn with_own_compiler(flags: &str) -> Project {
    let project = Project::sample();
    project.write(
        "tools/nvcc",
        format!("#!/bin/sh\ntouch ran\nexec {} \"$@\"\n", nvcc()),
    );
    fs::set_permissions(
        project.path("tools/nvcc"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    configure(&project, flags);
    project
}

fn configure(project: &Project, flags: &str) {
    let command = format!("tools/nvcc -arch=sm_90 {flags} -dc callee.cu");
    project.database(&[project.entry("callee.cu", &command)]);
}

#[test]
fn a_script_is_refused_and_told_of_the_flag() {
    let project = with_own_compiler("-O3 -Xcompiler=-fplugin=x.so");
    for command in [
        "compile",
        "link",
        "functions",
        "show",
        "list",
        "size",
        "run",
    ] {
        let result = project.json(&format!("{command} callee.cu --project build"), 2);
        let words = words_of(&result, "untrusted-project");
        assert_has(&words, &["--trust", "tools/nvcc", "-fplugin=x.so"]);
        assert!(!words.contains("-O3"), "{words}");
    }
    project.run("import build -o set.toml");
    assert!(!project.path("ran").exists());

    configure(&project, "");
    project.json("compile callee.cu --project build --trust", 0);
    assert!(project.path("ran").exists());
    // The flag is for one run.
    project.json("compile callee.cu --project build", 2);
}

#[test]
fn the_answer_holds_until_a_program_or_an_unusual_flag_changes() {
    let project = with_own_compiler("");
    let (compile, size) = ("compile callee.cu --project build -o k.cubin", (120, 30));
    let mut terminal = Terminal::start(&project, compile, size);
    assert_eq!(
        terminal
            .wait_for("tools/nvcc")
            .wait_for("[y/N]")
            .press("\r")
            .finish(),
        2
    );
    assert!(!project.path("ran").exists());

    let before = project.listing("build");
    let mut terminal = Terminal::start(&project, compile, size);
    assert_eq!(terminal.wait_for("[y/N]").press("y\r").finish(), 0);
    assert_eq!(project.listing("build"), before);
    configure(&project, "-DOTHER=1");
    project.json(compile, 0);

    configure(&project, "-Xcompiler=-B.");
    project.json(compile, 2);
    configure(&project, "");
    project.json(compile, 0);
    project.edit("tools/nvcc", "touch ran", "touch run");
    project.json(compile, 2);
}

#[test]
fn settings_of_format_version_1_are_read() {
    let project = Project::sample();
    project.write("tools/nvcc", "#!/bin/sh\ntouch ran\n");
    fs::set_permissions(
        project.path("tools/nvcc"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    configure(&project, "-Xcompiler=-B.");
    let root = project.path("").canonicalize().unwrap();
    let settings = fs::read_to_string(fixture("stored/trust-v1.json")).unwrap();
    project.write(
        "../home/.config/fatscope/trust.json",
        settings.replace("ROOT", root.to_str().unwrap()),
    );
    let result = project.json("compile callee.cu --project build", 1);
    assert_eq!(codes(&result), ["tool-failed"]);
    assert!(project.path("ran").exists());
}

#[test]
fn the_workbench_asks_and_a_no_opens_the_source_by_itself() {
    let project = with_own_compiler("");
    project.write("callee.cu", "__global__ void lone(int *p) { *p = 1; }");
    let mut terminal = Terminal::start(&project, "callee.cu", (120, 30));
    terminal
        .wait_for("Trust this project?")
        .wait_for("tools/nvcc");
    terminal.press("\rn").wait_for("✓ linked").wait_for("lone");
    assert!(!project.path("ran").exists());

    let mut terminal = Terminal::start(&project, "callee.cu", (120, 30));
    terminal
        .wait_for("Trust this project?")
        .press("y")
        .wait_for("✓ compiled");
    project.json("compile callee.cu --project build", 0);
}

#[test]
fn no_name_of_a_source_reaches_the_shell() {
    let project = Project::new();
    let names = [
        "a$(touch ran).cu",
        "b`touch ran`.cu",
        "c\";touch ran;\".cu",
        "@flags.cu",
        "it's, odd.cu",
    ];
    project
        .write("flags.cu", "-MD -MF ran")
        .write("flags", "-MD -MF ran");
    for name in names {
        project.write(name, WITH_HOST_CODE);
    }
    symlink(names[0], project.path("link.cu")).unwrap();
    for name in names.into_iter().chain(["link.cu"]) {
        let result = project.json(&format!("link {}", shlex::try_quote(name).unwrap()), 0);
        assert_eq!(result["functions"][0]["demangled"], "k(int*)");
    }
    let folder = "d$(touch ran)";
    project.write(
        &format!("{folder}/k.cu"),
        format!("#include \"k.h\"\n{WITH_HOST_CODE}"),
    );
    project.write(&format!("{folder}/k.h"), "");
    Run::of(
        project
            .command("link k.cu")
            .current_dir(project.path(folder)),
    )
    .assert_status(0);
    assert!(!project.path("ran").exists() && !project.path(folder).join("ran").exists());
}

#[test]
fn no_value_in_a_set_becomes_an_option_of_the_host_compiler() {
    let project = Project::new();
    project.write("k.cu", format!("#include <k.h>\n{WITH_HOST_CODE}"));
    project
        .write("@flags/k.h", "")
        .write("flags", ". -MD -MF ran");
    let link = |input: &str, options: &str, status| {
        project.write(
            "set.toml",
            format!("version = 1\ninputs = [{{ path = 'k.cu'{input} }}]\n[options]\n{options}"),
        );
        project.json("link set.toml", status)
    };
    link("", "include = ['@flags']", 0);
    link(", nvcc = ['-isystem', '@flags', '-arch=sm_90']", "", 0);
    link("", "include = ['@flags']\ndefine = ['@flags']", 1);
    let for_nvcc = link(", nvcc = ['-arch=sm_90']", "define = ['@flags']", 1);
    assert_has(&words_of(&for_nvcc, "tool-failed"), &["shell"]);
    for word in [
        "-Xcompiler=@flags",
        "-Xcompiler=-save-temps",
        "-ccbin=./gcc",
        "-U@flags",
        "-optf=flags",
        "-Xcudafe=--xref=ran",
    ] {
        assert_eq!(
            codes(&link(&format!(", nvcc = ['{word}']"), "", 1)),
            ["invalid-link-set"],
            "{word}"
        );
    }
    assert!(!project.path("ran").exists());
}

/// nvcc's profile leaves an empty entry in the loader's path, which stands for the current folder.
#[test]
fn no_library_is_loaded_from_the_current_folder() {
    let project = Project::sample();
    project
        .with_flags("")
        .write("k.cu", WITH_HOST_CODE)
        .write("libc.so.6", "no library");
    project.json("link k.cu", 0);
    project.json(&format!("compile {SOURCE} --project build --trust"), 0);
}
