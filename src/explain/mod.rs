//! Diagnostics to causes, neighbouring cells to changes, and the experiments that prove them.
//!
//! [`interpret`] is a pure function of what the cells recorded. [`investigate`] needs the toolchains.

mod causes;
pub mod changes;
mod declarations;
pub mod defaults;
mod disassemble;
mod experiments;
pub mod gate;
mod headers;
mod inquiry;
mod migrations;
mod names;
pub mod neighbours;
mod symptom;

use crate::{
    build::Builder,
    results::{Cause, Gap, GapKind, Results},
    words::listed,
};
use futures::future::join_all;
use std::path::Path;

/// Fills in the changes, a cause for each cell that has none, and the findings.
pub fn interpret(results: &mut Results) {
    for group in causes::groups(results) {
        let cause = causes::first_guess(results, &group);
        group.assign(results, &cause, false);
    }
    results.findings = causes::findings(&results.cells);
    results.changes = changes::find(results);
}

/// Looks names up in the toolchains' headers, disassembles what differs, and runs the experiments.
/// `out` is the folder that holds the cells' `code`.
pub async fn investigate(results: &mut Results, builder: &Builder, out: &Path) {
    results.changes.clear();
    results.gaps.clear();
    interpret(results);
    let groups = causes::groups(results);
    let seen: &Results = results;
    let (causes, (undone, gaps), listings) = futures::join!(
        join_all(groups.iter().map(|group| inquiry::cause(seen, group, builder))),
        experiments::undo_changes(seen, builder),
        disassemble::compare(seen, builder, out),
    );
    results.gaps.extend(gaps);
    for (group, cause) in groups.iter().zip(causes) {
        let cause = cause.unwrap_or_else(|trouble| {
            results.gaps.insert(Gap::new(GapKind::Proof, group.bad(results), &trouble));
            Cause {
                experiments: vec![format!("Could not rebuild it: {trouble}.")],
                ..causes::first_guess(results, group)
            }
        });
        group.assign(results, &cause, true);
    }
    listings.apply(results);
    for (index, flag) in undone {
        let change = &mut results.changes[index];
        change.summary = format!("{}; rebuilt with {flag}, it is as before.", change.summary.trim_end_matches('.'));
        change.undone_by = Some(flag);
    }
    interpret(results);
}

#[cfg(test)]
pub mod tests;
