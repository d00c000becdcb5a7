//! A model's parameters, their gradient and Adam's moments on the device.

use monograph::backend::cuda::{Address, Driver};
use monograph::backend::{Optimizer, State, Step};
use monograph::plan::Tensor;
use monograph::{Plan, Result};

use super::builder::Matrix;
use super::kernels::Adam;
use super::{Array, Element};

/// Each tensor starts on 256 bytes or more, as its own allocation would, so that no kernel is ruled out.
const ALIGNMENT: usize = 128;

/// The parts of the one array, each in the same layout. The loss follows them.
#[derive(Clone, Copy)]
enum Part {
    Parameters,
    FirstMoment,
    SecondMoment,
    Gradient,
    Loss,
}

pub struct Weights<'a, D: Driver> {
    plan: &'a Plan,
    /// Where each tensor starts in a part.
    starts: Vec<usize>,
    part_size: usize,
    initial: Vec<f32>,
    array: Array<'a, D>,
    /// In float16, a copy of the parameters for the products.
    halves: Option<Array<'a, D>>,
}

/// PyTorch's `[output, input]` is a column-major matrix of inputs × outputs.
#[derive(Clone, Copy)]
pub struct Layer {
    pub weight: Matrix,
    pub bias: Address,
    /// The same in the weight's type.
    pub epilogue_bias: Address,
    pub weight_gradient: Matrix,
    pub bias_gradient: Address,
}

impl<'a, D: Driver> Weights<'a, D> {
    pub fn new(
        driver: &'a D,
        plan: &'a Plan,
        parameters: &[f32],
        element: Element,
    ) -> Result<Self> {
        let (mut starts, mut initial) = (Vec::new(), Vec::new());
        for tensor in plan.tensors() {
            starts.push(initial.len());
            initial.extend(&parameters[tensor.range.clone()]);
            initial.resize(initial.len().next_multiple_of(ALIGNMENT), 0.0);
        }
        let part_size = initial.len();
        initial.resize(Part::Loss as usize * part_size + 1, 0.0);
        let array = Array::copy_of(driver, Element::Float32, &initial)?;
        let halves = (element == Element::Float16)
            .then(|| Array::copy_of(driver, element, &initial[..part_size]))
            .transpose()?;
        Ok(Self { plan, starts, part_size, initial, array, halves })
    }

    /// The last layer's one output is made from the means, which are float32 in any case.
    pub fn layers(&self) -> Vec<Layer> {
        let layer = |(tensors, starts): (&[Tensor], &[usize])| {
            let (outputs, inputs) = (tensors[0].shape[0], tensors[0].shape[1]);
            let factors = self.halves.as_ref().filter(|_| outputs > 1).unwrap_or(&self.array);
            let gradient = self.address(Part::Gradient, starts[0]);
            Layer {
                weight: Matrix::new(factors.address(starts[0]), factors.element, inputs, outputs),
                bias: self.address(Part::Parameters, starts[1]),
                epilogue_bias: factors.address(starts[1]),
                weight_gradient: Matrix::new(gradient, Element::Float32, inputs, outputs),
                bias_gradient: self.address(Part::Gradient, starts[1]),
            }
        };
        self.plan.tensors().chunks(2).zip(self.starts.chunks(2)).map(layer).collect()
    }

    pub fn loss(&self) -> Address {
        self.address(Part::Loss, 0)
    }

    pub fn adam(&self, step: Step, loss_scale: f32) -> Adam {
        let Optimizer::Adam { beta1, beta2, epsilon } = Optimizer::ADAM else { unreachable!() };
        Adam {
            parameters: self.address(Part::Parameters, 0),
            first_moment: self.address(Part::FirstMoment, 0),
            second_moment: self.address(Part::SecondMoment, 0),
            gradient: self.address(Part::Gradient, 0),
            halves: self.halves.as_ref().map_or(0, |halves| halves.address(0)),
            count: self.part_size as u32,
            loss_scale,
            beta1,
            beta2,
            epsilon,
            rate: step.rate,
            variance_correction: step.variance_correction,
        }
    }

    pub fn restart(&self) -> Result<()> {
        self.halves.iter().try_for_each(|halves| halves.upload(&self.initial[..self.part_size]))?;
        self.array.upload(&self.initial)
    }

    pub fn read(&self) -> Result<(f32, State)> {
        let values = self.array.download()?;
        let unpadded = |part: Part| {
            let values = &values[part as usize * self.part_size..];
            let tensors = self.plan.tensors().iter().zip(&self.starts);
            tensors
                .flat_map(|(tensor, &start)| &values[start..][..tensor.range.len()])
                .copied()
                .collect()
        };
        let [parameters, first_moment, second_moment] =
            [Part::Parameters, Part::FirstMoment, Part::SecondMoment].map(unpadded);
        Ok((
            values[values.len() - 1],
            State { first_moment, second_moment, ..State::new(parameters) },
        ))
    }

    fn address(&self, part: Part, index: usize) -> Address {
        self.array.address(part as usize * self.part_size + index)
    }
}
