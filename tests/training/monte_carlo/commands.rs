use monograph::io::read_frames;

use super::*;
use crate::support::{Workspace, assert_refused};

fn with_model() -> Workspace {
    let workspace = Workspace::new();
    std::fs::create_dir(workspace.path("alloy")).unwrap();
    FCC.save(workspace.path("alloy/model.safetensors")).unwrap();
    workspace
}

#[test]
fn simulate_writes_its_results_with_their_band() {
    let workspace = with_model();
    let flags =
        "alloy --supercell 3x3x4 --composition Cu=3,Au=1 --temperatures 900,300:500:2 --sweeps 400";
    let report = workspace.json(&format!("simulate {flags} --out s --threads 1"));
    assert_eq!(
        (&report["sites"], &report["temperatures"]),
        (&36.into(), &[900.0, 300.0, 500.0].into())
    );
    assert_eq!(report["composition"]["Au"][2], 0.25);
    assert_eq!(
        report["short_range_order"]["Au-Cu"][2].as_array().unwrap().len(),
        report["shells"].as_array().unwrap().len()
    );
    let [low, energy, high] =
        [&report["energy_band"][0][0], &report["energy"][0], &report["energy_band"][0][1]]
            .map(|it| it.as_f64().unwrap());
    assert!(
        low <= energy
            && energy <= high
            && low < high
            && report["moves"].as_u64().unwrap() > 2 * 3 * 400 * 36
    );
    let text = |name| String::from_utf8(workspace.bytes(name)).unwrap();
    assert!(
        text("s/energy.csv")
            .starts_with("temperature,energy,energy_error,energy_low,energy_high,converged\n900,")
    );
    assert!(
        text("s/heat_capacity.svg").contains("<polygon")
            && text("s/short_range_order.svg").contains("shell 2")
    );

    let [last, lowest] =
        ["s/last.xyz", "s/lowest.xyz"].map(|it| read_frames(&workspace.path(it)).unwrap());
    let predicted = FCC.predict(&*CPU, &[&lowest[0].structure]).unwrap()[0].value;
    assert!(
        last.len() == 3
            && (predicted / 36.0 - report["lowest_energy"].as_f64().unwrap()).abs() < 1e-6
    );

    assert_refused(workspace.run(&format!("simulate {flags} --out s")), "--overwrite");
    let again = workspace.json(&format!("simulate {flags} --out s --overwrite --threads 3"));
    assert_eq!(
        (&again["heat_capacity"], &again["energy_band"]),
        (&report["heat_capacity"], &report["energy_band"])
    );
    let longer =
        workspace.json(&format!("simulate {} --out s --resume", flags.replace("400", "600")));
    assert_eq!(longer["sweeps"][0], 600);
    assert_refused(
        workspace.run(&format!("simulate {} --out s --resume", flags.replace("Cu=3", "Cu=2"))),
        "composition",
    );
    assert_refused(
        workspace.run(&format!("simulate {} --out s --resume", flags.replace("900", "800"))),
        "--temperatures 900,300,500",
    );
}

#[test]
fn a_range_of_chemical_potentials_gives_isotherms() {
    let workspace = with_model();
    let flags =
        "--chemical-potentials Cu=0,Au=-2.5:2.5:6 --temperatures 1500,3000 --sweeps 200 --band no";
    let report = workspace.json(&format!("simulate alloy --supercell 3x3x3 {flags} --out s"));
    let shares = Vec::from_iter(
        report["composition"]["Au"]
            .as_array()
            .unwrap()
            .iter()
            .step_by(2)
            .map(|it| it.as_f64().unwrap()),
    );
    assert!(
        shares.len() == 6 && shares.is_sorted() && shares[0] < 0.05 && shares[5] > 0.95,
        "{shares:?}"
    );
    assert_eq!(report["chemical_potentials"]["Au"][3], -1.5);
    assert!(
        String::from_utf8(workspace.bytes("s/composition.svg")).unwrap().contains("Au at T = 3000")
    );
}

#[test]
fn thermo_takes_a_crystal_in_kelvin_and_mistakes_are_named() {
    let workspace = with_model();
    let report = workspace
        .json("ising thermo --model alloy --supercell 2x2x2 --temperatures 300 --steps 2e4");
    assert!(report["heat_capacity"][0].as_f64().unwrap() > 0.005);
    for (flags, cause) in [
        ("simulate alloy --temperatures 300", "--supercell is needed"),
        ("simulate alloy --supercell 2x2 --temperatures 300", "three counts"),
        ("simulate alloy --supercell 9999x9999x9999 --temperatures 300", "2³¹"),
        ("simulate alloy --supercell 2x2x2 --temperatures 300,-1", "positive"),
        (
            "simulate alloy --supercell 2x2x2 --temperatures 300 --runs 1",
            "--runs must be at least 2",
        ),
        (
            "ising thermo --model alloy --supercell 2x2x2 --chemical-potentials Cu=0,Au=0:1:3",
            "no range",
        ),
    ] {
        assert_refused(workspace.run(flags), cause);
    }
    for command in ["simulate --sweeps 100", "ising thermo --steps 2e4"] {
        let text =
            workspace.run(&format!("{command} --graph torus:4x4 --temperatures 600,900")).unwrap();
        assert!(text.contains("add --kelvin"), "{text}");
    }
}
