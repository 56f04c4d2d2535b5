//! `matrix fix` edits only the lines of build files that a cell uses, and keeps code for every GPU that it can.

use crate::support::*;
use serde_json::json;

const AXES: &str = "[matrix]\ntoolkits = ['12.9', '13.0']\ncompilers = ['gcc-12']\narchs = ['project']\n";

fn archs_with_each_toolkit(project: &Project) -> Vec<serde_json::Value> {
    column(&project.run("--no-explain", 0), "/build/observed/archs")
}

#[test]
fn a_makefiles_list_is_filtered_in_place_or_dropped_for_everyone() {
    let unused = "ifeq ($(BOARD),1)\nGPUS = -gencode arch=compute_72,code=sm_72\nelse\nPASCAL = -gencode arch=compute_60,code=sm_60\n";
    let make = format!(
        "SEARCH_DEPTH = 50\nOTHER_ARCHS = 50 60\n{unused}GPUS = -gencode arch=compute_50,code=compute_50 -gencode arch=compute_70,code=sm_70 \
         -gencode arch=compute_80,code=sm_80\nendif\nNVCC ?= nvcc\nk.o: k.cu\n\t$(NVCC) $(GPUS) -DDEPTH=$(SEARCH_DEPTH) -DARCHS='$(OTHER_ARCHS)' -c k.cu\n"
    );
    let project = Project::new(
        &format!("{AXES}[[target]]\nname = 'k'\ncommand = 'make'\n"),
        &[("Makefile", &make), ("k.cu", KERNEL)],
    );
    mentions(&project.fix("--apply", 0)["mends"], "no longer runs on Maxwell, Pascal and Volta GPUs");
    let patched = project.read("Makefile");
    mentions(&patched, &format!("SEARCH_DEPTH = 50\nOTHER_ARCHS = 50 60\n{unused}"));
    mentions(&patched, "$(shell $(or $(NVCC),nvcc) --list-gpu-arch");
    assert_eq!(patched.matches("code=sm_80").count(), 1, "{patched}");
    let for_new_gpus = json!(["sm_75", "sm_80", "compute_75"]);
    assert_eq!(archs_with_each_toolkit(&project), [json!(["sm_70", "sm_80", "compute_50"]), for_new_gpus.clone()]);

    project.write("Makefile", &make);
    project.fix("--apply --drop-old-archs", 0);
    assert!(!project.read("Makefile").contains("list-gpu-arch"));
    assert_eq!(archs_with_each_toolkit(&project), [for_new_gpus.clone(), for_new_gpus]);
}

#[test]
fn meson_and_a_cargo_build_script_ask_their_own_nvcc() {
    let meson = "project('k', 'cuda')\nstatic_library('k', 'k.cu', cuda_args: [\n  '-gencode', 'arch=compute_70,code=sm_70',\n  '-gencode', 'arch=compute_80,code=sm_80',\n])\n";
    let script = "fn main() {\n    let flags = [\"-gencode\", \"arch=compute_70,code=sm_70\", \"-gencode\", \"arch=compute_80,code=sm_80\"];\n    \
        let status = std::process::Command::new(\"nvcc\").args(flags).args([\"-c\", \"k.cu\"]).status();\n    assert!(status.unwrap().success());\n}\n";
    let rustc = Ran::from(std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap()).stdout;
    let targets = format!(
        "[[target]]\nname = 'meson'\ndir = 'meson'\ncommand = 'meson setup b && ninja -C b'\npackages = ['meson', 'ninja']\n\
         [[target]]\nname = 'rust'\ndir = 'rust'\nartifacts = ['k.o']\ncommand = '{}/bin/rustc build.rs && ./build'\n",
        rustc.trim()
    );
    let files =
        [("meson/meson.build", meson), ("meson/k.cu", KERNEL), ("rust/build.rs", script), ("rust/k.cu", KERNEL)];
    let project = Project::new(&format!("{AXES}{targets}"), &files);
    project.fix("--apply", 0);
    let with_cuda_13 = column(&project.run("--no-explain --toolkit 13.0", 0), "/build/observed/archs");
    assert_eq!(with_cuda_13, [json!(["sm_75", "sm_80"]), json!(["sm_75", "sm_80"])]);
}

#[test]
fn the_standard_is_raised_only_where_that_reaches_the_failing_compiler() {
    let make = "FOR_DEVICE = -std=c++14\nFOR_HOST = -std=c++14\nFOR_BOARD = -mcpu=cortex-m4 -std=c++11\n\
        all:\n\tnvcc -arch=sm_80 $(FOR_DEVICE) -c k.cu\n\t$(CXX) $(FOR_HOST) -c main.cpp\n";
    let files = [
        ("Makefile", make),
        ("k.cu", &format!("#include <thrust/detail/config.h>\n{KERNEL}")),
        ("main.cpp", "int main() {}\n"),
    ];
    let project = Project::new(&format!("{AXES}[[target]]\nname = 'k'\ncommand = 'make'\n"), &files);
    project.fix("--apply", 0);
    assert_eq!(project.read("Makefile"), make.replace("DEVICE = -std=c++14", "DEVICE = -std=c++17"));
}

#[test]
fn archs_that_two_toolkits_lack_get_one_chain_of_tests() {
    let make =
        "ARCHS = 35 52 80\nk.o: k.cu\n\tnvcc $(foreach a,$(ARCHS),-gencode arch=compute_$a,code=sm_$a) -c k.cu\n";
    let project = Project::new(
        &format!("{AXES}[[target]]\nname = 'k'\ncommand = 'make'\n"),
        &[("Makefile", make), ("k.cu", KERNEL)],
    );
    project.fix("--apply", 0);
    let patched = project.read("Makefile");
    mentions(&patched, "\nOLDEST_CUDA_ARCHS = 35 52\nelse ifneq ($(findstring compute_52,");
    // No cell builds the original, so a bare number may stand for PTX too, which every later GPU ran.
    mentions(&patched, "= 50 52\nelse\nOLDEST_CUDA_ARCHS = 75\nendif\nARCHS = $(OLDEST_CUDA_ARCHS) 80\n");
    assert_eq!(archs_with_each_toolkit(&project), [json!(["sm_50", "sm_52", "sm_80"]), json!(["sm_75", "sm_80"])]);
}

#[test]
fn an_arch_that_two_toolkits_lack_gives_way_to_the_oldest_arch_of_each() {
    let rust = "fn main() {\n    let status = std::process::Command::new(\"nvcc\").args([\"-arch=sm_37\", \"-c\", \"k.cu\"]).status();\n    \
        assert!(status.unwrap().success());\n}\n";
    let rustc = Ran::from(std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap()).stdout;
    let builds = [
        ("command = 'make'".to_owned(), ("Makefile", "FLAGS = -O3 -arch=sm_37\nk.o: k.cu\n\tnvcc $(FLAGS) -c k.cu\n")),
        (
            "command = 'meson setup b && ninja -C b'\npackages = ['meson', 'ninja']".to_owned(),
            ("meson.build", "project('k', 'cuda')\nstatic_library('k', 'k.cu', cuda_args: ['-arch=sm_37'])\n"),
        ),
        (
            "command = 'python3 setup.py'".to_owned(),
            ("setup.py", "import subprocess\n\nsubprocess.check_call(['nvcc', '-arch=sm_37', '-c', 'k.cu'])\n"),
        ),
        (
            format!("artifacts = ['k.o']\ncommand = '{}/bin/rustc build.rs && ./build'", rustc.trim()),
            ("build.rs", rust),
        ),
    ];
    for (target, build_file) in builds {
        let project =
            Project::new(&format!("{AXES}[[target]]\nname = 'k'\n{target}\n"), &[build_file, ("k.cu", KERNEL)]);
        project.fix("--apply", 0);
        let wanted = [json!(["sm_50", "compute_50"]), json!(["sm_75", "compute_75"])];
        assert_eq!(archs_with_each_toolkit(&project), wanted, "{}", project.read(build_file.0));
    }
}
