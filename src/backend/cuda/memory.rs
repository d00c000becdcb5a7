//! Arrays in a device's memory.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::driver::{Address, Driver};
use crate::Result;
use crate::backend::{DeviceSpan, DeviceSpanMut, View, ViewMut};

/// An array on a device. It is freed when dropped.
pub struct DeviceArray<D: Driver, T = f32> {
    driver: D,
    address: Address,
    length: usize,
    item: PhantomData<T>,
}

impl<D: Driver, T: Pod> DeviceArray<D, T> {
    /// An array of arbitrary values. `what` it is for goes into the error if memory runs out.
    pub fn new(driver: &D, what: &str, length: usize) -> Result<Self> {
        let bytes = length.saturating_mul(size_of::<T>());
        let address = if bytes == 0 { 0 } else { driver.allocate(what, bytes)? };
        Ok(Self { driver: driver.clone(), address, length, item: PhantomData })
    }

    /// A copy of `values`.
    pub fn copy_of(driver: &D, what: &str, values: &[T]) -> Result<Self> {
        let mut array = Self::new(driver, what, values.len())?;
        array.upload(values)?;
        Ok(array)
    }

    /// The number of values.
    pub fn length(&self) -> usize {
        self.length
    }

    /// Where the value at `index` lies, or at the array's length where it ends.
    pub fn address(&self, index: usize) -> Address {
        assert!(index <= self.length, "{index} is past an array of {}", self.length);
        self.address + (index * size_of::<T>()) as Address
    }

    /// Replaces the first values.
    pub fn upload(&mut self, values: &[T]) -> Result<()> {
        self.upload_at(0, values)
    }

    /// Replaces the values from `first` on.
    pub(super) fn upload_at(&mut self, first: usize, values: &[T]) -> Result<()> {
        assert!(first + values.len() <= self.length, "the values do not fit");
        if values.is_empty() {
            return Ok(());
        }
        // SAFETY: the allocation is long enough.
        unsafe { self.driver.upload(self.address(first), bytemuck::cast_slice(values)) }
    }

    /// Reads the first values, once all launches are done.
    pub fn download(&self, values: &mut [T]) -> Result<()> {
        assert!(values.len() <= self.length, "the array is too short");
        if values.is_empty() {
            return Ok(());
        }
        // SAFETY: the allocation is long enough.
        unsafe { self.driver.download(self.address, bytemuck::cast_slice_mut(values)) }
    }

    /// Makes room for `length` values. An array that grows moves, and loses its values.
    pub(super) fn reserve(&mut self, what: &str, length: usize) -> Result<()> {
        if length > self.length {
            // The old memory goes first, in case there is no room for both.
            *self = Self::empty(&self.driver);
            *self = Self::new(&self.driver, what, length)?;
        }
        Ok(())
    }

    /// Replaces the first values, once there is room for them. Gives where they lie.
    pub(super) fn hold(&mut self, what: &str, values: &[T]) -> Result<Address> {
        self.reserve(what, values.len())?;
        self.upload(values).map(|()| self.address)
    }

    pub(super) fn empty(driver: &D) -> Self {
        Self { driver: driver.clone(), address: 0, length: 0, item: PhantomData }
    }
}

impl<D: Driver> DeviceArray<D> {
    /// The array, for a call that reads it.
    pub fn view(&self) -> View<'_> {
        // SAFETY: the array waits for all launches before it frees its memory.
        View::Device(unsafe { DeviceSpan::new(self.address, self.length) })
    }

    /// The array, for a call that writes it.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        // SAFETY: as for `view`, and the borrow rules out any other.
        ViewMut::Device(unsafe { DeviceSpanMut::new(self.address, self.length) })
    }
}

impl<D: Driver, T> Drop for DeviceArray<D, T> {
    fn drop(&mut self) {
        if self.address != 0 {
            // SAFETY: this array alone owns the allocation.
            unsafe { self.driver.free(self.address) }
        }
    }
}
