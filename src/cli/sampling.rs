//! What `simulate` and `ising thermo` share: the system, and running it to the end in a folder.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::builder::BoolishValueParser;
use monograph::crystal::CrystalModel;
use monograph::data::Scaling;
use monograph::error::{Holds, Setting};
use monograph::ising::{Experiment, Hamiltonian, Sign};
use monograph::monte_carlo::{BOLTZMANN_EV, Contents, Estimate, System};
use monograph::store::{RunFolder, RunKind};
use monograph::trained::TrainedModel;
use monograph::{Error, Result};

use super::compute::Compute;
use super::graph::GraphArgs;
use super::numbers::{potential, share, supercell};
use super::words::{default_word, one_of};
use super::{folder, interrupt, progress};

/// Saves come no sooner than this, and take no more than one part in so many of the time.
const SAVE_INTERVAL: Duration = Duration::from_secs(5);
const SAVING: u32 = 20;
/// Past this kT over a move's typical energy, every configuration is as likely as another.
const FAR_TOO_HOT: f64 = 30.0;

#[derive(clap::Args)]
pub struct SystemArgs {
    /// For a crystal's model: the copies of its lattice's cell along each vector.
    #[arg(long, value_name = "AxBxC", value_parser = supercell, requires = "model", conflicts_with_all = ["graph", "scaling"])]
    supercell: Option<[usize; 3]>,
    /// Each species' share, as in Cu=3,Au=1 [default: equal shares or free spins, if training
    /// covers them, and otherwise its mean composition].
    #[arg(long, value_name = "NAME=SHARE,…", value_delimiter = ',', value_parser = share, allow_hyphen_values = true)]
    composition: Vec<(String, f64)>,
    /// Let species turn into each other, as in Cu=0,Au=0.4. `simulate` also takes a range: Au=0:1:21.
    #[arg(long, value_name = "NAME=μ,…", value_delimiter = ',', value_parser = potential, allow_hyphen_values = true)]
    chemical_potentials: Vec<(String, Vec<f64>)>,
    /// Energies are in eV, and temperatures in kelvin. A crystal's always are.
    #[arg(long)]
    kelvin: bool,
    /// The sign of the exact Hamiltonian.
    #[arg(long, value_parser = one_of::<Sign>(), default_value = default_word::<Sign>())]
    #[arg(conflicts_with = "model")]
    sign: Sign,
    /// Whether the model predicts a total energy or one per site, if training did not record it.
    #[arg(long, value_parser = one_of::<Scaling>(), requires = "model")]
    scaling: Option<Scaling>,
    /// Keep each species to the nodes where a model's training arrays had it.
    #[arg(long, value_name = "yes|no", default_value = "yes", action = clap::ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true, conflicts_with = "supercell")]
    sublattices: bool,
    /// Use the model on a graph or at a composition that is unlike those of its training.
    #[arg(long, requires = "model")]
    extrapolate: bool,
    /// The folder for tables, plots and the saved state [default: a new number, in a folder named
    /// as the command is].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Go on from the saved state, for longer if you like.
    #[arg(long)]
    pub resume: bool,
    /// Replace an earlier result in the folder.
    #[arg(long, conflicts_with = "resume")]
    overwrite: bool,
    #[command(flatten)]
    graph: GraphArgs,
    #[command(flatten)]
    pub compute: Compute,
}

/// The unit of temperature.
#[derive(Clone, Copy)]
pub struct Unit {
    pub is_kelvin: bool,
}

/// A sampler that works in short steps, and can be saved between them.
pub trait Sampler {
    const KIND: RunKind;
    /// Where its folders are numbered, its saved state, and its results.
    const FILES: (&str, &str, &[&str]);

    /// Returns the share that is done, until all is.
    fn step(&mut self) -> Result<Option<f64>>;

    fn save_to(&self, path: &Path) -> Result<()>;
}

impl SystemArgs {
    /// Opens a model, or else takes the graph's exact Hamiltonian, and gives that to `work`.
    pub fn with_system<T>(
        &self,
        model: Option<&Path>,
        work: impl FnOnce(System<'_>, Unit) -> Result<T>,
    ) -> Result<T> {
        let (composition, chemical_potentials) =
            (self.composition.clone(), self.chemical_potentials.clone());
        let contents = Contents { composition, chemical_potentials };
        let work = |system: System<'_>, is_kelvin| {
            let atoms = Vec::from_iter(
                system.atoms().iter().map(|(name, atoms)| format!("{name}={atoms}")),
            );
            system.sublattices().inspect(|it| note!("Sublattices with a choice of species: {it}"));
            if !atoms.is_empty() {
                note!("Composition: {}", atoms.join(","));
            }
            work(system, Unit { is_kelvin })
        };
        let Some(folder) = model else {
            self.compute.use_cpu()?;
            let hamiltonian =
                Hamiltonian::new(&self.graph.read_or(Experiment::LATTICE)?, self.sign)?;
            return work(System::of_spins(&hamiltonian, &contents)?, self.kelvin);
        };
        let backend = self.compute.open_for_blocks()?;
        if CrystalModel::is_at(folder)? || self.supercell.is_some() {
            let model = CrystalModel::load(folder)?;
            let model = if self.extrapolate { model.extrapolating() } else { model };
            let rule = "is needed for a crystal's model, as in 8x8x8".to_owned();
            let repeats =
                self.supercell.ok_or(Error::Setting { setting: Setting::Supercell, rule })?;
            let system = System::of_crystal(&model, &*backend, repeats, &contents)?;
            note!(
                "Model: {} × {} on {} sites of {}",
                model.members(),
                model.network(),
                system.sites(),
                model.lattice()
            );
            return work(system, true);
        }
        let model = match self.graph.read()? {
            Some(graph) => TrainedModel::load_on(folder, graph, self.scaling)?,
            None => {
                let model = TrainedModel::load(folder)?;
                model.ensure_graph()?;
                let graph = model.graph().clone();
                model.on_graph(graph, self.scaling)?
            }
        };
        let model = if self.extrapolate { model.extrapolating() } else { model };
        let model = if self.sublattices { model } else { model.without_sublattices() };
        let system = System::of_model(&model, &*backend, &contents)?;
        note!("Model: {} on {} sites", model.model(), system.sites());
        work(system, self.kelvin)
    }

    /// The folder, and the state that is to be resumed from it.
    pub fn open_folder<S: Sampler>(&self) -> Result<(RunFolder, Option<PathBuf>)> {
        let (parent, state, results) = S::FILES;
        let folder =
            folder::open(S::KIND, self.out.as_deref(), parent, self.resume, self.overwrite)?;
        let state = folder.claim(state)?;
        results.iter().try_for_each(|name| folder.claim(name).map(drop))?;
        if self.resume && !state.exists() {
            if let Some(name) = results.iter().find(|name| folder.path().join(name).exists()) {
                return Err(Error::Folder {
                    path: folder.path().to_owned(),
                    holds: Holds::Results(name),
                });
            }
            note!("There is no saved state in {}, so this is a new run", folder.path().display());
        }
        Ok((folder, Some(state).filter(|it| self.resume && it.exists())))
    }
}

impl Unit {
    /// Its energy.
    pub fn boltzmann(self) -> f64 {
        if self.is_kelvin { BOLTZMANN_EV } else { 1.0 }
    }

    pub fn label(self) -> &'static str {
        if self.is_kelvin { "Temperature (K)" } else { "Temperature" }
    }

    /// A line for temperatures that were probably meant in kelvin, which also goes to standard error.
    pub fn hint(self, temperatures: &[f64], typical_change: f64) -> String {
        if self.is_kelvin
            || temperatures.is_empty()
            || temperatures.iter().any(|&it| it < FAR_TOO_HOT * typical_change)
        {
            return String::new();
        }
        let hint = format!(
            "Every temperature is far above the energy of a move, about {}, so the heat capacity is near 0. \
             If energies are in eV and temperatures in kelvin, add --kelvin.",
            monograph::text::significant(typical_change)
        );
        note!("{hint}");
        hint + "\n"
    }
}

/// Samples to the end, and saves on the way. The first Ctrl-C saves and stops.
pub fn finish<S: Sampler>(sampler: &mut S, folder: &RunFolder) -> Result<()> {
    let (_, state, results) = S::FILES;
    // Any results that are there belong to another run, or to an earlier state of this one.
    let save = |sampler: &S| {
        folder.remove(results).and_then(|()| sampler.save_to(&folder.path().join(state)))
    };
    let (done, was_asked_to_stop) = interrupt::deferred(|is_asked_to_stop| {
        let (mut show, mut next_save) =
            (progress::with_time_left("Sampling"), Instant::now() + SAVE_INTERVAL);
        while let Some(share) = sampler.step()?.filter(|_| !is_asked_to_stop()) {
            show(share);
            let now = Instant::now();
            if now > next_save {
                save(sampler)?;
                next_save = Instant::now() + SAVE_INTERVAL.max(SAVING * now.elapsed());
            }
        }
        save(sampler)
    });
    done.inspect(|()| progress::exit_if_interrupted(was_asked_to_stop, folder.path()))
}

/// Shows the error's first two digits, and six decimals at most.
pub fn with_error(Estimate { mean, error }: Estimate) -> String {
    let decimals = (1.0 - error.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{mean:.decimals$} ± {error:.decimals$}")
}
