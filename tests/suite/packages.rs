//! Every kind of package opens like a wheel, and what cannot be opened is an unchecked part.

use std::io::{Cursor, Write};
use std::os::unix::fs::symlink;

use serde_json::Value;
use tar::{EntryType, Header};
use zip::CompressionMethod;

use crate::support::made_up::{archive, entry, fatbin, ptx};
use crate::support::*;

fn kernel(name: &str) -> Vec<u8> {
    ptx([name.to_owned()], 1).into_bytes()
}

/// The name is written as it is, which the tar crate would refuse for some.
fn header(kind: EntryType, name: &str, target: &str, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn file(name: &str, content: &[u8]) -> Vec<u8> {
    let mut bytes = header(EntryType::Regular, name, "", content.len() as u64);
    bytes.extend(content);
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

fn soft_link(name: &str, target: &str) -> Vec<u8> {
    header(EntryType::Symlink, name, target, 0)
}

fn hard_link(name: &str, target: &str) -> Vec<u8> {
    header(EntryType::Link, name, target, 0)
}

fn tar_of(members: &[Vec<u8>]) -> Vec<u8> {
    [members.concat(), vec![0; 1024]].concat()
}

fn zip_with(method: CompressionMethod, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_method(method);
    for (name, content) in members {
        writer.start_file(name, options).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn zip_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    zip_with(CompressionMethod::DEFLATE, members)
}

fn zstd_of(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 1).unwrap()
}

/// Each frame of a few bytes unpacks to 16 MiB.
fn zstd_zeros(mebibytes: usize) -> Vec<u8> {
    zstd_of(&vec![0; 16 << 20]).repeat(mebibytes / 16)
}

fn conda_of(payload: &[u8]) -> Vec<u8> {
    zip_of(&[("metadata.json", b"{}"), ("pkg-k-1-0.tar.zst", payload)])
}

fn deb_of(name: &str, payload: &[u8]) -> Vec<u8> {
    let first = format!("!<arch>\n{:<48}{:<10}`\n2.0\n", "debian-binary", 4);
    [first.as_bytes(), &archive(&[(name, payload)])[8..]].concat()
}

fn seed(name: &str) -> Vec<u8> {
    std::fs::read(fixture("seeds/packages").join(name)).unwrap()
}

fn members(listing: &Value) -> Vec<&str> {
    let files = items(listing, "files").iter();
    let entries = files.flat_map(|file| items(file, "entries"));
    entries.map(|entry| text(entry, "member")).collect()
}

fn paths(listing: &Value) -> Vec<&str> {
    let files = items(listing, "files").iter();
    files.map(|file| text(file, "path")).collect()
}

#[test]
fn each_kind_of_package_opens_like_a_wheel() {
    let project = Project::without_toolkit();
    project.copy("seeds/packages");
    for (name, kind, member) in [
        ("gnu.tar", "tar", "lib/k.ptx"),
        ("posix.tar", "tar", "lib/k.ptx"),
        ("v7.tar", "tar", "lib/k.ptx"),
        ("k.tar.gz", "tar", "lib/k.ptx"),
        ("k.tar.xz", "tar", "lib/k.ptx"),
        ("k.tar.lzma", "tar", "lib/k.ptx"),
        ("k.tar.zst", "tar", "lib/k.ptx"),
        ("k.tar.bz2", "conda", "lib/k.ptx"),
        ("k.conda", "conda", "lib/k.ptx"),
        ("gzip.deb", "deb", "usr/lib/k.ptx"),
        ("xz.deb", "deb", "usr/lib/k.ptx"),
        ("zstd.deb", "deb", "usr/lib/k.ptx"),
    ] {
        project.write("in/nameless", project.read(name));
        for listing in [
            project.json(&format!("list {name}"), 0),
            project.json("list in", 0),
            project.pipe(name, "list - --json").json(),
        ] {
            assert_eq!(listing["files"][0]["kind"], kind, "{name}");
            assert_eq!((members(&listing), codes(&listing)), (vec![member], vec![]));
        }
        let verdict = project.json(&format!("compat {name} --arch sm_75"), 1);
        assert_eq!(verdict["files"][0]["libraries"][0]["member"], member);
        let sizes = project.json(&format!("size {name} --by member"), 0);
        let rows = items(&sizes["files"][0]["by"], "member").iter();
        let sum: u64 = rows.map(|row| row["stored"].as_u64().unwrap()).sum();
        assert_eq!(sum, project.read(name).len() as u64, "{name}");
    }
    assert_eq!(members(&project.json("list sparse.tar", 0)), ["holes"; 2]);
    project.json("diff k.conda k.tar.xz --ptx", 0);
    assert_eq!(project.litter(), Vec::<std::path::PathBuf>::new());
}

#[test]
fn inner_packages_and_every_zip_method_are_read() {
    let project = Project::without_toolkit();
    let padded_gzip = [seed("k.tar.gz"), vec![0; 5000]].concat();
    let application = [
        b"#!/usr/bin/env python\n",
        &zip_of(&[("k", &kernel("k"))])[..],
    ]
    .concat();
    project.write(
        "all.zip",
        zip_of(&[
            ("a.whl", &seed("nested.whl")),
            ("b.conda", &seed("k.conda")),
            ("c.deb", &seed("xz.deb")),
            ("d.tgz", &padded_gzip),
            (
                "e",
                &zip_with(CompressionMethod::XZ, &[("k", &kernel("k"))]),
            ),
            (
                "f",
                &zip_with(CompressionMethod::ZSTD, &[("k", &kernel("k"))]),
            ),
            ("g.pyz", &application),
            ("empty.zip", &zip_of(&[])),
            ("empty.conda", &conda_of(&zstd_of(&tar_of(&[])))),
        ]),
    );
    let listing = project.json("list all.zip", 0);
    assert_eq!(codes(&listing), [""; 0]);
    assert_eq!(
        members(&listing),
        [
            "a.whl/bzip2.ptx",
            "a.whl/lzma.ptx",
            "a.whl/k.jar/k.ptx",
            "a.whl/k.tar.gz/lib/k.ptx",
            "b.conda/lib/k.ptx",
            "c.deb/usr/lib/k.ptx",
            "d.tgz/lib/k.ptx",
            "e/k",
            "f/k",
            "g.pyz/k",
        ]
    );
}

#[test]
fn links_in_a_tar_file_neither_hide_nor_double_a_file() {
    let project = Project::without_toolkit();
    let first = tar_of(&[
        soft_link("lib64", "lib"),
        soft_link("libk.so", "lib64/../lib64/libk.so.1"),
        file("./lib/libk.so.1", &kernel("kept")),
        hard_link("lib/libk.so.1", "./lib/libk.so.1"),
        hard_link("lib/twin.so", "lib/libk.so.1"),
        file("updated", &kernel("replaced")),
        file("./updated", &kernel("newer")),
        file("moved", &kernel("linked")),
        hard_link("backup", "moved"),
        file("moved", b"text"),
    ]);
    let second = tar_of(&[file("appended", &kernel("appended"))]);
    project.write("k.tar", [first, second].concat());
    let result = project.json("functions k.tar", 0);
    let functions = items(&result, "functions").iter();
    let mut names: Vec<_> = functions.map(|row| text(row, "name")).collect();
    names.sort_unstable();
    assert_eq!(names, ["appended", "kept", "linked", "newer"]);
    assert_eq!(codes(&result), [""; 0]);

    project.write("outside.ptx", kernel("outside"));
    let outside = project.path("outside.ptx");
    for link in [
        soft_link("libk.so.1", outside.to_str().unwrap()),
        soft_link("libk.so", "../outside.ptx"),
        soft_link("libk.so", "libk.so"),
        hard_link("k.cubin", "outside.ptx"),
    ] {
        let links = tar_of(&[link]);
        project.write("k.tar", &links);
        let listing = project.json("list k.tar", 0);
        assert_eq!(
            (members(&listing), codes(&listing)),
            (vec![], vec!["not-checked"])
        );
        project.write("k.deb", deb_of("data.tar", &links));
        assert_eq!(codes(&project.json("list k.deb", 0)), [""; 0]);
    }
}

#[test]
fn nothing_is_written_under_a_members_name() {
    let project = Project::without_toolkit();
    let absolute = project.path("absolute.ptx");
    let names = ["../up.ptx", absolute.to_str().unwrap()];
    project.write(
        "in/k.tar",
        tar_of(&names.map(|name| file(name, &kernel("k")))),
    );
    project.json("extract in/k.tar -o in/out", 0);
    let written = walkdir::WalkDir::new(project.path("..")).sort_by_file_name();
    let files = written
        .into_iter()
        .flatten()
        .filter(|it| it.path().is_file());
    let folders: Vec<_> = files
        .map(|it| it.path().parent().unwrap().to_owned())
        .collect();
    assert_eq!(folders.len(), 3, "{folders:?}");
    assert!(folders[1..].iter().all(|folder| folder.ends_with("in/out")));
}

#[test]
fn a_packed_part_that_cannot_be_opened_is_not_checked() {
    let mut encrypted = zip_of(&[("k.ptx", &kernel("k"))]);
    let central = memchr::memmem::find(&encrypted, b"PK\x01\x02").unwrap();
    encrypted[6] |= 1;
    encrypted[central + 8] |= 1;
    let too_deep = (0..5).fold(kernel("k"), |inner, _| zip_of(&[("inner", &inner)]));
    let padded = |start: &[u8]| [start, &[0; 100]].concat();
    let sparse = b"22 GNU.sparse.major=1\n";
    let mut attributes = header(EntryType::XHeader, "x", "", sparse.len() as u64);
    attributes.extend(&file("", sparse)[512..]);
    for (name, content, why) in [
        ("a", padded(b"7z\xBC\xAF\x27\x1C"), "7z"),
        ("b", padded(b"Rar!\x1A\x07"), "RAR"),
        ("c", padded(b"\xED\xAB\xEE\xDB"), "RPM"),
        ("d", padded(b"hsqs"), "SquashFS"),
        ("e", padded(b"\x04\x22\x4D\x18"), "LZ4"),
        ("f.zst", zstd_of(&padded(b"Rar!\x1A\x07")), "RAR"),
        (
            "g.deb",
            deb_of("data.tar.lz4", &padded(b"\x04\x22\x4D\x18")),
            "LZ4",
        ),
        ("secret.zip", encrypted, "encrypted"),
        ("deep.zip", too_deep, "nested too deeply"),
        (
            "cut.tar.xz",
            seed("k.tar.xz")[..200].to_vec(),
            "ends in the middle",
        ),
        ("cut.zip", seed("nested.whl")[..500].to_vec(), "cut.zip"),
        ("data.tar", tar_of(&[file("empty.o", b"")]), "empty.o"),
        (
            "holes.tar",
            tar_of(&[attributes, file("k", b"1\n")]),
            "sparse",
        ),
        (
            "k.tar.br",
            b"\x1B\x03\0\xF8\x25".to_vec(),
            "named like an archive",
        ),
        (
            "k.conda",
            b"version https://git-lfs".to_vec(),
            "named like an archive",
        ),
    ] {
        let project = Project::without_toolkit();
        let sound = kernel("sound");
        project
            .write("dist/k.ptx", &sound)
            .write(&format!("dist/{name}"), &content)
            .write("k.whl", zip_of(&[("k.ptx", &sound), (name, &content)]))
            .write(
                "k.tar",
                tar_of(&[file(name, &content), file("k.ptx", &sound)]),
            );
        for input in ["dist", "k.whl", "k.tar"] {
            let listing = project.json(&format!("list {input}"), 0);
            assert_eq!(
                (members(&listing).len(), codes(&listing)),
                (1, vec!["not-checked"]),
                "{name} in {input}"
            );
            assert_has(&words_of(&listing, "not-checked"), &[name, why]);
            let result = project.json(&format!("grep --ptx absent {input}"), 2);
            assert_eq!(
                result["verdict"]["outcome"], "incomplete",
                "{name} in {input}"
            );
        }
        let compared = project.run("diff dist dist --ptx --json").json();
        assert_eq!(compared["summary"]["same"], 1, "{name}");
        assert_has(&words_of(&compared, "not-checked"), &[name]);
        let alone = project.run(&format!("list dist/{name} --json")).json();
        assert_ne!(codes(&alone), [""; 0], "{name}");
    }
}

#[test]
fn a_package_that_is_cut_or_altered_is_never_whole() {
    let project = Project::without_toolkit();
    let two = tar_of(&[file("a.ptx", &kernel("a")), file("notes", &[b'x'; 20_000])]);
    let mut damaged = Vec::new();
    for length in [300, 600, 1024, 1500, 15_000, two.len() - 1024] {
        let cut = &two[..length];
        damaged.extend([cut.to_vec(), zstd_of(cut), conda_of(&zstd_of(cut))]);
        damaged.push(deb_of("data.tar", cut));
    }
    for name in [
        "k.tar.gz",
        "k.tar.xz",
        "k.tar.bz2",
        "k.tar.zst",
        "k.conda",
        "xz.deb",
    ] {
        let whole = seed(name);
        damaged.extend([whole[..72].to_vec(), whole[..whole.len() - 3].to_vec()]);
    }
    let mut wrong_checksum = seed("k.tar.gz");
    *wrong_checksum.iter_mut().nth_back(5).unwrap() ^= 1;
    let mut wrong_header = two.clone();
    wrong_header[1024] ^= 1;
    damaged.extend([wrong_checksum, wrong_header]);
    for (index, bytes) in damaged.iter().enumerate() {
        let run = project.write("k", bytes).run("list k --json");
        assert_eq!(run.status, Some(1), "case {index}: {}", run.stdout);
    }
}

#[test]
fn a_package_is_streamed_and_a_bomb_is_refused() {
    let project = Project::without_toolkit();
    let after_zeros = |kind, claimed: u64, mebibytes| {
        let start = zstd_of(&header(kind, "zeros", "", claimed));
        let end = zstd_of(&tar_of(&[file("k.ptx", &kernel("k"))]));
        [start, zstd_zeros(mebibytes), end].concat()
    };
    let list = |name: &str, status| {
        let mut command = project.command_after("ulimit -d 300000", &format!("list {name} --json"));
        let run = Run::of(command.env("RAYON_NUM_THREADS", "2"));
        run.assert_status(status).json()
    };
    project.write(
        "large",
        conda_of(&after_zeros(EntryType::Regular, 1 << 30, 1024)),
    );
    assert_eq!(members(&list("large", 0)), ["k.ptx"]);

    let thousand = zstd_of(&header(EntryType::Directory, "d", "", 0).repeat(1000));
    let huge_library = [
        &header(EntryType::Regular, "k", "", 2 << 30)[..],
        b"\x7FELF",
    ]
    .concat();
    for (bomb, why) in [
        (
            after_zeros(EntryType::Regular, 1 << 40, 16),
            "bytes to unpack",
        ),
        (after_zeros(EntryType::GNULongName, 1 << 30, 1024), "header"),
        (
            [zstd_of(&huge_library), zstd_zeros(16)].concat(),
            "bytes to keep",
        ),
        (thousand.repeat(1100), "members"),
    ] {
        project
            .write("bomb", &bomb)
            .write("k.whl", zip_of(&[("bomb", &bomb), ("k.ptx", &kernel("k"))]));
        assert_has(&words_of(&list("bomb", 1), "limit-exceeded"), &[why]);
        let listing = list("k.whl", 0);
        assert_has(&words_of(&listing, "not-checked"), &[why]);
        assert_eq!(members(&listing), ["k.ptx"]);
    }
}

#[test]
fn runs_of_zeros_in_a_member_survive_unpacking() {
    let project = Project::without_toolkit();
    let zeros = entry(&vec![0; 1 << 20], None);
    project.write(
        "k.tar",
        tar_of(&[file("k.fatbin", &fatbin(&zeros.repeat(2)))]),
    );
    assert_eq!(members(&project.json("list k.tar", 0)), ["k.fatbin"; 2]);
}

#[test]
fn linked_folders_are_followed_and_each_file_is_read_once() {
    let project = Project::without_toolkit();
    project
        .write("dist/real/a.ptx", kernel("a"))
        .write("store/b.ptx", kernel("b"));
    for (link, target) in [
        ("dist/alias", "real"),
        ("dist/real/up", ".."),
        ("dist/self", "self"),
        ("dist/lib", "../store"),
        ("dist/lib64", "../store"),
        ("store/back", "../dist"),
    ] {
        symlink(target, project.path(link)).unwrap();
    }
    let listing = project.json("list dist", 0);
    assert_eq!(paths(&listing), ["dist/lib/b.ptx", "dist/real/a.ptx"]);
    assert_eq!(codes(&listing), [""; 0]);
    symlink("/", project.path("dist/root")).unwrap();
    assert_has(
        &words_of(&project.json("list dist", 0), "not-checked"),
        &["dist/root"],
    );
}

#[test]
fn explain_follows_the_links_in_a_package() {
    let project = Project::without_toolkit();
    project
        .write("base.c", "int base(void) { return 1; }")
        .write(
            "user.c",
            "int base(void); int user(void) { return base(); }",
        );
    for arguments in [
        "-shared -fPIC base.c -o libbase.so.1",
        "-shared -fPIC user.c -o libuser.so -L. -l:libbase.so.1 -Wl,-rpath,$ORIGIN/../lib64",
    ] {
        Run::of(&mut project.command_of("gcc", arguments)).assert_status(0);
    }
    let files = tar_of(&[
        file("lib/libuser.so", &project.read("libuser.so")),
        file("lib/libbase.so.1.2", &project.read("libbase.so.1")),
        soft_link("lib/libbase.so.1", "libbase.so.1.2"),
        soft_link("lib64", "lib"),
    ]);
    project
        .write("dist/k.tar", &files)
        .write("dist/k.conda", conda_of(&zstd_of(&files)))
        .write("dist/k.deb", deb_of("data.tar", &files))
        .write("cut.tar", &files[..files.len() - 1024]);
    for name in ["k.tar", "k.conda", "k.deb"] {
        let result = project.json(&format!("explain dist/{name}"), 0);
        assert_eq!(result["checked"], 2);
        assert_eq!(items(&result, "diagnostics"), [] as [Value; 0]);
    }
    assert_eq!(
        codes(&project.json("explain cut.tar", 1)),
        ["incomplete-file"]
    );
    assert_has(
        &words_of(&project.json("explain dist", 0), "load-not-checked"),
        &["k.conda"],
    );
}

#[test]
fn size_ranks_a_folder_and_measures_what_compression_would_save() {
    let project = Project::without_toolkit();
    let code = ptx(["k".into()], 5000).into_bytes();
    let packed = zstd::bulk::compress(&code, 3).unwrap();
    let plain = fatbin(&entry(&code, None));
    let small = fatbin(&entry(&packed, Some(code.len() as u64)));
    project
        .write("dist/a.fatbin", &small)
        .write("dist/b.fatbin", &plain)
        .write("dist/c.ptx", &code);
    let result = project.json("size dist", 0);
    assert_eq!(
        paths(&result),
        ["dist/b.fatbin", "dist/c.ptx", "dist/a.fatbin"]
    );
    assert_eq!(
        result["total"]["size"],
        small.len() + plain.len() + code.len()
    );
    let saving = &result["files"][0]["compression"];
    let saved = saving["saved"].as_u64().unwrap() as usize;
    assert!(saved.abs_diff(plain.len() - small.len()) < 32, "{saved}");
    assert_eq!(saving["flag"], "--compress-mode=size");
    assert_eq!(&result["total"]["compression"], saving);
    assert_has(
        &project.run("size dist").stdout,
        &[
            "Total: 210 KB in 3 files",
            "--compress-mode=size would save about 105 KB",
        ],
    );
    for name in ["a.fatbin", "c.ptx"] {
        assert!(
            !project
                .run(&format!("size dist/{name}"))
                .stdout
                .contains("compress")
        );
    }
}

#[test]
fn names_tell_packed_code_from_the_attributes_that_macos_adds() {
    let project = Project::without_toolkit();
    let (code, noise) = (kernel("k"), b"\0\x05\x16\x07\0\x02\0\0Mac OS X\xff\xfe");
    for (name, expected) in [
        ("__MACOSX/._k.fatbin", &[][..]),
        ("k.cubin.br", &["not-checked"]),
    ] {
        project.write("k.zip", zip_of(&[("k.fatbin", &code), (name, noise)]));
        assert_eq!(codes(&project.json("list k.zip", 0)), expected);
    }
}
