//! Splits a line into cells.

use std::cell::RefCell;
use std::io::{Cursor, SeekFrom};

use csv::{Position, Reader, ReaderBuilder, StringRecord};

/// What stands between the cells of a line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Separator {
    Byte(u8),
    /// Any number of spaces and tabs.
    Blanks,
}

/// A reader takes far longer to build than a line to split, so each thread keeps its own.
struct Splitter {
    delimiter: u8,
    reader: Reader<Cursor<Vec<u8>>>,
    record: StringRecord,
}

thread_local!(static SPLITTERS: RefCell<Vec<Splitter>> = const { RefCell::new(Vec::new()) });

impl Separator {
    /// The separator in a line of values. Where there are semicolons or tabs, a comma is part of a
    /// number.
    pub fn of(line: &str) -> Self {
        let unquoted = without_comment(line).split('"').step_by(2).collect::<Vec<_>>().join("_");
        let tabs = unquoted.trim().contains('\t') && !unquoted.contains(",\t");
        let holds_two_numbers = |cell: &str| {
            cell.split(' ').filter(|word| word.parse::<f64>().is_ok()).nth(1).is_some()
        };
        if unquoted.contains(';') {
            Self::Byte(b';')
        } else if tabs
            && !unquoted.split('\t').any(holds_two_numbers)
            && !unquoted.trim().contains("\t\t")
        {
            Self::Byte(b'\t')
        } else if !tabs && unquoted.contains(',') {
            Self::Byte(b',')
        } else {
            Self::Blanks
        }
    }

    /// Calls `visit` with the cells of a line, without their blanks and quotes, and without empty
    /// ones or a comment at the end.
    pub fn split<T>(self, line: &str, visit: impl FnOnce(&[&str]) -> T) -> T {
        let mut splitter = Splitter::take(if let Self::Byte(byte) = self { byte } else { b' ' });
        let fields = splitter.read(without_comment(line)).iter();
        let fields = fields.filter(|field| self != Self::Blanks || !field.is_empty());
        let mut cells: Vec<_> = fields.map(trimmed).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        let result = visit(&cells);
        SPLITTERS.with_borrow_mut(|all| all.push(splitter));
        result
    }

    pub fn cells(self, line: &str) -> Vec<String> {
        self.split(line, owned)
    }
}

impl Splitter {
    fn take(delimiter: u8) -> Self {
        let kept = SPLITTERS.with_borrow_mut(|all| {
            Some(all.swap_remove(all.iter().position(|it| it.delimiter == delimiter)?))
        });
        kept.unwrap_or_else(|| {
            let mut builder = ReaderBuilder::new();
            builder.delimiter(delimiter).has_headers(false).flexible(true);
            Self {
                delimiter,
                reader: builder.from_reader(Cursor::default()),
                record: StringRecord::new(),
            }
        })
    }

    fn read(&mut self, line: &str) -> &StringRecord {
        let (bytes, tab) =
            (self.reader.get_mut().get_mut(), if self.delimiter == b' ' { b' ' } else { b'\t' });
        bytes.clear();
        bytes.extend(line.bytes().map(|byte| if byte == b'\t' { tab } else { byte }));
        let rewound = self.reader.seek_raw(SeekFrom::Start(0), Position::new());
        rewound
            .and_then(|()| self.reader.read_record(&mut self.record))
            .expect("it is text in memory");
        &self.record
    }
}

pub(super) fn owned(cells: &[&str]) -> Vec<String> {
    cells.iter().map(|&cell| cell.to_owned()).collect()
}

/// A quote after a blank opens no CSV field, so it is still there.
fn trimmed(field: &str) -> &str {
    match field.as_bytes() {
        [b'#'..=b'~', .., b'#'..=b'~'] | [b'#'..=b'~'] => field,
        _ => field.trim_matches(|c: char| c.is_whitespace() || c == '"'),
    }
}

fn without_comment(line: &str) -> &str {
    let mut before_marks = memchr::memchr_iter(b'#', line.as_bytes()).map(|mark| &line[..mark]);
    let is_outside =
        |before: &&str| before.ends_with(' ') && before.matches('"').count().is_multiple_of(2);
    before_marks.find(is_outside).unwrap_or(line)
}
