//! The toolkit's optional libraries.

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
