//! Source text and PTX text are read as the compiler and the assembler read them.

use crate::support::*;

const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

#[test]
fn no_literal_comment_or_skipped_branch_hides_a_static_definition() {
    let project = Project::new();
    project.write(
        "user.cu",
        "__device__ int twice(int); __global__ void k(int *p) { *p = twice(*p); }",
    );
    let library = r##"
__device__ bool opens(char c) { return c == '{' || c == '"' || c == '\'' || c == '\\'; }
__device__ int large(char c) { return 1'000 + 0xF'F + (c == '{'); }
__device__ const char *raw() { return R"x(")" { /*
#if 0
)x"; }
__device__ const char *continued() { return "a\
{ //"; }
// a comment that goes on \
   void f() {
#define OPEN(name) \
    void name() {
#if 0
#  ifdef A
#  else
#  endif
    void g() { don't
#elif 1
#else
    void h() {
#endif
#ifdef __SOME_BUILT_IN
__device__ int either(int x) {
#else
__device__ int either(long x) {
#endif
    return 1;
}
static __device__ int twice(int x) { return 2 * x; }
"##;
    for line_end in ["\n", "\r\n"] {
        project.write("library.cu", library.replace('\n', line_end));
        let result = project.json("link user.cu library.cu --arch sm_90", 1);
        assert!(
            codes(&result).contains(&"definition-not-exported"),
            "{result:#}"
        );
    }
}

#[test]
fn only_a_kernel_that_the_compiler_sees_is_offered() {
    let project = Project::new();
    let kernel = |name: &str| format!("template <class T> __global__ void {name}(T *p) {{}}");
    project.write(
        "config.h",
        "#ifndef CONFIG\n#define CONFIG\n#define LEVEL 2\n#endif\n",
    );
    project.write("unused.h", kernel("hidden_header"));
    let source = r#"
        #include "config.h"
        #if 0 // off
        #include "unused.h"
        @hidden_zero
        #elif LEVEL > 1 && defined(GIVEN) && !defined NOT_GIVEN
        @seen_elif
        #else
        @hidden_else
        #endif
        #if (1)
        @seen_one
        #elif 1
        @hidden_elif
        #endif
        #if defined(NOT_GIVEN) || __CUDA_ARCH__ < 800
        @hidden_condition
        #endif
        #if __CUDACC_VER_MAJOR__ * 2 > 1
        @seen_unknown
        #endif
        __device__ int same(int x) { return x; }"#;
    let lines = source.lines().map(|line| match line.split_once('@') {
        Some((_, name)) => kernel(name),
        None => line.to_owned(),
    });
    project.write("k.cu", lines.collect::<Vec<_>>().join("\n"));
    let result = project.json("compile k.cu -D GIVEN --arch sm_90 -o k.cubin", 0);
    let offer = words_of(&result, "kernel-not-instantiated");
    assert_has(&offer, &["seen_elif", "seen_one", "seen_unknown"]);
    assert!(!offer.contains("hidden"), "{offer}");
}

#[test]
fn strings_and_comments_of_ptx_are_not_code() {
    let project = Project::new();
    let body = r#"
.func helper() { ret; }
.visible .entry first()
{
.pragma "open { // call helper;";
/* } {
   { */
.pragma "ends in a backslash \";
ret;
}
.visible .entry second()
{
.pragma "close } /*";
ret;
}
"#;
    project.write("k.ptx", [HEADER, body].concat());
    project.nvidia("ptxas", "-arch=sm_90 k.ptx -o k.cubin");
    let result = project.json("functions k.ptx", 0);
    let functions = items(&result, "functions").iter();
    let mut names: Vec<&str> = functions.map(|function| text(function, "name")).collect();
    names.sort_unstable();
    assert_eq!(names, ["first", "helper", "second"]);

    project.write(
        "other.ptx",
        [HEADER, &body.replace("*/\n", "*/ trap;\n")].concat(),
    );
    let comparison = project.run("diff k.ptx other.ptx").stdout;
    assert_has(&comparison, &["first", "trap"]);
    assert!(!comparison.contains("second"), "{comparison}");
}
