//! Detects PTX kernels that do no work.

use super::lexer::PtxLexer;
use crate::model::StubKind;

/// This size leaves room to print a message, with comments and `.loc` lines.
const MAX_STUB_SIZE: usize = 4 << 10;
/// The instructions that are needed to print a message and return.
const STUB_OPCODES: [&str; 10] = [
    "mov.", "cvta.", "add.", "ld.param", "st.param", "st.local", "call", "ret", "exit", "cvt.",
];

pub(super) fn of(body: &str, callees: &[String]) -> Option<StubKind> {
    let prints_message = |callee: &String| callee == "vprintf" || callee == "__assertfail";
    if body.len() > MAX_STUB_SIZE || !callees.iter().all(prints_message) {
        return None;
    }
    let mut tokens = PtxLexer::new(body);
    let mut traps = callees.iter().any(|callee| callee == "__assertfail");
    while let Some(token) = tokens.next() {
        match token {
            "{" | "}" | ";" => continue,
            ".loc" => {
                tokens.skip_line();
                continue;
            }
            _ if tokens.eat(":") => continue,
            "trap" => traps = true,
            ".callprototype" | ".calltargets" => return None,
            _ if token.starts_with('.')
                || STUB_OPCODES.iter().any(|start| token.starts_with(start)) => {}
            _ => return None,
        }
        tokens.find(|&token| token == ";");
    }
    Some(match callees.is_empty() {
        _ if traps => StubKind::Trap,
        true => StubKind::Empty,
        false => StubKind::Message,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::ptx::symbols;

    #[test]
    fn only_a_body_without_work_or_branches_is_a_stub() {
        let stub = |body: &str| symbols(&format!(".entry k() {{ {body} }}")).functions[0].stub;
        assert_eq!(stub(".loc 1 2 3\n$L: ret;"), Some(StubKind::Empty));
        assert_eq!(stub("trap; ret;"), Some(StubKind::Trap));
        let asserts = "{ call.uni __assertfail, (a); } ret;";
        assert_eq!(stub(asserts), Some(StubKind::Trap));
        let prints = "call.uni (r), vprintf, (a, b); ret;";
        assert_eq!(stub(prints), Some(StubKind::Message));
        for working in [
            "@%p trap; ret;",
            "st.global.u32 [%rd1], 1; ret;",
            "call.uni f, ();",
            "$L: bra $L;",
        ] {
            assert_eq!(stub(working), None, "{working}");
        }
    }
}
