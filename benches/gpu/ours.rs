//! Checks and times Monograph, and a plain copy.

use std::cell::RefCell;

use monograph::backend::cuda::{Cuda, DeviceArray, Precision};
use monograph::{Error, Result};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::baselines::Ends;
use crate::common::problem::random;
use crate::common::{Problem, Times};
use crate::machine::Machine;
use crate::timing::{Replay, Stopwatch, count_sets};

/// A run of steps copies its order in and its losses out, so it should last about this long, as
/// an epoch of the Ising experiment would.
const RUN_SECONDS: f64 = 5e-3;

/// The relative error that counts as right. A ReLU that rounding flips changes a whole term.
pub fn tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::Float32 => 1e-3,
        Precision::Tf32 | Precision::Float16 => 3e-2,
    }
}

/// Sets of these inputs, each with the targets or with room for the outputs.
pub fn upload<'a, M: Machine>(
    machine: &'a M,
    problem: &Problem,
    inputs: &[f32],
) -> Result<Vec<Ends<'a, M>>> {
    let trains = problem.case.trains();
    let outputs = if trains { problem.targets.len() } else { problem.expected.len() };
    let set = |_| {
        let mut end = DeviceArray::new(machine, "the outputs", outputs)?;
        end.upload(if trains { &problem.targets } else { &[] })?;
        Ok([DeviceArray::copy_of(machine, "the inputs", inputs)?, end])
    };
    (0..count_sets(machine, inputs.len() + outputs)?).map(set).collect()
}

/// An SpMM or inference.
pub fn forward<M: Machine>(
    cuda: &Cuda<M>,
    problem: &Problem,
    stopwatch: Stopwatch<'_, M>,
) -> Result<Times> {
    let ends = RefCell::new(upload(cuda.driver(), problem, &problem.inputs)?);
    let (samples, channels, sets) =
        (problem.case.batch, problem.case.channels, ends.borrow().len());
    let matrix = cuda.matrix(&problem.matrix)?;
    let predictor =
        problem.plan.as_ref().map(|plan| cuda.resident_predictor(plan, &problem.parameters));
    let mut predictor = predictor.transpose()?;
    let mut replay = Replay::new(cuda.driver(), sets, |set| {
        let [input, output] = &mut ends.borrow_mut()[set];
        match &mut predictor {
            Some(predictor) => predictor.predict_resident(samples, input, output),
            None => matrix.multiply(samples, channels, input, output),
        }
    })?;

    let mut found = vec![f32::NAN; problem.expected.len()];
    ends.borrow_mut()[0][1].upload(&found)?;
    replay.run(0)?;
    ends.borrow()[0][1].download(&mut found)?;
    problem.check(&found, tolerance(cuda.options.precision))?;
    replay.measure(stopwatch, sets)
}

/// Steps as `monograph train` takes them: in runs, on samples gathered in random order.
pub fn steps<M: Machine>(
    cuda: &Cuda<M>,
    problem: &Problem,
    stopwatch: Stopwatch<'_, M>,
) -> Result<Times> {
    let (machine, batch) = (cuda.driver(), problem.case.batch);
    let sets = count_sets(machine, problem.inputs.len() + problem.targets.len())?;
    let (inputs, targets) = (problem.inputs.repeat(sets), problem.targets.repeat(sets));
    let (mut trainer, result) = problem.trainer(cuda, &inputs, &targets)?;
    problem.check(&result, tolerance(cuda.options.precision))?;

    let mut samples = Vec::from_iter(0..(sets * batch) as u32);
    samples.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    let (steps, mut losses) = ([Problem::step(); 256], [0.0; 256]);
    let mut run = |order: &[u32]| {
        let count = order.len() / batch;
        trainer.run(order, &steps[..count], &mut losses[..count])
    };
    let one_step = machine.time(&mut || run(&samples[..batch]))?;
    let length = ((RUN_SECONDS / one_step) as usize).clamp(2, steps.len());

    // Here a set is a run: of one batch again and again, or of the next few of all batches.
    let mut orders = vec![samples[..batch].repeat(length)];
    let mut endless = samples.iter().copied().cycle();
    let rotating = if sets > 1 { sets.div_ceil(length) } else { 0 };
    orders.extend((0..rotating).map(|_| endless.by_ref().take(length * batch).collect()));
    // The first long run grows the trainer's arrays and records its graph again.
    run(&orders[0])?;
    stopwatch.measure(orders.len(), length, |set| run(&orders[set]))
}

/// A copy of so many values, which must be far more than L2 holds.
pub fn copy<M: Machine>(length: usize, stopwatch: Stopwatch<'_, M>) -> Result<Times> {
    let (machine, values) = (stopwatch.machine, random(length, -1.0..1.0));
    let from = DeviceArray::copy_of(machine, "a copy", &values)?;
    let (mut to, mut found) = (DeviceArray::new(machine, "a copy", length)?, vec![0.0; length]);
    machine.copy(&from, &mut to).and_then(|()| to.download(&mut found))?;
    if found != values {
        return Err(Error::Invalid("wrong: the copy differs".to_owned()));
    }
    let times = stopwatch.measure(1, 1, |_| machine.copy(&from, &mut to))?;
    Ok(Times { past_l2: Some(times.warm), ..times })
}
