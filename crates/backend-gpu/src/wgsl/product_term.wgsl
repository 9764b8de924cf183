// One slice of one product of `left_#` and `right_#`, for a block of 4 × 4 cells.

fn left_block_#(row: u32, column: u32, columns: u32) -> mat4x4f {
    let at = quad_at(row, column, columns);
    let down = quad_at(1, 0, columns);
    return mat4x4f(left_#[at], left_#[at + down], left_#[at + 2 * down], left_#[at + 3 * down]);
}

fn right_block_#(row: u32, column: u32, columns: u32) -> mat4x4f {
    let at = quad_at(row, column, columns);
    let down = quad_at(1, 0, columns);
    return mat4x4f(right_#[at], right_#[at + down], right_#[at + 2 * down], right_#[at + 3 * down]);
}

fn term_#(row: u32, column: u32, slice: u32, slices: u32) -> mat4x4f {
    var sum = mat4x4f();
    for (var inner = 4 * slice; inner < arguments.inner_#; inner += 4 * slices) {
        var left: mat4x4f;
        var right: mat4x4f;
        if LEFT_TRANSPOSED_# {
            left = transpose(left_block_#(inner, row, arguments.rows));
        } else {
            left = left_block_#(row, inner, arguments.inner_#);
        }
        if RIGHT_TRANSPOSED_# {
            right = transpose(right_block_#(column, inner, arguments.inner_#));
        } else {
            right = right_block_#(inner, column, arguments.columns);
        }
        sum[0] = add_row_product(sum[0], left[0], right);
        sum[1] = add_row_product(sum[1], left[1], right);
        sum[2] = add_row_product(sum[2], left[2], right);
        sum[3] = add_row_product(sum[3], left[3], right);
    }
    return sum * arguments.weight_#;
}
