//! Maps a plan onto launches, with its activations in global memory.
//!
//! A large sample is bound by memory traffic. So `grouping` gives a layer's ops one launch, and
//! `folds` spares the first and the last activation their trips through memory. A large stage then
//! gets a copy of its [`library`](crate::library) kernel, in which every shape is a literal.

mod arguments;
mod folds;
mod grouping;
mod stage;

pub use arguments::{Memory, packed_size};
use monograph_plan::ops::Buffer;
use monograph_plan::placement::Placement;
use monograph_plan::{Packing, Plan};
pub use stage::{Backward, NarrowLayer, Operand, Product, Readout, Stage, View, Work};

use crate::arguments::Constants;
use crate::fused::Pass;
use crate::supports::Supports;
use crate::{Entry, Precision, QUAD};

const INCLUDES: &str = "#include \"staged/backward.cuh\"
#include \"staged/product.cuh\"
#include \"tiles/fma.cuh\"
#include \"tiles/tensor.cuh\"
";

/// A pass of a plan as a list of launches.
#[derive(Clone, Debug)]
pub struct Staged {
    /// The launches.
    pub stages: Vec<Stage>,
    /// The specialised kernel of each stage that has one.
    pub entries: Vec<Option<Entry>>,
    /// Their CUDA source, if there are any. It does not depend on the number of samples.
    pub source: Option<String>,
    /// The plan's sparse matrices, as the kernels read them.
    pub supports: Supports,
}

impl Staged {
    /// Unless it may `specialise`, the library's kernels do all the work.
    pub fn new(plan: &Plan, pass: Pass, precision: Precision, specialise: bool) -> Self {
        let supports = Supports::wide(plan.supports());
        let mut stages = grouping::stages(pass.ops(plan), precision);
        if specialise {
            stages = folds::fold(stages, &supports.layouts);
        }
        let mut staged = Self { entries: vec![None; stages.len()], stages, source: None, supports };
        if specialise {
            staged.specialise(&Packing::new(plan, QUAD));
        }
        staged
    }

    /// Places the buffers, given the room for so many values of each sample.
    pub fn place(&self, room: impl Fn(usize) -> usize) -> Placement {
        let is_mask = |buffer: Buffer| {
            self.stages.iter().any(|stage| match stage.work {
                Work::Product(product) => product.output == buffer && product.readout.is_some(),
                _ => false,
            })
        };
        Placement::of_buffers(self.stages.iter().map(Stage::footprint), |buffer| {
            let quads = buffer.rows * buffer.columns.div_ceil(QUAD);
            // A mask has a byte for each quad.
            room(if is_mask(buffer) { quads.div_ceil(size_of::<f32>()) } else { QUAD * quads })
        })
    }

    /// The values that each sample needs for the sums of hubs' segments.
    pub fn segment_values(&self) -> usize {
        let values = |(support, input): (usize, Buffer)| {
            self.supports.layouts[support].segment_rows() * input.columns.next_multiple_of(QUAD)
        };
        self.stages.iter().filter_map(Stage::propagation).map(values).max().unwrap_or(0)
    }

    fn specialise(&mut self, packing: &Packing) {
        let (supports, buffers) = (&self.supports.layouts[..], &|_| 0);
        let (samples, weights, words, segments, scratch) = Default::default();
        let nowhere =
            Memory { samples, buffers, weights, packing, words, supports, segments, scratch };
        let is_fixed = |path: &str| !path.ends_with(".samples");
        let mut known = Vec::new();
        for (stage, entry) in self.stages.iter().zip(&mut self.entries) {
            let pinned = match &stage.work {
                Work::Product(it) if stage.is_large() => {
                    nowhere.product(stage, it).pinned(is_fixed)
                }
                Work::Backward(it) if stage.is_large() => {
                    nowhere.backward(stage, it).pinned(is_fixed)
                }
                _ => continue,
            };
            let unroll = stage.propagation().map_or(1, |(support, _)| supports[support].unroll());
            let (kernel, general) = (stage.kernel(), stage.kernel().entry());
            let index = known.iter().position(|(it, pins)| (*it, pins) == (kernel, &pinned));
            let name = format!("{}_{}", general.name, index.unwrap_or(known.len()));
            if index.is_none() {
                let source = self.source.get_or_insert_with(|| INCLUDES.to_owned());
                *source += &kernel.definition(&name, unroll, &pinned);
                known.push((kernel, pinned));
            }
            *entry = Some(Entry { name, ..general });
        }
    }
}

#[cfg(test)]
mod tests {
    use monograph_plan::ops::Loss;

    use super::*;

    fn staged(model: &str, graph: &str, specialise: bool) -> (String, usize) {
        let plan =
            Plan::new(&model.parse().unwrap(), &graph.parse().unwrap(), 1, Loss::SquaredError);
        let staged = Staged::new(&plan.unwrap(), Pass::Training, Precision::Float32, specialise);
        let names: Vec<_> = staged.stages.iter().map(|stage| stage.kernel().entry().name).collect();
        (names.join(" ").replace("_float32", ""), staged.place(|values| values).size())
    }

    #[test]
    fn a_graph_layer_is_one_launch_in_each_direction() {
        let expected = "sample product_4x32 product_32x32 product_32x32 squared_error \
                        backward_32x32 backward_32x32 backward_4x32";
        // Of the sparse products, only the first layer's is stored, which is one quad wide.
        let size = 9 * (3 * 32 + 4);
        assert_eq!(staged("gcn:32,resgcn:32,gcn:32", "torus:9", true), (expected.to_owned(), size));
    }

    #[test]
    fn three_layers_on_a_large_graph_store_one_activation() {
        for layer in ["gcn", "resgcn"] {
            let model = format!("{layer}:32,{layer}:32,{layer}:32,mean,dense:1");
            let (names, size) = staged(&model, "torus:32x32", true);
            let expected = "sample propagate product_32x32 product_32x32 sum_rows product_32x4 \
                            squared_error backward_32x4 backward_32x32 backward_32x32";
            assert_eq!(names, expected);
            assert!(
                size < 1024 * 32 * 3 / 2 && staged(&model, "torus:32x32", false).1 > 1024 * 32 * 3
            );
        }
    }
}
