//! Files that appear whole or not at all.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use tempfile::TempPath;

use super::InFile;
use crate::{Error, Result};

/// After so many bytes, the disk starts on them while the rest is computed.
const SYNC_BYTES: usize = 8 << 20;

/// The hidden files of all [`AtomicFile`]s.
static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// A file that takes its name, and replaces any earlier one, only at [`AtomicFile::commit`].
pub struct AtomicFile {
    path: PathBuf,
    file: BufWriter<File>,
    temporary: TempPath,
    _listed: Listed,
    /// The bytes since a thread last started to put the file on the disk, and that thread.
    unsynced: usize,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

/// A name in [`UNFINISHED`].
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        unfinished().remove(&self.0);
    }
}

fn unfinished() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the process at once, as after Ctrl-C, and leaves no hidden file of an [`AtomicFile`].
pub fn exit_without_unfinished_files(code: i32) -> ! {
    // The lock is held to the end, so that no other file is started.
    let names = unfinished();
    names.iter().for_each(|name| drop(fs::remove_file(name)));
    std::process::exit(code)
}

impl AtomicFile {
    /// Starts a hidden file beside `path`, which is removed if it is dropped uncommitted.
    pub fn create(path: &Path) -> Result<Self> {
        Self::beside(path).in_file(path)
    }

    fn beside(path: &Path) -> io::Result<Self> {
        // A symbolic link stays, and its target is replaced.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let earlier = fs::metadata(&path).ok();
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return Err(io::Error::other("it is a folder or a device, not a file"));
        }
        let mut names = unfinished();
        // `make_in` leaves the permissions to the umask; tempfile's own files are private.
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".monograph-")
            .make_in(folder_of(&path), |name| File::create_new(name))?
            .into_parts();
        if let Some(earlier) = earlier {
            file.set_permissions(earlier.permissions())?;
        }
        names.insert(temporary.to_path_buf());
        let _listed = Listed(temporary.to_path_buf());
        Ok(Self {
            path,
            file: BufWriter::new(file),
            temporary,
            _listed,
            unsynced: 0,
            syncing: None,
        })
    }

    fn start_sync(&mut self) -> io::Result<()> {
        finish_sync(self.syncing.take())?;
        let file = self.file.get_ref().try_clone()?;
        self.syncing = Some(thread::Builder::new().spawn(move || file.sync_data())?);
        self.unsynced = 0;
        Ok(())
    }

    /// Puts the content on the disk, then gives the file its name.
    pub fn commit(self) -> Result<()> {
        let Self { path, file, temporary, syncing, _listed, .. } = self;
        let rename = || -> io::Result<()> {
            finish_sync(syncing)?;
            file.into_inner()?.sync_all()?;
            temporary.persist(&path)?;
            if cfg!(unix) { File::open(folder_of(&path))?.sync_all() } else { Ok(()) }
        };
        rename().in_file(&path)
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.unsynced += written;
        if self.unsynced >= SYNC_BYTES && self.syncing.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.start_sync()?;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

/// Writes a whole [`AtomicFile`].
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.write_all(content.as_ref()).in_file(path)?;
    file.commit()
}

/// Refuses an output that would replace one of the inputs.
pub fn ensure_distinct(output: &Path, inputs: &[&Path]) -> Result<()> {
    let resolved = output.canonicalize().ok();
    if resolved.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == resolved) {
        let cause = "it is an input, and the output would replace it".to_owned();
        return Err(Error::Content { path: output.to_owned(), cause });
    }
    Ok(())
}

/// The system reports a failed write only once, so no thread's result may be dropped.
fn finish_sync(syncing: Option<JoinHandle<io::Result<()>>>) -> io::Result<()> {
    syncing.map_or(Ok(()), |thread| thread.join().expect("syncing does not panic"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
