//! Graphs with a row that is too long for one thread.

use monograph::backend::cuda::codegen::segments::LONGEST_RUN;
use monograph::backend::cuda::{Cuda, Driver, Options, Path};
use monograph::backend::{Backend, BlockJob, Scalar};
use monograph::linalg::blocks;
use monograph::plan::block::{Block, Domain, Reduction, Sharing, Topology};
use monograph::plan::ops::Loss;
use monograph::{Csr, Graph, Plan};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::blocks::{assert_attribute, random, reduce, start};
use crate::case::{Case, TOLERANCE, assert_close, random_values};
use crate::emulator::{Emulator, Order, Traffic};

on_every_driver!(sparse_products, models, extremes);

/// A path through all nodes, and `hubs` that are joined to every node, every second one, and so on.
pub fn star(nodes: u32, hubs: &[u32], value: fn(u32) -> f64) -> Csr {
    let spokes =
        (1..).zip(hubs).flat_map(|(step, &hub)| (0..nodes).step_by(step).map(move |it| (hub, it)));
    let mut edges: Vec<_> = spokes
        .chain((1..nodes).map(|it| (it - 1, it)))
        .flat_map(|(a, b)| [(a, b), (b, a)])
        .collect();
    edges.sort();
    edges.dedup();
    let entries = edges.into_iter().filter(|(a, b)| a != b).map(|(a, b)| (a, b, value(a + b)));
    Csr::new(nodes as usize, nodes as usize, &Vec::from_iter(entries)).unwrap()
}

fn varied(sum: u32) -> f64 {
    1.0 + f64::from(sum % 7) / 8.0
}

fn check_product(backend: &dyn Backend, matrix: &Csr, channels: usize, samples: usize) {
    let size = matrix.rows() * channels;
    let input = random_values(samples * size, &mut Xoshiro256PlusPlus::seed_from_u64(0));
    let mut output = vec![f32::NAN; input.len()];
    backend.spmm(matrix, channels, &input, &mut output).unwrap();
    let expected = |index: usize| {
        let x = |node: u32| {
            f64::from(input[index / size * size + node as usize * channels + index % channels])
        };
        matrix.row(index % size / channels).map(|(node, value)| value * x(node)).sum()
    };
    assert_close(&output, &Vec::from_iter((0..input.len()).map(expected)), TOLERANCE, "S X");
}

/// On 5,000 nodes, the segments' sums are split once more.
fn sparse_products(cuda: &mut Cuda<impl Driver>) {
    for (nodes, channels, samples) in [(200, 4, 5), (300, 3, 9), (5000, 1, 2)] {
        for value in [|_| 0.3, varied] {
            check_product(cuda, &star(nodes, &[7, 0, nodes - 1], value), channels, samples);
        }
    }
}

fn models(cuda: &mut Cuda<impl Driver>) {
    let graph = Graph::new(star(230, &[7, 229], varied)).unwrap();
    let case = Case::new("gcn:16,sage:16,gcn:3,gcn:17,mean,dense:1", &graph, 1, 3);
    for path in [Path::Fused, Path::OpByOp, Path::Precompiled] {
        cuda.options.path = path;
        case.check(cuda);
    }
}

/// The perceptron is set to pass its input on, so the result is each vertex's greatest neighbour.
fn extremes(cuda: &mut Cuda<impl Driver>) {
    let block = Block::new(|block| {
        let v = block.mlp("f", &[block.features("v", Domain::Vertices, 1)], &[1]);
        block.update("y", v.sender().per_vertex(Reduction::Max));
    });
    let matrix = star(300, &[7, 299], varied);
    let plan =
        Plan::of_block(&block, &Topology::new(&matrix), &[], "y", Loss::SquaredError).unwrap();
    let input = random_values(600, &mut Xoshiro256PlusPlus::seed_from_u64(0));
    let greatest = |index: usize| {
        let neighbours =
            matrix.row(index % 300).map(|(node, _)| input[index / 300 * 300 + node as usize]);
        reduce(Reduction::Max, neighbours.map(f64::from))
    };
    for path in [Path::Fused, Path::OpByOp] {
        cuda.options.path = path;
        let mut output = [f32::NAN; 600];
        cuda.predictor(&plan, &[1.0, 0.0]).unwrap().predict(&input, &mut output).unwrap();
        assert_close(&output, &Vec::from_iter((0..600).map(greatest)), 0.0, "the maxima");
    }
}

/// The emulator counts all of a thread's loads, which are more than the entries that it walks.
#[test]
fn no_thread_walks_far_along_a_hub_of_100_000() {
    let cuda = Cuda::new(Emulator::new(Order::Forward), Options::default()).unwrap();
    let most_loads = |work: &dyn Fn()| {
        cuda.driver().traffic.replace(Some(Traffic::default()));
        work();
        cuda.driver().traffic.take().unwrap().most_loads
    };
    let matrix = star(100_001, &[0], varied);
    let product = most_loads(&|| check_product(&cuda, &matrix, 1, 1));
    let case =
        Case::draw("gcn:2,gcn:1,mean", &Graph::new(matrix).unwrap(), 1, 1, Loss::SquaredError, 0);
    let model = most_loads(&|| drop(case.predictions(&cuda)));
    println!("{product} loads in a sparse product, and {model} in a model");
    assert!(product.max(model) <= LONGEST_RUN);
}

#[test]
fn a_block_of_threads_shares_a_hub_of_100_000_in_a_fixed_block() {
    let cuda = Cuda::new(Emulator::new(Order::Forward), Options::default()).unwrap();
    let (matrix, block) = (star(100_001, &[0], varied), &blocks::spmv(Sharing::Shared));
    let job =
        BlockJob { block, topology: &Topology::new(&matrix), samples: 1, scalar: Scalar::F64 };
    let x = random(matrix.rows(), 0);
    let mut runner = start(&cuda, job, &[("a", matrix.values()), ("x", &x)]);
    cuda.driver().traffic.replace(Some(Traffic::default()));
    runner.run().unwrap();
    // An entry takes three loads: its index, its value and its neighbour.
    let entries = cuda.driver().traffic.take().unwrap().most_loads / 3;
    println!("{entries} entries in a fixed block");
    assert!(entries <= LONGEST_RUN);
    let row = |row| matrix.row(row).map(|(column, value)| value * x[column as usize]).sum();
    assert_attribute(&*runner, "y", &Vec::from_iter((0..x.len()).map(row)), Scalar::F64);
}
