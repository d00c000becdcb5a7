//! The frame that both kinds of fused kernel share: a loop over the batch, and the loss.

use monograph_plan::ops::{Buffer, Loss};

use crate::{Entry, Precision, QUAD};

/// The statements of a kernel, by where they go.
#[derive(Default)]
pub(super) struct Statements {
    pub before: Vec<String>,
    pub each_tile: Vec<String>,
    pub after: Vec<String>,
}

impl Statements {
    /// Starts a kernel whose blocks take `samples` at a time.
    pub fn new(samples: usize, threads: usize) -> Self {
        let before = vec![
            format!("constexpr int SAMPLES = {samples};"),
            format!("const Threads threads = block_threads({threads});"),
            "float* const shared = shared_memory();".to_owned(),
        ];
        Self { before, ..Self::default() }
    }

    /// Declares the block's scratch space, and its partial gradient of `values`.
    pub fn declare_partial(&mut self, scratch: usize, values: usize) {
        let size = values + QUAD;
        self.before.push(format!("float* const scratch = shared + {scratch};"));
        self.before
            .push(format!("float* const partial = arguments.partials + blockIdx.x * {size};"));
    }

    pub fn heading(&mut self, text: &str) {
        self.before.extend([String::new(), format!("// {text}")]);
    }

    /// `team` gives the threads and their number of samples, and `values` those of the gradient.
    pub fn loss(&mut self, loss: Loss, team: &str, prediction: &str, values: usize) {
        self.heading("Sums over the batch.");
        self.before.push(format!("Loss<{loss:?}> loss(arguments.batch);"));
        let rows = format!("{team}, batch, {prediction}");
        self.each_tile.insert(0, format!("const Target target = Target::early({rows});"));
        self.each_tile.push(format!("loss.add({rows}, target);"));
        let arguments = format!("threads, arguments.batch, partial + {values}, scratch");
        self.after.push(format!("loss.threadblock_write({arguments});"));
    }

    pub fn prefetch(&mut self, team: &str, array: &str, shape: Buffer) {
        let arguments = format!("{team}, next, next.{array}, {}", shape.elements());
        self.each_tile.push(format!("prefetch_samples({arguments});"));
    }

    /// Ends a training step whose gradient of `values` is written.
    pub fn check_overflow(&mut self, precision: Precision, values: usize) {
        if precision == Precision::Float16 {
            let arguments = format!("threads, arguments.batch, partial, {values}");
            self.after.push(format!("threadblock_report_overflow({arguments});"));
        }
    }

    /// The source. `start` is the first sample that a thread works on.
    pub fn kernel(&self, header: &str, entry: &Entry, blocks: usize, start: &str) -> String {
        let indented = |lines: &[String], depth: usize| -> String {
            let line = |line: &String| format!("{}{line}", "    ".repeat(depth));
            lines.iter().map(|text| line(text).trim_end().to_owned() + "\n").collect()
        };
        format!(
            "#include \"{header}\"\n\n{} {{\n{}\n    \
             const int start = {start}, spacing = gridDim.x * SAMPLES;\n    \
             for (int first = start; first < arguments.batch.size; first += spacing) {{\n        \
             const Batch batch = arguments.batch.from(first), next = batch.from(first + spacing);\n\
             {}    }}\n{}}}\n",
            entry.declaration(blocks, "FusedArguments arguments"),
            indented(&self.before, 1),
            indented(&self.each_tile, 2),
            indented(&self.after, 1),
        )
    }
}
