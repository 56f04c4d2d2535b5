//! Finds one group's cause by asking the toolchains and replaying the call that shows it with one thing changed.

use super::{Lab, causes, defaults, groups::Group, migrations, neighbours::Axis, symptom::Symptom};
use crate::{
    build::{Replay, Replayed},
    call::{Completed, Steering, flags},
    engine::{Attempt, Input},
    inspect::names::short,
    results::{Cause, CauseKind, Cell, Diagnostic, Results, Status},
    shell,
    toolchain::{Arch, Standard},
};
use std::cell::RefCell;

const GUARD_OR_DROP: &str = "Guard the code by __CUDA_ARCH__, or drop the arch.";

pub struct Inquiry<'a> {
    pub results: &'a Results,
    pub group: &'a Group,
    pub lab: &'a Lab<'a>,
    pub bad: &'a Cell,
    pub replay: &'a Replay<'a>,
    /// The call that shows the break; `None` if only the command's own output does.
    call: Option<&'a Completed>,
    pub diagnostic: &'a Diagnostic,
    tried: RefCell<Vec<String>>,
}

/// What an experiment did to the problem.
pub enum Effect {
    Cured,
    /// This problem is gone, and another shows.
    Uncovered(Vec<Diagnostic>),
    None,
}

pub async fn cause(results: &Results, group: &Group, lab: &Lab<'_>) -> Attempt<Cause> {
    let Some(diagnostic) = group.diagnostics().first() else { return Ok(causes::first_guess(results, group)) };
    let bad = group.bad(results);
    let replay = &lab.replay(bad).await?;
    let shows = |diagnostics: &[Diagnostic]| diagnostics.iter().any(|it| Symptom::read(it) == group.symptom);
    let showing =
        || replay.record.calls.iter().filter(|call| call.failed() == diagnostic.error && shows(&call.diagnostics));
    let call = showing().find(|call| Some(call.unit()) == diagnostic.unit).or_else(|| showing().next());
    let inquiry = Inquiry { results, group, lab, bad, replay, call, diagnostic, tried: RefCell::default() };
    // Results may come from another machine, another day or a flaky build.
    let (control, found) = futures::join!(replay.control(call), inquiry.find());
    if !shows(&control?.diagnostics) {
        let why = "Rebuilt unchanged: it does not happen here, so no experiment can prove a cause.";
        return Ok(Cause { experiments: vec![why.into()], ..causes::first_guess(results, group) });
    }
    let mut cause = found.unwrap_or_else(|| causes::unknown(results, group));
    if let Some(known) =
        inquiry.migration().filter(|known| known.cause.kind == cause.kind && known.cause.fix != cause.fix)
    {
        let stopgap = cause.fix.filter(|_| cause.proven).map(|fix| format!(" {fix}")).unwrap_or_default();
        cause.fix = known.cause.fix.map(|advice| advice + &stopgap);
    }
    if matches!(cause.kind, CauseKind::ApiRemoved | CauseKind::ApiChanged) {
        let others = bad.diagnostics().iter().filter(|other| other.unit == diagnostic.unit);
        let others = others.map(Symptom::read).filter(|symptom| *symptom != group.symptom);
        let missing = super::listed(others.filter_map(|symptom| {
            if let Symptom::MissingName(name) = symptom { Some(format!("`{name}`")) } else { None }
        }));
        cause.fix = cause
            .fix
            .map(|fix| if missing.is_empty() { fix } else { format!("{fix} The same compile also misses {missing}.") });
    }
    Ok(Cause { experiments: inquiry.tried.take(), ..cause })
}

pub fn proven(cause: Cause) -> Cause {
    Cause { proven: true, ..cause }
}

impl Inquiry<'_> {
    async fn find(&self) -> Option<Cause> {
        if let Some(cause) = causes::evident(self.results, self.group) {
            return Some(self.confirm(cause).await);
        }
        // No compiler flag mends what the build system itself refuses.
        if self.diagnostic.is_build_systems() {
            return None;
        }
        macro_rules! first_of {
            ($($step:expr),*) => { $(if let Some(cause) = Box::pin($step).await { return Some(cause); })* };
        }
        first_of!(
            self.host_headers(),
            self.default_arch(),
            self.flipped_default(),
            self.by_neighbour(),
            self.by_name(),
            self.known(),
            self.dialect(),
            self.newer_arch()
        );
        None
    }

    /// The passing cell that differs in `axis` alone.
    pub fn good_along(&self, axis: Axis) -> Option<&Cell> {
        self.group.good(self.results).filter(|(_, along)| *along == Some(axis)).map(|(good, _)| good)
    }

    pub fn migration(&self) -> Option<migrations::Migration> {
        migrations::find(self.bad.toolkit, self.group.diagnostics())
    }

    pub async fn with_flags(&self, flags: &[String]) -> Effect {
        // A missing symbol is a matter between the objects that name it.
        let only =
            if let Symptom::Unlinked(name) = &self.group.symptom { self.replay.sources_with(name) } else { [].into() };
        let change = Steering { only: Some(only).filter(|only| !only.is_empty()), ..Steering::flags(flags) };
        let shown = self.replay.config.toolchain.provision.scrub(&shell::line(flags), "\0");
        self.rebuild(&change, &format!("with {shown}")).await
    }

    async fn cured_by(&self, flags: &[String]) -> bool {
        matches!(self.with_flags(flags).await, Effect::Cured)
    }

    async fn cured_on(&self, arch: Arch) -> bool {
        self.replay.config.toolchain.fingerprint().has_arch(arch)
            && matches!(self.rebuild(&Steering::arch(arch), &format!("for {arch}")).await, Effect::Cured)
    }

    async fn rebuild(&self, change: &Steering, how: &str) -> Effect {
        let Ok(record) = self.replay.with(self.call, change).await else { return Effect::None };
        let (effect, outcome) = match (&record.status, self.shows_in(&record)) {
            (Status::Pass | Status::Warn, _) if self.bad.status == Status::Fail => (Effect::Cured, "it builds"),
            (Status::Pass | Status::Warn, false) => (Effect::Cured, "the warning is gone"),
            (Status::Fail, false) => (Effect::Uncovered(record.diagnostics), "it fails in another way"),
            (Status::Fail | Status::Warn, true) => (Effect::None, "no change"),
            _ => (Effect::None, "no verdict"),
        };
        let what = self.call.map(|call| format!("{} ", call.unit())).unwrap_or_default();
        self.note(format!("Rebuilt {what}{how}: {outcome}."));
        effect
    }

    pub fn note(&self, what: String) {
        self.tried.borrow_mut().push(what);
    }

    fn shows_in(&self, replayed: &Replayed) -> bool {
        replayed.diagnostics.iter().any(|diagnostic| Symptom::read(diagnostic) == self.group.symptom)
    }

    /// The C++ standard that the call asks for.
    fn standard(&self) -> Option<Standard> {
        let flags = self.call.map_or(&self.replay.config.flags, |call| &call.call.arguments);
        flags::values(flags, flags::STD).pop()?.replace("gnu++", "c++").parse().ok()
    }

    /// The end of a sentence that starts with what changed.
    fn consequence(&self) -> String {
        match &self.group.symptom {
            Symptom::Unlinked(name) => format!("`{}` no longer links", short(name)),
            _ if self.bad.status == Status::Warn => {
                format!("the build warns: {}", causes::quoted(&self.diagnostic.message))
            }
            _ => format!("the build fails: {}", causes::quoted(&self.diagnostic.message)),
        }
    }

    async fn confirm(&self, cause: Cause) -> Cause {
        let remedy: Vec<String> = match &self.group.symptom {
            Symptom::ArchDeprecated(_) => vec!["-Wno-deprecated-gpu-targets".into()],
            Symptom::NeedsStandard(standard) => vec![format!("-std={standard}")],
            Symptom::Deprecated(name) if !name.contains(' ') => {
                ["-Wno-deprecated-declarations", "-Xcompiler=-Wno-deprecated-declarations"].map(String::from).into()
            }
            Symptom::ArchLacks(feature) => return self.arch_spelling(feature, cause).await,
            _ => return cause,
        };
        Cause { proven: self.cured_by(&remedy).await, replayed: true, ..cause }
    }

    async fn arch_spelling(&self, feature: &str, cause: Cause) -> Cause {
        let arch = self.bad.arch;
        let gencode = arch.flags().join(" ");
        let another_target = self.diagnostic.message.contains(&format!("'sm_{}'", arch.number().unwrap_or(0)))
            && arch.bare().ends_with(['a', 'f']);
        if another_target
            && matches!(self.rebuild(&Steering::arch(arch), &format!("with {gencode}")).await, Effect::Cured)
        {
            let summary = format!(
                "In CUDA {} the shorthand -arch={arch} also builds generic PTX, which has no `{feature}`.",
                self.bad.toolkit
            );
            return proven(
                Cause::new(CauseKind::ArchFeature, summary)
                    .about(defaults::SHORTHAND)
                    .fix(format!("Pass {gencode} instead.")),
            );
        }
        if let Some(by_default) = self.default_arch().await {
            return by_default;
        }
        let specific = arch.number().map(|number| Arch::Sm(number, Some('a'))).filter(|specific| *specific != arch);
        let candidates = self
            .good_along(Axis::Arch)
            .map(|good| good.arch)
            .into_iter()
            .chain(specific)
            .chain([Arch::Sm(90, Some('a'))]);
        for other in candidates.filter(|other| *other != arch) {
            if self.good_along(Axis::Arch).is_some_and(|good| good.arch == other) || self.cured_on(other).await {
                return proven(Cause {
                    fix: cause.fix.as_ref().map(|fix| format!("{fix} It builds for {other}.")),
                    ..cause
                });
            }
        }
        cause
    }

    /// The host's header is to blame if the same error comes with none of the user's code or macros.
    async fn host_headers(&self) -> Option<Cause> {
        let fingerprint = self.replay.config.toolchain.fingerprint();
        let nothing_compiles = || {
            (!fingerprint.compiles)
                .then(|| format!("the headers of {} and glibc {}", self.bad.compiler, fingerprint.glibc))
        };
        let header = causes::host_header(self.results, self.bad, self.diagnostic).or_else(nothing_compiles)?;
        let includes = self
            .replay
            .config
            .snapshot
            .found
            .system_headers
            .iter()
            .map(|name| format!("#if __has_include(<{name}>)\n#include <{name}>\n#endif\n"));
        let users = [
            &["-D", "--define-macro", "-U", "-I", "--include-path", "-include", "--pre-include", "-isystem"],
            flags::ARCH,
            flags::GENCODE,
        ]
        .concat();
        let standard = self.standard().map(|standard| format!("-std={standard}"));
        let given = flags::take(&self.replay.config.flags, &[&users, flags::STD].concat()).1;
        let kept = [given, Vec::from_iter(standard), self.bad.arch.flags()].concat();
        let kept = kept.iter().filter(|flag| !["-c", "-dc", "-ptx", "-cubin"].contains(&flag.as_str()));
        let script = format!(
            "nvcc -ccbin \"$CXX\" -allow-unsupported-compiler {} -c headers.cu -o tmp/headers.o >out/answer 2>&1",
            shell::line(kept)
        );
        let log = super::headers::ask(
            &self.lab.builds.toolchains,
            &self.replay.config.toolchain,
            &script,
            &[Input::text("headers.cu", includes.collect::<String>())],
        )
        .await?;
        let same = log.contains(&self.diagnostic.message);
        self.note(format!(
            "Compiled the system headers alone, with none of the target's code: {}.",
            if same { "the same message" } else { "that message is gone" }
        ));
        same.then(|| proven(causes::host_headers_cause(self.bad, &header, self.diagnostic)))
    }

    /// The new toolkit may not have the old default, so the old toolkit is given the new one.
    async fn default_arch(&self) -> Option<Cause> {
        let unnamed = self.call.is_some_and(|call| flags::generated(&call.call.arguments).flags.is_empty());
        let by_default = self.bad.arch == Arch::Default || self.bad.arch == Arch::Project && unnamed;
        let good = self.good_along(Axis::Toolkit).filter(|_| by_default)?;
        let before = self.results.toolchain_of(good)?.fingerprint.default_arch?;
        let after = self.replay.config.toolchain.fingerprint().default_arch.filter(|after| *after != before)?;
        let older = self.lab.replay(good).await.ok()?;
        let same_call = self.call.and_then(|call| older.record.calls.iter().find(|other| other.unit() == call.unit()));
        let record = older.with(same_call, &Steering::arch(after)).await.ok()?;
        let same = self.shows_in(&record);
        self.note(format!(
            "Rebuilt with CUDA {} for {after}: {}.",
            good.toolkit,
            if same { "the same message" } else { "no such message" }
        ));
        let summary = format!(
            "With no arch flag CUDA {} builds for {after} instead of {before}, so {}.",
            self.bad.toolkit,
            self.consequence()
        );
        let fix =
            format!("Make the code build for {after}. To keep {before}, pass -arch={before} to a toolkit that has it.");
        same.then(|| proven(Cause::new(CauseKind::DefaultChanged, summary).fix(fix)))
    }

    async fn flipped_default(&self) -> Option<Cause> {
        let (good, _) = self.group.good(self.results)?;
        let differences = defaults::differences(self.results.toolchain_of(good)?, &self.replay.config.toolchain.record);
        let about_names = matches!(self.group.symptom, Symptom::MissingName(_) | Symptom::MissingHeader(_));
        let explicit_std = self.standard().is_some();
        for difference in differences {
            let is_std = difference.subject == defaults::DEFAULT_STD;
            let Some(flag) = difference.restore.filter(|_| if is_std { !explicit_std } else { !about_names }) else {
                continue;
            };
            if self.cured_by(std::slice::from_ref(&flag)).await {
                let summary = format!("{}, so {}.", difference.summary.trim_end_matches('.'), self.consequence());
                let kind = if is_std { CauseKind::Dialect } else { CauseKind::DefaultChanged };
                return Some(proven(
                    Cause::new(kind, summary)
                        .about(difference.subject)
                        .fix(format!("{flag} restores the old default.")),
                ));
            }
        }
        None
    }

    /// A neighbour that differs only in arch or standard is itself the experiment.
    async fn by_neighbour(&self) -> Option<Cause> {
        let (good, axis) = self.group.good(self.results)?;
        let (kind, fix) = match axis? {
            Axis::Arch if self.may_be_the_archs().await => (CauseKind::ArchFeature, GUARD_OR_DROP),
            Axis::Std => (CauseKind::Dialect, "Name a standard that the code is written for."),
            _ => return None,
        };
        // A missing include can show under one standard only.
        if kind == CauseKind::Dialect
            && let Some(cause) = self.by_name().await.filter(|cause| cause.proven)
        {
            return Some(cause);
        }
        self.note(format!("The same cell with {} is free of it.", axis?.value(good)));
        let summary = format!(
            "With {}, unlike {}, {}.",
            self.group.spread(self.results, axis?),
            axis?.value(good),
            self.consequence()
        );
        Some(proven(Cause::new(kind, summary).fix(fix)))
    }

    async fn known(&self) -> Option<Cause> {
        let known = self.migration()?;
        // A passing cell of the same toolkit shows that the release is not to blame.
        if self.group.good(self.results).is_some_and(|(good, _)| good.toolkit >= self.bad.toolkit) {
            return None;
        }
        let cured = !known.flags.is_empty() && self.cured_by(known.flags).await;
        let fix = if cured {
            Some(format!("As a stopgap, {} works.", shell::line(known.flags)))
        } else {
            known.cause.fix.clone()
        };
        (cured || !known.only_if_proven).then_some(Cause { proven: cured, fix, ..known.cause })
    }

    /// Another standard can cure a front-end bug by chance, so it counts only where the code has built nowhere, or
    /// asks for less than the toolchain's default.
    async fn dialect(&self) -> Option<Cause> {
        let fingerprint = self.replay.config.toolchain.fingerprint();
        let current = self.standard().or(fingerprint.default_std)?;
        let removed =
            matches!(&self.group.symptom, Symptom::MissingName(name) if name.to_string().starts_with("std::"));
        if !self.diagnostic.error
            || self.diagnostic.at.is_none()
            || self.group.good(self.results).is_some() && current >= Standard(17) && !removed
        {
            return None;
        }
        let higher = fingerprint.standards.iter().filter(|standard| **standard > current && standard.0 <= 20);
        let lower = fingerprint.standards.iter().rev().filter(|standard| **standard < current && removed).take(2);
        for standard in higher.chain(lower) {
            if self.cured_by(&[format!("-std={standard}")]).await {
                let summary = format!(
                    "With CUDA {} the code needs C++{}; as C++{} {}.",
                    self.bad.toolkit,
                    standard.0,
                    current.0,
                    self.consequence()
                );
                return Some(proven(
                    Cause::new(CauseKind::Dialect, summary).fix(format!("Build with -std={standard}.")),
                ));
            }
        }
        None
    }

    async fn newer_arch(&self) -> Option<Cause> {
        let newer = Arch::Sm(90, None);
        let applies = self.group.good(self.results).is_none()
            && self.bad.arch.number() < newer.number()
            && self.diagnostic.tool != "ld";
        let summary =
            format!("With {}, unlike {newer}, {}.", self.group.spread(self.results, Axis::Arch), self.consequence());
        (applies && self.may_be_the_archs().await && self.cured_on(newer).await)
            .then(|| proven(Cause::new(CauseKind::ArchFeature, summary).fix(GUARD_OR_DROP)))
    }

    /// A slip in a branch that only some archs compile shows on those archs too, and is no lack of theirs.
    async fn may_be_the_archs(&self) -> bool {
        let syntax = ["expected ", "unrecognized token", "missing closing", "extra text", "stray "];
        match &self.group.symptom {
            Symptom::MissingName(name) => self.toolkits_home(&self.replay.config.toolchain, name).await.is_some(),
            Symptom::MissingHeader(_) => false,
            _ => !syntax.iter().any(|start| self.diagnostic.message.starts_with(start)),
        }
    }
}
