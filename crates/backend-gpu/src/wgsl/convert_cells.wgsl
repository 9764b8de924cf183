// Turns inputs into means and samples a cell at a time, for a layer that may have categorical units.
// The inputs are in `cell` and `set_cell`.

const SIGN = 0x80000000u;

// Replaces the inputs of a categorical unit by its means, and sets the sign of the one whose share holds `chance`.
fn choose_category(row: u32, first: u32, end: u32, chance: f32) {
    var largest = cell(row, first);
    for (var column = first + 1; column < end; column++) {
        largest = max(largest, cell(row, column));
    }
    var total = 0.0;
    for (var column = first; column < end; column++) {
        let odds = exp(cell(row, column) - largest);
        set_cell(row, column, odds);
        total += odds;
    }
    let share = 1 / total;
    var below = 0.0;
    for (var column = first; column < end; column++) {
        let mean = cell(row, column) * share;
        // The total may round to just under 1, so the last category takes whatever is left.
        let is_chosen = below <= chance && (chance < below + mean || column + 1 == end);
        set_cell(row, column, bitcast<f32>(bitcast<u32>(mean) | select(0, SIGN, is_chosen)));
        below += mean;
    }
}

fn with_clamp(free: f32, at: u32) -> f32 {
    if arguments.has_clamp == 0 {
        return free;
    }
    return clamped(vec4f(free), vec4f(clamps[at])).x;
}

// Writes a cell, given its input, or what `choose_category` has made of that.
fn write_cell(row: u32, column: u32, value: f32, key: vec2u) {
    let at = cell_at(row, column, arguments.columns);
    let kind = unit_type_0(column);
    let is_categorical = !HAS_ELEMENTWISE_UNITS || kind == CATEGORICAL;
    if arguments.has_means != 0 {
        var mean = abs(value);
        if !is_categorical {
            mean = unit_mean(kind, parameters_0(column), value);
        }
        means[at] = with_clamp(mean, at);
    }
    if arguments.has_samples != 0 {
        var state = f32(bitcast<u32>(value) >= SIGN);
        if !is_categorical {
            state = unit_draw(kind, parameters_0(column), value, key, column);
        }
        samples[at] = with_clamp(state, at);
    }
}
