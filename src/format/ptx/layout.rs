//! Restores the indentation that is stripped from embedded PTX.

use super::lexer::code_only;

/// Indents by nesting depth. Removes the blank lines that replace comments and `.loc` lines, and
/// debug sections whose content was blanked. No statement changes.
pub(crate) fn indent(text: &str) -> String {
    indent_with_origins(text).0
}

/// Works like [`indent`], and also returns the index in `text` of each output line.
pub(crate) fn indent_with_origins(text: &str) -> (String, Vec<usize>) {
    let mut origins = Vec::new();
    let mut out = String::with_capacity(text.len() + text.len() / 8);
    let code = code_only(text);
    let lines = text.lines().map(str::trim).zip(code.lines().map(str::trim));
    let mut lines = lines.enumerate().filter(|(_, (line, _))| !line.is_empty());
    let (mut braces, mut parentheses) = (0_usize, 0_usize);
    let mut previous = "";
    while let Some((number, (line, code))) = lines.next() {
        let is_section = braces == 0 && code.starts_with(".section");
        if is_section && has_only_labels(lines.clone().map(|(_, (line, _))| line)) {
            lines.find(|(_, (_, code))| code.ends_with('}'));
            continue;
        }
        let is_label = code.ends_with(':');
        if needs_blank_line(code, previous, braces) && !out.is_empty() {
            out.push('\n');
            origins.push(number);
        }
        origins.push(number);
        let closing = usize::from(code.starts_with(['}', ')']));
        if !is_label {
            // Deeper nesting than this is not compiler output, and would only bloat the text.
            let depth = (braces + parentheses).saturating_sub(closing).min(16);
            out.extend(std::iter::repeat_n('\t', depth));
        }
        out.push_str(line);
        out.push('\n');
        for byte in code.bytes() {
            match byte {
                b'{' => braces += 1,
                b'}' => braces = braces.saturating_sub(1),
                b'(' => parentheses += 1,
                b')' => parentheses = parentheses.saturating_sub(1),
                _ => {}
            }
        }
        previous = code;
    }
    (out, origins)
}

/// Returns true if a blank line belongs before `code`.
fn needs_blank_line(code: &str, previous: &str, depth: usize) -> bool {
    if depth > 0 {
        let opens_block = code.ends_with(':') && !previous.ends_with(':');
        let ends_declarations = depth == 1 && previous.starts_with('.') && !code.starts_with('.');
        return opens_block || (ends_declarations && previous.ends_with(';'));
    }
    let mut words = code.split_whitespace().take(2);
    let opens_function = words.any(|word| word == ".entry" || word == ".func");
    opens_function || matches!(previous, "}" | ";") || previous.starts_with(".address_size")
}

/// Returns true if the section body at the start of `rest` contains only labels.
fn has_only_labels<'a>(mut rest: impl Iterator<Item = &'a str>) -> bool {
    rest.next() == Some("{") && rest.find(|line| !line.ends_with(':')) == Some("}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn indents_and_drops_empty_sections() {
        let flat = "\n\n.version 8.0\n.entry k(\n.param .u64 p\n)\n{\n.reg .b32 %r;\n\n\
                    mov.b32 %r, 1;\n\n$L:\n{ // callseq\nret;\n}\n}\n.section .debug_str\n{\n$L1:\n\n}\n";
        let expected = ".version 8.0\n\n.entry k(\n\t.param .u64 p\n)\n{\n\t.reg .b32 %r;\n\n\
                        \tmov.b32 %r, 1;\n\n$L:\n\t{ // callseq\n\t\tret;\n\t}\n}\n";
        assert_eq!(super::indent(flat), expected);
    }
}
