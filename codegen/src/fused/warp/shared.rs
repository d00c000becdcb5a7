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
    /// In floats.
    pub size: usize,
    /// Dense copies of the sparse matrices.
    pub supports: Supports,
}

impl<'a> Shared<'a> {
    pub fn new(packing: &'a Packing, warps: usize) -> Self {
        let (declarations, regions, size, supports) = Default::default();
        Self { packing, warps, declarations, regions, size, supports }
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

    /// Makes room for the warps' gradients, over everything else. Gives the scratch space after it.
    pub fn gradients(&mut self) -> usize {
        let (warps, values) = (self.warps, self.packing.trainable());
        self.regions.push(Region::new(
            "gradients",
            format!("{warps} × {values}"),
            0..warps * values,
        ));
        self.size = self.size.max(warps * values);
        let threads = warps * WARP;
        self.reserve("scratch", format!("{threads} × {QUAD}"), QUAD * threads).expect("it is new")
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
        let start = self.regions.iter().all(|region| region.name != name).then_some(self.size)?;
        self.size += floats;
        self.regions.push(Region::new(name, shape, start..self.size));
        Some(start)
    }
}

/// The room that a matrix takes in half precision.
fn floats((rows, columns): (usize, usize)) -> usize {
    rows.next_multiple_of(SQUARE) * columns.next_multiple_of(SQUARE) / 2
}
