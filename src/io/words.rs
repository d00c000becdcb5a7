//! Writes an array of words, such as the names of classes, a chunk at a time.

use std::io::Write;
use std::path::Path;

use npyz::{DType, WriteOptions, WriterBuilder};

use super::headings::cell;
use super::{AtomicFile, Headings, InFile};
use crate::Result;

/// Like [`ArrayWriter`](super::ArrayWriter), for values that are places in a list of words. A
/// `.npy` file holds them as NumPy's `str`.
pub(crate) struct WordWriter<'a> {
    path: &'a Path,
    file: AtomicFile,
    headings: Headings,
    /// Each word as the file holds it.
    words: Vec<Vec<u8>>,
    values_per_line: Option<usize>,
    written: usize,
}

impl<'a> WordWriter<'a> {
    pub fn create(
        path: &'a Path,
        shape: &[usize],
        headings: Headings,
        words: &[String],
    ) -> Result<Self> {
        let (mut file, values_per_line) = super::writer::start(path, shape)?;
        headings.start(&mut file, path, values_per_line.is_some())?;
        let words = if values_per_line.is_some() {
            words.iter().map(|word| cell(word).into_bytes()).collect()
        } else {
            let length = words.iter().map(|word| word.chars().count()).fold(1, usize::max);
            let dtype = DType::Plain(format!("<U{length}").parse().expect("it is a dtype"));
            let shape: Vec<_> = shape.iter().map(|&side| side as u64).collect();
            let header = WriteOptions::new_header_only().dtype(dtype).shape(&shape);
            header.writer(&mut file).write_header_only().in_file(path)?;
            let padded = |word: &String| {
                let points = word.chars().map(u32::from).chain(std::iter::repeat(0));
                points.take(length).flat_map(u32::to_le_bytes).collect()
            };
            words.iter().map(padded).collect()
        };
        Ok(Self { path, file, headings, words, values_per_line, written: 0 })
    }

    pub fn write(&mut self, places: &[f64]) -> Result<()> {
        let mut bytes = Vec::new();
        for &place in places {
            let name = self.values_per_line.and_then(|it| self.headings.before(self.written, it));
            bytes.extend(name.unwrap_or_default().bytes());
            self.written += 1;
            bytes.extend(&self.words[place as usize]);
            let ends_line = self.values_per_line.map(|width| self.written.is_multiple_of(width));
            bytes.extend(ends_line.map(|ends_line| if ends_line { b'\n' } else { b',' }));
        }
        self.file.write_all(&bytes).in_file(self.path)
    }

    pub fn finish(self) -> Result<()> {
        self.file.commit()
    }
}
