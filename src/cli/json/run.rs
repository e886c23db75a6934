//! The JSON of `fatscope run`.

use serde::Serialize;
use serde_json::Value;

use crate::cli::json;
use crate::engine::launch::{KernelArgument, KernelRun, LaunchableKernel};
use crate::model::Arch;

#[derive(Serialize)]
pub(in crate::cli) struct RunJson<'a, V> {
    pub ran: bool,
    pub kernel: Option<&'a str>,
    pub arch: Option<Arch>,
    pub gpu: Option<&'a str>,
    pub time_ms: Option<f64>,
    pub buffers: Vec<BufferJson<V>>,
    pub printed: &'a str,
}

#[derive(Serialize)]
pub(in crate::cli) struct BufferJson<V> {
    pub argument: usize,
    r#type: String,
    pub values: V,
}

pub(in crate::cli) fn body<'a>(
    ran: &'a KernelRun,
    kernel: Option<&'a LaunchableKernel>,
    gpu: Option<&'a str>,
) -> RunJson<'a, impl Serialize> {
    // JSON has no number for NaN and the infinities, so they are written as strings.
    let value = |text: String| text.parse().unwrap_or(Value::String(text));
    let buffer = |(index, buffer): &'a (usize, KernelArgument)| BufferJson {
        argument: *index,
        r#type: buffer.scalar.to_string(),
        values: json::StreamedArray(buffer.values().map(value)),
    };
    RunJson {
        ran: ran.time.is_some(),
        kernel: kernel.map(|kernel| kernel.function.name.as_str()),
        arch: kernel.map(|kernel| kernel.arch),
        gpu,
        time_ms: ran.time.map(|time| time.as_secs_f64() * 1000.0),
        buffers: ran.buffers.iter().map(buffer).collect(),
        printed: &ran.printed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This is a unit test because the recorded commands of `tests/suite/released` have no GPU.
    #[test]
    fn the_released_fields_are_kept() {
        let buffers = vec![BufferJson {
            argument: 1,
            r#type: "i32".to_owned(),
            values: [7],
        }];
        let ran = RunJson {
            ran: true,
            kernel: Some("k"),
            arch: Some(Arch::plain(90)),
            gpu: Some("H100"),
            time_ms: Some(0.5),
            buffers,
            printed: "",
        };
        let released = serde_json::json!({
            "ran": true, "kernel": "k", "arch": "sm_90", "gpu": "H100", "time_ms": 0.5, "printed": "",
            "buffers": [{"argument": 1, "type": "i32", "values": [7]}],
        });
        let now = serde_json::to_value(ran).unwrap();
        for (field, value) in released.as_object().unwrap() {
            assert_eq!(&now[field], value, "{field}");
        }
    }
}
