//! The layout of `--help` and `-h`: the commands by task, and the options under headings.

use clap::{Arg, ArgAction, Command};

/// A heading, and the name, example arguments and summary of each command under it.
type Group = (
    &'static str,
    &'static [(&'static str, &'static str, &'static str)],
);

#[rustfmt::skip]
const GROUPS: [Group; 7] = [
    ("Open the workbench", &[
        ("demo", "", "a sample link set; with --sample, a project"),
        ("", "kernels.fatbin", "explore a fatbin, a library or a recording"),
        ("", "a.cu b.fatbin c.o", "link, and show the optimized PTX on every save"),
        ("", "src/gemm.cu", "a source of your project, or its build folder"),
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

/// The headings of the options that many commands share, with the long names under each. An option
/// that is not named here keeps the heading of its definition.
#[rustfmt::skip]
const OPTION_HEADINGS: [(&str, &[&str]); 4] = [
    ("Floating point", &["use-fast-math", "ftz", "fma", "prec-div", "prec-sqrt"]),
    ("What the link keeps", &["kernels-used", "variables-used", "optimize-unused-variables", "keep-functions"]),
    ("Debugging", &["lineinfo", "debug", "device-stack-protector", "time", "verbose"]),
    ("Toolkit", &["toolkit", "timeout"]),
];

/// Of the options under a heading, `-h` shows only these.
#[rustfmt::skip]
const COMMON_OPTIONS: [&str; 8] = [
    "project", "trust", "target", "include", "define", "instantiate", "maxrregcount", "toolkit",
];

/// Lays out the help of the program and its commands. `is_brief` leaves out the rare options.
pub(super) fn grouped(program: Command, is_brief: bool) -> Command {
    // The template lists the commands, so clap must not list them again.
    let program = program.mut_subcommands(|command| group_options(command, is_brief).hide(true));
    group_commands(group_options(program, is_brief))
}

fn group_options(command: Command, is_brief: bool) -> Command {
    let command = command.mut_args(|argument| {
        let Some(long) = argument.get_long() else {
            return argument.help_heading(None::<&str>);
        };
        let group = OPTION_HEADINGS.iter().find(|(_, all)| all.contains(&long));
        let is_shared = group.is_some() || argument.get_help_heading().is_some();
        let is_rare = is_shared && !COMMON_OPTIONS.contains(&long);
        let is_hidden = argument.is_hide_set() || (is_brief && is_rare);
        match group {
            Some((heading, _)) => argument.help_heading(*heading).hide(is_hidden),
            None => argument.hide(is_hidden),
        }
    });
    let help = Arg::new("help")
        .short('h')
        .long("help")
        .action(ArgAction::HelpShort)
        .help("Print the common options with -h, and all with --help")
        .help_heading(None::<&str>);
    command.disable_help_flag(true).arg(help)
}

fn group_commands(program: Command) -> Command {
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
    template += "\n{all-args}\n";
    program.help_template(template)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::CommandFactory;

    use super::*;
    use crate::cli::args::CliArgs;

    #[test]
    fn the_short_help_is_brief_and_the_long_one_has_every_option() {
        let program = CliArgs::command();
        for command in program.get_subcommands().chain([&program]) {
            let [short, long] = ["-h", "--help"].map(|flag| {
                let mut words = vec!["fatscope", command.get_name(), flag];
                words.dedup();
                let laid_out = grouped(program.clone(), flag == "-h").term_width(110);
                laid_out
                    .try_get_matches_from(words)
                    .unwrap_err()
                    .to_string()
            });
            assert!(short.lines().count() <= 90, "{short}");
            assert!(
                !short.contains("--prec-div") && short.contains("all with --help"),
                "{short}"
            );
            let shown = command.get_arguments().filter(|it| !it.is_hide_set());
            for flag in shown.filter_map(Arg::get_long) {
                assert!(long.contains(&format!("--{flag}")), "{command}: {flag}");
            }
        }
    }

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
