//! NVIDIA's optional libraries, and other libraries that CUDA projects often use.

use serde::Deserialize;
use std::{collections::BTreeMap, sync::LazyLock};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Library {
    pub link: Vec<String>,
    pub conda: Option<String>,
    pub wheel: Option<String>,
    pub needs: Vec<String>,
    pub megabytes: Option<u64>,
    /// Released apart from the toolkit, so that no image is sure to have it.
    pub apart: bool,
    pub roots: Vec<String>,
    headers: Vec<String>,
    files: Vec<String>,
}

pub static ALL: LazyLock<BTreeMap<String, Library>> =
    LazyLock::new(|| toml::from_str(include_str!("libraries.toml")).expect("embedded data parses"));

/// The library that holds this header.
pub fn with_header(header: &str) -> Option<&'static str> {
    let holds = |library: &Library| library.headers.iter().any(|start| header.starts_with(start));
    ALL.iter().find(|(_, library)| holds(library)).map(|(name, _)| name.as_str())
}

/// The library that `-l<file>` asks for.
pub fn with_file(file: &str) -> Option<&'static str> {
    let holds = |library: &Library| {
        library.link.iter().any(|name| name == file) || library.files.iter().any(|start| file.starts_with(start))
    };
    ALL.iter().find(|(_, library)| holds(library)).map(|(name, _)| name.as_str())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThirdParty {
    headers: Vec<String>,
    names: Vec<String>,
}

/// By conda-forge's name.
static THIRD_PARTY: LazyLock<BTreeMap<String, ThirdParty>> =
    LazyLock::new(|| toml::from_str(include_str!("third-party.toml")).expect("embedded data parses"));

/// conda-forge's package of the library, not NVIDIA's, that holds this header.
pub fn package_with_header(header: &str) -> Option<&'static str> {
    let holds = |library: &ThirdParty| library.headers.iter().any(|start| header.starts_with(start));
    THIRD_PARTY.iter().find(|(_, library)| holds(library)).map(|(name, _)| name.as_str())
}

/// The same for the name by which CMake, Meson, pkg-config or the linker asks for it.
pub fn package_named(name: &str) -> Option<&'static str> {
    let has = |library: &ThirdParty| library.names.iter().any(|known| known.eq_ignore_ascii_case(name));
    THIRD_PARTY.iter().find(|(_, library)| has(library)).map(|(name, _)| name.as_str())
}
