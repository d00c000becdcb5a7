//! Σ ±c max(h, 0)² on sums h of 16 bits: the default network, once training has rounded its weights.
//!
//! A change of max(h, 0) from r to r′ changes the square by (r′ − r)(r′ + r). One instruction gives
//! that for two units at once, and adds the two, which is why neighbouring units share their c.

use bytemuck::cast;
use monograph_plan::{Nonlinearity, Smooth};

use super::head::{LANE_GROUP, all_lanes, units};
use super::links::{Flip, with_panel_width};
use super::{Member, Vector};

/// The sums that a unit may take. With them, r′ + r fits in 16 bits too.
pub(super) const SUMS: [f64; 2] = [-32768.0, 16383.0];
/// The most that a flip may change a unit's squares by, so that two units' changes fit in 32 bits.
pub(super) const LARGEST_CHANGE: f64 = (1u32 << 30) as f64 - 1.0;

/// One hidden layer of squared ReLUs, whose weights are whole numbers.
#[derive(Clone, Debug)]
pub struct Squares {
    /// For each unit, ±1 in 16 bits. It is −1 only in a pair whose units differ in sign.
    pub signs: Vec<Vector>,
    /// For each pair of units, the energy of a square of 1.
    pub weights: Vec<f64>,
    /// What each site adds to the energy.
    pub constant: f64,
    /// Where each pair of the members' units lies. Those that differ in sign come last.
    pub(super) places: Vec<usize>,
    /// Whether they all lie in the last vector, which spares the others an instruction.
    has_few_signs: bool,
}

/// The arithmetic of sixteen units.
trait Lanes: Copy {
    fn add(self, a: Vector, b: Vector) -> Vector;

    /// Adds ±(max(after, 0)² − max(before, 0)²) to `totals`, two units to a lane.
    fn accumulate(self, totals: Vector, sums: [Vector; 2], signs: Option<Vector>) -> Vector;
}

#[derive(Clone, Copy)]
struct Portable;

impl Lanes for Portable {
    #[inline(always)]
    fn add(self, a: Vector, b: Vector) -> Vector {
        let [a, b]: [[i16; 16]; 2] = cast([a, b]);
        cast(std::array::from_fn::<_, 16, _>(|lane| a[lane].wrapping_add(b[lane])))
    }

    #[inline(always)]
    fn accumulate(self, mut totals: Vector, sums: [Vector; 2], signs: Option<Vector>) -> Vector {
        let [before, after, signs]: [[i16; 16]; 3] =
            cast([sums[0], sums[1], signs.unwrap_or(cast([1i16; 16]))]);
        for lane in 0..16 {
            let [before, after] = [before[lane].max(0), after[lane].max(0)];
            let change = i32::from((after - before) * signs[lane]) * i32::from(after + before);
            totals[lane / 2] = totals[lane / 2].wrapping_add(change);
        }
        totals
    }
}

#[cfg(target_arch = "x86_64")]
impl Lanes for pulp::x86::V3 {
    #[inline(always)]
    fn add(self, a: Vector, b: Vector) -> Vector {
        cast(self.avx2._mm256_add_epi16(cast(a), cast(b)))
    }

    #[inline(always)]
    fn accumulate(
        self,
        totals: Vector,
        [before, after]: [Vector; 2],
        signs: Option<Vector>,
    ) -> Vector {
        let (simd, zero) = (self.avx2, cast([0; 8]));
        let before = simd._mm256_max_epi16(cast(before), zero);
        let after = simd._mm256_max_epi16(cast(after), zero);
        let mut difference = simd._mm256_sub_epi16(after, before);
        if let Some(signs) = signs {
            difference = simd._mm256_sign_epi16(difference, cast(signs));
        }
        let change = simd._mm256_madd_epi16(difference, simd._mm256_add_epi16(after, before));
        cast(simd._mm256_add_epi32(cast(totals), change))
    }
}

/// Evaluates `$body` with `$simd` as the widest [`Lanes`] that the processor has.
macro_rules! with_lanes {
    ($simd:ident => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        if let Some($simd) = pulp::x86::V3::try_new() {
            return crate::simd::with_avx2(
                $simd,
                #[inline(always)]
                || $body,
            );
        }
        let $simd = Portable;
        $body
    }};
}

impl Squares {
    /// The head of members that have this form. `fits` tells whether a unit's sums stay in range.
    pub(super) fn new(members: &[Member], fits: impl Fn(&Member, usize) -> bool) -> Option<Self> {
        let lanes = all_lanes(members);
        let (mut signs, mut weights) = (vec![1i16; lanes], vec![0.0; lanes / 2]);
        for (lane, member, unit) in units(members) {
            let [first, last] = &member.layers[..] else { return None };
            let size = last.weights[unit].abs();
            let mut own = first.weights.chunks(first.inputs()).nth(unit)?.iter();
            let has_form = first.nonlinearity == Nonlinearity::Smooth(Smooth::Relu2)
                && last.nonlinearity == Nonlinearity::Identity
                && size == last.weights[unit - unit % 2].abs()
                && own.all(|weight| weight.fract() == 0.0)
                && first.bias[unit].fract() == 0.0;
            (has_form && fits(member, unit)).then_some(())?;
            signs[lane] =
                (last.weights[unit].signum() * last.weights[unit - unit % 2].signum()) as i16;
            weights[lane / 2] = member.scale * f64::from(last.weights[unit - unit % 2]);
        }
        let constant = members.iter().map(|it| it.scale * f64::from(it.layers[1].bias[0])).sum();
        let (mut order, mut places) = (Vec::from_iter(0..lanes / 2), vec![0; lanes / 2]);
        order.sort_by_key(|&pair| signs[2 * pair + 1] < 0);
        order.iter().enumerate().for_each(|(place, &pair)| places[pair] = place);
        let signs = Vec::from_iter(order.iter().flat_map(|&pair| [1, signs[2 * pair + 1]]));
        Some(Self {
            has_few_signs: !signs[..lanes - LANE_GROUP].contains(&-1),
            signs: bytemuck::pod_collect_to_vec(&signs),
            weights: order.iter().map(|&pair| weights[pair]).collect(),
            constant,
            places,
        })
    }

    /// Adds a flip to the sums, and gives the change of energy.
    pub(super) fn flip(&self, flip: &Flip<'_>, sums: &mut [Vector]) -> f64 {
        with_lanes!(simd => with_panel_width!(self.signs.len(), N => {
            match self.has_few_signs {
                true => self.flip_by::<N, true>(simd, flip, sums),
                false => self.flip_by::<N, false>(simd, flip, sums),
            }
        }))
    }

    /// Only adds it.
    pub(super) fn add(&self, flip: &Flip<'_>, sums: &mut [Vector]) {
        with_lanes!(simd => with_panel_width!(self.signs.len(), N => {
            flip.add_to::<N>(sums, #[inline(always)] |a, b| simd.add(a, b))
        }))
    }

    /// The energy of all sites.
    pub(super) fn energy(&self, sums: &[Vector]) -> f64 {
        let mut totals = vec![[0i64; 8]; self.signs.len()];
        let mut add_up = || {
            with_lanes!(simd => for site in sums.chunks(self.signs.len()) {
                for ((totals, &sums), &signs) in totals.iter_mut().zip(site).zip(&self.signs) {
                    let squares = simd.accumulate([0; 8], [[0; 8], sums], Some(signs));
                    (0..8).for_each(|lane| totals[lane] += i64::from(squares[lane]));
                }
            })
        };
        add_up();
        let terms = totals.as_flattened().iter().zip(&self.weights).map(|(&it, c)| it as f64 * c);
        terms.sum::<f64>() + self.constant * (sums.len() / self.signs.len()) as f64
    }

    #[inline(always)]
    fn flip_by<const N: usize, const HAS_FEW_SIGNS: bool>(
        &self,
        simd: impl Lanes,
        flip: &Flip,
        sums: &mut [Vector],
    ) -> f64 {
        let (mut changes, weights) = ([0.0; 8], self.weights.as_chunks::<8>().0);
        for (panel, &signs) in self.signs.as_chunks::<N>().0.iter().enumerate() {
            let mut totals = [[0; 8]; N];
            flip.add_to_panel::<N>(
                sums,
                panel,
                #[inline(always)]
                |a, b| simd.add(a, b),
                #[inline(always)]
                |at, sums| {
                    let signs = (!HAS_FEW_SIGNS || at == N - 1).then_some(signs[at]);
                    totals[at] = simd.accumulate(totals[at], sums, signs);
                },
            );
            // With a fixed length here, the totals need no place in memory.
            let weights = &weights.as_chunks::<N>().0[panel];
            for at in 0..N {
                let totals: Vector = totals[at];
                (0..8)
                    .for_each(|lane| changes[lane] += f64::from(totals[lane]) * weights[at][lane]);
            }
        }
        changes.iter().sum()
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn portable_code_gives_what_avx2_does() {
        let Some(avx2) = pulp::x86::V3::try_new() else { return };
        let mut random = crate::Random::seed_from_u64(0);
        for _ in 0..1000 {
            let mut draw =
                || [(); 16].map(|()| random.random_range(SUMS[0] as i16..=SUMS[1] as i16));
            let (sums, totals) = (cast([draw(), draw()]), cast(draw()));
            let signs = cast(draw().map(|it| if it < 0 { -1i16 } else { 1 }));
            let signs = random.random::<bool>().then_some(signs);
            assert_eq!(
                avx2.accumulate(totals, sums, signs),
                Portable.accumulate(totals, sums, signs)
            );
            assert_eq!(avx2.add(sums[0], totals), Portable.add(sums[0], totals));
        }
    }
}
