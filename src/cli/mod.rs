//! The command line, one file per subcommand.

mod crds;
mod run;
mod shared;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::shared::{Cluster, output};

/// Quota, borrowing and loop-free preemption for Kubernetes pods.
#[derive(Parser)]
#[command(name = "podgate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the webhook and, while leading, decide which pods start
    Run(Box<run::Run>),
    /// Print the CustomResourceDefinitions
    Crds,
}

pub fn main() -> ExitCode {
    let Cli { command, cluster } = Cli::parse();
    let result = match command {
        Command::Run(run) => return run.run(&cluster),
        Command::Crds => crds::run(),
    };
    output::exit_code(result)
}
