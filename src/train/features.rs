//! The features of the linear fit: channels, their sums over neighbours, and the products of both.

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::Csr;
use crate::data::{Dataset, Part};

/// The samples whose features are summed side by side, in vector lanes.
const LANES: usize = 8;
/// About so many features are computed on all threads before they are visited in order.
const WAVE_VALUES: usize = 1 << 18;

pub(super) struct Features<'a> {
    data: &'a Dataset,
    shells: Vec<&'a Csr>,
    channels: usize,
}

impl<'a> Features<'a> {
    pub fn new(data: &'a Dataset) -> Self {
        Self { data, shells: data.graph.shells(), channels: data.encoding.width() }
    }

    /// The channels, then for each shell the neighbours' sums and their products with the channels.
    pub fn count(&self) -> usize {
        self.channels * (1 + self.shells.len() * (1 + self.channels))
    }

    /// Calls `visit` with the features and the targets of each row of a part.
    pub fn for_each(&self, part: &Part, mut visit: impl FnMut(&[f64], &[f64])) {
        let (count, mut features) = (self.count(), Vec::new());
        let mut positions = part.positions(self.data.rows());
        loop {
            let wave: Vec<_> = positions.by_ref().take(WAVE_VALUES.div_ceil(count)).collect();
            if wave.is_empty() {
                return;
            }
            features.clear();
            features.resize(wave.len() * count, 0.0);
            let groups = wave.par_chunks(LANES).zip(features.par_chunks_mut(LANES * count));
            groups.for_each(|(positions, features)| match self.data.targets.per_node {
                true => self.of_nodes(positions, features),
                false => self.of_samples(positions, features),
            });
            for (&position, features) in wave.iter().zip(features.chunks(count)) {
                visit(features, self.data.targets_at(position));
            }
        }
    }

    fn of_nodes(&self, positions: &[usize], features: &mut [f64]) {
        let nodes = self.data.graph.nodes();
        for (position, features) in positions.iter().zip(features.chunks_mut(self.count())) {
            let sample = self.data.sample((position / nodes) as u32).as_chunks::<1>().0;
            self.add_node(sample, position % nodes, features.as_chunks_mut().0);
        }
    }

    /// The means over the nodes, for up to [`LANES`] samples.
    fn of_samples(&self, samples: &[usize], features: &mut [f64]) {
        let nodes = self.data.graph.nodes();
        let mut values = vec![[0.0; LANES]; nodes * self.channels];
        for (lane, &sample) in samples.iter().enumerate() {
            let pairs = values.iter_mut().zip(self.data.sample(sample as u32));
            pairs.for_each(|(lanes, &value)| lanes[lane] = value);
        }
        let sums = Arch::new().dispatch(Totals { features: self, values: &values });
        for (lane, features) in features.chunks_mut(sums.len()).enumerate() {
            features.iter_mut().zip(&sums).for_each(|(mean, sum)| *mean = sum[lane] / nodes as f64);
        }
    }

    /// `values` is `[node, channel]`, with `N` samples in each item.
    #[inline(always)]
    fn add_node<const N: usize>(&self, values: &[[f32; N]], node: usize, sums: &mut [[f64; N]]) {
        let channels = self.channels;
        let own = &values[node * channels..][..channels];
        for (sum, value) in sums.iter_mut().zip(own) {
            add_products(sum, &[1.0; N], value);
        }
        for (index, shell) in self.shells.iter().enumerate() {
            let sums = &mut sums[channels * (1 + index * (1 + channels))..];
            let neighbours = shell.row(node);
            for channel in 0..channels {
                let mut around = [0.0; N];
                for (other, weight) in neighbours.clone() {
                    let value = &values[other as usize * channels + channel];
                    add_products(&mut around, &[weight; N], value);
                }
                add_products(&mut sums[channel], &around, &[1.0; N]);
                for (row, value) in own.iter().enumerate() {
                    add_products(&mut sums[(1 + row) * channels + channel], &around, value);
                }
            }
        }
    }
}

/// The sums over the nodes, compiled for the processor's widest vectors.
struct Totals<'a> {
    features: &'a Features<'a>,
    values: &'a [[f32; LANES]],
}

impl WithSimd for Totals<'_> {
    type Output = Vec<[f64; LANES]>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        let mut sums = vec![[0.0; LANES]; self.features.count()];
        for node in 0..self.features.data.graph.nodes() {
            self.features.add_node(self.values, node, &mut sums);
        }
        sums
    }
}

#[inline(always)]
fn add_products<const N: usize>(sums: &mut [f64; N], factors: &[f64; N], values: &[f32; N]) {
    let mut new = *sums;
    for lane in 0..N {
        new[lane] += factors[lane] * f64::from(values[lane]);
    }
    *sums = new;
}
