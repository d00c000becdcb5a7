//! Writes a fused kernel: declarations, then a call into `cuda/` for each op.

use monograph_plan::ops::{Activation, Buffer, Finish, Op, Source, Weight, Window};
use monograph_plan::{Packing, dropout};

use super::layout::Layout;
use super::tiles::{Accumulator, Chooser};
use crate::supports::{self, Rows, Supports, Values};
use crate::{Entry, Precision, QUAD, blocks, shared_stride};

/// The statements of a kernel, by where they go.
struct Emitter<'a> {
    layout: &'a Layout,
    tiles: &'a Chooser,
    packing: &'a Packing,
    before: Vec<String>,
    each_tile: Vec<String>,
    after: Vec<String>,
}

pub(super) fn kernel(
    entry: &Entry,
    ops: &[Op],
    layout: &Layout,
    tiles: &Chooser,
    packing: &Packing,
    supports: &Supports,
) -> String {
    let (before, each_tile, after) = Default::default();
    let mut emitter = Emitter { layout, tiles, packing, before, each_tile, after };
    emitter.declarations(ops, supports);
    // The ops since the last barrier. The first barrier waits for the weights or the last tile.
    let mut running: Vec<&Op> = Vec::new();
    for (op, accumulator) in ops.iter().zip(tiles.accumulators(ops)) {
        if running.is_empty() || running.iter().any(|earlier| layout.conflict(earlier, op)) {
            emitter.each_tile.push("__syncthreads();".to_owned());
            running.clear();
        }
        running.push(op);
        emitter.op(op, accumulator);
    }

    if tiles.precision == Precision::Float16 && !emitter.after.is_empty() {
        let arguments = format!("threads, arguments.batch, partial, {}", packing.trainable());
        emitter.after.push(format!("threadblock_report_overflow({arguments});"));
    }

    let indented = |lines: &[String], depth: usize| -> String {
        let line = |line: &String| format!("{}{line}", "    ".repeat(depth));
        lines.iter().map(|text| line(text).trim_end().to_owned() + "\n").collect()
    };
    format!(
        "#include \"fused.cuh\"\n\n{} {{\n{}\n    \
         const int start = blockIdx.x * SAMPLES, spacing = gridDim.x * SAMPLES;\n    \
         for (int first = start; first < arguments.batch.size; first += spacing) {{\n        \
         const Batch batch = arguments.batch.from(first), next = batch.from(first + spacing);\n\
         {}    }}\n{}}}\n",
        entry.declaration(layout.blocks, "FusedArguments arguments"),
        indented(&emitter.before, 1),
        indented(&emitter.each_tile, 2),
        indented(&emitter.after, 1),
    )
}

impl Emitter<'_> {
    fn declarations(&mut self, ops: &[Op], supports: &Supports) {
        let Layout { samples, threads, .. } = self.layout;
        let lines = &mut self.before;
        lines.push(format!("constexpr int SAMPLES = {samples};"));
        lines.push(format!("const Threads threads = block_threads({threads});"));
        lines.push("float* const shared = shared_memory();".to_owned());
        if !self.layout.scratch.is_empty() {
            let (scratch, size) = (self.layout.scratch.start, self.packing.trainable() + QUAD);
            lines.push(format!("float* const scratch = shared + {scratch};"));
            lines.push(format!("float* const partial = arguments.partials + blockIdx.x * {size};"));
        }

        lines.extend(["", "// Activations: address, rows, columns, stride."].map(String::from));
        for &buffer in &self.layout.buffers {
            let Buffer { id, rows, columns } = buffer;
            let (offset, stride) = (self.layout.span(buffer).start, shared_stride(columns));
            let fields = format!("shared + {offset}, {rows}, {columns}, {stride}");
            lines.push(format!("const Matrix a{id} = {{{fields}}};"));
        }
        for (id, layout) in supports.layouts.iter().enumerate() {
            if ops.iter().any(|op| support_of(op) == Some(id)) {
                lines.push(sparse(id, layout));
            }
        }

        lines.extend(["", "// Weights: address, inputs, outputs, is skewed."].map(String::from));
        for &(weight, place) in &self.layout.weights {
            let Weight { id, taps, inputs, outputs, .. } = weight;
            let packed = format!("arguments.weights + {}", self.packing.offset(weight));
            let address = place.map_or(packed.clone(), |offset| format!("shared + {offset}"));
            let fields = format!("{address}, {inputs}, {outputs}, {}", place.is_some());
            lines.push(format!("const Weights w{id} = {{{fields}}};"));
            if place.is_some() {
                lines.push(format!("threadblock_copy(threads, {packed}, {taps}, w{id});"));
            }
        }
    }

    fn op(&mut self, op: &Op, accumulator: Option<Accumulator>) {
        let Buffer { id, rows, columns } = op.subject();
        let rows = self.layout.samples * rows;
        let accumulator = || accumulator.expect("every gradient has an accumulator");
        match *op {
            Op::Map { source, finish, output } => self.map_source(source, finish, output),
            Op::Flatten { input, output } => {
                let source = format!("Reshape{{a{}, {columns}}}", input.id);
                self.map(self.tiles.group(None, output), &source, &format!("{{a{id}}}"));
            }
            Op::Dropout { buffer, probability, stream } => {
                let (threshold, scale) =
                    (dropout::threshold(probability), dropout::scale(probability));
                let source = format!("Dropout{{batch, a{id}, {stream}, {threshold}u, {scale:?}f}}");
                self.map(self.tiles.group(None, buffer), &source, &format!("{{a{id}}}"));
            }
            Op::Loss { loss, prediction } => {
                self.before
                    .extend([String::new(), format!("Loss<{loss:?}> loss(arguments.batch);")]);
                let rows = format!("threads, SAMPLES, batch, a{id}");
                self.each_tile.insert(0, format!("const Target target = Target::early({rows});"));
                self.each_tile.push(format!("loss.add({rows}, target);"));
                self.prefetch("targets", prediction);
                let partial = format!("partial + {}", self.packing.trainable());
                let arguments = format!("threads, arguments.batch, {partial}, scratch");
                self.after.push(format!("loss.threadblock_write({arguments});"));
            }
            Op::WeightGradient { input, weight, window, .. } => {
                let runs = self.tiles.runs(weight);
                let rows = rows / runs;
                let shape = format!("{rows}, {}, {columns}, {}", weight.inputs, literal(window));
                let add = format!("add<{runs}>({rows}, a{}, a{id})", input.id);
                self.gradient(&accumulator(), weight, &shape, &add);
            }
            Op::BiasGradient { bias, .. } => {
                let (shape, add) = (format!("{rows}, {columns}"), format!("add({rows}, a{id})"));
                self.gradient(&accumulator(), bias, &shape, &add);
            }
            Op::Emit { .. } => {
                self.each_tile.push(format!("emit(threads, SAMPLES, batch, a{id});"))
            }
        }
    }

    fn map_source(&mut self, source: Source, finish: Finish, buffer: Buffer) {
        let (Buffer { rows, columns, .. }, output) = (buffer, output(finish, buffer));
        let text = match source {
            Source::Product { input, weight, window, transposed } => {
                let mut tile = self.tiles.product(input.columns, buffer);
                if input.columns <= QUAD && (2..=9).contains(&weight.taps) {
                    tile += &format!(", {}", weight.taps);
                }
                let adjoint = if transposed { ".transposed()" } else { "" };
                let operands =
                    format!("a{}, w{}{adjoint}, {}", input.id, weight.id, literal(window));
                let arguments = format!("threads, SAMPLES, {operands}, {output}");
                return self.each_tile.push(format!("threadblock_product<{tile}>({arguments});"));
            }
            Source::Sample => format!("Sample{{batch, {rows}, {columns}}}"),
            Source::SamplePart { offset } => {
                format!("SamplePart{{batch, {}, {offset}, {columns}}}", self.layout.sample_values)
            }
            Source::Fill(value) => {
                format!("Fill{{float({}), {columns}}}", blocks::literal(value.into()))
            }
            Source::Apply { function, left, right } => {
                format!("Apply{{Function::{function:?}, a{}, a{}}}", left.id, right.id)
            }
            Source::Extreme { function, support, input } => {
                format!("Extreme{{Function::{function:?}, s{support}, a{}}}", input.id)
            }
            Source::Propagate { support, input } => {
                format!("Propagate{{s{support}, a{}}}", input.id)
            }
            Source::SumRows { input, group, scale } => {
                format!("SumRows{{a{}, {group}, {scale:?}f}}", input.id)
            }
            Source::RepeatRow { input, scale } => format!("RepeatRow{{a{}, {scale:?}f}}", input.id),
            Source::Unflatten { input } => format!("Reshape{{a{}, {columns}}}", input.id),
        };
        self.map(self.tiles.group(Some(source), buffer), &text, &output);
        if source == Source::Sample {
            self.prefetch("inputs", buffer);
        }
    }

    fn map(&mut self, (rows, samples): (usize, usize), source: &str, output: &str) {
        let arguments = format!("threads, SAMPLES, {source}, {output}");
        self.each_tile.push(format!("map<{rows}, {samples}>({arguments});"));
    }

    fn prefetch(&mut self, array: &str, shape: Buffer) {
        let arguments = format!("threads, SAMPLES, next, next.{array}, {}", shape.elements());
        self.each_tile.push(format!("prefetch_samples({arguments});"));
    }

    fn gradient(&mut self, sum: &Accumulator, weight: Weight, shape: &str, add: &str) {
        let Accumulator { instance, rounds, .. } = sum;
        let (name, offset) = (format!("dw{}", weight.id), self.packing.offset(weight));
        let declare =
            |name: &str, round: &str| format!("{instance} {name}(threads, {shape}{round});");
        let add = |name: &str| format!("{name}.{add};");
        let write = |name: &str| format!("{name}.threadblock_write(partial + {offset}, scratch);");
        if !sum.is_resident {
            let resume = format!("if (first != start) {name}.resume(partial + {offset});");
            let body = [declare(&name, ", round"), resume, add(&name), write(&name)];
            self.each_tile.push(format!("for (int round = 0; round < {rounds}; ++round) {{"));
            self.each_tile.extend(body.map(|line| format!("    {line}")));
            return self.each_tile.push("}".to_owned());
        }
        for round in 0..*rounds {
            let (name, round) = match rounds {
                1 => (name.clone(), String::new()),
                _ => (format!("{name}_{round}"), format!(", {round}")),
            };
            self.before.push(declare(&name, &round));
            self.each_tile.push(add(&name));
            self.after.push(write(&name));
        }
    }
}

fn support_of(op: &Op) -> Option<usize> {
    let Op::Map { source, .. } = *op else { return None };
    match source {
        Source::Propagate { support, .. } | Source::Extreme { support, .. } => Some(support),
        _ => None,
    }
}

fn sparse(id: usize, layout: &supports::Layout) -> String {
    let index = match layout.index_bytes {
        1 => "unsigned char",
        2 => "unsigned short",
        _ => "unsigned",
    };
    let array = |item: &str, word: usize| format!("arguments.support<{item}>({word})");
    let rows = match layout.rows {
        Rows::Degree(degree) => format!("{degree}, nullptr"),
        Rows::Offsets(word) => format!("IRREGULAR, {}", array("unsigned", word)),
    };
    let values = match layout.values {
        Values::Uniform(value) => format!("false, nullptr, {value:?}f"),
        Values::Stored(word) => format!("true, {}", array("float", word)),
    };
    let unroll = if let Rows::Degree(degree @ 1..=9) = layout.rows { degree } else { 2 };
    let fields = format!("{}, {rows}, {values}", array(index, layout.indices));
    format!("const Sparse<{index}, {unroll}> s{id} = {{{fields}}};")
}

fn literal(window: Option<Window>) -> String {
    window.map_or("{}".to_owned(), |Window { height, width, size }| {
        format!("{{{height}, {width}, {size}}}")
    })
}

fn output(finish: Finish, buffer: Buffer) -> String {
    let activation = match finish.activation {
        Activation::Identity => None,
        Activation::Relu => Some("RELU"),
        Activation::ReluBackward => Some("RELU_BACKWARD"),
    };
    let steps = [finish.bias.map(|_| "BIAS"), finish.addend.map(|_| "ADDEND"), activation];
    let steps = steps.into_iter().flatten().collect::<Vec<_>>().join(" | ");
    let bias = finish.bias.map(|bias| format!("w{}.data", bias.id));
    let fields = [
        Some(format!("a{}", buffer.id)),
        Some(steps).filter(|steps| !steps.is_empty()),
        bias.or(finish.addend.map(|_| "nullptr".to_owned())),
        finish.addend.map(|addend| format!("a{}.data, {:?}f", addend.buffer.id, addend.scale)),
    ];
    format!("{{{}}}", fields.into_iter().flatten().collect::<Vec<_>>().join(", "))
}
