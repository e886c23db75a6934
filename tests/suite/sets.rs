//! Link sets: as files, and from real builds.

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::watch::Watch;
use crate::support::*;

const KERNEL: &str = "__global__ void k(int *p) { *p = VALUE; }\n";

const SET: &str = r#"# Mine.
version = 1
arch = "sm_80" # the lab's GPU
inputs = [
    # The kernel.
    { path = "../src/k é.cu", define = ["VALUE=1000"] },
    { path = "../src/other.cu", enabled = false }, # later
]

[options]
maxrregcount = 64
"#;

fn project_with_set() -> Project {
    let project = Project::new();
    project
        .write("src/k é.cu", KERNEL)
        .write("src/other.cu", "__global__ void other() {}")
        .write("sets/mine.toml", SET);
    project
}

fn names(result: &Value) -> Vec<&str> {
    let functions = items(result, "functions").iter();
    functions.map(|row| text(row, "demangled")).collect()
}

#[test]
fn a_set_links_however_it_was_saved() {
    let project = project_with_set();
    project.write("sets/plain", format!("\u{feff}{SET}").replace('\n', "\r\n"));
    std::os::unix::fs::symlink("sets/mine.toml", project.path("linked.toml")).unwrap();
    for file in ["sets/mine.toml", "sets/plain", "linked.toml"] {
        let result = project.json(&format!("link {file}"), 0);
        assert_eq!(text(&result, "arch"), "sm_80");
        assert_eq!(names(&result), ["k(int*)"]);
        assert_has(text(&result, "ptx"), &[" 1000;"]);
    }
    let result = project.json("link sets/mine.toml --arch sm_90", 0);
    assert_eq!(text(&result, "arch"), "sm_90");
}

#[test]
fn a_set_of_format_version_1_links() {
    let set = fixture("stored/set-v1.toml");
    let result = Project::new().json(&format!("link '{}'", set.display()), 0);
    assert_eq!(
        (text(&result, "arch"), &result["lto"]),
        ("sm_90", &true.into())
    );
    assert!(!names(&result).is_empty());
}

#[test]
fn a_mistake_names_its_line() {
    let project = project_with_set();
    for (old, new, line) in [
        ("version = 1", "version = 99", 2),
        ("\"sm_80\"", "80.5", 3),
        ("arch =", "toolkit =", 3),
        ("define =", "ccbin =", 6),
        ("= 64", "= ", 11),
    ] {
        project.write("sets/bad.toml", SET.replace(old, new));
        let result = project.json("link sets/bad.toml", 1);
        assert_eq!(codes(&result), ["invalid-link-set"]);
        assert_eq!(result["diagnostics"][0]["location"]["line"], line, "{new}");
    }
}

#[test]
fn editing_a_set_by_hand_links_again() {
    let project = project_with_set();
    let watch = Watch::start(&project, "sets/mine.toml");
    watch.until_value(1000);
    project.edit("sets/mine.toml", "inputs", "inptus");
    watch.until(|result| codes(result) == ["invalid-link-set"]);
    project.write("sets/mine.toml", SET.replace("1000", "1001"));
    watch.until_value(1001);
}

#[test]
fn the_workbench_asks_about_its_own_edits_and_keeps_comments() {
    let project = project_with_set();
    let mut terminal = Terminal::start(&project, "sets/mine.toml", (124, 34));
    terminal.wait_for("✓ linked");
    project.edit("sets/mine.toml", "1000", "1001");
    assert_eq!(terminal.wait_for("1001;").press("q").finish(), 0);

    let mut terminal = Terminal::start(&project, "sets/mine.toml", (124, 34));
    terminal.wait_for("✓ linked").point_at("[ ]", 0);
    terminal
        .wait_for("other()")
        .press("q")
        .wait_for("not saved");
    terminal.press("s").wait_for("Save the link set");
    assert_eq!(terminal.press("\r").finish(), 0);
    let expected = SET
        .replace("version = 1", "version = 2")
        .replace("1000", "1001")
        .replace(
            r#"{ path = "../src/other.cu", enabled = false }"#,
            r#""../src/other.cu""#,
        );
    assert_eq!(project.read("sets/mine.toml"), expected.as_bytes());
}

#[test]
fn a_cmake_build_is_imported_and_followed() {
    let project = Project::new();
    let cmake = project.copy("cmake").cmake();
    for (generator, folder) in [("Ninja", "ninja"), ("Unix Makefiles", "with make")] {
        cmake(&format!("-G '{generator}' -B '{folder}'"));
        cmake(&format!("--build '{folder}' --parallel 2"));
        let result = project.json(&format!("link '{folder}' --built-objects"), 0);
        assert_eq!(text(&result, "arch"), "sm_80");
        assert_eq!(names(&result), ["step(float*)", "slow(float)"]);
        assert_eq!(codes(&result), ["non-lto-input"]);
        assert_has(text(&result["kept_calls"][0], "input"), &["libslow.a"]);

        project.json(&format!("import '{folder}' -o '{folder}.toml'"), 0);
        let set = String::from_utf8(project.read(&format!("{folder}.toml"))).unwrap();
        assert!(
            !set.contains("main.cpp") && !set.contains("cudadevrt"),
            "{set}"
        );
        let again = project.json(&format!("link '{folder}.toml'"), 0);
        assert_eq!(again["ptx"], result["ptx"]);
    }
    let watch = Watch::start(&project, "ninja --built-objects");
    watch.until(|result| text(result, "ptx").contains("0f40400000"));
    project.edit("fast.cu", "3.0f", "5.0f");
    cmake("--build ninja");
    watch.until(|result| text(result, "ptx").contains("0f40A00000"));
}

#[test]
fn a_pasted_command_is_imported() {
    let project = Project::new();
    project.copy("cmake").write(
        "parent.cu",
        "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }",
    );
    project.nvidia("nvcc", "-dc -arch=sm_80 step.cu fast.cu slow.cu parent.cu");
    project.nvidia("nvcc", "-lib fast.o slow.o -o libparts.a");
    project.write("objects.rsp", "\"step.o\"\r\n");
    let import = |more: &str| {
        let command = "nvcc -dlink -arch=sm_80 --fmad=false -Xnvlink=-Xnvvm=-ftz=1 @objects.rsp -L. -lparts -lm -o out.o";
        let arguments = format!("import -o set.toml -- {command} {more}");
        project.run(&arguments).assert_status(0);
        project.json("link set.toml", 0);
        String::from_utf8(project.read("set.toml")).unwrap()
    };
    let set = import("");
    assert_has(&set, &["sm_80", "step.o", "libparts.a", "ftz = 1"]);
    assert!(!set.contains("cudadevrt") && !set.contains("fma"), "{set}");
    assert_has(&import("parent.o"), &["libcudadevrt.a"]);

    let typo = project
        .run("import -o typo.toml --json -- nvcc -dlink step.o -L. -lprats -lm")
        .json();
    let words = words_of(&typo, "library-left-out");
    assert!(
        words.contains("-lprats") && !words.contains("-lm"),
        "{words}"
    );

    let refused = project.run("import -o other.toml -- gcc step.o");
    assert_has(&refused.assert_status(2).stderr, &["names no CUDA source"]);
}
