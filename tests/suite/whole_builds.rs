//! Every folder of `fixtures/builds` is explained, and builds cleanly once the help is followed.

use std::fs;

use serde_json::Value;

use crate::support::*;

impl Project {
    /// Runs fatscope with nvcc, CMake and Ninja on its `PATH`.
    pub fn run_with_build_tools(&self, arguments: &str) -> Run {
        let path = self.path_with_build_tools();
        Run::of(self.command(arguments).env("PATH", path))
    }

    pub fn path_with_build_tools(&self) -> std::ffi::OsString {
        let cuda = self.path("../cuda");
        if !cuda.exists() {
            complete_toolkit(&cuda);
        }
        let cmake = package("cmake==4.5.1").join("cmake/data/bin");
        let ninja = package("ninja==1.13.2").join("bin");
        let folders = [
            cuda.join("bin"),
            cmake,
            ninja,
            "/usr/bin".into(),
            "/bin".into(),
        ];
        std::env::join_paths(folders).unwrap()
    }
}

/// Returns the errors and warnings of `make` in a copy of the case.
fn problems(name: &str, edits: &[Value], succeeds: bool) -> Vec<Value> {
    let project = Project::new();
    project.copy(&format!("builds/{name}"));
    for edit in edits {
        let [file, old, new] = [0, 1, 2].map(|part| edit[part].as_str().unwrap());
        project.edit(file, old, new);
    }
    let run = project.run_with_build_tools("explain --json -- make");
    let result = run.json();
    assert_eq!(result["succeeded"], succeeds, "{}", run.stderr);
    let mut problems = items(&result, "diagnostics").to_vec();
    problems.retain(|problem| problem["severity"] != "note");
    assert_eq!(
        run.status,
        Some(i32::from(!problems.is_empty())),
        "{result:#}"
    );
    problems
}

fn check(name: &str) {
    let name = name.replace('_', "-");
    let case = fs::read(fixture(&format!("builds/{name}/case.json"))).unwrap();
    let case: Value = serde_json::from_slice(&case).unwrap();
    let strings = |field| items(&case, field).iter().map(|one| one.as_str().unwrap());
    let found = problems(&name, &[], case["succeeds"] == true);
    if case["cause"] == "none" {
        return assert!(found.is_empty(), "{found:#?}");
    }
    let [error] = &found[..] else {
        panic!("expected one problem: {found:#?}")
    };
    assert_eq!(error["code"], case["cause"], "{error:#}");
    let all = format!("{} {} {}", error["message"], error["notes"], error["help"]);
    assert_has(&all, &Vec::from_iter(strings("must_name")));
    for name in strings("must_not_name") {
        assert!(!all.contains(name), "{name} is named: {error:#}");
    }
    assert_has(text(error, "help"), &Vec::from_iter(strings("offered")));
    let left = problems(&name, items(&case, "edits"), true);
    assert!(left.is_empty(), "{left:#?}");
}

macro_rules! builds {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            check(stringify!($name));
        })*

        #[test]
        fn every_folder_is_a_test() {
            let folders = fixture("builds").read_dir().unwrap().flatten();
            let count = folders.filter(|entry| entry.path().is_dir()).count();
            assert_eq!(count, [$(stringify!($name)),*].len());
        }
    };
}

builds! {
    cmake_device_linked_twice
    cmake_extension_string_abi
    cmake_kernel_stub_shared_by_two_libraries
    cmake_library_order
    cmake_template_stub_local
    make_callee_elsewhere_without_rdc
    make_device_array_overflows_host
    make_device_link_without_pic
    make_device_runtime_not_in_host_link
    make_driver_stub_has_no_soname_link
    make_driver_stub_loaded
    make_extension_before_its_framework
    make_extension_for_other_release
    make_framework_hides_function
    make_generated_source_left_out
    make_host_calls_device_function
    make_kernel_defined_in_header
    make_library_folder_not_given
    make_linked_as_c
    make_no_device_link
    make_nvlink_one_step
    make_object_overwritten
    make_older_library_on_path
    make_relocatable_archive_in_two_libraries
    make_runtime_not_linked
    make_stale_device_link
    sound_hidden_stubs_in_two_libraries
    sound_module_uses_names_of_its_host
    sound_older_library_on_path_loses
    sound_probe_fails_on_purpose
    sound_two_separate_device_links
}
