//! The compatibility matrix: a row for each target and compiler, a column for each toolkit and arch.

use super::{caveats, mark::Mark, scope};
use crate::{
    results::{LeftOut, Results, Variant},
    toolchain::{Arch, Compiler, Toolkit},
};
use std::collections::{BTreeMap, BTreeSet};

/// If at least this many targets have a description, the grid is shown as a table of features.
const FEATURE_TABLE_TARGETS: usize = 8;

pub struct Grid<'a> {
    pub columns: Vec<(Toolkit, Arch)>,
    pub rows: Vec<Row<'a>>,
    /// In a feature table, each row is titled with its target's description.
    pub is_feature_table: bool,
    /// The compiler and variant, if all rows share them.
    pub only_compiler: Option<String>,
}

pub struct Row<'a> {
    pub target: &'a str,
    /// The description in a feature table; otherwise the target's name.
    pub title: &'a str,
    /// The compiler and the variant's values, as in `gcc-13, c++17`.
    pub compiler: String,
    /// One for each column; `None` where the matrix has no such cell.
    pub slots: Vec<Option<Slot<'a>>>,
}

/// One position in the grid: a cell that was built, was left out, or is missing from incomplete results.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub mark: Mark,
    /// The index in `Results::cells`, for a cell that was built.
    pub cell: Option<usize>,
    pub left_out: Option<&'a LeftOut>,
}

/// A row's target, compiler and variant.
type RowKey<'a> = (&'a str, Compiler, &'a Variant);
type SlotsByColumn<'a> = BTreeMap<(Toolkit, Arch), Slot<'a>>;

impl<'a> Grid<'a> {
    pub fn of(results: &'a Results) -> Self {
        let columns: BTreeSet<_> = results.cells.iter().map(|cell| (cell.toolkit, cell.arch)).collect();
        let is_feature_table = results.descriptions.len() >= FEATURE_TABLE_TARGETS;
        let missing = caveats::incomplete(results).then_some(Slot { mark: Mark::MISSING, cell: None, left_out: None });

        let mut rows = vec![];
        for ((target, compiler, variant), slots) in slots_by_row(results) {
            let title = match results.descriptions.get(target) {
                Some(description) if is_feature_table => description.as_str(),
                _ => target,
            };
            rows.push(Row {
                target,
                title,
                compiler: scope::compiler_and_variant(compiler, variant),
                slots: columns.iter().map(|column| slots.get(column).copied().or(missing)).collect(),
            });
        }
        rows.sort_by_cached_key(|row| row.title.to_lowercase());

        let first_compiler = rows.first().map(|row| row.compiler.clone());
        let only_compiler = first_compiler.filter(|first| rows.iter().all(|row| row.compiler == *first));
        Self { columns: columns.into_iter().collect(), rows, is_feature_table, only_compiler }
    }

    /// For example `Compatibility`, or `Features, with gcc-13`.
    pub fn title(&self) -> String {
        let title = if self.is_feature_table { "Features" } else { "Compatibility" };
        match &self.only_compiler {
            Some(compiler) => format!("{title}, with {compiler}"),
            None => title.to_owned(),
        }
    }

    /// The heading of the column that holds the rows' titles.
    pub fn subject(&self) -> &'static str {
        if self.is_feature_table { "Feature" } else { "Target" }
    }

    /// The marks in use, best first.
    pub fn legend(&self) -> Vec<Mark> {
        let marks: BTreeSet<Mark> =
            self.rows.iter().flat_map(|row| &row.slots).flatten().map(|slot| slot.mark).collect();
        marks.into_iter().rev().collect()
    }
}

fn slots_by_row(results: &Results) -> BTreeMap<RowKey<'_>, SlotsByColumn<'_>> {
    let mut rows: BTreeMap<RowKey, SlotsByColumn> = BTreeMap::new();
    for left_out in &results.left_out {
        let cell = &left_out.cell;
        let row = rows.entry((&left_out.target, cell.compiler, &cell.variant)).or_default();
        row.insert((cell.toolkit, cell.arch), Slot { mark: Mark::LEFT_OUT, cell: None, left_out: Some(left_out) });
    }
    for (index, cell) in results.cells.iter().enumerate() {
        let row = rows.entry((&cell.target, cell.compiler, &cell.variant)).or_default();
        row.insert((cell.toolkit, cell.arch), Slot { mark: Mark::of(cell), cell: Some(index), left_out: None });
    }
    // A row with nothing built in it would only be noise. The report's notes count the cells that were left out.
    rows.retain(|_, slots| slots.values().any(|slot| slot.cell.is_some()));
    rows
}

impl Row<'_> {
    /// The word of the mark in this column, or an empty string if the matrix has no such cell.
    pub fn word(&self, column: usize) -> &'static str {
        self.slots[column].map_or("", |slot| slot.mark.word)
    }
}
