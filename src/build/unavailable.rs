//! What a failed build says of its environment: a library, a program or a file that it was not given.

use super::Config;
use crate::{
    call::{Completed, flags},
    engine::Kind,
    results::Diagnostic,
    toolchain::libraries,
};
use regex::Regex;
use std::sync::LazyLock;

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
pub(super) fn lacking(config: &Config, calls: &[Completed], first: Option<&Diagnostic>, log: &str) -> Option<String> {
    not_copied(config, calls, first, log).or_else(|| not_installed(config, calls, first, log))
}

/// A file that the user has, and that the copy of their project leaves out.
fn not_copied(config: &Config, calls: &[Completed], first: Option<&Diagnostic>, log: &str) -> Option<String> {
    static ABSENT: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"No rule to make target [`']([^']+)'",
            r"([^\s'`:]+)'?: No such file or directory",
            r"cannot (?:find|open) ([^\s:]+)",
            r#"Cannot find source file:\s+(\S+)|given source\s+"([^"]+)"\s+which\s+is\s+not"#,
        ];
        Regex::new(&forms.join("|")).expect("the patterns are valid")
    });
    let snapshot = config.snapshot;
    let Some(first) = first.filter(|first| first.tool != "cmake") else {
        if log.contains("not a git repository") && snapshot.is_in_repository() {
            return Some("The build asks git about the project, and the copy that it runs in leaves out `.git`. Give the build its version in another way, as through `env`.".into());
        }
        let mut named = ABSENT.captures_iter(log).filter_map(|found| found.iter().skip(1).flatten().next());
        return named.find_map(|name| snapshot.why_left_out(&snapshot.folder(), name.as_str()));
    };
    let call = &calls.iter().find(|call| call.failed() && Some(call.unit()) == first.unit)?.call;
    let named = ABSENT.captures(&first.message).and_then(|found| found.iter().skip(1).flatten().next());
    let name = missing_header(first).or(named.map(|name| name.as_str()))?;
    let beside = first.at.as_ref().and_then(|at| snapshot.folder_of(&at.file));
    let mut folders = beside.into_iter().chain(flags::includes(&call.arguments).0).chain([".".into()]);
    folders.find_map(|folder| {
        snapshot.why_left_out(&call.folder, &std::path::Path::new(&folder).join(name).to_string_lossy())
    })
}

fn not_installed(config: &Config, calls: &[Completed], first: Option<&Diagnostic>, log: &str) -> Option<String> {
    static TOOL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:\S*sh: (?:line )?[0-9]+|g?make\S*): ([\w.+-]+): (?:(?:[Cc]ommand )?not found|No such file or directory)$").unwrap()
    });
    static CMAKE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"CUDA::([A-Za-z]+)|Could NOT find (\w+)|package configuration file provided by\s+"(\w+)""#)
            .unwrap()
    });
    let provision = &config.toolchain.provision;
    let library = |what: &str, name: &str| {
        let lacking = provision.libraries.as_ref().is_some_and(|held| !held.contains(name));
        lacking.then(|| format!("{what} is part of the toolkit's {name}, which this target was not given. Add libraries = [\"{name}\"] to it."))
    };
    let package = |what: &str, name: &str| {
        let name =
            if config.engine == Kind::Local { format!("\"{name}\"") } else { "the distro's package for it".into() };
        Some(format!("{what} is not in the cell's environment. Add packages = [{name}] to the target."))
    };
    let gap = |name: &str| {
        let from_wheels = provision.toolkit_origin.contains("wheels") && NOT_IN_WHEELS.contains(&name);
        from_wheels.then(|| format!("NVIDIA's wheels leave out {name}, which a stock toolkit has. Use --engine docker or an installed toolkit."))
    };
    let Some(first) = first else {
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
            None if links_from_own_folder(calls) => None,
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

fn links_from_own_folder(calls: &[Completed]) -> bool {
    let mut folders = calls.iter().flat_map(|Completed { call, .. }| {
        let joined = call.arguments.iter().filter_map(|argument| argument.strip_prefix("-L")).map(str::to_owned);
        joined.chain(flags::values(&call.arguments, &["-L", "--library-path"]))
    });
    folders.any(|folder| !folder.is_empty() && (!folder.starts_with('/') || folder.contains("/src")))
}
