//! Whether a name or header is gone from the toolchain, has changed, or is merely no longer included.

use super::{
    causes, declarations, headers,
    inquiry::{Effect, Inquiry, proven},
    listed,
    neighbours::Axis,
    symptom::{Name, Scope, Symptom},
};
use crate::{
    inspect::names::short,
    probe::ProbedToolchain,
    results::{Cause, CauseKind, Cell, Diagnostic},
};
use std::rc::Rc;

/// Each costs a rebuild.
const MAX_CANDIDATES: usize = 3;
const MAX_INCLUDES: usize = 5;

impl Inquiry<'_> {
    pub async fn by_name(&self) -> Option<Cause> {
        match &self.group.symptom {
            Symptom::MissingHeader(header) => self.missing_header(header).await,
            Symptom::MissingName(name) => match self.missing_include(name).await {
                Some(cause) => Some(cause),
                None => self.removed(name).await,
            },
            Symptom::Unlinked(name) => self.tagged(name),
            _ => match self.incomplete().await {
                Some(cause) => Some(cause),
                None => self.changed().await,
            },
        }
    }

    /// The failing file's text, and the line.
    fn source(&self) -> Option<(String, u32)> {
        let place = self.diagnostic.user.as_ref()?;
        Some((self.replay.config.snapshot.text(&place.file)?, place.line))
    }

    /// Older front ends do not say which type is incomplete, so each library type on the line is tried.
    async fn incomplete(&self) -> Option<Cause> {
        let (source, line) = self.source().filter(|_| self.diagnostic.message.contains("incomplete"))?;
        for name in declarations::library_names(source.lines().nth(line.checked_sub(1)? as usize)?) {
            if let Some(cause) = self.missing_include(&name).await.filter(|cause| cause.proven) {
                return Some(cause);
            }
        }
        None
    }

    /// The passing cell with another toolkit, and its toolchain.
    async fn other_toolkit(&self) -> Option<(&Cell, Rc<ProbedToolchain>)> {
        let (good, _) = self.group.good(self.results).filter(|(good, _)| good.toolkit != self.bad.toolkit)?;
        Some((good, self.lab.config(good).await.ok()?.toolchain))
    }

    fn absent(&self, what: &str, good: &Cell, place: &str) -> Cause {
        let (old, new) = (good.toolkit, self.bad.toolkit);
        match old < new {
            true => Cause::new(CauseKind::ApiRemoved, format!("{what} is gone from CUDA {new}; {old} has it{place}."))
                .fix(format!("Replace it, or stay on CUDA {old}.")),
            false => Cause::new(CauseKind::Unknown, format!("{what} is not in CUDA {new} yet; {old} has it{place}."))
                .fix(format!("Require CUDA {old}, or guard it by CUDART_VERSION.")),
        }
    }

    async fn missing_header(&self, header: &str) -> Option<Cause> {
        let toolkit = self.bad.toolkit;
        for folder in headers::folders_with(&self.lab.builds.toolchains, &self.replay.config.toolchain, header)
            .await?
            .iter()
            .filter(|folder| !folder.is_empty())
            .take(MAX_CANDIDATES)
        {
            let flag = format!("-I{}/include/{folder}", self.replay.config.toolchain.provision.cuda_home);
            let effect = self.with_flags(&[flag]).await;
            if !matches!(effect, Effect::None) {
                let summary =
                    format!("CUDA {toolkit} keeps <{header}> in include/{folder}, which this compile does not search.");
                let cause =
                    Cause::new(CauseKind::IncludeMissing, summary).fix(format!("Add -I$CUDA_HOME/include/{folder}."));
                return Some(Cause { proven: matches!(effect, Effect::Cured), ..cause });
            }
        }
        let (good, toolchain) = self.other_toolkit().await?;
        let had_it = !headers::folders_with(&self.lab.builds.toolchains, &toolchain, header).await?.is_empty();
        had_it.then(|| self.absent(&format!("<{header}>"), good, ""))
    }

    /// The header whose `-include` makes `name` known, and what then happens.
    async fn include_for(&self, name: &Name, already: &[String]) -> Option<(String, Effect)> {
        let found = headers::naming(&self.lab.builds.toolchains, &self.replay.config.toolchain, name).await?;
        for header in declarations::public_headers(&found, name)
            .into_iter()
            .filter(|header| !already.contains(header))
            .take(MAX_CANDIDATES)
        {
            let flags: Vec<String> =
                already.iter().chain([&header]).flat_map(|header| ["-include".to_owned(), header.clone()]).collect();
            match self.with_flags(&flags).await {
                // It helped only if the next error is further on in the user's own code.
                Effect::Uncovered(diagnostics) if !is_progress(&diagnostics, name) => {}
                Effect::None => {}
                effect => return Some((header, effect)),
            }
        }
        None
    }

    /// One missing include can hide the next, so they are added until the cell builds.
    async fn missing_include(&self, name: &Name) -> Option<Cause> {
        if matches!(name.scope, Scope::Class(_)) {
            return None;
        }
        let (first, mut effect) = self.include_for(name, &[]).await?;
        let mut added = vec![first];
        while let Effect::Uncovered(diagnostics) = &effect
            && added.len() < MAX_INCLUDES
            && !diagnostics.is_empty()
            && let (Symptom::MissingName(next), _) = Symptom::of(diagnostics)
            && let Some((header, then)) = self.include_for(&next, &added).await
        {
            added.push(header);
            effect = then;
        }
        let how = match self.group.good(self.results) {
            Some((good, Some(axis @ (Axis::Toolkit | Axis::Compiler | Axis::Std | Axis::Distro)))) => {
                format!("is included indirectly with {} and not with {}", axis.value(good), axis.value(self.bad))
            }
            _ => "is not included".into(),
        };
        let fix = format!("Add {}.", listed(added.iter().map(|header| format!("#include <{header}>"))));
        let cause = Cause::new(CauseKind::IncludeMissing, format!("`{name}` is still in <{}>, which {how}.", added[0]))
            .fix(fix);
        Some(if matches!(effect, Effect::Cured) { proven(cause) } else { cause })
    }

    /// The toolkit's header that declares `name`, unless the name is the user's own.
    pub async fn toolkits_home(&self, toolchain: &ProbedToolchain, name: &Name) -> Option<String> {
        // What tells whose a member is, is its class or outermost namespace.
        let owner = match &name.scope {
            Scope::Global => &name.name,
            Scope::Class(class) => class.rsplit("::").next()?,
            Scope::Namespace(scope) => scope.split("::").next()?,
        };
        let is_library = declarations::LIBRARIES.contains(&owner);
        if !is_library && self.replay.config.snapshot.code().any(|text| declarations::defines(&text, owner)) {
            return None;
        }
        let mut found = headers::naming(&self.lab.builds.toolchains, toolchain, name).await?;
        found.retain(|header| header.of_toolkit && (is_library || header.text.contains(owner)));
        declarations::home(&found, name)
    }

    async fn removed(&self, name: &Name) -> Option<Cause> {
        let (good, toolchain) = self.other_toolkit().await?;
        let home = self.toolkits_home(&toolchain, name).await?;
        self.note(format!(
            "Looked `{}` up in the headers of CUDA {} and {}.",
            name.name, good.toolkit, self.bad.toolkit
        ));
        let place = if matches!(name.scope, Scope::Class(_)) { String::new() } else { format!(" in <{home}>") };
        Some(self.absent(&format!("`{name}`"), good, &place))
    }

    fn tagged(&self, name: &str) -> Option<Cause> {
        let tag = self
            .diagnostic
            .message
            .split("::")
            .find(|part| ["THRUST_", "CUB_", "_V_"].iter().any(|start| part.starts_with(start)))?;
        let summary = format!(
            "In CUDA {} the types of `{}` are in the namespace {tag}, whose name depends on how each file is compiled.",
            self.bad.toolkit,
            short(name)
        );
        let applies =
            self.good_along(Axis::Toolkit).is_some() && self.migration().is_none_or(|known| known.only_if_proven);
        applies.then(|| {
            Cause::new(CauseKind::ApiChanged, summary)
                .fix("Keep Thrust and CUB types out of interfaces between files that are compiled differently.")
        })
    }

    /// Compares the two toolkits' declarations of each name on the failing line.
    async fn changed(&self) -> Option<Cause> {
        let (good, toolchain) = self.other_toolkit().await?;
        let (source, line) = self.source()?;
        let misfit = matches!(self.group.symptom, Symptom::Misfit(_));
        for name in declarations::names_near(&source, line, &self.diagnostic.message, misfit) {
            let declared = async |toolchain: &ProbedToolchain| {
                Some(declarations::of(
                    &headers::naming(&self.lab.builds.toolchains, toolchain, &name).await?,
                    &name,
                    misfit,
                ))
            };
            let (before, after) = (declared(&toolchain).await?, declared(&self.replay.config.toolchain).await?);
            if !before.is_empty() && !after.is_empty() && before != after {
                self.note(format!(
                    "Compared the declarations of `{name}` in CUDA {} and {}: they differ.",
                    good.toolkit, self.bad.toolkit
                ));
                let mut new = &after - &before;
                // The driver API changes a signature by pointing a macro at a new version of the function.
                if let Some(renamed) = new.iter().find_map(|text| text.strip_prefix(&format!("#define {} ", name.name)))
                {
                    let renamed = Name { scope: Scope::Global, name: renamed.to_owned() };
                    new.extend(declarations::of(
                        &headers::naming(&self.lab.builds.toolchains, &self.replay.config.toolchain, &renamed).await?,
                        &renamed,
                        misfit,
                    ));
                }
                let now =
                    new.iter().filter(|text| !text.starts_with('#') && text.len() < 250).min_by_key(|text| text.len());
                let summary = format!(
                    "`{name}` is declared differently in CUDA {} than in {}{}: {}.",
                    self.bad.toolkit,
                    good.toolkit,
                    declarations::members_changed(&before, &after).map(|how| format!(" ({how})")).unwrap_or_default(),
                    causes::quoted(&self.diagnostic.message)
                );
                let fix = now.map_or("Adapt the code, under a test of CUDART_VERSION.".into(), |now| {
                    format!("Under a test of CUDART_VERSION, adapt the code to `{now}`.")
                });
                return Some(Cause::new(CauseKind::ApiChanged, summary).fix(fix));
            }
        }
        None
    }
}

fn is_progress(diagnostics: &[Diagnostic], name: &Name) -> bool {
    let still = diagnostics.iter().any(|diagnostic| {
        diagnostic.error && diagnostic.message.contains(&format!("\"{}\"", name.name))
            || Symptom::read(diagnostic) == Symptom::MissingName(name.clone())
    });
    !still && diagnostics.first().is_some_and(|first| first.user.is_some() && first.user == first.at)
}
