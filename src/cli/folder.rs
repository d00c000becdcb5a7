//! The folder that `--out`, `--resume` and `--overwrite` choose.

use std::path::Path;

use monograph::Result;
use monograph::train::{Earlier, RunFolder};

/// Without `out`, the folder is the next number in `parent`, or to resume the latest.
pub fn open(out: Option<&Path>, parent: &str, resume: bool, overwrite: bool) -> Result<RunFolder> {
    match out {
        None if resume => RunFolder::latest(Path::new(parent)),
        None => RunFolder::numbered(Path::new(parent)),
        Some(out) if resume => RunFolder::open(out, Earlier::Resume),
        Some(out) if overwrite => RunFolder::open(out, Earlier::Overwrite),
        Some(out) => RunFolder::open(out, Earlier::Keep),
    }
}
