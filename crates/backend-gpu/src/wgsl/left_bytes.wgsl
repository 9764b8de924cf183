// The left side of a product on tensor cores, as bytes of 0 and 255.

alias LeftQuad = u32;

fn keep_left(at: u32, quad: u32) {
    halves[at] = narrowed(select(vec4f(0), vec4f(1), (vec4u(quad) & vec4u(1, 0x100, 0x10000, 0x1000000)) != vec4u(0)));
}
