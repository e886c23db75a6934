//! Each option acts or is reported, and no result outlives what it was made from.

use std::fs;

use serde_json::Value;

use crate::support::builds::{FLAGS, SOURCE, nvcc};
use crate::support::terminal::Terminal;
use crate::support::watch::Watch;
use crate::support::*;

const HUNGRY: &str = "extern \"C\" __global__ void k(volatile float *p) {
    float v[48];
    _Pragma(\"unroll\") for (int i = 0; i < 48; ++i) v[i] = p[i];
    _Pragma(\"unroll\") for (int i = 0; i < 48; ++i) p[i] = v[47 - i];
}";

const TEMPLATE: &str =
    "namespace a { template <class T, int N> __global__ void fill(T *p) { *p = N; } }";

fn first<'a>(result: &'a Value, field: &str) -> &'a Value {
    &result["functions"][0][field]
}

#[test]
fn an_option_that_cannot_act_is_named() {
    let project = Project::sample();
    project.write("k.cu", HUNGRY);
    let lost = project.json("compile k.cu --maxrregcount 32 -o k.ltoir", 0);
    assert_has(
        &words_of(&lost, "option-not-applied"),
        &["--maxrregcount 32"],
    );
    let applied = project.json("link k.cu --maxrregcount 32", 0);
    assert_eq!(
        (first(&applied, "registers"), items(&applied, "diagnostics")),
        (&32.into(), &[][..])
    );

    project.with_flags("--keep -MD -MF kernels.d");
    let result = project.json(
        &format!("link {SOURCE} --project build --trust --kernels-used x --arch sm_80"),
        0,
    );
    assert_has(
        &words_of(&result, "option-not-applied"),
        &["-keep", "--kernels-used"],
    );
    assert_has(
        &result["build"]["not_applied"].to_string(),
        &["-MD", "-MF=kernels.d"],
    );
    assert_has(&words_of(&result, "arch-not-in-build"), &["sm_90", "sm_80"]);
    assert!(!project.path("kernels.d").exists() && !project.path("my kernels.ptx").exists());
}

#[test]
fn the_command_line_goes_on_top_of_the_build() {
    let project = Project::new();
    project.write("k.cu", HUNGRY);
    project.database(&[project.entry("k.cu", "$NVCC -arch=sm_90 -maxrregcount 40 -c k.cu")]);
    let link = |more: &str| project.json(&format!("link k.cu --project build --trust {more}"), 0);
    assert_eq!(first(&link(""), "registers"), 40);
    let tighter = link("--maxrregcount 32 -o k.cubin");
    assert_eq!(first(&tighter, "registers"), 32);
    assert!(
        first(&tighter, "spill_stores").as_u64() > Some(0),
        "{tighter:#}"
    );

    // What is written has none of the lines that were added for reading.
    project.nvidia(
        "nvcc",
        "-arch=sm_90 -maxrregcount 32 -cubin k.cu -o theirs.cubin",
    );
    assert!(project.read("k.cubin") == project.read("theirs.cubin"));
}

#[test]
fn a_source_with_host_code_links_for_debugging() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__global__ void k(int *p) { *p = 1; }\nint main() {}",
    );
    assert_eq!(
        first(&project.json("link k.cu -g", 0), "demangled"),
        "k(int*)"
    );
}

#[test]
fn archive_members_are_chosen_after_the_sources_are_compiled() {
    let project = Project::sample();
    project.write("twin.cu", "__device__ int twin() { return 1; }");
    project.edit(
        "caller.cu",
        "__global__",
        "__device__ int twin() { return 2; }\n__global__",
    );
    project.nvidia("nvcc", "-dc -arch=sm_90 callee.cu twin.cu");
    project.nvidia("nvcc", "-lib callee.o twin.o -o parts.a");
    project.write(
        "set.toml",
        "version = 1\ninputs = ['caller.cu', { path = 'parts.a', only-needed = true }]",
    );
    assert_eq!(codes(&project.json("link set.toml", 0)), ["non-lto-input"]);
}

#[test]
fn an_import_keeps_what_decides_the_code() {
    let project = Project::sample();
    let import = |command: &str| {
        project
            .run(&format!("import -o sets/set.toml -- {command}"))
            .assert_status(0)
    };
    project.write("sets/k.cu", HUNGRY);
    import(&format!("nvcc {FLAGS} -c {SOURCE}"));
    project.nvidia("nvcc", &format!("{FLAGS} -c {SOURCE} -o kernels.o"));
    project.json("link sets/set.toml -o ours.cubin", 0);
    assert_eq!(
        project.sass("ours.cubin", "sm_90"),
        project.sass("kernels.o", "sm_90")
    );
    let dropped = import(&format!(
        "{} -ccbin g++ -Xcompiler=-B. -dc callee.cu",
        nvcc()
    ));
    assert_has(
        &dropped.stderr,
        &["option-not-applied", "-ccbin=g++", "-B."],
    );

    project.nvidia("nvcc", "-dc -arch=compute_90 sets/k.cu");
    let linked = |flags: &str| {
        import(&format!("nvcc -dlink -arch=sm_90 {flags} k.o"));
        project.json("link sets/set.toml", 0)
    };
    let plain = linked("--Werror all-warnings --default-stream per-thread -Xcudafe --x --novel 2");
    assert_eq!(
        first(&linked("--ptxas-options=-maxrregcount=32"), "registers"),
        32
    );
    assert!(first(&linked("-G"), "code_size").as_u64() > first(&plain, "code_size").as_u64());
}

#[test]
fn a_template_is_offered_and_instantiated_by_both_compilers() {
    let project = Project::new();
    project
        .write("device.cu", TEMPLATE)
        .write("host.cu", format!("{TEMPLATE}\nint main() {{}}"));
    project.write("other.cu", "__global__ void other() {}");
    for source in ["device.cu", "host.cu"] {
        let none = project.json(&format!("functions {source}"), 0);
        assert_has(
            &words_of(&none, "kernel-not-instantiated"),
            &["--instantiate 'a::fill<float, 32>'"],
        );
        let one = project.json(
            &format!("link {source} other.cu --instantiate 'a::fill<int, 7>'"),
            0,
        );
        assert_has(
            &one["functions"].to_string(),
            &["a::fill<int, 7>(int*)", "other()"],
        );
        let wrong = project.json(&format!("link {source} --instantiate 'a::fill<x, 7>'"), 1);
        assert_has(
            &words_of(&wrong, "source-compile-error"),
            &["while instantiating a::fill<x, 7>"],
        );
    }
    let typo = project.json("link device.cu other.cu --instantiate 'flil<int>'", 0);
    assert_has(&words_of(&typo, "option-not-applied"), &["flil"]);

    let mut terminal = Terminal::start(&project, "device.cu", (100, 24));
    terminal
        .wait_for("press I")
        .wait_for("__global__ void fill");
    terminal
        .press("f")
        .wait_for("> a::fill<float, 32>")
        .press("\x7f\x7f\x7f4321>\r");
    terminal.wait_for(".entry a::fill<float, 4321>");
}

#[test]
fn a_header_behind_include_next_is_followed() {
    let project = Project::new();
    project
        .write("first/value.h", "#include_next <value.h>")
        .write("second/value.h", "#define VALUE 77701");
    project.write(
        "k.cu",
        "#include <value.h>\n__global__ void k(int *p) { *p = VALUE; }",
    );
    let watch = Watch::start(&project, "k.cu -I first -I second");
    watch.until_value(77701);
    project.edit("second/value.h", "77701", "77702");
    watch.until_value(77702);
}

#[test]
fn what_the_compiler_read_and_obeyed_is_watched_and_in_the_key() {
    let project = Project::new();
    project.write("k.cu", "#define NAME(x) #x\n#include NAME(../far/value.h)\n__global__ void k(int *p) { *p = VALUE + MORE; }");
    project.write(
        "../far/value.h",
        "#ifndef MORE\n#define MORE 0\n#endif\n#define VALUE 77700",
    );
    let configure = |flags: &str| {
        project.database(&[project.entry("k.cu", &format!("$NVCC -arch=sm_90 {flags} -c k.cu"))]);
    };
    configure("");
    for more in [1, 2] {
        let mut command = project.command("compile k.cu --project build --trust");
        let ptx = Run::of(command.env("NVCC_APPEND_FLAGS", format!("-DMORE={more}"))).stdout;
        assert_has(&ptx, &[&format!(" 7770{more};")]);
    }
    let watch = Watch::start(&project, "k.cu --project build --trust");
    watch.until_value(77700);
    project.edit("../far/value.h", "77700", "88800");
    watch.until_value(88800);
    configure("-DMORE=5");
    watch.until_value(88805);
}

#[test]
fn a_lone_source_follows_nvccs_variables() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__global__ void k(int *p) { *p = VALUE; }\nint main() {}"
            .replace("VALUE", "\n#ifdef V\nV\n#else\n0\n#endif\n"),
    );
    for value in [77701, 77702] {
        let mut command = project.command("link k.cu");
        assert_has(
            &Run::of(command.env("NVCC_APPEND_FLAGS", format!("-DV={value}"))).stdout,
            &[&format!(" {value};")],
        );
    }
}

#[test]
fn a_write_through_a_mapping_is_noticed() {
    let project = Project::new();
    project.write("k.cu", "__global__ void k(int *p) { *p = 77701; }");
    let watch = Watch::start(&project, "k.cu");
    watch.until_value(77701);
    let script = "import mmap\nf = open('k.cu', 'r+b')\nm = mmap.mmap(f.fileno(), 0)\nm[:] = m[:].replace(b'77701', b'77702')";
    succeed(
        std::process::Command::new("python3")
            .args(["-c", script])
            .current_dir(project.path("")),
    );
    watch.until_value(77702);
}

#[test]
fn the_command_line_outlasts_a_reload_of_the_set() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__global__ void k(int *p) { p[0] = VALUE; p[1] = MARK; }",
    );
    project.write(
        "set.toml",
        "version = 1\narch = 'sm_90'\ninputs = ['k.cu']\n[options]\ndefine = ['MARK=55501']",
    );
    let mut terminal = Terminal::start(&project, "set.toml --arch sm_80 -D VALUE=77701", (120, 40));
    terminal.wait_for("55501;");
    project.edit("set.toml", "55501", "55502");
    assert_has(
        &terminal.wait_for("55502;").text(),
        &["77701;", ".target sm_80"],
    );
}

#[test]
fn the_source_of_a_stale_result_is_the_one_that_it_was_made_from() {
    let project = Project::new();
    project.write(
        "k.cu",
        "#include \"k.h\"\n__global__ void k(int *p) {\n*p = sound(*p); }",
    );
    project.write("k.h", "__device__ int sound(int x) { return x * 77701; }");
    let mut terminal = Terminal::start(&project, "k.cu", (200, 40));
    terminal.wait_for("✓ compiled");
    project.write("k.h", "#error broken");
    project.edit("k.cu", "sound(*p)", "other(*p)");
    terminal
        .wait_for("last good compile")
        .press("2")
        .wait_for("STG")
        .wait_for("sound(*p)");
}

#[test]
fn the_linker_is_asked_what_it_takes() {
    let project = Project::new();
    project.write(
        "k.ptx",
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k()\n{\nret;\n}\n",
    );
    let older = package("nvidia-nvjitlink-cu12==12.3.101");
    let options = "-O 3 --kernels-used k --Xptxas=--misspelt";
    let failed = project.json(
        &format!("link k.ptx --toolkit '{}' {options}", older.display()),
        1,
    );
    assert_has(&words_of(&failed, "linker-error"), &["misspelt"]);

    project.write(
        "part.cu",
        "__device__ int f(int); __global__ void k(int *p) { *p = f(*p); }",
    );
    project.json("compile part.cu -o part.ltoir", 0);
    let newer = package("nvidia-nvjitlink==13.4.92");
    for output in ["out.cubin", "out.ltoir"] {
        project.json(
            &format!(
                "link part.ltoir --toolkit '{}' -r -o {output}",
                newer.display()
            ),
            0,
        );
        assert_eq!(
            project.json(&format!("list {output}"), 0)["files"][0]["entries"][0]["relocatable"],
            true
        );
    }
}

#[test]
fn another_processors_folder_of_a_toolkit_is_passed_over() {
    let project = Project::new();
    let linker = toolkit(NEWEST).join("nvidia/cu13/lib/libnvJitLink.so.13");
    let own = format!("{}-linux", std::env::consts::ARCH);
    for target in ["a-other-linux", &own] {
        let folder = project.path(&format!("cuda/targets/{target}/lib"));
        fs::create_dir_all(&folder).unwrap();
        std::os::unix::fs::symlink(&linker, folder.join("libnvJitLink.so.13")).unwrap();
    }
    project.write(
        "k.ptx",
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k()\n{\nret;\n}\n",
    );
    assert_has(
        text(
            &project.json("link k.ptx --toolkit cuda", 0)["linker"],
            "path",
        ),
        &[&own],
    );
}

#[test]
fn an_option_that_cannot_change_sass_is_named_with_its_input() {
    let project = Project::new();
    project.write("k.cu", HUNGRY);
    project.write("other.cu", "__global__ void other(int *p) { *p = 1; }");
    project.nvidia("nvcc", "-cubin -rdc=true -lineinfo -arch=sm_90 k.cu");
    let link = |more: &str| project.json(&format!("link k.cubin --arch sm_90 {more}"), 0);
    let alone = link("--maxrregcount 32 --ftz 1 --Xptxas=-O1 -D N --keep-functions");
    assert_has(
        &alone["diagnostics"].to_string(),
        &[
            "k.cubin: --maxrregcount 32",
            "--ftz 1",
            "--Xptxas -O1",
            "--define",
            "--keep-functions",
        ],
    );
    let mixed = words_of(
        &link("other.cu --maxrregcount 32 -D N"),
        "option-not-applied",
    );
    assert!(
        mixed.contains("to k.cubin: --maxrregcount") && !mixed.contains("other.cu"),
        "{mixed}"
    );

    let satisfied = link("--maxrregcount 200 --lineinfo --kernels-used k");
    assert_eq!(items(&satisfied, "diagnostics"), &[] as &[Value]);
}

#[test]
fn a_sweep_varies_options_and_takes_none_for_a_macro() {
    let project = Project::new();
    project.write(
        "k.cu",
        "__global__ void k(float *p) {
            p[0] = p[1] * p[2] + p[3] / p[4] * p[5];
        #if debug
            p[9] = p[8];
        #endif
        }",
    );
    project.write(
        "caller.cu",
        "__device__ int twice(int); __global__ void k(int *p) { *p = twice(*p); }",
    );
    project.write("callee.cu", "__device__ int twice(int x) { return 2 * x; }");
    for (arguments, setting) in [
        ("k.cu --vary=--fmad=false,true", ["fma", "true"]),
        (
            "k.cu --use-fast-math --vary --use_fast_math",
            ["use-fast-math", "on"],
        ),
        ("k.cu --vary -Ddebug=0,1", ["-Ddebug", "1"]),
        ("k.cu --vary opt-level=0,3", ["opt-level", "3"]),
        ("caller.cu callee.cu --vary lto=on,off", ["lto", "off"]),
    ] {
        let result = project.json(&format!("sweep {arguments} --arch sm_90"), 0);
        let rows = items(&result, "variants");
        assert_eq!(rows[1]["settings"][setting[0]], setting[1], "{arguments}");
        assert_ne!(
            first(&rows[0], "opcodes"),
            first(&rows[1], "opcodes"),
            "{arguments}"
        );
    }
    for axis in [
        "fma=2,3",
        "lto=thin,full",
        "--restrict=on,off",
        "rdc=true,false",
        "TILE",
    ] {
        project
            .run(&format!("sweep k.cu --vary={axis}"))
            .assert_status(2);
    }
}
