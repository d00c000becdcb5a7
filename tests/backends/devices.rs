//! The back ends under test.
//!
//! Every kernel that a `gpu` test launches also runs in an `emulator` test of the same module.

use monograph::backend::cpu::{Cpu, InstructionSet};
#[cfg(feature = "cuda")]
use monograph::backend::cuda::Gpu;
use monograph::backend::cuda::{Cuda, Options, Path};

use crate::emulator::{Emulator, Order};

/// Turns each `fn name(&dyn Backend)` into a test for every kind of device.
macro_rules! on_every_device {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use monograph::backend::cuda::Path;

            #[test]
            fn cpu() {
                crate::devices::cpus().for_each(|cpu| super::$name(&cpu));
            }

            #[test]
            fn emulator() {
                crate::devices::emulators(Path::OpByOp).for_each(|cuda| super::$name(&cuda));
            }

            #[test]
            fn emulator_fused() {
                crate::devices::emulators(Path::Auto).for_each(|cuda| super::$name(&cuda));
            }

            #[cfg(feature = "cuda")]
            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                crate::devices::on_gpu(&[Path::OpByOp, Path::Auto], |cuda| super::$name(cuda));
            }
        }
    )*};
}

/// Turns each `fn name(&mut Cuda<impl Driver>)` into a test for the emulator and one for the GPU.
macro_rules! on_every_driver {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use monograph::backend::cuda::Path;

            #[test]
            fn emulator() {
                crate::devices::emulators(Path::OpByOp).for_each(|mut cuda| super::$name(&mut cuda));
            }

            #[cfg(feature = "cuda")]
            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                crate::devices::on_gpu(&[Path::OpByOp], super::$name);
            }
        }
    )*};
}

/// The CPU, once for each instruction set that it has.
pub fn cpus() -> impl Iterator<Item = Cpu> {
    InstructionSet::available().map(|set| Cpu::with_instructions(Some(2), set).unwrap())
}

/// The emulator, in both orders of threads.
pub fn emulators(path: Path) -> impl Iterator<Item = Cuda<Emulator>> {
    let options = Options { path, ..Options::default() };
    let open = move |order| Cuda::new(Emulator::new(order), options).unwrap();
    [Order::Forward, Order::Reverse].into_iter().map(open)
}

/// Runs the current test's body on the GPU for each path, and fails where there is no GPU.
///
/// A fault on the device fails every later call of its process, so the test starts itself again,
/// alone. `gpu-check` starts it with these very arguments.
#[cfg(feature = "cuda")]
pub fn on_gpu(paths: &[Path], body: impl Fn(&mut Cuda<Gpu>)) {
    let test = std::thread::current();
    let alone = ["--ignored", "--exact", test.name().unwrap()];
    if !std::env::args().skip(1).eq(alone) {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        let output = command.args(alone).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && text.contains(" 1 passed"), "{}: {text}", output.status);
        return;
    }
    for &path in paths {
        let mut gpu = Gpu::new().unwrap();
        // With as few blocks as the emulator has, each goes through many tiles of a small test.
        gpu.most_blocks = if path == Path::Auto { usize::MAX } else { 3 };
        body(&mut Cuda::new(gpu, Options { path, ..Options::default() }).unwrap());
    }
}
