//! The training loop: slices of steps, the end of each epoch, and saving now and then.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::checkpoint::{Checkpoint, Epoch};
use super::evaluate::Evaluator;
use super::objective::Objective;
use super::{Outcome, Progress, RunFolder, Scores, Timing, constant};
use crate::backend::{Backend, Step, Trainer};
use crate::data::Dataset;
use crate::trained::{TrainedModel, format};
use crate::{Error, Result};

/// How long the device works before the observer hears of it.
const SLICE: Duration = Duration::from_millis(100);
/// Saves are at least this far apart, and at least `SAVE_SPACING` times their own duration.
const SAVE_INTERVAL: Duration = Duration::from_millis(250);
const SAVE_SPACING: u32 = 50;
/// A run has diverged when a step's loss is this many times the first step's, or times one.
const STEP_LOSS_GROWTH: f64 = 1e6;
/// The same for the mean loss of its last epoch.
const LAST_EPOCH_LOSS_GROWTH: f64 = 100.0;
/// The same for the loss of the weights that it ends with.
const FINAL_LOSS_GROWTH: f64 = 10.0;

pub(super) struct Session<'a> {
    data: &'a Dataset,
    model: &'a TrainedModel,
    folder: Option<&'a RunFolder>,
    trainer: Trainer<'a>,
    evaluator: Evaluator<'a>,
    /// Its state lags behind the trainer's until [`Session::fetch_state`].
    run: Checkpoint,
    steps_per_epoch: u64,
    slice_steps: u64,
    next_save: Instant,
    timing: Timing,
}

impl<'a> Session<'a> {
    pub fn new(
        backend: &'a dyn Backend,
        data: &'a Dataset,
        (model, objective): (&'a TrainedModel, &'a Objective),
        run: Checkpoint,
        folder: Option<&'a RunFolder>,
    ) -> Result<Self> {
        let (batch_size, optimizer) = (run.recipe.batch_size, run.recipe.optimizer);
        let set = objective.training_set(data);
        let trainer = backend.trainer(&model.plan, set, batch_size, optimizer, &run.state)?;
        let evaluator = Evaluator::new(backend, data, model, objective, &run.state.parameters)?;
        if folder.is_some() {
            format::ensure_room_to_save(model)?;
        }
        Ok(Self {
            data,
            model,
            folder,
            trainer,
            evaluator,
            run,
            steps_per_epoch: data.split.train.samples.len().div_ceil(batch_size) as u64,
            slice_steps: 1,
            next_save: Instant::now() + SAVE_INTERVAL,
            timing: Timing::default(),
        })
    }

    pub fn run(mut self, mut observe: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<Outcome> {
        while !self.run.is_finished() {
            let (epoch, order) = (self.run.history.len(), self.shuffled_samples());
            while self.run.history.len() == epoch {
                self.take_slice(&order)?;
                if self.run.position.steps.is_multiple_of(self.steps_per_epoch) {
                    self.end_epoch()?;
                }
                if observe(&self.progress()).is_break() {
                    self.save()?;
                    return Err(Error::Interrupted);
                }
                if Instant::now() >= self.next_save {
                    self.save()?;
                }
            }
        }
        self.finish()
    }

    fn shuffled_samples(&self) -> Vec<u32> {
        let seed = self.run.recipe.shuffle_seed(self.run.history.len());
        let mut order = self.data.split.train.samples.clone();
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        order
    }

    fn total_steps(&self) -> u64 {
        self.run.recipe.epochs as u64 * self.steps_per_epoch
    }

    /// Takes the epoch's next steps. How many depends on the clock, but no result does.
    fn take_slice(&mut self, order: &[u32]) -> Result<()> {
        let (taken, batch_size) = (self.run.position.steps, self.run.recipe.batch_size);
        let first = taken % self.steps_per_epoch;
        let count = self.slice_steps.min(self.steps_per_epoch - first);
        let order = &order[first as usize * batch_size..];
        let order = &order[..order.len().min(count as usize * batch_size)];
        let step = |taken| self.run.recipe.step(taken, self.total_steps());
        let steps: Vec<Step> = (taken..taken + count).map(step).collect();
        let mut losses = vec![0.0; steps.len()];

        let start = Instant::now();
        self.trainer.run(order, &steps, &mut losses)?;
        let seconds = start.elapsed().as_secs_f64();
        self.timing.steps += count;
        self.timing.stepping += seconds;
        self.slice_steps = ((SLICE.as_secs_f64() / seconds * count as f64) as u64).max(1);

        for (batch, loss) in order.chunks(batch_size).zip(losses.into_iter().map(f64::from)) {
            if self.run.position.steps == 0 {
                self.run.position.first_loss = loss;
            }
            self.run.position.steps += 1;
            self.run.position.epoch_loss += loss * batch.len() as f64;
            self.check_loss(loss, STEP_LOSS_GROWTH)?;
        }
        Ok(())
    }

    fn check_loss(&self, loss: f64, growth: f64) -> Result<()> {
        let first = self.run.position.first_loss;
        if loss.is_finite() && loss <= growth * first.max(1.0) {
            return Ok(());
        }
        Err(self.diverged(&format!("the loss went from {first:.3} to {loss:.3e}")))
    }

    fn diverged(&self, sign: &str) -> Error {
        let epoch = self.run.position.steps.div_ceil(self.steps_per_epoch);
        let learning_rate = Some(self.run.recipe.learning_rate);
        Error::Diverged { cause: format!("in epoch {epoch}: {sign}"), learning_rate }
    }

    fn fetch_state(&mut self) -> Result<()> {
        self.run.state = self.trainer.state()?;
        if self.run.state.parameters.iter().all(|parameter| parameter.is_finite()) {
            return Ok(());
        }
        Err(self.diverged("a weight is no longer finite"))
    }

    fn end_epoch(&mut self) -> Result<()> {
        let (split, start) = (&self.data.split, Instant::now());
        let mut validation = None;
        if !split.validation.is_empty() {
            self.fetch_state()?;
            validation =
                Some(self.evaluator.evaluate(&self.run.state.parameters, &split.validation)?);
        }
        let (loss, score) = validation.map(|(loss, scorer)| (loss, scorer.finish())).unzip();
        let (score, total_steps) = (score.flatten().unwrap_or_default(), self.total_steps());

        let Checkpoint { recipe, position, state, best, history, .. } = &mut self.run;
        history.push(Epoch {
            learning_rate: recipe.rate(position.steps - 1, total_steps),
            train_loss: std::mem::take(&mut position.epoch_loss) / split.train.samples.len() as f64,
            validation_loss: loss,
            validation_mae: score.mae,
            validation_rmse: score.rmse,
            validation_accuracy: score.accuracy,
        });
        let lowest = position.best_epoch.and_then(|epoch| history[epoch - 1].validation_loss);
        if loss.is_some_and(|loss| loss < lowest.unwrap_or(f64::INFINITY)) {
            position.best_epoch = Some(history.len());
            best.clone_from(&state.parameters);
        }
        self.timing.evaluating += start.elapsed().as_secs_f64();
        Ok(())
    }

    fn progress(&self) -> Progress {
        Progress {
            steps: self.run.position.steps,
            total_steps: self.total_steps(),
            epochs: self.run.history.len(),
            total_epochs: self.run.recipe.epochs,
            last_epoch: self.run.history.last().copied(),
        }
    }

    fn save(&mut self) -> Result<()> {
        let start = Instant::now();
        if let Some(folder) = self.folder {
            self.fetch_state()?;
            folder.save(&self.run, self.model)?;
        }
        self.next_save = Instant::now() + SAVE_INTERVAL.max(SAVE_SPACING * start.elapsed());
        Ok(())
    }

    fn finish(mut self) -> Result<Outcome> {
        self.fetch_state()?;
        let (parameters, start) = (self.run.kept_parameters().to_vec(), Instant::now());
        let [train, validation, test] =
            self.data.split.parts().map(|part| self.evaluator.evaluate(&parameters, part));
        let (train_loss, train) = train?;
        self.timing.evaluating += start.elapsed().as_secs_f64();
        self.check_loss(train_loss, FINAL_LOSS_GROWTH)?;
        let last_loss = self.run.history.last().map_or(0.0, |epoch| epoch.train_loss);
        self.check_loss(last_loss, LAST_EPOCH_LOSS_GROWTH)?;
        self.save()?;
        let scores = Scores::of_parts([train, validation?.1, test?.1]);
        Ok(Outcome {
            model: TrainedModel { parameters, ..self.model.clone() },
            no_better_than_constant: constant::unbeaten_targets(self.data, &scores),
            scores,
            best_epoch: self.run.position.best_epoch,
            stopped_early: self.run.has_stopped_early(),
            recipe: self.run.recipe,
            history: self.run.history,
            timing: self.timing,
        })
    }
}
