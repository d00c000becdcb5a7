//! Monograph on a GPU, beside cuBLAS and cuSPARSE. See docs/gpu-benchmarks.md.

mod collector;
mod machine;
mod monte_carlo;
#[cfg(feature = "cuda")]
mod nvidia;
mod ours;
mod precompile;
mod rivals;
mod suite;
mod timing;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use monograph::backend::cpu::Cpu;
use monograph::backend::cuda::{Cuda, Options};
use monograph::{Error, Result};
use monograph_harness::bench::{self, Case, Flags, Problem, Record, Role, Session, Task};
use monograph_harness::emulator::{Emulator, Order};

use self::machine::Machine;
use self::suite::Turn;
use self::timing::Stopwatch;

/// The values of the copy that measures the bandwidth: 512 MB.
const COPY_LENGTH: usize = 1 << 27;
#[cfg(not(feature = "cuda"))]
const NO_CUDA: &str = "this build lacks --features cuda";

/// Times Monograph on a GPU, beside cuBLAS and cuSPARSE
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    flags: Flags,
    /// Runs a few tiny cases in the emulator, which checks results and measures nothing
    #[arg(long)]
    rehearse: bool,
    /// Leaves out the baselines, as for a profiler
    #[arg(long)]
    ours_only: bool,
    /// Only writes the kernels that the cases load on an H100 into a folder, as source
    #[arg(long, value_name = "DIR")]
    sources: Option<PathBuf>,
    /// Only compiles these sources for an H100, into the kernel cache
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "sources")]
    compile: Vec<PathBuf>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    bench::exit_code(if let Some(folder) = &args.sources {
        let mut cases = [suite::experiment_cases(), suite::cases()].concat();
        cases.retain(|case| args.flags.wants(case));
        precompile::write_sources(&cases, folder)
    } else if !args.compile.is_empty() {
        precompile::compile_files(&args.compile)
    } else if args.rehearse {
        run(Emulator::new(Order::Forward), args)
    } else {
        run_on_gpu(args)
    })
}

/// `cargo bench` and `cargo test --benches` go on without a GPU.
fn run_on_gpu(args: Args) -> Result<()> {
    #[cfg(feature = "cuda")]
    let cause = match monograph::backend::cuda::Gpu::new() {
        Ok(gpu) => return run(gpu, args),
        Err(error) => error.to_string(),
    };
    #[cfg(not(feature = "cuda"))]
    let cause = (args, NO_CUDA.to_owned()).1;
    if std::env::var_os("MONOGRAPH_REQUIRE_GPU").is_some() {
        return Err(Error::Device(cause));
    }
    eprintln!("The GPU benchmarks are skipped: {cause}");
    Ok(())
}

fn run<M: Machine>(machine: M, args: Args) -> Result<()> {
    let properties = machine.properties().clone();
    let mut session = Session::new("gpu", args.flags, properties.name.clone(), args.rehearse)?;
    let (cpu, mut cuda) = (Cpu::new(None)?, Cuda::new(machine, Options::default())?);
    if !args.ours_only {
        copy(cuda.driver(), &mut session, if args.rehearse { 1000 } else { COPY_LENGTH })?;
    }

    let mut cases = if args.rehearse { suite::rehearsal_cases() } else { suite::cases() };
    cases.retain(|case| session.wants(case));
    let tunings = if args.rehearse { 2 } else { usize::MAX };
    let turns = suite::all_turns(&cases, &properties, tunings, |turn| {
        !(session.has_run(&entry(&session, turn)) || args.ours_only && turn.family.is_some())
    });
    // The turn that loads such a kernel fails in its own time.
    if let Err(error) = cuda.driver().precompile(&suite::sources(&turns)) {
        eprintln!("A kernel does not compile: {error}");
    }

    for (case, turns) in cases.iter().zip(&turns).filter(|(_, turns)| !turns.is_empty()) {
        let problem = Problem::new(case, &cpu);
        turns.iter().try_for_each(|turn| take(turn, &problem, &mut cuda, &mut session))?;
    }
    cuda.options = Options::default();
    monte_carlo::run(&cuda, &cpu, &mut session, args.rehearse)?;
    session.finish()
}

fn entry(session: &Session, turn: &Turn) -> Record {
    let role = if turn.family.is_some() { Role::Baseline } else { Role::Ours };
    let has_choice = !matches!(turn.case.task, Task::Spmm);
    let precision = if has_choice { turn.options.precision.to_string() } else { String::new() };
    Record { precision, ..session.entry(&turn.case, turn.name, role) }
}

fn take<M: Machine>(
    turn: &Turn,
    problem: &Result<Problem>,
    cuda: &mut Cuda<M>,
    session: &mut Session,
) -> Result<()> {
    cuda.options = turn.options;
    let machine = cuda.driver();
    let bytes = problem.as_ref().ok().and_then(Problem::bytes);
    session.run(Record { bytes, ..entry(session, turn) }, |session, id| {
        let problem = problem.as_ref().map_err(|error| Error::Invalid(error.to_string()))?;
        let stopwatch = Stopwatch { machine, session, id };
        match turn.family {
            Some(family) => rivals::measure(family, turn.options.precision, problem, stopwatch),
            None if problem.case.trains() => ours::steps(cuda, problem, stopwatch),
            None => ours::forward(cuda, problem, stopwatch),
        }
    })?;
    // A fault in a kernel spoils the context for good, and would fail all later contenders.
    let spoiled = |error| Error::Device(format!("{error}; go on with --resume"));
    machine.time(&mut || Ok(())).map(drop).map_err(spoiled)
}

fn copy(machine: &impl Machine, session: &mut Session, length: usize) -> Result<()> {
    let case = Case::new("Workloads, copy", "device to device", Task::Spmm, "", [0, 0]);
    if !session.wants(&case) {
        return Ok(());
    }
    let bytes = Some(2 * length * size_of::<f32>());
    let record = Record { bytes, ..session.entry(&case, "copy", Role::Baseline) };
    session.run(record, |session, id| ours::copy(length, Stopwatch { machine, session, id }))
}
