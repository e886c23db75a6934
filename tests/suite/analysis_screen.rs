//! Reading SASS, findings, sweeps and the instruction filter in the workbench.

use crate::access_metrics::TILE;
use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::{Project, assert_has, codes, items};

const SIZE: (u16, u16) = (140, 40);

fn spills() -> Project {
    let project = Project::new();
    project.copy("code");
    project
}

/// The line of the SASS that the cursor is on, going by the count in the border.
fn cursor_line(terminal: &mut Terminal) -> String {
    let text = terminal.snapshot();
    let line = text.lines().find(|line| line.contains("┃▌"));
    line.unwrap_or_else(|| panic!("{text}")).to_owned()
}

#[test]
fn the_sass_of_a_binary_leads_to_its_loops_spills_registers_and_findings() {
    let project = spills();
    project.nvidia("nvcc", "-cubin -arch=sm_90 spills.cu");
    let mut terminal = Terminal::start(&project, "spills.cubin", SIZE);
    terminal
        .wait_for("2 functions")
        .press("/op:STL.64,@spill\r")
        .wait_for("1 of 2 functions")
        .wait_for("found");
    // The screen says that the findings are still to come, so the next key waits for them.
    terminal.press("\r").wait_for("loop 1: ");
    assert_has(
        &cursor_line(&mut terminal),
        &["╭", "▶", "loop 1: ", "36 FFMA"],
    );
    assert_has(&cursor_line(terminal.press("m")), &["│", "[R1"]);
    assert_has(&cursor_line(terminal.press("!")), &["◂ spill-in-loop"]);
    terminal
        .press("/FFMA\r")
        .wait_for("FFMA: ")
        .press("*")
        .wait_for("is written in 1 place");
    assert_has(&cursor_line(terminal.press("n")), &["STL"]);
    let branch = cursor_line(
        terminal
            .press("/@!P0 BRA\r")
            .wait_for("match 1")
            .press(ESCAPE),
    );
    assert_has(&cursor_line(terminal.press("\r")), &["loop 1: "]);
    assert_eq!(cursor_line(terminal.press(ESCAPE)), branch);
    terminal
        .press("4")
        .wait_for("352 B stored")
        .wait_for("limited by registers and threads");
}

#[test]
fn an_instruction_shows_the_load_that_it_waits_for_after_its_operands() {
    let project = spills();
    project.nvidia("nvcc", "-cubin -arch=sm_90 pipelines.cu");
    for (width, note) in [(140, "  waits for LDG at 0"), (70, "  waits")] {
        let mut terminal = Terminal::start(&project, "pipelines.cubin", (width, 40));
        terminal
            .wait_for("functions")
            .press("/two_loads\r")
            .wait_for("1 of ");
        let screen = terminal.press("\r").wait_for("FMUL").snapshot();
        let row = screen.lines().find(|row| row.contains("FMUL R")).unwrap();
        assert_has(row, &[", 3  ", note]);
    }
}

#[test]
fn a_search_beside_the_source_goes_to_the_column_that_has_it() {
    let project = spills();
    let mut terminal = Terminal::start(&project, "spills.cu --arch 90", SIZE);
    terminal.wait_during_work(" analyzing · ✓ ");
    terminal.press("2").wait_for("instr");
    for wanted in ["EXIT", "__global__"] {
        terminal.press(&format!("/{wanted}\r")).wait_for(" match ");
        terminal.wait_until_idle();
        let screen = terminal.snapshot();
        let mut rows = screen.lines();
        assert!(
            rows.any(|row| row.contains('▌') && row.contains(wanted)),
            "{screen}"
        );
    }
}

#[test]
fn a_finding_leads_to_its_line_and_goes_with_the_edit() {
    let project = spills();
    let mut terminal = Terminal::start(&project, "spills.cu --arch 90", SIZE);
    terminal
        .wait_during_work(" analyzing · ✓ ")
        .point_at("local-array", 0)
        .press("\r")
        .wait_for("◂ local-array");
    assert_has(&terminal.snapshot(), &["instr cost", "& 31] += 1.0f;"]);
    project.edit(
        "spills.cu",
        "float bins[32] = {}",
        "__shared__ float bins[32]",
    );
    terminal
        .wait_while("local-array")
        .wait_for("spill-in-loop")
        .press("6")
        .wait_for("the heaviest lines");
}

#[test]
fn a_sweep_lists_its_variants_and_diffs_two() {
    let project = Project::new();
    project.write(
        "k.cu",
        "#ifndef N\n#define N 1\n#endif\n__global__ void k(int *p) { *p = N * 4096 + *p; }",
    );
    let mut terminal = Terminal::start(&project, "k.cu --arch 90", SIZE);
    terminal
        .wait_for("✓ compiled")
        .press("V\x15N\r")
        .wait_for("it takes NAME=A,B,C");
    terminal
        .press("=2,3,5\r")
        .wait_for("N=5")
        .press("jjjb")
        .wait_for("2● N=3");
    terminal
        .press("j\r")
        .wait_for("N=5 against N=3")
        .wait_for("0x5000");
    terminal.press(ESCAPE).wait_for("2● N=3");
}

fn row_with(screen: &str, words: &str) -> String {
    let row = screen.lines().find(|row| row.contains(words));
    row.unwrap_or_else(|| panic!("{screen}")).to_owned()
}

#[test]
fn the_sass_of_a_binary_has_the_cost_of_each_access_and_the_block() {
    let project = Project::new();
    project.write("k.cu", TILE);
    project.nvidia("nvcc", "-cubin -arch=sm_90 k.cu");
    let mut terminal = Terminal::start(&project, "k.cubin", SIZE);
    terminal.wait_for("1 function").press("/tile\r");
    let screen = terminal.press("\r").wait_for("would do").snapshot();
    assert_has(&row_with(&screen, " 0000 "), &["blocks of 256 and 128"]);
    assert_has(&row_with(&screen, " STS "), &["32 wavefronts, 1 would do"]);
    assert_has(&row_with(&screen, " LDG."), &["4 sectors"]);
}

/// With blocks of 32 by 8 threads, as is likely, the lanes of a warp would share no bank.
const SLOW_AS_LAUNCHED: &str =
    "__device__ float pick(float (*tile)[32]) { return tile[threadIdx.y][threadIdx.x]; }
__global__ void narrow(float *p) {
    __shared__ float tile[32][32];
    tile[threadIdx.y][threadIdx.x] = p[threadIdx.y];
    __syncthreads();
    p[threadIdx.y] = pick(tile + (threadIdx.y ^ 1) - threadIdx.y);
}
void run(float *p) { narrow<<<1, dim3(1, 32)>>>(p); }";

#[test]
fn a_link_takes_its_block_from_the_launch_as_analyze_and_sweep_do() {
    let project = Project::new();
    project.write("k.cu", SLOW_AS_LAUNCHED);
    let set = "version = 2\narch = 'sm_90'\nlto = true\ninputs = ['k.cu']";
    project.write("set.toml", set);
    let analysis = project.json("analyze set.toml -f narrow", 0);
    assert!(codes(&analysis).contains(&"bank-conflict"));
    let sweep = project.json("sweep set.toml --vary lto=on,off", 0);
    for variant in items(&sweep, "variants") {
        for field in ["block", "extra_wavefronts"] {
            assert_eq!(
                variant["functions"][0][field],
                analysis["functions"][0][field]
            );
        }
    }
    let mut terminal = Terminal::start(&project, "set.toml", SIZE);
    terminal.wait_for("✓ linked").wait_until_idle();
    assert_has(&terminal.snapshot(), &["bank-conflict"]);
    let screen = terminal.press("2").wait_for("32×").snapshot();
    assert_has(&row_with(&screen, "float pick("), &["32×"]);
    assert_has(&row_with(&screen, "= pick("), &["32×"]);
}

#[test]
fn the_demo_opens_on_its_link_set_and_points_to_its_project() {
    for command in ["demo", "demo --link"] {
        let project = Project::new();
        let mut terminal = Terminal::start(&project, command, (120, 36));
        terminal.wait_for("demo --sample").wait_for("non-lto-input");
        assert_has(&terminal.text(), &["advance.cu", "drag.fatbin", "wind.o"]);
    }
}

#[test]
fn the_demo_leads_from_a_bank_conflict_to_the_edit_that_removes_it() {
    let project = Project::new();
    let mut terminal = Terminal::start(&project, "demo --sample", SIZE);
    let screen = terminal.wait_for("bank-conflict").snapshot();
    assert_has(&screen, &["transpose.cu:10", "`[32]`", "`[33]`"]);
    assert_has(&row_with(&screen, "= tile[x][y]"), &["32×"]);
    terminal
        .point_at("= tile[x][y]", 0)
        .wait_for("the worst access takes 32 wavefronts, 1 would do");

    let source = "fatscope-demo/project/src/transpose.cu";
    project.edit(source, "tile[32][32]", "tile[32][33]");
    terminal.wait_while("bank-conflict").wait_for("✓ compiled");
    assert_has(&row_with(&terminal.snapshot(), "= tile[x][y]"), &[" 1×"]);
}
