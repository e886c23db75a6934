//! Seeded programs of every kind that `compat` has a rule for, each launched for real.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proptest::prelude::{Just, Strategy, prop_oneof};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{collection, sample};
use rayon::prelude::*;
use serde_json::Value;

use crate::device;
use crate::support::{Project, Run, items, text};

const PROGRAMS: usize = 320;

/// Each is a virtual architecture, and what is made of it.
#[rustfmt::skip]
const TARGETS: [(&str, &str); 12] = [
    ("75", "sm_75"), ("80", "sm_80"), ("90", "sm_90"), ("90a", "sm_90a"), ("100", "sm_100"),
    ("75", "sm_90"), ("80", "sm_90"),
    ("75", "compute_75"), ("80", "compute_80"), ("90", "compute_90"), ("90a", "compute_90a"),
    ("100", "compute_100"),
];

/// A kernel that works writes its `__CUDA_ARCH__`.
#[derive(Clone, Copy)]
struct Body {
    code: &'static str,
    cluster: u32,
    /// ptxas may refuse it, so nvcc must not make SASS of it.
    is_only_ptx: bool,
}

const fn body(code: &'static str) -> Body {
    Body {
        code,
        cluster: 1,
        is_only_ptx: false,
    }
}

const fn in_clusters(cluster: u32) -> Body {
    Body {
        cluster,
        ..body("*out = __ARCH;")
    }
}

const fn only_ptx(code: &'static str) -> Body {
    Body {
        is_only_ptx: true,
        ..body(code)
    }
}

const BODIES: [Body; 20] = [
    body("*out = __ARCH;"),
    body("*out = __ARCH;"),
    body("\n#if __CUDA_ARCH__ >= 900\n*out = __ARCH;\n#endif\n"),
    body("\n#if __CUDA_ARCH__ >= 800\n*out = __ARCH;\n#else\n__trap();\n#endif\n"),
    body(
        "\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n*out = __ARCH;\n#else\nprintf(\"no\\n\"); __trap();\n#endif\n",
    ),
    body("if (*out) __trap(); *out = __ARCH;"),
    body(
        "volatile int *p = out + 1; int v[90];
    _Pragma(\"unroll\") for (int i = 0; i < 90; i++) v[i] = p[i];
    _Pragma(\"unroll\") for (int i = 0; i < 90; i++) p[i] = v[89 - i];
    *out = __ARCH;",
    ),
    body("*out = __ARCH + CALLEE;"),
    body("*out = __ARCH + CALLEE;"),
    body("volatile char a[4000]; USE(a)"),
    body("volatile char a[600000]; USE(a)"),
    body(
        "\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n__shared__ volatile char a[60000]; USE(a)\n#else\n*out = __ARCH;\n#endif\n",
    ),
    in_clusters(2),
    in_clusters(16),
    in_clusters(32),
    only_ptx("asm volatile(\"{.reg .pred e; elect.sync _|e, 1;}\"); *out = __ARCH;"),
    only_ptx("asm volatile(\"no.such.instruction;\"); *out = __ARCH;"),
    only_ptx("__shared__ volatile char a[60000]; USE(a)"),
    only_ptx("__shared__ volatile char a[240000]; USE(a)"),
    only_ptx("static __constant__ char c[70000] = {0, 1}; *out = __ARCH + c[out[1]];"),
];

/// It prints the error of the launch, the error after it, what the kernel wrote, and the largest block.
const MAIN: &str = r#"#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
__attribute__((weak)) int launch_0(int *), launch_1(int *), launch_2(int *);
int main(int, char **words) {
    int (*launches[])(int *) = {launch_0, launch_1, launch_2}, *out = 0, written = 0;
    cudaMalloc(&out, 4096);
    cudaMemset(out, 0, 4096);
    int block = launches[atoi(words[1])](out), launched = cudaGetLastError();
    int finished = cudaMemcpy(&written, out, 4, cudaMemcpyDeviceToHost);
    fprintf(stderr, "%d %d %d %d", launched, finished, written, block);
}"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Naming {
    Own,
    Static,
    Template,
    WeakTemplate,
    DependsOnArch,
}

#[derive(Clone, Debug)]
struct Unit {
    targets: Vec<(&'static str, &'static str)>,
    body: usize,
    /// The architecture of its LTO-IR, if the program has LTO.
    lto: Option<&'static str>,
    /// With LTO-IR, it then has no other code.
    is_only_lto: bool,
}

#[derive(Clone, Debug)]
struct Program {
    units: Vec<Unit>,
    naming: Naming,
    /// The target of the device link, if the units are relocatable.
    link: Option<&'static str>,
    has_lto: bool,
    is_stripped: bool,
    flags: &'static str,
}

fn programs() -> impl Strategy<Value = Program> {
    use Naming::{DependsOnArch, Own, Static, Template, WeakTemplate};
    let unit = (
        sample::subsequence(&TARGETS[..], 1..=3),
        0..BODIES.len(),
        sample::select(&[None, Some("75"), Some("75"), Some("80"), Some("90")][..]),
        proptest::bool::weighted(0.25),
    );
    let unit = unit.prop_map(|(targets, body, lto, is_only_lto)| Unit {
        targets,
        body,
        lto,
        is_only_lto,
    });
    let link = prop_oneof![
        1 => Just(None),
        2 => sample::select(&["sm_75", "sm_80", "sm_90"][..]).prop_map(Some)
    ];
    let naming =
        sample::select(&[Own, Own, Own, Static, Template, WeakTemplate, DependsOnArch][..]);
    let flags = sample::select(
        &[
            "",
            "",
            "-lineinfo",
            "-Xfatbin -compress-all",
            "--compress-mode=size",
        ][..],
    );
    (
        collection::vec(unit, 1..=3),
        naming,
        link,
        proptest::bool::ANY,
        proptest::bool::weighted(0.35),
        flags,
    )
        .prop_map(
            |(units, naming, link, has_lto, is_stripped, flags)| Program {
                has_lto: has_lto && link.is_some(),
                units,
                naming,
                link,
                flags,
                // Only the host's symbols show an instance that is missing.
                is_stripped: is_stripped && naming != DependsOnArch,
            },
        )
}

impl Program {
    /// As `compat` demangles it.
    fn kernel(&self, unit: usize) -> String {
        match self.naming {
            Naming::Own => format!("own_{unit}"),
            Naming::Static => "shared".to_owned(),
            Naming::Template | Naming::WeakTemplate => "shared<1>".to_owned(),
            Naming::DependsOnArch => format!("sized_{unit}<1>"),
        }
    }

    fn body(&self, unit: usize) -> Body {
        let has_own_body = matches!(self.naming, Naming::Own | Naming::DependsOnArch);
        BODIES[self.units[if has_own_body { unit } else { 0 }].body]
    }

    /// Only the symbols of SASS or PTX show an instance that is missing.
    fn has_only_lto_ir(&self, number: usize) -> bool {
        let unit = &self.units[number];
        self.has_lto
            && unit.lto.is_some()
            && unit.is_only_lto
            && self.naming != Naming::DependsOnArch
    }

    fn gencode(&self, number: usize) -> String {
        let unit = &self.units[number];
        let lto = unit.lto.filter(|_| self.has_lto);
        let mut flags = BTreeSet::new();
        flags.extend(lto.map(|arch| format!(" -gencode arch=compute_{arch},code=lto_{arch}")));
        if !self.has_only_lto_ir(number) {
            for &(from, code) in &unit.targets {
                let code = match self.body(number).is_only_ptx {
                    true => &format!("compute_{from}"),
                    false => code,
                };
                flags.insert(format!(" -gencode arch=compute_{from},code={code}"));
            }
        }
        String::from_iter(flags)
    }

    fn source(&self, unit: usize) -> String {
        let kernel = self.kernel(unit);
        let (head, launched) = match self.naming {
            Naming::Own => (String::new(), kernel.clone()),
            Naming::Static => ("static".to_owned(), kernel.clone()),
            Naming::DependsOnArch => (
                "template <int>".to_owned(),
                kernel.replace("<1>", "<__ARCH ? 2 : 1>"),
            ),
            _ => ("template <int>".to_owned(), kernel.clone()),
        };
        let Body { code, cluster, .. } = self.body(unit);
        let callee = if self.link.is_some() {
            self.units.len() - 1
        } else {
            unit
        };
        let name = kernel.trim_end_matches("<1>");
        format!(
            "#include <cstdio>
#ifdef __CUDA_ARCH__
#define __ARCH __CUDA_ARCH__
#else
#define __ARCH 0
#endif
#if __ARCH >= 900 && {cluster} > 1
#define CLUSTER __cluster_dims__({cluster})
#else
#define CLUSTER
#endif
#define USE(a) a[out[1]] = 0; *out = __ARCH + a[out[2]];
#define CALLEE zero_{callee}(out)
__device__ int zero_{callee}(int *);
__noinline__ __device__ int zero_{unit}(int *out) {{ return out[100]; }}
{head} __global__ void CLUSTER {name}(int *out) {{ {code} }}
int launch_{unit}(int *out) {{
    cudaFuncAttributes attributes = {{}};
    cudaFuncGetAttributes(&attributes, {launched});
    if ({cluster} > 8) cudaFuncSetAttribute({launched}, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    {launched}<<<{cluster}, 1>>>(out);
    return attributes.maxThreadsPerBlock;
}}"
        )
    }

    /// False if nvcc refuses it, as it does a call into a unit with no code for the link.
    fn build(&self, project: &Project, nvcc: &Path) -> bool {
        let run = |arguments: String| {
            Run::of(&mut project.command_of(nvcc, &arguments)).status == Some(0)
        };
        let mode = if self.link.is_some() { "-dc" } else { "-c" };
        let stub = if self.naming == Naming::WeakTemplate {
            "-static-global-template-stub=false"
        } else {
            ""
        };
        let mut objects = String::new();
        for number in 0..self.units.len() {
            project.write(&format!("{number}.cu"), self.source(number));
            let targets = self.gencode(number);
            objects += &format!(" {number}.o");
            if !run(format!(
                "-w {mode} {stub} {} {targets} {number}.cu",
                self.flags
            )) {
                return false;
            }
        }
        let strip = if self.is_stripped { "-Xlinker -s" } else { "" };
        let lto = if self.has_lto { "-dlto" } else { "" };
        project.write("main.cpp", MAIN);
        run(format!(
            "-w -arch={} {lto} {strip} main.cpp {objects} -o app",
            self.link.unwrap_or("sm_75")
        ))
    }
}

#[derive(Debug)]
struct Launch {
    is_refused: bool,
    traps: bool,
    written: u64,
    largest_block: u64,
}

fn launch(project: &Project, unit: usize) -> Launch {
    let run = Run::of(&mut project.command_of(project.path("app"), &unit.to_string()));
    let numbers = Vec::from_iter(
        run.stderr
            .split(' ')
            .map(|word| word.parse::<u64>().unwrap()),
    );
    // A trap can also be quick enough to fail the launch itself.
    let traps = [numbers[0], numbers[1]]
        .iter()
        .any(|error| (710..720).contains(error));
    Launch {
        is_refused: numbers[0] != 0 && !traps,
        traps,
        written: numbers[2],
        largest_block: numbers[3],
    }
}

/// A row stands for all copies of its name, and describes one of them.
fn agrees(row: &Value, launches: &[Launch], program: &Program) -> bool {
    // The driver's linker keeps one of a template's bodies, which may be a stub while another is not.
    let may_be_stub = row["linked_at_load"] == true
        && program.units.len() > 1
        && matches!(program.naming, Naming::Template | Naming::WeakTemplate);
    let is_described = |launch: &Launch| {
        let does_the_same = match row["stub"].as_str() {
            Some("empty") => !launch.traps && launch.written == 0,
            Some(_) => launch.traps,
            None if launch.written == 0 => may_be_stub,
            None => row["virtual_arch"]
                .as_str()
                .is_none_or(|own| own.starts_with(&format!("compute_{}", launch.written / 10))),
        };
        does_the_same
            && row["largest_block"]
                .as_u64()
                .is_none_or(|block| block == launch.largest_block)
    };
    let is_refused = launches.iter().any(|launch| launch.is_refused);
    match text(row, "status") {
        "unknown" => ["stripped", "its stack"]
            .iter()
            .any(|cause| text(row, "reason").contains(cause)),
        "none" => is_refused,
        _ => !is_refused && launches.iter().any(is_described),
    }
}

/// The status of each kernel, or what went wrong.
fn check(program: &Program, nvcc: &Path) -> Option<Vec<Result<String, String>>> {
    let project = Project::on_gpu();
    if !program.build(&project, nvcc) {
        return None;
    }
    let compat = project.json_whatever_the_status("compat app");
    let mut launches: BTreeMap<String, Vec<Launch>> = BTreeMap::new();
    let mut unchecked = items(&compat["verdict"], "unchecked").iter();
    let has_opaque_gap = unchecked.any(|part| part["code"] == "opaque-entries");
    for unit in 0..program.units.len() {
        let launch = launch(&project, unit);
        // LTO-IR that the link left out has no rows, and the verdict says so.
        if !(launch.is_refused && has_opaque_gap && program.has_only_lto_ir(unit)) {
            let kernel = program.kernel(unit);
            launches.entry(kernel).or_default().push(launch);
        }
    }
    let verdicts = launches.iter().map(|(kernel, launches)| {
        let rows = Vec::from_iter(
            items(&compat, "kernels")
                .iter()
                .filter(|row| text(row, "demangled").starts_with(&format!("{kernel}("))),
        );
        let worst = rows
            .iter()
            .min_by_key(|row| (row["status"] != "none", row["stub"].is_null()));
        match worst {
            Some(row) if agrees(row, launches, program) => Ok(kind_of(row)),
            _ => Err(format!(
                "{program:?}\n  {kernel}: {launches:?}\n  {}",
                serde_json::json!(rows)
            )),
        }
    });
    let mut verdicts = Vec::from_iter(verdicts);
    let all_launch = launches.values().flatten().all(|it| !it.is_refused);
    let outcome = text(&compat["verdict"], "outcome");
    verdicts.push(match (outcome, all_launch) {
        ("pass", false) | ("fail", true) if !has_opaque_gap => Err(format!(
            "{program:?}\n  {outcome}: {launches:?}\n  {}",
            compat["diagnostics"]
        )),
        _ if program.has_lto => Ok(format!("program with LTO: {outcome}")),
        _ => Ok(format!("program: {outcome}")),
    });
    Some(verdicts)
}

/// Names the rule that decided a row, to show that the programs reach each one.
fn kind_of(row: &Value) -> String {
    let reason = text(row, "reason");
    let detail = if reason.contains("does not compile") {
        "refused PTX"
    } else if reason.contains("the limit") {
        "past a limit"
    } else if row["linked_at_load"] == true && row["stub"].is_null() {
        "linked at load"
    } else {
        text(row, "stub")
    };
    format!("{} {detail}", text(row, "status"))
}

pub fn compat_agrees_with_real_launches() {
    let seed = std::env::var("FATSCOPE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut runner = TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(seed),
        ..Config::default()
    });
    let all =
        Vec::from_iter((0..PROGRAMS).map(|_| programs().new_tree(&mut runner).unwrap().current()));
    let nvcc = device::nvcc(&Project::on_gpu());
    let results: Vec<_> = all
        .par_iter()
        .filter_map(|program| check(program, &nvcc))
        .collect();
    let (mut counts, mut disagreements) = (BTreeMap::<&str, usize>::new(), Vec::new());
    for verdict in results.iter().flatten() {
        match verdict {
            Ok(status) => *counts.entry(status).or_default() += 1,
            Err(story) => disagreements.push(story.as_str()),
        }
    }
    println!(
        "{} programs: {counts:?}, {} disagreements",
        results.len(),
        disagreements.len()
    );
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert!(results.len() >= PROGRAMS / 2);
    for kind in [
        "none refused PTX",
        "none past a limit",
        "program with LTO: pass",
    ] {
        assert!(counts.contains_key(kind), "no {kind}");
    }
}
