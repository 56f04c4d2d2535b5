//! Which PyTorch goes with which toolkit. PyTorch refuses to build an extension with an nvcc of another major version.

use crate::toolchain::Toolkit;
use rattler_conda_types::{ParseStrictness, Version, VersionSpec};

/// For each major version of CUDA, the PyTorch releases whose wheels on PyPI are built for it.
const BUILT_FOR: [(u32, &str); 2] = [(12, ">=2.1,<2.11"), (13, ">=2.11")];

/// The characters that stand around the version in one bound of a range, as in `==2.4.*`.
const OPERATORS: [char; 7] = ['<', '>', '=', '!', '~', '.', '*'];

/// The version range of a pip requirement, if the requirement is for `torch`. An empty range allows every version.
pub fn allowed(requirement: &str) -> Option<String> {
    let without_marker = requirement.split(';').next()?;
    let normalized = without_marker.to_lowercase().replace([' ', '(', ')'], "");
    let after_name = normalized.strip_prefix("torch")?;
    let after_extras = after_name.strip_prefix('[').and_then(|extras| extras.split_once(']'));
    let range = after_extras.map_or(after_name, |(_, range)| range);
    // Anything else is the rest of another package's name, such as `torchvision`.
    let is_range = range.is_empty() || range.starts_with(['<', '>', '=', '!', '~']);
    is_range.then(|| range.to_owned())
}

/// The range of PyTorch releases that accept this toolkit.
pub fn built_for(toolkit: Toolkit) -> Option<&'static str> {
    BUILT_FOR.iter().find(|(major, _)| *major == toolkit.major).map(|(_, releases)| *releases)
}

/// Of the `versions` that accept this toolkit and are within `asked`, the nearest to those for the toolkits before it.
/// An upgrade then changes PyTorch as little as it can, and PyTorch's own breaks are not taken for the toolkit's.
/// `None` for the oldest toolkit, for which the newest release is the nearest, as pip chooses anyway.
pub fn nearest_to_older_toolkits(toolkit: Toolkit, versions: &[String], asked: &[String]) -> Option<Version> {
    let (oldest_major, _) = BUILT_FOR[0];
    let built_for = built_for(toolkit).filter(|_| toolkit.major > oldest_major)?;
    that_fit(versions, &[asked, &[built_for.to_owned()]].concat()).into_iter().min()
}

/// Whether one of `versions` is within all of `ranges`.
pub fn any_fits(versions: &[String], ranges: &[String]) -> bool {
    !that_fit(versions, ranges).is_empty()
}

/// A range that cannot be read is left to pip.
fn that_fit(versions: &[String], ranges: &[String]) -> Vec<Version> {
    let ranges: Vec<_> =
        ranges.iter().flat_map(|range| VersionSpec::from_str(range, ParseStrictness::Lenient)).collect();
    let versions = versions.iter().flat_map(|text| text.parse::<Version>());
    versions.filter(|version| ranges.iter().all(|range| range.matches(version))).collect()
}

/// Whether a release within `asked` could accept this toolkit. It is judged from the ranges alone, with no network.
pub fn may_accept(toolkit: Toolkit, asked: &[String]) -> bool {
    let Some(built_for) = built_for(toolkit) else { return false };
    let ranges = [asked, &[built_for.to_owned()]].concat();
    // If ranges overlap at all, they do so at one of their bounds or just after it.
    let bounds = ranges.iter().flat_map(|range| range.split(',')).map(|bound| bound.trim_matches(OPERATORS));
    let candidates: Vec<String> = bounds.flat_map(|bound| [bound.to_owned(), format!("{bound}.0.1")]).collect();
    any_fits(&candidates, &ranges)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_download_is_expected_for_a_toolkit_that_the_asked_releases_refuse() {
        let accepts = |range: &str| [12, 13, 14].map(|major| may_accept(Toolkit::new(major, 0), &[range.into()]));
        assert_eq!(accepts(""), [true, true, false]);
        assert_eq!(accepts(">=2.11"), [false, true, false]);
        assert_eq!(accepts(">2.9,<2.11"), [true, false, false]);
        assert_eq!(accepts("==2.4.*"), [true, false, false]);
    }

    #[test]
    fn an_upgrade_moves_pytorch_as_little_as_it_can() {
        let versions = ["2.16.0", "2.12.0", "2.11.0", "2.10.0", "2.9.1"].map(String::from);
        let chosen = |major, asked: &str| {
            nearest_to_older_toolkits(Toolkit::new(major, 0), &versions, &[asked.into()]).map(|found| found.to_string())
        };
        assert_eq!(chosen(12, ""), None);
        assert_eq!(chosen(13, "").as_deref(), Some("2.11.0"));
        assert_eq!(chosen(13, ">=2.12").as_deref(), Some("2.12.0"));
    }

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
