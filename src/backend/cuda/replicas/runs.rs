//! Gathers the links that add the same row into runs, which `cuda/replicas/links.cuh` follows.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use monograph_monte_carlo::network::{Stencil, Tables};

/// Pads a short run.
const NO_SITE: u32 = u32::MAX;
/// The lengths that the kernels take. A longer run loads its row less often.
const LENGTHS: [usize; 3] = [8, 4, 1];
/// The most places that runs may have for each link. The others are padding, at which lanes idle.
const MOST_PLACES: f64 = 1.5;

/// The runs of all sites of a cell.
pub(super) struct Runs {
    /// The most links of a run.
    pub length: usize,
    /// Where each site's runs start, and where the last one's end.
    pub starts: Vec<u32>,
    all: Vec<Run>,
}

struct Run {
    row: u32,
    triplets: Range<u32>,
    /// Where its sites stand among a cell's [`Tables::neighbours`].
    entries: Vec<u32>,
}

impl Runs {
    pub fn new(tables: &Tables) -> Self {
        // Runs with triplets fill warps of their own, which skip the padding.
        let links = tables.links.iter().filter(|link| link.triplets == 0).count();
        let is_full = |runs: &Self| {
            let plain = runs.all.iter().filter(|run| run.triplets.is_empty()).count();
            (plain * runs.length) as f64 <= MOST_PLACES * links as f64
        };
        let mut choices = LENGTHS.into_iter().map(|length| Self::of_length(tables, length));
        choices.find(is_full).expect("runs of one link have no padding")
    }

    /// The most runs that one site has.
    pub fn most(&self) -> usize {
        self.starts.windows(2).map(|ends| (ends[1] - ends[0]) as usize).max().unwrap_or(0)
    }

    /// Each run's row, its first triplet, how many it has, and padding.
    pub fn descriptions(&self) -> Vec<[u32; 4]> {
        self.all.iter().map(|it| [it.row, it.triplets.start, it.triplets.len() as u32, 0]).collect()
    }

    /// `[cell of a tile, run, place]`.
    pub fn sites(&self, tables: &Tables) -> Vec<u32> {
        let padded = |run: &Run| {
            Vec::from_iter((0..self.length).map(|place| run.entries.get(place).copied()))
        };
        in_each_cell(tables, &Vec::from_iter(self.all.iter().flat_map(padded)))
    }

    fn of_length(tables: &Tables, length: usize) -> Self {
        let (mut starts, mut all) = (vec![0], Vec::new());
        for &Stencil { first_link, links, first_triplet, .. } in &tables.stencils {
            let (mut alike, mut triplet) = (BTreeMap::<u32, Vec<u32>>::new(), first_triplet);
            let own = &tables.links[first_link as usize..][..links as usize];
            for (link, entry) in own.iter().zip(first_link + first_triplet..) {
                if link.triplets == 0 {
                    alike.entry(link.row).or_default().push(entry);
                } else {
                    let triplets = triplet..triplet + link.triplets;
                    triplet = triplets.end;
                    all.push(Run { row: link.row, triplets, entries: vec![entry] });
                }
            }
            let first_plain = all.len();
            for (row, entries) in alike {
                let run = |entries: &[u32]| Run { row, triplets: 0..0, entries: entries.to_vec() };
                all.extend(entries.chunks(length).map(run));
            }
            // A warp takes as long as its longest run.
            all[first_plain..].sort_by_key(|run| Reverse(run.entries.len()));
            starts.push(all.len() as u32);
        }
        Self { length, starts, all }
    }
}

/// `[cell of a tile, triplet]`: the other site of each.
pub(super) fn others(tables: &Tables) -> Vec<u32> {
    let entries = tables.stencils.iter().flat_map(|stencil| {
        let first = stencil.first_link + stencil.first_triplet + stencil.links;
        (first..first + stencil.triplets).map(Some)
    });
    in_each_cell(tables, &Vec::from_iter(entries))
}

/// The sites at some entries of every cell's neighbours.
fn in_each_cell(tables: &Tables, entries: &[Option<u32>]) -> Vec<u32> {
    let cells = tables.neighbours.chunks(tables.neighbours_per_cell);
    let mut sites = Vec::with_capacity(cells.len() * entries.len());
    for cell in cells {
        sites.extend(entries.iter().map(|entry| entry.map_or(NO_SITE, |it| cell[it as usize])));
    }
    sites
}
