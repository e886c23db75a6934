//! The same few objects, linked in many right and wrong ways, get one explanation from every linker.

use crate::support::*;

/// The arguments of g++, the code of the one problem, and words that it must have. `CUDA` stands
/// for the runtime. An empty code marks a sound link.
type Case = (&'static str, &'static str, &'static [&'static str]);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("call_cell.o cell.o cell_link.o CUDA", "", &[]),
    ("call_cell.o -L. -lcell CUDA", "device-link-missing", &["libcell.a(cell.o)", "-dlink libcell.a"]),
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
    ("call_pack.o libpack.a", "cuda-library-missing", &["libpack.a(pack.o)", "-lcudart"]),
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
