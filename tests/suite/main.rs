//! Tests of the real program, with NVIDIA's real libraries. One binary, so that it links once.
//! They lean on Linux. `tests/ports` has those for every system.

#![cfg(target_os = "linux")]

mod access_metrics;
mod accesses;
mod analysis_screen;
mod analyze;
mod browse;
mod build_commands;
mod builds;
mod cache;
mod capture;
mod capture_bad_input;
mod capture_device;
mod cases;
mod command_screen;
mod compat;
mod compat_verdict;
mod compile_cache;
mod corpus;
mod device_code;
mod device_link;
mod diff;
mod edit_loop;
mod faults;
mod finder;
mod findings;
mod grep;
mod guard;
mod guard_mutations;
mod host_links;
mod inspect;
mod instance_names;
mod layers;
mod layout;
mod library;
mod limits;
mod link;
#[cfg(target_os = "linux")]
mod loader;
#[cfg(target_os = "linux")]
mod loader_model;
mod loops;
mod loose;
mod manual;
mod names;
mod occupancy;
mod options;
mod outputs;
mod overwriting;
mod packages;
mod pairing;
mod previews;
mod project_screen;
mod python;
mod readable_ptx;
mod record;
mod record_whole;
mod released;
mod remembered;
mod same_answer;
mod scanners;
mod screen;
mod screenshots;
mod sets;
mod sources;
mod stress;
mod support;
mod tile_ir;
mod toolkits;
mod trust;
mod unforeseen;
mod watch;
mod whole_builds;
