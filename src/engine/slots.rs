//! Who gets the processor: the longest waiting job first, and no compile while any run on this host is timing.

use crate::{
    file_lock::{FileLock, Hold},
    notice::Notify,
};
use std::{
    cell::{Cell, RefCell},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};
use tokio::sync::oneshot;

pub struct Slots {
    pub count: usize,
    notify: Notify,
    free: Cell<usize>,
    waiting: RefCell<Vec<(u64, oneshot::Sender<()>)>>,
}

pub struct Slot<'a> {
    slots: &'a Slots,
    _compiling: Option<FileLock>,
}

impl Slots {
    pub fn new(count: usize, notify: Notify) -> Self {
        Self { count, notify, free: Cell::new(count), waiting: RefCell::default() }
    }

    /// Of those waiting, the one of most `weight` goes next.
    pub async fn take(&self, weight: u64) -> Slot<'_> {
        match self.free.get() {
            0 => {
                let (turn, wait) = oneshot::channel();
                self.waiting.borrow_mut().push((weight, turn));
                let _ = wait.await;
            }
            free => self.free.set(free - 1),
        }
        let mut slot = Slot { slots: self, _compiling: None };
        let _no_timing = host_lock("timing", Hold::Alone, "timing benchmarks", &self.notify).await;
        slot._compiling = host_lock("compiling", Hold::Shared, "timing benchmarks", &self.notify).await;
        slot
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut waiting = self.slots.waiting.borrow_mut();
        while let Some(next) = (0..waiting.len()).rev().max_by_key(|&index| waiting[index].0) {
            if waiting.remove(next).1.send(()).is_ok() {
                return;
            }
        }
        self.slots.free.set(self.slots.free.get() + 1);
    }
}

/// Takes `gpu` from other runs, holds back their next compiles, and waits for those under way.
pub async fn quiet_host(gpu: &str, notify: &Notify) -> [Option<FileLock>; 2] {
    let own = host_lock(&crate::files::hash(gpu), Hold::Alone, "using the GPU", notify).await;
    let timing = host_lock("timing", Hold::Shared, "compiling", notify).await;
    host_lock("compiling", Hold::Alone, "compiling", notify).await;
    [own, timing]
}

/// Not under `$TMPDIR` or the cache folder, which two runs on one host need not share. A host that cannot give a
/// lock stops no work: timing notices a busy GPU by itself.
async fn host_lock(name: &str, hold: Hold, doing: &str, notify: &Notify) -> Option<FileLock> {
    let folder = std::env::var_os("MATRIX_LOCK_DIR").map_or("/tmp".into(), PathBuf::from);
    if !folder.exists() && std::fs::create_dir_all(&folder).is_ok() {
        let _ = std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o1777));
    }
    let lock = FileLock::wait(&folder.join(format!("cuda-matrix-{name}.lock")), hold, doing, notify).await;
    lock.inspect_err(|error| notify.note(format!("going on without a lock against other runs: {error}"))).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_heaviest_waiter_goes_first() {
        let (slots, order) = (Slots::new(1, Notify::silent()), RefCell::new(vec![]));
        let job = async |weight| {
            let _slot = slots.take(weight).await;
            order.borrow_mut().push(weight);
            tokio::task::yield_now().await;
        };
        futures::future::join_all([1, 2, 9, 5].map(job)).await;
        assert_eq!(order.into_inner(), [1, 9, 5, 2]);
    }
}
