//! Linking CUDA C++ sources.

use crate::support::*;

#[test]
fn the_toolkits_headers_work() {
    let project = Project::new();
    project.write("k.cu", "
        #include <cooperative_groups.h>
        #include <cub/block/block_reduce.cuh>
        #include <cuda/std/array>
        #include <cuda_fp16.h>
        __global__ void k(const __half *in, float *out) {
            using Reduce = cub::BlockReduce<float, 128>;
            __shared__ Reduce::TempStorage storage;
            cuda::std::array<float, 1> value{__half2float(in[cooperative_groups::this_thread_block().thread_rank()])};
            *out = Reduce(storage).Sum(value[0]);
        }");
    let result = project.json("link k.cu", 0);
    assert_has(text(&result, "ptx"), &["cvt.f32.f16", "shfl.sync"]);
    assert!(
        items(&result, "diagnostics").is_empty(),
        "{:#}",
        result["diagnostics"]
    );
}

#[test]
fn include_folders_macros_and_the_standard_reach_both_compilers() {
    let project = Project::new();
    let kernel =
        "#include <value.h>\n__global__ void k(int *p) { constexpr int v = VALUE; *p = v; }\n";
    project.write(
        "my include/value.h",
        "__host__ __device__ consteval int value(int a, int b) { return a * b; }",
    );
    project
        .write("device.cu", kernel)
        .write("host.cu", format!("{kernel}int main() {{}}"));
    for source in ["device.cu", "host.cu"] {
        let result = project.json(
            &format!("link {source} -I 'my include' -D 'VALUE=value(111,7)' --std c++20"),
            0,
        );
        assert_has(text(&result, "ptx"), &["777"]);
    }
}

#[test]
fn host_code_falls_back_to_nvcc() {
    let project = Project::new();
    project.write(
        "app.cu",
        "
        #include <cstdio>
        #include <vector>
        __device__ int twice(int);
        __global__ void k(int *p) { *p = twice(*p); }
        int main() { std::vector<int> v(1); k<<<1, 1>>>(v.data()); printf(\"done\"); }",
    );
    project.write(
        "twice.cu",
        "__device__ int twice(int x) { return x * 2468; }",
    );
    let result = project.json("link app.cu twice.cu", 0);
    assert_has(text(&result, "ptx"), &["2468"]);
    assert_has(&words_of(&result, "compiled-with-nvcc"), &["app.cu"]);
    assert_eq!(
        project.json("link app.cu twice.cu --no-lto", 0)["linked"],
        true
    );

    project.edit("app.cu", "twice(*p)", "twice(*q)");
    let failed = project.json("link app.cu twice.cu", 1);
    assert_has(
        &words_of(&failed, "source-compile-error"),
        &["app.cu:5", "\"q\""],
    );
    assert!(project.litter().is_empty());
}

#[test]
fn a_strangers_set_runs_nothing_and_writes_nothing() {
    let project = Project::new();
    project
        .write("host.cu", "__global__ void k() {}\nint main() {}")
        .write("mine.json", "{}");
    let link = |options: &str, status| {
        project.write(
            "set.toml",
            format!("version = 1\ninputs = ['host.cu']\n[options]\n{options}"),
        );
        project.json("link set.toml", status)
    };
    for escape in ["", r"\", r"\\"] {
        let result = link(
            &format!(r#"define = 'X={escape}" -wrapper touch -DY={escape}"'"#),
            1,
        );
        assert_has(&words_of(&result, "tool-failed"), &["shell"]);
    }
    for option in ["--fdevice-time-trace=mine.json", "-v,-optf,mine"] {
        assert_eq!(
            codes(&link(&format!("Xptxas = '{option}'"), 1)),
            ["invalid-link-set"]
        );
    }
    link(
        "define = ['A=\"b\"', 'C=f(1, 2)']\nXptxas = ['-O2', '-dlcm=cg', '-warn-spills']",
        0,
    );
}

#[test]
fn compiler_messages_point_at_file_and_line() {
    let project = Project::new();
    project.write(
        "k.cu",
        "#include \"sub/h.cuh\"\n__global__ void k(int *p) {\n  int idle;\n  *p = f();\n}\n",
    );
    project.write("sub/h.cuh", "\n__device__ int f() { return raduis; }\n");
    let result = project.json("link k.cu", 1);
    let [error, warning] = items(&result, "diagnostics") else {
        panic!("{result:#}")
    };
    assert_eq!(
        error["location"],
        serde_json::json!({"file": "sub/h.cuh", "line": 2, "column": 29})
    );
    assert_eq!(
        (text(warning, "code"), &warning["location"]["line"]),
        ("source-compile-warning", &3.into())
    );
    insta::assert_snapshot!(
        project
            .run("link k.cu")
            .stderr
            .split("compile failed")
            .next()
            .unwrap()
    );
}

#[test]
fn files_as_people_save_them_link_like_clean_ones() {
    let project = Project::new();
    let header = "#pragma once\n#include \"inner.h\"\n__device__ int f(); // é\n";
    let source = "#include \"inc/h.cuh\"\n__global__ void k(int *p) { *p = f() + N; }";
    let ptx = "// é\n.version 8.0\n.target sm_80\n.address_size 64\n\
               .visible .func (.param .b32 r) _Z1fv()\n{\nst.param.b32 [r], 5;\nret;\n}\n";
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    project
        .write("inc/inner.h", "#define N 1357\n")
        .write("inc/h.cuh", header);
    project.write("k.cu", source).write("f.ptx", ptx);
    let clean = project.json("link k.cu f.ptx", 0);

    project
        .write("inc/h.cuh", windows(header))
        .write("inc/inner.h", windows("#define N 1357\n"));
    project
        .write("mön noyau.CU", windows(source))
        .write("f", windows(ptx) + "\0");
    assert_eq!(
        project.json("link 'mön noyau.CU' f", 0)["ptx"],
        clean["ptx"]
    );
}

#[test]
fn nvcc_takes_over_whenever_nvrtc_refuses() {
    let project = Project::new();
    let kernel = "__global__ void k(float *x) { *x = pow(*x, 2.2); }\n";
    project.write("k.cu", kernel);
    let result = project.json("link k.cu", 0);
    assert_has(&words_of(&result, "compiled-with-nvcc"), &["k.cu"]);

    // Only the real mistake is reported, and only once.
    project.write("k.cu", format!("{kernel}__device__ int v = typo;\n"));
    let failed = project.json("link k.cu", 1);
    assert_eq!(codes(&failed), ["source-compile-error"]);
    assert_has(&words_of(&failed, "source-compile-error"), &["typo"]);
}

#[test]
fn a_bare_carriage_return_ends_a_line() {
    let project = Project::new();
    let files = [
        ("a/x.h", "// a\n#include \"cfg.h\"\n"),
        ("a/cfg.h", "// a\n#define A 1000\n"),
        ("b/x.h", "// b\n#include \"cfg.h\"\n"),
        ("b/cfg.h", "// b\n#define B 200\n"),
        ("c.h", "// c\n#undef C\n#define C 30\n"),
    ];
    for (name, text) in files {
        project.write(name, text.replace('\n', "\r"));
    }
    let cases = [
        ("#include \"a/x.h\"", "A", " 1000;"),
        ("#include \"a/x.h\"\n#include \"b/x.h\"", "A + B", " 1200;"),
        ("#define C 7\n#define Q(x) #x\n#include Q(c.h)", "C", " 30;"),
    ];
    for (includes, value, stored) in cases {
        let source = format!("// k\n{includes}\n__global__ void k(int *p) {{ *p = {value}; }}\n");
        project.write("k.cu", source.replace('\n', "\r"));
        assert_has(
            &project.run("compile k.cu").assert_status(0).stdout,
            &[stored],
        );
    }

    project.run("compile k.cu -o k.cubin").assert_status(0);
    project.run("snapshot k.cubin -o lf.txt").assert_status(0);
    let snapshot = String::from_utf8(project.read("lf.txt")).unwrap();
    project.write("cr.txt", snapshot.replace('\n', "\r"));
    project.run("diff cr.txt k.cubin").assert_status(0);
}
