//! The compatibility tables.

use super::{
    catalog::{Catalog, Support},
    check::{self, Check, Os, Verdict},
    document::{Cell, Document, Table},
    evidence::{Evidence, Kind},
    facts::{FACTS, cite},
    studio::Studio,
};
use crate::toolchain::{Arch, Family, published};
use std::collections::BTreeSet;

/// Every table, newest toolkit first.
pub fn all(catalog: &Catalog) -> Document {
    let toolkits: Vec<&Support> = catalog.toolkits.iter().rev().collect();
    Document {
        title: "CUDA compatibility".into(),
        lead: vec![
            "Each cell is marked with how it is known; the marks are explained at the end. X.Y stands for the newest \
             patch of that toolkit. Nothing here was compiled with MSVC or Xcode."
                .into(),
        ],
        tables: vec![
            linux(&toolkits),
            studios_by_toolkit(catalog, &toolkits),
            toolkits_by_studio(catalog),
            macos(&toolkits),
            archs_by_toolkit(&toolkits),
            toolkits_by_arch(catalog),
            drivers(&toolkits),
            wsl(),
            limits(catalog),
        ],
    }
}

/// Some toolkits' rows of those tables.
pub fn some(catalog: &Catalog, name: &str, supports: &[Support]) -> Document {
    let row = Vec::from_iter(supports.iter().rev());
    let mut tables =
        vec![linux(&row), studios_by_toolkit(catalog, &row), macos(&row), archs_by_toolkit(&row), drivers(&row)];
    tables.retain(|table| !table.rows.is_empty());
    Document { title: format!("CUDA {name}"), lead: vec![], tables }
}

fn linux(toolkits: &[&Support]) -> Table {
    let rows = toolkits.iter().map(|support| {
        let tried = |built: bool| {
            let tried = support.compilers_tried.iter().filter(|(_, tried)| tried.value == built);
            let names: Vec<String> = tried.clone().map(|(compiler, _)| compiler.to_string()).collect();
            let text = if names.is_empty() { "-".into() } else { names.join(", ") };
            Cell::new(text, tried.map(|(_, tried)| tried.evidence.clone()))
        };
        vec![
            Cell::plain(support.toolkit),
            Cell::fact(support.newest(Family::Gcc)),
            Cell::fact(support.newest(Family::Clang)),
            Cell::fact(support.gcc.min.clone()),
            Cell::fact(support.clang.min.clone()),
            tried(true),
            tried(false),
        ]
    });
    let columns = &["Toolkit", "Newest gcc", "Newest clang", "Oldest gcc", "Oldest clang", "Built with", "Refused"];
    Table::new("linux", "gcc and clang on Linux", columns, rows)
        .notes(["A newest version is marked as compiled only if it built and the next one was refused. nvcc does not \
             enforce the oldest ones. Within the limits, nvcc can still fail on a newer glibc or libstdc++."])
        .notes(labelled(toolkits, |support| &support.notes))
}

fn labelled(toolkits: &[&Support], notes: fn(&Support) -> &Vec<String>) -> Vec<String> {
    toolkits
        .iter()
        .flat_map(|support| notes(support).iter().map(|note| format!("{}: {note}", support.toolkit)))
        .collect()
}

fn studios_by_toolkit(catalog: &Catalog, toolkits: &[&Support]) -> Table {
    let rows = toolkits.iter().map(|support| {
        let checks = FACTS.studios.rows.iter().map(|studio| (studio, check::studio(catalog, support, studio)));
        let working: Vec<(&Studio, Check)> = checks.filter(|(_, check)| check.verdict.works()).collect();
        let next =
            working.last().and_then(|(last, _)| FACTS.studios.rows.iter().find(|studio| studio.msvc > last.msvc));
        let next = next.map(|studio| (studio, check::studio(catalog, support, studio)));
        let end = |end: Option<&(&Studio, Check)>, name: fn(&Studio) -> String| match end {
            Some((studio, check)) => Cell::new(name(studio), check.evidence.clone()),
            None => Cell::unknown(),
        };
        let range = support.msvc.min.as_ref().zip(support.msvc.max.clone());
        let range = range.map(|(min, max)| max.evidence.of(format!("{} to {}", min.value, max.value)));
        let ceiling = support.msvc_refused_from.clone().map(|from| from.evidence.of(format!("below {}", from.value)));
        let stopped_by = match next {
            Some((studio, Check { verdict: Verdict::No, evidence, .. })) => {
                let by_guard = check::msvc_guard(support, studio.msvc).verdict == Verdict::No;
                Cell::new(if by_guard { "nvcc" } else { "STL1002" }, evidence)
            }
            None if !working.is_empty() => Cell::plain("-"),
            _ => Cell::unknown(),
        };
        vec![
            Cell::plain(support.toolkit),
            Cell::fact(range.or(ceiling)),
            end(working.first(), Studio::name),
            end(working.last(), Studio::name),
            end(working.last(), Studio::toolset),
            stopped_by,
        ]
    });
    let columns = &["Toolkit", "_MSC_VER accepted", "Oldest", "Newest", "Newest toolset", "Next is refused by"];
    Table::new("visual-studio", "Visual Studio for each toolkit", columns, rows).notes([
        "The year is not enough: the error message of 12.0 to 12.3 allows \"2022\", but the condition refuses 17.10 \
         and later. What counts is the toolset, and a newer Visual Studio can install an older one.",
    ]).notes(labelled(toolkits, |support| &support.msvc_notes))
}

fn toolkits_by_studio(catalog: &Catalog) -> Table {
    let rows = FACTS.studios.rows.iter().rev().map(|studio| {
        let check = |support: &Support| check::studio(catalog, support, studio);
        let working = catalog.toolkits.iter().map(check).filter(|check| check.verdict.works());
        let with = |verdict| catalog.spans(|support| check(support).verdict == verdict);
        let library = match (studio.stl, studio.stl_unsure_below) {
            (Some(oldest), None) => Cell::new(oldest, [cite("stl")]),
            (Some(oldest), Some(unsure)) => Cell::new(format!("{oldest} or {unsure}"), [cite("stl")]),
            (None, _) => Cell::plain("-"),
        };
        vec![
            Cell::plain(studio.name()),
            Cell::plain(studio.toolset()),
            Cell::new(studio.msvc, [cite("microsoft")]),
            library,
            Cell::new(with(Verdict::Yes).unwrap_or("none".into()), working.flat_map(|check| check.evidence)),
            with(Verdict::Unknown).map_or(Cell::plain("-"), |spans| Cell::new(spans, [Evidence::unknown()])),
        ]
    });
    let columns = &["Visual Studio", "Toolset", "_MSC_VER", "Library needs", "Works with", "Unknown"];
    Table::new("toolkits-by-visual-studio", "Toolkits for each Visual Studio", columns, rows).notes([
        "Microsoft's standard library refuses older toolkits than \"Library needs\" with error STL1002, which \
         -allow-unsupported-compiler does not lift. That check is absent from 16.5 to 16.9; older libraries were not \
         read. 10.1.2 is 10.1 Update 2.",
        "Visual Studio 2026 is listed by toolset, as its updates do not fix the compiler's version. The library's \
         source has no tag for 14.52: 14.51 needs 13.2, and the main branch 13.3.",
    ])
}

fn macos(toolkits: &[&Support]) -> Table {
    let rows = toolkits.iter().filter_map(|support| {
        let mac = FACTS.macos.get(&support.toolkit.series())?;
        let fact = |value: &Option<String>| Cell::fact(value.clone().map(|value| cite(&mac.source).of(value)));
        Some(vec![Cell::plain(support.toolkit), fact(&mac.xcode), fact(&mac.system), Cell::plain(&mac.note)])
    });
    Table::new("macos", "Xcode on macOS", &["Toolkit", "Xcode", "macOS", "Note"], rows).notes([
        "Support for macOS ends with 10.2. These are versions that users report to work, and no limits: the check is \
         in the nvcc program, not in its header, and NVIDIA's own table was not found.",
    ])
}

fn archs_by_toolkit(toolkits: &[&Support]) -> Table {
    let rows = toolkits.iter().map(|support| {
        let list = |specific: bool| {
            Cell::fact(support.archs.clone().map(|archs| {
                let names = archs.value.iter().filter(|arch| is_specific(**arch) == specific).map(|arch| arch.bare());
                let names = names.collect::<Vec<_>>().join(" ");
                archs.evidence.of(if names.is_empty() { "none".into() } else { names })
            }))
        };
        vec![Cell::plain(support.toolkit), list(false), list(true)]
    });
    Table::new("archs", "Archs for each toolkit", &["Toolkit", "sm_", "For one chip (a) or family (f)"], rows)
}

/// Whether an arch has an `a` or `f` suffix.
pub fn is_specific(arch: Arch) -> bool {
    matches!(arch, Arch::Sm(_, Some(_)))
}

fn known_archs(catalog: &Catalog) -> BTreeSet<Arch> {
    catalog.toolkits.iter().filter_map(|support| support.archs.as_ref()).flat_map(|archs| archs.value.clone()).collect()
}

fn family(arch: Arch) -> Cell {
    Cell::fact(
        arch.number().and_then(|number| FACTS.archs.get(&Arch::Sm(number, None))).map(|facts| facts.family.known()),
    )
}

fn toolkits_by_arch(catalog: &Catalog) -> Table {
    let rows = known_archs(catalog).into_iter().rev().map(|arch| {
        let mut building = catalog.toolkits.iter().filter_map(|support| {
            support.builds(arch).filter(|builds| builds.value).map(|builds| builds.evidence.of(support.toolkit))
        });
        let last = building.clone().next_back().map(|last| {
            let is_newest = catalog.toolkits.iter().all(|support| support.toolkit <= last.value);
            last.evidence.of(format!("{}{}", last.value, if is_newest { " (current)" } else { "" }))
        });
        let published = FACTS.archs.get(&arch).and_then(|facts| facts.first.as_ref()).map(|first| first.known());
        vec![Cell::plain(arch), family(arch), Cell::fact(published.or_else(|| building.next())), Cell::fact(last)]
    });
    Table::new("toolkits-by-arch", "Toolkits for each arch", &["Arch", "Family", "First toolkit", "Last toolkit"], rows)
        .notes([
            "13.0 renames sm_101 to sm_110. Published tables differ on the first toolkit for sm_72 (9.0, 9.2 or 10.0), \
             sm_87 (11.4 or 11.5), and sm_32, sm_50, sm_52 and sm_53 (all before 8.0).",
        ])
}

fn drivers(toolkits: &[&Support]) -> Table {
    let rows = toolkits.iter().map(|support| {
        let toolkit = support.toolkit;
        let date =
            published::release_date(toolkit).map(|date| Evidence::new(Kind::Published, date.source).of(date.value));
        let mut cells = vec![Cell::plain(toolkit), Cell::fact(date)];
        for os in [Os::Linux, Os::Windows] {
            cells.extend([check::own_driver(toolkit, os), check::driver_floor(toolkit, os)].map(Cell::fact));
        }
        cells
    });
    let columns = &["Toolkit", "Released", "Linux, own", "Linux, floor", "Windows, own", "Windows, floor"];
    Table::new("drivers", "Drivers", columns, rows).notes([
        "The date and the own driver are those of the first release of X.Y. That driver, or any later one, runs \
         everything. From the floor up, machine code runs, but PTX fails with error 222 and newer APIs with error 36. \
         A bare number is a driver branch.",
    ])
}

fn wsl() -> Table {
    let rows = FACTS.wsl.rows.iter().map(|(what, need)| vec![Cell::plain(what), Cell::new(need, [cite("wsl")])]);
    Table::new("wsl2", "WSL2", &["What", "Need"], rows).notes(["Host compilers and archs are those of Linux."])
}

fn limits(catalog: &Catalog) -> Table {
    const KEYS: [(&str, u64); 7] = [
        ("threads_per_block", 1),
        ("threads_per_sm", 1),
        ("blocks_per_sm", 1),
        ("registers_per_block", 1),
        ("registers_per_sm", 1),
        ("shared_bytes_per_block", 1024),
        ("shared_bytes_per_sm", 1024),
    ];
    let name = |capability: u32| format!("{}.{}", capability / 10, capability % 10);
    let capabilities: BTreeSet<u32> = known_archs(catalog).into_iter().filter_map(Arch::number).collect();
    let rows = capabilities.iter().rev().filter_map(|&capability| {
        let limits = published::limits(capability)?;
        let evidence = Evidence::new(Kind::Published, limits.source);
        let cells = KEYS.map(|(key, unit)| Cell::new(limits.value[key] / unit, [evidence.clone()]));
        Some([Cell::plain(name(capability))].into_iter().chain(cells).collect())
    });
    let columns = &[
        "Capability",
        "Threads per block",
        "Threads per SM",
        "Blocks per SM",
        "Registers per block",
        "Registers per SM",
        "Shared KiB per block",
        "Shared KiB per SM",
    ];
    let missing = capabilities.iter().copied().filter(|capability| published::limits(*capability).is_none());
    Table::new("limits", "Limits of each compute capability", columns, rows).notes([
        "Shared memory per block is the most that a kernel can opt in to.".to_owned(),
        format!("The limits are unknown for {}.", missing.map(name).collect::<Vec<_>>().join(", ")),
    ])
}
