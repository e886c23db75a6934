//! Someone else's files run nothing until the user has said yes.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::builds::{SOURCE, nvcc};
use crate::support::terminal::Terminal;
use crate::support::watch::Watch;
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
    terminal
        .press("\rn")
        .wait_for("✓ compiled")
        .wait_for("lone");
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

const KERNEL: &str = "__global__ void k(int *p) { *p = 77701; }";
const LIST: &str = "functions k.cu --project build";

fn script(project: &Project, name: &str, body: &str) {
    project.write(name, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(project.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

fn set_command(project: &Project, command: &str) {
    let command = format!("{command} -arch=sm_90 -c k.cu");
    project.database(&[project.entry("k.cu", &command)]);
}

fn say_yes(project: &Project) {
    let mut terminal = Terminal::start(project, LIST, (200, 40));
    terminal.wait_for("[y/N]").press("y\r").finish();
}

fn is_trusted(project: &Project) -> bool {
    let result = project.run(&format!("{LIST} --json")).json();
    !codes(&result).contains(&"untrusted-project")
}

/// The build's compiler is a script that fails at once, as only the question matters here.
#[test]
fn a_yes_ends_when_any_code_that_the_command_reaches_changes() {
    let cases = [
        ("nice ./wrap.sh bin/nvcc", "wrap.sh"),
        ("nice -n 5 sh plain bin/nvcc", "plain"),
        ("env -u X ./wrap.sh bin/nvcc", "gcc"),
        ("nice env PATH=sub:/usr/bin:/bin bin/nvcc", "sub/gcc"),
        ("PATH= bin/nvcc", "gcc"),
        ("BASH_ENV=plain bin/nvcc", "plain"),
        ("./outer.sh bin/nvcc", "wrap.sh"),
        ("sh 'sub/a b' bin/nvcc", "sub/a b"),
        ("bin/nvcc -ccbin ./sub", "sub/gcc"),
        ("bin/nvcc -Xcompiler=-Bsub", "sub/cc1plus"),
        ("bin/nvcc -Xcompiler=@flags", "flags"),
        ("bin/nvcc -Xcompiler=@flags", "wrap.sh"),
        ("bin/nvcc", "bin/ptxas"),
    ];
    for (command, changed) in cases {
        let project = Project::new();
        project.write("k.cu", KERNEL).write("plain", "exit 1");
        project.write("flags", "-wrapper ./wrap.sh");
        for name in ["bin/nvcc", "wrap.sh", "sub/gcc", "sub/a b"] {
            script(&project, name, "exit 1");
        }
        script(&project, "outer.sh", "exec \"$(dirname \"$0\")/wrap.sh\"");
        set_command(&project, command);
        say_yes(&project);
        project.write("k.o", "").edit("k.cu", "77701", "77702");
        assert!(is_trusted(&project), "{command}");
        script(&project, changed, "exit 22");
        assert!(!is_trusted(&project), "{command}, {changed}");
    }
}

#[test]
fn a_yes_ends_with_an_empty_variable_a_moved_link_or_a_change_far_into_a_program() {
    let project = Project::new();
    project.write("k.cu", KERNEL);
    let padding = "#\n".repeat(1 << 19);
    for name in ["one/nvcc", "two/nvcc"] {
        script(&project, name, &format!("{padding}exit 1"));
    }
    symlink("one/nvcc", project.path("nvcc")).unwrap();
    set_command(&project, "./nvcc");
    say_yes(&project);
    set_command(&project, "COMPILER_PATH= ./nvcc");
    assert!(!is_trusted(&project));
    set_command(&project, "./nvcc");
    assert!(is_trusted(&project));

    project.edit("one/nvcc", "exit 1", "exit 2");
    assert!(!is_trusted(&project));
    say_yes(&project);
    fs::remove_file(project.path("nvcc")).unwrap();
    symlink("two/nvcc", project.path("nvcc")).unwrap();
    assert!(!is_trusted(&project));
}

fn with_trusted_host_compiler() -> Project {
    let project = Project::new();
    project.write("k.cu", KERNEL);
    script(&project, "host", "exec g++ \"$@\"");
    set_command(&project, "$NVCC -ccbin ./host");
    say_yes(&project);
    project
}

#[test]
fn the_workbench_asks_again_when_a_program_has_changed() {
    let project = with_trusted_host_compiler();
    let mut terminal = Terminal::start(&project, "k.cu --project build", (120, 30));
    terminal.wait_for("✓ compiled");
    script(&project, "host", "touch ran\nexec g++ \"$@\"");
    project.edit("k.cu", "k(", "renamed(");
    terminal.wait_for("Trust this project?");
    assert!(!project.path("ran").exists());
    terminal.press("y").wait_for("renamed(int*)");
    terminal.wait_for("✓ compiled");
    assert!(project.path("ran").exists());
}

#[test]
fn watching_runs_no_changed_program_until_the_user_agrees() {
    let project = with_trusted_host_compiler();
    let watch = Watch::start(&project, "k.cu --project build");
    watch.until_value(77701);
    script(&project, "host", "touch ran\nexec g++ \"$@\"");
    project.edit("k.cu", "77701", "77702");
    watch.until_code("untrusted-project");
    assert!(!project.path("ran").exists());
    say_yes(&project);
    project.edit("k.cu", "77702", "77703");
    watch.until_value(77703);
}

#[test]
fn relative_entries_of_search_paths_reach_no_code() {
    let project = Project::new();
    project.write("k.cu", WITH_HOST_CODE);
    for name in ["python3", "gcc", "cc1plus", "bin/nvcc", "bin/nvdisasm"] {
        script(&project, name, ": > ran");
    }
    project.write("specs", "*cpp:\n-not-an-option\n");
    let run = |command: &mut std::process::Command| {
        command.env("PATH", ":.:bin:/usr/bin:/bin");
        command.envs([("COMPILER_PATH", ""), ("LIBRARY_PATH", ":/usr/lib")]);
        Run::of(command)
    };
    run(&mut project.command("link k.cu")).assert_status(0);
    run(project.command("doctor").env_remove("FATSCOPE_TOOLKIT"));
    assert!(!project.path("ran").exists());
}

#[test]
fn trust_covers_a_file_that_a_script_sources_or_reads() {
    let project = Project::new();
    project
        .write("k.cu", KERNEL)
        .write("my env", "A=1")
        .write("flags", "-O1");
    script(
        &project,
        "host",
        ". \"$(dirname \"$0\")/my env\"\nexec g++ $(cat flags) \"$@\"",
    );
    set_command(&project, "$NVCC -ccbin ./host");
    for file in ["my env", "flags"] {
        say_yes(&project);
        assert!(is_trusted(&project));
        project.edit(file, "1", "2");
        assert!(!is_trusted(&project), "{file}");
    }
}
