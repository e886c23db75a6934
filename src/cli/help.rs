//! The top-level `--help`, with the commands grouped by task.

use clap::Command;

/// A heading, and the name, example arguments and summary of each command under it.
type Group = (
    &'static str,
    &'static [(&'static str, &'static str, &'static str)],
);

#[rustfmt::skip]
const GROUPS: [Group; 7] = [
    ("Open the workbench", &[
        ("demo", "", "a sample project"),
        ("", "src/gemm.cu", "a source, a build, a binary or a recording"),
        ("", "-- nvcc -O3 train.cu", "a command from a Makefile"),
    ]),
    ("Inspect a binary", &[
        ("list", "libforces.a", "its LTO-IR, SASS and PTX entries"),
        ("functions", "lib.so --match gemm", "its functions, with their metrics"),
        ("show", "lib.so -f softmax", "one function's SASS or PTX"),
        ("size", "lib.so --by family", "where its bytes go"),
        ("compat", "lib.whl --arch sm_120", "whether every kernel runs on a GPU"),
        ("extract", "lib.so -o entries/", "its entries, as files"),
    ]),
    ("Find what is slow", &[
        ("analyze", "gemm.cu", "loops, spills, occupancy and findings"),
        ("grep", "HMMA lib.so", "which functions have an instruction"),
        ("sweep", "gemm.cu --vary N=16,32", "one kernel across variants"),
    ]),
    ("Compare, and check in CI", &[
        ("diff", "old.so new.so", "what changed, function by function"),
        ("snapshot", "lib.so -o k.snapshot", "a baseline to commit"),
    ]),
    ("Compile and link", &[
        ("explain", "-- make", "why a build or an import fails"),
        ("compile", "k.cu -o k.cubin", "one source"),
        ("link", "a.cu b.o", "link, and explain a failure"),
        ("run", "k.cu --arg 'f32[8]'", "link, and launch on the GPU"),
        ("import", "build/ -o app.toml", "a build's device link, as a link set"),
    ]),
    ("Follow a running program", &[
        ("record", "-- python train.py", "save its compiles and links (Linux)"),
        ("replay", "recording-1", "rerun them, and compare"),
    ]),
    ("Set up", &[
        ("doctor", "", "the toolkits, the GPU, and what is missing"),
        ("setup", "--cuda 12.9", "install NVIDIA's compiler and linker"),
        ("cache", "--clear", "show the cache's size, or clear it"),
        ("completions", "fish", "a shell completion script"),
        ("man", "", "the man page"),
    ]),
];

pub(super) fn grouped(program: Command) -> Command {
    let heading = *program.get_styles().get_header();
    let literal = *program.get_styles().get_literal();
    let mut template = "{about-with-newline}\n{usage-heading} fatscope [OPTIONS] [PATH]... | fatscope <COMMAND> [--help]\n".to_owned();
    for (job, commands) in GROUPS {
        template += &format!("\n{heading}{job}:{heading:#}\n");
        for (name, arguments, summary) in commands {
            let command = if name.is_empty() { "fatscope" } else { name };
            let width = 32 - command.len();
            template += &format!("  {literal}{command}{literal:#} {arguments:<width$} {summary}\n");
        }
    }
    template +=
        &format!("\n{heading}Options of the workbench:{heading:#}\n{{positionals}}\n{{options}}\n");
    program.help_template(template)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::CommandFactory;

    use super::*;
    use crate::cli::args::CliArgs;

    #[test]
    fn every_command_is_in_a_group_with_an_example_that_parses() {
        let (program, mut grouped) = (CliArgs::command(), BTreeSet::new());
        for (name, arguments, _) in GROUPS.iter().flat_map(|(_, commands)| *commands) {
            let words = shlex::split(&format!("fatscope {name} {arguments}")).unwrap();
            program.clone().try_get_matches_from(words).unwrap();
            grouped.extend(Some(*name).filter(|name| !name.is_empty()));
        }
        assert_eq!(
            grouped,
            program.get_subcommands().map(Command::get_name).collect()
        );
    }
}
