//! Proposes what to change in a draft whose build failed. Each proposal is only a guess until a build has tried it.

use super::{
    draft::{Draft, SEARCH_PATHS, Setting, System},
    supplies,
    survey::{Folder, is_cuda_switch},
    trial::Trial,
};
use crate::{
    build::{has_empty_arch, missing_header, missing_library},
    buildfile::{captured, cmake, make},
    results::Status,
    text::{shell, unique, words::listed},
    toolchain::libraries,
};
use regex::Regex;
use std::sync::LazyLock;

/// How many of the names in a message are taken for options.
const MAX_OPTIONS: usize = 3;
/// Three ways to write the arch for a build that insists on being told one. Every toolkit from 11.0 on has this one.
const ARCH_SPELLINGS: [&str; 3] = ["80", "sm_80", "8.0"];

/// The drafts to try next, the likeliest first.
pub fn for_trial(trial: &Trial, folder: &Folder) -> Vec<Draft> {
    if trial.record.status == Status::Mismatch && trial.obstacle().contains("-ccbin") && !trial.draft.is_forced() {
        let mut forced = trial.draft.clone();
        forced.keys.push(("force", true.into()));
        forced.comments.insert("force, because the build names a host compiler of its own for nvcc.");
        return vec![forced];
    }
    if !trial.has_failed() {
        return vec![];
    }
    let mut drafts = supplies::drafts(trial, folder);
    drafts.extend(with_mpi(trial));
    drafts.extend(newer_default_arch(trial, folder).map(|setting| trial.draft.with_setting(setting)));
    drafts.extend(unset_arch(trial, folder).map(|setting| trial.draft.with_setting(setting)));
    drafts.extend(with_output_folders(trial));
    let search_path = toolkits_search_path(trial).filter(|setting| !trial.draft.has_setting(&setting.name));
    drafts.extend(search_path.map(|setting| trial.draft.with_setting(setting)));
    drafts.extend(with_shared_boost(trial));
    drafts.extend(with_cmake_3(trial));
    let is_from_compiler = trial.first_error().is_some_and(|error| error.unit.is_some());
    if !is_from_compiler {
        let message = trial.first_error().filter(|error| !error.is_failed_command());
        let message = message.map_or_else(|| trial.obstacle(), |error| error.whole_message().to_owned());
        let settings = settings_asked_for(&message, trial.draft.system).into_iter();
        let new_settings = settings.filter(|setting| !trial.draft.has_setting(&setting.name));
        drafts.extend(new_settings.map(|setting| trial.draft.with_setting(setting)));
    }
    drafts
}

/// What `new` has that `old` has not.
pub fn describe(old: &Draft, new: &Draft) -> String {
    let settings = new.settings.iter().filter(|setting| !old.settings.contains(setting));
    let mut additions: Vec<_> = settings.map(|setting| setting.argument(new.system)).collect();
    for (before, after) in
        [(&old.libraries, &new.libraries), (&old.conda, &new.conda), (&old.requirements, &new.requirements)]
    {
        additions.extend(after.keys().filter(|name| !before.contains_key(*name)).cloned());
    }
    additions.extend(new.output_folders.difference(&old.output_folders).map(|name| format!("the folder {name}")));
    additions.extend((new.is_forced() && !old.is_forced()).then(|| "force = true".to_owned()));
    listed(additions)
}

/// For a build that counts on the toolkit being in the system's own folders, as a distro's package of it is: the search
/// path that leads to what it misses.
fn toolkits_search_path(trial: &Trial) -> Option<Setting> {
    let error = trial.first_error().filter(|_| trial.record.status == Status::Fail)?;
    let [headers, files] = SEARCH_PATHS;
    let is_toolkits_header = |name: &str| name.starts_with("cuda") || libraries::with_header(name).is_some();
    let is_toolkits_library = |name: &str| name.starts_with("cuda") || libraries::with_file(name).is_some();
    if missing_header(error).is_some_and(is_toolkits_header) {
        let why = "the build expects the toolkit's headers in the system's folders";
        return Some(Setting::new(headers, "{toolkit_root}/include", why));
    }
    let why = "the build expects the toolkit's libraries in the system's folders";
    missing_library(error).is_some_and(is_toolkits_library).then(|| Setting::new(files, "{toolkit_root}/lib64", why))
}

/// For a build that picks MPI's compiler wrappers only if `CC` is not set, which it is in every cell.
fn with_mpi(trial: &Trial) -> Option<Draft> {
    let error = trial.first_error()?;
    let sign = if error.tool == "configure" { r"(?i)\b(mpi)" } else { r"undefined reference to .(MPI_|ompi_)" };
    let takes_variables = matches!(trial.draft.system, System::Autotools | System::Make);
    if captured(sign, &error.message).is_empty() || !takes_variables || trial.draft.has_setting("CC") {
        return None;
    }
    let why = "the build needs MPI's wrappers, which run the cell's compilers";
    let mut draft = trial.draft.with_setting(Setting::new("CC", "mpicc", why));
    draft.add_tools([libraries::known_package("mpi")?]);
    Some(draft.with_setting(Setting::new("CXX", "mpicxx", why)))
}

/// For a CMake build that insists on Boost's static libraries, which conda-forge does not have. Such a build sets the
/// variable itself, so `-D` would have no effect.
fn with_shared_boost(trial: &Trial) -> Option<Draft> {
    const SETTING: &str = "CMAKE_PROJECT_TOP_LEVEL_INCLUDES";
    const FILE: &str = "matrix-shared-boost.cmake";
    const LINES: [&str; 4] = [
        "function(use_shared_boost)",
        "set(Boost_USE_STATIC_LIBS OFF PARENT_SCOPE)",
        "endfunction()",
        "variable_watch(Boost_USE_STATIC_LIBS use_shared_boost)",
    ];
    let wants_static = trial.obstacle().contains("Boost_USE_STATIC_LIBS=ON");
    if !wants_static || trial.draft.system != System::CMake || trial.draft.has_setting(SETTING) {
        return None;
    }
    let why = "conda-forge has no static Boost. That file, which `fetch` writes, has the build link the shared one";
    let mut draft = trial.draft.with_setting(Setting::new(SETTING, FILE, why));
    draft.fetch.push(format!("printf '%s\\n' {} >{FILE}", shell::line(LINES)));
    draft.add_tools(["cmake", "make"]);
    Some(draft)
}

/// For a build whose archs are an option, with a default that the toolkit refuses: another value for that option.
fn newer_default_arch(trial: &Trial, folder: &Folder) -> Option<Setting> {
    let errors = &trial.record.build.as_ref()?.diagnostics;
    let refusal = r"Unsupported gpu architecture '(?:sm|compute)_([0-9]+)'";
    let refused = errors.iter().find_map(|error| captured(refusal, &error.message).pop_first())?;
    let build_text = folder.build_text(|_| true);
    let mut defaults = match trial.draft.system {
        System::Make => make::assignments(&build_text),
        System::CMake => cmake::cache_variables(&build_text),
        _ => return None,
    };
    // The toolkit may refuse several archs of one list, and names only the first.
    for setting in &trial.draft.settings {
        defaults.entry(&setting.name).and_modify(|value| *value = setting.value.as_deref().unwrap_or_default());
    }
    let mut of_archs = defaults.into_iter().filter(|(name, value)| is_about_the_arch(name) && !value.contains('$'));
    let (name, value) = of_archs.find_map(|(name, value)| Some((name, with_newer_arch(value, refused)?)))?;
    Some(Setting::new(name, value, "its default names an arch that the toolkit does not have"))
}

/// A list of archs, or of their flags, with one that every toolkit has in place of `refused`. `None` if it lacks that.
fn with_newer_arch(value: &str, refused: &str) -> Option<String> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]+(?:\.[0-9])?").expect("the pattern is valid"));
    let [plain, _, dotted] = ARCH_SPELLINGS;
    let newer = NUMBER.replace_all(value, |found: &regex::Captures| match &found[0] {
        number if number == refused => plain.to_owned(),
        number if number.replace('.', "") == refused => dotted.to_owned(),
        number => number.to_owned(),
    });
    (newer != value).then(|| newer.into_owned())
}

/// For build files that CMake 4 refuses, as it does those that ask for an old policy.
fn with_cmake_3(trial: &Trial) -> Option<Draft> {
    let error = trial.first_error().filter(|error| error.tool == "cmake")?;
    let is_about_a_policy = !captured(r"\b(CMP[0-9]{4})\b", error.whole_message()).is_empty();
    let mut draft = trial.draft.clone();
    let is_new = draft.conda.insert("cmake<4".into(), "CMake 4 refuses these build files".into()).is_none();
    (is_about_a_policy && is_new).then_some(draft)
}

/// For a build that makes its arch flag from a variable which it never sets, as with `-arch=sm_$(ccap)`: a value for that.
fn unset_arch(trial: &Trial, folder: &Folder) -> Option<Setting> {
    let errors = &trial.record.build.as_ref()?.diagnostics;
    errors.iter().find(|error| has_empty_arch(error))?;
    let build_text = folder.build_text(|_| true);
    let names = captured(r"(?:compute|sm)_\$[({](\w+)[)}]", &build_text);
    let name = names.into_iter().find(|name| !trial.draft.has_setting(name))?;
    Some(Setting::new(name, ARCH_SPELLINGS[0], "the build must be told the arch"))
}

/// For a Makefile that writes to a folder which only its author's checkout has, since git keeps no empty folders.
fn with_output_folders(trial: &Trial) -> Option<Draft> {
    let cannot_write = concat!(
        r"(?:cannot open output file|can't create|opening dependency file|[Cc]ould not open output file) '?",
        r"((?:\./)?\w[\w/-]*)/[\w.+-]+'?(?:: No such file|\n)"
    );
    let mut draft = trial.draft.clone();
    draft.output_folders.extend(captured(cannot_write, &trial.record.log).into_iter().map(str::to_owned));
    draft.comments.insert("mkdir, because the build writes to folders that a fresh checkout does not have.");
    (draft.system == System::Make && draft.output_folders != trial.draft.output_folders).then_some(draft)
}

fn is_about_the_arch(name: &str) -> bool {
    const WORDS: [&str; 11] =
        ["GENCODE", "ARCH", "ARCHS", "ARCHITECTURE", "ARCHITECTURES", "SM", "SMS", "CC", "CAPABILITY", "CAP", "CCAP"];
    name.to_uppercase().split('_').any(|word| WORDS.contains(&word))
}

/// The settings that a build system's error may be asking for.
fn settings_asked_for(message: &str, system: System) -> Vec<Setting> {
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

/// The ways to write the arch, with that of the message's own example first.
fn arch_spellings(message: &str) -> Vec<String> {
    static DOTTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[3-9]\.[0-9]\b").expect("the pattern is valid"));
    let mut spellings = ARCH_SPELLINGS.map(String::from).to_vec();
    if message.contains("sm_") {
        spellings.swap(0, 1);
    } else if DOTTED.is_match(message) {
        spellings.swap(0, 2);
    }
    spellings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_refused_arch_of_a_default_is_replaced() {
        let table = [
            ("sm_35", Some("sm_80")),
            ("35 61 135", Some("80 61 135")),
            ("3.5;7.0", Some("8.0;7.0")),
            ("-gencode arch=compute_35,code=sm_35", Some("-gencode arch=compute_80,code=sm_80")),
            ("sm_70", None),
        ];
        for (value, newer) in table {
            assert_eq!(with_newer_arch(value, "35").as_deref(), newer);
        }
    }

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
