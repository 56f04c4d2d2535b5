//! A workspace on this host.

use crate::{
    engine::{Attempt, Conversation, Exit, Input, Script, Store, Trouble, Workspace, log::Log},
    file_lock::FileLock,
    files, text,
};
use async_trait::async_trait;
use rustix::process::{Pid, Signal, kill_process_group};
use std::{
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    time::{Duration, Instant},
};
use tokio::{io::AsyncReadExt, process::Command};

/// Runs `$1` beside a watchdog that kills the whole group when our end of standard input closes, which happens
/// even if we are killed with no chance to clean up.
const WATCHED: &str =
    r#"exec 3<&0 </dev/null 2>&1; (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec sh -c "$1" 3<&-"#;

pub struct Folder {
    root: String,
    _alone: FileLock,
}

impl Folder {
    pub async fn create(store: &Store, name: &str, inputs: &[Input]) -> Attempt<Self> {
        // Another name is taken if this one is in use, rather than wait: its holder may be an idle shell.
        let mut attempt = 0;
        let (name, alone) = loop {
            let name = format!("{name}-{attempt}");
            match store.try_lock("work", &name)? {
                Some(lock) => break (name, lock),
                None => attempt += 1,
            }
        };
        let root = store.path("work", &name);
        let folder = Self { root: root.to_string_lossy().into_owned(), _alone: alone };
        files::remove_tree(&root)?;
        folder.put(&[inputs, &[Input::Folder("out".into()), Input::Folder("tmp".into())]].concat()).await?;
        Ok(folder)
    }

    fn shell(&self, script: &Script) -> Command {
        let mut command = Command::new("/bin/sh");
        let env = script.environment(&self.root).into_iter().map(|(name, value)| (name, text::to_path(&value)));
        command.current_dir(&self.root).env_clear().envs(env).arg("-c");
        command
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = files::remove_tree(self.root.as_ref());
    }
}

struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

#[async_trait(?Send)]
impl Workspace for Folder {
    fn root(&self) -> &str {
        &self.root
    }

    fn via(&self) -> String {
        "bare".into()
    }

    async fn run(&self, script: &Script) -> Attempt<Exit> {
        let started = Instant::now();
        let mut command = self.shell(script);
        command.args([WATCHED, "sh", &script.text]).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)));
        let (_lifeline, mut output) = (child.stdin.take(), child.stdout.take().expect("it is piped"));
        let mut log = Log::default();
        let read = async {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(read @ 1..) = output.read(&mut buffer).await {
                log.push(&buffer[..read]);
            }
        };
        let status = {
            let mut read = std::pin::pin!(futures::FutureExt::fuse(read));
            let mut wait = std::pin::pin!(tokio::time::timeout(script.timeout, child.wait()));
            let (status, drained) = tokio::select! {
                status = &mut wait => (status, false),
                () = &mut read => (wait.await, true),
            };
            drop(group);
            if !drained {
                // A daemon that left the group may hold the pipe open for ever.
                let _ = tokio::time::timeout(Duration::from_secs(2), read).await;
            }
            status
        };
        Ok(Exit {
            code: status.ok().transpose()?.map(code),
            log: log.finish(),
            seconds: started.elapsed().as_secs_f64(),
        })
    }

    async fn converse(&self, script: &Script) -> Attempt<Conversation> {
        let mut command = self.shell(script);
        command.arg(&script.text).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("they are piped");
        Ok(Conversation { input: Box::pin(input), output: Box::pin(tokio::io::BufReader::new(output)) })
    }

    async fn put(&self, inputs: &[Input]) -> Attempt<()> {
        let (root, inputs) = (PathBuf::from(&self.root), inputs.to_vec());
        let fill = move || inputs.iter().try_for_each(|input| input.write_under(&root));
        Ok(tokio::task::spawn_blocking(fill).await.map_err(|error| Trouble::Failed(error.to_string()))??)
    }

    async fn fetch(&self, folder: &str) -> Attempt<PathBuf> {
        Ok(PathBuf::from(&self.root).join(folder))
    }

    async fn attend(&self, script: &Script) -> Attempt<i32> {
        Ok(code(self.shell(script).arg(&script.text).kill_on_drop(true).status().await?))
    }
}

fn code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}
