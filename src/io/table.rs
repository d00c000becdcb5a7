//! Finds the table in a text file: its separator, its header and its first row.

use std::collections::HashSet;

use super::Parsed;
use super::text::{self, Separator, Text};

/// The lines at the top of a file that its layout is told from.
const WINDOW: usize = 64;

/// A table below any title, comments and header.
pub(super) struct Table<'a> {
    pub text: &'a Text,
    pub separator: Separator,
    /// The lines of names above the rows, from the top: a header, or also its groups and units.
    pub headers: Vec<Vec<&'a str>>,
    /// The comment just above the rows, which is where `numpy.savetxt` puts a header.
    pub comment: Vec<&'a str>,
    /// The cells of a typical row; none if the table has no rows.
    pub typical: Vec<&'a str>,
    /// The text from the first row on.
    pub body: &'a str,
    /// Empty columns on the left.
    margin: usize,
    decimal_comma: bool,
}

/// A line near the top of the file.
struct Line<'a> {
    text: &'a str,
    cells: Vec<&'a str>,
}

impl<'a> Table<'a> {
    /// Finds a table whose rows hold numbers.
    pub fn of_numbers(text: &'a Text) -> Parsed<Self> {
        let values =
            |line| Separator::of(line).cells(line).into_iter().map(is_value).collect::<Vec<_>>();
        let mut top: Vec<_> =
            text::content_lines(text.all()).take(WINDOW).map(|line| (line, values(line))).collect();
        while top.pop_if(|(_, values)| !values.contains(&true)).is_some() {}
        // The last line is furthest from any title, but it may be the one that was cut short.
        let typical = match &top[..] {
            [.., (_, earlier), (line, values), _]
                if values == earlier && values.contains(&true) =>
            {
                Some(*line)
            }
            _ => top.last().map(|&(line, _)| line),
        };
        Self::new(text, typical, first_row_of_numbers)
    }

    /// Finds a table whose rows hold words, if its last column does.
    pub fn of_words(text: &'a Text) -> Parsed<Option<Self>> {
        let ends_in_word = |line: &&str| {
            Separator::of(line).cells(line).last().is_some_and(|cell| !is_value(cell))
        };
        // A missing value says nothing of its column.
        let says_nothing = |line: &str| {
            Separator::of(line).cells(line).last().is_some_and(|cell| text::is_missing(cell))
        };
        let top = text::content_lines(text.all()).take(WINDOW);
        let typical = top.filter(|line| !says_nothing(line)).last().filter(ends_in_word);
        typical.map(|typical| Self::new(text, Some(typical), first_row_of_words)).transpose()
    }

    fn new(
        text: &'a Text,
        typical: Option<&'a str>,
        first_row: fn(&Self, &[Line<'a>]) -> usize,
    ) -> Parsed<Self> {
        let separator = typical.map_or(Separator::Blanks, Separator::of);
        let top: Vec<_> = text::content_lines(text.all()).take(WINDOW).collect();
        let indent = |line| separator.cells(line).iter().take_while(|cell| cell.is_empty()).count();
        let mut table = Self {
            text,
            separator,
            headers: Vec::new(),
            comment: Vec::new(),
            typical: Vec::new(),
            body: text.after(text.all()),
            margin: top.iter().copied().map(indent).min().unwrap_or(0),
            decimal_comma: false,
        };
        let Some(typical) = typical else { return Ok(table) };
        table.typical = table.cells(typical);
        let top: Vec<_> =
            top.into_iter().map(|text| Line { text, cells: table.cells(text) }).collect();
        let (above, rows) = top.split_at(first_row(&table, &top));
        table.body = text.starting_at(rows.first().map_or(typical, |row| row.text));
        table.decimal_comma = has_decimal_commas(table.body, separator);
        let last_comment = text::lines(text.all())
            .take_while(|line| text.offset(line) < text.offset(table.body))
            .filter_map(text::comment);
        table.comment =
            last_comment.last().map_or(Vec::new(), |line| Separator::of(line).cells(line));
        table.take_headers(above)?;
        Ok(table)
    }

    fn take_headers(&mut self, above: &[Line<'a>]) -> Parsed<()> {
        let width = self.typical.len();
        // Names may be split by commas above rows that are split by blanks.
        let names = |line: &Line<'a>| {
            let own = Separator::of(line.text).cells(line.text);
            if line.cells.len() < width && own.len() == width { own } else { line.cells.clone() }
        };
        self.headers = above.iter().map(names).filter(|names| names.len() >= width).collect();
        if self.separator == Separator::Blanks {
            // A longer line is a sentence.
            self.headers.retain(|names| names.len() == width);
        }
        match above.last() {
            Some(line) if self.headers.is_empty() && self.separator != Separator::Blanks => {
                let names = line.cells.len();
                if names == 1 && (width > 2 || self.separator != Separator::Byte(b',')) {
                    return Ok(());
                }
                let cause = format!(
                    "the header has {names} name(s), but the rows have {width} cells; name every \
                     column, write numbers with a decimal point, and start a title with #"
                );
                Err(self.text.fault(line.text, cause))
            }
            _ => Ok(()),
        }
    }

    /// Sets `cells` to those of a line.
    pub fn split(&self, line: &'a str, cells: &mut Vec<&'a str>) {
        self.separator.split(line, cells);
        if self.margin > 0 && cells.iter().take(self.margin).all(|cell| cell.is_empty()) {
            cells.drain(..self.margin.min(cells.len()));
        }
    }

    /// One cell of a line, which is split into `cells` only as far as it must be.
    pub fn cell(&self, line: &'a str, column: usize, cells: &mut Vec<&'a str>) -> &'a str {
        let start = match (self.separator, self.margin + column) {
            (Separator::Byte(mark), 0) => line.split(char::from(mark)).next(),
            _ => None,
        };
        self.split(start.filter(|start| !start.contains('"')).unwrap_or(line), cells);
        cells.get(column).copied().unwrap_or_default()
    }

    pub fn cells(&self, line: &'a str) -> Vec<&'a str> {
        let mut cells = Vec::new();
        self.split(line, &mut cells);
        cells
    }

    #[inline]
    pub fn number(&self, cell: &str) -> Result<f64, String> {
        text::number(cell, self.decimal_comma)
    }
}

/// Whether a cell is a number, or stands where one should.
pub(super) fn is_value(cell: &str) -> bool {
    let is_numeral = |c: char| c.is_numeric() || c.is_whitespace() || ".,+-−eE()．－".contains(c);
    text::number(cell, true).is_ok()
        || cell.parse::<f64>().is_ok()
        || text::is_missing(cell)
        || (cell.chars().all(is_numeral)
            && cell.chars().any(char::is_numeric)
            && !cell.starts_with(['e', 'E']))
}

/// A column's name without case, blanks and punctuation.
pub(super) fn plain_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether cells count up in steps of one, from `first`.
pub(super) fn count_up(cells: &[&str], first: usize) -> bool {
    cells.iter().zip(first..).all(|(cell, number)| cell.parse() == Ok(number))
}

/// A row that is damaged must not pass for a header or a title, so any line with a number counts as
/// a row unless names follow it.
fn first_row_of_numbers(table: &Table, top: &[Line]) -> usize {
    let values = |cells: &[&str]| cells.iter().map(|cell| is_value(cell)).collect::<Vec<_>>();
    let (typical, width) = (values(&table.typical), table.typical.len());
    // pandas numbers the columns, and leaves the name of its index empty.
    let is_numbered = |line: &Line| match &line.cells[..] {
        [first, rest @ ..] if !is_value(first) && rest.len() + 1 == width && width > 1 => {
            count_up(rest, 0) && (first.is_empty() || width > 3) || count_up(rest, 1) && width > 3
        }
        _ => false,
    };
    let is_names = |line: &Line| !line.cells.iter().any(|cell| is_value(cell)) || is_numbered(line);
    let is_row = |line: &Line| {
        let own = values(&line.cells);
        (own == typical || !own.contains(&false)) && !is_numbered(line)
    };
    let sound = top.iter().position(is_row).unwrap_or(top.len());
    let below_names = top[..sound].iter().rposition(is_names).map_or(0, |names| names + 1);
    let is_title = |line: &&Line| {
        line.cells.len() < width && line.cells.first().is_some_and(|cell| !is_value(cell))
    };
    below_names + top[below_names..sound].iter().take_while(is_title).count()
}

/// A header's names differ from each other, and from the words below them.
fn first_row_of_words(table: &Table, top: &[Line]) -> usize {
    let first = top.iter().position(|line| line.cells.len() == table.typical.len()).unwrap_or(0);
    let Line { text, cells } = &top[first];
    // The first of several columns may number the rows.
    let skip = usize::from(cells.len() > 1);
    let names: HashSet<_> = cells.iter().skip(skip).collect();
    let recurs = |line| table.cells(line).iter().skip(skip).any(|cell| names.contains(cell));
    let is_header = names.len() + skip == cells.len()
        && first + 1 < top.len()
        && !text::content_lines(table.text.after(text)).any(recurs);
    first + usize::from(is_header)
}

/// Whether commas in cells are decimal marks. Spreadsheets separate by semicolons for that reason;
/// elsewhere 1,234 may be a thousand.
fn has_decimal_commas(body: &str, separator: Separator) -> bool {
    let groups_thousands = |after: &str| after.bytes().take_while(u8::is_ascii_digit).count() == 3;
    let has_point =
        |line: &str| separator.cells(line).iter().any(|c| c.contains('.') && is_value(c));
    separator != Separator::Byte(b',')
        && memchr::memchr(b',', body.as_bytes()).is_some()
        && !text::content_lines(body).any(|line| line.contains('.') && has_point(line))
        && (separator == Separator::Byte(b';') || !body.split(',').skip(1).all(groups_thousands))
}
