//! `functions`, `show`, `size`, `compat` and `extract`, and the places where code hides.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;

use serde_json::Value;

use crate::corpus::expectations;
use crate::support::*;

fn corpus(project: Project) -> Project {
    project.copy("corpus/13.4");
    project
}

fn column<'a>(rows: &'a [Value], field: &str) -> Vec<&'a str> {
    rows.iter().map(|row| text(row, field)).collect()
}

fn zip(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        writer
            .start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn write_wheel(project: &Project) {
    let members = [
        ("pkg/__init__.py", b"# __global__\n".to_vec()),
        ("../../escape/\x1b[2Jlibboth.so", project.read("libboth.so")),
        ("pkg/lib/librdc.a", project.read("librdc.a")),
    ];
    project.write("pkg.whl", zip(&members));
}

#[test]
fn resources_and_undefined_symbols_equal_cuobjdumps() {
    let project = Project::without_toolkit();
    for (name, expected) in expectations() {
        let path = fixture("corpus").join(&name);
        let result = project.json(&format!("functions '{}' --variables", path.display()), 0);
        for (number, entry) in (1..)
            .zip(items(&expected, "entries"))
            .filter(|(_, entry)| entry["kind"] == "sass")
        {
            let of_entry = |field| {
                items(&result, field)
                    .iter()
                    .filter(move |row| row["entry"] == number)
            };
            assert_eq!(
                of_entry("functions").count(),
                items(entry, "functions").len(),
                "{name}"
            );
            for wanted in items(entry, "functions") {
                let found = of_entry("functions")
                    .find(|found| found["name"] == wanted["name"])
                    .expect(&name);
                for (ours, theirs) in [
                    ("kernel", "kernel"),
                    ("stack", "stack"),
                    ("shared", "shared"),
                    ("constant", "constant0"),
                ] {
                    assert_eq!(found[ours], wanted[theirs], "{ours} in {name}");
                }
                assert_eq!(found["linkage"] == "weak", wanted["weak"] == true, "{name}");
                // From sm_90 on, cuobjdump prints 0 for a device function's registers.
                let is_true_figure =
                    wanted["registers"] == 0 && found["registers"].as_u64() > Some(0);
                assert!(
                    is_true_figure || found["registers"] == wanted["registers"],
                    "{name}: {found}"
                );
            }
            let undefined: BTreeSet<_> = of_entry("variables")
                .filter(|row| row["defined"] == false)
                .map(|row| text(row, "name"))
                .collect();
            assert_eq!(
                undefined,
                items(entry, "undefined")
                    .iter()
                    .filter_map(Value::as_str)
                    .collect(),
                "{name}"
            );
        }
    }
}

#[test]
fn functions_are_filtered_and_sorted() {
    let project = corpus(Project::without_toolkit());
    let rows = |arguments| {
        items(
            &project.json(&format!("functions {arguments}"), 0),
            "functions",
        )
        .to_vec()
    };
    assert_eq!(
        column(
            &rows("multi.fatbin --match 'CHAR pick<32' --arch 90"),
            "kind"
        ),
        ["sass", "ptx"]
    );
    assert_eq!(
        column(&rows("multi.fatbin --match 'ILi32E sm_75'"), "demangled"),
        ["pick<32>(int const*, int*, char)"]
    );
    assert_eq!(
        rows("multi.fatbin --sort shared")[0]["name"],
        "_Z7reversePf"
    );
    let in_ptx = &rows("kernels.ptx --match reverse")[0];
    assert!(in_ptx["max_threads"] == 128 && in_ptx["registers"].is_null());
    let unlisted = project.json("functions callee.ltoir --toolkit none", 0);
    assert_has(&words_of(&unlisted, "opaque-entries"), &["nvJitLink"]);
    insta::assert_snapshot!(project.run("functions libmixed.a").stdout);
}

#[test]
fn code_is_found_in_windows_files_wheels_folders_and_bare_frames() {
    let project = corpus(Project::new());
    project.copy("windows");
    let entries = |file| {
        items(
            &project.json(&format!("list {file}"), 0)["files"][0],
            "entries",
        )
        .to_vec()
    };
    let sections: BTreeSet<String> = column(&entries("kernels.dll"), "section")
        .into_iter()
        .map(Into::into)
        .collect();
    assert_eq!((entries("kernels.dll").len(), sections.len()), (8, 2));
    assert_eq!(
        entries("both.lib")[0]["member"],
        "caller-with-a-long-name.obj"
    );
    assert_has(
        text(&project.json("link both.lib", 0), "ptx"),
        &[".entry apply"],
    );

    write_wheel(&project);
    let in_wheel = entries("pkg.whl");
    assert_eq!(
        (in_wheel.len(), text(&in_wheel[10], "member")),
        (11, "pkg/lib/librdc.a(callee.rdc.o)")
    );
    assert_eq!(
        in_wheel
            .iter()
            .filter(|entry| entry["relocatable_copy"] == true)
            .count(),
        4
    );

    project
        .write("tree/notes.txt", "x")
        .write("tree/a/b/one.so", project.read("libboth.so"));
    project.write("tree/host", fs::read("/bin/true").unwrap());
    std::os::unix::fs::symlink("one.so", project.path("tree/a/b/one.so.1")).unwrap();
    assert_eq!(
        column(items(&project.json("list tree", 0), "files"), "path"),
        ["tree/a/b/one.so"]
    );

    let frame = zstd::bulk::compress(&project.read("kernels.sm_90a.cubin"), 3).unwrap();
    project.write(
        "blob",
        [&b"junk\x28\xb5\x2f\xfd"[..], &frame, b"junk"].concat(),
    );
    Run::of(&mut project.command_of("objcopy", "--add-section .weights=blob rodata.o bare.o"))
        .assert_status(0);
    let bare = entries("bare.o").pop().unwrap();
    assert_eq!(
        (text(&bare, "arch"), &bare["in_fatbin"]),
        ("sm_90a", &false.into())
    );
    assert_eq!(
        items(&project.json("functions bare.o --arch 90a", 0), "functions").len(),
        3
    );
}

#[test]
fn a_corrupt_payload_is_reported_and_its_neighbours_are_read() {
    let project = corpus(Project::without_toolkit());
    let offset = project.json("list multi.fatbin", 0)["files"][0]["entries"][1]["offset"]
        .as_u64()
        .unwrap() as usize;
    let mut bytes = project.read("multi.fatbin");
    bytes[offset + 200..offset + 400].fill(0xAA);
    project.write("hurt", bytes);
    for command in [
        "functions hurt",
        "size hurt",
        "compat hurt --arch 75",
        "extract hurt -o out",
    ] {
        assert_has(
            &words_of(&project.json(command, 1), "damaged-file"),
            &["hurt", &format!("{offset:#x}")],
        );
    }
    assert_eq!(fs::read_dir(project.path("out")).unwrap().count(), 5);
}

#[test]
fn show_prints_one_function_by_any_of_its_names() {
    let project = corpus(Project::new());
    for name in [
        "_Z4pickILi32EEvPKiPic",
        "pick",
        "pick<32>",
        "pick<32>(int const*,int*, char)",
        "PICK char",
    ] {
        let ptx = project
            .run(&format!("show multi.fatbin --ptx --function '{name}'"))
            .assert_status(0)
            .stdout;
        assert!(
            ptx.contains(".entry _Z4pick") && !ptx.contains("saxpy"),
            "{name}"
        );
    }
    let sass = project
        .run("show multi.fatbin --function saxpy --arch sm_75")
        .assert_status(0)
        .stdout;
    assert!(
        sass.contains("FFMA") && sass.contains("sm_75") && !sass.contains("reverse"),
        "{sass}"
    );
    assert_has(
        &words_of(&project.json("show multi.fatbin -f e", 2), "ambiguous-name"),
        &["pick<32>", "reverse(float*)"],
    );
    assert_has(
        &words_of(&project.json("show multi.fatbin -f nope", 1), "no-match"),
        &["nope"],
    );
    assert_has(
        &project
            .run("show callee.lto.fatbin")
            .assert_status(0)
            .stdout,
        &[".func", "_Z5scalefi"],
    );
    assert_has(
        &project
            .run("show default.fatbin --toolkit none")
            .assert_status(0)
            .stdout,
        &[".entry saxpy"],
    );

    project.write(
        "old",
        fs::read(fixture("corpus/12.1/kernels.sm_52.cubin")).unwrap(),
    );
    assert_has(
        &words_of(&project.json("show old", 2), "missing-tool"),
        &["sm_52", "CUDA 12"],
    );
}

#[test]
fn every_grouping_of_sizes_adds_up_to_the_file() {
    let project = corpus(Project::without_toolkit());
    project.copy("windows");
    write_wheel(&project);
    for name in [
        "concat.fatbin",
        "libboth.so",
        "libmixed.a",
        "kernels.ptx",
        "callee.ltoir",
        "kernels.dll",
        "pkg.whl",
        "empty.fatbin",
    ] {
        let result = project.json(
            &format!("size {name} --top 2 --by arch,kind,member,family,function,entry,section"),
            0,
        );
        let groupings = result["files"][0]["by"].as_object().unwrap();
        assert_eq!(groupings.len(), 7);
        for (axis, parts) in groupings {
            let sum: u64 = parts
                .as_array()
                .unwrap()
                .iter()
                .map(|part| part["stored"].as_u64().unwrap())
                .sum();
            assert_eq!(sum, project.read(name).len() as u64, "{name} by {axis}");
        }
    }
    project.write(
        "twice",
        [project.read("zstd.fatbin"), project.read("zstd.fatbin")].concat(),
    );
    assert_eq!(
        project.json("size twice", 0)["files"][0]["identical"][0]["entries"],
        serde_json::json!([1, 3])
    );
    insta::assert_snapshot!(project.run("size twice --by kind,family").stdout);
}

#[test]
fn compat_follows_the_suffix_rules() {
    let project = corpus(Project::new());
    let cases = [
        ("multi.fatbin", "sm_75", "sass", "sm_75"),
        ("multi.fatbin", "sm_80", "none", ""),
        ("multi.fatbin", "sm_90", "sass", "sm_90a"),
        ("multi.fatbin", "sm_103", "sass", "sm_100f"),
        ("multi.fatbin", "sm_110", "none", ""),
        ("multi.fatbin", "sm_121", "sass", "sm_120"),
        ("concat.fatbin", "sm_89", "sass", "sm_86"),
        ("concat.fatbin", "sm_100", "jit", "sm_80"),
        ("default.fatbin", "sm_89", "none", ""),
    ];
    for (file, gpu, status, from) in cases {
        let result = project.json(
            &format!("compat {file} --arch {gpu}"),
            i32::from(status == "none"),
        );
        assert_eq!(
            column(items(&result, "kernels"), "status"),
            [status; 3],
            "{file} on {gpu}"
        );
        assert_eq!(
            column(items(&result, "kernels"), "arch"),
            [from; 3],
            "{file} on {gpu}"
        );
    }
    // The driver links a library's relocatable copies at load, if nothing else fits.
    let library = project.json("compat libboth.so --arch sm_120", 0);
    let apply = items(&library, "kernels")
        .iter()
        .find(|kernel| kernel["name"] == "apply")
        .unwrap();
    assert_eq!(
        (&apply["linked_at_load"], text(apply, "needs_cuda")),
        (&true.into(), "13.4")
    );
}

#[test]
fn extracted_files_equal_cuobjdumps_and_lto_ir_links() {
    let project = corpus(Project::new());
    for name in [
        "lz4.fatbin",
        "none.fatbin",
        "concat.fatbin",
        "libmixed.a",
        "callee.all.fatbin",
    ] {
        let written = project.json(&format!("extract {name} -o ours --kind sass --kind ptx"), 0);
        project.nvidia("cuobjdump", &format!("-xelf all {name}"));
        project.nvidia("cuobjdump", &format!("-xptx all {name}"));
        for path in column(items(&written, "extracted"), "path") {
            assert!(
                project.read(path) == project.read(&path["ours/".len()..]),
                "{path}"
            );
        }
    }
    project.json("extract concat-lto.fatbin --kind ltoir --arch 90 -o lto", 0);
    assert_eq!(
        project.json("link caller.ltoir lto/concat-lto.2.sm_90.ltoir.fatbin", 0)["lto"],
        true
    );
    project.json("extract multi.fatbin --arch 80 -o none", 1);
}

#[test]
fn names_from_a_file_stay_inside_the_folder_and_off_the_terminal() {
    let project = corpus(Project::without_toolkit());
    write_wheel(&project);
    let written = project.json("extract pkg.whl -o deep/out", 0);
    assert_eq!(
        fs::read_dir(project.path("deep/out")).unwrap().count(),
        items(&written, "extracted").len()
    );
    for command in [
        "list pkg.whl",
        "functions pkg.whl",
        "size pkg.whl",
        "compat pkg.whl --arch 80",
    ] {
        let run = project.run(command);
        assert!(
            run.stdout.contains("libboth.so") && !(run.stdout + &run.stderr).contains('\x1b'),
            "{command}"
        );
    }
}
