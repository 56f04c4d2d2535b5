//! Each break to the edits that are worth a try.

use super::{build_files, clash, code, draft::Draft, edit::Proposal, rewrites};
use crate::{
    explain::{
        breaks::{self, Break},
        symptom::Symptom,
    },
    results::{Cause, Cell, Location, Results, Status},
    spec::Target,
    toolchain::Toolkit,
};
use std::collections::{BTreeSet, HashSet};

/// One break of one cell.
pub struct Case<'a> {
    pub draft: &'a Draft<'a>,
    pub results: &'a Results,
    pub target: &'a Target,
    pub cell: &'a Cell,
    pub cause: &'a Cause,
    pub shown: &'a Break,
    refused: &'a HashSet<String>,
}

impl Case<'_> {
    /// The lines of the user's files that the compiler named.
    pub fn places(&self) -> BTreeSet<&Location> {
        self.shown.diagnostics.iter().filter_map(|diagnostic| diagnostic.user.as_ref()).collect()
    }

    /// The cells of its target that have a verdict on the code.
    pub fn siblings(&self) -> impl Iterator<Item = &Cell> {
        let cells = self.results.cells.iter().filter(|cell| cell.target == self.cell.target);
        cells.filter(|cell| cell.status.built() || cell.status == Status::Fail)
    }

    pub fn oldest_toolkit(&self) -> Toolkit {
        self.siblings().map(|cell| cell.toolkit).min().unwrap_or(self.cell.toolkit)
    }

    /// The first of `ways` that changes something and has not been dropped.
    pub fn first(&self, ways: impl IntoIterator<Item = Proposal>) -> Option<Proposal> {
        ways.into_iter().find(|way| !way.files().is_empty() && !self.refused.contains(&way.key))
    }

    fn proposals(&self) -> Vec<Proposal> {
        if let Some(proposal) = self.first(build_files::ways(self)).or_else(|| self.first(clash::rename(self))) {
            return vec![proposal];
        }
        let at = |place: &Location| {
            let ways = rewrites::ways(self, place)
                .into_iter()
                .chain(code::ways(self, place))
                .chain(clash::leave_out(self, place));
            Some(Proposal { places: vec![place.clone()], ..self.first(ways)? })
        };
        self.places().into_iter().filter_map(at).collect()
    }
}

/// For the oldest toolkit first. A failure that the matrix file expects is left alone.
pub fn all(draft: &Draft, results: &Results, refused: &HashSet<String>) -> Vec<Proposal> {
    let (mut all, mut seen) = (Vec::<Proposal>::new(), BTreeSet::<(_, _, Symptom, Vec<_>)>::new());
    for cell in results.cells.iter().filter(|cell| cell.status == Status::Fail && cell.expected.is_none()) {
        let Some(target) = draft.target(&cell.target) else { continue };
        for (shown, cause) in breaks::of(cell).iter().zip(cell.causes()) {
            let case = Case { draft, results, target, cell, cause, shown, refused };
            let places = case.places().into_iter().cloned().collect();
            if !seen.insert((&cell.target, cell.toolkit, shown.symptom.clone(), places)) {
                continue;
            }
            for proposal in case.proposals() {
                let proposal =
                    Proposal { cause: cause.summary.clone(), symptoms: vec![shown.symptom.clone()], ..proposal };
                match all.iter_mut().find(|known| known.key == proposal.key) {
                    Some(known) => known.absorb(proposal),
                    None => all.push(proposal),
                }
            }
        }
    }
    all
}
