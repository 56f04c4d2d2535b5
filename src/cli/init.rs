//! `matrix init`

use super::print;
use crate::files;
use anyhow::{Result, bail};
use include_dir::Dir;
use regex::Regex;
use std::path::{Path, PathBuf};

const MAX_TARGETS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Write out the matrices and kernels that ship with matrix instead; also what an empty folder gets
    #[arg(long)]
    shipped: bool,
}

pub fn run(args: Args) -> Result<u8> {
    let path = args.dir.join("matrix.toml");
    let targets = if args.shipped { String::new() } else { targets(&args.dir)? };
    if targets.is_empty() {
        write_shipped(&args.dir, false)?;
        let why = if args.shipped { "" } else { "There is no CUDA project here. " };
        return print(&format!(
            "{why}Wrote the shipped matrices/ and kernels/. Next: matrix run {}",
            files::normalise(&args.dir.join("matrices/cuda13.toml")).display()
        ));
    }
    if path.exists() {
        bail!("{} exists already, and was left as it is", path.display());
    }
    files::write_whole(&path, format!("{}{targets}", include_str!("first-matrix.toml")).as_bytes())?;
    let shown = files::normalise(&path);
    print(&format!("Wrote {0}. Next: matrix run {0}", shown.display()))
}

/// Files that exist are the user's, and are kept unless `replace`.
pub fn write_shipped(folder: &Path, replace: bool) -> std::io::Result<()> {
    fn write(dir: &Dir, folder: &Path, replace: bool) -> std::io::Result<()> {
        for file in dir.files() {
            let path = folder.join(file.path());
            if std::fs::read(&path).map_or(true, |known| replace && known != file.contents()) {
                files::write_whole(&path, file.contents())?;
            }
        }
        dir.dirs().try_for_each(|dir| write(dir, folder, replace))
    }
    write(&crate::SHIPPED_KERNELS, &folder.join("kernels"), replace)?;
    write(&crate::SHIPPED_MATRICES, &folder.join("matrices"), replace)
}

/// The `[[target]]` tables for a project; empty if it has no CUDA.
fn targets(dir: &Path) -> Result<String> {
    let dir = fs_err::canonicalize(dir)?;
    let read = |path: &Path| String::from_utf8_lossy(&std::fs::read(dir.join(path)).unwrap_or_default()).into_owned();
    let all: Vec<PathBuf> =
        crate::build::Listing::of_project(&dir, &[])?.files.iter().map(|path| files::relative(path, &dir)).collect();
    let ending_in = |endings: &[&str]| {
        Vec::from_iter(
            all.iter()
                .filter(|path| endings.iter().any(|ending| path.extension().is_some_and(|own| own == *ending)))
                .cloned(),
        )
    };
    let (cuda, code) = (ending_in(&["cu", "cuh"]), ending_in(&["cu", "cuh", "cpp", "cc", "c", "h", "hpp"]));
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let libraries = |paths: &[PathBuf]| {
        let headers = paths.iter().flat_map(|path| crate::build::scan::included(&read(path)).0);
        let names: std::collections::BTreeSet<_> =
            headers.filter_map(|header| crate::toolchain::libraries::with_header(&header)).map(quoted).collect();
        if names.is_empty() { String::new() } else { format!("libraries = [{}]\n", Vec::from_iter(names).join(", ")) }
    };
    let table = |name: &str, keys: String| {
        format!(
            "\n[[target]]\nname = {}\n{keys}",
            quoted(&name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"))
        )
    };
    let project = dir.file_name().unwrap_or_default().to_string_lossy();
    let forced = "# The project's own arch and compiler flags give way to each cell's. Without this they are a `mismatch`.\nforce = true\n";
    if cuda.is_empty() {
        return Ok(String::new());
    } else if dir.join("CMakeLists.txt").exists() {
        let own_archs =
            Regex::new(r"(?i)set\s*\(\s*CMAKE_CUDA_ARCHITECTURES|CUDA_ARCHITECTURES\s+.?[0-9an]|-gencode|-arch")?
                .is_match(&read("CMakeLists.txt".as_ref()));
        return Ok(table(
            &project,
            format!("cmake = \".\"\n{}{}", if own_archs { forced } else { "" }, libraries(&code)),
        ));
    } else if let Some(makefile) = ["GNUmakefile", "makefile", "Makefile"].iter().find(|name| dir.join(name).exists()) {
        let (knob, text) = (Regex::new(r"(?m)^\s*(CUDA\w*(?:PATH|HOME|DIR|ROOT))\s*[?:]?=")?, read(makefile.as_ref()));
        let roots = knob
            .captures_iter(&text)
            .map(|found| found[1].to_owned())
            .filter(|name| !name.contains("INC") && !name.contains("LIB") && !name.contains("BIN"));
        let roots: std::collections::BTreeSet<_> = roots.map(|name| format!(" {name}={{toolkit_root}}")).collect();
        let command = format!(
            "command = \"make NVCC={{nvcc}}{}\"  # also {{arch}}, {{arch_number}}, {{cxx}}, {{toolkit_root}}",
            String::from_iter(roots)
        );
        return Ok(table(&project, format!("{command}\n{forced}{}", libraries(&code))));
    }
    let main = Regex::new(r"\bint\s+main\s*\(")?;
    let sources: Vec<&PathBuf> =
        cuda.iter().filter(|path| path.extension().is_some_and(|ending| ending == "cu")).collect();
    if sources.len() > MAX_TARGETS {
        return Ok(table(&project, format!("sources = [\"**/*.cu\"]\nlink = false\n{}", libraries(&code))));
    }
    let one = |path: &&PathBuf| {
        let link = if sources.len() == 1 && main.is_match(&read(path)) || read(path).contains("matrix_bench.cuh") {
            ""
        } else {
            "link = false\n"
        };
        table(
            &path.with_extension("").to_string_lossy(),
            format!("sources = [{}]\n{link}{}", quoted(&path.to_string_lossy()), libraries(std::slice::from_ref(path))),
        )
    };
    Ok(sources.iter().map(one).collect())
}
