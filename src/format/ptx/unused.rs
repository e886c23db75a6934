//! Finds the variables of a module that none of its functions uses.

use std::collections::HashMap;

use super::declarations::{VariableDeclaration, is_identifier, variable_declarations};
use super::lexer::PtxLexer;

/// Returns the declarations of the variables that no function names, either directly or through
/// another variable. `is_used_elsewhere` tells which names other modules need.
pub(crate) fn unused_variables(
    text: &str,
    is_used_elsewhere: impl Fn(&str) -> bool,
) -> Vec<VariableDeclaration> {
    let (declarations, functions) = variable_declarations(text);
    if declarations.is_empty() {
        return Vec::new();
    }
    let mut is_used = vec![false; declarations.len()];
    let mut pending: Vec<_> = functions.into_iter().map(|it| it.extent).collect();
    let mut unreached: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, declaration) in declarations.iter().enumerate() {
        for name in &declaration.names {
            unreached.entry(name).or_default().push(index);
            if is_used_elsewhere(name) {
                is_used[index] = true;
                pending.push(declaration.extent.clone());
            }
        }
    }
    while let Some(extent) = pending.pop() {
        for token in PtxLexer::new(&text[extent]).filter(|token| is_identifier(token)) {
            // An element of a vector is written `name.x`.
            let name = token.split('.').next().unwrap_or(token);
            for index in unreached.remove(name).unwrap_or_default() {
                if !std::mem::replace(&mut is_used[index], true) {
                    pending.push(declarations[index].extent.clone());
                }
            }
        }
    }
    let mut unused = Vec::new();
    for (declaration, is_used) in declarations.into_iter().zip(is_used) {
        if !is_used {
            unused.push(declaration);
        }
    }
    unused
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_variable_is_used_by_a_function_by_a_used_pointer_or_by_another_module() {
        let text = "
            .global .b8 direct[64] = {1};
            .global .b8 pointed[64] = {1};
            .global .u64 pointer = generic(pointed);
            .global .b8 exported[64] = {1};
            .global .b8 orphan[64] = {1};
            .global .u64 orphans[8] = {generic(orphan)};
            .global .b8 buffer[64];
            .entry k() { ld.u8 %r, [direct+1]; ld.u64 %rd, [pointer]; /* orphan */ }";
        let unused = super::unused_variables(text, |name| name == "exported");
        let names: Vec<_> = unused.iter().flat_map(|table| &table.names).collect();
        assert_eq!(names, ["orphan", "orphans", "buffer"]);
    }
}
