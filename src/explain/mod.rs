//! Diagnostics to findings, neighbouring cells to changes, and the replays that prove them.
//!
//! [`interpret`] is a pure function of what the cells recorded. [`investigate`] needs the toolchains.

pub mod breaks;
mod causes;
pub mod changes;
mod declarations;
pub mod defaults;
mod disassemble;
mod experiments;
mod findings;
mod groups;
mod headers;
mod inquiry;
mod migrations;
mod names;
pub mod neighbours;
pub mod symptom;

use crate::{
    build::{Builds, Config, Replay, Snapshots},
    engine::{Attempt, Trouble},
    notice::Unit,
    results::{Cause, Cell, Gap, GapKind, Results},
    words::listed,
};
use futures::future::join_all;
use std::path::Path;

/// What experiments are made with.
pub struct Lab<'a> {
    pub snapshots: &'a Snapshots,
    pub builds: &'a Builds,
}

impl<'a> Lab<'a> {
    async fn config(&self, cell: &Cell) -> Attempt<Config<'a>> {
        let unknown = || Trouble::Failed(format!("the matrix file has no target `{}`", cell.target));
        self.builds
            .config(self.snapshots, self.snapshots.spec.target(&cell.target).ok_or_else(unknown)?, &cell.at())
            .await
    }

    async fn replay(&self, cell: &Cell) -> Attempt<Replay<'a>> {
        self.builds.replay(self.config(cell).await?, &cell.at()).await
    }

    /// Does all of `work` side by side, and shows how far it is.
    async fn all<T>(&self, what: &str, work: impl Iterator<Item = impl Future<Output = T>>) -> Vec<T> {
        let (work, done) = (Vec::from_iter(work), std::cell::Cell::new(0));
        let total = work.len() as u64;
        let show = || self.builds.toolchains.notify.progress(what, done.get(), total, Unit::Steps);
        show();
        let counted = async |one| {
            let result: T = Box::pin(one).await;
            done.update(|done| done + 1);
            show();
            result
        };
        join_all(work.into_iter().map(counted)).await
    }
}

/// Fills in the changes, a cause for each break that has none, and the findings.
pub fn interpret(results: &mut Results) {
    let groups = groups::of(results);
    let guesses = Vec::from_iter(groups.iter().map(|group| causes::first_guess(results, group)));
    groups::assign(results, &groups, &guesses, false);
    results.findings = findings::of(&results.cells);
    results.changes = changes::find(results);
    let unread = |cell: &Cell| {
        let names = &cell.observed().filter(|seen| !seen.unread.is_empty())?.unread;
        Some(Gap::new(GapKind::Inspection, cell, format!("part of {} could not be read", listed(names))))
    };
    results.gaps.extend(results.cells.iter().filter_map(unread));
}

/// Looks names up in the toolchains' headers, disassembles what differs, and with `experiment` replays calls.
/// `out` is the folder that holds the cells' `code`.
pub async fn investigate(results: &mut Results, lab: &Lab<'_>, out: &Path, experiment: bool) {
    results.changes.clear();
    results.gaps.clear();
    interpret(results);
    let groups = if experiment { groups::of(results) } else { vec![] };
    let seen: &Results = results;
    let (causes, (undone, gaps), listings) = futures::join!(
        lab.all("explaining breaks", groups.iter().map(|group| inquiry::cause(seen, group, lab))),
        async { if experiment { experiments::undo_changes(seen, lab).await } else { Default::default() } },
        disassemble::compare(seen, lab, out),
    );
    results.gaps.extend(gaps);
    if !experiment {
        results.gaps.insert(Gap { kind: GapKind::Proof, reason: "--no-explain was given".into(), cell: None });
    }
    let or_guess = |(group, cause): (&groups::Group, Attempt<Cause>)| {
        cause.unwrap_or_else(|trouble| {
            results.gaps.insert(Gap::new(GapKind::Proof, &results.cells[group.members[0].cell], &trouble));
            Cause {
                experiments: vec![format!("Could not rebuild it: {trouble}.")],
                ..causes::first_guess(results, group)
            }
        })
    };
    let causes = Vec::from_iter(groups.iter().zip(causes).map(or_guess));
    groups::assign(results, &groups, &causes, true);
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
