//! The caller's arrays, on the host or on a GPU.
#![expect(unsafe_code, reason = "only the caller knows what lies at a device's address")]

use std::any::Any;
use std::marker::PhantomData;

use crate::{Error, Result};

/// Values that a call reads.
#[derive(Clone, Copy, Debug)]
pub enum View<'a> {
    /// In the host's memory. A GPU copies them in each call.
    Host(&'a [f32]),
    /// In a GPU's memory.
    Device(DeviceSpan<'a>),
}

/// Values that a call writes.
#[derive(Debug)]
pub enum ViewMut<'a> {
    /// In the host's memory. A GPU waits for them.
    Host(&'a mut [f32]),
    /// In a GPU's memory. They are written in the order of its stream, and the call does not wait.
    Device(DeviceSpanMut<'a>),
}

/// Float32 values in a GPU's memory.
#[derive(Clone, Copy, Debug)]
pub struct DeviceSpan<'a> {
    pub(super) address: u64,
    pub(super) length: usize,
    borrow: PhantomData<&'a ()>,
}

/// Float32 values in a GPU's memory that may be written.
#[derive(Debug)]
pub struct DeviceSpanMut<'a>(pub(super) DeviceSpan<'a>);

/// Values that stay on a device from call to call. On the CPU they are only borrowed.
pub struct Resident<'a> {
    view: View<'a>,
    _owner: Option<Box<dyn Any + Send + Sync>>,
}

impl DeviceSpan<'_> {
    /// The `length` values at `address`, such as a PyTorch tensor's.
    ///
    /// # Safety
    /// They lie on the GPU of each back end that is given them, and stay allocated until that
    /// back end's stream has finished the calls that use them.
    pub unsafe fn new(address: u64, length: usize) -> Self {
        Self { address, length, borrow: PhantomData }
    }
}

impl DeviceSpanMut<'_> {
    /// As [`DeviceSpan::new`].
    ///
    /// # Safety
    /// As there, and no other array of a call overlaps these values.
    pub unsafe fn new(address: u64, length: usize) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { DeviceSpan::new(address, length) })
    }
}

impl<'a> View<'a> {
    /// The number of values.
    pub fn length(&self) -> usize {
        match self {
            Self::Host(values) => values.len(),
            Self::Device(span) => span.length,
        }
    }

    pub(super) fn on_host(self) -> Result<&'a [f32]> {
        if let Self::Host(values) = self { Ok(values) } else { Err(not_on_host()) }
    }
}

impl<'a> ViewMut<'a> {
    /// The number of values.
    pub fn length(&self) -> usize {
        match self {
            Self::Host(values) => values.len(),
            Self::Device(span) => span.0.length,
        }
    }

    pub(super) fn on_host(self) -> Result<&'a mut [f32]> {
        if let Self::Host(values) = self { Ok(values) } else { Err(not_on_host()) }
    }
}

impl<'a> Resident<'a> {
    pub(super) fn borrowed(values: &'a [f32]) -> Self {
        Self { view: View::Host(values), _owner: None }
    }

    /// # Safety
    /// The span is live for as long as its `owner` is.
    pub(super) unsafe fn owned(span: DeviceSpan<'a>, owner: impl Any + Send + Sync) -> Self {
        Self { view: View::Device(span), _owner: Some(Box::new(owner)) }
    }
}

impl<'a> From<&'a Resident<'_>> for View<'a> {
    fn from(resident: &'a Resident<'_>) -> Self {
        resident.view
    }
}

impl<'a, Values: AsRef<[f32]> + ?Sized> From<&'a Values> for View<'a> {
    fn from(values: &'a Values) -> Self {
        Self::Host(values.as_ref())
    }
}

impl<'a, Values: AsMut<[f32]> + ?Sized> From<&'a mut Values> for ViewMut<'a> {
    fn from(values: &'a mut Values) -> Self {
        Self::Host(values.as_mut())
    }
}

fn not_on_host() -> Error {
    Error::Invalid("the CPU cannot use an array in a GPU's memory".to_owned())
}
