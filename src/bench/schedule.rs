//! Runs all toolchains of a target interleaved on one GPU, adding rounds until each comparison has its answer.

use super::{
    Program, cannot_load,
    compare::{self, median},
    gpu::Watch,
    output::{self, Failure, Measurement},
};
use crate::{
    build::PROGRAM,
    engine::{
        ANY_GPU, Attempt, Engine, Exit, Place, Script, Trouble, Workspace, local::SYSTEM_PATH, quiet_host, retry,
    },
    files,
    notice::Notify,
    results::{Benchmark, Cell, Gpu, Run, RunStatus, TimingRule, Verdict},
    toolchain::{Arch, Toolkit},
};
use futures::future::join_all;
use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    time::Duration,
};

pub struct Timer<'a> {
    pub engine: &'a dyn Engine,
    pub rule: TimingRule,
    pub notify: Notify,
}

/// One GPU's work by target and arch: each cell's index, the cell and its program.
type Queue<'a> = BTreeMap<(String, Arch), Vec<(usize, Cell, &'a Program)>>;

/// Why a program's rounds ended early.
enum Stop {
    Verdict(Failure),
    Trouble(Trouble),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Verdict(failure)
    }
}

impl Timer<'_> {
    /// Sets `run` on each cell that has a program, group by group, so that an interruption loses one group at most.
    /// GPUs work side by side, each on whole groups.
    pub async fn run(&self, cells: &RefCell<Vec<Cell>>, programs: &[Program], gpus: &[Gpu]) {
        let programs: HashMap<&str, &Program> =
            programs.iter().map(|program| (program.cell.as_str(), program)).collect();
        let mut queues: Vec<Queue> = gpus.iter().map(|_| BTreeMap::new()).collect();
        for (index, cell) in cells.borrow_mut().iter_mut().enumerate() {
            let Some(program) = programs.get(cell.id.as_str()) else { continue };
            let group = (cell.target.clone(), cell.arch);
            let able = (0..gpus.len()).filter(|&gpu| cannot_load(cell, &gpus[gpu..=gpu], false).is_none());
            match able.min_by_key(|&gpu| (!queues[gpu].contains_key(&group), queues[gpu].len())) {
                Some(gpu) => queues[gpu].entry(group).or_default().push((index, cell.clone(), program)),
                None => cell.run = cannot_load(cell, gpus, program.bench.is_some()).map(Box::new),
            }
        }
        let watch = Watch::start();
        let on_gpu = async |(gpu, groups): (&Gpu, Queue)| {
            for ((target, arch), members) in groups {
                self.notify.note(format!("running {target} for {arch} on {}: {} toolchains", gpu.name, members.len()));
                let (mut group, programs): (Vec<Cell>, Vec<_>) =
                    members.iter().map(|(_, cell, program)| (cell.clone(), *program)).unzip();
                self.interleave(gpu, &mut group, &programs, &watch).await;
                for ((index, ..), cell) in members.iter().zip(group) {
                    cells.borrow_mut()[*index].run = cell.run;
                }
            }
        };
        join_all(gpus.iter().zip(queues).map(on_gpu)).await;
    }

    async fn interleave(&self, gpu: &Gpu, cells: &mut [Cell], programs: &[&Program], watch: &Watch) {
        let series = format!("{:016x}", fastrand::u64(..));
        let _quiet = quiet_host(&gpu.uuid, &self.notify).await;
        // A group has one arch.
        let for_this_gpu = gpu.capability.is_some() && cells[0].arch.number().is_some();
        let mut live = vec![];
        for (index, (cell, program)) in cells.iter_mut().zip(programs).enumerate() {
            let mut run = Run { gpu: Some(gpu.uuid.clone()), series: series.clone(), ..Run::new(RunStatus::Ok, None) };
            match self.prepare(gpu, program, cell.toolkit, &mut run).await {
                Ok(runner) => live.extend(program.bench.is_some().then_some((index, runner))),
                Err(stop) => stop.record(&mut run, for_this_gpu, program.bench.is_some()),
            }
            cell.run = Some(Box::new(run));
        }
        for round in 1..=self.rule.max_rounds {
            // A new order each round, so that no program always follows the same other.
            fastrand::shuffle(&mut live);
            for (index, runner) in &live {
                let toolkit = cells[*index].toolkit;
                let Some(run) = cells[*index].run.as_mut().filter(|run| run.status == RunStatus::Ok) else { continue };
                match runner.measure(toolkit).await {
                    Ok(measurements) => add_round(run, &measurements),
                    Err(stop) => stop.record(run, for_this_gpu, true),
                }
                watch.record(&gpu.uuid, &mut run.conditions);
            }
            if round >= self.rule.rounds
                && compare::comparisons(cells, &self.rule)
                    .iter()
                    .all(|comparison| comparison.verdict != Verdict::Inconclusive)
            {
                break;
            }
        }
    }

    /// Runs the test, and the benchmark once to warm up.
    async fn prepare<'p>(
        &self,
        gpu: &'p Gpu,
        program: &'p Program,
        toolkit: Toolkit,
        run: &mut Run,
    ) -> Result<Runner<'p>, Stop> {
        let place = Place { image: Some(program.image.clone()), gpu: Some(gpu.uuid.clone()) };
        let name = files::hash(format!("run {}", program.cell));
        let workspace =
            retry(|| self.engine.open(&place, &name[..12], &program.inputs)).await.map_err(Stop::Trouble)?;
        run.via = workspace.via();
        let runner = Runner { workspace, program, gpu, bare: self.engine.kind() == crate::engine::Kind::Local };
        if let Some(test) = &program.test {
            output::check(&runner.execute(test).await.map_err(Stop::Trouble)?, toolkit, true)?;
        }
        if program.bench.is_some() {
            runner.measure(toolkit).await?;
        }
        Ok(runner)
    }
}

impl Stop {
    fn record(self, run: &mut Run, for_this_gpu: bool, has_benchmark: bool) {
        run.benchmarks.clear();
        run.trouble = matches!(self, Self::Trouble(_));
        run.load_failed = match self {
            Self::Verdict(Failure::NoCode(_)) => for_this_gpu,
            _ => matches!(self, Self::Verdict(Failure::Unloadable(_))),
        };
        run.untimed = has_benchmark && (run.trouble || run.load_failed);
        (run.status, run.reason) = match self {
            Self::Verdict(Failure::WrongAnswer(why)) => (RunStatus::WrongAnswer, Some(why)),
            Self::Verdict(Failure::Crashed(why)) => (RunStatus::Crashed, Some(why)),
            Self::Verdict(Failure::Unloadable(why) | Failure::NoCode(why) | Failure::Skipped(why)) => {
                (RunStatus::CannotRun, Some(why))
            }
            Self::Trouble(trouble) => (RunStatus::NotRun, Some(trouble.to_string())),
        };
    }
}

struct Runner<'a> {
    workspace: Box<dyn Workspace>,
    program: &'a Program,
    gpu: &'a Gpu,
    bare: bool,
}

impl Runner<'_> {
    async fn execute(&self, command: &str) -> Attempt<Exit> {
        let command =
            command.replace("{program}", &format!("./{PROGRAM}")).replace("{json}", "\"$MATRIX_WORK\"/out/bench.json");
        let mut env = self.program.env.clone();
        // Under Docker a variable would replace the image's.
        let path = env.remove("PATH").map(|path| path.replace("${PATH}", "").replace("$PATH", ""));
        let path = path.map(|path| format!("\nPATH=\"$PATH\":{}", crate::shell::quote(path.trim_matches(':'))));
        if self.gpu.uuid != ANY_GPU {
            env.insert("CUDA_VISIBLE_DEVICES".into(), self.gpu.uuid.clone());
        }
        if self.bare {
            // Some hosts keep the driver outside the loader's own folders.
            let driver = std::env::var("LD_LIBRARY_PATH").ok().map(|path| ("LD_LIBRARY_PATH", path));
            for (name, ours) in driver.into_iter().chain([("PATH", SYSTEM_PATH.to_owned())]) {
                let theirs = env.remove(name).map(|theirs| format!(":{theirs}")).unwrap_or_default();
                env.insert(name.into(), ours + &theirs);
            }
        }
        let libraries: String =
            self.program.library_dirs.iter().map(|folder| format!(":{}", crate::shell::quote(folder))).collect();
        // A project's own libraries are no longer where its build left them.
        let own = r#"$(find "$MATRIX_WORK/run" -name '*.so*' -printf ':%h\n' | sort -u | tr -d '\n')"#;
        let setup = format!(
            "rm -f out/bench.json; mkdir -p run; cd run\n\
             export LD_LIBRARY_PATH=\"$MATRIX_WORK/lib{own}\"{libraries}\"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\""
        );
        let timeout = Duration::try_from_secs_f64(self.program.timeout_seconds)
            .map_err(|error| Trouble::Failed(error.to_string()))?;
        self.workspace
            .run(&Script { text: format!("{setup}{}\nset -e\n{command}", path.unwrap_or_default()), env, timeout })
            .await
    }

    async fn measure(&self, toolkit: Toolkit) -> Result<Vec<Measurement>, Stop> {
        let Some(bench) = &self.program.bench else { return Ok(vec![]) };
        let exit = self.execute(&bench.command).await.map_err(Stop::Trouble)?;
        output::check(&exit, toolkit, false)?;
        let json = match bench.command.contains("{json}") {
            true => {
                std::fs::read_to_string(self.workspace.fetch("out").await.map_err(Stop::Trouble)?.join("bench.json"))
                    .ok()
            }
            false => None,
        };
        let measurements = output::measurements(&bench.format, &exit.log, json.as_deref(), toolkit)?;
        // The runtime's properties do not tell which MIG instance they are of.
        let known = self.gpu.capability.is_some() && self.gpu.uuid.starts_with("GPU-");
        match measurements.iter().find_map(|one| one.gpu.as_ref().filter(|got| **got != self.gpu.uuid && known)) {
            Some(other) => {
                Err(Stop::Trouble(Trouble::Failed(format!("it was given {} and ran on {other}", self.gpu.uuid))))
            }
            None => Ok(measurements),
        }
    }
}

fn add_round(run: &mut Run, measurements: &[Measurement]) {
    for measured in measurements {
        run.driver = measured.driver.or(run.driver);
        let known = run.benchmarks.iter().position(|benchmark| benchmark.name == measured.name).unwrap_or_else(|| {
            run.benchmarks.push(Benchmark {
                name: measured.name.clone(),
                item_unit: measured.item_unit.clone(),
                ..Benchmark::default()
            });
            run.benchmarks.len() - 1
        });
        let benchmark = &mut run.benchmarks[known];
        benchmark.rounds_ms.push(median(&measured.samples_ms));
        benchmark.samples_ms.push(measured.samples_ms.clone());
        benchmark.median_ms = median(&benchmark.rounds_ms);
        benchmark.gigabytes_per_second = measured.bytes.map(|bytes| bytes / benchmark.median_ms / 1e6);
        benchmark.items_per_second = measured.items.map(|items| items / benchmark.median_ms * 1e3);
    }
    for measured in measurements {
        let rate =
            |name: &String| run.benchmarks.iter().find(|benchmark| benchmark.name == *name)?.gigabytes_per_second;
        let share =
            rate(&measured.name).zip(measured.ceiling.as_ref().and_then(rate)).map(|(own, ceiling)| own / ceiling);
        run.benchmarks
            .iter_mut()
            .filter(|benchmark| benchmark.name == measured.name)
            .for_each(|benchmark| benchmark.ceiling_share = share);
    }
}
