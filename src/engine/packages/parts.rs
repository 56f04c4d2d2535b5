//! Resolves, pins and installs the parts that a toolchain is made of: a toolkit, a compiler, a library.
//!
//! Each part is installed once, in a prefix of its own. In one shared prefix, conda's run constraints would refuse
//! pairs that nvcc accepts, and every pair of a toolkit and a compiler would need its own installation.

use super::{conda::Conda, debian, wheels::Wheels};
use crate::{
    engine::{
        InfraError, InfraResult, Keep, Once, Store,
        forecast::{Download, Item},
        notice::Notify,
        retry,
    },
    files,
    results::{Pin, PinSource},
    spec::lock::Lock,
};
use std::{path::PathBuf, rc::Rc};

/// Bytes on disk per downloaded byte. Most of a library is device code, which is compressed already.
const TOOL_GROWTH: u64 = 4;
const LIBRARY_GROWTH: u64 = 2;

/// How long a list of versions, or the answer that a package is unavailable, is remembered.
const KEEP_LISTING: Keep = Keep::Hours(6);
/// How long the packages that a solver has chosen are remembered.
const KEEP_SOLUTION: Keep = Keep::Hours(7 * 24);
/// How many digits of a hash make the name of a prefix.
const PREFIX_NAME_LENGTH: usize = 16;

/// An installed part: its folder, and the exact packages in it.
#[derive(Clone, Debug)]
pub struct Part {
    pub prefix: PathBuf,
    pub pins: Vec<Pin>,
}

impl Part {
    pub fn origin(&self) -> &'static str {
        if self.pins.iter().any(|pin| pin.source == PinSource::Wheel) { "NVIDIA wheels" } else { "conda-forge" }
    }
}

/// Provides parts, and installs each at most once in a run.
pub struct Parts {
    pub(super) store: Rc<Store>,
    lock: Rc<Lock>,
    pub(super) notify: Notify,
    conda: Conda,
    pub(super) wheels: Wheels,
    listings: Once<String, InfraResult<Vec<String>>>,
    pub(super) installed: Once<String, InfraResult<Part>>,
}

impl Parts {
    pub fn new(store: Rc<Store>, lock: Rc<Lock>, channel: Option<String>, notify: Notify) -> Self {
        let conda = Conda::new(&store, channel);
        let wheels = Wheels::new(store.clone());
        Self { store, lock, notify, conda, wheels, listings: Once::default(), installed: Once::default() }
    }

    /// While the lock file is being updated, no remembered answer is used.
    fn keep_unless_updating(&self, keep: Keep) -> Keep {
        if self.lock.updating() { Keep::Never } else { keep }
    }

    /// A package's versions. They are asked again after a few hours, so that a nightly run sees a new release.
    pub(super) async fn versions(&self, source: PinSource, name: &str) -> InfraResult<Vec<String>> {
        let question = format!("versions of {name} in {source} {}", self.conda.channel);
        let ask = retry(|| async {
            if source == PinSource::Conda { self.conda.versions(name).await } else { self.wheels.versions(name).await }
        });
        let ask = self.store.remember(&question, self.keep_unless_updating(KEEP_LISTING), ask);
        self.listings.get(question.clone(), ask).await
    }

    /// The versions of a Python package that are available to the Python of `wheels`.
    pub(super) async fn versions_for(&self, wheels: &Wheels, name: &str) -> InfraResult<Vec<String>> {
        let question = format!("versions of {name} for {}", wheels.python.display());
        let keep = self.keep_unless_updating(KEEP_LISTING);
        let ask = self.store.remember(&question, keep, retry(|| wheels.versions(name)));
        self.listings.get(question.clone(), ask).await
    }

    /// Installs conda-forge's packages for `specs`, as a part that no lock file pins.
    pub async fn unpinned(&self, part: String, specs: &str) -> InfraResult<Part> {
        let install = async { self.install(&part, self.pin_conda(specs).await?, None, &self.wheels).await };
        self.installed.get(part.clone(), Box::pin(install)).await
    }

    /// The download that a part still needs. It needs none if the packages that the lock pins for it are installed,
    /// or, where the lock does not name it, the packages that it last resolved to.
    pub(super) fn missing(&self, item: Item, name: String, moved_to: Option<&str>, megabytes: u64) -> Option<Download> {
        let prefix = match self.lock.part(&name) {
            Ok(Some([])) | Err(_) => return None,
            Ok(Some(pins)) => prefix_name(pins, moved_to),
            Ok(None) => std::fs::read_to_string(self.last_prefix_file(&name, moved_to)).unwrap_or_default(),
        };
        if self.store.is_complete("toolchains", &prefix) {
            return None;
        }
        let bytes = megabytes * 1_000_000;
        let growth = if item == Item::Library { LIBRARY_GROWTH } else { TOOL_GROWTH };
        Some(Download { item, name, bytes, disk_bytes: bytes * growth })
    }

    /// The file that records the name of the prefix in which `part` was last installed.
    fn last_prefix_file(&self, part: &str, moved_to: Option<&str>) -> PathBuf {
        self.store.path("downloads", "parts").join(files::hash_json(&(part, moved_to)))
    }

    /// Chooses conda-forge's packages for `specs`, which are separated by spaces.
    pub(super) async fn pin_conda(&self, specs: &str) -> InfraResult<Vec<Pin>> {
        let question = format!("{} {specs}", self.conda.channel);
        self.remember_pins(&question, KEEP_SOLUTION, retry(|| self.conda.solve(specs))).await
    }

    /// Resolving wheels means downloading them, and the requirements name one release, so the answer is kept for good.
    pub(super) async fn pin_wheels(&self, requirements: &[String]) -> InfraResult<Vec<Pin>> {
        self.remember_pins(&requirements.join(" "), Keep::Always, retry(|| self.wheels.resolve(requirements))).await
    }

    /// Debian replaces its packages often, so what `resolve` chooses for `part` is not kept for long.
    pub(super) async fn pin_from_debian(
        &self,
        part: &str,
        resolve: impl Future<Output = InfraResult<Vec<Pin>>>,
    ) -> InfraResult<Vec<Pin>> {
        self.remember_pins(part, KEEP_LISTING, resolve).await
    }

    /// Caches the answer of `ask`. "Unavailable" is cached too, for some hours, so that a warm run needs no network.
    async fn remember_pins(
        &self,
        question: &str,
        keep: Keep,
        ask: impl Future<Output = InfraResult<Vec<Pin>>>,
    ) -> InfraResult<Vec<Pin>> {
        let pins_or_reason = async {
            match self.store.remember(&format!("pins {question}"), self.keep_unless_updating(keep), ask).await {
                Err(InfraError::Unavailable(why)) => Ok(Err(why)),
                other => other.map(Ok),
            }
        };
        let keep_outcome = self.keep_unless_updating(KEEP_LISTING);
        let outcome = self.store.remember(&format!("outcome {question}"), keep_outcome, pins_or_reason).await?;
        outcome.map_err(InfraError::Unavailable)
    }

    /// Installs the packages that the lock pins for `part`. If the lock does not name it, `resolve` chooses them.
    pub(super) async fn obtain(
        &self,
        part: String,
        moved_to: Option<&str>,
        resolve: impl Future<Output = InfraResult<Vec<Pin>>>,
    ) -> InfraResult<Part> {
        self.obtain_with(&self.wheels, part, moved_to, resolve).await
    }

    /// Chooses wheels for the Python of `wheels`, which `python` names.
    pub(super) async fn pin_python_packages(
        &self,
        wheels: &Wheels,
        python: &str,
        requirements: &[String],
    ) -> InfraResult<Vec<Pin>> {
        let question = format!("{} for {python}", requirements.join(" "));
        self.remember_pins(&question, KEEP_SOLUTION, retry(|| wheels.resolve(requirements))).await
    }

    /// Installs wheels for the platform of `wheels`.
    pub(super) async fn obtain_for(&self, wheels: &Wheels, part: String, requirements: &[String]) -> InfraResult<Part> {
        let resolve = self.remember_pins(&part, KEEP_SOLUTION, retry(|| wheels.resolve(requirements)));
        self.obtain_with(wheels, part.clone(), None, resolve).await
    }

    pub(super) async fn obtain_with(
        &self,
        wheels: &Wheels,
        part: String,
        moved_to: Option<&str>,
        resolve: impl Future<Output = InfraResult<Vec<Pin>>>,
    ) -> InfraResult<Part> {
        let work = async {
            let pins = match self.lock.part(&part)? {
                Some([]) => Err(InfraError::Unavailable("it was not available when the lock file was written".into())),
                Some(pins) => Ok(pins.to_vec()),
                None => resolve.await,
            };
            let pins = match pins {
                Err(InfraError::Unavailable(why)) => {
                    self.lock.record_part(&part, &[]);
                    return Err(InfraError::Unavailable(format!("{part} could not be installed: {why}")));
                }
                other => other?,
            };
            self.lock.record_part(&part, &pins);
            self.install(&part, pins, moved_to, wheels).await
        };
        self.installed.get(format!("{part} {moved_to:?}"), Box::pin(work)).await
    }

    pub(super) async fn install(
        &self,
        part: &str,
        pins: Vec<Pin>,
        moved_to: Option<&str>,
        wheels: &Wheels,
    ) -> InfraResult<Part> {
        if pins.is_empty() {
            return Err(InfraError::Unavailable(format!("{part} stands for no package")));
        }
        let fill = async |prefix: &std::path::Path| {
            self.notify.note(format!("installing {part}"));
            match pins[0].source {
                PinSource::Wheel => retry(|| wheels.install(&pins, prefix)).await,
                PinSource::Debian => retry(|| debian::install(&self.store, &pins, prefix)).await,
                _ => retry(|| self.conda.install(&pins, prefix, moved_to)).await,
            }
        };
        let name = prefix_name(&pins, moved_to);
        let last_prefix_file = self.last_prefix_file(part, moved_to);
        let prefix = self.store.installed(&name, &self.notify, fill).await?;
        if std::fs::read_to_string(&last_prefix_file).ok().as_ref() != Some(&name) {
            files::write_whole(&last_prefix_file, name.as_bytes())?;
        }
        Ok(Part { prefix, pins })
    }
}

fn prefix_name(pins: &[Pin], moved_to: Option<&str>) -> String {
    files::hash_json(&(pins, moved_to))[..PREFIX_NAME_LENGTH].to_owned()
}
