//! What the diagnostics alone show of a break's cause.

use super::{groups::Group, migrations, neighbours::Axis, symptom::Symptom};
use crate::{
    inspect::names::{readable, short, untagged},
    results::{Cause, CauseKind, Cell, Diagnostic, Remedy, Results, Status},
    toolchain::Arch,
};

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
    let error = match (group.diagnostics().first(), &group.symptom) {
        (Some(first), _) => {
            first.user.as_ref().map_or(String::new(), |place| format!("{place}: ")) + &quoted(&first.message)
        }
        (None, Symptom::Other(line)) => quoted(line),
        (None, _) => String::new(),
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

/// What a warning of a deprecation passes on from the header.
pub fn advice(warning: &Diagnostic) -> Option<String> {
    let (_, advice) = warning.message.split_once("deprecated: ").or(warning.message.split_once("deprecated (\""))?;
    Some(quoted(advice.split(" [-W").next().unwrap_or(advice).trim_end_matches("\")")))
}

/// What the diagnostics say outright.
pub fn evident(results: &Results, group: &Group) -> Option<Cause> {
    let bad = group.bad(results);
    let (toolkit, diagnostic) = (bad.toolkit, group.diagnostics().first()?);
    Some(match &group.symptom {
        Symptom::ArchDeprecated(floor) => Cause::new(
            CauseKind::ArchUnsupported,
            format!("CUDA {toolkit} warns that archs below sm_{floor} will be removed."),
        )
        .fix(format!("Plan to move to sm_{floor} or newer; -Wno-deprecated-gpu-targets silences the warning.")),
        Symptom::ArchRefused(arch) if arch.parse::<Arch>().is_err() => Cause::new(
            CauseKind::BuildScript,
            format!("The build files make `{arch}` of {}, and that is no arch.", bad.arch),
        )
        .fix("Mend how they take an arch apart: from sm_100 on, its major number has two digits."),
        Symptom::UnknownOption(option) if option.starts_with("-std=") && diagnostic.tool == "nvcc" => {
            let newest = results.toolchain_of(bad).and_then(|toolchain| toolchain.fingerprint.standards.last());
            let fix =
                newest.map(|newest| format!("Give nvcc -std={newest}, or use a toolkit that has a later standard."));
            Cause { fix, ..Cause::new(CauseKind::Dialect, format!("nvcc {toolkit} does not have {option}.")) }
        }
        Symptom::UnknownOption(option) => {
            // nvcc hands on to the host compiler what it does not know, if CMake asks it to.
            let good = group.good(results).filter(|(_, axis)| matches!(axis, Some(Axis::Toolkit | Axis::Compiler)));
            let axis = good.and_then(|(_, axis)| axis).unwrap_or(if diagnostic.tool == "host" {
                Axis::Compiler
            } else {
                Axis::Toolkit
            });
            let known = good.map(|(good, _)| format!(", which {} does", axis.value(good))).unwrap_or_default();
            Cause::new(
                CauseKind::OptionUnsupported,
                format!("{} does not know the option {option}{known}.", axis.value(bad)),
            )
            .fix(format!("Pass {option} only to the releases that have it."))
        }
        Symptom::OverLimit(what) => {
            let sizes = diagnostic
                .message
                .split(|c: char| !c.is_alphanumeric())
                .filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
            let sizes = match Vec::from_iter(sizes)[..] {
                [needed, most] => format!(": {needed} bytes, of at most {most}"),
                _ => String::new(),
            };
            let whose = diagnostic
                .message
                .split('\'')
                .nth(1)
                .map_or("The device code".into(), |name| format!("`{}`", short(&readable(name))));
            let fix = match what.as_str() {
                "shared data" => {
                    "Make its static shared memory smaller, or allocate it at launch and raise the limit with cudaFuncSetAttribute."
                }
                _ => "Make it smaller, or move it to global memory and pass a pointer.",
            };
            Cause::new(
                CauseKind::ResourceLimit,
                format!("{whose} uses too much {what} on {}{sizes}.", group.spread(results, Axis::Arch)),
            )
            .fix(fix)
        }
        Symptom::ArchRefused(arch) => Cause::new(
            CauseKind::ArchUnsupported,
            format!("The build's own flags ask for {arch}, which CUDA {toolkit} does not have."),
        )
        .fix(format!("Ask for {arch} only of the toolkits that have it, or take it out of the project's arch list.")),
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
        .fix(format!("Build with -std={standard}."))
        .cured_by(&[format!("-std={standard}")]),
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
            let advice = advice(diagnostic).map(|advice| format!("Its header says: {advice}."));
            let fatal = if diagnostic.error { ", and -Werror makes that an error" } else { "" };
            let successor = self::advice(diagnostic).and_then(|advice| crate::probe::api::successor(&advice));
            Cause {
                subject: Some(name.clone()).filter(|name| !name.contains(' ')),
                remedy: Remedy { successor, ..Remedy::default() },
                ..Cause::new(CauseKind::Deprecated, format!("{by} {what}{fatal}."))
                    .fix(advice.unwrap_or_else(|| "Move off it before a later release removes it.".into()))
            }
        }
        _ => return None,
    })
}

/// With no toolchain to ask.
pub fn first_guess(results: &Results, group: &Group) -> Cause {
    let bad = group.bad(results);
    let in_host = || {
        let diagnostic = group.diagnostics().first().filter(|first| first.error && !first.instantiated)?;
        Some(host_headers_cause(bad, &host_header(results, bad, diagnostic)?, diagnostic))
    };
    let known = || {
        migrations::find(bad.toolkit, group.diagnostics())
            .filter(|known| !known.only_if_proven)
            .map(|known| known.cause)
    };
    evident(results, group).or_else(in_host).or_else(known).unwrap_or_else(|| unknown(results, group))
}
