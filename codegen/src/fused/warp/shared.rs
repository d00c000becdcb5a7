//! What a warp kernel keeps in shared memory, and how it gets there.

use monograph_plan::Packing;
use monograph_plan::graph::Csr;
use monograph_plan::ops::{Buffer, Weight};

use crate::fused::Region;
use crate::supports::Supports;
use crate::{QUAD, WARP, shared_stride};

/// The side of the squares into which `cuda/warp/fragments.cuh` cuts a matrix.
pub(super) const SQUARE: usize = 16;

pub(super) struct Shared<'a> {
    packing: &'a Packing,
    warps: usize,
    pub declarations: Vec<String>,
    pub regions: Vec<Region>,
    /// The floats that are reserved so far.
    end: usize,
    /// Dense copies of the sparse matrices.
    pub supports: Supports,
}

impl<'a> Shared<'a> {
    pub fn new(packing: &'a Packing, warps: usize) -> Self {
        let (declarations, regions, end, supports) = Default::default();
        Self { packing, warps, declarations, regions, end, supports }
    }

    /// The name of W, or of Wᵀ.
    pub fn weight(&mut self, weight: Weight, transposed: bool) -> String {
        let Weight { id, inputs, outputs, .. } = weight;
        let (name, shape) = match transposed {
            true => (format!("w{id}t"), (outputs, inputs)),
            false => (format!("w{id}"), (inputs, outputs)),
        };
        let (offset, stride) = (self.packing.offset(weight), self.packing.stride(outputs));
        self.fragments(&name, shape, "", |_| {
            format!("arguments.weights + {offset}, {stride}, {transposed}")
        });
        name
    }

    pub fn bias(&mut self, bias: Weight) -> String {
        let (name, channels, from) =
            (format!("w{}", bias.id), bias.outputs, self.packing.offset(bias));
        if let Some(offset) =
            self.reserve(&name, format!("{channels}"), channels.next_multiple_of(SQUARE))
        {
            self.declarations.extend([
                format!("float* const {name} = shared + {offset};"),
                format!("threadblock_copy_bias(threads, arguments.weights + {from}, {channels}, {name});"),
            ]);
        }
        name
    }

    /// The name of a matrix divided by its largest entry, and that entry. Half precision then holds
    /// a lattice's matrix exactly.
    pub fn support(&mut self, id: usize, matrix: &Csr) -> (String, f32) {
        let (name, shape @ (rows, columns)) = (format!("s{id}"), (matrix.rows(), matrix.columns()));
        let scale = matrix
            .values()
            .iter()
            .fold(f64::from(f32::MIN_POSITIVE), |most, it| it.abs().max(most));
        let (mut dense, mut pattern) = (vec![0.0; rows * columns], 0u64);
        for (row, column, value) in matrix.entries() {
            let (row, column) = (row as usize, column as usize);
            dense[row * columns + column] = (value / scale) as f32;
            pattern |= 1 << (row / SQUARE * columns.div_ceil(SQUARE) + column / SQUARE);
        }
        self.fragments(&name, shape, &format!(", {pattern:#x}"), |supports| {
            let word = supports.append(dense.into_iter().map(f32::to_bits));
            format!("arguments.support<float>({word}), {columns}, false")
        });
        (name, scale as f32)
    }

    /// The name of a place where each warp can save a buffer, with a row for each channel.
    pub fn saved(&mut self, Buffer { id, rows, columns }: Buffer) -> String {
        let name = format!("saved{id}");
        let place = self.for_each_warp(&name, (columns, rows), floats((columns, rows)));
        self.declarations
            .push(format!("const SharedFragments<{columns}, {rows}> {name}({place});"));
        name
    }

    /// Declares each warp's `prediction`, which is in float32.
    pub fn prediction(&mut self, Buffer { rows, columns, .. }: Buffer) {
        let stride = shared_stride(columns);
        let place = self.for_each_warp("prediction", (rows, columns), rows * stride);
        self.declarations
            .push(format!("const Matrix prediction = {{{place}, {rows}, {columns}, {stride}}};"));
    }

    /// Declares the sums of a thin gradient.
    pub fn thin_gradient(&mut self, name: &str, weight: Weight) {
        let (shape, floats) = self.sums_of(weight);
        let offset = self.reserve(name, shape, floats).expect("a weight has one gradient");
        self.declarations.extend([
            format!("const ThinGradient {name} = {{{}}};", sums_at(offset, weight)),
            format!("{name}.threadblock_clear(threads);"),
        ]);
    }

    /// Where the warps' sums of a gradient meet at the end, over whatever was there.
    pub fn meeting_place(&mut self, name: &str, weight: Weight) -> String {
        let (shape, floats) = self.sums_of(weight);
        self.regions.push(Region::new(name, shape, 0..floats));
        sums_at(0, weight)
    }

    /// The offset of a quad for each thread.
    pub fn scratch(&mut self) -> usize {
        let threads = self.warps * WARP;
        self.reserve("scratch", format!("{threads} × {QUAD}"), QUAD * threads).expect("it is new")
    }

    /// In floats.
    pub fn size(&self) -> usize {
        self.regions.iter().map(|region| region.bytes.end / size_of::<f32>()).fold(0, usize::max)
    }

    fn sums_of(&self, Weight { inputs, outputs, .. }: Weight) -> (String, usize) {
        (
            format!("{} × {inputs} × {outputs}", self.warps),
            self.warps * inputs * shared_stride(outputs),
        )
    }

    fn fragments(
        &mut self,
        name: &str,
        shape @ (rows, columns): (usize, usize),
        pattern: &str,
        entries: impl FnOnce(&mut Supports) -> String,
    ) {
        if let Some(offset) = self.reserve(name, format!("{rows} × {columns}"), floats(shape)) {
            self.declarations.extend([
                format!(
                    "const SharedFragments<{rows}, {columns}{pattern}> {name}(shared + {offset});"
                ),
                format!(
                    "{name}.threadblock_fill(threads, entries({}));",
                    entries(&mut self.supports)
                ),
            ]);
        }
    }

    fn for_each_warp(
        &mut self,
        name: &str,
        (rows, columns): (usize, usize),
        floats: usize,
    ) -> String {
        let shape = format!("{} × {rows} × {columns}", self.warps);
        let offset = self.reserve(name, shape, self.warps * floats).expect("it is new");
        format!("shared + {offset} + warp * {floats}")
    }

    /// Gives where a region starts, unless there already is one of its name.
    fn reserve(&mut self, name: &str, shape: String, floats: usize) -> Option<usize> {
        let start = self.regions.iter().all(|region| region.name != name).then_some(self.end)?;
        self.end += floats;
        self.regions.push(Region::new(name, shape, start..self.end));
        Some(start)
    }
}

fn sums_at(offset: usize, Weight { inputs, outputs, .. }: Weight) -> String {
    format!("{{shared + {offset}, {inputs}, {outputs}, {}}}", shared_stride(outputs))
}

/// The room that a matrix takes in half precision.
fn floats((rows, columns): (usize, usize)) -> usize {
    rows.next_multiple_of(SQUARE) * columns.next_multiple_of(SQUARE) / 2
}
