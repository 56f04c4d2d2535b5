//! What a run left out or could not do. Every report says this first.

use super::text::{list, sentence};
use crate::{
    results::{GapKind, Results},
    text::grouped,
};

const MAX_NAMED_SHARDS: usize = 32;
const MAX_NAMED_CELLS: usize = 3;

/// Whether some of the planned cells are missing from these results.
pub fn incomplete(results: &Results) -> bool {
    let run = &results.run;
    run.interrupted || !run.missing_shards.is_empty() || run.shard.is_some_and(|shard| shard.count > 1)
}

/// The limits of these results, which a reader must know before trusting the rest of the report.
pub fn caveats(results: &Results) -> Vec<String> {
    let run = &results.run;
    let mut caveats = vec![];
    if run.interrupted {
        caveats.push("The run was interrupted: cells that had not finished have no verdict.".to_owned());
    }
    if !run.missing_shards.is_empty() {
        let noun = if run.missing_shards.len() == 1 { "shard" } else { "shards" };
        let shards = list(&run.missing_shards, MAX_NAMED_SHARDS);
        caveats.push(format!("Missing {noun} {shards}: those cells have no verdict."));
    }
    if let Some(shard) = run.shard.filter(|shard| shard.count > 1) {
        caveats.push(format!("This is shard {} of {}: `matrix explain` merges them.", shard.index, shard.count));
    }
    if run.timing_only {
        caveats.push("These are timings alone: cells with nothing to run are not shown.".to_owned());
    }
    for ((kind, reason), cells) in grouped(results.gaps.iter().map(|gap| ((&gap.kind, &gap.reason), &gap.cell))) {
        let cells = list(cells.into_iter().flatten(), MAX_NAMED_CELLS);
        let in_cells = if cells.is_empty() { String::new() } else { format!(" ({cells})") };
        caveats.push(sentence(&format!("{}{in_cells}: {reason}", describe_gap(kind))));
    }
    // If nothing at all was timed, the performance section gives the reason instead.
    let something_was_timed = results.cells.iter().flat_map(|cell| &cell.run).any(|run| !run.benchmarks.is_empty());
    if something_was_timed {
        for (reason, cells) in grouped(results.uncompared.iter().map(|pair| (&pair.reason, &pair.to.id))) {
            caveats.push(format!("Times were not compared ({}): {reason}.", list(&cells, MAX_NAMED_CELLS)));
        }
    }
    caveats
}

fn describe_gap(kind: &GapKind) -> &str {
    match kind {
        GapKind::Proof => "Left unproven",
        GapKind::Disassembly => "Changed kernels were not disassembled, and may differ only in encoding",
        GapKind::Inspection => "Changes may have been missed",
        GapKind::Results => "Results were not compared",
        GapKind::Math => "The math functions were not compared",
        GapKind::Other(other) => other,
    }
}
