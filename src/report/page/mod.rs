//! Writes `report.html`, one self-contained file. Templates lay it out, and a script filters the grid and opens cells.

mod cells;
mod costs;
mod details;
mod diffs;
mod facts;
mod plots;

use super::{History, ahead, answer, caveats, findings, grid::Grid, patch, performance::Performance, provenance, text};
use crate::results::Results;
use anyhow::Context;
use minijinja::{Environment, UndefinedBehavior, Value, context, value::Serde};

const TEMPLATES: [(&str, &str); 3] = [
    ("report.html", include_str!("report.html")),
    ("parts.html", include_str!("parts.html")),
    ("timing.html", include_str!("timing.html")),
];

/// Marks where the cells' details go. They are inserted after rendering, because they are most of a large page and the
/// template engine would copy them twice.
const DETAILS_PLACEHOLDER: &str = "<!-- details -->";

pub fn html(results: &Results, history: &History) -> String {
    assemble(results, history).expect("the templates are embedded, and tested")
}

fn assemble(results: &Results, history: &History) -> anyhow::Result<String> {
    let grid = Grid::of(results);
    let (table, details) = cells::table(results, &grid);
    let rendered = render(results, history, table)?;
    let rendered = text::clean(&rendered);
    let (before, after) =
        rendered.rsplit_once(DETAILS_PLACEHOLDER).context("the template has no place for the details")?;
    let mut page = Vec::from(before);
    details.write_json(&mut page)?;
    page.extend(after.as_bytes());
    Ok(String::from_utf8(page)?)
}

fn template_environment() -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.add_filter("code_spans", |text: &str| {
        text::code_spans(text).into_iter().map(String::from).collect::<Vec<_>>()
    });
    environment.add_filter("counted", |number: usize, noun: &str| text::count(number, noun));
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }
    Ok(environment)
}

/// Marks our own CSS or JavaScript, which the template must not escape.
fn trusted(text: &str) -> Value {
    Value::from_safe_string(text.to_owned())
}

fn render(results: &Results, history: &History, table: cells::Table) -> Result<String, minijinja::Error> {
    let environment = template_environment()?;
    environment.get_template("report.html")?.render(context! {
        style => trusted(&[crate::PAGE_STYLE, include_str!("report.css")].concat()),
        script => trusted(include_str!("report.js")),
        run => Serde(&results.run),
        headline => provenance::headline(results),
        question => answer::question(results),
        what_a_cell_is => answer::what_a_cell_is(results),
        caveats => caveats::caveats(results),
        answers => Serde(answer::answers(results)),
        users_costs => super::costs::costs(results),
        patch => Serde(patch::report(results)),
        hidden_break_notes => ahead::hidden_break_notes(results),
        deprecated => ahead::DEPRECATIONS_HEADING,
        deprecations => ahead::deprecations(results),
        verdict => answer::outcome(results),
        outcome => Serde(&results.outcome),
        grid => Serde(table),
        findings => Serde(findings::findings(results)),
        troubles => Serde(findings::other_problems(results)),
        notes => Serde(findings::notes(results)),
        not_run => Serde(findings::not_run(results)),
        origins_heading => super::origins::HEADING,
        origins => Serde(super::origins::explained(results)),
        changes => Serde(diffs::changes(results)),
        performance => Serde(Performance::of(results)),
        threshold => results.timing.threshold_percent.to_string(),
        plots => Serde(plots::intervals(results)),
        costs => Serde(costs::table(results)),
        history => Serde(history.trends.as_ref().map(plots::timeline)),
        toolchain_headings => Serde(provenance::TOOLCHAIN_HEADINGS),
        toolchains => Serde(provenance::toolchains(results)),
        gpus => provenance::gpus(results),
    })
}

#[cfg(test)]
mod tests {
    use super::{super::sample::*, *};

    fn with_history(results: &Results) -> String {
        let dir = tempfile::tempdir().unwrap();
        let mut earlier = results.clone();
        earlier.run.started = "2026-11-30T02:00:00Z".into();
        let runs = earlier.cells.iter_mut().filter_map(|cell| cell.run.as_mut());
        runs.flat_map(|run| &mut run.benchmarks).for_each(|benchmark| benchmark.median_ms *= 0.8);
        History::record(dir.path(), &earlier).unwrap();
        html(results, &History::read(dir.path(), results).unwrap())
    }

    #[test]
    fn it_has_every_section_and_fetches_nothing() {
        let page = with_history(&typical());
        let order = [
            "<h1>Can I upgrade from CUDA 12.9?",
            "Newly broken in 9 cells: <code>cub::Sum</code>",
            "id=\"grid\"",
            "<ins>+FFMA",
            "class=\"band\"",
            "9.4 s",
            "slower, unconfirmed",
            "13.0.88",
        ];
        assert!(order.map(|said| page.find(said).expect(said)).is_sorted());
        assert!(!page.contains("src=") && !page.contains("href=\"http") && !page.contains("url("));
    }

    #[test]
    fn foreign_text_stays_text() {
        let page = with_history(&hostile());
        assert_eq!((page.matches("<script").count(), page.matches("</script").count()), (2, 2));
        assert!(!page.contains("<!--") && !page.contains(['\x1b', '\0']));
    }

    #[test]
    fn an_empty_run_is_a_page() {
        assert!(html(&Results::default(), &History::default()).contains("No cells were built"));
    }

    #[test]
    fn long_logs_do_not_make_a_huge_page() {
        let mut results = of((0..400).map(|it| cell(&format!("t{it}/13.0/gcc-13/sm_80"), "fail")).collect());
        for cell in &mut results.cells {
            build(cell).log_excerpt = format!("{} {}", cell.id, "x".repeat(20_000));
        }
        let page = html(&results, &History::default());
        assert!(page.len() < 5 << 20 && page.contains("t0/13.0/gcc-13/sm_80 xxx"), "{}", page.len());
    }
}
