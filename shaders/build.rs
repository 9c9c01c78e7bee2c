//! Generates the CUDA of the families that are written only in WGSL, and compiles each family's CUDA into a fatbin, which
//! is empty without the `cuda` feature.

mod generator;
#[path = "src/unroll.rs"]
mod unroll;

use std::collections::HashMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs, io, thread};

use naga::{Expression, Literal};

/// Machine code runs on later minor versions too: 80 serves Ampere and Ada. Any other card compiles the PTX of the
/// oldest, once.
const ARCHITECTURES: [u32; 5] = [75, 80, 90, 100, 120];

/// Each generated family, the folder of its sources, and the further files there that make it a variant.
const FAMILIES: [(&str, &str, &[&str]); 7] = [
    ("code8", "code", &["depth/8.wgsl", "shapes/whole.wgsl"]),
    ("code10", "code", &["depth/10.wgsl", "shapes/whole.wgsl"]),
    ("reshaping8", "code", &["depth/8.wgsl", "shapes/all.wgsl"]),
    ("reshaping10", "code", &["depth/10.wgsl", "shapes/all.wgsl"]),
    ("costs", "costs", &[]),
    ("importance", "importance", &[]),
    ("sample", "sample", &[]),
];

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=.");
    println!("cargo::rerun-if-env-changed=HEVC_ME_CUDA_ARCHS");
    println!("cargo::rerun-if-env-changed=NVCC");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let folder = folder.as_path();
    // nvcc takes a minute for each variant of the coder.
    let built = thread::scope(|scope| {
        let threads = FAMILIES.map(|(family, sources, variant)| {
            scope.spawn(move || generate(sources, variant, family, folder).map_err(|cause| cause.to_string()))
        });
        let search = compile(Path::new("search/cuda/kernels.cu"), &folder.join("search.fatbin"), false);
        let convert = compile(Path::new("convert/tensor.cu"), &folder.join("convert.fatbin"), true);
        threads.into_iter().try_for_each(|thread| thread.join().expect("its panic has been printed"))?;
        search.and(convert)
    });
    if let Err(cause) = built {
        eprintln!("{cause}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// The files of a folder in the order of their names, and then the files of a variant.
fn read(sources: &str, variant: &[&str]) -> io::Result<String> {
    let mut paths: Vec<_> = fs::read_dir(sources)?.map(|file| Ok(file?.path())).collect::<io::Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wgsl"));
    paths.sort();
    paths.extend(variant.iter().map(|file| Path::new(sources).join(file)));
    Ok(paths.iter().map(fs::read_to_string).collect::<io::Result<Vec<_>>>()?.join("\n"))
}

/// Writes a family's WGSL, CUDA and fatbin, and the `Family` that describes them.
fn generate(sources: &str, variant: &[&str], family: &str, folder: &Path) -> Result<(), Box<dyn Error>> {
    let source = &read(sources, variant)?;
    // Mistakes are easier to find before unrolling.
    generator::parse(source)?;
    let mut bounds = HashMap::new();
    let wgsl = unroll::unroll(source, &mut |bound| {
        *bounds.entry(bound.to_owned()).or_insert_with(|| evaluate(source, bound))
    })?;
    let generator::Translation { cuda, writable, entries } = generator::translate(&wgsl)?;

    let output = |extension| folder.join(family).with_extension(extension);
    let bindings: String =
        writable.iter().map(|&it| if it { "Binding::ReadWrite, " } else { "Binding::Read, " }).collect();
    let files = format!("wgsl: include_str!(\"{family}.wgsl\"), fatbin: include_bytes!(\"{family}.fatbin\")");
    fs::write(output("rs"), format!("Family {{ {files}, bindings: &[{bindings}], entries: &{entries:?} }}"))?;
    fs::write(output("wgsl"), wgsl)?;
    fs::write(output("cu"), cuda)?;
    compile(&output("cu"), &output("fatbin"), true)
}

/// The value of an expression of a module's constants.
fn evaluate(source: &str, expression: &str) -> Option<i32> {
    let module = generator::parse(&format!("{source}\nconst evaluated_bound = i32({expression});")).ok()?;
    let (_, constant) = module.constants.iter().find(|(_, it)| it.name.as_deref() == Some("evaluated_bound"))?;
    if let Expression::Literal(Literal::I32(value)) = module.global_expressions[constant.init] {
        Some(value)
    } else {
        None
    }
}

/// Code that `is_portable` uses nothing that a newer card adds, so one pass through nvcc's slow front end serves all.
fn compile(source: &Path, output: &Path, is_portable: bool) -> Result<(), Box<dyn Error>> {
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return Ok(fs::write(output, [])?);
    }
    let architectures = architectures()?;
    let oldest = architectures.iter().min().ok_or("nvcc is too old: the kernels need CUDA 12.4 or later")?;
    nvcc(|command| {
        command
            .args(["--fatbin", "-std=c++17", "--threads=0", "-o"])
            .args([output, source])
            .args(architectures.iter().map(|number| {
                format!("-gencode=arch=compute_{},code=sm_{number}", if is_portable { oldest } else { number })
            }))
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
