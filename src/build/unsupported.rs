//! What a toolkit refuses before any build.

use crate::{
    results::{Cause, CauseKind, Coordinates, Fingerprint, Refusal},
    toolchain::Standard,
};

/// Why this toolkit cannot build this cell at all. These come from running it, so they are proven.
pub fn refusal(at: &Coordinates, fingerprint: &Fingerprint, guard_overridden: bool) -> Option<Cause> {
    let guard = fingerprint.refusal.as_ref().filter(|_| !guard_overridden);
    let (kind, what, why, fix) = if let Some(message) = guard {
        let family = at.compiler.family;
        let newest = fingerprint.newest(family).filter(|newest| *newest < at.compiler.major);
        let why =
            newest.map_or(message.trim_end_matches('.').into(), |newest| format!("it admits {family} up to {newest}"));
        let fix = newest.map(|newest| {
            format!("Use {family}-{newest} or a newer toolkit; -allow-unsupported-compiler lifts the guard at your own risk.")
        });
        (CauseKind::CompilerUnsupported, at.compiler.to_string(), why, fix)
    } else if !fingerprint.has_arch(at.arch) {
        let (oldest, newest) = (fingerprint.archs.first()?, fingerprint.archs.last()?);
        let (why, fix) = match at.arch.real() {
            arch if arch < *oldest => (
                format!("the oldest arch there is {oldest}"),
                format!("Use {oldest} or newer, and keep an older toolkit for {} GPUs.", at.arch),
            ),
            arch if arch.number() > newest.number() => (
                format!("the newest arch there is {newest}"),
                format!("Use a newer toolkit for {}, or ship PTX of an older arch.", at.arch),
            ),
            _ => (
                "nvcc does not list it".into(),
                format!("`matrix compat --arch {}` shows the toolkits that have it.", at.arch),
            ),
        };
        (CauseKind::ArchUnsupported, at.arch.to_string(), why, Some(fix))
    } else {
        let standard =
            at.variant.get("std")?.parse::<Standard>().ok().filter(|it| !fingerprint.standards.contains(it))?;
        let fix = format!("Use {} or a newer toolkit.", fingerprint.standards.last()?);
        (CauseKind::Dialect, format!("-std={standard}"), String::new(), Some(fix))
    };
    let refusal = Refusal { what, why };
    let cause = Cause::new(kind.clone(), refusal.summary(&kind, &at.toolkit.to_string()));
    Some(Cause { fix, proven: true, first_error: guard.cloned(), refusal: Some(refusal), ..cause })
}
