//! What `{arch}`, `{nvcc}` and the rest stand for in a cell.

use super::Config;
use crate::{call::WORK, results::Coordinates, toolchain::Arch};

/// What PyTorch builds for where the cell names no arch. Left alone it asks the GPU, and fails without one.
const TORCH_DEFAULT: Arch = Arch::Sm(80, None);

/// Those that flags may hold.
pub fn fill(text: &str, at: &Coordinates) -> String {
    text.replace("{arch}", &at.arch.to_string())
        .replace("{arch_number}", &at.arch.bare())
        .replace("{toolkit}", &at.toolkit.to_string())
}

/// `90-real`, as CMake's `CUDA_ARCHITECTURES` wants it.
pub fn cmake_arch(arch: Arch) -> String {
    match arch {
        Arch::Default | Arch::Project => "OFF".into(),
        Arch::Sm(..) => format!("{}-real", arch.bare()),
        Arch::Compute(..) => format!("{}-virtual", arch.bare()),
    }
}

/// `9.0a`, as `TORCH_CUDA_ARCH_LIST` wants it.
pub fn torch_arch(arch: Arch) -> String {
    match arch {
        Arch::Default | Arch::Project => torch_arch(TORCH_DEFAULT),
        Arch::Sm(number, suffix) => format!("{}.{}{}", number / 10, number % 10, String::from_iter(suffix)),
        Arch::Compute(..) => torch_arch(arch.real()) + "+PTX",
    }
}

/// For a shell, in which the tools are variables.
pub fn in_command(text: &str, config: &Config, at: &Coordinates) -> String {
    all(text, config, at, ["${NVCC}", "${CUDA_HOME}", "${CC}", "${CXX}"])
}

pub fn in_variable(text: &str, config: &Config, at: &Coordinates) -> String {
    let (provision, (cc, cxx)) = (&config.toolchain.provision, at.compiler.family.drivers());
    let [home, cc, cxx] = match config.is_project() {
        true => [format!("{WORK}/cuda"), format!("{WORK}/shim/own/{cc}"), format!("{WORK}/shim/own/{cxx}")],
        false => [&provision.cuda_home, &provision.cc, &provision.cxx].map(String::clone),
    };
    all(text, config, at, [&format!("{home}/bin/nvcc"), &home, &cc, &cxx])
}

fn all(text: &str, config: &Config, at: &Coordinates, [nvcc, home, cc, cxx]: [&str; 4]) -> String {
    let fingerprint = config.toolchain.fingerprint();
    // A project that wants an arch spelled out gets the one that nvcc would have picked.
    let arch = fingerprint.default_arch.filter(|_| at.arch.number().is_none()).unwrap_or(at.arch);
    let standard = at.variant.get("std").cloned().or(fingerprint.default_std.map(|standard| standard.to_string()));
    let values = [
        ("{nvcc}", nvcc),
        ("{toolkit_root}", home),
        ("{cc}", cc),
        ("{cxx}", cxx),
        ("{std}", &standard.unwrap_or_default()),
        ("{cmake_arch}", &cmake_arch(at.arch)),
        ("{torch_arch}", &torch_arch(at.arch)),
    ];
    // The shell's own `${name}` is set aside first.
    let filled = fill(&text.replace("${", "\0"), &Coordinates { arch, ..at.clone() });
    values.iter().fold(filled, |text, (name, value)| text.replace(name, value)).replace('\0', "${")
}
