//! Samples that are large enough for specialised kernels, and for their folds.

use monograph::backend::cuda::codegen::fused::Pass;
use monograph::backend::cuda::codegen::stages::Staged;
use monograph::backend::cuda::{Cuda, Driver, Options, Path, Precision};
use monograph::plan::ops::Loss;

use crate::case::{Case, lattice};
use crate::emulator::{Emulator, Order, Traffic};
use crate::{float16, fused};

on_every_driver!(
    folds_keep_the_result,
    layers_that_cannot_fold_keep_the_result,
    chunks_and_the_library_keep_the_result,
    tensor_cores,
);

const W3: &str = "gcn:32,gcn:32,gcn:32,mean,dense:1";

/// The stages that see some buffer through a view.
fn views(case: &Case) -> usize {
    let staged = Staged::new(&case.plan, Pass::Training, Precision::Float32, true);
    staged.stages.iter().filter(|stage| !stage.views.is_empty()).count()
}

/// Only on 256 nodes does every piece lie in one sample, and is whole.
fn folds_keep_the_result(cuda: &mut Cuda<impl Driver>) {
    for (model, graph, channels, expected) in [
        (W3, "torus:16x16", 1, 3),
        ("resgcn:17,resgcn:17,resgcn:17,sum,dense:2", "grid:13x17", 2, 3),
        ("resgcn:20,resgcn:20,mean,dense:1", "torus:12x20", 1, 2),
        ("gcn:16,conv:20:2,mean,dense:1", "torus:15x15", 4, 3),
        ("sage:24,dense:24,dense:1", "honeycomb:9x9", 2, 2),
        ("gcn:20,mean,dense:1", "torus:250", 3, 1),
    ] {
        let case = Case::new(model, &lattice(graph), channels, 3);
        assert_eq!(views(&case), expected, "{model}");
        case.check(cuda);
    }
}

fn layers_that_cannot_fold_keep_the_result(cuda: &mut Cuda<impl Driver>) {
    for model in [
        "gcn:16,dropout:0.2,gcn:16,dropout:0.1,mean,dense:1",
        "gcn:16,gcn:40,gcn:2,gcn:16,gcn:16,pool,gcn:9,sum",
        "cheb:16:3,gin:16,pool:max,flatten,dense:2",
    ] {
        Case::new(model, &lattice("torus:15x16"), 1, 2).check(cuda);
    }
}

fn chunks_and_the_library_keep_the_result(cuda: &mut Cuda<impl Driver>) {
    let case = Case::new(W3, &lattice("torus:16x16"), 1, 3);
    cuda.options.workspace_bytes = 100_000;
    case.check(cuda);
    cuda.options.path = Path::Precompiled;
    case.check(cuda);
}

fn tensor_cores(cuda: &mut Cuda<impl Driver>) {
    let (model, graph) = ("resgcn:24,resgcn:24,mean,dense:1", lattice("torus:11x20"));
    let case = Case::clear_of_kinks(model, &graph, 1, 3, Loss::SquaredError);
    cuda.options.precision = Precision::Float16;
    float16::check(&case, cuda);
    cuda.options.precision = Precision::Tf32;
    fused::check_tf32(&Case::draw(model, &graph, 1, 3, Loss::SquaredError, 0), cuda);
}

#[test]
fn a_step_of_w3_moves_at_most_six_activations() {
    let (side, samples) = (32, 16);
    let case = Case::draw(
        W3,
        &lattice(&format!("torus:{side}x{side}")),
        1,
        samples,
        Loss::SquaredError,
        0,
    );
    let [library, specialised] = [Path::Precompiled, Path::OpByOp].map(|path| {
        let cuda = Cuda::new(Emulator::new(Order::Forward), Options { path, ..Options::default() })
            .unwrap();
        cuda.driver().traffic.replace(Some(Traffic::default()));
        case.loss_and_gradient(&cuda);
        cuda.driver().traffic.take().unwrap().bytes as f64 / (samples * side * side * 32 * 4) as f64
    });
    println!("{specialised:.2} activations, and {library:.2} with the library's kernels");
    assert!(specialised <= 6.0 && library > 14.0);
}
