//! Checks and times Monograph, and a plain copy.

use std::cell::RefCell;

use monograph::backend::Backend;
use monograph::backend::cuda::{Cuda, DeviceArray, Precision};
use monograph::{Error, Result};
use monograph_harness::bench::{Problem, Runs, Times, count_sets, random};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::machine::Machine;
use crate::timing::{Replay, Stopwatch};

/// The relative error that counts as right. A ReLU that rounding flips changes a whole term.
pub fn tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::Float32 => 1e-3,
        Precision::Tf32 | Precision::Float16 => 6e-2,
    }
}

/// An SpMM or inference.
pub fn forward<M: Machine>(
    cuda: &Cuda<M>,
    problem: &Problem,
    stopwatch: Stopwatch<'_, M>,
) -> Result<Times> {
    let (machine, outputs) = (cuda.driver(), problem.expected.len());
    let (samples, channels) = (problem.case.batch, problem.case.channels);
    let bytes = (problem.inputs.len() + outputs) * size_of::<f32>();
    let sets = count_sets(machine.cache_bytes()?, bytes);
    let set = |_| {
        let input = DeviceArray::copy_of(machine, "the inputs", &problem.inputs)?;
        Ok([input, DeviceArray::new(machine, "the outputs", outputs)?])
    };
    let ends = RefCell::new((0..sets).map(set).collect::<Result<Vec<_>>>()?);
    let matrix = cuda.matrix(&problem.matrix)?;
    let predictor = problem.plan.as_ref().map(|plan| cuda.predictor(plan, &problem.parameters));
    let mut predictor = predictor.transpose()?;
    let mut replay = Replay::new(machine, |set| {
        let [input, output] = &mut ends.borrow_mut()[set];
        match &mut predictor {
            Some(predictor) => predictor.predict_views(input.view(), output.view_mut()),
            None => matrix.multiply(samples, channels, input, output),
        }
    })?;

    let mut found = vec![f32::NAN; outputs];
    ends.borrow_mut()[0][1].upload(&found)?;
    replay.run_once()?;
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
    let bytes = (problem.inputs.len() + problem.targets.len()) * size_of::<f32>();
    let sets = count_sets(machine.cache_bytes()?, bytes);
    let (inputs, targets) = (problem.inputs.repeat(sets), problem.targets.repeat(sets));
    let (mut trainer, result) = problem.trainer(cuda, &inputs, &targets)?;
    problem.check(&result, tolerance(cuda.options.precision))?;

    let mut samples = Vec::from_iter(0..(sets * batch) as u32);
    samples.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    let (steps, mut losses) = ([Problem::step(); Runs::LONGEST], [0.0; Runs::LONGEST]);
    let mut run = |order: &[u32]| {
        let count = order.len() / batch;
        trainer.run(order, &steps[..count], &mut losses[..count])
    };
    let runs = Runs::new(sets, machine.time(&mut || run(&samples[..batch]))?);

    // Here a set is a batch of the shuffled samples.
    let order = |sets: &[usize]| -> Vec<u32> {
        sets.iter().flat_map(|set| &samples[set * batch..][..batch]).copied().collect()
    };
    let orders: Vec<_> = runs.iter().map(order).collect();
    // A longer run than any before grows the trainer's arrays and records its graph again.
    orders.iter().take(2).try_for_each(|order| run(order))?;
    stopwatch.measure(&runs, |index| run(&orders[index]))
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
    let times = Replay::new(machine, |_| machine.copy(&from, &mut to))?.measure(stopwatch, 1)?;
    Ok(Times { past_l2: Some(times.warm), ..times })
}
