// Adds one product of `left_#` and `right_#` to the sums of a subgroup.

// The quads in a row of the right side's stage, as that is stored.
const RIGHT_ACROSS_# = select(TILE_COLUMNS, STAGE, RIGHT_TRANSPOSED_#) / 4;

fn left_quad_#(corner: vec2u, inner: u32, index: u32) -> LeftQuad {
    let place = vec2u(inner + index % (STAGE / 4) * 4, corner.y + index / (STAGE / 4));
    var quad = LeftQuad();
    if place.x < arguments.inner_# && place.y < arguments.rows {
        quad = left_#[quad_at(place.y, place.x, arguments.inner_#)];
    }
    return quad;
}

fn right_quad_#(corner: vec2u, inner: u32, index: u32) -> vec4f {
    let start = vec2u(corner.x, inner);
    let whole = vec2u(arguments.columns, arguments.inner_#);
    let size = select(whole, whole.yx, RIGHT_TRANSPOSED_#);
    let place = select(start, start.yx, RIGHT_TRANSPOSED_#) + vec2u(index % RIGHT_ACROSS_# * 4, index / RIGHT_ACROSS_#);
    var quad = vec4f();
    if all(place < size) {
        quad = right_#[quad_at(place.y, place.x, size.x)];
    }
    return quad;
}

fn right_fragment_#(start: u32, inner: u32, column: u32) -> Right {
    const STRIDE = RIGHT_ACROSS_# + 2;
    if RIGHT_TRANSPOSED_# {
        return load_transposed_right(start + column * STRIDE + inner / 4, STRIDE);
    }
    return load_right(start + inner * STRIDE + column / 4, STRIDE);
}

fn add_term_#(sums: ptr<function, Sums>, corner: vec2u, own: vec2u, part: u32, thread: u32) {
    // The parts are the same for any STAGE, and so are the sums.
    let length = ((arguments.inner_# + arguments.parts - 1) / arguments.parts + 63) & ~63u;
    let start = part * length;
    let end = min(start + length, arguments.inner_#);
    var left: array<LeftQuad, LEFT_QUADS>;
    var right: array<vec4f, RIGHT_QUADS>;
    for (var index = 0u; index < LEFT_QUADS; index++) {
        left[index] = left_quad_#(corner, start, index * THREADS + thread);
    }
    for (var index = 0u; index < RIGHT_QUADS; index++) {
        right[index] = right_quad_#(corner, start, index * THREADS + thread);
    }
    for (var next = start + STAGE; next < end + STAGE; next += STAGE) {
        for (var index = 0u; index < LEFT_QUADS; index++) {
            let quad = index * THREADS + thread;
            let at = LEFT_START + quad + quad / (STAGE / 4) * 2;
            keep_left(at, left[index]);
        }
        for (var index = 0u; index < RIGHT_QUADS; index++) {
            let quad = index * THREADS + thread;
            let at = quad + quad / RIGHT_ACROSS_# * 2;
            keep_split(at, at + RIGHT_SIZE, right[index]);
        }
        workgroupBarrier();
        if next < end {
            for (var index = 0u; index < LEFT_QUADS; index++) {
                left[index] = left_quad_#(corner, next, index * THREADS + thread);
            }
            for (var index = 0u; index < RIGHT_QUADS; index++) {
                right[index] = right_quad_#(corner, next, index * THREADS + thread);
            }
        }
        for (var inner = 0u; inner < STAGE; inner += 16) {
            let at = LEFT_START + own.y * STAGE_STRIDE + inner / 4;
            let upper = load_left(at, STAGE_STRIDE);
            let lower = load_left(at + 16 * STAGE_STRIDE, STAGE_STRIDE);
            let first = right_fragment_#(0, inner, own.x);
            let second = right_fragment_#(0, inner, own.x + 16);
            add_products(sums, upper, lower, first, second);
            let first_rest = right_fragment_#(RIGHT_SIZE, inner, own.x);
            add_products(sums, upper, lower, first_rest, right_fragment_#(RIGHT_SIZE, inner, own.x + 16));
            if LEFT_PARTS == 2 {
                let upper_rest = load_left(at + LEFT_SIZE, STAGE_STRIDE);
                add_products(sums, upper_rest, load_left(at + LEFT_SIZE + 16 * STAGE_STRIDE, STAGE_STRIDE), first, second);
            }
        }
        workgroupBarrier();
    }
}
