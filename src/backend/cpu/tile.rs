//! Runs a stage on rows of a tile: finds each op's operands and calls its kernel.
#![allow(unsafe_code)]

use std::ops::Range;

use super::InstructionSet;
use super::constants::Constants;
use super::heavy::Heavy;
use super::kernels::{self, Matrix, MatrixMut, Output, Taps};
use super::memory::{Aligned, Shared};
use super::schedule::{Home, Schedule};
use super::stages::{Blocks, Stage};
use crate::plan::ops::{Buffer, Finish, Op, Source, Weight, Window};
use crate::plan::{Packing, dropout};

/// What stays the same from batch to batch.
pub(super) struct Program<'a> {
    pub instructions: InstructionSet,
    pub schedule: Schedule<'a>,
    pub packing: Packing,
    pub constants: Constants<'a>,
    pub sample_values: usize,
    pub heavy: Vec<Heavy>,
    /// The length of [`Batch::saved`].
    pub saved_values: usize,
}

impl Program<'_> {
    pub fn as_heavy(&self, weight: Weight) -> Option<Heavy> {
        self.heavy.iter().copied().find(|heavy| heavy.weight == weight)
    }

    /// The bias whose gradient is the `next` op, if the kernel of `op` can sum it in passing.
    fn bias_summed_by(&self, op: &Op, next: &Op) -> Option<Weight> {
        let (Op::Map { source, output, .. }, Op::BiasGradient { gradient, bias }) = (*op, *next)
        else {
            return None;
        };
        let can_sum = match source {
            Source::Product { weight, .. } => self.as_heavy(weight).is_none(),
            _ => matches!(source, Source::RepeatRow { .. }),
        };
        (can_sum && gradient == output).then_some(bias)
    }
}

/// The samples of one step, and all that they meet. What the ops do not use may be empty.
pub(super) struct Batch<'a> {
    pub size: usize,
    /// The sample at each position of the batch; `None` takes them as they lie.
    pub order: Option<&'a [u32]>,
    pub inputs: &'a [f32],
    pub targets: &'a [f32],
    pub row_weights: &'a [f32],
    pub predictions: Shared<'a>,
    pub weights: &'a [f32],
    /// By weight, `[tap, output, input]` for those that a product takes transposed.
    pub transposed_weights: &'a [Aligned],
    /// The operands of the heavy weights' gradients.
    pub saved: Shared<'a>,
    pub dropout_key: u32,
}

/// One shard's part of a step's sums.
pub(super) struct Partial<'a> {
    pub gradient: &'a mut [f32],
    pub loss: &'a mut f64,
}

pub(super) struct Tile<'a> {
    pub program: &'a Program<'a>,
    pub batch: &'a Batch<'a>,
    /// Positions in the batch.
    pub samples: Range<usize>,
    pub arena: Shared<'a>,
}

impl Tile<'_> {
    pub fn blocks(&self, stage: &Stage<'_>) -> Blocks {
        stage.blocks(self.samples.len(), self.program.schedule.parts)
    }

    /// Calls that overlap in time must be for the same stage and for different blocks.
    pub fn run(
        &self,
        stage: &Stage<'_>,
        blocks: Range<usize>,
        scratch: &mut [f32],
        partial: &mut Partial<'_>,
    ) {
        let (scratch, all) = (Shared::new(scratch), self.blocks(stage));
        for (samples, in_sample) in blocks.map(|block| all.get(block)) {
            let first = samples.start * stage.rows + in_sample.start;
            let rows = first..first + samples.len() * in_sample.len();
            let block = Block { tile: self, samples, in_sample, rows, scratch };
            let mut ops = stage.ops.iter().peekable();
            while let Some(op) = ops.next() {
                let bias = ops.peek().and_then(|next| self.program.bias_summed_by(op, next));
                ops.next_if(|_| bias.is_some());
                block.run(op, bias, partial);
            }
        }
    }
}

struct Block<'a> {
    tile: &'a Tile<'a>,
    /// Positions in the tile.
    samples: Range<usize>,
    /// The block's rows in each of those samples, and among the tile's rows.
    in_sample: Range<usize>,
    rows: Range<usize>,
    scratch: Shared<'a>,
}

/// The rows of a block that belong to one sample.
struct Run {
    /// The sample's position in the tile.
    sample: usize,
    in_sample: Range<usize>,
    in_block: Range<usize>,
}

impl Block<'_> {
    /// With `bias`, the op's output is also summed into that gradient.
    fn run(&self, op: &Op, bias: Option<Weight>, partial: &mut Partial<'_>) {
        let Tile { program, batch, samples, .. } = self.tile;
        let cpu = program.instructions;
        match *op {
            Op::Map { source, finish, output } => {
                let totals = bias.map(|bias| &mut partial.gradient[self.span(bias)]);
                self.map(source, finish, output, totals);
            }
            Op::Flatten { input, output } => {
                let mut flat = self.write(output);
                for run in self.runs() {
                    let flat = flat.row(run.in_block.start);
                    flat[output.columns..].fill(0.0);
                    let flat = &mut flat[..output.columns];
                    cpu.run(kernels::Flatten { input: self.read_sample(input, run.sample), flat });
                }
            }
            Op::Dropout { buffer, probability, stream } => {
                let mut values = self.write(buffer);
                for run in self.runs() {
                    let position = (samples.start + run.sample) as u32;
                    let key =
                        |row| dropout::row_key(batch.dropout_key, stream, position, row as u32);
                    let (values, keys) = (values.rows(run.in_block), run.in_sample.map(key));
                    cpu.run(kernels::Dropout { values, keys, probability });
                }
            }
            Op::Loss { loss, prediction } => {
                let mut values = self.write(prediction);
                for run in self.runs() {
                    let targets = self.of_sample(batch.targets, prediction, &run);
                    let (values, weights) =
                        (values.rows(run.in_block), &batch.row_weights[run.in_sample]);
                    *partial.loss += kernels::loss(loss, values, targets, weights, batch.size);
                }
            }
            Op::WeightGradient { input, gradient, weight, .. }
                if let Some(heavy) = program.as_heavy(weight) =>
            {
                let first = samples.start * input.rows;
                let places = heavy.places(first + self.rows.start..first + self.rows.end);
                for (place, operand) in places.into_iter().zip([input, gradient]) {
                    // SAFETY: these rows of the batch belong to this block alone.
                    unsafe { batch.saved.write(place) }.copy_from_slice(self.read(operand).values);
                }
            }
            Op::WeightGradient { input, gradient, weight, window } => {
                let (input, taps) = self.left_operand(input, window, false);
                let sums = &mut partial.gradient[self.span(weight)];
                cpu.run(kernels::WeightGradient {
                    input,
                    taps,
                    gradient: self.read(gradient),
                    sums,
                });
            }
            Op::BiasGradient { gradient, bias } => {
                let sums = &mut partial.gradient[self.span(bias)];
                cpu.run(kernels::BiasGradient { gradient: self.read(gradient), sums });
            }
            Op::Emit { prediction } => {
                let first_row = samples.start * prediction.rows;
                let [start, end] = [self.rows.start, self.rows.end]
                    .map(|row| (first_row + row) * prediction.columns);
                // SAFETY: these rows of the batch's predictions belong to this block alone.
                let flat = unsafe { batch.predictions.write(start..end) };
                cpu.run(kernels::Flatten { input: self.read(prediction), flat });
            }
        }
    }

    fn map(&self, source: Source, finish: Finish, buffer: Buffer, totals: Option<&mut [f32]>) {
        let Tile { program, batch, .. } = self.tile;
        let cpu = program.instructions;
        let mut output = Output {
            matrix: self.write(buffer),
            bias: finish.bias.map(|bias| &batch.weights[self.span(bias)]),
            addend: finish.addend.map(|addend| (self.read(addend.buffer), addend.scale)),
            activation: finish.activation,
        };
        match source {
            Source::Product { input, weight, transposed: true, .. }
                if program.as_heavy(weight).is_some() =>
            {
                let input = self.read(input);
                let weights =
                    Matrix::new(&batch.weights[self.span(weight)], input.columns, input.stride);
                cpu.run(kernels::DotProducts { input, weights, output });
            }
            Source::Product { input, weight, window, transposed } => {
                let (input, taps) = self.left_operand(input, window, transposed);
                let weights = match transposed {
                    true => &batch.transposed_weights[weight.id],
                    false => &batch.weights[self.span(weight)],
                };
                let prefetch = self.rows.end < self.tile.samples.len() * buffer.rows
                    && matches!(program.schedule.home(buffer), Home::Arena(_));
                cpu.run(kernels::Product { input, taps, weights, output, prefetch, totals });
            }
            Source::Sample => self.runs().for_each(|run| {
                let flat = self.of_sample(batch.inputs, buffer, &run);
                let output = output.rows(run.in_block);
                if output.matrix.stride == buffer.columns {
                    output.matrix.values.copy_from_slice(&flat[..output.matrix.values.len()]);
                } else {
                    cpu.run(kernels::Unflatten { flat, output });
                }
            }),
            Source::SamplePart { offset } => self.runs().for_each(|run| {
                let sample = &batch.inputs[self.sample_of(&run) * program.sample_values..];
                let flat = &sample[offset + run.in_sample.start * buffer.columns..];
                cpu.run(kernels::Unflatten { flat, output: output.rows(run.in_block) });
            }),
            Source::Fill(value) => cpu.run(kernels::Fill { value, output }),
            Source::Apply { function, left, right } => cpu.run(kernels::Apply {
                function,
                left: self.read(left),
                right: self.read(right),
                output,
            }),
            Source::Extreme { function, support, input } => self.runs().for_each(|run| {
                let (pattern, input) =
                    (program.constants.supports[support].csr, self.read_sample(input, run.sample));
                let (rows, output) = (run.in_sample, output.rows(run.in_block));
                cpu.run(kernels::Extreme { function, pattern, rows, input, output });
            }),
            Source::Unflatten { input } => self.runs().for_each(|run| {
                let flat = &self.read_sample(input, run.sample).row(0)
                    [run.in_sample.start * buffer.columns..];
                cpu.run(kernels::Unflatten { flat, output: output.rows(run.in_block) });
            }),
            Source::Propagate { support, input } => {
                let matrix = &program.constants.supports[support];
                let (samples, rows) = (self.samples.len(), self.in_sample.clone());
                match matrix.dense_rows(rows.clone()).filter(|_| output.matrix.stride > 1) {
                    Some(left) => self.runs().for_each(|run| {
                        let weights = self.read_sample(input, run.sample).values;
                        let (taps, output) = (None, output.rows(run.in_block));
                        cpu.run(kernels::Product {
                            input: left,
                            taps,
                            weights,
                            output,
                            prefetch: false,
                            totals: None,
                        });
                    }),
                    None => {
                        let input = self.read_samples(input);
                        cpu.run(kernels::Propagate { matrix, samples, rows, input, output });
                    }
                }
            }
            // No group then spans two samples.
            Source::SumRows { input, group, scale } if input.rows.is_multiple_of(group) => {
                let input = self.read_rows(input, self.rows.start * group..self.rows.end * group);
                cpu.run(kernels::SumRows { input, group, scale, output });
            }
            Source::SumRows { input, group, scale } => self.runs().for_each(|run| {
                let rows = run.in_sample.start * group..input.rows.min(run.in_sample.end * group);
                let input = self.read_sample(input, run.sample).rows(rows);
                let output = output.rows(run.in_block);
                cpu.run(kernels::SumRows { input, group, scale, output });
            }),
            Source::RepeatRow { input, scale } => {
                cpu.run(kernels::RepeatRow {
                    input: self.read_samples(input),
                    scale,
                    output,
                    totals,
                });
            }
        }
    }

    /// Cuts the block where one sample ends and the next begins.
    fn runs(&self) -> impl Iterator<Item = Run> {
        let rows = self.in_sample.len();
        self.samples.clone().enumerate().map(move |(index, sample)| Run {
            sample,
            in_sample: self.in_sample.clone(),
            in_block: index * rows..(index + 1) * rows,
        })
    }

    /// The caller's values for a run, and all that follow them.
    fn of_sample<'v>(&self, values: &'v [f32], shape: Buffer, run: &Run) -> &'v [f32] {
        &values[(self.sample_of(run) * shape.rows + run.in_sample.start) * shape.columns..]
    }

    /// Which of the caller's samples a run belongs to.
    fn sample_of(&self, run: &Run) -> usize {
        let position = self.tile.samples.start + run.sample;
        self.tile.batch.order.map_or(position, |order| order[position] as usize)
    }

    /// The rows that a product reads for this block: its own, or through a window the tile's.
    fn left_operand(
        &self,
        input: Buffer,
        window: Option<Window>,
        transposed: bool,
    ) -> (Matrix<'_>, Option<Taps<'_>>) {
        let rows = window.map_or(self.rows.clone(), |_| 0..self.tile.samples.len() * input.rows);
        let matrix = if self.tile.program.schedule.layout.in_place == Some(input) {
            let run = self.runs().next().expect("a block has rows");
            let values = &self.tile.batch.inputs[self.sample_of(&run) * input.elements()..];
            Matrix::new(values, input.columns, input.columns).rows(rows)
        } else {
            self.read_rows(input, rows)
        };
        let Some(window) = window else { return (matrix, None) };
        let count = window.size.pow(2);
        let table = self.tile.program.constants.neighbours(window, transposed);
        let taps =
            Taps { count, neighbours: &table[self.rows.start * count..self.rows.end * count] };
        (matrix, Some(taps))
    }

    fn span(&self, weight: Weight) -> Range<usize> {
        let packing = &self.tile.program.packing;
        let start = packing.offset(weight);
        start..start + weight.taps * weight.inputs * packing.stride(weight.outputs)
    }

    fn read(&self, buffer: Buffer) -> Matrix<'_> {
        self.read_rows(buffer, self.rows.clone())
    }

    fn read_sample(&self, buffer: Buffer, sample: usize) -> Matrix<'_> {
        self.read_rows(buffer, sample * buffer.rows..(sample + 1) * buffer.rows)
    }

    /// All rows of the block's samples.
    fn read_samples(&self, buffer: Buffer) -> Matrix<'_> {
        self.read_rows(buffer, self.samples.start * buffer.rows..self.samples.end * buffer.rows)
    }

    #[inline(always)]
    fn read_rows(&self, buffer: Buffer, rows: Range<usize>) -> Matrix<'_> {
        let (memory, part, stride) = self.locate(buffer, &rows);
        // SAFETY: no op reads its own output through this, and buffers that live at once lie
        // apart. Other blocks write only their own rows, and only of buffers that this stage
        // reads row by row.
        let values = unsafe { memory.read(part) };
        Matrix { values, height: rows.len(), columns: buffer.columns, stride }
    }

    #[inline(always)]
    fn write(&self, buffer: Buffer) -> MatrixMut<'_> {
        let (memory, part, stride) = self.locate(buffer, &self.rows);
        // SAFETY: an op has one output, which lies apart from its operands. No other block of
        // this stage touches these rows of a buffer that the stage writes.
        let values = unsafe { memory.write(part) };
        MatrixMut { values, height: self.rows.len(), columns: buffer.columns, stride }
    }

    #[inline(always)]
    fn locate(&self, buffer: Buffer, rows: &Range<usize>) -> (Shared<'_>, Range<usize>, usize) {
        let stride = self.tile.program.schedule.layout.stride(buffer);
        let (memory, start) = match self.tile.program.schedule.home(buffer) {
            Home::Arena(offset) => (self.tile.arena, offset + rows.start * stride),
            Home::Scratch(offset) => (self.scratch, offset),
        };
        (memory, start..start + rows.len() * stride, stride)
    }
}
