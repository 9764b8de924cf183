// Turns the product into means and samples, for a layer with no categorical unit.

fn with_clamp(free: vec4f, at: u32) -> vec4f {
    if arguments.has_clamp == 0 {
        return free;
    }
    return clamped(free, clamps[at]);
}

fn finish(row: u32, column: u32, part: u32, product: vec4f) {
    let input = inputs(row, column, product);
    let key = key_of(row);
    let at = quad_at(row, column, arguments.columns);
    var result: vec4f;
    if arguments.has_means != 0 {
        for (var index = 0u; index < 4; index++) {
            let own = min(column + index, arguments.columns - 1);
            result[index] = unit_mean(unit_type_0(own), parameters_0(own), input[index]);
        }
        means[at] = padded(with_clamp(result, at), column);
    }
    if arguments.has_samples != 0 {
        for (var index = 0u; index < 4; index++) {
            let own = min(column + index, arguments.columns - 1);
            result[index] = unit_draw(unit_type_0(own), parameters_0(own), input[index], key, own);
        }
        result = padded(with_clamp(result, at), column);
        samples[at] = result;
        if arguments.has_bytes != 0 {
            bytes[at] = pack4x8unorm(result);
        }
    }
}
