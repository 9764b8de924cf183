use rbm::{Engine, Model};

use crate::fixtures::{assert_close, assert_fails, digits, fit, fit_on};

fn replace(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let at = bytes.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
    [&bytes[..at], to.as_bytes(), &bytes[at + to.len()..]].concat()
}

#[test]
fn a_model_from_one_backend_predicts_the_same_on_the_others() {
    let (training, test, folder) = (digits(0..300), digits(300..600).features, tempfile::tempdir().unwrap());
    let engines: Vec<_> = Engine::enabled()
        .map(|name| Engine::new(Some(name), 2).unwrap())
        .chain([Engine::custom(backend_minimal::Minimal)])
        .collect();
    for engine in &engines {
        let (model, path) =
            (fit_on(engine, &training, "hidden = 21; epochs = 4").unwrap(), folder.path().join("model.safetensors"));
        model.save(&path).unwrap();
        for other in &engines {
            let loaded = Model::load(&path).unwrap().on(other);
            assert_eq!(
                (loaded.parameters(), loaded.schema(), loaded.settings()),
                (model.parameters(), model.schema(), model.settings())
            );
            assert_eq!(loaded.predict(&test).unwrap(), model.predict(&test).unwrap());
            assert_close(
                &loaded.probabilities(&test).unwrap().to_floats(),
                &model.probabilities(&test).unwrap().to_floats(),
                1e-4,
            );
        }
    }
}

#[test]
fn a_damaged_or_newer_file_is_refused() {
    let bytes = fit(&digits(0..50), "hidden = 3; epochs = 1").unwrap().to_bytes();
    assert_fails(Model::from_bytes(&bytes[..bytes.len() - 1]), "cut short");
    assert_fails(Model::from_bytes(b"label,x\n1,2\n"), "not a model file");
    assert_fails(Model::from_bytes(&replace(&bytes, r#"format_version\":1"#, r#"format_version\":9"#)), "upgrade rbm");
    assert_fails(
        Model::from_bytes(&replace(&bytes, "[784,3]", "[3,784]")),
        "`weights` is not an f32 tensor of shape [784, 3]",
    );
    assert_fails(Model::from_bytes(&replace(&bytes, "[28,28]", "[28,29]")), "damaged");
    assert_fails(
        Model::from_bytes(&[&bytes[..bytes.len() - 4], &f32::NAN.to_le_bytes()].concat()),
        "not a finite number",
    );
}
