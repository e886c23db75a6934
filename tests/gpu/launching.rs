//! `fatscope run`.

use serde_json::json;

use crate::device;
use crate::support::{Project, assert_has, codes, items, text, words_of};

pub fn a_mixed_lto_set_computes_the_right_values() {
    let project = Project::on_gpu();
    let kernel = "__device__ float square(float); __device__ float shift(float); __device__ float halve(float);
        __global__ void mix(float *out, const float *in, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) out[i] = halve(shift(square(in[i])));
        }";
    project
        .write("mix.cu", kernel)
        .write(
            "square.cu",
            "__device__ float square(float x) { return x * x; }",
        )
        .write(
            "shift.cu",
            "__device__ float by = 3; __device__ float shift(float x) { return x + by; }",
        )
        .write(
            "halve.cu",
            "__device__ float halve(float x) { return x / 2; }",
        );
    project
        .run("compile square.cu -o square.ltoir")
        .assert_status(0);
    project
        .run("compile halve.cu -o halve.ptx")
        .assert_status(0);
    device::tool(
        &project,
        "nvcc",
        &format!("-dc -arch={} shift.cu", device::arch()),
    );

    let inputs = "mix.cu square.ltoir shift.o halve.ptx";
    let linked = project.json(&format!("link {inputs}"), 0);
    assert_eq!(
        (&linked["lto"], items(&linked, "kept_calls").len()),
        (&json!(true), 2)
    );
    let arguments = "--grid 4 --block 32 -a f32[100] -a f32[100]:0.. -a i32:100";
    let ran = project.json(&format!("run {inputs} --kernel mix {arguments}"), 0);
    let expected = Vec::from_iter((0..100).map(|i| f64::from(i * i + 3) / 2.0));
    assert_eq!(ran["buffers"][0]["values"], json!(expected));
    assert!(ran["time_ms"].as_f64().unwrap() > 0.0);

    let shown = project
        .run(&format!("run {inputs} {arguments}"))
        .assert_status(0);
    assert_has(&shown.stdout, &["argument 1: f32[100]", "4902.0"]);
    assert_has(&shown.stderr, &["ran mix", &device::name(), " ms"]);
}

pub fn values_of_every_type_arrive() {
    let project = Project::on_gpu();
    let source = r#"#include <cuda_fp16.h>
        __global__ void sum(char a, unsigned short b, long c, bool d, __half e, float2 f, double *out) {
            extern __shared__ double last[];
            last[8000] = double(a + b + c + d) + float(e) + f.x + f.y;
            out[blockIdx.y * 2 + threadIdx.z] = last[8000];
            if (blockIdx.y + threadIdx.z == 0) printf("a is %d\n", a);
        }"#;
    project.write("sum.cu", source);
    let values =
        "-a i8:3 -a u16:60000 -a i64:-5000000000 -a bool:true -a f16:0.5 -a f32:0.25,8 -a f64[4]";
    let ran = project.json(
        &format!("run sum.cu --grid 1,2 --block 1,1,2 --shared 65536 {values}"),
        0,
    );
    assert_eq!(
        ran["buffers"][0]["values"],
        json!(vec![-4_999_939_987.25; 4])
    );
    assert_eq!(text(&ran, "printed"), "a is 3\n");
}

pub fn a_faulting_or_endless_kernel_is_a_diagnostic() {
    let project = Project::on_gpu();
    let source = "__global__ void wild(int *p) { p[1L << 40] = 1; }
        __global__ void endless(volatile int *p) { while (*p == 0); }
        __global__ void checked(int *p) { assert(*p == 1); }
        __global__ void fill(int *p) { p[threadIdx.x] = 1; }";
    project.write("bad.cu", source);
    for (arguments, code, words) in [
        ("wild", "kernel-faulted", "ILLEGAL_ADDRESS"),
        ("endless --time-limit 0.5", "kernel-timed-out", "500 ms"),
        ("checked", "kernel-faulted", "ASSERT"),
        ("fill --block 5", "buffer-overrun", "argument 1"),
        ("fill --block 2048", "not-launched", "at most 1024"),
    ] {
        let failed = project.json(&format!("run bad.cu -a i32[4] --kernel {arguments}"), 1);
        assert_eq!(codes(&failed), [code]);
        assert_has(&words_of(&failed, code), &[words]);
    }
    let after = project.json("run bad.cu -a i32[4] --kernel fill --block 4", 0);
    assert_eq!(after["buffers"][0]["values"], json!([1, 1, 1, 1]));
    assert!(project.litter().is_empty());
}
