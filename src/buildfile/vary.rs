//! Makes some words of a build file depend on what the toolkit has. The rest of their statement is left as it is, and is
//! never copied.

use super::{
    Language, Script, Site,
    guard::{self, Branch, Feature},
    make,
    script::appends_nothing,
    vary_expression,
};
use crate::text::edit::{Edit, Replacement, Span, splice_within};
use regex::Regex;
use std::sync::LazyLock;

/// Words that stay for the toolkits that have a feature, and give way for the others.
pub struct Variation<'a> {
    pub feature: &'a Feature,
    /// For a toolkit that has `feature` and lacks one of these, only some of the words give way. The first is the feature
    /// that fewest toolkits have.
    pub steps: &'a [Step],
    /// A short sentence for the file's readers, on why the test is there.
    pub comment: String,
    /// What the words are, such as `OLD_ARCHS`, for the name of a variable that holds them.
    pub name: &'a str,
}

/// A feature, and the replacements in one script for the toolkits that lack it.
pub type Step = (Feature, Vec<Replacement>);

impl Variation<'_> {
    /// Each of the `replacements` is a span of words, and what the toolkits without the feature get in their place.
    /// There are no sites if the script's language has no way to say that.
    pub fn sites(&self, script: &Script, replacements: Vec<Replacement>) -> Vec<Site> {
        match script.language {
            Language::Make | Language::CMake => self.in_statements(script, replacements),
            Language::Python | Language::Meson | Language::Rust => vary_expression::sites(self, script, replacements),
            Language::Matrix | Language::Other => vec![],
        }
    }

    fn in_statements(&self, script: &Script, replacements: Vec<Replacement>) -> Vec<Site> {
        let mut sites = vec![];
        // Statements that hold nothing but such words go under the test whole. Those in a row share one test.
        let mut blocks: Vec<Replacement> = vec![];
        let mut names = vec![];
        for (statement, own) in script.by_statement(replacements) {
            if own.iter().any(|(span, _)| span.end > statement.end) {
                continue;
            }
            let removals: Vec<_> = own.iter().map(|(span, _)| script.removal_of(span.clone())).collect();
            let rest = script.changed(&statement, &removals);
            if !appends_nothing(&rest) && !sets_nothing(&rest) {
                sites.extend(self.through_variables(script, &statement, &own, &mut names));
                continue;
            }
            let keeps_nothing = appends_nothing(&rest) && own.iter().all(|(_, new)| new.is_empty());
            let new = if keeps_nothing { String::new() } else { script.changed(&statement, &own) };
            match blocks.last_mut() {
                Some((block, text)) if block.end == statement.start => {
                    block.end = statement.end;
                    text.push_str(&new);
                }
                _ => blocks.push((statement, new)),
            }
        }
        for (block, new) in blocks {
            let with = self.texts_of(script, &block).into_iter().map(|text| without_empty_appends(&text)).collect();
            let lines = self.commented_choice(script, &block, with, &new);
            sites.extend(lines.map(|lines| vec![script.edit(block, lines)]));
        }
        sites
    }

    /// What `span` holds in the branch of each step, and then in that of `feature`.
    fn texts_of(&self, script: &Script, span: &Span) -> Vec<String> {
        let mut texts = vec![script.text[span.clone()].to_owned()];
        for (_, replacements) in self.steps {
            let mut own = vec![];
            for (words, new) in replacements.iter().filter(|(words, _)| span.contains(&words.start)) {
                let words = if new.is_empty() { script.removal_of(words.clone()).0 } else { words.clone() };
                own.push((words.start.max(span.start)..words.end.min(span.end), new.clone()));
            }
            texts.push(splice_within(&script.text, span, &own));
        }
        texts
    }

    /// Pairs each feature with its text. `with` has a text for each, in the order of [`Self::texts_of`].
    pub(super) fn branches(&self, with: Vec<String>) -> Vec<Branch<'_>> {
        let features = self.steps.iter().map(|(feature, _)| feature).chain([self.feature]);
        let mut branches: Vec<Branch> = vec![];
        for (feature, lines) in features.zip(with) {
            // A later test is true wherever an earlier one is, so it serves for both.
            branches.pop_if(|(_, earlier)| *earlier == lines);
            branches.push((feature, lines));
        }
        branches
    }

    fn commented_choice(&self, script: &Script, statement: &Span, with: Vec<String>, without: &str) -> Option<String> {
        let branches = self.branches(with);
        let indent = if script.language == Language::Make { "" } else { script.indent(statement) };
        Some(script.comment(indent, &self.comment) + &guard::choose(script, statement, &branches, without)?)
    }

    /// Moves each span into a variable, which is set under the test. `names` are those of the script's variables so far.
    fn through_variables(
        &self,
        script: &Script,
        statement: &Span,
        replacements: &[Replacement],
        names: &mut Vec<String>,
    ) -> Option<Site> {
        let mut site = vec![];
        let mut with = vec![String::new(); self.steps.len() + 1];
        let mut without = String::new();
        for replacement in replacements {
            let name = free_name(self.name, script, names);
            let (span, new) = with_list_neighbour(script, replacement.clone());
            let words = Words::new(script, statement, span);
            for (lines, value) in with.iter_mut().zip(self.texts_of(script, &words.span)) {
                *lines += &words.assignment(script, statement, &name, value.trim());
            }
            if !new.is_empty() {
                without += &words.assignment(script, statement, &name, &new);
            }
            site.push(words.replaced_by_variable(script, &name));
        }
        let first_line =
            if script.language == Language::Make { make::start_of_rule(script, statement) } else { statement.start };
        let offset = script.start_of_comment_above(first_line);
        let place = if script.language == Language::Make { offset..offset } else { statement.clone() };
        site.push(script.edit(offset..offset, self.commented_choice(script, &place, with, &without)?));
        Some(site)
    }
}

/// `wanted`, with a number if the script or `names` has that already. It is added to `names`.
pub(super) fn free_name(wanted: &str, script: &Script, names: &mut Vec<String>) -> String {
    let mut name = wanted.to_owned();
    let mut count = 1;
    while names.contains(&name) || !script.spans(&format!(r"\b{name}\b")).is_empty() {
        count += 1;
        name = format!("{wanted}_{count}");
    }
    names.push(name.clone());
    name
}

fn without_empty_appends(lines: &str) -> String {
    lines.split_inclusive('\n').filter(|line| !appends_nothing(line)).collect()
}

/// Whether a statement gives a variable an empty value, and does nothing else.
fn sets_nothing(statement: &str) -> bool {
    static SETS_NOTHING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i)^ *((export +)?\w+\s*[:?]*=|set\s*\(\s*\w+\s*("\s*")?\s*\))\s*$"#).unwrap());
    SETS_NOTHING.is_match(statement)
}

/// Words of a Make or CMake statement that move into a variable.
struct Words {
    span: Span,
    /// They lie within a CMake string.
    is_quoted: bool,
    /// They are several CMake strings, whose outer quotation marks lie just outside the span.
    are_strings: bool,
}

impl Words {
    fn new(script: &Script, statement: &Span, span: Span) -> Self {
        let quotes_in = |part: Span| script.code[part].replace("\\\"", "").matches('"').count();
        let is_quoted = script.language == Language::CMake && quotes_in(statement.start..span.start) % 2 == 1;
        Self { is_quoted, are_strings: is_quoted && quotes_in(span.clone()) > 0, span }
    }

    fn assignment(&self, script: &Script, statement: &Span, name: &str, value: &str) -> String {
        match script.language {
            Language::Make => format!("{name} = {value}\n"),
            _ if self.is_quoted => format!("{}set({name} \"{value}\")\n", script.indent(statement)),
            _ => format!("{}set({name} {value})\n", script.indent(statement)),
        }
    }

    fn replaced_by_variable(&self, script: &Script, name: &str) -> Edit {
        match script.language {
            Language::Make => script.edit(self.span.clone(), format!("$({name})")),
            _ if self.are_strings => script.edit(self.span.start - 1..self.span.end + 1, format!("${{{name}}}")),
            _ => script.edit(self.span.clone(), format!("${{{name}}}")),
        }
    }
}

/// Taking items out of a list such as `52;80` would leave an empty item. They then take one neighbour along.
pub(super) fn with_list_neighbour(script: &Script, (span, new): Replacement) -> Replacement {
    static NEXT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[;,]([\w.+-]+)").unwrap());
    static PREVIOUS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([\w.+-]+)[;,]$").unwrap());
    if !new.is_empty() {
        return (span, new);
    }
    if let Some(next) = NEXT.captures(&script.code[span.end..]) {
        return (span.start..span.end + next[0].len(), next[1].to_owned());
    }
    match PREVIOUS.captures(&script.code[..span.start]) {
        Some(previous) => (span.start - previous[0].len()..span.end, previous[1].to_owned()),
        None => (span, new),
    }
}
