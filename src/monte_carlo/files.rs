//! The results as CSV tables and SVG plots.

use std::path::Path;

use super::{Estimate, Observables, Results};
use crate::io::write_atomically;
use crate::plot::{Axis, Plot, Series};
use crate::{Error, Result};

/// The files that [`Results::write`] makes: two tables, then the plots.
pub const RESULT_FILES: [&str; 8] = [
    "thermo.csv",
    "density.csv",
    "density.svg",
    "energy.svg",
    "heat_capacity.svg",
    "entropy.svg",
    "magnetisation.svg",
    "susceptibility.svg",
];
/// The title and the axis of each quantity's plot.
const LABELS: [[&str; 2]; 5] = [
    ["Energy", "E / N"],
    ["Heat capacity", "C / Nk"],
    ["Entropy", "S / Nk"],
    ["Magnetisation", "M / N"],
    ["Susceptibility", "χ / N"],
];

impl Results {
    /// Writes [`RESULT_FILES`] into a folder, but for the plot of a quantity with no values.
    pub fn write(&self, folder: &Path, temperature_label: &str) -> Result<()> {
        let [thermo, density, density_plot, plots @ ..] =
            RESULT_FILES.map(|name| folder.join(name));
        write_atomically(&thermo, self.observables_csv())?;
        let levels = self
            .density
            .iter()
            .map(|level| format!("{},{}\n", level.energy, cells(Some(level.ln_g))));
        write_atomically(
            &density,
            "energy,ln_g,ln_g_error\n".to_owned() + &levels.collect::<String>(),
        )?;
        let points: Vec<_> = self.density.iter().map(|level| (level.energy, level.ln_g)).collect();
        plot(&density_plot, ["Density of states", "ln g"], "Total energy", points)?;

        for (index, (path, labels)) in plots.iter().zip(LABELS).enumerate() {
            let rows = self.observables.iter();
            let points = rows.filter_map(|row| Some((row.temperature, row.quantities()[index]?)));
            plot(path, labels, temperature_label, points.collect())?;
        }
        Ok(())
    }

    fn observables_csv(&self) -> String {
        let names = Observables::NAMES.map(|name| format!("{name},{name}_error")).join(",");
        let row = |row: &Observables| {
            format!("{},{}\n", row.temperature, row.quantities().map(cells).join(","))
        };
        format!("temperature,{names}\n{}", self.observables.iter().map(row).collect::<String>())
    }
}

fn cells(estimate: Option<Estimate>) -> String {
    estimate.map_or(",".to_owned(), |Estimate { mean, error }| format!("{mean:?},{error:.2e}"))
}

/// With no points, an earlier plot is removed, because it shows another result.
fn plot(
    path: &Path,
    [title, quantity]: [&str; 2],
    across: &str,
    mut points: Vec<(f64, Estimate)>,
) -> Result<()> {
    if points.is_empty() {
        let removed = if path.exists() { std::fs::remove_file(path) } else { Ok(()) };
        return removed.map_err(|source| Error::Io { path: path.to_owned(), source });
    }
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let series = Series::marked("mean ± error", points.iter().map(|(x, y)| (*x, y.mean)));
    let series = series.with_errors(points.iter().map(|(_, y)| y.error));
    Plot::new(title, Axis::linear(across), Axis::linear(quantity)).with(series).save(path)
}
