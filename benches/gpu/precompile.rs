//! Compiles kernels before they are loaded. That needs no GPU, and can use all cores.

use std::fs;
use std::path::{Path, PathBuf};

use monograph::backend::cuda::Properties;
use monograph::backend::cuda::codegen::Target;
use monograph::{Error, Result};
use monograph_harness::bench::Case;

use crate::suite;

/// What is compiled for where there is no GPU to ask.
fn h100() -> Properties {
    let (name, target) = ("H100".to_owned(), Target::SM_90);
    Properties { name, target, multiprocessors: 132, missing_compiler: None }
}

/// Writes the source of each kernel that the cases load. The files' names keep the cases' order.
pub fn write_sources(cases: &[Case], folder: &Path) -> Result<()> {
    let turns = suite::all_turns(cases, &h100(), usize::MAX, |_| true);
    for (index, source) in suite::sources(&turns).into_iter().enumerate() {
        let path = folder.join(format!("{index:05}.cu"));
        fs::write(&path, source).map_err(|source| Error::Io { path, source })?;
    }
    Ok(())
}

pub fn compile_files(paths: &[PathBuf]) -> Result<()> {
    let read = |path: &PathBuf| {
        fs::read_to_string(path).map_err(|source| Error::Io { path: path.clone(), source })
    };
    let sources = paths.iter().map(read).collect::<Result<Vec<_>>>()?;
    compile(h100().target, &Vec::from_iter(sources.iter().map(String::as_str)))
}

/// Starts on the sources in their order, in case the process is stopped. One that fails does not
/// hold up the others.
#[cfg(feature = "cuda")]
pub fn compile(target: Target, sources: &[&str]) -> Result<()> {
    use rayon::prelude::*;

    let compiler = monograph::backend::cuda::Compiler::new(target)?;
    let results = sources.iter().par_bridge().map(|source| compiler.precompile(source));
    results.collect::<Vec<_>>().into_iter().collect()
}

#[cfg(not(feature = "cuda"))]
pub fn compile(_: Target, _: &[&str]) -> Result<()> {
    Err(Error::Device(crate::NO_CUDA.to_owned()))
}
