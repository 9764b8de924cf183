//! Joins cells into basins: sets that chains move freely within, and seldom leave.

/// Two sets are joined if the shares of the chains that leave each for the other sum to this. Full mixing gives 1.
const MIXING: f32 = 0.4;

/// The basin of each of `count` cells, and the number of basins, from the first and the last cell of some chains.
pub(crate) fn basins(moves: impl Iterator<Item = (usize, usize)>, count: usize) -> (Vec<usize>, usize) {
    let mut flows = vec![vec![0.0_f32; count]; count];
    moves.for_each(|(from, to)| flows[from][to] += 1.0);
    let mut basin_of = Vec::from_iter(0..count);
    loop {
        let leaving = |from: usize, to: usize| flows[from][to] / (flows[from][from] + flows[from][to] + 0.5);
        let pairs = (0..flows.len()).flat_map(|b| (0..b).map(move |a| (leaving(a, b) + leaving(b, a), a, b)));
        let Some((_, kept, joined)) = pairs.filter(|pair| pair.0 >= MIXING).max_by(|a, b| a.0.total_cmp(&b.0)) else {
            return (basin_of, flows.len());
        };
        let row = flows.remove(joined);
        flows[kept].iter_mut().zip(row).for_each(|(sum, flow)| *sum += flow);
        for row in &mut flows {
            row[kept] += row[joined];
            row.remove(joined);
        }
        basin_of
            .iter_mut()
            .for_each(|basin| *basin = if *basin == joined { kept } else { *basin - usize::from(*basin > joined) });
    }
}
