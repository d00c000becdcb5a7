//! Random numbers for moves.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

/// The generator of all but the moves themselves.
pub type Random = Xoshiro256PlusPlus;

/// The random numbers of one move.
#[derive(Clone, Copy, Debug, Default)]
pub struct Draw {
    /// Uniform bits that choose the move.
    pub choices: [u32; 2],
    /// An [`exponential_variate`], which the move's cost must not pass.
    pub threshold: f32,
}

/// The draws of a chain of moves. Each follows from the seed and its number, so a GPU's threads can
/// make the same ones side by side.
#[derive(Clone, Debug)]
pub struct Draws {
    seed: u64,
    taken: u64,
}

impl Draws {
    /// Starts at the first draw.
    pub fn new(seed: u64) -> Self {
        Self { seed, taken: 0 }
    }

    /// The next `N`, whose logarithms are taken in vectors.
    #[inline(always)]
    pub fn take<const N: usize>(&mut self) -> [Draw; N] {
        let (mut draws, mut chances) = ([Draw::default(); N], [0; N]);
        for (draw, chance) in draws.iter_mut().zip(&mut chances) {
            let bits = derived_seed(self.seed, self.taken);
            draw.choices = [(bits >> 32) as u32, bits as u32];
            *chance = derived_seed(self.seed, self.taken + 1) as u32;
            self.taken += 2;
        }
        let mut thresholds = [0.0; N];
        thresholds.iter_mut().zip(chances).for_each(|(to, it)| *to = exponential_variate(it));
        draws.iter_mut().zip(thresholds).for_each(|(draw, it)| draw.threshold = it);
        draws
    }
}

/// Output number `index` of SplitMix64.
#[inline(always)]
pub fn derived_seed(seed: u64, index: u64) -> u64 {
    let bits = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// One of `0..count`, from uniform bits.
#[inline(always)]
pub(crate) fn below(count: usize, bits: u32) -> usize {
    ((u64::from(bits) * count as u64) >> 32) as usize
}

/// Generators whose streams do not overlap, whatever thread each runs on.
pub fn streams(seed: u64) -> impl Iterator<Item = Random> {
    std::iter::successors(Some(Random::seed_from_u64(seed)), |previous| {
        let mut next = previous.clone();
        next.jump();
        Some(next)
    })
}

/// −ln u for a uniform u, given 32 random bits. As a threshold that a move's cost must not pass, it
/// gives Metropolis's rule, min(1, exp(−cost)).
///
/// The logarithm is written out so that a loop over it is vectorised: u = 2ᵉ m with m near 1, and
/// ln m = 2 artanh z with z = (m − 1) / (m + 1).
#[inline(always)]
pub fn exponential_variate(chance: u32) -> f32 {
    const LOWEST_MANTISSA: u32 = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    let bits = ((chance >> 1) as i32 as f32 + 0.5).to_bits().wrapping_sub(LOWEST_MANTISSA);
    let (exponent, mantissa) =
        ((bits as i32 >> 23) - 31, f32::from_bits((bits & 0x7f_ffff) + LOWEST_MANTISSA));
    let z = (mantissa - 1.0) / (mantissa + 1.0);
    let series = 2.0 + z * z * (2.0 / 3.0 + z * z * (2.0 / 5.0 + z * z * (2.0 / 7.0)));
    -(exponent as f32 * std::f32::consts::LN_2 + z * series)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derived_seeds_are_those_of_splitmix64() {
        use rand::Rng;
        let mut reference = rand_xoshiro::SplitMix64::seed_from_u64(7);
        (0..9).for_each(|index| assert_eq!(derived_seed(7, index), reference.next_u64()));
    }

    #[test]
    fn the_variate_is_minus_the_logarithm() {
        for chance in (0..=u32::MAX).step_by(99_991).chain(0..99).chain([u32::MAX]) {
            let exact = -((f64::from(chance >> 1) + 0.5) / 2f64.powi(31)).ln();
            let found = f64::from(exponential_variate(chance));
            assert!(found >= 0.0 && (found - exact).abs() < 2e-7 * (1.0 + exact), "{chance}");
        }
    }
}
