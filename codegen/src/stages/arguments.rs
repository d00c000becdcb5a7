//! The arguments of a stage's kernel, given where things lie.

use monograph_plan::Packing;
use monograph_plan::ops::{Activation, Buffer, Epilogue, Weight};

use super::{Backward, Product, Stage};
use crate::QUAD;
use crate::arguments::*;
use crate::supports::SparseLayout;

/// Where the arrays of some samples lie.
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    /// Their number.
    pub samples: usize,
    /// The address of each buffer in a stage's footprint.
    pub buffers: &'a dyn Fn(Buffer) -> Address,
    /// The packed weights.
    pub weights: Address,
    /// Their layout.
    pub packing: &'a Packing,
    /// The words of the sparse matrices.
    pub words: Address,
    /// Their layouts.
    pub supports: &'a [SparseLayout],
    /// Room for the sums of one sparse product's segments.
    pub segments: Address,
    /// Room for one stage's partial sums.
    pub scratch: Address,
}

impl Memory<'_> {
    /// A buffer that is in memory.
    pub fn matrix(&self, buffer: Buffer) -> Matrix {
        matrix((self.buffers)(buffer), buffer.rows, buffer.columns)
    }

    /// One of the plan's sparse matrices.
    pub fn sparse(&self, support: usize) -> Sparse {
        Sparse::new(&self.supports[support], self.words)
    }

    /// Where each level of a support's segments leaves its sums.
    pub fn segment_sums(&self, support: usize, columns: usize) -> impl Iterator<Item = Matrix> {
        self.supports[support].segments.iter().scan(self.segments, move |address, level| {
            let sums = matrix(*address, level.height, columns);
            *address += bytes(self.samples * level.height * padded(columns));
            Some(sums)
        })
    }

    /// The sums that a support's hubs name.
    pub fn hub_sums(&self, support: usize, columns: usize) -> Matrix {
        self.segment_sums(support, columns).last().unwrap_or_default()
    }

    /// The output of an op whose buffers are all in memory.
    pub fn output(&self, epilogue: Epilogue, buffer: Buffer) -> Output {
        let addend = epilogue.addend.map_or(0, |addend| (self.buffers)(addend.buffer));
        Output { addend, ..self.epilogue(epilogue, self.matrix(buffer)) }
    }

    /// For [`Kernel::Product`](crate::library::Kernel::Product).
    pub fn product(&self, stage: &Stage, product: &Product) -> ProductKernel {
        let Product { input, weight, window, transposed, epilogue, output, readout, .. } = *product;
        let is_masked = epilogue.activation == Activation::ReluBackward;
        ProductKernel {
            tiling: self.tiling(stage, output),
            input: self.operand(stage, input),
            weights: self.weights(weight, transposed),
            window: window.into(),
            output: self.result(stage, epilogue, output, readout.is_some()),
            addend: self.view(stage, epilogue.addend.map(|addend| addend.buffer)),
            mask: self.view(stage, is_masked.then_some(output)),
            is_split: false,
            has_readout: readout.is_some(),
            keeps_mask: readout.is_some_and(|readout| readout.keeps_mask),
            row_sums: readout.map_or(0, |readout| (self.buffers)(readout.sums)),
        }
    }

    /// For [`Kernel::Backward`](crate::library::Kernel::Backward).
    pub fn backward(&self, stage: &Stage, backward: &Backward) -> BackwardKernel {
        let Backward { input, gradient, weight, window, bias, input_gradient, .. } = *backward;
        let has_narrow_gradients = backward.narrow_gradients.is_some();
        let result =
            |(epilogue, output)| self.result(stage, epilogue, output, has_narrow_gradients);
        let addend = input_gradient.and_then(|(epilogue, _)| Some(epilogue.addend?.buffer));
        BackwardKernel {
            tiling: self.tiling(stage, input),
            input: self.view(stage, Some(input)),
            gradient: self.operand(stage, gradient),
            weights: self.weights(weight, true),
            window: window.into(),
            input_gradient: input_gradient.map(result).unwrap_or_default(),
            addend: self.view(stage, addend),
            has_bias: bias.is_some(),
            has_input_gradient: input_gradient.is_some(),
            has_narrow_gradients,
            partials: self.scratch,
            partial_size: backward.partial_size() as i32,
        }
    }

    fn tiling(&self, stage: &Stage, buffer: Buffer) -> Tiling {
        let (rows, samples) = (buffer.rows as i32, self.samples as i32);
        Tiling { rows, samples, keeps_samples_apart: stage.keeps_samples_apart() }
    }

    fn operand(&self, stage: &Stage, operand: super::Operand) -> Operand {
        let super::Operand { buffer, source, support, is_saved } = operand;
        Operand {
            source: self.view(stage, Some(source)),
            is_propagated: support.is_some(),
            support: support.map(|support| self.sparse(support)).unwrap_or_default(),
            segments: support.map(|it| self.hub_sums(it, source.columns)).unwrap_or_default(),
            is_saved,
            saved: if is_saved { (self.buffers)(buffer) } else { 0 },
        }
    }

    fn view(&self, stage: &Stage, buffer: Option<Buffer>) -> View {
        let Some(buffer) = buffer else { return View::default() };
        let stored = View { matrix: self.shape(stage, buffer), ..View::default() };
        match stage.view(buffer) {
            None => stored,
            Some(super::View::MaskedRow { input, scale }) => {
                View { storage: MASKED_ROW, row: (self.buffers)(input), scale, ..stored }
            }
            Some(super::View::Recomputed(layer)) => {
                let term = |(input, weight)| NarrowTerm {
                    input: self.matrix(input),
                    weights: self.address(weight),
                };
                let [first, second] = layer.terms.map(|it| it.map(term).unwrap_or_default());
                View { storage: RECOMPUTED, first, second, row: self.address(layer.bias), ..stored }
            }
        }
    }

    fn result(
        &self,
        stage: &Stage,
        epilogue: Epilogue,
        buffer: Buffer,
        is_transient: bool,
    ) -> Output {
        let output = self.epilogue(epilogue, self.shape(stage, buffer));
        Output { steps: output.steps | if is_transient { TRANSIENT } else { PLAIN }, ..output }
    }

    fn epilogue(&self, epilogue: Epilogue, matrix: Matrix) -> Output {
        Output {
            matrix,
            steps: Output::steps(epilogue),
            bias: epilogue.bias.map_or(0, |bias| self.address(bias)),
            addend: 0,
            addend_scale: epilogue.addend.map_or(0.0, |addend| addend.scale),
        }
    }

    /// A buffer that may have no place in memory.
    fn shape(&self, stage: &Stage, buffer: Buffer) -> Matrix {
        let data = if stage.footprint().contains(&buffer) { (self.buffers)(buffer) } else { 0 };
        matrix(data, buffer.rows, buffer.columns)
    }

    fn weights(&self, weight: Weight, is_transposed: bool) -> Weights {
        let (inputs, outputs) = (weight.inputs as i32, weight.outputs as i32);
        Weights { data: self.address(weight), inputs, outputs, is_skewed: false, is_transposed }
    }

    fn address(&self, weight: Weight) -> Address {
        self.weights + bytes(self.packing.offset(weight))
    }
}

impl Backward {
    /// The gradients that a block writes, each with its offset among them. A missing bias and a
    /// constant weight each leave a gap.
    pub fn partials(&self) -> Vec<(usize, Weight)> {
        let bias = packed_size(self.weight);
        let mut all =
            Vec::from_iter([(0, self.weight)].into_iter().chain(self.bias.map(|it| (bias, it))));
        let mut end = bias + padded(self.weight.outputs);
        for weight in self.narrow_gradients.iter().flat_map(|layer| layer.weights()) {
            all.extend(weight.first_parameter.map(|_| (end, weight)));
            end += packed_size(weight);
        }
        all
    }

    /// The values that a block writes.
    pub fn partial_size(&self) -> usize {
        let ends = self.partials().into_iter().map(|(offset, weight)| offset + packed_size(weight));
        ends.max().unwrap_or(0)
    }
}

/// The values of a weight with its padding.
pub fn packed_size(weight: Weight) -> usize {
    weight.taps * weight.inputs * padded(weight.outputs)
}

fn matrix(data: Address, rows: usize, columns: usize) -> Matrix {
    let [rows, columns, stride] = [rows, columns, padded(columns)].map(|size| size as i32);
    Matrix { data, rows, columns, stride }
}

fn padded(columns: usize) -> usize {
    columns.next_multiple_of(QUAD)
}

fn bytes(values: usize) -> Address {
    (values * size_of::<f32>()) as Address
}
