//! Executables and parameters apart: sharing them, adding up gradients, and the caller's arrays.

use monograph::Plan;
use monograph::backend::cpu::Cpu;
use monograph::backend::cuda::{Cuda, DeviceArray, Driver, Path, Precision};
use monograph::backend::{Backend, Batch, DeviceSpan, Optimizer, Steps, Vector, View};
use monograph::plan::ops::Loss;

use crate::case::{Case, TOLERANCE, assert_close, irregular_graph, lattice, widened};

on_every_device!(
    executables_on_two_graphs_add_to_one_gradient,
    a_fused_step_is_a_backward_pass_and_an_update,
    an_executable_moves_to_another_thread,
    what_does_not_fit_is_refused,
);
on_every_driver!(
    all_arrays_may_be_the_callers_on_the_device,
    a_batch_larger_than_the_workspace_keeps_its_dropout,
    float16_finds_a_scale_for_any_upstream_gradient,
);

fn executables_on_two_graphs_add_to_one_gradient(backend: &dyn Backend) {
    let model = "resgcn:5,gn:3,mean,dense:1";
    let first = Case::new(model, &irregular_graph(6), 1, 3);
    let second =
        Case::with_loss(model, &lattice("torus:4"), 1, 2, Loss::Upstream.with_input_gradient());
    let mut parameters = backend.parameters(&first.plan, &first.parameters).unwrap();
    let [mut one, mut other] =
        [&first, &second].map(|it| backend.compile(it.plan.clone().into()).unwrap());
    one.backward(&mut *parameters, first.batch(), None).unwrap();
    parameters.clear_gradient().unwrap();

    one.backward(&mut *parameters, Batch { weight: 0.25, ..first.batch() }, None).unwrap();
    other.backward(&mut *parameters, second.batch(), Some((&mut [0.0; 8]).into())).unwrap();
    assert_eq!(one.backward(&mut *parameters, first.batch().with_order(&[]), None).unwrap(), 0.0);
    let [a, b] = [&first, &second].map(|it| it.expected(&first.parameters, &it.order).gradient);
    let sum = Vec::from_iter(a.iter().zip(b).map(|(a, b)| 0.25 * a + b));
    assert_close(&parameters.to_vec(Vector::Gradient).unwrap(), &sum, TOLERANCE, "gradient");
}

/// The second model has a weight whose gradient the CPU defers.
fn a_fused_step_is_a_backward_pass_and_an_update(backend: &dyn Backend) {
    for model in ["gcn:4,dropout:0.2,gcn:3,sum,dense:1", "dense:26,flatten,dense:130,dense:1"] {
        let case = Case::new(model, &lattice("torus:5"), 1, 5);
        let optimizer = Optimizer::Sgd { momentum: 0.5 };
        let each = [0, 1, 2].map(|taken| Case::step(optimizer, taken, 0.01));
        let [mut fused, mut apart] =
            [(); 2].map(|()| backend.parameters(&case.plan, &case.parameters).unwrap());
        let (mut executable, mut losses) =
            (backend.compile(case.plan.clone().into()).unwrap(), [f32::NAN; 3]);
        let steps = Steps { optimizer, batch_size: 2, each: &each };
        executable.train(&mut *fused, case.batch(), steps, &mut losses).unwrap();
        let expected = Vec::from_iter(case.order.chunks(2).zip(each).map(|(order, step)| {
            let loss = executable.backward(&mut *apart, case.batch().with_order(order), None);
            apart.update(optimizer, step).unwrap();
            loss.unwrap()
        }));
        assert_close(&losses, &expected, TOLERANCE, "losses");
        let [found, expected] = [&fused, &apart].map(|it| it.to_vec(Vector::Values).unwrap());
        assert_close(&found, &widened(&expected), TOLERANCE, "parameters");
        assert!(apart.to_vec(Vector::Gradient).unwrap().iter().all(|&it| it == 0.0));
    }
}

fn an_executable_moves_to_another_thread(backend: &dyn Backend) {
    let case = Case::new("gcn:4,mean,dense:1", &lattice("torus:5"), 1, 2);
    let mut parameters = backend.parameters(&case.plan, &case.parameters).unwrap();
    let mut executable = backend.compile(case.plan.clone().into()).unwrap();
    let expected = case.loss_and_gradient(backend).1;
    let thread = std::thread::spawn(move || {
        executable.backward(&mut *parameters, case.batch(), None).unwrap();
        parameters.to_vec(Vector::Gradient).unwrap()
    });
    assert_eq!(thread.join().unwrap(), expected);
}

fn what_does_not_fit_is_refused(backend: &dyn Backend) {
    let case = Case::new("gcn:4,mean,dense:1", &lattice("torus:5"), 1, 2);
    let other =
        Plan::new(&"gcn:3,mean,dense:1".parse().unwrap(), &case.graph, 1, case.loss).unwrap();
    let mut foreign = backend.parameters(&other, &other.initial_parameters(0)).unwrap();
    let mut parameters = backend.parameters(&case.plan, &case.parameters).unwrap();
    let mut executable = backend.compile(case.plan.clone().into()).unwrap();
    for (refusal, cause) in [
        (executable.backward(&mut *foreign, case.batch(), None), "of another model"),
        (executable.backward(&mut *parameters, Batch::new(&case.inputs), None), "2 target values"),
        (
            executable.backward(&mut *parameters, case.batch(), Some((&mut [0.0; 10]).into())),
            "without the inputs' gradient",
        ),
    ] {
        assert!(refusal.as_ref().unwrap_err().to_string().contains(cause), "{refusal:?}");
    }
}

#[expect(unsafe_code, reason = "it plays a caller with arrays of its own")]
fn all_arrays_may_be_the_callers_on_the_device(cuda: &mut Cuda<impl Driver>) {
    let case = Case::with_loss(
        "resgcn:5,gcn:2",
        &irregular_graph(7),
        4,
        3,
        Loss::Upstream.with_input_gradient(),
    );
    let copy = |values: &[f32]| DeviceArray::copy_of(cuda.driver(), "an array", values).unwrap();
    let (values, targets) = (copy(&case.parameters), copy(&case.targets));
    // A slice of a tensor need not start on a quad.
    let shifted = copy(&[&[0.0], &case.inputs[..]].concat());
    // SAFETY: the array outlives the calls.
    let inputs = View::Device(unsafe { DeviceSpan::new(shifted.address(1), case.inputs.len()) });
    let batch = Batch { inputs, targets: targets.view(), order: None, ..case.batch() };

    let mut parameters = cuda.parameters(&case.plan, &case.plan.initial_parameters(9)).unwrap();
    parameters.write(Vector::Values, values.view()).unwrap();
    let [mut outputs, mut by_inputs, mut gradient] =
        [&case.targets, &case.inputs, &case.parameters].map(|it| copy(it));
    let mut executable = cuda.compile(case.plan.clone().into()).unwrap();
    executable.forward(&*parameters, batch, outputs.view_mut()).unwrap();
    executable.backward(&mut *parameters, batch, Some(by_inputs.view_mut())).unwrap();
    parameters.read(Vector::Gradient, gradient.view_mut()).unwrap();

    let expected = case.expected(&case.parameters, &[0, 1, 2]);
    let pairs = [
        (outputs, expected.predictions),
        (by_inputs, expected.input_gradient),
        (gradient, expected.gradient),
    ];
    for (array, expected) in pairs {
        let mut found = vec![f32::NAN; expected.len()];
        array.download(&mut found).unwrap();
        assert_close(&found, &expected, TOLERANCE, "an array");
    }
    let cpu = Cpu::new(Some(1)).unwrap();
    let mut predictor = cpu.predictor(&case.plan, &case.parameters).unwrap();
    let refusal = predictor.predict_views(inputs, (&mut case.targets.clone()).into()).unwrap_err();
    assert!(refusal.to_string().contains("a GPU's memory"));
}

fn a_batch_larger_than_the_workspace_keeps_its_dropout(cuda: &mut Cuda<impl Driver>) {
    cuda.options.workspace_bytes = 250;
    let head = Loss::SquaredError.with_input_gradient();
    Case::with_loss("dropout:0.3,gcn:3,dense:1", &irregular_graph(9), 2, 7, head).check(cuda);
}

fn float16_finds_a_scale_for_any_upstream_gradient(cuda: &mut Cuda<impl Driver>) {
    (cuda.options.precision, cuda.options.path) = (Precision::Float16, Path::Auto);
    for head in [Loss::Upstream.into(), Loss::Upstream.with_input_gradient()] {
        for size in [1e-9, 1.0, 1e9] {
            let mut case = Case::clear_of_kinks(
                "gcn:32,gcn:32,mean,dense:1",
                &lattice("torus:3x3"),
                1,
                2,
                head,
            );
            case.targets.iter_mut().for_each(|slope| *slope *= size);
            let (expected, (_, gradient, by_inputs)) =
                (case.expected(&case.parameters, &case.order), case.backward(cuda));
            assert!(case.gradient_error(&gradient, &expected.gradient) < 5e-3, "{size}");
            if let Some(found) = by_inputs {
                assert_close(&found, &expected.input_gradient, 5e-3, "input gradient");
            }
        }
    }
}
