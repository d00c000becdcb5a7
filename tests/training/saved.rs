//! The files of a saved model.

use std::fs;
use std::path::{Path, PathBuf};

use monograph::data::{Chosen, DataOptions, Dataset};
use monograph::io::ArrayWriter;
use monograph::train::Settings;
use monograph::trained::TrainedModel;
use safetensors::tensor::{Dtype, SafeTensors, TensorView};

use crate::resuming::resume;
use crate::support::*;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/training/version-1").join(name)
}

/// What the fixture was trained on: 20 arrangements of 3 species on a ring of 5, with two shells.
fn fixture_data() -> (Dataset, Vec<f32>) {
    let x: Vec<_> = (0..100u32).map(|i| ((i / 5 * 11) / 3u32.pow(i % 5) % 3) as f32).collect();
    let y: Vec<_> = x.chunks(5).map(|x| f64::from(x[0] * x[1] + x[2]) / 4.0 - 3.0).collect();
    let parts = [0..12, 12..16, 16..20].map(|samples| Some(samples.collect()));
    let chosen = Chosen { of_nodes: false, parts };
    let options = DataOptions { species: true, chosen, ..DataOptions::default() };
    (dataset(ring_with_shells(5, &[1, 2]), &x, &y, &options), x)
}

#[test]
fn a_run_of_format_version_1_predicts_and_resumes() {
    let (data, x) = fixture_data();
    // NumPy gave these from the tensors, by the formulas in docs/saved-models.md.
    let expected = [-2.33149026, -2.87405574, -2.72594326];
    assert_within(&predict(&TrainedModel::load(fixture("")).unwrap(), &x[20..35]), &expected, 1e-6);

    let (workspace, name) = (Workspace::new(), "checkpoint.safetensors");
    fs::copy(fixture(name), workspace.path(name)).unwrap();
    let outcome = resume(&data, &Settings::default(), &workspace.path(""), usize::MAX).unwrap();
    assert_eq!((outcome.history.len(), outcome.timing.steps), (4, 5));
}

#[test]
fn a_damaged_or_newer_file_is_refused() {
    let (workspace, bytes) = (Workspace::new(), fs::read(fixture("model.safetensors")).unwrap());
    let load = |bytes: &[u8]| {
        fs::write(workspace.path("model.safetensors"), bytes).unwrap();
        TrainedModel::load(workspace.path(""))
    };
    let edited = |old: &str, new: &str| {
        let start = bytes.windows(old.len()).position(|part| part == old.as_bytes()).unwrap();
        [&bytes[..start], new.as_bytes(), &bytes[start + old.len()..]].concat()
    };
    assert_refused(load(&edited(r#"version":"1"#, r#"version":"3"#)), "its format is version 3");
    assert_refused(load(&edited("shells:2", "shells:3")), "`layers.0.weight` of shape [3, 3, 3]");
    for length in (0..bytes.len()).step_by(37) {
        assert_refused(load(&bytes[..length]), "cut short");
    }
}

#[test]
fn the_tensors_alone_give_the_predictions() {
    let (workspace, x) = (Workspace::new(), spins(12));
    let model = fit(&rings(|energy| energy - 1280.0, &Default::default()), "gcn:3,mean,dense:1", 2);
    model.model.save(workspace.path("model.safetensors")).unwrap();
    let bytes = workspace.bytes("model.safetensors");
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let tensor = |name, shape: &[usize]| -> Vec<f64> {
        let tensor = file.tensor(name).unwrap();
        assert_eq!(tensor.shape(), shape);
        let data = tensor.data();
        match tensor.dtype().bitsize() {
            32 => data.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it).into()).collect(),
            _ => data.as_chunks().0.iter().map(|&it| f64::from_le_bytes(it)).collect(),
        }
    };

    let (weight, bias) = (tensor("layers.0.weight", &[3, 1]), tensor("layers.0.bias", &[3]));
    let blurred = |i: usize| f64::from(x[(i + 11) % 12] + x[i] + x[(i + 1) % 12]) / 3.0;
    let hidden =
        |c: usize| (0..12).map(|i| (weight[c] * blurred(i) + bias[c]).max(0.0)).sum::<f64>();
    let last = tensor("layers.2.weight", &[1, 3]);
    let output =
        (0..3).map(|c| last[c] * hidden(c) / 12.0).sum::<f64>() + tensor("layers.2.bias", &[1])[0];
    let expected = output * tensor("target.scale", &[1])[0] + tensor("target.mean", &[1])[0];
    assert_within(
        &predict(&TrainedModel::load(workspace.path("")).unwrap(), &x),
        &[expected],
        1e-5,
    );
}

#[test]
fn a_directed_weighted_graph_is_stored_with_its_model() {
    let entries = [(0, 1, 0.1), (1, 2, -2.0), (3, 0, 1.0), (2, 2, 0.5)];
    let graph = monograph::Graph::new(monograph::Csr::new(5, 5, &entries).unwrap()).unwrap();
    let (workspace, x) = (Workspace::new(), draw(50 * 5, &[1e3, 2e3, 5e3], 1));
    let data = dataset(graph.clone(), &x, &ring_energies(&x, 5), &DataOptions::default());
    let model = fit(&data, "gcn:3,mean,dense:1", 1).model;
    model.save(workspace.path("model.safetensors")).unwrap();
    let loaded = TrainedModel::load(workspace.path("")).unwrap();
    assert_eq!((loaded.graph(), predict(&loaded, &x)), (&graph, predict(&model, &x)));
}

#[test]
fn a_file_of_several_chunks_is_predicted_whole_or_not_at_all() {
    let (workspace, samples) = (Workspace::new(), 400_000);
    let model = fit(&rings(|energy| energy, &Default::default()), "gcn:2,mean,dense:1", 1).model;
    let (x_path, out, mut x) =
        (workspace.path("x.npy"), workspace.path("y.npy"), spins(samples * 12));
    let predict_file = |x: &[f32]| {
        let mut writer = ArrayWriter::create(&x_path, &[samples, 12]).unwrap();
        writer.write(x).and_then(|()| writer.finish()).unwrap();
        let mut chunks = 0;
        model.predict_file(&*CPU, &x_path, &out, |_, _| chunks += 1).map(|_| chunks)
    };
    assert!(predict_file(&x).unwrap() > 1);
    let expected = predict(&model, &x);
    x[399_000 * 12 + 4] = 0.5;
    assert_refused(predict_file(&x), "x.npy: sample 399000, node 4 (from 0) is 0.5");
    assert!(workspace.array("y.npy").values == expected);
    assert_refused(model.predict_file(&*CPU, &x_path, &x_path, |_, _| ()), "would replace it");
}

#[test]
fn a_file_from_another_program_needs_only_its_layers_and_tensors() {
    let workspace = Workspace::new();
    let load = |scale_shape: &[usize], graph_name: Option<&str>| {
        let tensors: [(_, &[usize], &[f32]); 4] = [
            ("layers.1.weight", &[1, 2], &[1.0, -2.0]),
            ("layers.1.bias", &[1], &[0.5]),
            ("target.mean", &[1], &[10.0]),
            ("target.scale", scale_shape, &[4.0]),
        ];
        let views = tensors.map(|(name, shape, values)| {
            (
                name,
                TensorView::new(Dtype::F32, shape.to_vec(), bytemuck::cast_slice(values)).unwrap(),
            )
        });
        let metadata = [("format_version", "1"), ("model", "mean,dense:1")];
        let metadata = metadata.map(|(key, value)| (key.to_owned(), value.to_owned()));
        let path = workspace.path("model.safetensors");
        fs::write(&path, safetensors::serialize(views, Some(metadata.into())).unwrap()).unwrap();
        match graph_name {
            Some(name) => TrainedModel::load_on(path, graph(name), None),
            None => TrainedModel::load(path),
        }
    };
    let model = load(&[], Some("torus:3")).unwrap();
    assert_within(&predict(&model, &[3.0, 1.0].repeat(3)), &[16.0], 1e-5);
    assert_refused(load(&[], None), "it holds no graph; set `graph`");
    assert_refused(load(&[1, 1], Some("torus:3")), "but one of F32 and shape [1, 1]");
}
