//! The GPU benchmarks' chains of library calls, run in the emulator with the libraries on the host.

use monograph::backend::cpu::Cpu;
use monograph::backend::cuda::Precision;
use monograph::backend::cuda::Precision::{Float16, Float32};
use monograph::backend::{Backend, Optimizer, State, TrainingSet};
use monograph_harness::baselines::{Baselines, Family, Form, HostLibraries, Job, is_supported};

use crate::case::{Case, TOLERANCE, assert_close, irregular_graph, lattice, widened};
use crate::emulator::{Emulator, Order};

/// Each family's plain form, and that form after each further change.
fn forms(trains: bool) -> impl Iterator<Item = Form> {
    Family::ALL.into_iter().flat_map(move |family| {
        let mut forms = vec![family.plain()];
        for change in family.changes(true, trains) {
            forms.push(change(forms[forms.len() - 1]));
        }
        forms
    })
}

/// `[sample, row, channel]` in a family's layout.
fn laid_out(family: Family, values: &[f32], samples: usize, channels: usize) -> Vec<f32> {
    let rows = values.len() / (samples * channels);
    let node_major = |index: usize| {
        let (row, sample) = (index / channels / samples, index / channels % samples);
        values[(sample * rows + row) * channels + index % channels]
    };
    if family.is_node_major() {
        (0..values.len()).map(node_major).collect()
    } else {
        values.to_vec()
    }
}

/// Runs a job on the second of two ends. Gives what that end then holds, and a step's results.
fn run(form: Form, job: Job<'_>, inputs: &[f32], end: &[f32]) -> (Vec<f32>, Option<(f32, State)>) {
    let order = if form.family.is_dense() { Order::Forward } else { Order::Reverse };
    let emulator = Emulator::new(order);
    let (libraries, inputs) =
        (HostLibraries(&emulator), laid_out(form.family, inputs, job.samples, job.channels));
    let baselines = Baselines::new(&emulator, &libraries).unwrap();
    let ends =
        [&vec![1.0; inputs.len()], &inputs].map(|inputs| job.ends(&emulator, inputs, end).unwrap());
    let chain = baselines.chain(form, job, &ends).unwrap();
    chain.run(0).and_then(|()| chain.restart()).and_then(|()| chain.run(1)).unwrap();
    (ends[1][1].download().unwrap(), job.step.map(|_| chain.trained().unwrap()))
}

fn job<'a>(case: &'a Case, matrix: &'a monograph::Csr, precision: Precision) -> Job<'a> {
    let (input, model) = (case.plan.input(), Some((&case.plan, &case.parameters[..])));
    let (samples, channels) = (case.inputs.len() / input.elements(), input.columns);
    Job { matrix, samples, channels, model, step: None, precision }
}

/// Float16 keeps 11 bits through each of several layers.
fn tolerance(precision: Precision) -> f64 {
    if precision == Float16 { 5e-3 } else { TOLERANCE }
}

#[test]
fn a_step_matches_the_cpu() {
    let cases = [
        (Float32, Case::new("gcn:12,gcn:8,gcn:20,mean,dense:1", &irregular_graph(9), 1, 7)),
        (Float32, Case::new("gcn:4,gcn:4,mean,dense:1", &lattice("grid:7x10"), 3, 2)),
        (Float16, Case::new("gcn:24,gcn:8,gcn:16,mean,dense:1", &irregular_graph(9), 1, 7)),
        (Float16, Case::new("gcn:8,mean,dense:1", &lattice("grid:7x10"), 3, 2)),
    ];
    for &(precision, ref case) in &cases {
        let (matrix, step, cpu) =
            (case.graph.kipf_welling(), Optimizer::ADAM.step(0, 1e-4), Cpu::new(Some(1)).unwrap());
        let job = Job { step: Some(step), ..job(case, &matrix, precision) };
        let (data, start) = (
            TrainingSet { row_weights: &[1.0], ..case.data() },
            State::new(case.parameters.clone()),
        );
        let mut trainer =
            cpu.trainer(&case.plan, data, job.samples, Optimizer::ADAM, &start).unwrap();
        let mut loss = [f32::NAN];
        trainer.run(&Vec::from_iter(0..job.samples as u32), &[step], &mut loss).unwrap();
        let expected = trainer.state().unwrap();

        for form in forms(true) {
            let (found_loss, found) = run(form, job, &case.inputs, data.targets).1.unwrap();
            let name = form.family.name();
            let check = |found: &[f32], expected: &[f32], what: &str| {
                assert_close(
                    found,
                    &widened(expected),
                    tolerance(precision),
                    &format!("{name} {form}, {precision}: {what}"),
                );
            };
            check(&[found_loss], &loss, "the loss");
            check(&found.parameters, &expected.parameters, "the update");
            for tensor in case.plan.tensors() {
                let part = || tensor.range.clone();
                check(&found.first_moment[part()], &expected.first_moment[part()], &tensor.name);
            }
        }
    }
}

#[test]
fn inference_and_spmm_match_the_cpu() {
    let cpu = Cpu::new(Some(1)).unwrap();
    for (model, channels, precision) in [
        ("gcn:8", 5, Float32),
        ("gcn:4,gcn:12,mean,dense:1", 1, Float32),
        ("gcn:8", 5, Float16),
        ("gcn:8,gcn:24,mean,dense:1", 1, Float16),
    ] {
        let case = Case::new(model, &irregular_graph(11), channels, 6);
        let matrix = case.graph.kipf_welling();
        assert_ne!(matrix, matrix.transposed(), "a symmetric matrix would hide a wrong transpose");
        let (job, mut product) = (job(&case, &matrix, precision), case.inputs.clone());
        cpu.spmm(&matrix, channels, &case.inputs, &mut product).unwrap();
        let jobs = [
            (job, case.predictions(&cpu), case.plan.output().columns),
            (Job { model: None, ..job }, product, channels),
        ];
        for (job, expected, columns) in jobs {
            for form in forms(false) {
                let found = run(form, job, &case.inputs, &vec![f32::NAN; expected.len()]).0;
                let expected = laid_out(form.family, &expected, job.samples, columns);
                let what = format!("{model}, {precision}, {form:?}");
                assert_close(&found, &widened(&expected), tolerance(precision), &what);
            }
        }
    }
}

/// The loss of a second step shows whether its products got the first step's weights.
#[test]
fn float16_trains_on_the_updated_weights() {
    let case = Case::new("gcn:8,gcn:8,mean,dense:1", &lattice("torus:3x3"), 1, 4);
    let (matrix, emulator) = (case.graph.kipf_welling(), Emulator::new(Order::Forward));
    let (libraries, step) = (HostLibraries(&emulator), Some(Optimizer::ADAM.step(0, 0.05)));
    let baselines = Baselines::new(&emulator, &libraries).unwrap();
    let [found, expected] = [Float16, Float32].map(|precision| {
        let job = Job { step, ..job(&case, &matrix, precision) };
        let ends = [job.ends(&emulator, &case.inputs, &case.targets).unwrap()];
        let chain = baselines.chain(Family::StridedSparse.plain(), job, &ends).unwrap();
        [(); 2].map(|()| chain.run(0).and_then(|()| chain.trained()).unwrap().0)
    });
    assert_close(&found, &widened(&expected), tolerance(Float16), "the losses");
    assert!(found != expected && found[1] < 0.9 * found[0], "{found:?}");
}

#[test]
fn other_models_have_no_chain() {
    let has_chain = |model: &str| is_supported(&model.parse().unwrap(), Float32);
    assert!(has_chain("gcn:4") && has_chain("gcn:8,gcn:32,mean,dense:1"));
    assert!(!["cnn", "gcn:5", "gcn:4,sum,dense:1", "mean,dense:1"].into_iter().any(has_chain));
    assert!(!is_supported(&"gcn:12".parse().unwrap(), Float16));
}

/// Needs the toolkit, and no GPU.
#[cfg(feature = "cuda")]
#[test]
fn nvrtc_compiles_their_kernels() {
    use monograph::backend::cuda::Compiler;
    use monograph::backend::cuda::codegen::Target;

    let source = monograph_harness::baselines::KERNEL_SOURCE;
    let mut compiler = Compiler::new(Target::SM_90).unwrap();
    compiler.cache = None;
    assert!(compiler.compile(source).unwrap().starts_with(b"\x7fELF"));
}
