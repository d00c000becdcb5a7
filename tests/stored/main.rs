//! What users have stored opens whole in every release, and a damaged file is refused.
//!
//! The release with format version 1 wrote all of `format-1/`, with the results that it gave.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use monograph::advise::Advisor;
use monograph::io::read_array;
use monograph::ising::thermo::{Settings, System, Walk};
use monograph::ising::{Hamiltonian, Sign};
use monograph::linalg::smoother::Smoother;
use monograph::train::{Earlier, RunFolder};
use monograph::trained::TrainedModel;
use serde_json::Value;
use tempfile::TempDir;

const ALLOY: &str = "--graph edges.csv --data alloy.npz --device cpu";
const WALK: &str = "ising thermo --graph torus:4x4 --runs 4 --temperatures 2,3 --out walk --resume";

/// A copy of the fixtures, to run the command line in.
struct Stored(TempDir);

impl Stored {
    fn new() -> Self {
        let stored = Self(TempDir::new().unwrap());
        copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1"), stored.0.path());
        stored
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> Value {
        let mut command = Command::new(env!("CARGO_BIN_EXE_monograph"));
        let output =
            command.current_dir(&self.0).args(arguments.split(' ')).arg("--json").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    #[track_caller]
    fn assert_predicts(&self, run: &str, samples: &str, expected: &str, tolerance: f64) {
        self.run(&format!("predict {run} --x {samples} --out y.npy --device cpu"));
        let [found, expected] =
            ["y.npy", expected].map(|it| read_array::<f64>(&self.path(it), "").unwrap());
        assert_eq!(found.shape, expected.shape);
        assert!(found.values.iter().zip(&expected.values).all(|(a, b)| (a - b).abs() < tolerance));
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => drop(fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

#[test]
fn a_model_of_version_1_predicts_as_it_did() {
    let stored = Stored::new();
    stored.assert_predicts("alloy", "alloy.npz", "alloy-predictions.npy", 1e-6);
    stored.run(&format!("train {ALLOY} --resume --out alloy"));
    stored.assert_predicts("alloy", "alloy.npz", "alloy-predictions.npy", 1e-6);
}

#[test]
fn an_interrupted_run_of_version_1_goes_on_with_its_split_and_its_scaling() {
    let stored = Stored::new();
    let metrics = || fs::read_to_string(stored.path("interrupted/metrics.csv")).unwrap();
    let before = metrics();
    let [first, again] =
        [(); 2].map(|()| stored.run(&format!("train {ALLOY} --resume --out interrupted")));
    assert!(metrics().starts_with(&before) && first["epochs"].as_u64() > Some(200));
    assert!(first["test"]["rmse"].as_f64().unwrap() < 1e-3 && first["test"] == again["test"]);
    let report = stored.run("predict interrupted --x alloy.npz --out y.npy --device cpu");
    assert_eq!(report["target"]["scaling"], "intensive");
}

/// Its channels were standardised, its weights were not, and `cheb` took in-degrees, by other rules
/// than today's.
#[test]
fn real_values_on_a_directed_graph_keep_their_meaning() {
    let stored = Stored::new();
    stored.assert_predicts("directed", "directed.npz", "directed-predictions.npy", 1e-5);
    stored
        .run("train --graph directed.mtx --data directed.npz --device cpu --resume --out directed");
    stored.assert_predicts("directed", "directed.npz", "directed-predictions.npy", 1e-5);
}

#[test]
fn a_smoother_an_advisor_and_a_walk_of_version_1_give_what_they_did() {
    let stored = Stored::new();
    let learned = |report: Value| report["learned"].as_f64().unwrap();
    let found = learned(stored.run("smoother evaluate smoother --matrix matrix.mtx --device cpu"));
    assert!((found - learned(stored.json("smoother-evaluation.json"))).abs() < 1e-6);
    let features = "angle=3,decades=0.3,log_eps=2.5,n=8000";
    let choice = stored.run(&format!("advise choose advisor.json --features {features}"));
    assert_eq!(choice, stored.json("advisor-choice.json"));
    let (found, expected) = (stored.run(WALK), stored.json("walk-result.json"));
    for key in ["energy", "heat_capacity", "ln_g", "steps"] {
        assert_eq!(found[key], expected[key]);
    }
}

#[test]
fn a_flipped_bit_or_a_zeroed_block_is_refused_in_every_format() {
    let stored = Stored::new();
    stored.run(&format!("train {ALLOY} --resume --out alloy"));
    stored.run(WALK);
    Smoother::load(&stored.path("smoother")).unwrap().save(&stored.path("smoother")).unwrap();
    Advisor::load(&stored.path("advisor.json"))
        .unwrap()
        .save(&stored.path("advisor.json"))
        .unwrap();

    let hamiltonian = Hamiltonian::new(&"torus:4x4".parse().unwrap(), Sign::Minus).unwrap();
    let open = |path: &Path| match path.file_stem().unwrap().to_str().unwrap() {
        "model" => TrainedModel::load(path).map(drop),
        "checkpoint" => RunFolder::open(path.parent().unwrap(), Earlier::Resume)?
            .data_options(Default::default())
            .map(drop),
        "smoother" => Smoother::load(path).map(drop),
        "advisor" => Advisor::load(path).map(drop),
        _ => Walk::new(System::exact(&hamiltonian), &Settings { runs: 4, ..Settings::default() })?
            .resume(path),
    };
    for name in [
        "alloy/model.safetensors",
        "alloy/checkpoint.safetensors",
        "smoother/smoother.safetensors",
        "advisor.json",
        "walk/walk.json",
    ] {
        let (path, whole) = (stored.path(name), fs::read(stored.path(name)).unwrap());
        open(&path).unwrap();
        let assert_refused = |damage: &dyn Fn(&mut [u8])| {
            let mut bytes = whole.clone();
            damage(&mut bytes);
            fs::write(&path, bytes).unwrap();
            assert!(open(&path).is_err_and(|error| error.to_string().contains(name)), "{name}");
        };
        // The envelope itself lies in the first bytes.
        for place in (0..80).chain((80..whole.len()).step_by(whole.len() / 60)) {
            assert_refused(&|bytes| bytes[place] ^= 1 << (place % 8));
        }
        assert_refused(&|bytes| bytes[whole.len() - 512..].fill(0));
        fs::write(&path, &whole).unwrap();
    }
}
