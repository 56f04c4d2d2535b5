//! What became of each public name between two toolkits.

use super::{Entry, Index, Kind, Section};
use regex::Regex;
use serde::Serialize;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum How {
    Removed,
    Changed,
    Deprecated,
}

#[derive(Debug, Serialize)]
pub struct ApiChange {
    pub subject: String,
    pub how: How,
    pub header: String,
    /// A declaration that is gone, and one that is new.
    pub was: Option<String>,
    pub now: Option<String>,
    /// The header's own, from its deprecation.
    pub advice: Option<String>,
    /// The name or header that `advice` points to.
    pub successor: Option<String>,
}

/// Of a deprecation's text: a name that is qualified, or that could be no plain word.
pub fn successor(advice: &str) -> Option<String> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b(?:[Uu]se|by|to) (?:the )?`?(?:::)?((?:\w+::)+\w+|[a-z]+[A-Z_]\w+|<[\w/.]+>)").unwrap()
    });
    Some(NAMED.captures(advice)?[1].to_owned())
}

impl Entry {
    /// If `new` no longer has a declaration of this one's: the plainest such, and the plainest that is new.
    pub fn replaced_in<'a>(&'a self, new: &'a Self) -> Option<(&'a str, &'a str)> {
        let only = |these: &'a Self, others: &Self| {
            let own = these.declarations.iter().filter(|(key, _)| !others.declarations.contains_key(*key));
            own.map(|(_, text)| text.as_str()).min_by_key(|text| (text.starts_with("template"), text.len()))
        };
        Some((only(self, new)?, only(new, self).or(new.declarations.values().next().map(String::as_str))?))
    }

    pub fn advice(&self) -> Option<String> {
        self.deprecated
            .as_ref()
            .map(|text| text.trim().trim_end_matches('.').to_owned())
            .filter(|text| !text.is_empty())
    }
}

/// Whether users are meant to write it. The members of CCCL's classes are left out, since most are inherited.
fn is_public(name: &str, entry: &Entry) -> bool {
    let last = name.rsplit("::").next().unwrap_or(name);
    let is_guard = ["_H", "_H_", "_H__", "_HPP", "_HPP_", "_CUH"].iter().any(|end| last.ends_with(end));
    match entry.kind {
        Kind::Macro => {
            !is_guard && !name.contains("DETAIL") && !entry.header.contains("detail") && !entry.header.contains("__")
        }
        Kind::Member => {
            Section::of(&entry.header) == Section::Top
                && !name.contains("__")
                && !last.to_lowercase().contains("reserved")
        }
        _ => !["__cuda", "__internal", "__nv_isurf", "__nv_itex", "__nv_tex", "__nv_surf", "__nvvm"]
            .iter()
            .any(|it| name.starts_with(it)),
    }
}

pub fn changes(old: &Index, new: &Index) -> Vec<ApiChange> {
    let change = |(name, before): (&String, &Entry)| {
        let told = |how, entry: &Entry| ApiChange {
            subject: name.clone(),
            how,
            header: entry.header.clone(),
            was: None,
            now: None,
            advice: entry.advice(),
            successor: entry.advice().as_deref().and_then(successor),
        };
        let Some(after) = new.get(name) else {
            let class = name.rsplit_once("::").filter(|_| before.kind == Kind::Member);
            return class.is_none_or(|(class, _)| new.contains_key(class)).then(|| told(How::Removed, before));
        };
        // CCCL's templates are respelled in every release, and a type that only gained members breaks no caller.
        let counts = before.kind != Kind::Type && Section::of(&before.header) == Section::Top;
        let is_count = before.kind != Kind::Function
            && ["max", "count", "size", "last"].iter().any(|it| name.to_lowercase().ends_with(it));
        match before
            .replaced_in(after)
            .filter(|(was, _)| counts && !is_count && !was.contains('{') && !was.contains(") :"))
        {
            Some((was, now)) => {
                Some(ApiChange { was: Some(was.into()), now: Some(now.into()), ..told(How::Changed, after) })
            }
            None => (before.deprecated.is_none() && after.deprecated.is_some()).then(|| told(How::Deprecated, after)),
        }
    };
    old.iter().filter(|(name, entry)| is_public(name, entry)).filter_map(change).collect()
}

/// But for the members of new types.
pub fn added<'a>(old: &Index, new: &'a Index) -> Vec<&'a String> {
    let of_old_type = |name: &str| name.rsplit_once("::").is_some_and(|(class, _)| old.contains_key(class));
    let is_new = |(name, entry): &(&String, &Entry)| {
        !old.contains_key(*name) && is_public(name, entry) && (entry.kind != Kind::Member || of_old_type(name))
    };
    new.iter().filter(is_new).map(|(name, _)| name).collect()
}
