//! Faults in the local engine. Each has a clear outcome, and finished cells are kept.

use crate::support::*;
use serde_json::json;
use std::process::Command;

/// A quick cell, and one that sleeps until the file `go` exists.
fn stuck(sleep: &str) -> Project {
    let command = format!("test -e go || sleep {sleep}; nvcc -arch={{arch}} -c k.cu");
    let project = Project::new(
        &format!("{ONE_CELL}{COMPILE_ONLY}[[target]]\nname = 'slow'\ndir = 'p'\ncommand = '{command}'\n"),
        &[("p/k.cu", KERNEL)],
    );
    project.write("k.cu", KERNEL);
    project
}

#[test]
fn ctrl_c_and_sigterm_keep_finished_cells_and_the_next_run_resumes() {
    for name in ["INT", "TERM"] {
        let sleep = marker();
        let project = stuck(&sleep);
        let run = project.start("run m.toml --engine local --out out --jobs 2");
        wait_until("one cell is done and one is stuck", || {
            is_running(&sleep)
                && project
                    .path("out/code")
                    .read_dir()
                    .is_ok_and(|mut files| files.any(|file| file.unwrap().path().extension().is_some()))
        });
        signal(&run, name);
        Ran::from(run.wait_with_output().unwrap()).exits(130);
        wait_until("the build is gone", || !is_running(&sleep));
        let results = project.results("out");
        assert_eq!(
            (column(&results, "/status"), &results["left_out"][0]["reason"]),
            (vec![json!("pass")], &json!("interrupted"))
        );
        project.write("p/go", "");
        assert_eq!(column(&project.run("", 0), "/cached"), [true, false]);
    }
}

#[test]
fn kill_9_in_a_build_leaves_no_process_and_the_next_run_tidies() {
    let sleep = marker();
    let (project, cache) = stuck(&sleep).with_own_cache();
    let mut run = project.start("run m.toml --engine local --out out");
    wait_until("the build is stuck", || is_running(&sleep));
    let count = |area: &str| cache.path().join("matrix-v1").join(area).read_dir().unwrap().count();
    project.run("--target k", 0);
    assert!(is_running(&sleep) && count("work") > 0, "another run's work was touched");
    run.kill().and_then(|()| run.wait()).unwrap();
    wait_until("the build is gone", || !is_running(&sleep));
    project.run("--target k", 0);
    assert_eq!((count("work"), count("runs")), (0, 0));
}

#[test]
fn kill_9_in_an_install_is_mended_by_the_next_run() {
    let (project, cache) = Project::new(&format!("{ONE_CELL}{COMPILE_ONLY}"), &[("k.cu", KERNEL)]).with_own_cache();
    project.write("m.toml", project.read("m.toml").split("compilers = {").next().unwrap());
    let mut run = project.start("run m.toml --engine local --out out");
    let prefixes = || {
        cache.path().join("matrix-v1/toolchains").read_dir().into_iter().flatten().map(|entry| entry.unwrap().path())
    };
    wait_until("a compiler is half installed", || {
        prefixes().any(|prefix| prefix.join("x86_64-conda-linux-gnu").exists())
    });
    run.kill().and_then(|()| run.wait()).unwrap();
    assert!(prefixes().all(|prefix| !prefix.join(".complete").exists()));
    assert_eq!(column(&project.run("", 0), "/status"), ["pass"]);
}

#[test]
fn kill_9_in_a_results_write_keeps_the_old_file_whole() {
    let cells: Vec<_> = (0..20_000).map(|n| json!({ "toolkit": "13.0", "compiler": "gcc-13", "arch": "sm_80", "target": format!("t{n}"), "status": "pass" })).collect();
    let old = json!({ "schema": 1, "cells": cells[..1] }).to_string();
    let project = Project::new(
        "",
        &[
            ("big.json", &json!({ "schema": 1, "cells": cells }).to_string()),
            ("small.json", &old),
            ("out/results.json", &old),
        ],
    );
    let partial = || {
        project
            .path("out")
            .read_dir()
            .unwrap()
            .any(|entry| entry.unwrap().file_name().to_string_lossy().contains("partial"))
    };
    let mut report = project.start("report big.json --out out");
    wait_until("a file is half written", || partial() || report.try_wait().unwrap().is_some());
    report.kill().and_then(|()| report.wait()).unwrap();
    assert!([1, 20_000].contains(&list(&project.results("out"), "cells").len()));
    project.matrix("report small.json --out out").exits(0);
    assert!(!partial());
}

#[test]
fn a_full_disk_is_an_error_and_is_not_cached() {
    if !Command::new("unshare").args(["-Urm", "true"]).status().is_ok_and(|status| status.success()) {
        return skip("a small disk is mounted with `unshare -Urm`, which this host does not allow");
    }
    let (project, cache) = Project::new(&format!("{ONE_CELL}{COMPILE_ONLY}"), &[("k.cu", KERNEL)]).with_own_cache();
    project.run("", 0);
    let with_small = |folder: std::path::PathBuf, size: &str| {
        let mut command = Command::new("unshare");
        project.prepare(&mut command);
        let script = "mount -t tmpfs -o size=$1 none \"$2\" && exec \"$3\" run m.toml --engine local --out out";
        Ran::from(
            command
                .args(["-Urm", "sh", "-c", script, "sh", size])
                .arg(folder)
                .arg(env!("CARGO_BIN_EXE_matrix"))
                .output()
                .unwrap(),
        )
    };
    project.write("k.cu", PROGRAM);
    with_small(cache.path().join("matrix-v1/work"), "256k").exits(3);
    let cell = project.results("out")["cells"][0].clone();
    assert_eq!(cell["status"], "error");
    mentions(&cell["reason"], "the disk is full");
    assert_eq!(column(&project.run("", 0), "/cached"), [false]);
    mentions(&with_small(project.path("out"), "8k").exits(3).stderr, "No space left");
}

#[test]
fn a_compiler_that_hangs_runs_out_of_memory_or_prints_a_gigabyte() {
    let pipe = format!("pipe-{}.h", marker());
    let target = |name: &str, before: &str, keys: &str| {
        format!(
            "[[target]]\nname = '{name}'\ndir = 'p'\ncommand = '{before} nvcc -arch={{arch}} -c k.cu $MORE'\n{keys}\n"
        )
    };
    let targets = [
        target("hangs", &format!("mkfifo {pipe};"), &format!("timeout = 3\nenv = {{ MORE = '-include {pipe}' }}")),
        target("memory", "ulimit -v 400000;", "env = { MORE = '-include /dev/zero' }"),
        target("talks", "yes ................................................ | head -c 1000000000;", ""),
    ];
    let project = Project::new(&format!("{ONE_CELL}{}", targets.concat()), &[("p/k.cu", KERNEL)]);
    let results = project.run("--no-cache", 3);
    assert_eq!(column(&results, "/status"), ["error", "error", "pass"]);
    mentions(&cell(&results, "hangs")["reason"], "timed out");
    mentions(&cell(&results, "memory")["reason"], "memory");
    let log = project.read(&format!("out/{}", cell(&results, "talks")["build"]["log"].as_str().unwrap()));
    assert!(log.len() < 9 << 20 && log.contains("bytes left out"));
    assert!(!is_running(&pipe));
}

#[test]
fn two_runs_at_once_share_a_cache_and_a_folder() {
    let project = Project::new(&format!("{TWO_TOOLKITS}{COMPILE_ONLY}"), &[]);
    project.write("k.cu", KERNEL);
    for run in [(); 2].map(|()| project.start("run m.toml --engine local --out out")) {
        Ran::from(run.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(column(&project.results("out"), "/status"), ["pass", "pass"]);
}

#[test]
fn a_package_server_that_refuses_is_an_error_and_its_password_stays_hidden() {
    let mut project = Project::new(&format!("{}{COMPILE_ONLY}", ONE_CELL.replace("13.0", "12.9")), &[("k.cu", KERNEL)]);
    project.env.push(("MATRIX_CONDA_CHANNEL", "http://me:hunter2@127.0.0.1:1/mirror".into()));
    let ran = project.matrix("run m.toml --engine local --out out").exits(3);
    mentions(&project.results("out")["cells"][0]["reason"], "tried 3 times");
    assert!(![ran.stdout, ran.stderr, project.read("out/results.json")].concat().contains("hunter2"));
}
