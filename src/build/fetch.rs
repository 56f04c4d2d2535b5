//! A project's `fetch` command. Compiles have no network under Docker, so dependencies are downloaded first, on this
//! host and with the user's own settings, into a copy of the project that every cell then starts from.

use super::Snapshot;
use crate::{
    engine::{Attempt, Input, Provision, Store, Trouble},
    files,
    spec::Target,
};
use std::{path::PathBuf, process::Stdio};

pub struct Fetched {
    pub inputs: Vec<Input>,
    _copy: tempfile::TempDir,
}

pub async fn run(
    command: &str,
    target: &Target,
    snapshot: &Snapshot,
    provision: &Provision,
    store: &Store,
) -> Attempt<Fetched> {
    let copy = store.scratch()?;
    snapshot.inputs.iter().try_for_each(|input| input.write_under(copy.path()))?;
    let own = std::env::var_os("PATH").unwrap_or_default();
    let path = provision.package_programs.iter().map(PathBuf::from).chain(std::env::split_paths(&own));
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-ec", command]).current_dir(copy.path().join(snapshot.workdir()));
    shell.env("PATH", std::env::join_paths(path).map_err(std::io::Error::other)?);
    let output = tokio::time::timeout(target.timeout, shell.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let output = output.map_err(|_| Trouble::Failed("No verdict: the `fetch` command timed out.".into()))??;
    if !output.status.success() {
        let errors = provision.scrub(&String::from_utf8_lossy(&output.stderr), &copy.path().to_string_lossy());
        let lines = Vec::from_iter(errors.lines().map(str::trim).filter(|line| !line.is_empty()));
        let last = lines[lines.len().saturating_sub(6)..].join(" ");
        return Err(Trouble::Unavailable(format!("The `fetch` command ended with {}: {last}", output.status)));
    }
    let input = |entry: walkdir::DirEntry| {
        let name = files::relative(entry.path(), copy.path());
        match std::fs::read_link(entry.path()) {
            Ok(to) => Input::Link(name, to),
            Err(_) if entry.file_type().is_dir() => Input::Folder(name),
            Err(_) => Input::File(name, entry.into_path()),
        }
    };
    let inputs = walkdir::WalkDir::new(copy.path()).min_depth(1).into_iter().flatten().map(input).collect();
    Ok(Fetched { inputs, _copy: copy })
}
