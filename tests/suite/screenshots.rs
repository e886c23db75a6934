//! Regenerates `screenshots/` from the real program:
//! `cargo test --release screenshots -- --ignored`.

use std::path::{Path, PathBuf};

use crate::support::picture::{self, DARK, LIGHT, Palette};
use crate::support::terminal::{ESCAPE, Terminal};
use crate::support::{Project, Run, package, python_environment};

const SIZE: (u16, u16) = (124, 34);

fn stored(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("screenshots")
        .join(file)
}

fn render(project: &Project, terminal: &Terminal, palette: Palette, zoom: f32, target: &Path) {
    project.write(".picture.svg", picture::svg(terminal.screen(), palette));
    let mut convert = project.command_of(
        "rsvg-convert",
        &format!("--zoom {zoom} .picture.svg --output"),
    );
    Run::of(convert.arg(target)).assert_status(0);
}

fn take(project: &Project, terminal: &mut Terminal, name: &str, palette: Palette) {
    terminal.snapshot();
    render(
        project,
        terminal,
        palette,
        1.5,
        &stored(&format!("{name}.png")),
    );
}

fn start(project: &Project, arguments: &str, size: (u16, u16)) -> Terminal {
    Terminal::start(project, &format!("{arguments} --theme dark"), size)
}

fn library(requirement: &str, file: &str) -> String {
    format!("'{}'", package(requirement).join(file).display())
}

#[test]
#[ignore = "rewrites screenshots/, and needs rsvg-convert and the DejaVu fonts"]
fn regenerate_python() {
    let project = Project::new().with_variable("VIRTUAL_ENV", python_environment());
    project.copy("python");
    let signature = "matmul(*fp16, *fp16, *fp16, i32:16, i32:16)";
    let arguments = format!("with_triton.py --trust --instantiate '{signature}'");
    let mut terminal = start(&project, &arguments, SIZE);
    terminal
        .wait_for("✓ compiled")
        .press("2")
        .wait_for("live SASS");
    take(&project, &mut terminal, "python", DARK);
}

#[test]
#[ignore = "rewrites screenshots/, and needs rsvg-convert and the DejaVu fonts"]
fn regenerate() {
    let project = Project::new();
    project.run("demo .").assert_status(0);
    // The README's first picture is the screen that the demo opens on.
    let mut terminal = start(&project, "demo .", SIZE);
    terminal.wait_for("✓ linked").wait_for("non-lto-input");
    take(&project, &mut terminal, "workbench", DARK);

    terminal.press("3?").wait_for("Keys");
    take(&project, &mut terminal, "keys", DARK);

    terminal.press(ESCAPE).wait_while("Keys");
    terminal.press("2").wait_for("LDG");
    terminal.press("jjjjjjj");
    take(&project, &mut terminal, "source", DARK);

    project.edit("physics.cuh", "9.81f", "1.62f");
    terminal.wait_for("Δ").press("5").wait_for("// 1.62");
    take(&project, &mut terminal, "diff", DARK);

    terminal.press("3\x13").wait_for("Save the link set");
    take(&project, &mut terminal, "link-set", DARK);

    terminal.press(ESCAPE).wait_while("Save the link set");
    project.edit(
        "physics.cuh",
        "kBounce = 0.75f",
        "kBounce = 0.75f * rebound",
    );
    terminal.wait_for("compile failed");
    take(&project, &mut terminal, "stale", DARK);

    project.copy("cases/missing-definition");
    let mut terminal = start(&project, "shade.cu gamma.ltoir", (SIZE.0, 26));
    terminal
        .wait_for("press f")
        .press("u")
        .wait_for("Unresolved");
    take(&project, &mut terminal, "diagnosis", DARK);

    project.copy("code");
    let mut terminal = Terminal::start(&project, "spills.cu --arch 90 --theme light", SIZE);
    terminal
        .wait_for("spill-in-loop")
        .press("4")
        .wait_for("loop 1: ")
        .press("jj*");
    take(&project, &mut terminal, "sass-light", LIGHT);

    let torch = library("torch==2.11.0", "torch/lib/libtorch_cuda.so");
    let mut terminal = start(&project, &torch, SIZE);
    terminal
        .wait_for("130,498 functions")
        .press("s/softmax half sm_90\r")
        .wait_for(" of 130,498");
    take(&project, &mut terminal, "functions", DARK);
    terminal
        .press("\x10layer_norm sm_90")
        .wait_for("kernel, sm_90");
    take(&project, &mut terminal, "go-to", DARK);

    let nccl = library("nvidia-nccl-cu13==2.32.7", "nvidia/nccl/lib/libnccl.so.2");
    let mut terminal = Terminal::start(&project, &format!("{nccl} --theme light"), (SIZE.0, 24));
    terminal.wait_for("15,274 functions");
    terminal.press("5s").wait_for("identical");
    take(&project, &mut terminal, "size", LIGHT);

    let [older, newer] = ["10.4.0.35", "10.4.1.81"].map(|version| {
        let folder = package(&format!("nvidia-curand=={version}")).join("nvidia/cu13/lib");
        std::os::unix::fs::symlink(folder, project.path(version)).unwrap();
        format!("{version}/libcurand.so.10")
    });
    let mut terminal = start(
        &project,
        &format!("diff {older} {newer} --arch sm_90 --open"),
        (SIZE.0, 24),
    );
    terminal.wait_for(" changed");
    take(&project, &mut terminal, "comparison", DARK);
}

#[test]
#[ignore = "rewrites screenshots/, and needs rsvg-convert and the DejaVu fonts"]
fn regenerate_the_import() {
    let project = Project::new();
    project.run("demo .").assert_status(0);
    let cmake = project.cmake();
    cmake("-G Ninja -B build");
    cmake("--build build");
    let mut terminal = start(&project, "build --trust", SIZE);
    terminal.wait_for("✓ linked").wait_for("calls wind");
    take(&project, &mut terminal, "import", DARK);
}

/// The demo's project, built, and open on one of its files.
fn built_demo(file: &str, size: (u16, u16)) -> (Project, Terminal) {
    let project = Project::new();
    project.run("demo ..").assert_status(0);
    let folder = project.path("");
    std::fs::remove_dir(&folder).unwrap();
    std::fs::rename(folder.with_file_name("project"), &folder).unwrap();
    std::fs::remove_dir_all(project.path("build")).unwrap();
    let cmake = project.cmake();
    cmake("-G Ninja -B build");
    cmake("--build build");
    drop(cmake);
    let mut terminal = start(&project, file, size);
    terminal
        .wait_for("Trust this project?")
        .press("y")
        .wait_for("equals the built object");
    (project, terminal)
}

#[test]
#[ignore = "rewrites screenshots/, and needs rsvg-convert and the DejaVu fonts"]
fn regenerate_the_project() {
    let (project, mut terminal) = built_demo("src/gemm.cuh", (150, 34));
    terminal.wait_for("LDG").press(&"j".repeat(19));
    take(&project, &mut terminal, "project", DARK);

    terminal
        .point_at("Tile=128", 0)
        .press("V\x15maxrregcount=32,64,none\r")
        .wait_for("variant");
    take(&project, &mut terminal, "sweep", DARK);
    project.edit("src/gemm.cuh", "kPerThread = 4", "kPerThread = 8");
    terminal.press("5").wait_for("Δ regs +").wait_for("changed");
    take(&project, &mut terminal, "project-diff", DARK);
}

#[test]
#[ignore = "rewrites screenshots/, and needs rsvg-convert and the DejaVu fonts"]
fn regenerate_the_finding() {
    let (project, mut terminal) = built_demo("src/transpose.cu", (150, 34));
    terminal
        .point_at("bank-conflict", 0)
        .press("\r")
        .wait_for("◂ bank-conflict");
    take(&project, &mut terminal, "finding", DARK);
    project.edit("src/transpose.cu", "tile[32][32]", "tile[32][33]");
    terminal.wait_while("bank-conflict");
    take(&project, &mut terminal, "finding-fixed", DARK);
}

#[test]
#[ignore = "rewrites screenshots/, and needs rsvg-convert, ImageMagick and the DejaVu fonts"]
fn regenerate_the_animation() {
    let (project, mut terminal) = built_demo("src/transpose.cu", (140, 26));
    let mut frames = Vec::new();
    let mut frame = |terminal: &Terminal, hundredths: u32, caption: &str| {
        let file = format!(".frame-{}.png", frames.len());
        render(&project, terminal, DARK, 1.0, &project.path(&file));
        frames.push(format!("( -delay {hundredths} {file} -flatten -splice 0x34 -annotate +0+8 '{caption}' +repage )"));
    };
    terminal
        .point_at("bank-conflict", 0)
        .press("\r")
        .wait_for("◂ bank-conflict")
        .snapshot();
    frame(
        &terminal,
        350,
        "A bank conflict: 32 wavefronts, where 1 would do",
    );
    project.edit("src/transpose.cu", "tile[32][32]", "tile[32][33]");
    terminal.wait_while("bank-conflict").snapshot();
    frame(
        &terminal,
        350,
        "In the editor, [32] becomes [33]. After the save, the conflict is gone",
    );
    terminal.press("5").wait_for("tile[4224]").snapshot();
    frame(&terminal, 400, "The diff has the larger tile");
    let style = "-background #16181d -fill #d7dae0 -font DejaVu-Sans -pointsize 18 -gravity south";
    let arguments = format!(
        "{} {} -loop 0 -layers optimize",
        style.replace('#', "\\#"),
        frames.join(" ")
    );
    Run::of(
        project
            .command_of("convert", &arguments)
            .arg(stored("save-loop.gif")),
    )
    .assert_status(0);
}

#[test]
#[ignore = "rewrites screenshots/, and needs rsvg-convert and the DejaVu fonts"]
fn regenerate_the_recording() {
    let project = crate::record::project();
    let programs = "link_ok.py link_ok.py link_ok.py nvrtc_headers.py link_missing.py";
    project.write("train.py", format!("import subprocess, sys\nfor name in '{programs}'.split():\n    subprocess.run([sys.executable, name, 'out.cubin'])\n"));
    crate::record::record(&project, "PYTHON train.py", 0);
    let mut terminal = start(&project, "rec", (SIZE.0, 16));
    terminal.wait_for("failed");
    take(&project, &mut terminal, "recording", DARK);
}

#[test]
#[ignore = "rewrites screenshots/, and needs rsvg-convert and the DejaVu fonts"]
fn regenerate_explain() {
    let project = Project::new();
    project.copy("builds/cmake-library-order");
    let mut terminal = Terminal::with_build_tools(&project, "--theme dark -- make", (SIZE.0, 26));
    terminal.wait_for("library-order");
    terminal.press("\r").wait_for("defined in");
    take(&project, &mut terminal, "explain", DARK);
}
