//! Brings stretches of a caller's array together on the device, and takes results back to theirs.
//! An array that already lies there in one piece is used where it is.

use std::ops::Range;

use monograph_codegen::QUAD;
use monograph_codegen::library::Kernel;

use super::arguments::CopySegmentsKernel;
use super::{Address, Cuda, DeviceArray, Driver};
use crate::Result;
use crate::backend::{DeviceSpanMut, View, ViewMut};

/// The most values that one block copies.
const SEGMENT: usize = 8 << 10;
const WHAT: &str = "a copy of the samples";

/// Room for one array. Every stretch that it is given must lie within its view.
pub(super) struct Staging<D: Driver> {
    cuda: Cuda<D>,
    values: DeviceArray<D>,
    segments: DeviceArray<D, [i64; 3]>,
    on_host: Vec<f32>,
}

impl<D: Driver> Staging<D> {
    pub fn new(cuda: &Cuda<D>) -> Self {
        let (values, segments) =
            (DeviceArray::empty(cuda.driver()), DeviceArray::empty(cuda.driver()));
        Self { cuda: cuda.clone(), values, segments, on_host: Vec::new() }
    }

    /// Where all of an array lies on the device.
    pub fn whole(&mut self, view: View<'_>) -> Result<Address> {
        self.gather(view, std::slice::from_ref(&(0..view.length())))
    }

    /// Where the stretches lie one after another, aligned for loads of quads.
    pub fn gather(&mut self, view: View<'_>, stretches: &[Range<usize>]) -> Result<Address> {
        match (view, stretches) {
            (View::Host(values), [only]) => self.values.hold(WHAT, &values[only.clone()]),
            (View::Host(values), _) => {
                self.on_host.clear();
                stretches.iter().for_each(|it| self.on_host.extend(&values[it.clone()]));
                self.values.hold(WHAT, &self.on_host)
            }
            (View::Device(span), [only])
                if at(span.address, only.start).is_multiple_of(at(0, QUAD)) =>
            {
                Ok(at(span.address, only.start))
            }
            (View::Device(span), _) => {
                let own = self.reserve(stretches)?;
                self.copy([span.address, own], stretches, |theirs, ours| [theirs, ours])
                    .map(|()| own)
            }
        }
    }

    /// Where kernels are to write the stretches, one after another, for [`Staging::scatter`].
    pub fn destination(
        &mut self,
        view: &ViewMut<'_>,
        stretches: &[Range<usize>],
    ) -> Result<Address> {
        match (view, stretches) {
            (ViewMut::Device(DeviceSpanMut(span)), [only]) => Ok(at(span.address, only.start)),
            _ => self.reserve(stretches),
        }
    }

    pub fn scatter(&mut self, view: &mut ViewMut<'_>, stretches: &[Range<usize>]) -> Result<()> {
        match (view, stretches) {
            (ViewMut::Host(values), [only]) => self.values.download(&mut values[only.clone()]),
            (ViewMut::Host(values), _) => {
                self.on_host.resize(stretches.iter().map(Range::len).sum(), 0.0);
                self.values.download(&mut self.on_host)?;
                let places = stretches.iter().cloned().flatten();
                places.zip(&self.on_host).for_each(|(place, &value)| values[place] = value);
                Ok(())
            }
            (ViewMut::Device(_), [_]) => Ok(()),
            (ViewMut::Device(DeviceSpanMut(span)), _) => {
                self.copy([self.values.address(0), span.address], stretches, |theirs, ours| {
                    [ours, theirs]
                })
            }
        }
    }

    fn reserve(&mut self, stretches: &[Range<usize>]) -> Result<Address> {
        self.values.reserve(WHAT, stretches.iter().map(Range::len).sum())?;
        Ok(self.values.address(0))
    }

    /// `ends` puts an offset in the caller's array and one in ours in the order of the copy.
    fn copy(
        &mut self,
        [from, to]: [Address; 2],
        stretches: &[Range<usize>],
        ends: fn(usize, usize) -> [usize; 2],
    ) -> Result<()> {
        let (mut segments, mut done) = (Vec::new(), 0);
        for stretch in stretches {
            for start in stretch.clone().step_by(SEGMENT) {
                let ([from, to], length) = (ends(start, done), SEGMENT.min(stretch.end - start));
                segments.push([from, to, length].map(|number| number as i64));
                done += length;
            }
        }
        if segments.is_empty() {
            return Ok(());
        }
        let arguments =
            CopySegmentsKernel { from, to, segments: self.segments.hold(WHAT, &segments)? };
        let launch = self.cuda.kernel(Kernel::CopySegments).on([segments.len(), 1], arguments);
        // SAFETY: the stretches lie in the caller's array, and ours has room for them all.
        unsafe { self.cuda.driver().launch(&launch) }
    }
}

fn at(address: Address, index: usize) -> Address {
    address + (index * size_of::<f32>()) as Address
}
