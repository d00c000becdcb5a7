//! The map from a network's outputs to the targets' units.

/// prediction = output × scale + mean + composition · shares, in float64. Each vector has an item
/// or a row for each output.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Units {
    pub mean: Vec<f64>,
    pub scale: Vec<f64>,
    /// `[output, species]`, or empty. A share is the mean of a species' channel over the nodes
    /// that the prediction is for.
    pub composition: Vec<f64>,
}

impl Units {
    pub fn identity(width: usize) -> Self {
        Self { mean: vec![0.0; width], scale: vec![1.0; width], composition: Vec::new() }
    }

    /// Sets some rows of `offsets` to the predictions for an output of zero, from the `inputs` of
    /// the nodes that those rows are for.
    pub fn offsets(&self, inputs: &[f32], offsets: &mut [f64]) {
        offsets.iter_mut().zip(self.mean.iter().cycle()).for_each(|(offset, &mean)| *offset = mean);
        if self.composition.is_empty() {
            return;
        }
        let width = self.mean.len();
        let (species, rows) = (self.composition.len() / width, offsets.len() / width);
        for (inputs, row) in inputs.chunks(inputs.len() / rows).zip(offsets.chunks_mut(width)) {
            for (index, share) in shares(inputs, species).enumerate() {
                let coefficients = self.composition[index..].iter().step_by(species);
                row.iter_mut().zip(coefficients).for_each(|(sum, factor)| *sum += factor * share);
            }
        }
    }

    pub fn multiply(&mut self, factor: f64) {
        let values = self.mean.iter_mut().chain(&mut self.scale).chain(&mut self.composition);
        values.for_each(|value| *value *= factor);
    }
}

/// The share of some nodes that each species has, from their channels of 0 and 1.
pub(crate) fn shares(inputs: &[f32], species: usize) -> impl Iterator<Item = f64> {
    let nodes = inputs.chunks_exact(species);
    (0..species).map(move |channel| {
        nodes.clone().filter(|node| node[channel] > 0.0).count() as f64 / nodes.len() as f64
    })
}
