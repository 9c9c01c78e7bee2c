//! Overrides of constants, for tuning.

macro_rules! knob {
    ($name:literal, $default:expr) => {{
        static VALUE: std::sync::LazyLock<Option<f32>> =
            std::sync::LazyLock::new(|| std::env::var(concat!("K_", $name)).ok().map(|text| text.parse().unwrap()));
        VALUE.unwrap_or($default)
    }};
}
pub(crate) use knob;
