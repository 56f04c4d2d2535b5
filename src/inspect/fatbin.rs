//! The container that holds a file's device code: one image for each arch.

use super::{cubin, number};
use crate::toolchain::Arch;

const MAGIC: usize = 0xBA55_ED50;
const MAX_IMAGE_BYTES: usize = 1 << 30;
// An entry's flags.
const LZ4: usize = 0x2000;
const ZSTD: usize = 0x8000;
const ARCH_SPECIFIC: usize = 0x10_0000;
const FAMILY_SPECIFIC: usize = 0x20_0000;

#[derive(Debug)]
pub struct Image {
    pub arch: Arch,
    pub compression: &'static str,
    pub stored_bytes: u64,
    /// A cubin, or PTX; empty for link-time IR, which cannot be read.
    pub code: Vec<u8>,
}

impl Image {
    /// A `.cubin` or `.ptx` file.
    pub fn bare(bytes: &[u8]) -> Option<Self> {
        let ptx = || {
            let start = std::str::from_utf8(bytes.get(..4096).unwrap_or(bytes))
                .ok()
                .filter(|text| text.contains("\n.version "))?;
            format!("compute_{}", start.split_once("\n.target sm_")?.1.split([',', '\n', ' ']).next()?).parse().ok()
        };
        Some(Self {
            arch: cubin::arch(bytes).or_else(ptx)?,
            compression: "none",
            stored_bytes: bytes.len() as u64,
            code: bytes.to_vec(),
        })
    }

    pub fn is_ptx(&self) -> bool {
        matches!(self.arch, Arch::Compute(..))
    }

    /// Of the file that it is kept in.
    pub fn ending(&self) -> &'static str {
        if self.is_ptx() { ".ptx.zst" } else { ".cubin.zst" }
    }

    pub fn abi(&self) -> Option<u8> {
        self.code.get(8).copied().filter(|_| !self.is_ptx())
    }

    /// Linking adds an empty cubin for nvcc's default arch, which says nothing about the build.
    pub fn has_code(&self) -> bool {
        self.is_ptx() || self.code.is_empty() || cubin::has_code(&self.code)
    }
}

pub fn is_one(bytes: &[u8]) -> bool {
    number::<4>(bytes, 0) == Some(MAGIC)
}

/// The images in a run of fatbins, and whether that is all of them: reading stops at the first thing that is not one.
pub fn read(mut bytes: &[u8]) -> (Vec<Image>, bool) {
    let (mut images, mut whole) = (vec![], true);
    while let Some((mut entries, rest)) = container(bytes) {
        while let Some((image, rest)) = entry(entries) {
            let readable =
                |image: &Image| image.is_ptx() || image.code.is_empty() || cubin::arch(&image.code).is_some();
            whole &= image.as_ref().is_some_and(readable);
            images.extend(image);
            entries = rest;
        }
        whole &= entries.iter().all(|byte| *byte == 0);
        // The linker pads between the fatbins of different objects.
        bytes = &rest[rest.iter().position(|byte| *byte != 0).unwrap_or(rest.len())..];
    }
    (images, whole && bytes.is_empty())
}

fn container(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let header = number::<2>(bytes, 6).filter(|header| *header >= 16 && number::<4>(bytes, 0) == Some(MAGIC))?;
    bytes.get(header..)?.split_at_checked(number::<8>(bytes, 8)?)
}

fn entry(bytes: &[u8]) -> Option<(Option<Image>, &[u8])> {
    let (kind, header, flags) =
        (number::<2>(bytes, 0)?, number::<4>(bytes, 4).filter(|header| *header >= 64)?, number::<8>(bytes, 40)?);
    let (stored, rest) = bytes.get(header..)?.split_at_checked(number::<8>(bytes, 8)?)?;
    let suffix = [(ARCH_SPECIFIC, 'a'), (FAMILY_SPECIFIC, 'f')]
        .into_iter()
        .find(|(flag, _)| flags & flag != 0)
        .map(|(_, suffix)| suffix);
    let (sm, size) = (number::<4>(bytes, 28)? as u32, number::<8>(bytes, 56)?.min(MAX_IMAGE_BYTES));
    let packed = stored.get(..number::<4>(bytes, 16)?)?;
    let (compression, code) = match flags & (LZ4 | ZSTD) {
        _ if kind > 2 => ("none", Some(vec![])),
        LZ4 => ("LZ4", lz4_flex::decompress(packed, size).ok()),
        ZSTD => ("zstd", zstd::bulk::decompress(packed, size).ok()),
        _ => ("none", Some(stored.to_vec())),
    };
    let arch = if kind == 1 { Arch::Compute(sm, suffix) } else { Arch::Sm(sm, suffix) };
    Some((code.map(|code| Image { arch, compression, stored_bytes: (header + stored.len()) as u64, code }), rest))
}
