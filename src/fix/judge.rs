//! Whether edits stand, from the cells as they were built without and with them. Pure.

use super::{
    draft::Draft,
    edit::{Made, Proposal},
};
use crate::{
    explain::{breaks, symptom::Symptom},
    results::{Cell, Diagnostic, Results, RunStatus, Status},
    toolchain::Arch,
};
use std::collections::{BTreeMap, HashMap};

pub enum Verdict {
    Keep,
    /// These proposals are at fault, and why.
    Drop(BTreeMap<usize, String>),
    /// A cell no longer works, and nothing says which proposal is at fault.
    Harm(String),
}

fn errors(cell: &Cell) -> Vec<&Diagnostic> {
    let all = if cell.status == Status::Fail { cell.diagnostics() } else { &[] };
    all.chunk_by(|a, b| a.unit == b.unit).flat_map(breaks::independent).collect()
}

fn run_status(cell: &Cell) -> Option<&RunStatus> {
    cell.run.as_ref().map(|run| &run.status)
}

/// The matrix as it was built without a round's edits, and with them.
pub struct Trial<'a> {
    pub before: &'a Results,
    pub after: &'a Results,
    /// A cell that computes something else with them, and how, as a clause.
    pub moved: Option<String>,
}

pub fn verdict(draft: &Draft, proposals: &[Proposal], made: &Made, Trial { before, after, moved }: Trial) -> Verdict {
    let earlier: HashMap<_, _> = before.cells.iter().map(|cell| (&cell.id, cell)).collect();
    let (mut faults, mut harm) = (BTreeMap::new(), moved);
    for (cell, was) in after.cells.iter().filter_map(|cell| Some((cell, *earlier.get(&cell.id)?))) {
        let errors = errors(cell);
        let said = |error: &Diagnostic| format!("{} then says: {}", cell.at(), error.message);
        if was.status.built() && !cell.status.built() {
            let other = format!("{} is then `{}`", cell.at(), cell.status);
            harm.get_or_insert(errors.first().map_or(other, |error| said(error)));
        } else if run_status(was) == Some(&RunStatus::Ok) && run_status(cell) != Some(&RunStatus::Ok) {
            harm.get_or_insert(format!("the test of {} then no longer passes", cell.at()));
        }
        if let Some(lost) =
            was.observed().zip(cell.observed()).filter(|_| cell.status.built()).and_then(|(old, new)| {
                old.archs.iter().find(|arch| matches!(arch, Arch::Sm(..)) && !new.archs.contains(arch))
            })
        {
            harm.get_or_insert(format!("{} then no longer builds for {lost}", cell.at()));
        }
        for error in errors {
            let (Some(place), symptom) = (&error.user, Symptom::read(error)) else { continue };
            // The line may have had a second break all along.
            let had = |word: &str| draft.text(&place.file).is_some_and(|text| text.contains(word));
            let is_old = !was.status.built()
                && match &symptom {
                    Symptom::MissingName(name) => had(&name.name),
                    Symptom::MissingHeader(name) | Symptom::Deprecated(name) => had(name),
                    _ => was.diagnostics().iter().chain(was.hidden()).any(|old| Symptom::read(old) == symptom),
                };
            for (index, proposal) in
                proposals.iter().enumerate().filter(|(index, _)| made.lines[*index].contains(place))
            {
                if proposal.symptoms.contains(&symptom) {
                    faults.entry(index).or_insert_with(|| format!("{} still has the error", cell.at()));
                } else if !is_old {
                    faults.entry(index).or_insert_with(|| said(error));
                }
            }
        }
    }
    for (index, proposal) in proposals.iter().enumerate().filter(|(_, proposal)| proposal.places.is_empty()) {
        let shows = |it: &&Diagnostic| it.error && proposal.symptoms.contains(&Symptom::read(it));
        let count = |results: &Results, hidden: bool| {
            let all = results
                .cells
                .iter()
                .flat_map(|cell| cell.diagnostics().iter().chain(cell.hidden().iter().filter(|_| hidden)));
            all.filter(shows).count()
        };
        if count(after, false) >= count(before, true).max(1) {
            faults.entry(index).or_insert_with(|| "the error stays".to_owned());
        }
    }
    match harm {
        _ if !faults.is_empty() => Verdict::Drop(faults),
        Some(why) => Verdict::Harm(why),
        None => Verdict::Keep,
    }
}
