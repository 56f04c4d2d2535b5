//! What GitHub Actions shows of a run: the step summary, and annotations on the user's files.

use super::{answer, changes, findings, mark::Tone, markdown, text};
use crate::results::{Location, Results, Severity};

/// GitHub drops a larger summary whole.
const SUMMARY_BYTES: usize = 1 << 20;
/// For each of error, warning and notice, in one step.
const MOST_ANNOTATIONS: usize = 10;
/// GitHub cuts messages at 4,096 UTF-16 units, and a character can take two.
const MESSAGE_CHARACTERS: usize = 2000;

pub fn step_summary(results: &Results) -> String {
    const CUT: &str = "\nCut to fit GitHub's limit: `report.md` has the rest.\n";
    let mut sections = markdown::sections(results, 0);
    // Short sections stay whole, and the long ones share what room is left.
    let mut shortest_first: Vec<&mut String> = sections.iter_mut().collect();
    shortest_first.sort_by_key(|section| section.len());
    let mut room = SUMMARY_BYTES - shortest_first.len();
    for (left, section) in (1..=shortest_first.len()).rev().zip(shortest_first) {
        let share = room / left;
        if section.len() > share {
            let last_break = section.as_bytes()[..share - CUT.len()].iter().rposition(|byte| *byte == b'\n');
            section.truncate(last_break.map_or(0, |at| at + 1));
            section.push_str(CUT);
        }
        room -= section.len();
    }
    sections.join("\n")
}

struct Annotation {
    tone: Tone,
    title: String,
    message: String,
    /// From the repository's root.
    place: Option<(String, u32)>,
}

/// Workflow commands, one a line.
pub fn annotations(results: &Results) -> String {
    let all = gather(results);
    let mut out = String::new();
    for (tone, level) in [(Tone::Bad, "error"), (Tone::Warn, "warning"), (Tone::Muted, "notice")] {
        let wanted: Vec<_> = all.iter().filter(|annotation| annotation.tone == tone).collect();
        let shown = if wanted.len() > MOST_ANNOTATIONS { MOST_ANNOTATIONS - 1 } else { wanted.len() };
        for annotation in &wanted[..shown] {
            let place = annotation.place.as_ref().map(|(file, line)| format!("file={},line={line},", property(file)));
            let (title, message) = (property(&annotation.title), data(&annotation.message));
            out += &format!("::{level} {}title={title}::{message}\n", place.unwrap_or_default());
        }
        if shown < wanted.len() {
            out += &format!("::{level} title=matrix::And {} more: see the step summary.\n", wanted.len() - shown);
        }
    }
    out
}

fn gather(results: &Results) -> Vec<Annotation> {
    let folder = results.run.source.as_ref().map_or("", |source| &source.folder);
    // An error on a green run would cry wolf.
    let gated = |tone| if tone == Tone::Bad && results.outcome.exit_code == 0 { Tone::Muted } else { tone };
    let plain =
        |tone, title: &str, message| Annotation { tone, title: format!("matrix: {title}"), message, place: None };

    let (mut all, mut further) = (vec![], vec![]);
    if answer::incomplete(results) && results.run.shard.is_none() {
        all.push(plain(Tone::Warn, "incomplete run", answer::caveats(results).join("\n")));
    }
    for finding in findings::findings(results) {
        let cause = finding.cause;
        let fix = cause.fix.as_ref().map(|fix| format!("\nFix{}: {fix}", if cause.proven { " (proven)" } else { "" }));
        let message = format!("{}{}\n{}", cause.summary, fix.unwrap_or_default(), finding.scope);
        let title = format!("{} ({})", finding.label, cause.kind);
        // What the base branch had too is told once, and marks no line of the change.
        let mut places = finding.lines.iter().filter(|_| !finding.known).filter_map(|it| in_repository(folder, it));
        let tone = if finding.known { Tone::Muted } else { gated(finding.tone) };
        all.push(Annotation { place: places.next(), ..plain(tone, &title, message.clone()) });
        further.extend(places.map(|place| Annotation { place: Some(place), ..plain(tone, &title, message.clone()) }));
    }
    for trouble in findings::troubles(results) {
        all.push(plain(gated(trouble.tone), &trouble.label, format!("{}\n{}", trouble.text, trouble.scope)));
    }
    for group in changes::groups(&results.changes) {
        let gates = results.run.gate.changes.contains(group.kind) && results.outcome.exit_code == 1;
        if group.concerns_user() && (group.severity == Severity::High || gates && !group.minor()) {
            let message = format!("{}\n{}", group.summary, group.scope);
            all.push(plain(if gates { Tone::Bad } else { Tone::Warn }, &format!("{} changed", group.kind), message));
        }
    }
    all.extend(further);
    if results.outcome.exit_code != 0 && all.iter().all(|annotation| annotation.tone != Tone::Bad) {
        all.extend(results.outcome.reasons.iter().map(|reason| plain(Tone::Bad, "the run fails", reason.clone())));
    }
    all
}

/// `None` for a file of the toolchain, or one outside the repository.
fn in_repository(folder: &str, location: &Location) -> Option<(String, u32)> {
    if location.file.starts_with(['/', '$']) {
        return None;
    }
    let mut parts = vec![];
    for part in folder.split('/').chain(location.file.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some((parts.join("/"), location.line.max(1)))
}

fn data(text: &str) -> String {
    text::cut(&text::clean(text), MESSAGE_CHARACTERS).replace("##[", "## [").replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

/// Makes text safe to print into a workflow's log, where the runner obeys `::` at the start of a line and `##[`
/// anywhere in it. The `::` within `std::vector` is harmless, and stays.
pub fn neutralise(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for line in text.split_inclusive(['\n', '\r']) {
        let body = line.trim_start_matches(|it: char| it.is_whitespace() || it.is_control() || it == '\u{feff}');
        match body.strip_prefix("::") {
            Some(rest) => out.extend([&line[..line.len() - body.len()], ": :", rest]),
            None => out.push_str(line),
        }
    }
    out.replace("##[", "## [")
}

#[cfg(test)]
mod tests {
    use super::{super::sample::*, *};

    #[test]
    fn an_annotation_points_into_the_repository() {
        let text = annotations(&typical());
        assert!(
            text.starts_with("::error file=kernels/var.cu,line=41,title=matrix%3A fail (api-removed)::`cub::Sum`"),
            "{text}"
        );
        let place = |folder, file: &str| in_repository(folder, &Location { file: file.into(), line: 1 }).map(|it| it.0);
        assert_eq!(place("", "./a/../b.cu").as_deref(), Some("b.cu"));
        assert_eq!(
            [place("a", "../../b.cu"), place("a", "$CUDA_HOME/b.h"), place("a", "/usr/b.h")],
            [None, None, None]
        );
    }

    #[test]
    fn a_flood_stays_within_the_limits() {
        let mut results = of((0..3000).map(|it| cell(&format!("t{it}/13.0/gcc-13/sm_80"), "fail")).collect());
        for (place, cell) in results.cells.iter_mut().enumerate() {
            cell.cause = cause(
                "unknown",
                &format!("{place} 100%\n::error::{}", "é".repeat(if place == 0 { 5000 } else { 200 })),
            );
        }
        let results = judged(results);
        let text = annotations(&results);
        assert_eq!(text.lines().count(), 10);
        assert!(text.lines().all(|line| line.starts_with("::error title=") && line.chars().count() < 4096));
        assert!(text.contains("100%25%0A::error") && text.contains("And 2991 more"));

        let summary = step_summary(&results);
        assert!((SUMMARY_BYTES - 2000..=SUMMARY_BYTES).contains(&summary.len()), "{}", summary.len());
        assert!(
            summary.starts_with("# Does it work") && summary.contains("| t2999 |") && summary.contains("Cut to fit")
        );
    }

    #[test]
    fn echoed_text_is_no_command() {
        let text = "  ::error::x\r::add-mask::y\nstd::vector ###[group]\n:::a";
        assert_eq!(neutralise(text), "  : :error::x\r: :add-mask::y\nstd::vector ### [group]\n: ::a");
    }
}
