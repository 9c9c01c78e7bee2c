//! A value for each block of a grid.

/// Row by row.
#[derive(Clone, Debug)]
pub(super) struct Field<T> {
    pub columns: usize,
    pub rows: usize,
    pub values: Vec<T>,
}

/// A block's column and row.
pub(super) type Place = (usize, usize);

impl<T: Copy> Field<T> {
    pub fn from_fn(columns: usize, rows: usize, mut value: impl FnMut(Place) -> T) -> Self {
        let mut values = Vec::with_capacity(columns * rows);
        (0..rows).for_each(|row| values.extend((0..columns).map(|column| value((column, row)))));
        Self { columns, rows, values }
    }

    pub fn map<U: Copy>(&self, mut value: impl FnMut(Place, T) -> U) -> Field<U> {
        Field::from_fn(self.columns, self.rows, |place| value(place, self.at(place)))
    }

    pub fn for_each(&self, mut visit: impl FnMut(Place, T)) {
        for (row, values) in self.values.chunks(self.columns).enumerate() {
            values.iter().enumerate().for_each(|(column, &value)| visit((column, row), value));
        }
    }

    pub fn at(&self, (column, row): Place) -> T {
        self.values[row * self.columns + column]
    }

    pub fn at_mut(&mut self, (column, row): Place) -> &mut T {
        &mut self.values[row * self.columns + column]
    }

    /// The values so far to the left, to the right, above and below, or at the edge if that is nearer.
    #[inline(always)]
    pub fn around(&self, (column, row): Place, distance: usize) -> [T; 4] {
        [
            self.at((column.saturating_sub(distance), row)),
            self.at(((column + distance).min(self.columns - 1), row)),
            self.at((column, row.saturating_sub(distance))),
            self.at((column, (row + distance).min(self.rows - 1))),
        ]
    }
}
