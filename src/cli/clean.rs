//! `matrix clean`

use super::{doctor, print};
use crate::{engine::Store, files};
use anyhow::{Result, bail};
use indicatif::DecimalBytes;
use std::rc::Rc;

/// What the user calls each part of the cache, and its folders.
const AREAS: [(&str, &[&str]); 2] =
    [("builds", &["builds", "blobs"]), ("toolchains", &["toolchains", "downloads", "answers", "shipped"])];

#[derive(clap::Args)]
pub struct Args {
    /// Show the sizes and remove nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Only the cached builds
    #[arg(long)]
    builds: bool,
    /// Only the toolchains and their downloads
    #[arg(long)]
    toolchains: bool,
    /// Only the Docker images that matrix built; base images are never removed
    #[arg(long)]
    images: bool,
}

pub async fn run(args: Args) -> Result<u8> {
    let store = Rc::new(Store::open()?);
    let _no_new_run = store.gate()?;
    if !args.dry_run && store.names("runs").len() > 1 {
        bail!("another matrix run is using {}; clean when it has ended", store.root().display());
    }
    let all = !(args.builds || args.toolchains || args.images);
    let mut lines = vec![format!("cache: {}", store.root().display())];
    let mut show = |what: &str, bytes, remove: bool| {
        lines.push(format!("{:>10}  {what}{}", DecimalBytes(bytes).to_string(), if remove { ": removed" } else { "" }))
    };
    for ((name, folders), chosen) in AREAS.into_iter().zip([args.builds, args.toolchains]) {
        let paths: Vec<_> = folders.iter().map(|folder| store.path(folder, "")).filter(|path| path.exists()).collect();
        let (bytes, remove) = (files::size(&paths), (all || chosen) && !args.dry_run);
        for path in paths.iter().filter(|_| remove) {
            if name == "builds" {
                files::remove_tree(path)?;
                continue;
            }
            // Moved away first: a toolchain that was half removed would still look complete.
            let doomed = store.scratch()?;
            fs_err::rename(path, doomed.path().join("doomed"))?;
            doomed.close()?;
        }
        show(name, bytes, remove);
    }
    if let Ok(docker) = doctor::docker(&store).await {
        for (tag, bytes) in docker.own_images().await? {
            let remove = (all || args.images) && !args.dry_run;
            if remove {
                docker.remove_image(&tag).await?;
            }
            show(&format!("image {tag}"), bytes, remove);
        }
    }
    print(&lines.join("\n"))
}
