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
