//! Holds the model of the loader to the real one, on layouts that `FATSCOPE_TEST_SEED` chooses.

use std::fs;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use crate::support::*;

const LIBRARIES: [&str; 3] = ["top", "mid", "low"];
const FOLDERS: [&str; 3] = ["one", "two", "three"];
/// The ways to use a function, which `F` stands for.
const USES: [&str; 4] = [
    "int F(void); __attribute__((constructor)) static void call(void) { F(); }",
    "int F(void); __attribute__((used)) static int never_called(void) { return F(); }",
    "int F(void); __attribute__((used)) static void *address = F;",
    "__attribute__((weak)) int F(void); __attribute__((used)) static void *address = F;",
];
const HOST: &str = r#"#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  for (int i = 1; i < argc; i += 2)
    if (!dlopen(argv[i], atoi(argv[i + 1]))) return fprintf(stderr, "%s\n", dlerror()), 1;
}"#;

struct LayoutGenerator {
    project: Project,
    random: TestRng,
    /// The commands that made the current layout.
    log: String,
}

impl LayoutGenerator {
    fn new() -> Self {
        let seed = std::env::var("FATSCOPE_TEST_SEED").unwrap_or_default();
        let hash = blake3::hash(seed.as_bytes());
        let mut generator = Self {
            project: Project::without_toolkit(),
            random: TestRng::from_seed(RngAlgorithm::ChaCha, hash.as_bytes()),
            log: String::new(),
        };
        let mut sources = vec![("host.c".to_owned(), HOST.to_owned())];
        for name in LIBRARIES {
            for age in ["old", "new"] {
                let body = format!("int {name}_{age}(void) {{ return 0; }}");
                sources.push((format!("{name}_{age}.c"), body));
            }
            for (index, usage) in USES.iter().enumerate() {
                let body = usage.replace('F', &format!("{name}_new"));
                sources.push((format!("use_{name}_{index}.c"), body));
            }
        }
        let mut names = String::new();
        for (name, body) in sources {
            generator.project.write(&name, body);
            names += &format!(" {name}");
        }
        generator.tool("gcc", &format!("-fPIC -c{names}"));
        generator
    }

    fn tool(&mut self, program: &str, arguments: &str) {
        self.log += &format!("{program} {arguments}\n");
        Run::of(&mut self.project.command_of(program, arguments)).assert_status(0);
    }

    fn below(&mut self, count: usize) -> usize {
        self.random.next_u32() as usize % count
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    fn folder_list(&mut self, prefix: &str) -> String {
        let folders = (0..=self.below(3)).map(|_| format!("{prefix}{}", self.pick(&FOLDERS)));
        Vec::from_iter(folders).join(":")
    }

    /// Returns the linker's arguments for a file that may use these libraries.
    fn needs(&mut self, libraries: &[&str], origin: &str) -> String {
        let mut arguments = format!("--no-as-needed -z {}", self.pick(&["lazy", "lazy", "now"]));
        for name in libraries {
            let usage = format!(" use_{name}_{}.o", self.below(USES.len()));
            let link = format!(" -Llayout/sdk -l{name}");
            match self.below(8) {
                0..=3 => arguments += &(usage + &link),
                4 => arguments += &link,
                5 if origin.contains("..") => arguments += &usage,
                _ => {}
            }
        }
        if self.below(4) > 0 {
            let tags = self.pick(&["enable", "disable"]);
            arguments += &format!(" --{tags}-new-dtags -rpath={}", self.folder_list(origin));
        }
        arguments
    }

    fn write_libraries(&mut self, position: usize) {
        let name = LIBRARIES[position];
        // The new function has no version, the old one's version, or a version of its own.
        let versioning = self.below(3);
        let first = format!("{name}_1 {{ {name}_*; }};");
        let both = format!("{name}_1 {{ {name}_old; }}; {name}_2 {{ {name}_new; }};");
        self.project.write("old.map", &first);
        self.project
            .write("new.map", if versioning == 2 { both } else { first });
        for folder in ["sdk"].into_iter().chain(FOLDERS) {
            let state = match folder {
                "sdk" => "new",
                _ => self.pick(&[
                    "new", "new", "new", "new", "old", "old", "absent", "foreign",
                ]),
            };
            let path = format!("layout/{folder}/lib{name}.so");
            let mut arguments = format!("-shared -o {path} -soname lib{name}.so {name}_old.o");
            match state {
                "absent" => continue,
                "new" => arguments += &format!(" {name}_new.o"),
                _ => {}
            }
            if versioning > 0 {
                let map = if state == "new" { "new" } else { "old" };
                arguments += &format!(" --version-script={map}.map");
            }
            if folder != "sdk" {
                let needs = self.needs(&LIBRARIES[position + 1..], "$ORIGIN/../");
                arguments += &format!(" {needs} {}", self.pick(&["", "", "-Bsymbolic"]));
            }
            self.tool("ld", &arguments);
            if state == "foreign" {
                const POWER_PC: u8 = 21;
                let mut bytes = self.project.read(&path);
                bytes[18] = POWER_PC;
                self.project.write(&path, bytes);
                self.log += "  (for another machine)\n";
            }
        }
    }

    /// Writes a layout, and returns the variables and the arguments with which to run its program.
    fn next_layout(&mut self) -> (Vec<(&'static str, String)>, String) {
        self.log.clear();
        let _ = fs::remove_dir_all(self.project.path("layout"));
        for folder in ["sdk"].into_iter().chain(FOLDERS) {
            fs::create_dir_all(self.project.path(&format!("layout/{folder}"))).unwrap();
        }
        for position in (0..LIBRARIES.len()).rev() {
            self.write_libraries(position);
        }
        let linked = self.below(3);
        let needs = self
            .needs(&LIBRARIES[..linked], "$ORIGIN/")
            .replace(' ', ",");
        self.tool("gcc", &format!("host.o -Wl,{needs} -ldl -o layout/host"));
        let mut variables = Vec::new();
        if self.below(3) > 0 {
            variables.push(("LD_LIBRARY_PATH", self.folder_list("layout/")));
        }
        let preload = format!("layout/{}/liblow.so", self.pick(&FOLDERS));
        if self.below(6) == 0 {
            variables.push(("LD_PRELOAD", preload));
        }
        let mut loads = String::new();
        for _ in 0..3 - linked {
            let folder = self.pick(&["", "layout/one/", "layout/two/"]);
            let flags = self.pick(&["1", "2", "257", "258"]);
            loads += &format!(" {folder}lib{}.so {flags}", self.pick(&LIBRARIES));
        }
        self.log += &format!("{variables:?} layout/host{loads}\n");
        (variables, loads)
    }

    /// Checks that there is an error if and only if the real loader had one, and that it is the same.
    fn compare(&self, real: &Run, result: &Value) {
        let mut errors = items(result, "diagnostics").to_vec();
        errors.retain(|problem| problem["severity"] != "note");
        let context = format!("{}{}\n{result:#}", self.log, real.stderr);
        assert_eq!(errors.is_empty(), real.status == Some(0), "{context}");
        let Some(last) = real.stderr.lines().last().filter(|_| !errors.is_empty()) else {
            return;
        };
        let is_the_same = |error: &Value| {
            if let Some((_, rest)) = last.split_once("undefined symbol: ") {
                items(error, "symbols").contains(&rest.split(',').next().into())
            } else if let Some((start, _)) = last.split_once(": version `") {
                let copy = start.rsplitn(3, '/').take(2).collect::<Vec<_>>();
                let took = format!("took layout/{}/{}", copy[1], copy[0]);
                text(error, "message").contains(&took)
            } else {
                let (start, _) = last.split_once(": cannot open").expect(&context);
                let name = start.rsplit([' ', '/']).next().unwrap();
                error["code"] == "library-not-found" && text(error, "message").contains(name)
            }
        };
        assert!(errors.iter().any(is_the_same), "{context}");
    }
}

#[test]
fn the_model_fails_where_the_loader_does() {
    let count = std::env::var("FATSCOPE_TEST_LAYOUTS").map_or(40, |count| count.parse().unwrap());
    let mut generator = LayoutGenerator::new();
    let mut failures = 0;
    for _ in 0..count {
        let (variables, loads) = generator.next_layout();
        let project = &generator.project;
        let host = project.path("layout/host");
        let real = Run::of(project.command_of(&host, &loads).envs(variables.clone()));
        let arguments = format!("explain --json -- layout/host{loads}");
        let captured = Run::of(project.command(&arguments).envs(variables.clone()));
        generator.compare(&real, &captured.json());
        failures += usize::from(real.status != Some(0));

        // Without a run, only immediate binding has one right answer.
        let variables = [variables, vec![("LD_BIND_NOW", "1".into())]].concat();
        let real = Run::of(project.command_of(&host, "").envs(variables.clone()));
        let from_files = Run::of(
            project
                .command("explain --json layout/host")
                .envs(variables),
        );
        generator.compare(&real, &from_files.json());
    }
    assert!(
        0 < failures && failures < count,
        "{failures} of {count} fail"
    );
}
