//! A cell's diagnostics to its breaks.

use super::symptom::Symptom;
use crate::results::{Cell, Diagnostic, Status};

#[derive(Clone)]
pub struct Break {
    pub symptom: Symptom,
    /// Those raised where it first shows, the telling one first. Empty if the build printed none.
    pub diagnostics: Vec<Diagnostic>,
}

/// For a failed cell, the first break of each call that failed; for one that warned, its first warning.
pub fn of(cell: &Cell) -> Vec<Break> {
    if !matches!(cell.status, Status::Fail | Status::Warn) {
        return vec![];
    } else if cell.diagnostics().is_empty() {
        let last = cell.build.iter().flat_map(|build| build.log_excerpt.lines()).rfind(|line| !line.trim().is_empty());
        let symptom = Symptom::Other(last.unwrap_or("the command failed and printed nothing").to_owned());
        return vec![Break { symptom, diagnostics: vec![] }];
    }
    let mut breaks: Vec<Break> = vec![];
    for unit in cell.diagnostics().chunk_by(|a, b| a.unit == b.unit || cell.status == Status::Warn) {
        let (symptom, first) = Symptom::of(unit);
        if !breaks.iter().any(|known| known.symptom == symptom) {
            let there = unit.iter().filter(|it| *it != first && it.at == first.at && it.error == first.error);
            breaks.push(Break { symptom, diagnostics: [first].into_iter().chain(there).cloned().collect() });
        }
    }
    breaks
}
