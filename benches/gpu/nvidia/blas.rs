//! cuBLAS, and cuBLASLt for products with an epilogue.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr;
use std::sync::LazyLock;

use monograph::Result;
use monograph::backend::cuda::{DeviceArray, Gpu, Precision};
use monograph_harness::baselines::library::{Dense, Epilogue, Gemm};

use super::bindings::cublas::{self as api, Cublas};
pub use super::bindings::cublas::{CUDA_R_16F as HALF, CUDA_R_32F as FLOAT};
use super::bindings::cublas_lt::{self as lt, CublasLt};
use super::{ONE, Owned, ZERO, check_status, data_type, opened};

/// What NVIDIA recommends for Hopper. With a workspace of its own, a captured call allocates nothing.
const WORKSPACE_BYTES: usize = 32 << 20;

type Loaded<T> = LazyLock<std::result::Result<T, libloading::Error>>;
// SAFETY: the library is safe to load, and keeps its interface within a major version.
static API: Loaded<Cublas> = LazyLock::new(|| unsafe { Cublas::new("libcublas.so.13") });
// SAFETY: as above.
static LT: Loaded<CublasLt> = LazyLock::new(|| unsafe { CublasLt::new("libcublasLt.so.13") });

pub struct Blas<'a> {
    api: &'static Cublas,
    gpu: &'a Gpu,
    handle: Owned<api::cublasContext>,
    workspace: DeviceArray<Gpu, u8>,
}

impl<'a> Blas<'a> {
    pub fn new(gpu: &'a Gpu) -> Result<Self> {
        let (api, workspace) = (opened(&API)?, DeviceArray::new(gpu, "cuBLAS", WORKSPACE_BYTES)?);
        // SAFETY: the handle is made first and destroyed before the workspace. The workspace comes
        // after the stream, because setting a stream resets it.
        unsafe {
            let mut handle = Owned::on(gpu, |handle| _ = api.cublasDestroy_v2(handle));
            check(api.cublasCreate_v2(&mut handle.handle))?;
            check(api.cublasSetStream_v2(handle.get(), gpu.stream().cast()))?;
            check(api.cublasSetWorkspace_v2(
                handle.get(),
                workspace.address(0) as _,
                WORKSPACE_BYTES,
            ))?;
            Ok(Self { api, gpu, handle, workspace })
        }
    }

    /// # Safety
    /// The operands are live memory.
    #[rustfmt::skip]
    pub unsafe fn gemm(&self, gemm: &Gemm) -> Result<()> {
        let int = |value: usize| c_int::try_from(value).expect("cuBLAS takes 32-bit sizes");
        let parts = |at: Dense| (at.address as *mut c_void, int(at.leading), at.stride as i64);
        let [(a, lda, stride_a), (b, ldb, stride_b), (c, ldc, stride_c)] =
            [gemm.a, gemm.b, gemm.c].map(parts);
        let [a_type, b_type, c_type] = [gemm.a, gemm.b, gemm.c].map(|at| data_type(at.element));
        let [m, n, k, batches] = [gemm.m, gemm.n, gemm.k, gemm.batches].map(int);
        let [op_a, op_b] = operations(gemm);
        let (handle, compute) = (self.handle.get(), compute_type(gemm));
        // SAFETY: the caller's promise.
        unsafe {
            match gemm.epilogue {
                Some(epilogue) => self.with_epilogue(gemm, epilogue),
                None if batches == 1 => check(self.api.cublasGemmEx(
                    handle, op_a, op_b, m, n, k,
                    ONE, a, a_type, lda, b, b_type, ldb, ZERO, c, c_type, ldc,
                    compute, api::CUBLAS_GEMM_DEFAULT,
                )),
                None => check(self.api.cublasGemmStridedBatchedEx(
                    handle, op_a, op_b, m, n, k,
                    ONE, a, a_type, lda, stride_a, b, b_type, ldb, stride_b,
                    ZERO, c, c_type, ldc, stride_c,
                    batches, compute, api::CUBLAS_GEMM_DEFAULT,
                )),
            }
        }
    }

    /// Descriptors live on the host, so a graph pays nothing for making them on each call.
    ///
    /// # Safety
    /// As for [`Blas::gemm`].
    unsafe fn with_epilogue(
        &self,
        gemm: &Gemm,
        Epilogue { bias, has_relu }: Epilogue,
    ) -> Result<()> {
        let (api, [op_a, op_b]) = (opened(&LT)?, operations(gemm));
        let epilogue =
            if has_relu { lt::CUBLASLT_EPILOGUE_RELU_BIAS } else { lt::CUBLASLT_EPILOGUE_BIAS };
        let attributes = [
            (lt::CUBLASLT_MATMUL_DESC_TRANSA, bytemuck::bytes_of(&op_a)),
            (lt::CUBLASLT_MATMUL_DESC_TRANSB, bytemuck::bytes_of(&op_b)),
            (lt::CUBLASLT_MATMUL_DESC_EPILOGUE, bytemuck::bytes_of(&epilogue)),
            (lt::CUBLASLT_MATMUL_DESC_BIAS_POINTER, bytemuck::bytes_of(&bias)),
        ];
        // SAFETY: the caller's promise, and each attribute has its documented size. A cuBLAS
        // handle may stand for a cuBLASLt handle, and with no algorithm the library chooses one.
        unsafe {
            let mut product = Owned::new(|product| _ = api.cublasLtMatmulDescDestroy(product));
            check(api.cublasLtMatmulDescCreate(&mut product.handle, compute_type(gemm), FLOAT))?;
            for (name, value) in attributes {
                check(api.cublasLtMatmulDescSetAttribute(
                    product.get(),
                    name,
                    value.as_ptr().cast(),
                    value.len(),
                ))?;
            }
            // A layout describes a matrix as it is stored.
            let layout = |place: Dense, rows: usize, columns: usize, is_transposed: bool| {
                let (rows, columns) = if is_transposed { (columns, rows) } else { (rows, columns) };
                let mut layout = Owned::new(|layout| _ = api.cublasLtMatrixLayoutDestroy(layout));
                let (rows, columns, leading) = (rows as u64, columns as u64, place.leading as i64);
                check(api.cublasLtMatrixLayoutCreate(
                    &mut layout.handle,
                    data_type(place.element),
                    rows,
                    columns,
                    leading,
                ))
                .map(|()| (place.address as *mut c_void, layout))
            };
            let (a, a_layout) = layout(gemm.a, gemm.m, gemm.k, gemm.transposes_a)?;
            let (b, b_layout) = layout(gemm.b, gemm.k, gemm.n, gemm.transposes_b)?;
            let (c, c_layout) = layout(gemm.c, gemm.m, gemm.n, false)?;
            let (workspace, stream) = (self.workspace.address(0) as _, self.gpu.stream().cast());
            #[rustfmt::skip]
            let status = api.cublasLtMatmul(
                self.handle.get().cast(), product.get(),
                ONE, a, a_layout.get(), b, b_layout.get(),
                ZERO, c, c_layout.get(), c, c_layout.get(),
                ptr::null(), workspace, WORKSPACE_BYTES, stream,
            );
            check(status)
        }
    }
}

fn operations(gemm: &Gemm) -> [api::cublasOperation_t; 2] {
    let operation = |transposes| if transposes { api::CUBLAS_OP_T } else { api::CUBLAS_OP_N };
    [gemm.transposes_a, gemm.transposes_b].map(operation)
}

fn compute_type(gemm: &Gemm) -> api::cublasComputeType_t {
    match gemm.precision {
        // Halves go to the tensor cores under this type too.
        Precision::Float32 | Precision::Float16 => api::CUBLAS_COMPUTE_32F,
        Precision::Tf32 => api::CUBLAS_COMPUTE_32F_FAST_TF32,
    }
}

fn check(status: c_uint) -> Result<()> {
    // SAFETY: this function gives a static string for any status.
    unsafe { check_status("cuBLAS", status, opened(&API)?.cublasGetStatusString) }
}
