//! A mistake in a matrix file, shown at its line.

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource};
use std::ops::Range;

#[derive(Debug)]
pub struct Problem {
    span: Range<usize>,
    message: String,
    help: Option<String>,
}

pub type Checked<T> = Result<T, Problem>;

impl Problem {
    pub fn new(span: &Range<usize>, message: impl Into<String>) -> Self {
        Self { span: span.clone(), message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn more_help(self, more: &str) -> Self {
        let known = self.help.iter().map(String::as_str);
        Self { help: Some(Vec::from_iter(known.chain([more])).join(". ")), ..self }
    }

    /// `word` is not one of the `known` names for `what`.
    pub fn unknown<'a>(span: &Range<usize>, what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let likeness = |name: &&str| strsim::jaro_winkler(name, &word.to_lowercase());
        let nearest = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let guess = nearest.filter(|name| likeness(name) > 0.8).map(|name| format!("did you mean `{name}`? "));
        let choices = if known.is_empty() { "There are none".into() } else { format!("Known: {}", known.join(", ")) };
        Self::new(span, format!("unknown {what} `{word}`")).help(format!("{}{choices}", guess.unwrap_or_default()))
    }

    pub fn from_toml(error: &toml::de::Error, text: &str) -> Self {
        let span = error.span().unwrap_or(0..0);
        let message = error.message().trim();
        if message.starts_with("unknown field") {
            let mut quoted = message.split('`').skip(1).step_by(2);
            return Self::unknown(&span, "key", quoted.next().unwrap_or_default(), quoted);
        }
        let start = text.floor_char_boundary(span.start);
        let line = text[text[..start].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
        if let Some((_, wanted)) =
            message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "))
        {
            let (what, help) = wrong_type(wanted, line);
            return Self::new(&span, format!("this must be {what}")).help(help);
        }
        let problem = Self::new(&span, message);
        match line.trim() {
            _ if line.contains(['“', '”', '‘', '’']) => problem.help("use straight quotes, not curly ones"),
            _ if line.contains('\u{a0}') => problem.help("this line has a no-break space; use a plain one"),
            _ if line.contains('\\') => {
                problem.help("write paths with forward slashes, or put the text in 'single quotes'")
            }
            "[target]" | "[expect]" => problem.help(format!("write it with double brackets: [{}]", line.trim())),
            _ if line.contains('=') && !line.contains(['"', '\'']) => {
                problem.help("names need quotes, as in \"12.9.1\"")
            }
            _ => problem,
        }
    }

    pub fn render(self, name: &str, text: &str) -> anyhow::Error {
        let mut diagnostic = miette::MietteDiagnostic::new(self.message).with_label(LabeledSpan::underline(self.span));
        diagnostic.help = self.help;
        let report = miette::Report::new(diagnostic).with_source_code(NamedSource::new(name, text.to_owned()));
        let mut shown = String::new();
        let handler = GraphicalReportHandler::new_themed(GraphicalTheme::none()).with_wrap_lines(false);
        handler.render_report(&mut shown, report.as_ref()).expect("a String takes any text");
        anyhow::anyhow!("{}", shown.trim().trim_start_matches("x "))
    }
}

/// What serde wanted, in the manual's words, and how that is written.
fn wrong_type(wanted: &str, line: &str) -> (&'static str, String) {
    let key = line.split('=').next().unwrap_or_default().trim();
    let (what, help) = match wanted {
        _ if line.trim() == "[target]" || line.trim() == "[expect]" => {
            return ("a list of tables", format!("write it with double brackets: [{}]", line.trim()));
        }
        _ if key == "flags" && wanted.contains("map") => (
            "a table of named flag sets",
            "write flags = { fast = [\"-O3\"] } here, or put the list in a [[target]] to give it to every cell",
        ),
        _ if wanted.contains("Rule") || ["exclude", "include"].contains(&key) => {
            ("a list of rules", "each rule names its axes, as in [{ toolkit = \"13.0\", arch = \"sm_70\" }]")
        }
        _ if wanted.contains("Bench") => ("a table", "write it like bench = { format = \"google\" }"),
        "a boolean" => ("true or false", "write it without quotes"),
        "u32" => ("a whole number", "write it without quotes, as in 7"),
        "f64" => ("a number", "write it without quotes, as in 1e-6"),
        _ if wanted.starts_with("true, or") => ("true or a table", "write it like compare = { tolerance = 1e-6 }"),
        "a sequence" => ("a list", "put it in [brackets]"),
        _ if wanted.contains("string") => {
            ("text", "put it in quotes; a key with a dot in it needs them too, as in \"13.0\" = \"…\"")
        }
        _ => ("a table", "write it like { name = \"value\" }, or under a [heading] of its own"),
    };
    (what, help.to_owned())
}
