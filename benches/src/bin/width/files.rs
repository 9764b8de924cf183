//! Each reader and writer, on a small table and a large one.

use std::io::{Write, sink};

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use rbm::{Data, Format, Model, ReadOptions, SampleOptions, Settings, Table};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::Bench;
use crate::data::{Kind, data};

const COLUMNS: usize = 200;
const SVMLIGHT: Format = Format::Svmlight { first_index: 1 };

const FORMATS: [(&str, Kind, Format); 13] = [
    ("csv", Kind::Real, Format::CSV),
    ("csv", Kind::Binary(0.3), Format::CSV),
    ("csv", Kind::Words(4), Format::CSV),
    ("csv.gz", Kind::Real, Format::CSV),
    ("npy", Kind::Real, Format::Npy),
    ("npz", Kind::Real, Format::Npy),
    ("idx", Kind::Binary(0.3), Format::Npy),
    ("svm", Kind::Binary(0.1), SVMLIGHT),
    ("fasta", Kind::Words(20), Format::Fasta),
    ("sto", Kind::Words(20), Format::Stockholm),
    ("parquet", Kind::Real, Format::Parquet),
    ("arrow", Kind::Real, Format::Arrow),
    ("json", Kind::Real, Format::Json),
];

fn encode(table: &Table, extension: &str, format: Format) -> Result<Vec<u8>> {
    let mut plain = Vec::new();
    table.write(format, &mut plain)?;
    Ok(match extension {
        "csv.gz" => {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&plain)?;
            encoder.finish()?
        }
        "npz" => {
            let mut archive = ZipWriter::new(std::io::Cursor::new(Vec::new()));
            archive.start_file("x.npy", SimpleFileOptions::default().compression_level(Some(1)))?;
            archive.write_all(&plain)?;
            archive.finish()?.into_inner()
        }
        "idx" => {
            let header = [0x0802, table.rows() as u32, table.columns() as u32].map(u32::to_be_bytes);
            header.into_iter().flatten().chain(table.to_floats().iter().map(|&value| value as u8)).collect()
        }
        _ => plain,
    })
}

pub fn run(bench: &Bench) -> Result<()> {
    for ((extension, kind, format), rows) in FORMATS.into_iter().flat_map(|case| [(case, 500), (case, 50_000)]) {
        let name = format!("{extension}, {rows} × {COLUMNS} {kind:?}");
        let readable = format != Format::Json;
        let writable = !["csv.gz", "npz", "idx"].contains(&extension);
        for verb in [readable.then_some("read"), writable.then_some("write")].into_iter().flatten() {
            if !bench.wants(&format!("{verb} {name}")) {
                continue;
            }
            let table = data(rows, COLUMNS, kind, 0)?.features;
            let file = format!("data.{extension}");
            let bytes = encode(&table, extension, format)?;
            std::fs::write(bench.path(&file), &bytes)?;
            // A model of one hidden unit adds little to the time of the command.
            let mut few = Data::from(table.select(&Vec::from_iter(0..500)));
            few.origin.format = Some(format).filter(|&format| ![Format::Npy, Format::Json].contains(&format));
            let settings = Settings { hidden: Some(1), epochs: Some(1), ..Settings::default() };
            let model = Model::fit(&few, &settings)?;
            model.save(bench.path("model"))?;
            let work = (1000 * bytes.len(), "MB/s");
            if verb == "read" {
                let read = || {
                    Data::parse(bytes.clone(), &ReadOptions { schema: Some(model.schema()), ..ReadOptions::default() })
                };
                let score = || Ok(model.free_energies(&read()?.features).map(drop)?);
                bench.time(work, || Ok(read().map(drop)?), score, &format!("score model {file} -o out.npy"))?;
            } else {
                let options = SampleOptions { steps: Some(0), ..SampleOptions::default() };
                let sample = || Ok(model.samples(options)?.write(rows, format, &mut sink())?);
                let command = format!("sample model -n {rows} --steps 0 -o {file}");
                bench.time(work, || Ok(table.write(format, &mut sink())?), sample, &command)?;
            }
        }
    }
    Ok(())
}
