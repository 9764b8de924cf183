// The keys of a tile's rows, which take too long to work out for each cell.

var<workgroup> keys: array<vec2u, MOST_TILE_ROWS>;

// A barrier must follow.
fn prepare(top: u32, thread: u32) {
    for (var row = top + thread; row < min(top + tile_rows(), arguments.rows); row += THREADS) {
        keys[row % MOST_TILE_ROWS] = row_key(row);
    }
}

fn key_of(row: u32) -> vec2u {
    return keys[row % MOST_TILE_ROWS];
}
