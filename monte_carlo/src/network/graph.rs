//! A network whose first layer is `shells` on a graph.

use std::collections::HashMap;

use monograph_plan::graph::Csr;

use super::{Activate, Head, LocalNetwork, Member, Perceptron, Terms};

impl LocalNetwork {
    /// The members' first layers take a node's own occupant, one-hot, and then each shell's weighted sum
    /// of those. `energies` has a value for each occupant.
    pub fn on_graph(
        shells: &[&Csr],
        (members, energies): (&[Member], &[f64]),
        activate: Activate,
    ) -> Self {
        let (species, nodes) = (energies.len(), shells[0].rows());
        let weight = |member: &Member, unit: usize, input: usize, occupant: usize| {
            let first = &member.layers[0];
            f64::from(first.weights[unit * first.inputs() + input * species + occupant])
        };
        let degree = |shell: &&Csr| {
            let of_node = |node| shell.row(node).map(|(_, weight)| weight.abs()).sum::<f64>();
            (0..nodes).map(of_node).fold(0.0, f64::max)
        };
        let degrees = Vec::from_iter([1.0].into_iter().chain(shells.iter().map(degree)));
        let bound = |member: &Member, unit: usize| {
            let largest = |input| {
                (0..species).map(|it| weight(member, unit, input, it).abs()).fold(0.0, f64::max)
            };
            let terms = degrees.iter().enumerate().map(|(input, degree)| degree * largest(input));
            f64::from(member.layers[0].bias[unit].abs()) + terms.sum::<f64>()
        };
        let head = Head::Perceptron(Perceptron::new(members, bound, activate));
        let first_sums = head.quantise(members, |member, unit| member.layers[0].bias[unit].into());
        let mut sites =
            vec![Terms { first_sums, energies: energies.to_vec(), ..Terms::default() }; nodes];

        let own = (0..nodes as u32).map(|node| (0, (node, node, 1.0)));
        let edges =
            shells.iter().zip(1..).flat_map(|(it, input)| it.entries().map(move |e| (input, e)));
        let (mut pairs, mut known) = (Vec::new(), HashMap::new());
        for (input, (centre, site, factor)) in own.chain(edges) {
            let (row, first) = known.entry((input, factor.to_bits())).or_insert_with(|| {
                let lanes = |occupant| {
                    head.quantise(members, |it, unit| factor * weight(it, unit, input, occupant))
                };
                let first = lanes(0);
                let all = (0..species).flat_map(lanes).zip(first.iter().cycle());
                pairs.push(all.map(|(lane, first)| lane.wrapping_sub(*first)).collect());
                (pairs.len() - 1, first)
            });
            let sums = sites[centre as usize].first_sums.iter_mut();
            sums.zip(&*first).for_each(|(sum, lane)| *sum = sum.wrapping_add(*lane));
            sites[site as usize].pairs.push((([0; 3], centre), *row));
        }
        Self { species, repeats: [1; 3], head, pairs, triplets: Vec::new(), sites }
    }
}
