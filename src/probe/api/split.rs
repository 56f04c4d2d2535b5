//! Cuts preprocessed code into the declarations of its namespaces. Brackets balance there, so this is exact, and a
//! declaration that the parser cannot read then spoils no other.

use regex::Regex;
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
    sync::LazyLock,
};

/// Words that make no difference to a caller.
const NOISE: [&str; 8] =
    ["extern", "static", "inline", "__inline__", "__inline", "__extension__", "__restrict__", "__restrict"];
/// Each is followed by its arguments.
const ATTRIBUTES: [&str; 6] = ["__attribute__", "__attribute", "alignas", "__asm__", "__asm", "_Pragma"];

#[derive(Default)]
pub struct Source<'a> {
    tokens: Vec<&'a str>,
    /// The header that starts at each of these tokens.
    starts: BTreeMap<usize, Rc<str>>,
    pub headers: BTreeSet<String>,
    /// Each one's header and body.
    pub macros: BTreeMap<&'a str, (Rc<str>, &'a str)>,
}

pub struct Declaration<'a> {
    pub scope: Vec<&'a str>,
    pub header: &'a str,
    /// A space follows each token. It has no attributes, and the bodies of functions are empty.
    pub text: String,
    /// Where in `text` each `deprecated` attribute stood, and its message.
    pub deprecations: Vec<(usize, String)>,
}

impl<'a> Source<'a> {
    /// Keeps what comes from the files to which `header` gives a name.
    pub fn of(expanded: &'a str, header: impl Fn(&str) -> Option<String>) -> Self {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let literals = r#""(?:[^"\\]|\\.)*"|[0-9][0-9A-Za-z_.']*|'(?:[^'\\]|\\.)+'"#;
            Regex::new(&format!(
                r"{literals}|[A-Za-z_][0-9A-Za-z_]*|::|->|\.\.\.|&&|\|\||\+\+|--|<<=?|>>=?|[-+*/%&|^<>=!]=|[!-~]"
            ))
            .unwrap()
        });
        let (mut source, mut names) = (Self::default(), HashMap::new());
        let mut current: Option<Rc<str>> = None;
        for line in expanded.lines() {
            if let Some(path) = line.strip_prefix("# ").and_then(|marker| marker.split('"').nth(1)) {
                current = names.entry(path).or_insert_with(|| header(path).map(Rc::from)).clone();
                source.starts.extend(current.clone().map(|name| (source.tokens.len(), name)));
            } else if let Some(header) = &current {
                if let Some(rest) = line.strip_prefix("#define ") {
                    let (name, body) = rest.split_at(rest.find([' ', '(']).unwrap_or(rest.len()));
                    source.macros.insert(name, (header.clone(), body));
                } else if let Some(name) = line.strip_prefix("#undef ") {
                    source.macros.remove(name.trim());
                } else if !line.trim_start().starts_with('#') {
                    source.tokens.extend(TOKEN.find_iter(line).map(|token| token.as_str()));
                }
            }
        }
        source.headers = names.into_values().flatten().map(|name| name.to_string()).collect();
        source
    }

    fn at(&self, place: usize) -> &'a str {
        self.tokens.get(place).copied().unwrap_or_default()
    }

    /// The place after the bracket that closes the one at `open`.
    fn past(&self, open: usize) -> usize {
        let mut depth = 0;
        for (place, token) in self.tokens.iter().enumerate().skip(open) {
            match token.as_bytes() {
                [b'(' | b'[' | b'{'] => depth += 1,
                [b')' | b']' | b'}'] => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                return place + 1;
            }
        }
        self.tokens.len()
    }

    fn past_attribute(&self, place: usize) -> Option<usize> {
        match (self.at(place), self.at(place + 1)) {
            ("[", "[") => Some(self.past(place)),
            (word, "(") if ATTRIBUTES.contains(&word) => Some(self.past(place + 1)),
            _ => None,
        }
    }

    pub fn declarations(&self) -> Vec<Declaration<'_>> {
        let (mut found, mut scopes, mut place) = (vec![], Vec::<Vec<&str>>::new(), 0);
        while place < self.tokens.len() {
            if let Some((names, next)) = self.opening(place) {
                scopes.push(names);
                place = next;
            } else if self.at(place) == "}" {
                scopes.pop();
                place += 1;
            } else {
                let header = self.starts.range(..=place).next_back().map_or("", |(_, name)| name);
                let mut declaration =
                    Declaration { scope: scopes.concat(), header, text: String::new(), deprecations: vec![] };
                place = self.gather(place, &mut declaration);
                found.push(declaration);
            }
        }
        found
    }

    /// If a namespace or an `extern "C"` block opens here: the names that it adds, and where its content starts.
    fn opening(&self, start: usize) -> Option<(Vec<&'a str>, usize)> {
        let inline = self.at(start) == "inline";
        let mut place = start + usize::from(inline);
        match self.at(place) {
            "extern" if self.at(place + 2) == "{" => return Some((vec![], place + 3)),
            "namespace" => place += 1,
            _ => return None,
        }
        let mut names = vec![];
        loop {
            match (self.past_attribute(place), self.at(place)) {
                (Some(next), _) => place = next - 1,
                (_, "{") => return Some((names, place + 1)),
                (_, "=" | ";" | "") => return None,
                (_, "inline") => place += 1,
                (_, name) => names.extend((name != "::" && !inline).then_some(name)),
            }
            place += 1;
        }
    }

    /// Gives the place after the declaration.
    fn gather(&self, mut place: usize, declaration: &mut Declaration) -> usize {
        let (mut depth, mut last, text) = (0, "", &mut declaration.text);
        while place < self.tokens.len() {
            if let Some(next) = self.past_attribute(place) {
                let attribute = &self.tokens[place..next];
                if let Some(at) = attribute.iter().position(|word| word.trim_matches('_') == "deprecated") {
                    let strings =
                        attribute[at + 1..].iter().skip(1).map_while(|it| it.strip_prefix('"')?.strip_suffix('"'));
                    declaration.deprecations.push((text.len(), String::from_iter(strings).replace("\\\"", "\"")));
                }
                place = next;
                continue;
            }
            let token = self.at(place);
            let is_body = token == "{" && [")", "const", "noexcept", "override", "&", "&&", "}"].contains(&last);
            match token {
                "}" if depth == 0 => return place,
                _ if NOISE.contains(&token)
                    || token.starts_with("\"C") && self.at(place.wrapping_sub(1)) == "extern" =>
                {
                    place += 1;
                    continue;
                }
                _ if is_body => (text.push_str("{ } "), place = self.past(place), last = "}").0,
                _ => (text.extend([token, " "]), place += 1, last = token).0,
            }
            depth +=
                i32::from(["(", "[", "{"].contains(&token) && !is_body) - i32::from([")", "]", "}"].contains(&token));
            let is_record =
                ["typedef ", "struct ", "union ", "enum ", "class "].iter().any(|start| text.starts_with(start));
            let goes_on =
                || is_record && !is_body || [";", ",", "{", ">", ">>", "::", "&&", "||", "."].contains(&self.at(place));
            if depth <= 0 && (last == ";" || last == "}" && !goes_on()) {
                break;
            }
        }
        place
    }
}
