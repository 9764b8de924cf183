// What every kernel starts with. A kernel defines THREADS and `run`.

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let group = id.y * 65535 + id.x;
    if group < arguments.groups {
        run(group, thread);
    }
}

// The index of a cell, in a matrix of so many columns.
fn cell_at(row: u32, column: u32, columns: u32) -> u32 {
    return row * ((columns + 7) & ~7u) + column;
}

// The index of the quad that starts at a column.
fn quad_at(row: u32, column: u32, columns: u32) -> u32 {
    return row * (((columns + 7) & ~7u) / 4) + column / 4;
}

// A quad of the result, with zeros past its last column.
fn padded(quad: vec4f, column: u32) -> vec4f {
    return select(vec4f(), quad, column + vec4u(0, 1, 2, 3) < vec4u(arguments.columns));
}

// Drivers may assume that no number is NaN, so only the bits tell.
fn are_missing(quad: vec4f) -> vec4<bool> {
    return (bitcast<vec4u>(quad) & vec4u(0x7fffffff)) > vec4u(0x7f800000);
}

fn clamped(free: vec4f, given: vec4f) -> vec4f {
    return select(given, free, are_missing(given));
}
