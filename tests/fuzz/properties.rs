//! Real files, cut and altered at random. The seed is fixed, so every run tries the same cases.

use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::inspect;

/// Far below any size that an altered field claims.
const MOST_MEMORY: u64 = 48 << 20;

fn samples(extensions: &[&str]) -> Vec<(PathBuf, Vec<u8>)> {
    let files = walkdir::WalkDir::new("tests/fixtures").sort_by_file_name();
    let paths = files.into_iter().map(|file| file.unwrap().into_path());
    let is_wanted = |path: &PathBuf| {
        extensions
            .iter()
            .any(|&e| path.extension() == Some(e.as_ref()))
    };
    let read = |path: PathBuf| (path.clone(), std::fs::read(path).unwrap());
    let samples: Vec<_> = paths.filter(is_wanted).map(read).collect();
    assert!(!samples.is_empty());
    samples
}

fn runner() -> TestRunner {
    TestRunner::new(Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(0xBA55_ED50),
        failure_persistence: None,
        ..Config::default()
    })
}

/// Overwrites a few places, headers more often than the rest, and sometimes cuts the end off.
fn survives_damage(extensions: &[&str], parser: fn(&[u8])) {
    let samples = samples(extensions);
    let extremes = [0, 1, 0x7FFF_FFFF, 0xC000_0000, 1 << 40, u64::MAX];
    let value = prop_oneof![
        any::<u64>(),
        0..300_u64,
        prop::sample::select(extremes.to_vec())
    ];
    let edit = (
        any::<Index>(),
        any::<bool>(),
        value,
        prop::sample::select(vec![1, 4, 8]),
    );
    let case = (
        any::<Index>(),
        prop::collection::vec(edit, 1..5),
        prop::option::weighted(0.2, any::<Index>()),
    );
    let outcome = runner().run(&case, |(sample, edits, cut)| {
        let mut bytes = sample.get(&samples).1.clone();
        for (place, in_header, value, width) in edits {
            let reach = if in_header {
                bytes.len().min(160)
            } else {
                bytes.len()
            };
            let at = place.index(reach) / width * width;
            let field = bytes[at..].iter_mut().take(width);
            field
                .zip(value.to_le_bytes())
                .for_each(|(byte, new)| *byte = new);
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        let memory = allocation_counter::measure(|| parser(&bytes));
        prop_assert!(memory.bytes_max < MOST_MEMORY, "{} bytes", memory.bytes_max);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn fatbins_and_host_files_survive_damage() {
    survives_damage(&["fatbin", "o", "so", "obj", "dll", "ltoir"], super::fatbin);
}

#[test]
fn tile_ir_survives_damage() {
    survives_damage(&["tilebc"], super::fatbin);
}

#[test]
fn cubins_survive_damage() {
    survives_damage(&["cubin"], super::cubin);
}

#[test]
fn ptx_survives_damage() {
    survives_damage(&["ptx"], super::ptx);
}

#[test]
fn archives_survive_damage() {
    survives_damage(&["a"], super::archive);
}

#[test]
fn link_sets_survive_damage() {
    survives_damage(&["toml"], super::link_set);
}

#[test]
#[cfg(feature = "cli")]
fn snapshots_survive_damage() {
    survives_damage(&["snapshot"], super::snapshot);
}

#[test]
fn build_commands_survive_damage() {
    survives_damage(&["command", "ninja"], super::build_command);
}

/// Left out are PTX, which is a whole module after any declaration, and LTO-IR, whose opaque body
/// only the linker can judge.
#[test]
fn a_cut_file_is_never_whole() {
    let is_whole = |bytes: &[u8]| {
        let file = inspect::open_bytes("sample".as_ref(), bytes.to_vec().into());
        file.is_ok_and(|file| file.read_errors.is_empty())
    };
    let mut samples = samples(&["fatbin", "cubin", "tilebc", "o", "so", "a", "obj", "dll"]);
    // One case has PTX under the name of a cubin.
    samples.retain(|(_, bytes)| is_whole(bytes) && !bytes.is_ascii());
    let case = (any::<Index>(), any::<Index>(), any::<bool>());
    let outcome = runner().run(&case, |(sample, cut, near_the_end)| {
        let (path, bytes) = sample.get(&samples);
        let lost = 1 + cut.index(bytes.len().min(if near_the_end { 100 } else { usize::MAX }));
        prop_assert!(
            !is_whole(&bytes[..bytes.len() - lost]),
            "{} less {lost}",
            path.display()
        );
        Ok(())
    });
    outcome.unwrap();
}

#[test]
#[cfg(feature = "cli")]
fn sass_and_journals_survive_damage() {
    survives_damage(&["sass"], super::sass);
    survives_damage(&["journal"], super::journal);
}

#[test]
fn streams_and_databases_survive_damage() {
    survives_damage(&["streams", "gz", "zst"], super::streams);
    survives_damage(&["database"], super::database);
}

#[test]
fn packages_survive_damage() {
    let extensions = [
        "tar", "gz", "xz", "bz2", "zst", "lzma", "conda", "deb", "whl",
    ];
    survives_damage(&extensions, super::package);
}

/// Found by fuzzing: two calls return to the same address.
#[test]
#[cfg(feature = "cli")]
fn a_return_address_is_marked_once() {
    let call = "/*0010*/ CALL.REL `(f) ;\n/*0020*/ NOP ;\n";
    super::sass(format!(".section .text.k\n/*0000*/ MOV R6, 0x20 ;\n{call}{call}").as_bytes());
}

/// Found by fuzzing: two instructions that read alike, of which one has a term more.
#[test]
#[cfg(feature = "cli")]
fn instructions_of_one_shape_may_differ_in_their_terms() {
    let two = ".section .text.k\n/*0000*/ MOV R6, (a b) ;\n/*0010*/ RET ;\n";
    let one = ".section .text.k\n/*0000*/ MOV R6, (ab) ;\n/*0010*/ EXIT ;\n";
    super::sass([two, one].concat().as_bytes());
}
