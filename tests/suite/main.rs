//! Tests of the real program, with NVIDIA's real libraries. One binary, so that it links once.

mod browse;
mod builds;
mod cases;
mod corpus;
mod diff;
mod edit_loop;
mod faults;
mod inspect;
mod layers;
mod library;
mod limits;
mod link;
mod names;
mod options;
mod outputs;
mod project_screen;
mod released;
mod screen;
mod screenshots;
mod sets;
mod sources;
mod support;
mod toolkits;
mod trust;
mod watch;
