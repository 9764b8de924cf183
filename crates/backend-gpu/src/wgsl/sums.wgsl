// Makes each cell of `destination` the sum of `share` over LANES threads, in a fixed order.

const THREADS = 256u;
const CELLS = THREADS / LANES;

var<workgroup> shares: array<f32, THREADS>;

fn run(group: u32, thread: u32) {
    // Adjacent threads read adjacent values.
    let slot = select(thread % CELLS, thread / LANES, ALONG_ROWS);
    let lane = select(thread / CELLS, thread % LANES, ALONG_ROWS);
    let index = group * CELLS + slot;
    let row = index / arguments.columns;
    let column = index % arguments.columns;
    if row < arguments.rows {
        shares[lane * CELLS + slot] = share(row, column, lane);
    }
    workgroupBarrier();
    if row < arguments.rows && lane == 0 {
        var sum = 0.0;
        for (var other = 0u; other < LANES; other++) {
            sum += shares[other * CELLS + slot];
        }
        let at = cell_at(row, column, arguments.columns);
        if arguments.adds != 0 {
            sum += destination[at];
        }
        destination[at] = sum;
    }
}
