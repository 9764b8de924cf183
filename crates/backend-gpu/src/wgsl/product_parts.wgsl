// Sums the parts of a product that another kernel has left in `parts`, one under another.

fn terms(row: u32, column: u32, slice: u32, slices: u32) -> mat4x4f {
    let down = quad_at(1, 0, arguments.columns);
    var sum = mat4x4f();
    for (var part = slice; part < arguments.parts; part += slices) {
        let at = quad_at(part * ((arguments.rows + 3) & ~3u) + row, column, arguments.columns);
        sum += mat4x4f(parts[at], parts[at + down], parts[at + 2 * down], parts[at + 3 * down]);
    }
    return sum;
}
