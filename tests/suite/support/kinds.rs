//! One device function in every form that a linker can be given, and a kernel that calls it.

use std::fs;

use fatscope::{Error, Linker, ObjectCode, Origin, Program};

use super::{Project, Run};

pub const KERNEL: &str = r#"extern "C" __device__ int times(int);
extern "C" __global__ void kernel(int *p) { p[threadIdx.x] = times(p[threadIdx.x]); }"#;

pub struct Kind {
    /// As `docs/gpu.md` calls it.
    pub title: &'static str,
    pub file: &'static str,
    /// For nvcc, with `SM` for the architecture's number.
    flags: &'static str,
    /// `None` for a source.
    read: Option<fn(Origin) -> Result<ObjectCode, Error>>,
}

const fn kind(
    title: &'static str,
    file: &'static str,
    flags: &'static str,
    read: fn(Origin) -> Result<ObjectCode, Error>,
) -> Kind {
    Kind {
        title,
        file,
        flags,
        read: Some(read),
    }
}

#[rustfmt::skip]
pub const KINDS: [Kind; 12] = [
    Kind { title: "Source", file: "source.cu", flags: "", read: None },
    kind("Cubin", "a.cubin", "-cubin -arch=sm_SM", ObjectCode::from_cubin),
    kind("PTX", "a.ptx", "-ptx -arch=compute_SM", ObjectCode::from_ptx),
    kind("LTO-IR", "a.ltoir", "-ltoir -dlto -arch=sm_SM", ObjectCode::from_lto_ir),
    kind("Fatbin of SASS", "sass.fatbin", "-fatbin -gencode arch=compute_SM,code=sm_SM", ObjectCode::from_fatbin),
    kind("Fatbin of PTX", "ptx.fatbin", "-fatbin -arch=compute_SM", ObjectCode::from_fatbin),
    kind("Fatbin of LTO-IR", "lto.fatbin", "-fatbin -gencode arch=compute_SM,code=lto_SM", ObjectCode::from_fatbin),
    kind("Object", "plain.o", "-c -arch=sm_SM", ObjectCode::from_object),
    kind("Object of LTO-IR and PTX", "both.o", "-c -dlto -arch=sm_SM", ObjectCode::from_object),
    kind("Object of LTO-IR", "lto.o", "-c -gencode arch=compute_SM,code=lto_SM", ObjectCode::from_object),
    kind("Archive", "libfull.a", "-c -arch=sm_SM", ObjectCode::from_archive),
    kind("Thin archive", "libthin.a", "-c -arch=sm_SM", ObjectCode::from_archive),
];

impl Kind {
    /// Builds `times` with this factor, so that each kind's result is its own.
    pub fn build(&self, project: &Project, arch: &str, factor: i32, nvcc: impl Fn(&str)) {
        let source = format!("extern \"C\" __device__ int times(int x) {{ return {factor} * x; }}");
        if self.read.is_none() {
            project.write(self.file, source);
            return;
        }
        project.write("times.cu", source);
        let (file, flags) = (self.file, self.flags.replace("SM", &arch[3..]));
        let Some(stem) = file.strip_suffix(".a") else {
            return nvcc(&format!("-rdc=true {flags} times.cu -o {file}"));
        };
        nvcc(&format!("-rdc=true {flags} times.cu -o {stem}.o"));
        let mode = if self.is_thin() { "rcsT" } else { "rcs" };
        Run::of(&mut project.command_of("ar", &format!("{mode} {file} {stem}.o"))).assert_status(0);
    }

    pub fn is_thin(&self) -> bool {
        self.file == "libthin.a"
    }

    pub fn added_to(
        &self,
        linker: Linker,
        project: &Project,
        from_memory: bool,
    ) -> Result<Linker, Error> {
        let path = project.path(self.file);
        let bytes = fs::read(&path).unwrap();
        Ok(match (self.read, from_memory) {
            (Some(read), true) => linker.code(read((self.file, bytes).into())?),
            (Some(read), false) => linker.code(read(path.into())?),
            (None, true) => {
                linker.program(Program::new(self.file, String::from_utf8(bytes).unwrap()))
            }
            (None, false) => linker.program(Program::open(path)?),
        })
    }
}
