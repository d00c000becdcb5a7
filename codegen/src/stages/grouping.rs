//! Groups consecutive ops into stages, wherever that keeps a buffer out of global memory, or reads
//! one once instead of twice.

use monograph_plan::ops::{Activation, Buffer, Epilogue, Op, Source};

use super::{Backward, Operand, Product, Stage, Work};
use crate::Precision;
use crate::library::Piece;

pub(super) fn stages(ops: &[Op], precision: Precision) -> Vec<Stage> {
    let mut stages = Vec::new();
    let mut start = 0;
    while start < ops.len() {
        let cursor = Cursor { ops, position: start, precision };
        let (work, end) = (cursor.backward().or_else(|| cursor.product()))
            .unwrap_or((Work::Single(ops[start]), start + 1));
        stages.push(Stage::new(work));
        start = end;
    }
    stages
}

/// Matches patterns of ops. A match gives the work, and the position after it.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    ops: &'a [Op],
    position: usize,
    precision: Precision,
}

impl Cursor<'_> {
    /// An optional sparse product, then a product.
    fn product(mut self) -> Option<(Work, usize)> {
        let propagated = self.propagation();
        let mut product = self.plain_product()?;
        if let Some(operand) = propagated {
            if product.window.is_some() || !can_consume(&product, operand) {
                return None;
            }
            product.input = self.settled(operand, self.position - 2);
        }
        Some((Work::Product(product), self.position))
    }

    /// A weight's gradient, optionally after a bias's gradient and a sparse product, and
    /// optionally before the transposed product.
    fn backward(mut self) -> Option<(Work, usize)> {
        let summed = self.take(|op| match op {
            Op::BiasGradient { gradient, bias } => Some((gradient, bias)),
            _ => None,
        });
        let (start, propagated) = (self.position, self.propagation());
        let (input, buffer, weight, window) = self.take(|op| match op {
            Op::WeightGradient { input, gradient, weight, window } => {
                Some((input, gradient, weight, window))
            }
            _ => None,
        })?;
        let gradient = propagated.unwrap_or(Operand::stored(buffer));
        let piece = Piece::for_backward(weight, self.precision);
        let is_one_piece = window.is_none() && piece.count(weight.inputs, weight.outputs) == 1;
        let source = gradient.source;
        if propagated.is_some() && (!is_one_piece || gradient.buffer != buffer || input == buffer)
            || summed.is_some_and(|(summed, _)| summed != source || source.rows != buffer.rows)
        {
            return None;
        }

        let mut ahead = self;
        let product = ahead.plain_product().filter(|product| {
            is_one_piece
                && product.transposed
                && product.weight == weight
                && can_consume(product, gradient)
                // The kernel takes the ReLU's mask from its copy of the input.
                && (product.epilogue.activation != Activation::ReluBackward || product.output == input)
        });
        let end = if product.is_some() { ahead } else { self };
        let backward = Backward {
            piece,
            input,
            gradient: end.settled(gradient, start),
            weight,
            window,
            bias: summed.map(|(_, bias)| bias),
            input_gradient: product.map(|product| (product.epilogue, product.output)),
            narrow_gradients: None,
        };
        Some((Work::Backward(backward), end.position))
    }

    fn propagation(&mut self) -> Option<Operand> {
        self.take(|op| match op {
            Op::Map { source: Source::Propagate { support, input }, epilogue, output }
                if epilogue == Epilogue::default() =>
            {
                Some(Operand { source: input, support: Some(support), ..Operand::stored(output) })
            }
            _ => None,
        })
    }

    fn plain_product(&mut self) -> Option<Product> {
        let precision = self.precision;
        self.take(|op| {
            let Op::Map { source, epilogue, output } = op else { return None };
            let Source::Product { input, weight, window, transposed } = source else { return None };
            let piece = Piece::for_product(input.columns, output.columns, precision);
            let input = Operand::stored(input);
            Some(Product {
                piece,
                input,
                weight,
                window,
                transposed,
                epilogue,
                output,
                readout: None,
            })
        })
    }

    /// Decides whether an operand that the op at `start` computes needs a place in memory.
    fn settled(self, operand: Operand, start: usize) -> Operand {
        let mut others = self.ops[..start].iter().chain(&self.ops[self.position..]);
        let is_needed = others.any(|op| op.buffers().any(|buffer| buffer == operand.buffer));
        Operand { is_saved: operand.support.is_some() && is_needed, ..operand }
    }

    fn take<T>(&mut self, pattern: impl FnOnce(Op) -> Option<T>) -> Option<T> {
        let found = pattern(*self.ops.get(self.position)?)?;
        self.position += 1;
        Some(found)
    }
}

impl Operand {
    fn stored(buffer: Buffer) -> Self {
        Self { buffer, source: buffer, support: None, is_saved: false }
    }
}

/// Whether a product can run in the launch that computes its input. Other blocks are then still
/// reading the source, and the operand is not yet in global memory.
fn can_consume(product: &Product, operand: Operand) -> bool {
    let adds_operand =
        product.epilogue.addend.is_some_and(|addend| addend.buffer == operand.buffer);
    product.input.buffer == operand.buffer
        && (operand.support.is_none() || product.output != operand.source && !adds_operand)
}
