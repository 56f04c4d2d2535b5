//! What was read from a cell's built files. Names are demangled, with path hashes and version tags taken out.

use crate::toolchain::{Arch, Toolkit};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observed {
    /// The archs found in the built files.
    pub archs: BTreeSet<Arch>,
    /// The toolkits that the device code names as its maker.
    pub toolkits: BTreeSet<Toolkit>,
    /// The built files' size; for a batch, less the other archs' device code.
    pub binary_bytes: u64,
    pub device_code_bytes: u64,
    /// How the device code is stored, as in `cubin ABI 8` or `PTX zstd`.
    pub formats: BTreeSet<String>,
    /// Only an executable was built, so nothing else can link against its symbols.
    pub executable: bool,
    /// The user's own.
    pub symbols: BTreeMap<String, Linkage>,
    /// The user's own.
    pub kernels: BTreeMap<String, Kernel>,
    /// Code hashes of the kernels that were instantiated from each of the toolkit's libraries (CUB, Thrust).
    pub library_kernels: BTreeMap<String, BTreeSet<String>>,
    /// One hash over all device code.
    pub code_hash: String,
    /// The built files that could not be read whole, so that the above leaves something out.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unread: BTreeSet<String>,
}

open_enum! {
    /// How other code can reach a symbol. `undefined` is one that the target uses and does not define.
    Linkage {
        Global = "global", Weak = "weak", Hidden = "hidden", WeakHidden = "weak-hidden", Local = "local",
        Undefined = "undefined",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kernel {
    /// Of its machine code or, where there is none, of its normalised PTX.
    pub hash: String,
    /// Absent for PTX.
    pub resources: Option<Resources>,
    /// The cubin or PTX that holds it, relative to the folder of `results.json`.
    pub image: String,
}

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub registers: u32,
    pub spill_stores: u32,
    pub spill_loads: u32,
    pub stack: u32,
    pub shared: u32,
    pub parameters: u32,
}
