//! What loads on this GPU, and what fatscope says of it.

use std::fs;

use serde_json::{Map, Value, json};

use crate::device;
use crate::support::terminal::Terminal;
use crate::support::{Project, assert_has, codes, fixture, items, text};

const FILL: &str = r#"extern "C" __global__ void fill(int *p) { p[threadIdx.x] = __CUDA_ARCH__; }"#;

/// One whose machine code this GPU does not run.
fn other_arch() -> &'static str {
    if device::arch().starts_with("sm_8") {
        "sm_90"
    } else {
        "sm_80"
    }
}

pub fn a_two_architecture_fatbin_loads() {
    let project = Project::on_gpu();
    let (own, other) = (device::arch(), other_arch());
    project.write("fill.cu", FILL);
    project.json(
        &format!("link fill.cu --arch {other} --arch {own} --emit fatbin -o two"),
        0,
    );
    assert_has(
        &device::tool(&project, "cuobjdump", "-lelf two").stdout,
        &[&own, other],
    );

    let number = 10 * own[3..].parse::<i32>().unwrap();
    assert_eq!(device::launch(&project.read("two"), "fill", &[0]), [number]);
    let ran = project.json("run two -a i32[1] --toolkit none", 0);
    assert_eq!(ran["buffers"][0]["values"], json!([number]));
}

/// What the CUDA runtime would hand to the driver: the file, or each fatbin in a host file.
fn images(bytes: &[u8], listed: &Value) -> Vec<Vec<u8>> {
    if matches!(text(listed, "kind"), "fatbin" | "cubin" | "ptx") {
        return vec![bytes.to_vec()];
    }
    let loadable = items(listed, "entries")
        .iter()
        .filter(|e| e["relocatable_copy"] == false);
    let starts = loadable.map(|entry| entry["offset"].as_u64().unwrap() as usize - 16);
    let containers = starts.filter(|&at| bytes[at..].starts_with(&[0x50, 0xED, 0x55, 0xBA]));
    containers.map(|at| bytes[at..].to_vec()).collect()
}

/// Each kernel that `compat` lists must be found by the driver if, and only if, it says so.
pub fn compat_agrees_with_the_driver_on_the_corpus() {
    let project = Project::on_gpu();
    let version = |value: &Value| -> Vec<u32> {
        value
            .as_str()
            .unwrap_or("0")
            .split('.')
            .map(|part| part.parse().unwrap())
            .collect()
    };
    let cuda = version(&project.json("doctor", 0)["driver"]["cuda"]);
    let corpus: Map<String, Value> =
        serde_json::from_slice(&fs::read(fixture("corpus/expected.json")).unwrap()).unwrap();
    let (mut loading, mut refused, mut disagreements) = (0, 0, Vec::new());
    for name in corpus.keys().filter(|name| !name.ends_with("libthin.a")) {
        let path = fixture("corpus").join(name);
        let compat = project.json_whatever_the_status(&format!("compat '{}'", path.display()));
        let kernels = items(&compat, "kernels");
        if kernels.is_empty() {
            continue;
        }
        let listed = project.json(&format!("list '{}'", path.display()), 0);
        let images = images(&fs::read(&path).unwrap(), &listed["files"][0]);
        let loads: Vec<_> = images.iter().map(|image| device::load(image)).collect();
        let is_found = |kernel: &Value| {
            loads
                .iter()
                .flatten()
                .any(|m| m.load_function(text(kernel, "name")).is_ok())
        };
        let should_run =
            |kernel: &Value| kernel["status"] != "none" && version(&kernel["needs_cuda"]) <= cuda;

        let needs_link = items(&compat, "diagnostics")
            .iter()
            .any(|d| d["code"] == "needs-link");
        let agrees = |kernel: &Value| match should_run(kernel) {
            _ if kernel["status"] == "unknown" => true,
            true => is_found(kernel) || needs_link,
            false => !is_found(kernel),
        };
        let all_found = kernels.iter().all(is_found);
        println!(
            "{name}: compatible {}, needs a link {needs_link}, found {all_found}",
            compat["compatible"]
        );
        assert_eq!(
            compat["verdict"]["outcome"] != "fail",
            kernels.iter().all(should_run),
            "{name}"
        );
        if !kernels.iter().all(agrees) {
            disagreements.push((name, loads.into_iter().map(Result::err).collect::<Vec<_>>()));
        }
        *(if all_found {
            &mut loading
        } else {
            &mut refused
        }) += 1;
    }
    println!("{loading} files load, and {refused} do not");
    assert!(disagreements.is_empty(), "{disagreements:#?}");
    assert!(loading > 0 && refused > 0);
}

pub fn the_gpu_is_the_default_and_doctor_shows_it() {
    let project = Project::on_gpu();
    let (own, other) = (device::arch(), other_arch());
    let linked = project.write("fill.cu", FILL).json("link fill.cu", 0);
    assert_eq!(linked["arch"], own);
    assert_has(text(&linked, "arch_reason"), &[&device::name()]);
    project
        .run(&format!("compile fill.cu --arch {other} -o other.cubin"))
        .assert_status(0);
    assert_eq!(project.json("link other.cubin", 0)["arch"], other);
    assert_eq!(
        codes(&project.json("run other.cubin -a i32[1]", 1)),
        ["not-loaded"]
    );

    assert_eq!(project.json("doctor", 0)["gpus"][0]["arch"], own);
    assert_has(
        &project.run("doctor").stdout,
        &[&device::name(), "PTX up to", "Driver "],
    );
}

pub fn a_key_loads_the_link_and_shows_its_occupancy() {
    let project = Project::on_gpu();
    project.write("fill.cu", FILL);
    let mut terminal = Terminal::start(&project, "fill.cu", (130, 36));
    terminal
        .wait_for("compiled in")
        .press("P")
        .wait_for("Nothing was launched");
    assert_has(
        &terminal.text(),
        &[&device::name(), "occupancy      100.0%", "256 threads"],
    );
    terminal
        .press("Tdriver\r")
        .wait_for("LTO off · driver")
        .wait_for("linked in");
    terminal
        .press(&format!("a{}\r", other_arch()))
        .wait_for("cannot load");
    terminal.wait_for(&format!("this GPU is {}", device::arch()));
    assert_eq!(terminal.press("qq").finish(), 0);
}
