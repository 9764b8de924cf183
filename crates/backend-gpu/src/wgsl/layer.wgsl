// Reads the table of a layer, and the parameters of its units.

fn unit_type_#(column: u32) -> u32 {
    return layer_#[column];
}

// A categorical block is one unit. After the last unit comes the layer's width.
fn unit_start_#(unit: u32) -> u32 {
    return layer_#[arguments.width_# + unit];
}

// After the last tile comes the number of units.
fn first_unit_of_tile_#(tile: u32) -> u32 {
    return layer_#[arguments.width_# + arguments.units_# + 1 + tile];
}

fn parameters_#(column: u32) -> vec4f {
    var parameters = vec4f();
    for (var index = 0u; index < MAX_PARAMETERS; index++) {
        if index < arguments.parameters_# {
            parameters[index] = potential_#[index * arguments.width_# + column];
        }
    }
    return parameters;
}
