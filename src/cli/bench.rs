//! `matrix bench`

use super::{options, publish};
use crate::{
    bench::bundle::Bundle,
    engine::Store,
    results::{Results, Run, merge::merge},
    run::{self, Wanted},
    spec::lock::Lock,
};
use anyhow::{Result, bail};
use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
    path::PathBuf,
    rc::Rc,
    time::Instant,
};

#[derive(clap::Args)]
pub struct Args {
    /// Files written by `matrix run --bundle`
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
    let (started, store) = (Instant::now(), Rc::new(Store::open()?));
    let (scratch, mut parts, mut programs) = (store.scratch()?, vec![], vec![]);
    for (index, path) in args.bundles.iter().enumerate() {
        let folder = scratch.path().join(index.to_string());
        fs_err::create_dir(&folder)?;
        let bundle = Bundle::read(path, &folder)?;
        parts.push((path.display().to_string(), bundle.results));
        programs.extend(bundle.programs);
    }
    let mut results = join(parts)?;
    if let Some(image) = &args.image {
        programs.iter_mut().for_each(|program| program.image = image.clone());
    }
    let compared = HashSet::<&String>::from_iter(programs.iter().filter(|it| it.compare.is_some()).map(|it| &it.cell));
    let cells = results.cells.iter().filter(|cell| compared.contains(&cell.id) && args.gpu != [run::NO_GPU]);
    results.run.compares = cells.map(|cell| cell.target.clone()).collect();
    let publisher = args.output.prepare(&results.run.name)?;
    let images = programs.iter().map(|program| program.image.clone()).collect::<BTreeSet<_>>().into_iter().collect();
    let cells = RefCell::new(std::mem::take(&mut results.cells));
    let time = async |host: &run::Host, stop: futures::future::LocalBoxFuture<'_, ()>| {
        results.run.engine = host.toolchains.engine.kind().to_string();
        let gpus = run::choose_gpus(&*host.toolchains.engine, &args.gpu).await?;
        let why = gpus.as_ref().err().map_or("the run ended before its turn", String::as_str);
        let timed: HashSet<_> =
            programs.iter().filter(|program| program.bench.is_some()).map(|program| &program.cell).collect();
        for cell in cells.borrow_mut().iter_mut() {
            cell.run = Some(Box::new(Run::not_run(why, timed.contains(&cell.id) && args.gpu != [run::NO_GPU])));
        }
        let timer = host.timer(results.timing, &publisher.out);
        if let Ok(gpus) = gpus {
            results.run.interrupted = tokio::select! {
                () = timer.run(&cells, &programs, &gpus) => false,
                () = stop => true,
            };
            results.gpus = gpus;
        }
        Ok(())
    };
    let wanted = Wanted { images, gpus: Some(&args.gpu), ..Wanted::default() };
    args.engine.with_store(store.clone(), Lock::default(), wanted, time).await?;
    results.cells = cells.into_inner();
    (results.run.timing_only, results.run.started, results.run.seconds) =
        (true, run::now(), started.elapsed().as_secs_f64().round());
    publisher.publish(results)
}

/// Bundles may come from separate runs, and need not be all of a run's shards.
fn join(mut parts: Vec<(String, Results)>) -> Result<Results> {
    let mut cells = HashMap::new();
    for (name, part) in &parts {
        for cell in &part.cells {
            if let Some(other) = cells.insert(&cell.id, name) {
                bail!("{} is repeated: it is in both {other} and {name}", cell.id);
            }
        }
    }
    parts.iter_mut().for_each(|(_, part)| part.run.shard = None);
    merge(parts)
}
