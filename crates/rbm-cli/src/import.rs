//! The commands that take weights from other software, and give them to it.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use rbm::{Data, HiddenUnits, ImportOptions, Model, Split, VisibleUnits};

use crate::output::{has_extension, model_path, output_file, save_model};

#[derive(Args)]
pub struct Import {
    /// An array of shape [visible, hidden], or an NPZ file as `export` writes it
    #[arg(long, value_name = "FILE")]
    weights: PathBuf,
    /// An array with a value for each visible unit [default: zeros]
    #[arg(long, value_name = "FILE")]
    visible_bias: Option<PathBuf>,
    /// An array with a value for each hidden unit [default: zeros]
    #[arg(long, value_name = "FILE")]
    hidden_bias: Option<PathBuf>,
    /// The type of the visible units
    #[arg(long, default_value = "binary")]
    units: VisibleUnits,
    /// The type of the hidden units
    #[arg(long, default_value = "binary")]
    hidden_units: HiddenUnits,
    /// An array of shape [parameters, hidden]: log γ, or for drelu log γ₊, log γ₋ and δ [default: zeros]
    #[arg(long, value_name = "FILE")]
    hidden_potential: Option<PathBuf>,
    /// The weights and fields are those of binary units that are −1 and 1
    #[arg(long)]
    spins: bool,
    /// Where to save the model [default: a new file named after the weights]
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Print no notes
    #[arg(short, long)]
    quiet: bool,
}

#[derive(Args)]
pub struct Export {
    /// A model file
    model: PathBuf,
    /// Give the same distribution with binary units that are −1 and 1
    #[arg(long)]
    spins: bool,
    /// The NPZ file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn export(Export { model, spins, output }: &Export) -> Result<()> {
    if output.extension().is_some() && !has_extension(output, "npz") {
        bail!("{}: the arrays need the extension .npz", output.display());
    }
    output_file(output, &[model])?;
    Ok(Model::load(model)?.export(output, *spins)?)
}

pub fn import(import: &Import) -> Result<()> {
    let path = model_path(import.output.as_ref(), &import.weights);
    let optional = [&import.visible_bias, &import.hidden_bias, &import.hidden_potential];
    output_file(&path, &optional.into_iter().flatten().chain([&import.weights]).collect::<Vec<_>>())?;
    let open = |path: &PathBuf| Data::open(path, Split::Train).map(|data| data.features);
    let [visible_bias, hidden_bias, hidden_potential] = optional.map(|path| path.as_ref().map(open).transpose());
    let visible_bias = visible_bias?;
    let hidden_bias = hidden_bias?;
    let hidden_potential = hidden_potential?;
    let options = ImportOptions {
        units: Some(import.units.into()),
        hidden_units: Some(import.hidden_units),
        visible_bias: visible_bias.as_ref(),
        hidden_bias: hidden_bias.as_ref(),
        hidden_potential: hidden_potential.as_ref(),
        spins: import.spins,
    };
    save_model(&Model::import_file(&import.weights, options)?, &path, import.quiet)
}
