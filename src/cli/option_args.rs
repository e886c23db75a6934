//! The flags for the compiler and linker options, generated from the table in `model::options`.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::model::OptionValues;
use crate::model::options::{COMPILER_OPTIONS, OptionValueKind, ToolOption};

/// The flags for all options if `LINKS` is true, and otherwise for those that affect compiling.
pub(super) struct OptionArgs<const LINKS: bool>(pub OptionValues);

impl<const LINKS: bool> OptionArgs<LINKS> {
    fn settings() -> Vec<&'static ToolOption> {
        match LINKS {
            true => ToolOption::all().collect(),
            false => ToolOption::for_compiling().collect(),
        }
    }

    fn argument(setting: &'static ToolOption) -> Arg {
        let is_compiler_option = COMPILER_OPTIONS
            .iter()
            .any(|option| option.name == setting.name);
        let heading = if is_compiler_option || !LINKS || setting.name == "instantiate" {
            "Compiler options"
        } else {
            "Linker options"
        };
        let argument = Arg::new(setting.name)
            .long(setting.name)
            .short(setting.letter());
        let argument = argument.help(setting.about).help_heading(heading);
        let with_value = argument
            .clone()
            .value_parser(|value: &str| setting.parse(value));
        match setting.takes {
            OptionValueKind::Nothing => argument.action(ArgAction::SetTrue),
            OptionValueKind::Number => with_value.value_name("N"),
            OptionValueKind::OneOf(choices) => with_value.value_name(choices.join("|")),
            OptionValueKind::List(name) => with_value
                .value_name(name)
                .action(ArgAction::Append)
                .allow_hyphen_values(true),
        }
    }
}

impl<const LINKS: bool> Args for OptionArgs<LINKS> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::settings().into_iter().map(Self::argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const LINKS: bool> FromArgMatches for OptionArgs<LINKS> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut options = Self(OptionValues::default());
        options.update_from_arg_matches(matches)?;
        Ok(options)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for setting in Self::settings() {
            let values = match setting.takes {
                OptionValueKind::Nothing if matches.get_flag(setting.name) => vec![String::new()],
                OptionValueKind::Nothing => Vec::new(),
                _ => {
                    let values = matches.get_many(setting.name).unwrap_or_default();
                    values.cloned().collect()
                }
            };
            self.0.set(setting.name, values);
        }
        Ok(())
    }
}
