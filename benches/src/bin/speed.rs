//! Runs the workloads on every enabled backend and on the peers, and prints times and ratios.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use rbm::{Engine, Format};
use rbm_benches::workloads::{self, Source, Task, Workload};
use rbm_benches::{chart, repository};
use serde::Serialize;

/// Times rbm beside what a user would run instead
#[derive(Parser)]
struct Arguments {
    /// The workloads to run [default: all]
    workloads: Vec<String>,
    /// The backends to run [default: all that are enabled]
    #[arg(long, value_delimiter = ',')]
    backends: Vec<String>,
    /// The peers to run, where they are installed; `none` runs none
    #[arg(long, default_value = "numpy,torch,sklearn,learnergy")]
    peers: String,
    /// The Python that has them
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Also run the Python package, which that Python must have
    #[arg(long)]
    package: bool,
    /// The threads of the backends; 0 is one for each core
    #[arg(long, default_value_t = 0)]
    threads: usize,
    /// A peer runs this often on one thread and again on all; we do before it and again after it
    #[arg(long, default_value_t = 2)]
    repeats: usize,
    /// The folder of Fashion-MNIST
    #[arg(long, default_value = "/usr/share/datasets/fashion-mnist")]
    fashion: PathBuf,
    /// Draw the ratios of the first backend in this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

type ByName = BTreeMap<String, f64>;

#[derive(Serialize)]
struct Row {
    workload: String,
    further: bool,
    peers: ByName,
    backends: ByName,
    /// The fastest peer's time over each backend's.
    ratios: ByName,
}

fn measure(arguments: &Arguments, workload: &Workload) -> Result<Row> {
    let images = if workload.fashion { arguments.fashion.clone() } else { repository("datasets/mnist") };
    let data = workload.load(&images)?;
    let planted = tempfile::NamedTempFile::new()?;
    if workload.source != Source::Images {
        let table = if workload.task == Task::Fill { &workloads::with_holes(&data.features)? } else { &data.features };
        table.write(Format::Npy, &mut planted.as_file())?;
    }
    let input = if workload.source == Source::Images { &images } else { planted.path() };
    let mut backends = ByName::new();
    let mut peers = ByName::new();
    let inherited = std::env::var_os("PYTHONPATH").unwrap_or_default();
    let paths = Vec::from_iter([repository("benches")].into_iter().chain(std::env::split_paths(&inherited)));
    let python = |module: &str, flags: &[&str]| {
        let mut python = Command::new(&arguments.python);
        python
            .env("PYTHONPATH", std::env::join_paths(paths.iter())?)
            .args(["-m", module])
            .arg(&workload.name)
            .arg(input)
            .args(flags);
        let output = python.args(["--repeats", &arguments.repeats.to_string()]).output()?;
        ensure!(output.status.success(), "{module} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?.lines().last().unwrap_or_default().to_owned())
    };
    let mut time_ours = || {
        let mut keep = |name: &str, seconds: f64| {
            backends.entry(name.into()).and_modify(|best| *best = seconds.min(*best)).or_insert(seconds);
        };
        for name in &arguments.backends {
            keep(
                name,
                workload
                    .seconds(&data, (name, arguments.threads), None, arguments.repeats)
                    .with_context(|| name.clone())?,
            );
        }
        if arguments.package && !workload.further {
            let settings = serde_json::to_string(&workload.settings())?;
            let threads = arguments.threads.to_string();
            keep("python", python("package", &[&settings, "--threads", &threads])?.parse()?);
        }
        anyhow::Ok(())
    };
    // A machine has slow spells, so rbm runs both before and after the peers, as often as each of them.
    time_ours()?;
    if arguments.peers != "none" {
        peers = serde_json::from_str(&python("peers", &["--peers", &arguments.peers])?)?;
        time_ours()?;
    }
    let fastest = peers.values().copied().reduce(f64::min);
    let ratios = backends.iter().filter_map(|(name, seconds)| Some((name.clone(), fastest? / seconds))).collect();
    Ok(Row { workload: workload.name.clone(), further: workload.further, peers, backends, ratios })
}

/// For each backend, over those workloads that are `further` ones or not, and that have a peer.
fn geometric_means(rows: &[Row], further: bool) -> ByName {
    let mut logarithms = BTreeMap::<_, Vec<f64>>::new();
    for (name, ratio) in rows.iter().filter(|row| row.further == further).flat_map(|row| &row.ratios) {
        logarithms.entry(name.clone()).or_default().push(ratio.ln());
    }
    logarithms.into_iter().map(|(name, own)| (name, (own.iter().sum::<f64>() / own.len() as f64).exp())).collect()
}

fn main() -> Result<()> {
    let mut arguments = Arguments::parse();
    if arguments.backends.is_empty() {
        arguments.backends = Engine::enabled().map(String::from).collect();
    }
    let mut chosen = workloads::all();
    chosen.retain(|workload| arguments.workloads.is_empty() || arguments.workloads.contains(&workload.name));
    ensure!(
        chosen.len() >= arguments.workloads.len(),
        "not every name is that of a workload in benches/workloads.toml"
    );
    let mut rows = Vec::new();
    for workload in &chosen {
        let row = measure(&arguments, workload)?;
        let ratio = |name| row.ratios.get(name).map(|ratio| format!(" ({ratio:.1}×)")).unwrap_or_default();
        let times: Vec<_> = row
            .backends
            .iter()
            .chain(&row.peers)
            .map(|(name, seconds)| format!("{name} {seconds:.4}{}", ratio(name)))
            .collect();
        let line = format!("{:15}{}", row.workload, times.join("  "));
        if arguments.json {
            eprintln!("{line}")
        } else {
            println!("{line}")
        }
        rows.push(row);
    }
    if let Some(path) = &arguments.chart {
        let name = &arguments.backends[0];
        let ratios: Vec<_> = rows.iter().filter_map(|row| Some((&*row.workload, *row.ratios.get(name)?))).collect();
        chart::draw(path, &format!("Speed of rbm ({name}) over the fastest peer's"), &ratios)?;
    }
    let [means, further_means] = [false, true].map(|further| geometric_means(&rows, further));
    if arguments.json {
        let all = serde_json::json!({ "workloads": rows, "geometric_means": means, "further_geometric_means": further_means });
        println!("{all}");
    } else {
        means.iter().for_each(|(name, mean)| println!("geometric mean, {name}: {mean:.2}×"));
        further_means
            .iter()
            .for_each(|(name, mean)| println!("geometric mean of the further workloads, {name}: {mean:.2}×"));
    }
    Ok(())
}
