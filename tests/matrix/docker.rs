//! The Docker engine against a real daemon, on stand-in images.

use crate::{stand_in::*, support::*};
use serde_json::json;
use std::os::unix::fs::MetadataExt;

#[test]
fn pull_build_compile_and_clean_up() {
    let Some(registry) = Registry::get() else { return };
    let isolated =
        "test \"$(ls /sys/class/net | grep -c ^eth)\" = 0; test $NVIDIA_VISIBLE_DEVICES = void; make ARCH={arch}";
    let targets = format!(
        "{COMPILE_ONLY}[[target]]\nname = 'bad'\nsources = ['bad.cu']\n[[target]]\nname = 'app'\ndir = 'p'\ncommand = '{isolated}'\ntest = './app'\n"
    );
    let files = [
        ("k.cu", KERNEL),
        ("bad.cu", "std::deque<int> *queue;\nint main() {}\n"),
        ("p/k.cu", PROGRAM),
        ("p/Makefile", "app:\n\tnvcc -arch=$(ARCH) k.cu -o app\n"),
    ];
    let project = registry.project(&format!("{AXES}{targets}"), &files);
    let first = project.matrix("run m.toml --out out --update-lock --gpu any").exits(1);
    mentions(&first.stderr, "engine: docker, since");
    mentions(&first.stderr, "building cuda-matrix:12.9-gcc-12-");
    let results = project.results("out");
    assert_eq!(column(&results, "/status"), ["pass", "fail", "pass"]);
    assert_eq!(cell(&results, "app")["run"]["status"], "ok");
    assert_eq!(
        (&cell(&results, "bad")["cause"]["fix"], &cell(&results, "bad")["cause"]["proven"]),
        (&json!("Add #include <deque>."), &json!(true))
    );
    assert_eq!(results["toolchains"]["12.9/gcc-12"]["compiler_origin"], "the base image");
    assert_eq!(
        project.path("out/results.json").metadata().unwrap().uid(),
        project.path("m.toml").metadata().unwrap().uid()
    );

    let image = &project.images()[0];
    assert_eq!(InDocker::containers(image), 0);
    let seen = [
        project.read("out/results.json"),
        project.read("m.lock"),
        first.stderr,
        docker(&format!("history --no-trunc {image}")),
    ]
    .concat();
    assert!(
        !seen.contains(PASSWORD)
            && !seen.contains("banner")
            && !seen.contains("apt-get")
            && !project.read("m.lock").contains(&registry.address)
    );

    let second = project.matrix("run m.toml --engine docker --out out --locked --no-cache --target k").exits(0);
    assert!(!second.stderr.contains("building cuda-matrix") && !second.stderr.contains("pulled"), "{}", second.stderr);
    mentions(
        &project.matrix("shell m.toml --engine docker --target k -c 'cat /etc/debian_version; exit 7'").exits(7).stdout,
        "12.",
    );

    let digest = results["toolchains"]["12.9/gcc-12"]["pins"][0]["sha256"].as_str().unwrap();
    project.write("m.lock", &project.read("m.lock").replace(digest, &"0".repeat(64)));
    mentions(&project.matrix("run m.toml --engine docker --locked").exits(2).stderr, "digest sha256:0000");
    project.matrix("clean").exits(0);
    assert!(project.images().is_empty());
}

#[test]
fn compilers_come_from_the_distro_or_else_from_conda_forge() {
    let Some(registry) = Registry::get() else { return };
    let matrix =
        format!("{}[[target]]\nname = 'k'\nsources = ['k.cu']\n", AXES.replace("'gcc-12'", "'gcc-11', 'gcc-13'"));
    let project = registry.project(&matrix, &[("k.cu", PROGRAM)]);
    project.matrix("run m.toml --engine docker --out out --update-lock").exits(0);
    let toolchains = &project.results("out")["toolchains"];
    assert_eq!(
        [&toolchains["12.9/gcc-11"]["compiler_origin"], &toolchains["12.9/gcc-13"]["compiler_origin"]],
        ["debian12 package g++-11", "conda-forge"]
    );

    let version = toolchains["12.9/gcc-11"]["pins"][1]["version"].as_str().unwrap();
    project.write("m.lock", &project.read("m.lock").replace(version, "11.0.0-0"));
    mentions(&project.matrix("run m.toml --engine docker --locked").exits(2).stderr, "g++-11 is pinned at 11.0.0-0");
}

#[test]
fn glibc_2_41_breaks_cuda_12_9() {
    let Some(registry) = Registry::get() else { return };
    let matrix = format!("{}distros = ['debian13']\n{COMPILE_ONLY}", AXES.replace("gcc-12", "gcc-14"));
    let project = registry.project(&matrix, &[("k.cu", KERNEL)]);
    project.matrix("run m.toml --engine docker --out out").exits(1);
    let cause = &project.results("out")["cells"][0]["cause"];
    assert_eq!((&cause["kind"], &cause["proven"]), (&json!("host-headers"), &json!(true)));
    mentions(&cause["summary"], "glibc 2.41");
}

/// Two libraries stand for drivers: the image's own, which its loader prefers as the container toolkit arranges, and
/// the host's. They tell only their CUDA level.
#[test]
fn bundled_programs_are_timed_under_one_driver_library() {
    let Some(registry) = Registry::get() else { return };
    let driver = |level: u32, folder: &str| {
        format!(
            "RUN mkdir -p {folder} && echo 'int cuDriverGetVersion(int *v) {{ *v = {level}; return 0; }}' \
             | gcc -x c -shared -fPIC -Wl,-soname,libcuda.so.1 -o {folder}/libcuda.so.1 -\n"
        )
    };
    let plain = driver(13000, "/usr/lib/x86_64-linux-gnu");
    let preferred = "RUN echo /usr/local/cuda/compat >/etc/ld.so.conf.d/00-compat.conf && ldconfig";
    let images = ["12.9.2", "13.0.3"].map(|toolkit| registry.image(&format!("{toolkit}-devel-compat1")));
    registry.derive(&images[0], &plain);
    registry.derive(&images[1], &format!("{plain}{}{preferred}", driver(13020, "/usr/local/cuda/compat")));

    let source = r#"#include <cstdio>
        #include <dlfcn.h>
        __global__ void k() {}
        int main() {
          int level = 0;
          reinterpret_cast<int (*)(int *)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDriverGetVersion"))(&level);
          printf("@matrix {\"name\":\"k\",\"status\":\"ok\",\"samples_ms\":[1],\"driver\":%d}\n", level);
        }"#;
    let target = "[[target]]\nname = 'k'\nsources = ['k.cu']\nbench = {}\n[gate]\nchanges = ['timing']\n";
    let project = registry.project(&format!("{TWO_TOOLKITS}{target}"), &[("k.cu", source)]);
    let matrix = project.read("m.toml").replace("debian12", "compat1");
    let builder = Project::new(&matrix, &[("k.cu", source)]);
    builder.run(&format!("--bundle '{}'", project.path("k.bundle").display()), 0);
    project.matrix("bench k.bundle --engine docker --gpu any --out timed").exits(0);
    let timed = project.results("timed");
    assert_eq!(column(&timed, "/run/driver"), [13000, 13000]);
    assert_eq!(timed["comparisons"][0]["verdict"], "same");
    drop(project);
    docker(&format!("rmi {}", images.join(" ")));
}

#[test]
fn a_merge_pulls_no_image_to_disassemble_and_says_what_it_left_unproven() {
    if !has_docker() {
        return;
    }
    let source = "__global__ void k(int *v) { for (int i = 0; i < __CUDACC_VER_MAJOR__; ++i) v[i] = i; }\n";
    let docker = "[docker]\nimage = '127.0.0.1:1/stand-in/cuda:{toolkit}'\n";
    let project = Project::new(&format!("{TWO_TOOLKITS}{COMPILE_ONLY}{docker}"), &[]);
    project.write("k.cu", &source.replace("= i", &format!("= {}", fastrand::u32(..1 << 30))));
    for index in [1, 2] {
        project.matrix(&format!("run m.toml --engine local --shard {index}/2 --out s{index}")).exits(0);
    }
    let merged = project.matrix("explain m.toml s1 s2 --engine docker --out out").exits(0);
    assert!(list(&project.results("out"), "changes").iter().any(|change| change["diff"].is_string()));
    mentions(&merged.stdout, "Left unproven (k/13.0/gcc-12/sm_80)");
}

#[test]
fn a_projects_calls_are_each_seen_and_cached_in_a_container() {
    let Some(registry) = Registry::get() else { return };
    let project = registry
        .project(&format!("{AXES}[[target]]\nname = 'p'\ncommand = 'make ARCH={{arch}}'\n"), &crate::calls::CHAINED);
    for cached in [false, true] {
        project.matrix("run m.toml --engine docker --out out").exits(1);
        assert_eq!(crate::calls::broken_files(&project.results("out")), ["a.cu", "c.cpp", "sub/a.cu"]);
        assert_eq!(column(&project.results("out"), "/cached"), [cached]);
    }
}
