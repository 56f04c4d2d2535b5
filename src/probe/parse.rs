//! The answers of `probe.sh` to a [`Fingerprint`].

use crate::{
    inspect,
    results::Fingerprint,
    toolchain::{Arch, Compiler, Family, Standard},
};
use regex::Regex;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

/// An error says why the toolchain cannot be used at all.
pub fn fingerprint(answers: &Path) -> Result<Fingerprint, String> {
    let read =
        |name: &str| String::from_utf8_lossy(&std::fs::read(answers.join(name)).unwrap_or_default()).into_owned();
    if answers.join("host-broken").exists() {
        return Err(format!(
            "the host compiler cannot read its own C++ library: {}",
            read("host-errors").lines().next().unwrap_or_default()
        ));
    }
    let version = read("version");
    let nvcc = first(r"release [0-9.]+, V([0-9.]+)", &version)
        .ok_or_else(|| format!("nvcc does not run: {}", version.trim()))?;
    let (help, dryrun, host_macros) = (read("help"), read("dryrun"), read("host-macros"));
    let macros = defines(&host_macros);
    let dotted =
        |names: &[&str]| names.iter().filter_map(|name| macros.get(name).copied()).collect::<Vec<_>>().join(".");
    let (family, host_version) = match macros.contains_key("__clang__") {
        true => (Family::Clang, dotted(&["__clang_major__", "__clang_minor__", "__clang_patchlevel__"])),
        false => (Family::Gcc, dotted(&["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"])),
    };
    let last_admitted = |name| read(name).trim().parse::<u32>().ok().map(|refused| refused - 1);
    let program = std::fs::read(answers.join("program")).ok().map(|bytes| inspect::File::read("program", &bytes));
    let images = || program.iter().flat_map(|file| &file.images).filter(|image| image.has_code());
    Ok(Fingerprint {
        nvcc,
        host: crate::toolchain::version_numbers(&host_version).first().map(|&major| Compiler { family, major }),
        host_version,
        cmake: first(r"version (\S+)", &read("cmake")),
        glibc: dotted(&["__GLIBC__", "__GLIBC_MINOR__"]),
        libstdcxx: dotted(&["_GLIBCXX_RELEASE"]),
        refusal: first(r"error: (?:#error )?(?:-- )?(unsupported [^\n]*?)(?: The nvcc flag|\n)", &read("guard")),
        compiles: program.is_some(),
        gcc_max: last_admitted("gcc-refused"),
        clang_max: last_admitted("clang-refused"),
        archs: all(r"'(sm_[0-9]+[af]?)'", &allowed_values(&help, "gpu-code")),
        deprecated_below: first(r"prior to '[^']*_([0-9]+)'", &dryrun).and_then(|number| number.parse().ok()),
        default_arch: first(r"ptxas [^\n]*-arch=(sm_\w+)", &dryrun).and_then(|arch| arch.parse().ok()),
        default_std: first(r"cudafe\+\+ --c\+\+([0-9]+)", &dryrun).and_then(|year| year.parse().ok()),
        standards: all::<Standard>(r"'(c\+\+[0-9]+)'", &allowed_values(&help, "std")),
        shorthand: embedded_archs(&read("shorthand")),
        options: options(&help),
        macros: nvcc_macros(&dryrun),
        libraries: library_versions(&defines(&read("versions"))),
        cubin_abi: images().find_map(inspect::Image::abi),
        compression: images()
            .find(|image| matches!(image.arch, Arch::Compute(..)))
            .map(|image| image.compression.to_owned()),
        link_comments: program.map(|file| file.comments).unwrap_or_default(),
    })
}

fn first(pattern: &str, text: &str) -> Option<String> {
    Some(Regex::new(pattern).expect("a fixed pattern").captures(text)?[1].to_owned())
}

fn all<T: Ord + std::str::FromStr>(pattern: &str, text: &str) -> BTreeSet<T> {
    Regex::new(pattern)
        .expect("a fixed pattern")
        .captures_iter(text)
        .filter_map(|found| found[1].parse().ok())
        .collect()
}

fn defines(text: &str) -> BTreeMap<&str, &str> {
    let words = text.lines().map(|line| line.trim_start_matches(['#', ' ']).split_whitespace().skip(1));
    words.filter_map(|mut words| Some((words.next()?, words.next().unwrap_or_default()))).collect()
}

/// Each option's long name, and its paragraph.
fn paragraphs(help: &str) -> impl Iterator<Item = (&str, &str)> {
    help.split("\n--").skip(1).filter_map(|paragraph| Some((paragraph.split_whitespace().next()?, paragraph)))
}

fn allowed_values(help: &str, option: &str) -> String {
    let paragraph = paragraphs(help).find(|(name, _)| *name == option).map_or("", |(_, paragraph)| paragraph);
    paragraph.split_once("Allowed values").map_or("", |(_, values)| values).to_owned()
}

pub fn options(help: &str) -> BTreeMap<String, Option<String>> {
    let stated = Regex::new(r"Default value:\s+'?([^\s']+?)'?\.?\s").expect("a fixed pattern");
    paragraphs(help)
        .map(|(name, paragraph)| (name.to_owned(), stated.captures(paragraph).map(|found| found[1].to_owned())))
        .collect()
}

fn embedded_archs(dryrun: &str) -> BTreeSet<Arch> {
    let image = Regex::new(r"kind=(elf|ptx),sm=(\w+)").expect("a fixed pattern");
    let arch = |found: regex::Captures| {
        format!("{}_{}", if &found[1] == "elf" { "sm" } else { "compute" }, &found[2]).parse().ok()
    };
    image.captures_iter(dryrun).filter_map(arch).collect()
}

fn nvcc_macros(dryrun: &str) -> BTreeMap<String, String> {
    let defined = dryrun
        .split_whitespace()
        .filter_map(|word| word.strip_prefix("-D"))
        .map(|word| word.split_once('=').unwrap_or((word, "1")));
    let told_elsewhere = |name: &str| name.contains("_VER_") || name.starts_with("__CUDA_ARCH");
    defined.filter(|(name, _)| !told_elsewhere(name)).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn library_versions(macros: &BTreeMap<&str, &str>) -> BTreeMap<String, String> {
    let number = |name: String| macros.get(name.as_str())?.parse::<u32>().ok();
    let version = |library: &str| {
        let upper = library.to_uppercase();
        match (library, number(format!("{upper}_VERSION"))) {
            ("CUB" | "Thrust", Some(packed)) => {
                Some(format!("{}.{}.{}", packed / 100_000, packed / 100 % 1000, packed % 100))
            }
            ("cudart", Some(packed)) => Some(format!("{}.{}", packed / 1000, packed / 10 % 100)),
            _ => {
                let [major, minor, patch] =
                    ["MAJOR", "MINOR", "PATCH"].map(|part| number(format!("{upper}_VER_{part}")));
                Some(format!("{}.{}.{}", major?, minor?, patch?))
            }
        }
    };
    let libraries = ["CUB", "Thrust", "cudart", "cuRAND", "cuBLAS", "cuSPARSE", "cuFFT", "cuSOLVER"];
    libraries.into_iter().filter_map(|library| Some((library.to_owned(), version(library)?))).collect()
}
