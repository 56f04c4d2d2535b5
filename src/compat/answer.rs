//! Questions in either direction: which toolkits go with these things, or does this toolkit.

use super::{
    catalog::{Catalog, Support},
    check::{self, Check, Driver, Host, Verdict},
    document::{Cell, Document, Table},
    facts::FACTS,
    studios::Studios,
};
use crate::toolchain::{Arch, Compiler, Toolkit};
use serde::Serialize;
use std::cmp::Reverse;

/// What must go with the toolkit.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub host: Option<Host>,
    pub arch: Option<Arch>,
    pub driver: Option<Driver>,
}

#[derive(Debug, Serialize)]
pub struct Answer {
    /// For the toolkit that was named, or else the best of any toolkit.
    pub verdict: Verdict,
    summary: String,
    /// Combinations close to the one asked about that do work.
    nearest: Vec<String>,
    notes: Vec<String>,
    pub(super) toolkits: Vec<Row>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub toolkit: Toolkit,
    pub verdict: Verdict,
    checks: Vec<Part>,
}

#[derive(Debug, Serialize)]
struct Part {
    subject: String,
    #[serde(flatten)]
    check: Check,
}

impl Question {
    pub fn is_empty(&self) -> bool {
        self.subjects().is_empty()
    }

    fn subjects(&self) -> Vec<String> {
        let (host, driver) = (self.host.as_ref().map(Host::to_string), self.driver.as_ref().map(Driver::to_string));
        [host, self.arch.map(|arch| arch.to_string()), driver].into_iter().flatten().collect()
    }

    fn describe(&self) -> String {
        match &self.subjects()[..] {
            [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
            all => all.concat(),
        }
    }

    fn needs_ptx(&self) -> bool {
        matches!(self.arch, Some(Arch::Compute(..)))
    }

    fn row(&self, catalog: &Catalog, support: &Support) -> Row {
        let checks = [
            self.host.as_ref().map(|host| check::host(catalog, support, host)),
            self.arch.map(|arch| check::arch(catalog, support, arch)),
            self.driver.as_ref().map(|driver| check::driver(support, driver, self.needs_ptx())),
        ];
        let checks = self.subjects().into_iter().zip(checks.into_iter().flatten());
        let checks: Vec<Part> = checks.map(|(subject, check)| Part { subject, check }).collect();
        let verdict = checks.iter().map(|part| part.check.verdict).max().unwrap_or(Verdict::Yes);
        Row { toolkit: support.toolkit, verdict, checks }
    }

    pub fn answer(&self, catalog: &Catalog, toolkit: Option<Toolkit>) -> anyhow::Result<Answer> {
        let mut answer = match toolkit {
            Some(toolkit) => self.about_one(catalog, &catalog.support(toolkit)?),
            None => self.about_all(catalog),
        };
        if let Some(Host::Studios(studios)) = &self.host {
            if studios.releases.len() > 1 {
                answer.notes.push("Its updates differ: name yours, as in --vs 17.10 or --msvc 14.50.".into());
            }
            answer.notes.push("This comes from both sides' version checks. Nothing was compiled with MSVC.".into());
        }
        Ok(answer)
    }

    fn about_one(&self, catalog: &Catalog, support: &Support) -> Answer {
        let row = self.row(catalog, support);
        let (toolkit, things) = (support.toolkit, self.describe());
        let summary = match row.verdict {
            Verdict::Yes => format!("Yes: CUDA {toolkit} works with {things}."),
            Verdict::WithoutPtx => format!("Yes: CUDA {toolkit} works with {things}, but its PTX does not load."),
            Verdict::Depends => format!("It depends: CUDA {toolkit} works with {things} only for some updates."),
            Verdict::Unknown => format!("Unknown: no source says whether CUDA {toolkit} works with {things}."),
            Verdict::No => format!("No: CUDA {toolkit} does not work with {things}."),
        };
        let mut nearest = vec![];
        if !row.verdict.works() {
            nearest.extend(self.other_toolkit(catalog, toolkit));
            nearest.extend(self.same_toolkit(catalog, support));
        }
        let notes = match self.host {
            Some(Host::Compiler(_)) => support.notes.clone(),
            Some(Host::Studios(_)) => support.msvc_notes.clone(),
            None => vec![],
        };
        Answer { verdict: row.verdict, summary, nearest, notes, toolkits: vec![row] }
    }

    fn about_all(&self, catalog: &Catalog) -> Answer {
        let toolkits: Vec<Row> = catalog.toolkits.iter().map(|support| self.row(catalog, support)).collect();
        let verdict = toolkits.iter().map(|row| row.verdict).min().unwrap_or(Verdict::No);
        let with = |verdict| catalog.spans(|support| self.row(catalog, support).verdict == verdict);
        let groups = [
            (Verdict::Yes, "CUDA"),
            (Verdict::WithoutPtx, "without PTX, CUDA"),
            (Verdict::Depends, "for some updates only, CUDA"),
            (Verdict::Unknown, "not known for CUDA"),
        ];
        let groups: Vec<String> =
            groups.iter().filter_map(|(verdict, label)| Some(format!("{label} {}", with(*verdict)?))).collect();
        let (summary, nearest) = if groups.is_empty() {
            (format!("No toolkit works with {}.", self.describe()), self.fewest_changes(catalog, &toolkits))
        } else {
            (format!("Toolkits that work with {}: {}.", self.describe(), groups.join("; ")), None)
        };
        Answer { verdict, summary, nearest: nearest.into_iter().collect(), notes: vec![], toolkits }
    }

    /// The closest toolkit with which everything else can stay; of two, the newer.
    fn other_toolkit(&self, catalog: &Catalog, toolkit: Toolkit) -> Option<String> {
        let here = catalog.toolkits.iter().position(|support| support.toolkit == toolkit.series())?;
        let working = catalog.toolkits.iter().enumerate().filter(|(_, other)| self.row(catalog, other).verdict.works());
        let (index, best) = working.min_by_key(|(index, _)| (index.abs_diff(here), Reverse(*index)))?;
        self.working_with(catalog, best, if index == here { " (its newest patch)" } else { "" })
    }

    /// This combination in words, if it works.
    fn working_with(&self, catalog: &Catalog, support: &Support, remark: &str) -> Option<String> {
        let verdict = self.row(catalog, support).verdict;
        let limit = if verdict == Verdict::WithoutPtx { ", without PTX" } else { "" };
        verdict.works().then(|| format!("CUDA {}{remark} with {}{limit}", support.toolkit, self.describe()))
    }

    /// The closest compiler and driver with which the toolkit can stay. The arch is the user's GPU, and never moves.
    fn same_toolkit(&self, catalog: &Catalog, support: &Support) -> Option<String> {
        let mut moved = self.clone();
        if let Some(host) = &self.host {
            moved.host = Some(nearest_host(catalog, support, host)?);
        }
        if let Some(driver) = &mut moved.driver
            && !check::driver(support, driver, self.needs_ptx()).verdict.works()
        {
            let own = check::own_driver(support.toolkit, driver.os);
            driver.version = own.or_else(|| check::driver_floor(support.toolkit, driver.os))?.value;
        }
        moved.working_with(catalog, support, "")
    }

    /// Where no toolkit works: the newest of those that fail on the fewest things, with those things moved.
    fn fewest_changes(&self, catalog: &Catalog, rows: &[Row]) -> Option<String> {
        let failures = |row: &Row| row.checks.iter().filter(|part| !part.check.verdict.works()).count();
        let mended = catalog.toolkits.iter().zip(rows).rev();
        let mended = mended.filter_map(|(support, row)| Some((failures(row), self.same_toolkit(catalog, support)?)));
        mended.min_by_key(|(failures, _)| *failures).map(|(_, combination)| combination)
    }
}

fn nearest_host(catalog: &Catalog, support: &Support, host: &Host) -> Option<Host> {
    if check::host(catalog, support, host).verdict.works() {
        return Some(host.clone());
    }
    match host {
        Host::Compiler(Compiler { family, major }) => {
            let bounds = support.bounds(*family);
            let major = (*major).max(bounds.min.as_ref().map_or(0, |min| min.value)).min(bounds.max.as_ref()?.value);
            Some(Host::Compiler(Compiler { family: *family, major }))
        }
        Host::Studios(studios) => {
            let asked = studios.releases.last()?.msvc;
            let working =
                FACTS.studios.rows.iter().filter(|studio| check::studio(catalog, support, studio).verdict.works());
            Some(Host::Studios(Studios::one(working.min_by_key(|studio| studio.msvc.abs_diff(asked))?.clone())))
        }
    }
}

impl Answer {
    pub(super) fn document(&self) -> Document {
        let table = match &self.toolkits[..] {
            [row] => Table::new("answer", "Why", &["With", "Works", "Reason"], row.checks.iter().map(Part::cells)),
            rows => Table::new("answer", "By toolkit", &["Toolkit", "Works", "Reason"], rows.iter().map(Row::cells)),
        };
        let nearest = self.nearest.iter().map(|combination| format!("Nearest that works: {combination}."));
        Document { title: self.summary.clone(), lead: nearest.collect(), tables: vec![table.notes(self.notes.clone())] }
    }
}

impl Part {
    fn cells(&self) -> Vec<Cell> {
        let Check { verdict, reason, evidence } = &self.check;
        vec![Cell::plain(&self.subject), Cell::verdict(*verdict), Cell::new(reason, evidence.clone())]
    }
}

impl Row {
    /// Gives only the reasons that decide the verdict.
    fn cells(&self) -> Vec<Cell> {
        let deciding = self.checks.iter().map(|part| &part.check).filter(|check| check.verdict == self.verdict);
        let reasons: Vec<&str> = deciding.clone().map(|check| check.reason.as_str()).collect();
        let why = Cell::new(reasons.join("; "), deciding.flat_map(|check| check.evidence.clone()));
        vec![Cell::plain(self.toolkit), Cell::verdict(self.verdict), why]
    }
}
