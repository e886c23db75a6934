//! The workbench's tables, on finished binaries.

use insta::assert_snapshot;

use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

fn open(arguments: &str) -> (Project, Terminal) {
    let project = Project::new();
    let mut terminal = Terminal::start(project.copy("corpus/13.4"), arguments, (130, 30));
    terminal.wait_for(" functions").wait_while("reading");
    (project, terminal)
}

#[test]
fn a_function_is_found_sorted_read_and_compared() {
    let (_project, mut terminal) = open("multi.fatbin");
    assert_snapshot!(
        "functions",
        terminal.press("s").wait_for("regs▾").snapshot()
    );
    terminal.press("/REV sm_90\r").wait_for("2 of 20 functions");
    terminal.press("\r").wait_for("BAR.SYNC");
    assert!(!terminal.text().contains("saxpy"));
    terminal.press("2").wait_for("bar.sync");
    assert_snapshot!(
        "details",
        terminal
            .press("1")
            .wait_for("On each architecture")
            .snapshot()
    );
    terminal
        .press(ESCAPE)
        .wait_for("2 of 20 functions")
        .press(ESCAPE)
        .wait_for("saxpy");
    terminal.point_at("shared", 0).wait_for("shared▾");
    terminal.press("7").wait_for("weights");
}

#[test]
fn sizes_open_down_to_the_code() {
    let (_project, mut terminal) = open("libboth.so");
    assert_snapshot!("sizes", terminal.press("5s").wait_for("by kind").snapshot());
    terminal
        .press("/sass\r\r")
        .wait_for("SASS › ")
        .press("/saxpy\r\r")
        .wait_for("FFMA");
    terminal
        .press(ESCAPE)
        .press(ESCAPE)
        .press(ESCAPE)
        .wait_for("by kind");
}

#[test]
fn coverage_follows_the_chosen_gpu() {
    let (_project, mut terminal) = open("libboth.so");
    terminal.press("6").wait_for("4 as SASS");
    assert_snapshot!(
        "coverage",
        terminal.press("a120\r").wait_for("4 by JIT").snapshot()
    );
}

#[test]
fn entries_are_labelled_previewed_and_extracted() {
    let (project, mut terminal) = open("libboth.so");
    terminal.press("\tl").wait_for("copy of scale");
    terminal
        .press("jx\r")
        .wait_for("Wrote extracted/libboth.1.sm_90.cubin");
    assert_eq!(project.read("extracted/libboth.1.sm_90.cubin").len(), 9544);
    terminal.press("x\r").wait_for("Enter again");
    terminal.press("\r").wait_while("Enter again");
    terminal.press("ocallee.lto.fatbin\r").wait_for("✓ linked");
    terminal
        .press("j3")
        .wait_for("What nvJitLink makes of")
        .wait_for(" scale(");
}

#[test]
fn a_folder_opens_with_its_sources_linked() {
    let project = Project::new();
    project.run("demo .").assert_status(0);
    Terminal::start(&project, ".", (120, 30))
        .wait_for("✓ linked")
        .wait_for(".entry advance(");
}
