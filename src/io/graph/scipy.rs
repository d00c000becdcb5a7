//! The files of `scipy.sparse.save_npz`: CSR, CSC, BSR, COO and DIA.

use super::assembly::{assemble, without_zeros};
use crate::Csr;
use crate::io::{Array, Npz, Parsed, refuse};
use crate::memory::ensure_available;

pub(super) fn read(npz: &mut Npz) -> Parsed<(Csr, String)> {
    let format = npz.read_categories("format")?.labels.concat();
    let [rows, columns] = npz.read::<f64>("shape")?.values[..] else {
        refuse!("the sparse array must have two axes");
    };
    if let Some(side) = [rows, columns].iter().find(|side| **side < 0.0 || side.fract() != 0.0) {
        refuse!("array `shape` holds {side}, which is out of range for this matrix");
    }
    let [rows, columns] = [rows as usize, columns as usize];
    Csr::check_size(rows, columns, 0)?;
    let matrix = match format.as_str() {
        "csr" | "bsr" => compressed(npz, [rows, columns])?,
        "csc" => {
            let transposed = compressed(npz, [columns, rows])?;
            ensure_available("the matrix", Csr::bytes(rows, transposed.nonzeros()))?;
            transposed.transposed()
        }
        "coo" => coordinates(npz, [rows, columns])?,
        "dia" => diagonals(npz, [rows, columns])?,
        _ => refuse!("`{format}` is no format that SciPy saves"),
    };
    Ok((without_zeros(matrix)?, format!("SciPy {}", format.to_uppercase())))
}

/// Reads whole numbers below `end`.
fn indices(npz: &mut Npz, name: &str, end: usize) -> Parsed<Vec<u32>> {
    Ok(npz.with_member(name, |header, data| {
        header.read_indices(data, end, |value| {
            format!("it holds {value}, which is out of range for this matrix")
        })
    })?)
}

/// Reads the array `data` on one core, and what `read` does on another.
fn with_data<T: Send>(
    npz: &mut Npz,
    read: impl FnOnce(&mut Npz) -> Parsed<T> + Send,
) -> Parsed<(Array<f64>, T)> {
    let mut other = npz.reopen()?;
    let (data, rest) = rayon::join(|| other.read("data"), || read(npz));
    Ok((data?, rest?))
}

/// Rows of blocks. CSR has blocks of one value.
fn compressed(npz: &mut Npz, [rows, columns]: [usize; 2]) -> Parsed<Csr> {
    let shape = npz.shape("data")?;
    let [blocks, height, width] = match shape[..] {
        [blocks] => [blocks, 1, 1],
        [blocks, height @ (1..), width @ (1..)] => [blocks, height, width],
        _ => refuse!("array `data` cannot have shape {shape:?}"),
    };
    let (data, mut block_columns) = with_data(npz, |npz| indices(npz, "indices", columns / width))?;
    let starts = indices(npz, "indptr", blocks.min(block_columns.len()) + 1)?;
    if starts.len() != rows / height + 1 || !starts.is_sorted() || starts[0] != 0 {
        refuse!("array `indptr` must hold {} offsets that ascend from 0", rows / height + 1);
    }
    let mut values = data.values;
    block_columns.truncate(starts[rows / height] as usize);
    values.truncate(block_columns.len() * height * width);
    if [height, width] == [1, 1] {
        return Ok(Csr::from_arrays(columns, starts, block_columns, values)?);
    }
    let (block_columns, values) = (&block_columns, &values);
    let entries = (0..rows / height * height).flat_map(|row| {
        (starts[row / height] as usize..starts[row / height + 1] as usize).flat_map(move |block| {
            let values = &values[(block * height + row % height) * width..][..width];
            let columns = block_columns[block] * width as u32..;
            values.iter().zip(columns).map(move |(&value, column)| (row as u32, column, value))
        })
    });
    assemble([rows, columns], values.len(), entries.filter(|entry| entry.2 != 0.0), None)
}

fn coordinates(npz: &mut Npz, size: [usize; 2]) -> Parsed<Csr> {
    let (data, (rows, columns)) = with_data(npz, |npz| {
        if !npz.contains("coords") {
            return Ok((indices(npz, "row", size[0])?, indices(npz, "col", size[1])?));
        }
        let mut rows = indices(npz, "coords", size[0].max(size[1]))?;
        let columns = rows.split_off(rows.len() / 2);
        Ok((rows, columns))
    })?;
    if [rows.len(), columns.len()] != [data.values.len(); 2] {
        refuse!("its rows, columns and values differ in number");
    }
    let places = rows.iter().zip(&columns).zip(&data.values);
    assemble(size, rows.len(), places.map(|((&row, &column), &value)| (row, column, value)), None)
}

/// Value j of the diagonal with offset k stands in row j − k and column j.
fn diagonals(npz: &mut Npz, [rows, columns]: [usize; 2]) -> Parsed<Csr> {
    let (data, offsets) = (npz.read::<f64>("data")?, npz.read::<f64>("offsets")?.values);
    let length = match data.shape[..] {
        [count, length] if count == offsets.len() => length,
        _ => refuse!("array `data` must have a row for each of {} offsets", offsets.len()),
    };
    let diagonals = offsets.iter().zip(data.values.chunks(length.max(1)));
    let entries = diagonals.flat_map(|(offset, values)| {
        values.iter().zip(0..columns as u32).filter_map(move |(&value, column)| {
            let row = f64::from(column) - offset;
            (value != 0.0 && (0.0..rows as f64).contains(&row))
                .then_some((row as u32, column, value))
        })
    });
    assemble([rows, columns], data.values.len(), entries, None)
}
