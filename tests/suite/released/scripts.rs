//! The flags, exit statuses and JSON fields that `fixtures/released` records.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::*;

fn recorded(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture("released").join(name)).unwrap()).unwrap()
}

/// Adds each field's path, both alone and with its type.
fn add_fields(value: &Value, path: &str, fields: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(rows) => {
            for row in rows {
                add_fields(row, &format!("{path}[]"), fields);
            }
            "array"
        }
        Value::Object(members) => {
            for (name, member) in members {
                add_fields(member, &format!("{path}.{name}"), fields);
            }
            "object"
        }
    };
    fields.extend([path.to_owned(), format!("{path}: {kind}")]);
}

#[test]
fn every_released_flag_is_still_offered() {
    let project = Project::without_toolkit();
    for (command, flags) in recorded("flags.json").as_object().unwrap() {
        let help = project.run(&format!("{command} --help")).assert_status(0);
        let rows = help.stdout.lines().map(str::trim_start);
        let offered = BTreeSet::from_iter(rows.flat_map(|row| {
            let words = row.split([' ', ',', '[']).filter(|word| !word.is_empty());
            words.take_while(|word| word.starts_with('-'))
        }));
        for flag in flags.as_str().unwrap().split(' ') {
            assert!(offered.contains(flag), "`fatscope {command}` lacks {flag}");
        }
    }
}

#[test]
fn released_commands_keep_their_status_codes_and_fields() {
    let project = Project::new();
    project
        .copy("cases/healthy-every-container")
        .write("broken.cu", "__global__ void k() { nothing(); }");
    for then in recorded("runs.json").as_array().unwrap() {
        let arguments = text(then, "arguments");
        let status = then["status"].as_i64().unwrap().try_into().unwrap();
        let now = project.run(arguments).assert_status(status).json();
        for code in items(then, "codes") {
            let mut said = items(&now, "diagnostics").iter();
            assert!(
                said.any(|one| one["code"] == *code),
                "{arguments}: no {code}"
            );
        }
        let mut fields = BTreeSet::new();
        add_fields(&now, "", &mut fields);
        for field in items(then, "fields") {
            assert!(
                fields.contains(field.as_str().unwrap()),
                "{arguments}: no {field}"
            );
        }
    }
}
