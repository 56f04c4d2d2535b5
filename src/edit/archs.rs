//! Proposals that keep the archs which a toolkit lacks away from it. Every GPU that the project ran on, and that the
//! toolkit still supports, keeps code that it can run.

use super::{
    break_to_fix::BreakToFix,
    build_files,
    proposal::Proposal,
    safety::{ArchChange, MayChange},
};
use crate::{
    buildfile::{
        Script, Site,
        archs::{self, Mention, Removal},
        guard::{self, Feature},
        vary::{Step, Variation},
    },
    results::{Cell, Fingerprint},
    text::{edit::Replacement, unique, words::listed},
    toolchain::{Arch, Toolkit, published},
};
use std::collections::BTreeSet;

/// Each arch that a release gave another number, and that number.
const RENAMED: [(u32, u32); 1] = [(101, 110)];

const WHY_A_SUCCESSOR: &str = "so that the newer GPUs which ran that code still work.";

/// The ways to build with the toolkits that refuse some archs, best first. `refusals` has each cell that refused an arch,
/// and that arch.
pub fn do_without(to_fix: &BreakToFix, refused: Arch, refusals: &[(&Cell, Arch)]) -> Vec<Proposal> {
    let Some(own) = Lacking::new(to_fix, to_fix.cell, refused) else { return vec![] };
    let mut lacking_fewer: Vec<_> =
        refusals.iter().filter_map(|(cell, arch)| Lacking::new(to_fix, cell, *arch)).collect();
    lacking_fewer.retain(|other| other.are_old == own.are_old);
    // One edit serves them all. It is made for the toolkit that lacks most.
    lacking_fewer.sort_by_key(|other| other.toolkit);
    if !own.are_old {
        lacking_fewer.reverse();
    }
    let lacking = lacking_fewer.pop().unwrap_or(own);
    build_files::near_then_everywhere(to_fix, |scripts| {
        let lists: Vec<_> = scripts.iter().map(|script| (script, lacking.mentions(script))).collect();
        let for_everyone = lacking.drop_for_everyone(&lists);
        if to_fix.drop_old_archs && lacking.are_old {
            return vec![for_everyone];
        }
        // The second is for a list that cannot get shorter, or whose kinds of code were misread.
        let mut replacing_all = lacking.filter(&lists, &lacking_fewer, true);
        replacing_all.key += " replacing all";
        replacing_all.safety.is_tried_after_doubt = true;
        let loss = "Older toolkits stop building for these archs too, since matrix cannot write a check of the toolkit into this file.";
        vec![lacking.filter(&lists, &lacking_fewer, false), replacing_all, for_everyone.for_review(loss)]
    })
}

/// The archs that a toolkit lacks: either those that are too old for it, or those that are too new.
struct Lacking<'a> {
    to_fix: &'a BreakToFix<'a>,
    toolkit: Toolkit,
    fingerprint: &'a Fingerprint,
    refused: Arch,
    are_old: bool,
    /// What the cells that build are built for. It is empty if none builds.
    built: BTreeSet<Arch>,
}

type Lists<'s> = [(&'s Script, Vec<Mention>)];

impl<'a> Lacking<'a> {
    fn new(to_fix: &'a BreakToFix, cell: &Cell, refused: Arch) -> Option<Self> {
        let fingerprint = &to_fix.results.toolchain_of(cell)?.fingerprint;
        let are_old = refused.number() < fingerprint.archs.last()?.number();
        let observed = to_fix.cells_of_target().filter_map(Cell::observed);
        let built = observed.flat_map(|observed| observed.archs.iter().copied()).collect();
        Some(Self { to_fix, toolkit: cell.toolkit, fingerprint, refused, are_old, built })
    }

    fn contains(&self, arch: Arch) -> bool {
        let is_old = self.fingerprint.archs.last().is_some_and(|newest| arch.number() < newest.number());
        !self.fingerprint.has_arch(arch) && is_old == self.are_old
    }

    /// The toolkit's arch that is nearest to one that it lacks.
    fn successor(&self, arch: Arch) -> Arch {
        let renamed = RENAMED.iter().find(|(old, _)| arch.number() == Some(*old)).map(|(_, new)| Arch::Sm(*new, None));
        let mut plain = self.fingerprint.archs.iter().copied().filter(|arch| !arch.has_suffix());
        let nearest = if self.are_old { plain.next() } else { plain.next_back() };
        renamed.filter(|new| self.fingerprint.has_arch(*new)).or(nearest).unwrap_or(arch)
    }

    fn mentions(&self, script: &Script) -> Vec<Mention> {
        let mut mentions = archs::mentions(script);
        // An older toolkit can still refuse an arch in a part that was kept from a newer one.
        let is_newest = self.to_fix.cells_of_target().all(|cell| cell.toolkit <= self.toolkit);
        if is_newest {
            let guarded = guard::parts_for_old_toolkits(script);
            mentions.retain(|mention| !guarded.iter().any(|span| span.contains(&mention.span.start)));
        }
        // A Makefile often has a variable for each arch, and uses only some. Those that no cell built stay as they are.
        if self.is_built(self.refused) {
            let is_unused = |arch: &Arch| self.contains(*arch) && !self.is_built(*arch);
            mentions.retain(|mention| !mention.code(script).first().is_some_and(is_unused));
        }
        mentions
    }

    fn is_built(&self, arch: Arch) -> bool {
        self.built.iter().any(|built| built.number() == arch.number())
    }

    /// All the code that the project asks for: as a cell built it or, if none did, as the build files name it.
    fn requested(&self, lists: &Lists) -> BTreeSet<Arch> {
        if self.is_built(self.refused) {
            return self.built.clone();
        }
        lists.iter().flat_map(|(script, own)| own.iter().flat_map(|mention| mention.code(script))).collect()
    }

    /// The lacking archs whose successors must take their place, since no other code runs on one of their GPUs.
    fn needed(&self, requested: &BTreeSet<Arch>) -> BTreeSet<Arch> {
        let (gone, mut staying): (Vec<Arch>, Vec<Arch>) = requested.iter().partition(|arch| self.contains(**arch));
        let (ptx, machine_code): (Vec<Arch>, Vec<Arch>) =
            gone.iter().partition(|arch| matches!(arch, Arch::Compute(..)));
        let mut needed = BTreeSet::new();
        for arch in machine_code.into_iter().rev().chain(ptx.into_iter().rev()) {
            let gpus = self.fingerprint.archs.iter().filter_map(|supported| supported.number());
            let leaves_gpu =
                gpus.filter(|gpu| arch.runs_on(*gpu)).any(|gpu| !staying.iter().any(|other| other.runs_on(gpu)));
            if leaves_gpu || RENAMED.iter().any(|(old, _)| arch.number() == Some(*old)) {
                needed.insert(arch);
                staying.push(match (arch, self.successor(arch)) {
                    (Arch::Compute(..), Arch::Sm(number, _)) => Arch::Compute(number, None),
                    (_, successor) => successor,
                });
            }
        }
        needed
    }

    /// With `replace_all`, each lacking arch gives way to its successor, needed or not.
    fn replacements(
        &self,
        script: &Script,
        mentions: &[Mention],
        lists: &Lists,
        replace_all: bool,
    ) -> Vec<Replacement> {
        let needed = self.needed(&self.requested(lists));
        let removal = Removal {
            is_gone: &|arch| self.contains(arch),
            is_needed: &|mention| replace_all || mention.code(script).iter().any(|arch| needed.contains(arch)),
            successor: &|arch| self.successor(arch),
        };
        removal.replacements(script, mentions)
    }

    fn gone(&self, lists: &Lists) -> BTreeSet<Arch> {
        let mut gone: BTreeSet<_> = self.requested(lists).into_iter().map(Arch::real).collect();
        gone.retain(|arch| self.contains(*arch));
        gone.insert(self.refused.real());
        gone
    }

    /// The archs that this toolkit builds for in place of those that it lacks.
    fn successors(&self, lists: &Lists) -> BTreeSet<Arch> {
        self.needed(&self.requested(lists)).into_iter().map(|arch| self.successor(arch)).collect()
    }

    /// The archs that the toolkits in `lacking_fewer` build for in place of their own gone ones, and that this one lacks.
    /// For `-arch=sm_37`, CUDA 12 builds for sm_50, which CUDA 13 lacks.
    fn lacking_successors(&self, lists: &Lists, lacking_fewer: &[Self]) -> BTreeSet<Arch> {
        lacking_fewer.iter().flat_map(|other| other.successors(lists)).filter(|arch| self.contains(*arch)).collect()
    }

    /// The test for the lacking arch that most toolkits have, so that none loses an arch that it could build for.
    fn feature(&self, lists: &Lists, lacking_fewer: &[Self]) -> Option<Feature> {
        let lacking = self.gone(lists).into_iter().chain(self.lacking_successors(lists, lacking_fewer));
        let numbers = lacking.filter_map(|arch| arch.number());
        let is_renamed = |number: &u32| RENAMED.iter().any(|(old, _)| old == number);
        let number =
            if self.are_old { numbers.max_by_key(|number| (!is_renamed(number), *number)) } else { numbers.min() }?;
        let toolkit = self.toolkit;
        let release = match self.are_old {
            // Only a major release takes an arch away.
            true => Toolkit::new(
                published::first_releases_for(number).last().map_or(12, |last| last.major + 1).min(toolkit.major),
                0,
            ),
            false => *published::first_releases_for(number).first()?,
        };
        Some(Feature {
            listing: "--list-gpu-arch",
            word: format!("compute_{number}"),
            release,
            was_added: !self.are_old,
        })
    }

    /// Filters the lists in place, by tests of the build's own nvcc. `lacking_fewer` are the other toolkits that lack some.
    fn filter(&self, lists: &Lists, lacking_fewer: &[Self], replace_all: bool) -> Proposal {
        let Some(feature) = self.feature(lists, lacking_fewer) else { return Proposal::default() };
        let mut sites = vec![];
        for (script, own) in lists {
            let mut steps: Vec<Step> = vec![];
            for (index, other) in lacking_fewer.iter().enumerate() {
                let is_new = |test: &Feature| {
                    test.word != feature.word && steps.iter().all(|(known, _)| known.word != test.word)
                };
                if let Some(test) = other.feature(lists, &lacking_fewer[..index]).filter(is_new) {
                    steps.push((test, other.replacements(script, own, lists, replace_all)));
                }
            }
            let comment = match (self.are_old, steps.is_empty()) {
                (true, true) => format!("CUDA {} and later cannot build for the oldest GPUs.", feature.release.major),
                (true, false) => "Newer toolkits cannot build for the oldest GPUs.".to_owned(),
                (false, true) => format!("The newest GPUs need CUDA {} or later.", feature.release),
                (false, false) => "Older toolkits cannot build for the newest GPUs.".to_owned(),
            };
            let name = if self.are_old { "OLDEST_CUDA_ARCHS" } else { "NEWEST_CUDA_ARCHS" };
            let variation = Variation { feature: &feature, steps: &steps, comment, name };
            sites.extend(variation.sites(script, self.replacements(script, own, lists, replace_all)));
        }
        let mut title = format!("Build for {} only with the toolkits that can.", listed(self.gone(lists)));
        let successors = self.successors(lists);
        if !self.lacking_successors(lists, lacking_fewer).is_empty() {
            title += &format!(" The others build for the nearest arch that they have, {WHY_A_SUCCESSOR}");
        } else if !successors.is_empty() {
            title += &format!(" The others build for {} instead, {WHY_A_SUCCESSOR}", listed(successors));
        }
        self.proposal(lists, title, ArchChange::InFailingCells, sites)
    }

    fn drop_for_everyone(&self, lists: &Lists) -> Proposal {
        let mut sites = vec![];
        for (script, own) in lists {
            let replacements = self.replacements(script, own, lists, false).into_iter();
            let tidy = |(span, new): Replacement| if new.is_empty() { script.removal_of(span) } else { (span, new) };
            sites.extend(script.sites_for(replacements.map(tidy).collect()));
        }
        let mut title = format!("Stop building for {}.", listed(self.gone(lists)));
        let successors = self.successors(lists);
        if !successors.is_empty() {
            title += &format!(" Build for {} instead, {WHY_A_SUCCESSOR}", listed(successors));
        }
        self.proposal(lists, title, ArchChange::InAllCells, sites)
    }

    fn proposal(&self, lists: &Lists, title: String, archs: ArchChange, sites: Vec<Site>) -> Proposal {
        let mut proposal =
            build_files::proposal(self.to_fix, title, MayChange { archs, ..MayChange::default() }, sites);
        proposal.note = self.lost_gpus(lists, archs);
        proposal
    }

    /// A sentence that names the GPUs which the project ran on, and which the toolkit does not support.
    fn lost_gpus(&self, lists: &Lists, archs: ArchChange) -> Option<String> {
        let requested = self.requested(lists);
        let is_lost =
            |gpu: &u32| self.contains(Arch::Sm(*gpu, None)) && requested.iter().any(|arch| arch.runs_on(*gpu));
        let lost = OLD_GPUS.iter().filter(|(_, capabilities)| capabilities.iter().any(is_lost));
        let generations = unique(lost.map(|(generation, _)| *generation));
        if generations.is_empty() {
            return None;
        }
        let builds = match archs {
            ArchChange::InAllCells => "The program".to_owned(),
            _ => format!("Built with CUDA {}, the program", self.toolkit),
        };
        Some(format!("{builds} no longer runs on {} GPUs.", listed(generations)))
    }
}

/// The generations that some release has dropped, and their compute capabilities.
const OLD_GPUS: [(&str, &[u32]); 5] = [
    ("Fermi", &[20, 21]),
    ("Kepler", &[30, 32, 35, 37]),
    ("Maxwell", &[50, 52, 53]),
    ("Pascal", &[60, 61, 62]),
    ("Volta", &[70, 72]),
];
