// Calls `finish` on each quad of the result.

const THREADS = 256u;

fn run(group: u32, thread: u32) {
    let quads = (arguments.columns + 3) / 4;
    let index = group * THREADS + thread;
    if index < arguments.rows * quads {
        finish(index / quads, index % quads * 4);
    }
}
