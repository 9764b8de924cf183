//! Trains a classifier on MNIST, saves it, and predicts with the saved copy.

use rbm::{Data, Model, Settings, Split};

fn main() -> Result<(), rbm::Error> {
    let training = Data::open("datasets/mnist", Split::Train)?;
    let settings = Settings { hidden: Some(300), epochs: Some(5), ..Settings::default() };
    Model::fit(&training, &settings)?.save("example.safetensors")?;

    let model = Model::load("example.safetensors")?;
    let test = Data::open("datasets/mnist", Split::Test)?;
    let predictions = model.predict(&test.features)?;
    println!("the first digits are {:?}", predictions.iter().flatten().take(10).collect::<Vec<_>>());
    println!("test error: {:?}", model.evaluate(&test)?.classification.map(|found| found.error));
    Ok(())
}
