//! That the emulator catches what it is there to catch, and what it alone can observe.
#![expect(unsafe_code, reason = "these tests launch kernels by hand")]

use monograph::backend::cuda::codegen::Entry;
use monograph::backend::cuda::{Cuda, DeviceArray, Driver, Options, Path};
use monograph::backend::{Backend, Optimizer, State};
use monograph::plan::ops::Loss;

use crate::case::{Case, lattice};
use crate::emulator::{Emulator, Order, Wavefronts};

/// Thread i passes `values[i]` through shared memory to thread i + 1, with a choice of faults.
const PASS_ON: &str = r#"
#include "core/quad.cuh"

struct Arguments { float* values; long long fault; };
enum { NONE, NO_BARRIER, SOME_SKIP_BARRIER, SHARED_OVERRUN, GLOBAL_OVERRUN, MISALIGNED };

extern "C" __global__ void pass_on(const Arguments arguments) {
    const int i = threadIdx.x, fault = arguments.fault;
    store(shared_memory() + i + (fault == SHARED_OVERRUN), load(arguments.values + i));
    if (fault == MISALIGNED) load_quad(arguments.values + 1);
    if (fault != NO_BARRIER && !(fault == SOME_SKIP_BARRIER && i >= 32)) __syncthreads();
    store(arguments.values + i + (fault == GLOBAL_OVERRUN), load(shared_memory() + max(i - 1, 0)));
}
"#;

/// Whether the result is right, or the emulator's complaint.
fn pass_on(order: Order, grid: [usize; 2], bytes: usize, extra: &[u64]) -> Result<bool, String> {
    let emulator = Emulator::new(order);
    let module = emulator.load(PASS_ON).unwrap().unwrap();
    let entry = Entry { name: "pass_on".to_owned(), threads: 64, shared_bytes: bytes };
    let kernel = emulator.function(&module, &entry).unwrap();
    let mut values: Vec<_> = (0..64u8).map(f32::from).collect();
    let array = DeviceArray::copy_of(&emulator, "values", &values).unwrap();
    let launch = match *extra {
        [fault] => kernel.on(grid, [array.address(0), fault]),
        _ => kernel.on(grid, array.address(0)),
    };
    // SAFETY: the emulator checks the arguments' size and every access.
    unsafe { emulator.launch(&launch) }.map_err(|error| error.to_string())?;
    array.download(&mut values).unwrap();
    Ok((0..64u8).zip(values).all(|(i, value)| value == f32::from(i.saturating_sub(1))))
}

#[test]
fn a_missing_barrier_passes_in_one_order_and_fails_in_the_other() {
    let run = |fault| [Order::Forward, Order::Reverse].map(|o| pass_on(o, [1, 1], 256, &[fault]));
    assert_eq!(run(0), [Ok(true), Ok(true)]);
    assert_eq!(run(1), [Ok(true), Ok(false)]);
}

#[test]
fn faults_and_launches_past_cudas_limits_are_caught() {
    let cases: [(_, _, &[u64], _); 8] = [
        ([1, 1], 256, &[2], "threads diverge"),
        ([1, 1], 256, &[3], "thread 63 of block [0, 0] is out of bounds"),
        ([1, 1], 256, &[4], "thread 63 of block [0, 0] is out of bounds"),
        ([1, 1], 256, &[5], "misaligned"),
        ([1, 1], 256, &[], "the arguments have 8 bytes, but the kernel takes 16"),
        ([1, 1], 228 << 10, &[0], "shared memory are past CUDA's limits"),
        ([1, 65_536], 256, &[0], "blocks is past CUDA's limits"),
        ([0, 1], 256, &[0], "blocks is past CUDA's limits"),
    ];
    for (grid, bytes, extra, complaint) in cases {
        let message = pass_on(Order::Forward, grid, bytes, extra).unwrap_err();
        assert!(message.contains(complaint), "{message}");
    }
}

fn small_case() -> Case {
    Case::new("gcn:32,gcn:32,mean,dense:1", &lattice("torus:4x4"), 1, 12)
}

#[test]
fn a_barrier_removed_from_a_generated_kernel_is_caught() {
    let mut emulator = Emulator::new(Order::Forward);
    emulator.edit =
        |source| source.replacen("__syncthreads();\n        apply_stencil", "apply_stencil", 1);
    let broken = Cuda::new(emulator, Options::default()).unwrap();
    let sound = Cuda::new(Emulator::new(Order::Forward), Options::default()).unwrap();
    let case = small_case();
    let [found, expected] = [&broken, &sound].map(|cuda| case.predictions(cuda));
    assert!(expected.iter().all(|value| value.is_finite()) && found != expected);
}

#[test]
fn a_run_waits_no_more_often_for_more_steps() {
    let (case, optimizer) = (small_case(), Optimizer::ADAM);
    for path in [Path::OpByOp, Path::Fused] {
        let cuda = Cuda::new(Emulator::new(Order::Forward), Options { path, ..Options::default() });
        let (cuda, state) = (cuda.unwrap(), State::new(case.parameters.clone()));
        let mut trainer = cuda.trainer(&case.plan, case.data(), 5, optimizer, &state).unwrap();
        let mut waits = |samples: usize| {
            let steps = vec![optimizer.step(0, 0.01); samples.div_ceil(5)];
            cuda.driver().waits.take();
            trainer.run(&case.order[..samples], &steps, &mut vec![0.0; steps.len()]).unwrap();
            cuda.driver().waits.take()
        };
        waits(12);
        // Three uploads before the first step, and the losses after the last.
        assert_eq!([waits(5), waits(12)], [4, 4]);
    }
}

#[test]
fn memory_is_bounded_by_the_workspace_and_its_end_is_an_error() {
    let case =
        Case::draw("gcn:32,mean,dense:1", &lattice("torus:8x8"), 1, 100, Loss::SquaredError, 0);
    let predict = |workspace_bytes| {
        let mut emulator = Emulator::new(Order::Forward);
        emulator.capacity = 200_000;
        let options = Options { path: Path::OpByOp, workspace_bytes, ..Options::default() };
        let cuda = Cuda::new(emulator, options).unwrap();
        cuda.predictor(&case.plan, &case.parameters)?.predict(&case.inputs, &mut [0.0; 100])
    };
    predict(100_000).unwrap();
    assert!(predict(1 << 30).unwrap_err().to_string().starts_with("the workspace needs"));
}

#[test]
fn without_a_compiler_a_model_runs_op_by_op_and_the_device_says_so() {
    let mut emulator = Emulator::new(Order::Forward);
    emulator.properties.missing_compiler = Some("there is no compiler".to_owned());
    let (mut cuda, case) = (Cuda::new(emulator, Options::default()).unwrap(), small_case());
    case.check(&cuda);
    assert!(
        cuda.description()
            .ends_with("only the precompiled presets are fused, because there is no compiler")
    );
    cuda.options.path = Path::Fused;
    let refusal = cuda.predictor(&case.plan, &case.parameters).err().unwrap();
    assert_eq!(refusal.to_string(), "the model cannot be fused: there is no compiler");
}

#[test]
fn fused_training_takes_few_passes_through_shared_memory() {
    use monograph::backend::cuda::Precision::{Float16, Float32, Tf32};
    let w1 = "gcn:32,gcn:32,gcn:32,mean,dense:1";
    for (model, precision, most) in [
        (w1, Float32, 160_000),
        (w1, Tf32, 65_000),
        (w1, Float16, 30_000),
        ("cnn", Float32, 145_000),
        ("cnn", Tf32, 80_000),
    ] {
        let options = Options { precision, path: Path::Fused, ..Options::default() };
        let cuda = Cuda::new(Emulator::new(Order::Forward), options).unwrap();
        cuda.driver().wavefronts.replace(Some(Wavefronts::default()));
        let case = Case::draw(model, &lattice("torus:8x8"), 1, 24, Loss::SquaredError, 0);
        case.loss_and_gradient(&cuda);
        let Wavefronts { ideal, actual } = cuda.driver().wavefronts.take().unwrap();
        println!("{model} in {precision}: {actual} passes, {ideal} without bank conflicts");
        assert!(ideal > 0 && actual <= most);
    }
}
