//! Models from weights that were trained elsewhere.

use std::path::Path;

use rbm_core::Unit;
use rbm_data::{Data, Schema, Split, Table};
use rbm_models::{HiddenUnits, History, Part, Rbm, Settings};

use crate::Error;
use crate::export::SPINS;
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
    /// Whether they are the weights and fields of binary units that are −1 and 1. The model's columns then have those values.
    pub spins: bool,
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

    /// Makes a model from a file of weights, or from an NPZ file as [`Self::export`] writes it. Arrays in the `options` take
    /// the place of the file's own.
    pub fn import_file(path: impl AsRef<Path>, options: ImportOptions) -> Result<Self, Error> {
        let path = path.as_ref();
        let arrays = rbm_data::open_arrays(path)?;
        let find = |name: &str| arrays.iter().find(|(own, _)| own == name).map(|(_, table)| table);
        let Some(weights) = find("weights") else {
            return Self::import_with(&Data::open(path, Split::Train)?.features, options);
        };
        let known = ["weights", "visible_bias", "hidden_bias", "hidden_potential", SPINS];
        if let Some((name, _)) = arrays.iter().find(|(name, _)| !known.contains(&&**name)) {
            let cause = format!("its array `{name}` cannot be imported, as only {} can", known.join(", "));
            return Err(rbm_data::Error::in_file(path, cause).into());
        }
        let options = ImportOptions {
            visible_bias: options.visible_bias.or(find("visible_bias")),
            hidden_bias: options.hidden_bias.or(find("hidden_bias")),
            hidden_potential: options.hidden_potential.or(find("hidden_potential")),
            spins: options.spins || find(SPINS).is_some_and(|flag| flag.to_floats().contains(&1.0)),
            ..options
        };
        Self::import_with(weights, options)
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
        if options.spins && !schema.layer().is_binary() {
            return Err(Error::Unsupported("spins need binary visible units".into()));
        }
        let schema = if options.spins { Schema::of_spins(visible) } else { schema };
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
        let rbm = if options.spins && visible * hidden > 0 { Rbm::of_spins(rbm) } else { rbm };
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
