//! `release-log.md`: what each CUDA release did to the user's code, with room for their own notes.

mod blocks;
mod entry;

use super::{
    caveats,
    markdown::syntax::{head, prose, row},
    text::count,
};
use crate::{results::Results, text::unique, toolchain::Toolkit};
use blocks::Document;
use entry::Entry;
use std::collections::BTreeMap;

const OPENING: &str = "# CUDA release log\n\nWritten by `matrix`. Add your own notes anywhere outside the \
                       `matrix:begin` and `matrix:end` comments: they are kept.\n";
/// The name of the block that holds the table. Each other block is named after its toolkit.
const TABLE: &str = "table";
/// What the section of a run's oldest toolkit says, as there is nothing to compare it with.
const BASELINE: &str = "The baseline.";
/// The most items in one row of the table. The release's section has them all.
const MAX_ROW_ITEMS: usize = 4;

/// Updates the log whose text is `previous`. The user's notes in it are kept, as are toolkits that this run lacks.
pub fn release_log(results: &Results, previous: Option<&str>) -> String {
    let previous = previous.filter(|text| !text.trim().is_empty()).unwrap_or(OPENING);
    let mut document = Document::parse(&previous.replace("\r\n", "\n"));

    let mut entries = entry::entries(results);
    // A run that starts at 13.0 knows nothing of what 13.0 did, so what an earlier run found stays.
    entries.retain(|entry| entry.before.is_some() || !has_comparison(&document, entry.toolkit));

    let mut lines = existing_table_lines(&document);
    lines.extend(entries.iter().map(|entry| (entry.toolkit, table_line(results, entry))));
    document.set(TABLE, &table(results, lines), |_| true);
    for entry in &entries {
        let is_later_toolkit = |name: &str| name.parse().is_ok_and(|other: Toolkit| other > entry.toolkit);
        document.set(&entry.toolkit.to_string(), &entry.section(), is_later_toolkit);
    }
    let text = document.to_string();
    if previous.contains("\r\n") { text.replace('\n', "\r\n") } else { text }
}

/// Whether the log already has a section that compares this toolkit with an older one.
fn has_comparison(document: &Document, toolkit: Toolkit) -> bool {
    document.body(&toolkit.to_string()).is_some_and(|section| !section.contains(BASELINE))
}

/// Each toolkit's line in the table block, as an earlier run wrote it.
fn existing_table_lines(document: &Document) -> BTreeMap<Toolkit, String> {
    let lines = document.body(TABLE).unwrap_or_default().lines();
    lines.filter_map(|line| Some((toolkit_of_line(line)?, format!("{line}\n")))).collect()
}

fn toolkit_of_line(line: &str) -> Option<Toolkit> {
    let first_word = line.strip_prefix(['|', '-'])?.split_whitespace().next()?;
    first_word.parse().ok()
}

/// The body of the table block: the run's caveats, the table, and the list of releases that changed nothing.
fn table(results: &Results, lines: BTreeMap<Toolkit, String>) -> String {
    let (rows, no_ops): (Vec<String>, Vec<String>) = lines.into_values().partition(|line| line.starts_with('|'));
    let caveats: String =
        caveats::caveats(results).iter().map(|caveat| format!("> **{}**\n\n", prose(caveat))).collect();
    let headings = head(["Toolkit", "Date", "What moved for me", "Action"]);
    format!("{caveats}{headings}{}\n{}", rows.concat(), no_ops.concat())
}

/// A release's row of the table or, if it changed nothing, its item in the list under the table.
fn table_line(results: &Results, entry: &Entry) -> String {
    let toolkit = entry.toolkit;
    let date = entry.date();
    if entry.items.is_empty() {
        return format!("- {toolkit} ({date}): {}.\n", no_op_verdict(results, entry));
    }
    let (shown, rest) = entry.items.split_at(entry.items.len().min(MAX_ROW_ITEMS));
    let mut moved: Vec<String> = shown.iter().map(|item| item.what.clone()).collect();
    if !rest.is_empty() {
        moved.push(format!("And {} more, below.", rest.len()));
    }
    let actions = unique(shown.iter().filter_map(|item| item.action.as_deref()));
    let actions = if actions.is_empty() { "None.".to_owned() } else { actions.join("<br>") };
    row([toolkit.to_string(), date, moved.join("<br>"), actions])
}

fn no_op_verdict(results: &Results, entry: &Entry) -> String {
    if entry.before.is_none() {
        "the baseline".to_owned()
    } else if caveats::incomplete(results) {
        "nothing moved in the cells that were built".to_owned()
    } else if entry.minor_changes == 0 {
        "no-op".to_owned()
    } else {
        format!("no-op, but for {}", count(entry.minor_changes, "minor change"))
    }
}

#[cfg(test)]
mod tests {
    use super::{super::sample::*, *};

    fn passing(toolkits: &[&str]) -> Results {
        of(toolkits.iter().map(|toolkit| cell(&format!("a/{toolkit}/gcc-13/sm_80"), "pass")).collect())
    }

    fn section<'a>(log: &'a str, toolkit: &str) -> &'a str {
        log.split(&format!("## CUDA {toolkit}\n")).nth(1).unwrap().split("<!--").next().unwrap()
    }

    #[test]
    fn only_a_release_that_moved_something_gets_a_row() {
        let log = release_log(&typical(), None);
        assert!(log.contains("| Toolkit | Date | What moved for me | Action |"));
        let row = |toolkit: &str| log.lines().find(|line| line.starts_with(&format!("| {toolkit} |")));
        assert!(
            row("13.0").unwrap().contains("`cub::Sum` was removed")
                && row("13.0").unwrap().contains("Use `cuda::std::plus<>`.")
        );
        assert!(row("13.2").unwrap().contains("6.0% slower") && !row("13.2").unwrap().contains("cub::Sum"), "{log}");
        assert!(
            row("13.5").is_none() && log.lines().any(|line| line.starts_with("- 13.5") && line.ends_with("no-op.")),
            "{log}"
        );
    }

    #[test]
    fn findings_go_under_their_questions() {
        let mut results = typical();
        let broken = results.cells.iter_mut().find(|cell| cell.id == "gbm/13.0/gcc-13/sm_80").unwrap();
        (broken.status, broken.cause) = (crate::results::Status::Fail, cause("api-changed", "`cudaMemAdvise` changed"));
        let log = release_log(&results, None);
        let order = [
            "compilation model",
            "sm_70 was removed",
            "template-stub",
            "memory model",
            "cudaMemAdvise",
            "math libraries",
            "CUB 2.8.2 → 3.0.1",
            "cub::Sum",
            "Python",
        ];
        assert!(order.map(|said| section(&log, "13.0").find(said).expect(said)).is_sorted(), "{log}");
    }

    #[test]
    fn what_is_not_known_says_so() {
        let mut results = passing(&["98.0", "99.0"]);
        results.cells[1].status = crate::results::Status::Unavailable;
        let log = release_log(&results, None);
        assert!(
            log.contains("| 99.0 | unknown | No verdict on 1 cell") && log.contains("**Python:** unknown."),
            "{log}"
        );
    }

    #[test]
    fn notes_survive_wherever_they_are_typed() {
        let first = release_log(&typical(), None);
        assert_eq!(release_log(&typical(), Some(&first)), first);
        let lines: Vec<&str> = first.lines().collect();
        for (place, end) in (0..=lines.len()).flat_map(|place| [(place, "\n"), (place, "\r\n")]) {
            let edited = [&lines[..place], &["My note."], &lines[place..]].concat().join(end);
            let next = release_log(&passing(&["13.0", "13.1", "13.5", "13.6"]), Some(&edited));
            let last = release_log(&passing(&["13.0", "13.1", "13.5", "13.6"]), Some(&next));
            assert_eq!((next.matches("My note.").count(), &last), (1, &next), "at line {place}");
            assert_eq!(next.matches(end).count(), next.matches('\n').count());
        }
    }

    #[test]
    fn toolkits_that_left_the_run_stay_in_order() {
        let first =
            release_log(&typical(), None).replace("<!-- matrix:end 13.0 -->\n", "<!-- matrix:end 13.0 -->\nOn 13.0.\n");
        let log = release_log(&passing(&["13.0", "13.1"]), Some(&first));
        let order =
            ["| 13.0 |", "| 13.2 |", "## CUDA 12.9", "## CUDA 13.0", "On 13.0.", "## CUDA 13.1", "## CUDA 13.2"];
        assert!(order.map(|said| log.find(said).expect(said)).is_sorted(), "{log}");
        assert!(section(&log, "13.0").contains("cub::Sum"));
    }

    #[test]
    fn damaged_markers_and_foreign_files_lose_nothing() {
        let first = release_log(&typical(), None);
        let damaged = first.replace("<!-- matrix:end 13.0 -->", "Mine, where the marker was.");
        for previous in [damaged.as_str(), "Mine, with no line end"] {
            let twice = release_log(&typical(), Some(&release_log(&typical(), Some(previous))));
            assert!(twice.contains("\nMine, ") || twice.starts_with("Mine, with no line end\n"), "{twice}");
        }
        let spoiled = release_log(&hostile(), None);
        assert!(spoiled.contains("&lt;script&gt;") && release_log(&hostile(), Some(&spoiled)) == spoiled, "{spoiled}");
    }
}
