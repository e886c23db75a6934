//! On real code: any renaming is the same, and any one other edit is a change that shows.
//! The edits are made to the text, with no help from the model.

use std::collections::HashMap;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use regex::{Captures, Regex};

use super::corpus;
use crate::code::diff::{LineEdit, diff_routines, is_renaming};
use crate::code::{Routine, ptx, sass};
use crate::model::{CodeKind, text};

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

static REGISTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(%(?:rd|rs|fd|r|f|p)|\bU?[RP]|\bB)(\d+)\b"));
static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\$L__BB\d+_|\.L_x_)(\d+)"));
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(, |\+|\]\[)(0x[0-9a-f]+|\d+)(\]|,|;| ;)"));
static GUARD: LazyLock<Regex> = LazyLock::new(|| pattern(r"@(!?)(%p|U?P)\d"));

/// The text of each function. A call fixes registers of SASS, so those kernels are not here.
static FUNCTIONS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for sample in corpus(CodeKind::Ptx) {
        let text = text::decode(&sample.bytes);
        let module = ptx::PtxModule::new(&text);
        all.extend(
            module
                .functions
                .iter()
                .map(|function| module.text_of(function).to_owned()),
        );
    }
    for sample in corpus(CodeKind::Sass)
        .iter()
        .filter(|sample| sample.label.contains("cubin"))
    {
        let text = sample.disassembled();
        let sections = text
            .split("\t.section\t")
            .skip(1)
            .map(|section| format!(".section\t{section}"));
        all.extend(sections.filter(|text| {
            text.contains("STO_CUDA_ENTRY") && !text.contains("CALL.ABS") && !text.contains("PR,")
        }));
    }
    all.retain(|text| instruction_lines(text).len() > 20);
    all
});

fn routine(text: &str) -> Routine {
    if text.starts_with(".section") {
        return sass::parse(text).remove(0);
    }
    let module = ptx::PtxModule::new(text);
    module.routine(&module.functions[0])
}

fn instruction_lines(text: &str) -> Vec<usize> {
    let is_instruction = |line: &str| {
        line.trim_end().ends_with(';')
            && !line.trim_start().starts_with(['.', ')', '$'])
            && !line.contains("NOP")
    };
    let mut lines = Vec::from_iter(
        text.lines()
            .enumerate()
            .filter(|(_, line)| is_instruction(line))
            .map(|(at, _)| at),
    );
    // In SASS the last one is padding.
    lines.pop();
    lines
}

/// Multiplying by an odd number permutes. SASS's registers move in groups, as wide operands need.
fn renamed(text: &str, seed: u32) -> String {
    let permuted = |number: u32, count: u32| (number * (2 * (seed % 16) + 1) + seed / 16) % count;
    let hides_descriptors = text.contains(".64]") && !text.contains("desc[");
    let text = REGISTER.replace_all(text, |found: &Captures| {
        let number: u32 = found[2].parse().unwrap();
        let number = match &found[1] {
            "UR" if hides_descriptors => number,
            "R" | "UR" => permuted(number / 4, 64) * 4 + number % 4,
            "P" | "UP" | "B" => permuted(number, 16),
            _ => permuted(number, 1 << 16),
        };
        format!("{}{number}", &found[1])
    });
    LABEL
        .replace_all(&text, |found: &Captures| {
            format!(
                "{}{}",
                &found[1],
                permuted(found[2].parse().unwrap(), 1 << 16)
            )
        })
        .into()
}

/// Every way to change one operand, guard or target of this line.
fn edits(text: &str, line: &str) -> Vec<String> {
    let replaced = |found: regex::Match, with: &str| {
        format!("{}{with}{}", &line[..found.start()], &line[found.end()..])
    };
    let mut uses: HashMap<&str, usize> = HashMap::new();
    REGISTER
        .find_iter(text)
        .for_each(|found| *uses.entry(found.as_str()).or_default() += 1);
    let mut all = Vec::new();
    for found in REGISTER.captures_iter(line) {
        // A register that stands nowhere else could be renamed to a new one, but not to a used one.
        let others = REGISTER
            .captures_iter(text)
            .filter(|other| other[1] == found[1] && other[2] != found[2]);
        all.extend(
            others
                .take(3)
                .map(|other| replaced(found.get(0).unwrap(), &other[0])),
        );
        if uses[&found[0]] > 1 {
            all.push(replaced(
                found.get(0).unwrap(),
                &format!("{}250", &found[1]),
            ));
        }
    }
    for found in NUMBER.captures_iter(line).filter_map(|found| found.get(2)) {
        all.push(replaced(found, &format!("{}1", found.as_str())));
    }
    for found in GUARD.captures_iter(line).filter_map(|found| found.get(1)) {
        all.push(replaced(found, if found.is_empty() { "!" } else { "" }));
    }
    let labels = routine(text).labels;
    for found in LABEL.find_iter(line) {
        let own = labels
            .iter()
            .find(|label| label.name == found.as_str())
            .map(|label| label.at);
        let others = labels
            .iter()
            .filter(|label| Some(label.at) != own && LABEL.is_match(&label.name));
        all.extend(others.map(|label| replaced(found, &label.name)));
    }
    all
}

fn with_line(text: &str, place: usize, new: &str) -> String {
    let lines = text
        .lines()
        .enumerate()
        .map(|(at, line)| if at == place { new } else { line });
    Vec::from_iter(lines).join("\n")
}

fn counts(old: &Routine, new: &Routine) -> (usize, usize) {
    let drawing = diff_routines(old, new);
    (
        drawing.count(LineEdit::Added),
        drawing.count(LineEdit::Removed),
    )
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(12), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn any_renaming_is_the_same(function: Index, seed in 1..1000_u32) {
        let text = function.get(&FUNCTIONS);
        let (old, new) = (routine(text), routine(&renamed(text, seed)));
        prop_assert!(is_renaming(&old, &new), "{:#?}", diff_routines(&old, &new));
    }

    #[test]
    fn any_one_edit_is_a_change_that_shows(function: Index, line: Index, edit: Index, seed in 0..1000_u32) {
        let text = function.get(&FUNCTIONS);
        let place = *line.get(&instruction_lines(text));
        let edits = edits(text, text.lines().nth(place).unwrap());
        prop_assume!(!edits.is_empty());
        let edited = with_line(text, place, &edits[edit.index(edits.len())]);
        let (old, new) = (routine(text), routine(&renamed(&edited, seed)));
        prop_assert!(!is_renaming(&old, &new), "{}", edit.get(&edits));
        prop_assert!(counts(&old, &new).0 > 0);
    }

    #[test]
    fn one_added_instruction_is_one_line(function: Index, line: Index, seed in 0..1000_u32) {
        let text = function.get(&FUNCTIONS);
        let place = *line.get(&instruction_lines(text));
        // The return address before a call would have to move too.
prop_assume!(!text.lines().nth(place).unwrap().contains("CALL"));
let added = if text.starts_with(".section") { "/*fff0*/ FADD R200, R200, 1 ;" } else { "add.s32 %r999, %r999, 1;" };
        let edited = with_line(text, place, &format!("{}\n{added}", text.lines().nth(place).unwrap()));
        let (old, new) = (routine(text), routine(&renamed(&edited, seed)));
        prop_assert_eq!(counts(&old, &new), (1, 0), "{:#?}", diff_routines(&old, &new));
    }
}

fn sass_of(head: &str, body: &str) -> Routine {
    let lines = body
        .split("; ")
        .enumerate()
        .map(|(at, text)| format!("/*{:04x}*/ {text} ;\n", 16 * at));
    routine(&format!(
        ".section .text.f,\n{head}\nf:\n{}",
        lines.collect::<String>()
    ))
}

#[test]
fn registers_that_are_meant_without_being_named_keep_their_places() {
    let kernel = |body: &str| sass_of(".other f,@\"STO_CUDA_ENTRY\"", body);
    let halves = "LDG.E.64 R2, [R8.64]; LDG.E.64 R4, [R8.64+0x8]; FADD R0, R3, -R5";
    assert!(!is_renaming(
        &kernel(halves),
        &kernel(&halves.replace("R3, -R5", "R5, -R3"))
    ));
    assert!(is_renaming(
        &kernel(halves),
        &kernel(&halves.replace("R2", "R6").replace("R3", "R7"))
    ));

    let packed =
        "ISETP.GT.AND P0, PT, R0, 0x1, PT; ISETP.GT.AND P1, PT, R0, 0x2, PT; P2R R2, PR, RZ, 0x3";
    let swapped = packed
        .replace("P0", "Px")
        .replace("P1", "P0")
        .replace("Px", "P1");
    assert!(!is_renaming(&kernel(packed), &kernel(&swapped)));

    let arguments = "FADD R0, R5, -R6; MOV R4, R0; RET.ABS.NODEC R20 0x0";
    assert!(!is_renaming(
        &sass_of("", arguments),
        &sass_of("", &arguments.replace("R5, -R6", "R6, -R5"))
    ));
    assert!(is_renaming(
        &sass_of("", arguments),
        &sass_of("", &arguments.replace("R0", "R3"))
    ));
}

#[test]
fn ptx_is_read_by_its_scopes_and_not_by_its_layout() {
    let kernel = |body: &str| {
        routine(&format!(
            ".entry k(.param .u32 a, .param .u32 b) {{ .reg .b32 %r<9>; {body} }}"
        ))
    };
    let is_same = |old, new| is_renaming(&kernel(old), &kernel(new));
    assert!(is_same(
        "ld.param.u32 %r1,[a];",
        "/* x */ ld.param.u32\n%r7 , [ a ] ; // y\n.loc 1 2 3\nunused:"
    ));
    assert!(!is_same("ld.param.u32 %r1, [a];", "ld.param.u32 %r1, [b];"));
    assert!(!is_same("mov.u32 %r1, %tid.x;", "mov.u32 %r1, %tid.y;"));
    assert!(!is_same("mov.u32 %r1, %envreg1;", "mov.u32 %r1, %envreg2;"));
    assert!(!is_same(
        "ld.shared::cta.b32 %r1, [%r2];",
        "ld.shared::cluster.b32 %r1, [%r2];"
    ));
    assert!(!is_same(
        ".reg .b16 t; ld.s8 t, [%r1];",
        ".reg .b32 t; ld.s8 t, [%r1];"
    ));
    assert!(is_same(
        "{ .reg .b32 t; L: mov.b32 t, 1; bra L; } { L: bra L; }",
        "{ .reg .b32 u; M: mov.b32 u, 1; bra M; } { L: bra L; }"
    ));
    assert!(!is_same(
        "L: mov.b32 %r1, 1; { L: bra L; }",
        "L: mov.b32 %r1, 1; { M: bra L; }"
    ));
    assert!(!is_same(
        "mov.b32 %r1, 1; { .reg .b32 %r1; st.b32 [0], %r1; }",
        "mov.b32 %r1, 1; { st.b32 [0], %r1; }"
    ));
}

#[test]
fn loops_of_ptx_nest() {
    let body = "A: add.s32 %r1, %r1, 1; B: add.s32 %r2, %r2, 1; @%p1 bra B; @%p2 bra A; ret;";
    let routine = routine(&format!(
        ".entry k() {{ .reg .b32 %r<3>; .reg .pred %p<3>; {body} }}"
    ));
    let loops = routine
        .loops
        .iter()
        .map(|cycle| (cycle.depth, routine.loop_instructions(cycle).count()));
    assert_eq!(Vec::from_iter(loops), [(1, 4), (2, 2)]);
}
