//! Every WGSL variant, checked by naga without a device.

use hevc_me_shaders::search::{Float, Shader};
use wgpu::naga;
use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};

/// The bytes of workgroup memory that a valid shader takes.
fn validate(shader: Shader, capabilities: Capabilities) -> u32 {
    let source = shader.wgsl();
    let module =
        naga::front::wgsl::parse_str(&source).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    let mut validator = Validator::new(ValidationFlags::all(), capabilities | Capabilities::IMMEDIATES);
    validator.validate(&module).unwrap_or_else(|error| panic!("{shader:?}: {}", error.emit_to_string(&source)));
    let shared = module.global_variables.iter().filter(|(_, variable)| variable.space == naga::AddressSpace::WorkGroup);
    shared.map(|(_, variable)| module.types[variable.ty].inner.size(module.to_ctx()).next_multiple_of(16)).sum()
}

#[test]
fn every_variant_is_valid_and_fits_its_workgroup_memory() {
    for shader in [Shader::Refine, Shader::Intra, Shader::Bi, Shader::Decide, Shader::Halve, Shader::Scout] {
        assert!(validate(shader, Capabilities::empty()) <= 32 << 10, "{shader:?}");
    }
    for (float, needs) in [(Float::Half, Capabilities::SHADER_FLOAT16), (Float::Single, Capabilities::empty())] {
        validate(Shader::Ceiling(float), needs);
        for (sad_threads, row_step) in
            [1, 2, 4].into_iter().flat_map(|threads| [1, 2, 4, 8].map(|step| (threads, step)))
        {
            for (unit_side, limit) in [(32, 32 << 10), (64, 48 << 10)] {
                let shader = Shader::Search { float, sad_threads, row_step, unit_side };
                assert!(validate(shader, needs) <= limit, "{shader:?}");
            }
        }
    }
}
