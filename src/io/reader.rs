//! Reads an array from a file of any format, whole or a chunk at a time.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::npy::{Data, Header};
use super::text::Text;
use super::{Array, Categories, Fault, Format, InFile, Npz, Real, csv, open};
use crate::memory::ensure_available;
use crate::{Error, Result};

/// The values in a chunk, unless one sample has more.
const CHUNK_VALUES: usize = 4 << 20;
/// With fewer samples in a chunk, a Fortran-order file is read a few bytes at a time. It is then
/// loaded whole, if it fits.
const FORTRAN_SAMPLES: usize = 256;

/// Reads numbers from a `.npy`, `.npz` or CSV file. `member` names the array to take from a `.npz`
/// file that holds several.
pub fn read_array<T: Real>(path: &Path, member: &str) -> Result<Array<T>> {
    Source::open(path, member)?.read_array(path)
}

/// [`read_array`] for the array `y`. It refuses a table with no header whose columns may not all be
/// targets.
pub fn read_targets(path: &Path) -> Result<Array<f64>> {
    match Source::open(path, "y")? {
        Source::Text(text) => csv::read_targets(&text).in_file(path),
        source => source.read_array(path),
    }
}

/// Reads text or numbers as categories, from the same files as [`read_array`].
pub fn read_categories(path: &Path, member: &str) -> Result<Categories> {
    match Source::open(path, member)? {
        Source::Npy(header, file) => header.read_categories(Data::File(&file)).in_file(path),
        Source::Npz(mut npz, name) => npz.read_categories(&name),
        Source::Text(text) => csv::read_categories(&text).in_file(path),
    }
}

enum Source {
    Npy(Header, File),
    Npz(Npz, String),
    Text(Text),
}

impl Source {
    fn open(path: &Path, member: &str) -> Result<Self> {
        let (mut file, format) = open(path).in_file(path)?;
        match format {
            Format::Npy => {
                let bytes = file.metadata().in_file(path)?.len();
                Ok(Self::Npy(Header::read(&mut file, bytes).in_file(path)?, file))
            }
            Format::Npz => {
                let npz = Npz::open(path)?;
                let name = npz.name_or_only(member);
                Ok(Self::Npz(npz, name))
            }
            Format::Text => Text::read(file).map(Self::Text).in_file(path),
        }
    }

    fn read_array<T: Real>(self, path: &Path) -> Result<Array<T>> {
        match self {
            Self::Npy(header, file) => header.read_array(Data::File(&file)).in_file(path),
            Self::Npz(mut npz, name) => npz.read(&name),
            Self::Text(text) => csv::read_array(&text).in_file(path),
        }
    }
}

/// Reads the same files as [`read_array`], a chunk at a time. A `.npy` file, or a row-major array in
/// a `.npz` file, may be larger than memory.
pub struct ArrayReader<T = f32> {
    path: PathBuf,
    shape: Vec<usize>,
    content: Content<T>,
}

enum Content<T> {
    Npy(Header, File),
    Npz(Npz, String),
    Loaded(Array<T>),
}

impl ArrayReader {
    /// Opens the file and reads its shape.
    pub fn open(path: &Path, member: &str) -> Result<Self> {
        Self::open_as(path, member)
    }
}

impl<T: Real> ArrayReader<T> {
    /// [`ArrayReader::open`], for values of either precision.
    pub fn open_as(path: &Path, member: &str) -> Result<Self> {
        let load = |array: Array<T>| (array.shape.clone(), Content::Loaded(array));
        let (shape, content) = match Source::open(path, member)? {
            Source::Npy(header, file) => (header.shape.clone(), Content::Npy(header, file)),
            Source::Npz(mut npz, name) => {
                match npz
                    .with_member(&name, |header, _| Ok((header.shape.clone(), header.fortran)))?
                {
                    (shape, false) => (shape, Content::Npz(npz, name)),
                    _ => load(npz.read(&name)?),
                }
            }
            text @ Source::Text(_) => load(text.read_array(path)?),
        };
        Ok(Self { path: path.to_owned(), shape, content })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The names in a table's header; none for other files.
    pub fn columns(&self) -> &[String] {
        if let Content::Loaded(array) = &self.content { &array.columns } else { &[] }
    }

    /// The axis that runs over `nodes`: 1 for `[samples, nodes]` and `[samples, nodes, channels]`,
    /// and 0 for one sample as a vector or a column.
    pub fn node_axis(&self, nodes: usize) -> Result<usize> {
        match self.shape[..] {
            [_, length] | [_, length, (1..)] if length == nodes => Ok(1),
            [length] | [length, 1] if length == nodes => Ok(0),
            _ => Err(Error::Content {
                path: self.path.clone(),
                cause: format!(
                    "its shape is {:?}, but the graph needs [samples, {nodes}]: a row for each \
                     sample, with a value for each node",
                    self.shape
                ),
            }),
        }
    }

    /// Passes all values to `visit` in row-major order, in chunks that hold whole samples of
    /// `sample_values` values each.
    pub fn for_each_chunk(
        self,
        sample_values: usize,
        mut visit: impl FnMut(&[T]) -> Result<()>,
    ) -> Result<()> {
        let Self { path, shape, content } = self;
        let total: usize = shape.iter().product();
        if sample_values == 0 || !total.is_multiple_of(sample_values) {
            let cause = format!("shape {shape:?} is not made of samples of {sample_values} values");
            return Err(Error::Content { path, cause });
        }
        let chunk = (CHUNK_VALUES / sample_values).max(1) * sample_values;
        ensure_available("one sample", size_of::<T>() * chunk.min(total))?;
        let mut spans = (0..total).step_by(chunk).map(|start| start..total.min(start + chunk));
        let mut buffer = vec![T::default(); chunk.min(total)];
        let loads_fortran = || {
            total / sample_values != shape[0]
                || chunk / sample_values < FORTRAN_SAMPLES
                    && ensure_available("the samples", total.saturating_mul(8)).is_ok()
        };
        match content {
            Content::Loaded(array) => array.values.chunks(chunk).try_for_each(visit),
            Content::Npy(header, file) if header.fortran && loads_fortran() => {
                let array = Source::Npy(header, file).read_array(&path)?;
                array.values.chunks(chunk).try_for_each(visit)
            }
            Content::Npy(header, file) => spans.try_for_each(|span| {
                let values = &mut buffer[..span.len()];
                header.read_numbers(&mut Data::File(&file), span.start, values).in_file(&path)?;
                visit(values)
            }),
            Content::Npz(mut npz, name) => npz.with_member(&name, |header, mut member| {
                spans.try_for_each(|span| {
                    let values = &mut buffer[..span.len()];
                    header.read_numbers(&mut member, span.start, values)?;
                    visit(values).map_err(Fault::Whole)
                })
            }),
        }
    }
}
