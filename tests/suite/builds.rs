//! Each kind of build gives the code that it ships, as cuobjdump sees it.

use serde_json::Value;

use crate::support::builds::{FLAGS, SOURCE, nvcc};
use crate::support::*;

const OBJECT: &str = "my_kernels.cu.o";

/// Compiles the sample's source, and holds it to the object that the build has made.
#[track_caller]
fn assert_ships(project: &Project, arguments: &str, object: &str, arch: &str) -> Value {
    let result = project.json(
        &format!("compile {SOURCE} --trust -o ours.cubin {arguments}"),
        0,
    );
    assert_eq!(text(&result, "arch"), arch);
    assert_eq!(project.sass("ours.cubin", arch), project.sass(object, arch));
    assert_eq!(text(&result["build"], "mode"), "whole-program");
    assert_eq!(text(&result["build"], "comparison"), "equal", "{result:#}");
    result
}

fn names(result: &Value) -> Vec<&str> {
    let functions = items(result, "functions").iter();
    functions.map(|row| text(row, "demangled")).collect()
}

#[test]
fn ninja_gives_the_code_that_ships() {
    let project = Project::sample();
    let cmake = project.cmake();
    cmake("-G Ninja -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DLTO=ON");

    let before = project.listing("build");
    let unbuilt = project.json(
        &format!("compile {SOURCE} --project build --trust -o k.cubin"),
        0,
    );
    assert_eq!(unbuilt["build"]["comparison"], "not-built");
    assert_eq!(unbuilt["build"]["verdict"]["outcome"], "incomplete");
    assert_eq!(
        names(&project.json("link caller.cu --project build --trust", 0)),
        ["apply(float*)"]
    );
    assert_eq!(project.listing("build"), before);

    cmake("--build build --parallel 2");
    let object = format!("build/CMakeFiles/whole.dir/{OBJECT}");
    for place in [
        "build",
        "build/compile_commands.json",
        "build/build.ninja",
        ".",
    ] {
        assert_ships(&project, &format!("--project {place}"), &object, "sm_90");
    }
    assert_ships(&project, "--project build --arch sm_80", &object, "sm_80");

    // LTO-IR becomes machine code in the device link, with a library's source.
    let linked = project.json(
        "compile caller.cu --project build --trust -o linked.cubin",
        0,
    );
    assert_eq!(linked["build"]["mode"], "lto");
    let shipped = project.sass("build/CMakeFiles/linked.dir/cmake_device_link.o", "sm_90");
    assert_eq!(project.sass("linked.cubin", "sm_90"), shipped);
    assert_eq!(linked["build"]["comparison"], "equal");
}

#[test]
fn make_gives_the_code_that_ships() {
    let project = Project::sample();
    let cmake = project.cmake();
    cmake("-G 'Unix Makefiles' -B 'with make' -DCMAKE_BUILD_TYPE=Release");
    cmake("--build 'with make' --parallel 2");
    let object = format!("'with make/CMakeFiles/whole.dir/{OBJECT}'");
    assert_ships(&project, "--project 'with make'", &object, "sm_90");

    let relocatable = project.json(
        "compile caller.cu --project 'with make' --trust -o caller.cubin",
        0,
    );
    assert_eq!(relocatable["build"]["mode"], "relocatable");
    let folder = "with make/CMakeFiles/linked.dir";
    assert_eq!(
        project.sass("caller.cubin", "sm_90"),
        project.sass(&format!("'{folder}/caller.cu.o'"), "sm_90")
    );
    let linked = project.json("link --project 'with make' --trust -o linked.cubin", 0);
    assert_eq!(
        (&linked["lto"], text(&linked["build"], "comparison")),
        (&false.into(), "equal")
    );
    assert_eq!(
        project.sass("linked.cubin", "sm_90"),
        project.sass(&format!("'{folder}/cmake_device_link.o'"), "sm_90")
    );

    // Its database keeps the include folders in an options file.
    cmake("-B 'with make' -DCMAKE_EXPORT_COMPILE_COMMANDS=ON");
    assert_ships(
        &project,
        "--project 'with make/compile_commands.json'",
        &object,
        "sm_90",
    );

    project.edit("include/step.cuh", "55500", "55600");
    let edited = project.json(
        &format!("compile {SOURCE} --project 'with make' --trust -o k.cubin"),
        0,
    );
    assert_eq!(edited["build"]["comparison"], "differs");
    assert_has(
        text(&edited["build"], "message"),
        &["step<3>", "step.cuh has changed"],
    );
}

#[test]
fn of_several_configurations_the_built_one_is_taken() {
    let project = Project::sample();
    let cmake = project.cmake();
    cmake("-G 'Ninja Multi-Config' -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON");
    let object = |name| format!("build/CMakeFiles/whole.dir/{name}/{OBJECT}");
    for name in ["Release", "Debug"] {
        cmake(&format!("--build build --config {name} --target whole"));
        for place in ["build", "build/compile_commands.json"] {
            let result = assert_ships(
                &project,
                &format!("--project {place}"),
                &object(name),
                "sm_90",
            );
            assert_has(
                &words_of(&result, "project-choice"),
                &[&format!("using configuration {name}")],
            );
        }
    }
    assert_ships(
        &project,
        "--project build --config release",
        &object("Release"),
        "sm_90",
    );
    assert_ne!(
        project.sass(&object("Release"), "sm_90"),
        project.sass(&object("Debug"), "sm_90")
    );
    assert_eq!(
        names(&project.json("link --project build --trust", 0)),
        ["apply(float*)", "curve(float)"]
    );
}

#[test]
fn short_intermediate_folders_keep_their_targets() {
    let project = Project::sample();
    let cmake = project.cmake();
    for (generator, folder) in [("Ninja", "ninja"), ("'Unix Makefiles'", "make")] {
        cmake(&format!(
            "-G {generator} -B {folder} -DCMAKE_INTERMEDIATE_DIR_STRATEGY=SHORT"
        ));
        let result = project.json(
            &format!("link --project {folder} --target linked --trust"),
            0,
        );
        assert_eq!(names(&result), ["apply(float*)", "curve(float)"]);
    }
}

/// In the form that `torch.utils.cpp_extension` writes.
#[test]
fn a_bare_ninja_file_gives_the_code_that_ships() {
    let project = Project::sample();
    let (root, folder) = (project.path(""), "build/temp.linux-x86_64-cpython-311");
    let root = root.display();
    let text = format!(
        r#"ninja_required_version = 1.3
nvcc = {nvcc}
cuda_cflags = -I{root}include -c
cuda_post_cflags = -DBASE=1 --compiler-options ''"'"'-fPIC'"'"'' -UBASE -DBASE=77700 '-DLABEL="x"' $
    -gencode=arch=compute_80,code=compute_80 -gencode=arch=compute_80,code=sm_86 -std=c++17

rule cuda_compile
  depfile = $out.d
  command = $nvcc --generate-dependencies-with-compile --dependency-output $out.d $cuda_cflags -c $in -o $out $cuda_post_cflags

build kernels.o: cuda_compile {root}my$ kernels.cu
"#,
        nvcc = nvcc()
    );
    project.write(&format!("{folder}/build.ninja"), text);
    let ninja = package("ninja==1.13.2").join("bin/ninja");
    Run::of(&mut project.command_of(ninja, &format!("-C {folder}"))).assert_status(0);
    assert_ships(
        &project,
        "--project .",
        &format!("{folder}/kernels.o"),
        "sm_86",
    );

    let refusal = project.json(&format!("compile {SOURCE} --project {folder}"), 2);
    assert!(!words_of(&refusal, "untrusted-project").contains("unusual"));
}

#[test]
fn a_pasted_command_gives_the_code_that_ships() {
    let project = Project::sample();
    project.write("main.cpp", "int main() {}");
    let libraries = toolkit(NEWEST).join("nvidia/cu13/lib");
    // With no architecture, the compiler's own default counts.
    let flags = FLAGS.replace("-arch=sm_90", "-t=0");
    let command = format!(
        "{flags} {SOURCE} main.cpp -L'{}' -lm -o app",
        libraries.display()
    );
    project.nvidia("nvcc", &command);
    let line = format!("{} {command}", nvcc());
    for pasted in [line.clone(), shlex::try_quote(&line).unwrap().into_owned()] {
        let result = project.run(&format!("compile -o ours.cubin --json -- {pasted}"));
        assert_eq!(
            result.assert_status(0).json()["build"]["comparison"],
            "equal"
        );
        assert_eq!(
            project.sass("ours.cubin", "sm_75"),
            project.sass("app", "sm_75")
        );
    }
    // What follows `--` is still a file, if it is one.
    assert_has(
        &project.run("list -- ours.cubin").assert_status(0).stdout,
        &["sm_75"],
    );
}

#[test]
fn every_command_that_takes_a_binary_takes_a_source() {
    let project = Project::sample();
    let flags = "-gencode=arch=compute_80,code=sm_80";
    project
        .with_flags(flags)
        .nvidia("nvcc", &format!("{FLAGS} {flags} -c {SOURCE} -o kernels.o"));
    let of_source = |command: &str, status| {
        project.json(
            &format!("{command} {SOURCE} --project build --trust"),
            status,
        )
    };
    let figures = |result: Value| {
        let rows = items(&result, "functions").iter();
        let mut all = Vec::from_iter(rows.map(|row| {
            ["name", "arch", "kind", "registers", "code_size"].map(|field| row[field].to_string())
        }));
        all.sort();
        all
    };
    assert_eq!(
        figures(of_source("functions", 0)),
        figures(project.json("functions kernels.o", 0))
    );
    assert_eq!(items(&of_source("list", 0)["files"][0], "entries").len(), 3);
    assert_has(
        text(&of_source("show -f divide", 0)["code"][0], "text"),
        &["MUFU.RCP"],
    );
    assert_has(
        text(
            &of_source("show -f checked --ptx --arch sm_80", 0)["code"][0],
            "text",
        ),
        &["77702"],
    );
    of_source("size", 0);
    of_source("compat --arch sm_86", 0);
    of_source("compat --arch sm_75", 1);
    of_source("extract -o out --arch sm_80", 0);
    assert_eq!(project.listing("out").len(), 2);
    let diff = of_source("diff --sass kernels.o", 0);
    assert_eq!(
        Vec::from_iter(
            items(&diff, "functions")
                .iter()
                .map(|row| text(row, "status"))
        ),
        ["same"; 8]
    );

    assert_eq!(
        names(&project.json("functions caller.cu", 0)),
        ["apply(float*)"]
    );
    assert_eq!(
        names(&project.json("functions callee.cu", 0)),
        ["curve(float)"]
    );
    let lone = project.json(&format!("functions {SOURCE} --no-project"), 1);
    assert_has(
        &words_of(&lone, "source-compile-error"),
        &["--project build"],
    );
}

#[test]
fn a_header_opens_through_a_source_that_includes_it() {
    let project = Project::sample();
    project
        .with_flags("")
        .write("include/unused.cuh", "#pragma once");
    let result = project.json(
        "functions include/step.cuh --project build --trust --match step --kind sass",
        0,
    );
    assert_eq!(names(&result), ["step<3>(int*)"]);
    assert_has(&words_of(&result, "project-choice"), &["my kernels.cu"]);
    let unused = project.json("functions include/unused.cuh --project build --trust", 1);
    assert_eq!(codes(&unused), ["not-in-project"]);
}

#[test]
fn a_faulty_database_names_its_file_its_entry_and_the_way_out() {
    let project = Project::sample();
    let compile = |more: &str, status| {
        project.json(
            &format!("compile callee.cu --project build --trust {more}"),
            status,
        )
    };
    let host = project.entry("main.cpp", "g++ -c main.cpp");
    let entry = |command: &str| project.entry("callee.cu", &format!("{command} -dc callee.cu"));
    let database = "compile_commands.json";

    project.database(&[host.clone(), entry("$NVCC")]);
    let whole = String::from_utf8(project.read("build/compile_commands.json")).unwrap();
    project.write(
        "build/compile_commands.json",
        format!("\u{feff}{}", whole.replace('\n', "\r\n")),
    );
    compile("", 0);
    project.write("build/compile_commands.json", &whole[..whole.len() - 20]);
    assert_has(
        &words_of(&compile("", 1), "invalid-project"),
        &[database, "truncated", "entry 2", "configure"],
    );
    project.write(
        "build/compile_commands.json",
        whole.replace("\"file\": \"callee", "\"fiel\": \"callee"),
    );
    assert_has(
        &words_of(&compile("", 1), "invalid-project"),
        &["entry 2", "`file`"],
    );

    project.database(&[host.clone(), entry("/no/bin/nvcc")]);
    assert_has(
        &words_of(&compile("", 2), "missing-tool"),
        &[database, "entry 2", "/no/bin/nvcc", "install"],
    );
    project.database(&[entry("clang++")]);
    assert_has(
        &words_of(&compile("", 1), "invalid-project"),
        &["entry 1", "clang++"],
    );
    project.database(std::slice::from_ref(&host));
    assert_has(
        &words_of(&compile("", 1), "invalid-project"),
        &["no command that compiles or links CUDA"],
    );

    project.database(&[
        entry("$NVCC -arch=sm_80"),
        host,
        entry("$NVCC -arch=sm_90"),
        entry("$NVCC -arch=sm_90 -o b.o"),
    ]);
    assert_has(
        &words_of(&compile("", 2), "ambiguous-name"),
        &[database, "--target 1: entry 1", "--target 3: entry 3"],
    );
    assert_eq!(compile("--target 1", 0)["arch"], "sm_80");
    assert_eq!(compile("--arch sm_90", 0)["arch"], "sm_90");

    project.database(&[entry("$NVCC")]);
    std::fs::remove_file(project.path("callee.cu")).unwrap();
    assert_has(
        &words_of(&compile("", 1), "invalid-project"),
        &[database, "entry 1", "callee.cu", "does not exist"],
    );
}

#[test]
fn a_makefile_with_few_flags_has_its_sources() {
    let project = Project::sample();
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.25)\nproject(few CUDA)\nadd_library(few callee.cu)\n\
         target_compile_options(few PRIVATE -Xptxas -v)",
    );
    project.cmake()("-G 'Unix Makefiles' -B build");
    let result = project.json("compile callee.cu --project build --trust -o k.cubin", 0);
    assert_eq!(result["build"]["mode"], "whole-program");
}

#[test]
fn a_link_gets_only_the_math_options_that_nvcc_passes_on() {
    let project = Project::sample();
    complete_toolkit(&project.path("cuda"));
    let mut all = Vec::new();
    for flags in ["--use_fast_math", "-Xnvlink=-Xnvvm=-ftz=1"] {
        let line =
            format!("-arch=sm_90 -rdc=true -dlto {flags} caller.cu callee.cu -dlink -o app.o");
        Run::of(&mut project.command_of(project.path("cuda/bin/nvcc"), &line)).assert_status(0);
        project
            .run(&format!("link -o ours.cubin -- cuda/bin/nvcc {line}"))
            .assert_status(0);
        all.push(project.sass("ours.cubin", "sm_90"));
        assert_eq!(all.last(), Some(&project.sass("app.o", "sm_90")), "{flags}");
    }
    assert_ne!(all[0], all[1]);
}

#[test]
fn a_familys_object_is_compared_and_no_dependencies_are_written() {
    let project = Project::sample();
    let line = "-gencode arch=compute_100f,code=sm_100 -rdc=true -c caller.cu -o caller.o";
    project.nvidia("nvcc", line);
    let command = format!("$NVCC -Xcompiler -MMD,-MF,made.d,-fPIC {line}");
    project.database(&[project.entry("caller.cu", &command)]);
    let result = project.json("compile caller.cu --project build --trust -o k.cubin", 0);
    assert_eq!(result["build"]["comparison"], "equal", "{result:#}");
    assert!(!project.path("made.d").exists());
}
