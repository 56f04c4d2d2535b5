//! Compiles the user's code with an edit that a rule has worked out, before that is given as advice.

use crate::{
    build::{Replay, Replayed, Snapshots},
    call::{Call, Completed, Phase, Tool},
    edit::{BreakToFix, Draft, Texts, advised},
    engine::InfraResult,
    results::{Break, Cause, CauseKind, Cell, Results, SourceEdit},
};
use std::collections::BTreeSet;

pub struct EditTrial<'r> {
    pub snapshots: &'r Snapshots,
    pub results: &'r Results,
    pub cell: &'r Cell,
    pub found: &'r Break,
    pub replay: &'r Replay<'r>,
}

impl EditTrial<'_> {
    /// `showing` is the call that shows the break, and `kind` that of its cause. An edit that matches nothing gives what
    /// that call gave.
    pub async fn run(&self, showing: &Completed, edit: &SourceEdit, kind: CauseKind) -> InfraResult<Replayed> {
        let snapshot = self.replay.config.snapshot;
        let compiles = self.compiles_behind(showing);
        let texts = self.edited_texts(&compiles, edit, kind);
        let mut completed = vec![];
        if !texts.is_empty() {
            let calls = compiles.iter().map(|original| trial_call(&original.call)).collect();
            completed = self.replay.run_edited(calls, &texts, &[]).await?;
        }
        let telling = completed.iter().find(|call| call.failed()).or(completed.first()).unwrap_or(showing);
        let mut replayed = Replayed::of_call(telling);
        snapshot.quote_edited_code(&mut replayed.diagnostics, &texts);
        Ok(replayed)
    }

    /// The call itself or, for a link, the compiles of the sources that use the missing symbol.
    fn compiles_behind<'c>(&'c self, showing: &'c Completed) -> Vec<&'c Completed> {
        if showing.call.phase() == Phase::Compile {
            return vec![showing];
        }
        let has_place = |file: &String| self.found.places.iter().any(|place| place.file == *file);
        self.replay.record.calls.iter().filter(|call| call.own_source.as_ref().is_some_and(has_place)).collect()
    }

    fn edited_texts(&self, compiles: &[&Completed], edit: &SourceEdit, kind: CauseKind) -> Texts {
        let config = &self.replay.config;
        let breaks: Vec<_> = self.cell.breaks.iter().filter(|other| other.symptom() == self.found.symptom()).collect();
        let reads = compiles.iter().flat_map(|call| call.outcome.reads.iter().flatten());
        let mut files_read: BTreeSet<String> = reads.filter_map(|path| config.snapshot.own(path)).collect();
        files_read.extend(breaks.iter().filter_map(|found| found.id.file.clone()));
        let to_fix = BreakToFix {
            draft: &Draft::new(self.snapshots),
            results: self.results,
            target: config.target,
            cell: self.cell,
            cause: &Cause::new(kind, ""),
            breaks,
            drop_old_archs: false,
            files_read: &files_read,
        };
        advised::texts_with(&to_fix, edit)
    }
}

fn trial_call(original: &Call) -> Call {
    let mut call = original.redirected();
    // An older C compiler lets a call of a function that does not exist pass.
    if call.tool == Tool::Cc {
        call.arguments.extend(["-Werror=implicit-function-declaration"]);
    }
    call
}
