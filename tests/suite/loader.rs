//! Failed loads that `whole_builds` has no sample of, and `fatscope explain FILE...`.

use serde_json::Value;

use crate::support::*;

const OPENER: &str = r#"#include <dlfcn.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  for (int i = 1; i < argc; ++i) {
    int is_optional = argv[i][0] == '?';
    if (!dlopen(argv[i] + is_optional, RTLD_NOW) && dlerror() && !is_optional) return 1;
  }
  return getenv("FAIL") ? 3 : 0;
}"#;

impl Project {
    fn shell(&self, script: &str) -> &Self {
        Run::of(self.command_of("sh", "-ec").arg(script)).assert_status(0);
        self
    }

    /// Builds `pkg/libuser.so`, which needs the `libjit.so.3` beside it, and an older `old/libjit.so.3`.
    fn with_two_releases() -> Self {
        let project = Self::without_toolkit();
        project
            .write("open.c", OPENER)
            .write("jit.c", "int jit_start(void) { return 0; }\n#ifdef NEW\nint jit_finish(void) { return 0; }\n#endif")
            .write("user.c", "int jit_finish(void); int use(void) { return jit_finish(); }")
            .shell(
                "mkdir old pkg; gcc open.c -ldl -o open
                gcc -shared -fPIC jit.c -Wl,-soname,libjit.so.3 -o old/libjit.so.3
                gcc -shared -fPIC jit.c -Wl,-soname,libjit.so.3 -DNEW -o pkg/libjit.so.3
                gcc -shared -fPIC user.c pkg/libjit.so.3 -Wl,--enable-new-dtags,-rpath,'$ORIGIN' -o pkg/libuser.so",
            );
        project
    }

    fn explain_with(&self, variables: &[(&str, &str)], arguments: &str) -> Value {
        let mut command = self.command(&format!("explain --json {arguments}"));
        Run::of(command.envs(variables.iter().copied())).json()
    }
}

fn problems(result: &Value) -> Vec<&str> {
    let all = items(result, "diagnostics").iter();
    let serious = all.filter(|problem| problem["severity"] != "note");
    serious.map(|problem| text(problem, "code")).collect()
}

#[track_caller]
fn assert_problem(result: &Value, code: &str, words: &[&str]) {
    assert_eq!(problems(result), [code], "{result:#}");
    assert_has(&words_of(result, code), words);
}

#[test]
fn an_older_copy_is_explained_from_a_run_and_from_files() {
    let project = Project::with_two_releases();
    let earlier = project.explain_with(&[], "-- ./open old/libjit.so.3 pkg/libuser.so");
    let words = [
        "already loaded",
        "old/libjit.so.3",
        "pkg/libjit.so.3",
        "jit_finish",
    ];
    assert_problem(&earlier, "older-library-loaded", &words);

    project.shell("python3 -m zipfile -c pkg.whl pkg; mkdir -p env/lib/python3.11/site-packages; cp -r pkg env/lib/*/*");
    for file in ["pkg/libuser.so", "pkg", "pkg.whl", "env"] {
        let sound = project.json(&format!("explain {file}"), 0);
        assert_eq!((&sound["succeeded"], codes(&sound)), (&Value::Null, vec![]));
        let broken = project.explain_with(&[("LD_LIBRARY_PATH", "old")], file);
        let words = ["LD_LIBRARY_PATH", "old/libjit.so.3", "pkg/libjit.so.3"];
        assert_problem(&broken, "older-library-loaded", &words);
    }

    let mut doctor = project.command("doctor --json");
    doctor.env("VIRTUAL_ENV", project.path("env"));
    let result = Run::of(doctor.env("LD_LIBRARY_PATH", "old")).json();
    assert_eq!(result["python"]["checked"], 2);
    assert_has(&words_of(&result, "older-library-loaded"), &["libuser.so"]);
}

#[test]
fn a_failed_load_that_the_program_survived_is_no_fault() {
    let project = Project::with_two_releases();
    let mut variables = vec![("LD_LIBRARY_PATH", "old")];
    let survived = project.explain_with(&variables, "-- ./open ?pkg/libuser.so");
    assert!(problems(&survived).is_empty(), "{survived:#}");
    variables.push(("FAIL", "1"));
    for loads in ["?pkg/libuser.so libm.so.6", "?libnowhere.so"] {
        let result = project.explain_with(&variables, &format!("-- ./open {loads}"));
        assert_eq!(problems(&result), ["step-failed"], "{result:#}");
    }
}

#[test]
fn a_lazy_name_is_blamed_only_if_it_was_called() {
    let project = Project::with_two_releases();
    let main = "int jit_finish(void); int main(int argc, char **argv) { return argc > 1 ? jit_finish() : 3; }";
    project
        .write("main.c", main)
        .shell("gcc main.c pkg/libjit.so.3 -Wl,-z,lazy -o main");
    let variables = [("LD_LIBRARY_PATH", "old")];
    assert_eq!(
        problems(&project.explain_with(&variables, "-- ./main")),
        ["step-failed"]
    );
    for arguments in ["-- ./main call", "main"] {
        let result = project.explain_with(&variables, arguments);
        assert_problem(
            &result,
            "older-library-loaded",
            &["jit_finish", "pkg/libjit.so.3"],
        );
    }
    for arguments in ["-- ./main", "main"] {
        let result = project.explain_with(&[], arguments);
        assert_problem(
            &result,
            "library-not-found",
            &["main needs libjit.so.3", "-rpath"],
        );
    }
}

#[test]
fn names_that_a_host_may_supply_are_unchecked_until_it_runs() {
    let project = Project::without_toolkit();
    project
        .write("open.c", OPENER)
        .write("core.c", "int core_size(void) { return 1; }")
        .write(
            "ext.c",
            "int core_size(void); int size(void) { return core_size(); }",
        )
        .write(
            "gpu.c",
            "int cudaFree(void *); int release(void) { return cudaFree(0); }",
        )
        .write("text.cpp", "int *make() { return new int; }")
        .shell(
            "gcc open.c -ldl -o open; gcc -shared -fPIC text.cpp -o text.so
            for name in core ext gpu; do gcc -shared -fPIC $name.c -o $name.so; done",
        );
    let alone = project.json("explain ext.so", 0);
    assert_has(&words_of(&alone, "load-not-checked"), &["core_size"]);
    for (loads, code, word) in [
        ("./core.so ./ext.so", "provider-not-loaded", "RTLD_LOCAL"),
        ("./gpu.so", "cuda-library-missing", "-lcudart"),
        ("./text.so", "cxx-runtime-missing", "stdc++"),
    ] {
        assert_problem(
            &project.explain_with(&[], &format!("-- ./open {loads}")),
            code,
            &[word],
        );
    }
}

#[test]
fn a_bad_file_gets_a_message() {
    let project = Project::with_two_releases();
    let library = project.read("pkg/libjit.so.3");
    project.write("pkg/libjit.so.3", &library[..library.len() / 2]);
    for (file, code) in [
        ("pkg/libuser.so", "damaged-file"),
        ("pkg/libjit.so.3", "damaged-file"),
        ("jit.c", "unknown-file-type"),
        ("absent.so", "unreadable-file"),
    ] {
        assert_eq!(
            problems(&project.json(&format!("explain {file}"), 1)),
            [code]
        );
    }
    let words = words_of(&project.json("explain jit.c", 1), "unknown-file-type");
    assert_has(&words, &["fatscope explain -- make"]);
    // Each of these makes some header or table point somewhere else.
    for at in (16..library.len()).step_by(library.len() / 60) {
        let mut damaged = library.clone();
        damaged[at..]
            .iter_mut()
            .take(24)
            .for_each(|byte| *byte = 0xF7);
        project.write(&format!("damaged/lib{at}.so"), damaged);
    }
    assert!(project.explain_with(&[], "damaged")["checked"].as_u64() > Some(30));
}

#[test]
fn a_shared_stub_is_a_fault_only_if_a_launch_crosses_two_runtimes() {
    let project = Project::new();
    project.copy("builds/cmake-kernel-stub-shared-by-two-libraries").write(
        "build.sh",
        "set -e; mkdir static shared inlined
        flags='-arch=sm_90 -static-global-template-stub=false -device-entity-has-hidden-visibility=false -Xcompiler -fPIC'
        cuda=$(dirname $(command -v nvcc))/../lib
        nvcc $flags -c embed.cu rank.cu
        nvcc $flags -O3 -c rank.cu -o inlined.o
        for name in embed rank; do
          g++ -shared $name.o -L$cuda -lcudart_static -o static/lib$name.so
          g++ -shared $name.o -L$cuda -lcudart -Wl,-rpath,$cuda -o shared/lib$name.so
        done
        g++ -shared inlined.o -L$cuda -lcudart_static -o inlined/librank.so",
    );
    project
        .run_with_build_tools("explain -- sh build.sh")
        .assert_status(0);
    let crossed = project.json("explain static/libembed.so static/librank.so", 1);
    assert_problem(&crossed, "kernel-stub-interposed", &["sweep_keys<4>"]);
    project.json("explain shared/libembed.so shared/librank.so", 0);
    project.json("explain static/libembed.so inlined/librank.so", 0);
}

#[test]
fn a_library_with_no_device_link_does_not_run() {
    let project = Project::new();
    project
        .write("gather.cu", "__global__ void gather(float *p) { *p = 1; }")
        .write(
            "build.sh",
            "nvcc -arch=sm_90 -Xcompiler -fPIC -dc gather.cu
        g++ -shared gather.o -L$(dirname $(command -v nvcc))/../lib -lcudart_static -o unlinked.so
        nvcc -arch=sm_90 -Xcompiler -fPIC -shared gather.o -o linked.so",
        );
    project.run_with_build_tools("explain -- sh build.sh");
    for command in ["compat --arch sm_90", "explain"] {
        let unlinked = project.json(&format!("{command} unlinked.so"), 1);
        assert_problem(&unlinked, "device-link-missing", &["gather", "nvcc -dlink"]);
        project.json(&format!("{command} linked.so"), 0);
    }
}

#[test]
fn a_library_with_the_other_string_abi_is_reported_when_it_is_linked() {
    let project = Project::without_toolkit();
    project
        .write("host.cpp", "#include <string>\nstd::string title() { return {}; }")
        .write("ext.cpp", "#include <string>\nstd::string title(); int of_host(); int run() { return title().size() + of_host(); }")
        .shell("mkdir lib; g++ -shared -fPIC host.cpp -o lib/libhost.so");
    let link = "-- g++ -shared -fPIC ext.cpp -Llib -Wl,--no-as-needed -lhost -o ext.so";
    assert!(problems(&project.explain_with(&[], link)).is_empty());
    let result = project.explain_with(&[], &format!("{link} -D_GLIBCXX_USE_CXX11_ABI=0"));
    assert_eq!(result["succeeded"], true);
    let words = ["ext.so", "title()", "libhost.so", "remove any flag"];
    assert_problem(&result, "cxx-abi-mismatch", &words);
}

#[test]
fn a_library_that_hides_the_name_is_found_although_it_is_not_loaded() {
    let project = Project::without_toolkit();
    project
        .write("open.c", OPENER)
        .write("core.c", "int core_size(void) { return 1; }")
        .write(
            "ext.c",
            "int core_size(void); int size(void) { return core_size(); }",
        )
        .shell(
            "gcc open.c -ldl -o open; gcc -shared -fPIC -fvisibility=hidden core.c -o libcore.so
            gcc -shared -fPIC ext.c -Wl,--as-needed -L. -lcore -o ext.so",
        );
    let result = project.explain_with(&[], "-- ./open ./ext.so");
    assert_problem(
        &result,
        "definition-not-exported",
        &["core_size", "libcore.so", "again"],
    );
}

#[test]
fn the_fix_for_a_library_off_the_path_names_its_folder() {
    let project = Project::with_two_releases();
    project
        .write("gpu.c", "int cublasOwn(void); int run(void) { return cublasOwn(); }")
        .shell(
            "rm -r old; mv pkg 'my pkg'; ln -s libjit.so.3 'my pkg/libjit.so'; mv my*/libuser.so .
            echo 'int cublasOwn(void) { return 0; }' | gcc -xc -shared -fPIC - -o 'my pkg/libcublas.so'
            gcc -shared -fPIC gpu.c -o gpu.so",
        );
    let result = project.explain_with(&[], "-- ./open ./libuser.so");
    assert_problem(
        &result,
        "library-not-found",
        &["a copy is at my pkg/libjit.so.3", "-rpath=\""],
    );
    let result = project.explain_with(&[], "-- ./open ./gpu.so");
    assert_problem(&result, "cuda-library-missing", &["my pkg\" -lcublas"]);
}
