//! What a Makefile says.

use super::{Language, Script, captured};
use crate::text::edit::Span;
use regex::Regex;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

/// A variable or a word that stands for nvcc in a recipe.
pub const NVCC: &str = r"\$[({](?i:\w*nvcc|cudac(?:c|xx)?|cuc(?:c|xx))[)}]|\bnvcc\b";
/// Its groups are the variable and the path.
const SETS_NVCC: &str = r"(?m)^[ \t]*(?:export +)?(\w+)\s*[:?]*=[ \t]*(\S*nvcc)\b";
/// How far one variable is followed into another.
const MAX_VARIABLE_DEPTH: usize = 4;

/// The last value that each variable is given.
pub fn assignments(text: &str) -> BTreeMap<&str, &str> {
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^ *(?:export +)?(\w+)[ \t]*[?:]?=[ \t]*([^#\n]*)").unwrap());
    ASSIGNMENT.captures_iter(text).map(|found| found.extract().1).map(|[name, value]| (name, value.trim())).collect()
}

/// The variables that an `ifeq` or `ifdef` treats as a switch, each with the value that turns it on.
pub fn switches(text: &str) -> BTreeMap<&str, &str> {
    static COMPARED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"ifeq\s*\(\s*"?\$[({](\w+)[)}]"?\s*,\s*"?(1|yes|YES|true|TRUE|on|ON|y)\b"#).unwrap()
    });
    let defined = captured(r"ifdef +(\w+)", text).into_iter().map(|name| (name, "1"));
    let compared = COMPARED.captures_iter(text).map(|found| found.extract().1).map(|[name, on]| (name, on));
    defined.chain(compared).collect()
}

/// The variables that choose a back end, as in `ifeq ($(DEVICE),CUDA)`, each with its word for CUDA.
pub fn back_ends(text: &str) -> BTreeMap<&str, &str> {
    static COMPARED: LazyLock<Regex> = LazyLock::new(|| {
        let variable = r"(?:\$\(strip +)?\$[({](\w+)[)}]\)?";
        Regex::new(&format!(r#"ifeq\s*\(\s*"?{variable}"?\s*,\s*"?((?i:cuda|nvcc))"?\s*\)"#)).unwrap()
    });
    COMPARED.captures_iter(text).map(|found| found.extract().1).map(|[name, value]| (name, value)).collect()
}

/// The variables that it reads for one of the toolkit's folders, as in `-I$(GPU_INCLUDE_PATH)`. `flag` is `-I` or `-L`.
pub fn toolkit_folder_variables<'t>(flag: &str, text: &'t str) -> BTreeSet<&'t str> {
    captured(&format!(r"(?m){flag} ?\$[({{]((?:CUDA|GPU)_?(?:INC|LIB)\w*)[)}}](?:\s|$)"), text)
}

/// The variables that it reads for the toolkit's folder.
pub fn toolkit_variables(text: &str) -> BTreeSet<&str> {
    captured(r"\$[({](CUDA_?(?:INSTALL_|TOOLKIT_|ROOT_)?(?:DIR|PATH|HOME|ROOT|BASE))[)}]", text)
}

/// The path to nvcc that a Makefile gives a variable, or writes in a recipe.
pub fn nvcc_path(script: &Script) -> Option<String> {
    if script.language != Language::Make {
        return None;
    }
    let assigned = script.find(SETS_NVCC).first().map(|found| found[2].to_owned());
    assigned.or_else(|| script.find(r"(?m)^\t[@-]?(\$\S*/nvcc)\b").first().map(|found| found[1].to_owned()))
}

/// The project's own word for nvcc, in a form that already has its value at `offset`.
pub fn nvcc_at(script: &Script, offset: usize) -> String {
    let in_recipe = script.find(&format!(r"(?m)^\t.*?(\$\S*/nvcc\b|{NVCC})")).first().map(|found| found[1].to_owned());
    let assigned = script.find(SETS_NVCC).first().map(|found| format!("$({})", &found[1]));
    let word = in_recipe.or(assigned).or(script.nvcc.clone()).unwrap_or("nvcc".into());
    with_later_values(script, &word, offset, MAX_VARIABLE_DEPTH)
}

/// A variable that is first set after `offset` has no value there yet, unless the user gives it one. So each such
/// variable in `text` falls back to the value that it is going to get.
fn with_later_values(script: &Script, text: &str, offset: usize, depth: usize) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$[({](\w+)[)}]").unwrap());
    let expand = |found: &regex::Captures| {
        let assignments = script.find(&format!(r"(?m)^ *(?:export +)?{}[ \t]*[:?]*=[ \t]*(.*)", &found[1]));
        match assignments.first() {
            Some(first) if first.get_match().start() >= offset && depth > 0 => {
                format!("$(or {},{})", &found[0], with_later_values(script, first[1].trim(), offset, depth - 1))
            }
            _ => found[0].to_owned(),
        }
    };
    VARIABLE.replace_all(text, expand).into_owned()
}

/// Where the rule starts whose recipe holds `statement`. For any other statement that is its own start.
pub fn start_of_rule(script: &Script, statement: &Span) -> usize {
    static ASSIGNMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\s*(export +|override +)?\w+[ \t]*([:?+]=|=\s)").unwrap());
    let code = &script.code[statement.clone()];
    if !code.starts_with('\t') || ASSIGNMENT.is_match(code) {
        return statement.start;
    }
    let rules = script.spans(r"(?m)^[^\s=:][^=:\n]*:(?:[^=]|$)");
    rules
        .iter()
        .rfind(|rule| rule.start < statement.start)
        .map_or(statement.start, |rule| script.statement(rule.start).start)
}

/// Where `variable` is last set or added to outside any conditional.
pub fn last_unconditional_assignment(script: &Script, variable: &str) -> Option<usize> {
    let count_before =
        |pattern: &str, offset: usize| script.spans(pattern).iter().filter(|span| span.start < offset).count();
    let assignments = script.spans(&format!(r"(?m)^(?:export +)?{variable}\s*[:?+]*="));
    let mut offsets = assignments.into_iter().map(|span| span.start);
    offsets.rfind(|&offset| count_before(r"(?m)^ *ifn?(eq|def)\b", offset) == count_before(r"(?m)^ *endif\b", offset))
}
