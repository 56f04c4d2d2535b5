//! Lock files.

use crate::support::*;

const ASSERTING: &str = "#include <cassert>\nnamespace { __global__ void k(int *v) { assert(v); *v = 1; } }\nvoid go() { k<<<1, 1>>>(0); }\n";

#[test]
fn one_lock_gives_the_same_code_in_two_folders_with_no_network() {
    let axes = "[matrix]\ntoolkits = ['13.0', 'latest']\ncompilers = ['gcc-12']\narchs = ['sm_80', 'compute_80']\n";
    let matrix = format!(
        "{axes}[[target]]\nname = 'locked'\nsources = ['k.cu']\nlink = false\n[[target]]\nname = 'locked-project'\ndir = 'p'\ncommand = '{{nvcc}} -arch={{arch}} -c \"$PWD/k.cu\"'\n"
    );
    let files = [("k.cu", ASSERTING), ("p/k.cu", ASSERTING)];
    let (mut first, mut second) = (Project::new(&matrix, &files), Project::new(&matrix, &files));
    // A workspace's path is in the code, and lies in this folder.
    let builds = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    for project in [&mut first, &mut second] {
        project.env.push(("MATRIX_BUILDS_DIR", builds.path().display().to_string()));
    }
    let one = first.run("--update-lock --no-cache", 0);
    let lock = first.read("m.lock");
    assert!(lock.contains("sha256") && lock.contains("latest") && !lock.contains("://"), "{lock}");

    second.write("m.lock", &lock);
    second.env.extend([("MATRIX_CONDA_CHANNEL", "http://127.0.0.1:1/none".into()), ("PIP_NO_INDEX", "1".into())]);
    let two = second.run("--locked --no-cache", 0);
    for field in ["/id", "/status", "/build/observed/code_hash", "/build/observed/kernels"] {
        assert_eq!(column(&one, field), column(&two, field), "{field}");
    }
    assert_eq!(second.read("m.lock"), lock);
}

#[test]
fn drift_and_wrong_hashes_are_refused() {
    let project = Project::new(&format!("{}{COMPILE_ONLY}", TWO_TOOLKITS.replace("12.9", "13.5")), &[("k.cu", KERNEL)]);
    let locked = || project.matrix("run m.toml --engine local --locked").exits(2).stderr;
    mentions(&locked(), "--update-lock");
    project.run("--update-lock", 0);
    let lock = project.read("m.lock");
    for package in ["cuda-cudart-static", "nvidia-cuda-crt"] {
        let hash = lock.split(&format!("name = \"{package}\"")).nth(1).unwrap().split("sha256 = \"").nth(1).unwrap();
        project.write("m.lock", &lock.replace(&hash[..64], &"0".repeat(64)));
        let refusal = locked();
        assert!(refusal.contains(package) && refusal.contains("SHA-256 0000"), "{refusal}");
    }
    project.write("m.lock", &lock);
    project.write("m.toml", &project.read("m.toml").replace("gcc-12", "gcc-13"));
    mentions(&locked(), "no entry for `gcc-13`");
    project.write("m.lock", "version = 2\n");
    mentions(&locked(), "upgrade matrix");
}
