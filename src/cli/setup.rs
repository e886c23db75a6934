//! `fatscope setup`.

use anstyle::Style;

use super::args::SetupArgs;
use super::messages::{self, confirm};
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use crate::model::{Diagnostic, DiagnosticCode};
use crate::toolkit::install::{self, InstallError, InstallProgress, ToolkitInstall};
use crate::toolkit::packages;

pub(super) fn run(arguments: &SetupArgs) -> CommandResult {
    let help = "for another release, install it yourself and use --toolkit DIR";
    let release = packages::release(arguments.cuda.as_deref())
        .map_err(|error| EarlyExit::usage(error.to_string(), help))?;
    let toolkit = ToolkitInstall::of(release)?;
    let tile_tools = toolkit.tile_tools().filter(|_| arguments.tile);
    if arguments.tile && tile_tools.is_none() {
        let message = format!(
            "the Tile IR tools need CUDA {}",
            packages::TILE_TOOLS.version
        );
        let help = "remove --cuda; every other toolkit borrows them from there";
        return Err(EarlyExit::usage(message, help));
    }
    for installation in [toolkit].iter().chain(&tile_tools) {
        if installation.is_complete() {
            let place = format!(
                " is installed already, in {}",
                installation.folder.display()
            );
            messages::status(messages::GOOD, &installation.title(), place);
        } else if ask_to_install(installation, arguments.yes)? {
            install(installation, &InterruptListener::listen()?)?;
        } else {
            let help = "answer y, or pass --yes, to install";
            return Err(EarlyExit::usage("nothing was installed", help));
        }
    }
    Ok(CommandStatus::Success)
}

/// Describes the installation, and asks for consent. Returns false if the user declines.
pub(super) fn ask_to_install(installation: &ToolkitInstall, yes: bool) -> Result<bool, EarlyExit> {
    let release = installation.release;
    let installer = install::installer_name().ok_or(InstallError::NoInstaller)?;
    let download = release.download_mb;
    let size = format!(
        "{download} MB to download, {} MB on disk",
        release.installed_mb
    );
    let folder = installation.folder.display();
    let facts = [
        ("packages", release.packages.join("\n           ")),
        ("size", size),
        ("into", format!("{folder} (delete it to uninstall)")),
        ("with", installer.to_owned()),
        ("licence", packages::LICENCE.to_owned()),
    ];
    let heading = installation.title();
    let details = ", from NVIDIA's Python packages. It needs no GPU and no root.";
    messages::status(messages::STRONG, &heading, details);
    for (label, fact) in facts {
        messages::status(messages::FAINT, &format!("  {label:<9}"), fact);
    }
    Ok(yes || confirm("\nAccept the licence and install? [y/N] "))
}

pub(super) fn install(
    installation: &ToolkitInstall,
    interrupt: &InterruptListener,
) -> Result<(), EarlyExit> {
    let total = installation.total_bytes();
    let bar = messages::progress_bar(total).with_message("Installing");
    if bar.is_hidden() {
        messages::status(Style::new(), "Installing; this takes about a minute", "");
    }
    let result = installation.run(&interrupt.cancel, &|progress| match progress {
        InstallProgress::Waiting => {
            bar.set_message("Waiting for another fatscope that is installing it")
        }
        InstallProgress::Bytes(bytes) => {
            let is_downloading = bytes < installation.release.download_mb * 1_000_000;
            bar.set_message(if is_downloading {
                "Downloading"
            } else {
                "Unpacking  "
            });
            bar.set_position(bytes.clamp(bar.position(), total));
        }
    });
    bar.finish_and_clear();
    result?;
    let folder = installation.folder.display();
    let details = format!(" {} in {folder}", installation.title());
    messages::status(messages::GOOD, "Installed", details);
    Ok(())
}

impl From<InstallError> for EarlyExit {
    fn from(error: InstallError) -> Self {
        let help = match error {
            InstallError::Tool(error) => return error.into(),
            InstallError::NoInstaller => "install Python with pip, or uv, and run this again",
            _ => "nothing was left half installed, so it is safe to run this again",
        };
        let message = error.to_string();
        let mut lines = message.lines().map(str::to_owned);
        let mut diagnostic = Diagnostic::error(
            DiagnosticCode::MissingTool,
            lines.next().unwrap_or_default(),
        );
        diagnostic.notes.extend(lines);
        diagnostic.help(help).into()
    }
}
