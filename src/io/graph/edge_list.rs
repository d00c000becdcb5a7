//! Edge lists as Gset, spin-glass archives, NetworkX and spreadsheets write them.

use monograph_plan::graph::Entry;

use super::GraphOptions;
use super::edge_columns::EdgeColumns;
use super::edges::{EdgeList, Survey};
use crate::io::Parsed;
use crate::io::table::Table;
use crate::io::text::{self, Separator, Text, as_index, excerpt, whole_number};
use crate::{Csr, Graph};

pub(super) fn read(text: &Text, options: &GraphOptions) -> Parsed<(Graph, String)> {
    let mut table = Table::of_numbers(text)?;
    if let ([], Some(line)) = (&table.typical[..], text::content_lines(text.all()).nth(1)) {
        return Err(text.fault(line, format!("nodes must be numbers, not {}", excerpt(line))));
    }
    unwrap_attributes(&mut table.typical);
    let columns = EdgeColumns::of(&table, options.weight_column.as_deref())?;

    let first = text::content_lines(table.body).next().unwrap_or(table.body);
    let rest = parse_edges(&table, &columns, text.after(first))?;
    let count =
        Count::of(first, &rest, &columns, options).map_err(|cause| text.fault(first, cause))?;
    let (body, top) = match count {
        Some(_) => (text.after(first), Vec::new()),
        None => (table.body, parse_edges(&table, &columns, first)?),
    };
    let (types, kinds) =
        columns.kind.map_or(Ok(Default::default()), |column| read_types(&table, column, body))?;

    let name_place =
        &|place| text.line_at(text.offset(text::content_lines(body).nth(place).unwrap_or(body)));
    let (edges, nodes) =
        (top.iter().chain(&rest).copied(), count.as_ref().and_then(|count| count.nodes));
    let list =
        EdgeList { edges, kinds, types, nodes, has_sources: columns.has_sources, name_place };
    let (graph, conventions) = list.into_graph(options)?;
    let counted = if count.is_some() { " with a count line" } else { "" };
    Ok((graph, format!("edge list{counted}, {conventions}, {}", columns.description)))
}

/// NetworkX ends a line with `{}` or `{'weight': 2.5}`.
fn unwrap_attributes(cells: &mut Vec<&str>) {
    match cells[..] {
        [_, _, "{}"] => cells.truncate(2),
        [_, _, "{'weight':", weight] => {
            cells[2] = weight.trim_end_matches('}');
            cells.truncate(3);
        }
        _ => {}
    }
}

fn parse_edges<'a>(table: &Table<'a>, columns: &EdgeColumns, body: &'a str) -> Parsed<Vec<Entry>> {
    let [from, to] = columns.ends;
    let needed = [Some(from), Some(to), columns.weight, columns.kind].into_iter().flatten().max();
    let fits = |cells: usize| cells <= columns.width && Some(cells) > needed;
    let take = |numbers: &[f64], edges: &mut Vec<Entry>| {
        let numbers = fits(numbers.len()).then_some(numbers)?;
        let weight = columns.weight.map_or(1.0, |column| numbers[column]);
        edges.push((as_index(numbers[from])?, as_index(numbers[to])?, weight));
        Some(())
    };
    table.text.parse_numbers(body, table.separator, take, |line, cells, edges| {
        table.split(line, cells);
        if cells.len() == 1 {
            Separator::Blanks.split(line, cells);
        }
        unwrap_attributes(cells);
        if !fits(cells.len()) {
            let (found, width) = (cells.len(), columns.width);
            let cause = if found < width { "is truncated or lacks a value: it " } else { "" };
            return Err(format!(
                "{} {cause}has {found} cell(s), but the list has {width} columns",
                excerpt(line)
            ));
        }
        if columns.kind.is_some_and(|kind| cells[kind].is_empty() || text::is_missing(cells[kind]))
        {
            return Err("the edge's type is missing".to_owned());
        }
        let (from, to) = (node(cells[from])?, node(cells[to])?);
        edges.push((from, to, columns.weight.map_or(Ok(1.0), |at| table.number(cells[at]))?));
        Ok(())
    })
}

fn node(cell: &str) -> Result<u32, String> {
    let node = whole_number(cell)?;
    let past = |_| format!("node {node} is out of range: the limit is {} nodes", Csr::MAX_SIDE);
    node.try_into().map_err(past)
}

/// The labels of the types, numbers in ascending order and then words, and each edge's place in them.
fn read_types<'a>(
    table: &Table<'a>,
    column: usize,
    body: &'a str,
) -> Parsed<(Vec<String>, Vec<u32>)> {
    let (spellings, mut codes) = table.text.parse_labels(body, |line, cells, add| {
        table.split(line, cells);
        add(cells.get(column).unwrap_or(&line));
        Ok(())
    })?;
    // 1 and 1.0 are one shell, and 10 comes after 9.
    let mut labels: Vec<_> = (spellings.sorted().into_iter())
        .map(|(word, code)| {
            table.number(&word).map_or((f64::INFINITY, word, code), |n| (n, n.to_string(), code))
        })
        .collect();
    labels.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut types, mut kinds) = (Vec::new(), vec![0; labels.len()]);
    for (_, label, code) in labels {
        if types.last() != Some(&label) {
            types.push(label);
        }
        kinds[code as usize] = types.len() as u32 - 1;
    }
    codes.iter_mut().for_each(|code| *code = kinds[*code as usize]);
    Ok((types, codes))
}

/// A first line `nodes`, `edges`, `nodes edges` or `nodes nodes edges`.
struct Count {
    nodes: Option<usize>,
}

impl Count {
    /// Decides whether `line` counts the `edges` after it, or is an edge itself.
    fn of(
        line: &str,
        edges: &[Entry],
        columns: &EdgeColumns,
        options: &GraphOptions,
    ) -> Result<Option<Self>, String> {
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
                return Err(format!("{} is no count line `nodes edges`", excerpt(line)));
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
                return Err(format!(
                    "{} could count the nodes and edges, or be an edge; give --count-line yes or \
                     --count-line no",
                    excerpt(line)
                ));
            }
        }
        if !agrees {
            let cause = if edges.len() < stated { "the file is truncated: " } else { "" };
            let other = match could_be_edge {
                true => "; if the line is an edge, give --count-line no",
                false if cells.len() < columns.width => {
                    "; if the line is an edge, it lacks a value"
                }
                false => "",
            };
            return Err(format!(
                "{cause}the count line promises {stated} edges, but {} follow{other}",
                edges.len()
            ));
        }
        Ok(Some(Self { nodes: Some(nodes) }))
    }
}
