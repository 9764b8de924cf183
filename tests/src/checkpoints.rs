use std::ops::ControlFlow;
use std::path::Path;

use rbm::{Checkpoint, Data, FitOptions, Model, Observer};

use crate::fixtures::{assert_fails, digits, fit, penguins, recipe, with_a_rare_mode};
use crate::modes::clustered;

/// Interrupts at the first report of progress after this many.
struct After(usize);

impl Observer for After {
    fn progress(&mut self, _: u64) -> ControlFlow<()> {
        self.0.checked_sub(1).map_or(ControlFlow::Break(()), |left| {
            self.0 = left;
            ControlFlow::Continue(())
        })
    }
}

fn run(data: &Data, settings: &str, path: &Path, resume: bool, reports: usize) -> Result<Model, rbm::Error> {
    let options = FitOptions {
        checkpoint: Some(Checkpoint { path, resume }),
        observer: Some(&mut After(reports)),
        ..FitOptions::default()
    };
    Model::fit_with(data, &recipe(settings), options)
}

#[test]
fn a_run_that_is_interrupted_again_and_again_ends_on_the_same_bits() {
    let mut partly_labelled = digits(0..300);
    partly_labelled.labels = partly_labelled
        .labels
        .map(|labels| rbm::Labels::partial(labels.iter().zip(0..).map(|(label, row)| label.filter(|_| row % 3 > 0))));
    for (data, settings) in [
        (&partly_labelled, "hidden = 70; batch-size = 45; momentum = 0.5; average = 4; validation = 50; patience = 3"),
        (&partly_labelled, "hidden = 70; objective = 'generative'; sampler = 'pcd'; chains = 17"),
        (&digits(0..100), "hidden = 200; objective = 'discriminative'; batch-size = 1; learning-rate = 0.01"),
        (&digits(0..100), "hidden = 200; batch-size = 20; sampler = 'pcd'; steps = 4"),
        (&with_a_rare_mode(), "hidden = 70; batch-size = 10; chains = 100; sampler = 'pcd'"),
        (&with_a_rare_mode(), "hidden = 20; hidden-units = 'drelu'; sampler = 'pcd'; steps = 2; average = 6"),
        (
            &with_a_rare_mode(),
            "hidden = 20; hidden-units = 'relu'; temperatures = 3; learning-rate = 0.01; momentum = 0.5",
        ),
        (&partly_labelled, "hidden = 20; hidden-units = 'gaussian'; batch-size = 45; validation = 50; patience = 9"),
        (&partly_labelled, "hidden = 20; batch-size = 45; dropout = 0.3; input-dropout = 0.1"),
        (&partly_labelled, "layers = [20, 9]; pretrain-epochs = 4; average = 3; validation = 50; patience = 9"),
        (&partly_labelled, "layers = [20, 9, 9]; pretrain-epochs = 4; fine-tune = 'none'; sampler = 'pcd'; steps = 1"),
        (&penguins(), "layers = [9, 3]; pretrain-epochs = 4; fine-tune = 'autoencoder'; dropout = 0.1"),
        (&digits(0..100), "layers = [9]; fine-tune = 'none'; sampler = 'cd'"),
        (&penguins(), "layers = [9, 7]; pretrain-epochs = 4; units = 'gaussian'"),
        (&clustered(400, 1), "hidden = 12; batch-size = 2; chains = 10; steps = 2; lifetime = 30"),
        (&penguins(), "sampler = 'pt'; temperatures = 4; average = 5; validation = 40; patience = 9; literal = true"),
        (&penguins().with_weights(&[1.0, 3.0].repeat(172)).unwrap(), "hidden = 9; hidden-units = 'relu'; average = 3"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let settings = format!("{settings}; epochs = 8");
        let path = folder.path().join("checkpoint");
        assert_fails(run(data, &settings, &path, false, 0), "interrupted");
        let resumed = (0..100).find_map(|_| run(data, &settings, &path, true, 1).ok()).unwrap();
        assert!(resumed.to_bytes() == fit(data, &settings).unwrap().to_bytes(), "{settings}");
    }
}

#[test]
fn a_run_goes_on_from_within_its_trial_and_from_after_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkpoint");
    let settings = "hidden = 6; steps = 1";
    for data in [clustered(60, 1), penguins().select(&Vec::from_iter((0..344).step_by(6)))] {
        assert_fails(run(&data, settings, &path, false, 0), "interrupted");
        let (breaks, resumed) =
            (0..1000).find_map(|count| Some((count, run(&data, settings, &path, true, 400).ok()?))).unwrap();
        assert!(breaks >= 5 && resumed.to_bytes() == fit(&data, settings).unwrap().to_bytes());
    }
}

#[test]
fn a_checkpoint_of_other_data_or_settings_or_a_damaged_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let data = digits(0..60);
    let settings = "hidden = 5; epochs = 4";
    let path = folder.path().join("checkpoint");
    assert_fails(run(&data, settings, &path, true, 99), "cannot resume");
    assert_fails(run(&data, settings, &path, false, 1), "interrupted");
    assert_fails(run(&digits(1..61), settings, &path, true, 99), "other data");
    assert_fails(
        run(&data, "hidden = 5; epochs = 5", &path, true, 99),
        "epochs differs from that of the checkpoint, which has 4",
    );
    let mut bytes = std::fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(&path, &bytes).unwrap();
    assert_fails(run(&data, settings, &path, true, 99), "checksum");
    std::fs::write(&path, &bytes[..1000]).unwrap();
    assert_fails(run(&data, settings, &path, true, 99), "cut short");
}
