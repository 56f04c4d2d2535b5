//! Builds a target in an engine and checks that it is what was asked; the cache.

mod cache;
mod calls;
pub mod flags;
mod judge;
mod order;
mod project;
pub mod scan;
mod snapshot;
mod sources;
pub mod verdict;
mod verify;

pub use cache::Cache;
pub use order::{Order, Tweak};
pub use snapshot::{Snapshot, project as project_files};
pub use sources::PROGRAM;

use crate::{
    engine::{Attempt, Need, Once, Trouble},
    probe::{Task, Toolchains},
    results::{Build, Cause, Coordinates, Status},
    spec::{Recipe, Spec, Target, lock::Drift},
    toolchain::Arch,
};
use futures::future::{join_all, try_join_all};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf, rc::Rc, sync::Arc};

/// All that building one cell gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub status: Status,
    /// Only for `unsupported`; other causes are found later.
    pub cause: Option<Cause>,
    pub reason: Option<String>,
    pub build: Option<Arc<Build>>,
    pub log: String,
    /// What a benchmark or test needs to run: each file's path and blob.
    pub program: Vec<(String, String)>,
    /// Nothing was read that the cache key does not cover.
    hermetic: bool,
    #[serde(skip)]
    pub cached: bool,
}

impl Record {
    fn new(status: Status) -> Self {
        Self {
            status,
            cause: None,
            reason: None,
            build: None,
            log: String::new(),
            program: vec![],
            hermetic: false,
            cached: false,
        }
    }

    /// Trouble is a cell's status, but for drift, which stops the run.
    pub fn of_trouble(trouble: Trouble) -> Result<Self, Drift> {
        let status = match &trouble {
            Trouble::Drift(drift) => return Err(drift.clone()),
            Trouble::Unavailable(_) => Status::Unavailable,
            Trouble::Transient(_) | Trouble::Failed(_) => Status::Error,
        };
        Ok(Self { reason: Some(trouble.to_string()), ..Self::new(status) })
    }

    /// The names of its blobs in the cache.
    pub fn blobs(&self) -> impl Iterator<Item = &str> {
        let kernels =
            self.build.iter().flat_map(|build| &build.observed).flat_map(|observed| observed.kernels.values());
        let images: std::collections::BTreeSet<_> =
            kernels.map(|kernel| kernel.image.trim_start_matches("code/")).collect();
        images.into_iter().chain(self.program.iter().map(|(_, blob)| blob.as_str()))
    }

    fn was_batched(&self) -> bool {
        self.build.as_ref().is_some_and(|build| !build.batch.is_empty())
    }
}

pub struct Builder {
    pub spec: Rc<Spec>,
    pub toolchains: Rc<Toolchains>,
    pub cache: Cache,
    snapshots: BTreeMap<String, Snapshot>,
    /// By cache key, so that targets and experiments with identical steps share them.
    alone: Once<String, Attempt<Record>>,
}

impl Builder {
    /// `outputs` is what this run writes, which is no part of any project.
    pub fn new(
        spec: Rc<Spec>,
        toolchains: Rc<Toolchains>,
        use_cache: bool,
        outputs: &[PathBuf],
    ) -> std::io::Result<Self> {
        let mut skip: Vec<PathBuf> = vec![
            toolchains.store.root().to_owned(),
            spec.folder.join(spec.path.with_extension("lock").file_name().unwrap_or_default()),
        ];
        for output in outputs {
            skip.push(crate::files::normalise(&std::path::absolute(output)?));
        }
        let snapshot = |target: &Target| Ok((target.name.clone(), Snapshot::take(&spec, target, &skip)?));
        let snapshots = spec.targets.iter().map(snapshot).collect::<std::io::Result<_>>()?;
        Ok(Self {
            cache: Cache { store: toolchains.store.clone(), reading: use_cache },
            spec,
            toolchains,
            snapshots,
            alone: Once::default(),
        })
    }

    pub fn snapshot(&self, target: &Target) -> &Snapshot {
        &self.snapshots[&target.name]
    }

    /// Provides the toolchain of `at`, and settles the flags.
    pub async fn order<'a>(&'a self, target: &'a Target, at: &Coordinates, tweak: Tweak) -> Attempt<Order<'a>> {
        Ok(Order::new(self, target, at, self.toolchains.get(&Need::of(target, at)).await?, tweak))
    }

    /// Builds cells that differ only in arch, in at most `batches` nvcc calls where that gives the same verdicts.
    /// `alone` names the cells that must have a compile of their own.
    pub async fn build(
        &self,
        order: &Order<'_>,
        cells: &[Coordinates],
        batches: usize,
        alone: impl Fn(&Coordinates) -> bool,
    ) -> Result<Vec<Record>, Drift> {
        let fingerprint = order.ready.fingerprint();
        let mut records: BTreeMap<Arch, Record> = BTreeMap::new();
        let (mut together, mut groups) = (vec![], vec![]);
        let may_batch = matches!(order.target.recipe, Recipe::Sources { .. }) && order.snapshot.may_batch(&order.flags);
        for at in cells {
            if let Some(record) = self.known(order, at).filter(|record| !(record.was_batched() && alone(at))) {
                records.insert(at.arch, record);
                continue;
            }
            // An arch that draws a warning would split the batch, and a suffix changes the host pass's macros.
            match at.arch {
                Arch::Sm(number, None) | Arch::Compute(number, None)
                    if may_batch && !alone(at) && Some(number) >= fingerprint.deprecated_below =>
                {
                    together.push(at)
                }
                _ => groups.push(vec![at]),
            }
        }
        groups.extend(together.chunks(together.len().div_ceil(batches).max(1)).map(<[_]>::to_vec));
        let group = async |group: &Vec<&Coordinates>| {
            let batched = if group.len() > 1 { self.execute(order, group).await } else { Ok(None) };
            match batched {
                Ok(Some(records)) => Ok(records),
                Ok(None) => join_all(group.iter().map(|at| self.one(order, at)))
                    .await
                    .into_iter()
                    .map(|built| built.or_else(Record::of_trouble))
                    .collect(),
                Err(trouble) => Ok(vec![Record::of_trouble(trouble)?; group.len()]),
            }
        };
        for (group, built) in groups.iter().zip(try_join_all(groups.iter().map(group)).await?) {
            records.extend(group.iter().map(|at| at.arch).zip(built));
        }
        Ok(cells.iter().filter_map(|at| records.remove(&at.arch)).collect())
    }

    /// Builds one cell alone, as experiments do.
    pub async fn experiment(&self, target: &Target, at: &Coordinates, tweak: Tweak) -> Attempt<Record> {
        let order = self.order(target, at, tweak).await?;
        match self.known(&order, at) {
            Some(record) => Ok(record),
            None => self.one(&order, at).await,
        }
    }

    /// A verdict that needs no build.
    fn known(&self, order: &Order, at: &Coordinates) -> Option<Record> {
        if let Some(reason) = order.ready.impostor() {
            return Some(Record { reason: Some(reason), ..Record::new(Status::Mismatch) });
        }
        if let Some(cause) = verdict::refusal(at, order.ready.fingerprint(), order.allows_any_compiler()) {
            return Some(Record { cause: Some(cause), ..Record::new(Status::Unsupported) });
        }
        self.cache.get(&order.key(at)).map(|record| Record { cached: true, ..record })
    }

    async fn one(&self, order: &Order<'_>, at: &Coordinates) -> Attempt<Record> {
        let build = async {
            Ok(self
                .execute(order, &[at])
                .await?
                .and_then(|mut records| records.pop())
                .expect("one cell is never split"))
        };
        self.alone.get(order.key(at), Box::pin(build)).await
    }

    async fn execute(&self, order: &Order<'_>, cells: &[&Coordinates]) -> Attempt<Option<Vec<Record>>> {
        let (commands, script, extra) = order.script(cells);
        let inputs = [&order.snapshot.inputs[..], &extra].concat();
        let task = Task {
            name: &order.workspace_name(cells[0]),
            inputs: &inputs,
            script,
            weight: order.weight() * (cells.len() as u64 + 1),
        };
        let done = self.toolchains.execute(&order.ready.provision, task).await?;
        let records = judge::judge(order, cells, &done, commands).await?;
        for (at, record) in cells.iter().zip(records.iter().flatten()) {
            if record.hermetic
                && !matches!(record.status, Status::Error | Status::Unavailable)
                && order.snapshot.unchanged()
            {
                // A verdict that cannot be stored is still a verdict.
                let _ = self.cache.put(&order.key(at), record);
            }
        }
        Ok(records)
    }
}
