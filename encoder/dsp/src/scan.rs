//! Coefficient scan orders (H.265 6.5.3 to 6.5.5): 4x4 groups in order, and 16 coefficients in order within each.

/// scanIdx of 7.4.9.11.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Up-right diagonal.
    #[default]
    Diagonal,
    /// Row by row.
    Horizontal,
    /// Column by column.
    Vertical,
}

/// The scan of one block size in one order.
#[derive(Debug)]
pub struct Scan {
    /// log2 of the block's side, 2 to 5.
    pub log2_size: u32,
    /// The order of the groups, and of the coefficients within them.
    pub order: Order,
    /// The (x, y) of each group, counted in groups.
    pub groups: [(u8, u8); 64],
    /// The place in the scan of the group at `8 * y + x`.
    pub group_at: [u8; 64],
    /// The (x, y) of each coefficient within its group.
    pub within: [(u8, u8); 16],
    /// The raster index of each scan position.
    pub raster: [u16; 1024],
}

static SCANS: [[Scan; 4]; 3] = [sizes(Order::Diagonal), sizes(Order::Horizontal), sizes(Order::Vertical)];

const fn sizes(order: Order) -> [Scan; 4] {
    [Scan::build(2, order), Scan::build(3, order), Scan::build(4, order), Scan::build(5, order)]
}

const fn walk<const N: usize>(side: usize, order: Order) -> [(u8, u8); N] {
    let mut positions = [(0, 0); N];
    let (mut x, mut y, mut index) = (0, 0, 0);
    while index < side * side {
        if x < side && y < side {
            positions[index] = (x as u8, y as u8);
            index += 1;
        }
        (x, y) = match order {
            Order::Diagonal if y == 0 => (0, x + 1),
            Order::Diagonal => (x + 1, y - 1),
            Order::Horizontal => (index % side, index / side),
            Order::Vertical => (index / side, index % side),
        };
    }
    positions
}

impl Scan {
    /// The scan of a block of side `1 << log2_size`.
    #[inline]
    pub const fn of(log2_size: u32, order: Order) -> &'static Self {
        &SCANS[order as usize][log2_size as usize - 2]
    }

    /// How many 4x4 groups the block has.
    #[inline]
    pub fn group_count(&self) -> usize {
        1 << (2 * self.log2_size - 4)
    }

    const fn build(log2_size: u32, order: Order) -> Self {
        let (groups, within) = (walk::<64>(1 << (log2_size - 2), order), walk::<16>(4, order));
        let (mut raster, mut group_at) = ([0; 1024], [0; 64]);
        let mut index = 0;
        while index < 1 << (2 * log2_size) {
            let (group, inner) = (groups[index / 16], within[index % 16]);
            raster[index] = (((group.1 * 4 + inner.1) as u16) << log2_size) + (group.0 * 4 + inner.0) as u16;
            group_at[(8 * group.1 + group.0) as usize] = (index / 16) as u8;
            index += 1;
        }
        Self { log2_size, order, groups, group_at, within, raster }
    }
}
