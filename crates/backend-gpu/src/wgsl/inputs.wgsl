// The inputs of a layer: β · (product + bias) + (1 − β) · base.

fn inputs(row: u32, column: u32, product: vec4f) -> vec4f {
    let at_beta = arguments.beta * (product + bias[quad_at(row * arguments.has_bias_rows, column, arguments.columns)]);
    if arguments.has_base == 0 {
        return at_beta;
    }
    return at_beta + (1 - arguments.beta) * base[column / 4];
}
