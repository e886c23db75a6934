//! Converts the arguments of a recorded link to the settings of a link set.

use crate::model::options::{LINKER_OPTIONS, OptionValueKind};
use crate::project::nvcc::harmless;
use crate::project::{LinkSet, RecordedTool};

/// Applies the arguments that it understands to `set`, and returns the others.
pub(super) fn apply(tool: RecordedTool, arguments: &[String], set: &mut LinkSet) -> Vec<String> {
    let mut arguments = arguments.iter().map(|argument| argument.trim());
    let mut left_out = Vec::new();
    set.lto = Some(false);
    while let Some(argument) = arguments.next() {
        let bare = argument.trim_start_matches('-');
        let (name, value) = bare.split_once('=').unwrap_or((bare, ""));
        match name {
            "arch" if value.is_empty() => {
                set.arch = arguments.next().and_then(|value| value.parse().ok())
            }
            "arch" => set.arch = value.parse().ok(),
            "lto" | "dlto" => set.lto = Some(true),
            // `-ptx` follows from the kind of the output, and `-no-cache` is always passed.
            "ptx" | "no-cache" => {}
            // The other arguments of nvlink name files, or are for the host.
            _ if add_option(argument, set).is_some() || tool == RecordedTool::Nvlink => {}
            _ => left_out.push(argument.to_owned()),
        }
    }
    left_out
}

fn add_option(argument: &str, set: &mut LinkSet) -> Option<()> {
    let matching = LINKER_OPTIONS.iter().filter(|option| match option.takes {
        OptionValueKind::Nothing => argument == option.flag,
        _ => argument.starts_with(option.flag),
    });
    let option = matching.max_by_key(|option| option.flag.len())?;
    let value = match option.takes {
        OptionValueKind::Nothing => "true",
        _ => &argument[option.flag.len()..],
    };
    if option.name == "Xptxas" {
        harmless::check_assembler_option(value).ok()?;
    }
    let known = LINKER_OPTIONS.iter();
    set.options.add(known, option.name, value).ok()
}
