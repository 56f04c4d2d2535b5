//! What GitHub Actions shows of a run: the step summary, and annotations on the user's files.

use super::{caveats, changes, findings, mark::Tone, markdown, text};
use crate::results::{Location, Results, Severity};

/// GitHub shows nothing of a summary that is larger than this.
const SUMMARY_BYTES: usize = 1 << 20;
const CUT_NOTICE: &str = "\nCut to fit GitHub's limit: `report.md` has the rest.\n";
/// GitHub shows this many errors for one step, and as many warnings and notices.
const MAX_ANNOTATIONS: usize = 10;
/// GitHub cuts messages at 4,096 UTF-16 units, and a character can take two.
const MAX_MESSAGE_CHARACTERS: usize = 2000;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The Markdown report without its diffs, cut to the size that GitHub accepts.
pub fn step_summary(results: &Results) -> String {
    let mut sections = markdown::sections(results, 0);
    // Short sections stay whole, and the long ones share the room that is left.
    let mut shortest_first: Vec<&mut String> = sections.iter_mut().collect();
    shortest_first.sort_by_key(|section| section.len());
    let section_count = shortest_first.len();
    // One byte of each section goes to the line feed that joins it to the next.
    let mut room = SUMMARY_BYTES - section_count;
    for (index, section) in shortest_first.into_iter().enumerate() {
        let share = room / (section_count - index);
        if section.len() > share {
            cut_after_a_line(section, share);
        }
        room -= section.len();
    }
    sections.join("\n")
}

/// Drops lines from the end until the section, with a notice that says so, fits in `max_bytes`.
fn cut_after_a_line(section: &mut String, max_bytes: usize) {
    let last_line_feed = section.as_bytes()[..max_bytes - CUT_NOTICE.len()].iter().rposition(|byte| *byte == b'\n');
    section.truncate(last_line_feed.map_or(0, |offset| offset + 1));
    section.push_str(CUT_NOTICE);
}

struct Annotation {
    tone: Tone,
    title: String,
    message: String,
    /// A file, as a path from the repository's root, and a line in it.
    place: Option<(String, u32)>,
}

impl Annotation {
    /// An annotation that points at no file.
    fn new(tone: Tone, title: &str, message: String) -> Self {
        Self { tone, title: format!("matrix: {title}"), message, place: None }
    }

    fn workflow_command(&self, level: &str) -> String {
        let place = match &self.place {
            Some((file, line)) => format!("file={},line={line},", escape_property(file)),
            None => String::new(),
        };
        format!("::{level} {place}title={}::{}\n", escape_property(&self.title), escape_data(&self.message))
    }
}

/// The workflow commands that create the annotations, one on each line.
pub fn annotations(results: &Results) -> String {
    let annotations = collect_annotations(results);
    let mut commands = String::new();
    for (tone, level) in [(Tone::Bad, "error"), (Tone::Warn, "warning"), (Tone::Muted, "notice")] {
        let at_level: Vec<_> = annotations.iter().filter(|annotation| annotation.tone == tone).collect();
        // If there are too many, the last one that GitHub shows is used to count the rest.
        let shown = if at_level.len() > MAX_ANNOTATIONS { MAX_ANNOTATIONS - 1 } else { at_level.len() };
        for annotation in &at_level[..shown] {
            commands += &annotation.workflow_command(level);
        }
        if shown < at_level.len() {
            let hidden = at_level.len() - shown;
            commands += &format!("::{level} title=matrix::And {hidden} more: see the step summary.\n");
        }
    }
    commands
}

/// All the annotations, most important first, as GitHub shows only the first few.
fn collect_annotations(results: &Results) -> Vec<Annotation> {
    let mut annotations = vec![];
    if caveats::incomplete(results) && results.run.shard.is_none() {
        annotations.push(Annotation::new(Tone::Warn, "incomplete run", caveats::caveats(results).join("\n")));
    }
    let mut at_further_places = vec![];
    for finding in findings::findings(results) {
        let mut of_finding = annotate_finding(results, &finding).into_iter();
        annotations.extend(of_finding.next());
        at_further_places.extend(of_finding);
    }
    for problem in findings::other_problems(results) {
        let message = format!("{}\n{}", problem.text, problem.scope);
        annotations.push(Annotation::new(muted_if_run_passes(results, problem.tone), &problem.label, message));
    }
    for group in changes::groups(&results.changes) {
        annotations.extend(annotate_change(results, &group));
    }
    annotations.extend(at_further_places);
    if results.outcome.exit_code != 0 && annotations.iter().all(|annotation| annotation.tone != Tone::Bad) {
        for reason in &results.outcome.reasons {
            annotations.push(Annotation::new(Tone::Bad, "the run fails", reason.clone()));
        }
    }
    annotations
}

/// An annotation for each of the finding's lines in the repository, or a single one if it has no such line.
fn annotate_finding(results: &Results, finding: &findings::Finding) -> Vec<Annotation> {
    let cause = finding.cause;
    let proven = if cause.proven { " (proven)" } else { "" };
    let fix = cause.fix.as_ref().map(|fix| format!("\nFix{proven}: {fix}")).unwrap_or_default();
    let message = format!("{}{fix}\n{}", cause.summary, finding.scope);
    let title = format!("{} ({})", finding.label, cause.kind);
    // A finding that the baseline had too is not this change's fault, so it marks none of the change's lines.
    if finding.known {
        return vec![Annotation::new(Tone::Muted, &title, message)];
    }

    let tone = muted_if_run_passes(results, finding.tone);
    let folder = results.run.source.as_ref().map_or("", |source| &source.folder);
    let places: Vec<_> = finding.lines.iter().filter_map(|line| in_repository(folder, line)).collect();
    if places.is_empty() {
        return vec![Annotation::new(tone, &title, message)];
    }
    places
        .into_iter()
        .map(|place| Annotation { place: Some(place), ..Annotation::new(tone, &title, message.clone()) })
        .collect()
}

/// An annotation for a change that affects the user's targets, if it is serious or fails the run.
fn annotate_change(results: &Results, group: &changes::Group) -> Option<Annotation> {
    let fails_run = results.run.gate.changes.contains(group.kind) && results.outcome.exit_code == 1;
    let is_important = group.severity == Severity::High || (fails_run && !group.minor());
    if !group.concerns_user() || !is_important {
        return None;
    }
    let tone = if fails_run { Tone::Bad } else { Tone::Warn };
    Some(Annotation::new(tone, &format!("{} changed", group.kind), format!("{}\n{}", group.summary, group.scope)))
}

/// Turns an error into a notice if the run passes, where an error would be a false alarm.
fn muted_if_run_passes(results: &Results, tone: Tone) -> Tone {
    if tone == Tone::Bad && results.outcome.exit_code == 0 { Tone::Muted } else { tone }
}

/// The path from the repository's root, and the line, of a location that is relative to `folder`.
/// `None` for a file of the toolchain, or one outside the repository.
fn in_repository(folder: &str, location: &Location) -> Option<(String, u32)> {
    if location.file.starts_with(['/', '$']) {
        return None;
    }
    let mut components = vec![];
    for component in folder.split('/').chain(location.file.split('/')) {
        match component {
            "" | "." => {}
            ".." => {
                components.pop()?;
            }
            _ => components.push(component),
        }
    }
    Some((components.join("/"), location.line.max(1)))
}

/// Escapes the message of a workflow command.
fn escape_data(text: &str) -> String {
    let text = text::cut(&text::clean(text), MAX_MESSAGE_CHARACTERS);
    text.replace("##[", "## [").replace('%', "%25").replace('\n', "%0A")
}

/// Escapes the value of a workflow command's property, such as `title`.
fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}

/// Makes text safe to print into a workflow's log, where the runner obeys `::` at the start of a line and `##[`
/// anywhere in it. The `::` within `std::vector` is harmless, and stays.
pub fn neutralise(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for line in text.split_inclusive(['\n', '\r']) {
        let body = line.trim_start_matches(is_invisible);
        let indent = &line[..line.len() - body.len()];
        match body.strip_prefix("::") {
            Some(rest) => safe.extend([indent, ": :", rest]),
            None => safe.push_str(line),
        }
    }
    safe.replace("##[", "## [")
}

fn is_invisible(character: char) -> bool {
    character.is_whitespace() || character.is_control() || character == BYTE_ORDER_MARK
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
