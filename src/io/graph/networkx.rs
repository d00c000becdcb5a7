//! NetworkX's edge lists, whose lines end in a dictionary such as `{'weight': np.float64(0.5)}`.

use std::collections::BTreeSet;

use super::edge_columns::weight_or_none;
use crate::io::Parsed;
use crate::io::cells::Separator;
use crate::io::text::{self, Text, excerpt};

/// The same list as a plain table, line for line, and what became of the dictionaries. It is `None`
/// for any other text.
pub(super) fn as_table(text: &Text, chosen: Option<&str>) -> Parsed<Option<(Text, String)>> {
    if text::content_lines(text.all()).next().and_then(split).is_none() {
        return Ok(None);
    }
    let (key, mut table, mut others) = (chosen.unwrap_or("weight"), String::new(), BTreeSet::new());
    let (mut has_weights, mut doubtful) = (false, None);
    for line in text.all().lines() {
        if let Some((ends, attributes)) = split(line).filter(|_| text::comment(line).is_none()) {
            // NetworkX takes an edge without a weight to have 1.
            let mut weight = "1";
            for (name, value) in attributes.split(", '").filter_map(|item| item.split_once("': ")) {
                let (name, value) = (name.trim_start_matches('\''), unwrapped(value));
                if name == key {
                    (weight, has_weights) = (value, true);
                } else if others.insert(name) && chosen.is_none() && value.parse::<f64>().is_ok() {
                    doubtful = doubtful.or(Some((line, name)));
                }
            }
            let ends = Separator::of(ends).cells(ends);
            if ends.len() != 2 {
                let cause = "a node must be one number or word; NetworkX's \
                             `convert_node_labels_to_integers` numbers them";
                return Err(text.fault(line, cause));
            }
            // With a decimal point, `0,1,2` cannot be taken for pandas' header.
            let weight = weight.parse::<f64>().map_or(weight.to_owned(), |it| format!("{it:?}"));
            table.extend(ends.iter().map(|end| format!("\"{end}\",")).chain([weight]));
        } else if text::content_lines(line).next().is_some() {
            return Err(text.fault(line, format!("{} does not end in a dictionary", excerpt(line))));
        }
        table.push('\n');
    }
    if let Some((line, name)) = doubtful.filter(|_| !has_weights) {
        let cause = format!("{} may or may not be the edges' weights", excerpt(name));
        return Err(text.fault(line, cause).settled_by(weight_or_none(name)));
    }
    if !has_weights && chosen.is_some_and(|it| !it.eq_ignore_ascii_case("none")) {
        crate::io::refuse!("no edge has the attribute {}", excerpt(key));
    }
    let weights = if has_weights {
        format!("weights from {}", excerpt(key))
    } else {
        "unit weights".to_owned()
    };
    let unused: String =
        others.into_iter().map(|name| format!(", {} unused", excerpt(name))).collect();
    Ok(Some((Text(table), weights + &unused)))
}

/// The two ends, and the inside of the dictionary.
fn split(line: &str) -> Option<(&str, &str)> {
    line.trim_end().strip_suffix('}')?.split_once('{')
}

/// NumPy 2 writes a number as a call of its type.
fn unwrapped(value: &str) -> &str {
    let inside = || value.strip_prefix("np.")?.strip_suffix(')')?.split_once('(');
    inside().map_or(value, |(_, number)| number)
}
