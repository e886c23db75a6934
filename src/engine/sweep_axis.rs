//! Parses the axes of a sweep, and applies their values to a build.

use std::str::FromStr;
use std::sync::Arc;

use crate::model::options::{OptionValueKind, ToolOption};
use crate::model::{Arch, OptionValues, shell};
use crate::project::LinkSet;
use crate::project::nvcc::{self, NvccOption, OptionEffect};
use crate::source;

const USAGE: &str = "it takes NAME=A,B,C, where NAME is a macro, an option, lto, arch or toolkit";
const ADDITIVE_OPTIONS: [&str; 3] = ["define", "include", "Xptxas"];

/// A name and its values, as in `TILE=16,32`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SweepAxis(pub(super) Vec<AxisValue>);

#[derive(Clone, Debug)]
pub(crate) struct AxisValue {
    pub name: String,
    /// The value as the user typed it.
    pub text: String,
    pub(super) change: BuildChange,
}

impl PartialEq for AxisValue {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.text == other.text
    }
}

#[derive(Clone, Debug)]
pub(super) enum BuildChange {
    Arch(Arch),
    Toolkit,
    Lto(bool),
    /// Sets the option to this value, or unsets it. A macro is a value of `define`.
    Option(&'static ToolOption, Option<String>),
    /// Replaces an option that only nvcc has, by its long name, with this argument or with nothing.
    NvccOption(&'static str, Option<String>),
}

impl SweepAxis {
    /// Returns `None` for an axis that adds a value, and so may be given more than once.
    pub(super) fn name(&self) -> Option<&str> {
        let name = self.0.first()?.name.as_str();
        (!ADDITIVE_OPTIONS.contains(&name)).then_some(name)
    }

    pub(super) fn is_every_configuration(&self) -> bool {
        matches!(&self.0[..], [only] if only.name == "config" && only.text == "all")
    }

    /// Makes the axis that chooses each configuration of a Triton kernel's autotuner in turn.
    pub(super) fn of_configurations(kernel: &str, configurations: &[String]) -> Self {
        let mut values = Vec::new();
        for define in ToolOption::all().filter(|setting| setting.name == "define") {
            for (number, text) in (1..).zip(configurations) {
                values.push(AxisValue {
                    name: "config".to_owned(),
                    text: format!("{number} {text}"),
                    change: BuildChange::Option(define, Some(format!("config_{kernel}={number}"))),
                });
            }
        }
        Self(values)
    }

    fn of_nvcc_option(option: &'static NvccOption, list: &str) -> Result<Self, String> {
        let name = option.long;
        if option.effect != OptionEffect::Tuning {
            return Err(format!(
                "a sweep cannot vary the option `--{name}`; for a macro, write -DNAME"
            ));
        }
        let list = match list {
            "" if option.takes_value => return Err(USAGE.to_owned()),
            "" => "off,on",
            _ => list,
        };
        let mut values = Vec::new();
        for text in list.split(',').map(str::trim) {
            let argument = match text {
                _ if !option.takes_value => is_on(name, text)?.then(|| format!("--{name}")),
                "none" => None,
                _ if shell::is_safe_unquoted(text) => Some(format!("--{name}={text}")),
                _ => return Err(format!("`{text}` is not a valid value for {name}")),
            };
            values.push(AxisValue {
                name: name.to_owned(),
                text: text.to_owned(),
                change: BuildChange::NvccOption(name, argument),
            });
        }
        Ok(Self(values))
    }
}

impl FromStr for SweepAxis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (typed, list) = text.trim().split_once('=').unwrap_or((text.trim(), ""));
        let option = option_name(typed);
        if option.is_none()
            && !is_macro(typed)
            && let Some(option) = nvcc::option_named(typed)
        {
            return Self::of_nvcc_option(option, list);
        }
        let macro_name = typed.strip_prefix("-D").unwrap_or(typed);
        if option.is_none() && macro_name.starts_with('-') {
            return Err(format!("a sweep cannot vary the option `{typed}`"));
        }
        let setting = ToolOption::all().find(|setting| Some(setting.name) == option);
        let is_switch = option == Some("lto") || setting.is_some_and(|other| other.is_switch());
        let texts: Vec<&str> = match list {
            "" if is_switch => vec!["off", "on"],
            "" => return Err(USAGE.to_owned()),
            _ if option == Some("instantiate") => source::split_list(list).collect(),
            _ => list.split(',').map(str::trim).collect(),
        };
        // A macro keeps its `-D` only where its name alone would mean an option.
        let name = match option_name(macro_name) {
            Some(_) => option.unwrap_or(typed),
            None => option.unwrap_or(macro_name),
        };
        let mut values = Vec::new();
        for text in texts {
            let change = match (option, setting) {
                _ if text.is_empty() => return Err(format!("{name} has an empty value")),
                (_, Some(setting)) => BuildChange::Option(setting, option_value(setting, text)?),
                (Some("arch"), _) => {
                    BuildChange::Arch(text.parse::<Arch>().map_err(|error| error.to_string())?)
                }
                (Some("lto"), _) => BuildChange::Lto(is_on(name, text)?),
                (Some(_), _) => BuildChange::Toolkit,
                (None, _) if source::words(macro_name).eq([macro_name]) => {
                    let define = ToolOption::all().find(|setting| setting.name == "define");
                    let define = define.ok_or(USAGE)?;
                    let definition = option_value(define, &format!("{macro_name}={text}"))?;
                    BuildChange::Option(define, definition)
                }
                (None, _) => return Err(format!("`{typed}` is neither an option nor a macro")),
            };
            values.push(AxisValue {
                name: name.to_owned(),
                text: text.to_owned(),
                change,
            });
        }
        Ok(Self(values))
    }
}

/// Without a dash, a single letter or an uppercase name is a macro.
fn is_macro(typed: &str) -> bool {
    !typed.starts_with('-') && (typed.len() == 1 || source::is_macro_name(typed))
}

/// Returns fatscope's name for an option that is spelled as in fatscope, nvcc or nvJitLink.
fn option_name(typed: &str) -> Option<&'static str> {
    let bare = typed.trim_start_matches('-');
    if is_macro(typed) {
        return None;
    }
    let dashed = bare.replace('_', "-");
    let setting = ToolOption::all().find(|setting| {
        setting.flag.trim_matches(['-', '=']) == bare
            || (setting.name.eq_ignore_ascii_case(&dashed) && !typed.starts_with("-D"))
    });
    let mut special = ["arch", "toolkit", "lto"].into_iter();
    let special = special.find(|&name| name == bare);
    special
        .or(setting.map(|setting| setting.name))
        .or_else(|| nvcc::our_name_of(&dashed))
}

fn option_value(setting: &ToolOption, text: &str) -> Result<Option<String>, String> {
    let name = setting.name;
    Ok(match setting.takes {
        OptionValueKind::Nothing => is_on(name, text)?.then(String::new),
        _ if text == "none" => None,
        _ if setting.is_switch() => Some(u8::from(is_on(name, text)?).to_string()),
        _ if name == "define" && !shell::is_safe_definition(text) => {
            return Err(format!("`{text}` is not a valid macro definition"));
        }
        _ => Some(setting.parse(text)?),
    })
}

fn is_on(name: &str, text: &str) -> Result<bool, String> {
    match text {
        "on" | "1" | "true" | "yes" => Ok(true),
        "off" | "0" | "false" | "no" | "none" => Ok(false),
        _ => Err(format!("{name} takes on or off")),
    }
}

impl AxisValue {
    pub(super) fn needs_link(&self, is_from_build: bool) -> bool {
        match self.change {
            BuildChange::Lto(_) => true,
            BuildChange::Option(setting, _) if is_from_build => !setting.acts_on_compiler(),
            BuildChange::Option(setting, _) => {
                ToolOption::for_compiling().all(|other| other.name != setting.name)
            }
            BuildChange::Arch(_) | BuildChange::Toolkit | BuildChange::NvccOption(..) => false,
        }
    }

    /// Sets the value on the link set, and removes conflicting values from its inputs and its build.
    pub(super) fn apply_to_set(&self, set: &mut LinkSet) {
        if let BuildChange::Lto(is_on) = self.change {
            set.lto = Some(is_on);
        }
        if let Some(link) = &mut set.device_link {
            self.remove_from(&mut Arc::make_mut(link).options);
        }
        for input in &mut set.inputs {
            self.remove_from(&mut input.options);
            if let Some(command) = &mut input.command {
                let command = Arc::make_mut(command);
                self.remove_from(&mut command.options);
                if let BuildChange::NvccOption(name, argument) = &self.change {
                    let is_it =
                        |old: &str| nvcc::option_named(old).is_some_and(|old| old.long == *name);
                    command
                        .passed_on
                        .retain(|old| !is_it(old.split('=').next().unwrap_or(old)));
                    command.passed_on.extend(argument.clone());
                }
            }
        }
        self.remove_from(&mut set.options);
        if let BuildChange::Option(setting, Some(value)) = &self.change {
            let mut values = set.options.values(setting.name).to_vec();
            // The first include directory wins. For other options the last value wins.
            match setting.name {
                "include" => values.insert(0, value.clone()),
                _ => values.push(value.clone()),
            }
            set.options.set(setting.name, values);
        }
    }

    /// Removes the values that this one replaces. Other macros, includes and ptxas options stay.
    fn remove_from(&self, options: &mut OptionValues) {
        let BuildChange::Option(setting, value) = &self.change else {
            return;
        };
        let key = value.as_ref().and_then(|value| value.split('=').next());
        let is_additive = ADDITIVE_OPTIONS.contains(&setting.name);
        let mut values = options.values(setting.name).to_vec();
        values.retain(|old| is_additive && old.split('=').next() != key);
        options.set(setting.name, values);
    }
}
