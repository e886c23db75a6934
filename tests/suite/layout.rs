//! The room that code gets, the inline stack, and the colours.

use crate::support::terminal::Terminal;
use crate::support::{Project, assert_has};

const KERNEL: &str = r#"#include "third_party/math/ops.cuh"
__device__ inline float step(float x, float y) {
  return scale(x, y) + 1;
}
extern "C" __global__ void iterate(float *p, int n) {
  float x = p[threadIdx.x];
#pragma unroll 1
  for (int i = 0; i < n; ++i)
    x = step(x, p[0]);  // a remark that goes on and on, far past the right edge of any pane that this test opens, to its very_end
  p[threadIdx.x] = x;
}
"#;

fn project() -> Project {
    let project = Project::new();
    let scale = "__device__ inline float scale(float x, float y) {\n  return __expf(x) * __logf(x * y) * __sinf(x);\n}\n";
    project
        .write("third_party/math/ops.cuh", scale)
        .write("k.cu", KERNEL);
    project
}

fn open(project: &Project, size: (u16, u16), variables: &[(&str, &str)]) -> Terminal {
    let mut terminal = Terminal::start_with(project, "k.cu --arch 90", size, variables);
    terminal
        .wait_for("iterate")
        .press("2")
        .wait_for("k.cu:9 › k.cu:3 › ops.cuh:2");
    terminal.wait_until_idle();
    terminal
}

/// Returns the cell in which some words start.
fn cell_of(terminal: &Terminal, words: &str) -> vt100::Cell {
    for (row, line) in (0..).zip(terminal.text().lines()) {
        if let Some(at) = line.find(words) {
            let column = line[..at].chars().count() as u16;
            return terminal.screen().cell(row, column).unwrap().clone();
        }
    }
    panic!("no {words} in\n{}", terminal.text());
}

#[test]
fn a_kernel_opens_on_its_own_line_of_the_main_loop_and_steps_through_the_calls() {
    let project = project();
    let mut terminal = open(&project, (120, 36), &[]);
    let is_current = |terminal: &Terminal, frame| cell_of(terminal, frame).bold();
    assert!(is_current(&terminal, "k.cu:3") && !is_current(&terminal, "ops.cuh:2"));
    terminal.press("<").wait_until_idle();
    assert!(is_current(&terminal, "k.cu:9"));
    terminal.press("<").wait_for("not inlined into another");
    terminal.press(">>").wait_for("return __expf(x)");
    terminal.press("4").wait_for("loop 1:").wait_for("k.cu:9");
    assert!(!terminal.text().contains("/*0"));
}

#[test]
fn the_cursor_keeps_its_instruction_between_source_and_sass() {
    let project = project();
    let mut terminal = open(&project, (120, 36), &[]);
    terminal.press("4").wait_for("loop 1:");
    terminal.press("/STG\r").wait_for("STG:");
    terminal.press("2").wait_for("k.cu:10").wait_for("STG:");
    terminal.press("/LDG\r").wait_for("LDG:");
    terminal
        .press("4")
        .wait_while("p[threadIdx.x]")
        .wait_for("LDG:");
}

#[test]
fn code_gets_the_room_and_cut_text_can_be_scrolled_to() {
    let project = project();
    let mut terminal = open(&project, (120, 36), &[]);
    let text = terminal.text();
    let border = text
        .lines()
        .nth(1)
        .unwrap()
        .chars()
        .position(|it| it == '┏');
    assert!(border.is_some_and(|column| column <= 34), "{text}");
    assert!(text.contains("…") && !text.contains("very_end") && !text.contains(".reg"));
    terminal.press(&".".repeat(9)).wait_for("very_end");
    terminal.press("v").wait_for("ex2.approx");
    terminal.press("z").wait_while("Inputs");
    terminal.press("z").wait_for("Inputs");
    terminal
        .resize((240, 50))
        .wait_for("MUFU")
        .wait_for("ex2.approx");
    terminal.resize((80, 24)).wait_while("Inputs");
    let tabs = [
        "1 Overview",
        "2 Source",
        "3 PTX",
        "4 SASS",
        "5 Diff",
        "6 Analysis",
    ];
    assert_has(&terminal.text(), &tabs);
    terminal.press("u").wait_for("7 Symbols");
    assert_has(&terminal.text(), &tabs);
}

#[test]
fn a_selected_line_keeps_its_colours_on_a_tint_that_suits_the_background() {
    use vt100::Color::{Default, Idx, Rgb};
    let project = project();
    let colours = |terminal: &Terminal| {
        let [selected, other] = ["return scale", "for (int"].map(|words| cell_of(terminal, words));
        assert_eq!(selected.fgcolor(), other.fgcolor());
        assert_eq!(other.bgcolor(), Default);
        (selected.bgcolor(), selected.inverse())
    };
    for (variables, expected) in [
        (&[("FATSCOPE_THEME", "dark")][..], (Idx(238), false)),
        (&[("FATSCOPE_THEME", "Light")], (Idx(189), false)),
        (&[("COLORFGBG", "0;15")], (Idx(189), false)),
        (&[("TERM", "xterm")], (Idx(8), false)),
        (&[("NO_COLOR", "1")], (Default, true)),
    ] {
        assert_eq!(
            colours(&open(&project, (120, 36), variables)),
            expected,
            "{variables:?}"
        );
    }

    // The answer holds `1`, `r`, `g`, `b` and `f`, none of which may act as a key.
    #[cfg(unix)]
    {
        let mut terminal = open(&project, (120, 36), &[("COLORTERM", "truecolor")]);
        assert!(terminal.sent().contains("\x1b]11;?"));
        terminal
            .press("\x1b]11;rgb:ffff/ffff/ffff\x07")
            .wait_until_idle();
        assert_eq!(colours(&terminal), (Rgb(215, 229, 255), false));
    }
}
