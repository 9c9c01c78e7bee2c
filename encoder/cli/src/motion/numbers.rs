//! Vectors as CSV, NumPy arrays and Middlebury flow.

use anyhow::Result;
use hevc_me::{BlockMotion, VectorField};
use hevc_me_media::{OutputFile, Size};

/// The columns of ffmpeg's `extract_mvs` example.
pub const CSV_HEADER: &str = "framenum,source,blockw,blockh,srcx,srcy,dstx,dsty,flags,motion_x,motion_y,motion_scale\n";
/// Version 1.0, and the length of the description that follows: 118, for a header of 128 bytes.
const NPY_MAGIC: &[u8] = b"\x93NUMPY\x01\x00\x76\x00";
const FLO_MAGIC: &[u8] = b"PIEH";

/// A row for each block. The source, -1, is the previous frame; `src` is rounded towards `dst`, as in ffmpeg.
pub fn csv_rows(field: &VectorField, frame_number: u64, quarter_pel: bool) -> String {
    let (side, scale) = (field.block_size(), if quarter_pel { 4 } else { 1 });
    let row = |block: &BlockMotion| {
        let [x, y] = <[u32; 2]>::from(block.position()).map(|corner| (corner + side / 2) as i32);
        let [dx, dy] = <[f32; 2]>::from(block.vector()).map(|samples| (samples * scale as f32) as i32);
        format!("{frame_number},-1,{side},{side},{},{},{x},{y},0x0,{dx},{dy},{scale}\n", x + dx / scale, y + dy / scale)
    };
    field.blocks().iter().map(row).collect()
}

/// Adds a field to an array of shape (pairs, rows, columns, 2) that holds `pairs` so far. The file is whole after each.
pub fn append_to_npy(file: &mut OutputFile, field: &VectorField, pairs: u64) -> Result<()> {
    if pairs == 0 {
        file.append(&npy_header(field, 0))?;
    }
    let components = field.blocks().iter().flat_map(|block| <[f32; 2]>::from(block.vector()));
    file.append(&components.flat_map(f32::to_le_bytes).collect::<Vec<_>>())?;
    file.write_at(0, &npy_header(field, pairs + 1))
}

/// It has one length for any count, so that it can be rewritten.
fn npy_header(field: &VectorField, pairs: u64) -> Vec<u8> {
    let shape = format!("({pairs}, {}, {}, 2)", field.rows(), field.columns());
    let description = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}");
    [NPY_MAGIC, format!("{description:117}\n").as_bytes()].concat()
}

/// A `.flo` file of the field's dense flow.
pub fn flo(field: &VectorField, size: Size) -> Vec<u8> {
    let mut flow = vec![[0.0; 2]; size.area()];
    field.fill_flow(&mut flow, size.width as usize);
    let mut bytes = [FLO_MAGIC, &size.width.to_le_bytes(), &size.height.to_le_bytes()].concat();
    bytes.extend(flow.as_flattened().iter().flat_map(|component| component.to_le_bytes()));
    bytes
}
