//! The sites that can change in a repeated unit cell, numbered cell by cell.
//!
//! A [`Configuration`] is numbered by its Hermite normal form, whose box may be long and thin. Here the
//! box is the one that the user asked for, so it can be cut into compact regions.

use std::array::from_fn;

use monograph_crystal::{Configuration, LatticePoint, ParentLattice, Site, Structure, Supercell};

/// A site as seen from a unit cell: how many cells away it is, and which of that cell's sites.
pub(crate) type Offset = ([i32; 3], u32);

/// A supercell that repeats a lattice's unit cell. Site `basis` of the cell at (x, y, z) has the number
/// `basis + sites of a cell × (x + A (y + B z))`.
#[derive(Clone, Debug)]
pub struct Torus {
    lattice: ParentLattice,
    repeats: [usize; 3],
    supercell: Supercell,
    /// The unit cell, in primitive ones.
    unit: Supercell,
    /// The sites of the first unit cell that can change, by primitive cell.
    basis: Vec<Site>,
    /// Where each site stands in a [`Configuration`].
    places: Vec<u32>,
}

impl Torus {
    /// It is `None` with no sites, or with 2³¹ and more.
    pub fn new(lattice: &ParentLattice, repeats: [usize; 3]) -> Option<Self> {
        let (supercell, unit) = (lattice.supercell(repeats)?, lattice.supercell([1; 3])?);
        i32::try_from(supercell.cells() * lattice.basis().len()).ok()?;
        let of_cell = |cell| lattice.variable_sites().map(move |basis| Site { cell, basis });
        let basis = (0..unit.cells()).map(|index| unit.point(index)).flat_map(of_cell).collect();
        let mut torus =
            Self { lattice: lattice.clone(), repeats, supercell, unit, basis, places: Vec::new() };
        let place = |site: Site| supercell.index(site.cell) * lattice.basis().len() + site.basis;
        torus.places = torus.sites_among(&torus.basis).map(|it| place(it) as u32).collect();
        Some(torus)
    }

    /// The lattice.
    pub fn lattice(&self) -> &ParentLattice {
        &self.lattice
    }

    /// The sites that can change.
    pub fn sites(&self) -> usize {
        self.places.len()
    }

    /// All sites, with those that never change.
    pub fn lattice_sites(&self) -> usize {
        self.supercell.cells() * self.lattice.basis().len()
    }

    /// The sites of the first unit cell that can change.
    pub fn basis(&self) -> &[Site] {
        &self.basis
    }

    /// For each site of [`Torus::basis`], the position of its sublattice among those that can change.
    pub fn pattern(&self) -> Vec<u32> {
        let of_site = |site: &Site| {
            let earlier =
                &self.lattice.sublattices()[..self.lattice.basis()[site.basis].sublattice];
            earlier.iter().filter(|it| it.species.len() > 1).count() as u32
        };
        self.basis.iter().map(of_site).collect()
    }

    /// The same occupants, as a crystal's model takes them.
    pub fn configuration(&self, occupants: &[u8]) -> Configuration {
        let mut all = vec![0; self.lattice_sites()];
        self.places.iter().zip(occupants).for_each(|(&place, &it)| all[place as usize] = it);
        Configuration { supercell: self.supercell, occupants: all }
    }

    /// The ideal structure, in the cell that was asked for and with its vacancies left out.
    pub fn structure(&self, occupants: &[u8]) -> Structure {
        let (lattice, occupants) = (&self.lattice, self.configuration(occupants).occupants);
        let count = lattice.basis().len();
        let of_cell = |cell| (0..count).map(move |basis| Site { cell, basis });
        let cells = (0..self.unit.cells()).map(|index| self.unit.point(index));
        let (species, positions) = (self.sites_among(&Vec::from_iter(cells.flat_map(of_cell))))
            .map(|site| {
                let occupant = occupants[self.supercell.index(site.cell) * count + site.basis];
                (lattice.species_on(site.basis)[usize::from(occupant)], lattice.position(site))
            })
            .filter(|(species, _)| !species.is_vacancy())
            .unzip();
        let origin = lattice.position(Site { cell: [0; 3], basis: 0 });
        let cell = from_fn(|axis| {
            let cell = lattice.unit_cell()[axis].map(|step| step * self.repeats[axis] as i32);
            let end = lattice.position(Site { cell, basis: 0 });
            from_fn(|i| end[i] - origin[i])
        });
        Structure { cell, species, positions }
    }

    pub(crate) fn repeats(&self) -> [usize; 3] {
        self.repeats
    }

    pub(crate) fn supercell(&self) -> Supercell {
        self.supercell
    }

    pub(crate) fn places(&self) -> &[u32] {
        &self.places
    }

    /// Where a site that can change lies, from the first unit cell.
    pub(crate) fn locate(&self, site: Site) -> Offset {
        let (index, per_cell) = (self.unit.index(site.cell), self.basis.len() / self.unit.cells());
        let own = self.lattice.variable_sites().position(|basis| basis == site.basis);
        let home = self.unit.point(index);
        let shift = from_fn(|axis| site.cell[axis] - home[axis]);
        // By Cramer's rule. The shift is a whole number of unit cells.
        let vectors = self.lattice.unit_cell();
        let cells = from_fn(|axis| {
            let replaced = from_fn(|row| if row == axis { shift } else { vectors[row] });
            (determinant(replaced) / determinant(vectors)) as i32
        });
        (cells, (index * per_cell + own.expect("it can change")) as u32)
    }

    /// Some sites of the first unit cell, in each cell in turn.
    fn sites_among(&self, basis: &[Site]) -> impl Iterator<Item = Site> {
        let ([a, b, c], vectors) = (self.repeats, self.lattice.unit_cell());
        (0..a * b * c).flat_map(move |index| {
            let cell = [index % a, index / a % b, index / (a * b)];
            let shift = |i: usize| (0..3).map(|it| cell[it] as i32 * vectors[it][i]).sum::<i32>();
            let shift: LatticePoint = from_fn(shift);
            basis
                .iter()
                .map(move |site| Site { cell: from_fn(|i| site.cell[i] + shift[i]), ..*site })
        })
    }
}

fn determinant(rows: [LatticePoint; 3]) -> i64 {
    let [a, b, c] = rows.map(|row| row.map(i64::from));
    (0..3).map(|i| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3])).sum()
}
