//! cuSPARSE's SpMM.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::LazyLock;

use monograph::Result;
use monograph::backend::cuda::{DeviceArray, Gpu};
use monograph_harness::baselines::library::{Algorithm, Call, Dense, Spmm};

use super::bindings::cusparse::{
    self as api, CUDA_R_32F as FLOAT, CUSPARSE_INDEX_32I as INDEX, Cusparse,
};
use super::{ONE, Owned, ZERO, check_status, data_type, opened};

const AS_IT_IS: api::cusparseOperation_t = api::CUSPARSE_OPERATION_NON_TRANSPOSE;

/// CUDA 13 comes with cuSPARSE 12.
static API: LazyLock<std::result::Result<Cusparse, libloading::Error>> =
    // SAFETY: the library is safe to load, and keeps its interface within a major version.
    LazyLock::new(|| unsafe { Cusparse::new("libcusparse.so.12") });

pub struct SparseLibrary<'a> {
    api: &'static Cusparse,
    gpu: &'a Gpu,
    handle: Owned<api::cusparseContext>,
}

impl<'a> SparseLibrary<'a> {
    pub fn new(gpu: &'a Gpu) -> Result<Self> {
        let api = opened(&API)?;
        // SAFETY: the handle is made first, and the stream outlives it.
        unsafe {
            let mut handle = Owned::on(gpu, |handle| _ = api.cusparseDestroy(handle));
            check(api.cusparseCreate(&mut handle.handle))?;
            check(api.cusparseSetStream(handle.get(), gpu.stream().cast()))?;
            Ok(Self { api, gpu, handle })
        }
    }

    /// Each product has its own descriptors and workspace, because preprocessing ties a workspace
    /// to the sparse matrix's descriptor, and must find it unchanged.
    ///
    /// # Safety
    /// The operands are live memory for as long as the result is called.
    #[rustfmt::skip]
    pub unsafe fn prepare(&self, spmm: Spmm) -> Result<Call<'_>> {
        let (api, handle, mut bytes) = (self.api, self.handle.get(), 0);
        let algorithm = match spmm.algorithm {
            Algorithm::Alg1 => api::CUSPARSE_SPMM_CSR_ALG1,
            Algorithm::Alg2 => api::CUSPARSE_SPMM_CSR_ALG2,
            Algorithm::Alg3 => api::CUSPARSE_SPMM_CSR_ALG3,
        };
        let (a, b, c) = (sparse(api, self.gpu, spmm)?, dense(api, spmm, spmm.b)?, dense(api, spmm, spmm.c)?);
        // SAFETY: the caller's promise. The result owns the descriptors and the workspace.
        unsafe {
            check(api.cusparseSpMM_bufferSize(
                handle, AS_IT_IS, AS_IT_IS, ONE, a.get(), b.get(), ZERO, c.get(),
                FLOAT, algorithm, &mut bytes,
            ))?;
            let workspace = DeviceArray::<_, u8>::new(self.gpu, "cuSPARSE", bytes.max(1))?;
            let call = move |function: Product| check(function(
                handle, AS_IT_IS, AS_IT_IS, ONE, a.get(), b.get(), ZERO, c.get(),
                FLOAT, algorithm, workspace.address(0) as _,
            ));
            if spmm.algorithm != Algorithm::Alg2 {
                call(api.cusparseSpMM_preprocess)?;
            }
            Ok(Box::new(move || call(api.cusparseSpMM)))
        }
    }
}

/// `cusparseSpMM` and its preprocessing.
type Product = unsafe extern "C" fn(
    api::cusparseHandle_t,
    api::cusparseOperation_t,
    api::cusparseOperation_t,
    *const c_void,
    api::cusparseConstSpMatDescr_t,
    api::cusparseConstDnMatDescr_t,
    *const c_void,
    api::cusparseDnMatDescr_t,
    api::cudaDataType,
    api::cusparseSpMMAlg_t,
    *mut c_void,
) -> api::cusparseStatus_t;

/// A, B and C must count the same batches. Strides of zero give them all one A.
#[rustfmt::skip]
fn sparse(
    api: &'static Cusparse,
    gpu: &Gpu,
    spmm: Spmm,
) -> Result<Owned<api::cusparseSpMatDescr>> {
    let Spmm { a, batches, .. } = spmm;
    // SAFETY: a descriptor only holds its addresses, and is made before it is used.
    unsafe {
        let mut matrix = Owned::on(gpu, |matrix: *mut _| _ = api.cusparseDestroySpMat(matrix));
        check(api.cusparseCreateCsr(
            &mut matrix.handle, a.rows as i64, a.rows as i64, a.nonzeros as i64,
            a.offsets as _, a.indices as _, a.values as _,
            INDEX, INDEX, api::CUSPARSE_INDEX_BASE_ZERO, data_type(a.element),
        ))?;
        if batches > 1 {
            check(api.cusparseCsrSetStridedBatch(matrix.get(), batches as c_int, 0, 0))?;
        }
        Ok(matrix)
    }
}

fn dense(
    api: &'static Cusparse,
    spmm: Spmm,
    place: Dense,
) -> Result<Owned<api::cusparseDnMatDescr>> {
    let [rows, columns, leading, stride] =
        [spmm.a.rows, spmm.columns, place.leading, place.stride].map(|size| size as i64);
    let order = if spmm.is_row_major { api::CUSPARSE_ORDER_ROW } else { api::CUSPARSE_ORDER_COL };
    let values = place.address as *mut c_void;
    // SAFETY: as for `sparse`.
    unsafe {
        let mut matrix = Owned::new(|matrix: *mut _| _ = api.cusparseDestroyDnMat(matrix));
        check(api.cusparseCreateDnMat(
            &mut matrix.handle,
            rows,
            columns,
            leading,
            values,
            data_type(place.element),
            order,
        ))?;
        if spmm.batches > 1 {
            check(api.cusparseDnMatSetStridedBatch(matrix.get(), spmm.batches as c_int, stride))?;
        }
        Ok(matrix)
    }
}

fn check(status: c_uint) -> Result<()> {
    // SAFETY: this function gives a static string for any status.
    unsafe { check_status("cuSPARSE", status, opened(&API)?.cusparseGetErrorString) }
}
