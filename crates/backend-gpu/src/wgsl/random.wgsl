// The random numbers of rbm-core's `Draw`. A vec2u is a number of 64 bits, with its low half first.

fn wide_sum(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    return vec2u(low, a.y + b.y + u32(low < a.x));
}

fn wide_product(a: vec2u, b: vec2u) -> vec2u {
    let x = vec2u(a.x & 0xffff, a.x >> 16);
    let y = vec2u(b.x & 0xffff, b.x >> 16);
    let inner = x.y * y.x + ((x.x * y.x) >> 16);
    let outer = x.x * y.y + (inner & 0xffff);
    return vec2u(a.x * b.x, x.y * y.y + (inner >> 16) + (outer >> 16) + a.x * b.y + a.y * b.x);
}

fn folded(z: vec2u, shift: u32) -> vec2u {
    return z ^ vec2u((z.x >> shift) | (z.y << (32 - shift)), z.y >> shift);
}

// `Draw::row`.
fn row_key(row: u32) -> vec2u {
    let counter = wide_sum(vec2u(arguments.first_row_low, arguments.first_row_high), vec2u(row + 1, 0));
    var z = wide_sum(vec2u(arguments.key_low, arguments.key_high), wide_product(counter, vec2u(0x7f4a7c15, 0x9e3779b9)));
    z = wide_product(folded(z, 30), vec2u(0x1ce4e5b9, 0xbf58476d));
    z = wide_product(folded(z, 27), vec2u(0x133111eb, 0x94d049bb));
    return folded(z, 31);
}

// `RowKey::twin`.
fn twin(key: vec2u) -> vec2u {
    return vec2u(key.y, ~key.x);
}

// `RowKey::uniform`.
fn uniform_number(key: vec2u, column: u32) -> f32 {
    var x = column * 0x9e3779b9u + key.x;
    x = (x ^ (x >> 16)) * 0x21f0aaadu;
    x = (x ^ (x >> 15) ^ key.y) * 0x735a2d97u;
    return f32((x ^ (x >> 15)) >> 8) * 0x1p-24f;
}
