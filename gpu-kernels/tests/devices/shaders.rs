//! Every WGSL variant, checked by naga without a device.

use hevc_me_shaders::search::{Float, Shader};
use wgpu::naga;
use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};

/// The most bytes of workgroup memory that an entry point of a valid shader takes.
fn validate(source: &str, capabilities: Capabilities) -> u32 {
    let module =
        naga::front::wgsl::parse_str(source).unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    let mut validator = Validator::new(ValidationFlags::all(), capabilities | Capabilities::IMMEDIATES);
    let uses = validator.validate(&module).unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    let bytes_of = |entry| {
        let used =
            module.global_variables.iter().filter(|&(handle, _)| !uses.get_entry_point(entry)[handle].is_empty());
        let shared = used.filter(|(_, variable)| variable.space == naga::AddressSpace::WorkGroup);
        shared.map(|(_, variable)| module.types[variable.ty].inner.size(module.to_ctx()).next_multiple_of(16)).sum()
    };
    (0..module.entry_points.len()).map(bytes_of).max().unwrap()
}

#[test]
fn every_variant_is_valid_and_fits_its_workgroup_memory() {
    for shader in [Shader::Refine, Shader::Intra, Shader::Bi, Shader::Decide, Shader::Halve, Shader::Scout] {
        assert!(validate(&shader.wgsl(), Capabilities::empty()) <= 32 << 10, "{shader:?}");
    }
    for (float, needs) in [(Float::Half, Capabilities::SHADER_FLOAT16), (Float::Single, Capabilities::empty())] {
        validate(&Shader::Ceiling(float).wgsl(), needs);
        for (sad_threads, row_step) in
            [1, 2, 4].into_iter().flat_map(|threads| [1, 2, 4, 8].map(|step| (threads, step)))
        {
            for (unit_side, limit) in [(32, 32 << 10), (64, 48 << 10)] {
                let shader = Shader::Search { float, sad_threads, row_step, unit_side };
                assert!(validate(&shader.wgsl(), needs) <= limit, "{shader:?}");
            }
        }
    }
}

#[test]
fn the_coder_fits_the_least_workgroup_memory_that_an_adapter_may_have() {
    for family in hevc_me_shaders::CODE.iter().chain(&hevc_me_shaders::RESHAPING_CODE) {
        let bytes = validate(&family.kernel("code_ctus").wgsl, Capabilities::all());
        assert!(bytes <= 32 << 10, "{bytes}");
    }
}
