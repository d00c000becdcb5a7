//! Matrices that are written out with their zeros, in an array or as a square table.

use monograph_plan::graph::NodeNames;

use super::assembly::assemble;
use super::edge_columns::has_known_names;
use super::{GraphOptions, refuse_options};
use crate::Csr;
use crate::io::numbering::numbered_order;
use crate::io::table::{Table, is_value};
use crate::io::text;
use crate::io::{Array, Fault, Parsed, csv, refuse};

/// The most columns of an edge list that has no header: two ends and a weight.
const EDGE_COLUMNS: usize = 3;

pub(super) fn matrix(array: &Array<f64>) -> Parsed<Csr> {
    let (side, values) = (array.shape[0], &array.values);
    let rows = values.chunks(side.max(1)).zip(0..);
    let all = rows.flat_map(|(values, row)| (0..).zip(values).map(move |(at, &x)| (row, at, x)));
    let count = values.iter().filter(|&&value| value != 0.0).count();
    assemble([side; 2], count, all.filter(|entry| entry.2 != 0.0), None)
}

/// The matrix, and any names of its nodes. It is `None` if the table is an edge list.
pub(super) fn read(
    table: &Table,
    options: &GraphOptions,
    is_matrix: bool,
) -> Parsed<Option<(Csr, Option<NodeNames>)>> {
    let (width, rows) = (table.typical.len(), text::content_lines(table.body));
    // One column may name the rows.
    if width == 0
        || options.weight_column.is_some()
        || has_known_names(table)
        || !(width - 1..=width).contains(&rows.take(width + 1).count())
    {
        return Ok(None);
    }
    let mut array = match csv::read_array::<f64>(table.text) {
        Err(fault) if width > EDGE_COLUMNS + 1 => return Err(fault),
        Ok(array) if array.shape[0] == array.shape[1] => array,
        _ => return Ok(None),
    };
    if array.shape[0] <= EDGE_COLUMNS
        && (*options != GraphOptions::default() || !is_small_matrix(&array, is_matrix)?)
    {
        return Ok(None);
    }
    refuse_options(options)?;
    let mut names = if array.rows.is_empty() { array.columns.clone() } else { array.rows.clone() };
    if let Some(places) = numbered_order(&array.rows) {
        names = places.into_iter().map(|place| array.rows[place].clone()).collect();
        array.order_rows(&names).map_err(Fault::Content)?;
    }
    if !array.columns.is_empty() {
        array.order_columns(&names).map_err(Fault::Content)?;
    }
    let are_words = !names.iter().all(|name| is_value(name));
    Ok(Some((matrix(&array)?, are_words.then_some(NodeNames { names, is_order_known: true }))))
}

/// Up to three lines could also be edges, whose nodes are whole numbers.
fn is_small_matrix(array: &Array<f64>, is_matrix: bool) -> Parsed<bool> {
    if !array.rows.is_empty() {
        return Ok(array.rows.iter().all(|name| array.columns.contains(name)));
    }
    let side = array.shape[0];
    let is_edge =
        |row: &[f64]| row.iter().take(2).all(|&it| it.fract() == 0.0 && (it >= 0.0 || side == 2));
    if side == 1 || !array.values.chunks(side).all(is_edge) || is_matrix && side == 2 {
        return Ok(side > 1 || is_matrix);
    }
    if side < EDGE_COLUMNS {
        return Ok(false);
    }
    // Edges seldom have a weight of zero, and seldom form a symmetric table.
    let has_zero_weight = array.values.chunks(side).any(|row| row[2] == 0.0);
    if has_zero_weight != matrix(array)?.is_symmetric() && !(has_zero_weight && is_matrix) {
        refuse!(
            "it could be three edges or a dense matrix; put the line `i,j,weight` above edges, and \
             write a matrix as Matrix Market or .npy"
        );
    }
    Ok(has_zero_weight)
}
