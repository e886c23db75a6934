//! The link cases in `tests/fixtures/cases`, whose README describes the format.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::*;

fn strings<'a>(value: &'a Value, field: &str) -> Vec<&'a str> {
    items(value, field)
        .iter()
        .filter_map(Value::as_str)
        .collect()
}

fn all_cases() -> Vec<(String, Value)> {
    let folders = fs::read_dir(fixture("cases"))
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_dir());
    let read = |folder: fs::DirEntry| {
        let case =
            serde_json::from_slice(&fs::read(folder.path().join("case.json")).unwrap()).unwrap();
        (folder.file_name().into_string().unwrap(), case)
    };
    folders.map(read).collect()
}

/// The forms in which a case runs on this linker.
fn variants(case: &Value, linker: &str) -> Vec<Value> {
    let mut variants = Vec::new();
    let is_prebuilt = case.get("made_with").is_some();
    let runs_as_it_is = match case["linker"].as_str() {
        Some(only) => only == linker,
        None if is_prebuilt => linker == NEWEST,
        None => case["needs_nvcc"] != true || linker != "12.4",
    };
    variants.extend(runs_as_it_is.then(|| case.clone()));
    if case["as_sources"] == true {
        let as_source = |word: &str| match strings(case, "inputs").contains(&word) {
            true => Path::new(word).with_extension("cu").display().to_string(),
            false => word.to_owned(),
        };
        let [inputs, names] = ["inputs", "must_name"].map(|field| {
            strings(case, field)
                .into_iter()
                .map(as_source)
                .collect::<Vec<_>>()
        });
        variants.push(overlaid(
            case,
            &json!({"inputs": inputs, "must_name": names, "lto": null, "remedy": null}),
        ));
    }
    let with_lto = |variant: Value| match variant["lto"].is_null() {
        true => [true, false]
            .map(|lto| overlaid(&variant, &json!({"lto": lto})))
            .to_vec(),
        false => vec![variant],
    };
    variants.into_iter().flat_map(with_lto).collect()
}

fn overlaid(case: &Value, changes: &Value) -> Value {
    let mut case = case.clone();
    case.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    case
}

fn shell(project: &Project, linker: &str, commands: Vec<&str>) {
    let path = format!(
        "{}:/usr/bin:/bin",
        toolkit(linker).join("nvidia/cu13/bin").display()
    );
    for command in commands {
        Run::of(
            project
                .command_of("sh", "-c")
                .arg(command)
                .env("PATH", &path),
        )
        .assert_status(0);
    }
}

/// What is wrong with fatscope's answer, if anything.
fn judge(project: &Project, case: &Value, linker: &str) -> Option<String> {
    let toolkit = toolkit(case["linker"].as_str().unwrap_or(linker));
    let inputs = strings(case, "inputs")
        .join(" ")
        .replace("$CUDA", toolkit.join("nvidia/cu13").to_str().unwrap());
    let lto = if case["lto"] == true {
        "--lto"
    } else {
        "--no-lto"
    };
    let arguments = format!(
        "link {inputs} --arch {} {lto} {} --json",
        text(case, "arch"),
        text(case, "options")
    );
    let run = Run::of(project.command(&arguments).env("FATSCOPE_TOOLKIT", toolkit));
    let (result, cause) = (run.json(), text(case, "cause"));

    let mut expected = strings(case, "also");
    expected.extend((cause != "none").then_some(cause));
    let mut found = codes(&result);
    expected.sort_unstable();
    found.sort_unstable();
    let is_explained = || {
        let has_help = items(&result, "diagnostics")
            .iter()
            .any(|d| d["code"] == cause && d["help"].is_string());
        let words: String = expected
            .iter()
            .map(|code| words_of(&result, code))
            .collect();
        has_help
            && strings(case, "must_name")
                .iter()
                .all(|name| words.contains(name))
    };
    let verdict_holds =
        result["linked"] == case["links"] && run.status == Some(i32::from(case["links"] != true));
    let alarms = Vec::from_iter(
        items(&result, "diagnostics")
            .iter()
            .filter(|d| d["severity"] != "note")
            .map(Value::to_string),
    );
    let blames_another = strings(case, "must_not_name")
        .iter()
        .any(|name| alarms.iter().any(|alarm| alarm.contains(name)));
    let is_right = verdict_holds
        && !blames_another
        && found == expected
        && (cause == "none" || is_explained());
    (!is_right).then(|| {
        format!(
            "`{arguments}` should give {expected:?}, but gave {}",
            result["diagnostics"]
        )
    })
}

fn run_case(name: &str, case: &Value, linker: &str) -> Option<String> {
    let project = Project::new();
    project.copy(&format!("cases/{name}"));
    shell(&project, linker, strings(case, "build"));
    let follow_help = || {
        let remedy = Some(&case["remedy"]).filter(|remedy| !remedy.is_null())?;
        for edit in items(remedy, "edit") {
            let [file, old, new] = [0, 1, 2].map(|place| edit[place].as_str().unwrap());
            project.edit(file, old, new);
        }
        let rebuild = if remedy["rebuild"] == true {
            strings(case, "made_with")
        } else {
            Vec::new()
        };
        shell(&project, linker, [rebuild, strings(remedy, "run")].concat());
        let healthy = overlaid(case, &json!({"links": true, "cause": "none", "also": []}));
        judge(&project, &overlaid(&healthy, remedy), linker)
            .map(|fault| format!("after the remedy, {fault}"))
    };
    judge(&project, case, linker)
        .or_else(follow_help)
        .map(|fault| format!("{name}: {fault}"))
}

fn check_all(linker: &str, at_least: usize) {
    let cases = all_cases();
    let runs = cases.iter().flat_map(|(name, case)| {
        variants(case, linker)
            .into_iter()
            .map(move |variant| (name, variant))
    });
    let results: Vec<_> = runs
        .map(|(name, variant)| run_case(name, &variant, linker))
        .collect();
    assert!(results.len() >= at_least);
    let faults: Vec<String> = results.into_iter().flatten().collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
}

#[test]
fn every_case_on_nvjitlink_13_5() {
    check_all(NEWEST, 80);
}

#[test]
fn every_case_on_nvjitlink_13_0() {
    check_all("13.0", 50);
}

#[test]
fn every_case_on_nvjitlink_12_4() {
    check_all("12.4", 45);
}

#[test]
fn deny_warnings_fails_a_link_that_is_not_fully_lto() {
    let project = Project::new();
    project.copy("cases/non-lto-input-in-lto-link");
    project
        .run("link step.ltoir damp.ltoir legacy.cubin --deny-warnings -o out.ptx")
        .assert_status(1);
    assert!(!project.path("out.ptx").exists());
    project
        .run("link step.ltoir damp.ltoir legacy.cu --deny-warnings")
        .assert_status(0);
}

#[test]
fn one_key_applies_each_kind_of_fix() {
    let data = data_home();
    let cases = [
        (
            "missing-definition",
            "shade.ltoir gamma.ltoir",
            "link tone.cu",
        ),
        ("missing-cudadevrt", "nested.o", "link libcudadevrt.a"),
        (
            "same-file-twice",
            "solve.fatbin solver.fatbin cached.fatbin",
            "unlink cached.fatbin",
        ),
        (
            "ltoir-with-lto-off",
            "grade.o lift.o --no-lto",
            "turn LTO on",
        ),
        (
            "arch-specific-sm90a",
            "stage.fatbin tile.fatbin --arch sm_90",
            "link for sm_90a",
        ),
        (
            "callback-removed-by-lto",
            "k.cu caller.ptx",
            "set --keep-functions",
        ),
        (
            "ltoir-newer-than-linker",
            "offset.ltoir --toolkit 12.4",
            "use the toolkit in",
        ),
    ];
    toolkit("12.4");
    for (name, arguments, offer) in cases {
        let project = Project::new();
        project.copy(&format!("cases/{name}"));
        let mut terminal = Terminal::start_with(
            &project,
            arguments,
            (140, 36),
            &[("XDG_DATA_HOME", data.to_str().unwrap())],
        );
        terminal
            .wait_for(&format!("press f to {offer}"))
            .press("f")
            .wait_for("✓ linked");
    }
}

#[test]
fn enter_on_a_problem_shows_who_defines_and_uses_its_symbol() {
    let project = Project::new();
    let mut terminal = Terminal::start(
        project.copy("cases/const-in-signature"),
        "rows.o total.o",
        (120, 30),
    );
    terminal
        .wait_for("signature-mismatch")
        .press("\t\t\t\r")
        .wait_for("Unresolved (1)");
    insta::assert_snapshot!("symbols", terminal.snapshot());
}

/// The module is large because its table does not compress.
#[test]
fn a_large_module_is_asked_only_about_the_names_in_question() {
    let project = Project::new();
    let noise = (1..200_000_u64).map(|n| {
        format!(
            "{}ull",
            n.wrapping_mul(0x9E37_79B9_7F4A_7C15)
                .rotate_left(n as u32)
                .wrapping_mul(n)
        )
    });
    let table = noise.collect::<Vec<_>>().join(",");
    project.write("big.cu", format!("static __device__ const unsigned long long t[] = {{{table}}};
        __device__ int unused(int i) {{ return t[i]; }} extern \"C\" __device__ int pick(int i) {{ return i + 1; }}"));
    project.write(
        "k.cu",
        "extern \"C\" __device__ int pick(int, int);\n__global__ void k(int \
         *p) { *p = pick(*p, 2); }",
    );
    let result = project.json("link k.cu big.cu", 1);
    assert_eq!(codes(&result), ["prototype-mismatch"]);
    assert_has(
        &words_of(&result, "unchecked-symbols"),
        &["big.cu", "1 name"],
    );
}

#[test]
fn a_module_is_large_by_its_unpacked_size() {
    let project = Project::new();
    let table = (0..1000)
        .map(|n| format!("{},", n * n * n + 1))
        .collect::<String>()
        .repeat(400);
    project.write(
        "big.cu",
        format!("__device__ long long table[] = {{{table}}};"),
    );
    project.write("k.cu", "__global__ void k(int *p) { *p = 1; }");
    project.nvidia(
        "nvcc",
        "-fatbin -rdc=true -gencode arch=compute_90,code=lto_90 big.cu",
    );
    assert!(project.read("big.fatbin").len() < 1 << 20);
    let result = project.json("link k.cu big.fatbin", 0);
    assert_has(
        &words_of(&result, "unchecked-symbols"),
        &["too large to list"],
    );
}

#[test]
fn a_definition_that_is_switched_off_is_not_blamed() {
    let project = Project::new();
    let source = "#ifdef INLINE\nstatic __device__ int f() { return 1; }\n#endif\n\
                  __device__ int f();\n__global__ void k(int *p) { *p = f(); }";
    assert_eq!(
        codes(&project.write("k.cu", source).json("link k.cu", 1)),
        ["missing-definition"]
    );
}

#[test]
fn a_corrupt_cache_changes_nothing() {
    let project = Project::new();
    project.copy("cases/healthy-lto");
    let link = || project.json("link mesh.cu smooth.ltoir sharpen.fatbin", 0)["ptx"].clone();
    let fresh = link();
    assert_eq!(link(), fresh);
    let entries = walkdir::WalkDir::new(project.path("../home/.cache"))
        .into_iter()
        .flatten();
    let files: Vec<_> = entries
        .filter(|entry| entry.file_type().is_file())
        .collect();
    assert!(files.len() >= 4);
    for file in files {
        let bytes = fs::read(file.path()).unwrap();
        fs::write(file.path(), &bytes[..bytes.len() - 100]).unwrap();
    }
    assert_eq!(link(), fresh);
}
