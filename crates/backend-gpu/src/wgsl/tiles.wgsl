// Multiplies a tile for each workgroup, and calls `finish` on each of its quads.

fn run(group: u32, thread: u32) {
    let across = (arguments.columns + tile_columns() - 1) / tile_columns();
    let down = (arguments.rows + tile_rows() - 1) / tile_rows();
    let corner = vec2u(group % across * tile_columns(), group / across % down * tile_rows());
    let part = group / across / down;
    prepare(corner.y, thread);
    var sums: Sums;
    multiply(&sums, corner, part, thread);
    let quads = tile_columns() / 4;
    let column = thread % quads * 4;
    for (var top = 0u; top < tile_rows(); top += band_rows()) {
        share_band(&sums, top, thread);
        for (var row = thread / quads; row < band_rows(); row += THREADS / quads) {
            let place = corner + vec2u(column, top + row);
            if place.x < arguments.columns && place.y < arguments.rows {
                finish(place.y, place.x, part, band_quad(row, column));
            }
        }
    }
}
