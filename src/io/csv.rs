//! Samples and targets from a table, a row for each.

use std::collections::HashSet;

use super::table::{Table, count_up, is_value, plain_name};
use super::text::{self, Separator, Text, excerpt};
use super::{Array, Categories, Parsed, QUOTE_ADVICE, Real, Storage, TEXT_ADVICE, refuse};

/// Names of a column that tells rows apart and holds no data.
const ROW_NAMES: [&str; 12] = [
    "",
    "unnamed0",
    "index",
    "idx",
    "id",
    "row",
    "name",
    "sample",
    "sampleid",
    "structure",
    "config",
    "configuration",
];
/// Names of a column that says which node a row belongs to.
const NODE_NAMES: [&str; 3] = ["node", "nodeid", "site"];
/// Names of a row that a spreadsheet has computed from the others.
const SUMMARIES: [&str; 6] = ["total", "totals", "grandtotal", "sum", "mean", "average"];
/// The rows at the end that may be such, as `Mean` is above `Std`, `Min` and `Max`.
const SUMMARY_ROWS: usize = 8;
/// The cells at the top of a table that tell what its columns hold.
const SAMPLED_CELLS: usize = 1 << 16;

pub(super) fn read_array<T: Real>(text: &Text) -> Parsed<Array<T>> {
    let mut table = Table::of_numbers(text)?;
    if table.typical.is_empty() {
        match text::content_lines(text.all()).nth(1) {
            Some(line) => refuse!(
                "it holds text such as {}, where numbers are needed; {TEXT_ADVICE}",
                excerpt(line)
            ),
            None => refuse!("it has no rows of numbers"),
        }
    }
    take_numbered_header(&mut table)?;
    let columns = Columns::of(&table);
    let take = |numbers: &[f64], values: &mut Vec<T>| columns.take(numbers, values);
    let values = text.parse_numbers(table.body, table.separator, take, |line, cells, values| {
        table.split(line, cells);
        columns.visit(cells, |cell| {
            let value = T::nearest(table.number(cell)?);
            if !value.is_finite() {
                return Err(format!("{} is too large for float32", excerpt(cell)));
            }
            values.push(value);
            Ok(())
        })
    })?;
    columns.into_array(&table, values)
}

/// [`read_array`], unless columns without names may not all be targets.
pub(super) fn read_targets(text: &Text) -> Parsed<Array<f64>> {
    let array = read_array(text)?;
    if !array.columns.is_empty() || array.shape[0] < 3 || array.shape[1] < 2 {
        return Ok(array);
    }
    let table = Table::of_numbers(text)?;
    let rows = || text::content_lines(table.body).map(|line| table.cells(line));
    let counts_from = |first| rows().zip(first..).all(|(row, number)| count_up(&row[..1], number));
    if counts_from(0) || counts_from(1) {
        refuse!(
            "its first column counts the rows, so it could be an index or a target; a header \
             such as `id,energy` settles it"
        );
    }
    let is_digits = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit());
    let is_decimal = |row: Vec<&str>| matches!(row[..], [whole, part] if whole.parse::<i64>().is_ok() && is_digits(part));
    if table.separator == Separator::Byte(b',') && rows().all(is_decimal) {
        refuse!(
            "{} could be two targets, or one with a decimal comma; a header that names both \
             settles it, and so do decimal points",
            excerpt(&table.typical.join(","))
        );
    }
    Ok(array)
}

pub(super) fn read_categories(text: &Text) -> Parsed<Categories> {
    let Some(table) = Table::of_words(text)? else {
        return read_array(text).map(Categories::of_numbers);
    };
    let columns = Columns::of(&table);
    let (labels, codes) = text.parse_labels(table.body, |line, cells, add| {
        table.split(line, cells);
        columns.visit(cells, |cell| {
            text::check_label(cell)?;
            add(cell);
            Ok(())
        })
    })?;
    let codes = codes.into_iter().map(|code| code as f32).collect();
    Ok(labels.into_categories(columns.into_array(&table, codes)?))
}

/// pandas names unnamed columns 0, 1, 2, …, which must not become a sample.
fn take_numbered_header(table: &mut Table) -> Parsed<()> {
    let mut lines = text::content_lines(table.body);
    let (Some(first), Some(second)) = (lines.next(), lines.next()) else { return Ok(()) };
    let (names, row) = (table.cells(first), table.cells(second));
    if !table.headers.is_empty() || names.len() < 4 || !count_up(&names, 0) {
        return Ok(());
    }
    let is_whole = row.iter().all(|cell| cell.parse::<i64>().is_ok());
    if is_whole && row.iter().collect::<HashSet<_>>().len() > (row.len() / 2).max(3) {
        let cause = "0, 1, 2, … could be a header or a sample; delete the line if it is a header, \
                     and put a line of names above it if it is a sample";
        return Err(table.text.fault(first, cause));
    }
    table.headers.push(names);
    table.body = table.text.starting_at(second);
    Ok(())
}

/// Which columns hold data.
struct Columns<'a> {
    names: Vec<&'a str>,
    width: usize,
    /// The columns of data, in the order of their values.
    data: Vec<usize>,
    /// The cells that a row needs to reach them all.
    needed: usize,
    /// The column that says which node a row belongs to.
    nodes: Option<usize>,
    /// Any other column that tells rows apart.
    row_names: Option<usize>,
}

impl<'a> Columns<'a> {
    fn of(table: &Table<'a>) -> Self {
        let names = header(table);
        let width = names.len().max(table.typical.len());
        let rows = text::content_lines(table.body).take(if names.is_empty() {
            0
        } else {
            SAMPLED_CELLS / width + 2
        });
        let rows: Vec<_> = rows.map(|line| table.cells(line)).collect();
        let cells = |column: usize| rows.iter().filter_map(move |row| row.get(column).copied());
        let is_named = |column: usize, known: &[&str]| known.contains(&&*plain_name(names[column]));
        let is_index = |&column: &usize| {
            let mut seen = HashSet::new();
            (is_named(column, &ROW_NAMES) || is_named(column, &NODE_NAMES))
                && cells(column).all(|cell| seen.insert(cell))
        };
        let index =
            (names.len() > 1).then(|| [0, names.len() - 1].into_iter().find(is_index)).flatten();
        // Among numbers, a named column of words holds remarks.
        let is_word = |cell: &str| cell.starts_with(char::is_alphabetic) && !is_value(cell);
        let has_numbers = table
            .typical
            .iter()
            .enumerate()
            .any(|(column, cell)| Some(column) != index && is_value(cell));
        let is_remarks = |column| {
            has_numbers
                && cells(column).any(is_word)
                && cells(column).all(|cell| cell.is_empty() || is_word(cell))
        };

        let mut data: Vec<_> =
            (0..width).filter(|&column| Some(column) != index && !is_remarks(column)).collect();
        let needed = data.last().map_or(0, |last| last + 1).max(index.map_or(0, |index| index + 1));
        sort_numbered(&mut data, &names);
        let nodes = index.filter(|&column| is_named(column, &NODE_NAMES));
        Self { names, width, data, needed, nodes, row_names: index.filter(|_| nodes.is_none()) }
    }

    /// Adds the data in a row of numbers, if it is whole and `T` holds them all.
    #[inline]
    fn take<T: Real>(&self, numbers: &[f64], values: &mut Vec<T>) -> Option<()> {
        let fit = numbers.iter().fold(true, |all, &x| all & T::nearest(x).is_finite());
        let data = self.data.iter().map(|&column| T::nearest(numbers[column]));
        (fit && (self.needed..=self.width).contains(&numbers.len())).then(|| values.extend(data))
    }

    /// Calls `visit` with each cell of data in a row.
    #[inline]
    fn visit(
        &self,
        cells: &[&str],
        mut visit: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<(), String> {
        if !(self.needed..=self.width).contains(&cells.len()) {
            let (count, width) = (cells.len(), self.width);
            let advice = if cells.iter().any(|cell| is_value(cell)) { "" } else { QUOTE_ADVICE };
            return Err(format!(
                "it has {count} values, but the table has {width} column(s){advice}"
            ));
        }
        self.data.iter().try_for_each(|&column| {
            visit(cells[column]).map_err(|cause| format!("in column {}, {cause}", column + 1))
        })
    }

    fn into_array<T: Real>(self, table: &Table, mut values: Vec<T>) -> Parsed<Array<T>> {
        let width = self.data.len();
        if width == 0 {
            refuse!("it has no column of values");
        }
        if let Some(nodes) = self.nodes {
            values = in_node_order(table, nodes, &values, width)?;
        }
        let columns = self
            .data
            .iter()
            .filter_map(|&column| Some(self.names.get(column)?.to_string()))
            .collect();
        let rows = self.row_names.map_or(Ok(Vec::new()), |column| row_names(table, column))?;
        let shape = vec![values.len() / width, width];
        Ok(Array { shape, values, columns, rows, storage: Storage::Table })
    }
}

fn row_names(table: &Table, column: usize) -> Parsed<Vec<String>> {
    let names = table.text.parse_lines(table.body, |line, cells, names| {
        names.push(table.cell(line, column, cells).to_owned());
        Ok(())
    })?;
    let mut last = names.iter().skip(1).rev().take(SUMMARY_ROWS);
    match last.find(|name| SUMMARIES.contains(&&*plain_name(name))) {
        Some(name) => refuse!(
            "its row {} seems to sum up the others; delete it, or rename it if it holds data",
            excerpt(name)
        ),
        None => Ok(names),
    }
}

/// The columns' names, if they have any.
fn header<'a>(table: &Table<'a>) -> Vec<&'a str> {
    let distinct = |names: &&Vec<&str>| names.iter().collect::<HashSet<_>>().len();
    let commented = table.separator != Separator::Blanks
        && table.comment.len() == table.typical.len()
        && !table.comment.iter().any(|name| is_value(name));
    // Units and groups repeat or leave gaps, where names do not.
    let header = table.headers.iter().rev().max_by_key(distinct);
    header.or(commented.then_some(&table.comment)).cloned().unwrap_or_default()
}

/// Puts columns such as s0, s1, s10, s2, … in the order of their numbers, if those leave no gap.
fn sort_numbered(columns: &mut [usize], names: &[&str]) {
    let split = |&column: &usize| {
        let name = names.get(column)?;
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        Some((plain_name(stem), name[stem.len()..].parse::<usize>().ok()?, column))
    };
    let Some(mut numbered) = columns.iter().map(split).collect::<Option<Vec<_>>>() else { return };
    numbered.sort();
    if numbered.windows(2).all(|pair| pair[0].0 == pair[1].0 && pair[1].1 - pair[0].1 == 1) {
        columns.iter_mut().zip(numbered).for_each(|(column, (.., sorted))| *column = sorted);
    }
}

/// Sorts rows by the nodes in a column, which must name each once, from 0 or from 1.
fn in_node_order<T: Real>(
    table: &Table,
    column: usize,
    values: &[T],
    width: usize,
) -> Parsed<Vec<T>> {
    let nodes = table.text.parse_lines(table.body, |line, cells, nodes| {
        table.split(line, cells);
        text::whole_number(cells[column]).map(|node| nodes.push(node))
    })?;
    let mut rows: Vec<_> = nodes.into_iter().zip(values.chunks(width)).collect();
    rows.sort_by_key(|&(node, _)| node);
    let first = rows.first().map_or(0, |&(node, _)| node.min(1));
    if let Some((_, node)) = rows.iter().zip(first..).find(|&(row, node)| row.0 != node) {
        refuse!("the column of nodes must name each once, but goes wrong at node {node}");
    }
    Ok(rows.into_iter().flat_map(|(_, row)| row).copied().collect())
}
