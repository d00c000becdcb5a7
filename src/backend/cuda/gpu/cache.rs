//! Compiled kernels on disk, each under a hash of all that went into it.
//!
//! A file is the cubin followed by the cubin's SHA-256. The cache only saves time: an entry that
//! is damaged is rebuilt, and one that cannot be written is done without.

use std::io::Write;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::Result;

/// Part of every key, so that another layout of the files would use other names.
const FORMAT: &str = "monograph kernel cache 1";

pub(super) fn default_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("MONOGRAPH_CACHE_DIR").filter(|folder| !folder.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("monograph")))
}

pub(super) fn get_or_build<'a>(
    folder: &Path,
    key: impl IntoIterator<Item = &'a str>,
    build: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let hash = key.into_iter().fold(Sha256::new_with_prefix(FORMAT), |hash, part| {
        hash.chain_update(part.len().to_le_bytes()).chain_update(part)
    });
    let path = folder.join(format!("{:x}.cubin", hash.finalize()));
    if let Some(cubin) = read(&path) {
        return Ok(cubin);
    }
    let cubin = build()?;
    let _ = write(folder, &path, &cubin);
    Ok(cubin)
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let bytes = std::fs::read(path).ok()?;
    let (cubin, checksum) = bytes.split_last_chunk::<32>()?;
    (Sha256::digest(cubin)[..] == checksum[..]).then(|| cubin.to_vec())
}

/// The rename keeps other processes from reading half a file.
fn write(folder: &Path, path: &Path, cubin: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(cubin)?;
    file.write_all(&Sha256::digest(cubin))?;
    file.persist(path)?;
    Ok(())
}
