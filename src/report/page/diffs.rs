//! Silent changes with what shows them: a kernel's resources side by side, and the diff of its code.

use crate::{
    report::changes::{self, Group},
    results::{Cell, Change, ChangeKind, Coordinates, Resources, Results},
};
use serde::Serialize;
use std::collections::{HashMap, HashSet};

/// Of diff text in one page, most important change first. `results.json` has the rest.
const DIFF_BYTES: usize = 1 << 20;
const MOST_DIFFS_IN_A_GROUP: usize = 4;
const MOST_GROUPS: usize = 1000;

/// Where they were read, and the name, old value and new value of each resource.
type Compared = (String, Vec<(&'static str, u32, u32)>);

#[derive(Serialize)]
pub struct Changes<'a> {
    major: Vec<Shown<'a>>,
    minor: Vec<Shown<'a>>,
    not_shown: usize,
}

#[derive(Serialize)]
struct Shown<'a> {
    group: Group<'a>,
    resources: Option<Compared>,
    /// Of a result: the places that differ, with what was and what is.
    rows: &'a [[String; 3]],
    /// Where each was taken, and its text.
    diffs: Vec<(String, &'a str)>,
    diffs_not_shown: usize,
}

pub fn changes(results: &Results) -> Changes<'_> {
    let cells: HashMap<&str, &Cell> = results.cells.iter().map(|cell| (cell.id.as_str(), cell)).collect();
    let mut groups = changes::groups(&results.changes);
    let not_shown = groups.len().saturating_sub(MOST_GROUPS);
    groups.truncate(MOST_GROUPS);
    let mut room = DIFF_BYTES;
    let shown = groups.into_iter().map(|group| {
        let mut seen = HashSet::new();
        let mut diffs = vec![];
        for (change, text) in group.members.iter().filter_map(|change| Some((change, change.diff.as_ref()?))) {
            if seen.insert(text) && diffs.len() < MOST_DIFFS_IN_A_GROUP && text.len() <= room {
                room -= text.len();
                diffs.push((change.to.to_string(), text.as_str()));
            }
        }
        let resources = group.members.iter().find_map(|change| resources(change, &cells));
        let rows = group.members[0].distance.as_ref().map_or(&[][..], |distance| &distance.rows);
        Shown { resources, rows, diffs_not_shown: seen.len() - diffs.len(), diffs, group }
    });
    let (minor, major) = shown.partition(|shown| shown.group.minor());
    Changes { major, minor, not_shown }
}

fn resources(change: &Change, cells: &HashMap<&str, &Cell>) -> Option<Compared> {
    let target = change.target.as_ref().filter(|_| change.kind == ChangeKind::Resources)?;
    let read =
        |at: &Coordinates| cells.get(at.id_of(target).as_str())?.observed()?.kernels.get(&change.subject)?.resources;
    let (old, new): (Resources, Resources) = (read(&change.from)?, read(&change.to)?);
    let rows = vec![
        ("Registers", old.registers, new.registers),
        ("Spill stores, B", old.spill_stores, new.spill_stores),
        ("Spill loads, B", old.spill_loads, new.spill_loads),
        ("Stack, B", old.stack, new.stack),
        ("Shared, B", old.shared, new.shared),
        ("Parameters, B", old.parameters, new.parameters),
    ];
    Some((change.to.to_string(), rows))
}
