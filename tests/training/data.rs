//! How arrays are understood and split.

use std::collections::HashSet;

use monograph::Result;
use monograph::data::{Chosen, DataFiles, DataOptions, Dataset, Part, Scaling, Task};
use monograph::io::{Array, Storage};

use crate::support::*;

fn shaped(x: &[usize], y: &[usize], options: &DataOptions) -> Result<Dataset> {
    let values = |shape: &[usize]| (0..shape.iter().product()).map(|i: usize| (i as f32).sin());
    let targets = values(y).map(f64::from).collect();
    let (x, y) = (Array::new(x, values(x).collect()), Array::new(y, targets));
    Dataset::new(graph("torus:3x4"), x, y, options)
}

fn for_model(model: &str) -> DataOptions {
    DataOptions { model: Some(model.parse().unwrap()), ..DataOptions::default() }
}

#[test]
fn shapes_tell_samples_channels_and_targets() {
    let usual = DataOptions::default();
    let cases: [(&[usize], &[usize], _, _); 8] = [
        (&[20, 12], &[20], &usual, (20, 1, false, 1)),
        (&[20, 3, 4, 2], &[20, 5], &usual, (20, 2, false, 5)),
        (&[20, 12], &[20, 3, 4], &usual, (20, 1, true, 1)),
        (&[20, 12, 3], &[20, 12, 2], &usual, (20, 3, true, 2)),
        (&[12, 7], &[12], &usual, (1, 7, true, 1)),
        (&[12, 12], &[12], &usual, (12, 1, false, 1)),
        (&[12, 12], &[12], &for_model("gcn:1"), (1, 12, true, 1)),
        (&[20, 12], &[20, 12], &for_model("mean,dense:12"), (20, 1, false, 12)),
    ];
    for (x, y, options, expected) in cases {
        let data = shaped(x, y, options).unwrap();
        let (channels, targets) = (data.encoding().channels(), data.targets());
        assert_eq!((data.samples(), channels, targets.per_node, targets.columns), expected);
    }
}

#[test]
fn a_mismatch_names_the_shapes() {
    let usual = DataOptions::default();
    assert_refused(
        shaped(&[20, 13], &[20], &usual),
        "x: its shape is [20, 13], but the graph has 12",
    );
    assert_refused(
        shaped(&[20, 12], &[19], &usual),
        "y: its shape is [19], but x of shape [20, 12]",
    );
    assert_refused(shaped(&[2, 12], &[2], &usual), "too few");
}

#[test]
fn a_value_that_is_not_finite_is_refused_with_its_place() {
    let read = |x, y| {
        let (x, y) = (Array::new(&[20, 12], x), Array::new(&[20], y));
        Dataset::new(graph("torus:12"), x, y, &DataOptions::default())
    };
    let (mut x, mut y) = (spins(240), vec![0.5; 20]);
    y[7] = f64::INFINITY;
    assert_refused(read(x.clone(), y.clone()), "y: the target of sample 7 (from 0) is inf");
    x[3 * 12 + 5] = f32::NAN;
    assert_refused(read(x, y), "x: sample 3, node 5 (from 0) is NaN");
}

/// The least of the rotations and reflections of a ring.
fn necklace(ring: &[f32]) -> Vec<u32> {
    let (bits, sites) = (Vec::from_iter(ring.iter().map(|it| it.to_bits())), ring.len());
    let image = |first: usize, step: usize| {
        Vec::from_iter((0..sites).map(|i| bits[(first + i * step) % sites]))
    };
    (0..sites).flat_map(|first| [image(first, 1), image(first, sites - 1)]).min().unwrap()
}

#[test]
fn samples_that_a_symmetry_makes_equal_stay_on_one_side() {
    // The second graph is no lattice, and the samples on it are real values.
    let turned = |ring: &[f32]| {
        (0..6).flat_map(|by| [&ring[by..], &ring[..by]].concat()).collect::<Vec<_>>()
    };
    let real: Vec<_> = draw(100 * 9, &[0.1, 0.7, 1.5, 4.0], 1).chunks(9).flat_map(turned).collect();
    for (seed, (graph, x)) in
        (0..).zip([(graph("torus:9"), spins(600 * 9)), (ring_with_shells(9, &[1, 2]), real)])
    {
        let options = DataOptions { seed, ..DataOptions::default() };
        let data = dataset(graph, &x, &ring_energies(&x, 9), &options);
        let kinds = |part: &Part| -> HashSet<_> {
            part.samples.iter().map(|&i| necklace(&x[i as usize * 9..][..9])).collect()
        };
        let all: HashSet<_> = x.chunks(9).map(necklace).collect();
        assert_eq!(
            data.split().parts().map(|part| kinds(part).len()).iter().sum::<usize>(),
            all.len()
        );
        let [train, validation, test] = data.split().parts().map(Part::len);
        assert_eq!(train + validation + test, 600);
        assert!(validation.abs_diff(60) < 20 && test.abs_diff(120) < 20, "{validation}, {test}");
    }
}

#[test]
fn the_images_of_one_sample_are_too_few_to_split() {
    let x: Vec<_> = (0..20 * 20).map(|i| f32::from(i % 21 == 0)).collect();
    let attempt = |options| {
        let (x, y) = (Array::new(&[20, 20], x.clone()), Array::new(&[20], vec![0.5; 20]));
        let model = Some("flatten,dense:1".parse().unwrap());
        Dataset::new(graph("torus:20"), x, y, &DataOptions { model, ..options })
    };
    assert_refused(
        attempt(DataOptions::default()),
        "1 different sample up to the graph's symmetries",
    );
    let as_advised = DataOptions {
        test_fraction: Some(0.0),
        validation_fraction: Some(0.0),
        ..Default::default()
    };
    assert_eq!(attempt(as_advised).unwrap().split().train.len(), 20);
}

#[test]
fn chosen_parts_are_kept_and_checked() {
    let split = |parts| {
        let chosen = Chosen { of_nodes: false, parts };
        shaped(&[20, 12], &[20], &DataOptions { chosen, ..DataOptions::default() })
    };
    let data = split([Some((0..10).collect()), None, Some(vec![19, 12])]).unwrap();
    assert_eq!(data.split().test.samples, [12, 19]);
    assert_eq!(data.split().parts().map(Part::len), [9, 1, 2]);
    assert!(data.split().validation.samples[0] < 10);
    assert_refused(
        split([Some(vec![0, 1]), None, Some(vec![1])]),
        "sample 1 is in `train` and again",
    );
    assert_refused(split([None, None, Some(vec![20])]), "`test` lists sample 20");
}

#[test]
fn an_archive_may_mask_the_nodes_of_many_samples() {
    let (workspace, values) = (Workspace::new(), (0..30).map(f64::from).collect::<Vec<_>>());
    let arrays: [(_, &[usize], &[f64]); 4] = [
        ("x", &[5, 6], &values),
        ("y", &[5, 6], &values),
        ("train_mask", &[6], &[1.0, 1.0, 0.0, 1.0, 0.0, 0.0]),
        ("val_mask", &[6], &[0.0, 0.0, 0.0, 0.0, 1.0, 0.0]),
    ];
    workspace.write_npz("masked.npz", &arrays);
    let files = DataFiles::Archive(workspace.path("masked.npz"));
    let data = Dataset::read(graph("torus:6"), &files, &DataOptions::default()).unwrap();
    assert_eq!(data.split().train, Part { samples: vec![0, 1, 2, 3, 4], rows: vec![0, 1, 3] });
    assert_eq!(data.split().parts().map(Part::len), [15, 5, 0]);
}

#[test]
fn whole_numbers_are_classes_only_when_they_look_it_or_are_asked_to_be() {
    let classes = |label: fn(f64) -> f64, options| rings(label, options).targets().classes.clone();
    let (usual, is_low) = (DataOptions::default(), |energy: f64| f64::from(energy < 0.0));
    assert_eq!(classes(|energy| energy, &usual), None);
    assert_eq!(classes(|energy| energy / 4.0 + 3.0, &usual), None);
    assert_eq!(classes(is_low, &usual), None);
    let (one_output, three_outputs) = (for_model("mean,dense:1"), for_model("mean,dense:3"));
    assert_eq!(classes(is_low, &one_output), None);
    assert_eq!(classes(|energy| energy.clamp(-4.0, 4.0), &three_outputs), Some(vec![-4, 0, 4]));
    let asked = DataOptions { task: Some(Task::Classification), ..DataOptions::default() };
    assert_eq!(classes(|energy| energy.clamp(0.0, 4.0), &asked), Some(vec![0, 4]));
}

#[test]
fn only_ising_energies_show_their_own_scaling() {
    let scaling = |target: fn(f64) -> f64| rings(target, &DataOptions::default()).targets().scaling;
    assert_eq!(scaling(|energy| energy), Some(Scaling::Extensive));
    assert_eq!(scaling(|energy| -energy / 12.0), Some(Scaling::Intensive));
    assert_eq!(scaling(|energy| 0.3 * energy), None);
}

#[test]
fn the_nodes_of_one_sample_have_classes_unless_their_labels_are_floats() {
    let summary = |storage| {
        let y = Array { storage, ..Array::new(&[12], (1..=12).map(f64::from).collect()) };
        let x = Array::new(&[12, 2], spins(24));
        Dataset::new(graph("torus:12"), x, y, &DataOptions::default()).unwrap().to_string()
    };
    assert!(summary(Storage::Floats).contains("Targets: 1 value for each node\n"));
    for storage in [Storage::Integers, Storage::Table] {
        assert!(summary(storage).contains("12 classes for each node (guessed"));
    }
}

#[test]
fn a_usual_share_makes_room_for_a_given_one() {
    let options = DataOptions { test_fraction: Some(0.9), ..DataOptions::default() };
    let data = shaped(&[100, 12], &[100], &options).unwrap();
    assert_eq!(data.split().parts().map(Part::len), [5, 5, 90]);
}
