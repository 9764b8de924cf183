// The left side of a product on tensor cores, in single precision.

alias LeftQuad = vec4f;

fn keep_left(at: u32, quad: vec4f) {
    if LEFT_PARTS == 1 {
        halves[at] = narrowed(quad);
    } else {
        keep_split(at, at + LEFT_SIZE, quad);
    }
}
