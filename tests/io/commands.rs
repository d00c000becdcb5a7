use std::process::{Command, Output};

use monograph::io::{self, Array};
use serde_json::{Value, json};

use super::arrays::npy;
use super::{file, name};

const GENERAL: &str = "%%MatrixMarket matrix coordinate real general\n";

fn run(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_monograph")).args(arguments).arg("--json").output().unwrap()
}

fn report(arguments: &[&str]) -> Value {
    let output = run(arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn refusal(arguments: &[&str]) -> String {
    let output = run(arguments);
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

fn spmm(graph: &str, samples: impl AsRef<[u8]>, flags: &[&str]) -> Array<f32> {
    let (graph, x, out) = (file(graph), file(samples), file(""));
    let [graph_name, x_name, out_name] = [&graph, &x, &out].map(|file| name(file.path()));
    report(&[&["spmm", "--graph", graph_name, "--x", x_name, "--out", out_name], flags].concat());
    io::read_array(out.path(), "x").unwrap()
}

#[test]
fn spmm_tells_a_matrix_from_its_transpose() {
    let square = format!("{GENERAL}2 2 3\n1 1 1\n1 2 2\n2 2 3\n");
    assert_eq!(spmm(&square, "1,0\n0,1\n", &[]).values, [1.0, 0.0, 2.0, 3.0]);
    assert_eq!(spmm(&square, "1,0\n", &["--transpose"]).values, [1.0, 2.0]);
    let wide = format!("{GENERAL}1 2 2\n1 1 1\n1 2 2\n");
    let channels = npy("|u1", false, &[1, 2, 3], &[1, 2, 3, 10, 20, 30]);
    assert_eq!(spmm(&wide, channels, &[]), Array::new(&[1, 1, 3], vec![21.0, 42.0, 63.0]));
    assert_eq!(spmm(&wide, "5\n7\n", &[]), Array::new(&[1, 1], vec![19.0]));
    assert_eq!(spmm(&wide, "5\n7\n", &["--transpose"]).values, [5.0, 10.0, 7.0, 14.0]);
}

#[test]
fn spmm_normalises_loops_negative_weights_and_isolated_nodes() {
    let third = 1.0 / 3.0;
    let cases: [(_, _, &[f32]); 3] = [
        ("0 0\n0 1\n", "1,0\n0,1\n", &[0.5; 4]),
        ("3 1\n0 1 -2\n", "1,0,1\n", &[third, -2.0 * third, 1.0]),
        ("3 0\n", "1,2,3\n", &[1.0, 2.0, 3.0]),
    ];
    for (graph, samples, expected) in cases {
        assert_eq!(spmm(graph, samples, &["--normalize", "gcn"]).values, expected);
    }
}

#[test]
fn spmm_reaches_every_one_of_many_samples() {
    for samples in [65_536, 1_048_561] {
        let values: Vec<_> = (0..samples).map(|sample| sample as f32).collect();
        let x = npy("<f4", false, &[samples, 1], bytemuck::cast_slice(&values));
        let doubled = spmm(&format!("{GENERAL}1 1 1\n1 1 2\n"), x, &[]).values;
        assert!(doubled.into_iter().eq(values.iter().map(|value| 2.0 * value)));
    }
}

#[test]
fn spmm_keeps_its_input_and_names_a_wrong_shape() {
    let (x, out) = (file("1,2,3\n"), file(""));
    let (x, out) = (name(x.path()), name(out.path()));
    assert!(refusal(&["spmm", "--graph", "torus:3", "--x", x, "--out", x]).contains("is an input"));
    assert!(
        refusal(&["spmm", "--graph", "torus:4", "--x", x, "--out", out]).contains("[samples, 4]")
    );
}

#[test]
fn info_says_how_a_file_was_read() {
    let info = report(&["info", name(file("3 3\n1 2 1\n2 3 -1\n3 3 0.5\n").path())]);
    assert_eq!([&info["nodes"], &info["nonzeros"], &info["edges"]], [3, 5, 2]);
    assert!(
        info["description"]
            .as_str()
            .unwrap()
            .contains("count line, 1-based, each bond listed once")
    );
}

#[test]
fn info_finds_the_norm_of_values_whose_squares_overflow() {
    let info =
        report(&["info", name(file(format!("{GENERAL}2 2 2\n1 2 3e200\n2 1 -4e200\n")).path())]);
    assert!((info["frobenius_norm"].as_f64().unwrap() / 5e200 - 1.0).abs() < 1e-15);
    assert_eq!(info["symmetric"], false);
}

#[test]
#[cfg(target_os = "linux")]
fn a_job_past_a_cap_on_memory_is_refused() {
    let cases = [
        ("info torus:5000x5000", "`torus:5000x5000` needs 1239 MB"),
        ("ising energy --graph torus:2500x2500 --x none", "the Hamiltonian needs"),
        ("kernels --graph torus:2500x2500 --model gcn", "on this graph needs"),
    ];
    for (arguments, cause) in cases {
        let script = format!("ulimit -v 1000000 && exec \"$0\" {arguments}");
        let mut shell = Command::new("sh");
        let output = shell.args(["-c", &script, env!("CARGO_BIN_EXE_monograph")]).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && message.contains(cause), "{message}");
    }
}

#[test]
fn energies_count_a_bond_once_and_the_diagonal_as_a_field() {
    let graph = file("1 2 2\n2 1 2\n2 3 -1\n3 2 -1\n3 3 0.25\n");
    let energy = ["ising", "energy", "--graph", name(graph.path()), "--x"];
    for (spins, sign, expected) in
        [("1,1,-1\n-1,1,1", "minus", [-2.75, 2.75]), ("1,1,0\n0,1,1", "plus", [2.75, -2.75])]
    {
        let report = report(&[&energy[..], &[name(file(spins).path()), "--sign", sign]].concat());
        assert_eq!(report["energies"], json!(expected));
    }
    for spins in ["1,0,-1", "1,2,1"] {
        assert!(
            refusal(&[&energy[..], &[name(file(spins).path())]].concat())
                .contains("as ±1 or all as 0/1")
        );
    }
}

#[test]
fn generated_labels_are_the_energies_of_the_samples() {
    let (graph, folder) =
        (file("0 1 0.37\n1 2 -1.1\n2 0 0.8\n2 3 0.29\n1 1 0.13\n"), tempfile::tempdir().unwrap());
    let out = folder.path().join("samples.npz");
    let common = ["--graph", name(graph.path()), "--sign", "plus"];
    report(&[&["ising", "generate", "--samples", "50", "--out", name(&out)], &common[..]].concat());
    let exact = report(&[&["ising", "energy", "--x", name(&out)], &common[..]].concat());
    let labels = io::read_array::<f64>(&out, "y").unwrap().values;
    assert_eq!(labels.len(), 50);
    for (label, exact) in labels.iter().zip(exact["energies"].as_array().unwrap()) {
        assert!((label - exact.as_f64().unwrap()).abs() < 1e-10);
    }
}

fn solve(matrix: &str, rhs: &str, flags: &[&str]) -> Result<Vec<f64>, String> {
    let (matrix, rhs, out) = (file(matrix), file(rhs), file(""));
    let [matrix_name, rhs_name, out_name] = [&matrix, &rhs, &out].map(|file| name(file.path()));
    let output =
        run(&[&["solve", "--matrix", matrix_name, "--rhs", rhs_name, "--out", out_name], flags]
            .concat());
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    Ok(io::read_array::<f64>(out.path(), "")
        .unwrap()
        .values
        .iter()
        .map(|x| (x * 1e6).round() / 1e6)
        .collect())
}

#[test]
fn a_system_is_solved_as_its_files_state_it() {
    let (triplets, expected) = ("0,0,4\n0,1,1\n1,1,4\n1,2,2\n2,2,4\n", [0.21875, 0.125, 0.75]);
    let (named, array) =
        (format!("row,col,value\n{triplets}"), "%%MatrixMarket matrix array real general\n");
    for matrix in [&named, "4,1,0\n0,4,2\n0,0,4\n"] {
        for rhs in [
            "1\n2\n3\n".to_owned(),
            format!("{array}3 1\n1\n2\n3\n"),
            format!("{GENERAL}3 1 3\n3 1 3\n1 1 1\n2 1 2\n"),
        ] {
            assert_eq!(solve(matrix, &rhs, &[]).unwrap(), expected);
        }
    }
    let two = solve(&named, &format!("{array}3 2\n1\n2\n3\n4\n0\n0\n"), &[]).unwrap();
    assert_eq!(two, [expected, [1.0, 0.0, 0.0]].concat());
    assert!(solve(triplets, "1,2,3\n", &[]).unwrap_err().contains("--edges directed"));
    assert_eq!(solve(triplets, "1,2,3\n", &["--edges", "directed"]).unwrap(), expected);
}

#[test]
fn named_nodes_take_their_values_by_name() {
    let graph = "source,target,weight\nZoe,Ann,2\nAnn,Max,3\n";
    let table = |samples: &str, extension: &str| {
        let (graph, x, folder) = (file(graph), file(samples), tempfile::tempdir().unwrap());
        let out = folder.path().join("out").with_extension(extension);
        let [graph, x, path] = [graph.path(), x.path(), &out].map(name);
        let log = run(&["spmm", "--graph", graph, "--x", x, "--out", path]).stderr;
        std::fs::read_to_string(out).unwrap_or_else(|_| String::from_utf8(log).unwrap())
    };
    let (row, column) = ("Max,Zoe,Ann\n1,10,100\n", "node,value\nMax,1\nZoe,10\nAnn,100\n");
    assert_eq!(table(row, "csv"), "Zoe,Ann,Max\n200,23,300\n");
    assert_eq!(table(column, "csv"), "node,value\nZoe,200\nAnn,23\nMax,300\n");
    assert!(table(row, "npy").contains("cannot name the graph's nodes"));
    assert_eq!(spmm(graph, row, &["--node-order", "sorted"]).values, [23.0, 300.0, 200.0]);
    assert_eq!(spmm(graph, "10,100,1\n", &["--node-order", "listed"]).values, [200.0, 23.0, 300.0]);
    assert_eq!(spmm(graph, "100,1,10\n", &["--node-order", "sorted"]).values, [23.0, 300.0, 200.0]);
    let (graph, x, out) = (file(graph), file("1,2,3\n"), file(""));
    let [graph, x, out] = [&graph, &x, &out].map(|file| name(file.path()));
    assert!(refusal(&["spmm", "--graph", graph, "--x", x, "--out", out]).contains("--node-order"));
}

#[test]
fn values_that_name_their_nodes_are_not_taken_by_place() {
    for (graph, x, cause) in [
        ("0 1 2.5\n1 2 3.5\n", "id,value\n2,0.5\n0,1.5\n1,2.5\n", "call that column `node`"),
        ("A B 2.5\nB C 3.5\n", "c,B,A\n1,2,3\n", "lacks a column named `C`"),
    ] {
        let (graph, x, out) = (file(graph), file(x), file(""));
        let [graph, x, out] = [&graph, &x, &out].map(|file| name(file.path()));
        assert!(refusal(&["spmm", "--graph", graph, "--x", x, "--out", out]).contains(cause));
    }
}
