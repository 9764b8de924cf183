// What fragments.wgsl does, in plain arithmetic, so that tests can run the kernels for tensor cores on any device.

// Where the halves are, and how many halves lie between rows and between columns.
struct Fragment {
    start: u32,
    down: u32,
    across: u32,
}

alias Halves = vec2u;
alias Left = Fragment;
alias Right = Fragment;
// A thread's half of a row.
alias Sum = mat2x4f;

var<private> place: vec2u;

fn narrowed(quad: vec4f) -> Halves {
    return vec2u(pack2x16float(quad.xy), pack2x16float(quad.zw));
}

fn widened(quad: Halves) -> vec4f {
    return vec4f(unpack2x16float(quad.x), unpack2x16float(quad.y));
}

fn subgroup_of(thread: u32) -> u32 {
    place = vec2u(thread % 2 * 8, thread % 32 / 2);
    return thread / 32;
}

fn load_left(at: u32, stride: u32) -> Left {
    return Fragment(4 * at, 4 * stride, 1);
}

fn load_right(at: u32, stride: u32) -> Right {
    return Fragment(4 * at, 4 * stride, 1);
}

fn load_transposed_right(at: u32, stride: u32) -> Right {
    return Fragment(4 * at, 1, 4 * stride);
}

fn entry(fragment: Fragment, row: u32, column: u32) -> f32 {
    let at = fragment.start + row * fragment.down + column * fragment.across;
    return unpack2x16float(halves[at / 4][at / 2 % 2] >> (at % 2 * 16)).x;
}

fn multiply_add(left: Left, right: Right, sum: Sum) -> Sum {
    var total = sum;
    for (var step = 0u; step < 128; step++) {
        let column = step % 8;
        total[column / 4][column % 4] += entry(left, place.y, step / 8) * entry(right, step / 8, place.x + column);
    }
    return total;
}

fn store_sum(sum: Sum, at: u32, stride: u32) {
    band[at + place.y * stride + place.x / 4] = sum[0];
    band[at + place.y * stride + place.x / 4 + 1] = sum[1];
}
