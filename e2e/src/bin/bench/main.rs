//! `cargo bench-cluster`: measures a quota controller against the API server's own speed.

mod floor;
mod load;
mod meter;
mod probe;
mod progress;
mod report;
mod stage;
mod workloads;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use clap::{Parser, ValueEnum};
use podgate_e2e::{Context, Result, bail, build_release, repository};

use floor::Floor;
use stage::Stage;

/// Measures podgate on a local control plane, or any quota controller on a cluster that you name.
#[derive(Parser)]
#[command(name = "cargo bench-cluster", bin_name = "cargo bench-cluster")]
struct Arguments {
    /// What to run [default: floor, burst, drain, latency and preemption]
    workloads: Vec<Work>,
    /// How many pods the floor, a burst or a backlog has
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(40..=150_000))]
    pods: u32,
    /// How often `churn` creates and deletes a quarter of --pods
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(2..))]
    rounds: u32,
    #[command(flatten)]
    given: Given,
    /// Set by the run that has made the release builds
    #[arg(long, hide = true)]
    built: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "On your own cluster")]
struct Given {
    /// Drive this file's current context, where a controller already runs. KUBECONFIG is never used
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The controller's process on this machine, for CPU and memory
    #[arg(long, value_name = "PID", requires = "kubeconfig")]
    controller_pid: Option<u32>,
    /// An audit log with one entry for each of the controller's requests, for API writes
    #[arg(long, value_name = "FILE", requires = "kubeconfig")]
    audit_log: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Work {
    /// Create gated pods and ungate them with plain clients. `burst` and `drain` include it
    Floor,
    /// Create pods that all fit, then restart podgate over them
    Burst,
    /// Raise the quota over a backlog
    Drain,
    /// Create one pod at a time
    Latency,
    /// 100 urgent pods evict 100 that take 5 s to stop
    Preemption,
    /// Create one pod at a time while another queue drains
    Isolation,
    /// Create pods in a namespace that has not opted in
    Unmanaged,
    /// Create and delete pods, round after round
    Churn,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = if arguments.built {
        podgate_e2e::block_on(bench(arguments))
    } else {
        become_release_build(&arguments)
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// A debug build of this program would itself be the limit of every figure.
fn become_release_build(arguments: &Arguments) -> Result<()> {
    const BINARY: &str = "PODGATE_E2E_BINARY";
    eprintln!("Making release builds");
    let mut command = Command::new(build_release("bench-cluster")?);
    if arguments.given.kubeconfig.is_none() && std::env::var_os(BINARY).is_none() {
        command.env(BINARY, build_release("podgate")?);
    }
    // Cargo has moved into the package's folder, where no relative path was meant to start.
    command.current_dir(repository()).arg("--built");
    Err(command.args(std::env::args_os().skip(1)).exec()).context("cannot run the release build")
}

async fn bench(arguments: Arguments) -> Result<()> {
    use Work::{Burst, Drain, Latency, Preemption};
    let mut chosen = arguments.workloads.clone();
    if chosen.is_empty() {
        chosen = vec![Burst, Drain, Latency, Preemption];
    }
    if chosen.contains(&Burst) || chosen.contains(&Drain) {
        chosen.retain(|&work| work != Work::Floor);
        chosen.insert(0, Work::Floor);
    }
    let mut floor = Floor::default();
    for work in chosen {
        let name = work.to_possible_value().context("no name")?;
        println!("{}", name.get_name());
        let mut stage = Stage::open(&arguments.given, work != Work::Floor).await?;
        let outcome = tokio::select! {
            outcome = run(work, &mut stage, &arguments, &mut floor) => Some(outcome),
            _ = tokio::signal::ctrl_c() => None,
        };
        if let (Some(Err(_)), Some(podgate)) = (&outcome, stage.podgate()) {
            eprintln!("{}", podgate.log_tails());
        }
        let closed = stage.close().await;
        let Some(outcome) = outcome else {
            closed?;
            bail!("interrupted");
        };
        outcome.and(closed)?;
    }
    Ok(())
}

async fn run(
    work: Work,
    stage: &mut Stage,
    arguments: &Arguments,
    floor: &mut Floor,
) -> Result<()> {
    let pods = arguments.pods;
    stage.warm_up().await?;
    match work {
        Work::Floor => Floor::measure(stage, pods).await.map(|new| *floor = new),
        Work::Burst => workloads::burst(stage, pods, floor).await,
        Work::Drain => workloads::drain(stage, pods, floor).await,
        Work::Latency => workloads::latency(stage).await,
        Work::Preemption => workloads::preemption(stage).await,
        Work::Isolation => workloads::isolation(stage, pods).await,
        Work::Unmanaged => workloads::unmanaged(stage, pods).await,
        Work::Churn => workloads::churn(stage, pods / 4, arguments.rounds).await,
    }
}
