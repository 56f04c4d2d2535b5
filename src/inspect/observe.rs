//! A cell's built files to its [`Observed`].

use super::{File, FileKind, Image, cubin, listing, names, ptxas::Usages};
use crate::{
    files,
    results::{Kernel, Linkage, Observed, Resources},
    toolchain::{Arch, Toolkit},
};
use std::collections::{BTreeMap, BTreeSet};

/// Also gives the images that hold the user's kernels, by the path that each [`Kernel`] names.
/// `only` picks one arch out of a batch.
pub fn observe<'a>(built: &'a [File], usages: &Usages, only: Option<Arch>) -> (Observed, BTreeMap<String, &'a Image>) {
    let wanted = |image: &&Image| only.is_none_or(|arch| image.arch == arch);
    let (objects, linked): (Vec<&File>, Vec<&File>) = built.iter().partition(|file| file.kind == FileKind::Object);
    // Objects hold the user's code alone; a linked file adds that of static libraries. Link-time IR has none yet.
    let readable = |file: &&File| file.images.iter().any(|image| !image.is_ptx() && !image.code.is_empty());
    let from_objects = linked.is_empty()
        || objects.iter().any(readable)
        || !linked.iter().any(|file| file.images.iter().any(|image| !image.is_ptx() && image.has_code()));
    let with_code = if from_objects && objects.iter().any(|file| !file.images.is_empty()) { &objects } else { &linked };
    let images: Vec<&Image> =
        with_code.iter().flat_map(|file| &file.images).filter(wanted).filter(|image| image.has_code()).collect();

    let products = if linked.is_empty() { &objects } else { &linked };
    let others: u64 = products
        .iter()
        .flat_map(|file| &file.images)
        .filter(|image| !wanted(image))
        .map(|image| image.stored_bytes)
        .sum();
    let mut observed = Observed {
        archs: images.iter().map(|image| image.arch).collect(),
        binary_bytes: products.iter().map(|file| file.bytes).sum::<u64>().saturating_sub(others),
        device_code_bytes: images.iter().map(|image| image.stored_bytes).sum(),
        formats: images
            .iter()
            .map(|image| image.abi().map_or(format!("PTX {}", image.compression), |abi| format!("cubin ABI {abi}")))
            .collect(),
        executable: !linked.is_empty() && linked.iter().all(|file| file.kind == FileKind::Executable),
        unread: built.iter().filter(|file| file.unread).map(|file| file.name.clone()).collect(),
        ..Observed::default()
    };

    // With several archs in one cell, the kernels are those of the newest machine code.
    let machine_code =
        images.iter().filter(|image| !image.is_ptx() && !image.code.is_empty()).map(|image| image.arch).max();
    let shown = machine_code.or(images.iter().map(|image| image.arch).max());
    let (mut kept, mut kernel_symbols) = (BTreeMap::new(), BTreeSet::new());
    for image in images.iter().filter(|image| Some(image.arch) == shown) {
        let path = format!("code/{}{}", files::hash(&image.code), image.ending());
        for (mangled, hash, resources) in functions(image, usages, &mut observed) {
            if let Some(library) = names::library(&mangled) {
                observed.library_kernels.entry(library.to_owned()).or_default().insert(hash[..12].to_owned());
            } else if !mangled.starts_with("__cuda") && !mangled.starts_with("__internal") && !mangled.starts_with('$')
            {
                let name = names::readable(&mangled);
                if observed.kernels.get(&name).is_none_or(|known| known.hash != hash) {
                    let mut free = std::iter::once(name.clone()).chain((2..).map(|count| format!("{name} #{count}")));
                    let name = free.find(|name| !observed.kernels.contains_key(name)).expect("numbers do not run out");
                    observed.kernels.insert(name, Kernel { hash, resources, image: path.clone() });
                    kept.insert(path.clone(), *image);
                }
                kernel_symbols.insert(mangled);
            }
        }
    }
    let hashes: Vec<_> = observed.kernels.values().map(|kernel| &kernel.hash).collect();
    observed.code_hash = files::hash_json(&(hashes, &observed.library_kernels));
    observed.symbols = symbols(built, &kernel_symbols);
    (observed, kept)
}

fn functions(image: &Image, usages: &Usages, observed: &mut Observed) -> Vec<(String, String, Option<Resources>)> {
    if image.is_ptx() {
        let text = String::from_utf8_lossy(&image.code);
        let release = text.split_once("Cuda compilation tools, release ").and_then(|(_, rest)| rest.split(',').next());
        observed.toolkits.extend(release.and_then(|release| release.parse::<Toolkit>().ok()));
        let functions = listing::ptx(&text);
        return functions.into_iter().map(|(mangled, body)| (mangled, files::hash(body), None)).collect();
    }
    let arch = format!("sm_{}", image.arch.number().unwrap_or(0));
    let function = |function: cubin::Function| {
        observed.toolkits.extend(function.toolkit);
        let usage = usages.get(&(arch.clone(), function.mangled.to_owned())).copied().unwrap_or_default();
        let shared = usage.shared.unwrap_or(function.resources.shared);
        let resources = Resources {
            spill_stores: usage.spill_stores,
            spill_loads: usage.spill_loads,
            shared,
            ..function.resources
        };
        (function.mangled.to_owned(), files::hash(function.code), Some(resources))
    };
    cubin::functions(&image.code).into_iter().map(function).collect()
}

/// The symbols that are the user's interface. Whether an inline or static function has one is the optimiser's whim,
/// so weak and local symbols count only for kernels.
fn symbols(built: &[File], kernels: &BTreeSet<String>) -> BTreeMap<String, Linkage> {
    let of_kind = |kind| built.iter().filter(move |file| file.kind == kind);
    // A shared library has the last word on what is exported. An executable's table is mostly the runtime's.
    let kind = [FileKind::Library, FileKind::Object].into_iter().find(|kind| of_kind(*kind).next().is_some());
    let mut symbols = BTreeMap::new();
    for (mangled, linkage) in kind.into_iter().flat_map(of_kind).flat_map(|file| &file.symbols) {
        let counts = match linkage {
            _ if mangled.contains("_GLOBAL__N") || mangled.starts_with("_ZL") || names::is_internal(mangled) => false,
            Linkage::Global | Linkage::Hidden => true,
            Linkage::Undefined => mangled.starts_with("_Z"),
            _ => kernels.contains(mangled),
        };
        if counts {
            let known = symbols.entry(names::readable(mangled)).or_insert(Linkage::Undefined);
            *known = linkage.clone().min(known.clone());
        }
    }
    symbols
}
