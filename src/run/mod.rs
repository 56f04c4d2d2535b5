//! Orchestrates a run and emits events.

pub mod bisect;
mod cells;
mod host;
mod programs;
mod source;

use cells::Building;
pub use host::{EngineChoice, Fetching, Host, HostOptions, Wanted};
pub use programs::{NO_GPU, choose_gpus};

use crate::{
    bench::{self, bundle::Bundle},
    build::Builder,
    explain, files,
    plan::{Plan, Scope},
    results::{Cell, LeftOut, Results, Run, RunInfo, SCHEMA, Shard, Status},
    spec::{Recipe, Spec},
};
use anyhow::Result;
use std::{cell::RefCell, collections::HashSet, path::PathBuf, rc::Rc, time::Instant};

pub enum Event<'a> {
    Notice(crate::notice::Notice),
    Planned(usize),
    Finished(&'a Cell),
    BuildsDone,
}

pub type Events = Rc<dyn Fn(Event)>;

pub struct Options {
    pub scope: Scope,
    pub shard: Option<Shard>,
    pub out: PathBuf,
    /// All that the run writes, `out` and `bundle` included.
    pub outputs: Vec<PathBuf>,
    pub bundle: Option<PathBuf>,
    /// The GPU that the bundle is for, if not for any.
    pub for_gpu: Option<crate::toolchain::Arch>,
    pub use_cache: bool,
    pub batch: bool,
    /// As `--gpu` names them; empty for all.
    pub gpus: Vec<String>,
}

/// The whole job. When `stop` completes, the cells that are finished are given back as an interrupted run.
pub async fn run(host: &Host, spec: Rc<Spec>, options: &Options, stop: impl Future<Output = ()>) -> Result<Results> {
    let started = Instant::now();
    let mut results = Results { schema: SCHEMA, run: info(&spec, host), timing: spec.timing, ..Results::default() };
    results.run.shard = options.shard;
    results.descriptions =
        spec.targets.iter().filter_map(|target| Some((target.name.clone(), target.description.clone()?))).collect();
    let (cells, toolchains, mut planned) = (RefCell::default(), RefCell::default(), vec![]);
    let work = async {
        let resolved = host.resolve(&spec, options.scope.pairwise).await?;
        let mut plan = Plan::new(&spec, &resolved, &options.scope)?;
        let builder = Builder::new(spec.clone(), host.toolchains.clone(), options.use_cache, &options.outputs)?;
        results.run.sources = sources_hash(&builder);
        results.run.plan = files::hash_json(&plan.cells.iter().map(|cell| &cell.at.id).collect::<Vec<_>>());
        options.shard.inspect(|shard| plan.keep(*shard));
        // What the command line filtered out was never part of this run.
        results.left_out = plan.left_out.into_iter().filter(|left| left.reason != crate::plan::FILTERED).collect();
        planned = plan.cells;

        let runnable =
            spec.targets.iter().any(|target| target.test.is_some() || builder.snapshot(target).bench(target).is_some());
        let gpus = match &options.bundle {
            Some(_) => Err("its program was packed into a bundle, for `matrix bench`".to_owned()),
            None if runnable => choose_gpus(&*host.toolchains.engine, &options.gpus).await?,
            None => Ok(vec![]),
        };
        let building = Building {
            host,
            builder: &builder,
            options,
            gpus: &gpus,
            newest: resolved.newest(),
            cells: &cells,
            toolchains: &toolchains,
        };
        let built = building.all(&planned).await?;
        cells.borrow_mut().sort_by(|a: &Cell, b| a.order().cmp(&b.order()));
        let scratch = host.store.scratch()?;
        let to_run: HashSet<_> = built.iter().map(|built| built.at.id.clone()).collect();
        let prepared = programs::prepare(&builder, built, scratch.path(), options.bundle.is_some()).await;
        let (programs, mut lost) = match prepared {
            Ok(programs) => (programs, None),
            Err(trouble) => (vec![], Some(trouble.to_string())),
        };
        if let Ok(gpus) = &gpus {
            results.gpus = gpus.clone();
            host.timer(spec.timing).run(&cells, &programs, gpus).await;
        }
        (results.cells, results.toolchains) = (cells.take(), toolchains.take());
        explain::investigate(&mut results, &builder, &options.out).await;
        if let Some(path) = options.bundle.as_ref().filter(|_| lost.is_none()) {
            let cells = results.cells.iter().filter(|cell| to_run.contains(&cell.id)).cloned().collect();
            let results = Results { cells, left_out: vec![], ..results.clone() };
            lost = Bundle { results, programs }.write(path).err().map(|error| format!("{error:#}"));
        }
        // The builds' verdicts stand, whatever became of their programs.
        if let Some(why) = lost {
            host.notify.note(format!("the programs could not be run or packed: {why}"));
            let run = Run { trouble: true, ..Run::not_run(&why, false) };
            for cell in results.cells.iter_mut().filter(|cell| to_run.contains(&cell.id)) {
                cell.run = Some(Box::new(run.clone()));
            }
        }
        builder.cache.trim();
        anyhow::Ok(())
    };
    let finished = tokio::select! {
        done = work => done.map(|()| true)?,
        () = stop => false,
    };
    if !finished {
        results.run.interrupted = true;
        results.cells.extend(cells.take());
        results.cells.sort_by(|a, b| a.order().cmp(&b.order()));
        results.toolchains.extend(toolchains.take());
        let done: HashSet<_> = results.cells.iter().map(|cell| &cell.id).collect();
        let unfinished = planned.into_iter().filter(|cell| !done.contains(&cell.at.id));
        results.left_out.extend(unfinished.map(|cell| LeftOut {
            cell: cell.at,
            target: cell.target,
            reason: "interrupted".into(),
        }));
    } else if !results.cells.iter().any(|cell| cell.status == Status::Error) {
        host.lock.save()?.inspect(|path| host.notify.note(format!("wrote {}", path.display())));
    }
    results.run.seconds = (started.elapsed().as_secs_f64() * 100.0).round() / 100.0;
    Ok(results)
}

/// Works out all that follows from the cells, and judges the run. Pure.
pub fn conclude(results: &mut Results, baseline: Option<&Results>) {
    let timings: Vec<_> =
        results.changes.iter().filter(|change| change.kind == crate::results::ChangeKind::Timing).cloned().collect();
    explain::interpret(results);
    if results.cells.iter().all(|cell| cell.run.is_none())
        && results.changes.iter().all(|change| !timings.contains(change))
    {
        results.changes.extend(timings);
    }
    bench::moves::conclude(results);
    results.outcome = explain::gate::judge(results, baseline);
}

pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn info(spec: &Spec, host: &Host) -> RunInfo {
    RunInfo {
        name: spec.name(),
        version: env!("CARGO_PKG_VERSION").into(),
        started: now(),
        engine: host.toolchains.engine.kind().to_string(),
        source: source::describe(&spec.folder),
        gate: spec.gate.clone(),
        ..RunInfo::default()
    }
}

/// The same for the same targets and sources, wherever they lie.
pub fn sources_hash(builder: &Builder) -> String {
    let target = |target: &crate::spec::Target| {
        let snapshot = builder.snapshot(target);
        let recipe = match &target.recipe {
            Recipe::Sources { files, link } => {
                format!("{:?} {link}", files.iter().map(|file| snapshot.name(file)).collect::<Vec<_>>())
            }
            Recipe::Command { command, force, .. } => format!("{command} {force}"),
        };
        (target.name.clone(), snapshot.hash.clone(), snapshot.localise(&target.flags), target.env.clone(), recipe)
    };
    files::hash_json(&(builder.spec.targets.iter().map(target).collect::<Vec<_>>(), &builder.spec.flag_sets))
}
