//! A run that nobody watches is never wrongly green, and loses no file.

use crate::support::*;
use std::{
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
};

fn running(axes: &str, keys: &str) -> Project {
    Project::new(&format!("{axes}[[target]]\nname = 'k'\nsources = ['k.cu']\n{keys}\n"), &[("k.cu", PROGRAM)])
}

#[test]
fn with_not_run_gated_only_a_programs_own_skip_is_green() {
    let table = [
        ("echo ./app: error while loading shared libraries: libown.so; exit 127", "cannot-run", 1),
        ("echo needs two GPUs; exit 77", "cannot-run", 0),
        ("echo no kernel image is available; exit 1", "cannot-run", 0),
        ("false\ntrue", "wrong-answer", 1),
    ];
    let project = running(ONE_CELL, "");
    let matrix = project.read("m.toml");
    for (test, status, code) in table {
        project.write("m.toml", &format!("{matrix}test = '''{test}'''\n[gate]\nnot_run = true\n"));
        assert_eq!(column(&project.run("--gpu any", code), "/run/status"), [status], "{test}");
    }
}

#[test]
fn with_timing_gated_a_comparison_that_was_not_made_is_no_clean_run() {
    let source = r#"#include <cstdio>
        int main() { printf("@matrix {\"name\":\"k\",\"status\":\"ok\",\"samples_ms\":[1],\"driver\":%d}\n", CUDART_VERSION); }"#;
    let project = running(TWO_TOOLKITS, "bench = {}");
    project.write("k.cu", &format!("{KERNEL}{source}"));
    project.run("--gpu any", 0);
    mentions(&project.read("out/report.md"), "Times were not compared");
    project.write("m.toml", &(project.read("m.toml") + "[gate]\nchanges = ['timing']\n"));
    mentions(&project.run("--gpu any", 3)["outcome"]["reasons"], "different driver libraries (CUDA 12.9 and 13.0)");
    mentions(&project.read("out/junit.xml"), "<failure");
}

#[test]
fn the_users_files_are_never_overwritten_or_deleted() {
    let project = Project::new(&format!("{ONE_CELL}{COMPILE_ONLY}"), &[("k.cu", KERNEL)]);
    let mine = "{\"schema\": 1, \"accuracy\": 0.93}\n";
    let names = ["results.json", "report.md", "report.html", "junit.xml", "cells.csv", "timings.csv"];
    let commands = names.map(|name| (name, "run m.toml --engine local --out .")).into_iter();
    for (name, command) in
        commands.chain([("b", "run m.toml --engine local --bundle b"), ("compat.md", "compat --out .")])
    {
        project.write(name, mine);
        mentions(&project.matrix(command).exits(2).stderr, &format!("{name} is not a file that matrix wrote"));
        assert_eq!(project.read(name), mine);
        std::fs::remove_file(project.path(name)).unwrap();
    }

    let log = format!("out/logs/{}.log", "a".repeat(32));
    project.write(&log, mine);
    std::fs::File::open(project.path(&log)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    for _again in 0..2 {
        project.run("--history out --bundle b", 0);
        project.matrix("compat --gcc 14 --out out").exits(0);
        project.matrix("compat --out out/all").exits(0);
        project.matrix("compat --toolkit 13.0 --out out/all").exits(0);
        std::fs::remove_file(project.path("out/compat.json")).unwrap();
    }
    assert_eq!(project.read(&log), mine);
}

#[test]
fn the_release_log_keeps_its_link_its_mode_and_notes_in_any_encoding() {
    let project = Project::new(&format!("{ONE_CELL}{COMPILE_ONLY}"), &[("k.cu", KERNEL), ("out/keep", "")]);
    let (notes, note) = (project.path("notes.md"), b"Verz\xf6gerung: 12 \xb5s\n");
    std::fs::write(&notes, note).unwrap();
    std::fs::set_permissions(&notes, PermissionsExt::from_mode(0o600)).unwrap();
    std::os::unix::fs::symlink("../notes.md", project.path("out/release-log.md")).unwrap();
    project.run("", 0);
    let after = std::fs::read(&notes).unwrap();
    assert!(after.starts_with(note) && after.len() > note.len() && project.path("out/release-log.md").is_symlink());
    assert_eq!(notes.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_run_says_whom_it_waits_for_and_any_user_can_take_its_locks() {
    let project = Project::new(&format!("{ONE_CELL}{COMPILE_ONLY}"), &[(".git/cuda-matrix-timing.lock", "")]);
    project.write("k.cu", KERNEL);
    let timing = std::fs::File::open(project.path(".git/cuda-matrix-timing.lock")).unwrap();
    timing.lock_shared().unwrap();
    let mut command = std::process::Command::new("sh");
    project.prepare(&mut command);
    let line = "umask 077; exec \"$0\" run m.toml --engine local --out out";
    let mut run = command.args(["-c", line, env!("CARGO_BIN_EXE_matrix")]).spawn().unwrap();
    let mut said = BufReader::new(run.stderr.take().unwrap()).lines().map_while(Result::ok);
    let waiting = said.find(|line| line.contains("timing")).unwrap();
    mentions(&waiting, &format!("waiting for process {} (", std::process::id()));
    drop(timing);
    assert!(run.wait().unwrap().success());
    let mode = project.path(".git/cuda-matrix-compiling.lock").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o044, 0o044);
}

#[test]
fn a_cache_folder_that_nvcc_cannot_use_is_an_error_and_downloads_are_told_first() {
    let mut project = Project::new(&format!("{TWO_TOOLKITS}{COMPILE_ONLY}"), &[("k.cu", KERNEL)]);
    project.env.push(("MATRIX_CACHE_DIR", project.path("cache").display().to_string()));
    mentions(
        &project.matrix("plan m.toml --engine local").exits(0).stderr,
        "to download: 2 toolkits and 1 compiler, about",
    );
    let results = project.run("", 3);
    assert_eq!(column(&results, "/status"), ["error", "error"]);
    mentions(&results["cells"][0]["reason"], "set MATRIX_CACHE_DIR");
}

#[test]
fn a_daemon_behind_tls_is_tried_without_a_panic() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = format!("tcp://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let mut project = Project::new(&format!("{ONE_CELL}{COMPILE_ONLY}"), &[("k.cu", KERNEL), ("ca.pem", "")]);
    project.env.extend([("DOCKER_HOST", host), ("DOCKER_TLS_VERIFY", "1".into()), ("DOCKER_CERT_PATH", ".".into())]);
    mentions(&project.matrix("run m.toml --engine docker").exits(3).stderr, "the Docker daemon");
}

#[test]
fn an_old_cmake_project_configures_and_the_report_names_its_cmake() {
    let lists = "cmake_minimum_required(VERSION 3.0)\nproject(old CUDA)\nadd_library(k k.cu)\n";
    let target = "[[target]]\nname = 'k'\ncmake = '.'\n";
    let project = Project::new(&format!("{ONE_CELL}{target}"), &[("CMakeLists.txt", lists), ("k.cu", KERNEL)]);
    project.run("", 0);
    mentions(&project.read("out/report.md"), "CMake 4.");
}
