//! With the `cuda` feature, compiles the CUDA kernels into one fatbin.

use std::env;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

/// Machine code runs on later minor versions too: 80 serves Ampere and Ada. Any other card compiles the PTX of the
/// first, once.
const ARCHITECTURES: &str = "75,80,90";

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=cuda");
    println!("cargo::rerun-if-env-changed=HEVC_ME_CUDA_ARCHS");
    println!("cargo::rerun-if-env-changed=NVCC");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return ExitCode::SUCCESS;
    }
    match compile() {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("{cause}");
            ExitCode::FAILURE
        }
    }
}

fn compile() -> Result<(), String> {
    let listed = env::var("HEVC_ME_CUDA_ARCHS").unwrap_or_else(|_| ARCHITECTURES.into());
    let architectures: Result<Vec<u32>, _> = listed.split(',').map(|number| number.trim().parse()).collect();
    let architectures =
        architectures.map_err(|_| format!("HEVC_ME_CUDA_ARCHS is {listed:?}; give numbers such as {ARCHITECTURES}"))?;
    let oldest = architectures.iter().min().expect("splitting gives at least one part");

    let program = PathBuf::from(env::var_os("NVCC").unwrap_or_else(|| "nvcc".into()));
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("kernels.fatbin");
    let status = Command::new(&program)
        .args(["--fatbin", "-std=c++17", "--threads=0", "cuda/kernels.cu", "-o"])
        .arg(output)
        .args(architectures.iter().map(|number| format!("-gencode=arch=compute_{number},code=sm_{number}")))
        .arg(format!("-gencode=arch=compute_{oldest},code=compute_{oldest}"))
        .status()
        .map_err(|error| {
            format!(
                "the `cuda` feature needs nvcc on PATH or in NVCC, but {} did not start: {error}",
                program.display()
            )
        })?;
    if status.success() { Ok(()) } else { Err(format!("nvcc failed ({status})")) }
}
