//! Samples with graphs of their own: data sets, scaling, saved models and the command line.

use std::ops::Range;

use monograph::data::{DataOptions, Dataset, Scaling};
use monograph::io::{Array, Storage, read_graphs};
use monograph::train::{self, Settings};
use monograph::trained::TrainedModel;
use monograph::{Csr, Error, Graph, Graphs};

use crate::resuming::resume;
use crate::support::*;

/// An array's name and its new values. `None` leaves it out.
type Change<'a> = (&'a str, Option<&'a [f64]>);

/// Rings of spins, one after another.
struct Rings {
    sizes: Vec<usize>,
    x: Vec<f32>,
}

impl Rings {
    fn new(samples: usize, sizes: Range<usize>, seed: u64) -> Self {
        let sizes = Vec::from_iter((0..samples).map(|it| sizes.start + it * 37 % sizes.len()));
        Self { x: draw(sizes.iter().sum(), &[-1.0, 1.0], seed), sizes }
    }

    fn graphs(&self) -> Graphs {
        Graphs::new(self.sizes.iter().map(|size| graph(&format!("torus:{size}")))).unwrap()
    }

    fn each(&self) -> impl Iterator<Item = &[f32]> {
        let graphs = self.graphs();
        (0..self.sizes.len()).map(move |sample| &self.x[graphs.nodes_of(sample)])
    }

    /// A function of each ring's energy and size.
    fn targets(&self, of: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        self.each().map(|ring| of(ring_energies(ring, ring.len())[0], ring.len() as f64)).collect()
    }

    /// The product of each spin's two neighbours.
    fn on_nodes(&self) -> Vec<f64> {
        let of_ring = |ring: &[f32]| {
            let at = |node: usize| f64::from(ring[node % ring.len()]);
            Vec::from_iter((0..ring.len()).map(|node| at(node + 1) * at(node + ring.len() - 1)))
        };
        self.each().flat_map(of_ring).collect()
    }

    fn dataset(&self, y: &[f64], options: &DataOptions) -> Dataset {
        let (x, y) =
            (Array::new(&[self.x.len()], self.x.clone()), Array::new(&[y.len()], y.to_vec()));
        Dataset::on_graphs(self.graphs(), x, y, options).unwrap()
    }

    fn predictions(&self, model: &TrainedModel) -> Vec<f64> {
        predict(&model.clone().on_graphs(&self.graphs(), None).unwrap(), &self.x)
    }

    /// As `numpy.savez` would write PyTorch Geometric's batch, with `changed` in place of its arrays.
    fn write(&self, workspace: &Workspace, name: &str, y: &[f64], changed: &[Change<'_>]) {
        let (graphs, nodes) = (self.graphs(), self.x.len());
        let spans = || (0..self.sizes.len()).map(|sample| graphs.nodes_of(sample));
        let own = Vec::from_iter((0..nodes).map(|node| node as f64));
        let next = Vec::from_iter(
            spans()
                .flat_map(|span| (span.start + 1..span.end).chain([span.start]))
                .map(|it| it as f64),
        );
        let edges = [&own[..], &next, &next, &own].concat();
        let ptr =
            Vec::from_iter([0].into_iter().chain(spans().map(|span| span.end)).map(|it| it as f64));
        let batch = Vec::from_iter((0..nodes).map(|node| graphs.sample_of(node) as f64));
        let x = Vec::from_iter(self.x.iter().map(|&it| f64::from(it)));
        let usual =
            [("x", &x[..]), ("y", y), ("edge_index", &edges), ("ptr", &ptr), ("batch", &batch)];
        let kept =
            usual.into_iter().filter(|(name, _)| changed.iter().all(|(other, _)| name != other));
        let arrays = Vec::from_iter(
            kept.chain(changed.iter().filter_map(|&(name, values)| Some((name, values?)))),
        );
        let shapes = Vec::from_iter(arrays.iter().map(|(name, values)| match *name {
            "edge_index" => vec![2, values.len() / 2],
            _ => vec![values.len()],
        }));
        let arrays =
            arrays.iter().zip(&shapes).map(|(&(name, values), shape)| (name, &shape[..], values));
        workspace.write_npz(name, &Vec::from_iter(arrays));
    }
}

/// What a command that succeeds writes on standard error.
fn log(workspace: &Workspace, arguments: &str) -> String {
    let output = workspace.command(arguments).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{log}");
    log
}

#[test]
fn the_sizes_show_how_a_target_scales_and_larger_graphs_follow() {
    let (small, large) = (Rings::new(400, 6..40, 1), Rings::new(5, 200..300, 2));
    type Target = fn(f64, f64) -> f64;
    let cases: [(Target, _, _); 3] = [
        (|energy, _| energy, Scaling::Extensive, 1.0),
        (|energy, nodes| 1e4 + energy - 3.0 * nodes, Scaling::Extensive, 1.0),
        (|energy, nodes| 5.0 + energy / nodes, Scaling::Intensive, 0.005),
    ];
    for (target, scaling, tolerance) in cases {
        let data = small.dataset(&small.targets(target), &DataOptions::default());
        assert_eq!(data.targets().scaling, Some(scaling));
        let linear = train::linear_baseline(&data).unwrap().unwrap();
        assert!(linear.test.unwrap().rmse.unwrap() < 1e-6);
        let outcome = fit(&data, "shells:32,mean,dense:1", 60);
        assert_within(&large.predictions(&outcome.model), &large.targets(target), tolerance);
    }
}

#[test]
fn the_energies_of_one_hot_elements_do_not_swamp_the_rest() {
    let (workspace, old, new) =
        (Workspace::new(), Rings::new(400, 6..40, 1), Rings::new(5, 20..40, 2));
    let one_hot = |rings: &Rings| {
        Vec::from_iter(rings.x.iter().flat_map(|&it| [it > 0.0, it < 0.0].map(f32::from)))
    };
    let energies = |rings: &Rings| {
        let own = |ring: &[f32]| {
            ring.iter().map(|&it| if it > 0.0 { -1000.0 } else { -40.0 }).sum::<f64>()
        };
        Vec::from_iter(rings.each().map(|ring| own(ring) + ring_energies(ring, ring.len())[0]))
    };
    let (x, y) = (Array::new(&[old.x.len(), 2], one_hot(&old)), Array::new(&[400], energies(&old)));
    let data = Dataset::on_graphs(old.graphs(), x, y, &DataOptions::default()).unwrap();
    fit(&data, "sage:32,mean,dense:1", 60).model.save(workspace.path("model")).unwrap();
    let model = TrainedModel::load_on_graphs(workspace.path("model"), &new.graphs(), None).unwrap();
    assert_within(&predict(&model, &one_hot(&new)), &energies(&new), 0.5);
}

#[test]
fn a_saved_model_predicts_alike_on_a_batch_and_on_each_graph_alone() {
    let (workspace, rings, new) =
        (Workspace::new(), Rings::new(100, 6..20, 1), Rings::new(4, 8..20, 2));
    let species = DataOptions { species: true, ..DataOptions::default() };
    for (model, options) in
        [("gcn:4,sum,dense:3,dense:1", &DataOptions::default()), ("gn:3,mean,dense:1", &species)]
    {
        let outcome =
            fit(&rings.dataset(&rings.targets(|energy, nodes| energy + nodes), options), model, 3);
        outcome.model.save(workspace.path("model.safetensors")).unwrap();
        let loaded = TrainedModel::load(workspace.path("model.safetensors")).unwrap();
        assert!(matches!(loaded.predictor(&*CPU), Err(Error::Ambiguous { .. })));
        let together = new.predictions(&loaded);
        assert_eq!(together, new.predictions(&outcome.model));
        for (ring, expected) in new.each().zip(together) {
            let alone = loaded.clone().on_graph(graph(&format!("torus:{}", ring.len())), None);
            assert_within(&predict(&alone.unwrap(), ring), &[expected], 1e-4);
        }
        assert_refused(loaded.on_graphs(&new.graphs(), Some(Scaling::Intensive)), "cannot change");
    }
}

#[test]
fn a_model_from_one_graph_takes_a_batch_of_any_sizes() {
    let (new, unknown) =
        (Rings::new(4, 8..30, 2), rings(|energy| energy + 0.5, &DataOptions::default()));
    for (layers, scaling) in
        [("gcn:4,sum,dense:3,dense:1", Scaling::Extensive), ("gcn:4,gcn:1,sum", Scaling::Intensive)]
    {
        let model = fit(&unknown, layers, 3).model;
        assert!(matches!(
            model.clone().on_graphs(&new.graphs(), None),
            Err(Error::UnknownScaling(_))
        ));
        let together =
            predict(&model.clone().on_graphs(&new.graphs(), Some(scaling)).unwrap(), &new.x);
        for (ring, expected) in new.each().zip(together) {
            let alone =
                model.clone().on_graph(graph(&format!("torus:{}", ring.len())), Some(scaling));
            assert_within(&predict(&alone.unwrap(), ring), &[expected], 1e-4);
        }
    }
}

#[test]
fn what_training_did_not_show_is_refused() {
    let rings = Rings::new(100, 6..20, 1);
    let data = rings.dataset(&rings.targets(|energy, _| energy), &DataOptions::default());
    assert_refused(train::fit(&*CPU, &data, &settings("gcn", 1)), "`flatten` ties weights");
    let model = fit(&data, "gcn:4,sum,dense:1", 1).model;
    for (second, cause) in
        [("torus:3x3", "its weighted degree is 4"), ("torus:200", "sums over its 200 nodes")]
    {
        let graphs = Graphs::new(["torus:8", second].map(graph)).unwrap();
        let moved = model.clone().on_graphs(&graphs, None).unwrap();
        assert_refused(moved.predictor(&*CPU), "graph 1 (from 0) is unlike");
        assert_refused(moved.predictor(&*CPU), cause);
    }
    let one_way = Vec::from_iter((0..8).map(|node| (node, (node + 1) % 8, 2.0)));
    let moved = model.on_graph(Graph::new(Csr::new(8, 8, &one_way).unwrap()).unwrap(), None);
    assert_refused(
        moved.unwrap().predictor(&*CPU),
        "from node 1 to node 0 (from 0) has no reverse",
    );
}

#[test]
fn copies_of_a_graph_stay_on_one_side_of_the_split() {
    let (rings, turned) =
        (Rings::new(40, 20..40, 1), |ring: &[f32]| [&ring[3..], &ring[..3]].concat());
    let x = [rings.x.clone(), rings.each().flat_map(turned).collect()].concat();
    let twice = Rings { sizes: rings.sizes.repeat(2), x };
    let data = twice.dataset(&twice.targets(|energy, _| energy), &DataOptions::default());
    let test = &data.split().test.samples;
    assert!(!test.is_empty() && test.iter().all(|sample| test.contains(&((sample + 40) % 80))));
}

#[test]
fn a_stopped_run_resumes_to_the_same_bits_and_only_on_its_graphs() {
    let (workspace, rings) = (Workspace::new(), Rings::new(100, 6..20, 1));
    let y = rings.on_nodes();
    let (data, started) =
        (rings.dataset(&y, &DataOptions::default()), settings("gcn:4,dropout:0.1,gcn:1", 3));
    assert_refused(resume(&data, &started, &workspace.path("run"), 2), "interrupted");
    let paths: Vec<Graph> = rings.sizes.iter().map(|size| graph(&format!("grid:{size}"))).collect();
    let (x, y) = (Array::new(&[y.len()], rings.x.clone()), Array::new(&[y.len()], y));
    let other =
        Dataset::on_graphs(Graphs::new(paths).unwrap(), x, y, &DataOptions::default()).unwrap();
    assert_refused(resume(&other, &started, &workspace.path("run"), 9), "cannot be resumed");
    let resumed = resume(&data, &Settings::default(), &workspace.path("run"), usize::MAX).unwrap();
    assert_eq!(
        resumed.model.parameters(),
        train::fit(&*CPU, &data, &started).unwrap().model.parameters()
    );
}

#[test]
fn the_commands_need_only_the_archive() {
    let (workspace, old, new) =
        (Workspace::new(), Rings::new(300, 6..30, 1), Rings::new(5, 20..40, 2));
    let energies = |rings: &Rings| rings.targets(|energy, _| energy);
    for (targets, tolerance) in
        [(&energies as &dyn Fn(&Rings) -> Vec<f64>, 0.5), (&Rings::on_nodes, 0.1)]
    {
        old.write(&workspace, "old.npz", &targets(&old), &[]);
        new.write(&workspace, "new.npz", &[], &[("y", None), ("ptr", None)]);
        let report = workspace.json("train --data old.npz --epochs 60 --out run --overwrite");
        assert_eq!(report["no_better_than_constant"].as_array().unwrap().len(), 0);
        workspace.run("predict run --data new.npz --out y.csv").unwrap();
        assert_within(&workspace.array("y.csv").values, &targets(&new), tolerance);
    }
    assert_refused(workspace.run("predict run --x new.npz --out y.csv"), "give it with --data");
    new.write(&workspace, "new.npz", &[], &[("edge_index", None)]);
    assert_refused(workspace.run("predict run --x new.npz --out y.csv"), "give --graph");
    new.write(&workspace, "new.npz", &[], &[("pos", Some(&[0.0]))]);
    let log = log(&workspace, "predict run --data new.npz --out y.csv");
    assert!(log.contains("Unused in new.npz: array `pos`\n"), "{log}");
    let report = workspace.json("compare --data old.npz --epochs 1 --out both");
    assert_eq!(report["models"].as_array().unwrap().len(), 2);
}

#[test]
fn a_batch_of_one_graph_takes_layers_that_are_tied_to_it() {
    let (workspace, rings) = (Workspace::new(), Rings::new(60, 9..10, 1));
    rings.write(&workspace, "same.npz", &rings.targets(|energy, _| energy), &[]);
    workspace.run("train --data same.npz --model gcn --epochs 1 --out run").unwrap();
    workspace.run("predict run --data same.npz --out y.npy").unwrap();
    assert_eq!(workspace.array("y.npy").shape, [60]);
}

#[test]
fn a_faulty_archive_is_refused_with_its_cause() {
    let (workspace, rings) = (Workspace::new(), Rings { sizes: vec![3, 4, 3], x: spins(10) });
    let (batch, none) = (("batch", None), [0.0; 10]);
    let cases: [(&[Change<'_>], _); 9] = [
        (&[("edge_index", None)], "no `edge_index`"),
        (&[("ptr", Some(&[0.0, 4.0, 7.0, 10.0]))], "divide the nodes in different ways"),
        (&[("ptr", Some(&[0.0, 4.0, 7.0, 10.0])), batch], "enters graph 0 from outside"),
        (&[("ptr", Some(&[0.0, 3.5, 10.0])), batch], "`ptr` holds 3.5"),
        (
            &[("batch", Some(&[0.0, 0.0, 0.0, 2.0, 2.0, 2.0, 2.0, 1.0, 1.0, 1.0]))],
            "has 2 at node 3",
        ),
        (&[("edge_index", Some(&[0.0, 1.0, 1.0, 2.0]))], "all its edges lie in the first graph"),
        (&[("x", Some(&none[1..]))], "must be [10] or [10, channels]"),
        (&[("y", Some(&none[4..]))], "must be [3], [3, targets], [10] or [10, targets]"),
        (&[("train_mask", Some(&none))], "must be of whole graphs"),
    ];
    for (changed, cause) in cases {
        rings.write(&workspace, "bad.npz", &[1.0, 2.0, 3.0], changed);
        let refusal = workspace.run("train --data bad.npz --out run").unwrap_err();
        assert!(refusal.contains(cause) && refusal.contains("error: bad.npz"), "{refusal}");
    }
    assert_refused(
        workspace.run("train --data bad.npz --graph torus:10"),
        "--graph does not apply",
    );
    assert_refused(workspace.run("train --data rings.npz"), "give --graph");
}

#[test]
fn an_array_of_the_edges_is_read_or_named_as_unused_but_not_both() {
    let (workspace, rings) = (Workspace::new(), Rings::new(20, 6..12, 1));
    let (y, weights) = (rings.targets(|energy, _| energy), vec![2.0; 2 * rings.x.len()]);
    // PyTorch Geometric's `from_networkx` calls the weights `weight`.
    for (name, option, said) in [
        ("weight", "", "weights from `weight`"),
        ("length", "--weight-column length", "weights from `length`"),
        ("weight", "--weight-column none", "array `weight` unused"),
    ] {
        rings.write(&workspace, "all.npz", &y, &[(name, Some(&weights))]);
        let log = log(&workspace, &format!("train --data all.npz --epochs 1 {option}"));
        assert!(log.contains(said) && !log.contains("Unused in"), "{log}");
    }
}

#[test]
fn single_nodes_may_follow_the_only_graph_with_edges() {
    let (workspace, rings) = (Workspace::new(), Rings { sizes: vec![3, 1, 1], x: spins(5) });
    rings.write(&workspace, "few.npz", &[], &[("edge_index", Some(&[0.0, 1.0, 1.0, 2.0]))]);
    let (graphs, _) = read_graphs(&workspace.path("few.npz"), &Default::default()).unwrap();
    assert_eq!(graphs.samples(), 3);
}

#[test]
fn integer_targets_are_classes_even_if_the_graphs_are_equal() {
    for sizes in [9..10, 9..12] {
        let rings = Rings::new(60, sizes, 1);
        let labels = Array::new(&[60], rings.targets(|energy, _| f64::from(energy > 0.0)));
        let (x, y) = (
            Array::new(&[rings.x.len()], rings.x.clone()),
            Array { storage: Storage::Integers, ..labels },
        );
        let data = Dataset::on_graphs(rings.graphs(), x, y, &DataOptions::default()).unwrap();
        assert!(data.has_guessed_classes());
    }
}

#[test]
fn most_targets_decide_the_scaling_and_the_others_are_named() {
    let rings = Rings::new(400, 6..40, 1);
    // The linear fit explains only a part of these sums.
    let (rest, graphs) = (rings.on_nodes(), rings.graphs());
    let sums = Vec::from_iter(
        (0..400).map(|it| rest[graphs.nodes_of(it)].iter().map(|it| it + 1.0).sum::<f64>()),
    );
    let sizes = rings.targets(|_, nodes| nodes);
    let (means, constant) =
        (Vec::from_iter(sums.iter().zip(&sizes).map(|(a, b)| a / b)), vec![0.1; 400]);
    for (columns, scaling, named) in [
        (vec![&sums, &constant], Scaling::Extensive, None),
        (vec![&means, &constant], Scaling::Intensive, None),
        (vec![&sums, &means, &sums], Scaling::Extensive, Some("[1] (from 0)")),
        (vec![&means, &means, &sizes], Scaling::Intensive, Some("[2] (from 0)")),
    ] {
        let y = (0..400).flat_map(|sample| columns.iter().map(move |column| column[sample]));
        let y = Array::new(&[400, columns.len()], y.collect());
        let x = Array::new(&[rings.x.len()], rings.x.clone());
        let data = Dataset::on_graphs(rings.graphs(), x, y, &DataOptions::default()).unwrap();
        assert_eq!(data.targets().scaling, Some(scaling));
        assert_eq!(
            data.to_string().contains(named.unwrap_or("scale alike")),
            named.is_some(),
            "{data}"
        );
    }
}

#[test]
fn one_huge_graph_is_no_sign_of_divergence() {
    let mut sizes = Rings::new(100, 6..12, 1).sizes;
    sizes[0] = 20_000;
    let rings = Rings { x: spins(sizes.iter().sum()), sizes };
    let all = DataOptions {
        test_fraction: Some(0.0),
        validation_fraction: Some(0.0),
        ..DataOptions::default()
    };
    let data = rings.dataset(&rings.targets(|energy, _| energy), &all);
    let still = Settings {
        learning_rate: Some(1e-9),
        batch_size: Some(2),
        ..settings("gcn:4,sum,dense:1", 1)
    };
    let outcome = train::fit(&*CPU, &data, &still).unwrap();
    assert!(outcome.history[0].train_loss > 100.0, "{:?}", outcome.history);
}
