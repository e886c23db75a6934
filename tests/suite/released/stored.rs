//! Files that a release stored, and that no test of a feature opens.

use crate::support::{NEWEST, Project, fixture, items, toolkit};

#[test]
fn a_toolkit_with_a_receipt_of_version_1_is_found_and_not_installed_again() {
    let project = Project::without_toolkit();
    let folder = format!("data/fatscope/toolkits/cuda-{NEWEST}");
    let receipt = std::fs::read(fixture("stored/receipt-v1.json")).unwrap();
    project.write(&format!("{folder}/fatscope-install.json"), &receipt);
    let packages = project.path(&format!("{folder}/nvidia"));
    std::os::unix::fs::symlink(toolkit(NEWEST).join("nvidia"), packages).unwrap();
    let run = |arguments: &str| {
        let mut command = project.command(arguments);
        command
            .env("XDG_DATA_HOME", project.path("data"))
            .env("PATH", "")
            .env_remove("FATSCOPE_TOOLKIT");
        crate::support::Run::of(&mut command).assert_status(0)
    };
    run(&format!("setup --yes --cuda {NEWEST}"));
    assert_eq!(
        project.read(&format!("{folder}/fatscope-install.json")),
        receipt
    );
    let found = run("doctor --json").json();
    assert!(
        items(&found, "toolkits")
            .iter()
            .any(|toolkit| toolkit["found_by"].to_string().contains("setup")),
        "{found}"
    );
}

#[test]
fn a_recording_of_version_1_replays() {
    let recording = fixture("stored/recording-v1");
    let replay = Project::new()
        .run(&format!("replay '{}'", recording.display()))
        .assert_status(0);
    assert!(
        replay.stdout.contains("3 jobs: 3 equal"),
        "{}",
        replay.stdout
    );
}

#[test]
fn a_journal_of_version_1_is_finished_into_the_same_jobs() {
    let project = Project::new();
    let index = std::fs::read_to_string(fixture("stored/recording-v1/recording.jsonl")).unwrap();
    project.write("old/recording.jsonl", index.lines().next().unwrap());
    project.write(
        "old/journal",
        std::fs::read(fixture("stored/journal-v1.journal")).unwrap(),
    );
    project.run("record --from old -o new").assert_status(0);
    let jobs = project.json("list new", 0);
    let kinds = Vec::from_iter(items(&jobs, "jobs").iter().map(|job| &job["kind"]));
    assert_eq!(kinds, ["compile", "compile", "link"]);
}
