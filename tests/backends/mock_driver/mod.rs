//! The code for a real GPU, its error paths included, against a mock of the driver that checks
//! each call. These need the toolkit, and no GPU.
#![expect(unsafe_code, reason = "these tests launch kernels by hand")]

mod sharing;

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, thread};

use monograph::backend::cuda::codegen::fused::{Fused, Pass};
use monograph::backend::cuda::codegen::library::{self, Kernel};
use monograph::backend::cuda::{self, Cuda, DeviceArray, Driver, Gpu, Options};
use monograph::backend::{self, Backend, BlockJob, Device, Optimizer, Scalar, State};
use monograph::linalg::blocks;
use monograph::plan::block::{Sharing, Topology};
use monograph::plan::ops::Loss;
use monograph::{Error, Result};

use crate::case::{Case, lattice};

/// The folder of the compiled mock.
static MOCK: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock-driver");
    fs::create_dir_all(&folder).unwrap();
    let (toolkit, machine) = (env!("MONOGRAPH_TOOLKIT"), env::consts::ARCH);
    let status = Command::new(env::var_os("CXX").unwrap_or("c++".into()))
        .args(["-std=c++20", "-shared", "-fPIC", "tests/backends/mock_driver/libcuda.cpp"])
        .args([
            format!("-I{toolkit}/include"),
            format!("-I{toolkit}/targets/{machine}-linux/include"),
        ])
        .arg("-o")
        .arg(folder.join("libcuda.so.1"))
        .status();
    assert!(status.unwrap().success());
    folder
});

/// A process reads its library path as it starts, so the test runs again in a child for each body.
/// `libcuda.cpp` lists the settings.
fn with_driver(settings: &str, body: impl FnOnce()) {
    match env::var("MOCK_CUDA") {
        Ok(active) if active == settings => body(),
        Ok(_) => {}
        Err(_) => {
            let output = Command::new(env::current_exe().unwrap())
                .args(["--exact", thread::current().name().unwrap()])
                .envs([("MOCK_CUDA", settings), ("CUDA_VISIBLE_DEVICES", "7")])
                .env("LD_LIBRARY_PATH", &*MOCK)
                .output()
                .unwrap();
            let text =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            let passed = output.status.success() && text.contains("1 passed");
            assert!(passed, "with {settings:?}, {}: {text}", output.status);
        }
    }
}

fn open() -> Cuda<Gpu> {
    Cuda::new(Gpu::new().unwrap(), Options::default()).unwrap()
}

/// Its kernels are compiled ahead of time.
fn preset() -> Case {
    Case::draw("gcn", &lattice("torus:8x8"), 1, 9, Loss::SquaredError, 0)
}

/// Two full batches, which replay a graph, and a short one.
fn train(case: &Case, backend: &dyn Backend) -> Result<()> {
    let (state, optimizer) = (State::new(case.parameters.clone()), Optimizer::ADAM);
    let mut trainer = backend.trainer(&case.plan, case.data(), 4, optimizer, &state)?;
    trainer.run(&case.order, &[optimizer.step(0, 0.01); 3], &mut [0.0; 3])
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, cause: &str) {
    let error = result.err().expect("it fails").to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn all_work_keeps_the_rules_of_the_driver() {
    with_driver("", || {
        let (mut cuda, case) = (open(), preset());
        for path in [cuda::Path::Fused, cuda::Path::OpByOp] {
            cuda.options.path = path;
            train(&case, &cuda).unwrap();
            assert_eq!(case.predictions(&cuda).len(), 9);
        }
        // Its kernels are specialised, and so have a module of their own.
        let large = Case::draw("gcn:16,gcn:16,mean", &lattice("torus:16x16"), 1, 9, case.loss, 0);
        train(&large, &cuda).unwrap();
        let matrix = case.graph.adjacency();
        cuda.spmm(matrix, 1, &case.inputs, &mut case.inputs.clone()).unwrap();

        let (block, topology) = (&blocks::residual(Sharing::Shared), &Topology::new(matrix));
        let job = BlockJob { block, topology, samples: 1, scalar: Scalar::F64 };
        let mut runner = cuda.runner(job).unwrap();
        runner.write("x", &[1.5; 64]).and_then(|()| runner.run()).unwrap();
        assert_eq!(runner.read("x").unwrap(), [1.5; 64]);
        // It is dropped while its kernels run.
        runner.run().unwrap();
    });
}

#[test]
fn a_driver_that_cannot_serve_says_why_and_auto_takes_the_cpu() {
    for (settings, cause) in [
        ("version=11040", "the NVIDIA driver supports CUDA 11.4, but this build needs"),
        ("init=100", r#"finds no GPU with CUDA_VISIBLE_DEVICES="7""#),
        ("init=36", "while starting the driver: a mock failure (error 36)"),
        ("init=12345", "while starting the driver: unknown error (error 12345)"),
        ("gpu0=75", "the Mock 0 has compute capability 7.5, below 8.0"),
        ("taken0=1 gpu1=70", "a context: a mock failure (error 46); GPU 1: the Mock 1 has"),
        ("fatbin=2", "while loading kernels: a mock failure (error 2)"),
        ("fatbin=222 gpu0=990", "(error 222), and NVRTC"),
    ] {
        with_driver(settings, || {
            assert_fails(backend::open(Device::Cuda, None), cause);
            assert_eq!(backend::open(Device::Auto, Some(1)).unwrap().backend.kind(), "cpu");
        });
    }
}

#[test]
fn a_card_that_is_too_old_or_taken_is_passed_over() {
    for settings in ["gpu0=61 gpu1=90", "taken0=1 gpu1=90"] {
        with_driver(settings, || {
            let cuda = open();
            assert_eq!(cuda.description(), "Mock 1, float32");
            train(&preset(), &cuda).unwrap();
        });
    }
}

#[test]
fn where_the_driver_refuses_the_ptx_the_source_is_compiled() {
    with_driver("fatbin=222 gpu0=100", || {
        let (gpu, Options { precision, tuning, .. }) = (Gpu::new().unwrap(), Options::default());
        let target = gpu.properties().target;
        let fused = Fused::new(&preset().plan, Pass::Inference, target, precision, tuning).unwrap();
        assert!(gpu.load(&fused.source).unwrap().is_some());
    });
}

#[test]
fn without_a_compiler_auto_runs_blocks_on_the_cpu_and_says_so() {
    with_driver("gpu0=990", || {
        let open = |device| backend::open_for_blocks(device, Some(1), Options::default()).unwrap();
        let selection = open(Device::Auto);
        assert_eq!(selection.backend.kind(), "cpu");
        assert!(selection.unused_gpu.unwrap().ends_with("does not know sm_990"));
        assert_eq!(open(Device::Cuda).backend.kind(), "cuda");

        let backend = backend::open(Device::Auto, None).unwrap().backend;
        assert_eq!(backend.kind(), "cuda");
        train(&preset(), &*backend).unwrap();
    });
}

#[test]
fn running_out_of_memory_is_an_error_that_leaves_the_device_usable() {
    with_driver("memory=3200000", || {
        let cuda = open();
        let large = Case::draw("cnn", &lattice("torus:100x100"), 1, 9, Loss::SquaredError, 0);
        let error = train(&large, &cuda).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { available: 1..3_200_000, .. }), "{error}");
        assert!(error.to_string().starts_with("on the GPU, the workspace needs"), "{error}");
        train(&preset(), &cuda).unwrap();
    });
}

/// Both codes came after CUDA 11.4, and stay with the context.
#[test]
fn a_fault_on_the_device_is_an_error_and_all_is_still_released() {
    for code in [226, 810] {
        with_driver(&format!("fault={code}"), || {
            assert_fails(train(&preset(), &open()), &format!("a mock failure (error {code})"));
        });
    }
}

#[test]
fn drops_may_come_in_any_order() {
    with_driver("", || {
        let cuda = open();
        let module = cuda.driver().load(&library::source()).unwrap();
        let array = DeviceArray::copy_of(cuda.driver(), "an array", &[1.0]).unwrap();
        drop(cuda);
        drop(module);
        drop(array);
    });
}

#[test]
fn a_grid_past_32_bits_is_refused_and_not_cut_short() {
    with_driver("", || {
        let gpu = Gpu::new().unwrap();
        let module = gpu.load(&library::source()).unwrap().unwrap();
        let kernel = gpu.function(&module, &Kernel::Fill.entry()).unwrap();
        // SAFETY: the mock runs nothing.
        assert_fails(unsafe { gpu.launch(&kernel.on([(1 << 32) + 1, 1], 0u64)) }, "(error 1)");
    });
}

#[test]
fn a_failed_capture_gives_the_stream_back() {
    with_driver("", || {
        let gpu = Gpu::new().unwrap();
        let from = DeviceArray::copy_of(&gpu, "an array", &[1.0]).unwrap();
        let mut to = DeviceArray::new(&gpu, "an array", 1).unwrap();
        assert_fails(gpu.capture(|| gpu.synchronize()), "(error 900)");
        assert_fails(gpu.capture(|| gpu.synchronize().or(Ok(()))), "(error 901)");
        assert_fails(gpu.capture(|| Err(Error::Interrupted)), "interrupted");
        assert!(panic::catch_unwind(AssertUnwindSafe(|| gpu.capture(|| panic!()))).is_err());

        let graph = gpu.capture(|| gpu.copy(&from, &mut to)).unwrap();
        // SAFETY: both arrays are still there.
        assert_eq!(gpu.time(|| unsafe { gpu.replay(&graph) }).unwrap(), 0.25);
    });
}
