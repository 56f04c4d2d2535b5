//! `matrix bench`: runs the programs in bundles on this host's GPUs, and writes the reports.

use super::{options, progress, publish};
use crate::{
    bench::Program,
    engine::Store,
    results::{Cell, Results, Run, merge::merge},
    run::{self, Wanted, bundle::Bundle},
    spec::lock::Lock,
};
use anyhow::{Result, bail};
use futures::FutureExt;
use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
    time::Instant,
};

#[derive(clap::Args)]
pub struct Args {
    /// Files written by `matrix run --bundle` or `matrix why --bundle`
    #[arg(required = true)]
    bundles: Vec<PathBuf>,
    #[command(flatten)]
    engine: options::Engine,
    #[command(flatten)]
    output: publish::Args,
    /// Under Docker, run every program in this image and not in the one that its bundle names
    #[arg(long)]
    image: Option<String>,
    /// GPUs to use, by UUID or index; or `any`, to run programs without looking for one [default: all]
    #[arg(long, value_delimiter = ',')]
    gpu: Vec<String>,
}

pub async fn run(args: Args) -> Result<u8> {
    let started = Instant::now();
    let store = Rc::new(Store::open()?);
    let scratch = store.scratch()?;
    let Bundle { mut results, mut programs, cases } = unpack_bundles(&args.bundles, scratch.path())?;
    if let Some(image) = &args.image {
        for program in &mut programs {
            program.image = image.clone();
        }
    }
    let wants_gpu = args.gpu != [run::NO_GPU];
    let compared_ids: HashSet<&String> =
        programs.iter().filter(|program| program.compare.is_some()).map(|program| &program.cell).collect();
    let compared_cells = results.cells.iter().filter(|cell| wants_gpu && compared_ids.contains(&cell.id));
    results.run.compares = compared_cells.map(|cell| cell.target.clone()).collect();
    let publisher = args.output.prepare(&results.run.name)?;

    let images: BTreeSet<String> = programs.iter().map(|program| program.image.clone()).collect();
    let cells = RefCell::new(std::mem::take(&mut results.cells));
    let run_programs = async |host: &run::Host, stop: futures::future::LocalBoxFuture<'_, ()>| {
        results.run.engine = host.toolchains.engine.kind().to_string();
        let gpus = run::choose_gpus(&*host.toolchains.engine, &args.gpu).await?;
        let reason = match &gpus {
            Ok(_) => "the run ended before its turn",
            Err(why_no_gpu) => why_no_gpu.as_str(),
        };
        mark_as_not_run(&mut cells.borrow_mut(), &programs, reason, wants_gpu);
        let timer = host.timer(results.timing, &publisher.out);
        let stop = stop.shared();
        if let Ok(gpus) = gpus {
            results.run.interrupted = tokio::select! {
                () = timer.run(&cells, &programs, &gpus) => false,
                () = stop.clone() => true,
            };
            results.gpus = gpus;
        }
        results.cells = cells.take();
        if !cases.is_empty() && !results.run.interrupted {
            let trace = run::why::trace_packed(&timer, &mut results, &programs, &cases, scratch.path(), stop);
            results.run.interrupted = !Box::pin(trace).await;
        }
        Ok(())
    };
    let wanted = Wanted { images: images.into_iter().collect(), gpus: Some(&args.gpu), ..Wanted::default() };
    args.engine.with_store(store.clone(), Lock::default(), wanted, run_programs).await?;

    results.run.timing_only = true;
    results.run.started = run::now();
    results.run.set_seconds(started.elapsed().as_secs_f64());
    let results = publisher.publish_and_keep(results)?;
    if results.changes.iter().any(|change| change.can_be_traced() && change.origin.is_none())
        && !results.run.interrupted
    {
        progress::say(
            "Next: a bundle from `matrix why FILE --bundle` traces the changed results and slower times to their causes.",
        );
    }
    Ok(results.outcome.exit_code)
}

/// Unpacks each bundle into a folder of its own below `scratch`, and merges them all into one.
fn unpack_bundles(paths: &[PathBuf], scratch: &Path) -> Result<Bundle> {
    let mut parts = vec![];
    let mut programs = vec![];
    let mut cases = vec![];
    for (index, path) in paths.iter().enumerate() {
        let folder = scratch.join(index.to_string());
        fs_err::create_dir(&folder)?;
        let bundle = Bundle::read(path, &folder)?;
        parts.push((path.display().to_string(), bundle.results));
        programs.extend(bundle.programs);
        cases.extend(bundle.cases);
    }
    Ok(Bundle { results: merge_bundle_results(parts)?, programs, cases })
}

/// Merges the results of bundles, each given with its file name. No cell may be in two of them.
fn merge_bundle_results(mut parts: Vec<(String, Results)>) -> Result<Results> {
    let mut bundle_of_cell = HashMap::new();
    for (name, part) in &parts {
        for cell in &part.cells {
            if let Some(other) = bundle_of_cell.insert(&cell.id, name) {
                bail!("{} is repeated: it is in both {other} and {name}", cell.id);
            }
        }
    }
    // Bundles may come from separate runs, or from only some of a run's shards, so no shard counts as missing.
    for (_, part) in &mut parts {
        part.run.shard = None;
    }
    merge(parts)
}

/// Gives every cell the record that it keeps if its program never gets to run.
fn mark_as_not_run(cells: &mut [Cell], programs: &[Program], reason: &str, wants_gpu: bool) {
    let timed_ids: HashSet<&String> =
        programs.iter().filter(|program| program.bench.is_some()).map(|program| &program.cell).collect();
    for cell in cells {
        cell.run = Some(Box::new(Run::not_run(reason, wants_gpu && timed_ids.contains(&cell.id))));
    }
}
