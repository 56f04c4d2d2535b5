//! Really runs a call, and gathers what it left.

use super::{
    Call, Outcome, Phase, Request, Role, Runner, Tool, WORK, clang, depfile, other_toolkits,
    shell::{Files, Shell},
    system_folders,
};
use crate::{
    engine::{InfraError, InfraResult, Provision},
    files,
    text::{
        shell::{line, quote},
        unique,
    },
    toolchain::CudaCompiler,
};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::{cell::Cell, collections::BTreeMap, sync::LazyLock, time::Instant};

/// nvcc's front ends chase pointers through a large heap, which huge pages make quicker. glibc before 2.35 ignores this.
const HUGE_PAGES: &str = r#""GLIBC_TUNABLES=${GLIBC_TUNABLES-glibc.malloc.hugetlb=1}""#;
/// The most that is kept of each of a call's two output streams.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

/// All that one run of a compiler gave.
#[derive(Clone, Serialize, Deserialize)]
pub struct Executed {
    pub outcome: Outcome,
    pub stdout: String,
    pub stderr: String,
    /// The text of its dependency file, if it was made to write one.
    pub depfile: String,
    /// All the files that it read, as the compiler named them.
    #[serde(skip)]
    pub listed_reads: Option<Vec<String>>,
}

/// Adds one to a count for as long as it lives.
struct Counted<'a>(&'a Cell<u32>);

impl<'a> Counted<'a> {
    fn new(count: &'a Cell<u32>) -> Self {
        count.update(|count| count + 1);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

impl Runner<'_> {
    /// The shell line that runs the real compiler.
    pub fn command(&self, call: &Call) -> String {
        let Provision { cuda_home, cc, cxx, cuda_compiler, .. } = self.provision;
        let translation = self.translation(call);
        let call = translation.as_ref().map_or(call, |translation| &translation.call);
        let program = match call.tool {
            Tool::Cc => cc.clone(),
            Tool::Cxx => cxx.clone(),
            Tool::Nvcc => format!("{cuda_home}/bin/nvcc"),
        };
        let arguments = match self.provision.has_own_c_library {
            true => system_folders::searched_last(&call.arguments),
            false => call.arguments.clone(),
        };
        let mut words = vec![program];
        if call.tool == Tool::Nvcc && self.foreign_host_compiler(call).is_none() {
            // nvcc 12.4 and older ignore NVCC_CCBIN.
            words.extend(["-ccbin".to_owned(), cxx.clone()]);
            words.extend(arguments.without(&[Role::HostCompiler]).words());
        } else {
            words.extend(arguments.words());
        }
        if call.tool == Tool::Nvcc && *cuda_compiler == CudaCompiler::Clang {
            // nvcc only links here, or answers a question, so its limit on clang's version does not count.
            words.push("-allow-unsupported-compiler".into());
        } else if call.is_clang_cuda() && call.compiled_file().is_some() && !self.is_probe(call) {
            // ptxas's figures are the only record of spills.
            words.extend(["-Xcuda-ptxas".into(), "-v".into()]);
        }
        if call.phase() == Phase::Link {
            words.extend(self.search_path_for_indirect_libraries(call));
        }
        format!("env -u NVCC_PREPEND_FLAGS -u NVCC_APPEND_FLAGS MATRIX_IN_COMPILER=1 {HUGE_PAGES} {}", line(words))
    }

    /// The call of clang that is run in place of this one, if any is. A build system's trial of nvcc gets the real nvcc.
    pub(super) fn translation(&self, call: &Call) -> Option<clang::Translation> {
        let is_for_clang = self.provision.cuda_compiler == CudaCompiler::Clang && !self.is_probe(call);
        if is_for_clang { clang::translate(call) } else { None }
    }

    /// The options that let a link find the libraries that its libraries need, such as libstdc++ for a C program. A
    /// stock linker looks in the system's folders and along each `-rpath`, but conda-forge's only inside its sysroot.
    fn search_path_for_indirect_libraries(&self, call: &Call) -> Vec<String> {
        static RPATH: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"-rpath[,= ](?:-Wl,|-Xlinker )?([^, ]+)").expect("the pattern is valid"));
        let arguments = call.arguments.words().join(" ");
        let mut folders: Vec<&str> = RPATH.captures_iter(&arguments).map(|found| found.extract::<1>().1[0]).collect();
        // nvcc hands its options to a shell, which would expand `$ORIGIN`.
        folders.retain(|folder| !folder.contains(['$', '"', '\'', '\\']));
        folders.extend(self.provision.library_dirs.iter().map(String::as_str));
        if folders.is_empty() { vec![] } else { vec!["-Xlinker".into(), format!("-rpath-link={}", folders.join(":"))] }
    }

    /// What the call's `-ccbin` names, unless that is the cell's compiler or its shim.
    pub(super) fn foreign_host_compiler<'c>(&self, call: &'c Call) -> Option<&'c str> {
        let named = call.arguments.last(Role::HostCompiler)?;
        let is_cells = named == self.provision.cxx || named.starts_with(&format!("{WORK}/shim/own/"));
        (!is_cells).then_some(named)
    }

    /// The script that runs `call`, and leaves its exit code and all else that we want in `$call/out`.
    fn script(&self, shell: &Shell, call: &Call, object: Option<&str>, request: Request) -> String {
        let mut call = call.clone();
        let mut before = String::new();
        let mut after = String::new();
        if let Some(object) = object {
            after += &format!("[ $code != 0 ] || cp -- {} \"$call/out/object\"\n", quote(object));
        }
        if let Some(object) = object
            && call.can_list_reads()
        {
            let depfile = depfile::wanted(&call, object).unwrap_or(format!("{}/depfile", shell.path()));
            // The call may ask for the user's headers only, and we need them all.
            let others = call.arguments.without(&[Role::WriteDependencies, Role::DependencyFile]);
            call.arguments = others.with(["-MD", "-MF", &depfile]);
            before += &format!("rm -f -- {}\n", quote(&depfile));
            // A compile that had no folder to write to says nothing about its source. Without this list it is not cached.
            let has_folder = format!("[ -w \"$(dirname -- {})\" ]", quote(object));
            after += &format!("{has_folder} && cp -- {} \"$call/out/depfile\"\n", quote(&depfile));
        }
        // clang's dependency file leaves out the headers that only the device's passes read.
        let is_by_clang = call.is_clang_cuda() || self.translation(&call).is_some();
        let list_headers =
            if is_by_clang { r#"CC_PRINT_HEADERS=1 CC_PRINT_HEADERS_FILE="$call/out/headers" "# } else { "" };
        if request.is_batch {
            call.arguments.extend(["--keep", "--keep-dir", &format!("{}/keep", shell.path())]);
            before += "mkdir \"$call/keep\"\n";
            after += &format!("dry_run() {{ {} --dryrun; }}\n{}", self.command(&call), include_str!("stubs.sh"));
        }
        let command = self.command(&call);
        // The errors wait in memory until the compiler has removed its temporary files, so that a full disk shows.
        format!(
            r#": >"$call/started"
{before}errors=$({list_headers}{command} 2>&1 >"$call/stdout")
code=$?
{{
{after}printf %s "${{errors:+$errors
}}" >"$call/stderr" &&
for stream in stdout stderr; do head -c {MAX_OUTPUT_BYTES} "$call/$stream" >"$call/out/$stream"; done &&
echo $code >"$call/out/code"
}} 2>"$call/out/shell-errors"
cat "$call/stdout"; cat "$call/stderr" >&2"#
        )
    }

    /// `object` is the output of a compile. That file is then kept, and so is the list of what it read, if it can be had.
    pub(super) async fn execute(
        &self,
        shell: &mut Shell<'_>,
        call: &Call,
        object: Option<&str>,
        request: Request,
    ) -> InfraResult<Executed> {
        let script = self.script(shell, call, object, request);
        let waiting = Counted::new(&self.waiting);
        let slot = self.slots.take(request.weight).await;
        let running = Counted::new(&self.running);
        drop(waiting);
        let started = Instant::now();
        let has_ended = shell.send(&script, vec![]).await?;
        let seconds = (started.elapsed().as_secs_f64() * 100.0).round() / 100.0;
        drop((slot, running));

        let left = if has_ended { shell.collect().await? } else { Files::new() };
        let is_probe = self.is_probe(call);
        if call.source().is_some() && !is_probe {
            self.cache.compiled.update(|count| count + 1);
        }
        let code = shell.text(&left, "code").trim().parse().ok();
        if has_ended && code.is_none() {
            return Err(self.missing_exit_code());
        }
        let depfile = shell.text(&left, "depfile");
        let headers = shell.text(&left, "headers");
        let tool = if self.translation(call).is_some() { Tool::Cxx } else { call.tool };
        let listed_reads = depfile::parse(&depfile, tool)
            .map(|reads| unique(reads.into_iter().chain(depfile::printed_headers(&headers))));
        let reads: Option<Vec<String>> =
            listed_reads.as_ref().map(|reads| reads.iter().map(|path| call.resolve(path)).collect());
        let mut other_toolkits = vec![];
        if code.is_some() && !is_probe {
            other_toolkits =
                other_toolkits::find(shell, call, reads.as_deref(), |path| self.is_toolchains(path)).await?;
        }
        let outcome = Outcome {
            id: format!("{:016x}", fastrand::u64(..)),
            code,
            seconds,
            other_toolkits,
            read_toolkit: reads.iter().flatten().any(|path| self.is_toolkits(path)),
            reads: reads.map(|reads| reads.into_iter().filter(|path| !self.is_toolchains(path)).collect()),
            object: left.get("object").map(|object| self.cache.blobs().put(object, "")).transpose()?,
            arch_objects: self.keep_arch_objects(&left)?,
            must_build_apart: left.contains_key("apart"),
            ..Outcome::default()
        };
        let stream = |name| self.secrets.mask(&shell.text(&left, name));
        Ok(Executed { outcome, stdout: stream("stdout"), stderr: stream("stderr"), depfile, listed_reads })
    }

    /// Stores the objects that `stubs.sh` made.
    fn keep_arch_objects(&self, left: &Files) -> InfraResult<BTreeMap<u32, String>> {
        let mut blobs = BTreeMap::new();
        for (name, bytes) in left {
            if let Some(Ok(number)) = name.strip_prefix("object.").map(str::parse) {
                blobs.insert(number, self.cache.blobs().put(bytes, "")?);
            }
        }
        Ok(blobs)
    }

    fn missing_exit_code(&self) -> InfraError {
        let is_full = files::free_space(self.workspace.root().as_ref()).is_ok_and(|free| free < 1 << 20);
        let why = if is_full { "the disk is full" } else { "its shell ended first" };
        InfraError::Failed(format!("No verdict: a compile left no status, as {why}."))
    }
}
