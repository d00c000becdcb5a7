//! Writes an array of words, such as the names of classes, a chunk at a time.

use std::io::Write;
use std::path::Path;

use npyz::{DType, WriteOptions, WriterBuilder};

use super::{AtomicFile, InFile};
use crate::Result;

/// Like [`ArrayWriter`](super::ArrayWriter), for values that are places in a list of words. A
/// `.npy` file holds them as NumPy's `str`.
pub(crate) struct WordWriter<'a> {
    path: &'a Path,
    file: AtomicFile,
    /// Each word as the file holds it.
    words: Vec<Vec<u8>>,
    values_per_line: Option<usize>,
    written: usize,
}

impl<'a> WordWriter<'a> {
    pub fn create(
        path: &'a Path,
        shape: &[usize],
        header: &[String],
        words: &[String],
    ) -> Result<Self> {
        let (mut file, values_per_line) = super::writer::start(path, shape)?;
        super::writer::write_names(&mut file, values_per_line, header).in_file(path)?;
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
        Ok(Self { path, file, words, values_per_line, written: 0 })
    }

    pub fn write(&mut self, places: &[f64]) -> Result<()> {
        let mut bytes = Vec::new();
        for &place in places {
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

/// Quotes hold a word together, and an apostrophe keeps a spreadsheet from running it as a formula.
pub(super) fn cell(word: &str) -> String {
    let is_formula = word.len() > 1 && word.starts_with(['=', '+', '-', '@', '\t', '\r']);
    let guard = if is_formula { "'" } else { "" };
    match word.contains([',', ';', '\t', '"', '\n', '\r']) {
        true => format!("\"{guard}{}\"", word.replace('"', "\"\"")),
        false => format!("{guard}{word}"),
    }
}
