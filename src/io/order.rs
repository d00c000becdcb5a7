//! Puts the rows or the columns of a table in the order that their names call for.

use std::collections::{HashMap, HashSet};

use super::numbering::{are_shuffled, numbered_order};
use super::table::plain_name;
use super::text::excerpt;
use super::{Array, Real};
use crate::error::{Choice, Setting};
use crate::{Error, Graph};

impl<T: Real> Array<T> {
    /// Puts columns such as s0, s1, s10, s2, … in the order of their numbers, if those count nodes
    /// from 0 or from 1.
    pub(crate) fn sort_numbered_columns(&mut self) {
        let parts = self
            .columns
            .iter()
            .map(|name| name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len()));
        let (stems, numbers): (HashSet<_>, Vec<_>) =
            parts.map(|(stem, number)| (plain_name(stem), number)).unzip();
        if let Some(places) = numbered_order(&numbers).filter(|_| stems.len() == 1) {
            self.pick_columns(&places);
        }
    }

    /// Puts the rows in the order of `names`, which must be their own.
    pub(crate) fn order_rows(&mut self, names: &[String]) -> Result<(), String> {
        if self.rows != names {
            let (places, width) =
                (places(&self.rows, names, "row")?, self.values.len() / self.rows.len());
            self.values =
                places.iter().flat_map(|it| &self.values[it * width..][..width]).copied().collect();
            self.rows = names.to_vec();
        }
        Ok(())
    }

    /// Puts the columns in the order of `names`, which must be their own.
    pub(crate) fn order_columns(&mut self, names: &[String]) -> Result<(), String> {
        if self.columns != names {
            self.pick_columns(&places(&self.columns, names, "column")?);
        }
        Ok(())
    }

    /// Where a graph's nodes have names, puts the columns or the rows that name them in its order.
    /// Rows that may number the nodes in another order are refused.
    pub fn order_by_nodes(&mut self, graph: &Graph) -> Result<(), Error> {
        let Some(nodes) = graph.node_names() else {
            let rows_are_nodes =
                self.rows.len() == graph.nodes() && self.shape.get(1) != Some(&graph.nodes());
            if rows_are_nodes && are_shuffled(&self.rows) {
                let cause = "its rows are numbered, and not in order; call that column `node` if it \
                             numbers the nodes, and otherwise delete it";
                return Err(Error::Invalid(cause.to_owned()));
            }
            return Ok(());
        };
        let known: HashSet<_> = nodes.names.iter().collect();
        let name_nodes = |names: &[String]| {
            names.len() == graph.nodes() && names.iter().any(|name| known.contains(name))
        };
        if name_nodes(&self.columns) {
            self.order_columns(&nodes.names).map_err(Error::Invalid)
        } else if name_nodes(&self.rows) {
            self.order_rows(&nodes.names).map_err(Error::Invalid)
        } else {
            check_unnamed(graph)
        }
    }

    fn pick_columns(&mut self, places: &[usize]) {
        if places.is_sorted() {
            return;
        }
        let mut before = Vec::new();
        for row in self.values.chunks_mut(places.len()) {
            row.clone_into(&mut before);
            row.iter_mut().zip(places).for_each(|(value, &place)| *value = before[place]);
        }
        self.columns = places.iter().map(|&place| self.columns[place].clone()).collect();
    }
}

/// Whether values that do not name their nodes can be given to them by their places.
pub(super) fn check_unnamed(graph: &Graph) -> Result<(), Error> {
    match graph.node_names() {
        Some(nodes) if !nodes.is_order_known => {
            let cause = "it does not name the graph's nodes, as a table's header can, so their \
                         order is open";
            Err(Error::Ambiguous { cause: cause.to_owned(), choices: node_orders() })
        }
        _ => Ok(()),
    }
}

/// The ways to settle the order of nodes that have names.
pub(super) fn node_orders() -> Vec<Choice> {
    ["sorted", "listed"].map(|order| Setting::NodeOrder.choice(order, "")).into()
}

/// The place of each of the `wanted` names among as many that are `found`.
fn places(found: &[String], wanted: &[String], item: &str) -> Result<Vec<usize>, String> {
    let mut places = HashMap::new();
    if let Some((_, twice)) =
        found.iter().enumerate().find(|&(place, name)| places.insert(name, place).is_some())
    {
        return Err(format!("two of its {item}s are named {}", excerpt(twice)));
    }
    let place = |name: &String| {
        places.remove(name).ok_or_else(|| format!("it lacks a {item} named {}", excerpt(name)))
    };
    wanted.iter().map(place).collect()
}
