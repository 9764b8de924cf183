use rbm_core::{Key, stop};
use rbm_data::{Data, Decoding, Labels};
use rbm_models::{MAX_VALUES, Purpose};

use crate::apply::within_bins;
use crate::{Error, Model};

/// Rows whose completions are held at once.
const ROWS_AT_ONCE: usize = 1024;

/// How to fill missing cells.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImputeOptions {
    /// Give one random draw, which keeps the data's spread, instead of the best guess.
    pub draw: bool,
    /// The seed of the random numbers.
    pub seed: u64,
}

impl Model {
    /// Fills each missing cell given the rest of its row: a number with its mean, a word or a label with
    /// the likeliest. Every other cell stays as it was.
    pub fn impute(&self, data: &Data, options: ImputeOptions) -> Result<Data<'static>, Error> {
        self.require_generative("fill missing cells")?;
        data.check_labels()?;
        let table = &data.features;
        let schema = self.schema();
        let key = Key::new(options.seed);
        if table.rows().saturating_mul(table.columns()) > MAX_VALUES {
            return Err(rbm_data::Error::about(
                &table.source,
                format!("a table to fill may have at most {MAX_VALUES} cells"),
            )
            .into());
        }
        let encoded = schema.encode(table)?;
        let network = self.network()?;
        let classes = schema.classes.len();
        let labels = schema.labels(data)?;
        let mut texts = data
            .labels
            .as_ref()
            .filter(|_| schema.target.is_some())
            .map(|own| Vec::from_iter(own.iter().map(|text| text.map(String::from))));
        let chances = within_bins(options.seed, 0);
        let mut codes = labels.as_ref().map_or(Vec::new(), |labels| labels.codes().to_vec());
        let known: Vec<_> = codes.iter().map(|code| code.filter(|&code| (code as usize) < classes)).collect();
        let states = encoded.dataset();
        let rows: Vec<usize> =
            (0..table.rows()).filter(|&row| states.is_incomplete(row) || codes.get(row) == Some(&None)).collect();
        let purpose = if options.draw { Purpose::Draw } else { Purpose::Guess };
        let complete = |piece: &[usize]| {
            let share = piece.len() as f64 / rows.len() as f64;
            let completions = stop::part(share, || network.complete(&states, piece, &known, key, purpose))?;
            match completions.iter().position(|completion| !completion.means.iter().all(|mean| mean.is_finite())) {
                Some(place) => Err(Error::from(encoded.overflow(piece[place]))),
                None => Ok(completions),
            }
        };
        let mut failure = None;
        let pieces =
            rows.chunks(ROWS_AT_ONCE).map_while(|piece| complete(piece).map_err(|error| failure = Some(error)).ok());
        let fillings = rows.iter().zip(pieces.flatten()).map(|(&row, completion)| {
            if let Some(code @ None) = codes.get_mut(row) {
                let shares = if options.draw { &completion.drawn_label } else { &completion.probabilities };
                *code = (0..classes).max_by(|&a, &b| shares[a].total_cmp(&shares[b])).map(|class| class as u32);
                if let Some((target, texts)) = schema.target.as_ref().zip(texts.as_mut()) {
                    let drawn = || target.quantile(shares, chances.child(0).row(row).uniform(0).into());
                    let value = if options.draw { drawn() } else { target.round(target.mean(shares)) };
                    texts[row] = Some(data.origin.spell(target, value));
                }
            }
            (row, if options.draw { completion.draw } else { completion.means })
        });
        let features = schema.fill(
            table,
            &encoded,
            if options.draw { Decoding::Draw(chances) } else { Decoding::Guess },
            fillings,
        );
        failure.map_or(Ok(()), Err)?;
        let labels = labels.map(|labels| Labels::from_codes(labels.classes().to_vec(), codes));
        let labels = texts.map(Labels::partial).or(labels).or_else(|| data.labels.clone());
        let mut filled = data.refilled(features, labels);
        filled.has_numeric_labels = Some(schema.target.is_some());
        filled.notes.clone_from(&encoded.notes);
        Ok(filled)
    }
}
