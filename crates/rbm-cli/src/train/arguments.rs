//! The arguments of `rbm train`.

use std::path::PathBuf;

use clap::{Arg, Args};
use rbm::Settings;

use crate::arguments::{Compute, Format};
use crate::output::model_path;
use crate::reading::{ColumnChoices, Dialect, LabelSource};

/// The flags that most people need.
const USUAL: [&str; 8] = ["output", "label", "no_labels", "ignore", "hidden", "epochs", "report", "resume"];

/// Puts the usual flags first, and keeps the others out of the short help.
pub fn arrange(flag: Arg) -> Arg {
    match USUAL.iter().position(|id| flag.get_id() == id) {
        Some(place) => flag.help_heading(None).display_order(place),
        None if flag.is_positional() => flag,
        None if flag.get_help_heading().is_none() => flag.help_heading("Files and running").hide_short_help(true),
        None => flag.hide_short_help(true),
    }
}

#[derive(Args)]
pub struct Train {
    /// A data file, `-` for standard input, or a folder in MNIST's layout
    pub(super) data: PathBuf,
    /// Where to save the model [default: a new file named after the data]
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Settings from a TOML file; flags override them
    #[arg(long, value_name = "FILE")]
    pub(super) recipe: Option<PathBuf>,
    #[command(flatten)]
    pub(super) labels: LabelSource,
    /// Ignore the labels, and model the features alone
    #[arg(long, conflicts_with_all = ["labels_file", "label"])]
    pub(super) no_labels: bool,
    /// Go on from the checkpoint beside the model, with the same data and the settings that it holds
    #[arg(long)]
    pub(super) resume: bool,
    /// Also write a page with the curves, filters, samples and confusion matrix
    #[arg(long, value_name = "FILE.html")]
    pub(super) report: Option<PathBuf>,
    #[command(flatten)]
    pub(super) compute: Compute,
    #[command(flatten)]
    pub(super) format: Format,
    #[command(flatten)]
    pub(super) settings: Settings,
    #[command(flatten)]
    pub(super) columns: ColumnChoices,
    #[command(flatten)]
    pub(super) dialect: Dialect,
    /// Rows to validate on: a share or a number of the training rows, or a file
    #[arg(long, value_name = "FRACTION|COUNT|FILE", help_heading = "Validation")]
    pub(super) validation: Option<String>,
    /// The labels of a validation file
    #[arg(long, value_name = "FILE", requires = "validation", help_heading = "Validation")]
    pub(super) validation_labels: Option<PathBuf>,
    /// Start from this model's parameters
    #[arg(long, value_name = "MODEL", help_heading = "Start")]
    pub(super) init: Option<PathBuf>,
}

impl Train {
    pub(super) fn model_path(&self) -> PathBuf {
        model_path(self.output.as_ref(), &self.data)
    }

    /// The file, if `--validation` names one and not an amount.
    pub(super) fn validation_file(&self) -> Option<PathBuf> {
        self.validation.as_ref().filter(|text| text.parse::<rbm::Amount>().is_err()).map(PathBuf::from)
    }
}
