//! Models from weights that were trained elsewhere.

use rbm_core::Unit;
use rbm_data::{Schema, Table};
use rbm_models::{HiddenUnits, History, Part, Rbm, Settings};

use crate::Error;
use crate::model::{About, Model};

/// What goes with imported weights. Absent biases are zero, and absent types binary.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImportOptions<'a> {
    /// The type of the visible units: binary or Gaussian.
    pub units: Option<Unit>,
    /// The type of the hidden units.
    pub hidden_units: Option<HiddenUnits>,
    /// A value for each visible unit.
    pub visible_bias: Option<&'a Table<'a>>,
    /// A value for each hidden unit.
    pub hidden_bias: Option<&'a Table<'a>>,
    /// The parameters of the hidden units' potentials, [parameters, hidden], as a model file has them.
    pub hidden_potential: Option<&'a Table<'a>>,
}

impl Model {
    /// Makes a model with binary hidden units from weights [visible, hidden]. Absent biases are zero.
    pub fn import(
        weights: &Table,
        visible_bias: Option<&Table>,
        hidden_bias: Option<&Table>,
        unit: Unit,
    ) -> Result<Self, Error> {
        Self::import_with(
            weights,
            ImportOptions { units: Some(unit), visible_bias, hidden_bias, ..ImportOptions::default() },
        )
    }

    /// Makes a model with any type of hidden units from weights [visible, hidden].
    pub fn import_with(weights: &Table, options: ImportOptions) -> Result<Self, Error> {
        let (visible, hidden) = (weights.rows(), weights.columns());
        if visible.saturating_mul(hidden) > rbm_models::MAX_VALUES || visible > rbm_data::MAX_COLUMNS {
            return Err(rbm_data::Error::about(
                &weights.source,
                format!("{visible} × {hidden} weights are over the limit"),
            )
            .into());
        }
        let schema = Schema::unscaled(options.units.unwrap_or(Unit::Binary), visible)
            .ok_or_else(|| Error::Unsupported("only binary and Gaussian visible units can be imported".into()))?;
        let bias = |given: Option<&Table>, length: usize| match given {
            None => Ok(vec![0.0; length]),
            Some(table) if table.rows() * table.columns() == length => Ok(table.to_floats().into_owned()),
            Some(table) => {
                let count = table.rows() * table.columns();
                let cause = format!(
                    "there are {count} biases, but weights of shape [{visible} visible, {hidden} hidden] need {length}"
                );
                Err(rbm_data::Error::about(&table.source, cause))
            }
        };
        let features = Part {
            layer: schema.layer(),
            weights: weights.to_floats().into_owned(),
            bias: bias(options.visible_bias, visible)?,
            base_bias: None,
        };
        let hidden_unit = options.hidden_units.map_or(Unit::Binary, Unit::from);
        let mut rbm = Rbm::new(features, None, hidden_unit, bias(options.hidden_bias, hidden)?);
        if let Some(table) = options.hidden_potential {
            rbm.hidden_potential = Some(potential(table, hidden_unit.parameters(), hidden)?);
        }
        rbm.check().map_err(rbm_models::Error::Data)?;
        Ok(Self::new(rbm, About { schema, settings: Settings::default(), history: History::default() }))
    }
}

/// The values of a table with a row for each of so many `parameters`. A single one may also be a column.
fn potential(table: &Table, parameters: usize, hidden: usize) -> Result<Vec<f32>, rbm_data::Error> {
    let cause = match (table.rows(), table.columns()) {
        _ if parameters == 0 => "binary hidden units have no potential".into(),
        shape if shape == (parameters, hidden) || (parameters == 1 && shape == (hidden, 1)) => {
            return Ok(table.to_floats().into_owned());
        }
        (rows, columns) => {
            format!("the potential has shape [{rows}, {columns}], but these hidden units need [{parameters}, {hidden}]")
        }
    };
    Err(rbm_data::Error::about(&table.source, cause))
}
