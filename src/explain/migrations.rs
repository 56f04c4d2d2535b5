//! What is known of past releases. It adds advice; it never overrules what the toolkits show.

use crate::{
    results::{Cause, CauseKind, Diagnostic},
    toolchain::Toolkit,
};
use regex::Regex;
use serde::Deserialize;
use std::sync::LazyLock;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    since: Toolkit,
    message: String,
    kind: CauseKind,
    summary: String,
    fix: String,
    #[serde(default, rename = "try")]
    flags: Vec<String>,
    #[serde(default)]
    only_if_proven: bool,
    #[serde(default)]
    successors: std::collections::BTreeMap<String, String>,
}

static ALL: LazyLock<Vec<(Regex, Entry)>> = LazyLock::new(|| {
    let file: std::collections::BTreeMap<String, Vec<Entry>> =
        toml::from_str(include_str!("migrations.toml")).expect("embedded data parses");
    file.into_values()
        .flatten()
        .map(|entry| (Regex::new(&entry.message).expect("embedded patterns compile"), entry))
        .collect()
});

pub struct Migration {
    pub cause: Cause,
    pub flags: &'static [String],
    /// The same message has other causes too.
    pub only_if_proven: bool,
}

/// The migration that fits one of the diagnostics at a place.
pub fn find(toolkit: Toolkit, there: &[Diagnostic]) -> Option<Migration> {
    ALL.iter().filter(|(_, entry)| entry.since <= toolkit).find_map(|(pattern, entry)| {
        let found = there.iter().find_map(|diagnostic| pattern.captures(&diagnostic.message))?;
        let mut summary = String::new();
        found.expand(&entry.summary, &mut summary);
        let successor = found.get(1).and_then(|name| entry.successors.get(name.as_str())).map_or("", String::as_str);
        Some(Migration {
            cause: Cause::new(entry.kind.clone(), summary).fix(entry.fix.replace("$successor", successor)),
            flags: &entry.flags,
            only_if_proven: entry.only_if_proven,
        })
    })
}
