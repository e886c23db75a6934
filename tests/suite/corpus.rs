//! Reading files, against cuobjdump's answers for the sample corpus. None of it needs a toolkit.

use std::fs;

use serde_json::{Map, Value};

use crate::support::{Project, assert_has, codes, fixture, items, text, words_of};

pub fn expectations() -> Map<String, Value> {
    let expected: Map<String, Value> =
        serde_json::from_slice(&fs::read(fixture("corpus/expected.json")).unwrap()).unwrap();
    assert_eq!(expected.len(), 60);
    expected
}

fn entries(result: &Value) -> &[Value] {
    items(&result["files"][0], "entries")
}

#[test]
fn every_file_lists_as_cuobjdump_sees_it() {
    let project = Project::without_toolkit();
    for (name, expected) in expectations() {
        let result = project.json(
            &format!("list '{}'", fixture("corpus").join(&name).display()),
            0,
        );
        let wanted = [
            items(&expected, "entries"),
            items(&expected, "other_entries"),
        ]
        .concat();
        assert_eq!(entries(&result).len(), wanted.len(), "{name}");
        for (found, wanted) in entries(&result).iter().zip(&wanted) {
            assert_eq!(
                text(found, "kind"),
                text(wanted, "kind").replace(' ', ""),
                "{name}"
            );
            assert_eq!(found["debug"], wanted["debug"] == true, "{name}");
            for field in ["arch", "member", "identifier"] {
                // For a bare cubin of 12.9, cuobjdump leaves out the family.
                let is_family = field == "arch" && name.ends_with("sm_100f.cubin");
                let wanted = if is_family {
                    &"sm_100f".into()
                } else {
                    &wanted[field]
                };
                assert_eq!(found[field], *wanted, "{field} of {name}");
            }
            if let Some(relocatable) = wanted.get("relocatable").or(wanted.get("relocatable_ptx")) {
                assert_eq!(found["relocatable"], *relocatable, "{name}");
            }
        }
    }
}

#[test]
fn an_entry_has_its_sizes_codec_version_options_and_stage() {
    let project = Project::without_toolkit();
    project.copy("corpus/13.4");
    let cubin_size = project.read("kernels.sm_90.cubin").len();
    for (file, codec) in [("none", "none"), ("lz4", "lz4"), ("zstd", "zstd")] {
        let result = project.json(&format!("list {file}.fatbin"), 0);
        let [sass, ptx] = entries(&result) else {
            panic!("{result}")
        };
        assert_eq!(
            (&sass["size"], text(sass, "compression")),
            (&cubin_size.into(), codec)
        );
        assert_eq!(sass["stored_size"] == sass["size"], codec == "none");
        assert_eq!(
            (&sass["relocatable"], text(ptx, "version")),
            (&false.into(), "9.4")
        );
    }
    let result = project.json("list callee.all.fatbin", 0);
    assert_has(text(&entries(&result)[0], "options"), &["-ftz=0"]);
    assert!(
        entries(&result)
            .iter()
            .all(|entry| entry["relocatable"] == true)
    );
}

#[test]
fn filters_select_by_architecture_and_kind() {
    let project = Project::without_toolkit();
    project.copy("corpus/13.4");
    let count = |filter| entries(&project.json(&format!("list multi.fatbin {filter}"), 0)).len();
    assert_eq!(
        [
            "--kind ptx",
            "--arch sm_90",
            "--arch 100f --kind sass",
            "--arch sm_80"
        ]
        .map(count),
        [2, 2, 1, 0]
    );
}

#[test]
fn files_are_known_by_content_whatever_their_name() {
    let project = Project::without_toolkit();
    project.copy("corpus/13.4");
    let kinds = [
        ("multi.fatbin", "fatbin"),
        ("kernels.ptx", "ptx"),
        ("callee.ltoir", "ltoir"),
        ("kernels.sm_90.cubin", "cubin"),
        ("kernels.o", "object"),
        ("libboth.so", "shared-library"),
        ("librdc.a", "archive"),
        ("libthin.a", "thin-archive"),
    ];
    for (name, kind) in kinds {
        project.write("déjà vu", project.read(name));
        assert_eq!(project.json("list 'déjà vu'", 0)["files"][0]["kind"], kind);
    }
    project.write("kernel", "\u{feff}// é\r\n__global__ void k() {}\r\n");
    assert_eq!(project.json("list kernel", 0)["files"][0]["kind"], "source");
}

#[test]
fn an_unknown_entry_kind_is_listed() {
    let project = Project::without_toolkit();
    let mut bytes = fs::read(fixture("corpus/13.4/default.fatbin")).unwrap();
    bytes[16] = 0x20;
    let result = project.write("odd", bytes).json("list odd", 0);
    let kinds: Vec<_> = entries(&result)
        .iter()
        .map(|entry| text(entry, "kind"))
        .collect();
    assert_eq!(kinds, ["unknown", "ptx"]);
}

#[test]
fn a_cut_file_is_never_reported_as_whole() {
    let project = Project::without_toolkit();
    project.copy("corpus/13.4");
    for name in [
        "multi.fatbin",
        "kernels.sm_90.cubin",
        "callee.rdc.o",
        "librdc.a",
        "libboth.so",
        "caller.rdc.ptx",
    ] {
        let bytes = project.read(name);
        for length in [0, 3, 40, bytes.len() / 2, bytes.len() - 9] {
            let result = project.write("cut", &bytes[..length]).json("list cut", 1);
            // Three slashes of a PTX comment are no kind of file yet.
            let expected = if name.ends_with("ptx") && length == 3 {
                "unknown-file-type"
            } else {
                "incomplete-file"
            };
            assert_eq!(codes(&result), [expected], "{name} at {length}");
        }
    }
}

#[test]
fn a_damaged_entry_leaves_its_neighbours_listed() {
    let project = Project::without_toolkit();
    project.copy("corpus/13.4");
    let offset = entries(&project.json("list multi.fatbin", 0))[2]["offset"]
        .as_u64()
        .unwrap() as usize;
    let mut bytes = project.read("multi.fatbin");
    bytes[offset..offset + 16].fill(0xFF);
    let result = project
        .write("hurt.fatbin", bytes)
        .json("list hurt.fatbin", 1);
    assert_eq!(entries(&result).len(), 5);
    assert_has(
        &words_of(&result, "damaged-file"),
        &["hurt.fatbin", &format!("{offset:#x}")],
    );
}

#[test]
fn wrong_inputs_are_named_and_the_rest_still_listed() {
    let project = Project::without_toolkit();
    project
        .copy("corpus/12.1")
        .write("notes.txt", "hello\n")
        .write("x.bc", b"BC\xC0\xDE....");
    let result = project.json("list absent.o notes.txt kernels.o x.bc", 1);
    assert_eq!(items(&result, "files").len(), 1);
    assert_has(
        &words_of(&result, "unreadable-file"),
        &["absent.o does not exist"],
    );
    assert_has(
        &words_of(&result, "unknown-file-type"),
        &["notes.txt", "LLVM bitcode"],
    );
    project.run("list").assert_status(2);
}
