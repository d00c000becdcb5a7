//! Which set of arrays each timed operation works on.
//!
//! A contender has several equal sets of arrays. Set 0, again and again, gives the warm figure.
//! The others, in turn, hold three times as much as L2, so each is gone from it when its turn comes
//! again. Unlike a flush between operations, that also charges for writing results back.

/// A run is what the host starts with one call: a CUDA graph, or a trainer's steps. It lasts about
/// this long, as an epoch of the Ising experiment would, so that the call's own cost is negligible.
const RUN_SECONDS: f64 = 5e-3;
const MAX_LENGTH: usize = 256;
/// A case that would need more sets than this has no figure past L2.
const MAX_SETS: usize = 256;

/// How many sets of so many bytes there should be, set 0 included.
pub fn count_sets(cache_bytes: usize, set_bytes: usize) -> usize {
    let rotating = (3 * cache_bytes).div_ceil(set_bytes).max(2);
    if rotating <= MAX_SETS { 1 + rotating } else { 1 }
}

/// The sets of each run. The first run is the warm one, and the others together go through all
/// other sets a whole number of times.
pub struct Runs(Vec<Vec<usize>>);

impl Runs {
    pub const LONGEST: usize = MAX_LENGTH + MAX_SETS;

    /// For operations of about so many seconds.
    pub fn new(sets: usize, seconds: f64) -> Self {
        let length = ((RUN_SECONDS / seconds) as usize).clamp(2, MAX_LENGTH);
        let (mut runs, rotation) = (vec![vec![0; length]], Vec::from_iter(1..sets));
        if rotation.len() > length {
            runs.extend(rotation.chunks(length).map(<[_]>::to_vec));
        } else if !rotation.is_empty() {
            runs.push(rotation.repeat(length.div_ceil(rotation.len())));
        }
        Self(runs)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[usize]> {
        self.0.iter().map(Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_comes_again_only_after_all_others() {
        for (sets, seconds) in [(5, 35e-6), (5, 1e-3), (95, 35e-6), (95, 1e-3), (256, 1e-9)] {
            let runs = Runs::new(sets, seconds);
            assert!(runs.iter().all(|run| run.len() <= Runs::LONGEST));
            assert!(runs.0[0].iter().all(|&set| set == 0));
            let twice = runs.0[1..].concat().repeat(2);
            assert!(twice.chunks(sets - 1).all(|round| round.iter().copied().eq(1..sets)));
        }
        assert_eq!(Runs::new(1, 35e-6).0, [[0; 142]]);
    }
}
