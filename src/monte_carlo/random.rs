//! Random numbers for walks.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

pub(crate) type Random = Xoshiro256PlusPlus;

/// Generators whose streams do not overlap, whatever thread each runs on.
pub(crate) fn streams(seed: u64) -> impl Iterator<Item = Random> {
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
pub(crate) fn exponential_variate(chance: u32) -> f32 {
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
    fn the_variate_is_minus_the_logarithm() {
        for chance in (0..=u32::MAX).step_by(99_991).chain(0..99).chain([u32::MAX]) {
            let exact = -((f64::from(chance >> 1) + 0.5) / 2f64.powi(31)).ln();
            let found = f64::from(exponential_variate(chance));
            assert!(found >= 0.0 && (found - exact).abs() < 2e-7 * (1.0 + exact), "{chance}");
        }
    }
}
