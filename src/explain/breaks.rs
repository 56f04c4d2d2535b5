//! A cell's diagnostics to its breaks. An error that follows from another is folded away.

use super::symptom::{Name, Scope, Symptom};
use crate::{
    inspect::diagnostics::is_echo,
    results::{Cell, Diagnostic, Location, Status},
};
use regex::Regex;
use std::{collections::HashSet, sync::LazyLock};

/// Of one file, and of one link. Each costs replays.
const MOST_OF_A_COMPILE: usize = 25;
const MOST_OF_A_LINK: usize = 4;

#[derive(Clone)]
pub struct Break {
    pub symptom: Symptom,
    /// Where the message names no subject, the same words at another line can be another break.
    pub site: Option<Location>,
    /// Each that shows it, the first first, then the others raised at the first's place. Empty if the build printed none.
    pub diagnostics: Vec<Diagnostic>,
    /// It shows only once others are got past.
    pub hidden: bool,
}

/// For a failed cell, every break; for one that warned, its first warning.
pub fn of(cell: &Cell) -> Vec<Break> {
    let (mut breaks, diagnostics) = (Vec::<Break>::new(), cell.diagnostics());
    if !matches!(cell.status, Status::Fail | Status::Warn) {
        return breaks;
    } else if diagnostics.is_empty() {
        let last = cell.build.iter().flat_map(|build| build.log_excerpt.lines()).rfind(|line| !line.trim().is_empty());
        let symptom = Symptom::Other(last.unwrap_or("the command failed and printed nothing").to_owned());
        return vec![Break { symptom, site: None, diagnostics: vec![], hidden: false }];
    }
    // A warning of a deprecation is listed with the others.
    let own = match cell.status {
        Status::Warn => vec![Symptom::of(diagnostics).1],
        _ => diagnostics.chunk_by(|a, b| a.unit == b.unit).flat_map(independent).collect(),
    };
    for (diagnostic, hidden) in own.into_iter().map(|it| (it, false)).chain(cell.hidden().iter().map(|it| (it, true))) {
        let symptom = Symptom::read(diagnostic);
        let site = diagnostic.user.clone().filter(|_| matches!(symptom, Symptom::Misfit(_)));
        match breaks.iter_mut().find(|known| known.symptom == symptom && known.site == site) {
            Some(known) => known.diagnostics.push(diagnostic.clone()),
            None => {
                let same_place = |it: &&Diagnostic| {
                    it.at == diagnostic.at && it.unit == diagnostic.unit && it.error == diagnostic.error
                };
                let there = diagnostics
                    .iter()
                    .filter(same_place)
                    .filter(|it| *it != diagnostic && !is_named(&Symptom::read(it)));
                let diagnostics = [diagnostic].into_iter().chain(there.take(5)).cloned().collect();
                breaks.push(Break { symptom, site, diagnostics, hidden });
            }
        }
    }
    breaks
}

/// Whether a name is NVIDIA's or the standard library's, by its spelling.
pub fn is_toolchains(name: &Name) -> bool {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:(?:std|cub|thrust|cuda|nvcuda|cooperative_groups)\b|(?:cu|nv|npp)[a-z]*[A-Z]|(?:CU|NV|THRUST)[A-Z]*_|CU[a-z]|__)").unwrap()
    });
    match &name.scope {
        Scope::Global => PREFIX.is_match(&name.name),
        Scope::Namespace(scope) | Scope::Class(scope) => PREFIX.is_match(scope),
    }
}

fn is_named(symptom: &Symptom) -> bool {
    matches!(symptom, Symptom::MissingName(name) if is_toolchains(name))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Of one call's errors, those that would still be there were the ones before them mended.
pub fn independent(errors: &[Diagnostic]) -> Vec<&Diagnostic> {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r"<error|<expression error|^expected |^template argument [0-9]+ is invalid|type name is not allowed|^#error|explicit type is missing|no storage class|must be initialized|unrecognized token";
        Regex::new(forms).unwrap()
    });
    let Some((symptom, first)) = errors.first().map(|_| Symptom::of(errors)) else { return vec![] };
    let in_header = |it: &Diagnostic| it.at.is_some() && it.at != it.user && !it.instantiated;
    // Once a header of the toolchain's is broken, or the wrong dialect is being read, nothing after it can be trusted.
    let spoils = |it: &Diagnostic| {
        in_header(it) || it.message.starts_with("expected ") || matches!(Symptom::read(it), Symptom::NeedsStandard(_))
    };
    if first.unit.is_none() || spoils(first) && !matches!(symptom, Symptom::Deprecated(_)) {
        let is_fatal = |it: &&Diagnostic| *it != first && matches!(Symptom::read(it), Symptom::MissingHeader(_));
        return [first].into_iter().chain(errors.iter().find(is_fatal)).collect();
    }
    let (mut kept, mut symptoms) = (vec![first], vec![symptom]);
    let (mut lines, mut spoiled) = (HashSet::from([&first.user]), HashSet::<&str>::from_iter(words(&first.code)));
    let most = if ["ld", "nvlink"].contains(&first.tool.as_str()) { MOST_OF_A_LINK } else { MOST_OF_A_COMPILE };
    for error in errors.iter().filter(|it| *it != first && !is_echo(it) && !in_header(it)) {
        let (symptom, new_line) = (Symptom::read(error), error.user.is_none() || lines.insert(&error.user));
        let own = match &symptom {
            _ if NOISE.is_match(&error.message) => false,
            known if symptoms.contains(known) && !matches!(known, Symptom::Misfit(_)) => true,
            Symptom::MissingName(name) if is_toolchains(name) => true,
            // Its declaration was on a line that failed.
            Symptom::MissingName(name) => new_line && !spoiled.contains(name.name.as_str()),
            Symptom::Misfit(_) | Symptom::Other(_) | Symptom::Clash(_) if error.at.is_some() => {
                new_line && !is_in_same_statement(error, &kept) && !uses_what_failed(error, errors)
            }
            Symptom::Other(_) => false,
            _ => true,
        };
        if own && (symptoms.contains(&symptom) || symptoms.len() < most) {
            symptoms.extend((!symptoms.contains(&symptom)).then_some(symptom));
            kept.push(error);
        }
        spoiled.extend(words(&error.code));
    }
    kept
}

fn is_in_same_statement(error: &Diagnostic, kept: &[&Diagnostic]) -> bool {
    let goes_on_to = |earlier: &&Diagnostic| {
        let near = earlier
            .user
            .as_ref()
            .zip(error.user.as_ref())
            .is_some_and(|(a, b)| a.file == b.file && b.line.wrapping_sub(a.line) <= 4);
        near && earlier.code.ends_with([',', '(', '='])
    };
    kept.iter().any(goes_on_to)
}

/// Whether its line uses a name that an earlier line was to declare with a type which is missing.
fn uses_what_failed(error: &Diagnostic, errors: &[Diagnostic]) -> bool {
    static DECLARED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\w>][ *&]+(\w+)\s*(?:[;=({,)\[]|:[^:])").unwrap());
    let earlier =
        errors.iter().take_while(|it| *it != error).filter(|it| matches!(Symptom::read(it), Symptom::MissingName(_)));
    let mut failed = HashSet::new();
    for earlier in earlier {
        failed.extend(DECLARED.captures_iter(&earlier.code).map(|found| found.extract::<1>().1[0]));
    }
    words(&error.code).chain(words(&error.message)).any(|word| failed.contains(word))
}
