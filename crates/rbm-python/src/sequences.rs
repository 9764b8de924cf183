//! Mutations, contacts and their pictures.

use std::path::PathBuf;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rbm::{Mutant, MutationOptions, Mutations, OutputFile};

use crate::calls::{long, value_error};
use crate::model::Model;
use crate::tables::{Answer, Cells, answer};

fn score(python: Python, model: &Model, reference: Option<Cells>, mutants: Option<&[Mutant]>) -> PyResult<Mutations> {
    let reference = reference.map(|cells| PyResult::Ok(cells.data(Some(model.0.schema()))?.origin.alignment));
    let reference = reference.transpose()?.flatten().map(|alignment| alignment.reference);
    long(python, || model.0.mutations(MutationOptions { reference: reference.as_ref(), mutants }))
}

/// The columns `mutant` and `effect`.
#[pyfunction]
pub fn mutations<'py>(
    python: Python<'py>,
    model: &Model,
    reference: Option<Cells>,
    mutants: Option<Vec<String>>,
) -> PyResult<Answer<'py>> {
    let mutants = mutants.map(|texts| texts.iter().map(|text| text.parse()).collect::<Result<Vec<Mutant>, _>>());
    let found = score(python, model, reference, mutants.transpose().map_err(value_error)?.as_deref())?;
    answer(python, found.table().map_err(value_error)?)
}

/// The columns `i`, `j` and `score`.
#[pyfunction]
pub fn contacts<'py>(python: Python<'py>, model: &Model, apart: usize) -> PyResult<Answer<'py>> {
    answer(python, long(python, || model.0.contacts()?.table(apart))?)
}

fn save(path: PathBuf, picture: impl FnOnce(bool) -> Result<Vec<u8>, rbm::Error>) -> PyResult<()> {
    let is_svg = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "png" || extension == "svg" => extension == "svg",
        _ => return Err(value_error(format!("{}: a picture needs the extension .png or .svg", path.display()))),
    };
    let bytes = picture(is_svg).map_err(value_error)?;
    OutputFile::new(path)
        .and_then(|file| file.write(|to| to.write_all(&bytes)))
        .map_err(|cause| PyOSError::new_err(cause.to_string()))
}

/// Draws the effects of the single mutants of any reference, or without `of_mutations` the contacts.
#[pyfunction]
pub fn plot_heat_maps(
    python: Python,
    model: &Model,
    path: PathBuf,
    of_mutations: bool,
    reference: Option<Cells>,
) -> PyResult<()> {
    let maps = match of_mutations {
        true => score(python, model, reference, None)?.plot(),
        false => long(python, || model.0.contacts())?.plot(),
    };
    save(path, |is_svg| Ok(if is_svg { maps.svg()?.into() } else { maps.png()? }))
}

/// Draws these hidden units, or else so many of the strongest.
#[pyfunction]
pub fn plot_logos(model: &Model, path: PathBuf, units: Option<Vec<usize>>, count: usize) -> PyResult<()> {
    save(path, |is_svg| match is_svg {
        true => Err(rbm::Error::Unsupported("logos need the extension .png".into())),
        false => Ok(model.0.plot_logos(&units.unwrap_or_else(|| model.0.strongest_units(count)))?.png()?),
    })
}
