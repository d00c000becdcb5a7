//! Parity with PyTorch Geometric, whose results `record.py` keeps in `expected.json`.

use monograph::backend::Backend;
use monograph::plan::ops::Loss;
use monograph::{Csr, Graph};

use crate::case::{Case, TOLERANCE, assert_close};

on_every_device!(layers_match);

#[derive(serde::Deserialize)]
struct Record {
    model: String,
    nodes: usize,
    channels: usize,
    edges: Vec<(u32, u32)>,
    parameters: Vec<f32>,
    x: Vec<f32>,
    y: Vec<f32>,
    predictions: Vec<f64>,
    gradient: Vec<f64>,
}

fn layers_match(backend: &dyn Backend) {
    let records: Vec<Record> = serde_json::from_str(include_str!("expected.json")).unwrap();
    assert_eq!(records.len(), 8);
    for record in records {
        let (model, nodes, channels) = (&record.model, record.nodes, record.channels);
        let entries: Vec<_> = record.edges.iter().map(|&(from, to)| (to, from, 1.0)).collect();
        let graph = Graph::new(Csr::new(nodes, nodes, &entries).unwrap()).unwrap();
        let samples = record.x.len() / (nodes * channels);
        let case = Case {
            parameters: record.parameters,
            inputs: record.x,
            targets: record.y,
            row_weights: vec![1.0; nodes],
            ..Case::draw(model, &graph, channels, samples, Loss::SquaredError, 0)
        };
        assert_close(&case.predictions(backend), &record.predictions, TOLERANCE, model);
        assert_close(&case.loss_and_gradient(backend).1, &record.gradient, TOLERANCE, model);
    }
}
