//! A command's output, bounded in size and free of this machine's paths.

use regex::Regex;
use std::{collections::VecDeque, sync::LazyLock};

/// Kept from each end of a log.
const HALF: usize = 4 << 20;

#[derive(Default)]
pub struct Log {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Log {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(HALF - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(HALF);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    pub fn finish(mut self) -> String {
        if self.dropped > 0 {
            self.head.extend(format!("\n[{} bytes left out: a log keeps 4 MiB from each end]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

pub fn scrub(log: &str, workspace: &str, aliases: &[(String, String)]) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b\[[0-9;]*[mK]|tmpxft_[0-9a-f]+_[0-9a-f]+-[0-9]+_|(/bin/\.\.)?/targets/x86_64-linux\b").unwrap()
    });
    let mut log = log.replace(&format!("{workspace}/tmp/"), "").replace(&format!("{workspace}/cuda/"), "$CUDA_HOME/");
    log = log.replace(workspace, "$MATRIX_WORK");
    for (path, name) in aliases {
        log = log.replace(path, name);
    }
    NOISE.replace_all(&log, "").into_owned()
}

const KILLED: &str = "the compiler was killed, most likely for want of memory";

impl super::Exit {
    /// Why a failure says nothing about the code that was being built, if so.
    pub fn spurious(&self) -> Option<String> {
        match self.code {
            None => Some(format!("it timed out after {:.0} s", self.seconds)),
            Some(137) => Some(KILLED.to_owned()),
            Some(_) => spurious(&self.log).map(str::to_owned),
        }
    }
}

/// The trouble in the environment that a log shows, if any.
///
/// A sign counts only on a line that a tool wrote itself: quoted source is indented, and the user's own `#error` has
/// a line number before it.
pub fn spurious(log: &str) -> Option<&'static str> {
    static SIGNS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        let sign = |pattern: &str| Regex::new(&format!("(?m){pattern}")).unwrap();
        [
            (
                sign(r"^\S.*: No space left on device|^\S.*Disk quota exceeded|^\S.*error while writing .* file"),
                "the disk is full",
            ),
            (
                sign(
                    r"^(?:[\w+./$-]+|LLVM ERROR|Catastrophic error|(?:ptxas|nvcc|nvlink) \w+ *): (?:error: )?(?i:out of memory|memory exhausted|memory allocation failure|cannot allocate memory)|^virtual memory exhausted|^terminate called .*bad_alloc|^\S.*failed to map segment",
                ),
                "the compiler ran out of memory",
            ),
            (
                sign(
                    r"^Killed$|^\S.*Killed signal terminated|^nvcc error.*(?:signal 9\b|status 0x(?:09|89))|^\S.*unable to execute command: Killed|^g?make\S*: \*\*\* .*(?:Killed|Error 137)$",
                ),
                KILLED,
            ),
        ]
    });
    SIGNS.iter().find(|(sign, _)| sign.is_match(log)).map(|(_, meaning)| *meaning)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_both_ends() {
        let mut log = Log::default();
        log.push(b"first");
        (0..100).for_each(|_| log.push(&[b'x'; 1 << 20]));
        log.push(b"last");
        let text = log.finish();
        assert!(text.starts_with("first") && text.ends_with("last") && text.contains("bytes left out"));
        assert!(text.len() < 2 * HALF + 100);
    }

    #[test]
    fn only_a_tools_own_words_make_a_failure_spurious() {
        let spurious = |log: &str| crate::engine::Exit { code: Some(1), log: log.into(), seconds: 0.0 }.spurious();
        assert!(spurious("cc1plus: out of memory allocating 65536 bytes").unwrap().contains("memory"));
        assert!(spurious("nvcc error   : 'cicc' died due to signal 9 (Kill signal)").unwrap().contains("killed"));
        assert!(
            spurious("k.cu:9:1: fatal error: error writing to a.s: No space left on device").unwrap().contains("disk")
        );
        assert_eq!(
            spurious(
                "k.cu(3): error: expected a \";\"\n    puts(\"x: out of memory\")\nk.cu:1:2: error: #error out of memory"
            ),
            None
        );
    }

    #[test]
    fn paths_become_portable() {
        let log =
            "/c/v/bin/../targets/x86_64-linux/include/a.h /w/1/tmp/tmpxft_00007cd9_00000000-7_k.ptx /w/1/src/k.cu";
        let aliases = [("/c/v".to_owned(), "$CUDA_HOME".to_owned())];
        assert_eq!(scrub(log, "/w/1", &aliases), "$CUDA_HOME/include/a.h k.ptx $MATRIX_WORK/src/k.cu");
    }
}
