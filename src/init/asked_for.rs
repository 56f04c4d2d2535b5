//! Reads the names of options from a build system's error, and guesses their values.

use super::{
    arch_options::{arch_spellings, is_about_the_arch},
    draft::{Setting, System},
    survey::is_cuda_switch,
};
use crate::text::unique;
use regex::Regex;
use std::sync::LazyLock;

/// How many of the names in a message are taken for options.
const MAX_OPTIONS: usize = 3;

/// The settings that a build system's error may be asking for.
pub fn settings_asked_for(message: &str, system: System) -> Vec<Setting> {
    static ASKS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i)\b(un)?(set|defined?|specif\w+)\b|choose|select|pick|provide|required|must|missing|enable|empty|-D\w",
        )
        .expect("the pattern is valid")
    });
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:-D|\b)([A-Z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+|[A-Z]{2,})\b").expect("the pattern is valid")
    });
    const PLAIN_WORDS: [&str; 10] = ["CUDA", "NVIDIA", "ON", "OFF", "NOT", "ERROR", "CPU", "HIP", "NOTFOUND", "FOUND"];
    if !system.is_a_build() || !ASKS.is_match(message) {
        return vec![];
    }
    let names = NAME.captures_iter(message).map(|found| found.extract::<1>().1[0]);
    // These are set by each cell.
    let is_ours = |name: &str| ["CC", "CXX", "CUDA_HOME"].contains(&name) || name.starts_with("NVCC_");
    let names = unique(names.filter(|name| !PLAIN_WORDS.contains(name) && !is_ours(name)));
    let mut settings = vec![];
    for name in names.into_iter().take(MAX_OPTIONS) {
        let values = likely_values(name, message, system).into_iter();
        settings.extend(values.map(|value| Setting::new(name, value, "the build stops and asks for it")));
    }
    settings
}

/// The values to try for an option, going by its name and by the examples in the message.
fn likely_values(name: &str, message: &str, system: System) -> Vec<String> {
    let upper_name = name.to_uppercase();
    let words: Vec<_> = upper_name.split('_').collect();
    let has_word = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let is_about_cuda = upper_name.contains("CUDA") || has_word(&["NVCC", "CTK"]);
    let values: Vec<&str> = if is_about_the_arch(name) {
        return arch_spellings(message);
    } else if is_about_cuda && has_word(&["ROOT", "HOME", "PATH", "DIR", "PREFIX"]) {
        vec!["{toolkit_root}"]
    } else if is_about_cuda && has_word(&["COMPILER", "NVCC"]) {
        vec![if has_word(&["HOST"]) { "{cxx}" } else { "{nvcc}" }]
    } else if upper_name == "CMAKE_CXX_COMPILER" {
        vec!["{cxx}"]
    } else if upper_name == "CMAKE_BUILD_TYPE" {
        vec!["Release"]
    } else if is_cuda_switch(name) {
        vec![if system == System::CMake { "ON" } else { "1" }]
    } else if has_word(&[
        "MODEL", "BACKEND", "PLATFORM", "TARGET", "DEVICE", "VENDOR", "RUNTIME", "API", "MODE", "COMPILER",
    ]) {
        let mut choices = vec!["cuda", "CUDA", "nvidia", "NVIDIA"];
        choices.sort_by_key(|choice| !message.contains(choice));
        choices
    } else {
        vec![]
    };
    values.into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_that_a_message_asks_for_gets_the_value_that_its_name_suggests() {
        let table = [
            ("choose a BACKEND", Some("BACKEND=cuda")),
            ("MODEL is unspecified: one of OMP, HIP, CUDA", Some("MODEL=CUDA")),
            ("`GPU_ARCH` is not set (e.g. sm_70)", Some("GPU_ARCH=sm_80")),
            ("Please pass -DCOMPUTE_CAPABILITY=7.5", Some("COMPUTE_CAPABILITY=8.0")),
            ("CUDA_INSTALL_DIR must be defined", Some("CUDA_INSTALL_DIR={toolkit_root}")),
            ("Set LICENSE_KEY first", None),
            ("the ARCH of this machine is odd", None),
        ];
        for (message, first) in table {
            let settings = settings_asked_for(message, System::Make);
            assert_eq!(settings.first().map(|setting| setting.argument(System::Make)).as_deref(), first, "{message}");
        }
    }
}
