//! The compiler's own list of the files that it read.

use super::{Call, Tool, flags};
use std::path::Path;

const NAMED: &[&str] = &["-MF", "--dependency-output"];
const ALL_HEADERS: [&str; 2] = ["-MD", "--generate-dependencies-with-compile"];
const OWN_HEADERS: [&str; 2] = ["-MMD", "--generate-nonsystem-dependencies-with-compile"];

/// Where the call writes a dependency file of its own, if it does.
pub fn wanted(call: &Call, output: &str) -> Option<String> {
    let joined = || call.arguments.iter().rev().find_map(|flag| flag.strip_prefix("-MF")).map(str::to_owned);
    let named = flags::values(&call.arguments, NAMED).pop().or_else(|| joined().filter(|_| call.tool != Tool::Nvcc));
    flags::has(&call.arguments, &[ALL_HEADERS, OWN_HEADERS].concat())
        .then(|| named.unwrap_or_else(|| Path::new(output).with_extension("d").to_string_lossy().into_owned()))
}

/// The arguments, less those that ask for a dependency file. With `all`, also less those that shape one.
pub fn without(arguments: &[String], all: bool) -> Vec<String> {
    let named = [NAMED, if all { &["-MT", "-MQ", "--dependency-target-name"] } else { &[] }].concat();
    let asks = |flag: &str| ALL_HEADERS.contains(&flag) || OWN_HEADERS.contains(&flag) || flag.starts_with("-MF");
    flags::take(arguments, &named).1.into_iter().filter(|flag| !(asks(flag) || all && flag == "-MP")).collect()
}

/// The prerequisites of the first rule. gcc and clang escape `$` and `#`; nvcc does not.
pub fn parse(text: &str, tool: Tool) -> Option<Vec<String>> {
    let text = text.replace("\\\n", " ").replace("\\ ", "\0");
    let (_, names) = text.lines().next()?.split_once(": ")?;
    let plain = |name: &str| match tool {
        Tool::Nvcc => name.replace('\0', " "),
        _ => name.replace('\0', " ").replace("$$", "$").replace("\\#", "#"),
    };
    Some(names.split_ascii_whitespace().map(plain).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_unescaped() {
        let listed = parse("k.o : k.cu \\\n    my\\ inc/a.h \\\n  $$b\\#.h\n\nk.cu:\n", Tool::Cxx).unwrap();
        assert_eq!(listed, ["k.cu", "my inc/a.h", "$b#.h"]);
        assert_eq!(parse("", Tool::Nvcc), None);
    }
}
