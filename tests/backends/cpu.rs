//! What the CPU back end promises beyond right answers.

use monograph::Csr;
use monograph::backend::cpu::Cpu;
use monograph::backend::{Backend, Optimizer};
use monograph::plan::ops::Loss;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::case::{Case, lattice, random_values};
use crate::spmm::product;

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

#[test]
fn the_number_of_threads_changes_no_bit_of_a_sparse_product() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    // Threads decide the first case's groups, and whether the others are divided by rows.
    for (graph, samples, channels) in
        [("grid:5x6", 40, 1), ("grid:60x50", 17, 3), ("torus:40x30", 17, 12)]
    {
        let matrix = lattice(graph).kipf_welling();
        let input = random_values(samples * matrix.columns() * channels, &mut rng);
        let run = |threads| {
            product(&Cpu::new(Some(threads)).unwrap(), &matrix, samples, channels, &input)
        };
        let alone = run(1);
        assert!(run(2) == alone && run(5) == alone, "{graph}");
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
