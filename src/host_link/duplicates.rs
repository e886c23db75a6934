//! Groups the names that several objects define by their cause.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::device_functions::is_device_function;
use super::device_links;
use super::facts::{BuildFile, DuplicateGroup, HostLinkFault, push_new};
use super::origin::BuildOutputs;
use super::resolve::ResolvedLink;
use crate::model::name::{REGISTRATION_PREFIX, WRAPPER_PREFIX, source_in_id};

const STUB_PREFIX: &str = "__device_stub_";

pub(super) fn duplicate_faults(link: &ResolvedLink, outputs: &BuildOutputs) -> Vec<HostLinkFault> {
    let mut owners: HashMap<&str, Vec<usize>> = HashMap::default();
    for (name, [first, other]) in &link.duplicates {
        owners.entry(name).or_insert(vec![*first]).push(*other);
    }
    let mut names_by_owners: BTreeMap<Vec<usize>, Vec<&str>> = BTreeMap::new();
    for (name, objects) in owners {
        names_by_owners.entry(objects).or_default().push(name);
    }

    let describe = |&object: &usize| outputs.describe(link, &link.objects[object]);
    let mut faults = Vec::new();
    let mut device_links = Vec::new();
    let mut modules = Vec::new();
    for (objects, mut names) in names_by_owners {
        names.sort();
        let first = &link.objects[objects[0]];
        let mut inputs = objects.iter().map(|&object| &link.objects[object]);
        if inputs.all(|input| std::rc::Rc::ptr_eq(&input.binary, &first.binary)) {
            faults.push(HostLinkFault::ListedTwice {
                object: describe(&objects[0]),
                overwrite: outputs.overwrite_of(link, first, None),
            });
        } else if names.iter().any(|it| it.starts_with(REGISTRATION_PREFIX)) {
            for object in &objects {
                push_new(&mut device_links, describe(object));
            }
            for id in names.iter().filter_map(|it| device_links::module_id(it)) {
                push_new(&mut modules, module_of(link, outputs, id));
            }
        } else {
            // A kernel has a second symbol for its launch stub, and `-dc` adds one for the module.
            let kernel_count = names.iter().filter(|it| it.contains(STUB_PREFIX)).count();
            if names.iter().any(|name| !is_generated(name)) {
                names.retain(|name| !is_generated(name));
            }
            let device_side = objects.iter().find(|&&object| {
                let binary = &link.objects[object].binary;
                let index = binary.definition(names[0]);
                index.is_some_and(|index| is_device_function(binary, index))
            });
            let has_host_side = objects
                .iter()
                .any(|&it| !link.objects[it].binary.has_device_code());
            faults.push(HostLinkFault::Duplicates(DuplicateGroup {
                device_side: device_side.filter(|_| has_host_side).map(describe),
                objects: objects.iter().map(describe).collect(),
                names: names.iter().map(|name| name.to_string()).collect(),
                kernel_count,
            }));
        }
    }
    if !device_links.is_empty() {
        faults.push(HostLinkFault::DeviceLinkedTwice {
            device_links,
            modules,
        });
    }
    faults
}

fn is_generated(name: &str) -> bool {
    name.contains(STUB_PREFIX) || name.starts_with(WRAPPER_PREFIX)
}

fn module_of(link: &ResolvedLink, outputs: &BuildOutputs, id: &str) -> BuildFile {
    match link.definitions.get(&format!("{WRAPPER_PREFIX}{id}")) {
        Some(&(object, _)) => outputs.describe(link, &link.objects[object]),
        None => BuildFile {
            name: source_in_id(id).unwrap_or_else(|| id.to_owned()),
            ..BuildFile::default()
        },
    }
}
