//! The weights of [`super::prospects`].

pub(super) static WEIGHTS: std::sync::LazyLock<[[[f32; super::prospects::CLUES]; super::prospects::TRIALS]; 3]> =
    std::sync::LazyLock::new(|| {
        let text = std::env::var("K_WEIGHTS")
            .map_or(include_str!("weights.txt").to_owned(), |path| std::fs::read_to_string(path).unwrap());
        let mut values = text.split_whitespace().map(|word| word.parse().unwrap());
        std::array::from_fn(|_| std::array::from_fn(|_| std::array::from_fn(|_| values.next().unwrap_or(0.0))))
    });
