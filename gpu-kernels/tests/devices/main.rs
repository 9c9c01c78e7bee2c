//! Every kernel against its twin, on real devices. `wgpu` runs on any adapter, Mesa's software one included; `cuda`
//! needs the feature and an NVIDIA card.

mod cases;
mod generated;
mod importance;
mod runtime;
mod scene;
mod shaders;
mod twins;

macro_rules! on_backend {
    ($backend:expr, $module:ident => $($case:ident),*) => {
        $(
            #[test]
            fn $case() {
                crate::$module::$case($backend);
            }
        )*
    };
}

macro_rules! every_case {
    ($backend:expr) => {
        on_backend!($backend, runtime =>
            what_is_written_in_pieces_is_read_back,
            planes_and_lists_go_up_and_come_down_from_any_memory,
            errors_name_the_buffer_and_do_no_harm
        );
        on_backend!($backend, generated => the_sample_equals_its_generated_code_on_the_host);
        on_backend!($backend, importance => importance_equals_its_twin);
        on_backend!($backend, cases =>
            search_equals_its_twin_for_every_split_and_subsampling,
            search_equals_its_twin_for_awkward_windows_and_sizes,
            a_window_cut_into_bands_equals_its_twin,
            refinement_equals_its_twin,
            jobs_come_back_in_order_while_pictures_come_and_go,
            a_full_device_runs_one_batch_at_a_time,
            no_tuned_shape_changes_a_result,
            two_searches_share_a_device_from_two_threads,
            bad_requests_are_refused_and_do_no_harm,
            limits_are_measured
        );
    };
}

mod wgpu {
    every_case!(hevc_me_gpu::Backend::Wgpu);
}

#[cfg(feature = "cuda")]
mod cuda {
    every_case!(hevc_me_gpu::Backend::Cuda);
}
