//! Cuts a batch into tiles, and deals those out to groups.
//!
//! A tile's samples have one graph. Where samples have their own, they are sorted by it, so that a
//! graph which recurs still fills tiles, and the groups get equal shares of the work.

use std::ops::Range;

use super::schedule::shards_for;
use super::stages::{piece, share};
use super::tile::{Place, Program};
use crate::PlanSet;
use crate::backend::Batch;
use crate::plan::ops::Pass;

/// It keeps its memory from batch to batch.
#[derive(Default)]
pub(super) struct Tiling {
    tiles: Vec<Span>,
    /// Each group's first tile, and then the number of tiles.
    starts: Vec<usize>,
    /// The samples in sorted order. It is empty where they share a graph, and keep the batch's.
    pub places: Vec<Place>,
}

/// The samples of one tile.
pub(super) struct Span {
    pub graph: usize,
    pub shape: usize,
    pub samples: Range<usize>,
}

impl Tiling {
    pub fn count(&self) -> usize {
        self.tiles.len()
    }

    pub fn of_group(&self, group: usize) -> &[Span] {
        &self.tiles[self.starts[group]..self.starts[group + 1]]
    }

    /// For so many samples of one graph.
    pub fn cut_evenly(&mut self, program: &Program, size: usize, groups: usize) {
        let (tile_size, Self { tiles, starts, .. }) = (program.schedule.tile_size(size), self);
        let span = |tile| Span { graph: 0, shape: 0, samples: piece(tile, tile_size, size) };
        tiles.clear();
        tiles.extend((0..size.div_ceil(tile_size)).map(span));
        starts.clear();
        starts.extend((0..=groups).map(|group| share(tiles.len(), group, groups).start));
    }

    /// For a batch of `size` samples with graphs of their own.
    pub fn cut_by_graph(
        &mut self,
        (plans, programs, pass): (&PlanSet, &[Program], Pass),
        batch: Batch<'_>,
        size: usize,
        groups: usize,
    ) {
        let Self { tiles, starts, places } = self;
        let mut result = 0;
        places.clear();
        places.extend((0..size).map(|position| {
            let sample = batch.sample(position);
            let (inputs, outputs) = (plans.inputs_of(sample), plans.outputs_of(sample));
            let (graph, input, target) = (plans.graph_of(sample), inputs.start, outputs.start);
            let place = Place { graph, position, input, target, result };
            result += if pass == Pass::Training { inputs.len() } else { outputs.len() };
            place
        }));
        places.sort_unstable_by_key(|place| (place.graph, place.position));

        let schedule = |graph| &programs[plans.shape_of(graph)].schedule;
        let work: usize = places.iter().map(|place| schedule(place.graph).sample_work).sum();
        // A short batch is not worth as many threads.
        let (busy, mut first, mut done) = (shards_for(work, groups), 0, 0);
        tiles.clear();
        starts.clear();
        for alike in places.chunk_by(|a, b| a.graph == b.graph) {
            let (graph, schedule) = (alike[0].graph, schedule(alike[0].graph));
            for tile in alike.chunks(size.div_ceil(busy).min(schedule.tile_samples)) {
                // A tile joins the group in whose share of the work its middle lies.
                let own = tile.len() * schedule.sample_work;
                let group = ((done + own / 2) as u128 * busy as u128 / work as u128) as usize;
                starts.resize(group + 1, tiles.len());
                let (shape, samples) = (plans.shape_of(graph), first..first + tile.len());
                (first, done) = (samples.end, done + own);
                tiles.push(Span { graph, shape, samples });
            }
        }
        starts.resize(groups + 1, tiles.len());
    }
}
