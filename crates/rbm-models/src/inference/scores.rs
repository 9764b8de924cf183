use crate::numbers::log_sum_exp;

/// The free energy of rows under each class, from which predictions follow.
///
/// A model without labels counts as having one class.
#[derive(Clone, Debug)]
pub struct Scores {
    pub(crate) classes: usize,
    /// For each row: U(x) − x·b, then the score of each class.
    pub(crate) values: Vec<f32>,
}

fn log_normaliser(scores: &[f32]) -> f64 {
    log_sum_exp(scores.iter().copied().map(f64::from))
}

impl Scores {
    fn rows(&self) -> impl Iterator<Item = (f64, &[f32])> {
        self.values.chunks_exact(1 + self.classes).map(|row| (f64::from(row[0]), &row[1..]))
    }

    /// The first row with a figure that is not a finite number.
    pub fn first_overflow(&self) -> Option<usize> {
        self.values.iter().position(|value| !value.is_finite()).map(|place| place / (1 + self.classes))
    }

    /// The most probable class of each row.
    pub fn predictions(&self) -> Vec<u32> {
        let best = |scores: &[f32]| {
            (1..scores.len()).fold(0, |best, class| if scores[class] > scores[best] { class } else { best })
        };
        self.rows().map(|(_, scores)| best(scores) as u32).collect()
    }

    /// p(y | x), row after row.
    pub fn probabilities(&self) -> Vec<f32> {
        let mut probabilities = Vec::with_capacity(self.values.len());
        for (_, scores) in self.rows() {
            let start = probabilities.len();
            let largest = scores.iter().copied().fold(f32::MIN, f32::max);
            probabilities.extend(scores.iter().map(|score| (score - largest).exp()));
            let total: f32 = probabilities[start..].iter().sum();
            probabilities[start..].iter_mut().for_each(|probability| *probability /= total);
        }
        probabilities
    }

    /// F(x) = −x·b − logsumexp(s).
    pub fn free_energies(&self) -> Vec<f64> {
        self.joint_free_energies([])
    }

    /// F(x, y) = −x·b − s_y for the rows with a label, and F(x) for the others.
    pub fn joint_free_energies(&self, labels: impl IntoIterator<Item = Option<u32>>) -> Vec<f64> {
        let of_row = |((energy, scores), label): ((f64, &[f32]), Option<u32>)| match label {
            Some(class) => energy - f64::from(scores[class as usize]),
            None => energy - log_normaliser(scores),
        };
        self.rows().zip(labels.into_iter().chain(std::iter::repeat(None))).map(of_row).collect()
    }
}
