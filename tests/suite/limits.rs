//! What is within the limits is read and what is past them is refused, both in bounded memory.

use serde_json::Value;

use crate::support::made_up::{archive, entry, fatbin, ptx};
use crate::support::*;

/// With at most this many megabytes, on as many threads whatever the machine.
fn capped(project: &Project, megabytes: u32, arguments: &str) -> Run {
    let mut command = project.command_after(&format!("ulimit -d {}", megabytes * 1000), arguments);
    Run::of(command.env("RAYON_NUM_THREADS", "2"))
}

#[track_caller]
fn refusal(project: &Project, megabytes: u32, arguments: &str) -> Value {
    capped(project, megabytes, &format!("{arguments} --json"))
        .assert_status(1)
        .json()
}

#[test]
fn a_million_entries_are_read_and_more_are_refused() {
    let project = Project::without_toolkit();
    let entries = |count| fatbin(&entry(b"", None).repeat(count));
    project
        .write("many", entries(1_000_000))
        .write("more", entries(2_000_000));
    let listing = capped(&project, 1500, "list many --entry 1000000").assert_status(0);
    assert_has(&listing.stdout, &["1 of 1,000,000 entries"]);
    assert_has(
        &words_of(&refusal(&project, 1500, "list more"), "limit-exceeded"),
        &["more", "1048576 entries"],
    );
}

#[test]
fn a_name_of_a_megabyte_is_read_and_one_of_three_is_refused() {
    let project = Project::without_toolkit();
    for (file, length) in [("long", 1 << 20), ("longer", 3 << 20)] {
        let name = "n".repeat(length);
        project.write(&format!("{file}.ptx"), ptx([name.clone()], 1));
        project.write(
            &format!("{file}.a"),
            archive(&[(&name, ptx(["k".into()], 1).as_bytes())]),
        );
    }
    for (extension, field) in [("ptx", "name"), ("a", "member")] {
        let read = capped(&project, 200, &format!("functions long.{extension} --json"))
            .assert_status(0)
            .json();
        assert_eq!(text(&read["functions"][0], field).len(), 1 << 20);
        assert_eq!(
            codes(&refusal(
                &project,
                200,
                &format!("functions longer.{extension}")
            )),
            ["limit-exceeded"]
        );
    }
}

#[test]
fn a_claimed_size_is_not_allocated() {
    let project = Project::without_toolkit();
    let packed = zstd::encode_all(ptx(["k".into()], 1).as_bytes(), 1).unwrap();
    for (claimed, code) in [
        (3 << 30, "damaged-file"),
        (5 << 30, "limit-exceeded"),
        (u64::MAX, "limit-exceeded"),
    ] {
        project.write("liar", fatbin(&entry(&packed, Some(claimed))));
        assert_eq!(codes(&refusal(&project, 200, "functions liar")), [code]);
    }
}

#[test]
fn an_entry_that_does_not_fit_into_memory_is_an_error() {
    let project = Project::without_toolkit();
    let size = 1 << 30;
    let packed = zstd::encode_all(std::io::Read::take(std::io::repeat(b' '), size), 1).unwrap();
    project.write("bomb", fatbin(&entry(&packed, Some(size))));
    assert_has(
        &words_of(&refusal(&project, 200, "functions bomb"), "unreadable-file"),
        &["bomb", "memory"],
    );
}

#[test]
fn archives_nest_four_deep() {
    let project = Project::without_toolkit();
    let nested = |depth| {
        (0..depth).fold(ptx(["k".into()], 1).into_bytes(), |inner, _| {
            archive(&[("m", &inner)])
        })
    };
    project
        .write("four.a", nested(4))
        .write("five.a", nested(5));
    assert_eq!(
        items(&project.json("functions four.a", 0), "functions").len(),
        1
    );
    assert_has(
        &project.run("functions five.a").assert_status(1).stderr,
        &["nested too deeply"],
    );
}

#[test]
fn a_path_from_a_file_may_lead_to_a_device_or_a_pipe() {
    let project = Project::new();
    succeed(&mut project.command_of("mkfifo", "pipe"));
    project.write(
        "k.cu",
        "__global__ void k() {\n#line 1 \"pipe\"\nnonsense;\n}\n",
    );
    project.write("set.toml", "version = 1\ninputs = ['pipe', '/dev/zero']");
    assert_has(
        &project.run("link k.cu").assert_status(1).stderr,
        &["nonsense"],
    );
    assert_eq!(
        codes(&project.json("link set.toml", 1)),
        ["unreadable-file"; 2]
    );
}
