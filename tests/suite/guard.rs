//! `snapshot`, and `diff --fail-on` and `--markdown`.

use serde_json::Value;

use crate::support::{Project, assert_has, codes, items, made_up, words_of};

const BOTH: &str =
    "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]";
const PRIVATE: &str = "namespace { __constant__ float table[2] = {3, 4};
__global__ void hidden(float *p) { *p = table[threadIdx.x]; } }
void launch() { hidden<<<1, 1>>>(nullptr); }\n";

fn guarded() -> Project {
    let project = Project::new();
    project.copy("code").write("private.cu", PRIVATE);
    build(&project, "");
    project.json("snapshot k.a -o k.snapshot", 0);
    project
}

fn build(project: &Project, flags: &str) {
    project.nvidia(
        "nvcc",
        &format!("{BOTH} {flags} -lib spills.cu private.cu -o k.a"),
    );
}

fn broken(result: &Value) -> Vec<&str> {
    let rules = items(result, "rules")
        .iter()
        .filter(|rule| rule["breaches"] != 0);
    rules.map(|rule| rule["rule"].as_str().unwrap()).collect()
}

#[test]
fn a_rebuild_with_other_comments_gives_the_same_snapshot() {
    let project = guarded();
    project.edit("spills.cu", "extern", "// Moved.\n\nextern");
    project.edit("private.cu", "namespace", "// Moved.\n\nnamespace");
    build(&project, "");
    project.json("diff k.snapshot k.a --fail-on change", 0);
    project.json("snapshot k.a -o again", 0);
    assert_eq!(project.read("again"), project.read("k.snapshot"));
    let converted = String::from_utf8(project.read("again"))
        .unwrap()
        .replace('\n', "\r\n");
    project
        .write("as saved é", format!("\u{feff}{converted}"))
        .json("diff 'as saved é' k.a --fail-on change", 0);
}

#[test]
fn each_rule_breaks_only_for_its_own_figure() {
    let project = guarded();
    project.write("old.a", project.read("k.a"));
    let rules = "--fail-on change,added,removed,registers,registers+200,spills,shared,size+900%,'registers>40'";
    let verdicts = |status| {
        let [stored, binary] = ["k.snapshot", "old.a"]
            .map(|old| project.json(&format!("diff {old} k.a {rules}"), status));
        assert_eq!(broken(&stored), broken(&binary));
        broken(&stored).join(" ")
    };
    assert_eq!(verdicts(0), "");
    project.edit("private.cu", "{3, 4}", "{3, 5}");
    build(&project, "");
    assert_eq!(verdicts(1), "change");
    project.edit("spills.cu", "(1024, 2)", "(256, 1)");
    build(&project, "");
    assert_eq!(verdicts(1), "change registers registers>40");
    let reversed = project.json("diff k.a k.snapshot --fail-on spills", 1);
    assert_has(
        &words_of(&reversed, "rule-broken"),
        &["tile for sm_90", "0 → 352"],
    );
    project.nvidia("nvcc", "-arch=sm_90 -lib spills.cu private.cu -o k.a");
    assert_has(
        &words_of(
            &project.json("diff k.snapshot k.a --fail-on removed", 1),
            "rule-broken",
        ),
        &["sm_80"],
    );
    assert_has(
        &project
            .run("diff old.a k.a --fail-on speed")
            .assert_status(2)
            .stderr,
        &["registers"],
    );
}

#[test]
fn a_damaged_or_newer_snapshot_never_passes() {
    let project = guarded();
    let whole = String::from_utf8(project.read("k.snapshot")).unwrap();
    let last_line = whole.trim_end().rfind('\n').unwrap();
    let damaged = [
        whole[..9].to_owned(),
        whole[..whole.len() / 2].to_owned(),
        whole[..=last_line].to_owned(),
        whole.replace("\t352\t", "\t999\t"),
        format!("<<<<<<< HEAD\n{whole}=======\n{whole}>>>>>>> main\n"),
        whole.replace("snapshot 1", "snapshot 2"),
    ];
    for text in damaged {
        let result = project
            .write("bad", &text)
            .json("diff bad k.a --fail-on change", 1);
        assert_eq!(codes(&result), ["invalid-snapshot"], "{text}");
        assert_eq!(
            words_of(&result, "invalid-snapshot").contains("newer"),
            text.contains("snapshot 2")
        );
    }
    project
        .write("bad", "")
        .json("diff bad k.a --fail-on change", 1);
    assert_eq!(
        codes(&project.json("snapshot k.a -o k.a", 2)),
        ["cannot-write"]
    );
}

#[test]
fn a_snapshot_of_version_1_still_matches_its_binary() {
    let project = Project::without_toolkit();
    project.copy("stored");
    let result = project.json(
        "diff snapshot-v1.snapshot snapshot-v1.fatbin --fail-on change",
        0,
    );
    assert_eq!(result["summary"]["same"], items(&result, "functions").len());
    assert!(
        items(&result, "functions")
            .iter()
            .any(|row| row["old"]["spill_stores"] == 352)
    );
}

#[test]
fn names_stay_text_in_a_comment() {
    let project = Project::without_toolkit();
    let member = "x` | <img src=x> @all [a](b)\n# y.ptx";
    for (name, additions) in [("old.a", 1), ("new.a", 2)] {
        let ptx = made_up::ptx(["k".to_owned()], additions);
        let fatbin = made_up::fatbin(&made_up::entry(ptx.as_bytes(), None));
        project.write(name, made_up::archive(&[(member, &fatbin)]));
    }
    let comment = project
        .run("diff old.a new.a --markdown --fail-on change")
        .assert_status(1)
        .stdout;
    assert_has(&comment, &["**is broken**", "```diff", "+ add.u32"]);
    let mentions = Vec::from_iter(comment.lines().filter(|line| line.contains("<img")));
    assert!(
        !mentions.is_empty() && !comment.contains("\n# y"),
        "{comment}"
    );
    for line in mentions {
        assert!(
            line.split("``").nth(1).unwrap().contains("[a](b)"),
            "{line}"
        );
    }
}
