//! The names above the columns and before the rows of a table of results.

use std::io::Write;
use std::path::Path;

use super::order::node_orders;
use super::{AtomicFile, InFile};
use crate::{Error, Graph, Result};

/// The names for an array of results. A `.npy` file has no place for them.
#[derive(Default)]
pub struct Headings {
    /// One for each column, that of the rows' names included; or none.
    header: Vec<String>,
    rows: Vec<String>,
    /// Whether nothing else tells the user which value is which node's.
    are_needed: bool,
}

impl Headings {
    /// A name for each column.
    pub fn of_columns(names: &[String]) -> Self {
        Self { header: names.to_vec(), ..Self::default() }
    }

    /// The names of a graph's nodes, if it has any, for an array in which they run along `axis`, 0
    /// or 1. `values` may name the values on each node.
    pub fn of_nodes(graph: &Graph, shape: &[usize], axis: usize, values: &[String]) -> Self {
        let Some(nodes) = graph.node_names() else { return Self::default() };
        let count: usize = shape[axis + 1..].iter().product();
        let values = match count {
            _ if values.len() == count => values.to_vec(),
            1 => vec!["value".to_owned()],
            _ => (0..count).map(|index| format!("value{index}")).collect(),
        };
        let (header, rows) = match (axis, count) {
            (0, _) => ([vec!["node".to_owned()], values].concat(), nodes.names.clone()),
            (_, 1) => (nodes.names.clone(), Vec::new()),
            _ => {
                let on_node = |node| values.iter().map(move |value| format!("{node} {value}"));
                (nodes.names.iter().flat_map(on_node).collect(), Vec::new())
            }
        };
        Self { header, rows, are_needed: !nodes.is_order_known }
    }

    /// Starts a file with the header, if it `is_table`.
    pub(super) fn start(&self, file: &mut AtomicFile, path: &Path, is_table: bool) -> Result<()> {
        if !is_table && self.are_needed {
            let cause = "a .npy file cannot name the graph's nodes, as a .csv file can".to_owned();
            return Err(Error::Ambiguous { cause, choices: node_orders() }.in_file(path));
        }
        if !is_table || self.header.is_empty() {
            return Ok(());
        }
        let cells: Vec<_> = self.header.iter().map(|name| cell(name)).collect();
        writeln!(file, "{}", cells.join(",")).in_file(path)
    }

    /// What stands before the value at `place`, in a table with `width` values on a line.
    pub(super) fn before(&self, place: usize, width: usize) -> Option<String> {
        let starts_named_row = !self.rows.is_empty() && place.is_multiple_of(width);
        starts_named_row.then(|| Some(cell(self.rows.get(place / width)?) + ","))?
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
