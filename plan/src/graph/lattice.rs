//! Regular lattices, such as `torus:8x8`.

use std::fmt;
use std::str::FromStr;

use super::Csr;
use super::rows::Rows;
use crate::{Error, Result};

/// The families of lattices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LatticeKind {
    /// A chain, square or cubic lattice with periodic boundaries.
    Torus,
    /// A chain, square or cubic lattice with open boundaries.
    Grid,
    /// A periodic square lattice with bonds from (y, x) to (y + 1, x + 1) as well.
    Triangular,
    /// A periodic lattice of cells with two sites each.
    Honeycomb,
}

impl LatticeKind {
    const ALL: [Self; 4] = [Self::Torus, Self::Grid, Self::Triangular, Self::Honeycomb];

    /// The kind that `name` stands for, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| name.trim().eq_ignore_ascii_case(kind.name()))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Torus => "torus",
            Self::Grid => "grid",
            Self::Triangular => "triangular",
            Self::Honeycomb => "honeycomb",
        }
    }

    fn sites_per_cell(self) -> usize {
        if self == Self::Honeycomb { 2 } else { 1 }
    }

    /// The steps from a cell's last site to the first site of each cell that it bonds to.
    fn bond_steps(self) -> &'static [[usize; 3]] {
        match self {
            Self::Torus | Self::Grid => &[[1, 0, 0], [0, 1, 0], [0, 0, 1]],
            Self::Triangular => &[[1, 0, 0], [0, 1, 0], [1, 1, 0]],
            Self::Honeycomb => &[[0, 0, 0], [1, 0, 0], [0, 1, 0]],
        }
    }
}

/// A lattice with unit bonds. Cells are numbered in row-major order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lattice {
    kind: LatticeKind,
    sides: Vec<usize>,
}

impl Lattice {
    /// The lattice's family.
    pub fn kind(&self) -> LatticeKind {
        self.kind
    }

    /// The number of cells along each axis.
    pub fn sides(&self) -> &[usize] {
        &self.sides
    }

    /// The number of sites.
    pub fn nodes(&self) -> usize {
        self.sides
            .iter()
            .fold(self.kind.sites_per_cell(), |nodes, &side| nodes.saturating_mul(side))
    }

    /// The height and width, if the sites form a periodic two-dimensional array.
    pub fn periodic_plane(&self) -> Option<(usize, usize)> {
        match (self.kind, &self.sides[..]) {
            (LatticeKind::Torus | LatticeKind::Triangular, &[height, width]) => {
                Some((height, width))
            }
            _ => None,
        }
    }

    /// The most entries that the adjacency matrix can have: two for each bond.
    pub fn entries(&self) -> usize {
        let bonds = match self.kind {
            LatticeKind::Torus | LatticeKind::Grid => self.sides.len(),
            LatticeKind::Triangular | LatticeKind::Honeycomb => 3,
        };
        2 * bonds * self.nodes() / self.kind.sites_per_cell()
    }

    /// Along a periodic side of 2 both bonds join the same sites, which gives a weight of 2.
    pub(super) fn adjacency(&self) -> Csr {
        let (sites, length) = (self.kind.sites_per_cell(), self.sides[self.sides.len() - 1]);
        let mut rows = Rows::with_capacity(self.nodes(), self.entries());
        for line in (0..self.nodes() / sites).step_by(length) {
            self.push_cell(line, &mut rows);
            if length > 2 {
                // Between the ends of a line, each cell bonds as the one before it does.
                self.push_cell(line + 1, &mut rows);
                rows.repeat_shifted(sites, length - 3);
            }
            if length > 1 {
                self.push_cell(line + length - 1, &mut rows);
            }
        }
        Csr::from_rows(self.nodes(), rows)
    }

    /// Adds the row of each site in a cell.
    fn push_cell(&self, cell: usize, rows: &mut Rows) {
        let sites = self.kind.sites_per_cell();
        for site in 0..sites {
            let start = rows.indices.len();
            // A bond leaves a cell's last site, and arrives at a first one.
            for (own, other, direction) in [(sites - 1, 0, 1), (0, sites - 1, -1)] {
                let steps = self.kind.bond_steps().iter().filter(|_| site == own);
                let cells = steps.filter_map(|step| self.step_from(cell, step, direction));
                let nodes = cells.map(|cell| cell * sites + other);
                nodes
                    .filter(|&to| to != cell * sites + site)
                    .for_each(|to| rows.push(to as u32, 1.0));
            }
            rows.indices[start..].sort_unstable();
            rows.end_row();
        }
    }

    /// The cell one `step` ahead or back, unless that crosses an open boundary.
    fn step_from(&self, cell: usize, step: &[usize; 3], direction: isize) -> Option<usize> {
        let (mut reached, mut stride) = (0, 1);
        for (&side, &step) in self.sides.iter().zip(step).rev() {
            let position =
                (cell / stride % side + side).wrapping_add_signed(direction * step as isize);
            if position / side != 1 && self.kind == LatticeKind::Grid {
                return None;
            }
            reached += position % side * stride;
            stride *= side;
        }
        Some(reached)
    }
}

impl FromStr for Lattice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause: String| Error::Lattice { text: text.to_owned(), cause };
        let (name, sides) = text.split_once(':').unwrap_or((text, ""));
        let kind = LatticeKind::named(name).ok_or_else(|| {
            let kinds = LatticeKind::ALL.map(LatticeKind::name).join(", ");
            refuse(format!("the kinds of lattice are {kinds}"))
        })?;
        let sides = sides
            .split(['x', 'X', '×'])
            .map(|side| side.trim().parse().ok().filter(|&side: &usize| side > 0))
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| {
                refuse(format!("sides must be positive whole numbers, as in {}:8x8", kind.name()))
            })?;
        match (kind, sides.len()) {
            (LatticeKind::Torus | LatticeKind::Grid, 1..=3) | (_, 2) => {}
            (LatticeKind::Torus | LatticeKind::Grid, _) => {
                return Err(refuse("it takes one, two or three sides".to_owned()));
            }
            _ => return Err(refuse("it takes two sides".to_owned())),
        }
        let lattice = Self { kind, sides };
        if lattice.nodes() > Csr::MAX_SIDE {
            return Err(refuse(format!("it is past the limit of {} nodes", Csr::MAX_SIDE)));
        }
        Ok(lattice)
    }
}

impl fmt::Display for Lattice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sides: Vec<_> = self.sides.iter().map(usize::to_string).collect();
        write!(f, "{}:{}", self.kind.name(), sides.join("x"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adjacency(text: &str) -> Csr {
        text.parse::<Lattice>().unwrap().adjacency()
    }

    fn neighbours(text: &str, node: usize) -> Vec<u32> {
        adjacency(text).row(node).map(|(column, _)| column).collect()
    }

    #[test]
    fn periodic_lattices_have_their_coordination_numbers() {
        let cases = [
            ("torus:5", 5, 2),
            ("torus:3x5", 15, 4),
            ("torus:3x4x5", 60, 6),
            ("triangular:4x5", 20, 6),
            ("honeycomb:3x4", 24, 3),
        ];
        for (text, nodes, degree) in cases {
            let matrix = adjacency(text);
            assert_eq!((matrix.rows(), matrix.fixed_degree()), (nodes, Some(degree)), "{text}");
            assert_eq!(matrix, matrix.transposed(), "{text}");
        }
    }

    #[test]
    fn sites_are_numbered_row_by_row() {
        assert_eq!(neighbours("torus:3x5", 0), [1, 4, 5, 10]);
        assert_eq!(neighbours("grid:3x5", 4), [3, 9]);
        assert_eq!(neighbours("triangular:3x5", 0), [1, 4, 5, 6, 10, 14]);
        assert_eq!(neighbours("honeycomb:3x4", 1), [0, 2, 8]);
    }

    #[test]
    fn short_sides_double_or_drop_their_bonds() {
        assert_eq!(
            adjacency("torus:1x2").entries().collect::<Vec<_>>(),
            [(0, 1, 2.0), (1, 0, 2.0)]
        );
    }

    #[test]
    fn rows_agree_with_a_list_of_the_bonds() {
        let planes = (0..25).map(|code| format!("{}x{}", code / 5 + 1, code % 5 + 1));
        let kinds = |sides| LatticeKind::ALL.map(|kind| format!("{}:{sides}", kind.name()));
        let others = ["torus:7", "grid:7", "torus:2x3x6", "grid:3x2x5"].map(String::from);
        for text in planes.flat_map(kinds).chain(others) {
            let lattice: Lattice = text.parse().unwrap();
            let (nodes, sites) = (lattice.nodes(), lattice.kind.sites_per_cell());
            let mut entries = Vec::new();
            for cell in 0..nodes / sites {
                for step in lattice.kind.bond_steps() {
                    let Some(reached) = lattice.step_from(cell, step, 1) else { continue };
                    let (from, to) = ((cell * sites + sites - 1) as u32, (reached * sites) as u32);
                    entries
                        .extend([(from, to, 1.0), (to, from, 1.0)].iter().filter(|_| from != to));
                }
            }
            assert!(entries.len() <= lattice.entries(), "{text}");
            assert_eq!(lattice.adjacency(), Csr::new(nodes, nodes, &entries).unwrap(), "{text}");
        }
    }

    #[test]
    fn bad_descriptions_name_the_cause() {
        let cases = [
            ("sphere:3", "kinds of lattice"),
            ("torus:8x0", "positive whole numbers"),
            ("torus", "positive whole numbers"),
            ("honeycomb:2x2x2", "two sides"),
            ("torus:99999999999x99999999999", "past the limit"),
        ];
        for (text, cause) in cases {
            assert!(text.parse::<Lattice>().unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
