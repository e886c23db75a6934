//! The instances of a template can be told apart wherever they are named.

use crate::support::terminal::Terminal;
use crate::support::*;

/// The instances differ only in an argument of an argument, far into their names.
const SOURCE: &str = r#"
template <class Element, unsigned long Rows> struct Tiling_of_the_output_matrix_in_this_kernel {
  static constexpr int rows = Rows;
};
#define KERNEL(name, ...) template <class Tiling, __VA_ARGS__> __global__ void name(float *out, int n)
KERNEL(forward_pass, class Unused, class Spare, bool Masked) {
  __shared__ float tile[32][32];
  tile[threadIdx.y][threadIdx.x] = out[threadIdx.y * 32 + threadIdx.x] * Tiling::rows * 3;
  __syncthreads();
  out[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
template <unsigned long Rows> using Tiles = Tiling_of_the_output_matrix_in_this_kernel<float, Rows>;
template __global__ void forward_pass<Tiles<8>, Tiles<1>, Tiles<2>, true>(float *, int);
template __global__ void forward_pass<Tiles<48>, Tiles<1>, Tiles<2>, true>(float *, int);
"#;

#[test]
fn every_table_shows_the_argument_that_differs() {
    let project = Project::new();
    project.write("k.cu", SOURCE);
    project.write("new.cu", SOURCE.replace("* 3", "* 5"));
    let named = ["forward_pass<Rows=8>", "forward_pass<Rows=48>"];
    for command in [
        "functions k.cu",
        "grep LDS k.cu",
        "analyze k.cu",
        "sweep k.cu --vary fma=0,1",
        "diff k.cu new.cu",
    ] {
        assert_has(&project.run(&format!("{command} --arch 90")).stdout, &named);
    }
    let findings = project.run("analyze k.cu --arch 90 --block 32,32").stderr;
    assert_has(&findings, &named);
    assert_has(&findings, &["also in forward_pass<Rows="]);

    project.run("compile k.cu -o k.cubin").assert_status(0);
    for command in ["functions", "size --by function", "compat --arch 90"] {
        let unnamed = project.run(&format!("{command} k.cubin")).stdout;
        assert_has(&unnamed, &["forward_pass<…8…>", "forward_pass<…48…>"]);
    }
    for flag in ["--json", "--wide"] {
        let exact = project.run(&format!("functions k.cu {flag}")).stdout;
        assert_has(&exact, &["_in_this_kernel<float, (unsigned long)48>"]);
    }
}

#[test]
fn the_list_and_the_search_show_the_argument_that_differs() {
    let project = Project::new();
    project.write("k.cu", SOURCE);
    let mut terminal = Terminal::start(&project, "k.cu --arch 90", (200, 40));
    terminal.wait_for(" Rows=8").wait_for(" Rows=48");
    let screen = terminal
        .press("\x10forward")
        .wait_for("> forward")
        .snapshot();
    let results = screen.split("> forward").nth(1).unwrap();
    assert_has(results, &["forward_pass<Rows=8>", "forward_pass<Rows=48>"]);
    let screen = terminal.press(" rows=48").wait_for("> forward rows=48");
    let screen = screen.snapshot();
    let results = screen.split("> forward rows=48").nth(1).unwrap();
    assert_eq!(results.matches(" kernel ┃").count(), 1, "{screen}");
    assert_has(results, &["forward_pass<Rows=48>"]);
}
