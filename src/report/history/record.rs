//! What the history keeps of one run.

use crate::{
    files::hash_json,
    report::{mark, performance, provenance, scope::Lane, text},
    results::{Cell, ChangeKind, Output, Results, Status},
    toolchain::Toolkit,
};
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const VERSION: u32 = 1;

/// Cells, as the toolkits of each `target (compiler, arch)`.
pub type Cells = BTreeMap<String, Vec<Toolkit>>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The version of this format.
    history: u32,
    pub name: String,
    pub started: String,
    plan: String,
    shard: Option<u32>,
    pub commit: Option<String>,
    pub dirty: bool,
    pub timings: Vec<Timing>,
    pub working: Cells,
    /// Failed and unsupported cells, by the reason. A cell with no verdict is in neither map.
    pub broken: BTreeMap<String, Cells>,
    /// The summary of each `results` change, by the toolkit that has it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub moved: BTreeSet<(Toolkit, String)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Answer>,
}

/// The outputs of one cell that must be the same to the bit.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub lane: String,
    pub toolkit: Toolkit,
    /// The GPU's name.
    pub gpu: String,
    /// A hash of the lines and files that vary by themselves, and one of all the others.
    pub left_out: String,
    pub hash: String,
}

impl Answer {
    fn of(results: &Results, cell: &Cell) -> Option<Self> {
        let run = cell.run.as_ref().filter(|_| mark::works(cell))?;
        let files = &run.outputs.as_ref().filter(|outputs| outputs.tolerance == 0.0)?.files;
        let steady = |output: &Output| match &output.text {
            _ if output.varies => String::new(),
            _ if output.varying_lines.is_empty() => output.hash.clone(),
            text => {
                let lines = text.iter().flat_map(|text| text.lines()).enumerate();
                lines
                    .filter(|(line, _)| !output.varying_lines.contains(line))
                    .map(|(_, text)| format!("{text}\n"))
                    .collect()
            }
        };
        let gpu = results.gpus.iter().find(|gpu| Some(&gpu.uuid) == run.gpu.as_ref());
        Some(Self {
            lane: format!("{} ({})", cell.target, Lane::of(cell).built_with()),
            toolkit: cell.toolkit,
            gpu: gpu.map(|gpu| gpu.name.clone()).unwrap_or_default(),
            left_out: hash_json(&Vec::from_iter(files.values().map(|it| (it.varies, &it.varying_lines)))),
            hash: hash_json(&Vec::from_iter(files.values().map(steady))),
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Timing {
    pub benchmark: String,
    pub built_with: String,
    pub toolkit: Toolkit,
    /// The exact version, which can move while `toolkit` stays.
    pub nvcc: String,
    /// The GPU's UUID.
    pub gpu: String,
    /// The GPU's name and its driver.
    pub device: String,
    /// Tells one measurement that two records hold from two measurements.
    pub series: String,
    pub median_ms: f64,
}

impl Record {
    pub fn of(results: &Results) -> Self {
        let run = &results.run;
        let timings = performance::timed(results).filter(|(.., benchmark)| benchmark.median_ms.is_normal());
        let timings = timings.map(|(cell, run, benchmark)| Timing {
            benchmark: performance::name(&cell.target, &benchmark.name),
            built_with: Lane::of(cell).built_with(),
            toolkit: cell.toolkit,
            nvcc: results.toolchain_of(cell).map(|toolchain| toolchain.fingerprint.nvcc.clone()).unwrap_or_default(),
            gpu: run.gpu.clone().unwrap_or_default(),
            device: provenance::device(results, run.gpu.as_deref(), run.driver),
            series: run.series.clone(),
            median_ms: benchmark.median_ms,
        });
        let mut record = Self {
            history: VERSION,
            name: run.name.clone(),
            started: run.started.clone(),
            plan: run.plan.clone(),
            shard: run.shard.map(|shard| shard.index),
            commit: run.source.as_ref().and_then(|source| source.commit.clone()),
            dirty: run.source.as_ref().is_some_and(|source| source.dirty),
            timings: timings.collect(),
            moved: (results
                .changes
                .iter()
                .filter(|change| change.kind == ChangeKind::Results && change.from != change.to))
            .map(|change| {
                (
                    change.to.toolkit,
                    format!("{}: {}", change.target.as_deref().unwrap_or_default(), text::cut(&change.summary, 400)),
                )
            })
            .collect(),
            answers: results.cells.iter().filter_map(|cell| Answer::of(results, cell)).collect(),
            ..Self::default()
        };
        for cell in &results.cells {
            let cells = match () {
                _ if mark::works(cell) => &mut record.working,
                _ if mark::broken(cell) || cell.status == Status::Unsupported => {
                    record.broken.entry(text::cut(mark::why(cell), 300)).or_default()
                }
                _ => continue,
            };
            cells.entry(format!("{} ({})", cell.target, Lane::of(cell).built_with())).or_default().push(cell.toolkit);
        }
        record
    }

    /// Of a file whose heading has been checked.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0)?)
    }

    pub fn heading(&self) -> Heading {
        let (name, started, plan) = (self.name.clone(), self.started.clone(), self.plan.clone());
        Heading { history: Some(self.history), name, started, plan, shard: self.shard }
    }

    /// The date, in UTC.
    pub fn night(&self) -> String {
        self.started.chars().take(10).collect()
    }
}

/// The fields that say which run a record is of.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Heading {
    history: Option<u32>,
    pub name: String,
    pub started: String,
    plan: String,
    shard: Option<u32>,
}

impl Heading {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let heading: Self = serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0)?;
        match heading.history {
            Some(VERSION) => Ok(heading),
            Some(other) => bail!("it has version {other}, and this release reads {VERSION}: upgrade matrix"),
            None => bail!("it is not a history file: move it out of the folder"),
        }
    }

    /// `20261225T020000Z-nightly-1a2b3c4d.json`: the same for the same run, and in order of time.
    pub fn file_name(&self) -> String {
        let safe = |text: &str, most| text.chars().filter(char::is_ascii_alphanumeric).take(most).collect::<String>();
        let shard = self.shard.map(|index| format!("shard{index}")).unwrap_or_default();
        let parts = [safe(&self.started, 32), safe(&self.name, 64), safe(&self.plan, 8), shard];
        let stem = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
        format!("{}.json", if stem.is_empty() { "run" } else { &stem })
    }
}
