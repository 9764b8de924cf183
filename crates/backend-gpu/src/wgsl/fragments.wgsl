enable f16;
enable wgpu_cooperative_matrix;

// Matrices of 16 × 16 values that a subgroup holds together. Places and strides count quads.

alias Halves = vec4h;
alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sum = coop_mat16x16<f32, C>;

fn narrowed(quad: vec4f) -> Halves {
    return vec4h(quad);
}

fn widened(quad: Halves) -> vec4f {
    return vec4f(quad);
}

// NVIDIA's subgroups are runs of adjacent threads.
fn subgroup_of(thread: u32) -> u32 {
    return thread / 32;
}

fn load_left(at: u32, stride: u32) -> Left {
    return coopLoadT<Left>(&halves[at], stride);
}

fn load_right(at: u32, stride: u32) -> Right {
    return coopLoadT<Right>(&halves[at], stride);
}

fn load_transposed_right(at: u32, stride: u32) -> Right {
    return coopLoad<Right>(&halves[at], stride);
}

fn multiply_add(left: Left, right: Right, sum: Sum) -> Sum {
    return coopMultiplyAdd(left, right, sum);
}

fn store_sum(sum: Sum, at: u32, stride: u32) {
    coopStoreT(sum, &band[at], stride);
}
