//! The script that builds a project with its own command, under shims that steer and record the compilers.

use super::{Order, flags, sources};
use crate::{
    engine::Input,
    results::Coordinates,
    shell::{self, quote},
    toolchain::Arch,
};
use std::collections::BTreeMap;

pub const SETUP: &str = include_str!("project-setup.sh");
const ANY_PRODUCT: &str = r#"-type f -cnewer "$MATRIX_WORK/started" \( -name '*.o' -o -name '*.a' -o -name '*.so*' -o -name '*.ptx' -o -name '*.cubin' -o -name '*.fatbin' -o -perm -u+x \)"#;

/// `90-real`, as CMake's `CUDA_ARCHITECTURES` wants it.
fn cmake_arch(arch: Arch) -> String {
    match arch {
        Arch::Default => "OFF".into(),
        Arch::Sm(..) => format!("{}-real", arch.bare()),
        Arch::Compute(..) => format!("{}-virtual", arch.bare()),
    }
}

pub fn command(order: &Order, at: &Coordinates, typed: &str) -> String {
    let fingerprint = order.ready.fingerprint();
    // A project that wants an arch spelled out gets the one that nvcc would have picked.
    let named = Coordinates {
        arch: if at.arch == Arch::Default { fingerprint.default_arch.unwrap_or(at.arch) } else { at.arch },
        ..at.clone()
    };
    let standard = at
        .variant
        .get("std")
        .cloned()
        .or(fingerprint.default_std.map(|standard| standard.to_string()))
        .unwrap_or_default();
    let values = [
        ("{nvcc}", "${NVCC}"),
        ("{toolkit_root}", "${CUDA_HOME}"),
        ("{cc}", "${CC}"),
        ("{cxx}", "${CXX}"),
        ("{std}", &standard),
        ("{cmake_arch}", &cmake_arch(at.arch)),
    ];
    // The shell's own `${name}` is set aside first.
    let filled = values
        .iter()
        .fold(sources::fill(&typed.replace("${", "\0"), &named), |text, (name, value)| text.replace(name, value));
    filled.replace('\0', "${")
}

pub fn env(at: &Coordinates) -> BTreeMap<String, String> {
    // conda-forge has CMake 4, which without this refuses old projects that the distros' CMake 3 takes.
    let oldest_policies = ("CMAKE_POLICY_VERSION_MINIMUM".to_owned(), "3.5".to_owned());
    let archs = (at.arch != Arch::Default).then(|| ("CUDAARCHS".to_owned(), cmake_arch(at.arch)));
    archs.into_iter().chain([oldest_policies]).collect()
}

pub fn shims(order: &Order, at: &Coordinates, force: bool) -> Vec<Input> {
    let provision = &order.ready.provision;
    let mut added: Vec<String> = order.flags.iter().map(|flag| sources::fill(flag, at)).collect();
    let mut replaced = if flags::values(&added, flags::STD).is_empty() { vec![] } else { flags::STD.to_vec() };
    if force || order.tweak.respell {
        replaced.extend([flags::ARCH, flags::CODE, flags::GENCODE].concat());
        added.extend(at.arch.flags());
    }
    if force {
        replaced.extend(flags::CCBIN);
    }
    let (cc_name, cxx_name) = at.compiler.family.drivers();
    let settings = [
        ("nvcc", format!("{}/bin/nvcc", provision.cuda_home)),
        ("cc", provision.cc.clone()),
        ("cxx", provision.cxx.clone()),
        ("cc_name", cc_name.to_owned()),
        ("cxx_name", cxx_name.to_owned()),
        ("replaced", replaced.join(" ")),
        ("added_cc", shell::line(flags::for_host(&added, false))),
        ("added_cxx", shell::line(flags::for_host(&added, true))),
        ("added", shell::line(&added)),
    ];
    let settings: String = settings.iter().map(|(name, value)| format!("{name}={}\n", quote(value))).collect();
    let mut inputs =
        vec![Input::text("shim/settings", settings), Input::text("shim/nvcc", include_str!("nvcc-shim.sh"))];
    let own = [cc_name, cxx_name].map(|name| format!("shim/own/{name}"));
    let literal = ["gcc", "g++", "cc", "c++", "clang", "clang++"].map(|name| format!("shim/literal/{name}"));
    inputs.extend(own.iter().chain(&literal).map(|path| Input::text(path, include_str!("host-shim.sh"))));
    inputs
}

pub fn script(order: &Order, command: &str, artifacts: &[String]) -> String {
    let named = artifacts.iter().map(|pattern| {
        format!("-path {} -o -path {}", quote(&find_pattern(pattern)), quote(&(find_pattern(pattern) + "/*")))
    });
    let test = if artifacts.is_empty() {
        ANY_PRODUCT.to_owned()
    } else {
        format!(r"! -type d \( {} \)", named.collect::<Vec<_>>().join(" -o "))
    };
    let (workdir, collect) = (order.snapshot.workdir(), include_str!("project-collect.sh"));
    format!(
        "{SETUP}touch started\ncd {} || exit\nsh -ec {} || exit\nartifacts() {{ find . {test}; }}\n{collect}",
        quote(&workdir),
        quote(command)
    )
}

/// In `find -path`, `*` crosses folders.
pub fn find_pattern(pattern: &str) -> String {
    format!("./{}", pattern.trim_start_matches("./").trim_end_matches('/').replace("**/", "*").replace("**", "*"))
}
