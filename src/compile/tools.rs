//! Finds the nvcc of a command, and resolves the architectures that the command leaves to it.

use std::ffi::OsString;

use crate::model::Arch;
use crate::project::{CompileCommand, CompileMode, CompilerChoice, GencodeTarget, GencodeTargets};
use crate::toolkit::nvcc::{self, Nvcc, NvccLauncher};
use crate::toolkit::{LinkerLibrary, ToolContext, ToolError, driver};

pub(crate) fn nvcc_of(
    command: &CompileCommand,
    linker: Option<&LinkerLibrary>,
    context: ToolContext,
) -> Result<Nvcc, ToolError> {
    let CompilerChoice::Named { launcher, program } = &command.compiler else {
        let nvcc = nvcc::find(context.toolchain, linker, context.limits)?;
        return Ok(nvcc.running_in(&command.directory));
    };
    command.check_trust().map_err(ToolError::Untrusted)?;
    let origin = &command.origin;
    let locate = |name: &String| {
        command.locate(name).ok_or_else(|| ToolError::Missing {
            problem: format!("{origin} names the compiler {name}, which does not exist"),
            fix: "install it there, or configure the build again on this machine".to_owned(),
        })
    };
    let mut words: Vec<OsString> = launcher.iter().map(OsString::from).collect();
    if let Some(name) = launcher.first() {
        words[0] = locate(name)?.into();
    }
    let launch = NvccLauncher {
        launcher: words,
        program: locate(program)?,
        directory: command.directory.clone(),
        environment: command.environment.clone(),
        host_compiler: command.host_compiler.as_ref().map(locate).transpose()?,
        borrowed_tools: None,
    };
    launch.identify(context.limits)
}

/// Asks the build's compiler what `-arch=native`, or the lack of any architecture, expands to.
pub(crate) fn resolve_targets(
    command: &mut CompileCommand,
    context: ToolContext,
) -> Result<(), ToolError> {
    if !command.is_from_build() || !command.targets.is_open() {
        return Ok(());
    }
    let group = command.targets.group.as_ref();
    let arch_flag = group.map(|group| format!("-arch={group}"));
    let lto = (command.mode == CompileMode::Lto).then_some("-dlto");
    let flags: Vec<&str> = arch_flag.as_deref().into_iter().chain(lto).collect();
    for (kind, arch) in nvcc_of(command, None, context)?.images(&flags, context.limits)? {
        command.targets.add(GencodeTarget::new(kind, arch));
    }
    command.targets.group = None;
    Ok(())
}

/// Chooses one of a build's architectures. The reason completes the phrase "chosen because".
pub(crate) fn default_build_arch(targets: &GencodeTargets) -> Option<(Arch, String)> {
    let all = targets.architectures();
    if let [only] = all[..] {
        return Some((only, "the build targets no other".to_owned()));
    }
    if let Some(gpu) = driver::find().ok().map(|driver| &driver.gpu)
        && let Some(&arch) = all.iter().rfind(|arch| arch.sass_runs_on(gpu.arch))
    {
        let reason = format!("the build targets it for this machine's {}", gpu.name);
        return Some((arch, reason));
    }
    Some((*all.last()?, "it is the newest in the build".to_owned()))
}
