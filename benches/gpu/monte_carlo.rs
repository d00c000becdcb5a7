//! Times Monte Carlo swaps as a caller of `Replicas::sweep` sees them: with its copies and its waits.

use std::time::Instant;

use monograph::backend::Backend;
use monograph::backend::cpu::Cpu;
use monograph::crystal::CrystalModel;
use monograph::{Error, Result};
use monograph_harness::bench::{Case, Role, Session, Task, Times, alloy_model};
use monograph_monte_carlo::network::{Cache, Head};
use monograph_monte_carlo::{Filling, Replica, Sublattice, Sublattices, Torus, streams};

const TABLE: &str = "Monte Carlo";
/// In eV / K.
const BOLTZMANN: f64 = 8.617_333_262e-5;
/// A move's cost depends on how many are accepted. At these temperatures in kelvin the model accepts
/// 37% and 5%, as one of Cu-Ag-Au does at 800 K and at 300 K.
const TEMPERATURES: [(&str, f64); 2] = [("hot", 240.0), ("cold", 80.0)];

/// How much work there is.
struct Scale {
    /// The structures that the model is fitted to, and for how many epochs.
    fit: [usize; 2],
    /// The cells along each side, of many replicas and of one large cell.
    sides: [usize; 2],
    /// The moves of a call, for each site.
    sweeps: f64,
    /// The calls before any is timed. A random alloy accepts more moves than one in equilibrium.
    settling_calls: u64,
}

const FULL: Scale = Scale { fit: [200, 100], sides: [12, 100], sweeps: 4.0, settling_calls: 25 };
const REHEARSAL: Scale = Scale { fit: [40, 5], sides: [3, 4], sweeps: 0.25, settling_calls: 1 };

/// Times one tried swap, in many replicas and in one large cell, at two temperatures.
pub fn run(
    device: &dyn Backend,
    cpu: &Cpu,
    session: &mut Session,
    is_rehearsal: bool,
) -> Result<()> {
    let (scale, mut model) = (if is_rehearsal { &REHEARSAL } else { &FULL }, None);
    for (name, side) in ["replicas", "one cell"].into_iter().zip(scale.sides) {
        for (heat, kelvin) in TEMPERATURES {
            let case = Case::new(TABLE, format!("{name}, {heat}"), Task::Spmm, "", [0, 0]);
            if !session.wants(&case) {
                continue;
            }
            session.run(session.entry(&case, "Monograph", Role::Ours), |session, id| {
                let model = match &mut model {
                    Some(model) => model,
                    none => none.insert(alloy_model(cpu, scale.fit[0], scale.fit[1])?),
                };
                let beta = 1.0 / (BOLTZMANN * kelvin);
                measure(device, model, (side, beta), scale, |calls| session.median(id, calls))
            })?;
        }
    }
    Ok(())
}

/// `median` gets a function that makes so many calls, and gives the seconds of one.
fn measure(
    device: &dyn Backend,
    model: &CrystalModel,
    (side, beta): (usize, f64),
    scale: &Scale,
    median: impl FnOnce(&mut dyn FnMut(u64) -> Result<f64>) -> Result<f64>,
) -> Result<Times> {
    let torus = Torus::new(model.lattice(), [side; 3]).expect("the cell has sites");
    let (network, sites) = (model.local_network(&torus, 0..model.members())?, torus.sites());
    if !matches!(network.head(), Head::Squares(_)) {
        return Err(Error::Invalid("the model is no sum of squares".to_owned()));
    }
    let filling = Filling::Fixed((0..3).map(|it| (sites + it) / 3).collect());
    let all = vec![Sublattice { occupants: vec![0, 1, 2], filling }];
    let sublattices = Sublattices { sites, species: 3, pattern: torus.pattern(), all };
    let mut device = device.replicas(&network, &sublattices)?;
    let count = device.width() as u64;
    let mut replicas = Vec::from_iter((0..count).zip(streams(0)).map(|(seed, mut random)| {
        Replica { occupants: sublattices.random(&mut random), energy: f64::NAN, beta, seed }
    }));
    device.load(&mut replicas)?;

    let (moves, mut tried) = ((scale.sweeps * sites as f64) as u64, 0);
    let mut time = |calls: u64| {
        let start = Instant::now();
        for _ in 0..calls {
            replicas.iter_mut().for_each(|replica| replica.seed += count);
            tried = device.sweep(&mut replicas, moves)?;
        }
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    };
    time(scale.settling_calls)?;
    // Every call tries as many moves, unless a region happens to hold one kind of atom.
    let warm = median(&mut time)? / tried as f64;

    // The device's sums have been through every move, and the CPU's are made anew.
    let (tables, Replica { occupants, energy, .. }) = (device.tables(), &replicas[0]);
    let expected = Cache::new(tables, occupants).energy(tables);
    let is_right = (energy - expected).abs() < 1e-9 * sites as f64;
    if !(is_right && sublattices.allows(occupants)) {
        return Err(Error::Invalid(format!(
            "a replica has {energy} eV, and the CPU finds {expected}"
        )));
    }
    let tiles: usize = tables.tiling.grid().iter().product();
    let note =
        format!("{count} × {sites} sites; tiles of each: {tiles}; links: {}", network.links());
    Ok(Times { warm, past_l2: None, note })
}
