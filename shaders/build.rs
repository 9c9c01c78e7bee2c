//! Compiles each family of CUDA kernels into a fatbin, which is empty without the `cuda` feature.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

/// Machine code runs on later minor versions too: 80 serves Ampere and Ada. Any other card compiles the PTX of the
/// oldest, once.
const ARCHITECTURES: [u32; 5] = [75, 80, 90, 100, 120];

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=search/cuda");
    println!("cargo::rerun-if-env-changed=HEVC_ME_CUDA_ARCHS");
    println!("cargo::rerun-if-env-changed=NVCC");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    if let Err(cause) = compile(Path::new("search/cuda/kernels.cu"), &folder.join("search.fatbin")) {
        eprintln!("{cause}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn compile(source: &Path, output: &Path) -> Result<(), String> {
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return fs::write(output, []).map_err(|error| format!("{}: {error}", output.display()));
    }
    let architectures = architectures()?;
    let oldest = architectures.iter().min().ok_or("nvcc is too old: the kernels need CUDA 12.4 or later")?;
    nvcc(|command| {
        command
            .args(["--fatbin", "-std=c++17", "--threads=0", "-o"])
            .args([output, source])
            .args(architectures.iter().map(|number| format!("-gencode=arch=compute_{number},code=sm_{number}")))
            .arg(format!("-gencode=arch=compute_{oldest},code=compute_{oldest}"))
    })?;
    Ok(())
}

/// Those asked for, or else the usual ones that this nvcc knows.
fn architectures() -> Result<Vec<u32>, String> {
    if let Ok(listed) = env::var("HEVC_ME_CUDA_ARCHS") {
        let numbers: Result<_, _> = listed.split(',').map(|number| number.trim().parse()).collect();
        return numbers.map_err(|_| format!("HEVC_ME_CUDA_ARCHS is {listed:?}; give numbers such as 80,90"));
    }
    let known = nvcc(|command| command.arg("--list-gpu-code"))?;
    Ok(ARCHITECTURES.into_iter().filter(|number| known.lines().any(|line| line == format!("sm_{number}"))).collect())
}

/// Runs nvcc, and returns what it prints.
fn nvcc(arguments: impl FnOnce(&mut Command) -> &mut Command) -> Result<String, String> {
    let program = env::var_os("NVCC").unwrap_or_else(|| "nvcc".into());
    let output = arguments(&mut Command::new(&program)).stderr(Stdio::inherit()).output().map_err(|error| {
        format!("the `cuda` feature needs nvcc on PATH or in NVCC, but {} did not start: {error}", program.display())
    })?;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() { Ok(printed) } else { Err(format!("nvcc failed ({}) {printed}", output.status)) }
}
