// A tile of a sum of matrix products, in single precision.
//
// Each thread sums a block of 4 × 4 cells in registers. A tile with fewer blocks than there are threads divides the
// inner dimension into slices, so that a small product still fills the device.

const MOST_TILE_ROWS = 4 * THREADS;

alias Sums = mat4x4f;

// The slices, one under another. Each row has a spare cell, which puts the rows in different banks.
var<workgroup> cells: array<f32, 20 * THREADS>;

fn tile_rows() -> u32 {
    return arguments.tile_rows;
}

fn tile_columns() -> u32 {
    return arguments.tile_columns;
}

// The whole tile is one band.
fn band_rows() -> u32 {
    return arguments.tile_rows;
}

fn cell(row: u32, column: u32) -> f32 {
    return cells[row * (tile_columns() + 1) + column];
}

fn set_cell(row: u32, column: u32, value: f32) {
    cells[row * (tile_columns() + 1) + column] = value;
}

fn band_quad(row: u32, column: u32) -> vec4f {
    return vec4f(cell(row, column), cell(row, column + 1), cell(row, column + 2), cell(row, column + 3));
}

fn set_band_quad(row: u32, column: u32, quad: vec4f) {
    set_cell(row, column, quad.x);
    set_cell(row, column + 1, quad.y);
    set_cell(row, column + 2, quad.z);
    set_cell(row, column + 3, quad.w);
}

// `sum` + `row` · `block`. A block's vectors are its rows.
fn add_row_product(sum: vec4f, row: vec4f, block: mat4x4f) -> vec4f {
    return fma(row.wwww, block[3], fma(row.zzzz, block[2], fma(row.yyyy, block[1], fma(row.xxxx, block[0], sum))));
}

fn slices() -> u32 {
    return 16 * THREADS / (tile_rows() * tile_columns());
}

// Where a thread's block starts in the slices.
fn own_corner(thread: u32) -> vec2u {
    let across = tile_columns() / 4;
    return vec2u(thread % across, thread / across) * 4;
}

// Sums a thread's block, for the tile that starts at a cell of the result.
fn multiply(sums: ptr<function, Sums>, corner: vec2u, part: u32, thread: u32) {
    let own = own_corner(thread);
    let place = corner + vec2u(own.x, own.y % tile_rows());
    if place.x < arguments.columns && place.y < arguments.rows {
        *sums = terms(place.y, place.x, own.y / tile_rows(), slices());
    }
}

// Puts the tile in shared memory.
fn share_band(sums: ptr<function, Sums>, top: u32, thread: u32) {
    let own = own_corner(thread);
    set_band_quad(own.y, own.x, sums[0]);
    set_band_quad(own.y + 1, own.x, sums[1]);
    set_band_quad(own.y + 2, own.x, sums[2]);
    set_band_quad(own.y + 3, own.x, sums[3]);
    workgroupBarrier();
    let size = tile_rows() * (tile_columns() + 1);
    let count = slices();
    for (var at = thread; at < size && count > 1; at += THREADS) {
        var total = cells[at];
        for (var slice = 1u; slice < count; slice++) {
            total += cells[slice * size + at];
        }
        cells[at] = total;
    }
    workgroupBarrier();
}
