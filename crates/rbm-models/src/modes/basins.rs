//! Joins cells into basins: sets that chains move freely within, and seldom leave.

use rbm_core::{Backend, Key};

use super::points::Points;
use super::starts::Condition;
use crate::error::Error;
use crate::model::network::Network;
use crate::sampling::gibbs::{First, Sweep};

/// A cell with fewer rows has no data: they have only strayed there.
const FEWEST_ROWS: usize = 3;
/// So many chains start in each cell, and take so many steps.
const CHAINS_PER_CELL: usize = 16;
const STEPS: u64 = 16;
/// Two sets are joined if the shares of the chains that leave each for the other sum to this. Full mixing gives 1.
const MIXING: f32 = 0.4;

/// The basins of a model, each of which is the cells around some centres.
pub(crate) struct Basins {
    pub count: usize,
    pub of_cells: Vec<usize>,
    pub of_rows: Vec<usize>,
}

impl<B: Backend> Network<B> {
    /// Where Gibbs chains from some points are after so many steps.
    pub(crate) fn moved(&self, points: &Points, condition: &Condition, steps: u64, key: Key) -> Result<Points, Error> {
        let width = points.width;
        let values = self.map_chains(points.len(), self.chains_per_block(), width, |numbers, ends| {
            let draw = key.rows_from(numbers.start);
            let mut chains = self.chains_at(&Points::from_rows(numbers.map(|row| points.row(row)), width));
            let clamp = condition.hold(self, &mut chains);
            let free = Sweep::starting_with(First::Hidden);
            let label = free.label.unless_held(condition.class);
            let sweep = Sweep { clamp: clamp.as_ref(), label, ..free };
            (0..steps).try_for_each(|step| chains.sweep(self, &sweep, draw.child(step)))?;
            self.copy_visible(chains.visible.states(), ends, width, 0);
            Ok(())
        })?;
        Ok(Points { values, width })
    }

    /// Joins the cells around some `centres` by chains from rows of `data`. A cell without data stays apart even if chains
    /// drain into it, or its weight would pass for their cluster's.
    pub(crate) fn basins(&self, data: &Points, centres: &Points, key: Key) -> Result<Basins, Error> {
        // A row is nearer than any sample to the centre that it helped to place. One step takes that noise out of it.
        let free = &Condition::default();
        let data = self.moved(data, free, 1, key.child(0))?;
        let mut sizes = vec![0; centres.len()];
        self.nearest(&data, centres).into_iter().for_each(|cell| sizes[cell] += 1);
        let fewest = sizes.iter().copied().max().unwrap_or(0).min(FEWEST_ROWS);
        let with_data = Vec::from_iter((0..centres.len()).filter(|&cell| sizes[cell] >= fewest));
        let their_centres = Points::from_rows(with_data.iter().map(|&cell| centres.row(cell)), centres.width);
        let cells = Vec::from_iter(self.nearest(&data, &their_centres).into_iter().map(|place| with_data[place]));

        let mut chains = vec![0; centres.len()];
        let is_wanted = |&row: &usize| {
            chains[cells[row]] += 1;
            chains[cells[row]] <= CHAINS_PER_CELL
        };
        let rows = Vec::from_iter((0..data.len()).filter(is_wanted));
        let ends = self.moved(
            &Points::from_rows(rows.iter().map(|&row| data.row(row)), data.width),
            free,
            STEPS,
            key.child(1),
        )?;
        let moves = rows.iter().map(|&row| cells[row]).zip(self.nearest(&ends, centres));
        let (of_cells, count) = join(moves.filter(|&(_, end)| sizes[end] >= fewest), centres.len());
        Ok(Basins { count, of_rows: cells.into_iter().map(|cell| of_cells[cell]).collect(), of_cells })
    }
}

/// The basin of each of `count` cells, and the number of basins, from the first and the last cell of some chains.
fn join(moves: impl Iterator<Item = (usize, usize)>, count: usize) -> (Vec<usize>, usize) {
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
