//! Tests on a real GPU, which show as ignored where there is none.
//!
//! They use the toolkit that is there and install nothing. It needs nvcc, and must be no newer than
//! the driver, whose linker refuses later code.

mod device;
mod generated;
mod launching;
mod loading;
mod matrix;
mod occupancy;
#[allow(dead_code, reason = "shared with the other tests")]
#[path = "../suite/support/mod.rs"]
mod support;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

macro_rules! tests {
    ($($test:path),* $(,)?) => {
        [$((stringify!($test), $test as fn())),*]
    };
}

fn main() -> ExitCode {
    let tests = tests![
        matrix::every_kind_from_every_origin_runs_or_is_refused,
        matrix::hand_written_ptx_from_memory_doubles_under_both_linkers,
        matrix::the_driver_links_with_no_toolkit_and_its_failures_are_explained,
        launching::a_mixed_lto_set_computes_the_right_values,
        launching::values_of_every_type_arrive,
        launching::a_faulting_or_endless_kernel_is_a_diagnostic,
        loading::a_two_architecture_fatbin_loads,
        loading::compat_agrees_with_the_driver_on_the_corpus,
        loading::the_gpu_is_the_default_and_doctor_shows_it,
        loading::a_key_loads_the_link_and_shows_its_occupancy,
        occupancy::analyze_agrees_with_the_driver,
        generated::compat_agrees_with_real_launches,
    ];
    let has_gpu =
        support::Project::on_gpu().json_whatever_the_status("doctor")["driver"].is_object();
    let trial = |(name, test): (&str, fn())| {
        let trial = Trial::test(name, move || {
            test();
            Ok(())
        });
        trial.with_kind("needs a GPU").with_ignored_flag(!has_gpu)
    };
    libtest_mimic::run(&Arguments::from_args(), tests.map(trial).into()).exit_code()
}
