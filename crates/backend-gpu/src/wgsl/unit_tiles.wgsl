// Multiplies and converts a tile for each workgroup. The tiles overlap, so that each has its units whole.

fn run(group: u32, thread: u32) {
    let tile = group % arguments.tiles;
    let units = vec2u(first_unit_of_tile_0(tile), first_unit_of_tile_0(tile + 1));
    let columns = vec2u(unit_start_0(units.x), unit_start_0(units.y));
    let corner = vec2u(columns.x & ~3u, group / arguments.tiles * tile_rows());
    prepare(corner.y, thread);
    var sums: Sums;
    multiply(&sums, corner, 0, thread);
    for (var top = 0u; top < min(tile_rows(), arguments.rows - corner.y); top += band_rows()) {
        share_band(&sums, top, thread);
        convert_band(corner + vec2u(0, top), units, columns, thread);
    }
}

// `units` and `columns` are the first and the end of those that belong to the tile.
fn convert_band(corner: vec2u, units: vec2u, columns: vec2u, thread: u32) {
    let rows = min(band_rows(), arguments.rows - corner.y);
    let quads = tile_columns() / 4;
    let quad = thread % quads * 4;
    for (var row = thread / quads; row < rows && corner.x + quad < columns.y; row += THREADS / quads) {
        set_band_quad(row, quad, inputs(corner.y + row, corner.x + quad, band_quad(row, quad)));
    }
    workgroupBarrier();
    for (var index = thread; index < rows * (units.y - units.x); index += THREADS) {
        let own = index % rows;
        let unit = units.x + index / rows;
        let first = unit_start_0(unit);
        if !HAS_ELEMENTWISE_UNITS || unit_type_0(first) == CATEGORICAL {
            let chance = uniform_number(key_of(corner.y + own), first);
            choose_category(own, first - corner.x, unit_start_0(unit + 1) - corner.x, chance);
        }
    }
    workgroupBarrier();
    let across = min(tile_columns(), THREADS);
    for (var column = columns.x + thread % across; column < columns.y; column += across) {
        for (var row = thread / across; row < rows; row += THREADS / across) {
            write_cell(corner.y + row, column, cell(row, column - corner.x), key_of(corner.y + row));
        }
    }
}
