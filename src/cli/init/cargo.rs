//! A Rust crate or workspace whose build script compiles CUDA.

use super::{
    draft::Draft,
    needs,
    survey::{Folder, is_cuda_switch, speaks_of_cuda},
};

pub fn draft(folder: &Folder) -> Option<Draft> {
    let manifest: toml::Table = folder.own("Cargo.toml")?.parse().ok()?;
    let scripts = folder.build_text(|name| name == "build.rs");
    if !speaks_of_cuda(&scripts) {
        return None;
    }
    let mut build = "cargo build --offline --keep-going --config .cargo/matrix.toml".to_owned();
    let features = manifest.get("features").and_then(toml::Value::as_table).into_iter().flat_map(toml::Table::keys);
    build.extend(features.filter(|name| is_cuda_switch(name)).map(|name| format!(" --features {name}")));
    let vendor = "mkdir -p .cargo && cargo vendor --respect-source-config matrix-vendor >.cargo/matrix.toml";
    let tools = [("bindgen::", ["libclang", "clang"]), ("cmake::", ["cmake", "make"])];
    let draft = needs::of(folder, &scripts).conda(["rust"]);
    let draft = draft.conda(tools.into_iter().filter(|(sign, _)| scripts.contains(sign)).flat_map(|(_, names)| names));
    Some(draft.key("fetch", folder.inside(vendor)).key("command", folder.inside(&build)))
}
