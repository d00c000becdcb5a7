//! A table has a row for each case and precision, and a column for each contender.

use monograph::text::significant;
use monograph_harness::bench::{Record, Role, Times};

pub const MONTE_CARLO: &str = "Monte Carlo";

/// The contenders of one case, at one precision.
pub struct Row<'a>(pub Vec<&'a Record>);

impl<'a> Row<'a> {
    /// What Monograph does by default.
    pub fn ours(&self) -> Option<&'a Record> {
        self.0.iter().copied().find(|record| record.role == Role::Ours)
    }

    pub fn baselines(&self) -> impl Iterator<Item = &'a Record> {
        self.0.iter().copied().filter(|record| record.role == Role::Baseline)
    }

    /// Over the fastest of some baselines. It is past L2 if all have that figure, and else warm.
    pub fn speed_up(&self, is_rival: impl Fn(&Record) -> bool) -> Option<f64> {
        let ours = self.ours()?.outcome.as_ref().ok()?;
        let rivals =
            self.baselines().filter(|record| is_rival(record)).flat_map(|record| &record.outcome);
        let ratio = |rival: &Times| match (rival.past_l2, ours.past_l2) {
            (Some(rival), Some(ours)) => rival / ours,
            _ => rival.warm / ours.warm,
        };
        rivals.map(ratio).min_by(f64::total_cmp)
    }
}

/// Past L2, if it has that figure.
pub fn seconds(record: &Record) -> Option<f64> {
    record.outcome.as_ref().ok().map(|times| times.past_l2.unwrap_or(times.warm))
}

pub fn bytes_per_second(record: &Record) -> Option<f64> {
    Some(record.bytes? as f64 / seconds(record)?)
}

/// For the table in which an operation is one tried swap.
pub fn swaps_per_second(record: &Record) -> Option<f64> {
    seconds(record).filter(|_| record.table == MONTE_CARLO).map(f64::recip)
}

/// Groups in the order of their first members.
pub fn grouped<'a, K: PartialEq>(
    records: impl IntoIterator<Item = &'a Record>,
    key: impl Fn(&'a Record) -> K,
) -> Vec<Vec<&'a Record>> {
    let mut groups: Vec<Vec<_>> = Vec::new();
    for record in records {
        match groups.iter_mut().find(|group| key(group[0]) == key(record)) {
            Some(group) => group.push(record),
            None => groups.push(vec![record]),
        }
    }
    groups
}

pub fn rows<'a>(records: &[&'a Record]) -> Vec<Row<'a>> {
    let groups = grouped(records.iter().copied(), |record| (&record.case, &record.precision));
    groups.into_iter().map(Row).collect()
}

pub fn table(records: &[&Record], is_rehearsal: bool) -> String {
    let (title, mut rows) = (&records[0].table, rows(records));
    if title.starts_with("Tuning") {
        let time = |row: &Row<'_>| seconds(row.0[0]).unwrap_or(f64::INFINITY);
        rows.sort_by(|a, b| time(a).total_cmp(&time(b)));
    }
    let mut contenders = grouped(records.iter().copied(), |record| &record.contender);
    contenders.sort_by_key(|group| group[0].role == Role::Baseline);

    let mut columns = vec![column("Case", &rows, |row| Some(row.0[0].case.clone()))];
    columns.push(column("Precision", &rows, |row| {
        Some(row.0[0].precision.clone()).filter(|text| !text.is_empty())
    }));
    for name in contenders.iter().map(|group| &group[0].contender) {
        columns.push(column(name, &rows, |row| {
            row.0.iter().find(|record| record.contender == *name).map(|record| cell(record))
        }));
    }
    columns.push(column("Speed-up", &rows, |row| {
        row.speed_up(|_| true).map(|ratio| format!("**{ratio:.2}×**"))
    }));
    columns.push(column("GB/s", &rows, |row| {
        bytes_per_second(row.0[0]).map(|rate| significant(rate / 1e9))
    }));
    columns.push(column("Swaps/s", &rows, |row| {
        swaps_per_second(row.0[0]).map(|rate| format!("{rate:.2e}"))
    }));
    columns.push(column("Test MAE", &rows, |row| row.0[0].test_mae.map(significant)));
    let columns: Vec<_> = columns.into_iter().flatten().collect();

    let has_two =
        records.iter().flat_map(|record| &record.outcome).any(|times| times.past_l2.is_some());
    let legend = if has_two { "Warm / past L2.\n\n" } else { "" };
    let warning = if is_rehearsal { " (no GPU figures)" } else { "" };
    let lines =
        (0..=rows.len()).map(|line| columns.iter().map(|column| column[line].clone()).collect());
    format!("### {title}{warning}\n\n{legend}{}{}", markdown(lines), notes(records))
}

/// The first line is the header.
pub fn markdown(lines: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut text = String::new();
    for (index, cells) in lines.into_iter().enumerate() {
        text += &format!("| {} |\n", cells.join(" | "));
        if index == 0 {
            text += &format!("|---|{}\n", "--:|".repeat(cells.len() - 1));
        }
    }
    text + "\n"
}

/// A heading and its cells, unless all are empty.
fn column(
    heading: &str,
    rows: &[Row<'_>],
    cell: impl Fn(&Row<'_>) -> Option<String>,
) -> Option<Vec<String>> {
    let cells = rows.iter().map(|row| cell(row).unwrap_or("–".to_owned()));
    rows.iter()
        .any(|row| cell(row).is_some())
        .then(|| [heading.to_owned()].into_iter().chain(cells).collect())
}

fn cell(record: &Record) -> String {
    let Ok(times) = &record.outcome else { return "failed".to_owned() };
    let figures =
        [times.warm].into_iter().chain(times.past_l2).map(|seconds| significant(1e3 * seconds));
    Vec::from_iter(figures).join(" / ")
}

/// Failures and chosen forms, each once, with the cases that it holds for.
fn notes(records: &[&Record]) -> String {
    let note = |record: &Record| match &record.outcome {
        Ok(times) => times.note.clone(),
        Err(cause) => format!("**failed**: {}", cause.replace('\n', " ")),
    };
    let noted = records.iter().copied().filter(|record| !note(record).is_empty());
    let line = |group: Vec<&Record>| {
        let case = |record: &&Record| {
            format!("{} {}", record.case, record.precision).trim_end().to_owned()
        };
        let cases = Vec::from_iter(group.iter().map(case)).join(", ");
        format!("- {} in {cases}: {}\n", group[0].contender, note(group[0]))
    };
    let text: String =
        grouped(noted, |record| (&record.contender, note(record))).into_iter().map(line).collect();
    if text.is_empty() { text } else { text + "\n" }
}
