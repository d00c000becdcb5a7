//! The results as CSV tables and SVG plots, and the last and the lowest configurations.

use std::fmt::Display;
use std::path::Path;

use monograph_monte_carlo::Replica;

use super::{Measured, Outcome, Point, Quantity, Simulation};
use crate::Result;
use crate::io::FrameWriter;
use crate::monte_carlo::Geometry;
use crate::monte_carlo::report::{cells, headings, remove_stale, series, write_table};
use crate::plot::{Axis, Plot, Series};
use crate::text::significant;

/// The files that [`Simulation::write`] may make: a table and a plot of each kind of quantity and of
/// the transition, and then the configurations of a crystal or of a graph.
pub const RESULT_FILES: [&str; 18] = [
    "energy.csv",
    "energy.svg",
    "heat_capacity.csv",
    "heat_capacity.svg",
    "magnetisation.csv",
    "magnetisation.svg",
    "composition.csv",
    "composition.svg",
    "order_parameter.csv",
    "order_parameter.svg",
    "short_range_order.csv",
    "short_range_order.svg",
    "transition.csv",
    "transition.svg",
    "last.xyz",
    "lowest.xyz",
    "last.csv",
    "lowest.csv",
];
/// The title and the axis of each kind's plot.
const LABELS: [[&str; 2]; 6] = [
    ["Energy", "E / N"],
    ["Heat capacity", "C / Nk"],
    ["Magnetisation", "M / N"],
    ["Composition", "Share of the sites"],
    ["Order parameter", "Peak of the structure factor"],
    ["Short-range order", "Warren-Cowley parameter"],
];
/// A plot with more lines cannot be read. The table has them all.
const MOST_LINES: usize = 7;

impl Quantity {
    /// Its kind's place in [`LABELS`].
    fn kind(&self) -> usize {
        match self {
            Self::Energy => 0,
            Self::HeatCapacity => 1,
            Self::Magnetisation => 2,
            Self::Share(_) => 3,
            Self::OrderParameter => 4,
            Self::ShortRangeOrder { .. } => 5,
        }
    }

    /// What a table calls it. No name starts with a species, which a spreadsheet might take for a formula.
    pub fn name(&self) -> String {
        match self {
            Self::Share(species) => format!("share_{species}"),
            Self::ShortRangeOrder { pair: [a, b], shell } => format!("alpha{}_{a}_{b}", shell + 1),
            _ => RESULT_FILES[2 * self.kind()].replace(".csv", ""),
        }
    }
}

impl Simulation<'_> {
    /// Writes those of [`RESULT_FILES`] that it has results for into a folder, and removes the others.
    pub fn write(&self, outcome: &Outcome, folder: &Path, temperature_label: &str) -> Result<()> {
        let paths = RESULT_FILES.map(|name| folder.join(name));
        paths.iter().try_for_each(|path| remove_stale(path))?;
        let (pairs, _) = paths.as_chunks();
        for (kind, ([table, plot], labels)) in pairs.iter().zip(LABELS).enumerate() {
            let own = Vec::from_iter(outcome.quantities.iter().filter(|it| it.kind() == kind));
            if !own.is_empty() {
                outcome.write_table(table, &own)?;
                outcome.plot(&own, labels, temperature_label).save(plot)?;
            }
        }
        outcome.write_transitions(&pairs[LABELS.len()], temperature_label)?;

        let (settings, exchanges) = (&self.state.settings, self.exchanges()?);
        let steps =
            exchanges.iter().zip(outcome.points.chunks(settings.temperatures.len())).enumerate();
        let last = steps.clone().flat_map(|(step, (exchange, points))| {
            points
                .iter()
                .map(move |it| (step, conditions(it), exchange.at(settings.beta(it.temperature))))
        });
        let lowest = steps.map(|(step, (exchange, points))| {
            (step, conditions(&points[0]).split_off(1), &exchange.lowest)
        });
        let [for_last, for_lowest] =
            &pairs[if let Geometry::Crystal(_) = self.system.geometry { 7 } else { 8 }];
        self.write_configurations(for_last, last.collect())?;
        self.write_configurations(for_lowest, lowest.collect())
    }

    /// Each is given with its step of the chemical potentials, and with its conditions.
    fn write_configurations(
        &self,
        path: &Path,
        all: Vec<(usize, Conditions, &Replica)>,
    ) -> Result<()> {
        let Geometry::Crystal(torus) = &self.system.geometry else {
            // A row for each, as `predict` and `ising energy` read samples.
            let row = |(.., replica): (_, _, &Replica)| {
                let names = replica.occupants.iter().enumerate();
                names.map(|(site, &it)| as_text(self.system.allowed.name(site, it))).collect()
            };
            return write_table(path, all.into_iter().map(row));
        };
        let mut file = FrameWriter::create(path)?;
        for (step, conditions, Replica { occupants, energy, .. }) in all {
            let energy = energy + self.state.fillings[step].chemical_work(occupants);
            let mut keys = vec![("energy", &energy as &dyn Display)];
            keys.extend(conditions.iter().map(|(name, value)| (&name[..], value as &dyn Display)));
            file.write_structure(&torus.structure(occupants), &keys)?;
        }
        file.finish()
    }
}

impl Outcome {
    fn write_table(&self, path: &Path, quantities: &[&Quantity]) -> Result<()> {
        let columns = Vec::from_iter(quantities.iter().map(|it| (it.name(), self.values(it))));
        let mut rows = table(&Vec::from_iter(self.points.iter().map(conditions)), &columns);
        let flags = self.points.iter().map(|point| point.is_converged.to_string());
        rows.iter_mut()
            .zip(["converged".to_owned()].into_iter().chain(flags))
            .for_each(|(row, it)| row.push(it));
        write_table(path, rows)
    }

    fn write_transitions(
        &self,
        [table_path, plot]: &[std::path::PathBuf; 2],
        label: &str,
    ) -> Result<()> {
        let firsts =
            Vec::from_iter(self.points.iter().step_by(self.points.len() / self.transitions.len()));
        let conditions = Vec::from_iter(firsts.iter().map(|point| conditions(point).split_off(1)));
        write_table(
            table_path,
            table(&conditions, &[("transition".to_owned(), self.transitions.clone())]),
        )?;
        let Some(at) =
            self.varied_potential().filter(|_| self.transitions.iter().any(Option::is_some))
        else {
            return Ok(());
        };
        let points = firsts
            .iter()
            .map(|point| point.chemical_potentials[at].1)
            .zip(self.transitions.clone());
        let across =
            Axis::linear(format!("Chemical potential of {}", firsts[0].chemical_potentials[at].0));
        Plot::new("Peak of the heat capacity", across, Axis::linear(label))
            .with(line("transition", points))
            .save(plot)
    }

    /// The first chemical potential that has a range.
    fn varied_potential(&self) -> Option<usize> {
        let first = &self.points[0].chemical_potentials;
        (0..first.len())
            .find(|&at| self.points.iter().any(|it| it.chemical_potentials[at] != first[at]))
    }

    /// An upright line at the transition, whose peak may be too sharp for the temperatures to show.
    fn peak_marker(&self) -> Option<Series> {
        let [Some(Measured { estimate, band })] = self.transitions[..] else { return None };
        let top = self
            .values(&Quantity::HeatCapacity)
            .iter()
            .flatten()
            .map(|it| it.estimate.mean)
            .fold(0.0, f64::max);
        let band = Vec::from_iter(band.iter().flatten().map(|&end| (end, [0.0, top])));
        let name = format!("peak at {}", significant(estimate.mean));
        Some(Series::reference(name, [(estimate.mean, 0.0), (estimate.mean, top)]).with_band(&band))
    }

    /// Against temperature or, over a range of a chemical potential, as isotherms.
    fn plot(
        &self,
        quantities: &[&Quantity],
        [title, unit]: [&str; 2],
        temperature_label: &str,
    ) -> Plot {
        let (potential, temperatures) =
            (self.varied_potential(), self.points.len() / self.transitions.len());
        let named = potential.map(|at| &self.points[0].chemical_potentials[at].0);
        let across =
            named.map_or(temperature_label.to_owned(), |it| format!("Chemical potential of {it}"));
        let x = |point: &Point| {
            potential.map_or(point.temperature, |at| point.chemical_potentials[at].1)
        };
        let peak = self.peak_marker().filter(|_| quantities == [&Quantity::HeatCapacity]);
        let mut quantities = quantities.to_vec();
        quantities.sort_by_key(|quantity| match quantity {
            Quantity::ShortRangeOrder { shell, .. } => *shell,
            Quantity::Share(species) => {
                usize::from(named.is_some_and(|it| !it.eq_ignore_ascii_case(species)))
            }
            _ => 0,
        });
        let isotherms = if potential.is_some() { temperatures } else { 1 };
        let lines = quantities.into_iter().flat_map(|quantity| {
            (0..isotherms).step_by(isotherms.div_ceil(MOST_LINES)).map(move |first| {
                let mut name = match quantity {
                    Quantity::Share(species) => species.clone(),
                    Quantity::ShortRangeOrder { pair: [a, b], shell } => {
                        format!("{a}–{b}, shell {}", shell + 1)
                    }
                    _ => title.to_lowercase(),
                };
                if potential.is_some() {
                    name += &format!(" at T = {}", self.points[first].temperature);
                }
                line(
                    &name,
                    self.points
                        .iter()
                        .map(x)
                        .zip(self.values(quantity))
                        .skip(first)
                        .step_by(isotherms),
                )
            })
        });
        let has_band = self.points[0].values[0].is_some_and(|it| it.band.is_some());
        let title =
            format!("{title}{}", if has_band { ", with the ensemble's range shaded" } else { "" });
        let plot = Plot::new(title, Axis::linear(across), Axis::linear(unit));
        let plot = peak.into_iter().fold(plot, Plot::with);
        lines.take(MOST_LINES).fold(plot, Plot::with)
    }
}

/// Names with values.
type Conditions = Vec<(String, f64)>;

/// The temperature, and then the chemical potentials.
fn conditions(point: &Point) -> Conditions {
    let potentials = point
        .chemical_potentials
        .iter()
        .map(|(name, value)| (format!("mu_{}", name.replace('@', "_")), *value));
    [("temperature".to_owned(), point.temperature)].into_iter().chain(potentials).collect()
}

/// The headings, and a row for each of the conditions.
fn table(
    conditions: &[Conditions],
    columns: &[(String, Vec<Option<Measured>>)],
) -> Vec<Vec<String>> {
    let mut rows = vec![Vec::from_iter(conditions[0].iter().map(|it| it.0.clone()))];
    rows.extend(conditions.iter().map(|row| row.iter().map(|it| it.1.to_string()).collect()));
    let has_band = columns.iter().flat_map(|it| &it.1).flatten().any(|it| it.band.is_some());
    for (name, values) in columns {
        rows[0].extend(headings(name));
        rows[0]
            .extend(["low", "high"].iter().filter(|_| has_band).map(|end| format!("{name}_{end}")));
        for (row, value) in rows[1..].iter_mut().zip(values) {
            row.extend(cells(value.map(|it| it.estimate)));
            let band = value.and_then(|it| it.band).map(|it| it.map(|end| format!("{end:?}")));
            row.extend(band.unwrap_or_default().into_iter().filter(|_| has_band));
        }
    }
    rows
}

fn line(name: &str, points: impl Iterator<Item = (f64, Option<Measured>)>) -> Series {
    let mut points = Vec::from_iter(points.filter_map(|(x, y)| Some((x, y?))));
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let band = Vec::from_iter(points.iter().filter_map(|(x, y)| Some((*x, y.band?))));
    series(name, &Vec::from_iter(points.iter().map(|(x, y)| (*x, y.estimate)))).with_band(&band)
}

/// A species' name as a cell that no spreadsheet takes for a formula.
fn as_text(name: &str) -> String {
    let is_formula = name.starts_with(['=', '+', '-', '@']) && name.parse::<f64>().is_err();
    format!("{}{name}", if is_formula { "'" } else { "" })
}
