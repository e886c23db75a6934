//! The registers that we take an instruction to touch, against nvdisasm's life ranges.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::corpus;
use crate::code::{Instruction, RegisterAccess, RegisterClass, Routine, sass};
use crate::model::CodeKind;

const COLUMNS: [(&str, RegisterClass); 3] = [
    ("GPR", RegisterClass::General),
    ("PRED", RegisterClass::Predicate),
    ("UGPR", RegisterClass::Uniform),
];

/// Each instruction's marks by class: `^` is written, `v` read and `x` both, a column a register.
fn marks(listing: &str) -> Vec<Vec<(RegisterClass, u32, u8)>> {
    let (mut all, mut titles, mut numbers) =
        (Vec::new(), Vec::new(), Vec::<Vec<(usize, u32)>>::new());
    let mut digits: Vec<Vec<&str>> = Vec::new();
    for (code, chart) in listing.lines().filter_map(|line| line.split_once("// |")) {
        let cells = Vec::from_iter(chart.split('|'));
        if cells[0].trim() == "GPR" {
            (titles, digits) = (cells.iter().map(|title| title.trim()).collect(), Vec::new());
        } else if code.trim_start().starts_with("/*") {
            let mut own = Vec::new();
            for (title, class) in COLUMNS {
                let Some(column) = titles.iter().position(|&own| own == title) else {
                    continue;
                };
                own.extend(
                    numbers[column]
                        .iter()
                        .map(|&(at, number)| (class, number, cells[column].as_bytes()[at])),
                );
            }
            all.push(own);
        } else if chart.contains('#') {
            // A register's number is written downwards, over the lines up to this one.
            digits.push(cells.clone());
            let number = |column: usize, at: usize| {
                let letters = digits.iter().filter_map(|line| line[column].get(at..=at));
                Some((at, letters.collect::<String>().trim().parse().ok()?))
            };
            let of_column = |column: usize| {
                (0..cells[column].len())
                    .filter_map(|at| number(column, at))
                    .collect()
            };
            numbers = (0..cells.len()).map(of_column).collect();
            digits.clear();
        } else if digits.len() < 4 && cells.len() == titles.len() {
            digits.push(cells);
        }
    }
    all
}

/// Whether ours take in all of nvdisasm's, and whether they are the very same.
fn agreement(instruction: &Instruction, marks: &[(RegisterClass, u32, u8)]) -> (bool, bool) {
    let compare = |access, mark| {
        let charted = |class| COLUMNS.iter().position(|column| column.1 == class);
        let ours = instruction
            .registers(access)
            .filter_map(|register| Some((charted(register.class)?, register.number)));
        let theirs = marks
            .iter()
            .filter(|own| own.2 == mark || own.2 == b'x')
            .filter(|own| own.0 != RegisterClass::Uniform || !instruction.hides_descriptor());
        (
            BTreeSet::from_iter(ours),
            BTreeSet::from_iter(theirs.map(|own| (charted(own.0).unwrap(), own.1))),
        )
    };
    let both = [
        compare(RegisterAccess::Read, b'v'),
        compare(RegisterAccess::Write, b'^'),
    ];
    (
        both.iter().all(|(ours, theirs)| ours.is_superset(theirs)),
        both.iter().all(|(ours, theirs)| ours == theirs),
    )
}

#[test]
fn no_register_is_touched_unseen() {
    let checked = corpus(CodeKind::Sass)
        .into_par_iter()
        .flat_map_iter(|sample| {
            let routines = sass::parse(&sample.disassembled());
            let chart = sample
                .analyzed(&["--life-range-mode", "narrow"])
                .unwrap_or_default();
            let marks = marks(&chart);
            // Its chart has the branch of the padding, but not the NOPs.
            let charted =
                |routine: &Routine| routine.instructions.len().min(routine.body().len() + 1);
            let instructions = Vec::from_iter(
                routines
                    .iter()
                    .flat_map(|routine| &routine.instructions[..charted(routine)]),
            );
            assert!(
                chart.is_empty() || instructions.len() == marks.len(),
                "{}",
                sample.label
            );
            // What these touch unnamed is kept from being renamed instead.
            let is_plain = |instruction: &Instruction| {
                !matches!(instruction.mnemonic(), "CALL" | "RET" | "P2R" | "R2P")
            };
            let plain = instructions
                .into_iter()
                .zip(marks)
                .filter(|(instruction, _)| is_plain(instruction));
            Vec::from_iter(plain.map(|(instruction, marks)| {
                (agreement(instruction, &marks), instruction.text.clone())
            }))
        });
    let checked: Vec<((bool, bool), String)> = checked.collect();
    let samples = |is_wanted: fn(&(bool, bool)) -> bool| {
        let wanted = checked.iter().filter(|(verdict, _)| is_wanted(verdict));
        let opcode = |text: &str| {
            text.split(' ')
                .find(|word| !word.starts_with('@'))
                .unwrap()
                .to_owned()
        };
        Vec::from_iter(
            BTreeMap::from_iter(wanted.map(|(_, text)| (opcode(text), text.as_str())))
                .into_values(),
        )
    };
    let exact = checked
        .iter()
        .filter(|((_, is_exact), _)| *is_exact)
        .count();
    println!(
        "{exact} of {} are exact. Too many:\n{}",
        checked.len(),
        samples(|&(covers, is_exact)| covers && !is_exact).join("\n")
    );
    let missed = samples(|&(covers, _)| !covers);
    assert!(missed.is_empty(), "too few:\n{}", missed.join("\n"));
    assert!(exact * 10 > checked.len() * 9);
}
