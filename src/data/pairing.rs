//! Pairs an array of samples with one of targets, and says why two do not fit together.

use super::DataOptions;
use super::shapes::{self, Reading, TargetShape};
use crate::Graph;
use crate::io::{Array, Real, Storage};
use crate::text::counted;

pub(super) fn check_length<T>(Array { shape, values, .. }: &Array<T>) -> Result<(), String> {
    let length = shape.iter().try_fold(1usize, |length, &side| length.checked_mul(side));
    if length == Some(values.len()) {
        return Ok(());
    }
    Err(format!("its {} values do not fill its shape {shape:?}", values.len()))
}

/// Rows are paired by their places, so two tables that name them must agree.
pub(super) fn check_row_names(x: &[String], y: &[String], x_name: &str) -> Result<(), String> {
    match x.iter().zip(y).position(|(x, y)| x != y) {
        Some(row) if x.len() == y.len() => Err(format!(
            "line {} below the header is named `{}`, but in {x_name} it is `{}`; put the rows of both \
             in one order",
            row + 1,
            y[row],
            x[row]
        )),
        _ => Ok(()),
    }
}

/// pandas names a column `0`, which reads as one row more than `rows`.
pub(super) fn header_hint<T>(array: &Array<T>, rows: usize) -> &'static str {
    let is_bare = array.storage == Storage::Table && array.columns.is_empty();
    if is_bare && array.shape.first() == Some(&(rows + 1)) {
        return "; if line 1 is a header, delete it or write its names as words";
    }
    ""
}

/// The first reading under which `y` fits `x`, and if possible the model too.
pub(super) fn choose_reading<T: Real>(
    readings: &[Reading],
    x: &Array<T>,
    y_shape: &[usize],
    graph: &Graph,
    options: &DataOptions,
) -> Option<(Reading, TargetShape)> {
    // An identity matrix gives each node of one sample a channel of its own.
    let is_identity = readings.len() > 1 && {
        let mut values = x.values.iter().enumerate();
        values.all(|(index, &value)| value.into() == f64::from(index % (graph.nodes() + 1) == 0))
    };
    let per_node = options.model.as_ref().map(|model| !model.has_readout());
    let fits = readings.iter().flat_map(|&reading| {
        shapes::target_shapes(y_shape, reading, graph).into_iter().map(move |y| (reading, y))
    });
    fits.min_by_key(|(x, y)| (per_node == Some(!y.per_node), is_identity && x.is_batch))
}

pub(super) fn mismatch(y: &Array<f64>, x_shape: &[usize], x: Reading, graph: &Graph) -> String {
    let (samples, nodes) = (x.samples, graph.nodes());
    let expected = match samples {
        1 => format!("[{nodes}] or [{nodes}, targets]"),
        _ => format!(
            "[{samples}], [{samples}, targets], [{samples}, {nodes}] or \
             [{samples}, {nodes}, targets]"
        ),
    };
    let found = counted(samples, "sample");
    let (y_shape, hint) = (&y.shape, header_hint(y, if samples == 1 { nodes } else { samples }));
    format!(
        "its shape is {y_shape:?}, but x of shape {x_shape:?} is {found}, so it must be \
         {expected}{hint}"
    )
}
