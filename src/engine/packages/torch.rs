//! Which PyTorch goes with which toolkit. It refuses to build an extension with an nvcc of another major version.

use crate::toolchain::Toolkit;
use rattler_conda_types::{ParseStrictness, Version, VersionSpec};

/// By CUDA's major version: the releases whose wheels on PyPI are built for it.
const BUILT_FOR: [(u32, &str); 2] = [(12, ">=2.1,<2.11"), (13, ">=2.11")];

/// The versions that a requirement allows, if it is one of PyTorch itself.
pub fn allowed(requirement: &str) -> Option<String> {
    let plain = requirement.split(';').next()?.to_lowercase().replace([' ', '(', ')'], "");
    let rest = plain.strip_prefix("torch")?;
    let rest = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(rest, |(_, rest)| rest);
    (rest.is_empty() || rest.starts_with(['<', '>', '=', '!', '~'])).then(|| rest.to_owned())
}

pub fn built_for(toolkit: Toolkit) -> Option<&'static str> {
    BUILT_FOR.iter().find(|(major, _)| *major == toolkit.major).map(|(_, releases)| *releases)
}

/// Whether one of `versions` is within all of `ranges`. A range that cannot be read is left to pip.
pub fn any_fits(versions: &[String], ranges: &[String]) -> bool {
    let ranges = Vec::from_iter(ranges.iter().flat_map(|range| VersionSpec::from_str(range, ParseStrictness::Lenient)));
    versions.iter().flat_map(|text| text.parse::<Version>()).any(|it| ranges.iter().all(|range| range.matches(&it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pinned_torch_goes_with_one_major_version() {
        let versions = ["2.0.1", "2.4.0", "2.4.1", "2.10.0", "2.11.0"].map(String::from);
        let fits = |requirement: &str| {
            [12, 13].map(|major| {
                any_fits(&versions, &[allowed(requirement).unwrap(), built_for(Toolkit::new(major, 0)).unwrap().into()])
            })
        };
        assert_eq!(fits("torch"), [true, true]);
        assert_eq!(fits("Torch == 2.4.*"), [true, false]);
        assert_eq!(fits("torch[opt-einsum]>=2.11; os_name == 'posix'"), [false, true]);
        assert_eq!(fits("torch<2.1"), [false, false]);
        assert_eq!(allowed("torchvision>=0.1"), None);
    }
}
