//! With the `cuda` feature, compiles the library of kernels and the presets' fused kernels.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cuda")]
    if let Err(error) = kernels::build() {
        println!("cargo::error={error}");
    }
}

#[cfg(feature = "cuda")]
mod kernels {
    use std::collections::BTreeSet;
    use std::path::{Path, PathBuf};
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::{env, fs, iter, thread};

    use monograph_codegen::fused::{Fused, Pass, Tuning};
    use monograph_codegen::{COMPILER_OPTIONS, Precision, Target, library};
    use monograph_plan::Plan;
    use monograph_plan::model::PRESETS;
    use monograph_plan::ops::Loss;

    type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

    /// The graph of the default experiment.
    const LATTICE: &str = "torus:8x8";

    /// Writes `kernels.rs`, which pairs each source with its fatbin.
    pub fn build() -> Result<()> {
        println!("cargo::rerun-if-changed=cuda");
        println!("cargo::rerun-if-env-changed=CUDA_LIBRARY_PATH");
        let (toolkit, out) = (toolkit(), PathBuf::from(env::var("OUT_DIR")?));
        println!("cargo::rustc-env=MONOGRAPH_TOOLKIT={}", toolkit.display());
        let nvcc = nvcc(&toolkit)?;
        let version = version(&nvcc)?;

        // Clippy links nothing, so it need not wait a minute for nvcc.
        let units = if cfg!(clippy) { Vec::new() } else { units()? };
        let folder = out.join("kernels");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        compile_all(&nvcc, &folder, &units)?;

        let entry = |(name, _): &(String, String)| {
            let [source, fatbin] =
                ["cu", "fatbin"].map(|kind| folder.join(name).with_extension(kind));
            format!("    (include_str!({source:?}), include_bytes!({fatbin:?})),\n")
        };
        let entries: String = units.iter().map(entry).collect();
        let table = format!(
            "pub const TOOLKIT_MAJOR_VERSION: i32 = {version};\n\
             pub static PRECOMPILED: &[(&str, &[u8])] = &[\n{entries}];\n"
        );
        Ok(fs::write(out.join("kernels.rs"), table)?)
    }

    /// Where cust looks too.
    fn toolkit() -> PathBuf {
        let chosen = env::var_os("CUDA_LIBRARY_PATH").and_then(|all| env::split_paths(&all).next());
        chosen.unwrap_or_else(|| "/usr/local/cuda".into())
    }

    /// Makes machine code for each target, and PTX that the driver compiles for later GPUs.
    fn nvcc(toolkit: &Path) -> Result<cc::Tool> {
        let path = env::var_os("PATH").unwrap_or_default();
        let path =
            env::join_paths([toolkit.join("bin")].into_iter().chain(env::split_paths(&path)))?;
        let mut build = cc::Build::new();
        build.cuda(true).env("PATH", path).include("cuda").flags(COMPILER_OPTIONS);
        // The profile's flags are for host code, and a debug build's would be slow on the GPU.
        build.no_default_flags(true).inherit_rustflags(false).warnings(false);
        for Target { architecture: number, .. } in Target::AHEAD_OF_TIME {
            build.flag(format!("-gencode=arch=compute_{number},code=sm_{number}"));
        }
        Ok(build.flag("-gencode=arch=compute_90,code=compute_90").try_get_compiler()?)
    }

    fn version(nvcc: &cc::Tool) -> Result<i32> {
        let output = (nvcc.to_command().arg("--version").output())
            .map_err(|error| format!("nvcc: {error}; set CUDA_LIBRARY_PATH to a CUDA toolkit"))?;
        let text = String::from_utf8(output.stdout)?;
        let major = text.split_once("release ").and_then(|(_, rest)| rest.split('.').next());
        Ok(major.ok_or("nvcc did not give its version")?.parse()?)
    }

    /// Names and sources. Targets mostly agree on a preset's source, which is then compiled once.
    fn units() -> Result<Vec<(String, String)>> {
        let mut units = vec![("library".to_owned(), library::source())];
        let mut seen = BTreeSet::new();
        for (preset, layers) in PRESETS {
            let plan = Plan::new(&layers.parse()?, &LATTICE.parse()?, 1, Loss::SquaredError)?;
            for target in Target::AHEAD_OF_TIME {
                for pass in [Pass::Training, Pass::Inference] {
                    let Fused { entry, source, .. } =
                        Fused::new(&plan, pass, target, Precision::Float32, Tuning::default())
                            .map_err(|cause| {
                                format!("the preset {preset} cannot be fused: {cause}")
                            })?;
                    if seen.insert(source.clone()) {
                        units.push((format!("{preset}_{}_{}", entry.name, seen.len()), source));
                    }
                }
            }
        }
        Ok(units)
    }

    /// The library takes as long as many presets, so each job takes the next unit as it comes free.
    fn compile_all(nvcc: &cc::Tool, folder: &Path, units: &[(String, String)]) -> Result<()> {
        let (count, next) = (env::var("NUM_JOBS")?.parse()?, AtomicUsize::new(0));
        let work = || {
            iter::from_fn(|| units.get(next.fetch_add(1, Ordering::Relaxed)))
                .try_for_each(|(name, source)| compile(nvcc, &folder.join(name), source))
        };
        thread::scope(|scope| {
            let jobs: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
            jobs.into_iter().try_for_each(|job| job.join().expect("a job does not panic"))
        })
    }

    /// `cc` would link its output, but the driver wants a fatbin, so the command is run here.
    fn compile(nvcc: &cc::Tool, path: &Path, source: &str) -> Result<()> {
        fs::write(path.with_extension("cu"), source)?;
        let mut command = nvcc.to_command();
        command.arg("-fatbin").arg(path.with_extension("cu"));
        let status = command.arg("-o").arg(path.with_extension("fatbin")).status()?;
        if status.success() { Ok(()) } else { Err(format!("{command:?} failed").into()) }
    }
}
