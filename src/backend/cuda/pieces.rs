//! Cuts a batch into pieces that each run as one program.
//!
//! Samples of one graph run side by side. Where graphs are many, that would take launches for nearly
//! each sample, so they are joined into one sample on the [union](PlanSet::union) of their graphs.

use std::ops::Range;

use super::program::MAX_BATCH;
use crate::PlanSet;
use crate::backend::Batch;
use crate::plan::ops::Pass;

/// Up to so many distinct graphs each get kernels of their own.
const RECURRING_GRAPHS: usize = 8;

pub(super) struct Piece {
    pub graphs: Graphs,
    /// Its samples' stretches of the caller's arrays. Adjacent ones are merged.
    pub inputs: Vec<Range<usize>>,
    pub targets: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

pub(super) enum Graphs {
    /// So many samples of one graph.
    Shared { graph: usize, samples: usize },
    /// One sample, on the union of these.
    Union(Vec<usize>),
}

pub(super) struct Cutter {
    /// By shape: with which others it is joined, if with any.
    classes: Vec<Option<usize>>,
    /// By shape: the values that a sample takes of the workspace, before it can be cut further.
    values: Vec<usize>,
    workspace_values: usize,
}

impl Cutter {
    pub fn new(plans: &PlanSet, workspace_values: usize) -> Self {
        let classes = match plans.graphs() {
            ..=RECURRING_GRAPHS => vec![None; plans.shapes().len()],
            _ => plans.union_classes(),
        };
        let values = plans.shapes().iter().zip(&classes).map(|(plan, class)| match class {
            Some(_) => plan.buffers().iter().map(|buffer| buffer.elements()).sum(),
            None => plan.input().elements() + plan.output().elements(),
        });
        Self { values: values.collect(), classes, workspace_values }
    }

    /// Whether a graph runs on its own, and not in a union.
    pub fn is_apart(&self, plans: &PlanSet, graph: usize) -> bool {
        self.classes[plans.shape_of(graph)].is_none()
    }

    pub fn cut(&self, plans: &PlanSet, pass: Pass, batch: Batch<'_>, size: usize) -> Vec<Piece> {
        let result_of = |sample| match pass {
            Pass::Training => plans.inputs_of(sample),
            Pass::Inference => plans.outputs_of(sample),
        };
        if plans.samples().is_none() && batch.order.is_none() {
            let most = (self.workspace_values / self.values[0]).clamp(1, MAX_BATCH);
            let piece = |first: usize| {
                let last = size.min(first + most) - 1;
                let whole = |of: &dyn Fn(usize) -> Range<usize>| {
                    Vec::from([of(first).start..of(last).end; 1])
                };
                Piece {
                    graphs: Graphs::Shared { graph: 0, samples: last + 1 - first },
                    inputs: whole(&|sample| plans.inputs_of(sample)),
                    targets: whole(&|sample| plans.outputs_of(sample)),
                    results: whole(&result_of),
                }
            };
            return (0..size).step_by(most).map(piece).collect();
        }

        let mut end = 0;
        let member = |position| {
            let sample = batch.sample(position);
            let (graph, start) = (plans.graph_of(sample), end);
            end += result_of(sample).len();
            (self.classes[plans.shape_of(graph)].ok_or(graph), sample, start..end)
        };
        let mut members: Vec<_> = (0..size).map(member).collect();
        members.sort_by_key(|&(kind, ..)| kind);

        let mut pieces = Vec::<Piece>::new();
        for alike in members.chunk_by(|a, b| a.0 == b.0) {
            let mut room = 0;
            for (kind, sample, result) in alike {
                let graph = plans.graph_of(*sample);
                let values = self.values[plans.shape_of(graph)];
                if values > room {
                    room = self.workspace_values;
                    pieces.push(Piece::new(match *kind {
                        Ok(_) => Graphs::Union(Vec::new()),
                        Err(graph) => Graphs::Shared { graph, samples: 0 },
                    }));
                }
                room = room.saturating_sub(values);
                let piece = pieces.last_mut().expect("one has just been started");
                piece.add(
                    graph,
                    [plans.inputs_of(*sample), plans.outputs_of(*sample), result.clone()],
                );
            }
        }
        pieces
    }
}

impl Piece {
    fn new(graphs: Graphs) -> Self {
        Self { graphs, inputs: Vec::new(), targets: Vec::new(), results: Vec::new() }
    }

    /// The samples that its program sees.
    pub fn samples(&self) -> usize {
        if let Graphs::Shared { samples, .. } = self.graphs { samples } else { 1 }
    }

    fn add(&mut self, graph: usize, stretches: [Range<usize>; 3]) {
        match &mut self.graphs {
            Graphs::Shared { samples, .. } => *samples += 1,
            Graphs::Union(graphs) => graphs.push(graph),
        }
        for (all, next) in
            [&mut self.inputs, &mut self.targets, &mut self.results].into_iter().zip(stretches)
        {
            match all.last_mut() {
                Some(last) if last.end == next.start => last.end = next.end,
                _ => all.push(next),
            }
        }
    }
}
