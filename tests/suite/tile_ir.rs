//! Tile IR, bare and in fatbins, with NVIDIA's tools for it and without them.

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::*;

const TILE: &str = "-std=c++20 --enable-tile";

/// nvcc 13.4 crashes on the launch if it is asked for the ordinary cubin alone.
const MIXED: &str = "
__global__ void by_threads(int *out) { *out = 1; }
[[cutile::hint(900, occupancy=2)]] __tile_global__ void by_tiles(int *out, int n) { *out = n * 3; }
void launch() { by_tiles<<<1, 1>>>(nullptr, 1); }
";

const TWO_KERNELS: &str = r#"
__tile__ int bias = 5;
extern "C" __tile_global__ void scale(int *out, int a, int b) { *out = (a - b) * 3; }
namespace { __tile_global__ void shift(int *out) { *out = bias; } }
void launch() { shift<<<1, 1>>>(nullptr); }
"#;

fn with_tools() -> Project {
    Project::with_toolkit_in(tile_toolkit())
}

fn tile_nvcc() -> String {
    let nvcc = tile_toolkit().join("nvidia/cu13/bin/nvcc");
    format!("{} {TILE}", nvcc.display())
}

/// Runs the nvcc that has tileiras beside it.
fn build(project: &Project, arguments: &str) {
    let nvcc = tile_toolkit().join("nvidia/cu13/bin/nvcc");
    Run::of(&mut project.command_of(nvcc, &format!("{TILE} {arguments}"))).assert_status(0);
}

/// Makes `NAME.bc`, and `NAME.fatbin` with that alone. This needs no tileiras.
fn bytecode(project: &Project, name: &str, source: &str) {
    project.write(&format!("{name}.cu"), source);
    let flags = format!("{TILE} -arch=sm_90 --tilebc {name}.cu -o {name}.bc");
    project.nvidia("nvcc", &flags);
    let image = format!("--image3=kind=tileir,sm=90,file={name}.bc");
    let flags = format!("-64 --compress=false --create={name}.fatbin {image}");
    project.nvidia("fatbinary", &flags);
}

/// The words of each row, such as `tileir sm_90`.
fn rows(list: &[Value], fields: &[&str]) -> Vec<String> {
    let words = |row| Vec::from_iter(fields.iter().map(|field| text(row, field))).join(" ");
    list.iter().map(words).collect()
}

fn entries(result: &Value) -> Vec<String> {
    sorted(rows(
        items(&result["files"][0], "entries"),
        &["kind", "arch"],
    ))
}

fn functions(result: &Value) -> Vec<String> {
    sorted(rows(items(result, "functions"), &["kind", "demangled"]))
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

fn json_through(project: &Project, arguments: &str, command: &str) -> Value {
    let run = project.run(&format!("{arguments} --json -- {command}"));
    run.assert_status(0).json()
}

#[test]
fn kernels_are_listed_and_extracted_with_no_toolkit() {
    let project = Project::without_toolkit();
    bytecode(&project, "k", MIXED);
    let listed = project.json("list k.bc", 0);
    assert_eq!(listed["files"][0]["kind"], "tileir");
    assert_eq!(entries(&listed), ["tileir sm_80"]);
    for file in ["k.bc", "k.fatbin"] {
        let listed = project.json(&format!("list {file}"), 0);
        assert_eq!(listed["files"][0]["entries"][0]["version"], "13.4");
        let found = project.json(&format!("functions {file}"), 0);
        assert_eq!(functions(&found), ["tileir by_tiles(int*, int)"]);
        assert_eq!(found["functions"][0]["kernel"], true);
        assert_eq!(items(&found, "diagnostics").len(), 0);
    }
    project.run("extract k.fatbin -o out").assert_status(0);
    assert_eq!(project.read("out/k.1.sm_90.tileir"), project.read("k.bc"));

    project.write("in/renamed", project.read("k.bc"));
    assert_eq!(functions(&project.json("functions in", 0)).len(), 1);
    project.write(
        "data.s",
        ".section .rodata\n.byte 1\n.incbin \"k.bc\"\n.byte 2\n",
    );
    Run::of(&mut project.command_of("cc", "-c data.s")).assert_status(0);
    assert_eq!(entries(&project.json("list data.o", 0)), ["tileir sm_80"]);

    project.write("cut.bc", &project.read("k.bc")[..100]);
    assert_eq!(
        codes(&project.json("functions cut.bc", 1)),
        ["incomplete-file"]
    );
}

/// The function table of 13.5 has more fields.
#[test]
fn every_version_of_cutiles_bytecode_is_read() {
    let project = Project::without_toolkit();
    project.copy("tile_ir");
    for version in ["13.1", "13.5"] {
        let found = project.json(&format!("functions cutile-{version}.tilebc"), 0);
        assert_eq!(functions(&found), ["tileir twice"], "{version}");
    }
    let mut future = project.read("cutile-13.1.tilebc");
    future[8] = 14;
    let result = project
        .write("future.bc", future)
        .json("compat future.bc --arch sm_120", 1);
    assert_has(&result["diagnostics"].to_string(), &["too new"]);
    assert_eq!(result["compatible"], false);
}

#[test]
fn a_missing_tool_names_the_option_of_setup() {
    let project = Project::new();
    bytecode(&project, "k", MIXED);
    for command in ["show k.bc", "compile k.bc -o k.cubin", "analyze k.fatbin"] {
        let result = project.json(command, 2);
        assert_has(&words_of(&result, "missing-tool"), &["setup --tile"]);
    }
    assert_has(&project.run("doctor").stdout, &["setup --tile"]);
    assert!(!with_tools().run("doctor").stdout.contains("setup --tile"));
    project.run("setup --tile --cuda 12.9").assert_status(2);
}

#[test]
fn it_is_shown_and_compiled() {
    let project = with_tools();
    bytecode(&project, "k", TWO_KERNELS);
    for file in ["k.bc", "k.fatbin"] {
        let whole = project.run(&format!("show {file}")).assert_status(0).stdout;
        assert_has(&whole, &["global", "entry @scale(", "shift"]);
        let one = &project.json(&format!("show {file} -f scale"), 0)["code"][0];
        assert_eq!(one["kind"], "tileir");
        assert!(text(one, "text").contains("subi") && !text(one, "text").contains("shift"));

        let command = format!("compile {file} --arch sm_120 -o k.cubin --maxrregcount 32");
        let result = project.json(&command, 0);
        assert_eq!(result["compiler"], "tileiras 13.4");
        assert_has(&words_of(&result, "option-not-applied"), &["maxrregcount"]);
        assert_eq!(entries(&project.json("list k.cubin", 0)), ["sass sm_120a"]);
    }
    assert_has(&project.run("compile k.bc").stdout, &[".entry scale"]);
    assert_has(&project.run("show k.bc --sass -f scale").stdout, &["STG"]);
    assert_eq!(
        items(&project.json("analyze k.bc", 0), "functions").len(),
        2
    );
    let refused = project.run("compile k.bc --arch sm_75 -o old.cubin --json");
    assert_eq!(codes(&refused.json()), ["unsupported-arch"]);
}

#[test]
fn a_diff_shows_the_changed_lines_and_no_locations() {
    let project = with_tools();
    bytecode(&project, "old", TWO_KERNELS);
    bytecode(
        &project,
        "moved",
        &format!("\n\n// A comment.{TWO_KERNELS}"),
    );
    bytecode(&project, "swapped", &TWO_KERNELS.replace("a - b", "b - a"));
    bytecode(&project, "data", &TWO_KERNELS.replace("= 5", "= 6"));
    project
        .run("snapshot old.fatbin -o old.snap")
        .assert_status(0);
    for old in ["old.bc", "old.fatbin", "old.snap"] {
        let end = if old == "old.bc" { "bc" } else { "fatbin" };
        for (new, status) in [("moved", 0), ("swapped", 1), ("data", 1)] {
            let result = project.json(&format!("diff {old} {new}.{end} --fail-on change"), status);
            assert!(!codes(&result).contains(&"opaque-entries"), "{result}");
        }
    }
    let report = project.run("diff old.bc swapped.bc").stdout;
    assert_has(
        &report,
        &[
            "1 changed, 1 same",
            "scale  changed  +1 -1",
            "subi %arg2, %arg1",
        ],
    );
    assert_has(&project.run("diff old.bc data.bc").stdout, &["<i32: 6>"]);

    for old in ["old.fatbin", "old.snap"] {
        let without = format!("diff --toolkit none --fail-on change {old}");
        project.json(&format!("{without} old.fatbin"), 0);
        let result = project.json(&format!("{without} swapped.fatbin"), 1);
        assert!(codes(&result).contains(&"opaque-entries"), "{result}");
    }
}

/// Releases that could not read Tile IR wrote the same lines.
#[test]
fn a_snapshot_with_opaque_tile_ir_still_guards() {
    let project = with_tools();
    project.write("k.cu", MIXED);
    build(&project, "-arch=compute_90 -c k.cu -o old.o");
    project.edit("k.cu", "n * 3", "n * 5");
    build(&project, "-arch=compute_90 -c k.cu -o new.o");
    project.json("snapshot old.o --toolkit none -o old.snap", 0);
    let snapshot = String::from_utf8(project.read("old.snap")).unwrap();
    assert!(snapshot.contains("\nopaque\t") && !snapshot.contains("tileir"));
    let same = project.json("diff old.snap old.o --fail-on change", 0);
    assert_eq!(codes(&same), [""; 0]);
    let changed = project.json("diff old.snap new.o --fail-on change", 1);
    assert!(codes(&changed).contains(&"opaque-entries"));
    let shown = project.run("show old.o").stdout;
    assert_has(&shown, &[".entry _Z10by_threads", "entry @_Z8by_tiles"]);
}

#[test]
fn a_new_enough_driver_compiles_it() {
    let project = Project::without_toolkit();
    bytecode(&project, "k", MIXED);
    let kernels = |file: &str, arch: &str| {
        let result = project.run(&format!("compat {file} --arch {arch} --json"));
        rows(items(&result.json(), "kernels"), &["status"])
    };
    for (arch, status) in [("sm_120", "jit"), ("sm_86", "unknown"), ("sm_75", "none")] {
        assert_eq!(kernels("k.fatbin", arch), [status], "{arch}");
    }
    assert_eq!(kernels("k.bc", "sm_86"), ["jit"]);
    let report = project.run("compat k.fatbin --arch sm_90").stdout;
    assert_has(&report, &["Tile JIT", "CUDA 13.4"]);

    project.write("plain.cu", "__global__ void plain(int *out) { *out = 1; }");
    build(
        &project,
        "-gencode arch=compute_75,code=sm_75 -arch=sm_90 -c plain.cu",
    );
    assert_eq!(kernels("plain.o", "sm_75"), ["sass"]);

    let mut damaged = project.read("k.fatbin");
    let start = damaged.windows(6).position(|it| it == b"TileIR").unwrap();
    damaged[start + 11..].fill(0xFF);
    let result = project
        .write("bad.fatbin", damaged)
        .run("compat bad.fatbin --arch sm_90 --json");
    assert_ne!(result.status, Some(0));
    assert!(!codes(&result.json()).contains(&"no-code-for-gpu"));
}

#[test]
fn a_source_keeps_its_tile_kernels_through_its_command() {
    let project = with_tools();
    project.write("k.cu", MIXED);
    let flags = "-arch=sm_90 -c k.cu -o k.o";
    build(&project, flags);
    let command = format!("{} {flags}", tile_nvcc());
    let through = |arguments| json_through(&project, arguments, &command);
    let listed = entries(&through("list"));
    assert_eq!(listed, entries(&project.json("list k.o", 0)));
    assert_eq!(listed.last().unwrap(), "tileir sm_90");
    assert_eq!(
        functions(&through("functions")),
        functions(&project.json("functions k.o", 0))
    );
    assert_eq!(items(&through("analyze"), "functions").len(), 2);
    through("diff k.o --fail-on change");

    let old = through("functions --arch sm_75");
    assert_has(&words_of(&old, "tile-code-left-out"), &["sm_80"]);

    let compiled = through("compile -o k.cubin");
    assert_has(&words_of(&compiled, "tile-code-left-out"), &["by_tiles"]);
    assert_eq!(compiled["build"]["comparison"], "equal");
    project.edit("k.cu", "n * 3", "n * 5");
    let edited = through("compile -o k.cubin");
    assert_eq!(edited["build"]["comparison"], "differs");
    assert_has(text(&edited["build"], "message"), &["by_tiles"]);

    let without_flag = command.replace("--enable-tile", "");
    project.edit("k.cu", "by_tiles<<<1, 1>>>(nullptr, 1);", "");
    let partly = json_through(&project, "compile -o k.cubin", &without_flag);
    assert_eq!(partly["build"]["comparison"], "unknown");

    project.edit("k.cu", "__global__ void by_threads", "void on_host");
    assert_eq!(codes(&through("compile -o k.cubin")), [""; 0]);
    let only = project.json("functions k.cubin", 0);
    assert_eq!(functions(&only), ["sass by_tiles(int*, int)"]);
}

#[test]
fn an_nvcc_without_tileiras_borrows_one_or_says_what_it_left_out() {
    let command = format!(
        "{} {TILE} -arch=sm_90 -c k.cu",
        nvidia_tool("nvcc").display()
    );
    let source = MIXED.replace("by_tiles<<<1, 1>>>(nullptr, 1);", "");
    let borrowing = json_through(with_tools().write("k.cu", &source), "list", &command);
    assert_eq!(entries(&borrowing).len(), 4);
    let lacking = json_through(Project::new().write("k.cu", &source), "list", &command);
    assert_eq!(entries(&lacking), ["ptx sm_90", "sass sm_90"]);
    assert_has(
        &words_of(&lacking, "not-checked"),
        &["Tile code", "setup --tile"],
    );
}

#[test]
fn a_link_says_what_it_does_with_tile_code() {
    let project = with_tools();
    bytecode(&project, "k", MIXED);
    project.write("plain.cu", "__global__ void plain(int *out) { *out = 1; }");
    build(&project, "-arch=sm_90 -dc k.cu plain.cu");
    build(
        &project,
        "-gencode arch=compute_90,code=sm_90 -dc k.cu -o cubins.o",
    );
    build(&project, "-arch=sm_90 -c k.cu -o whole.o");
    for object in ["k.o", "cubins.o"] {
        let result = project.json(&format!("link {object} -o out.cubin"), 0);
        assert_eq!(codes(&result), ["tile-code-left-out"]);
        assert_has(
            &words_of(&result, "tile-code-left-out"),
            &[object, "by_tiles"],
        );
    }
    assert_eq!(
        codes(&project.json("link plain.o -o out.cubin", 0)),
        [""; 0]
    );
    let whole = project.json("link plain.o whole.o -o out.cubin", 0);
    assert_has(&words_of(&whole, "not-relocatable"), &["whole.o"]);
    for file in ["k.bc", "k.fatbin"] {
        let result = project.json(&format!("link plain.o {file} -o out.cubin"), 1);
        assert_eq!(codes(&result), ["tile-code-left-out"]);
    }

    let flags = "-arch=sm_90 -rdc=true -shared -Xcompiler -fPIC -cudart none --cudadevrt none k.cu";
    let result = json_through(
        &project,
        "link -o out.cubin",
        &format!("{} {flags}", tile_nvcc()),
    );
    assert_eq!(codes(&result), [""; 0]);
    assert_has(&words_of(&result, "tile-code-left-out"), &["by_tiles"]);
}

#[test]
fn the_workbench_shows_it_and_its_sass() {
    let project = with_tools();
    bytecode(&project, "k", TWO_KERNELS);
    let mut terminal = Terminal::start(&project, "k.bc", (130, 30));
    terminal.wait_for("entry @scale(");
    terminal
        .press("4")
        .wait_for("What tileiras makes")
        .wait_for("STG");
    terminal.press("2").wait_for("2 functions");
    terminal.press("/scale\r").wait_for("1 of 2 functions");
    terminal.press("\r").wait_for("subi");
    assert!(!terminal.text().contains("get_global"));
    terminal.press("3").wait_for("STG");
}
