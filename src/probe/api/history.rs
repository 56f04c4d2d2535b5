//! In which release each name came, changed or went. `.github/scripts/api-history` writes it from the indexes of all
//! releases, so that a run need not download the ones between its own. Later releases need no entry.

use crate::toolchain::Toolkit;
use std::{collections::HashMap, sync::LazyLock};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Added,
    Changed,
    /// With the successor that its last header named.
    Removed(Option<&'static str>),
}

/// A line is a release, or a sign, a name and any successor.
static STEPS: LazyLock<HashMap<&str, Vec<(Toolkit, Step)>>> = LazyLock::new(|| {
    let (mut steps, mut release) = (HashMap::<_, Vec<_>>::new(), Toolkit::new(0, 0));
    for line in include_str!("history.txt").lines().filter(|line| !line.starts_with('#')) {
        let (sign, rest) = line.split_at(1);
        let (name, successor) = rest.split_once(' ').map_or((rest, None), |(name, successor)| (name, Some(successor)));
        let step = match sign {
            "+" => Step::Added,
            "~" => Step::Changed,
            "-" => Step::Removed(successor),
            _ => {
                release = line.parse().expect("embedded data parses");
                continue;
            }
        };
        steps.entry(name).or_default().push((release, step));
    }
    steps
});

/// Oldest first.
pub fn of(name: &str) -> &'static [(Toolkit, Step)] {
    STEPS.get(name).map_or(&[], Vec::as_slice)
}
