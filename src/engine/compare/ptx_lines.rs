//! Counts the PTX lines that changed between two builds, quickly enough to run on every save.

use std::collections::HashMap;

use crate::code::diff::{LineEdit, diff_data, diff_routines, is_renaming};
use crate::code::ptx::PtxModule;
use crate::engine::BuildOutput;
use crate::format::data;
use crate::model::{FunctionSymbol, name};

/// The maximum bytes of PTX to compare after a link.
const MAX_PTX_SIZE: usize = 128 << 10;

/// Returns the added and removed PTX lines of each function. For large PTX or a preview, only the
/// functions whose machine code changed are counted. `old_functions` has each one's earlier version.
pub(crate) fn changed_ptx_lines(
    old: &BuildOutput,
    new: &BuildOutput,
    old_functions: &HashMap<&str, &FunctionSymbol>,
    has_new_code: &dyn Fn(&FunctionSymbol) -> bool,
) -> HashMap<String, (usize, usize)> {
    let texts = [old, new].map(|output| output.product.as_ref()?.ptx.as_deref());
    let [Some(before), Some(after)] = texts else {
        return HashMap::new();
    };
    let is_quick = before.len().max(after.len()) < MAX_PTX_SIZE && new.preview.is_none();
    let [before, after] = [before, after].map(PtxModule::new);
    let mut earlier = HashMap::new();
    for function in &before.functions {
        earlier.insert(name::stable(&function.name), function);
    }
    let mut counts = HashMap::new();
    let mut spent = 0;
    let functions = after.functions.iter();
    for function in functions.filter(|function| is_quick || has_new_code(function)) {
        spent += function.extent.len();
        let old_name = old_functions
            .get(&*function.name)
            .map_or(&function.name, |old| &old.name);
        let old = earlier.get(&name::stable(old_name));
        let Some(old) = old.filter(|_| spent < MAX_PTX_SIZE) else {
            continue;
        };
        let (old, new) = (before.routine(old), after.routine(function));
        let reached = [(&before, &old), (&after, &new)].map(|(module, routine)| {
            data::reachable_data(&module.data, &module.data_of(routine)).0
        });
        let mut drawing = diff_data(&reached[0], &reached[1]);
        if !is_renaming(&old, &new) {
            drawing.append(diff_routines(&old, &new), "");
        }
        if !drawing.lines.is_empty() {
            let lines = (
                drawing.count(LineEdit::Added),
                drawing.count(LineEdit::Removed),
            );
            counts.insert(function.name.clone(), lines);
        }
    }
    counts
}
