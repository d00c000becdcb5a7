//! The loop over the sites whose sums a flip changes.
//!
//! A site's vectors are taken a panel of up to four at a time, so that a head's totals stay in registers.

use super::{Link, Vector};

/// Evaluates `$body` with the constant `$width` as the vectors of a panel, for sites of `$vectors`.
macro_rules! with_panel_width {
    ($vectors:expr, $width:ident => $body:block) => {
        match $vectors.trailing_zeros() {
            0 => {
                const $width: usize = 1;
                $body
            }
            1 => {
                const $width: usize = 2;
                $body
            }
            _ => {
                const $width: usize = 4;
                $body
            }
        }
    };
}
pub(super) use with_panel_width;

/// What a change of one site's occupant adds to the sums around it.
pub(super) struct Flip<'a> {
    /// The vectors of a site.
    pub vectors: usize,
    /// Those with triplets come first.
    pub links: &'a [Link],
    /// The site of each link.
    pub sites: &'a [u32],
    /// For each triplet of those links in turn, its row for another site that holds occupant 0.
    pub triplets: &'a [u32],
    /// That other site.
    pub others: &'a [u32],
    pub occupants: &'a [u8],
    /// The rows for this change of occupant.
    pub changes: &'a [Vector],
}

impl Flip<'_> {
    /// Adds the flip to all sums.
    #[inline(always)]
    pub fn add_to<const N: usize>(
        &self,
        sums: &mut [Vector],
        add: impl Fn(Vector, Vector) -> Vector + Copy,
    ) {
        for panel in 0..self.vectors / N {
            self.add_to_panel::<N>(sums, panel, add, |_, _| ());
        }
    }

    /// Adds it to one panel. `observe` gets each vector's place in the panel, with its sums before
    /// and after.
    #[inline(always)]
    pub fn add_to_panel<const N: usize>(
        &self,
        sums: &mut [Vector],
        panel: usize,
        add: impl Fn(Vector, Vector) -> Vector,
        observe: impl FnMut(usize, [Vector; 2]),
    ) {
        // Most sites are one panel, whose addresses need no product.
        match self.vectors / N {
            1 => self.follow_links::<N>(sums, [0, 1], add, observe),
            panels => self.follow_links::<N>(sums, [panel, panels], add, observe),
        }
    }

    #[inline(always)]
    fn follow_links<const N: usize>(
        &self,
        sums: &mut [Vector],
        [panel, panels]: [usize; 2],
        add: impl Fn(Vector, Vector) -> Vector,
        mut observe: impl FnMut(usize, [Vector; 2]),
    ) {
        let sums = &mut sums.as_chunks_mut::<N>().0[panel..];
        let changes = &self.changes.as_chunks::<N>().0[panel..];
        let (mut index, mut first) = (0, 0);
        macro_rules! apply {
            ($site:expr, $change:expr) => {
                let (sums, change) = (&mut sums[$site as usize * panels], $change);
                for at in 0..N {
                    let [before, after] = [sums[at], add(sums[at], change[at])];
                    sums[at] = after;
                    observe(at, [before, after]);
                }
            };
        }
        while first < self.triplets.len() {
            let link = self.links[index];
            let (mut change, own) = (changes[link.row as usize * panels], link.triplets as usize);
            for (row, &other) in self.triplets[first..][..own].iter().zip(&self.others[first..]) {
                let row = *row as usize + usize::from(self.occupants[other as usize]);
                let more = &changes[row * panels];
                for at in 0..N {
                    change[at] = add(change[at], more[at]);
                }
            }
            first += own;
            apply!(self.sites[index], change);
            index += 1;
        }
        for (link, &site) in self.links[index..].iter().zip(&self.sites[index..]) {
            apply!(site, &changes[link.row as usize * panels]);
        }
    }
}
