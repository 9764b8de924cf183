// A tile of a sum of matrix products, on tensor cores.
//
// They multiply 16-bit floats, so each value is split into the nearest of those and the rest. Together these keep
// 22 bits, down to 3e-8 and up to 131,008, and the sums are in single precision. States of 0 and 1 have no rest.
//
// Each subgroup of 32 threads sums 32 × 32 cells. A stage of STAGE inner values is in shared memory, while the next is
// on its way into registers.

const THREADS = TILE_ROWS * TILE_COLUMNS / 32;
const MOST_TILE_ROWS = TILE_ROWS;
// Strides count quads. Each row has 16 spare bytes, which put the rows in different banks.
const BAND_STRIDE = TILE_COLUMNS / 4 + 1;
const STAGE_STRIDE = STAGE / 4 + 2;
const LEFT_SIZE = TILE_ROWS * STAGE_STRIDE;
const RIGHT_SIZE = max(TILE_COLUMNS * STAGE_STRIDE, STAGE * (TILE_COLUMNS / 4 + 2));
const LEFT_START = 2 * RIGHT_SIZE;
const LEFT_QUADS = TILE_ROWS * STAGE / 4 / THREADS;
const RIGHT_QUADS = TILE_COLUMNS * STAGE / 4 / THREADS;

var<workgroup> band: array<vec4f, BAND_ROWS * BAND_STRIDE>;
var<workgroup> halves: array<Halves, LEFT_START + LEFT_PARTS * LEFT_SIZE>;

struct Sums {
    upper_left: Sum,
    upper_right: Sum,
    lower_left: Sum,
    lower_right: Sum,
}

fn tile_rows() -> u32 {
    return TILE_ROWS;
}

fn tile_columns() -> u32 {
    return TILE_COLUMNS;
}

fn band_rows() -> u32 {
    return BAND_ROWS;
}

fn cell(row: u32, column: u32) -> f32 {
    return band[row * BAND_STRIDE + column / 4][column % 4];
}

fn set_cell(row: u32, column: u32, value: f32) {
    band[row * BAND_STRIDE + column / 4][column % 4] = value;
}

fn band_quad(row: u32, column: u32) -> vec4f {
    return band[row * BAND_STRIDE + column / 4];
}

fn set_band_quad(row: u32, column: u32, quad: vec4f) {
    band[row * BAND_STRIDE + column / 4] = quad;
}

fn keep_split(at: u32, rest_at: u32, quad: vec4f) {
    const MOST = vec4f(65504);
    let near = narrowed(clamp(quad, -MOST, MOST));
    halves[at] = near;
    halves[rest_at] = narrowed(clamp(quad - widened(near), -MOST, MOST));
}

fn add_products(sums: ptr<function, Sums>, upper: Left, lower: Left, first: Right, second: Right) {
    sums.upper_left = multiply_add(upper, first, sums.upper_left);
    sums.upper_right = multiply_add(upper, second, sums.upper_right);
    sums.lower_left = multiply_add(lower, first, sums.lower_left);
    sums.lower_right = multiply_add(lower, second, sums.lower_right);
}

// Where the cells of a thread's subgroup start in the tile.
fn own_corner(thread: u32) -> vec2u {
    let subgroup = subgroup_of(thread);
    return vec2u(subgroup % (TILE_COLUMNS / 32), subgroup / (TILE_COLUMNS / 32)) * 32;
}

// Sums one of `arguments.parts` of the inner dimension, for the tile that starts at a cell of the result.
fn multiply(sums: ptr<function, Sums>, corner: vec2u, part: u32, thread: u32) {
    add_terms(sums, corner, own_corner(thread), part, thread);
}

// Puts the band that starts at a row of the tile in shared memory.
fn share_band(sums: ptr<function, Sums>, top: u32, thread: u32) {
    let own = own_corner(thread);
    workgroupBarrier();
    if own.y - top < BAND_ROWS {
        let at = (own.y - top) * BAND_STRIDE + own.x / 4;
        store_sum(sums.upper_left, at, BAND_STRIDE);
        store_sum(sums.upper_right, at + 4, BAND_STRIDE);
        store_sum(sums.lower_left, at + 16 * BAND_STRIDE, BAND_STRIDE);
        store_sum(sums.lower_right, at + 16 * BAND_STRIDE + 4, BAND_STRIDE);
    }
    workgroupBarrier();
}
