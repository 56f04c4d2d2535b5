//! The includes and helpers that edits rely on. Each is written once, however many places need it.

use super::{
    draft::Draft,
    edit::{Edit, Proposal},
    rewrites::Helper,
};
use crate::{files, spec::Language};
use std::path::Path;

const HEADING: &str = "// One spelling for every CUDA toolkit.";

#[derive(Clone, Debug)]
pub struct Need {
    pub file: String,
    /// Where it is used.
    pub offset: usize,
    pub what: Wanted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    Include(String),
    Helper(Helper),
}

/// For each proposal, the edits that give it what it needs.
pub fn meet(draft: &Draft, proposals: &[Proposal]) -> Vec<Vec<Edit>> {
    let all = Vec::from_iter(proposals.iter().flat_map(|proposal| &proposal.needs));
    let edits = |need: &Need| {
        let alike = all.iter().filter(|other| other.what == need.what);
        let uses = Vec::from_iter(alike.clone().filter(|it| it.file == need.file).map(|it| it.offset));
        let include = |operand: String| include(draft, &need.file, &operand, &uses);
        let helper = match &need.what {
            Wanted::Include(header) => return Vec::from_iter(include(format!("<{header}>"))),
            Wanted::Helper(helper) => helper,
        };
        let (text, source) = (helper.text.trim(), draft.source(&need.file));
        let has = |file: &str| draft.text(file).is_some_and(|it| it.replace("\r\n", "\n").contains(text));
        let of_same_header = |it: &&&Need| matches!(&it.what, Wanted::Helper(other) if other.file == helper.file);
        let shared = header(draft, &helper.file, all.iter().filter(of_same_header).map(|it| it.file.as_str()));
        let is_alone = alike.clone().all(|it| it.file == need.file) && Language::of(Path::new(&need.file)).is_some();
        if has(&need.file) {
            return vec![];
        } else if is_alone && !has(&shared) {
            let (at, tests) = source.place_for_include("", &uses);
            // A file that calls the runtime has its header already.
            let headers = helper.include.iter().filter(|header| !header.starts_with("cuda_runtime"));
            let mut edits = Vec::from_iter(headers.filter_map(|header| include(format!("<{header}>"))));
            edits.push(Edit::new(&need.file, at..at, paragraph(&source.text, at, &under(&need.file, &tests, text))));
            return edits;
        }
        let folder = Path::new(&need.file).parent().unwrap_or(Path::new(""));
        let path = files::relative(&draft.path(&shared), &draft.path(&folder.to_string_lossy()));
        let mut edits = Vec::from_iter(include(format!("\"{}\"", path.display())));
        let old = draft.text(&shared).unwrap_or_default();
        let mut append = |text: String| edits.push(Edit::new(&shared, old.len()..old.len(), text));
        if old.is_empty() {
            append(format!("#pragma once\n{HEADING}\n"));
        }
        if !has(&shared) {
            let lines = helper.include.iter().map(|header| format!("#include <{header}>\n"));
            let new = lines.filter(|line| !old.contains(line.trim_end())).enumerate();
            new.for_each(|(place, line)| append(if place == 0 { format!("\n{line}") } else { line }));
            append(format!("\n{text}\n"));
        }
        edits
    };
    let of = |proposal: &Proposal| {
        let mut own = vec![];
        for edit in proposal.needs.iter().flat_map(edits) {
            own.extend((!own.contains(&edit)).then_some(edit));
        }
        own
    };
    proposals.iter().map(of).collect()
}

/// `text` with a blank line on either side.
fn paragraph(file: &str, at: usize, text: &str) -> String {
    let is_blank = |line: Option<&str>| line.is_none_or(|line| line.trim().is_empty());
    let gap = |blank: bool| if blank { "" } else { "\n" };
    format!("{}{text}\n{}", gap(is_blank(file[..at].lines().next_back())), gap(is_blank(file[at..].lines().next())))
}

/// A file that can be built without CUDA must not come to need it, so what is added has the conditions of its uses.
fn under(file: &str, tests: &[String], text: &str) -> String {
    let tests = tests.iter().filter(|test| !file.ends_with(".cu") && !test.contains("__CUDA_ARCH"));
    tests.rfold(text.to_owned(), |text, test| format!("{test}{text}\n#endif"))
}

fn include(draft: &Draft, file: &str, operand: &str, uses: &[usize]) -> Option<Edit> {
    let source = draft.source(file);
    let (at, tests) = source.place_for_include(&operand[..1], uses);
    let tests = if operand.contains(['.', '/']) { &tests[..] } else { &[] };
    (!source.includes(operand, uses))
        .then(|| Edit::new(file, at..at, under(file, tests, &format!("#include {operand}")) + "\n"))
}

/// The header of helpers that the project has from an earlier round or patch; else a new one, beside its users.
fn header<'a>(draft: &Draft, name: &str, users: impl Iterator<Item = &'a str>) -> String {
    let is_ours = |file: &String| file.ends_with(name) && draft.text(file).is_some_and(|text| text.contains(HEADING));
    draft.all_files().into_iter().find(is_ours).unwrap_or_else(|| {
        let users = Vec::from_iter(users.map(|user| draft.path(user)));
        let folder = users[0].ancestors().skip(1).find(|folder| users.iter().all(|user| user.starts_with(folder)));
        let folder = folder.unwrap_or(Path::new("/"));
        let free = (0..).map(|taken| folder.join("more_".repeat(taken) + name)).find(|path| !path.exists());
        draft.name(&free.expect("there is no end of names"))
    })
}
