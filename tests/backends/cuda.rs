//! What the CUDA back end offers beyond the common interface.

use monograph::backend::cuda::{Cuda, DeviceArray, Driver, Precision};
use monograph::backend::{Backend, Optimizer, State};
use monograph::plan::ops::Loss;

use crate::case::{Case, TOLERANCE, assert_close, irregular_graph, lattice, widened};
use crate::fused::check_tf32;

on_every_driver!(
    chunks_add_up_to_the_batch,
    deep_products_are_shared_among_blocks,
    runs_of_any_length_follow_each_other,
    resident_arrays_give_the_same_results,
    tensor_cores_op_by_op,
);

fn chunks_add_up_to_the_batch(cuda: &mut Cuda<impl Driver>) {
    let case = Case::new("gcn:5,dropout:0.3,conv:3,mean,dense:2", &lattice("torus:3x4"), 1, 23);
    let matrix = case.graph.kipf_welling();
    let product = |cuda: &dyn Backend| {
        let mut output = vec![f32::NAN; case.inputs.len()];
        cuda.spmm(&matrix, 1, &case.inputs, &mut output).unwrap();
        widened(&output)
    };
    let whole = product(cuda);
    for workspace_bytes in [1, 1000, 5000] {
        cuda.options.workspace_bytes = workspace_bytes;
        case.check(cuda);
        assert_eq!(product(cuda), whole);
    }
}

fn deep_products_are_shared_among_blocks(cuda: &mut Cuda<impl Driver>) {
    Case::new("gcn:7,flatten,dense:5,dense:1", &lattice("torus:9x9"), 1, 3).check(cuda);
    Case::new("conv:6:2,dense:390,dense:2", &lattice("torus:2x3"), 300, 2).check(cuda);
}

/// A longer run moves the arrays that the recorded step refers to.
fn runs_of_any_length_follow_each_other(cuda: &mut Cuda<impl Driver>) {
    let case = Case::new("resgcn:4,mean,dense:1", &irregular_graph(6), 1, 30);
    let run = |backend: &dyn Backend| {
        let (state, optimizer) = (State::new(case.parameters.clone()), Optimizer::ADAM);
        let mut trainer = backend.trainer(&case.plan, case.data(), 4, optimizer, &state).unwrap();
        let mut all = Vec::new();
        for length in [3, 0, 4, 9, 30, 8] {
            let steps = vec![optimizer.step(5, 0.01); usize::div_ceil(length, 4)];
            let mut losses = vec![f32::NAN; steps.len()];
            trainer.run(&case.order[30 - length..], &steps, &mut losses).unwrap();
            all.extend(losses);
        }
        all
    };
    let expected = run(&crate::devices::cpus().next().unwrap());
    assert_close(&run(cuda), &widened(&expected), TOLERANCE, "losses");
}

fn resident_arrays_give_the_same_results(cuda: &mut Cuda<impl Driver>) {
    let case = Case::new("gcn:4,gcn:1", &irregular_graph(9), 1, 5);
    let inputs = DeviceArray::copy_of(cuda.driver(), "inputs", &case.inputs).unwrap();
    let mut outputs = DeviceArray::new(cuda.driver(), "outputs", 45).unwrap();
    let (mut found, mut expected) = ([f32::NAN; 45], [f32::NAN; 45]);

    let mut predictor = cuda.predictor(&case.plan, &case.parameters).unwrap();
    predictor.predict_views(inputs.view(), outputs.view_mut()).unwrap();
    outputs.download(&mut found).unwrap();
    assert_eq!(found[..], case.predictions(cuda));

    let matrix = cuda.matrix(case.graph.adjacency()).unwrap();
    assert!(matrix.multiply(6, 1, &inputs, &mut outputs).is_err());
    matrix.multiply(5, 1, &inputs, &mut outputs).unwrap();
    outputs.download(&mut found).unwrap();
    cuda.spmm(case.graph.adjacency(), 1, &case.inputs, &mut expected).unwrap();
    assert_eq!(found, expected);
}

fn tensor_cores_op_by_op(cuda: &mut Cuda<impl Driver>) {
    cuda.options.precision = Precision::Tf32;
    for model in ["gcn:32,resgcn:32,gcn:17,mean,dense:1", "conv:9,conv:40:2,dense:70,dense:8"] {
        check_tf32(&Case::draw(model, &lattice("torus:5x6"), 1, 5, Loss::SquaredError, 0), cuda);
    }
}

#[test]
fn the_kernels_command_shows_the_path_and_the_layout() {
    let kernels = |graph: &str| -> serde_json::Value {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_monograph"));
        let output =
            command.args(["kernels", "--json", "--model", "cnn", "--graph", graph]).output();
        serde_json::from_slice(&output.unwrap().stdout).unwrap()
    };
    let (small, large) = (kernels("torus:8x8"), kernels("torus:256x256"));
    let end =
        |region: &serde_json::Value| Some(region["offset"].as_u64()? + region["bytes"].as_u64()?);
    let last = small["layout"].as_array().unwrap().iter().filter_map(end).max().unwrap();
    assert!(small["fused"] == true && small["shared_bytes"] == last);
    assert!(small["source"].as_str().unwrap().contains("fused_training_float32(const"));
    assert!(large["fused"] == false && large["reason"].as_str().unwrap().contains("shared memory"));
    assert_eq!(large["kernels"][1], "product_4x32_float32_0");
    assert!(large["source"].as_str().unwrap().contains("kernel.tiling.rows = 65536;"));
}
