// Converts inputs where they are, with a thread for each unit of each row. They are in `means` if there are any.

const THREADS = 256u;

fn cell(row: u32, column: u32) -> f32 {
    let at = cell_at(row, column, arguments.columns);
    if arguments.has_means != 0 {
        return means[at];
    }
    return samples[at];
}

fn set_cell(row: u32, column: u32, value: f32) {
    let at = cell_at(row, column, arguments.columns);
    if arguments.has_means != 0 {
        means[at] = value;
    } else {
        samples[at] = value;
    }
}

fn run(group: u32, thread: u32) {
    let index = group * THREADS + thread;
    let row = index / arguments.units_0;
    let unit = index % arguments.units_0;
    if row < arguments.rows {
        let first = unit_start_0(unit);
        let end = unit_start_0(unit + 1);
        let key = row_key(row);
        if unit_type_0(first) == CATEGORICAL {
            choose_category(row, first, end, uniform_number(key, first));
        }
        for (var column = first; column < end; column++) {
            write_cell(row, column, cell(row, column), key);
        }
    }
}
