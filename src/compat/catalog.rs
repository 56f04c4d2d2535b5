//! Joins published and measured facts into what each toolkit supports, keeping the strongest evidence.

use super::{
    evidence::{Evidence, Kind, Known},
    facts::{Cited, FACTS, cite},
    measured::{Build, Guards, Measured, Range, series_of},
};
use crate::toolchain::{Arch, Compiler, Family, Toolkit};
use anyhow::bail;
use std::collections::{BTreeMap, BTreeSet};

pub struct Catalog {
    measured: Measured,
    /// One for each `X.Y`, oldest first.
    pub(super) toolkits: Vec<Support>,
}

/// What one toolkit goes with.
#[derive(Clone, Debug)]
pub struct Support {
    pub toolkit: Toolkit,
    pub gcc: Bounds,
    pub clang: Bounds,
    pub msvc: Bounds,
    /// Where `msvc` is not known, an `_MSC_VER` that is certainly past it.
    pub msvc_refused_from: Option<Known<u32>>,
    pub archs: Option<Known<BTreeSet<Arch>>>,
    /// Real compiles: whether each compiler built, and each arch that did.
    pub compilers_tried: BTreeMap<Compiler, Known<bool>>,
    pub archs_built: BTreeMap<Arch, Evidence>,
    /// Where sources or patch releases differ: on gcc and clang, and on Visual Studio.
    pub notes: Vec<String>,
    pub msvc_notes: Vec<String>,
}

/// Inclusive.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    pub min: Option<Known<u32>>,
    pub max: Option<Known<u32>>,
}

impl Catalog {
    pub fn new(measured: Measured) -> Self {
        let measured_series = measured.builds.keys().filter_map(|build| series_of(build));
        let series: BTreeSet<Toolkit> = FACTS.toolkits.keys().copied().chain(measured_series).collect();
        let toolkits = series.into_iter().map(|series| Support::new(series, &measured.builds_of(series))).collect();
        Self { measured, toolkits }
    }

    /// Leaves only the toolkits of one major version.
    pub fn keep_major(&mut self, major: u32) -> anyhow::Result<()> {
        self.toolkits.retain(|support| support.toolkit.major == major);
        if self.toolkits.is_empty() {
            bail!("the tables hold no CUDA {major}");
        }
        Ok(())
    }

    /// `X.Y` stands for its newest patch. `X.Y.Z` has its own limits, if its header was read.
    pub(super) fn support(&self, toolkit: Toolkit) -> anyhow::Result<Support> {
        let series = toolkit.series();
        let Some(newest) = self.toolkits.iter().find(|support| support.toolkit == series) else {
            let known: Vec<String> = self.toolkits.iter().map(|support| support.toolkit.to_string()).collect();
            let is_newer = self.toolkits.iter().all(|support| support.toolkit < series);
            let hint = if is_newer { "; `matrix compat --regenerate --data FILE` takes in newer ones" } else { "" };
            bail!("CUDA {series} is not in the tables, which hold {}{hint}", known.join(", "));
        };
        if toolkit == series {
            return Ok(newest.clone());
        }
        let mut builds = self.measured.builds_of(series);
        builds.retain(|(name, build)| build.releases.contains(&toolkit) || **name == toolkit.to_string());
        if builds.is_empty() {
            let mut support = Support { toolkit, ..newest.clone() };
            let note = format!("The header of {toolkit} itself was not read, and a patch can move a limit.");
            support.notes.push(note.clone());
            support.msvc_notes.push(note);
            return Ok(support);
        }
        Ok(Support::new(toolkit, &builds))
    }

    /// The toolkits that are wanted, as in `10.1, 11.7 to 12.3`; `None` if there are none.
    pub(super) fn spans(&self, wanted: impl Fn(&Support) -> bool) -> Option<String> {
        spans(&self.toolkits, wanted, |support| support.toolkit.to_string())
    }
}

/// Names the unbroken runs of wanted items by their ends.
pub fn spans<T>(items: &[T], wanted: impl Fn(&T) -> bool, name: impl Fn(&T) -> String) -> Option<String> {
    let runs = items.split(|item| !wanted(item)).filter_map(|run| match run {
        [] => None,
        [only] => Some(name(only)),
        [first, .., last] => Some(format!("{} to {}", name(first), name(last))),
    });
    Some(runs.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

impl Support {
    /// `builds` are newest first.
    fn new(toolkit: Toolkit, builds: &[(&str, &Build)]) -> Self {
        let mut support = Self::published(toolkit);
        support.gcc.take_from(builds, |guards| guards.gcc);
        support.clang.take_from(builds, |guards| guards.clang);
        support.msvc.take_from(builds, |guards| guards.msvc);
        support.archs = listed_archs(builds).or(support.archs);
        for (name, build) in builds {
            support.take_compiles(name, build);
            support.note_difference(name, build);
        }
        support
    }

    fn published(toolkit: Toolkit) -> Self {
        let series = toolkit.series();
        let old = FACTS.toolkits.get(&series);
        let oldest = |from: &BTreeMap<Toolkit, Cited<u32>>| {
            from.range(..=series).last().filter(|_| series <= FACTS.oldest.known_up_to).map(|(_, min)| min.known())
        };
        let msvc = old.and_then(|old| old.msvc.as_ref()).map(Cited::known);
        let msvc_end = |end: fn((u32, u32)) -> u32| msvc.clone().map(|range| range.evidence.of(end(range.value)));
        let archs = FACTS.archs.iter().filter(|(_, facts)| {
            facts.first.as_ref().is_some_and(|first| first.0 <= series)
                && facts.last.as_ref().is_none_or(|last| series <= last.0)
        });
        Self {
            toolkit,
            gcc: Bounds { min: oldest(&FACTS.oldest.gcc), max: old.map(|old| old.gcc.known()) },
            clang: Bounds { min: oldest(&FACTS.oldest.clang), max: old.map(|old| old.clang.known()) },
            msvc: Bounds { min: msvc_end(|range| range.0), max: msvc_end(|range| range.1) },
            msvc_refused_from: old.and_then(|old| old.msvc_refused_from.as_ref()).map(Cited::known),
            archs: old.map(|_| cite("cudajl").of(archs.map(|(arch, _)| *arch).collect())),
            compilers_tried: BTreeMap::new(),
            archs_built: BTreeMap::new(),
            notes: old.and_then(|old| old.note.clone()).into_iter().collect(),
            msvc_notes: old.and_then(|old| old.msvc_note.clone()).into_iter().collect(),
        }
    }

    /// Compiles with an older patch count only where they agree with the limits shown, which are the newest's.
    fn take_compiles(&mut self, name: &str, build: &Build) {
        let built = build.compiled.built.iter().map(|compiler| (*compiler, true));
        for (compiler, built) in built.chain(build.compiled.refused.iter().map(|compiler| (*compiler, false))) {
            let max = self.bounds(compiler.family).max.as_ref();
            if max.is_none_or(|max| (compiler.major <= max.value) == built) {
                let verb = if built { "built with" } else { "refused" };
                let evidence = Evidence::new(Kind::Compiled, format!("nvcc {name} {verb} {compiler}"));
                self.compilers_tried.entry(compiler).or_insert(evidence.of(built));
            }
        }
        for arch in &build.compiled.archs {
            if self.archs.as_ref().is_none_or(|archs| archs.value.contains(arch)) {
                let evidence = Evidence::new(Kind::Compiled, format!("nvcc {name} built {arch}"));
                self.archs_built.entry(*arch).or_insert(evidence);
            }
        }
    }

    fn note_difference(&mut self, name: &str, build: &Build) {
        let releases: Vec<String> = build.releases.iter().map(Toolkit::to_string).collect();
        let subject = if releases.is_empty() { format!("nvcc {name}") } else { releases.join(" and ") };
        let Guards { gcc, clang, msvc } = build.guards;
        let note = |what: &str, own: Range, shown: &Bounds| {
            let max = own.max.filter(|max| shown.max.as_ref().is_some_and(|shown| shown.value != *max))?;
            Some(format!("The header of {subject} stops at {what} {max}."))
        };
        self.notes.extend(note("gcc", gcc, &self.gcc).into_iter().chain(note("clang", clang, &self.clang)));
        self.msvc_notes.extend(note("_MSC_VER", msvc, &self.msvc));
    }

    pub fn bounds(&self, family: Family) -> &Bounds {
        match family {
            Family::Gcc => &self.gcc,
            Family::Clang => &self.clang,
        }
    }

    /// The newest compiler of a family. It counts as compiled only if it built and the next was refused.
    pub fn newest(&self, family: Family) -> Option<Known<u32>> {
        let max = self.bounds(family).max.clone()?;
        let tried = |major| self.compilers_tried.get(&Compiler { family, major });
        let (Some(built), Some(refused)) = (tried(max.value), tried(max.value.saturating_add(1))) else {
            return Some(max);
        };
        let source = format!("{}; {}", built.evidence.source, refused.evidence.source);
        Some(Evidence::new(Kind::Compiled, source).of(max.value))
    }

    /// Whether it builds an arch; `None` if that is not known.
    pub fn builds(&self, arch: Arch) -> Option<Known<bool>> {
        if let Some(evidence) = self.archs_built.get(&arch) {
            return Some(evidence.clone().of(true));
        }
        self.archs.as_ref().map(|archs| archs.evidence.clone().of(archs.value.contains(&arch.real())))
    }
}

impl Bounds {
    fn take_from(&mut self, builds: &[(&str, &Build)], of: fn(&Guards) -> Range) {
        let Some((name, range)) =
            builds.iter().map(|(name, build)| (name, of(&build.guards))).find(|(_, range)| range.max.is_some())
        else {
            return;
        };
        let known = |value| Evidence::new(Kind::Header, format!("crt/host_config.h of nvcc {name}")).of(value);
        self.max = range.max.map(known);
        // The guard lets through far older compilers than NVIDIA supports, so the stricter minimum stands.
        if range.min >= self.min.as_ref().map(|min| min.value) {
            self.min = range.min.map(known);
        }
    }
}

/// The newest build's list, on the word of nvcc if any build's nvcc gives the same one.
fn listed_archs(builds: &[(&str, &Build)]) -> Option<Known<BTreeSet<Arch>>> {
    let listings = builds.iter().filter_map(|(name, build)| Some((name, build.archs.as_ref()?)));
    let (_, newest) = listings.clone().next()?;
    let agreeing = listings.filter(|(_, listing)| listing.names == newest.names);
    let (name, best) = agreeing.rev().max_by_key(|(_, listing)| listing.by)?;
    Some(Evidence::new(Kind::Listed, format!("{} {name}", best.by.name())).of(best.names.clone()))
}
