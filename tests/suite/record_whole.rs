//! A recording has all that the program did, or says what it lacks.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use crate::record::{project, record};
use crate::support::terminal::Terminal;
use crate::support::{
    Project, Run, assert_has, codes, items, nvidia_tool, text, wait_until, words_of,
};

const KERNEL: &str = "extern \"C\" __global__ void step(float *p) {\n  p[threadIdx.x] = p[threadIdx.x] * 0.1 + 0.2;\n}\n";

fn jobs(project: &Project, folder: &str) -> Vec<String> {
    let describe = |job: &Value| {
        let form = job["output"]
            .as_str()
            .and_then(|path| path.rsplit('.').next());
        format!(
            "{} {} {}",
            text(job, "kind"),
            text(job, "status"),
            form.unwrap_or("-")
        )
    };
    items(&project.json(&format!("list {folder}"), 0), "jobs")
        .iter()
        .map(describe)
        .collect()
}

#[test]
fn every_use_of_a_handle_is_a_job() {
    let project = project();
    project
        .write("k.cu", KERNEL)
        .write("include/value.h", "#define VALUE 5\n");
    record(&project, "PYTHON handles.py", 0);
    #[rustfmt::skip]
    let expected = [
        "compile failed -", "compile ok cubin", "compile ok ptx", "compile ok cubin",
        "link ok cubin", "compile ok cubin", "compile ok cubin", "compile failed -",
    ];
    assert_eq!(jobs(&project, "rec"), expected);
    let replayed = project.json("replay rec", 1);
    let verdicts = items(&replayed, "jobs")
        .iter()
        .map(|job| text(job, "replay"));
    let others = Vec::from_iter(verdicts.filter(|it| !["equal", "same-code"].contains(it)));
    assert_eq!(others, ["fails-alike"], "{replayed:#}");
    assert_has(&words_of(&replayed, "not-checked"), &["no link set"]);

    let analyzed = project.json("analyze rec --arch 80", 0);
    assert_eq!(
        items(&analyzed, "diagnostics")[0]["location"]["line"],
        2,
        "{analyzed:#}"
    );
}

#[test]
fn ptxas_is_judged_by_its_status_and_keeps_the_values_of_its_options() {
    let project = project();
    project
        .write("k.cu", KERNEL)
        .nvidia("nvcc", "-ptx -arch=sm_90 k.cu");
    let run = |folder: &str, words: &str| {
        let ptxas = nvidia_tool("ptxas");
        project.run(&format!(
            "record -o {folder} -- {} -arch sm_90 {words}",
            ptxas.display()
        ));
        jobs(&project, folder)
    };
    assert_eq!(
        run("apart", "--fmad false -dlcm cg k.ptx"),
        ["compile ok cubin"]
    );
    project.run("replay apart").assert_status(0);
    project.edit("k.ptx", "ret;", "nonsense;");
    assert_eq!(run("stale", "k.ptx -o elf.o"), ["compile failed -"]);

    std::fs::copy("/bin/cat", project.path("ptxas_report")).unwrap();
    project
        .run("record -o other -- ./ptxas_report k.ptx")
        .assert_status(0);
    assert_eq!(jobs(&project, "other"), [""; 0]);
}

#[test]
fn a_signal_reaches_the_program_once() {
    let project = project();
    project.write(
        "count.cpp",
        r#"
#include <csignal>
#include <cstdio>
#include <unistd.h>
volatile sig_atomic_t heard, is_done;
int main() {
  for (int number : (int[]){SIGTERM, SIGXCPU}) signal(number, [](int) { heard = heard + 1; });
  signal(SIGUSR2, [](int) { is_done = 1; });
  puts("ready"), fflush(stdout);
  while (!heard) usleep(1000);
  puts("heard"), fflush(stdout);
  while (!is_done) usleep(1000);
  printf("%d", heard);
}"#,
    );
    Run::of(&mut project.command_of("g++", "count.cpp -o count")).assert_status(0);
    for (index, (signal, is_for_group)) in [
        (Signal::TERM, true),
        (Signal::TERM, false),
        (Signal::XCPU, false),
    ]
    .into_iter()
    .enumerate()
    {
        let mut command = project.command(&format!("record -o rec{index} -- ./count"));
        let mut child = command
            .process_group(0)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let id = Pid::from_child(&child);
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let mut text = String::new();
        output.read_line(&mut text).unwrap();
        if is_for_group {
            // While fatscope is stopped, the program takes the signal, so two cannot merge into one.
            kill_process(id, Signal::STOP).unwrap();
            kill_process_group(id, signal).unwrap();
        } else {
            kill_process(id, signal).unwrap();
        }
        output.read_line(&mut text).unwrap();
        kill_process(id, Signal::CONT).unwrap();
        kill_process(id, Signal::USR2).unwrap();
        output.read_to_string(&mut text).unwrap();
        assert!(child.wait().unwrap().success());
        assert_eq!(text, "ready\nheard\n1", "case {index}");
    }
}

#[test]
fn a_child_that_outlives_the_program_is_named_and_its_jobs_can_be_had() {
    let project = project();
    project
        .write("k.cu", KERNEL)
        .nvidia("nvcc", "-ptx -arch=sm_90 k.cu");
    let ptxas = nvidia_tool("ptxas").display().to_string();
    let late = format!("until [ -e go ]; do sleep 0.1; done; {ptxas} -arch sm_90 k.ptx; : >ended");
    let run = project.run(&format!(
        "record -o rec -- sh -c '({late}) >/dev/null 2>&1 &'"
    ));
    project.write("go", "");
    assert_has(
        &run.stderr,
        &["the program left", "sh (", "record --from rec"],
    );
    wait_until("the child", || project.path("ended").exists().then_some(()));
    project.run("record --from rec -o whole").assert_status(0);
    assert_eq!(jobs(&project, "whole"), ["compile ok cubin"]);
}

#[test]
fn timing_says_what_is_missing_before_the_program_starts() {
    let project = project();
    let refused = project
        .run("record --time -o rec -- touch ran")
        .assert_status(2);
    assert_has(
        &refused.stderr,
        &["no usable GPU", "needs CUPTI", "pip install"],
    );
    assert!(!project.path("ran").exists() && !project.path("rec").exists());
}

fn journal_record(event: &str, fields: &[&[u8]]) -> Vec<u8> {
    const MAGIC: u64 = 0x0001_6C6E_726A_F5FA;
    let fields = [&[event.as_bytes()], fields].concat();
    let size = 8 * (10 + fields.len() as u64) + fields.concat().len() as u64;
    let mut words = vec![MAGIC, size, 7, 1, 7, 0, 0, 0, fields.len() as u64];
    words.extend(fields.iter().map(|field| field.len() as u64));
    let mut record = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    record.extend(fields.concat());
    record.extend((size ^ MAGIC).to_le_bytes());
    record
}

/// The journal is written here as the timer writes it. `tests/benchmarks/timing.py` checks that on a GPU.
#[test]
fn a_timed_recording_has_only_what_ran_with_each_variant_and_its_launch() {
    let project = project();
    let mut journal = journal_record("timing", &[]);
    for threads in [128, 256] {
        let kernel = format!(
            "extern \"C\" __global__ void __block_size__(({threads}, 1, 1)) tuned(float *p) {{
               extern __shared__ float s[]; s[threadIdx.x] = *p; __syncthreads(); *p = s[1]; }}"
        );
        project
            .write("k.cu", kernel + KERNEL)
            .nvidia("nvcc", "-cubin -arch=sm_90 k.cu");
        journal.extend(journal_record("module", &[&project.read("k.cubin")]));
    }
    for (threads, shared, nanoseconds) in [(128, 1024, 1_000_000), (256, 160 << 10, 5_000_000)] {
        let shape: [u64; 13] = [
            0,
            16,
            64,
            1,
            1,
            threads,
            1,
            1,
            0,
            shared,
            10,
            nanoseconds,
            1,
        ];
        journal.extend(journal_record(
            "ran",
            &[b"tuned", shape.map(u64::to_le_bytes).as_flattened()],
        ));
    }
    journal.extend(journal_record("profiler", &[]));
    project
        .write("old/recording.jsonl", "{\"fatscope_recording\":2}\n")
        .write("old/journal", journal);
    project.run("record --from old -o rec").assert_status(0);

    let listed = project.json("list rec", 0);
    let times = items(&listed, "kernels")
        .iter()
        .map(|it| (it["total_ms"].as_f64(), it["uncertain"].as_bool()));
    assert_eq!(
        Vec::from_iter(times),
        [(Some(5.0), Some(false)), (Some(1.0), Some(false))]
    );
    assert_has(
        &words_of(&listed, "incomplete-recording"),
        &["clashed", "profiler"],
    );
    assert_eq!(
        items(&project.json("functions rec", 0), "functions").len(),
        2
    );
    let analyzed = project.json("analyze rec", 0);
    assert!(!codes(&analyzed).contains(&"accidental-double"));
    let blocks = items(&analyzed, "functions")
        .iter()
        .map(|it| it["occupancy"]["blocks"].as_u64());
    assert_eq!(Vec::from_iter(blocks), [Some(1), Some(16)]);

    let mut terminal = Terminal::start(&project, "rec", (120, 30));
    terminal
        .wait_for("Kernels, by total time")
        .wait_for("tuned  (variant 2)");
    terminal.wait_for("10× <<<64, 256, 163840>>> in 5.00 ms");
    terminal
        .press("\t")
        .wait_for("Jobs, in order")
        .press("\t\r")
        .wait_for("q goes back")
        .wait_for("EXIT");
}
