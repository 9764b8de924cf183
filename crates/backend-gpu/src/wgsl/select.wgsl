// `Dataset::expand`, for the staged rows of a held data set.

// One of the rows that `held` starts with.
fn about(topic: u32, column: u32) -> u32 {
    return held[topic * arguments.columns + column];
}

fn stored(row: u32, column: u32) -> f32 {
    let at = row * arguments.cells + about(0, column);
    if arguments.are_bytes != 0 {
        return f32(extractBits(held[4 * arguments.columns + at / 4], at % 4 * 8, 8));
    }
    return bitcast<f32>(held[4 * arguments.columns + at]);
}

fn state(row: u32, column: u32) -> f32 {
    let cell = stored(row, column);
    let category = bitcast<f32>(about(1, column));
    let value = select(cell, max(1 - abs(cell - category), 0.0), category >= 0);
    let scaled = (value - bitcast<f32>(about(2, column))) * bitcast<f32>(about(3, column));
    return select(scaled, cell, are_missing(vec4f(cell)).x);
}

fn selected(row: u32, column: u32) -> vec4f {
    let number = staged[arguments.first_staged + row];
    let own = min(column + vec4u(0, 1, 2, 3), vec4u(arguments.columns - 1));
    return padded(vec4f(state(number, own.x), state(number, own.y), state(number, own.z), state(number, own.w)), column);
}
