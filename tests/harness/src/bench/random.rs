//! Data to time on. Zeros would hide the cost of real values.

use std::ops::Range;

use rand::distr::uniform::SampleUniform;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub fn random<T: SampleUniform + PartialOrd + Copy>(count: usize, range: Range<T>) -> Vec<T> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(count as u64);
    (0..count).map(|_| rng.random_range(range.clone())).collect()
}
