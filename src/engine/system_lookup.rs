//! Answers the queries of the `explain` rules by reading files and running tools.

use std::path::{Path, PathBuf};

use super::{DeviceCode, neighbours};
use crate::compile::CompiledSource;
use crate::explain::RuleLookup;
use crate::format::cubin::Cubin;
use crate::format::host::HostSymbol;
use crate::format::ptx;
use crate::inspect::{EntryRef, FileMember};
use crate::link::{InputModule, LinkPlan, LinkedCode, PreparedLink, ReducedInputs};
use crate::model::{Arch, CodeSymbols, Version};
use crate::platform::RealPath;
use crate::toolkit::linker::{LinkerInput, LinkerReply};
use crate::toolkit::{ToolContext, Toolchain, worker};
use crate::{project, store};

pub(crate) struct SystemLookup<'a>(pub ToolContext<'a>);

impl RuleLookup for SystemLookup<'_> {
    fn toolchain(&self) -> &Toolchain {
        self.0.toolchain
    }

    fn captures_stderr(&self) -> bool {
        worker::is_enabled()
    }

    fn exists(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn real_path(&self, path: &Path) -> PathBuf {
        path.real_path().unwrap_or_default()
    }

    fn text_of(&self, path: &Path) -> String {
        store::read_text(path).unwrap_or_default()
    }

    fn build_above(&self, source: &Path) -> Option<PathBuf> {
        project::builds_above(source).next()
    }

    fn providers(&self, plan: &LinkPlan, names: &[&str]) -> Vec<Option<PathBuf>> {
        neighbours::providers(plan, names, self.0)
    }

    fn sibling_symbols(&self, module: &InputModule) -> Option<CodeSymbols> {
        Some(ptx::symbols(&module.sibling_ptx()?))
    }

    fn host_symbols(&self, member: &FileMember) -> Vec<HostSymbol> {
        member.host_symbols()
    }

    fn offloads(&self, member: &FileMember, name: &str) -> bool {
        member.has_offloaded_symbol(name)
    }

    fn is_hidden_by_host_lto(&self, member: &FileMember) -> bool {
        member.is_hidden_by_host_lto()
    }

    fn link_alone(
        &self,
        prepared: &PreparedLink,
        input: &LinkerInput,
        is_lto: bool,
        arch: Arch,
    ) -> Option<LinkerReply> {
        prepared.link_alone(input, is_lto, arch, self.0)
    }

    fn depends_on(
        &self,
        prepared: &PreparedLink,
        options: &[(&'static str, Vec<String>)],
        product: &LinkedCode,
    ) -> bool {
        let other = prepared.link_with_options(options, self.0);
        other.is_some_and(|cubin| {
            !DeviceCode::of_cubin(&cubin).has_same_code(&DeviceCode::of_result(product))
        })
    }

    fn reduce(&self, prepared: &PreparedLink, symptom: Option<&str>) -> ReducedInputs {
        prepared.reduce(symptom, self.0)
    }

    fn type_of(&self, source: &CompiledSource, function: &str) -> Option<Vec<String>> {
        source.type_of(function, self.0)
    }

    fn release_of(&self, cubin: EntryRef) -> Option<Version> {
        Cubin::parse(&cubin.bytes().ok()?).ok()?.toolkit()
    }
}
