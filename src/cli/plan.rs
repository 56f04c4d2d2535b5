//! `matrix plan`

use super::{Interrupted, options, print, progress, until};
use crate::{
    plan::{MAX_GITHUB_JOBS, Plan, assign_shards},
    probe::Resolved,
    results::{Coordinates, Shard},
    run::{Fetching, Host, Wanted},
    spec::lock::{Lock, LockMode},
};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
    /// A job matrix for GitHub Actions, one job a shard
    Github,
}

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The most shards for --format github; there is at most one for each toolchain
    #[arg(long, value_name = "N", default_value_t = MAX_GITHUB_JOBS, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_GITHUB_JOBS)))]
    shards: u32,
    /// List only shard I of N
    #[arg(long, value_name = "I/N", value_parser = options::shard, conflicts_with = "shards")]
    shard: Option<Shard>,
    #[command(flatten)]
    engine: options::Engine,
    #[command(flatten)]
    matrix: options::Matrix,
}

pub async fn run(args: Args) -> anyhow::Result<u8> {
    let (spec, scope) = args.matrix.load()?;
    let cells = Some((&scope, args.shard));
    let wanted = Wanted { spec: Some(&spec), cells, gpus: Some(&[]), fetching: Fetching::Nothing, ..Wanted::default() };
    let ask = async |host: &Host| Ok((host.resolve(&spec, scope.pairwise).await?, Some(host.forecast.clone())));
    let lock = Lock::open(&spec.path, LockMode::Prefer)?;
    let asked = args.engine.with(lock, wanted, async |host, stop| until(stop, ask(host)).await).await;
    // A matrix that names everything outright can be planned on a host that could not build it.
    let (resolved, forecast) = match (asked, Resolved::literal(&spec).filter(|_| !scope.pairwise)) {
        (Err(error), Some(resolved)) if !error.is::<Interrupted>() => {
            progress::say(&format!("what a run would download is not known: {error:#}"));
            (resolved, None)
        }
        (asked, _) => asked?,
    };
    let mut plan = Plan::new(&spec, &resolved, &scope)?;
    plan.warning().inspect(|warning| progress::say(warning));
    args.shard.inspect(|shard| plan.keep(*shard));
    print(&match args.format {
        Format::Table => progress::inert(&table(&plan)),
        Format::Json => {
            let cells: Vec<_> = plan.cells.iter().map(|cell| entry(&cell.at, &cell.target, None)).collect();
            let left_out: Vec<_> =
                plan.left_out.iter().map(|left| entry(&left.cell, &left.target, Some(&left.reason))).collect();
            serde_json::to_string_pretty(
                &json!({ "schema": 1, "cells": cells, "left_out": left_out, "forecast": forecast }),
            )?
        }
        Format::Github => github(&plan, args.shards).to_string(),
    })
}

fn entry(at: &Coordinates, target: &str, reason: Option<&str>) -> Value {
    let mut entry = json!(at);
    entry["target"] = target.into();
    reason.inspect(|reason| entry["reason"] = (*reason).into());
    entry
}

fn table(plan: &Plan) -> String {
    let mut lines: Vec<String> = plan.cells.iter().map(|cell| cell.at.id.clone()).collect();
    lines.extend(plan.left_out.iter().map(|left| format!("{}  (left out; {})", left.cell.id, left.reason)));
    let toolchains: BTreeSet<_> = plan.cells.iter().map(|cell| (cell.at.toolkit, cell.at.compiler)).collect();
    lines.push(format!(
        "\ncells: {}, toolchains: {}, left out: {}",
        plan.cells.len(),
        toolchains.len(),
        plan.left_out.len()
    ));
    lines.join("\n")
}

fn github(plan: &Plan, most: u32) -> Value {
    let mut shards: BTreeMap<u32, (usize, BTreeSet<String>)> = BTreeMap::new();
    for (cell, index) in plan.cells.iter().zip(assign_shards(&plan.cells, most)) {
        let (cells, toolchains) = shards.entry(index).or_default();
        *cells += 1;
        toolchains.insert(format!("{} {}", cell.at.toolkit, cell.at.compiler));
    }
    let count = shards.len();
    let job = |(index, (cells, toolchains)): (u32, (usize, BTreeSet<String>))| json!({ "shard": format!("{index}/{count}"), "index": index, "cells": cells, "toolchains": Vec::from_iter(toolchains).join(", ") });
    json!({ "include": shards.into_iter().map(job).collect::<Vec<_>>() })
}
