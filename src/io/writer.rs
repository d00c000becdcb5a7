//! Writes an array a chunk at a time.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use npyz::AutoSerialize;

use super::npy::write_header;
use super::{AtomicFile, InFile, Real};
use crate::{Error, Result};

/// Writes a `.npy` file or, if the name ends in `.csv`, a line for each index of the first axis.
pub struct ArrayWriter<T> {
    path: PathBuf,
    file: AtomicFile,
    values_per_line: Option<usize>,
    written: usize,
    total: usize,
    values: PhantomData<T>,
}

impl<T: Real + AutoSerialize> ArrayWriter<T> {
    /// Starts a file that appears at [`ArrayWriter::finish`].
    pub fn create(path: &Path, shape: &[usize]) -> Result<Self> {
        let (mut file, values_per_line) = start(path, shape)?;
        if values_per_line.is_none() {
            write_header::<T>(&mut file, shape).in_file(path)?;
        }
        let (path, total) = (path.to_owned(), shape.iter().product());
        Ok(Self { path, file, values_per_line, written: 0, total, values: PhantomData })
    }

    /// Appends values in row-major order.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        let first = self.written;
        self.written += values.len();
        let result: io::Result<()> = match self.values_per_line {
            None => self.file.write_all(bytemuck::cast_slice(values)),
            Some(width) => values.iter().zip(first + 1..).try_for_each(|(value, count)| {
                write!(self.file, "{value}{}", if count.is_multiple_of(width) { '\n' } else { ',' })
            }),
        };
        result.in_file(&self.path)
    }

    /// Completes the file, which must have all the values of its shape.
    pub fn finish(self) -> Result<()> {
        if self.written != self.total {
            let cause = format!("{} values were written, of {}", self.written, self.total);
            return Err(Error::Content { path: self.path, cause });
        }
        self.file.commit()
    }
}

/// The file for an array and, if it is a table, the values on each line.
pub(super) fn start(path: &Path, shape: &[usize]) -> Result<(AtomicFile, Option<usize>)> {
    let is = |extension| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    if is("npz") {
        let cause = "the result is one array; name the file .npy or .csv".to_owned();
        return Err(Error::Content { path: path.to_owned(), cause });
    }
    Ok((AtomicFile::create(path)?, is("csv").then(|| shape.iter().skip(1).product())))
}
