//! Generated kernels, against the CPU back end and the float64 reference.

use monograph::backend::cuda::{Cuda, Driver, Path, Precision, Tuning};
use monograph::backend::{Backend, Optimizer};
use monograph::plan::model::PRESETS;
use monograph::plan::ops::Loss;
use monograph::{Graph, Plan};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::case::{Case, TOLERANCE, assert_close, irregular_graph, lattice, widened};
use crate::devices::cpus;

on_every_driver!(
    presets,
    random_models_from_0,
    random_models_from_10,
    random_models_from_20,
    random_models_from_30,
    random_models_from_40,
    gradients_that_outgrow_the_registers,
    wide_indices_and_long_sums,
    every_tuning_gives_the_same_result,
    tensor_cores,
    a_plan_that_does_not_fit_is_refused_or_runs_op_by_op,
);

/// Checks one gradient against float64, and then steps with a short last batch against the CPU.
fn check(case: &Case, cuda: &mut Cuda<impl Driver>) {
    cuda.options.path = Path::Fused;
    case.check(cuda);
    let (batch_size, optimizer) = (case.order.len() / 2 + 1, Optimizer::Sgd { momentum: 0.9 });
    let (losses, state) = case.train(cuda, batch_size, optimizer, 1e-4);
    let expected = case.train(&cpus().next().unwrap(), batch_size, optimizer, 1e-4);
    let what = case.model.to_string();
    assert_close(&losses, &widened(&expected.0), TOLERANCE, &what);
    assert_close(&state.parameters, &widened(&expected.1.parameters), TOLERANCE, &what);
}

/// TF32 keeps 11 bits, and may put a ReLU on the other side of its kink. A result as exact as
/// float32's would mean that the tensor cores were not used.
pub fn check_tf32(case: &Case, cuda: &dyn Backend) {
    let (cpu, what) = (cpus().next().unwrap(), case.model.to_string());
    assert_close(&case.predictions(cuda), &widened(&case.predictions(&cpu)), 3e-3, &what);
    let [found, expected] = [cuda, &cpu].map(|backend| case.loss_and_gradient(backend).1);
    let error = case.gradient_error(&found, &widened(&expected));
    assert!(TOLERANCE < error && error < 2e-2, "a gradient of {what} is off by {error}");
}

fn presets(cuda: &mut Cuda<impl Driver>) {
    for (name, _) in PRESETS {
        check(&Case::new(name, &lattice("torus:8x8"), 1, 9), cuda);
    }
}

/// A random model, a graph that suits it, its channels and its loss.
pub fn random_problem(rng: &mut Xoshiro256PlusPlus) -> (String, Graph, usize, Loss) {
    let sides = format!("{}x{}", rng.random_range(2..7), rng.random_range(2..7));
    let kind = *["torus", "torus", "grid", "honeycomb", "irregular"].choose(rng).unwrap();
    let graph: Graph = match kind {
        "irregular" => irregular_graph(rng.random_range(3..40)),
        _ => lattice(&format!("{kind}:{sides}")),
    };
    let channels = *[1, 1, 2, 4, 7].choose(rng).unwrap();
    let loss = *[Loss::SquaredError, Loss::SquaredError, Loss::CrossEntropy].choose(rng).unwrap();
    // Some layers do not suit some graphs.
    let model = std::iter::repeat_with(|| random_model(rng))
        .find(|model| Plan::new(&model.parse().unwrap(), &graph, channels, loss).is_ok());
    (model.unwrap(), graph, channels, loss)
}

fn random_case(seed: u64) -> Case {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    let (model, graph, channels, loss) = random_problem(rng);
    Case::with_loss(&model, &graph, channels, rng.random_range(1..14), loss)
}

fn random_model(rng: &mut Xoshiro256PlusPlus) -> String {
    let on_nodes = [
        "gcn:C",
        "resgcn:C",
        "conv:C",
        "conv:C:2",
        "dense:C",
        "shells:C",
        "sage:C",
        "gin:C",
        "cheb:C:3",
        "spectral:C",
        "pool",
        "pool:max",
        "dropout:0.2",
    ];
    let readouts = ["", "mean", "sum", "mean,dense:C", "flatten", "flatten,dense:6"];
    let mut layers: Vec<_> =
        (0..rng.random_range(1..4)).map(|_| *on_nodes.choose(rng).unwrap()).collect();
    layers.extend([*readouts.choose(rng).unwrap(), "dense:3"]);
    // Equal widths in a row lower differently from unequal ones.
    let widths =
        [(); 2].map(|()| [3, 4, 5, 8, 12, 16, 17, 24, 32, 40].choose(rng).unwrap().to_string());
    let layers = layers.into_iter().filter(|layer| !layer.is_empty());
    layers
        .map(|layer| layer.replace('C', widths.choose(rng).unwrap()))
        .collect::<Vec<_>>()
        .join(",")
}

/// Ten to a test, so that their kernels compile side by side.
fn random_models(first: u64, cuda: &mut Cuda<impl Driver>) {
    (first..first + 10).for_each(|seed| check(&random_case(seed), cuda));
}

fn random_models_from_0(cuda: &mut Cuda<impl Driver>) {
    random_models(0, cuda);
}

fn random_models_from_10(cuda: &mut Cuda<impl Driver>) {
    random_models(10, cuda);
}

fn random_models_from_20(cuda: &mut Cuda<impl Driver>) {
    random_models(20, cuda);
}

fn random_models_from_30(cuda: &mut Cuda<impl Driver>) {
    random_models(30, cuda);
}

fn random_models_from_40(cuda: &mut Cuda<impl Driver>) {
    random_models(40, cuda);
}

/// The last weight does not fit in shared memory either. Each block takes several tiles.
fn gradients_that_outgrow_the_registers(cuda: &mut Cuda<impl Driver>) {
    cuda.options.tuning.samples = Some(1);
    let model = "gcn:50,conv:50,sum,dense:1030,dense:33";
    check(&Case::new(model, &lattice("torus:2x2"), 1, 7), cuda);
}

fn wide_indices_and_long_sums(cuda: &mut Cuda<impl Driver>) {
    check(&Case::new("gcn:6,gcn:2,mean,dense:1", &irregular_graph(700), 1, 4), cuda);
}

fn every_tuning_gives_the_same_result(cuda: &mut Cuda<impl Driver>) {
    let case = Case::new("gcn:32,gcn:32,mean,dense:1", &lattice("torus:8x8"), 1, 7);
    for (samples, threads, tile) in [(1, 32, (16, 4)), (3, 96, (8, 8)), (2, 512, (2, 4))] {
        cuda.options.tuning =
            Tuning { samples: Some(samples), threads: Some(threads), register_tile: Some(tile) };
        check(&case, cuda);
    }
}

fn tensor_cores(cuda: &mut Cuda<impl Driver>) {
    (cuda.options.path, cuda.options.precision) = (Path::Fused, Precision::Tf32);
    for (model, graph) in [
        ("resgcn", "torus:8x8"),
        ("cnn", "torus:8x8"),
        ("gcn:9,conv:35:2,sage:20,flatten,dense:50,dense:1", "torus:3x5"),
    ] {
        check_tf32(&Case::draw(model, &lattice(graph), 1, 7, Loss::SquaredError, 0), cuda);
    }
}

fn a_plan_that_does_not_fit_is_refused_or_runs_op_by_op(cuda: &mut Cuda<impl Driver>) {
    let case = Case::new("gcn:24,gcn:24,mean,dense:1", &lattice("torus:36x36"), 1, 1);
    cuda.options.path = Path::Fused;
    let refusal = cuda.predictor(&case.plan, &case.parameters).err().unwrap().to_string();
    assert!(refusal.contains("one sample needs"), "{refusal}");
    cuda.options.path = Path::Auto;
    case.check(cuda);
}
