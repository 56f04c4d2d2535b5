//! The cells' causes, gathered so that each break is told once; and the deprecated names, which will break next.

use super::{breaks, causes, listed, symptom::Symptom};
use crate::results::{Cause, CauseKind, Cell, Deprecation, Finding, Status};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// Worst first.
pub fn of(cells: &[Cell]) -> Vec<Finding> {
    let mut found: BTreeMap<_, (Finding, BTreeSet<_>)> = BTreeMap::new();
    for cell in cells.iter().filter(|cell| cell.cause.is_some()) {
        let order = [Status::Fail, Status::Warn, Status::Unsupported].iter().position(|status| *status == cell.status);
        let breaks = breaks::of(cell);
        for (place, cause) in cell.causes().enumerate() {
            // One #include or one library mends all the names that it has.
            let shared = cause
                .subject
                .as_ref()
                .filter(|_| [CauseKind::IncludeMissing, CauseKind::LinkChanged].contains(&cause.kind));
            let told = cause.refusal.is_none().then_some(shared.unwrap_or(&cause.summary));
            let key = (order, cause.written_at.is_empty(), &cause.refusal, told);
            let (status, cause) = (cell.status.clone(), cause.clone());
            let new = || Finding { status, cause, places: vec![], units: vec![], cells: vec![] };
            let (finding, toolkits) = found.entry(key).or_insert_with(|| (new(), BTreeSet::new()));
            toolkits.insert(cell.toolkit);
            if finding.cells.last() != Some(&cell.id) {
                finding.cells.push(cell.id.clone());
            }
            let Some(shown) = breaks.get(place) else { continue };
            let warnings = cell.diagnostics().iter().filter(|it| !it.error && Symptom::read(it) == shown.symptom);
            for diagnostic in shown.diagnostics.iter().chain(warnings) {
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
        let places = finding.cause.written_at.iter().cloned().chain(places).collect();
        Finding { places, units: Vec::from_iter(units), ..finding }
    };
    found.into_values().map(finish).collect()
}

/// From the compilers' warnings, so that a use in a branch which is not compiled is none.
pub fn deprecations(cells: &[Cell]) -> Vec<Deprecation> {
    let mut found: BTreeMap<String, Deprecation> = BTreeMap::new();
    for (cell, build) in cells.iter().filter_map(|cell| Some((cell, cell.build.as_ref()?))) {
        let warnings = build.diagnostics.iter().chain(&build.deprecations).filter(|it| !it.error && it.user == it.at);
        for warning in warnings.filter(|it| it.message.contains("deprecated")) {
            let (Symptom::Deprecated(name), Some(place)) = (Symptom::read(warning), &warning.user) else { continue };
            if !name.contains(' ') {
                let new = || Deprecation { name: name.clone(), toolkit: cell.toolkit, advice: None, places: vec![] };
                let entry = found.entry(name.clone()).or_insert_with(new);
                (entry.toolkit, entry.advice) =
                    (entry.toolkit.min(cell.toolkit), entry.advice.take().or(causes::advice(warning)));
                if let Err(at) = entry.places.binary_search(place) {
                    entry.places.insert(at, place.clone());
                }
            }
        }
    }
    found.into_values().collect()
}
