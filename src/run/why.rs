//! The work of `matrix why`: runs the matrix, and traces each result or time that changed.

use super::{
    Host, Options,
    bundle::{Bundle, files_of},
    cells::Built,
    conclude, programs, run_in,
};
use crate::{
    bench::{Program, Timer, trace},
    build::{Builds, Snapshots},
    engine::InfraResult,
    explain::neighbours::{self, Pair},
    results::{Cell, Gpu, Origin, Results},
    why::{self, Files, Mixer, PackedCase, Supplier, Trials},
};
use anyhow::Result;
use std::{cell::RefCell, path::Path, time::Instant};

/// Builds and runs the matrix, and gives each change its origin. With a bundle nothing is run: the mixes are built ahead
/// and packed. If `stop` completes first, the results hold what was found until then.
pub async fn run(
    host: &Host,
    snapshots: &Snapshots,
    options: &Options,
    stop: impl Future<Output = ()> + Clone,
) -> Result<Results> {
    let builds = Builds::new(host.toolchains.clone(), options.use_cache);
    let (mut results, _) = Box::pin(run_in(&builds, host, snapshots, options, stop.clone())).await?;
    if results.run.interrupted {
        return Ok(results);
    }
    let tracing_started = Instant::now();
    let scratch = host.store.scratch()?;
    let tracing = Tracing { host, snapshots, builds: &builds, options, scratch: scratch.path() };
    conclude(&mut results, None, &[&options.out]);
    let origins = Origins::default();
    let work = async {
        match &options.bundle {
            Some(path) => tracing.add_mixes_to_bundle(path).await,
            None => {
                tracing.trace_all(&results, &origins).await;
                Ok(())
            }
        }
    };
    let is_finished = tokio::select! {
        done = work => done.map(|()| true)?,
        () = stop => false,
    };
    results.run.interrupted = !is_finished;
    results.run.set_seconds(results.run.seconds + tracing_started.elapsed().as_secs_f64());
    origins.add_to(&mut results);
    Ok(results)
}

/// Traces the changes of programs that came in bundles, with the mixes that came with them. Gives whether it finished.
pub async fn trace_packed(
    timer: &Timer<'_>,
    results: &mut Results,
    programs: &[Program],
    cases: &[PackedCase],
    scratch: &Path,
    stop: impl Future<Output = ()>,
) -> bool {
    conclude(results, None, &[timer.out]);
    let origins = Origins::default();
    let work = async {
        for pair in changed_pairs(results) {
            let program = |cell: &Cell| programs.iter().find(|program| program.cell == cell.id);
            let packed = cases.iter().find(|packed| packed.case.from == pair.from.id && packed.case.to == pair.to.id);
            match (packed, program(pair.from), program(pair.to), gpu_of(results, pair.to)) {
                (Some(packed), Some(old), Some(new), Some(gpu)) => {
                    let supplier = Supplier::Bundle(packed);
                    let trials = Trials::new(timer, gpu, pair, [old, new], supplier, &packed.launch_tracer, scratch);
                    origins.trace(results, pair, &trials, timer).await;
                }
                _ => origins.give_up(results, pair, "the bundle has no mixes of these two cells"),
            }
        }
    };
    let is_finished = tokio::select! {
        () = work => true,
        () = stop => false,
    };
    origins.add_to(results);
    is_finished
}

/// The pairs of cells between which there is a change to trace.
fn changed_pairs(results: &Results) -> Vec<Pair<'_>> {
    let changes = results.changes.iter().filter(|change| change.can_be_traced());
    let ids = crate::text::unique(changes.map(|change| (&change.from.id, &change.to.id)));
    let cell = |id: &String| results.cells.iter().find(|cell| cell.id == *id);
    ids.into_iter().filter_map(|(from, to)| Some(Pair { from: cell(from)?, to: cell(to)? })).collect()
}

fn gpu_of<'a>(results: &'a Results, cell: &Cell) -> Option<&'a Gpu> {
    let uuid = cell.run.as_ref()?.gpu.as_ref()?;
    results.gpus.iter().find(|gpu| gpu.uuid == *uuid)
}

/// The origins that have been found, each with the index of its change. They outlive an interruption of the search.
#[derive(Default)]
struct Origins(RefCell<Vec<(usize, Origin)>>);

impl Origins {
    fn indices(results: &Results, pair: Pair) -> Vec<usize> {
        let is_of_pair = |index: &usize| {
            let change = &results.changes[*index];
            change.can_be_traced() && change.from.id == pair.from.id && change.to.id == pair.to.id
        };
        (0..results.changes.len()).filter(is_of_pair).collect()
    }

    async fn trace(&self, results: &Results, pair: Pair<'_>, trials: &Trials<'_>, timer: &Timer<'_>) {
        for index in Self::indices(results, pair) {
            let change = &results.changes[index];
            timer.notify.note(format!("tracing: {}", change.summary));
            let origin = Box::pin(why::trace(trials, change)).await;
            self.0.borrow_mut().push((index, origin));
        }
    }

    fn give_up(&self, results: &Results, pair: Pair, why: &str) {
        let origin = Origin { notes: vec![format!("Nothing is shown, since {why}.")], ..Origin::default() };
        self.0.borrow_mut().extend(Self::indices(results, pair).into_iter().map(|index| (index, origin.clone())));
    }

    fn add_to(self, results: &mut Results) {
        for (index, origin) in self.0.into_inner() {
            results.changes[index].origin = Some(Box::new(origin));
        }
    }
}

/// What is needed to build mixes.
struct Tracing<'a> {
    host: &'a Host,
    snapshots: &'a Snapshots,
    builds: &'a Builds,
    options: &'a Options,
    scratch: &'a Path,
}

impl Tracing<'_> {
    async fn trace_all(&self, results: &Results, origins: &Origins) {
        for pair in changed_pairs(results) {
            let Some(gpu) = gpu_of(results, pair.to) else { continue };
            if let Err(error) = Box::pin(self.trace_pair(results, pair, gpu, origins)).await {
                origins.give_up(results, pair, &format!("the two cells could not be built again: {error}"));
            }
        }
    }

    async fn trace_pair(&self, results: &Results, pair: Pair<'_>, gpu: &Gpu, origins: &Origins) -> InfraResult<()> {
        let mixer = Box::pin(Mixer::open(self.builds, self.snapshots, pair, self.scratch)).await?;
        let mut built = vec![];
        for (cell, record) in [pair.from, pair.to].into_iter().zip(mixer.records()) {
            built.push(Built { target: cell.target.clone(), at: cell.at(), files: record.program.clone() });
        }
        let newest = results.cells.iter().map(|cell| cell.toolkit).max();
        let gpus = std::slice::from_ref(gpu);
        let programs = programs::prepare(self.snapshots, self.builds, built, self.scratch, false, newest, gpus).await?;
        let program =
            |cell: &Cell| programs.iter().find(|program| program.cell == cell.id).expect("both were prepared");
        let tracer = self.launch_tracer(results, pair.to, program(pair.to), gpus).await;

        let timer = self.host.timer(results.timing, &self.options.out);
        let both = [program(pair.from), program(pair.to)];
        let trials = Trials::new(&timer, gpu, pair, both, Supplier::Mixer(&mixer), &tracer, self.scratch);
        origins.trace(results, pair, &trials, &timer).await;
        Ok(())
    }

    /// The library that hashes what the kernels of this cell's test leave, or a clause that says why there is none.
    async fn launch_tracer(
        &self,
        results: &Results,
        cell: &Cell,
        program: &Program,
        gpus: &[Gpu],
    ) -> Result<Files, String> {
        let spec = &*self.snapshots.spec;
        let target = spec.target(&cell.target).expect("the cells come from the spec");
        let has_device_code = cell.observed().is_some_and(|observed| observed.has_device_code());
        if program.compare.is_none() || (!has_device_code && target.libraries.is_empty()) {
            return Err("the program has no kernels whose results are compared".into());
        }
        let newest = results.cells.iter().map(|cell| cell.toolkit).max().unwrap_or(cell.toolkit);
        let toolkit = programs::tracer_toolkit(spec, cell.arch, newest, gpus);
        let built = trace::build(&why::TRACER, &self.host.toolchains, toolkit, cell.compiler, self.scratch).await;
        built.map(|inputs| files_of(&inputs)).map_err(|error| error.to_string())
    }

    /// Adds the mixes of every two neighbouring cells to the bundle that the run has just written.
    async fn add_mixes_to_bundle(&self, path: &Path) -> Result<()> {
        let unpacked = self.host.store.scratch()?;
        let mut bundle = Bundle::read(path, unpacked.path())?;
        let program = |cell: &Cell| {
            let is_compared = |program: &&Program| program.compare.is_some() || program.bench.is_some();
            bundle.programs.iter().filter(is_compared).find(|program| program.cell == cell.id)
        };
        let gpus = [Gpu { capability: self.options.for_gpu.and_then(|arch| arch.number()), ..Gpu::default() }];
        let mut cases = vec![];
        for pair in neighbours::pairs(&bundle.results.cells, |cell| program(cell).is_some()) {
            let Some(program) = program(pair.to) else { continue };
            self.host.notify.note(format!("building the mixes of {} and {}", pair.from.id, pair.to.id));
            let mixer = Box::pin(Mixer::open(self.builds, self.snapshots, pair, self.scratch)).await?;
            let tracer = self.launch_tracer(&bundle.results, pair.to, program, &gpus).await;
            cases.push(Box::pin(PackedCase::build(&mixer, tracer)).await);
        }
        if cases.iter().any(PackedCase::holds_source) {
            self.host.notify.note(format!("{} holds your CUDA sources, in preprocessed form", path.display()));
        }
        bundle.cases = cases;
        Ok(bundle.write(path)?)
    }
}
