//! Needs an NVIDIA GPU of compute capability 7.5 or more and a CUDA 13 driver: `cargo test -- --ignored`.

use crate::support::*;

#[test]
#[ignore = "needs a GPU"]
fn the_shipped_benchmarks_check_their_answers_and_are_timed() {
    let kernels = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels");
    let targets = ["paths", "gbm", "var"]
        .map(|name| format!("[[target]]\nname = '{name}'\nsources = ['{kernels}/{name}.cu']\nflags = ['-O3']\n"));
    let results =
        Project::new(&format!("{}{}", TWO_TOOLKITS.replace("sm_80", "compute_75"), targets.concat()), &[]).run("", 0);
    assert_eq!(column(&results, "/run/status"), ["ok"; 6]);
    assert_eq!(list(&results, "comparisons").len(), 7);
}
