//! The workflow that `matrix init --github` writes, with its shell steps run as a runner would.

use crate::support::*;
use std::{path::Path, process::Command};

const WORKFLOW: &str = "head/.github/workflows/cuda-matrix.yml";

/// Runs each `run: |` block until one fails.
fn steps(project: &Project) -> Ran {
    let workflow = project.read(WORKFLOW);
    let script = |block: &str| {
        let lines = block.lines().map_while(|line| line.strip_prefix("          "));
        format!("(\n{}\n)\n", lines.collect::<Vec<_>>().join("\n"))
    };
    let binary = Path::new(env!("CARGO_BIN_EXE_matrix")).parent().unwrap().display();
    let mut bash = Command::new("bash");
    project.prepare(&mut bash);
    bash.env("PATH", format!("{binary}:{}", std::env::var("PATH").unwrap()));
    bash.envs([("MATRIX_FILE", "matrix.toml"), ("GITHUB_ACTIONS", "true")]).env_remove("GITHUB_STEP_SUMMARY");
    bash.args(["-ec", &workflow.split("run: |\n").skip(1).map(script).collect::<String>()]).output().unwrap().into()
}

#[test]
fn a_pull_request_fails_on_its_own_break_and_passes_on_an_old_one() {
    let project = Project::new("", &[]);
    for side in ["base", "head"] {
        project.write(
            &format!("{side}/matrix.toml"),
            &format!("{ONE_CELL}[[target]]\nname = 'k'\nsources = '*.cu'\nlink = false\n"),
        );
        project.write(&format!("{side}/old.cu"), "int rate(cudaDeviceProp p) { return p.clockRate; }\n");
    }
    mentions(&project.matrix("init --github head").exits(0).stdout, "If PyPI lacks it");
    mentions(&project.matrix("init --github head").exits(2).stderr, "exists already");
    match which::which("actionlint") {
        Ok(lint) => drop(Ran::from(Command::new(lint).arg(project.path(WORKFLOW)).output().unwrap()).exits(0)),
        Err(_) => skip("actionlint is not installed, so the workflow is run and not linted"),
    }

    project.write("head/new.cu", KERNEL);
    assert!(!steps(&project).exits(0).stdout.contains("::error"));
    project.write("head/new.cu", "\nint mode(cudaDeviceProp p) { return p.computeMode; }\n");
    let ran = steps(&project).exits(1);
    let errors: Vec<_> = ran.stdout.lines().filter(|line| line.starts_with("::error")).collect();
    assert!(matches!(errors[..], [only] if only.starts_with("::error file=new.cu,line=2,")), "{errors:?}");
}
