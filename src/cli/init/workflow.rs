//! The workflow that guards pull requests.

use crate::files;
use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};

/// Where the workflow for the matrix file in `dir` goes, and its text.
pub fn prepare(dir: &Path) -> Result<(PathBuf, String)> {
    let dir = fs_err::canonicalize(dir)?;
    let repository = git2::Repository::discover(&dir).ok();
    let top = repository.as_ref().and_then(git2::Repository::workdir).map_or(Ok(dir.clone()), fs_err::canonicalize)?;
    let path = top.join(".github/workflows/cuda-matrix.yml");
    if path.exists() {
        bail!("{} exists already, and was left as it is", path.display());
    }
    let remote = repository.as_ref().and_then(|repository| {
        let head = repository.find_reference("refs/remotes/origin/HEAD").ok()?.resolve().ok()?;
        Some(String::from_utf8_lossy(head.shorthand_bytes()).strip_prefix("origin/")?.to_owned())
    });
    let file = files::relative(&dir.join("matrix.toml"), &top);
    let file = file.to_str().filter(|name| !name.contains("${{")).context("a workflow cannot name this folder")?;
    let branches = remote.map_or(vec!["main".to_owned(), "master".to_owned()], |name| vec![name]);
    // JSON's strings and lists are YAML's too.
    let text = include_str!("workflow.yml")
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@BRANCHES@", &serde_json::to_string(&branches)?)
        .replace("@FILE@", &serde_json::to_string(file)?);
    Ok((path, text))
}
