//! Groups broken cells, finds each one's nearest passing cell, and says what the diagnostics alone show.

use super::{
    listed, migrations,
    neighbours::{self, Axis},
    symptom::Symptom,
};
use crate::{
    inspect::names::untagged,
    results::{Cause, CauseKind, Cell, Diagnostic, Finding, Results, Status},
    words::across_distros,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub struct Member {
    pub cell: usize,
    /// The nearest cell without this problem, and the one axis in which it differs, if it is only one.
    pub good: Option<(usize, Option<Axis>)>,
    steps: usize,
}

/// Cells of one target with one symptom. The first is nearest to a passing cell, and stands for all.
pub struct Group {
    pub symptom: Symptom,
    pub members: Vec<Member>,
}

pub fn symptom(cell: &Cell) -> (Symptom, Option<&Diagnostic>) {
    if cell.diagnostics().is_empty() {
        let last = cell.build.iter().flat_map(|build| build.log_excerpt.lines()).rfind(|line| !line.trim().is_empty());
        return (Symptom::Other(last.unwrap_or("the command failed and printed nothing").to_owned()), None);
    }
    let (symptom, diagnostic) = Symptom::of(cell.diagnostics());
    (symptom, Some(diagnostic))
}

/// Built for another arch or compiler, which still shows that its toolkit takes the code.
fn compiled_amiss(cell: &Cell) -> bool {
    let by_own_toolkit = |seen: &crate::results::Observed| {
        !seen.archs.is_empty() && seen.toolkits.iter().all(|toolkit| *toolkit == cell.toolkit.series())
    };
    cell.status == Status::Mismatch && cell.observed().is_some_and(by_own_toolkit)
}

pub fn groups(results: &Results) -> Vec<Group> {
    let cells = &results.cells;
    let symptoms: Vec<_> =
        cells.iter().map(|cell| matches!(cell.status, Status::Fail | Status::Warn).then(|| symptom(cell).0)).collect();
    let is_good = |good: usize, bad: usize| {
        cells[good].status.built()
            && (cells[bad].status == Status::Fail
                || symptoms[good] != symptoms[bad]
                    && !cells[good].diagnostics().iter().any(|other| Some(Symptom::read(other)) == symptoms[bad]))
    };
    let mut nearest: BTreeMap<usize, (usize, Axis, usize)> = BTreeMap::new();
    for axis in Axis::ALL {
        for line in neighbours::lines(cells, axis) {
            for (place, &bad) in line.iter().enumerate().filter(|(_, bad)| symptoms[**bad].is_some()) {
                // An older passing cell tells more than a newer one.
                let shows_the_toolkit = |other: usize| {
                    axis == Axis::Toolkit && cells[bad].status == Status::Fail && compiled_amiss(&cells[other])
                };
                let found = (0..place)
                    .rev()
                    .chain(place + 1..line.len())
                    .find(|&other| is_good(line[other], bad) || shows_the_toolkit(line[other]));
                if let Some(other) = found {
                    nearest.entry(bad).or_insert((
                        line[other],
                        axis,
                        other.abs_diff(place) + if other > place { line.len() } else { 0 },
                    ));
                }
            }
        }
    }
    let mut groups: BTreeMap<_, Vec<Member>> = BTreeMap::new();
    for (cell, symptom) in symptoms.iter().enumerate().filter_map(|(cell, symptom)| Some((cell, symptom.clone()?))) {
        let (good, steps) =
            nearest.get(&cell).map_or((None, 0), |&(good, axis, steps)| (Some((good, Some(axis))), steps));
        groups.entry((&cells[cell].target, &cells[cell].status, symptom)).or_default().push(Member {
            cell,
            good,
            steps,
        });
    }
    let group = |((target, _, symptom), mut members): ((&String, _, _), Vec<Member>)| {
        members.sort_by_key(|member| (member.good.is_none(), member.good.map(|(_, axis)| axis), member.steps));
        let apart = |good: &usize| {
            Axis::ALL.iter().filter(|axis| axis.value(&cells[*good]) != axis.value(&cells[members[0].cell])).count()
        };
        let any = || {
            (0..cells.len())
                .filter(|&good| cells[good].target == *target && is_good(good, members[0].cell))
                .min_by_key(apart)
        };
        let fallback = members[0].good.map(|(good, _)| good).or_else(any);
        members.iter_mut().for_each(|member| member.good = member.good.or(fallback.map(|good| (good, None))));
        Group { symptom, members }
    };
    groups.into_iter().map(group).collect()
}

impl Group {
    /// Gives each cell the group's cause, with its own first error and nearest passing cell. Without `replace` a cell
    /// keeps the cause that it has, unless that is `unknown` and a merge has since brought a nearer passing cell.
    pub fn assign(&self, results: &mut Results, cause: &Cause, replace: bool) {
        for member in &self.members {
            let cells = &results.cells;
            let diagnostic = symptom(&cells[member.cell]).1;
            let nearest_pass =
                member.good.map(|(good, _)| &cells[good]).filter(|good| good.status.built()).map(Cell::at);
            let stands =
                |known: &&Cause| !replace && (known.kind != CauseKind::Unknown || known.nearest_pass == nearest_pass);
            let cause = cells[member.cell].cause.as_deref().filter(stands).unwrap_or(cause).clone();
            let step = member.good.and_then(|(good, _)| results.distro_step(&cells[good], &cells[member.cell]));
            let own = Cause {
                summary: across_distros(&cause.summary, step.as_ref().filter(|_| cause.distro_step.is_none())),
                distro_step: cause.distro_step.clone().or(step),
                first_error: diagnostic.map(|first| first.message.clone()),
                location: diagnostic.and_then(|first| first.user.clone()),
                nearest_pass,
                ..cause
            };
            results.cells[member.cell].cause = Some(Arc::new(own));
        }
    }

    pub fn bad<'a>(&self, results: &'a Results) -> &'a Cell {
        &results.cells[self.members[0].cell]
    }

    pub fn good<'a>(&self, results: &'a Results) -> Option<(&'a Cell, Option<Axis>)> {
        self.members[0].good.map(|(good, axis)| (&results.cells[good], axis))
    }

    /// The group's values on an axis, as in `sm_70 and sm_80`.
    pub fn spread(&self, results: &Results, axis: Axis) -> String {
        let mut cells: Vec<&Cell> = self.members.iter().map(|member| &results.cells[member.cell]).collect();
        cells.sort_by_key(|cell| (axis == Axis::Arch).then_some(cell.arch));
        let mut seen = BTreeSet::new();
        listed(cells.into_iter().map(|cell| axis.value(cell)).filter(|value| seen.insert(value.clone())))
    }
}

/// A message short enough for a sentence.
pub fn quoted(message: &str) -> String {
    let message = untagged(message.trim().trim_end_matches('.'));
    let end = message.floor_char_boundary(200);
    if end == message.len() {
        message
    } else {
        format!("{} […]", message[..end].rsplit_once(' ').map_or(&message[..end], |(words, _)| words))
    }
}

/// The honest answer where nothing can be shown: the first error, and the boundary.
pub fn unknown(results: &Results, group: &Group) -> Cause {
    let bad = group.bad(results);
    let (symptom, diagnostic) = symptom(bad);
    let error = match (diagnostic, symptom) {
        (Some(first), _) => {
            first.user.as_ref().map_or(String::new(), |place| format!("{place}: ")) + &quoted(&first.message)
        }
        (None, symptom) => {
            if let Symptom::Other(line) = symptom {
                quoted(&line)
            } else {
                String::new()
            }
        }
    };
    let fine = if bad.status == Status::Warn { "It is quiet" } else { "It builds" };
    match group.good(results) {
        Some((good, Some(axis))) => Cause::new(
            CauseKind::Unknown,
            format!("{fine} with {} and not with {}: {error}.", axis.value(good), axis.value(bad)),
        )
        .fix(format!("Stay on {} until this is understood.", axis.value(good))),
        Some((good, None)) => {
            Cause::new(CauseKind::Unknown, format!("{fine} on {} and not on {}: {error}.", good.at(), bad.at()))
        }
        None => Cause {
            fix: matches!(group.symptom, Symptom::MissingHeader(_))
                .then(|| "If the header is another library's, add its package to the target's `packages`.".into()),
            ..Cause::new(CauseKind::Unknown, format!("{fine} in no cell of this run: {error}."))
        },
    }
}

/// Which of the host's headers a diagnostic was raised in, if any.
pub fn host_header(results: &Results, cell: &Cell, diagnostic: &Diagnostic) -> Option<String> {
    let file = &diagnostic.at.as_ref().filter(|at| diagnostic.user.as_ref() != Some(at))?.file;
    let fingerprint = &results.toolchain_of(cell)?.fingerprint;
    let name = file.rsplit('/').next().unwrap_or(file);
    match file {
        _ if !file.starts_with("$HOST_COMPILER") && !file.starts_with('/') => None,
        _ if name.contains("intrin") => Some(format!("the intrinsics header {name} of {}", cell.compiler)),
        _ if file.contains("/c++/") => Some({
            let folder = if file.ends_with(&format!("/bits/{name}")) { "bits/" } else { "" };
            format!("<{folder}{name}> of libstdc++ {}", fingerprint.libstdcxx)
        }),
        _ if file.contains("/gcc/") || file.contains("/clang/") => Some(format!("{name} of {}", cell.compiler)),
        _ if ["/bits/", "/sys/", "/math.h", "/stdlib.h", "/stdio.h", "/string.h", "/time.h"]
            .iter()
            .any(|part| file.contains(part)) =>
        {
            Some(format!("{name} of glibc {}", fingerprint.glibc))
        }
        _ => None,
    }
}

pub fn host_headers_cause(cell: &Cell, header: &str, diagnostic: &Diagnostic) -> Cause {
    let fix = match header {
        _ if header.contains("intrinsics") => {
            "Keep the intrinsics headers out of .cu files (#ifndef __CUDACC__), or use an older compiler or a newer toolkit."
        }
        _ if header.contains("glibc") => "Build on a distro with an older glibc, or use a newer toolkit.",
        _ => "Use a host compiler whose library this toolkit supports, or a newer toolkit.",
    };
    Cause::new(
        CauseKind::HostHeaders,
        format!("nvcc {} cannot read {header}: {}.", cell.toolkit, quoted(&diagnostic.message)),
    )
    .fix(fix)
}

/// What the diagnostics say outright.
pub fn evident(results: &Results, group: &Group) -> Option<Cause> {
    let bad = group.bad(results);
    let (toolkit, diagnostic) = (bad.toolkit, symptom(bad).1?);
    Some(match &group.symptom {
        Symptom::ArchDeprecated(floor) => Cause::new(
            CauseKind::ArchUnsupported,
            format!("CUDA {toolkit} warns that archs below sm_{floor} will be removed."),
        )
        .fix(format!("Plan to move to sm_{floor} or newer; -Wno-deprecated-gpu-targets silences the warning.")),
        Symptom::ArchRefused(arch) => Cause::new(
            CauseKind::ArchUnsupported,
            format!("The build's own flags ask for {arch}, which CUDA {toolkit} does not have."),
        )
        .fix(format!("Take {arch} out of the project's arch list, or have the command pass {{arch}}.")),
        Symptom::ArchLacks(feature) => Cause::new(
            CauseKind::ArchFeature,
            format!("`{feature}` is not available on {}.", group.spread(results, Axis::Arch)),
        )
        .fix("Guard it by __CUDA_ARCH__ and give another path, or build this file only for archs that have it."),
        Symptom::NeedsStandard(standard) => Cause::new(
            CauseKind::Dialect,
            format!(
                "With CUDA {toolkit} the code needs C++{}: {}.",
                standard.0,
                quoted(diagnostic.message.split(". ").next()?.trim_start_matches("#error "))
            ),
        )
        .fix(format!("Build with -std={standard}.")),
        Symptom::Deprecated(name) => {
            let by = if matches!(group.good(results), Some((_, Some(Axis::Compiler | Axis::Std)))) {
                format!("With {}", group.good(results)?.1?.value(bad))
            } else {
                format!("In CUDA {toolkit}")
            };
            let what = if name.contains(' ') {
                format!("the build is told: {}", quoted(name))
            } else {
                format!("`{name}` is deprecated")
            };
            let advice =
                diagnostic.message.split_once("deprecated: ").or(diagnostic.message.split_once("deprecated (\""));
            let advice = advice.map(|(_, advice)| {
                format!(
                    "Its header says: {}.",
                    quoted(advice.split(" [-W").next().unwrap_or(advice).trim_end_matches("\")"))
                )
            });
            let fatal = if diagnostic.error { ", and -Werror makes that an error" } else { "" };
            Cause::new(CauseKind::Deprecated, format!("{by} {what}{fatal}."))
                .fix(advice.unwrap_or_else(|| "Move off it before a later release removes it.".into()))
        }
        _ => return None,
    })
}

/// With no toolchain to ask.
pub fn first_guess(results: &Results, group: &Group) -> Cause {
    let bad = group.bad(results);
    let in_host = || {
        let diagnostic = symptom(bad).1.filter(|first| first.error && !first.instantiated)?;
        Some(host_headers_cause(bad, &host_header(results, bad, diagnostic)?, diagnostic))
    };
    let known = || migrations::find(bad).filter(|known| !known.only_if_proven).map(|known| known.cause);
    evident(results, group).or_else(in_host).or_else(known).unwrap_or_else(|| unknown(results, group))
}

/// Worst first. Causes that differ only in the toolkit that they name are one finding.
pub fn findings(cells: &[Cell]) -> Vec<Finding> {
    let mut groups: BTreeMap<_, Vec<(&Cell, &Arc<Cause>)>> = BTreeMap::new();
    for (cell, cause) in cells.iter().filter_map(|cell| Some((cell, cell.cause.as_ref()?))) {
        let order = [Status::Fail, Status::Warn, Status::Unsupported].iter().position(|status| *status == cell.status);
        let summary = if cell.status == Status::Unsupported {
            cause.summary.replace(&format!("CUDA {}", cell.toolkit), "\0")
        } else {
            cause.summary.clone()
        };
        groups.entry((order, summary)).or_default().push((cell, cause));
    }
    let finding = |((_, summary), members): ((_, String), Vec<(&Cell, &Arc<Cause>)>)| {
        let toolkits = listed(members.iter().map(|(cell, _)| cell.toolkit).collect::<BTreeSet<_>>());
        let (first, cause) = members[0];
        let cause =
            Arc::new(Cause { summary: summary.replace('\0', &format!("CUDA {toolkits}")), ..Cause::clone(cause) });
        Finding {
            status: first.status.clone(),
            cause,
            cells: members.iter().map(|(cell, _)| cell.id.clone()).collect(),
        }
    };
    groups.into_iter().map(finding).collect()
}
