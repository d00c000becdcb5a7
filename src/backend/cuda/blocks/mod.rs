//! Fixed blocks: generated kernels, recorded once and replayed for every run.

mod tables;

use monograph_codegen::blocks::BlockKernels;

use self::tables::Tables;
use super::program::check_batch;
use super::{DeviceArray, Driver, profiled};
use crate::backend::runner::{BlockJob, OwnedJob, Runner, transpose};
use crate::io::Real;
use crate::memory::ensure_available;
use crate::{Error, Result};

pub(super) struct CudaRunner<D: Driver, T> {
    driver: D,
    job: OwnedJob,
    swaps: Vec<[usize; 2]>,
    /// Dropped before the module and the memory that it refers to. No graphs mean nothing to run.
    recording: Option<D::Recording>,
    /// In the order of the device's table.
    slots: Vec<DeviceArray<D, T>>,
    _tables: Tables<D, T>,
    _module: D::Module,
}

impl<D: Driver, T: Real> CudaRunner<D, T> {
    /// `scalar` is the name of `T` in CUDA.
    pub fn new(driver: &D, job: BlockJob<'_>, scalar: &str) -> Result<Self> {
        check_batch(job.samples)?;
        let program = job.compile()?;
        let kernels = BlockKernels::new(&program, scalar, tables::has_hubs(job.topology));
        let module = driver.load(&kernels.source)?.ok_or_else(|| {
            let cause = driver.properties().missing_compiler.as_deref().unwrap_or_default();
            Error::NoCompiler(format!("a block's kernels cannot be compiled: {cause}"))
        })?;
        let allocate =
            |&shape| DeviceArray::new(driver, "this block on this graph", job.length(shape));
        let mut slots = program.slots.iter().map(allocate).collect::<Result<Vec<_>>>()?;
        for slot in &mut slots[..job.block.attributes().len()] {
            slot.upload(&vec![T::default(); slot.length()])?;
        }
        let tables = Tables::new(driver, &job, &program, &kernels, &slots)?;
        let launches = tables.launches(driver, &module, &program, &kernels)?;
        // SAFETY: the runner keeps the module and every array for as long as the recording. The
        // slots have the lengths of their shapes, and a topology's senders lie among its vertices.
        let recording = (!launches.is_empty()).then(|| unsafe { driver.record(launches) });
        let (recording, swaps) = (recording.transpose()?, program.swaps);
        let (driver, job) = (driver.clone(), job.owned());
        Ok(Self { driver, job, swaps, recording, slots, _tables: tables, _module: module })
    }
}

impl<D: Driver, T: Real> Runner for CudaRunner<D, T> {
    fn write(&mut self, name: &str, values: &[f64]) -> Result<()> {
        let (slot, [_, width]) = self.job.get().locate(name, Some(values.len()))?;
        ensure_available("a block's attribute", values.len() * size_of::<T>())?;
        let mut staged = vec![T::default(); values.len()];
        transpose(values, width, &mut staged, T::nearest);
        self.slots[slot].upload(&staged)
    }

    fn run(&mut self) -> Result<()> {
        let _range = profiled("block");
        if let Some(recording) = &self.recording {
            // SAFETY: all that the recording refers to lives in `self`.
            unsafe { self.driver.replay(recording) }?;
        }
        self.swaps.iter().for_each(|&[a, b]| self.slots.swap(a, b));
        Ok(())
    }

    fn read(&self, name: &str) -> Result<Vec<f64>> {
        let (slot, [rows, width]) = self.job.get().locate(name, None)?;
        ensure_available(
            "a block's attribute",
            rows * width * (size_of::<T>() + size_of::<f64>()),
        )?;
        let (mut staged, mut values) = (vec![T::default(); rows * width], vec![0.0; rows * width]);
        self.slots[slot].download(&mut staged)?;
        transpose(&staged, rows, &mut values, Into::into);
        Ok(values)
    }
}
