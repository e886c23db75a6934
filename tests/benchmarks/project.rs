//! The demo's project against its own build, and opening large projects, in one run: `cargo bench`.

#[allow(dead_code, unused_imports, reason = "shared with the tests")]
#[path = "../suite/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use support::Project;
use support::terminal::Terminal;

const RUNS: usize = 5;
const SIZE: (u16, u16) = (160, 40);
/// People type between saves.
const BETWEEN_SAVES: Duration = Duration::from_secs(6);
const SOURCE: &str = "project/src/dense.cu";

fn timed(job: impl FnOnce()) -> Duration {
    let started = Instant::now();
    job();
    started.elapsed()
}

fn median(job: impl FnMut(usize) -> Duration) -> Duration {
    let mut times: Vec<_> = (0..RUNS).map(job).collect();
    times.sort();
    times[RUNS / 2]
}

fn report(job: &str, theirs: Duration, ours: Duration) {
    let ratio = theirs.as_secs_f64() / ours.as_secs_f64();
    println!("| {job} | {theirs:.1?} | {ours:.2?} | {ratio:.1} |");
}

fn main() {
    let project = Project::new();
    project.run("demo .").assert_status(0);
    let cmake = project.cmake();
    cmake("-G Ninja -S project -B built");
    let build = median(|_| {
        project.edit(SOURCE, "#include", "#include");
        timed(|| cmake("--build built --target CMakeFiles/layers.dir/src/dense.cu.o"))
    });

    println!("| Job | The build | fatscope | Ratio |\n| --- | --- | --- | --- |");
    let open = |file: &str| {
        Terminal::start(
            &project,
            &format!("project/src/{file} --project built --trust"),
            SIZE,
        )
    };
    let cold = median(|_| {
        let _ = std::fs::remove_dir_all(project.path("../home/.cache"));
        let (started, mut terminal) = (Instant::now(), open("dense.cu"));
        terminal
            .wait_during_work("equals the built object")
            .wait_during_work("live SASS");
        started.elapsed()
    });
    report("Source to shipped code on screen, cold", build, cold);
    report(
        "Save to preview, template kernel",
        build,
        saves(&project, open("gemm.cuh"), "gemm.cuh", "= sums[y][x]"),
    );
    report(
        "Save to preview, CUB kernel",
        build,
        saves(&project, open("norm.cuh"), "norm.cuh", "squares / n"),
    );
    sixteen_instances("with plain parameters", "float scale;");
    sixteen_instances("with a host type", "float scale; const std::string *label;");

    println!("\n| Job | Time |\n| --- | --- |");
    for generator in ["Ninja", "Unix Makefiles"] {
        many_sources(generator);
    }
    large_database();
}

/// Each save adds another number to `expression`.
fn saves(project: &Project, mut terminal: Terminal, file: &str, expression: &str) -> Duration {
    terminal.wait_for("✓ compiled").press("3");
    median(|run| {
        std::thread::sleep(BETWEEN_SAVES);
        let number = 7771 + run;
        let time = timed(|| {
            let edited = format!("{expression} * {number}.5f");
            let text = String::from_utf8(project.read(&format!("project/src/{file}"))).unwrap();
            let earlier = format!("{expression} * {}.5f", number - 1);
            let old = if text.contains(&earlier) {
                &earlier
            } else {
                expression
            };
            project.edit(&format!("project/src/{file}"), old, &edited);
            terminal.wait_during_work("preview: by NVRTC");
        });
        assert_preview_was_right(&mut terminal);
        time
    })
}

/// `fields` are those of the kernel's parameter. A type of the host's library rules out NVRTC.
fn sixteen_instances(case: &str, fields: &str) {
    let project = Project::new();
    project.write(
        "sorts.cu",
        include_str!("sorts.cu").replace("float scale;", fields),
    );
    let arguments = "-O3 -arch=sm_90 -c sorts.cu -o sorts.o";
    project.database(&[project.entry("sorts.cu", &format!("$NVCC {arguments}"))]);
    let build = median(|_| timed(|| drop(project.nvidia("nvcc", arguments).assert_status(0))));
    let mut terminal = Terminal::start(&project, "sorts.cu --trust", SIZE);
    terminal.wait_for("✓ compiled");
    let save = median(|run| {
        std::thread::sleep(BETWEEN_SAVES);
        let time = timed(|| {
            project.edit(
                "sorts.cu",
                "options.scale",
                &format!("options.scale + {run}.5f"),
            );
            terminal
                .wait_during_work("preview: ")
                .wait_during_work(&format!("+ {run}.5f"));
        });
        assert_preview_was_right(&mut terminal);
        time
    });
    report(
        &format!("Save to preview, one of 16 CUB instances {case}"),
        build,
        save,
    );
}

fn until_drawn(project: &Project, words: &str) -> Duration {
    median(|_| {
        let (started, mut terminal) = (Instant::now(), Terminal::start(project, "build", SIZE));
        terminal.wait_during_work(words);
        started.elapsed()
    })
}

fn many_sources(generator: &str) {
    let project = Project::new();
    let mut script = "cmake_minimum_required(VERSION 3.25)\nproject(many CUDA)\n".to_owned();
    for index in 0..150 {
        project.write(&format!("unit{index}.cu"), "__global__ void k() {}");
        script += &format!("add_library(part{index} unit{index}.cu)\n");
    }
    project.write("CMakeLists.txt", script).cmake()(&format!("-G '{generator}' -B build"));
    println!(
        "| The tree of 150 targets, {generator} | {:.0?} |",
        until_drawn(&project, "150 sources")
    );
}

fn large_database() {
    let project = Project::new();
    let flags = "-DOPTION=1 -I/a/long/path/to/some/include/folder ".repeat(12);
    let model = project
        .entry(
            "NAME",
            &format!("$NVCC {flags} -arch=sm_90 -c NAME -o OBJECT"),
        )
        .to_string();
    let entries = (0..50_000).map(|index| {
        let object = format!("CMakeFiles/part{}.dir/{index}.o", index / 100);
        model
            .replace("NAME", &format!("src/unit{index}.cu"))
            .replace("OBJECT", &object)
    });
    project.write(
        "build/compile_commands.json",
        format!("[{}]", Vec::from_iter(entries).join(",\n")),
    );
    println!(
        "| The tree of a database of 50,000 entries | {:.0?} |",
        until_drawn(&project, "50,000 sources")
    );
}

/// Waits for nvcc's code, which the workbench compares with the preview.
fn assert_preview_was_right(terminal: &mut Terminal) {
    let screen = terminal.wait_for("✓ compiled").text();
    assert!(!screen.contains("preview-differed"));
}
