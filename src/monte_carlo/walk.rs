//! Drives the runs, a block of steps at a time.

use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use super::run::NO_WINDOW;
use super::{Magnetisation, Random, Run, Survey, System, streams};
use crate::error::Setting;
use crate::memory::ensure_available;
use crate::{Error, Result};

/// The bytes of a run for each site, at most: a tally of up to 16 levels, and a copy of it.
const RUN_BYTES_PER_SITE: usize = 4096;
/// An alloy's default lowest kT, over the typical change of energy by a swap.
const ALLOY_COLDEST: f64 = 0.25;

/// How long and how widely to walk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The independent runs, whose scatter gives the error bars.
    pub runs: usize,
    /// The walkers that share a run's weights, in a system that is evaluated in batches.
    pub walkers: usize,
    /// The moves that each run tries; by default a number that grows with the system.
    pub steps: Option<u64>,
    /// The lowest and highest total energy to visit.
    pub window: Option<[f64; 2]>,
    /// The lowest kT that is wanted. A system that is evaluated in batches then spends few steps on
    /// the energies below that temperature's. An alloy has a default, since it freezes when cold.
    pub coldest: Option<f64>,
    /// The seed of all random choices.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { runs: 8, walkers: 2, steps: None, window: None, coldest: None, seed: 0 }
    }
}

impl Settings {
    fn check(&self) -> Result<()> {
        let is_interval = |[low, high]: [f64; 2]| low < high && low.is_finite() && high.is_finite();
        let (setting, rule) = if self.runs < 2 {
            (Setting::Runs, "must be at least 2")
        } else if self.walkers == 0 {
            (Setting::Walkers, "must be at least 1")
        } else if self.steps == Some(0) {
            (Setting::Steps, "must be at least 1")
        } else if !self.window.is_none_or(is_interval) {
            (Setting::Window, "must be two finite numbers, the lower first")
        } else if !self.coldest.is_none_or(|coldest| coldest.is_normal() && coldest > 0.0) {
            (Setting::Coldest, "must be positive and finite")
        } else {
            return Ok(());
        };
        Err(Error::setting(setting, rule))
    }
}

/// Independent Wang-Landau runs on one system. They do not depend on the number of threads.
pub struct Walk<'a> {
    system: System<'a>,
    pub(super) state: State,
}

/// All that a walk needs to go on. A block's random numbers follow from its number.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub settings: Settings,
    pub survey: Survey,
    pub runs: Vec<Run>,
    pub blocks: u64,
    pub steps_done: u64,
    pub steps: u64,
}

impl<'a> Walk<'a> {
    /// Surveys the system, and brings the walkers into the energy window.
    pub fn new(mut system: System<'a>, settings: &Settings) -> Result<Self> {
        let Settings { runs, walkers, steps, window, coldest, seed } = *settings;
        settings.check()?;
        let survey = system.0.survey()?;
        if !(survey.typical_change > 0.0 && survey.typical_change.is_finite()) {
            return Err(Error::Invalid(
                "every configuration has the same energy, or none that is finite".to_owned(),
            ));
        }
        let per_site = walkers.saturating_mul(6).saturating_add(RUN_BYTES_PER_SITE);
        ensure_available("the walk", per_site.saturating_mul(survey.nodes).saturating_mul(runs))?;

        let steps = steps.unwrap_or(survey.default_steps);
        let is_alloy = survey.magnetisation == Magnetisation::Conserved;
        let coldest = coldest.or(is_alloy.then_some(ALLOY_COLDEST * survey.typical_change));
        // Rounding must not put a level that is on the window's edge outside it.
        let slack = 1e-9 * survey.typical_change;
        let window = window.map_or(NO_WINDOW, |[low, high]| [low - slack, high + slack]);
        let runs = streams(seed).take(runs).map(|mut random| {
            let walkers = system.0.start(walkers, &mut random)?;
            Ok(Run::new(&survey, walkers, window, steps, coldest))
        });
        let (runs, settings) =
            (runs.collect::<Result<_>>()?, Settings { coldest, ..settings.clone() });
        let state = State { settings, survey, runs, blocks: 0, steps_done: 0, steps };
        let mut walk = Self { system, state };
        walk.enter_window()?;
        Ok(walk)
    }

    /// Takes a block of steps, a fraction of a second's worth. Returns whether any are left.
    pub fn advance(&mut self) -> Result<bool> {
        let (done, total) = self.progress();
        let steps = self.state.survey.block_steps.min(total.saturating_sub(done));
        if steps > 0 {
            self.take_block(steps)?;
            self.state.steps_done += steps;
        }
        Ok(done + steps < total)
    }

    /// The steps that each run has taken, and will have in the end.
    pub fn progress(&self) -> (u64, u64) {
        (self.state.steps_done, self.state.steps)
    }

    fn take_block(&mut self, steps: u64) -> Result<()> {
        let State { settings, runs, blocks, .. } = &mut self.state;
        *blocks += 1;
        let seed = Random::seed_from_u64(settings.seed).next_u64().wrapping_add(*blocks);
        let mut randoms: Vec<_> = streams(seed).take(runs.len()).collect();
        self.system.0.advance(runs, &mut randoms, steps)
    }

    /// A walker that does not arrive starts from where another did.
    fn enter_window(&mut self) -> Result<()> {
        let steps = self.state.survey.block_steps.min(64 * self.state.survey.nodes as u64);
        while self.state.runs.iter().any(Run::is_approaching) {
            self.take_block(steps)?;
        }
        let (Some([low, high]), runs) = (self.state.settings.window, &mut self.state.runs) else {
            return Ok(());
        };
        let judge = runs[0].clone();
        let is_inside = |energy| judge.distance(energy) == 0.0;
        let arrived =
            runs.iter().flat_map(|run| &run.walkers).find(|walker| is_inside(walker.energy));
        let Some(arrived) = arrived.cloned() else {
            let closest = runs.iter().map(Run::closest_approach);
            let closest = closest.min_by(|a, b| judge.distance(*a).total_cmp(&judge.distance(*b)));
            return Err(Error::Invalid(format!(
                "no walker reached the energy window from {low} to {high}; the closest total energy was {}",
                closest.unwrap_or_default() as f32
            )));
        };
        let walkers = runs.iter_mut().flat_map(|run| &mut run.walkers);
        walkers
            .filter(|walker| !is_inside(walker.energy))
            .for_each(|walker| walker.clone_from(&arrived));
        Ok(())
    }
}
