//! Turns `Results`, and nothing else, into terminal, Markdown, HTML, JUnit, CSV and GitHub output.
//!
//! The content of a report is worked out once, and each format only lays it out.

// The content.
mod ahead;
mod answer;
mod caveats;
mod changes;
mod costs;
mod coverage;
mod findings;
mod grid;
mod history;
mod mark;
mod origins;
mod patch;
mod performance;
mod provenance;
mod scope;
mod standing;
mod text;

// The formats.
mod github;
mod junit;
mod markdown;
mod page;
mod release_log;
mod spreadsheet;
mod terminal;

#[cfg(test)]
pub mod sample;

pub use github::{annotations, neutralise, step_summary};
pub use history::History;
pub use junit::junit;
pub use markdown::markdown;
pub use page::html;
pub use patch::breaks_in_brief;
pub use release_log::release_log;
pub use spreadsheet::{csv, timings_csv};
pub use terminal::terminal;
pub use text::line as one_line;

#[cfg(test)]
mod snapshots;
