//! Indices and disassembly in the cache: never an old answer, and never a failure.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

/// With a file that is large enough for its index to be kept.
fn project() -> Project {
    let project = Project::without_toolkit();
    let padding = "// padding, so that reading it again takes a while\n".repeat(400_000);
    project.write("big.ptx", format!(".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry old()\n{{\nret;\n}}\n{padding}"));
    project
}

fn name(project: &Project) -> Value {
    project.json("functions big.ptx", 0)["functions"][0]["name"].clone()
}

fn entries(project: &Project) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(project.path("../home/.cache"))
        .into_iter()
        .flatten();
    files
        .filter(|file| file.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .collect()
}

#[test]
fn a_change_that_keeps_the_size_and_the_time_is_seen() {
    let project = project();
    let before = project.json("functions big.ptx", 0);
    assert_eq!(
        (
            entries(&project).len(),
            project.json("functions big.ptx", 0)
        ),
        (1, before)
    );
    let file = fs::File::options()
        .write(true)
        .open(project.path("big.ptx"))
        .unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    let at = memchr::memmem::find(&project.read("big.ptx"), b"old").unwrap();
    file.write_all_at(b"new", at as u64)
        .and_then(|()| file.set_modified(modified))
        .unwrap();
    assert_eq!(name(&project), "new");
}

/// The second write to a page of a mapping changes none of the file's times.
#[test]
fn a_change_through_a_mapping_is_seen() {
    let project = project();
    project.write(
        "edit.py",
        r#"import mmap, subprocess, sys
file = open("big.ptx", "r+b")
view = mmap.mmap(file.fileno(), 0)
at = view.find(b"old")
for name in b"one", b"two":
    view[at:at + 3] = name
    subprocess.run([sys.argv[1], "functions", "big.ptx"])
"#,
    );
    let listings = Run::of(project.command_of("python3", "edit.py").arg(PROGRAM)).stdout;
    assert_has(&listings, &[" one\n", " two\n"]);
}

#[test]
fn a_damaged_or_unusable_cache_only_costs_time() {
    let project = project();
    name(&project);
    let [entry] = &entries(&project)[..] else {
        panic!("there should be one entry")
    };
    let sound = fs::read(entry).unwrap();
    let altered = String::from_utf8_lossy(&sound).replace("old", "bad");
    for damaged in [&sound[..sound.len() / 2], &[], altered.as_bytes()] {
        fs::write(entry, damaged).unwrap();
        assert_eq!(name(&project), "old");
    }
    fs::remove_file(entry).unwrap();
    Run::of(project.command_of("mkfifo", "").arg(entry)).assert_status(0);
    assert_eq!(name(&project), "old");
    fs::remove_dir_all(project.path("../home/.cache")).unwrap();
    project.write("../home/.cache", "no folder");
    assert_eq!(name(&project), "old");
}

#[test]
fn its_size_is_shown_and_it_is_cleared() {
    let project = project();
    name(&project);
    let size = entries(&project)[0].metadata().unwrap().len();
    assert_eq!(project.run("doctor --json").json()["cache"]["size"], size);
    assert_eq!(project.json("cache --clear", 0)["cache"]["size"], 0);
    assert!(entries(&project).is_empty());
}

#[test]
fn sass_is_the_same_from_the_cache() {
    let project = Project::new();
    project.copy("corpus/13.4");
    let show = || {
        project
            .run("show kernels.sm_90.cubin -f saxpy")
            .assert_status(0)
            .stdout
    };
    let first = show();
    assert_eq!((entries(&project).len(), show()), (1, first));
}
