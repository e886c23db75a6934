//! The guard catches a regression whatever else has changed. `FATSCOPE_TEST_SEED` chooses other builds.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::{Project, made_up};

const RULES: &str = "--fail-on spills,stack,registers+6";
const ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
struct Build {
    regression: Option<Regression>,
    /// The indices into `NAMES` and `ARCHITECTURES`.
    name: usize,
    architectures: usize,
    has_new_parameter: bool,
    is_moved: bool,
}

#[derive(Clone, Copy, Debug)]
enum Regression {
    Registers,
    Spills,
    Recursion,
    LocalArray,
}

/// Each has the namespace, the kernel's name and its template argument.
const NAMES: [[&str; 3]; 5] = [
    ["v1", "work", "Tile"],
    ["v2", "work", "Tile"],
    ["v1", "work", "Block"],
    ["v1", "update", "Tile"],
    ["other", "update", "Block"],
];
const ARCHITECTURES: [&[&str]; 4] = [&["90"], &["90a"], &["80", "90"], &["89"]];

impl Build {
    /// The regression is only on the first architecture, which may be one that the baseline lacks.
    fn source(&self) -> String {
        let [namespace, name, argument] = NAMES[self.name];
        let (count, bounds, extra) = match self.regression {
            None => (4, "", ""),
            Some(Regression::Registers) => (64, "", ""),
            Some(Regression::Spills) => (64, "__launch_bounds__(1024, 2)", ""),
            Some(Regression::Recursion) => (4, "", "p[0] = walk(n);"),
            Some(Regression::LocalArray) => (4, "", "volatile int a[50]; a[n] = 1; p[0] = a[1];"),
        };
        let first = ARCHITECTURES[self.architectures][0].trim_end_matches('a');
        let parameter = if self.has_new_parameter { ", int" } else { "" };
        format!(
            "#if __CUDA_ARCH__ == {first}0
            #define COUNT {count}
            #define BOUNDS {bounds}
            #define EXTRA {extra}
            #else
            #define COUNT 4
            #define BOUNDS
            #define EXTRA
            #endif
            static __device__ __noinline__ int walk(int n) {{ return n < 2 ? n : walk(n - 1) * walk(n - 2); }}
            __global__ void bystander(int *p) {{ *p = 1; }}
            namespace {namespace} {{
            struct {argument};
            template <class T> __global__ void BOUNDS {name}(volatile float *p, int n{parameter}) {{
              float held[COUNT];
              _Pragma(\"unroll\") for (int i = 0; i < COUNT; i++) held[i] = p[i];
              _Pragma(\"unroll\") for (int i = 0; i < COUNT; i++) p[i] = held[COUNT - 1 - i];
              EXTRA
            }}
            template __global__ void {name}<{argument}>(volatile float *, int{parameter});
            }}"
        )
    }

    fn write(&self, project: &Project, archive: &str) {
        let stem = if self.is_moved { "moved" } else { "kernels" };
        let mut command = format!("-w -fatbin {stem}.cu -o out");
        for arch in ARCHITECTURES[self.architectures] {
            command += &format!(" -gencode arch=compute_{arch},code=sm_{arch}");
        }
        project.write(&format!("{stem}.cu"), self.source());
        project.nvidia("nvcc", &command);
        let member = format!("{stem}.fatbin");
        project.write(
            archive,
            made_up::archive(&[(&member, &project.read("out"))]),
        );
    }
}

#[test]
fn a_regression_is_caught_through_any_other_change() {
    use Regression::*;
    let seed = std::env::var("FATSCOPE_TEST_SEED").unwrap_or_default();
    let mut random = TestRng::from_seed(
        RngAlgorithm::ChaCha,
        blake3::hash(seed.as_bytes()).as_bytes(),
    );
    let mut below = |count: usize| random.next_u32() as usize % count;
    let project = Project::new();
    Build::default().write(&project, "old.a");
    project.json("snapshot old.a -o old.snapshot", 0);
    let check = |build: Build| {
        build.write(&project, "new.a");
        for old in ["old.a", "old.snapshot"] {
            let run = project.run(&format!("diff {old} new.a {RULES} --json"));
            let passes = run.json()["verdict"]["outcome"] == "pass";
            let context = format!("{old} against {build:?}: {}", run.stderr);
            assert_eq!(passes, build.regression.is_none(), "{context}");
            assert_eq!(run.status, Some(i32::from(!passes)), "{context}");
        }
    };
    check(Build::default());
    for round in 0..ROUNDS {
        let sound = Build {
            regression: None,
            name: below(NAMES.len()),
            architectures: below(ARCHITECTURES.len()),
            has_new_parameter: below(2) == 0,
            is_moved: below(2) == 0,
        };
        check(sound);
        let regression = Some([Registers, Spills, Recursion, LocalArray][round % 4]);
        check(Build {
            regression,
            ..sound
        });
    }
}
