//! A training step on the CPU allocates nothing. The counter is global, so this test runs alone.

use monograph::backend::cpu::Cpu;
use monograph::backend::{Backend, Batch, Optimizer, Steps};
use monograph::plan::ops::Loss;
use monograph::{Graph, Graphs, Plan, PlanSet};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<std::alloc::System> = &INSTRUMENTED_SYSTEM;

#[test]
fn steps_do_not_allocate() {
    let cpu = Cpu::new(Some(2)).unwrap();
    let model = "conv:8,resgcn:8,dropout:0.1,mean,dense:1".parse().unwrap();
    let graph = |text: &str| text.parse::<Graph>().unwrap();
    let shared =
        |text| PlanSet::from(Plan::new(&model, &graph(text), 1, Loss::SquaredError).unwrap());
    let own = Graphs::new((2..66).map(|side| graph(&format!("torus:3x{side}")))).unwrap();
    let own = PlanSet::new(&model, &own, 1, Loss::SquaredError).unwrap();
    for (plans, batch_size) in [(shared("torus:8x8"), 64), (shared("torus:64x64"), 1), (own, 32)] {
        let (plan, samples) = (plans.first(), plans.samples().unwrap_or(1));
        let (inputs, targets) = (vec![1.0; plans.inputs_of(samples - 1).end], vec![0.5; samples]);
        let mut parameters = cpu.parameters(plan, &plan.initial_parameters(0)).unwrap();
        let mut executable = cpu.compile(plans).unwrap();
        let order = Vec::from_iter((0..samples as u32).cycle().take(50 * batch_size));
        let batch = Batch::new(&inputs).with_targets(&targets).with_order(&order);
        let steps = Steps {
            optimizer: Optimizer::ADAM,
            batch_size,
            each: &[Optimizer::ADAM.step(0, 1e-3); 50],
        };

        // Threads allocate as they start, and the pool's queue now and then between calls.
        let allocations = (0..3).map(|_| {
            let region = Region::new(ALLOCATOR);
            executable.train(&mut *parameters, batch, steps, &mut [0.0; 50]).unwrap();
            region.change().allocations
        });
        assert_eq!(allocations.min(), Some(0));
    }
}
