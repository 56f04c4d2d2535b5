//! Compiles and what was worked out from them, by keys that cover all that went in. Entries are written whole and
//! checked when read, so a damaged one is only a miss.

use crate::{engine::Store, files};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
    rc::Rc,
    time::SystemTime,
};
use tokio::sync::Mutex;

const DEFAULT_LIMIT_GB: f64 = 5.0;

pub struct Cache {
    store: Rc<Store>,
    /// Otherwise it serves only what this run put in.
    trusts_earlier_runs: bool,
    under_way: RefCell<HashMap<String, Rc<Mutex<()>>>>,
    /// How many compiles this run really ran, and the ids of those that it took from earlier runs.
    pub compiled: Cell<u32>,
    pub spared: RefCell<HashSet<String>>,
}

/// Also marks the file as lately used.
fn unpack(path: &Path) -> Option<Vec<u8>> {
    let file = std::fs::File::open(path).ok()?;
    let _ = file.set_modified(SystemTime::now());
    zstd::decode_all(file).ok()
}

/// A zstd frame carries a checksum of its content.
fn pack(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut packer = zstd::bulk::Compressor::new(1)?;
    packer.include_checksum(true)?;
    files::write_whole(path, &packer.compress(bytes)?)
}

/// Files by the hash of their content, with which each name starts.
#[derive(Clone)]
pub struct Blobs(PathBuf);

impl Blobs {
    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        unpack(&self.path(name)).filter(|bytes| name.starts_with(&files::hash(bytes)))
    }

    /// Gives the name, which ends in `ending`.
    pub fn put(&self, bytes: &[u8], ending: &str) -> io::Result<String> {
        let name = files::hash(bytes) + ending;
        pack(&self.path(&name), bytes).map(|()| name)
    }

    /// The file there is compressed.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}

impl Cache {
    pub fn new(store: Rc<Store>, trusts_earlier_runs: bool) -> Self {
        let (under_way, compiled, spared) = Default::default();
        Self { store, trusts_earlier_runs, under_way, compiled, spared }
    }

    /// Also tells whether an earlier run put it in.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<(T, bool)> {
        let (stored_key, run, value): (String, String, T) =
            serde_json::from_slice(&unpack(&self.store.path("builds", key))?).ok()?;
        let earlier = run != self.store.run;
        (stored_key == key && (self.trusts_earlier_runs || !earlier)).then_some((value, earlier))
    }

    /// What cannot be stored is still true, so this only says whether it was.
    pub fn put(&self, key: &str, value: &impl Serialize) -> bool {
        let entry = serde_json::to_vec(&(key, &self.store.run, value)).expect("plain data is JSON");
        pack(&self.store.path("builds", key), &entry).is_ok()
    }

    pub fn remove(&self, key: &str) {
        let _ = std::fs::remove_file(self.store.path("builds", key));
    }

    /// Held while working out `key`, so that others wait for the answer.
    pub fn turn(&self, key: &str) -> Rc<Mutex<()>> {
        self.under_way.borrow_mut().entry(key.to_owned()).or_default().clone()
    }

    pub fn blobs(&self) -> Blobs {
        Blobs(self.store.path("blobs", ""))
    }

    /// Removes the entries that were used longest ago, until the rest fit `$MATRIX_CACHE_LIMIT_GB`.
    pub fn trim(&self) {
        let limit =
            std::env::var("MATRIX_CACHE_LIMIT_GB").ok().and_then(|text| text.parse().ok()).unwrap_or(DEFAULT_LIMIT_GB);
        let paths = ["builds", "blobs", "answers"]
            .into_iter()
            .flat_map(|area| self.store.names(area).into_iter().map(move |name| self.store.path(area, &name)));
        let mut entries: Vec<_> = paths
            .filter_map(|path| path.metadata().ok().map(|file| (file.modified().ok(), file.len(), path)))
            .collect();
        entries.sort();
        let mut total: u64 = entries.iter().map(|(_, bytes, _)| bytes).sum();
        // Another run may be about to read the blobs that it has just written.
        let settled = |time: &Option<SystemTime>| {
            self.store.names("runs").len() < 2
                || time.and_then(|time| time.elapsed().ok()).is_some_and(|age| age.as_secs() > 86_400)
        };
        for (used, bytes, path) in entries {
            if total as f64 <= limit * 1e9 || !settled(&used) {
                break;
            }
            total -= bytes;
            let _ = std::fs::remove_file(path);
        }
    }
}
