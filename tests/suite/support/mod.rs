//! A folder to run the program in, and the toolkits to run it with.

pub mod builds;
mod installs;
pub mod kinds;
pub mod made_up;
pub mod picture;
#[cfg_attr(windows, path = "processes_on_windows.rs")]
mod processes;
pub mod terminal;
pub mod watch;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

pub use installs::*;
#[allow(
    unused_imports,
    reason = "not every target that shares this looks at processes"
)]
pub use processes::*;

pub const ALL_TOOLKITS: [&str; 5] = ["12.1", "12.4", "12.9", "13.0", NEWEST];

/// Only a test that is about to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// One of the newest toolkit's programs, such as nvcc.
pub fn nvidia_tool(name: &str) -> PathBuf {
    toolkit(NEWEST).join("nvidia/cu13/bin").join(name)
}

pub fn fixture(path: &str) -> PathBuf {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    std::path::absolute(fixtures.join(path)).unwrap()
}

/// An empty current folder and home, and an environment that leads to no toolkit but the chosen.
pub struct Project {
    root: tempfile::TempDir,
    variables: Vec<(&'static str, PathBuf)>,
}

impl Project {
    pub fn new() -> Self {
        Self::with_toolkit(NEWEST)
    }

    pub fn with_toolkit(version: &str) -> Self {
        Self::with_toolkit_in(toolkit(version))
    }

    pub fn without_toolkit() -> Self {
        Self::with_toolkit_in("none".into())
    }

    /// With this machine's GPU, and whatever toolkit the environment leads to.
    #[allow(dead_code, reason = "only the GPU tests use it")]
    pub fn on_gpu() -> Self {
        let names = [
            "PATH",
            "LD_LIBRARY_PATH",
            "CUDA_HOME",
            "CUDA_VISIBLE_DEVICES",
            "FATSCOPE_TOOLKIT",
        ];
        let inherit = |name| Some((name, std::env::var_os(name)?.into()));
        Self::with_variables(names.into_iter().filter_map(inherit).collect())
    }

    pub fn with_toolkit_in(toolkit: PathBuf) -> Self {
        Self::with_variables(vec![
            (
                "PATH",
                if cfg!(windows) {
                    ""
                } else {
                    "/usr/local/bin:/usr/bin:/bin"
                }
                .into(),
            ),
            ("FATSCOPE_TOOLKIT", toolkit),
            // A GPU would change the default architecture.
            ("CUDA_VISIBLE_DEVICES", "".into()),
        ])
    }

    fn with_variables(mut variables: Vec<(&'static str, PathBuf)>) -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["work", "home", "tmp"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        let (homes, temporaries): (&[&str], &[&str]) = match cfg!(windows) {
            true => (
                &["USERPROFILE", "APPDATA", "LOCALAPPDATA"],
                &["TMP", "TEMP"],
            ),
            false => (&["HOME"], &["TMPDIR"]),
        };
        variables.extend(homes.iter().map(|&name| (name, root.path().join("home"))));
        variables.extend(
            temporaries
                .iter()
                .map(|&name| (name, root.path().join("tmp"))),
        );
        // No program starts without these on Windows, under Wine or under qemu.
        let needed = [
            "SystemRoot",
            "WINEDEBUG",
            "WINEDLLOVERRIDES",
            "LC_ALL",
            "QEMU_LD_PREFIX",
        ];
        let needed = needed
            .into_iter()
            .filter(|&name| cfg!(windows) || name.starts_with("QEMU"));
        variables.extend(needed.filter_map(|name| Some((name, std::env::var_os(name)?.into()))));
        Self { root, variables }
    }

    #[allow(dead_code, reason = "not every target that shares this needs one")]
    pub fn with_variable(mut self, name: &'static str, value: PathBuf) -> Self {
        self.variables.push((name, value));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = String::from_utf8(self.read(name)).unwrap();
        assert!(text.contains(old), "{name} has no {old}");
        self.write(name, text.replace(old, new));
    }

    /// Copies the files of a folder of fixtures.
    pub fn copy(&self, folder: &str) -> &Self {
        let files = fs::read_dir(fixture(folder)).unwrap().flatten();
        for file in files.filter(|file| file.path().is_file()) {
            self.write(
                file.file_name().to_str().unwrap(),
                fs::read(file.path()).unwrap(),
            );
        }
        self
    }

    pub fn environment(&self) -> Vec<(&'static str, PathBuf)> {
        self.variables.clone()
    }

    /// What the program has left in the temporary folder.
    pub fn litter(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.root.path().join("tmp")).unwrap();
        files.flatten().map(|file| file.path()).collect()
    }

    /// `arguments` are split as a shell would.
    pub fn command_of(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(self.path(""));
        command
            .env_clear()
            .envs(self.environment())
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.command_of(PROGRAM, arguments)
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs in a shell, after a command of that shell such as `ulimit`.
    pub fn command_after(&self, first: &str, arguments: &str) -> Command {
        let mut shell = self.command_of("sh", "-c");
        shell.args([&format!("{first} && exec \"$0\" {arguments}"), PROGRAM]);
        shell
    }

    /// With a file on standard input.
    pub fn pipe(&self, file: &str, arguments: &str) -> Run {
        Run::of(
            self.command(arguments)
                .stdin(fs::File::open(self.path(file)).unwrap()),
        )
    }

    #[allow(dead_code, reason = "only the GPU tests use it")]
    pub fn json_whatever_the_status(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).json()
    }

    /// Runs with `--json`, and checks the exit status.
    #[track_caller]
    pub fn json(&self, arguments: &str, status: i32) -> Value {
        self.run(&format!("{arguments} --json"))
            .assert_status(status)
            .json()
    }

    #[track_caller]
    pub fn nvidia(&self, tool: &str, arguments: &str) -> Run {
        Run::of(&mut self.command_of(nvidia_tool(tool), arguments)).assert_status(0)
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn assert_status(self, status: i32) -> Self {
        let shown: String = self.stdout.chars().take(3000).collect();
        assert_eq!(self.status, Some(status), "{}\n{shown}", self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        let value: Value = serde_json::from_str(&self.stdout).unwrap();
        assert_eq!(value["schema"], 1);
        value
    }
}

pub fn items<'a>(value: &'a Value, field: &str) -> &'a [Value] {
    value[field].as_array().map_or(&[], Vec::as_slice)
}

pub fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap_or_default()
}

/// The codes of the errors and warnings.
pub fn codes(result: &Value) -> Vec<&str> {
    let serious = items(result, "diagnostics")
        .iter()
        .filter(|d| d["severity"] != "note");
    serious.map(|diagnostic| text(diagnostic, "code")).collect()
}

/// All the words of the diagnostics with this code.
#[track_caller]
pub fn words_of(result: &Value, code: &str) -> String {
    let mut words = Vec::new();
    for diagnostic in items(result, "diagnostics")
        .iter()
        .filter(|d| d["code"] == code)
    {
        words.push(text(diagnostic, "message"));
        words.extend(items(diagnostic, "notes").iter().filter_map(Value::as_str));
        words.push(text(diagnostic, "help"));
    }
    assert!(
        !words.is_empty(),
        "no {code} in {:#}",
        result["diagnostics"]
    );
    words.join("\n")
}

#[track_caller]
pub fn assert_has(haystack: &str, needles: &[&str]) {
    for needle in needles {
        assert!(haystack.contains(needle), "no `{needle}` in:\n{haystack}");
    }
}

#[track_caller]
pub fn wait_until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = std::time::Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A source that keeps the compiler busy for minutes.
pub const ENDLESS_SOURCE: &str = "
    template <int N, int M> struct Tree {
        static const int v = Tree<N - 1, 2 * M>::v + Tree<N - 1, 2 * M + 1>::v;
    };
    template <int M> struct Tree<0, M> { static const int v = 1; };
    __global__ void slow(int *p) { *p = Tree<22, 0>::v; }";
