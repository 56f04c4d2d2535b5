//! What a CMake project's files say.

use super::{Script, captured};
use regex::Regex;
use serde_json::Value;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

/// A statement that makes CUDA one of the project's languages.
pub const ENABLES_CUDA: &str = r"(?i:project|enable_language)\s*\([^)]*\bCUDA\b[^)]*\)";
/// A statement that loads the older `FindCUDA` module.
pub const FINDS_CUDA: &str = r"(?i:find_package)\s*\(\s*CUDA\b[^)]*\)";

/// Lines that set `NVCC_VERSION`, for a place at which CMake has not yet looked for the toolkit.
const ASK_NVCC_VERSION: &str = "\
find_program(NVCC_PROGRAM NAMES ${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin)
execute_process(COMMAND ${NVCC_PROGRAM} --version OUTPUT_VARIABLE NVCC_VERSION)
string(REGEX REPLACE \".*release ([0-9.]+).*\" \"\\\\1\" NVCC_VERSION \"${NVCC_VERSION}\")
";

/// The variable that holds the toolkit's version at `offset`, and the lines that must first set it, if any.
pub fn version_variable(script: &Script, offset: usize) -> (&'static str, &'static str) {
    let first_end = |pattern: &str| script.spans(pattern).first().map(|span| span.end);
    let is_subdirectory = script.file.ends_with("/CMakeLists.txt") && first_end(r"(?i:project)\s*\(").is_none();
    match (first_end(ENABLES_CUDA), first_end(FINDS_CUDA)) {
        (Some(end), _) if end <= offset => ("CMAKE_CUDA_COMPILER_VERSION", ""),
        (_, Some(end)) if end <= offset => ("CUDA_VERSION", ""),
        // A subdirectory is read once its project has its languages.
        (None, None) if is_subdirectory => ("CMAKE_CUDA_COMPILER_VERSION", ""),
        _ if script.code[..offset].contains("NVCC_PROGRAM") => ("NVCC_VERSION", ""),
        _ => ("NVCC_VERSION", ASK_NVCC_VERSION),
    }
}

/// The names of the options that are off unless the user turns them on. With no third argument, an option is off.
pub fn options_that_are_off(text: &str) -> BTreeSet<&str> {
    captured(r#"(?i)\boption\s*\(\s*(\w+)\s+"[^"]*"\s*(?:OFF|FALSE|NO|0)?\s*\)"#, text)
}

/// The names of the options that are on by default, or whose default is computed.
pub fn options_that_may_be_on(text: &str) -> BTreeSet<&str> {
    let mut names = &captured(r"(?i)\b(?:cmake_dependent_)?option\s*\(\s*(\w+)", text) - &options_that_are_off(text);
    if !captured(r"(?i)\binclude\s*\(\s*(CTest)\s*\)", text).is_empty() {
        names.insert("BUILD_TESTING");
    }
    names
}

/// The variables that an `if` tests, and that the project neither sets nor declares as options. Only a user sets them.
pub fn undeclared_switches(text: &str) -> BTreeSet<&str> {
    let mut names = captured(r"(?i)\bif\s*\(\s*(?:NOT\s+)?(?:\$\{)?(\w+)\}?\s*\)", text);
    let declared = captured(r"(?i)(?:\bset|option)\s*\(\s*(\w+)", text);
    names.retain(|name| !declared.contains(name) && !name.starts_with("CMAKE_") && !name.ends_with("_FOUND"));
    names
}

/// The cache variables that choose a back end, as in `if(BACKEND STREQUAL "CUDA")`, each with its word for CUDA. One
/// whose default is CUDA already is left out.
pub fn back_ends(text: &str) -> BTreeMap<&str, &str> {
    let compared = Regex::new(r#"(\w+)\}?"?\s+STREQUAL\s+"?((?i:cuda))"?\s*\)"#).expect("the pattern is valid");
    let defaults = cache_variables(text);
    let pairs = compared.captures_iter(text).map(|found| found.extract().1).map(|[name, cuda]| (name, cuda));
    pairs.filter(|(name, cuda)| defaults.get(name).is_some_and(|default| default != cuda)).collect()
}

/// The default of each cache variable.
pub fn cache_variables(text: &str) -> BTreeMap<&str, &str> {
    let pattern = Regex::new(r#"(?i)\bset\s*\(\s*(\w+)\s+"?([^"\s]*)"?\s+CACHE\b"#).expect("the pattern is valid");
    pattern.captures_iter(text).map(|found| found.extract().1).map(|[name, value]| (name, value)).collect()
}

/// Whether this `CMakeLists.txt` can be the top one of a build.
pub fn declares_project(text: &str) -> bool {
    !captured(r"(?im)^\s*(project)\s*\(", text).is_empty()
}

pub fn uses_pkg_config(text: &str) -> bool {
    !captured(r"(?i)(pkg_check_modules|pkg_search_module)", text).is_empty()
}

/// The configure preset in a `CMakePresets.json` that best stands for a release build with CUDA on Linux.
pub fn best_preset(text: &str) -> Option<String> {
    const OTHER_PLATFORMS: [&str; 10] =
        ["windows", "visual studio", "msvc", "cl.exe", "darwin", "xcode", "android", "aarch64", "arm64", "clang"];
    let file: Value = serde_json::from_str(text).ok()?;
    let presets = file["configurePresets"].as_array()?;
    let mut candidates = vec![];
    for preset in presets.iter().filter(|preset| preset["hidden"] != true) {
        let Some(name) = preset["name"].as_str() else { continue };
        let lower_name = name.to_lowercase();
        let settings = settings_with_inherited(preset, presets);
        // The first counts most.
        let merits = [
            lower_name.contains("cuda") || lower_name.contains("gpu"),
            settings.contains("cuda"),
            settings.contains("release"),
            lower_name == "default",
        ];
        if merits.contains(&true) && !OTHER_PLATFORMS.iter().any(|word| settings.contains(word)) {
            candidates.push((merits, Reverse(name.len()), name));
        }
    }
    candidates.into_iter().max().map(|(.., name)| name.to_owned())
}

/// All that a preset and those that it inherits from say, as one text in lower case.
fn settings_with_inherited(preset: &Value, presets: &[Value]) -> String {
    let mut ancestry = vec![preset];
    // The bound ends a circle of presets that inherit from each other.
    for index in 0..presets.len() {
        let Some(inherits) = ancestry.get(index).map(|preset| &preset["inherits"]) else { break };
        let parents = inherits.as_array().map_or(std::slice::from_ref(inherits), Vec::as_slice);
        ancestry.extend(presets.iter().filter(|other| parents.contains(&other["name"])));
    }
    let mut settings = String::new();
    for preset in ancestry {
        for key in ["name", "generator", "condition", "cacheVariables"] {
            settings += &preset[key].to_string();
        }
    }
    settings.to_lowercase()
}
