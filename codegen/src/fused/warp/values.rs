//! The activations of a warp's sample: variables of the kernel, each assigned once.

use std::collections::HashMap;

use monograph_plan::ops::Buffer;

use super::shared::SQUARE;

/// What the rows of a matrix stand for. A product sums over the columns of both operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Rows {
    Nodes,
    Channels,
}

impl Rows {
    fn other(self) -> Self {
        if self == Self::Nodes { Self::Channels } else { Self::Nodes }
    }
}

struct Variable {
    name: String,
    registers: usize,
    /// The statements that assign it and that last read it.
    first: usize,
    last: usize,
}

#[derive(Default)]
pub(super) struct Values {
    variables: Vec<Variable>,
    /// The variable that holds each buffer's present value, with either kind of rows.
    current: HashMap<(Buffer, Rows), usize>,
}

impl Values {
    /// Gives a buffer a new value. It is named `a3` with a row for each node, and otherwise `a3t`.
    pub fn assign(
        &mut self,
        lines: &mut Vec<String>,
        prefix: &str,
        buffer: Buffer,
        rows: Rows,
        value: &str,
    ) {
        self.current.remove(&(buffer, rows.other()));
        let mut name = format!("{prefix}{}", buffer.id);
        while self.variables.iter().any(|known| known.name.trim_end_matches('t') == name) {
            name += "_";
        }
        self.define(lines, &name, buffer, rows, value);
    }

    /// The name of a buffer's value, which is transposed first if need be.
    pub fn get(&mut self, lines: &mut Vec<String>, buffer: Buffer, rows: Rows) -> String {
        if !self.current.contains_key(&(buffer, rows)) {
            let other = self.get(lines, buffer, rows.other());
            self.define(
                lines,
                other.trim_end_matches('t'),
                buffer,
                rows,
                &format!("transposed({other})"),
            );
        }
        let variable = &mut self.variables[self.current[&(buffer, rows)]];
        variable.last = lines.len();
        variable.name.clone()
    }

    /// From now on a buffer's value is read from shared memory, with a row for each channel.
    pub fn move_to(&mut self, name: &str, buffer: Buffer) {
        self.current.remove(&(buffer, Rows::Nodes));
        self.current.insert((buffer, Rows::Channels), self.variables.len());
        self.variables.push(Variable { name: name.to_owned(), registers: 0, first: 0, last: 0 });
    }

    /// The most registers that values take at once.
    pub fn peak_registers(&self) -> usize {
        let alive_at = |line: usize| -> usize {
            let is_alive = |it: &&Variable| (it.first..=it.last).contains(&line);
            self.variables.iter().filter(is_alive).map(|it| it.registers).sum()
        };
        self.variables.iter().map(|variable| alive_at(variable.first)).max().unwrap_or(0)
    }

    fn define(
        &mut self,
        lines: &mut Vec<String>,
        stem: &str,
        buffer: Buffer,
        rows: Rows,
        value: &str,
    ) {
        let name = format!("{stem}{}", if rows == Rows::Channels { "t" } else { "" });
        // Only a side of up to 8 leaves half of each square out of the registers.
        let pairs = |side: usize| if side <= 8 { 1 } else { 2 * side.div_ceil(SQUARE) };
        let (line, registers) = (lines.len(), pairs(buffer.rows) * pairs(buffer.columns));
        lines.push(format!("const auto {name} = {value};"));
        self.current.insert((buffer, rows), self.variables.len());
        self.variables.push(Variable { name, registers, first: line, last: line });
    }
}
