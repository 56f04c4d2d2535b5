//! What kind of complaint a diagnostic is, whichever compiler worded it.

use crate::{build::missing_header, inspect::names::untagged, results::Diagnostic, toolchain::Standard};
use regex::Regex;
use std::sync::LazyLock;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symptom {
    ArchDeprecated(String),
    /// An arch from the user's own flags.
    ArchRefused(String),
    /// ptxas refuses an instruction or feature for the arch.
    ArchLacks(String),
    /// nvcc or the host compiler does not know this argument.
    UnknownOption(String),
    /// A kernel needs more of this than there is.
    OverLimit(String),
    /// A name that is declared twice, or could mean two things.
    Clash(String),
    NeedsStandard(Standard),
    Deprecated(String),
    MissingHeader(String),
    MissingName(Name),
    /// A call or initialiser that no longer fits.
    Misfit(String),
    Unlinked(String),
    /// The message, without what varies between cells.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub scope: Scope,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Global,
    Namespace(String),
    Class(String),
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.scope {
            Scope::Global => f.write_str(&self.name),
            Scope::Namespace(scope) | Scope::Class(scope) => write!(f, "{scope}::{}", self.name),
        }
    }
}

/// Tried in order. In a pattern, `Q` is a quote of any compiler's and `N` a qualified name.
static PATTERNS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let patterns = [
        (
            "arch-deprecated",
            r"architectures prior to Q[^']*_(?<name>[0-9]+)Q|Q(?:sm|compute)_(?<name2>[0-9]+)Q.* architectures are deprecated",
        ),
        (
            "arch-refused",
            r"Unsupported gpu architecture Q(?<name>\w+)Q|Value Q(?<name2>\w+)Q is not defined for option Qgpu-",
        ),
        (
            "arch-lacks",
            r"(?:Instruction|Feature|Modifier|Directive) Q(?<name>[^']+)Q.* (?:not supported on \.target|requires \.target|cannot be compiled for architecture)",
        ),
        ("option", r"^(?:Unknown option|unrecognized command.line option|unknown argument:?) Q(?<name>[^']+)Q"),
        ("limit", r"uses too much (?<name>[a-z ]+?)(?: for| \(|$)|(?<name2>Formal parameter space) overflowed"),
        ("unknown-standard", r"^Value Q(?<name>[a-z]+\+\+\w+)Q is not defined for option Qstd"),
        (
            "standard",
            r"(?i)(?:requires?|needs?|available (?:with|from|in)|must be|upgrade to|enable) (?:at least |the )?(?:compiler and library support for the ISO )?Q?(?:-std=)?c\+\+ ?(?:20)?(?<name>1[147]|2[036])\b",
        ),
        (
            "deprecated",
            r"Q(?:using )?(?<name>[^'\x22]+?)(?: = [^']*)?Q.* (?:is|was declared|has been declared) deprecated",
        ),
        ("deprecated", r"^(?:#warning )?(?<name2>.*(?i:deprecated|will be required|in (?:a|the) future).*)"),
        ("namespace", r"namespace Q(?<scope>N)Q has no member (?:class )?Q(?<name>\w+)Q"),
        ("namespace", r"Q(?<name>\w+)Q (?:is not a member of|in namespace) Q(?<scope>[a-z_:0-9A-Z]+)Q"),
        ("namespace", r"no (?:member|type|template) named Q(?<name>\w+)Q in namespace Q(?<scope>N)Q"),
        (
            "class",
            r"Q(?:(?:const|struct|class) )*(?<scope>N)[^'\x22]*Q(?: \{aka .*\})? has no (?:member|field) (?:named )?Q(?<name>\w+)Q",
        ),
        ("class", r"no (?:member|type) named Q(?<name>\w+)Q in Q(?:(?:struct|class) )?(?<scope>N)"),
        ("global", r"identifier Q(?<name>\w+)Q is undefined|the global scope has no Q(?<name2>\w+)Q"),
        (
            "global",
            r"Q(?:::)?(?<name>N)Q (?:was not declared|has not been declared|does not name a type|undeclared)|^(?<name2>\w+) is not a template",
        ),
        (
            "global",
            r"(?:undeclared identifier|unknown type name|no template named|implicit declaration of function) Q(?<name>\w+)Q",
        ),
        (
            "global",
            r"(?:incomplete type|undefined template) Q(?<name>(?:std|thrust|cub|cuda)::N)|Q(?<name2>std::N)[^']*Q has (?:initializer but )?incomplete type",
        ),
        (
            "unlinked",
            r"(?:undefined reference to|Undefined reference to|hidden symbol) Q(?<name>.*?)Q(?: in | isn't|$)",
        ),
        (
            "clash",
            r"more than one (?:operator|instance of overloaded function) Q(?<name>[^\x22]+)Q matches|Q(?<name2>[^'\x22]+)Q (?:is ambiguous|has already been (?:defined|declared)|conflicts with|redeclared as)",
        ),
        (
            "clash",
            r"(?:redefinition|redeclaration|conflicting declaration|ambiguating new declaration|ambiguous overload|invalid redeclaration) (?:of |for )?(?:C function |type name )?Q(?<name>[^'\x22]+)Q",
        ),
        (
            "clash",
            r"^cannot overload functions distinguished|^declaration is incompatible with Q(?<name>[^\x22]+)Q \(declared at line [0-9]+ of [$/]",
        ),
        (
            "misfit",
            r"too (?:few|many) (?:arguments|initializer)|is incompatible with|incompatible type for argument|to parameter of incompatible type|no suitable|no instance of|no matching|cannot (?:convert|initialize)|could not convert|invalid conversion|cannot be (?:used to initialize|assigned)|no operator|no viable",
        ),
    ];
    let compile = |pattern: &str| {
        Regex::new(&Regex::new(r"N([)\[])").unwrap().replace_all(&pattern.replace('Q', r#"['"`]"#), r"[\w:]+$1"))
            .unwrap()
    };
    patterns.into_iter().map(|(kind, pattern)| (kind, compile(pattern))).collect()
});

impl Symptom {
    /// Of a cell's diagnostics, which are not empty. nvcc's front end can put a mere consequence first on a line.
    pub fn of(diagnostics: &[Diagnostic]) -> (Self, &Diagnostic) {
        let first = &diagnostics[0];
        let same_place =
            diagnostics.iter().filter(|other| other.error == first.error && other.at == first.at && first.at.is_some());
        let named = same_place
            .map(|other| (Self::read(other), other))
            .find(|(symptom, _)| matches!(symptom, Self::MissingName(_)));
        match Self::read(first) {
            vague @ (Self::Other(_) | Self::Misfit(_)) => named.unwrap_or((vague, first)),
            // This warning comes first and says least: any other is about the code.
            Self::ArchDeprecated(_) if diagnostics.len() > 1 => Self::of(&diagnostics[1..]),
            clear => (clear, first),
        }
    }

    pub fn read(diagnostic: &Diagnostic) -> Self {
        static VARYING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\b(sm|compute)_[0-9]+[af]?|0x[0-9a-f]+|_GLOBAL__N_\w+").unwrap());
        if let Some(header) = missing_header(diagnostic) {
            return Self::MissingHeader(header.to_owned());
        }
        let message = untagged(&diagnostic.message);
        let general = || VARYING.replace_all(&message, "").into_owned();
        let Some((kind, found)) =
            PATTERNS.iter().find_map(|(kind, pattern)| Some((*kind, pattern.captures(&message)?)))
        else {
            return Self::Other(general());
        };
        let name = found.name("name").or(found.name("name2")).map_or("", |name| name.as_str()).to_owned();
        let scope = found.name("scope").map_or("", |scope| scope.as_str()).to_owned();
        match kind {
            "arch-deprecated" => Self::ArchDeprecated(name),
            "arch-refused" => Self::ArchRefused(name),
            "arch-lacks" => Self::ArchLacks(name),
            "option" => Self::UnknownOption(name),
            "unknown-standard" => Self::UnknownOption(format!("-std={name}")),
            "limit" => Self::OverLimit(name.to_lowercase()),
            "clash" if name.is_empty() => Self::Clash(name),
            "clash" => Self::Clash(declared_name(&name)),
            "standard" => name.parse().map_or_else(|_| Self::Other(general()), Self::NeedsStandard),
            "deprecated" if found.name("name").is_some() => Self::Deprecated(declared_name(&name)),
            "deprecated" => Self::Deprecated(name),
            "namespace" => Self::MissingName(Name { scope: Scope::Namespace(scope), name }),
            "class" => Self::MissingName(Name { scope: Scope::Class(scope), name }),
            "global" => {
                Self::MissingName(match name.replace("__cxx11::", "").replace("basic_", "").rsplit_once("::") {
                    Some((scope, name)) => Name { scope: Scope::Namespace(scope.to_owned()), name: name.to_owned() },
                    None => Name { scope: Scope::Global, name },
                })
            }
            "unlinked" => Self::Unlinked(crate::inspect::names::readable(&name)),
            _ => Self::Misfit(general()),
        }
    }
}

/// `f` for `template<class T> cudaError_t ns::f(int)`, which is how gcc names what the others call `f`.
pub fn declared_name(declaration: &str) -> String {
    if !declaration.contains(char::is_alphabetic) {
        return format!("operator{declaration}");
    }
    let mut depth = 0;
    let outside = declaration.split('(').next().unwrap_or(declaration).chars().filter(|c| {
        depth += i32::from(*c == '<');
        let kept = depth == 0;
        depth -= i32::from(*c == '>');
        kept
    });
    outside
        .collect::<String>()
        .rsplit([' ', ':', '*', '&'])
        .find(|word| !word.is_empty())
        .unwrap_or(declaration)
        .to_owned()
}
