//! The command that makes a model of weights from elsewhere.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use rbm::{Data, Model, Split, VisibleUnits};

use crate::output::{model_path, output_file, save_model};

#[derive(Args)]
pub struct Import {
    /// An array of shape [visible, hidden]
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
    /// Where to save the model [default: a new file named after the weights]
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Print no notes
    #[arg(short, long)]
    quiet: bool,
}

pub fn import(Import { weights, visible_bias, hidden_bias, units, output, quiet }: &Import) -> Result<()> {
    let path = model_path(output.as_ref(), weights);
    output_file(&path, &[visible_bias, hidden_bias].into_iter().flatten().chain([weights]).collect::<Vec<_>>())?;
    let open = |path: &PathBuf| Data::open(path, Split::Train).map(|data| data.features);
    let (visible_bias, hidden_bias) =
        (visible_bias.as_ref().map(open).transpose()?, hidden_bias.as_ref().map(open).transpose()?);
    save_model(
        &Model::import(&open(weights)?, visible_bias.as_ref(), hidden_bias.as_ref(), (*units).into())?,
        &path,
        *quiet,
    )
}
