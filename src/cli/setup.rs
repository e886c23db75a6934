//! `fatscope setup`.

use anstyle::Style;

use super::args::SetupArgs;
use super::messages::{self, confirm};
use super::result::{CommandResult, Status, Stop};
use super::signals::Interrupt;
use crate::model::{Code, Diagnostic};
use crate::toolkit::install::{self, InstallError, Installation, Progress};
use crate::toolkit::packages::{self, Release};

pub(super) fn run(arguments: &SetupArgs) -> CommandResult {
    let release = packages::release(arguments.cuda.as_deref()).map_err(|error| {
        Stop::usage(
            error.to_string(),
            "for another release, install it yourself and use --toolkit DIR",
        )
    })?;
    let existing = Installation::of(release)?;
    if existing.is_complete() {
        let place = format!(" is installed already, in {}", existing.folder.display());
        messages::status(messages::GOOD, &format!("CUDA {}", release.version), place);
        return Ok(Status::Done);
    }
    match offer(release, arguments.yes)? {
        Some(installation) => install(&installation, &Interrupt::listen()?).map(|()| Status::Done),
        None => Err(Stop::usage(
            "nothing was installed",
            "answer y, or pass --yes, to install",
        )),
    }
}

/// Says what would be installed, and asks. `None` if the answer is no.
pub(super) fn offer(release: &'static Release, yes: bool) -> Result<Option<Installation>, Stop> {
    let installation = Installation::of(release)?;
    let installer = install::installer_name().ok_or(InstallError::NoInstaller)?;
    let (download, installed) = (release.download_mb, release.installed_mb);
    let facts = [
        ("packages", release.packages.join("\n           ")),
        (
            "size",
            format!("{download} MB to download, {installed} MB on disk"),
        ),
        (
            "into",
            format!("{} (delete it to uninstall)", installation.folder.display()),
        ),
        ("with", installer.to_owned()),
        ("licence", packages::LICENCE.to_owned()),
    ];
    let heading = format!("CUDA {}", release.version);
    messages::status(
        messages::STRONG,
        &heading,
        ", from NVIDIA's Python packages. It needs no GPU and no root.",
    );
    for (label, fact) in facts {
        messages::status(messages::FAINT, &format!("  {label:<9}"), fact);
    }
    Ok((yes || confirm("\nAccept the licence and install? [y/N] ")).then_some(installation))
}

pub(super) fn install(installation: &Installation, interrupt: &Interrupt) -> Result<(), Stop> {
    let total = installation.total_bytes();
    let bar = messages::progress_bar(total).with_message("Installing");
    if bar.is_hidden() {
        messages::status(Style::new(), "Installing; this takes about a minute", "");
    }
    let result = installation.run(&interrupt.cancel, &|progress| match progress {
        Progress::Waiting => bar.set_message("Waiting for another fatscope that is installing it"),
        Progress::Bytes(bytes) => {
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
    let what = format!(
        " CUDA {} in {}",
        installation.release.version,
        installation.folder.display()
    );
    messages::status(messages::GOOD, "Installed", what);
    Ok(())
}

impl From<InstallError> for Stop {
    fn from(error: InstallError) -> Self {
        let help = match error {
            InstallError::Tool(error) => return error.into(),
            InstallError::NoInstaller => "install Python with pip, or uv, and run this again",
            _ => "nothing was left half installed, so it is safe to run this again",
        };
        let words = error.to_string();
        let mut lines = words.lines().map(str::to_owned);
        let mut diagnostic = Diagnostic::error(Code::MissingTool, lines.next().unwrap_or_default());
        diagnostic.notes.extend(lines);
        diagnostic.help(help).into()
    }
}
