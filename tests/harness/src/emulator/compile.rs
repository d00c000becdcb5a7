//! Compiles CUDA source for the host. The results are kept under a hash of what went into them.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use monograph::backend::cuda::codegen::{HEADERS, library};

const TWIN: (&str, &str) = ("core/intrinsics.cuh", include_str!("intrinsics.cuh"));
const FLAGS: [&str; 6] =
    ["-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-pipe"];

/// A shared library with `NAME_start` and `NAME_size` for each kernel in the source.
pub fn shared_library(source: &str) -> PathBuf {
    // A generated kernel runs for less time than optimising it would take.
    let level = if source == library::source() { "-O1" } else { "-O0" };
    let mut hasher = DefaultHasher::new();
    (source, HEADERS, TWIN, FLAGS, level).hash(&mut hasher);
    let name = format!("{:016x}", hasher.finish());
    // `gpu-pack` learns in this way which kernels a test will load on a GPU.
    if let Some(folder) = std::env::var_os("MONOGRAPH_SOURCE_DIR") {
        std::fs::write(Path::new(&folder).join(&name).with_extension("cu"), source).unwrap();
    }
    let path = cache().join(name).with_extension("so");

    static LOCKS: Mutex<BTreeMap<PathBuf, Arc<Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let lock = LOCKS.lock().unwrap().entry(path.clone()).or_default().clone();
    let _compiling = lock.lock();
    if !path.exists() {
        compile(source, level, &path);
    }
    path
}

/// Cargo's folder for tests, or the system's on a machine that only has the test binaries.
fn cache() -> PathBuf {
    // Cargo names `TARGET/tmp` only to test targets, which it puts in `TARGET/PROFILE/deps`.
    let binaries = std::env::current_exe().unwrap().with_file_name("");
    let cargo = binaries.join("../../tmp");
    let is_cargos = binaries.ends_with("deps") && cargo.exists();
    let folder = if is_cargos { cargo } else { std::env::temp_dir() };
    let folder = folder.join("monograph-emulator");
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

fn compile(source: &str, level: &str, to: &Path) {
    let folder = tempfile::tempdir_in(cache()).unwrap();
    let kernels = source.split("__global__").skip(1).map(|declaration| {
        let head = declaration.split_once("(const ").expect("a kernel takes one constant").0;
        format!("EMULATE({})\n", head.split_whitespace().last().unwrap())
    });
    let unit: String = [source.to_owned()].into_iter().chain(kernels).collect();
    for &(name, text) in HEADERS.iter().chain(&[TWIN, ("kernels.cpp", &unit)]) {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let compiler = std::env::var_os("CXX").unwrap_or("c++".into());
    let mut command = Command::new(compiler);
    command.current_dir(&folder).args(FLAGS).args([level, "-I.", "kernels.cpp", "-o", "out.so"]);
    let output = command.output().expect("the emulator needs a C++ compiler; set CXX");
    assert!(output.status.success(), "{}\n{source}", String::from_utf8_lossy(&output.stderr));
    std::fs::rename(folder.path().join("out.so"), to).unwrap();
}
