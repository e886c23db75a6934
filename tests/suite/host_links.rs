//! The same few objects, linked in many right and wrong ways, get one explanation from every linker.

use crate::support::*;

/// The arguments of g++, the code of the one problem, and words that it must have. `CUDA` stands
/// for the runtime. An empty code marks a sound link.
type Case = (&'static str, &'static str, &'static [&'static str]);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("call_cell.o cell.o cell_link.o CUDA", "", &[]),
    ("call_cell.o -L. -lcell CUDA", "device-link-missing", &["libcell.a(cell.o)", "nvcc -arch=sm_90 -dlink libcell.a"]),
    ("call_cell.o libthin.a CUDA", "device-link-missing", &["libthin.a"]),
    ("call_cell.o script.ld CUDA", "device-link-missing", &["libcell.a"]),
    ("@options CUDA", "device-link-missing", &["cell é.o", "cell.cu"]),
    ("call_pack.o libcell.a libpack.a CUDA", "", &[]),
    ("call_pack.o -Wl,--whole-archive libcell.a -Wl,--no-whole-archive libpack.a CUDA", "device-link-missing", &["libcell.a"]),
    ("call_pack.o -u _Z8run_cellv libcell.a libpack.a CUDA", "device-link-missing", &["libcell.a"]),
    ("-shared cell.o CUDA", "device-link-missing", &["-Xcompiler -fPIC -dlink cell.o", "when it is loaded"]),
    ("-shared -Wl,-z,defs cell.o CUDA", "device-link-missing", &["cell.o"]),
    ("-shared cell.o cell_link.o CUDA", "", &[]),
    ("call_cell.o cell.o stale_link.o CUDA", "stale-device-link", &["stale_link.o", "cell.o"]),
    ("-shared cell.o stale_link.o CUDA", "stale-device-link", &["stale_link.o"]),
    ("call_cell.o cell.o cell_link.o plain_link.o CUDA", "device-linked-twice", &["cell_link.o", "plain_link.o", "cell.cu"]),
    ("call_pack.o pack.o cell_link.o CUDA", "device-link-input-missing", &["cell_link.o", "cell.cu"]),
    ("-shared cell.o plain_link.o CUDA", "device-link-not-pic", &["plain_link.o", "-fPIC"]),
    ("call_pack.o libpack.a", "cuda-library-missing", &["libpack.a(pack.o)", "-lcudart", "-rpath"]),
    ("call_pack.o pack.o -lcudart", "library-not-found", &["cuda/lib64"]),
    ("call_tile.o -ltext", "library-not-found", &["work/libtext.so", "add -L"]),
    ("call_blas.o -lnowhere", "library-not-found", &["-lnowhere"]),
    ("call_blas.o -Lnew -Wl,-Bstatic -lcublas -Wl,-Bdynamic", "library-not-found", &["only an archive"]),
    ("call_blas.o -Lnew", "cuda-library-missing", &["cublasGemmEx", "add -lcublas"]),
    ("call_blas.o -Lold -Lnew -lcublas", "older-library-linked", &["old/libcublas.so", "new/libcublas.so"]),
    ("call_blas.o -Lold -lcublas", "missing-definition", &["cublasGemmEx", "old/libcublas.so lacks"]),
    ("call_driver.o", "cuda-library-missing", &["cuInit", "-lcuda "]),
    ("call_scan.o libpack.a CUDA", "kernel-stub-not-exported", &["scan<64>", "pack.cu with -static-global-template-stub=false"]),
    ("call_scan.o libpack_shared.so", "kernel-stub-not-exported", &["-device-entity-has-hidden-visibility=false"]),
    ("call_swap.o pack.o libswap.a CUDA", "host-calls-device-function", &["swap_bytes", "call_swap.o", "libswap.a"]),
    ("call_swap.o libpack_shared.so", "host-calls-device-function", &["libpack_shared.so", "__host__ __device__"]),
    ("call_swap.o libswap.a libpack.a CUDA", "", &[]),
    ("call_die.o pack.o CUDA", "", &[]),
    ("call_swap.o pack.o swap.o CUDA", "duplicate-definition", &["swap_bytes", "__device__"]),
    ("call_pack.o pack.o copy.o CUDA", "duplicate-definition", &["pack.o", "copy.o"]),
    ("call_pack.o pack.o pack.o CUDA", "same-input-twice", &["pack.o"]),
    ("call_label.o libtext.so", "cxx-abi-mismatch", &["label(std::string const&)", "-D_GLIBCXX_USE_CXX11_ABI=1"]),
    ("call_tile.o libtext.so", "signature-mismatch", &["tile(int)", "tile(long)"]),
    ("call_log.o libtext.so", "extern-c-mismatch", &["log_step", "libtext.so"]),
    ("call_secret.o libtext.so", "definition-not-exported", &["secret", "hidden"]),
    ("dead.o", "missing-definition", &["nowhere()", "dead.o"]),
    ("dead.o -Wl,--gc-sections -u _Z6unusedv", "missing-definition", &["nowhere()"]),
    ("dead.o -Wl,--gc-sections pack.o", "cuda-library-missing", &["pack.o"]),
    ("dead.o -Wl,--defsym,_Z7nowherev=main pack.o", "cuda-library-missing", &["pack.o"]),
    ("call_pack.o pack.o CUDA -Wl,--wrap=_Z8run_packv", "missing-definition", &["__wrap__Z8run_packv"]),
    ("-static call_cell.o cell.o -L../cuda/lib -lcudart_static", "device-link-missing", &["cell.o"]),
    ("call_pack.o huge.o pack.o CUDA", "relocation-overflow", &["pool in huge.o takes 3.2 GB"]),
];

/// Only the named linkers reject these. The others must get no blame.
#[rustfmt::skip]
const STRICT_CASES: &[(&[&str], Case)] = &[
    (&["bfd", "gold"], ("libpack.a call_pack.o CUDA", "library-order", &["put libpack.a after call_pack.o"])),
    (&["bfd", "gold"], ("call_cell.o liblinked.a libcell.a CUDA", "library-order", &["put liblinked.a after libcell.a"])),
    (&[], ("call_cell.o -Wl,--start-group liblinked.a libcell.a -Wl,--end-group CUDA", "", &[])),
    (&["bfd"], ("-Wl,--as-needed CUDA call_pack.o pack.o", "library-order", &["--as-needed", "libcudart"])),
    (&["bfd"], ("-Wl,--as-needed CUDA call_pack.o pack.o cell.o cell_link.o", "library-order", &["after cell_link.o"])),
    (&["bfd"], ("-L. -luser -Wl,-rpath-link,old", "older-library-linked", &["old/libcublas.so", "new/libcublas.so to the link"])),
    (&["bfd"], ("-L. -Lnew -luser", "library-not-found", &["libuser.so", "libcublas.so", "-rpath-link"])),
    (&[], ("-L. -luser -Wl,-rpath-link,new", "", &[])),
];

fn parts() -> Project {
    let project = Project::new();
    project.copy("host_links");
    let build = project.run_with_build_tools("explain -- make -j2");
    build.assert_status(0);
    project.write("cell é.o", project.read("cell.o"));
    project.write("options", "call_cell.o\n\"cell é.o\"\n");
    project.write(
        "script.ld",
        "/* Both. */ GROUP ( libcell.a, AS_NEEDED(libtext.so) )",
    );
    project
}

/// Returns what is wrong with the explanation.
fn check(project: &Project, linker: &str, (arguments, code, words): Case) -> Option<String> {
    let arguments = arguments.replace("CUDA", "-L../cuda/lib -lcudart");
    let command = format!("explain --json -- g++ -fuse-ld={linker} {arguments} -o linked");
    let result = project.run_with_build_tools(&command).json();
    let is_right = match code {
        "" => codes(&result).is_empty(),
        _ => {
            codes(&result) == [code] && words.iter().all(|it| words_of(&result, code).contains(it))
        }
    };
    (!is_right).then(|| {
        format!(
            "{command}: expected {code} {words:?}: {}",
            result["diagnostics"]
        )
    })
}

fn check_all(project: &Project, linkers: &[&str]) {
    let mut wrong = Vec::new();
    for linker in linkers {
        wrong.extend(
            CASES
                .iter()
                .filter_map(|&case| check(project, linker, case)),
        );
        for &(strict, case) in STRICT_CASES {
            let case = if strict.contains(linker) {
                case
            } else {
                (case.0, "", &[][..])
            };
            wrong.extend(check(project, linker, case));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn gnu_ld_is_explained_and_unread_inputs_are_named() {
    let project = parts();
    check_all(&project, &["bfd"]);

    let explain = |arguments: &str| {
        let run = project.run_with_build_tools(&format!("explain --json -- {arguments}"));
        run.assert_status(1).json()
    };
    let result = explain("g++ lto.o");
    assert_has(&words_of(&result, "unchecked-symbols"), &["lto.o", "LTO"]);
    assert!(!codes(&result).contains(&"missing-definition"));

    project.write("cut.o", &project.read("pack.o")[..2000]);
    assert_has(
        &words_of(&explain("g++ call_pack.o cut.o"), "damaged-file"),
        &["cut.o"],
    );

    project.write(
        "twice.sh",
        "g++ -c call.cpp -o x.o; g++ -c text.cpp -o x.o; g++ -shared x.o x.o",
    );
    assert_has(
        &words_of(&explain("sh twice.sh"), "object-overwritten"),
        &["call.cpp", "text.cpp"],
    );

    // Without -o, each compiler derives the object's name from the source's.
    project.write("lost/call.cpp", "void tile(int) {}");
    project.write(
        "lost.sh",
        "g++ -c lost/call.cpp; g++ -DCALL_tile -c call.cpp; g++ call.o",
    );
    let words = words_of(&explain("sh lost.sh"), "object-overwritten");
    assert_has(&words, &["lost/call.cpp", "call.o", "tile(int)"]);

    // The library's own link is the cause, and the program's link only its victim.
    project.write("both.sh", "g++ -shared cell.o -L../cuda/lib -lcudart -o libc2.so; g++ call_cell.o libc2.so -L../cuda/lib -lcudart");
    assert_eq!(codes(&explain("sh both.sh")), ["device-link-missing"]);

    // The linker also searches LD_LIBRARY_PATH for what a library needs.
    let result = explain("env LD_LIBRARY_PATH=old:new g++ -L. -luser");
    let words = words_of(&result, "older-library-linked");
    assert_has(&words, &["cublasGemmEx", "new on LD_LIBRARY_PATH"]);

    // nvcc's own device link covers the new object, and the old one still asks for the old.
    let result = explain("nvcc -arch=sm_90 call_cell.o cell.o stale_link.o");
    assert_eq!(codes(&result), ["stale-device-link"]);
    assert_has(
        &words_of(&result, "stale-device-link"),
        &["depend on cell.o"],
    );

    project.write(
        "stale.sh",
        "g++ -shared cell.o stale_link.o -L../cuda/lib -lcudart_static -o stale.so",
    );
    explain("sh stale.sh");
    assert_eq!(
        codes(&project.json("explain stale.so", 1)),
        ["stale-device-link"]
    );

    // The copy that is loaded and the file that was linked have one fault.
    project.write(
        "copy.sh",
        "mkdir built; g++ -shared cell.o -L../cuda/lib -lcudart_static -o built/ext.so; cp built/ext.so .
        python3 -c 'import ctypes; ctypes.CDLL(\"./ext.so\")'",
    );
    assert_eq!(codes(&explain("sh copy.sh")), ["device-link-missing"]);

    project.write("scan.sh", "nvcc -arch=sm_90 -shared -Xcompiler -fPIC pack.cu -o libscan.so; g++ call_scan.o libscan.so");
    let words = words_of(&explain("sh scan.sh"), "kernel-stub-not-exported");
    assert_has(&words, &["compile pack.cu with"]);

    // A compiler's temporary object is named by its source.
    let result = explain("g++ -DCALL_tile call.cpp text.cpp");
    assert_has(
        &words_of(&result, "signature-mismatch"),
        &["call.cpp needs", "text.cpp defines"],
    );
}

#[test]
#[ignore = "needs ld.gold, ld.lld and mold on PATH"]
fn gold_lld_and_mold_get_the_same_explanations() {
    check_all(&parts(), &["gold", "lld", "mold"]);
}

#[test]
fn a_source_that_the_build_leaves_out_is_named() {
    let project = Project::new();
    project
        .write(
            "src/warp.cpp",
            "namespace gpu { void run(float); } int main() { gpu::run(1); }",
        )
        .write("src/other.cpp", "namespace cpu { void run(float) {} }")
        .write("src/warp.cu", "namespace gpu { void run(float) {} }");
    let result = project
        .run_with_build_tools("explain --json -- g++ src/warp.cpp")
        .json();
    let words = words_of(&result, "missing-definition");
    assert_has(&words, &["rename src/warp.cu"]);
    assert!(!words.contains("other.cpp"), "{words}");

    project.write(
        "load.sh",
        "g++ -shared -fPIC src/warp.cpp -o ext.so; python3 -c 'import ctypes; ctypes.CDLL(\"./ext.so\")'",
    );
    let result = project
        .run_with_build_tools("explain --json -- sh load.sh")
        .json();
    assert_has(&words_of(&result, "missing-definition"), &["src/warp.cu"]);
}

#[test]
fn the_fix_for_cmake_keeps_the_projects_signature_and_its_own_stub() {
    let project = Project::new();
    let mut lists = "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nset(CMAKE_SKIP_RPATH ON)\n\
        add_library(gpu SHARED gpu.c)\ntarget_link_libraries(gpu PRIVATE -L${CMAKE_SOURCE_DIR}/stubs cuda)\n\
        add_executable(app main.c)\ntarget_link_libraries(${PROJECT_NAME} gpu)\n"
        .to_owned();
    project
        .write("CMakeLists.txt", &lists)
        .write("stubs/driver.c", "int cuOwnInit(void) { return 34; }")
        .write(
            "gpu.c",
            "int cuOwnInit(void); int start(void) { return cuOwnInit(); }",
        )
        .write(
            "main.c",
            "int start(void); int main(void) { return start(); }",
        )
        .write(
            "build.sh",
            "gcc -shared -fPIC stubs/driver.c -Wl,-soname,libcuda.so.9 -o stubs/libcuda.so
            cmake -G Ninja -B build; cmake --build build",
        );
    let result = project
        .run_with_build_tools("explain --json -- sh build.sh")
        .json();
    assert_eq!(codes(&result), ["driver-library-missing"]);
    lists += text(&items(&result, "diagnostics")[0], "help").trim_start_matches("add ");
    project.write("CMakeLists.txt", lists);
    project
        .run_with_build_tools("explain -- cmake --build build")
        .assert_status(0);
}
