//! Runs one call of a cell again, with one thing changed or with nothing.

use super::{
    Builds, Config, Record,
    project::{self, Kept, Project},
    sources,
    tree::Tree,
};
use crate::{
    call::{ArgOverrides, Call, Completed, Phase, Request},
    engine::{InfraError, InfraResult, Input},
    files,
    inspect::{self, File, names, ptxas},
    results::{Coordinates, Diagnostic, Observed, Status},
};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

/// A cell that has been built, and whose calls can be run again.
pub struct Replay<'a> {
    pub(super) builds: &'a Builds,
    pub config: Config<'a>,
    pub at: Coordinates,
    pub record: Record,
    /// The built tree of a project. A `sources` target gets a new workspace for each replay.
    project: Option<Rc<Kept>>,
    /// The changes that get the build past the breaks which stop it early. The calls of `record` hold these already.
    bypasses: Vec<ArgOverrides>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Replayed {
    /// The status of the replayed call alone or, if no single call was replayed, of the build.
    pub status: Status,
    /// Its errors or, if it has none, its warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// What a compile's object holds or, after a link, all the built files.
    pub observed: Option<Observed>,
}

impl Replayed {
    fn of_record(record: &Record) -> Self {
        let diagnostics = record.build.iter().flat_map(|build| &build.diagnostics).cloned().collect();
        Self { status: record.status.clone(), diagnostics, observed: None }
    }

    pub fn of_call(call: &Completed) -> Self {
        let diagnostics: Vec<_> =
            call.diagnostics.iter().filter(|diagnostic| diagnostic.error == call.failed()).cloned().collect();
        let status = if call.failed() && call.exit().spurious().is_some() {
            Status::Error
        } else if call.failed() {
            Status::Fail
        } else if diagnostics.is_empty() {
            Status::Pass
        } else {
            Status::Warn
        };
        Self { status, diagnostics, observed: None }
    }
}

impl Builds {
    /// Gets a cell ready for replays. If this run did not keep the cell's tree, it is built again from the cache.
    pub async fn replay<'a>(&'a self, config: Config<'a>, at: &Coordinates) -> InfraResult<Replay<'a>> {
        let (record, project) = if config.is_project() {
            let kept = project::kept(self, &config, at).await?;
            (kept.record.clone(), Some(kept))
        } else {
            (self.cell(&config, at).await?, None)
        };
        Ok(Replay { builds: self, config, at: at.clone(), record, project, bypasses: vec![] })
    }
}

impl<'a> Replay<'a> {
    /// The same cell, built with `more` bypasses, which then hold for all its replays. Only the compiles that they
    /// change are run.
    pub async fn with_lasting(&self, more: Vec<ArgOverrides>) -> InfraResult<Replay<'a>> {
        let builds = self.builds;
        let at = self.at.clone();
        let bypasses = [self.bypasses.clone(), more].concat();
        let record = match self.project {
            Some(_) => self.build_with(&self.config, &at, &bypasses).await?,
            None => sources::build_with_changes(builds, &self.config, &at, &bypasses).await?,
        };
        Ok(Self { builds, config: self.config.clone(), at, record, project: self.project.clone(), bypasses })
    }

    /// Runs a compile of the caller's own among this cell's files.
    pub async fn run_beside(&self, call: Call, files: &[Input]) -> InfraResult<Completed> {
        self.run_in_tree(call, Request::default(), files).await
    }

    async fn run_in_tree(&self, call: Call, request: Request, files: &[Input]) -> InfraResult<Completed> {
        let run = async |tree: &Tree| {
            tree.provide(&self.bypasses).await?;
            if !files.is_empty() {
                tree.workspace.put(files).await?;
            }
            tree.runner(self.builds, &self.config).run(call, request).await
        };
        self.in_tree(run).await
    }

    /// Does `work` among this cell's files, which it must leave as they are.
    pub(super) async fn in_tree<T>(&self, work: impl AsyncFnOnce(&Tree) -> InfraResult<T>) -> InfraResult<T> {
        match &self.project {
            Some(kept) => work(&*kept.tree.read().await).await,
            None => {
                let _slot = self.builds.workspace_slots.take(0).await;
                work(&Tree::open(self.builds, &self.config, &self.at).await?).await
            }
        }
    }

    /// The errors of each of `compiles`, while the user's files have these `texts`.
    pub async fn edited(
        &self,
        compiles: &[&Completed],
        texts: &BTreeMap<String, String>,
    ) -> InfraResult<Vec<Replayed>> {
        let mut calls: Vec<_> = compiles.iter().map(|original| original.call.redirected()).collect();
        // `-w` hides the warnings that an edit can raise.
        calls.iter_mut().for_each(|call| call.arguments.extend(["-w"]));
        let mut replayed: Vec<_> = self.run_edited(calls, texts, &[]).await?.iter().map(Replayed::of_call).collect();
        replayed.iter_mut().for_each(|one| self.config.snapshot.quote_code(&mut one.diagnostics));
        Ok(replayed)
    }

    /// Runs calls of the caller's own while the user's files have these `texts`, and the workspace has these `files`.
    pub async fn run_edited(
        &self,
        mut calls: Vec<Call>,
        texts: &BTreeMap<String, String>,
        files: &[Input],
    ) -> InfraResult<Vec<Completed>> {
        // The macro gives each compile a cache key of its own, so that it does not replace the unedited one.
        let marker = format!("-DMATRIX_EDITED_{}", &files::hash_json(texts)[..16]);
        calls.iter_mut().for_each(|call| call.arguments.extend([&marker]));

        let snapshot = self.config.snapshot;
        let run = async |tree: &Tree| {
            tree.provide(&self.bypasses).await?;
            let edited = texts.iter().map(|(file, text)| snapshot.with_text(file, text.clone()));
            tree.workspace.put(&edited.chain(files.iter().cloned()).collect::<Vec<_>>()).await?;

            let runner = tree.runner(self.builds, &self.config);
            let pending = futures::stream::iter(calls).map(|call| Box::pin(runner.run(call, Request::default())));
            let completed = pending.buffered(runner.slots.count + 1).try_collect().await;

            let originals = texts.keys().map(|file| snapshot.with_text(file, snapshot.text(file).unwrap_or_default()));
            tree.workspace.put(&originals.collect::<Vec<_>>()).await?;
            completed
        };
        match &self.project {
            Some(kept) => run(&*kept.tree.write().await).await,
            None => {
                let _slot = self.builds.workspace_slots.take(0).await;
                run(&Tree::open(self.builds, &self.config, &self.at).await?).await
            }
        }
    }

    /// What a compile of this cell made.
    pub fn object(&self, call: &Completed) -> Option<File> {
        Some(File::read("", &self.builds.cache.blobs().get(call.outcome.object.as_ref()?)?))
    }

    /// The sources whose objects define or use the symbol of this readable name.
    pub fn sources_with(&self, symbol: &str) -> BTreeSet<String> {
        let has_symbol = |file: File| file.symbols.iter().any(|(name, _)| names::readable(name) == symbol);
        let calls = self.record.calls.iter().filter(|call| self.object(call).is_some_and(has_symbol));
        calls.filter_map(|call| call.call.product().source).collect()
    }

    /// Runs `call` again, unchanged and not from the cache, to see whether it ends the same way. With no call, the
    /// whole build is run. The answer for a call is cached, so each run of a compiler is repeated only once.
    pub async fn control(&self, call: Option<&Completed>) -> InfraResult<Replayed> {
        let Some(call) = call else { return Ok(Replayed::of_record(&self.rebuild(&ArgOverrides::default()).await?)) };
        let replayed = self.remembered(&("control", &call.outcome.id, &call.call), self.run(call, None)).await?;
        if (replayed.status == Status::Fail) != call.failed() && !self.config.is_project() {
            sources::forget(self.builds, &self.config, &self.at, &self.bypasses);
        }
        Ok(replayed)
    }

    /// Runs `call` again with `change`. A compile is run alone. For a link, or with no call, the whole build is run,
    /// and the compiles that `change` does not touch come from the cache.
    pub async fn with(&self, call: Option<&Completed>, change: &ArgOverrides) -> InfraResult<Replayed> {
        let Some(call) = call else { return Ok(Replayed::of_record(&self.rebuild(change).await?)) };
        let question = ("change", &call.outcome.id, &call.call, change, &self.config.snapshot.identity);
        self.remembered(&question, self.run(call, Some(change))).await
    }

    /// The cached answer to `question`, or else the answer of `ask`, which is then cached.
    async fn remembered(
        &self,
        question: &impl Serialize,
        ask: impl Future<Output = InfraResult<Replayed>>,
    ) -> InfraResult<Replayed> {
        let key = files::hash_json(&(crate::BUILD_ID, question));
        let turn = self.builds.cache.turn(&key);
        let _only_asker = turn.lock().await;
        if let Some((replayed, _)) = self.builds.cache.get(&key) {
            return Ok(replayed);
        }
        let replayed = Box::pin(ask).await?;
        if replayed.status == Status::Error {
            return Err(InfraError::Failed("a replay gave no verdict, for want of time, memory or disk space".into()));
        }
        self.builds.cache.put(&key, &replayed);
        Ok(replayed)
    }

    async fn run(&self, original: &Completed, change: Option<&ArgOverrides>) -> InfraResult<Replayed> {
        if original.call.phase() != Phase::Compile {
            // A link is never cached, so this is a real run too.
            let change = change.cloned().unwrap_or_default();
            let record = self.rebuild_past(&change, &self.uncached_failures()).await?;
            let output = original.call.product().output;
            let again = record.calls.iter().rfind(|call| call.call.product().output == output);
            let observed = record.build.as_ref().and_then(|build| build.observed.clone());
            return Ok(Replayed { observed, ..again.map_or_else(|| Replayed::of_record(&record), Replayed::of_call) });
        }
        let mut call = original.call.redirected();
        if let Some(change) = change {
            change.apply(&mut call);
        }
        let request = Request { control: change.is_none(), ..Request::default() };
        let completed = self.run_in_tree(call, request, &change.map(ArgOverrides::inputs).unwrap_or_default()).await?;
        // A compile that ends another way when it is repeated must not be served from the cache again.
        if change.is_none()
            && completed.failed() != original.failed()
            && let Some(key) = &original.outcome.key
        {
            self.builds.cache.remove(key);
        }
        let usages = ptxas::extract(&completed.log).0;
        let observed = self.object(&completed).map(|file| inspect::observe(&[file], &usages, None).0);
        Ok(Replayed { observed, ..Replayed::of_call(&completed) })
    }

    /// The compiles that failed in the preprocessor, and so left no list of files by which the cache could know them.
    fn uncached_failures(&self) -> Vec<Completed> {
        let is_uncached =
            |call: &&Completed| call.outcome.reads.is_none() && call.outcome.code.is_some() && !call.is_probe;
        let compiles = self.record.calls.iter().filter(|call| call.failed() && call.call.compiled_file().is_some());
        compiles.filter(is_uncached).cloned().collect()
    }

    async fn rebuild(&self, change: &ArgOverrides) -> InfraResult<Record> {
        self.rebuild_past(change, &[]).await
    }

    async fn rebuild_past(&self, change: &ArgOverrides, known_failures: &[Completed]) -> InfraResult<Record> {
        let at = &Coordinates { arch: change.arch.unwrap_or(self.at.arch), ..self.at.clone() };
        self.build_past(&self.config, at, &[&self.bypasses[..], std::slice::from_ref(change)].concat(), known_failures)
            .await
    }

    pub(super) async fn build_with(
        &self,
        config: &Config<'_>,
        at: &Coordinates,
        changes: &[ArgOverrides],
    ) -> InfraResult<Record> {
        self.build_past(config, at, changes, &[]).await
    }

    async fn build_past(
        &self,
        config: &Config<'_>,
        at: &Coordinates,
        changes: &[ArgOverrides],
        known_failures: &[Completed],
    ) -> InfraResult<Record> {
        let Some(kept) = &self.project else {
            return sources::run_plan(self.builds, config, at, changes).await;
        };
        let tree = kept.tree.write().await;
        tree.reset(config).await?;
        Box::pin(Project { builds: self.builds, config, at, tree: &tree, changes, known_failures }.build()).await
    }
}
