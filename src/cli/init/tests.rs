use super::matrix_file;
use crate::spec::Spec;

/// The tables that `init` writes for these files. They must be a matrix file that loads.
fn tables(files: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path().join("p");
    for (name, text) in files {
        crate::files::write_whole(&dir.join(name), text.as_bytes()).unwrap();
    }
    let text = matrix_file(&dir).unwrap().unwrap();
    Spec::parse(&dir.join("matrix.toml"), &text).unwrap();
    let lines = text[text.find("[[target]]").unwrap()..].lines().filter(|line| !line.starts_with('#'));
    Vec::from_iter(lines.skip(2)).join("\n")
}

#[test]
fn a_makefile_keeps_its_own_nvcc_and_gets_its_switch_and_paths() {
    let makefile = "GPU=0\r\nNVCC = nvcc -arch=sm_70\nTOP := /usr/local/cuda-11.2\nifeq ($(GPU), 1)\nLIBS = -lcublas -lz -L$(CUDA_DIR)\nendif\n# -lcufft\n";
    let files = [("Makefile", makefile), ("k.cu", "#include <zlib.h>\n#include <mpi.h>\n#include <nccl.h>\n")];
    insta::assert_snapshot!(tables(&files), @r#"
    command = 'make CUDA_DIR={toolkit_root} GPU=1 TOP="{toolkit_root}"'
    libraries = ["cublas", "nccl"]
    conda = ["zlib"]
    "#);
}

#[test]
fn cmake_gets_a_preset_for_linux_and_its_cuda_option() {
    let presets = r#"{"configurePresets": [
        {"name": "vs", "hidden": true, "generator": "Visual Studio 17 2022"}, {"name": "cuda", "inherits": "vs"},
        {"name": "default"}, {"name": "linux-cuda", "inherits": ["default"]}]}"#;
    let lists =
        "project(p)\noption(P_WITH_CUDA \"Use it\" OFF)\nfind_package(fmt REQUIRED)\nx(CUDA::cufft_static CUDA::nvml)";
    insta::assert_snapshot!(tables(&[("CMakeLists.txt", lists), ("CMakePresets.json", presets)]), @r#"
    cmake = "."
    cmake_args = ["--preset", "linux-cuda", "-DP_WITH_CUDA=ON"]
    libraries = ["cufft", "nvml"]
    conda = ["fmt", "ninja"]
    "#);
}

#[test]
fn a_build_below_the_top_is_found_past_a_makefile_for_the_docs() {
    let files = [
        ("Makefile", "html:\n\tsphinx-build\n"),
        ("my lib/meson.build", "project('p', 'cuda')"),
        ("my lib/src/meson.build", ""),
    ];
    insta::assert_snapshot!(tables(&files), @r#"
    command = "cd './my lib' && meson setup build-matrix && ninja -C build-matrix -k 0"
    conda = ["meson", "ninja", "pkg-config"]
    "#);
}

#[test]
fn an_extension_gets_its_own_range_of_torch_and_not_the_cutlass_that_it_holds() {
    let setup = "import torch\nsetup(install_requires=['torch>=2.4'], ext_modules=[CUDAExtension('x', ['k.cu'])])";
    let kernel = "#include <ATen/cuda/CUDAContext.h>\n#include <cutlass/cutlass.h>\n";
    let text = tables(&[
        ("setup.py", setup),
        ("k.cu", kernel),
        ("third/include/cutlass/cutlass.h", ""),
        ("CMakeLists.txt", ""),
    ]);
    assert!(text.contains(r#"libraries = ["cublas", "cusolver", "cusparse"]"#), "{text}");
    assert!(text.contains(r#"requirements = ["numpy", "setuptools", "torch", "torch>=2.4", "wheel"]"#), "{text}");
}

#[test]
fn host_code_alone_is_a_project_if_it_uses_the_toolkit() {
    let files = [("a.cpp", "#include <nvml.h>\n"), ("b.cpp", "#include <vector>\n")];
    insta::assert_snapshot!(tables(&files), @r#"
    sources = ["a.cpp"]
    link = false
    libraries = ["nvml"]
    "#);
}
