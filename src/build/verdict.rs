//! What a toolkit refuses before any build, and what a failed build says about the environment.

use super::{Order, flags, verify::Evidence};
use crate::{
    engine::Kind,
    results::{Cause, CauseKind, Coordinates, Diagnostic, Fingerprint},
    toolchain::{Standard, libraries},
};
use regex::Regex;
use std::sync::LazyLock;

/// Why this toolkit cannot build this cell at all. These come from running it, so they are proven.
pub fn refusal(at: &Coordinates, fingerprint: &Fingerprint, guard_overridden: bool) -> Option<Cause> {
    let toolkit = at.toolkit;
    let standard = at.variant.get("std").and_then(|name| name.parse::<Standard>().ok());
    let cause = if let Some(message) = fingerprint.refusal.as_ref().filter(|_| !guard_overridden) {
        let (family, newest) =
            (at.compiler.family, fingerprint.newest(at.compiler.family).filter(|newest| *newest < at.compiler.major));
        let cause = match newest {
            Some(newest) => Cause::new(CauseKind::CompilerUnsupported, format!("The version guard of CUDA {toolkit} refuses {}: it admits {family} up to {newest}.", at.compiler))
                .fix(format!("Use {family}-{newest} or a newer toolkit; -allow-unsupported-compiler lifts the guard at your own risk.")),
            None => Cause::new(CauseKind::CompilerUnsupported, format!("The version guard of CUDA {toolkit} refuses {}: {message}", at.compiler)),
        };
        Cause { first_error: Some(message.clone()), ..cause }
    } else if !fingerprint.has_arch(at.arch) {
        let (oldest, newest) = (fingerprint.archs.first()?, fingerprint.archs.last()?);
        let (how, fix) = match at.arch.real() {
            arch if arch < *oldest => (
                format!("the oldest arch there is {oldest}"),
                format!("Use {oldest} or newer, and keep an older toolkit for {} GPUs.", at.arch),
            ),
            arch if arch.number() > newest.number() => (
                format!("the newest arch there is {newest}"),
                format!("Use a newer toolkit for {}, or ship PTX of an older arch.", at.arch),
            ),
            _ => (
                "nvcc does not list it".into(),
                format!("`matrix compat --arch {}` shows the toolkits that have it.", at.arch),
            ),
        };
        Cause::new(CauseKind::ArchUnsupported, format!("CUDA {toolkit} cannot build for {}: {how}.", at.arch)).fix(fix)
    } else {
        let standard = standard
            .filter(|standard| !fingerprint.standards.is_empty() && !fingerprint.standards.contains(standard))?;
        Cause::new(CauseKind::Dialect, format!("CUDA {toolkit} cannot build with -std={standard}."))
            .fix(format!("Use {} or a newer toolkit.", fingerprint.standards.last()?))
    };
    Some(Cause { proven: true, ..cause })
}

/// The header that a diagnostic says is missing.
pub fn missing_header(diagnostic: &Diagnostic) -> Option<&str> {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(\S+): No such file or directory|^'(\S+)' file not found|^cannot open source file "(\S+)""#)
            .unwrap()
    });
    MISSING.captures(&diagnostic.message)?.iter().skip(1).flatten().next().map(|name| name.as_str())
}

/// Libraries that are no part of a toolkit, by how their headers start, and the package that has each.
const THIRD_PARTY: [(&str, &str); 22] = [
    ("zlib.h", "zlib"),
    ("mpi.h", "openmpi"),
    ("boost/", "libboost-devel"),
    ("Eigen/", "eigen"),
    ("gtest/", "gtest"),
    ("png.h", "libpng"),
    ("hdf5.h", "hdf5"),
    ("fftw3.h", "fftw"),
    ("cudnn", "cudnn"),
    ("nccl.h", "nccl"),
    ("omp.h", "llvm-openmp"),
    ("benchmark/", "benchmark"),
    ("gmp.h", "gmp"),
    ("gsl/", "gsl"),
    ("openssl/", "openssl"),
    ("curl/", "libcurl"),
    ("jpeglib.h", "libjpeg-turbo"),
    ("opencv2/", "libopencv"),
    ("fmt/", "fmt"),
    ("cblas.h", "openblas"),
    ("numa.h", "libnuma"),
    ("Python.h", "python"),
];
/// In a stock toolkit, and in no wheel.
const NOT_IN_WHEELS: [&str; 2] = ["nvfunctional", "-lculibos"];

/// If a build failed for want of something that it was not given: what, and the line that would provide it.
pub(super) fn unavailable(order: &Order, evidence: &Evidence, diagnostics: &[Diagnostic], log: &str) -> Option<String> {
    static TOOL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:\S*sh: (?:line )?[0-9]+|g?make\S*): ([\w.+-]+): (?:(?:[Cc]ommand )?not found|No such file or directory)$").unwrap()
    });
    static CMAKE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"CUDA::([A-Za-z]+)|Could NOT find (\w+)|package configuration file provided by\s+"(\w+)""#)
            .unwrap()
    });
    let provision = &order.ready.provision;
    let library = |what: &str, name: &str| {
        let lacking = provision.libraries.as_ref().is_some_and(|held| !held.contains(name));
        lacking.then(|| format!("{what} is part of the toolkit's {name}, which this target was not given. Add libraries = [\"{name}\"] to it."))
    };
    let package = |what: &str, name: &str| {
        let name =
            if order.engine == Kind::Local { format!("\"{name}\"") } else { "the distro's package for it".into() };
        Some(format!("{what} is not in the cell's environment. Add packages = [{name}] to the target."))
    };
    let gap = |name: &str| {
        let from_wheels = provision.toolkit_origin.contains("wheels") && NOT_IN_WHEELS.contains(&name);
        from_wheels.then(|| format!("NVIDIA's wheels leave out {name}, which a stock toolkit has. Use --engine docker or an installed toolkit."))
    };
    let Some(first) = diagnostics.iter().find(|diagnostic| diagnostic.error) else {
        let tool = TOOL.captures(log)?.get(1)?.as_str();
        return package(&format!("The program `{tool}`"), tool).filter(|_| !log.contains("No rule to make target"));
    };
    if first.tool == "cmake" && first.message.contains("or higher is required") {
        return Some(format!("{}. Use the other engine, or a newer distro.", first.message.trim_end_matches('.')));
    }
    if let Some(header) = missing_header(first) {
        let what = format!("<{header}>");
        if let Some(name) = libraries::with_header(header) {
            return library(&what, name);
        }
        let known = THIRD_PARTY.iter().find(|(start, _)| header.starts_with(start));
        return gap(header).or_else(|| package(&what, known?.1));
    }
    if let Some(file) = first.message.strip_prefix("cannot find -l").and_then(|rest| rest.split([':', ' ']).next()) {
        let what = format!("-l{file}");
        return match libraries::with_file(file) {
            // A library that was given, and lacks the very file that it is linked by, was packaged without it.
            Some(name) => library(&what, name).or_else(|| {
                let packaged_without = provision.libraries.is_some() && libraries::ALL[name].link.iter().any(|link| link == file);
                packaged_without.then(|| format!("The package of {name} for this toolkit has no lib{file}.so. Use --engine docker or an installed toolkit."))
            }),
            None if file.starts_with("cu") || file.starts_with("nv") => gap(&what),
            // The project looks in a folder of its own, so it was to build this library itself.
            None if links_from_own_folder(evidence) => None,
            None => package(&what, if file == "z" { "zlib" } else { file }),
        };
    }
    let wanted = CMAKE.captures(log).filter(|_| first.tool == "cmake")?;
    match (wanted.get(1), wanted.get(2).or(wanted.get(3))) {
        (Some(target), _) => library(
            &wanted[0],
            libraries::with_file(target.as_str())
                .or(libraries::with_header(&format!("{}.h", target.as_str())))
                .or(target.as_str().starts_with("nvtx").then_some("nvtx"))?,
        ),
        (_, name) => name
            .filter(|name| !name.as_str().starts_with("CUDA"))
            .and_then(|name| package(name.as_str(), &name.as_str().to_lowercase())),
    }
}

fn links_from_own_folder(evidence: &Evidence) -> bool {
    let calls = evidence.nvcc_calls.iter().chain(&evidence.host_calls);
    let mut folders = calls.flat_map(|call| {
        let joined = call.arguments.iter().filter_map(|argument| argument.strip_prefix("-L")).map(str::to_owned);
        joined.chain(flags::values(&call.arguments, &["-L", "--library-path"]))
    });
    folders.any(|folder| !folder.is_empty() && (!folder.starts_with('/') || folder.contains("/src")))
}
