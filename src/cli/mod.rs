//! The command line, one file per subcommand.

mod crds;
mod migrate;
mod release;
mod run;
mod shared;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::shared::{Cluster, block_on, output};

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
    /// Remove the gate from pods, whatever the quota says. Needs no running podgate
    Release(release::Release),
    /// Take over what a stopped Kueue has left behind
    Migrate(migrate::Migrate),
}

pub fn main() -> ExitCode {
    let Cli { command, cluster } = Cli::parse();
    let result = match command {
        Command::Run(run) => return run.run(&cluster),
        Command::Crds => crds::run(),
        Command::Release(release) => block_on(release.run(&cluster)),
        Command::Migrate(migrate) => block_on(migrate.run(&cluster)),
    };
    output::exit_code(result)
}
