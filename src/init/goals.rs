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
/// Compilers and binutils, without the triple, the `mpi` or the version that their names may have.
const BUILD_TOOLS: [&str; 13] =
    ["nvcc", "nvlink", "cc", "gcc", "c++", "g++", "cxx", "clang", "clang++", "gfortran", "ld", "ar", "ranlib"];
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
    /// The name of the goal that plain `make` makes.
    default: Option<String>,
    all: Vec<Goal>,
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
        Ok(Self { default, all: goals_in(&dry_runs) })
    }

    /// The goal that plain `make` makes, as a setting.
    pub fn default_goal(&self) -> Option<Setting> {
        self.default.as_ref().map(|name| Setting::word(name, "it is what plain `make` builds"))
    }

    /// A few goals that between them compile as many of these `sources` as any can.
    pub fn that_compile(&self, sources: Vec<&PathBuf>, why: &str) -> Vec<Setting> {
        let (chosen, _not_compiled) = self.cover(sources, |goal, source| goal.compiles(source));
        chosen.into_iter().map(|goal| Setting::word(&goal.name, why)).collect()
    }

    /// Goals that between them run every compile and link of the default goal, and none of its other steps. There are
    /// none if any compile or link would be lost, since a break in it would then go unseen.
    pub fn in_place_of_the_default(&self, why: &str) -> Vec<Setting> {
        let default = self.all.iter().find(|goal| Some(&goal.name) == self.default.as_ref());
        let Some(default) = default.filter(|goal| !goal.only_builds()) else { return vec![] };
        let compiles_and_links = default.commands.iter().filter(|command| runs_a_build_tool(command)).collect();
        let (chosen, lost) = self.cover(compiles_and_links, |goal, command| goal.commands.contains(command));
        if !lost.is_empty() {
            return vec![];
        }
        chosen.into_iter().map(|goal| Setting::word(&goal.name, why)).collect()
    }

    /// Chooses a few goals that between them do as much of the `work` as any can, and gives what is left of it. A goal
    /// that runs the project's programs, or installs them, is never chosen.
    fn cover<T>(&self, mut work: Vec<T>, does: impl Fn(&Goal, &T) -> bool) -> (Vec<&Goal>, Vec<T>) {
        let candidates: Vec<_> = self.all.iter().filter(|goal| goal.only_builds()).collect();
        let mut chosen = vec![];
        loop {
            let gain = |goal: &Goal| work.iter().filter(|piece| does(goal, piece)).count();
            // Of two goals that compile the same sources, the one with more commands links them too.
            let merit = |goal: &&Goal| (gain(goal), goal.commands.len(), Reverse(goal.name.len()));
            let Some(best) = candidates.iter().copied().filter(|goal| gain(goal) > 0).max_by_key(merit) else {
                return (chosen, work);
            };
            work.retain(|piece| !does(best, piece));
            chosen.push(best);
        }
    }
}

/// The goals that make's `log` says were not made.
pub fn that_failed(log: &str) -> BTreeSet<&str> {
    captured(r"Target [`'](\S+)' not remade|\*\*\* \[(?:\S+: )?(\S+)\] Error", log)
}

fn goals_in(dry_runs: &str) -> Vec<Goal> {
    let sections = dry_runs.split(HEADING).skip(1).filter_map(|section| section.split_once('\n'));
    sections.filter_map(|(name, script)| Some(Goal { name: name.into(), commands: commands(script)? })).collect()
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

/// The name of the program that a command runs. `None` if that is a file of the project's.
fn program(command: &[String]) -> Option<&str> {
    let is_projects_own = command[0].contains('/') && !command[0].starts_with('/');
    command[0].rsplit('/').next().filter(|_| !is_projects_own)
}

fn runs_a_build_tool(command: &[String]) -> bool {
    let Some(program) = program(command) else { return false };
    let without_version = program.trim_end_matches(|character: char| character.is_ascii_digit() || character == '-');
    let without_triple = without_version.rsplit('-').next().unwrap_or_default();
    BUILD_TOOLS.contains(&without_triple.trim_start_matches("mpi"))
}

fn is_harmless(command: &[String]) -> bool {
    let Some(program) = program(command) else { return false };
    let leaves_project = command[1..].iter().any(|word| word.starts_with(['/', '~', '$']));
    HARMLESS_COMMANDS.contains(&program) || (FILE_COMMANDS.contains(&program) && !leaves_project)
}

impl Goal {
    fn only_builds(&self) -> bool {
        self.commands.iter().all(|command| runs_a_build_tool(command) || is_harmless(command))
    }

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
        let goals = Goals { default: None, all: goals_in(dry_runs) };
        let sources = ["src/a.cu", "src/b.cu", "src/c.cu"].map(PathBuf::from);
        let chosen = goals.that_compile(sources.iter().collect(), "");
        assert_eq!(chosen.iter().map(|goal| goal.name.as_str()).collect::<Vec<_>>(), ["a", "b"]);
    }

    #[test]
    fn the_default_goal_is_replaced_only_if_no_compile_or_link_is_lost() {
        let replacements = |other_goal: &str| {
            let dry_runs =
                format!("@goal all\nnvcc -c k.cu\ng++ main.cpp k.o -o app\n./app\n@goal part\n{other_goal}\n");
            Goals { default: Some("all".into()), all: goals_in(&dry_runs) }.in_place_of_the_default("").len()
        };
        assert_eq!(replacements("nvcc -c k.cu\ng++ main.cpp k.o -o app"), 1);
        assert_eq!(replacements("nvcc -c k.cu"), 0);
    }

    #[test]
    fn a_file_without_a_rule_is_no_goal() {
        let data_base =
            "CC := gcc\n# Not a target:\nk.cu:\n\nbuild/k.o: k.cu\n\nall:\n\napp: FLAGS = -g\n.PHONY: all\n";
        assert_eq!(captured(RULE, data_base), ["all", "build/k.o"].into());
    }
}
