//! The arguments that choose NVIDIA's tools, and limit their time.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};

use super::signals::InterruptListener;
use crate::api::Toolkit;
use crate::toolkit::{ToolError, Toolchain, ToolkitChoice};

#[derive(Args)]
pub(super) struct ToolArgs {
    /// The toolkit's folder or version, or `none` [default: the one with the newest linker]
    #[arg(
        long,
        env = "FATSCOPE_TOOLKIT",
        value_name = "DIR|VERSION",
        hide_env_values = true
    )]
    #[arg(value_parser = OsStringValueParser::new().map(|word| ToolkitChoice::from(word.as_ref())))]
    toolkit: Option<ToolkitChoice>,
    /// Give up on one of NVIDIA's tools after this long
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = parse_seconds)]
    pub timeout: Duration,
}

impl ToolArgs {
    pub fn choice(&self) -> ToolkitChoice {
        self.toolkit.clone().unwrap_or_default()
    }

    pub fn find_toolkit(
        &self,
        choice: &ToolkitChoice,
        interrupt: &InterruptListener,
    ) -> Result<Toolkit, ToolError> {
        Ok(Toolkit {
            toolchain: Arc::new(Toolchain::find(choice)?),
            limits: interrupt.limits(self.timeout),
        })
    }
}

pub(super) fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0);
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds above zero")
}
