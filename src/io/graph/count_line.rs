//! An edge list's first line, where that counts the nodes or the edges.

use monograph_plan::graph::Entry;

use super::GraphOptions;
use super::edge_columns::EdgeColumns;
use super::edges::Survey;
use crate::error::{Setting, Value};
use crate::io::Parsed;
use crate::io::cells::Separator;
use crate::io::text::{Text, excerpt, whole_number};

/// A first line `nodes`, `edges`, `nodes edges` or `nodes nodes edges`.
pub(super) struct Count {
    pub nodes: Option<usize>,
}

impl Count {
    /// Decides whether `line` counts the `edges` after it, or is an edge itself.
    pub fn of(
        text: &Text,
        line: &str,
        edges: &[Entry],
        columns: &EdgeColumns,
        options: &GraphOptions,
    ) -> Parsed<Option<Self>> {
        let choice = |counts, purpose| Setting::CountLine.choice(Value::Switch(counts), purpose);
        let cells = Separator::of(line).cells(line);
        let numbers: Result<Vec<_>, _> = cells.iter().map(|cell| whole_number(cell)).collect();
        let is_edge = match options.count_line {
            Some(counts) => !counts,
            None => columns.has_header && cells.len() >= columns.width,
        };
        if is_edge {
            return Ok(None);
        }
        let Survey { bonds, upward, highest, .. } = Survey::of(edges.iter().copied());
        let past_nodes = |number: usize| number > highest.saturating_add(1);
        let (nodes, stated) = match (options.count_line, numbers.as_deref().unwrap_or(&[])) {
            (_, &[only]) if only == edges.len() && past_nodes(only) => {
                return Ok(Some(Self { nodes: None }));
            }
            (_, &[nodes]) => return Ok(Some(Self { nodes: Some(nodes) })),
            (_, &[nodes, stated]) => (nodes, stated),
            (_, &[nodes, again, stated]) if nodes == again => (nodes, stated),
            (None, _) => return Ok(None),
            (Some(_), _) => {
                let cause = format!("{} is no count line `nodes edges`", excerpt(line));
                return Err(text.fault(line, cause));
            }
        };
        // Some archives leave the fields out of the count, or count a bond's two directions once.
        let agrees =
            stated == edges.len() || stated == bonds || (stated == upward && 2 * upward == bonds);
        let could_be_edge = options.count_line.is_none() && cells.len() == columns.width;
        if could_be_edge {
            let looks_counted = nodes >= highest.max(2)
                && (agrees
                    || cells.len() == 2 && stated > nodes.saturating_add(1) && !edges.is_empty());
            if !looks_counted {
                return Ok(None);
            }
            let is_no_edge = if cells.len() == 2 { past_nodes(stated) } else { stated > nodes };
            if agrees && !is_no_edge && !past_nodes(nodes) {
                let cause =
                    format!("{} could count the nodes and edges, or be an edge", excerpt(line));
                return Err(text
                    .fault(line, cause)
                    .settled_by([choice(true, ""), choice(false, "")]));
            }
        }
        if !agrees {
            let cause = if edges.len() < stated { "the file is truncated: " } else { "" };
            let is_short = cells.len() < columns.width;
            let hint = if is_short { "; if the line is an edge, it lacks a value" } else { "" };
            let cause = format!(
                "{cause}the count line promises {stated} edges, but {} follow{hint}",
                edges.len()
            );
            return Err(match could_be_edge {
                true => {
                    text.fault(line, cause).settled_by([choice(false, "if the line is an edge")])
                }
                false => text.fault(line, cause),
            });
        }
        Ok(Some(Self { nodes: Some(nodes) }))
    }
}
