//! Provides a toolchain in Docker: decides what its base image lacks, has that added, and says where everything is.

use super::{
    Docker,
    base::lock_entry,
    image::{CONDA_PREFIX, CopiedPart},
    survey::Survey,
};
use crate::{
    engine::{
        InfraError, InfraResult, Need, Place, Provision, images,
        packages::{self, Part},
    },
    files,
    results::{Pin, PinSource},
    toolchain::{Compiler, Platform},
};
use std::path::Path;

/// The host compiler of an image, and how it gets there.
#[derive(Default)]
struct HostCompiler {
    /// The path of the C++ driver in the image.
    cxx: String,
    /// Where the compiler comes from, in words for the user.
    origin: String,
    /// The distro package to install, if the compiler comes from one.
    distro_package: Option<String>,
    /// The files to copy to [`CONDA_PREFIX`], if the compiler comes from conda-forge.
    conda_part: Option<Part>,
}

impl Docker {
    pub(super) async fn provision(&self, need: &Need) -> InfraResult<Provision> {
        let lock_key = lock_entry(need);
        let locked_pins = self.lock.part(&lock_key)?.unwrap_or_default();
        let (base, base_pin) = self.base(need).await?;
        let survey = self.survey(&base.id).await?;
        let Some(cuda_home) = survey.values("toolkit").next().map(str::to_owned) else {
            return Err(InfraError::Unavailable(format!("{} has no nvcc; it must be a `devel` image", base.name)));
        };
        let distro = survey.distro();

        // Add what the base image lacks.
        let compiler = match need.is_cross_gcc() {
            true => HostCompiler { origin: "conda-forge".into(), ..HostCompiler::default() },
            false => self.host_compiler(need.compiler, &survey, &distro).await?,
        };
        let drivers =
            [packages::c_driver(Path::new(&compiler.cxx)).to_string_lossy().into_owned(), compiler.cxx.clone()];
        // A compiler from conda-forge brings a glibc of its own, and does not see the distro's.
        let glibc = need.glibc.filter(|_| compiler.conda_part.is_some() || need.platform != Platform::X86_64);
        let native_drivers = (!need.is_cross_gcc()).then(|| drivers.clone());
        let retargeted = Box::pin(self.parts.retarget(need, native_drivers, glibc)).await?;
        let arm_target = match retargeted.as_ref().and_then(|retargeted| retargeted.toolkit_libraries.as_ref()) {
            Some(libraries) => Some(self.parts.arm_target(libraries).await?),
            None => None,
        };
        let mut to_install: Vec<String> =
            need.packages.iter().filter(|name| survey.package_version(name).is_none()).cloned().collect();
        to_install.extend(compiler.distro_package);
        let extras = self.parts.extras(need, &Default::default()).await?;
        let at_own_paths = extras.parts.iter().chain(retargeted.iter().flat_map(|retargeted| &retargeted.parts));
        let mut copies = parts_to_copy(compiler.conda_part.as_ref(), at_own_paths);
        copies.extend(arm_target.iter().map(|part| CopiedPart { part, destination: format!("{cuda_home}/targets") }));
        let image_id = self.toolchain_image(need, &base, &survey, &to_install, locked_pins, &copies).await?;

        let mut pins = vec![base_pin];
        pins.extend(self.package_pins(&image_id, &to_install).await?);
        self.lock.record_part(&lock_key, &pins);

        // Say where everything is in the image.
        let mut path = vec![format!("{cuda_home}/bin")];
        let mut aliases = vec![
            (format!("{cuda_home}-{}", need.toolkit.series()), "$CUDA_HOME".to_owned()),
            (cuda_home.clone(), "$CUDA_HOME".to_owned()),
        ];
        let mut library_dirs = vec![format!("{cuda_home}/lib64")];
        let has_own_c_library = compiler.conda_part.is_some() || retargeted.is_some();
        if let Some(part) = compiler.conda_part {
            pins.extend(part.pins);
            path.push(format!("{CONDA_PREFIX}/{}", packages::TOOLS));
            aliases.push((CONDA_PREFIX.into(), "$HOST_COMPILER".into()));
            library_dirs.push(format!("{CONDA_PREFIX}/lib"));
        } else if compiler.cxx.starts_with("/opt/rh") {
            // Red Hat's gcc-toolset packages keep their programs outside the system's PATH.
            path.push(compiler.cxx.trim_end_matches("/g++").to_owned());
        }
        pins.extend(extras.parts.iter().flat_map(|part| part.pins.clone()));
        let [mut cc, mut cxx] = drivers;
        if let Some(retargeted) = retargeted {
            [cc, cxx] = retargeted.drivers;
            pins.extend(retargeted.parts.into_iter().flat_map(|part| part.pins));
            path.insert(1, retargeted.tools_folder);
            aliases.extend(retargeted.aliases);
            if retargeted.toolkit_libraries.is_some() {
                library_dirs = retargeted.library_dirs;
            }
        }
        let mut provision = Provision {
            identity: files::hash_json(&(&image_id, &cxx)),
            place: Place { image: Some(image_id), gpu: None },
            runtime_image: base.name.clone(),
            cuda_home,
            cc,
            cxx,
            env: survey.values("libraries").map(|list| ("LIBRARY_PATH".to_owned(), list.to_owned())).collect(),
            library_dirs,
            aliases,
            distro: Some(distro),
            toolkit_origin: base.name,
            compiler_origin: compiler.origin,
            has_own_c_library,
            pins,
            ..Provision::default()
        };
        extras.add_to(&mut provision);
        path.extend_from_slice(&provision.package_programs);
        path.extend(survey.values("path").map(str::to_owned));
        provision.env.insert("PATH".into(), path.join(":"));
        Ok(provision.for_need(need))
    }

    /// Takes the compiler from the base image if it is there, else from the distro, else from conda-forge.
    async fn host_compiler(&self, compiler: Compiler, survey: &Survey, distro: &str) -> InfraResult<HostCompiler> {
        if let Some(cxx) = survey.compiler_path(&compiler.to_string()) {
            return Ok(HostCompiler { cxx, origin: "the base image".into(), distro_package: None, conda_part: None });
        }
        if let Some(package) = images::package(distro, compiler) {
            let origin = format!("{distro} package {}", package.name);
            return Ok(HostCompiler { cxx: package.cxx, origin, distro_package: Some(package.name), conda_part: None });
        }
        let part = self.parts.compiler(compiler, Some(CONDA_PREFIX)).await?;
        let (_, cxx) = packages::drivers(compiler, CONDA_PREFIX);
        Ok(HostCompiler { cxx, origin: "conda-forge".into(), distro_package: None, conda_part: Some(part) })
    }

    /// Pins the versions that these distro packages have in an image.
    async fn package_pins(&self, image_id: &str, names: &[String]) -> InfraResult<Vec<Pin>> {
        if names.is_empty() {
            return Ok(vec![]);
        }
        let survey = self.survey(image_id).await?;
        let mut pins = vec![];
        for name in names {
            if let Some(version) = survey.package_version(name) {
                pins.push(Pin { source: PinSource::Distro, name: name.clone(), version, sha256: String::new() });
            }
        }
        Ok(pins)
    }
}

/// A compiler from conda-forge goes to a fixed folder. All other parts keep their paths on this host.
fn parts_to_copy<'a>(conda_compiler: Option<&'a Part>, others: impl Iterator<Item = &'a Part>) -> Vec<CopiedPart<'a>> {
    let mut copies = vec![];
    if let Some(part) = conda_compiler {
        copies.push(CopiedPart { part, destination: CONDA_PREFIX.to_owned() });
    }
    for part in others {
        copies.push(CopiedPart { part, destination: part.prefix.display().to_string() });
    }
    copies
}
