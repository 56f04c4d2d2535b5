//! What one release did to the user's code.

use crate::{
    explain::neighbours::{self, Pair},
    report::{
        changes, mark,
        markdown::syntax::{code, prose},
        scope::{Lane, Scope},
        standing::{Standing, standings},
        text::{count, list, sentence},
    },
    results::{Cell, ChangeKind, GapKind, Results, Run, Severity, Status},
    text::grouped,
    toolchain::{Toolkit, published},
};
use regex::Regex;
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::LazyLock,
};

/// The headings under which a release's section sorts its items. A fourth heading, Python, has only published facts.
#[derive(Clone, Copy, PartialEq)]
enum Question {
    Compilation,
    Memory,
    Libraries,
}

/// One thing that a release did. `what` and `action` are Markdown.
pub struct Item {
    question: Question,
    pub what: String,
    /// What the user should do about it.
    pub action: Option<String>,
    /// The cells that it affects, in words.
    scope: String,
}

pub struct Entry<'a> {
    results: &'a Results,
    pub toolkit: Toolkit,
    /// The toolkit that it is compared with, or `None` for the oldest toolkit of the run.
    pub before: Option<Toolkit>,
    /// What the release did, worst first. It is empty if the release changed nothing that matters.
    pub items: Vec<Item>,
    /// How many changes were too small to get an item.
    pub minor_changes: usize,
}

/// A target's name, and the reason for which one of its cells fails or warns.
type TargetProblem<'a> = (&'a str, &'a str);

/// An entry for each toolkit of the run, oldest first.
pub fn entries(results: &Results) -> Vec<Entry<'_>> {
    let standings = standings(results);
    let mut entries: Vec<Entry> = vec![];
    // A problem is reported only for the oldest toolkit that has it.
    let mut known_problems: HashSet<TargetProblem> = HashSet::new();
    for (&toolkit, standing) in &standings {
        let before = entries.last().map(|entry| entry.toolkit);
        let mut entry = Entry { results, toolkit, before, items: vec![], minor_changes: 0 };
        if let Some(before) = before {
            entry.add_cells(standing, &standings[&before], &known_problems);
            entry.add_changes();
        }
        let warned = standing.working.iter().filter(|cell| cell.status == Status::Warn);
        known_problems.extend(warned.chain(&standing.failing).map(|cell| (cell.target.as_str(), mark::why(cell))));
        entries.push(entry);
    }
    entries
}

impl Entry<'_> {
    /// Adds the items for cells that do worse or better than with the toolkit before.
    fn add_cells<'a>(&mut self, now: &Standing<'a>, before: &Standing<'a>, known_problems: &HashSet<TargetProblem>) {
        let excluded_before: HashSet<_> =
            before.lost.iter().chain(&before.dropped).map(|cell| Lane::of(cell)).collect();
        let broken_before: HashSet<_> = before.lost.iter().chain(&before.failing).map(|cell| Lane::of(cell)).collect();
        let is_newly_excluded = |cell: &Cell| !excluded_before.contains(&Lane::of(cell));
        let has_new_problem = |cell: &Cell| !known_problems.contains(&(cell.target.as_str(), mark::why(cell)));

        self.add_by_reason("Breaks", &now.lost, is_newly_excluded);
        self.add_by_reason("Drops", &now.dropped, is_newly_excluded);
        self.add_by_reason("Fails in", &now.failing, |cell| {
            has_new_problem(cell) && !broken_before.contains(&Lane::of(cell))
        });
        self.add_by_reason("Warns in", &now.working, |cell| cell.status == Status::Warn && has_new_problem(cell));
        self.add_by_reason("No verdict on", &now.undecided, |_| true);
        if now.working.is_empty() {
            self.add_by_reason("Refuses", &now.refused, |_| true);
        }

        let fixed: Vec<_> =
            now.working.iter().copied().filter(|cell| broken_before.contains(&Lane::of(cell))).collect();
        if !fixed.is_empty() {
            self.items.push(Item {
                question: Question::Compilation,
                what: format!("Fixes {} that failed before.", count(fixed.len(), "cell")),
                action: None,
                scope: Scope::of(&fixed).describe(),
            });
        }
    }

    /// Groups the `wanted` cells by their reason, and adds an item that starts with `verb` for each group.
    fn add_by_reason(&mut self, verb: &str, cells: &[&Cell], wanted: impl Fn(&Cell) -> bool) {
        for (reason, cells) in grouped(cells.iter().filter(|cell| wanted(cell)).map(|cell| (mark::why(cell), *cell))) {
            let first = cells[0];
            let action = match first.cause.as_ref().and_then(|cause| cause.fix.as_deref()) {
                Some(fix) => fix,
                None if mark::undecided(first) => "Run it again",
                None => "See the run's report",
            };
            self.items.push(Item {
                question: guess_question(reason).or(guess_question(&first.target)).unwrap_or(Question::Compilation),
                what: format!("{verb} {}: {}", count(cells.len(), "cell"), prose(&sentence(reason))),
                action: Some(prose(&sentence(action))),
                scope: Scope::of(&cells).describe(),
            });
        }
    }

    /// Adds the items for changes in cells that build with both toolkits.
    fn add_changes(&mut self) {
        let groups = changes::groups(changes::arriving_with(self.results, self.toolkit));
        for group in groups.into_iter().filter(changes::Group::concerns_user) {
            if group.minor() && *group.kind != ChangeKind::Timing {
                self.minor_changes += 1;
                continue;
            }
            self.items.push(Item {
                question: question_for_change(&group),
                what: prose(&sentence(&group.summary)),
                action: action_for_change(&group),
                scope: group.scope,
            });
        }
    }

    pub fn date(&self) -> String {
        published::release_date(self.toolkit).map_or("unknown".to_owned(), |date| date.value)
    }

    /// The release's own section of the log, in Markdown.
    pub fn section(&self) -> String {
        let date = match published::release_date(self.toolkit) {
            Some(date) => format!("{} (source: {})", date.value, prose(&date.source)),
            None => "unknown".to_owned(),
        };
        let comparison = match self.before {
            Some(before) => format!("Compared with {before}."),
            None => super::BASELINE.to_owned(),
        };
        let mut section = format!("## CUDA {}\n\nRelease date: {date}. {comparison}\n\n", self.toolkit);
        let questions = [
            ("Did the compilation model change?", Question::Compilation),
            ("Did the memory model move?", Question::Memory),
            ("What happened to the math libraries?", Question::Libraries),
        ];
        for (heading, question) in questions {
            let lines = self.lines_under(question);
            if !lines.is_empty() {
                section += &format!("- **{heading}**\n");
                section.extend(lines.iter().map(|line| format!("  - {line}\n")));
            } else if self.before.is_some() {
                section += &format!("- **{heading}** Nothing that your targets showed.\n");
            }
        }
        section + &format!("- **Python:** {}\n", self.python_packages())
    }

    fn lines_under(&self, question: Question) -> Vec<String> {
        let items = self.items.iter().filter(|item| item.question == question);
        let mut lines: Vec<String> = items.map(|item| format!("{} ({})", item.what, prose(&item.scope))).collect();
        if question == Question::Compilation && self.minor_changes > 0 {
            lines.push(format!("{}: see the run's report.", count(self.minor_changes, "minor change")));
        }
        if question == Question::Libraries {
            lines.insert(0, self.describe_libraries());
            lines.extend(self.unchanged_results());
        }
        lines
    }

    /// A sentence that names the targets whose results were compared with the toolkit before, and did not change.
    fn unchanged_results(&self) -> Option<String> {
        let mut targets = BTreeSet::new();
        for Pair { from, to } in neighbours::pairs(&self.results.cells, |cell| run_with_outputs(cell).is_some()) {
            let on_same_gpu = run_with_outputs(from).map(|run| &run.gpu) == run_with_outputs(to).map(|run| &run.gpu);
            if to.toolkit == self.toolkit && from.toolkit != to.toolkit && on_same_gpu {
                targets.insert(&to.target);
            }
        }
        for change in changes::arriving_with(self.results, self.toolkit) {
            if change.kind == ChangeKind::Results {
                targets.retain(|target| Some(*target) != change.target.as_ref());
            }
        }
        targets.retain(|target| !self.has_results_gap(target));
        if targets.is_empty() {
            return None;
        }
        Some(format!("The results of {} did not move.", prose(&list(targets, usize::MAX))))
    }

    /// Whether the results of some cell of this target could not be compared.
    fn has_results_gap(&self, target: &str) -> bool {
        let id_prefix = format!("{target}/");
        let mut gaps = self.results.gaps.iter();
        gaps.any(|gap| gap.kind == GapKind::Results && gap.cell.as_ref().is_some_and(|id| id.starts_with(&id_prefix)))
    }

    /// The version of each of a toolkit's libraries, by name.
    fn library_versions(&self, toolkit: Option<Toolkit>) -> BTreeMap<&String, &String> {
        let toolchains = self.results.toolchains.values().filter(|toolchain| Some(toolchain.toolkit) == toolkit);
        toolchains.flat_map(|toolchain| &toolchain.fingerprint.libraries).collect()
    }

    fn describe_libraries(&self) -> String {
        let old_versions = self.library_versions(self.before);
        let new_versions = self.library_versions(Some(self.toolkit));
        if new_versions.is_empty() {
            return "Versions: unknown.".to_owned();
        }
        let libraries = new_versions.iter().map(|(name, version)| match old_versions.get(name) {
            Some(old) if old != version => prose(&format!("{name} {old} → {version}")),
            _ => prose(&format!("{name} {version}")),
        });
        format!("Versions, read from the toolkit: {}.", list(libraries, usize::MAX))
    }

    fn python_packages(&self) -> String {
        let Some(packages) = published::python_packages(self.toolkit) else { return "unknown.".to_owned() };
        let versions = packages.value.iter().map(|(name, version)| match version {
            Some(version) => format!("{name} {version}"),
            None => format!("no {name}"),
        });
        prose(&format!("{} (source: {}).", list(versions, usize::MAX), packages.source))
    }
}

/// The cell's run, if it recorded outputs to compare.
fn run_with_outputs(cell: &Cell) -> Option<&Run> {
    cell.run.as_deref().filter(|run| run.outputs.is_some())
}

fn question_for_change(group: &changes::Group) -> Question {
    match group.kind {
        ChangeKind::Timing => {
            let mut texts = group.targets.iter().copied().chain([group.summary.as_str()]);
            texts.find_map(guess_question).unwrap_or(Question::Libraries)
        }
        ChangeKind::Math | ChangeKind::Results => Question::Libraries,
        // A kernel's shared memory, or its name, says nothing of the memory model, so `Memory` is never the answer.
        _ if guess_question(&group.summary) == Some(Question::Libraries) => Question::Libraries,
        _ => Question::Compilation,
    }
}

fn action_for_change(group: &changes::Group) -> Option<String> {
    if let Some(flag) = group.undone_by {
        Some(format!("{} restores the old behaviour.", code(flag)))
    } else if group.severity != Severity::High {
        None
    } else if *group.kind == ChangeKind::Timing {
        Some("Profile it before you upgrade.".to_owned())
    } else {
        Some("Review it before you upgrade.".to_owned())
    }
}

/// The question that a summary or a target's name belongs under, going by the names in it.
fn guess_question(text: &str) -> Option<Question> {
    static PATTERNS: LazyLock<[(Regex, Question); 2]> = LazyLock::new(|| {
        let libraries = r"(?i)cublas|curand|cusparse|cufft|cusolver|thrust|\bcub\b|\bcccl\b";
        let memory = r"(?ix) cuda(malloc|free|mem|host) | \bcumem | mem(ory.)?pool | managed | unified | prefetch
                       | zero.copy | \bl2\b | atomic | fence";
        [(libraries, Question::Libraries), (memory, Question::Memory)]
            .map(|(pattern, question)| (Regex::new(pattern).expect("the pattern is valid"), question))
    });
    PATTERNS.iter().find(|(pattern, _)| pattern.is_match(text)).map(|(_, question)| *question)
}
