//! The build files take an arch apart in the wrong way, and give nvcc something like `compute_1` for `sm_100`.

use super::refused_arch;
use crate::{
    results::{Cause, CauseKind},
    rules::{case::Case, rule::Rule},
    toolchain::Arch,
};

pub struct MisreadArch;

impl Rule for MisreadArch {
    fn name(&self) -> &'static str {
        "misread-arch"
    }

    fn guess(&self, case: &Case) -> Option<Cause> {
        let written = case.subject_if(refused_arch::SYMPTOM)?;
        if written.parse::<Arch>().is_ok() {
            return None;
        }
        let (summary, fix) = match case.cell.arch.number() {
            Some(100..) => (
                format!("The build files make `{written}` of {}, and that is no arch.", case.cell.arch),
                "Correct how they take an arch apart: from sm_100 on, its major number has two digits.",
            ),
            _ => (
                format!("The build files give nvcc `{written}`, which is no arch of CUDA {}.", case.cell.toolkit),
                "Find where they work out that arch, and have them give one that `nvcc --list-gpu-arch` lists.",
            ),
        };
        Some(Cause::new(CauseKind::BuildScript, summary).fix(fix))
    }
}
