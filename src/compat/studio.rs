//! Visual Studio's releases.

use crate::toolchain::Toolkit;
use serde::Deserialize;

/// The product version of Visual Studio 2026, whose updates no longer fix the compiler's version.
pub(super) const VS_2026: (u32, u32) = (18, 2026);

/// One value of `_MSC_VER`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Studio {
    pub msvc: u32,
    pub year: Option<u32>,
    /// The first and the last product version that came with it.
    pub versions: Option<[(u32, u32); 2]>,
    /// The oldest toolkit that its standard library accepts.
    pub stl: Option<Toolkit>,
    /// The library's source is not tagged for this release, and may refuse toolkits below this one too.
    pub stl_unsure_below: Option<Toolkit>,
}

impl Studio {
    /// `2022 17.10`, `2019 16.8-16.9`, `2015`, or `2026 (14.50)`.
    pub fn name(&self) -> String {
        match (self.year, self.versions) {
            (None, _) => format!("with _MSC_VER {}", self.msvc),
            (Some(year), None) => format!("{year} ({})", self.toolset_version()),
            (Some(year @ ..2017), _) => year.to_string(),
            (Some(year), Some([(major, first), (_, last)])) if first == last => format!("{year} {major}.{first}"),
            (Some(year), Some([(major, first), (_, last)])) => format!("{year} {major}.{first}-{major}.{last}"),
        }
    }

    fn toolset_version(&self) -> String {
        format!("14.{:02}", self.msvc % 100)
    }

    /// `v143 14.40`.
    pub fn toolset(&self) -> String {
        match self.msvc {
            ..1900 => format!("v{}", (self.msvc / 100 - 6) * 10),
            1940..1950 => format!("v143 {}", self.toolset_version()),
            _ => format!("v14{} {}", self.msvc % 100 / 10, self.toolset_version()),
        }
    }
}
