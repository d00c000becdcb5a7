//! Keeps the first and the last activation of a large sample out of global memory.
//!
//! Only specialised kernels can make such a buffer again, so a fold needs all its readers to be
//! large products. Otherwise the stages stay as they are.

use std::ops::Range;

use monograph_plan::ops::{Activation, Addend, Buffer, Epilogue, Op, Source};

use super::{Backward, NarrowLayer, Operand, Product, Readout, Stage, View, Work};
use crate::QUAD;
use crate::library::PIECE_ROWS;
use crate::supports::SparseLayout;

/// A narrower activation is as cheap to read as to recompute.
const FEWEST_COLUMNS: usize = 16;

pub(super) fn fold(stages: Vec<Stage>, supports: &[SparseLayout]) -> Vec<Stage> {
    let mut folder = Folder { stages, supports };
    // Backwards, so that the stages that a fold removes never shift one that is still to come.
    for position in (0..folder.stages.len()).rev() {
        folder.readout(position);
    }
    for position in (0..folder.stages.len()).rev() {
        folder.narrow_layer(position);
    }
    folder.stages
}

/// Each fold gives `None`, and changes nothing, where it does not apply.
struct Folder<'a> {
    stages: Vec<Stage>,
    supports: &'a [SparseLayout],
}

impl Folder<'_> {
    /// Sums a product's rows in its own launch. Its gradient, a masked row, is never written out.
    fn readout(&mut self, position: usize) -> Option<()> {
        let product = self.large_product(position)?;
        let (y, next) = (product.output, position + 1);
        let Work::Single(Op::Map { source, epilogue, output: sums }) = self.stages.get(next)?.work
        else {
            return None;
        };
        // No piece spans two samples, so each sample's last piece is partly idle.
        let fills_pieces = 4 * y.rows.next_multiple_of(PIECE_ROWS) <= 5 * y.rows;
        let first_step = Source::SumRows { input: y, group: PIECE_ROWS, scale: 1.0 };
        if (source, epilogue) != (first_step, Epilogue::default()) || !fills_pieces {
            return None;
        }

        let users = self.users(y, next + 1..self.stages.len());
        if let Some((&repeat, readers)) = users.split_first() {
            let masks = Epilogue { activation: Activation::ReluBackward, ..Epilogue::default() };
            let (input, scale) = match self.stages[repeat].work {
                Work::Single(Op::Map {
                    source: Source::RepeatRow { input, scale },
                    epilogue,
                    output,
                }) if (epilogue, output) == (masks, y) => (input, scale),
                _ => return None,
            };
            if self.first_writer(&[y, input], repeat + 1).is_some() {
                return None;
            }
            self.show(y, View::MaskedRow { input, scale }, readers)?;
            self.stages.remove(repeat);
        }
        let readout = Some(Readout { sums, keeps_mask: !users.is_empty() });
        self.stages[position].work = Work::Product(Product { readout, ..product });
        self.stages.remove(next);
        Some(())
    }

    /// Recomputes a layer with narrow inputs wherever it is read.
    fn narrow_layer(&mut self, position: usize) -> Option<()> {
        let last = self.narrow_product(position)?;
        let (y, Epilogue { bias, addend, activation }) = (last.output, last.epilogue);
        let first = match addend {
            Some(addend) => Some(self.first_term(position, addend)?),
            None => None,
        };
        let terms = [first, Some(last)].map(|term| term.map(|it| (it.input.buffer, it.weight)));
        let layer = NarrowLayer { terms, bias: bias? };
        let inputs: Vec<_> = layer.inputs().collect();
        let depth: usize = inputs.iter().map(|input| input.columns).sum();
        if activation != Activation::Relu || depth > QUAD || y.columns < FEWEST_COLUMNS {
            return None;
        }

        // The gradient overwrites the activation, and from then on is what the buffer means.
        let writer = self.first_writer(&[y], position + 1);
        let end = writer.map_or(self.stages.len(), |writer| writer + 1);
        if self.first_writer(&inputs, position + 1).is_some_and(|writer| writer < end) {
            return None;
        }
        self.show(y, View::Recomputed(layer), &self.users(y, position + 1..end))?;
        writer.and_then(|writer| self.narrow_gradients(writer, y, layer));
        self.remove_product(position, last.input);
        if let Some(first) = first {
            self.remove_product(position - 1, first.input);
        }
        Some(())
    }

    /// Leaves only the sparse product that gives a stage's input, if there is one.
    fn remove_product(&mut self, position: usize, input: Operand) {
        let Some(support) = input.support else { return drop(self.stages.remove(position)) };
        let source = Source::Propagate { support, input: input.source };
        self.stages[position].work =
            Work::Single(Op::Map { source, epilogue: Epilogue::default(), output: input.buffer });
    }

    /// Sums a narrow layer's gradients in the launch that gives the gradient of its output.
    fn narrow_gradients(&mut self, writer: usize, y: Buffer, layer: NarrowLayer) -> Option<()> {
        let Work::Backward(backward) = self.stages[writer].work else { return None };
        let (users, mut found) = (self.users(y, writer + 1..self.stages.len()), Vec::new());
        for &user in &users {
            let Work::Backward(own) = self.stages[user].work else { return None };
            if own.gradient.buffer != y || own.input_gradient.is_some() {
                return None;
            }
            found.extend([own.weight].into_iter().chain(own.bias));
        }
        let trained = || layer.weights().filter(|weight| weight.first_parameter.is_some());
        let are_its_own =
            found.len() == trained().count() && trained().all(|weight| found.contains(&weight));
        if backward.input != y || !are_its_own {
            return None;
        }
        self.stages[writer].work =
            Work::Backward(Backward { narrow_gradients: Some(layer), ..backward });
        users.into_iter().rev().for_each(|user| drop(self.stages.remove(user)));
        Some(())
    }

    /// The product just before `position`, if all it does is to give that stage's addend.
    fn first_term(&self, position: usize, addend: Addend) -> Option<Product> {
        let term = self.narrow_product(position.checked_sub(1)?)?;
        let is_plain = term.epilogue == Epilogue::default() && addend.scale == 1.0;
        let is_alone = self.users(term.output, position + 1..self.stages.len()).is_empty();
        (term.output == addend.buffer && is_plain && is_alone).then_some(term)
    }

    fn narrow_product(&self, position: usize) -> Option<Product> {
        self.large_product(position).filter(|product| {
            let is_plain = product.window.is_none() && !product.transposed;
            product.input.source.columns <= QUAD && is_plain && product.readout.is_none()
        })
    }

    fn large_product(&self, position: usize) -> Option<Product> {
        match self.stages.get(position).filter(|stage| stage.is_large())?.work {
            Work::Product(product) => Some(product),
            _ => None,
        }
    }

    /// Lets the readers see a buffer through a view, if all of them can. The segments of hubs are
    /// summed by a kernel that cannot.
    fn show(&mut self, buffer: Buffer, view: View, readers: &[usize]) -> Option<()> {
        let can_view = |&reader: &usize| {
            let stage = &self.stages[reader];
            let meets_hubs = |(support, input): (usize, Buffer)| {
                input == buffer && !self.supports[support].segments.is_empty()
            };
            stage.is_large() && !stage.propagation().is_some_and(meets_hubs)
        };
        readers.iter().all(can_view).then(|| {
            readers.iter().for_each(|&reader| self.stages[reader].views.push((buffer, view)));
        })
    }

    fn users(&self, buffer: Buffer, among: Range<usize>) -> Vec<usize> {
        let uses = |stage: &Stage| [stage.reads(), stage.footprint()].concat().contains(&buffer);
        among.filter(|&position| uses(&self.stages[position])).collect()
    }

    fn first_writer(&self, buffers: &[Buffer], from: usize) -> Option<usize> {
        let writes = |stage: &Stage| stage.writes().iter().any(|buffer| buffers.contains(buffer));
        (from..self.stages.len()).find(|&position| writes(&self.stages[position]))
    }
}
