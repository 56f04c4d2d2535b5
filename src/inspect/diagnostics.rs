//! The output of nvcc, its front end, ptxas, nvlink, gcc, clang, ld and build systems to diagnostics.

use crate::results::{Diagnostic, Location};
use regex::Regex;
use std::sync::LazyLock;

/// Of errors, and of warnings. nvcc's front end stops at as many errors.
const KEPT: usize = 100;
const MAX_MESSAGE: usize = 2000;

/// Each pattern has the groups `level` and `message`, and may have `file`, `line` and `tool`.
static FORMS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    [
        ("edg", r"^(?<file>\S.*?)\((?<line>[0-9]+)\): (?:catastrophic |internal )?(?<level>[Ee]rror|[Ww]arning)(?: #[0-9]+(?:-D)?)?: (?<message>.*)"),
        ("ld", r"^\S.*?: (?<level>)(?<message>(?:undefined reference to|multiple definition of|cannot find -l|hidden symbol|relocation R_\w+ against).*)"),
        ("ld", r"^\S.*?:\(\.[^)]*\): (?<level>warning): (?<message>.*)"),
        ("host", r"^(?<file>\S.*?):(?<line>[0-9]+):(?:[0-9]+:)? (?:fatal |internal compiler )?(?<level>error|warning): (?<message>.*)"),
        ("", r"^(?<tool>nvcc|ptxas|nvlink|fatbinary)(?: .*, line [0-9]+;)? +(?<level>error|fatal|warning) *: (?<message>.*)"),
        ("ld", r"^\S*\bld(?:\.\w+)?: (?<level>error|warning): (?<message>.*)"),
        ("host", r"^(?:\S*(?:cc1|g\+\+|gcc|clang|c\+\+)\S*|<command.line>): (?:fatal )?(?<level>error|warning): (?<message>.*)"),
        ("edg", r"^(?:Command-line |Catastrophic |Internal )?(?<level>[Ee]rror): (?<message>.*)"),
        ("meson", r"^(?<file>\S*meson\.build):(?<line>[0-9]+):[0-9]+: (?<level>ERROR): (?<message>.*)"),
        ("python", r"^ *(?<level>)(?<message>[A-Z]\w+Error: .*)"),
        ("cmake", r"^CMake (?<level>Error)(?: at (?<file>.*?):(?<line>[0-9]+) \(\w+\))?[^:]*: *(?<message>.*)"),
    ]
    .into_iter()
    .map(|(tool, pattern)| (tool, Regex::new(pattern).unwrap()))
    .collect()
});

/// Lines that lead up to the next diagnostic, and lines that follow one.
static BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:In file included| +) from (?<file>.+?):(?<line>[0-9]+)|^(?<from>\S.*?):(?<at>[0-9]+):[0-9]+: +(?:recursively )?required (?:from|by)").unwrap()
});
static AFTER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:at line (?<line>[0-9]+) of (?<file>.+?)\s*$|^(?<script>\S+):(?<call>[0-9]+) \(\w+\)$)|^(?<from>\S.*?)[(:](?<at>[0-9]+)(?:\): here|:[0-9]+: note: in (?:instantiation|expansion))").unwrap()
});

/// Errors first, each message once for each place. `own` gives the user's name for a file that is theirs.
pub fn parse(log: &str, own: &dyn Fn(&str) -> Option<String>) -> Vec<Diagnostic> {
    let place = |file: Option<regex::Match>, line: Option<regex::Match>| {
        Some(Location { file: file?.as_str().to_owned(), line: line?.as_str().parse().ok()? })
    };
    let users = |place: &Location| Some(Location { file: own(&place.file)?, line: place.line });
    let context = |found: &regex::Captures| {
        let any = |names: [&str; 3]| names.iter().find_map(|name| found.name(name));
        place(any(["file", "from", "script"]), any(["line", "at", "call"]))
    };
    let mut found: Vec<Diagnostic> = vec![];
    let (mut pending, mut counts) = (Diagnostic::default(), [0, 0]);
    let mut following = false;
    for line in unwrap_cmake(log).lines().map(|line| &line[..line.floor_char_boundary(4 * MAX_MESSAGE)]) {
        if let Some((tool, form)) = FORMS.iter().find_map(|(tool, form)| Some((tool, form.captures(line)?))) {
            let (at, message) = (place(form.name("file"), form.name("line")), form["message"].trim());
            let diagnostic = Diagnostic {
                error: !form["level"].eq_ignore_ascii_case("warning"),
                tool: form.name("tool").map_or(*tool, |tool| tool.as_str()).to_owned(),
                message: message[..message.floor_char_boundary(MAX_MESSAGE)].to_owned(),
                user: at.as_ref().and_then(users).or(pending.user.take()),
                at: at.map(|at| users(&at).unwrap_or(at)),
                instantiated: std::mem::take(&mut pending).instantiated,
                ..Diagnostic::default()
            };
            let count = &mut counts[usize::from(diagnostic.error)];
            following = *count < KEPT
                && !found.iter().any(|known| known.message == diagnostic.message && known.at == diagnostic.at);
            if following {
                *count += 1;
                found.push(diagnostic);
            }
        } else if let Some(before) = BEFORE.captures(line) {
            pending.user = pending.user.or_else(|| users(&context(&before)?));
            pending.instantiated |= before.name("from").is_some();
        } else if let Some(last) = found.last_mut().filter(|_| following) {
            last.instantiated |= line.contains("detected during") || line.contains("note: in instantiation");
            // gcc puts an error about a macro's value where the macro is defined, and the others where it is used.
            if line.contains("note: in expansion of macro")
                && last.at != last.user
                && !last.instantiated
                && let Some(used) = AFTER.captures(line).and_then(|found| users(&context(&found)?))
            {
                (last.at, last.user) = (Some(used.clone()), Some(used));
            }
            last.user = last.user.take().or_else(|| users(&context(&AFTER.captures(line)?)?));
        }
    }
    found.sort_by_key(|found| (!found.error, is_echo(found)));
    found
}

/// Whether it only says that an earlier step failed, and so comes after what says why.
pub fn is_echo(found: &Diagnostic) -> bool {
    let words = ["aborted due to errors", "linker command failed", "treated as errors", "too many errors emitted"];
    found.is_build_systems() || words.iter().any(|words| found.message.contains(words))
}

/// CMake indents the tools' messages and wraps them, with a blank line between what were lines.
fn unwrap_cmake(log: &str) -> std::borrow::Cow<'_, str> {
    if !log.contains("CMake Error") {
        return log.into();
    }
    let (mut text, mut inside, mut joining, mut calls) = (String::new(), false, false, false);
    for line in log.lines() {
        let (header, stack) = (line.starts_with("CMake Error"), line.starts_with("Call Stack"));
        if stack || calls && line.starts_with("  ") {
            (calls, inside) = (true, false);
            text.extend(["\n", line.trim_start()]);
            continue;
        }
        calls = false;
        inside = header || inside && (line.is_empty() || line.starts_with(' '));
        let wrapped = inside && line.starts_with("  ") && !line.starts_with("   ");
        text.push(if wrapped && joining { ' ' } else { '\n' });
        text.push_str(if inside { line.trim_start() } else { line });
        joining = wrapped || header;
    }
    text.into()
}
