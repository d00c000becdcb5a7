//! Runs contenders under criterion, and writes each result down as soon as there is one.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use monograph::{Error, Result};

use super::{Case, Record, Role, Times};

/// The fewest that criterion takes.
const SAMPLES: usize = 10;

#[derive(clap::Args)]
pub struct Flags {
    /// Runs only the cases whose TABLE/CASE holds one of these texts
    filters: Vec<String>,
    /// Where the results go [default: runs/benchmarks/NAME.jsonl]
    #[arg(long)]
    out: Option<PathBuf>,
    /// Keeps the results that are there, failed ones too, and adds the others
    #[arg(long)]
    resume: bool,
    /// How long each figure is measured for
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u64).range(1..))]
    milliseconds: u64,
    /// `cargo bench` passes this, and `cargo test --benches` does not.
    #[arg(long, hide = true)]
    pub bench: bool,
}

impl Flags {
    pub fn wants(&self, case: &Case) -> bool {
        passes(&self.filters, &case.table, &case.name)
    }
}

pub struct Session {
    /// The contenders of ours that have failed, or in a rehearsal all that have. It includes those
    /// of the run that this one resumes.
    failures: usize,
    filters: Vec<String>,
    machine: String,
    is_rehearsal: bool,
    criterion: Criterion,
    path: PathBuf,
    file: File,
    done: HashSet<String>,
}

impl Session {
    pub fn new(name: &str, flags: Flags, machine: String, is_rehearsal: bool) -> Result<Self> {
        let name = if is_rehearsal { "rehearsal" } else { name };
        let path = flags.out.unwrap_or_else(|| format!("runs/benchmarks/{name}.jsonl").into());
        let earlier =
            if flags.resume && path.exists() { Record::read_all(&path)? } else { Vec::new() };
        let file = (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| {
                if flags.resume {
                    File::options().create(true).append(true).open(&path)
                } else {
                    File::create(&path)
                }
            })
            .map_err(|source| Error::Io { path: path.clone(), source })?;
        let duration = Duration::from_millis(flags.milliseconds);
        let criterion = Criterion::default()
            .sample_size(SAMPLES)
            .nresamples(2000)
            .warm_up_time(duration / 3)
            .measurement_time(duration);
        let (filters, done) = (flags.filters, earlier.iter().map(Record::id).collect());
        let is_wanted = |record: &&Record| passes(&filters, &record.table, &record.case);
        let failures = earlier.iter().filter(is_wanted).filter(|record| is_fatal(record)).count();
        Ok(Self { failures, filters, machine, is_rehearsal, criterion, path, file, done })
    }

    pub fn wants(&self, case: &Case) -> bool {
        passes(&self.filters, &case.table, &case.name)
    }

    /// The record of a contender that has started, which stays if the process ends in its turn.
    pub fn entry(&self, case: &Case, contender: &str, role: Role) -> Record {
        Record {
            machine: self.machine.clone(),
            is_rehearsal: self.is_rehearsal,
            table: case.table.clone(),
            case: case.name.clone(),
            precision: String::new(),
            contender: contender.to_owned(),
            role,
            bytes: None,
            test_mae: None,
            is_running: true,
            outcome: Err("it crashed, or ran out of time".to_owned()),
        }
    }

    pub fn has_run(&self, record: &Record) -> bool {
        self.done.contains(&record.id())
    }

    /// Gives a contender its turn. Its failure is a result like any other.
    pub fn run(
        &mut self,
        mut record: Record,
        turn: impl FnOnce(&mut Self, &str) -> Result<Times>,
    ) -> Result<()> {
        if self.has_run(&record) {
            return Ok(());
        }
        let id = record.id();
        self.write(&record)?;
        record.outcome = turn(self, &id).map_err(|error| error.to_string());
        record.is_running = false;
        if let Err(cause) = &record.outcome {
            eprintln!("{id} is not timed: {cause}");
        }
        self.failures += usize::from(is_fatal(&record));
        self.write(&record)
    }

    /// The median of criterion's samples. `seconds` does about so many operations, and gives the
    /// time of one.
    pub fn median(&mut self, id: &str, mut seconds: impl FnMut(u64) -> Result<f64>) -> Result<f64> {
        if self.is_rehearsal {
            // An emulated step can take a second, and no figure is wanted.
            return seconds(1);
        }
        let (table, rest) = id.split_once('/').expect("an id starts with its table");
        let (mut samples, mut failure) = (Vec::new(), None);
        let mut group = self.criterion.benchmark_group(table);
        group.sampling_mode(SamplingMode::Flat).bench_function(rest, |bencher| {
            bencher.iter_custom(|count| {
                let time = seconds(count).unwrap_or_else(|error| {
                    failure.get_or_insert(error);
                    // Criterion cannot be stopped, and its warm-up waits for time to pass.
                    std::thread::sleep(Duration::from_millis(1));
                    1e-3
                });
                samples.push(time);
                Duration::from_secs_f64(time * count as f64)
            });
        });
        group.finish();
        let mut measured = samples.split_off(samples.len() - SAMPLES);
        measured.sort_by(f64::total_cmp);
        failure.map_or(Ok(measured[SAMPLES / 2]), Err)
    }

    /// Fails if Monograph has. A baseline's failure is only reported.
    pub fn finish(self) -> Result<()> {
        println!("The results are in {}", self.path.display());
        match self.failures {
            0 => Ok(()),
            count => Err(Error::Invalid(format!("{count} of the contenders failed"))),
        }
    }

    fn write(&mut self, record: &Record) -> Result<()> {
        let line = serde_json::to_string(record).expect("a record is plain data") + "\n";
        self.file
            .write_all(line.as_bytes())
            .map_err(|source| Error::Io { path: self.path.clone(), source })
    }
}

fn passes(filters: &[String], table: &str, case: &str) -> bool {
    let id = format!("{table}/{case}");
    filters.is_empty() || filters.iter().any(|filter| id.contains(filter))
}

/// Whether a result makes the whole run fail.
fn is_fatal(record: &Record) -> bool {
    record.outcome.is_err() && (record.role == Role::Ours || record.is_rehearsal)
}

pub fn exit_code(result: Result<()>) -> ExitCode {
    result
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
