//! Ways of naming several toolkits, compilers or cells at once.

use crate::{
    results::Coordinates,
    toolchain::{Arch, Compiler, Family, Standard, Toolkit},
};
use std::{fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Toolkits {
    One(Toolkit),
    Major(u32),
    /// This release and all later ones.
    From(Toolkit),
    Latest,
    All,
}

impl Toolkits {
    /// `latest` is the `newest` toolkit of the matrix.
    pub fn matches(self, toolkit: Toolkit, newest: Option<Toolkit>) -> bool {
        match self {
            Self::One(one) => one.covers(toolkit),
            Self::Major(major) => toolkit.major == major,
            Self::From(first) => toolkit >= first,
            Self::Latest => Some(toolkit) == newest,
            Self::All => true,
        }
    }
}

impl FromStr for Toolkits {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let wild = lower.strip_suffix(".*").or(lower.strip_suffix(".x"));
        match (lower.as_str(), wild, lower.strip_prefix(">=")) {
            ("latest" | "newest", ..) => Ok(Self::Latest),
            ("all" | "*", ..) => Ok(Self::All),
            (_, Some(start), _) => start.parse().map(Self::Major).or_else(|_| start.parse().map(Self::One)),
            (_, _, Some(first)) => first.parse().map(Self::From),
            _ => text.parse().map(Self::One),
        }
    }
}

impl fmt::Display for Toolkits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::One(toolkit) => toolkit.fmt(f),
            Self::Major(major) => write!(f, "{major}.*"),
            Self::From(first) => write!(f, ">={first}"),
            Self::Latest => f.write_str("latest"),
            Self::All => f.write_str("all"),
        }
    }
}

/// One compiler, or some of those of a family that a toolkit supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compilers {
    One(Compiler),
    Oldest(Family),
    Newest(Family),
    All(Family),
}

impl FromStr for Compilers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match Family::split(text) {
            Some((family, which)) if which == "oldest" => Ok(Self::Oldest(family)),
            Some((family, which)) if which == "newest" || which == "latest" => Ok(Self::Newest(family)),
            Some((family, which)) if which == "all" || which == "*" => Ok(Self::All(family)),
            _ => text.parse().map(Self::One),
        }
    }
}

impl fmt::Display for Compilers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::One(compiler) => compiler.fmt(f),
            Self::Oldest(family) => write!(f, "{family}-oldest"),
            Self::Newest(family) => write!(f, "{family}-newest"),
            Self::All(family) => write!(f, "{family}-all"),
        }
    }
}

/// Picks cells: an `exclude`, `include` or `expect` entry, or the command line's filters. An empty axis matches all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    pub toolkits: Vec<Toolkits>,
    pub compilers: Vec<Compilers>,
    pub archs: Vec<Arch>,
    pub standards: Vec<Standard>,
    pub flags: Vec<String>,
    pub distros: Vec<String>,
    pub targets: Vec<String>,
    pub reason: Option<String>,
}

impl Rule {
    /// A rule for each value alone, with the option that gives it.
    pub fn each_value(&self) -> Vec<(String, Self)> {
        let mut rules = vec![];
        macro_rules! each {
            ($($axis:ident $option:literal),*) => {$(
                let one = |value: &_| Self { $axis: vec![Clone::clone(value)], ..Self::default() };
                rules.extend(self.$axis.iter().map(|value| (format!("--{} {value}", $option), one(value))));
            )*};
        }
        each!(toolkits "toolkit", compilers "compiler", archs "arch", standards "std", flags "flags", distros "distro");
        rules
    }
    pub fn matches(&self, at: &Coordinates, target: &str, newest: Option<Toolkit>) -> bool {
        fn any<T>(values: &[T], test: impl Fn(&T) -> bool) -> bool {
            values.is_empty() || values.iter().any(test)
        }
        let compiler = |compilers: &Compilers| match *compilers {
            Compilers::One(one) => one == at.compiler,
            Compilers::All(family) => family == at.compiler.family,
            Compilers::Oldest(_) | Compilers::Newest(_) => false,
        };
        any(&self.toolkits, |toolkits| toolkits.matches(at.toolkit, newest))
            && any(&self.compilers, compiler)
            && any(&self.archs, |arch| *arch == at.arch)
            && any(&self.standards, |standard| at.variant.get("std") == Some(&standard.to_string()))
            && any(&self.flags, |name| at.variant.get("flags") == Some(name))
            && any(&self.distros, |name| at.variant.get("distro") == Some(name))
            && any(&self.targets, |name| name == target)
    }
}
