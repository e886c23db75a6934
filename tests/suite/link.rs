//! `fatscope link` on compiled inputs.

use crate::support::*;

fn corpus() -> Project {
    let project = Project::new();
    project.copy("corpus/13.4").copy("corpus/src");
    project
}

fn function_names(result: &serde_json::Value) -> Vec<&str> {
    items(result, "functions")
        .iter()
        .map(|function| text(function, "name"))
        .collect()
}

#[test]
fn every_kind_of_input_links_with_lto_on_and_off() {
    let project = corpus();
    Run::of(&mut project.command_of("ar", "rcs libcallee.a callee.lto.o")).assert_status(0);
    Run::of(&mut project.command_of("ar", "rcsT libcallee-thin.a callee.rdc.o")).assert_status(0);
    // The callee, whether LTO can see into it, and whether it links without LTO.
    let callees = [
        ("callee.cu", true, true),
        ("callee.ltoir", true, false),
        ("callee.lto.fatbin", true, false),
        ("callee.all.fatbin", true, true),
        ("concat-lto.fatbin", true, true),
        ("callee.lto.o", true, true),
        ("libcallee.a", true, true),
        ("callee.rdc.ptx", false, true),
        ("reloc-ptx.fatbin", false, true),
        ("callee.rdc.sm_90.cubin", false, true),
        ("callee.lineinfo.sm_90.cubin", false, true),
        ("callee.rdc.o", false, true),
        ("libcallee-thin.a", false, true),
    ];
    for (callee, has_lto_ir, links_without) in callees {
        let on = project.json(&format!("link caller.cu {callee}"), 0);
        assert_eq!(
            (&on["linked"], &on["lto"], text(&on, "arch")),
            (&true.into(), &true.into(), "sm_90")
        );
        assert_has(
            text(&on, "ptx"),
            &[".visible .entry apply(", "\n\tld.param"],
        );
        assert_eq!(
            text(&on, "ptx").contains("_Z5scalefi"),
            !has_lto_ir,
            "{callee}"
        );
        if has_lto_ir {
            assert_eq!(codes(&on), [""; 0], "{callee}");
        } else {
            assert_has(
                &words_of(&on, "non-lto-input"),
                &[callee, "scale(float, int)", "-dlto"],
            );
        }

        let off = project.json(
            &format!("link caller.cu {callee} --no-lto"),
            i32::from(!links_without),
        );
        assert!(off["ptx"].is_null() && off["lto"] == false);
        if links_without {
            assert_eq!(function_names(&off)[0], "apply");
            assert!(
                function_names(&off).contains(&"_Z5scalefi") && codes(&off).is_empty(),
                "{callee}"
            );
        } else {
            assert_has(&words_of(&off, "lto-not-enabled"), &[callee, "--lto"]);
        }
    }
}

#[test]
fn every_fatbin_of_a_merged_object_or_a_library_is_linked() {
    let project = corpus();
    Run::of(&mut project.command_of("ld", "-r caller.rdc.o callee.rdc.o -o both.o"))
        .assert_status(0);
    for input in ["both.o", "librdc.a", "libthin.a", "libboth.so"] {
        let result = project.json(&format!("link {input}"), 0);
        assert!(function_names(&result).contains(&"_Z5scalefi"), "{input}");
        assert!(
            result["lto"] == false && codes(&result).is_empty(),
            "{input}"
        );
    }
}

#[test]
fn the_ptx_of_a_mixed_set_is_that_of_the_real_link() {
    let project = Project::new();
    project.write(
        "k.cu",
        "
        extern __device__ float outside(float);
        __device__ __noinline__ float power(float x, int n) { while (n--) x *= x; return x; }
        __global__ void k(float *p) { *p = outside(power(*p, 1)); }",
    );
    project.write(
        "outside.cu",
        "__device__ float outside(float x) { return x + 1; }",
    );
    project.nvidia("nvcc", "-ptx -rdc=true -arch=sm_90 outside.cu");
    // Optimized alone, as a whole program, `power` would lose its second parameter.
    let result = project.json("link outside.ptx k.cu", 0);
    assert_has(
        text(&result, "ptx"),
        &["_Z5powerfi_param_1", ".extern .func"],
    );
    assert!(!text(&result, "ptx").contains("0f3F800000"));
}

#[test]
fn a_non_lto_member_gets_a_warning_if_it_is_called() {
    let project = corpus();
    project.write("k.cu", "__global__ void k() {}");
    let result = project.json("link k.cu librdc.a", 0);
    assert_eq!(codes(&result), ["non-lto-input"]);
    assert_has(
        &words_of(&result, "non-lto-input"),
        &["librdc.a(callee.rdc.o)", "SASS"],
    );
}

#[test]
fn lto_ir_that_does_not_fit_the_target_is_pointed_out() {
    let project = corpus();
    project.nvidia(
        "nvcc",
        "-fatbin -rdc=true -gencode arch=compute_90,code=lto_90 -gencode \
         arch=compute_80,code=sm_80 callee.cu",
    );
    let result = project.json("link caller.cu callee.fatbin --arch sm_80", 0);
    assert_has(
        &words_of(&result, "non-lto-input"),
        &["LTO-IR for sm_90", "is incompatible with sm_80"],
    );
}

#[test]
fn asking_for_lto_without_lto_ir_links_without_it() {
    let result = corpus().json("link caller.rdc.o callee.rdc.o --lto", 0);
    assert!(result["linked"] == true && result["lto"] == false && result["ptx"].is_null());
    assert_has(
        &words_of(&result, "non-lto-input"),
        &["nvJitLink itself would reject"],
    );
}

#[test]
fn without_lto_the_inputs_ptx_is_shown_and_called_so() {
    let run = corpus()
        .run("link caller.rdc.o callee.rdc.ptx")
        .assert_status(0);
    assert_has(
        &run.stdout,
        &[
            "// ---- caller.rdc.o",
            ".entry apply",
            "// ---- callee.rdc.ptx",
        ],
    );
    assert_has(&run.stderr, &["LTO is off", "inputs' own PTX"]);
}

#[test]
fn the_architecture_is_one_that_the_inputs_fit() {
    let project = corpus();
    project.write(
        "old.o",
        std::fs::read(fixture("corpus/12.1/caller.rdc.o")).unwrap(),
    );
    let cases = [
        ("caller.cu callee.cu", "sm_90", "default"),
        (
            "caller.ltoir callee.sm_90a.ltoir",
            "sm_90a",
            "callee.sm_90a.ltoir was built for it",
        ),
        ("old.o concat-lto.fatbin", "sm_80", "every compiled input"),
    ];
    for (inputs, arch, reason) in cases {
        let result = project.json(&format!("link {inputs}"), 0);
        assert_eq!(result["arch"], arch);
        assert_has(text(&result, "arch_reason"), &[reason]);
    }
    for arch in ["sm_75", "sm_100f", "sm_120a"] {
        let result = project.json(&format!("link caller.cu callee.cu --arch {arch}"), 0);
        assert_has(text(&result, "ptx"), &[&format!(".target {arch}")]);
    }
    let misfit = project.json("link caller.cu callee.rdc.sm_90.cubin --arch sm_80", 1);
    assert_has(
        &words_of(&misfit, "no-code-for-arch"),
        &["callee.rdc.sm_90.cubin", "--arch sm_90"],
    );
    let dropped = project.json("link caller.cu callee.cu --arch sm_70", 1);
    assert_has(
        &words_of(&dropped, "unsupported-arch"),
        &["setup --cuda 12.9"],
    );
}

#[test]
fn an_error_on_standard_error_fails_a_link_that_returned_success() {
    let project = corpus();
    project.write("again.ptx", project.read("callee.rdc.ptx"));
    let result = project.json("link caller.rdc.o callee.rdc.o again.ptx -o out.cubin", 1);
    assert!(result["linked"] == false && !project.path("out.cubin").exists());
    assert_has(text(&result, "log"), &["Multiple definition"]);
}

#[test]
fn final_code_is_not_skipped_in_silence() {
    let project = corpus();
    let result = project.json("link caller.ltoir libmixed.a", 0);
    assert_has(
        &words_of(&result, "not-relocatable"),
        &["libmixed.a(kernels.o)", "-rdc"],
    );
    assert_eq!(
        codes(&project.json("link kernels.sm_90.cubin", 1)),
        ["not-relocatable"]
    );
}

#[test]
fn linker_options_take_effect() {
    let project = Project::new();
    project.write(
        "k.cu",
        "
        extern \"C\" __global__ void divide(float *p) { p[0] = p[1] / p[2]; }
        extern \"C\" __global__ void hungry(float *p) {
            float v[48];
            for (int i = 0; i < 48; i++) v[i] = ((volatile float *)p)[i];
            for (int i = 0; i < 48; i++) ((volatile float *)p)[i] = v[47 - i];
        }",
    );
    assert_has(text(&project.json("link k.cu", 0), "ptx"), &["div.rn.f32"]);
    assert_has(
        text(&project.json("link k.cu --ftz true --prec-div 0", 0), "ptx"),
        &["div.full.ftz.f32"],
    );
    let tight = project.json("link k.cu --maxrregcount 32 --kernels-used hungry", 0);
    let [hungry] = items(&tight, "functions") else {
        panic!("{tight}")
    };
    assert!(
        hungry["registers"] == 32
            && hungry["spill_stores"].as_u64() > Some(0)
            && hungry["stack"].as_u64() > Some(0)
    );
    assert_eq!(
        codes(&project.json("link k.cu --device-stack-protector", 1)),
        ["unsupported-option"]
    );
    project.run("link k.cu --ftz maybe").assert_status(2);
}

#[test]
fn written_output_is_usable_and_carries_nothing_extra() {
    let project = corpus();
    project
        .run("link caller.ltoir callee.ltoir -o out.cubin")
        .assert_status(0);
    assert_has(
        &project.nvidia("cuobjdump", "-res-usage out.cubin").stdout,
        &["Function apply"],
    );
    let cubin = String::from_utf8_lossy(&project.read("out.cubin")).into_owned();
    assert!(!cubin.contains(".nv_debug") && !cubin.contains(" -v "));

    project
        .run("link caller.ltoir callee.ltoir -o out.ptx")
        .assert_status(0);
    project
        .run("link out.ptx --emit cubin -o again")
        .assert_status(0);
    let sass = project
        .run("link caller.ltoir callee.ltoir --emit sass")
        .assert_status(0);
    assert_has(&sass.stdout, &["apply:", "EXIT"]);
    assert!(project.litter().is_empty());
}

#[test]
fn output_never_replaces_an_input_or_a_header() {
    let project = corpus();
    project
        .write("k.cu", "#include \"h.cuh\"\n__global__ void k() {}")
        .write("h.cuh", "// mine\n");
    std::os::unix::fs::symlink("k.cu", project.path("alias")).unwrap();
    project
        .write(
            "set.toml",
            "version = 1\ninputs = ['k.cu', { path = 'off.ptx', enabled = false }]",
        )
        .write("off.ptx", "// mine\n");
    for target in ["k.cu", "alias", "h.cuh", "set.toml", "off.ptx"] {
        let before = project.read(target);
        project
            .run(&format!("link set.toml --emit ptx -o {target}"))
            .assert_status(2);
        assert_eq!(project.read(target), before);
    }
}

#[test]
fn output_never_replaces_standard_input() {
    let project = corpus();
    let before = project.read("kernels.ptx");
    project
        .pipe("kernels.ptx", "link - -o kernels.ptx")
        .assert_status(2);
    assert_eq!(project.read("kernels.ptx"), before);
}

#[test]
fn lto_ir_that_is_cut_anywhere_is_named() {
    let project = corpus();
    let whole = project.read("callee.ltoir");
    for length in [60, whole.len() / 2, whole.len() - 40, whole.len() - 8] {
        let result = project
            .write("cut.ltoir", &whole[..length])
            .json("link caller.ltoir cut.ltoir", 1);
        assert_eq!(codes(&result), ["incomplete-file"], "{length}");
        assert_has(&words_of(&result, "incomplete-file"), &["cut.ltoir"]);
    }
}

#[test]
fn a_crash_or_a_hang_is_a_diagnostic() {
    let project = Project::new();
    project.write("slow.cu", ENDLESS_SOURCE);
    assert_eq!(
        codes(&project.json("link slow.cu --timeout 0.3", 1)),
        ["tool-timed-out"]
    );

    let mut command = project.command("link slow.cu --json");
    let running = command
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    signal(busy_child_of(running.id()), "ABRT");
    let output = running.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(
        &words_of(
            &serde_json::from_slice(&output.stdout).unwrap(),
            "tool-crashed",
        ),
        &["SIGABRT"],
    );
    assert!(project.litter().is_empty());
}

#[test]
fn an_interrupt_leaves_no_process_and_no_file() {
    let project = Project::new();
    let mut running = project
        .write("slow.cu", ENDLESS_SOURCE)
        .command("link slow.cu")
        .spawn()
        .unwrap();
    let worker = wait_until("a worker", || children_of(running.id()).pop());
    signal(running.id(), "INT");
    assert_eq!(running.wait().unwrap().code(), Some(130));
    assert!(
        !std::path::Path::new(&format!("/proc/{worker}")).exists() && project.litter().is_empty()
    );
}
