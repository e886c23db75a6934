//! The architectures that a command builds for.

use std::collections::BTreeSet;

use super::{NvccInvocation, OptionEffect};
use crate::model::{Arch, CodeKind};

/// One entry of the fatbin, as a `-gencode` option requests it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GencodeTarget {
    pub kind: CodeKind,
    pub arch: Arch,
    /// The virtual architecture from which the code for `arch` is generated.
    pub virtual_arch: Arch,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct GencodeTargets {
    pub listed: Vec<GencodeTarget>,
    /// `native`, `all` or `all-major`, which only the compiler can expand.
    pub group: Option<String>,
    /// The listed targets for the plain architecture that `-arch` adds to one with a suffix.
    pub portable: Vec<GencodeTarget>,
}

impl GencodeTarget {
    pub fn new(kind: CodeKind, arch: Arch) -> Self {
        Self {
            kind,
            arch,
            virtual_arch: arch,
        }
    }

    /// Parses a name such as `lto_90`.
    fn named(name: &str, virtual_arch: Arch) -> Option<Self> {
        let kind = match name.split_once('_')?.0 {
            "sm" => CodeKind::Sass,
            "compute" => CodeKind::Ptx,
            "lto" => CodeKind::LtoIr,
            _ => return None,
        };
        Some(Self {
            kind,
            arch: name.parse().ok()?,
            virtual_arch,
        })
    }

    pub fn flag(self) -> String {
        let prefix = match self.kind {
            CodeKind::Sass => "sm",
            CodeKind::LtoIr => "lto",
            _ => "compute",
        };
        let code = self.arch.to_string().replacen("sm", prefix, 1);
        let arch = self.virtual_arch.compute_name();
        format!("-gencode=arch={arch},code={code}")
    }
}

fn names(value: &str) -> impl Iterator<Item = &str> {
    value.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

impl GencodeTargets {
    /// Reads a command's targets. The error is a value that is not a valid architecture.
    pub fn of(invocation: &NvccInvocation) -> Result<Self, String> {
        let mut targets = Self::default();
        for value in invocation.values(OptionEffect::GenerateCode) {
            let (_, arch) = value.split_once("arch=").ok_or(value)?;
            let (_, codes) = value.split_once("code=").ok_or(value)?;
            // The two keywords may come in either order.
            let codes = codes.split("arch=").next().unwrap_or(codes);
            let virtual_arch = names(arch).find_map(|name| name.parse().ok());
            targets.add_codes(codes, virtual_arch.ok_or(value)?)?;
        }
        let codes: Vec<&str> = invocation.values(OptionEffect::Code).collect();
        let codes = codes.join(",");
        match invocation.values(OptionEffect::Architecture).next_back() {
            None => {}
            Some(group @ ("native" | "all" | "all-major")) => {
                targets.group = Some(group.to_owned())
            }
            Some(name) => {
                let arch: Arch = name.parse().map_err(|_| name)?;
                if codes.is_empty() {
                    targets.add_shorthand(name, arch, invocation.has(OptionEffect::Lto));
                } else {
                    targets.add_codes(&codes, arch)?;
                }
            }
        }
        Ok(targets)
    }

    fn add_codes(&mut self, codes: &str, virtual_arch: Arch) -> Result<(), String> {
        for name in names(codes).filter(|name| !name.is_empty()) {
            self.add(GencodeTarget::named(name, virtual_arch).ok_or(name)?);
        }
        Ok(())
    }

    /// Adds the targets that `-arch` implies without `-code`.
    fn add_shorthand(&mut self, name: &str, arch: Arch, lto: bool) {
        let has_lto_ir = lto || name.starts_with("lto");
        if !has_lto_ir && !name.starts_with("compute") {
            self.add(GencodeTarget::new(CodeKind::Sass, arch));
        }
        let mut kinds = Vec::new();
        kinds.extend(has_lto_ir.then_some(CodeKind::LtoIr));
        kinds.extend((!name.starts_with("lto")).then_some(CodeKind::Ptx));
        for &kind in &kinds {
            self.add(GencodeTarget::new(kind, arch));
        }
        for kind in kinds {
            let portable = GencodeTarget::new(kind, Arch::plain(arch.sm));
            if !self.listed.contains(&portable) {
                self.listed.push(portable);
                self.portable.push(portable);
            }
        }
    }

    pub fn add(&mut self, target: GencodeTarget) {
        if !self.listed.contains(&target) {
            self.listed.push(target);
        }
    }

    /// Returns whether the compiler chooses some of the targets.
    pub fn is_open(&self) -> bool {
        self.listed.is_empty() || self.group.is_some()
    }

    pub fn has(&self, kind: CodeKind) -> bool {
        self.listed.iter().any(|target| target.kind == kind)
    }

    /// Returns the architectures in ascending order. PTX targets count only if there are no others.
    pub fn architectures(&self) -> Vec<Arch> {
        let has_code = self.has(CodeKind::Sass) || self.has(CodeKind::LtoIr);
        let targets = self.listed.iter();
        let counted = targets.filter(|target| !has_code || target.kind != CodeKind::Ptx);
        let counted = counted.filter(|target| !self.portable.contains(target));
        let sorted: BTreeSet<Arch> = counted.map(|target| target.arch).collect();
        sorted.into_iter().collect()
    }

    /// Returns the build's own variant of `wanted`: `sm_90` finds `sm_90a`.
    pub fn spelling_of(&self, wanted: Arch) -> Option<Arch> {
        let mut all = self.architectures().into_iter();
        all.find(|&arch| wanted.selects(arch))
    }

    /// Returns the target with which the build generates, or would generate, this code for `arch`.
    pub fn target_for(&self, kind: CodeKind, arch: Arch) -> GencodeTarget {
        let matching = self.listed.iter().filter(|target| target.arch == arch);
        let closest = matching.min_by_key(|target| target.kind != kind);
        let mut target =
            GencodeTarget::new(kind, closest.map_or(arch, |target| target.virtual_arch));
        if kind == CodeKind::Sass {
            target.arch = arch;
        }
        target
    }

    /// Returns the value of `__CUDA_ARCH_LIST__` for these targets and `also`. Device code can read
    /// that macro, and the names of CUB's and Thrust's kernels contain it.
    pub fn arch_list_macro(&self, also: &[GencodeTarget]) -> String {
        let all = self.listed.iter().chain(also);
        let numbers: BTreeSet<u32> = all.map(|target| target.virtual_arch.sm * 10).collect();
        let numbers: Vec<String> = numbers.iter().map(u32::to_string).collect();
        numbers.join(",")
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::project::nvcc::split;

    fn check(flags: &str, expected: &str) {
        let invocation =
            NvccInvocation::read(&split(&format!("nvcc {flags}")).unwrap(), Path::new(""));
        let targets = GencodeTargets::of(&invocation.unwrap()).unwrap().listed;
        let found = Vec::from_iter(targets.iter().map(|target| target.flag()));
        let found = found.join(" ").replace("-gencode=arch=compute_", "");
        assert_eq!(found.replace(",code=", ":"), expected);
    }

    /// The expected targets are those that `nvcc --dryrun` shows.
    #[test]
    fn shorthands_mean_what_they_mean_to_nvcc() {
        check("-arch=sm_90a", "90a:sm_90a 90a:compute_90a 90:compute_90");
        check("-arch=compute_90a", "90a:compute_90a 90:compute_90");
        check("-arch=lto_100f", "100f:lto_100f 100:lto_100");
        check(
            "-gencode code=[sm_80,sm_90],arch=compute_80",
            "80:sm_80 80:sm_90",
        );
        check("-arch=sm_90 -dlto", "90:lto_90 90:compute_90");
        check("-arch compute_80 -code sm_80,sm_86", "80:sm_80 80:sm_86");
        check(
            "--generate-code=arch=compute_90,code=[compute_90,lto_90]",
            "90:compute_90 90:lto_90",
        );
        check(
            r#"-gencode 'arch=compute_75,code="sm_75"' -arch=compute_80"#,
            "75:sm_75 80:compute_80",
        );
    }
}
