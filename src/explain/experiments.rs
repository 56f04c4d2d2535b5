//! Ties a silent change to the default that caused it, by rebuilding with the old default.

use super::{changes, defaults};
use crate::{
    build::{Builder, Tweak},
    results::{Cell, ChangeKind, Gap, GapKind, Linkage, Observed, Results, Severity},
    spec::Recipe,
};
use futures::future::join_all;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Changes by kind and subject.
type Subjects = BTreeSet<(ChangeKind, String)>;

/// The index of each change that a flag undoes, and the flag. One pair of cells stands for all of its target that
/// have the same toolkits and defaults: once for symbols, and once for device code.
pub async fn undo_changes(results: &Results, builder: &Builder) -> (Vec<(usize, String)>, Vec<Gap>) {
    let gaps = std::cell::RefCell::new(vec![]);
    let cells: HashMap<&str, &Cell> = results.cells.iter().map(|cell| (cell.id.as_str(), cell)).collect();
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    let mut flags_between = HashMap::new();
    for (index, change) in results.changes.iter().enumerate() {
        let (Some(from), Some(to)) = (cells.get(change.from.id.as_str()), cells.get(change.to.id.as_str())) else {
            continue;
        };
        let (Some(old), Some(new)) = (results.toolchain_of(from), results.toolchain_of(to)) else { continue };
        let restoring = || {
            defaults::differences(old, new).into_iter().filter_map(|difference| difference.restore).collect::<Vec<_>>()
        };
        let flags = flags_between.entry((&from.toolchain, &to.toolchain)).or_insert_with(restoring);
        let device_only = change.kind != ChangeKind::Symbols;
        let wanted = match device_only {
            // A toolkit's own libraries change with it, whatever the flags.
            true => to.observed().is_some_and(|seen| seen.kernels.contains_key(&change.subject)),
            // A new symbol, or one inside a program, breaks no caller and is not worth a whole compile.
            false => change.severity != Severity::Low,
        };
        if wanted && !flags.is_empty() {
            groups.entry((device_only, &to.target, to.toolkit, &to.variant, flags.clone())).or_default().push(index);
        }
    }
    let subject = |index: usize| (results.changes[index].kind.clone(), results.changes[index].subject.clone());
    let group = async |((device_only, .., flags), members): (&(bool, _, _, _, Vec<String>), &Vec<usize>)| {
        let first = &results.changes[members[0]];
        let (from, to) = (cells[first.from.id.as_str()], cells[first.to.id.as_str()]);
        let (old, new) = (from.observed()?, to.observed()?);
        if let Err(trouble) = builder.order(builder.spec.target(&to.target)?, &to.at(), Tweak::default()).await {
            gaps.borrow_mut().push(Gap::new(GapKind::Proof, to, trouble));
            return None;
        }
        let trial = Trial { results, builder, cell: to, old, new, device_only: *device_only };
        let open = &trial.differing(new) & &members.iter().copied().map(subject).collect();
        let undoing = trial.search(flags, open).await;
        let undone = members.iter().filter_map(|index| Some((*index, undoing.get(&subject(*index))?.clone())));
        Some(undone.collect::<Vec<_>>())
    };
    let undone = join_all(groups.iter().map(group)).await.into_iter().flatten().flatten().collect();
    (undone, gaps.take())
}

/// Rebuilds `cell`, which gave `new`, to see what comes back to `old`.
struct Trial<'a> {
    results: &'a Results,
    builder: &'a Builder,
    cell: &'a Cell,
    old: &'a Observed,
    new: &'a Observed,
    device_only: bool,
}

impl Trial<'_> {
    /// The flags that undo each of `open`.
    async fn search(&self, flags: &[String], mut open: Subjects) -> BTreeMap<(ChangeKind, String), String> {
        let mut found = BTreeMap::new();
        let mut attempt = async |flags: &[String], open: &mut Subjects| {
            for undone in self.undone_by(flags, open).await {
                open.remove(&undone);
                found.insert(undone, flags.join(" "));
            }
        };
        for flag in flags.chunks(1) {
            if open.iter().any(|(_, name)| self.hints_at(name, &flag[0])) {
                attempt(flag, &mut open).await;
            }
        }
        // All at once before one by one: most changes owe nothing to a default.
        open = self.undone_by(flags, &open).await;
        for flags in flags.chunks(1).chain([flags]) {
            attempt(flags, &mut open).await;
        }
        found
    }

    /// Whether a flag's name makes it worth trying first for this symbol. Only the order of rebuilds depends on it.
    fn hints_at(&self, symbol: &str, flag: &str) -> bool {
        match self.new.symbols.get(symbol).filter(|_| !self.device_only) {
            Some(Linkage::Hidden | Linkage::WeakHidden) => flag.contains("visibility"),
            Some(Linkage::Local) => flag.contains("static"),
            _ => false,
        }
    }

    fn differing(&self, seen: &Observed) -> Subjects {
        let found = changes::between(self.old, seen, &self.results.same_code);
        found.into_iter().map(|found| (found.kind, found.subject)).collect()
    }

    async fn undone_by(&self, flags: &[String], open: &Subjects) -> Subjects {
        if open.is_empty() {
            return Subjects::new();
        }
        self.rebuild(flags).await.map(|seen| open - &self.differing(&seen)).unwrap_or_default()
    }

    async fn rebuild(&self, flags: &[String]) -> Option<Observed> {
        let target = self.builder.spec.target(&self.cell.target)?;
        let build = async |flags: Vec<String>| {
            let record =
                self.builder.experiment(target, &self.cell.at(), Tweak { flags, respell: false }).await.ok()?;
            record.build.filter(|_| record.status.built())?.observed.clone()
        };
        // The device pass is little more than a third of a compile. It will do if it yields the same kernels.
        if self.device_only
            && matches!(target.recipe, Recipe::Sources { .. })
            && let Some(seen) = build([flags, &["-cubin".to_owned()]].concat()).await
            && seen.archs == self.new.archs
            && seen.kernels.keys().eq(self.new.kernels.keys())
        {
            return Some(seen);
        }
        build(flags.to_vec()).await
    }
}
