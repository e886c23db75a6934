//! The workbench, driven through a pseudo-terminal.

use insta::assert_snapshot;

use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::*;

const DEMO: &str = "advance.cu drag.fatbin wind.o";
const WIDE: (u16, u16) = (120, 32);

fn demo_project() -> Project {
    let project = Project::new();
    project.run("demo .").assert_status(0);
    project
}

fn demo(size: (u16, u16)) -> (Project, Terminal) {
    let project = demo_project();
    let mut terminal = Terminal::start(&project, DEMO, size);
    terminal.wait_for("✓ linked");
    (project, terminal)
}

#[test]
fn it_lands_on_the_first_kernel_at_any_size() {
    let (_project, mut terminal) = demo((80, 24));
    assert_snapshot!("landing_80x24", terminal.snapshot());
    assert_snapshot!(
        "lists_80x24",
        terminal.press("\t").wait_for("Inputs").snapshot()
    );
    terminal.press(ESCAPE).wait_for(".entry");
    assert_snapshot!(
        "landing_200x60",
        terminal.resize((200, 60)).wait_for("Inputs").snapshot()
    );
    terminal.resize((20, 5)).wait_for("needs");
    for size in [(30, 8), (31, 9), (100, 8), (45, 12)] {
        terminal
            .resize(size)
            .press("?qOqa")
            .press(ESCAPE)
            .press("o")
            .press(ESCAPE)
            .press("\t\t\t\t");
        terminal.wait_while("needs");
    }
    assert_eq!(terminal.press("q").finish(), 0);
}

#[test]
fn open_toggle_edit_relink_and_quit() {
    let (project, mut terminal) = demo(WIDE);
    terminal.wait_for("warning[non-lto-input]");

    terminal
        .press("\t")
        .press("jjjjjj ")
        .wait_for("✗ link failed");
    assert_has(
        &terminal.text(),
        &["[ ] ▾ wind.o", "stale", ".entry advance("],
    );

    terminal
        .press("o")
        .wait_for("prebuilt/")
        .press("preb\r")
        .wait_for("wind.cu")
        .press("wind\r");
    terminal.wait_for("✓ linked").wait_while("non-lto-input");
    assert!(!terminal.text().contains("stale"));

    terminal.press("/0f411CF5C3\r").wait_for("match 1 of 2");
    project.edit("physics.cuh", "9.81f", "2.0f");
    terminal.wait_for("0f40000000").wait_while("0f411CF5C3");

    assert_eq!(
        terminal
            .press("q")
            .wait_for("not saved")
            .press("q")
            .finish(),
        0
    );
    assert!(project.litter().is_empty());
}

#[test]
fn selection_and_scroll_survive_good_and_bad_saves() {
    let (project, mut terminal) = demo(WIDE);
    terminal
        .press("\t\tjj\r")
        .wait_for(".entry energy(")
        .press("/bar.sync\r")
        .press(ESCAPE);
    terminal.wait_for("bar.sync").wait_while("match");
    let code_in_view = |terminal: &mut Terminal| -> Vec<String> {
        let opcode = regex::Regex::new(r"┃ +\d+ +([a-z.]+)").unwrap();
        opcode
            .captures_iter(&terminal.snapshot())
            .take(12)
            .map(|found| found[1].to_owned())
            .collect()
    };
    let before = code_in_view(&mut terminal);
    assert_eq!(before.len(), 12);

    project.edit("physics.cuh", "kSubsteps = 1;", "kSubsteps = ;");
    terminal.wait_for("physics.cuh:6").wait_for("stale");
    assert_eq!(code_in_view(&mut terminal), before);
    // The first kernel grows, which moves the second one down.
    project.edit("physics.cuh", "kSubsteps = ;", "kSubsteps = 4;");
    terminal.wait_for("✓ linked").wait_for("energy(");
    assert_eq!(code_in_view(&mut terminal), before);
}

#[test]
fn every_tab_has_its_content() {
    let (_project, mut terminal) = demo(WIDE);
    terminal
        .press("1")
        .wait_for("chosen because")
        .wait_for("registers");
    terminal.press("2").wait_for("wind(p.y)");
    assert_snapshot!("sass", terminal.press("4").wait_for(" 0010 ").snapshot());
    terminal.press("c").wait_for("ptxas info");
    assert_snapshot!(
        "entry",
        terminal.press("\tjjjj").wait_for("made by").snapshot()
    );
    terminal.press("j").wait_for(".param .b32 param_0");
    assert_snapshot!("help", terminal.press("?").wait_for("Keys").snapshot());
}

#[test]
fn architecture_lto_options_and_order_can_be_changed() {
    let (_project, mut terminal) = demo(WIDE);
    terminal
        .press("a")
        .wait_for("Hopper")
        .press("86\r")
        .wait_for("sm_86 · LTO")
        .wait_for("✓ linked");
    terminal.press("g").wait_for(".target sm_86");
    terminal
        .press("L")
        .wait_for("LTO is off")
        .wait_for(".entry advance(")
        .wait_while("non-lto-input");
    terminal.press("L").wait_for("non-lto-input");
    terminal
        .press("Ojjjjjj\r24\r")
        .press(ESCAPE)
        .wait_for("-maxrregcount=24")
        .wait_for("24 regs");
    terminal.press("\tJ").wait("the new order", |text| {
        text.find("▾ drag.fatbin") < text.find("▾ advance.cu")
    });
    terminal
        .press("d")
        .wait_while("advance.cu")
        .wait_for("drag(float)");
}

#[test]
fn results_are_written_but_never_over_an_input() {
    let (project, mut terminal) = demo(WIDE);
    terminal.press("w\r").wait_for("Wrote advance.linked.ptx");
    assert_has(
        &String::from_utf8(project.read("advance.linked.ptx")).unwrap(),
        &[".entry _Z6energy"],
    );
    terminal
        .press("w\t\r")
        .wait_for("Wrote advance.linked.cubin");
    project
        .run(&format!("link {DEMO} -o expected.cubin"))
        .assert_status(0);
    assert_eq!(
        project.read("advance.linked.cubin"),
        project.read("expected.cubin")
    );
    terminal.press("w\r").wait_for("Enter again");
    terminal
        .press("\x15physics.cuh\r")
        .wait_for("one of the inputs");
}

#[test]
fn the_mouse_clicks_and_scrolls() {
    let (_project, mut terminal) = demo(WIDE);
    terminal
        .point_at(".reg .pred", 65)
        .wait_while(".visible .entry");
    terminal.point_at("energy", 0).wait_for(".entry energy(");
    terminal
        .point_at("Source", 0)
        .wait_for("__shared__ float partial");
    terminal
        .point_at("[x] ▾ wind.o", 0)
        .wait_for("[ ] ▾ wind.o");
    terminal.point_at("quit", 0).wait_for("not saved");
    assert_eq!(terminal.press("q").finish(), 0);
}

#[test]
fn enter_on_a_problem_goes_to_its_line() {
    let project = demo_project();
    project.edit("physics.cuh", "0.75f", "bouncy");
    let mut terminal = Terminal::start(&project, DEMO, WIDE);
    terminal
        .wait_for("The compile failed")
        .press("\t\t\t\r")
        .wait_for(" 5/");
    assert_has(&terminal.text(), &["constexpr float kGravity"]);
}

#[test]
fn without_a_toolkit_inspection_works_and_the_link_pane_says_what_to_do() {
    let project = Project::without_toolkit();
    project.copy("corpus/13.4");
    let mut terminal = Terminal::start(&project, "callee.all.fatbin kernels.o", WIDE);
    assert_snapshot!("no_toolkit", terminal.wait_for("fatscope setup").snapshot());
    terminal.press("\tjjj").wait_for(" scale(");
}

#[test]
fn a_tab_may_be_chosen_before_the_files_are_read() {
    let project = Project::without_toolkit();
    let mut terminal = Terminal::start(project.copy("corpus/13.4"), "libboth.so", WIDE);
    terminal.press_during_work("5").wait_for("by arch");
}

#[test]
fn empty_states_say_what_to_do() {
    let project = Project::without_toolkit();
    project.copy("corpus/13.4");
    assert_snapshot!(
        "empty",
        Terminal::start(&project, "", (80, 24))
            .wait_for("Press o")
            .snapshot()
    );
    let mut finished = Terminal::start(&project, "libboth.so", WIDE);
    assert!(!finished.wait_for("browsing").text().contains("Linked"));
    assert_has(
        &project.run("kernels.o").assert_status(2).stderr,
        &["needs a terminal"],
    );
    assert_has(
        &project.run("absent.cu").assert_status(1).stderr,
        &["absent.cu does not exist"],
    );
}

#[test]
fn colours_follow_roles_and_no_color_removes_them() {
    let project = demo_project();
    let colours = |variables: &[(&str, &str)]| {
        let mut terminal = Terminal::start_with(&project, DEMO, WIDE, variables);
        let screen = terminal.wait_for("ld.param").screen();
        let cells = (0..WIDE.1)
            .flat_map(|row| (0..WIDE.0).filter_map(move |column| screen.cell(row, column)));
        assert!(
            cells
                .clone()
                .any(|cell| cell.inverse() || cell.bgcolor() != vt100::Color::Default)
        );
        cells
            .map(|cell| format!("{:?}", cell.fgcolor()))
            .collect::<std::collections::HashSet<_>>()
            .len()
    };
    assert!(colours(&[]) >= 7);
    assert_eq!(colours(&[("NO_COLOR", "1")]), 1);
}

#[test]
fn a_running_link_can_be_stopped_and_a_signal_restores_the_terminal() {
    let project = Project::new();
    let mut terminal = Terminal::start(project.write("slow.cu", ENDLESS_SOURCE), "slow.cu", WIDE);
    terminal
        .wait_during_work("compiling slow.cu")
        .press_during_work(ESCAPE)
        .wait_for("stopped");
    wait_until("the worker to die", || {
        children_of(terminal.id()).is_empty().then_some(())
    });
    terminal.press("r").wait_during_work("compiling slow.cu");
    signal(terminal.id(), "TERM");
    terminal.finish();
    assert!(project.litter().is_empty());
}
