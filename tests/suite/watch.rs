//! `fatscope link --watch`, which shares its machinery with the workbench.

use std::fs;

use crate::support::watch::Watch;
use crate::support::*;

const KERNEL: &str = "#include \"inc/outer.h\"\n__global__ void k(int *p) { *p = VALUE; }\n";

fn define(value: u32) -> String {
    format!("#define VALUE {value}\n")
}

/// Saves in one step, so that no link can see the file half written.
fn replace(project: &Project, name: &str, content: &str) {
    project.write("inc/.swap", content);
    fs::rename(project.path("inc/.swap"), project.path(name)).unwrap();
}

fn watched_project() -> (Project, Watch) {
    let project = Project::new();
    project
        .write("k.cu", KERNEL)
        .write("inc/outer.h", "#include \"inner.h\"\n");
    project.write("inc/inner.h", define(1000));
    let watch = Watch::start(&project, "k.cu");
    watch.until_value(1000);
    (project, watch)
}

#[test]
fn every_way_of_saving_a_nested_header_links_again() {
    let (project, watch) = watched_project();
    project.write("inc/inner.h", define(1001));
    watch.until_value(1001);

    for value in [1002, 1003] {
        replace(&project, "inc/inner.h", &define(value));
        watch.until_value(value);
    }

    fs::remove_file(project.path("inc/inner.h")).unwrap();
    watch.until_code("source-compile-error");
    project.write("inc/inner.h", define(1004));
    watch.until_value(1004);

    fs::remove_dir_all(project.path("inc")).unwrap();
    watch.until_code("source-compile-error");
    project.write("inc/outer.h", define(1005));
    watch.until_value(1005);
    project.write("inc/outer.h", define(1006));
    watch.until_value(1006);
}

#[test]
fn headers_are_followed_through_new_includes_macros_and_links() {
    let (project, watch) = watched_project();
    project.write("elsewhere/real.h", define(2000));
    std::os::unix::fs::symlink("../elsewhere/real.h", project.path("inc/alias.h")).unwrap();
    project.write(
        "inc/outer.h",
        "#define QUOTE(x) #x\n#include QUOTE(alias.h)\n",
    );
    watch.until_value(2000);
    project.write("elsewhere/real.h", define(2001));
    watch.until_value(2001);
}

#[test]
fn a_burst_of_saves_ends_on_the_last_and_other_files_start_no_link() {
    let (project, watch) = watched_project();
    for value in 3000..=3200 {
        project.write("inc/inner.h", define(value));
    }
    watch.until_value(3200);
    project
        .write("unrelated.txt", "x")
        .write("inc/unrelated.h", "x");
    wait_until_asleep(watch.child.id());
    replace(&project, "inc/inner.h", &define(3201));
    assert_eq!(watch.until_value(3201), 0);
}

#[test]
fn a_newer_change_cancels_the_running_link() {
    let (project, watch) = watched_project();
    replace(&project, "k.cu", ENDLESS_SOURCE);
    let worker = busy_child_of(watch.child.id());
    replace(&project, "k.cu", &KERNEL.replace("VALUE", "4000"));
    assert_eq!(watch.until_value(4000), 0);
    wait_for_the_end_of(worker);
}

#[test]
fn a_half_written_input_is_a_passing_message() {
    let project = Project::new();
    project.copy("corpus/13.4");
    let whole = project.read("callee.rdc.o");
    let mut watch = Watch::start(&project, "libthin.a -o out.cubin");
    watch.until(|result| result["linked"] == true);
    let good_output = project.read("out.cubin");

    project.write("callee.rdc.o", &whole[..whole.len() / 2]);
    watch.until_code("incomplete-file");
    assert_eq!(project.read("out.cubin"), good_output);
    project.write("callee.rdc.o", whole);
    watch.until(|result| result["linked"] == true);

    signal(watch.child.id(), "TERM");
    assert_eq!(watch.child.wait().unwrap().code(), Some(0));
}

#[test]
fn a_repointed_link_and_a_remade_current_folder_are_followed() {
    let project = Project::new();
    let kernel = |value: u32| format!("__global__ void k(int *p) {{ *p = {value}; }}");
    project
        .write("v1/a/b/c/k.cu", kernel(5001))
        .write("v2/a/b/c/k.cu", kernel(5002));
    std::os::unix::fs::symlink("v1", project.path("now")).unwrap();
    let watch = Watch::start(&project, "now/a/b/c/k.cu");
    watch.until_value(5001);
    std::os::unix::fs::symlink("v2", project.path("next")).unwrap();
    fs::rename(project.path("next"), project.path("now")).unwrap();
    watch.until_value(5002);

    fs::remove_dir_all(project.path("")).unwrap();
    watch.until_code("unreadable-file");
    project.write("now/a/b/c/k.cu", kernel(5003));
    watch.until_value(5003);
}
