//! How a target's program is tested, compared and timed, checked.

use super::{
    check::Checker,
    file::{self, At},
    problem::{Checked, Problem},
    target::placeholders,
};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compare {
    pub outputs: Vec<String>,
    pub ignore: Vec<String>,
    pub tolerance: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bench {
    pub command: String,
    pub format: BenchFormat,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BenchFormat {
    Matrix,
    Nvbench,
    Google,
    Kernels,
    Pattern { pattern: String, unit_ms: f64 },
}

impl Checker<'_> {
    pub fn compare(&self, target: &file::Target) -> Checked<Option<Compare>> {
        let Some(At { value, span }) = &target.compare else { return Ok(None) };
        let table = match value {
            file::Compare::Switch(false) => return Ok(None),
            _ if target.test.is_none() => {
                return Err(Problem::new(span, "`compare` needs a `test`").help("as in test = \"{program}\""));
            }
            file::Compare::Switch(true) => return Ok(Some(Compare::default())),
            file::Compare::Table(table) => table,
        };
        let output = |word: At<String>| match crate::files::is_inside(word.value.as_ref()) && !word.value.is_empty() {
            true => Ok(word.value),
            false => Err(Problem::new(
                &word.span,
                "an output is named from the folder that the test runs in, and lies in it",
            )),
        };
        let pattern = |word: At<String>| match Regex::new(&word.value) {
            Ok(pattern) if pattern.is_match("") && pattern.is_match("\0") => {
                Err(Problem::new(&word.span, "this pattern would leave out every line"))
            }
            Ok(_) => Ok(word.value),
            Err(error) => Err(Problem::new(&word.span, error.to_string())),
        };
        let tolerance = match &table.tolerance {
            Some(typed) if !(0.0..1.0).contains(&typed.value) => {
                return Err(Problem::new(&typed.span, "a tolerance is relative: at least 0, and less than 1"));
            }
            typed => typed.as_ref().map_or(0.0, |typed| typed.value),
        };
        Ok(Some(Compare {
            outputs: self.words(&table.outputs, span).into_iter().map(output).collect::<Checked<_>>()?,
            ignore: self.words(&table.ignore, span).into_iter().map(pattern).collect::<Checked<_>>()?,
            tolerance,
        }))
    }
}

pub fn runnable(command: &str, span: &Range<usize>, has_program: bool) -> Checked<()> {
    if !has_program && command.contains("{program}") {
        let help = "link the sources, or give a command that runs one of the `artifacts`";
        return Err(Problem::new(span, "this target links no {program} to run").help(help));
    }
    placeholders(command, span, &["program", "json"])
}

pub fn bench(entry: &At<file::Bench>, has_program: bool, test: Option<&At<String>>) -> Checked<Bench> {
    let typed = &entry.value;
    let name = typed.format.as_ref().map(|format| format.value.to_lowercase());
    let (format, default_command) = match (name.as_deref(), &typed.pattern) {
        (None | Some("matrix"), None) => (BenchFormat::Matrix, "{program}"),
        (Some("nvbench"), None) => (BenchFormat::Nvbench, "{program} --json {json}"),
        (Some("google"), None) => (BenchFormat::Google, "{program} --benchmark_out={json} --benchmark_out_format=json"),
        (Some("kernels"), None) => (BenchFormat::Kernels, test.map_or("{program}", |test| &test.value)),
        (None | Some("pattern"), Some(pattern)) => {
            let regex = Regex::new(&pattern.value).map_err(|error| Problem::new(&pattern.span, error.to_string()))?;
            if regex.captures_len() < 2 {
                return Err(Problem::new(&pattern.span, "the pattern needs a group around the time")
                    .help("as in 'took ([0-9.]+) ms'"));
            }
            let unit_ms = typed.unit.as_ref().map_or(Ok(1.0), |unit| {
                unit_ms(&unit.value)
                    .ok_or_else(|| Problem::unknown(&unit.span, "unit", &unit.value, ["ns", "us", "ms", "s"]))
            })?;
            (BenchFormat::Pattern { pattern: pattern.value.clone(), unit_ms }, "{program}")
        }
        (Some("matrix" | "nvbench" | "google" | "kernels" | "pattern"), _) => {
            return Err(Problem::new(&entry.span, "`pattern` goes with format = \"pattern\", and with no other"));
        }
        (Some(other), _) => {
            return Err(Problem::unknown(
                &entry.span,
                "format",
                other,
                ["matrix", "nvbench", "google", "pattern", "kernels"],
            ));
        }
    };
    let command = typed.command.as_deref().unwrap_or(default_command).replace("\r\n", "\n");
    runnable(&command, &entry.span, has_program)?;
    Ok(Bench { command, format })
}

/// Milliseconds in one of this unit.
pub fn unit_ms(unit: &str) -> Option<f64> {
    match unit {
        "ns" => Some(1e-6),
        "us" | "µs" | "μs" => Some(1e-3),
        "ms" => Some(1.0),
        "s" => Some(1e3),
        _ => None,
    }
}
