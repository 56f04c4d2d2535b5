//! Asks make what each of its goals would do, to find those that compile the CUDA sources which plain `make` does not.

use super::{
    draft::{Draft, Setting},
    trial::Trials,
};
use crate::{buildfile::captured, text::shell};
use anyhow::Result;
use std::{
    cmp::Reverse,
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// How many goals make is asked about.
const MAX_GOALS: usize = 200;
/// A line of make's data base that starts a rule. Make marks each file that has no rule with a comment before it.
const RULE: &str = r"(?m)^# Not a target:\n.*|^(\w[\w./+-]*):(?:[^=\n]*)$";
const DEFAULT_GOAL: &str = r"(?m)^\.DEFAULT_GOAL := (\S+)";
/// This starts the line that is printed before each goal's commands.
const HEADING: &str = "@goal ";
/// The names of compilers and binutils end in one of these, but for a version.
const BUILD_TOOLS: [&str; 12] =
    ["nvcc", "nvlink", "cc", "c++", "g++", "cxx", "clang", "clang++", "gfortran", "ld", "ar", "ranlib"];
const HARMLESS_COMMANDS: [&str; 7] = ["echo", "printf", "cd", "make", "true", ":", "test"];
/// These are harmless as long as they stay inside the project.
const FILE_COMMANDS: [&str; 7] = ["mkdir", "cp", "mv", "ln", "rm", "touch", "strip"];

/// A goal of make, with the commands that it would run in a fresh checkout.
struct Goal {
    name: String,
    commands: Vec<Vec<String>>,
}

/// What a Makefile can be asked to make.
pub struct Goals {
    default: Option<String>,
    /// The goals that only build. A goal that runs the project's programs, or installs them, is never chosen.
    that_only_build: Vec<Goal>,
}

impl Goals {
    pub async fn of(trials: &Trials<'_>, draft: &Draft) -> Result<Self> {
        let make = draft.without_goals().configure_line();
        let question = format!("{make} --question --print-data-base --no-builtin-rules 2>/dev/null");
        let data_base = trials.ask(draft, &question).await?.unwrap_or_default();
        let names = shell::line(captured(RULE, &data_base).into_iter().take(MAX_GOALS));
        let question = format!(
            "for goal in {names}; do commands=$({make} --dry-run --no-print-directory \"$goal\" 2>/dev/null) && \
             printf '{HEADING}%s\\n%s\\n' \"$goal\" \"$commands\"; done"
        );
        let dry_runs = trials.ask(draft, &question).await?.unwrap_or_default();
        let default = captured(DEFAULT_GOAL, &data_base).pop_first().map(str::to_owned);
        Ok(Self { default, that_only_build: goals_that_only_build(&dry_runs) })
    }

    /// The goal that plain `make` makes, as a setting.
    pub fn default_goal(&self) -> Option<Setting> {
        self.default.as_ref().map(|name| Setting::word(name, "it is what plain `make` builds"))
    }

    /// A few goals that between them compile as many of these `sources` as any can.
    pub fn that_compile(&self, sources: &[&PathBuf], why: &str) -> Vec<Setting> {
        let mut left: BTreeSet<&PathBuf> = sources.iter().copied().collect();
        let mut chosen = vec![];
        loop {
            let gain = |goal: &Goal| left.iter().filter(|source| goal.compiles(source)).count();
            // Of two goals that compile the same sources, the one with more commands links them too.
            let merit = |goal: &&Goal| (gain(goal), goal.commands.len(), Reverse(goal.name.len()));
            let Some(best) = self.that_only_build.iter().filter(|goal| gain(goal) > 0).max_by_key(merit) else {
                return chosen;
            };
            left.retain(|source| !best.compiles(source));
            chosen.push(Setting::word(&best.name, why));
        }
    }
}

/// The goals that make's `log` says were not made.
pub fn that_failed(log: &str) -> BTreeSet<&str> {
    captured(r"Target [`'](\S+)' not remade|\*\*\* \[(?:\S+: )?(\S+)\] Error", log)
}

fn goals_that_only_build(dry_runs: &str) -> Vec<Goal> {
    let sections = dry_runs.split(HEADING).skip(1).filter_map(|section| section.split_once('\n'));
    let goals = sections.filter_map(|(name, script)| Some(Goal { name: name.into(), commands: commands(script)? }));
    goals.filter(|goal| goal.commands.iter().all(|command| only_builds(command))).collect()
}

/// The words of each command in a script. `None` if its quotes do not match.
fn commands(script: &str) -> Option<Vec<Vec<String>>> {
    let mut commands = vec![];
    for line in script.replace("\\\n", " ").lines() {
        let words = shlex::split(&line.replace(';', " ; "))?;
        let of_line = words.split(|word| ["&&", "||", ";", "|"].contains(&word.as_str()));
        commands.extend(of_line.filter(|words| !words.is_empty()).map(<[String]>::to_vec));
    }
    Some(commands)
}

fn only_builds(command: &[String]) -> bool {
    let program = command[0].rsplit('/').next().unwrap_or_default();
    let is_projects_own = command[0].contains('/') && !command[0].starts_with('/');
    let without_version = program.trim_end_matches(|character: char| character.is_ascii_digit() || character == '-');
    let family = without_version.rsplit('-').next().unwrap_or_default();
    let is_build_tool = BUILD_TOOLS.contains(&family.trim_start_matches("mpi")) || family == "gcc";
    let leaves_project = command[1..].iter().any(|word| word.starts_with(['/', '~', '$']));
    let is_harmless = HARMLESS_COMMANDS.contains(&program) || (FILE_COMMANDS.contains(&program) && !leaves_project);
    !is_projects_own && (is_build_tool || is_harmless)
}

impl Goal {
    /// Whether a command names this source, by a path from any folder.
    fn compiles(&self, source: &Path) -> bool {
        let mut words = self.commands.iter().flatten().map(|word| word.trim_start_matches(['.', '/']));
        words.any(|word| word.ends_with(".cu") && (source.ends_with(word) || Path::new(word).ends_with(source)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_goals_that_link_are_chosen_and_none_that_runs_or_installs() {
        let dry_runs = "@goal a.o\nnvcc -c src/a.cu\n\
            @goal a\nnvcc -c src/a.cu\nmkdir -p bin; /opt/bin/x86_64-linux-gnu-g++-13 a.o \\\n -o bin/a\n\
            @goal b\ncd src && nvcc ./b.cu -o b\n\
            @goal check\nnvcc src/a.cu src/b.cu src/c.cu -o t\n./t\n\
            @goal publish\nnvcc src/a.cu src/b.cu src/c.cu -o t\ncp t /usr/local/bin\n\
            @goal profile\nnvcc src/c.cu -o t && ncu t\n";
        let goals = Goals { default: None, that_only_build: goals_that_only_build(dry_runs) };
        let sources = ["src/a.cu", "src/b.cu", "src/c.cu"].map(PathBuf::from);
        let chosen = goals.that_compile(&sources.each_ref(), "");
        assert_eq!(chosen.iter().map(|goal| goal.name.as_str()).collect::<Vec<_>>(), ["a", "b"]);
    }

    #[test]
    fn a_file_without_a_rule_is_no_goal() {
        let data_base =
            "CC := gcc\n# Not a target:\nk.cu:\n\nbuild/k.o: k.cu\n\nall:\n\napp: FLAGS = -g\n.PHONY: all\n";
        assert_eq!(captured(RULE, data_base), ["all", "build/k.o"].into());
    }
}
