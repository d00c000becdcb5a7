use std::path::Path;
use std::process::Command;

use monograph::io::ArrayWriter;
use serde_json::Value;

fn run(folder: &Path, arguments: &str) -> Result<Value, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_monograph"));
    let output =
        command.current_dir(folder).args(arguments.split(' ')).arg("--json").output().unwrap();
    match output.status.success() {
        true => Ok(serde_json::from_slice(&output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

#[test]
fn thermo_keeps_its_results_and_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let thermo = |flags| {
        run(folder.path(), &format!("ising thermo --graph torus:4x4 --steps 2e4 --out t {flags}"))
    };
    let first = thermo("--temperatures 2,3 --threads 1").unwrap();
    assert!(thermo("--temperatures 2").unwrap_err().contains("--overwrite"));
    assert_eq!(thermo("--temperatures 3 --resume").unwrap()["energy"][0], first["energy"][1]);
    assert_eq!(thermo("--overwrite --threads 3").unwrap()["ln_g"], first["ln_g"]);
    let read = |name| std::fs::read_to_string(folder.path().join("t").join(name)).unwrap();
    assert_eq!(read("thermo.csv").lines().count(), 51);
    assert!(read("heat_capacity.svg").contains("Heat capacity"));
}

/// The last sample is read in a chunk of its own.
#[test]
fn a_file_writes_every_spin_down_alike() {
    let folder = tempfile::tempdir().unwrap();
    let samples = 65_537;
    let mut writer = ArrayWriter::create(&folder.path().join("x.npy"), &[samples, 64]).unwrap();
    writer.write(&vec![-1f32; (samples - 1) * 64]).unwrap();
    writer.write(&[0.0; 64]).unwrap();
    writer.finish().unwrap();
    let refusal = run(folder.path(), "ising energy --graph torus:8x8 --x x.npy").unwrap_err();
    assert!(refusal.contains("sample 65536"), "{refusal}");
}

#[test]
fn a_trained_model_stands_in_for_the_hamiltonian() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str| run(folder.path(), arguments);
    run("ising generate --graph torus:4x4 --samples 3000 --out data.npz").unwrap();
    run("train --graph torus:4x4 --data data.npz --model sage:16,mean,dense:1 --epochs 60 --out model").unwrap();
    let thermo = "ising thermo --temperatures 2.5 --steps 4e4";
    let unknown = run(&format!("{thermo} --model model --scaling extensive --composition Cu=1"));
    assert!(unknown.unwrap_err().contains("not Cu"));

    let energy = |flags| run(&format!("{thermo} {flags}")).unwrap()["energy"][0].as_f64().unwrap();
    let (exact, learned) =
        (energy("--graph torus:4x4"), energy("--model model --scaling extensive"));
    assert!((learned - exact).abs() < 0.1, "{learned} is not {exact}");
    // One spin down breaks 4 of 32 bonds, wherever it is; two break 6 or 8.
    let dilute = energy("--model model --scaling extensive --composition -1=2,1=14");
    assert!((-20.5..-15.5).contains(&(16.0 * dilute)), "{dilute}");
}
