//! A model's parameters on a device, with their gradient and the optimizer's moments.

use std::any::Any;

use super::{LossScale, Optimizer, State, Step, View, ViewMut};
use crate::plan::Packing;
use crate::{Error, Result};

/// The vectors that [`Parameters`] hold. Each is ordered like the plan's parameters, and all but
/// the first start as zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vector {
    /// The parameters themselves.
    Values,
    /// The sum of the gradients since the last update.
    Gradient,
    /// The running gradient m.
    FirstMoment,
    /// Adam's running squared gradient v.
    SecondMoment,
}

/// What training changes. It knows no graph, so several executables can share it.
pub trait Parameters: Any + Send + Sync {
    /// The number of parameters.
    fn count(&self) -> usize;

    /// Copies a vector out.
    fn read(&self, vector: Vector, to: ViewMut<'_>) -> Result<()>;

    /// Replaces a vector.
    fn write(&mut self, vector: Vector, from: View<'_>) -> Result<()>;

    /// Sets the gradient to zero.
    fn clear_gradient(&mut self) -> Result<()>;

    /// Takes a step down the gradient, and sets that to zero.
    fn update(&mut self, optimizer: Optimizer, step: Step) -> Result<()>;

    /// Where loss scaling has come to. Only float16 changes it.
    fn loss_scale(&self) -> LossScale;

    /// Goes on with loss scaling from there.
    fn set_loss_scale(&mut self, loss_scale: LossScale);

    /// A copy of a vector.
    fn to_vec(&self, vector: Vector) -> Result<Vec<f32>> {
        let mut values = vec![0.0; self.count()];
        self.read(vector, (&mut values).into()).map(|()| values)
    }

    /// All that it takes to go on from here.
    fn state(&self) -> Result<State> {
        Ok(State {
            parameters: self.to_vec(Vector::Values)?,
            first_moment: self.to_vec(Vector::FirstMoment)?,
            second_moment: self.to_vec(Vector::SecondMoment)?,
            loss_scale: self.loss_scale(),
        })
    }

    /// Goes back to a state.
    fn restore(&mut self, state: &State) -> Result<()> {
        self.set_loss_scale(state.loss_scale);
        self.write(Vector::Values, (&state.parameters).into())?;
        self.write(Vector::FirstMoment, (&state.first_moment).into())?;
        self.write(Vector::SecondMoment, (&state.second_moment).into())
    }
}

/// One back end's parameters.
pub(super) trait Packed: Parameters + Sized {
    fn packing(&self) -> &Packing;

    /// The parameters as this type, if they are laid out as an executable expects.
    fn of<'a>(parameters: &'a dyn Parameters, packing: &Packing) -> Result<&'a Self> {
        let own = (parameters as &dyn Any).downcast_ref::<Self>();
        own.filter(|own| own.packing() == packing).ok_or_else(mismatch)
    }

    fn of_mut<'a>(parameters: &'a mut dyn Parameters, packing: &Packing) -> Result<&'a mut Self> {
        let own = (parameters as &mut dyn Any).downcast_mut::<Self>();
        own.filter(|own| own.packing() == packing).ok_or_else(mismatch)
    }
}

fn mismatch() -> Error {
    Error::Invalid("the parameters are of another model, or on another device".to_owned())
}
