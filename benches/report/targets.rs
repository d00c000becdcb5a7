//! The targets for an H100, and whether the results meet them.

use monograph::text::significant;
use monograph_harness::bench::Record;

use crate::tables::{MONTE_CARLO, Row, bytes_per_second, markdown, seconds, swaps_per_second};

const EXPERIMENT: &str = "Experiment";
const STEP: &str = "Workloads, step";
const SPMM: &str = "Workloads, SpMM";
const COPY: &str = "Workloads, copy";

/// The contenders that a claim needs, by the start of their names.
const PUBLISHED: &str = "gemmStridedBatched";
const STRIDED: &str = "cuSPARSE strided";
const NODE_MAJOR: &str = "node-major cuSPARSE";
const CUSPARSE: &[&str] = &[STRIDED, NODE_MAJOR];
const PYTORCH: &[&str] = &["PyTorch eager", "PyTorch compiled"];
const SPARSE: &[&str] = &[STRIDED, NODE_MAJOR, PYTORCH[0], PYTORCH[1]];
const ALL: &[&str] = &[PUBLISHED, STRIDED, NODE_MAJOR, "node-major dense", PYTORCH[0], PYTORCH[1]];

enum Goal {
    /// The least speed-up over the fastest of these.
    Over(f64, &'static str, &'static [&'static str]),
    Milliseconds(f64),
    ShareOfCopy(f64),
    TestError(f64),
    SwapsPerSecond(f64),
}

/// Empty unless the results are a GPU benchmark's.
pub fn table(records: &[Record], is_rehearsal: bool) -> String {
    if !records
        .iter()
        .any(|record| [COPY, EXPERIMENT, MONTE_CARLO].contains(&record.table.as_str()))
    {
        return String::new();
    }
    let copy = records.iter().find(|record| record.table == COPY);
    let mut lines = vec![["Case", "Target", "Measured", "Result"].map(String::from).to_vec()];
    for (table, case, precision, goal) in goals() {
        let is_here = |record: &&Record| {
            [&record.table, &record.case, &record.precision] == [table, case, precision]
        };
        let row = Row(records.iter().filter(is_here).collect());
        let (measured, result) = match goal.judge(&row, copy) {
            _ if is_rehearsal => ("–".to_owned(), "not measured: rehearsal".to_owned()),
            None => ("–".to_owned(), "not measured".to_owned()),
            Some((measured, false)) => (measured, "**not met**".to_owned()),
            Some((measured, true)) => (measured, goal.caveat(&row).unwrap_or("**met**".to_owned())),
        };
        let name = format!("{case} {} {precision}", table.trim_start_matches("Workloads, "));
        lines.push(vec![name.trim_end().to_owned(), goal.describe(), measured, result]);
    }
    format!("### Targets for an H100\n\n{}", markdown(lines))
}

fn goals() -> Vec<(&'static str, &'static str, &'static str, Goal)> {
    let mut goals = vec![(EXPERIMENT, "Ising", "float16", Goal::TestError(0.25))];
    for (precision, milliseconds) in [("float32", 0.18), ("tf32", 0.10), ("float16", 0.05)] {
        let steps = [
            ("W1", Goal::Milliseconds(milliseconds)),
            ("W1", Goal::Over(5.0, PUBLISHED, &[PUBLISHED])),
            ("W1", Goal::Over(3.0, "the best baseline", ALL)),
            ("W2", Goal::Over(3.0, "the best PyTorch", PYTORCH)),
            ("W3", Goal::Milliseconds(0.55)),
            ("W3", Goal::Over(3.0, "the best baseline", SPARSE)),
        ];
        goals.extend(steps.map(|(case, goal)| (STEP, case, precision, goal)));
    }
    for case in ["W1", "W3"] {
        let both = [Goal::ShareOfCopy(0.8), Goal::Over(2.0, STRIDED, &[STRIDED])];
        goals.extend(both.map(|goal| (SPMM, case, "", goal)));
    }
    for case in ["power-law:65536", "power-law:1000000"] {
        goals.push((SPMM, case, "", Goal::Over(1.0, "the best cuSPARSE", CUSPARSE)));
    }
    for case in ["replicas, hot", "replicas, cold", "one cell, hot", "one cell, cold"] {
        goals.push((MONTE_CARLO, case, "", Goal::SwapsPerSecond(2e8)));
    }
    goals
}

impl Goal {
    fn describe(&self) -> String {
        match self {
            Self::Over(ratio, whom, _) => format!("≥ {ratio}× {whom}"),
            Self::Milliseconds(most) => format!("≤ {most} ms"),
            Self::ShareOfCopy(share) => format!("≥ {}% of a copy", 100.0 * share),
            Self::TestError(most) => format!("test MAE ≤ {most}"),
            Self::SwapsPerSecond(least) => format!("≥ {least:e} swaps/s"),
        }
    }

    /// The figure, and whether it is good enough.
    fn judge(&self, row: &Row<'_>, copy: Option<&Record>) -> Option<(String, bool)> {
        Some(match *self {
            Self::Over(least, _, names) => {
                let ratio = row.speed_up(|record| {
                    names.iter().any(|name| record.contender.starts_with(name))
                })?;
                (format!("{ratio:.2}×"), ratio >= least)
            }
            Self::Milliseconds(most) => {
                let milliseconds = 1e3 * seconds(row.ours()?)?;
                (format!("{} ms", significant(milliseconds)), milliseconds <= most)
            }
            Self::ShareOfCopy(least) => {
                let share = bytes_per_second(row.ours()?)? / bytes_per_second(copy?)?;
                (format!("{:.0}%", 100.0 * share), share >= least)
            }
            Self::TestError(most) => {
                let error = row.ours()?.test_mae?;
                (significant(error), error <= most)
            }
            Self::SwapsPerSecond(least) => {
                let rate = swaps_per_second(row.ours()?)?;
                (format!("{rate:.2e}"), rate >= least)
            }
        })
    }

    /// A baseline that was not timed might have been the fastest.
    fn caveat(&self, row: &Row<'_>) -> Option<String> {
        let Self::Over(_, _, names) = self else { return None };
        let is_timed = |name: &&str| {
            row.baselines()
                .any(|record| record.contender.starts_with(name) && record.outcome.is_ok())
        };
        // cuSPARSE documents float16 for CSR_ALG3 alone, which takes no batches.
        let is_due = |name: &&str| *name != STRIDED || row.0[0].precision != "float16";
        let missing = names.iter().copied().filter(is_due).filter(|name| !is_timed(name));
        let missing: Vec<_> = missing.collect();
        (!missing.is_empty()).then(|| format!("open: {} not timed", missing.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use monograph_harness::bench::{Role, Times};

    use super::*;

    fn record(table: &str, contender: &str, role: Role, milliseconds: Option<f64>) -> Record {
        let times =
            |time: f64| Times { warm: time / 2e3, past_l2: Some(time / 1e3), ..Times::default() };
        Record {
            machine: "a GPU".to_owned(),
            is_rehearsal: false,
            table: table.to_owned(),
            case: "W1".to_owned(),
            precision: if table == STEP { "float32" } else { "" }.to_owned(),
            contender: contender.to_owned(),
            role,
            bytes: Some(1000),
            test_mae: None,
            is_running: false,
            outcome: milliseconds.map(times).ok_or("wrong".to_owned()),
        }
    }

    #[test]
    fn a_target_is_met_only_by_the_default_path_against_all_its_baselines() {
        let records = [
            record(COPY, "copy", Role::Baseline, Some(0.9)),
            record(SPMM, "Monograph", Role::Ours, Some(1.0)),
            record(SPMM, "cuSPARSE strided", Role::Baseline, None),
            record(STEP, "fused", Role::Ours, Some(0.3)),
            record(STEP, "op by op", Role::Ours, Some(0.1)),
            record(STEP, "gemmStridedBatched", Role::Baseline, Some(1.8)),
            record(STEP, "cuSPARSE strided", Role::Baseline, Some(1.5)),
            record(STEP, "node-major cuSPARSE", Role::Baseline, None),
            record(STEP, "node-major dense", Role::Baseline, Some(1.2)),
            record(STEP, "PyTorch eager, csr", Role::Baseline, Some(2.0)),
        ];
        let text = table(&records, false);
        for line in [
            "≥ 5× gemmStridedBatched | 6.00× | **met**",
            "≥ 3× the best baseline | 4.00× | open: node-major cuSPARSE, PyTorch compiled not",
            "≤ 0.18 ms | 0.300 ms | **not met**",
            "W1 SpMM | ≥ 80% of a copy | 90% | **met**",
            "W1 SpMM | ≥ 2× cuSPARSE strided | – | not measured",
        ] {
            assert!(text.contains(line), "{line} is not in\n{text}");
        }
        assert!(!table(&records, true).contains("met*"));
    }

    #[test]
    fn monte_carlo_is_judged_by_its_swaps() {
        for (milliseconds, result) in [
            (4e-6, "2.50e8 | **met**"),
            (8e-6, "1.25e8 | **not met**"),
            (f64::NAN, "NaN | **not met**"),
        ] {
            let run = Record {
                case: "one cell, cold".to_owned(),
                ..record(MONTE_CARLO, "Monograph", Role::Ours, Some(milliseconds))
            };
            let text = table(&[run], false);
            assert!(
                text.contains(&format!("cold Monte Carlo | ≥ 2e8 swaps/s | {result}")),
                "{text}"
            );
            assert!(text.contains("hot Monte Carlo | ≥ 2e8 swaps/s | – | not measured"), "{text}");
        }
    }

    #[test]
    fn the_experiment_is_judged_by_its_error() {
        for (error, result) in [(0.2, "**met**"), (0.3, "**not met**"), (f64::NAN, "**not met**")] {
            let run = Record {
                case: "Ising".to_owned(),
                precision: "float16".to_owned(),
                test_mae: Some(error),
                ..record(EXPERIMENT, "Monograph", Role::Ours, Some(0.1))
            };
            let text = table(&[run], false);
            let line = text.lines().find(|line| line.contains("test MAE")).unwrap();
            assert!(line.ends_with(&format!("| {result} |")), "{line}");
        }
    }
}
