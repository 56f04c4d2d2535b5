//! The cells' causes, gathered so that each break is told once.

use super::{breaks, listed, symptom::Symptom};
use crate::results::{Cause, Cell, Finding, Status};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// Worst first.
pub fn of(cells: &[Cell]) -> Vec<Finding> {
    let mut found: BTreeMap<_, (Finding, BTreeSet<_>)> = BTreeMap::new();
    for cell in cells.iter().filter(|cell| cell.cause.is_some()) {
        let order = [Status::Fail, Status::Warn, Status::Unsupported].iter().position(|status| *status == cell.status);
        let (breaks, symptoms) = (breaks::of(cell), Vec::from_iter(cell.diagnostics().iter().map(Symptom::read)));
        for (place, cause) in cell.causes().enumerate() {
            let key = (order, &cause.refusal, cause.refusal.is_none().then_some(&cause.summary));
            let (status, cause) = (cell.status.clone(), cause.clone());
            let new = || Finding { status, cause, places: vec![], units: vec![], cells: vec![] };
            let (finding, toolkits) = found.entry(key).or_insert_with(|| (new(), BTreeSet::new()));
            toolkits.insert(cell.toolkit);
            if finding.cells.last() != Some(&cell.id) {
                finding.cells.push(cell.id.clone());
            }
            let shows = |(_, symptom): &(_, &Symptom)| breaks.get(place).is_some_and(|it| it.symptom == **symptom);
            for (diagnostic, _) in cell.diagnostics().iter().zip(&symptoms).filter(shows) {
                finding.places.extend(diagnostic.user.clone());
                finding.units.extend(diagnostic.unit.clone());
            }
        }
    }
    let finish = |(mut finding, toolkits): (Finding, BTreeSet<_>)| {
        if let Some(refusal) = &finding.cause.refusal {
            let summary = refusal.summary(&finding.cause.kind, &listed(toolkits));
            finding.cause = Arc::new(Cause { summary, ..Cause::clone(&finding.cause) });
        }
        let (places, units) = (BTreeSet::from_iter(finding.places), BTreeSet::from_iter(finding.units));
        Finding { places: Vec::from_iter(places), units: Vec::from_iter(units), ..finding }
    };
    found.into_values().map(finish).collect()
}
