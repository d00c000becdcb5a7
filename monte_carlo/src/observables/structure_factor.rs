//! The peak of the structure factor, as an order parameter that needs no word of which order to expect.
//!
//! For each component, and each site of the primitive cell, a signal is 1 where the component is and 0
//! elsewhere, less its mean. S(q) adds up their squared Fourier transforms. The order parameter is the
//! root of the share of S that its highest peak has: 1 for L1₀ or B2, 1/√3 for L1₂ with its three equal
//! peaks, and of order 1/√sites in disorder.

use std::f64::consts::TAU;
use std::sync::Arc;

use monograph_crystal::Supercell;
use monograph_plan::graph::Lattice;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use crate::{Sublattices, Torus};

/// The Fourier transform over a supercell.
pub struct StructureFactor {
    shape: [usize; 3],
    transforms: [Arc<dyn Fft<f32>>; 3],
    /// Before the transform along each axis, a phase for each value. An upright box needs none.
    phases: [Vec<Complex32>; 3],
    /// For each site of the primitive cell that can change, the site in each cell.
    sites: Vec<Vec<u32>>,
}

impl StructureFactor {
    /// On a crystal's primitive lattice, whatever its unit cell.
    pub fn of_crystal(torus: &Torus) -> Self {
        let (lattice, supercell) = (torus.lattice(), torus.supercell());
        let mut sites = vec![Vec::new(); lattice.basis().len()];
        lattice.variable_sites().for_each(|basis| sites[basis].resize(supercell.cells(), 0));
        for (site, &place) in torus.places().iter().enumerate() {
            let (cell, basis) = (place as usize / sites.len(), place as usize % sites.len());
            sites[basis][cell] = site as u32;
        }
        sites.retain(|sites| !sites.is_empty());
        Self::new(supercell, sites)
    }

    /// On a named lattice.
    pub fn of_lattice(lattice: &Lattice) -> Option<Self> {
        let mut vectors = Supercell::PRIMITIVE.hermite_normal_form();
        for (axis, &side) in lattice.sides().iter().rev().enumerate() {
            vectors[axis][axis] = side.try_into().ok()?;
        }
        let supercell = Supercell::new(vectors)?;
        let basis = lattice.nodes() / supercell.cells();
        let of_basis = |first| (first as u32..lattice.nodes() as u32).step_by(basis).collect();
        Some(Self::new(supercell, (0..basis).map(of_basis).collect()))
    }

    fn new(supercell: Supercell, sites: Vec<Vec<u32>>) -> Self {
        let (shape, mut planner) = (supercell.shape(), FftPlanner::new());
        let [[a, ..], [b, c, _], [d, e, f]] =
            supercell.hermite_normal_form().map(|it| it.map(f64::from));
        // A wave fits the supercell if q₁ = k₁ / a, q₂ = (k₂ − b q₁) / c and q₃ = (k₃ − d q₁ − e q₂) / f.
        let phases = |turns: &dyn Fn(usize) -> f64| {
            let phase = |at| Complex32::cis((TAU * turns(at).fract()) as f32);
            Vec::from_iter((0..supercell.cells()).map(phase))
        };
        let [first, second, third] = shape;
        let along_y =
            |at: usize| (at % second) as f64 * b * (at / (second * third)) as f64 / (a * c);
        let along_z = |at: usize| {
            let q1 = (at / third % first) as f64 / a;
            let q2 = ((at / (third * first)) as f64 - b * q1) / c;
            (at % third) as f64 * (d * q1 + e * q2) / f
        };
        let phases = [
            Vec::new(),
            if b == 0.0 { Vec::new() } else { phases(&along_y) },
            if d == 0.0 && e == 0.0 { Vec::new() } else { phases(&along_z) },
        ];
        Self { shape, transforms: shape.map(|side| planner.plan_fft_forward(side)), phases, sites }
    }

    /// The order parameter. `means` has the value that is taken off each component's signal.
    pub fn peak(&self, sublattices: &Sublattices, occupants: &[u8], means: &[f64]) -> f64 {
        let cells = self.shape.iter().product();
        let (mut intensities, mut signal) = (vec![0.0; cells], vec![Complex32::ZERO; cells]);
        let mut other = signal.clone();
        let scratch =
            self.transforms.iter().map(|it| it.get_inplace_scratch_len()).fold(0, usize::max);
        let mut scratch = vec![Complex32::ZERO; scratch];
        for (index, sublattice) in sublattices.all.iter().enumerate() {
            // Two occupants' signals differ only in sign.
            let (copies, occupants_with_signals) = match &sublattice.occupants[..] {
                [_] => continue,
                [_, second] => (2.0, std::slice::from_ref(second)),
                all => (1.0, all),
            };
            for (&wanted, sites) in
                occupants_with_signals.iter().flat_map(|it| self.sites.iter().map(move |s| (it, s)))
            {
                let mean = means[index * sublattices.species + usize::from(wanted)] as f32;
                let mut is_present = false;
                for (value, &site) in signal.iter_mut().zip(sites) {
                    let is_own = sublattices.of(site as usize) == index;
                    let held = f32::from(occupants[site as usize] == wanted) - mean;
                    (*value, is_present) =
                        (if is_own { held } else { 0.0 }.into(), is_present | is_own);
                }
                if is_present {
                    self.transform(&mut signal, &mut other, &mut scratch);
                    intensities
                        .iter_mut()
                        .zip(&signal)
                        .for_each(|(sum, it)| *sum += copies * it.norm_sqr());
                }
            }
        }
        let total: f64 = intensities.iter().copied().map(f64::from).sum();
        let highest = f64::from(intensities.iter().copied().fold(0.0, f32::max));
        if total > 0.0 { (highest / total).sqrt() } else { 0.0 }
    }

    /// Transforms along the fastest axis, and then makes that the slowest, three times.
    fn transform(
        &self,
        values: &mut Vec<Complex32>,
        other: &mut Vec<Complex32>,
        scratch: &mut [Complex32],
    ) {
        for axis in (0..3).filter(|&axis| self.shape[axis] > 1) {
            values.iter_mut().zip(&self.phases[axis]).for_each(|(value, phase)| *value *= phase);
            self.transforms[axis].process_with_scratch(values, scratch);
            let (side, rest) = (self.shape[axis], values.len() / self.shape[axis]);
            for (at, row) in other.chunks_exact_mut(rest).enumerate() {
                row.iter_mut()
                    .zip(values[at..].iter().step_by(side))
                    .for_each(|(to, it)| *to = *it);
            }
            std::mem::swap(values, other);
        }
    }
}
