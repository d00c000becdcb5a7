//! Half precision on the tensor cores, and its loss scaling.

use std::iter;
use std::ops::ControlFlow;

use monograph::Plan;
use monograph::backend::cuda::codegen::Target;
use monograph::backend::cuda::codegen::fused::{Fused, Pass};
use monograph::backend::cuda::{Cuda, Driver, Options, Path, Precision};
use monograph::backend::{Backend, LossScale, Optimizer, State, TrainingSet};
use monograph::data::{DataOptions, Dataset};
use monograph::io::Array;
use monograph::plan::model::PRESETS;
use monograph::plan::ops::Loss;
use monograph::train::{Earlier, RunFolder, Settings, Training};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::case::{Case, TOLERANCE, assert_close, irregular_graph, lattice, random_values};
use crate::devices::{cpus, emulators};
use crate::fused::random_problem;
use crate::reference;

on_every_driver!(
    presets,
    random_models_from_0,
    random_models_from_10,
    a_warp_for_each_sample,
    op_by_op,
    training_keeps_up_with_float32,
    an_overflow_skips_the_step_and_lowers_the_scale,
    small_gradients_are_scaled_into_range,
);

/// An error as small as float32's would mean that half precision was not used.
pub fn check(case: &Case, cuda: &dyn Backend) {
    let what = format!("{} on {} nodes", case.model, case.graph.nodes());
    let expected = case.expected(&case.parameters, &case.order);
    let (loss, gradient) = case.loss_and_gradient(cuda);
    assert_close(&[loss], &[expected.loss], 1e-3, &what);
    let error = case.gradient_error(&gradient, &expected.gradient);
    println!("{what}: {error:.1e}");
    assert!(TOLERANCE < error && error < 5e-3, "a gradient of {what} is off by {error}");

    let parameters = crate::case::widened(&case.parameters);
    let expected = reference::evaluate(case, &parameters, &[0, 1, 2], None).predictions;
    let mut found = vec![f32::NAN; expected.len()];
    let inputs = &case.inputs[..3 * case.plan.input().elements()];
    cuda.predictor(&case.plan, &case.parameters).unwrap().predict(inputs, &mut found).unwrap();
    assert_close(&found, &expected, 5e-3, &what);
}

pub fn use_float16(cuda: &mut Cuda<impl Driver>, path: Path) {
    (cuda.options.path, cuda.options.precision) = (path, Precision::Float16);
}

fn presets(cuda: &mut Cuda<impl Driver>) {
    use_float16(cuda, Path::Fused);
    for (name, _) in PRESETS {
        check(&Case::clear_of_kinks(name, &lattice("torus:8x8"), 1, 9, Loss::SquaredError), cuda);
    }
}

/// Ten models that have a product wide enough for the tensor cores.
fn random_models(first: u64, cuda: &mut Cuda<impl Driver>) {
    use_float16(cuda, Path::Fused);
    for seed in first..first + 10 {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let (model, graph, channels, loss) = iter::repeat_with(|| random_problem(rng))
            .find(|(model, graph, channels, loss)| {
                let plan = Plan::new(&model.parse().unwrap(), graph, *channels, *loss).unwrap();
                plan.weights().iter().any(|weight| weight.inputs.min(weight.outputs) >= 8)
            })
            .unwrap();
        check(&Case::clear_of_kinks(&model, &graph, channels, 9, loss), cuda);
    }
}

fn random_models_from_0(cuda: &mut Cuda<impl Driver>) {
    random_models(0, cuda);
}

fn random_models_from_10(cuda: &mut Cuda<impl Driver>) {
    random_models(10, cuda);
}

/// The batch outgrows the blocks, so that some warps take two samples.
fn a_warp_for_each_sample(cuda: &mut Cuda<impl Driver>) {
    use_float16(cuda, Path::Fused);
    for (model, graph, channels, loss) in [
        ("gcn:32,gcn:32,gcn:32,mean,dense:1", lattice("torus:8x8"), 1, Loss::SquaredError),
        ("sage:9,gcn:20,gcn:5,dense:3", irregular_graph(37), 7, Loss::CrossEntropy),
        ("cheb:12:3,pool:max,resgcn:12,pool,sum", lattice("grid:5x7"), 2, Loss::SquaredError),
        ("gcn:8,gcn:8,mean,dense:2", lattice("torus:9x10"), 1, Loss::CrossEntropy),
    ] {
        let case = Case::clear_of_kinks(model, &graph, channels, 27, loss);
        let Options { precision, tuning, .. } = cuda.options;
        let fused = Fused::new(&case.plan, Pass::Training, Target::SM_90, precision, tuning);
        assert!(fused.unwrap().source.starts_with("#include \"warp.cuh\""), "{model}");
        check(&case, cuda);
    }
}

fn op_by_op(cuda: &mut Cuda<impl Driver>) {
    use_float16(cuda, Path::OpByOp);
    for model in ["gcn:32,resgcn:32,gcn:17,mean,dense:1", "conv:9,conv:40:2,dense:70,dense:8"] {
        check(&Case::clear_of_kinks(model, &lattice("torus:3x4"), 1, 9, Loss::SquaredError), cuda);
    }
}

/// Steps of Adam on the case's samples in turn. Gives their losses and the last state.
fn train(case: &Case, backend: &dyn Backend, state: &State, steps: usize) -> (Vec<f32>, State) {
    const BATCH: usize = 8;
    let optimizer = Optimizer::ADAM;
    let mut trainer = backend.trainer(&case.plan, case.data(), BATCH, optimizer, state).unwrap();
    let order: Vec<_> = case.order.iter().copied().cycle().take(BATCH * steps).collect();
    let steps: Vec<_> = (0..steps).map(|taken| Case::step(optimizer, taken, 1e-2)).collect();
    let mut losses = vec![f32::NAN; steps.len()];
    trainer.run(&order, &steps, &mut losses).unwrap();
    (losses, trainer.state().unwrap())
}

/// The target is the energy of a ring of spins.
fn training_keeps_up_with_float32(cuda: &mut Cuda<impl Driver>) {
    use_float16(cuda, Path::Auto);
    let model = "resgcn:16,resgcn:16,mean,dense:1";
    let mut case = Case::draw(model, &lattice("torus:12"), 1, 80, Loss::SquaredError, 0);
    case.inputs.iter_mut().for_each(|spin| *spin = spin.signum());
    let energy = |spins: &[f32]| (0..12).map(|i| spins[i] * spins[(i + 1) % 12] / 3.5).sum();
    case.targets = case.inputs.chunks(12).map(energy).collect();

    let (cpu, start) = (cpus().next().unwrap(), State::new(case.parameters.clone()));
    let [(half, state), (single, _)] =
        [&*cuda as &dyn Backend, &cpu].map(|backend| train(&case, backend, &start, 150));
    let [first, half, single] =
        [&single[..10], &half[140..], &single[140..]].map(|losses| losses.iter().sum::<f32>());
    println!("from {first} to {half} in float16, and to {single} in float32");
    assert!(single < 0.2 * first && (half / single - 1.0).abs() < 0.2);
    assert_eq!(state.loss_scale, LossScale { factor: 2048.0, clean_steps: 50 });
}

fn an_overflow_skips_the_step_and_lowers_the_scale(cuda: &mut Cuda<impl Driver>) {
    for (model, path) in [
        ("gcn:16,gcn:16,mean,dense:1", Path::Fused),
        ("conv:16,conv:8,mean,dense:1", Path::Fused),
        ("gcn:16,gcn:16,mean,dense:1", Path::OpByOp),
    ] {
        use_float16(cuda, path);
        let case = Case::draw(model, &lattice("torus:3x3"), 1, 8, Loss::SquaredError, 0);
        let loss_scale = LossScale { factor: 2f32.powi(30), clean_steps: 7 };
        let start = State { loss_scale, ..State::new(case.parameters.clone()) };
        let (losses, skipped) = train(&case, cuda, &start, 2);
        let loss_scale = LossScale { factor: 2f32.powi(26), clean_steps: 0 };
        assert_eq!(skipped, State { loss_scale, ..start.clone() });
        assert!(losses[0] > 0.0 && losses[0] == losses[1]);

        let (losses, recovered) = train(&case, cuda, &start, 12);
        assert!(losses[11] < losses[0] && recovered.loss_scale.clean_steps > 0, "{losses:?}");
    }
}

/// Unscaled, the gradients on the nodes would round to zero.
fn small_gradients_are_scaled_into_range(cuda: &mut Cuda<impl Driver>) {
    use_float16(cuda, Path::Fused);
    let (model, graph) = ("gcn:16,gcn:16,mean,dense:1", lattice("torus:3x3"));
    let case = Case::clear_of_kinks(model, &graph, 1, 4, Loss::SquaredError);
    let expected = case.expected(&case.parameters, &case.order).gradient;
    let error = |factor: f32| {
        let data = TrainingSet { row_weights: &[case.row_weights[0] * 1e-8], ..case.data() };
        let loss_scale = LossScale { factor, clean_steps: 0 };
        let state = State { loss_scale, ..State::new(case.parameters.clone()) };
        let optimizer = Optimizer::Sgd { momentum: 0.0 };
        let mut trainer = cuda.trainer(&case.plan, data, 4, optimizer, &state).unwrap();
        trainer.run(&case.order, &[Case::step(optimizer, 0, 0.0)], &mut [0.0]).unwrap();
        let gradient = trainer.state().unwrap().first_moment;
        case.gradient_error(&Vec::from_iter(gradient.iter().map(|it| it * 1e8)), &expected)
    };
    assert!(error(1.0) > 0.5 && error(2f32.powi(30)) < 5e-3);
}

#[test]
fn a_resumed_run_keeps_its_loss_scale() {
    let mut cuda = emulators(Path::Auto).next().unwrap();
    use_float16(&mut cuda, Path::Auto);
    let x = random_values(40 * 6, &mut Xoshiro256PlusPlus::seed_from_u64(0));
    let y = x.chunks(6).map(|sample| f64::from(sample[0] * sample[1])).collect();
    let (x, y) = (Array::new(&[40, 6], x), Array::new(&[40], y));
    let data = Dataset::new(lattice("torus:6"), x, y, &DataOptions::default()).unwrap();
    let model = Some("gcn:8,gcn:8,mean,dense:1".to_owned());
    let settings = Settings { model, epochs: Some(2), batch_size: Some(8), ..Settings::default() };
    let checkpoint = |reports: &[ControlFlow<()>]| {
        let path = tempfile::tempdir().unwrap();
        for &report in reports {
            let folder = RunFolder::open(path.path(), Earlier::Resume).unwrap();
            let outcome =
                Training::new(&cuda, &data, &settings, Some(&folder)).unwrap().run(|_| report);
            assert_eq!(outcome.is_ok(), report.is_continue());
        }
        std::fs::read(path.path().join("checkpoint.safetensors")).unwrap()
    };
    let straight = checkpoint(&[ControlFlow::Continue(())]);
    assert!(String::from_utf8_lossy(&straight).contains("clean_steps"));
    assert!(checkpoint(&[ControlFlow::Break(()), ControlFlow::Continue(())]) == straight);
}
