//! Numbers the nodes of an edge list that gives them names.

use monograph_plan::graph::NodeNames;

use super::NodeOrder;
use crate::io::Parsed;
use crate::io::table::Table;
use crate::io::text::check_label;

/// The names in the order of the nodes, and the two nodes of each edge.
pub(super) fn read(
    table: &Table,
    ends: [usize; 2],
    order: Option<NodeOrder>,
) -> Parsed<(NodeNames, Vec<u32>)> {
    let (labels, mut nodes) = table.text.parse_labels(table.body, |line, add| {
        table.split(line, |cells| {
            let names = ends.map(|end| cells.get(end).copied().unwrap_or_default());
            names.into_iter().try_for_each(|name| check_label(name).map(|()| add(name)))
        })
    })?;
    let mut sorted = labels.sorted();
    let mut first_places = vec![0; sorted.len()];
    nodes.iter().enumerate().rev().for_each(|(place, &code)| first_places[code as usize] = place);
    let place = |(_, code): &(String, u32)| first_places[*code as usize];
    // Sorting n10 before n2 would be one more order to mistake it for.
    let is_order_known = order.is_some()
        || sorted.is_sorted_by_key(place) && sorted.is_sorted_by_key(|it| natural(&it.0));
    if order != Some(NodeOrder::Sorted) {
        sorted.sort_by_key(place);
    }
    let mut numbers = vec![0; sorted.len()];
    sorted.iter().zip(0..).for_each(|(&(_, code), number)| numbers[code as usize] = number);
    nodes.iter_mut().for_each(|node| *node = numbers[*node as usize]);
    Ok((
        NodeNames { names: sorted.into_iter().map(|(name, _)| name).collect(), is_order_known },
        nodes,
    ))
}

/// A name's letters, and then the number at its end.
fn natural(name: &str) -> (&str, Option<u64>) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem, name[stem.len()..].parse().ok())
}
