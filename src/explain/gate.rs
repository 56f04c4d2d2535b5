//! Whether results fail a run. Pure.

use crate::results::{Cell, Change, ChangeKind, Gate, Outcome, Results, RunStatus, Severity, Status};
use std::collections::{BTreeMap, HashMap, HashSet};

pub mod exit {
    pub const DONE: u8 = 0;
    pub const GATED: u8 = 1;
    pub const BAD_INPUT: u8 = 2;
    pub const INCOMPLETE: u8 = 3;
    pub const INTERRUPTED: u8 = 130;
}

/// What is wrong with a cell, in the words of its status.
fn trouble(cell: &Cell) -> Option<String> {
    let run = cell
        .run
        .as_ref()
        .map(|run| &run.status)
        .filter(|status| matches!(status, RunStatus::WrongAnswer | RunStatus::Crashed));
    run.map(RunStatus::to_string).or((cell.status != Status::Pass).then(|| cell.status.to_string()))
}

fn gates(gate: &Gate, trouble: &str) -> bool {
    match trouble {
        "fail" => gate.failures,
        "warn" => gate.warnings,
        "unsupported" => gate.unsupported,
        other => ["mismatch", "wrong-answer", "crashed"].contains(&other),
    }
}

/// With a baseline, only what is new since then fails the run.
pub fn judge(results: &Results, baseline: Option<&Results>) -> Outcome {
    let gate = &results.run.gate;
    let before: HashMap<&str, &Cell> =
        baseline.iter().flat_map(|known| &known.cells).map(|cell| (cell.id.as_str(), cell)).collect();
    let first_error = |cell: &Cell| cell.diagnostics().first().map(super::symptom::Symptom::read);
    let is_old = |cell: &Cell| {
        before.get(cell.id.as_str()).is_some_and(|old| {
            trouble(old) == trouble(cell) && (old.build.is_none() || first_error(old) == first_error(cell))
        })
    };
    // By the exit code that each sentence calls for.
    let mut found: BTreeMap<(u8, String), Vec<&str>> = BTreeMap::new();
    for cell in &results.cells {
        let mut add = |code, what: String| found.entry((code, what)).or_default().push(&cell.id);
        let code = |gated| if gated { exit::GATED } else { exit::DONE };
        match (trouble(cell), &cell.expected) {
            (Some(what), _) if what == "error" => add(exit::INCOMPLETE, "had an error, and so no verdict".into()),
            (Some(what), _) if what == "unavailable" => add(exit::INCOMPLETE, "could not be had".into()),
            (Some(what), None) if gates(gate, &what) && is_old(cell) => {
                add(exit::DONE, format!("had status `{what}` in the baseline too"))
            }
            (Some(what), None) if gates(gate, &what) => add(exit::GATED, format!("had status `{what}`")),
            (what, Some(why)) if what.as_deref().is_none_or(|what| what == "warn" && !gate.warnings) => {
                add(
                    code(gate.unexpected_pass && !is_old(cell)),
                    format!("passed unexpectedly (expected to fail: {why})"),
                );
            }
            _ => {}
        }
        match cell.run.as_ref().filter(|_| cell.status.built()) {
            Some(run) if run.trouble => add(exit::INCOMPLETE, "could not be run".into()),
            Some(run) if run.load_failed => {
                add(code(gate.not_run), "could not load on the GPU that it was built for".into())
            }
            Some(run) if run.status == RunStatus::NotRun && gate.not_run && results.run.shard.is_none() => {
                add(exit::GATED, "had no GPU to run on".into())
            }
            _ => {}
        }
    }
    for pair in results.uncompared.iter().filter(|_| gate.changes.contains(&ChangeKind::Timing)) {
        let what = format!("had no timing comparison, as {}", pair.reason);
        found.entry((exit::INCOMPLETE, what)).or_default().push(&pair.to.id);
    }
    let sentence = |((code, what), cells): ((u8, String), Vec<&str>)| match cells[..] {
        [only] => (code, format!("{only} {what}.")),
        _ => (code, format!("{} cells {what}, first {}.", cells.len(), cells[0])),
    };
    let mut sentences: Vec<(u8, String)> = found.into_iter().map(sentence).collect();

    let identity = |change: &'_ Change| {
        (change.from.id.clone(), change.to.id.clone(), change.kind.clone(), change.subject.clone())
    };
    let known: HashSet<_> = baseline.iter().flat_map(|known| &known.changes).map(identity).collect();
    // A benchmark that got faster is a change, but no regression.
    let gated = |change: &&Change| {
        gate.changes.contains(&change.kind) && (change.kind != ChangeKind::Timing || change.severity == Severity::High)
    };
    let mut said = HashSet::new();
    for change in results
        .changes
        .iter()
        .filter(gated)
        .filter(|change| !known.contains(&identity(change)) && said.insert(&change.summary))
    {
        sentences.push((exit::GATED, format!("`{}` changes are gated: {}", change.kind, change.summary)));
    }
    match &results.run.missing_shards[..] {
        [] => {}
        [one] => sentences.push((exit::INCOMPLETE, format!("Shard {one} is missing."))),
        many => sentences.push((exit::INCOMPLETE, format!("Shards {} are missing.", super::listed(many)))),
    }
    let whole = results.run.shard.is_none() && results.run.missing_shards.is_empty() && !results.run.interrupted;
    if whole && !results.cells.is_empty() && results.cells.iter().all(|cell| cell.status == Status::Unsupported) {
        sentences.push((exit::BAD_INPUT, "Nothing in this matrix can be built: every cell is unsupported.".into()));
    }
    if results.run.interrupted {
        sentences.push((exit::INTERRUPTED, "The run was interrupted; the next one takes up where it stopped.".into()));
    }
    let precedence = [exit::INTERRUPTED, exit::BAD_INPUT, exit::GATED, exit::INCOMPLETE];
    let exit_code =
        precedence.into_iter().find(|code| sentences.iter().any(|(own, _)| own == code)).unwrap_or(exit::DONE);
    let texts = |failing: bool| {
        sentences.iter().filter(|(code, _)| (*code != exit::DONE) == failing).map(|(_, text)| text.clone()).collect()
    };
    Outcome { exit_code, reasons: texts(true), notes: texts(false) }
}
