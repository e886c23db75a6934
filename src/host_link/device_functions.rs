//! Finds host code that calls a `__device__` function.
//!
//! nvcc gives such a function the host body `int volatile ___ = 1; ::exit(___);`. The volatile
//! store and load survive every optimization, and set it apart from a user's `exit(1)`.

use std::sync::LazyLock;

use goblin::elf::reloc::{R_AARCH64_CALL26, R_AARCH64_JUMP26, R_X86_64_GOTPCRELX, R_X86_64_PLT32};
use goblin::elf::sym::STT_FUNC;
use regex::bytes::Regex;

use super::facts::{DeviceFunctionCall, HostLinkFault, push_new};
use super::files::HostBinary;
use super::liveness::LiveSections;
use super::origin::BuildOutputs;
use super::resolve::{HostInput, ResolvedLink};

/// The body only saves its arguments before it exits.
const MAX_BODY_SIZE: u64 = 400;

/// Returns true if a file can hold such a body, which is cheap to tell.
pub(super) fn may_have_device_function(binary: &HostBinary) -> bool {
    binary.has_device_code() && binary.references().any(|symbol| symbol.name == "exit")
}

pub(super) fn is_device_function(binary: &HostBinary, index: usize) -> bool {
    let symbol = binary.symbols.get(index);
    let Some(section) = binary.section_of(index) else {
        return false;
    };
    if symbol.kind != STT_FUNC || symbol.size > MAX_BODY_SIZE || !binary.has_device_code() {
        return false;
    }
    let header = &binary.sections[section];
    let start = header
        .offset
        .wrapping_add(symbol.value)
        .wrapping_sub(header.address);
    let code = binary.region.read(start, symbol.size, "a function");
    let exits = code.is_ok_and(|code| match binary.is_x86 {
        true => ends_like_x86_body(&code),
        false => ends_like_arm_body(&code),
    });
    if !exits || !may_have_device_function(binary) {
        return false;
    }
    // A shared library has no relocations that tell what the last instruction calls.
    let extent = symbol.value..symbol.value.saturating_add(symbol.size);
    let mut inside = binary.relocations();
    inside.retain(|it| it.section == section && extent.contains(&it.offset));
    let mut targets = inside.iter().map(|it| binary.symbols.get(it.symbol).name);
    !binary.is_object || (targets.next() == Some("exit") && targets.next().is_none())
}

fn ends_like_x86_body(code: &[u8]) -> bool {
    // This is `movl $1, SLOT`, a load of a slot into `edi`, and a call.
    static ENDING: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?s-u)\xC7(?:\x45.|\x44\x24.|\x04\x24|\x85.{4}|\x84\x24.{4})\x01\x00\x00\x00.{0,16}\x8B(?:[\x45\x7D].|[\x44\x7C]\x24.|[\x04\x3C]\x24|[\x85\xBD].{4}|[\x84\xBC]\x24.{4})(?:\x89\xC7)?(?:\x67?\xE8|\xFF\x15).{4}\z";
        Regex::new(pattern).expect("the pattern is valid")
    });
    ENDING.is_match(code)
}

fn ends_like_arm_body(code: &[u8]) -> bool {
    let words = code
        .as_chunks::<4>()
        .0
        .iter()
        .map(|word| u32::from_le_bytes(*word));
    let words: Vec<u32> = words.collect();
    let [before @ .., load, call] = &words[..] else {
        return false;
    };
    // This is `mov wN, 1`, its store into a slot, `ldr w0` from that slot, and `bl`.
    let is_store = |word: &u32| word & 0xFFFF_FFE0 == load & 0xFFBF_FFE0;
    let is_one = |word: &u32| word & 0xFFFF_FFE0 == 0x5280_0020;
    call >> 26 == 0b10_0101
        && load & 0xFFC0_001F == 0xB940_0000
        && before.iter().any(is_store)
        && before.iter().any(is_one)
}

pub(super) fn device_function_calls<'a>(
    link: &ResolvedLink,
    outputs: impl Fn() -> &'a BuildOutputs,
) -> Vec<HostLinkFault> {
    let mut calls: Vec<(&HostInput, Vec<&str>, Vec<usize>)> = Vec::new();
    let mut live = None;
    for (object, caller) in link.objects.iter().enumerate() {
        for symbol in caller.binary.references() {
            let Some(owner) = device_function_owner(link, &link.referenced_name(symbol.name))
            else {
                continue;
            };
            let live = live.get_or_insert_with(|| LiveSections::of(link));
            if !is_called(&caller.binary, symbol.name, |section| {
                live.contains(object, section)
            }) {
                continue;
            }
            match calls.iter_mut().find(|(own, ..)| std::ptr::eq(*own, owner)) {
                Some((_, names, callers)) => {
                    push_new(names, symbol.name);
                    push_new(callers, object);
                }
                None => calls.push((owner, vec![symbol.name], vec![object])),
            }
        }
    }
    if calls.is_empty() {
        return Vec::new();
    }
    let outputs = outputs();
    let mut faults = Vec::new();
    for (owner, names, callers) in calls {
        let mut providers = link.line.iter().filter_map(|it| it.provider_of(names[0]));
        let host_definition = providers.find(|provider| {
            let index = provider.binary.definition(names[0]);
            index.is_some_and(|index| !is_device_function(&provider.binary, index))
        });
        let callers = callers.iter().map(|&caller| &link.objects[caller]);
        faults.push(HostLinkFault::DeviceFunctionCall(DeviceFunctionCall {
            names: names.iter().map(|name| name.to_string()).collect(),
            owner: outputs.describe_definer(link, owner, names[0]),
            callers: callers.map(|it| outputs.describe(link, it)).collect(),
            host_definition: host_definition.map(|it| outputs.describe(link, &it)),
        }));
    }
    faults
}

fn device_function_owner<'a>(link: &'a ResolvedLink, name: &str) -> Option<&'a HostInput> {
    let (owner, index) = match link.definitions.get(name) {
        Some(&(object, index)) => (&link.objects[object], index),
        None => {
            let library = link.shared_provider(name)?;
            (library, library.binary.definition(name)?)
        }
    };
    is_device_function(&owner.binary, index).then_some(owner)
}

/// A vtable also refers to `__device__` methods, and calls none of them.
fn is_called(caller: &HostBinary, name: &str, is_live: impl Fn(usize) -> bool) -> bool {
    caller.relocations().iter().any(|relocation| {
        let section = &caller.sections[relocation.section];
        let is_call = match caller.is_x86 {
            true => matches!(relocation.kind, R_X86_64_PLT32 | R_X86_64_GOTPCRELX),
            false => matches!(relocation.kind, R_AARCH64_CALL26 | R_AARCH64_JUMP26),
        };
        // nvcc lets a `__host__ __device__` template name a device function that only the device
        // will call, and the host compiler still emits an explicit instance.
        let may_be_unused = caller.has_device_code() && section.is_comdat();
        is_call
            && !may_be_unused
            && is_live(relocation.section)
            && caller.symbols.get(relocation.symbol).name == name
    })
}
