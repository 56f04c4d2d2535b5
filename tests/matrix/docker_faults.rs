//! Faults against a real daemon. No container outlives its run.

use crate::{stand_in::*, support::*};

fn sleeping(seconds: &str, keys: &str) -> String {
    format!("{AXES}{COMPILE_ONLY}[[target]]\nname = 'slow'\ndir = 'p'\ncommand = 'sleep {seconds}'\n{keys}\n")
}

const FILES: [(&str, &str); 2] = [("k.cu", KERNEL), ("p/k.cu", KERNEL)];

#[test]
fn containers_go_after_a_time_out_a_signal_and_a_kill() {
    let Some(registry) = Registry::get() else { return };
    let sleep = marker();
    let project = registry.project(&sleeping(&sleep, "timeout = 2"), &FILES);
    project.matrix("run m.toml --engine docker --out out").exits(3);
    mentions(&cell(&project.results("out"), "slow")["reason"], "timed out");
    let image = &project.images()[0];
    assert!(InDocker::containers(image) == 0 && !is_running(&sleep));

    project.write("m.toml", &project.read("m.toml").replace("timeout = 2", ""));
    for (name, code) in [("INT", Some(130)), ("TERM", Some(130)), ("KILL", None)] {
        let mut run = project.start("run m.toml --engine docker --out out");
        wait_until("the build is stuck", || is_running(&sleep));
        project.matrix("run m.toml --engine docker --target k").exits(0);
        assert!(is_running(&sleep), "another run's container was removed");
        signal(&run, name);
        assert_eq!(run.wait().unwrap().code(), code);
        wait_until("the build is gone", || !is_running(&sleep));
        assert_eq!(InDocker::containers(image), usize::from(name == "KILL"));
    }
    let users = docker(&format!("create {image} true"));
    project.matrix("run m.toml --engine docker --target k").exits(0);
    assert_eq!(InDocker::containers(image), 1, "only the user's own container stays");
    docker(&format!("rm {users}"));
}

/// For a second daemon. Told to use none, it would delete the first daemon's `docker0`.
struct Bridge(String);

impl Bridge {
    fn new() -> Self {
        let (name, subnet) = (format!("matrix{}", fastrand::u16(..)), fastrand::u8(..));
        assert!(Self::ip(&format!("link add {name} type bridge")));
        // This range is set aside for tests.
        assert!(Self::ip(&format!("address add 198.18.{subnet}.1/24 dev {name}")));
        Self(name)
    }

    fn ip(line: &str) -> bool {
        std::process::Command::new("ip").args(line.split(' ')).status().is_ok_and(|status| status.success())
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        Self::ip(&format!("link delete {}", self.0));
    }
}

#[test]
fn the_daemon_goes_away() {
    let Some(registry) = Registry::get() else { return };
    let (sleep, folder) = (marker(), tempfile::tempdir().unwrap());
    let root = folder.path().display();
    let host = format!("unix://{root}/docker.sock");
    std::fs::write(folder.path().join("daemon.json"), "{}").unwrap();
    let own = format!(
        "--config-file {root}/daemon.json --data-root {root}/data --exec-root {root}/exec --pidfile {root}/pid --containerd-namespace test{}",
        fastrand::u32(..)
    );
    let Bridge(bridge) = &Bridge::new();
    let mut daemon = serve(&format!(
        "dockerd -H {host} {own} --bridge={bridge} --iptables=false --ip-forward=false --ip-masq=false --shutdown-timeout 1"
    ));
    wait_until("the daemon answers", || {
        std::process::Command::new("docker").args(["-H", &host, "info"]).output().unwrap().status.success()
    });

    let mut project = registry.project(&sleeping(&sleep, ""), &FILES);
    project.project.env.push(("DOCKER_HOST", host));
    let run = project.start("run m.toml --engine docker --out out --jobs 2");
    wait_until("one cell is done and one is stuck", || is_running(&sleep) && project.path("out/code").exists());
    daemon.wait().unwrap();
    Ran::from(run.wait_with_output().unwrap()).exits(3);
    let results = project.results("out");
    assert_eq!(column(&results, "/status"), ["pass", "error"]);
    mentions(&cell(&results, "slow")["reason"], "Docker daemon");
}
