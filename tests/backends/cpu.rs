//! What the CPU back end promises beyond right answers.

use monograph::Csr;
use monograph::backend::cpu::Cpu;
use monograph::backend::{Backend, Optimizer};
use monograph::plan::ops::Loss;

use crate::case::{Case, lattice};

#[test]
fn the_number_of_threads_changes_no_bit() {
    // Threads divide the first case by samples and the second by rows. The third depends on them.
    for (model, graph, samples, batch_size) in [
        ("resgcn", "torus:8x8", 500, 200),
        ("cnn", "torus:50x40", 3, 1),
        ("resgcn", "grid:100x100", 3, 2),
    ] {
        let case = Case::draw(model, &lattice(graph), 1, samples, Loss::SquaredError, 0);
        let run = |threads| {
            let cpu = Cpu::new(Some(threads)).unwrap();
            (case.train(&cpu, batch_size, Optimizer::ADAM, 0.01), case.predictions(&cpu))
        };
        let alone = run(1);
        assert!(run(2) == alone && run(5) == alone, "{model} on {graph}");
    }
}

/// Pages that are never written take no memory, so this needs only the address space.
#[test]
#[ignore = "reserves 9 GB"]
fn offsets_past_two_to_the_31_reach_their_sample() {
    let (nodes, samples) = (1 << 20, 2100);
    let mut inputs = vec![0.0; nodes * samples];
    inputs[nodes * samples - 1] = 3.0;
    let last_node = Csr::new(1, nodes, &[(0, nodes as u32 - 1, 2.0)]).unwrap();
    let mut outputs = vec![f32::NAN; samples];
    Cpu::new(None).unwrap().spmm(&last_node, 1, &inputs, &mut outputs).unwrap();
    assert_eq!(outputs.pop(), Some(6.0));
    assert!(outputs.iter().all(|&output| output == 0.0));
}
