//! Tests of the real program, with NVIDIA's real libraries. One binary, so that it links once.

mod browse;
mod cases;
mod corpus;
mod edit_loop;
mod faults;
mod inspect;
mod layers;
mod library;
mod limits;
mod link;
mod names;
mod outputs;
mod screen;
mod screenshots;
mod sets;
mod sources;
mod support;
mod toolkits;
mod watch;
