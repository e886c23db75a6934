//! `diff` of real compiler output: single functions, whole libraries, and in the workbench.

use serde_json::{Value, json};

use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::{Project, assert_has, codes, fixture, items, text};

fn build(project: &Project, source: &str, flags: &str) {
    project
        .write("k.cu", source)
        .nvidia("nvcc", &format!("{flags} k.cu"));
}

fn kernel(name: &str, body: &str) -> String {
    format!("extern \"C\" __global__ void {name}(float *p, float x, float y, int n) {{ {body} }}\n")
}

/// Each function as `member arch name status`.
fn rows(result: &Value) -> Vec<String> {
    let row = |row: &Value| {
        let member = row["member"].as_str().unwrap_or("-");
        format!(
            "{member} {} {} {}",
            text(row, "arch"),
            text(row, "name"),
            text(row, "status")
        )
    };
    let mut rows = Vec::from_iter(items(result, "functions").iter().map(row));
    rows.sort();
    rows
}

#[test]
fn each_kind_of_edit_is_a_change_and_a_comment_is_none() {
    let looping = "for (int i = 0; i < n; i++) { if (p[i] < x) JUMP; p[i] = y; __syncwarp(); }";
    let edits = [
        ("p[0] = x * x - y;", "p[0] = y * y - x;"),
        ("if (n > 3) p[0] = x;", "if (n <= 3) p[0] = x;"),
        (
            &*looping.replace("JUMP", "continue"),
            &*looping.replace("JUMP", "break"),
        ),
        (
            "static __constant__ float t[4] = {1, 2, 3, 4}; p[0] = t[n];",
            "static __constant__ float t[4] = {1, 2, 3, 5}; p[0] = t[n];",
        ),
        ("printf(\"one\");", "printf(\"two\");"),
    ];
    let project = Project::new();
    for (old, new) in edits {
        let versions = [
            ("old", old),
            ("new", new),
            ("again", &format!("/* said */\n{old}")),
        ];
        for (name, body) in versions {
            let source = format!("#include <stdio.h>\n{}", kernel("k", body));
            build(
                &project,
                &source,
                &format!("-arch=sm_90 -lineinfo -fatbin -o {name}.fatbin"),
            );
        }
        for form in ["--sass", "--ptx"] {
            let against =
                |other| rows(&project.json(&format!("diff old.fatbin {other}.fatbin {form}"), 0));
            assert_eq!(against("new"), ["- sm_90 k changed"], "{new} {form}");
            assert_eq!(against("again"), ["- sm_90 k same"], "{old} {form}");
        }
    }
}

/// Two archives with namesakes in two members, of which one changes on one architecture.
fn libraries() -> Project {
    let project = Project::new();
    let both = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90";
    let first = kernel("k", "p[0] = x;");
    let second = kernel(
        "k",
        "\n#if __CUDA_ARCH__ == 800\ny *= FACTOR;\n#endif\np[0] = y;",
    );
    for (name, factor, extra, more) in [("old", 3, "gone", "75"), ("new", 5, "fresh", "100")] {
        let more = format!("-gencode arch=compute_{more},code=sm_{more}");
        build(
            &project,
            &(first.clone() + &kernel(extra, &format!("p[n] = {factor};"))),
            &format!("{both} {more} -c -o a.o"),
        );
        build(
            &project,
            &second,
            &format!("{both} -DFACTOR={factor} -c -o b.o"),
        );
        let order = if name == "old" { "a.o b.o" } else { "b.o a.o" };
        project.nvidia("nvcc", &format!("-lib {order} -o {name}.a"));
    }
    project
}

#[test]
fn libraries_pair_by_member_name_and_architecture() {
    let project = libraries();
    let result = project.json("diff old.a new.a", 0);
    let mut differing = rows(&result);
    differing.retain(|row| !row.ends_with("same"));
    let expected = [
        "a.o sm_80 fresh added",
        "a.o sm_80 gone removed",
        "a.o sm_90 fresh added",
        "a.o sm_90 gone removed",
        "b.o sm_80 k changed",
    ];
    assert_eq!(differing, expected);
    assert_eq!(result["summary"]["identical"], 3);
    assert_eq!(
        result["only_old"],
        json!([{"kind": "sass", "arch": "sm_75"}])
    );
    assert_eq!(
        result["only_new"],
        json!([{"kind": "sass", "arch": "sm_100"}])
    );
    assert_eq!(
        codes(&project.json("diff old.a new.a --arch sm_75", 1)),
        ["no-match"]
    );

    for (name, version) in [("old", "1.0"), ("new", "1.1")] {
        let mut wheel = zip::ZipWriter::new(
            std::fs::File::create(project.path(&format!("{name}.whl"))).unwrap(),
        );
        wheel
            .start_file(
                format!("kernels-{version}.data/k.a"),
                zip::write::SimpleFileOptions::default(),
            )
            .unwrap();
        std::io::Write::write_all(&mut wheel, &project.read(&format!("{name}.a"))).unwrap();
        wheel.finish().unwrap();
    }
    assert_eq!(
        project.json("diff old.whl new.whl", 0)["summary"],
        result["summary"]
    );
}

#[test]
fn new_spills_come_first_and_equal_those_of_ptxas() {
    let project = Project::new();
    let spilling = std::fs::read_to_string(fixture("code/spills.cu")).unwrap();
    let spilling = regex::Regex::new(r"__launch_bounds__\([^)]*\)")
        .unwrap()
        .replace_all(&spilling, "");
    project.write(
        "k.cu",
        format!("{}{spilling}", kernel("small", "p[0] = x * FACTOR;")),
    );
    project.nvidia("nvcc", "-cubin -arch=sm_90 -DFACTOR=3 k.cu -o old.cubin");
    let log = project
        .nvidia(
            "nvcc",
            "-cubin -arch=sm_90 -DFACTOR=5 -maxrregcount=32 -Xptxas=-v k.cu -o new.cubin",
        )
        .stderr;

    let result = project.json("diff old.cubin new.cubin", 0);
    let worst = items(&result, "functions")
        .iter()
        .max_by_key(|row| row["new"]["spill_stores"].as_u64())
        .unwrap();
    let (stores, loads) = (&worst["new"]["spill_stores"], &worst["new"]["spill_loads"]);
    assert!(stores.as_u64() > worst["old"]["spill_stores"].as_u64());
    assert_has(
        &log,
        &[&format!(
            " {stores} bytes spill stores, {loads} bytes spill loads"
        )],
    );
    let report = project.run("diff old.cubin new.cubin").stdout;
    assert_has(&report, &["NEW SPILL"]);
    assert!(
        report.find("tile").unwrap() < report.find("small").unwrap(),
        "{report}"
    );
}

#[test]
fn the_workbench_walks_a_comparison_and_follows_its_files() {
    let project = libraries();
    let mut terminal = Terminal::start(&project, "diff old.a new.a --open", (130, 34));
    terminal.wait_for("1 changed").press("\r").wait_for("FMUL");
    terminal.press("n").wait_while("FMUL").wait_for("fresh");
    terminal.press(ESCAPE).wait_for("1 changed");
    project.write("new.a", project.read("old.a"));
    terminal.wait_while("1 changed").wait_for("identical");
}
