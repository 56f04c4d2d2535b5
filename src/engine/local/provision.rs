//! Provides a toolchain on this host, from what the user installed or from packages in the cache.

use super::{Local, SYSTEM_PATH, installed, view};
use crate::{
    engine::{
        InfraError, InfraResult, Need, Provision, images,
        packages::{self, Part, Retargeted, c_driver},
    },
    files,
    results::PinSource,
    toolchain::{Compiler, Toolkit},
};
use futures::future::join_all;
use std::{collections::BTreeSet, path::Path};

/// Every stock toolkit has these, and code uses their headers or stubs without linking a library.
pub const USUAL_LIBRARIES: [&str; 2] = ["curand", "cuda"];
/// Besides white space, the characters that nvcc cannot bear in a path.
const SHELL_CHARACTERS: &str = "'\"`\\$&;:,()<>|*?#";

/// A toolkit that is ready for use. The fields mean what those of [`Provision`] do.
struct LocalToolkit {
    identity: String,
    origin: String,
    cuda_home: String,
    aliases: Vec<(String, String)>,
    libraries: Option<BTreeSet<String>>,
    /// The packages that it is made of. A toolkit that the user installed has none.
    parts: Vec<Part>,
}

/// A host compiler that is ready for use. The fields mean what those of [`Provision`] do.
#[derive(Default)]
struct LocalCompiler {
    identity: String,
    origin: String,
    cc: String,
    cxx: String,
    aliases: Vec<(String, String)>,
    library_dirs: Vec<String>,
    /// The folders of its programs, for `PATH`.
    tools_folders: Vec<String>,
    /// For a cross compiler: the folder of the toolkit's libraries for its platform.
    toolkit_libraries: Option<String>,
    /// The packages that it is made of. A compiler that the user installed has none.
    parts: Vec<Part>,
}

impl LocalCompiler {
    /// The same compiler, run through the scripts of `retargeted`.
    fn through(self, retargeted: Retargeted) -> Self {
        let Retargeted { drivers: [cc, cxx], tools_folder, parts, aliases, library_dirs, toolkit_libraries } =
            retargeted;
        Self {
            identity: format!("{} {tools_folder}", self.identity),
            origin: self.origin,
            cc,
            cxx,
            aliases: [self.aliases, aliases].concat(),
            library_dirs: if toolkit_libraries.is_some() { library_dirs } else { self.library_dirs },
            tools_folders: [vec![tools_folder], self.tools_folders].concat(),
            toolkit_libraries,
            parts: [self.parts, parts].concat(),
        }
    }
}

impl Local {
    pub(super) async fn provision(&self, need: &Need) -> InfraResult<Provision> {
        self.check_cache_path()?;
        if let Some(distro) = &need.distro {
            return Err(InfraError::Unavailable(format!(
                "the local engine has no distros; {distro} needs --engine docker"
            )));
        }
        let (toolkit, compiler) = futures::join!(self.toolkit(need), Box::pin(self.compiler(need)));
        let mut toolkit = toolkit?;
        let compiler = compiler?;
        if let Some(libraries) = &compiler.toolkit_libraries {
            let view =
                view::for_arm(&self.store, Path::new(&toolkit.cuda_home), libraries, &toolkit.identity, &self.notify)
                    .await?;
            let native_home = std::mem::replace(&mut toolkit.cuda_home, path_text(&view));
            toolkit.aliases.push((native_home, "$CUDA_HOME".into()));
        }
        let cuda_home = toolkit.cuda_home;
        let mut provision = Provision {
            cuda_home: cuda_home.clone(),
            aliases: [toolkit.aliases, compiler.aliases, vec![(cuda_home.clone(), "$CUDA_HOME".into())]].concat(),
            library_dirs: [vec![format!("{cuda_home}/lib64")], compiler.library_dirs].concat(),
            libraries: toolkit.libraries,
            ..Provision::default()
        };
        // As in NVIDIA's images, the stubs are there for the linker and never for the loader.
        provision.env.insert("LIBRARY_PATH".into(), format!("{cuda_home}/lib64/stubs"));
        let extras = self.parts.extras(need, &need.packages).await?;
        extras.add_to(&mut provision);

        let mut path = [vec![format!("{cuda_home}/bin")], compiler.tools_folders].concat();
        path.extend_from_slice(&provision.package_programs);
        provision.env.insert("PATH".into(), format!("{}:{SYSTEM_PATH}", path.join(":")));

        provision.has_own_c_library = !compiler.parts.is_empty();
        let parts = toolkit.parts.into_iter().chain(compiler.parts).chain(extras.parts);
        let pins: BTreeSet<_> = parts.flat_map(|part| part.pins).collect();
        Ok(Provision {
            identity: files::hash_json(&(toolkit.identity, compiler.identity, &provision.env)),
            runtime_image: images::likely_base(&self.settings, need.toolkit),
            cc: compiler.cc,
            cxx: compiler.cxx,
            toolkit_origin: toolkit.origin,
            compiler_origin: compiler.origin,
            pins: pins.into_iter().collect(),
            ..provision
        }
        .for_need(need))
    }

    /// Refuses a cache folder with an odd name: nvcc hands its own path and those of its temporary files to a shell
    /// without quoting them.
    fn check_cache_path(&self) -> InfraResult<()> {
        let paths = path_text(self.store.root()) + &path_text(&self.store.path("work", ""));
        match paths.chars().find(|c| c.is_whitespace() || SHELL_CHARACTERS.contains(*c)) {
            None => Ok(()),
            Some(odd) => Err(InfraError::Failed(format!(
                "nvcc cannot run in the cache folder, as its path has {odd:?} in it; set MATRIX_CACHE_DIR to a plainer one"
            ))),
        }
    }

    async fn toolkit(&self, need: &Need) -> InfraResult<LocalToolkit> {
        match self.settings.toolkits.get(&need.toolkit) {
            Some(root) => self.installed_toolkit(root).await,
            None => self.packaged_toolkit(need).await,
        }
    }

    async fn installed_toolkit(&self, root: &Path) -> InfraResult<LocalToolkit> {
        let identity = installed::toolkit_identity(root)?;
        let cuda_home = if view::is_stock(root) {
            root.to_owned()
        } else {
            view::toolkit(&self.store, &[root.to_owned()], &identity, &self.notify).await?
        };
        Ok(LocalToolkit {
            identity,
            origin: "installed".into(),
            cuda_home: path_text(&cuda_home),
            aliases: vec![(path_text(root), "$CUDA_HOME".into())],
            libraries: None,
            parts: vec![],
        })
    }

    async fn packaged_toolkit(&self, need: &Need) -> InfraResult<LocalToolkit> {
        let core = self.parts.toolkit(need.toolkit).await?;
        let (library_parts, libraries) =
            self.libraries(need.toolkit, &core, need.libraries_with_dependencies()).await?;
        let mut parts = vec![core];
        parts.extend(library_parts);
        let roots: Vec<_> = parts.iter().map(|part| part.prefix.clone()).collect();
        let cuda_home = path_text(&view::toolkit(&self.store, &roots, "", &self.notify).await?);
        Ok(LocalToolkit {
            identity: cuda_home.clone(),
            origin: parts[0].origin().into(),
            cuda_home,
            aliases: roots.iter().map(|root| (path_text(&view::content_root(root)), "$CUDA_HOME".into())).collect(),
            libraries: Some(libraries),
            parts,
        })
    }

    /// Installs the `required` libraries, and also the usual ones and the disassembler where they can be had.
    /// Gives their parts, and the names of all that the toolkit then has.
    async fn libraries(
        &self,
        toolkit: Toolkit,
        core: &Part,
        required: BTreeSet<String>,
    ) -> InfraResult<(Vec<Part>, BTreeSet<String>)> {
        let mut names: Vec<String> = required.iter().cloned().collect();
        names.extend(USUAL_LIBRARIES.map(String::from));
        names.push(packages::DISASSEMBLER.into());
        let outcomes = join_all(names.iter().map(|name| self.parts.library(toolkit, core, name))).await;

        let mut parts = vec![];
        let mut present = BTreeSet::new();
        for (name, outcome) in names.into_iter().zip(outcomes) {
            let part = match outcome {
                Ok(part) => part,
                Err(InfraError::Unavailable(_)) if !required.contains(&name) => continue,
                Err(infra_error) => return Err(infra_error),
            };
            if let Some(part) = part {
                // NVML's wheel has no stub library to link against.
                let needs_stub = name == "nvml" && part.pins[0].source == PinSource::Wheel;
                parts.push(part);
                if needs_stub {
                    parts.push(self.parts.nvml_stub(toolkit).await?);
                }
            }
            present.insert(name);
        }
        Ok((parts, present))
    }

    /// The compiler that builds for the platform of `need`, and against its glibc.
    async fn compiler(&self, need: &Need) -> InfraResult<LocalCompiler> {
        let native = match need.is_cross_gcc() {
            true => LocalCompiler { origin: "conda-forge".into(), ..LocalCompiler::default() },
            false => self.native_compiler(need.compiler).await?,
        };
        let drivers = (!need.is_cross_gcc()).then(|| [native.cc.clone(), native.cxx.clone()]);
        Ok(match self.parts.retarget(need, drivers, need.glibc).await? {
            Some(retargeted) => native.through(retargeted),
            None => native,
        })
    }

    async fn native_compiler(&self, compiler: Compiler) -> InfraResult<LocalCompiler> {
        match self.settings.compilers.get(&compiler) {
            Some(cxx) => installed_compiler(cxx).await,
            None => self.packaged_compiler(compiler).await,
        }
    }

    async fn packaged_compiler(&self, compiler: Compiler) -> InfraResult<LocalCompiler> {
        let part = self.parts.compiler(compiler, None).await?;
        let prefix = path_text(&part.prefix);
        let (cc, cxx) = packages::drivers(compiler, &prefix);
        Ok(LocalCompiler {
            identity: prefix.clone(),
            origin: part.origin().into(),
            cc,
            cxx,
            aliases: vec![(prefix.clone(), "$HOST_COMPILER".into())],
            library_dirs: vec![format!("{prefix}/lib")],
            tools_folders: vec![format!("{prefix}/{}", packages::TOOLS)],
            toolkit_libraries: None,
            parts: vec![part],
        })
    }
}

async fn installed_compiler(cxx: &Path) -> InfraResult<LocalCompiler> {
    Ok(LocalCompiler {
        identity: installed::compiler_identity(cxx).await?,
        origin: "installed".into(),
        cc: path_text(&c_driver(cxx)),
        cxx: path_text(cxx),
        tools_folders: vec![path_text(cxx.parent().unwrap_or(Path::new("/")))],
        ..LocalCompiler::default()
    })
}

pub fn path_text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
