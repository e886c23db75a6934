//! Compares two files function by function. Only what digests cannot decide is disassembled.

mod access_basis;
mod access_metrics;
mod change;
mod comparer;
mod items;
mod metric_check;
mod pairing;
mod ptx_lines;
mod renames;
mod rules;
mod scope;
mod similar_names;
mod snapshot;
mod tile_ir_diff;
mod tile_ir_text;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

pub(crate) use change::{ChangeStatus, SymbolChange};
pub(crate) use items::ComparedSymbol;
pub(crate) use ptx_lines::changed_ptx_lines;
pub(crate) use renames::{PairedBy, pair_built_functions};
pub(crate) use rules::{RegressionRule, RulePlace, RuleResult};
pub(crate) use scope::{DiffFilter, DiffScope};
pub(crate) use snapshot::CodeSnapshot;

use super::CodeUsage;
use crate::format::data::DigestScheme;
use crate::inspect::{self, CodeFile};
use crate::model::instances::{InstanceNames, TemplateParameters};
use crate::model::{CodeKind, Diagnostic, FunctionSymbol};
use crate::toolkit::ToolContext;
use comparer::CodeComparer;
use scope::FileContents;

/// The maximum bytes of SASS to disassemble only to count changed lines, about a minute's work.
const LINE_BUDGET: usize = 16 << 20;
/// Starting nvdisasm takes as long as disassembling this many bytes.
const NVDISASM_START_COST: usize = 80 << 10;

/// Demangling is slow, so of more functions than this only those that differ get labels.
const MAX_UNCHANGED_LABELS: usize = 5000;

pub(crate) struct CodeComparison {
    /// The old and the new file.
    pub files: [Arc<CodeFile>; 2],
    pub scope: DiffScope,
    /// All functions in the order of the new file, followed by the removed ones.
    pub functions: Vec<SymbolChange>,
    /// The variables that differ.
    pub variables: Vec<SymbolChange>,
    /// The functions of the forms that only the new file has, if the filter reads those. Each is
    /// paired with its old version for the nearest architecture, and only its metrics are compared.
    on_new_forms: Vec<SymbolChange>,
    scheme: DigestScheme,
    usage: CodeUsage,
}

impl CodeComparison {
    pub fn new(
        files: [Arc<CodeFile>; 2],
        filter: DiffFilter,
        context: ToolContext,
    ) -> Result<Self, Diagnostic> {
        Self::of_files(files, filter, CodeUsage::Scan, context)
    }

    fn of_files(
        files: [Arc<CodeFile>; 2],
        filter: DiffFilter,
        usage: CodeUsage,
        context: ToolContext,
    ) -> Result<Self, Diagnostic> {
        let contents = files
            .each_ref()
            .map(|file| FileContents::of(file, filter, context));
        let scope = DiffScope::between(contents.each_ref(), filter)?;
        let both = files.each_ref().map(|file| &**file);
        let sides = items::of_files(both, &scope, items::DigestPurpose::Shortcut, context)?;
        Self::of_items(files, scope, sides, DigestScheme::Current, usage, context)
    }

    pub fn of_snapshots(
        mut snapshots: [CodeSnapshot; 2],
        filter: DiffFilter,
        context: ToolContext,
    ) -> Result<Self, Diagnostic> {
        let scheme = CodeSnapshot::common_scheme(&snapshots)?;
        let scope = DiffScope::between(snapshots.each_ref().map(|side| &side.contents), filter)?;
        for (side, snapshot) in snapshots.iter_mut().enumerate() {
            snapshot
                .items
                .retain(|item| scope.is_read(side, item.form()));
        }
        let files = snapshots.each_ref().map(|side| Arc::clone(&side.file));
        let sides = snapshots.map(|side| side.items);
        Self::of_items(files, scope, sides, scheme, CodeUsage::Scan, context)
    }

    fn of_items(
        files: [Arc<CodeFile>; 2],
        scope: DiffScope,
        mut sides: [Vec<ComparedSymbol>; 2],
        scheme: DigestScheme,
        usage: CodeUsage,
        context: ToolContext,
    ) -> Result<Self, Diagnostic> {
        let on_new_forms = pair_new_forms(&sides, &scope);
        for (items, forms) in sides.iter_mut().zip(&scope.forms) {
            items.retain(|item| forms.contains(&item.form()));
        }
        let changes = pairing::pair(sides, &scope.new_forms, scope.has_members).into_iter();
        let (mut variables, functions): (Vec<_>, Vec<_>) =
            changes.partition(|change| change.item().is_variable);
        variables.retain(|change| change.status != ChangeStatus::Same);
        // A variable that is added, removed or resized changes the layout too.
        if variables.iter().any(|change| !change.item().is_layout()) {
            variables.retain(|change| !change.item().is_layout());
        }
        variables.retain(|it| !it.item().is_layout() || it.status == ChangeStatus::Changed);
        let mut comparison = Self {
            files,
            scope,
            functions,
            variables,
            on_new_forms,
            scheme,
            usage,
        };
        comparison.resolve_undecided(|kind| kind != CodeKind::Sass, context)?;
        comparison
            .merge_twins(|ptx, _| (ptx.status != ChangeStatus::Same).then_some(CodeKind::Ptx));
        comparison.resolve_undecided(|kind| kind == CodeKind::Sass, context)?;
        comparison.merge_twins(|_, sass| match sass.status {
            ChangeStatus::Same => Some(CodeKind::Ptx),
            _ => Some(CodeKind::Sass),
        });
        comparison.label_functions(Arc::clone(&comparison.files[1].template_parameters));
        Ok(comparison)
    }

    /// Gives the functions labels that tell instances apart, with these names for their parameters.
    pub fn label_functions(&mut self, parameters: Arc<TemplateParameters>) {
        let labels_all = self.functions.len() <= MAX_UNCHANGED_LABELS;
        let mut changes: Vec<_> = self.functions.iter_mut().collect();
        changes.retain(|change| labels_all || !change.is_unchanged());
        let readable = |change: &&mut SymbolChange| change.readable_name().into();
        let names: Vec<Arc<str>> = changes.par_iter().map(readable).collect();
        let instances = InstanceNames::new(names.iter().cloned()).with_parameters(parameters);
        for (change, readable) in changes.into_iter().zip(&names) {
            change.label = Some(instances.label(readable));
        }
    }

    /// Compares two linked cubins or PTX texts. Only `functions` are included, with their metrics.
    pub fn of_results(
        code: [Vec<u8>; 2],
        functions: [&[FunctionSymbol]; 2],
        context: ToolContext,
    ) -> Result<Self, Diagnostic> {
        let [old, new] = code
            .map(|bytes| inspect::open_bytes("the result".as_ref(), bytes.into()).map(Arc::new));
        let usage = CodeUsage::BuildResult;
        let mut comparison = Self::of_files([old?, new?], DiffFilter::default(), usage, context)?;
        let resources: [HashMap<_, _>; 2] =
            functions.map(|all| all.iter().map(|one| (&one.name, one.resources)).collect());
        comparison.functions.retain_mut(|change| {
            for (side, resources) in change.sides.iter_mut().zip(&resources) {
                *side = side.take().and_then(|mut item| {
                    item.resources = *resources.get(&item.name)?;
                    Some(item)
                });
            }
            if let Some(status) = ChangeStatus::of_presence(&change.sides) {
                (change.status, change.paired_by) = (status, None);
            }
            change.sides.iter().any(Option::is_some)
        });
        Ok(comparison)
    }

    /// Reads the code of the selected kinds of functions whose digests leave their status undecided.
    fn resolve_undecided(
        &mut self,
        is_selected: impl Fn(CodeKind) -> bool,
        context: ToolContext,
    ) -> Result<(), Diagnostic> {
        let comparer = self.comparer(false, context);
        let changes = self.functions.iter_mut();
        let open = changes.filter(|change| change.is_undecided && is_selected(change.item().kind));
        comparer.compare(open.collect())
    }

    /// Merges the PTX and SASS rows of each function. `keep` picks the row to keep, or `None` for both.
    fn merge_twins(&mut self, keep: impl Fn(&SymbolChange, &SymbolChange) -> Option<CodeKind>) {
        let key = |change: &SymbolChange| {
            let sides = change.map_sides(|item| (item.fatbin, item.key));
            (sides, change.item().arch)
        };
        let of_kind = |kind| {
            let changes = self.functions.iter().enumerate();
            changes.filter(move |(_, change)| change.item().kind == kind)
        };
        let ptx_rows = of_kind(CodeKind::Ptx).map(|(at, ptx)| (key(ptx), at));
        let ptx_rows: HashMap<_, _> = ptx_rows.collect();
        let twins: Vec<_> = of_kind(CodeKind::Sass)
            .filter_map(|(at, sass)| Some((*ptx_rows.get(&key(sass))?, at)))
            .collect();
        let mut is_kept = vec![true; self.functions.len()];
        for (ptx, sass) in twins {
            if let Some(kind) = keep(&self.functions[ptx], &self.functions[sass]) {
                self.functions[ptx].is_identical &= self.functions[sass].is_identical;
                is_kept[if kind == CodeKind::Ptx { sass } else { ptx }] = false;
            }
        }
        let mut is_kept = is_kept.into_iter();
        self.functions.retain(|_| is_kept.next() == Some(true));
    }

    /// Returns the indices of the functions whose code or metrics differ, worst first.
    pub fn worst_first(&self) -> Vec<usize> {
        let mut indices: Vec<_> = (0..self.functions.len()).collect();
        indices.retain(|&at| !self.functions[at].is_unchanged());
        indices.sort_by_cached_key(|&at| self.functions[at].rank());
        indices
    }

    /// Computes the line diffs and line counts of the changed functions among these indices.
    pub fn compute_diffs(
        &mut self,
        indices: &[usize],
        context: ToolContext,
    ) -> Result<(), Diagnostic> {
        let comparer = self.comparer(true, context);
        let mut chosen = pick(&mut self.functions, indices);
        chosen
            .retain(|change| change.status == ChangeStatus::Changed && !change.has_snapshot_side());
        comparer.compare(chosen)
    }

    /// Returns a copy of one change with its line diff, for callers that share the comparison.
    pub fn change_with_diff(
        &self,
        index: usize,
        context: ToolContext,
    ) -> Result<SymbolChange, Diagnostic> {
        let mut change = self.functions[index].clone();
        self.comparer(true, context).compare(vec![&mut change])?;
        Ok(change)
    }

    /// Counts the changed lines of each function, worst first, up to a budget unless `is_unbounded`.
    pub fn count_lines(
        &mut self,
        is_unbounded: bool,
        context: ToolContext,
    ) -> Result<(), Diagnostic> {
        let mut indices = self.worst_first();
        let mut spent = 0;
        let mut started = HashSet::new();
        indices.retain(|&at| {
            let change = &self.functions[at];
            if change.lines.is_some()
                || change.status == ChangeStatus::Same
                || change.has_snapshot_side()
            {
                return false;
            }
            for (side, item) in change.sides.iter().enumerate() {
                let Some(item) = item.as_ref().filter(|item| item.kind == CodeKind::Sass) else {
                    continue;
                };
                spent += item.size;
                if started.insert((side, item.entry)) {
                    spent += NVDISASM_START_COST;
                }
            }
            is_unbounded || spent <= LINE_BUDGET || change.item().kind != CodeKind::Sass
        });
        self.comparer(false, context)
            .compare(pick(&mut self.functions, &indices))
    }

    fn comparer<'a>(&self, keeps_diffs: bool, context: ToolContext<'a>) -> CodeComparer<'a> {
        CodeComparer {
            files: self.files.clone(),
            usage: self.usage,
            keeps_diffs,
            scheme: self.scheme,
            context,
        }
    }

    /// Counts the functions that were compared, or checked against a rule.
    pub fn checked_count(&self) -> usize {
        let on_new_forms = self.on_new_forms.iter();
        self.functions.len() + on_new_forms.filter(|it| it.sides[1].is_some()).count()
    }

    pub fn count(&self, status: ChangeStatus) -> usize {
        let changes = self.functions.iter();
        changes.filter(|change| change.status == status).count()
    }
}

fn pair_new_forms([old, new]: &[Vec<ComparedSymbol>; 2], scope: &DiffScope) -> Vec<SymbolChange> {
    let mut changes = Vec::new();
    for &form in scope.unshared[1].iter().filter(|&&it| scope.is_read(1, it)) {
        let nearest = scope.nearest_old_form(form);
        let sides = [(old, nearest), (new, Some(form))].map(|(items, form)| {
            let functions = items.iter().filter(|item| !item.is_variable);
            functions
                .filter(|item| Some(item.form()) == form)
                .cloned()
                .collect()
        });
        let new_forms = BTreeMap::from_iter(nearest.map(|old| (old, form)));
        for mut change in pairing::pair(sides, &new_forms, scope.has_members) {
            // A function that this form lacks counts as removed from it.
            if let [Some(old), None] = &mut change.sides {
                old.arch = form.1;
            }
            changes.push(change);
        }
    }
    // PTX with metrics has them from SASS, which has a row of its own.
    changes.retain(|it| it.item().kind == CodeKind::Sass || !it.item().has_machine_code());
    changes
}

fn pick<'a>(all: &'a mut [SymbolChange], indices: &[usize]) -> Vec<&'a mut SymbolChange> {
    let mut all: Vec<_> = all.iter_mut().map(Some).collect();
    indices.iter().filter_map(|&at| all[at].take()).collect()
}
