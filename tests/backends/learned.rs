//! Learned blocks on a batch of graphs, with edge values that vary by sample. The reference is plain
//! float64 arithmetic, and its gradients are finite differences.

use monograph::backend::cuda::{Cuda, Driver, Path};
use monograph::backend::{Backend, Batch, Vector};
use monograph::plan::block::Domain::{Edges, Globals, Vertices};
use monograph::plan::block::{Block, Reduction, Sharing, Topology};
use monograph::plan::ops::Loss;
use monograph::{Csr, Plan};

use crate::blocks::{random, reduce};
use crate::case::{TOLERANCE, assert_close, irregular_matrix, widened};

on_every_device!(aggregations, expressions, ties_share_the_gradient);

on_every_driver!(fused);

const SAMPLES: usize = 3;
const CHANNELS: usize = 3;

type Row = Vec<f64>;
/// Its receiver, its sender and its shared value.
type Edge = (usize, usize, f64);

/// One sample of one graph, and the parameters.
struct Sample<'a> {
    edges: Vec<Edge>,
    e: Vec<Row>,
    v: Vec<Row>,
    plan: &'a Plan,
    parameters: &'a [f64],
}

impl Sample<'_> {
    fn mlp(&self, name: &str, layers: usize, inputs: &[&[f64]]) -> Row {
        let tensor = |name: String| {
            let tensor =
                self.plan.tensors().iter().find(|tensor| tensor.name == name).expect(&name);
            &self.parameters[tensor.range.clone()]
        };
        let (mut inputs, mut output): (Vec<Row>, _) =
            (inputs.iter().map(|row| row.to_vec()).collect(), Vec::new());
        for layer in 0..layers {
            output = tensor(format!("{name}.{layer}.bias")).to_vec();
            for (index, input) in inputs.iter().enumerate() {
                let suffix = if inputs.len() > 1 { format!(".{index}") } else { String::new() };
                let weights = tensor(format!("{name}.{layer}.weight{suffix}")).chunks(input.len());
                for (sum, weights) in output.iter_mut().zip(weights) {
                    *sum += weights.iter().zip(input).map(|(weight, x)| weight * x).sum::<f64>();
                }
            }
            inputs = vec![output.iter().map(|value| value.max(0.0)).collect()];
        }
        output
    }

    fn per_vertex(&self, reduction: Reduction, e: &[Row], vertex: usize) -> Row {
        let received = e.iter().zip(&self.edges).filter(|(_, edge)| edge.0 == vertex);
        per_graph(reduction, &received.map(|(row, _)| row.clone()).collect::<Vec<_>>())
    }
}

fn per_graph(reduction: Reduction, rows: &[Row]) -> Row {
    (0..CHANNELS).map(|channel| reduce(reduction, rows.iter().map(|row| row[channel]))).collect()
}

/// The block has `e` with one channel, `v` with two, the shared `a` and the output `y`.
fn check(backend: &dyn Backend, block: &Block, reference: impl Fn(&Sample<'_>) -> Vec<Row>) {
    let graphs =
        [irregular_matrix(6, 6, 1), Csr::new(2, 2, &[]).unwrap(), irregular_matrix(4, 4, 2)];
    let topology = Topology::union(&graphs).unwrap();
    let a: Vec<_> = graphs.iter().flat_map(Csr::values).copied().collect();
    let plan = &Plan::of_block(block, &topology, &[("a", &a)], "y", Loss::SquaredError).unwrap();
    let inputs = random(SAMPLES * plan.input().elements(), 1);
    let predict = |parameters: &[f64]| -> Vec<f64> {
        let of_graph = |values: &[f64], index: usize| {
            let rows = |values: &[f64], channels, domain| {
                let rows: Vec<_> = values.chunks(channels).map(<[_]>::to_vec).collect();
                rows[topology.rows_of(index, domain)].to_vec()
            };
            let edges =
                graphs[index].entries().map(|(i, j, a)| (i as usize, j as usize, a)).collect();
            let (e, v) = (rows(values, 1, Edges), rows(&values[a.len()..], 2, Vertices));
            reference(&Sample { edges, e, v, plan, parameters }).concat()
        };
        let samples = inputs.chunks(plan.input().elements());
        samples
            .flat_map(|values| (0..graphs.len()).flat_map(move |index| of_graph(values, index)))
            .collect()
    };
    let loss = |parameters: &[f64]| {
        predict(parameters).iter().map(|y| (y - 2.0).powi(2)).sum::<f64>() / SAMPLES as f64
    };

    let (parameters, narrow): (_, Vec<_>) =
        (plan.initial_parameters(0), inputs.iter().map(|&x| x as f32).collect());
    let (expected, slopes) = (predict(&widened(&parameters)), 0..parameters.len());
    let slopes = slopes.map(|index| {
        let [below, above] = [-1e-6, 1e-6].map(|change| {
            let mut parameters = widened(&parameters);
            parameters[index] += change;
            loss(&parameters)
        });
        (above - below) / 2e-6
    });
    let mut found = vec![f32::NAN; expected.len()];
    backend.predictor(plan, &parameters).unwrap().predict(&narrow, &mut found).unwrap();
    assert_close(&found, &expected, TOLERANCE, "predictions");
    let found = gradient(backend, plan, &parameters, &narrow);
    assert_close(&found, &slopes.collect::<Vec<_>>(), TOLERANCE, "gradient");
}

/// The gradient of the squared distance to 2, averaged over the samples.
fn gradient(backend: &dyn Backend, plan: &Plan, parameters: &[f32], inputs: &[f32]) -> Vec<f32> {
    let targets = vec![2.0; inputs.len() / plan.input().elements() * plan.output().elements()];
    let mut parameters = backend.parameters(plan, parameters).unwrap();
    let mut executable = backend.compile(plan.clone().into()).unwrap();
    executable.backward(&mut *parameters, Batch::new(inputs).with_targets(&targets), None).unwrap();
    parameters.to_vec(Vector::Gradient).unwrap()
}

/// The three updates in their usual order, predicting a row for each graph.
fn check_aggregation(backend: &dyn Backend, how: Reduction) {
    let block = Block::new(|block| {
        let (e, v) = (block.features("e", Edges, 1), block.features("v", Vertices, 2));
        let a = block.fixed("a", Edges, Sharing::Shared);
        let e = block.mlp("edge", &[e, a, v.sender(), v.receiver()], &[5, CHANNELS]);
        let v = block.mlp("vertex", &[v, e.per_vertex(how)], &[CHANNELS]);
        block.update("y", block.mlp("global", &[e.per_graph(how), v.per_graph(how)], &[4, 2]));
    });
    check(backend, &block, |sample @ Sample { edges, e, v, .. }| {
        let edge = |(&(i, j, a), e): (&Edge, &Row)| sample.mlp("edge", 2, &[e, &[a], &v[j], &v[i]]);
        let e: Vec<_> = edges.iter().zip(e).map(edge).collect();
        let vertex = |i: usize| sample.mlp("vertex", 1, &[&v[i], &sample.per_vertex(how, &e, i)]);
        let v: Vec<_> = (0..v.len()).map(vertex).collect();
        vec![sample.mlp("global", 2, &[&per_graph(how, &e), &per_graph(how, &v)])]
    });
}

fn aggregations(backend: &dyn Backend) {
    Reduction::ALL.into_iter().for_each(|how| check_aggregation(backend, how));
}

/// Every function and every kind of repeating, between perceptrons, predicting a row for each edge.
fn expressions(backend: &dyn Backend) {
    let block = Block::new(|block| {
        let (e, v) = (block.features("e", Edges, 1), block.features("v", Vertices, 2));
        let a = block.fixed("a", Edges, Sharing::Shared);
        let (h, gate) = (block.mlp("h", &[v], &[CHANNELS]), block.mlp("gate", &[v], &[1]));
        let (x, y, u) = (h.sender(), gate.receiver(), gate.per_graph(Reduction::Mean));
        let smooth = (x * y - e * a).exp() / (x * x + 2.0).ln() + u;
        let kinked =
            x.max(y) - x.min(0.1).abs() + x.sqrt().when(x.greater(0.0)) * (1.0 - block.loops());
        block.update("y", smooth + kinked);
    });
    check(backend, &block, |sample @ Sample { edges, e, v, .. }| {
        let gate: Vec<_> = v.iter().map(|v| sample.mlp("gate", 1, &[v])[0]).collect();
        let u = reduce(Reduction::Mean, gate.iter().copied());
        let edge = |(&(i, j, a), e): (&Edge, &Row)| {
            let y = gate[i];
            let value = |x: f64| {
                let smooth = (x * y - e[0] * a).exp() / (x * x + 2.0).ln() + u;
                smooth + x.max(y) - x.min(0.1).abs() + x.max(0.0).sqrt() * f64::from(i != j)
            };
            sample.mlp("h", 1, &[&v[j]]).into_iter().map(value).collect()
        };
        edges.iter().zip(e).map(edge).collect()
    });
}

fn fused(cuda: &mut Cuda<impl Driver>) {
    cuda.options.path = Path::Fused;
    check_aggregation(cuda, Reduction::Max);
    expressions(cuda);
}

/// With weights (1, 1), the vertices (1, 0) and (0, 1) tie, so each weight gets half.
fn ties_share_the_gradient(backend: &dyn Backend) {
    let block = Block::new(|block| {
        let h = block.mlp("h", &[block.features("v", Vertices, 2)], &[1]);
        block.update("y", h.per_graph(Reduction::Max));
    });
    let topology = Topology::new(&Csr::new(3, 3, &[]).unwrap());
    let plan = Plan::of_block(&block, &topology, &[], "y", Loss::SquaredError).unwrap();
    assert_eq!(
        gradient(backend, &plan, &[1.0, 1.0, 0.0], &[1.0, 0.0, 0.0, 1.0, 0.0, 0.0]),
        [-1.0, -1.0, -2.0]
    );
}

#[test]
fn a_block_that_cannot_be_trained_is_refused() {
    let block = Block::new(|block| {
        let (u, a) = (block.features("u", Globals, 2), block.fixed("a", Edges, Sharing::Shared));
        block.update("fixed", u * 2.0);
        block.update("learned", block.mlp("f", &[a, u], &[1]));
    });
    let topology = Topology::new(&Csr::new(1, 1, &[(0, 0, 1.0)]).unwrap());
    for (values, output, cause) in [
        (&[1.0][..], "u", "does not update `u`"),
        (&[1.0], "fixed", "nothing to train"),
        (&[], "learned", "`a` needs 1 shared values"),
    ] {
        let error = Plan::of_block(&block, &topology, &[("a", values)], output, Loss::SquaredError);
        assert!(error.unwrap_err().to_string().contains(cause), "{cause}");
    }
}
