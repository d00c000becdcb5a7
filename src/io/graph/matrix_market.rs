//! The Matrix Market exchange format: coordinate and array files of real, integer or pattern values.

use monograph_plan::graph::Entry;

use super::assembly::{assemble, without_zeros};
use crate::Csr;
use crate::io::cells::Separator;
use crate::io::text::{self, Text, as_index, excerpt, number, whole_number};
use crate::io::{Array, Parsed, Real, refuse};
use crate::memory::ensure_available;

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
}

impl Symmetry {
    /// The factor between the triangle that a file stores and the one that it leaves out.
    fn mirror(self) -> Option<f64> {
        match self {
            Self::General => None,
            Self::Symmetric => Some(1.0),
            Self::Skew => Some(-1.0),
        }
    }
}

struct Banner {
    coordinate: bool,
    pattern: bool,
    symmetry: Symmetry,
    /// The format, field and symmetry as the file has them.
    words: String,
}

/// The banner's line, if the text starts with one.
pub fn banner_line(text: &Text) -> Option<&str> {
    text::lines(text.all()).take_while(|line| text::comment(line).is_some()).find(|line| {
        let name = line.trim_start_matches(['%', ' ', '\t']).split_whitespace().next();
        name.is_some_and(|name| name.eq_ignore_ascii_case("MatrixMarket"))
    })
}

/// Reads a text that has a [`banner_line`]. Its memory is free again before the matrix is built.
pub fn read(whole: Text) -> Parsed<(Csr, String)> {
    let (text, banner_line) = (&whole, banner_line(&whole).unwrap_or(whole.all()));
    let banner = Banner::parse(banner_line).map_err(|cause| text.fault(banner_line, cause))?;
    let Some(size_line) = text::content_lines(text.after(banner_line)).next() else {
        refuse!("it is truncated: no size follows the banner");
    };
    let body = text.after(size_line);
    let [rows, columns, count] =
        banner.size(size_line, body.len()).map_err(|cause| text.fault(size_line, cause))?;
    let check_count = |found: usize| {
        if found != count {
            let cause = if found < count { "it is truncated: " } else { "" };
            refuse!("{cause}the header promises {count} entries, but {found} follow");
        }
        Ok(())
    };
    let (size, mirror) = ([rows, columns], banner.symmetry.mirror());
    let matrix = if banner.coordinate {
        let entries = read_coordinates(text, body, &banner, size)?;
        drop(whole);
        check_count(entries.len())?;
        if mirror.is_some() {
            check_one_triangle(&entries)?;
        }
        assemble(size, count, entries.iter().copied(), mirror)?
    } else {
        let values = read_values(text, body)?;
        drop(whole);
        check_count(values.len())?;
        let entries = banner.places(size).zip(&values).map(|((i, j), &value)| (i, j, value));
        let nonzeros = values.iter().filter(|&&value| value != 0.0).count();
        assemble(size, nonzeros, entries.filter(|entry| entry.2 != 0.0), mirror)?
    };
    Ok((without_zeros(matrix)?, format!("Matrix Market, {}", banner.words)))
}

/// A matrix with its zeros.
pub fn dense<T: Real>(matrix: &Csr) -> crate::Result<Array<T>> {
    let (rows, columns) = (matrix.rows(), matrix.columns());
    ensure_available("the array", rows * columns * size_of::<T>())?;
    let mut values = vec![T::default(); rows * columns];
    matrix
        .entries()
        .for_each(|(i, j, value)| values[i as usize * columns + j as usize] = T::nearest(value));
    Ok(Array::new(&[rows, columns], values))
}

fn read_values(text: &Text, body: &str) -> Parsed<Vec<f64>> {
    let take = |numbers: &[f64], values: &mut Vec<f64>| {
        values.extend(numbers);
        Some(())
    };
    text.parse_numbers(body, Separator::Blanks, take, |line, values| {
        let add = |cell: &&str| number(cell, false).map(|value| values.push(value));
        Separator::Blanks.split(line, |cells| cells.iter().try_for_each(add))
    })
}

fn read_coordinates(
    text: &Text,
    body: &str,
    banner: &Banner,
    size: [usize; 2],
) -> Parsed<Vec<Entry>> {
    let index = |cell: &str, axis: usize| match whole_number(cell)? {
        index if (1..=size[axis]).contains(&index) => Ok(index as u32 - 1),
        index => Err(format!(
            "{} {index} is out of the range 1 to {}",
            ["row", "column"][axis],
            size[axis]
        )),
    };
    let is_allowed = |&(row, column, value): &Entry| {
        banner.symmetry != Symmetry::Skew || row != column || value == 0.0
    };
    let take = |numbers: &[f64], entries: &mut Vec<Entry>| {
        let (row, column, value) = match (numbers, banner.pattern) {
            (&[row, column], true) => (row, column, 1.0),
            (&[row, column, value], false) => (row, column, value),
            _ => return None,
        };
        let index = |number, axis: usize| {
            as_index(number)?.checked_sub(1).filter(|&index| index < size[axis] as u32)
        };
        let entry = (index(row, 0)?, index(column, 1)?, value);
        is_allowed(&entry).then(|| entries.push(entry))
    };
    text.parse_numbers(body, Separator::Blanks, take, |line, entries| {
        let (row, column, value) =
            Separator::Blanks.split(line, |cells| match (cells, banner.pattern) {
                (&[row, column], true) => Ok((index(row, 0)?, index(column, 1)?, 1.0)),
                (&[row, column, value], false) => {
                    Ok((index(row, 0)?, index(column, 1)?, number(value, false)?))
                }
                (_, true) => Err(format!("{} is not `row column`", excerpt(line))),
                _ if cells.len() < 3 => {
                    Err(format!("{} is truncated: an entry is `row column value`", excerpt(line)))
                }
                _ => Err(format!("{} is not `row column value`", excerpt(line))),
            })?;
        if !is_allowed(&(row, column, value)) {
            return Err("a skew-symmetric matrix has no diagonal".to_owned());
        }
        entries.push((row, column, value));
        Ok(())
    })
}

impl Banner {
    fn parse(line: &str) -> Result<Self, String> {
        let lower = line.trim_start_matches(['%', ' ', '\t']).to_lowercase();
        let words: Vec<_> = lower.split_whitespace().skip(1).collect();
        let ["matrix", format @ ("coordinate" | "array"), field, symmetry, ..] = words[..] else {
            return Err(
                "the banner must be like `%%MatrixMarket matrix coordinate real general`".into()
            );
        };
        let pattern = match (format, field) {
            (_, "real" | "double" | "integer" | "unsigned-integer") => false,
            ("coordinate", "pattern") => true,
            _ => {
                return Err(format!(
                    "{} values are not read, only real, integer and pattern",
                    excerpt(field)
                ));
            }
        };
        let words = format!("{format} {field} {symmetry}");
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" | "hermitian" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => {
                return Err(format!(
                    "{} is not general, symmetric or skew-symmetric",
                    excerpt(symmetry)
                ));
            }
        };
        Ok(Self { coordinate: format == "coordinate", pattern, symmetry, words })
    }

    /// The rows, columns and entries, which `bytes` of text must be able to hold.
    fn size(&self, line: &str, bytes: usize) -> Result<[usize; 3], String> {
        let numbers = Separator::Blanks.cells(line).into_iter().map(|cell| whole_number(&cell));
        let (rows, columns, count) =
            match (&numbers.collect::<Result<Vec<_>, _>>()?[..], self.coordinate) {
                (&[rows, columns, count], true) => (rows, columns, count),
                (&[rows, columns], false) => {
                    let count = match self.symmetry {
                        Symmetry::General => rows.saturating_mul(columns),
                        Symmetry::Symmetric => rows.saturating_mul(rows.saturating_add(1)) / 2,
                        Symmetry::Skew => rows.saturating_mul(rows.saturating_sub(1)) / 2,
                    };
                    (rows, columns, count)
                }
                (_, true) => return Err("the size must be `rows columns entries`".to_owned()),
                (_, false) => return Err("the size must be `rows columns`".to_owned()),
            };
        if self.symmetry != Symmetry::General && rows != columns {
            return Err(format!("a symmetric matrix cannot be {rows} × {columns}"));
        }
        Csr::check_size(rows, columns, count).map_err(|error| error.to_string())?;
        if count > bytes {
            return Err(format!(
                "the file is truncated: {bytes} bytes cannot hold {count} entries"
            ));
        }
        Ok([rows, columns, count])
    }

    /// The row and column of each value of an array.
    fn places(&self, [rows, columns]: [usize; 2]) -> impl Iterator<Item = (u32, u32)> + Clone {
        (0..columns as u32).flat_map(move |column| {
            let first = match self.symmetry {
                Symmetry::General => 0,
                Symmetry::Symmetric => column,
                Symmetry::Skew => column + 1,
            };
            (first..rows as u32).map(move |row| (row, column))
        })
    }
}

/// A symmetric file should store the lower triangle. Some store the upper, but none may store both.
fn check_one_triangle(entries: &[Entry]) -> Parsed<()> {
    if entries.iter().all(|e| e.0 >= e.1) || entries.iter().all(|e| e.0 <= e.1) {
        return Ok(());
    }
    let mut upper: Vec<_> = entries.iter().filter(|e| e.0 < e.1).map(|e| (e.1, e.0)).collect();
    upper.sort_unstable();
    let twice = entries.iter().find(|e| upper.binary_search(&(e.0, e.1)).is_ok());
    let Some((row, column)) = twice.map(|e| (e.0 + 1, e.1 + 1)) else { return Ok(()) };
    refuse!(
        "it lists both ({row}, {column}) and ({column}, {row}), so mirroring would count them \
         twice; if it holds the whole matrix, its banner must say `general`"
    )
}
