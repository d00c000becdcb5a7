//! The grid and the arguments of each stage, for one chunk of a batch.

use std::any::Any;

use monograph_codegen::QUAD;
use monograph_codegen::library::Kernel;
use monograph_codegen::stages::{self, Backward, Product, Stage, Work};

use super::OpByOp;
use super::shares::Shares;
use crate::backend::cuda::arguments::*;
use crate::backend::cuda::{Address, Driver, Launch, Loaded};
use crate::plan::ops::{Buffer, Finish, Op, Source, Weight};
use crate::plan::{Packing, dropout};

pub(super) struct Chunk<'a, D: Driver> {
    pub memory: &'a OpByOp<'a, D>,
    pub batch: Batch,
    pub samples: usize,
    pub weights: Address,
    pub packing: &'a Packing,
}

type Launches<D> = Vec<Launch<<D as Driver>::Function>>;

impl<D: Driver> Chunk<'_, D> {
    pub fn launches(&self, stage: &Stage) -> Launches<D> {
        let kernel = self.memory.cuda.kernel(stage.kernel());
        let shares = Shares::of(self.memory.cuda, stage, self.samples);
        match stage.work {
            Work::Single(op) => self.single(kernel, op, shares),
            Work::Product(product) => self.product(kernel, product, shares),
            Work::Backward(backward) => self.backward(kernel, backward, shares),
        }
    }

    fn single(&self, kernel: Loaded<D::Function>, op: Op, shares: Shares) -> Launches<D> {
        let (batch, samples, buffer) = (self.batch, self.samples as i32, op.subject());
        let (matrix, partials) = (self.matrix(buffer), self.memory.scratch.address(0));
        let plain = self.output(Finish::default(), buffer);
        match op {
            Op::Map { source, finish, .. } => {
                vec![self.map_source(kernel, source, self.output(finish, buffer))]
            }
            Op::Flatten { input, .. } => {
                vec![self.map_source(kernel, Source::Unflatten { input }, plain)]
            }
            Op::Dropout { probability, stream, .. } => {
                let (threshold, scale) =
                    (dropout::threshold(probability), dropout::scale(probability));
                let source = Dropout { batch, input: matrix, stream, threshold, scale };
                vec![self.map(kernel, source, plain)]
            }
            Op::Emit { .. } => {
                let arguments = EmitKernel { batch, prediction: matrix, samples };
                vec![kernel.over(self.samples * buffer.elements(), arguments)]
            }
            Op::Loss { .. } => vec![
                kernel.on(
                    [shares.count, 1],
                    LossKernel { batch, prediction: matrix, partials, samples },
                ),
                self.sum(shares, 0, QUAD, self.packing.trainable()),
            ],
            Op::BiasGradient { bias, .. } => {
                let rows = samples * matrix.rows;
                let rows_per_block = (rows as usize).div_ceil(shares.count) as i32;
                let shares =
                    Shares { count: (rows as usize).div_ceil(rows_per_block as usize), ..shares };
                let arguments =
                    BiasGradientKernel { gradient: matrix, partials, rows, rows_per_block };
                vec![
                    kernel.on([shares.parts, shares.count], arguments),
                    self.sum_weight(shares, 0, bias),
                ]
            }
            Op::WeightGradient { .. } => unreachable!("it is a backward stage"),
        }
    }

    fn map_source(
        &self,
        kernel: Loaded<D::Function>,
        source: Source,
        output: Output,
    ) -> Launch<D::Function> {
        let Matrix { rows, columns, .. } = output.matrix;
        let input = source.input().map(|(input, _)| self.matrix(input)).unwrap_or_default();
        match source {
            Source::Sample => self.map(kernel, Sample { batch: self.batch, rows, columns }, output),
            Source::SamplePart { offset } => {
                let [elements, offset] =
                    [self.memory.sample_values, offset].map(|count| count as i32);
                self.map(
                    kernel,
                    SamplePart { batch: self.batch, elements, offset, columns },
                    output,
                )
            }
            Source::Fill(value) => self.map(kernel, Fill { value, columns }, output),
            Source::Apply { function, right, .. } => self.map(
                kernel,
                Apply { function: function.into(), left: input, right: self.matrix(right) },
                output,
            ),
            Source::Extreme { function, support, .. } => {
                let support = self.memory.supports[support];
                self.map(kernel, Extreme { function: function.into(), support, input }, output)
            }
            Source::Propagate { support, .. } => self.map(
                kernel,
                Propagate { support: self.memory.supports[support], input },
                output,
            ),
            Source::SumRows { group, scale, .. } => {
                self.map(kernel, SumRows { input, group: group as i32, scale }, output)
            }
            Source::RepeatRow { scale, .. } => self.map(kernel, RepeatRow { input, scale }, output),
            Source::Unflatten { .. } => self.map(kernel, Reshape { input, columns }, output),
            Source::Product { .. } => unreachable!("it is a product stage"),
        }
    }

    fn map(
        &self,
        kernel: Loaded<D::Function>,
        source: impl Any,
        output: Output,
    ) -> Launch<D::Function> {
        let Matrix { rows, stride, .. } = output.matrix;
        let quads = self.samples * rows as usize * stride as usize / QUAD;
        kernel.over(quads, MapKernel { source, output, samples: self.samples as i32 })
    }

    fn product(&self, kernel: Loaded<D::Function>, stage: Product, shares: Shares) -> Launches<D> {
        let Product { input, weight, window, transposed, finish, output, .. } = stage;
        let output = self.output(finish, output);
        let arguments = ProductKernel {
            input: self.operand(input),
            weights: self.weights(weight, transposed),
            output,
            window: window.into(),
            rows: self.samples as i32 * output.matrix.rows,
        };
        if shares.count == 1 {
            return vec![kernel.on([shares.parts, 1], arguments)];
        }
        // A row's partial results lie side by side, so they are also a group of rows to sum.
        let (whole, group) = (output.matrix, shares.count as i32);
        let data = self.memory.scratch.address(0);
        let matrix = Matrix { data, stride: group * whole.stride, ..whole };
        let split = ProductKernel { output: Output { matrix, ..Output::default() }, ..arguments };
        let input = Matrix { data, rows: group * whole.rows, ..whole };
        let sum_rows = self.memory.cuda.kernel(Kernel::SumRows);
        vec![
            kernel.on([shares.parts, shares.count], split),
            self.map(sum_rows, SumRows { input, group, scale: 1.0 }, output),
        ]
    }

    fn backward(
        &self,
        kernel: Loaded<D::Function>,
        stage: Backward,
        shares: Shares,
    ) -> Launches<D> {
        let Backward { input, gradient, weight, window, bias, input_gradient, .. } = stage;
        let output = input_gradient.map(|(finish, buffer)| self.output(finish, buffer));
        let arguments = BackwardKernel {
            input: self.matrix(input),
            gradient: self.operand(gradient),
            weights: self.weights(weight, true),
            input_gradient: output.unwrap_or_default(),
            partials: self.memory.scratch.address(0),
            window: window.into(),
            rows: (self.samples * input.rows) as i32,
            has_bias: bias.is_some(),
            has_input_gradient: output.is_some(),
        };
        let mut launches = vec![kernel.on([shares.parts, shares.count], arguments)];
        launches.push(self.sum_weight(shares, 0, weight));
        launches.extend(bias.map(|bias| self.sum_weight(shares, packed_size(weight), bias)));
        launches
    }

    fn sum_weight(&self, shares: Shares, from: usize, weight: Weight) -> Launch<D::Function> {
        self.sum(shares, from, packed_size(weight), self.packing.offset(weight))
    }

    /// Sums the `values` at offset `from` of each partial into the gradient at offset `to`.
    fn sum(&self, shares: Shares, from: usize, values: usize, to: usize) -> Launch<D::Function> {
        let OpByOp { cuda, scratch, gradient, .. } = self.memory;
        let partials = Partials::new(scratch.address(from), shares.count, shares.stride, values);
        let arguments =
            SumPartialsKernel { batch: self.batch, partials, total: gradient.address(to) };
        cuda.kernel(Kernel::SumPartials).on(partials.grid(), arguments)
    }

    fn matrix(&self, buffer: Buffer) -> Matrix {
        let data = self.memory.activations.address(self.memory.placement.offset(buffer));
        let [rows, columns, stride] =
            [buffer.rows, buffer.columns, padded(buffer.columns)].map(|size| size as i32);
        Matrix { data, rows, columns, stride }
    }

    fn operand(&self, operand: stages::Operand) -> Operand {
        Operand {
            matrix: self.matrix(operand.source),
            support: operand.support.map(|index| self.memory.supports[index]).unwrap_or_default(),
            saved: if operand.is_saved { self.matrix(operand.buffer).data } else { 0 },
            is_propagated: operand.support.is_some(),
            rows: operand.buffer.rows as i32,
        }
    }

    fn weights(&self, weight: Weight, transposed: bool) -> Weights {
        Weights {
            data: self.weights + (self.packing.offset(weight) * size_of::<f32>()) as Address,
            inputs: weight.inputs as i32,
            outputs: weight.outputs as i32,
            is_skewed: false,
            is_transposed: transposed,
        }
    }

    fn output(&self, finish: Finish, buffer: Buffer) -> Output {
        let steps = Output::steps(finish);
        let mut output = Output { matrix: self.matrix(buffer), steps, ..Output::default() };
        if let Some(bias) = finish.bias {
            output.bias = self.weights(bias, false).data;
        }
        if let Some(addend) = finish.addend {
            (output.addend, output.addend_scale) = (self.matrix(addend.buffer).data, addend.scale);
        }
        output
    }
}

fn padded(columns: usize) -> usize {
    columns.next_multiple_of(QUAD)
}

fn packed_size(weight: Weight) -> usize {
    weight.taps * weight.inputs * padded(weight.outputs)
}
