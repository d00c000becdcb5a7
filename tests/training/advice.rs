//! The command words the library's errors with its own flags.

use crate::support::*;

#[test]
fn a_refusal_names_the_flags_that_get_past_it() {
    let workspace = Workspace::new();
    for (name, text) in [
        ("twice.txt", "0 1 5\n0 1 5\n"),
        ("counted.txt", "3 2\n1 2\n1 3\n"),
        ("distances.csv", "i,j,distance\n0,1,2.5\n"),
        ("words.csv", "Cu,Au,Cu\nAu,Au,Cu\n"),
        ("x.csv", "1,-1,1\n1,1,-1\n"),
        ("y.csv", "0.5\n1.5\n"),
    ] {
        std::fs::write(workspace.path(name), text).unwrap();
    }
    let train = "train --graph torus:12 --data rings.npz --species --out run --epochs";
    workspace.run(&format!("{train} 1")).unwrap();
    let (small, walk) = (
        "train --graph torus:3 --y y.csv",
        "ising thermo --graph torus:4x4 --steps 2e4 --out walk",
    );
    workspace.run(walk).unwrap();
    for (command, advice) in [
        (
            "train --graph twice.txt",
            "give --edges undirected to count each bond once, --edges summed",
        ),
        ("train --graph counted.txt", "give --count-line yes or --count-line no"),
        ("train --graph distances.csv", "give --weight-column 3 or --weight-column none"),
        ("train --graph torus:4 --nodes 4", "--nodes does not apply"),
        (&format!("{small} --x words.csv"), "give --species if they are species"),
        (&format!("{small} --x x.csv"), "give --test-fraction 0 --validation-fraction 0 to train"),
        (&format!("{train} 1"), "add --resume to continue it or --overwrite to replace it"),
        (&format!("{train} 2 --resume"), "it was started with --epochs 1, not 2"),
        (&format!("{train} 3 --overwrite --learning-rate 1e9"), "try a --learning-rate below"),
        ("predict run --x x.csv --out p.npy", "give --graph for samples on another graph"),
        (
            &format!("{walk} --resume --runs 3 --energy-window=-8,8"),
            "with --runs 8, not 3, and without --energy-window",
        ),
        ("ising thermo --steps 10", "raise --steps, give --energy-window to leave"),
    ] {
        assert_refused(workspace.run(command), advice);
    }

    let (x, y) = (
        Vec::from_iter(spins(200 * 12).into_iter().map(f64::from)),
        Vec::from_iter((0..200).map(f64::from)),
    );
    workspace.write_npz("other.npz", &[("x", &[200, 12], &x), ("y", &[200], &y)]);
    workspace.run("train --graph torus:12 --data other.npz --epochs 1 --out other").unwrap();
    assert_refused(workspace.run("ising thermo --model other"), "add `--scaling extensive` if");
}
