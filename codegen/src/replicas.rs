//! Fits the kernels of `cuda/replicas/` to a local network: their constants, their block, and the
//! calls that make up a perceptron.
//!
//! The source does not know the cell's sides, so most cells of one model share their kernels.

use monograph_plan::Nonlinearity;

use crate::library::THREADS;
use crate::{Entry, QUAD, Target, WARP};

/// The threads that a multiprocessor has 128 registers each for, which a sum of squares needs.
const RESIDENT_THREADS: usize = 512;
/// A block has one warp to screen moves and one to judge them, at the least.
const FEWEST_THREADS: usize = 2 * WARP;

/// What the kernels know of a network and its sublattices. `cuda/replicas/tables.cuh` says more.
#[derive(Clone, Debug)]
pub struct Shape {
    /// The quads of a site's sums.
    pub quads: usize,
    /// The most sites of a run.
    pub run: usize,
    /// The most runs of a flip.
    pub runs: usize,
    /// The sites of a cell.
    pub basis: usize,
    /// Every occupant is below this.
    pub species: usize,
    /// How many sublattices there are.
    pub sublattices: usize,
    /// After so many sites, they repeat.
    pub pattern: usize,
    /// The head, unless it is a sum of squares.
    pub perceptron: Option<Perceptron>,
}

/// The layers of each of some members. Their weights lie in the order of `perceptron.cuh`.
#[derive(Clone, Debug)]
pub struct Perceptron {
    /// What follows the first layer.
    pub nonlinearity: Nonlinearity,
    /// The hidden layers after it.
    pub layers: Vec<Layer>,
}

/// A hidden layer of every member.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    /// How many members there are.
    pub members: usize,
    /// The lanes from one member's first input to the next one's.
    pub stride: usize,
    /// A member's inputs.
    pub inputs: usize,
    /// Its outputs, which are whole quads.
    pub outputs: usize,
    /// What follows it.
    pub nonlinearity: Nonlinearity,
}

/// The kernels of a [`Shape`].
#[derive(Clone, Debug)]
pub struct ReplicaKernels {
    /// Their CUDA source, which includes [`HEADERS`](crate::HEADERS).
    pub source: String,
    /// Makes one pass of moves.
    pub sweep: Entry,
    /// Adds up the energies.
    pub energy: Entry,
}

/// The shared memory that a block needs beside its tile, for so many components. `chain.cuh` checks
/// that its `Board` fits. The tile then starts at bank 0.
pub fn board_bytes(components: usize) -> usize {
    const FOR_MOVES: usize = 1300;
    (FOR_MOVES + (components + 1) * size_of::<u32>()).next_multiple_of(128)
}

impl ReplicaKernels {
    /// A tile takes `on_chip` bytes of shared memory, or with `None` lies in global memory.
    pub fn new(shape: &Shape, on_chip: Option<usize>, target: Target) -> Self {
        let &Shape { quads, run, runs, basis, species, sublattices, pattern, .. } = shape;
        let board = board_bytes(sublattices * species);
        let shared_bytes = board + on_chip.unwrap_or(0);
        // Where several tiles fit a multiprocessor, smaller blocks fill each other's waits.
        let fit = |blocks: &usize| shared_bytes <= target.shared_bytes_per_block(*blocks);
        let blocks = on_chip.and_then(|_| (1..=4).rev().find(fit)).unwrap_or(1);
        // A perceptron's thread holds whole layers, and gets twice the registers.
        let resident = RESIDENT_THREADS / if shape.perceptron.is_some() { 2 } else { 1 };
        let most = resident / blocks / WARP * WARP;
        let threads = (runs * quads).next_multiple_of(WARP).clamp(FEWEST_THREADS, most);

        let numbers = [
            ("THREADS", threads),
            ("BOARD_BYTES", board),
            ("QUADS", quads),
            ("RUN", run),
            ("BASIS", basis),
            ("SPECIES", species),
            ("SUBLATTICES", sublattices),
            ("PATTERN", pattern),
        ];
        let flags = [("ON_CHIP", on_chip.is_some()), ("ONE_ROUND", runs * quads <= threads)];
        let mut source = String::new();
        source.extend(numbers.map(|(name, value)| format!("constexpr int {name} = {value};\n")));
        source.extend(flags.map(|(name, value)| format!("constexpr bool {name} = {value};\n")));
        let head = if shape.perceptron.is_some() { "perceptron" } else { "squares" };
        source.extend(
            ["energy", head, "sweep"].map(|it| format!("#include \"replicas/{it}.cuh\"\n")),
        );
        source += &match &shape.perceptron {
            Some(perceptron) => perceptron.source(quads),
            None => "\nusing Head = Squares;\n".to_owned(),
        };

        let sweep = Entry { name: format!("sweep_{head}"), threads, shared_bytes };
        let shared_bytes = THREADS * size_of::<f64>();
        let energy = Entry { name: format!("energy_{head}"), threads: THREADS, shared_bytes };
        for declaration in [
            sweep.declaration(resident / threads, "SweepKernel kernel"),
            energy.declaration(1, "EnergyKernel kernel"),
        ] {
            source += &format!("\n{declaration} {{ kernel.run<Head>(); }}\n");
        }
        Self { source, sweep, energy }
    }
}

impl Perceptron {
    /// Defines `Head` and `piece_energy`.
    fn source(&self, quads: usize) -> String {
        let (pieces, stride, mut width) = self
            .layers
            .first()
            .map_or((quads, QUAD, QUAD), |it| (it.members, it.stride, it.inputs));
        // Each piece has so many of the next weights.
        let mut taken = quads * QUAD;
        let mut take = |each: usize| {
            taken += pieces * each;
            format!("weights + {} + piece * {each}", taken - pieces * each)
        };
        let mut body = format!(
            "    float a0[{width}];\n    \
             first_layer(sums + piece * {stride}, weights + piece * {stride}, a0, {});\n",
            activation(self.nonlinearity)
        );
        for (from, &Layer { inputs, outputs, nonlinearity, .. }) in self.layers.iter().enumerate() {
            let (weights, bias, to) = (take(inputs * outputs), take(outputs), from + 1);
            body += &format!(
                "    float a{to}[{outputs}];\n    \
                 hidden_layer<{inputs}>(a{from}, {weights}, {bias}, a{to}, {});\n",
                activation(nonlinearity)
            );
            width = outputs;
        }
        format!(
            "\nusing Head = Perceptron<{pieces}>;\n\n\
             DEVICE float piece_energy(const int* sums, const float* weights, int piece) {{\n\
             {body}    return output_layer(a{}, {});\n}}\n",
            self.layers.len(),
            take(width)
        )
    }
}

fn activation(nonlinearity: Nonlinearity) -> String {
    let value = match nonlinearity {
        Nonlinearity::Identity => "x".to_owned(),
        Nonlinearity::Relu => "relu(x)".to_owned(),
        Nonlinearity::Smooth(function) => format!("value_and_slope(Smooth::{function:?}, x).x"),
    };
    format!("[](float x) {{ return {value}; }}")
}
