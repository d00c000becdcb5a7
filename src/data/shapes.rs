//! What the shapes of a user's arrays mean on a graph.

use crate::{Graph, Graphs};

/// One way to read an array of samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reading {
    pub samples: usize,
    pub channels: usize,
    /// Whether the first axis counts samples. Without it, the array is one sample.
    pub is_batch: bool,
}

/// One way to read an array of targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TargetShape {
    pub per_node: bool,
    pub columns: usize,
}

/// The ways to read an array of samples, the most usual first. There is at least one.
pub(crate) fn readings(shape: &[usize], graph: &Graph) -> Result<Vec<Reading>, String> {
    if shape.contains(&0) {
        return Err(format!("its shape is {shape:?}, which holds no values"));
    }
    let batch = shape.split_first().and_then(|(&samples, sample)| {
        Some(Reading { samples, channels: channels(sample, graph)?, is_batch: true })
    });
    let single =
        channels(shape, graph).map(|channels| Reading { samples: 1, channels, is_batch: false });
    let readings: Vec<_> = batch.into_iter().chain(single).collect();
    if readings.is_empty() {
        let nodes = graph.nodes();
        return Err(format!(
            "its shape is {shape:?}, but the graph has {nodes} nodes, so it must be \
             [samples, {nodes}], [samples, {nodes}, channels] or [{nodes}, channels]"
        ));
    }
    Ok(readings)
}

/// The channels of an array with a row for each node of some graphs.
pub(crate) fn channels_on_graphs(shape: &[usize], graphs: &Graphs) -> Result<usize, String> {
    let nodes = graphs.nodes();
    match *shape {
        [rows] if rows == nodes => Ok(1),
        [rows, channels @ (1..)] if rows == nodes => Ok(channels),
        _ => Err(format!(
            "its shape is {shape:?}, but the graphs have {nodes} nodes in all, so it must be \
             [{nodes}] or [{nodes}, channels]"
        )),
    }
}

/// The ways to read the targets of some samples, the most usual first.
pub(super) fn target_shapes(shape: &[usize], x: Reading, graph: &Graph) -> Vec<TargetShape> {
    let of_one_sample = match shape.split_first() {
        _ if shape.contains(&0) => return Vec::new(),
        Some((&samples, rest)) if samples == x.samples => rest,
        _ if x.samples == 1 => shape,
        _ => return Vec::new(),
    };
    let per_node =
        channels(of_one_sample, graph).map(|columns| TargetShape { per_node: true, columns });
    let per_sample = (of_one_sample.len() <= 1 && x.samples > 1)
        .then(|| TargetShape { per_node: false, columns: of_one_sample.iter().product() });
    per_node.into_iter().chain(per_sample).collect()
}

/// The values on each node of an array whose first axis is the nodes, or whose first axes are a
/// lattice's sides.
fn channels(shape: &[usize], graph: &Graph) -> Option<usize> {
    let nodes = [graph.nodes()];
    let sides = graph.lattice().map(|lattice| lattice.sides());
    let sides = sides.filter(|sides| sides.iter().product::<usize>() == graph.nodes());
    [Some(&nodes[..]), sides].into_iter().find_map(|axes| match shape.strip_prefix(axes?)? {
        [] => Some(1),
        &[channels] => Some(channels),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(shape: &[usize]) -> Vec<(usize, usize)> {
        let readings = readings(shape, &"torus:3x4".parse().unwrap()).unwrap_or_default();
        readings.iter().map(|reading| (reading.samples, reading.channels)).collect()
    }

    #[test]
    fn nodes_are_one_axis_or_a_lattices_sides() {
        assert_eq!(read(&[5, 12]), [(5, 1)]);
        assert_eq!(read(&[5, 3, 4, 2]), [(5, 2)]);
        assert_eq!(read(&[12, 7]), [(1, 7)]);
        assert_eq!(read(&[12, 12]), [(12, 1), (1, 12)]);
        for shape in [&[5, 4, 3][..], &[5, 24], &[0, 12], &[]] {
            assert_eq!(read(shape), []);
        }
    }
}
