//! Turns the benchmarks' results into Markdown tables, and a plot of speed-up against graph size.

mod tables;
mod targets;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use monograph::plot::{Axis, Plot, Series};
use monograph::{Error, Result};
use monograph_harness::bench::Record;

use self::tables::{Row, grouped, rows};

/// Prints Markdown tables of one machine's results
#[derive(Parser)]
struct Args {
    /// The .jsonl files that the benchmarks wrote
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Writes an SVG plot of speed-up against graph size
    #[arg(long)]
    plot: Option<PathBuf>,
}

fn main() -> ExitCode {
    let result = run(&Args::parse()).inspect_err(|error| eprintln!("error: {error}"));
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run(args: &Args) -> Result<()> {
    let records =
        args.files.iter().map(|path| Record::read_all(path)).collect::<Result<Vec<_>>>()?.concat();
    let first = records.first().ok_or(Error::Invalid("the files hold no results".to_owned()))?;
    let is_rehearsal = records.iter().any(|record| record.is_rehearsal);
    if let Some(other) =
        records.iter().find(|record| !is_rehearsal && record.machine != first.machine)
    {
        let (first, other) = (&first.machine, &other.machine);
        return Err(Error::Invalid(format!("the results mix two machines: {first} and {other}")));
    }
    let machine =
        if is_rehearsal { "Rehearsal on a CPU: these are no GPU figures" } else { &first.machine };

    println!(
        "**{machine}.** Times are medians in milliseconds. A speed-up is over the fastest baseline.\n"
    );
    print!("{}", targets::table(&records, is_rehearsal));
    let tables = grouped(&records, |record| &record.table);
    tables.iter().for_each(|records| print!("{}", tables::table(records, is_rehearsal)));
    args.plot.as_ref().map_or(Ok(()), |path| plot(machine, &tables).save(path))
}

/// A line for each precision of each table whose cases are numbers of nodes.
fn plot(machine: &str, tables: &[Vec<&Record>]) -> Plot {
    let mut plot =
        Plot::new(machine, Axis::log("Nodes"), Axis::log("Speed-up over the fastest baseline"));
    let mut sizes = Vec::new();
    for table in tables {
        let Some(title) = table[0].table.strip_suffix(", by nodes") else { continue };
        for records in grouped(table.iter().copied(), |record| &record.precision) {
            let name = format!("{}, {}", title.trim_start_matches("Sweep: "), records[0].precision);
            let point =
                |row: &Row<'_>| Some((row.0[0].case.parse().ok()?, row.speed_up(|_| true)?));
            let points: Vec<(f64, f64)> = rows(&records).iter().filter_map(point).collect();
            sizes.extend(points.iter().map(|&(nodes, _)| (nodes, 1.0)));
            plot = plot.with(Series::marked(name.trim_end_matches(", "), points));
        }
    }
    plot.with(Series::reference("equal", sizes))
}
