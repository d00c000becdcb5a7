//! The folder that `--out`, `--resume` and `--overwrite` choose.

use std::path::Path;

use monograph::Result;
use monograph::store::{Earlier, RunFolder, RunKind};

/// Without `out`, the folder is the next number in `parent`, or to resume the latest.
pub fn open(
    kind: RunKind,
    out: Option<&Path>,
    parent: &str,
    resume: bool,
    overwrite: bool,
) -> Result<RunFolder> {
    let earlier = match (resume, overwrite) {
        (true, _) => Earlier::Resume,
        (_, true) => Earlier::Overwrite,
        _ => Earlier::Keep,
    };
    match out {
        Some(out) => {
            RunFolder::ensure_kind(out, kind, earlier).and_then(|()| RunFolder::open(out, earlier))
        }
        None if resume => {
            let folder = RunFolder::latest(Path::new(parent))?;
            RunFolder::ensure_kind(folder.path(), kind, earlier).map(|()| folder)
        }
        None => RunFolder::numbered(Path::new(parent)),
    }
}
