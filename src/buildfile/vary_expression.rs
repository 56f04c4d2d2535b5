//! Varies words in Python, Meson and Rust. There they lie in strings, so the choice is an expression among those.

use super::{
    Language, Script, Site, guard,
    vary::{Variation, free_name, with_list_neighbour},
};
use crate::text::edit::{Replacement, Span, splice_within};

pub fn sites(variation: &Variation, script: &Script, replacements: Vec<Replacement>) -> Vec<Site> {
    let strings = script.spans(r#""(?:[^"\\\n]|\\.)*"|'[^'\n]*'"#);
    let mut choice = Choice { variation, script, strings, variables: vec![], assignments: vec![] };
    let mut sites = vec![];
    for (statement, own) in script.by_statement(replacements) {
        let expressions = match script.language {
            Language::Rust => choice.in_rust(&own),
            _ => own.into_iter().map(|replacement| choice.in_python_or_meson(replacement)).collect(),
        };
        let indent = script.indent(&statement);
        let mut lines_above = script.comment(indent, &variation.comment);
        lines_above.extend(choice.assignments.drain(..).map(|assignment| format!("{indent}{assignment}\n")));
        let Some(expressions) = expressions else { continue };
        let mut site: Site = guard::helper(script, &statement).into_iter().collect();
        site.push(script.edit(statement.start..statement.start, lines_above));
        site.extend(expressions.into_iter().map(|(span, text)| script.edit(span, text)));
        sites.push(site);
    }
    sites
}

struct Choice<'a> {
    variation: &'a Variation<'a>,
    script: &'a Script,
    strings: Vec<Span>,
    /// The names of the variables that were made so far.
    variables: Vec<String>,
    /// The assignments that must stand above the current statement.
    assignments: Vec<String>,
}

impl Choice<'_> {
    /// An expression that picks one of the `values`: the first for the toolkits that have every feature, then one for
    /// those that lack each step's, and the last for those that lack the variation's own.
    fn expression(&mut self, mut values: Vec<String>) -> String {
        let language = self.script.language;
        let last = values.pop().unwrap_or_default();
        let mut rest = if language == Language::Rust { format!("{{ {last} }}") } else { last };
        let branches = self.variation.branches(values);
        for (index, (feature, value)) in branches.iter().enumerate().rev() {
            let test = feature.test(language);
            rest = match language {
                Language::Python => format!("{value} if {test} else {rest}"),
                Language::Meson => format!("{test} ? {value} : {rest}"),
                _ => format!("if {test} {{ {value} }} else {rest}"),
            };
            // Meson allows no `?:` within another, so an inner one goes into a variable.
            if language == Language::Meson && index > 0 {
                let name = free_name("cuda_flags_for_newer_toolkits", self.script, &mut self.variables);
                self.assignments.push(format!("{name} = {rest}"));
                rest = name;
            }
        }
        if language == Language::Rust { rest } else { format!("({rest})") }
    }

    /// What `span` holds in each branch, in the order that [`Self::expression`] takes. A step counts only if it puts other
    /// words in place of the whole span. Toolkits that need any other change get it in a later round.
    fn alternatives(&self, span: &Span, new: &str) -> Vec<String> {
        let old = &self.script.text[span.clone()];
        let of_steps = self.variation.steps.iter().map(|(_, replacements)| {
            let whole = replacements.iter().find(|(words, new)| words == span && !new.is_empty());
            whole.map_or(old, |(_, new)| new)
        });
        [old].into_iter().chain(of_steps).chain([new]).map(str::to_owned).collect()
    }

    /// The string that holds `offset`, with its quotation marks. `None` if it has a prefix, as an f-string does.
    fn string_at(&self, offset: usize) -> Option<Span> {
        let string = self.strings.iter().find(|string| string.contains(&offset))?;
        (!self.script.code[..string.start].ends_with(char::is_alphabetic)).then(|| string.clone())
    }

    fn in_python_or_meson(&mut self, replacement: Replacement) -> Option<Replacement> {
        let text = &self.script.text;
        let (span, new) = with_list_neighbour(self.script, replacement);
        let first = self.string_at(span.start)?;
        let last = self.string_at(span.end - 1)?;
        let whole = first.start..last.end;
        let quote = &text[first.start..first.start + 1];
        let quoted = |words: &str| format!("{quote}{words}{quote}");
        let before = &text[first.start + 1..span.start];
        let after = &text[span.end..last.end - 1];
        let alternatives = self.alternatives(&span, &new);
        if before.is_empty() && after.is_empty() && (first != last || new.is_empty()) {
            // Meson flattens a list within a list, and Python does so after a star.
            let star = if self.script.language == Language::Python { "*" } else { "" };
            let as_list =
                |words: &String| if words.is_empty() { "[]".to_owned() } else { format!("[{}]", quoted(words)) };
            return Some((whole, format!("{star}{}", self.expression(alternatives.iter().map(as_list).collect()))));
        }
        if first != last {
            return None;
        }
        let expression = self.expression(alternatives.iter().map(|words| quoted(words)).collect());
        let mut parts = vec![quoted(before), expression, quoted(after)];
        parts.retain(|part| *part != quoted(""));
        Some((whole, if parts.len() == 1 { parts.concat() } else { format!("({})", parts.join(" + ")) }))
    }

    /// Both arms of a Rust `if` have one type, so a string can give way to another string, but cannot be left out.
    fn in_rust(&mut self, replacements: &[Replacement]) -> Option<Vec<Replacement>> {
        let text = &self.script.text;
        let mut by_string = vec![];
        for (span, new) in replacements {
            // Of `"-gencode", "arch=…"`, only the second string differs.
            let string = self.string_at(span.end - 1).filter(|_| !new.is_empty())?;
            let start = span.start.max(string.start + 1);
            let in_string = |words: &String| Some((start..span.end, words.get(start - span.start..)?.to_owned()));
            let alternatives: Option<Vec<Replacement>> = self.alternatives(span, new).iter().map(in_string).collect();
            by_string.push((string, alternatives?));
        }
        let choose = |(string, own): (Span, Vec<Vec<Replacement>>)| {
            let text_in_branch = |branch: usize| {
                let replacements: Vec<_> = own.iter().map(|alternatives| alternatives[branch].clone()).collect();
                splice_within(text, &string, &replacements)
            };
            let expression = self.expression((0..own[0].len()).map(text_in_branch).collect());
            (string, expression)
        };
        Some(crate::text::grouped(by_string).into_iter().map(choose).collect())
    }
}
