//! The command line, one module per subcommand.
//!
//! They read clusters through [`live`] and files through [`manifests`]; [`shared`] has their flags.

mod check;
mod completion;
mod crds;
mod dashboard;
mod live;
mod manifests;
mod migrate;
mod release;
mod run;
mod shared;
mod simulate;
mod status;
mod suggest;
mod usage;
mod wait;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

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
    /// Explain why a pod waits, and what would unblock it
    Why(why::Command),
    /// Return once a workload has been released, or fail if it never can be
    Wait(wait::Command),
    /// Show the quota tree, its usage and the claims under way
    Status(status::Command),
    /// Show the resource-hours that queues and namespaces have used
    Usage(usage::Command),
    /// Find mistakes in manifests or in the cluster
    Check(check::Command),
    /// Show who would start and who would be evicted if manifests were applied
    Simulate(simulate::Command),
    /// Print flavors and queues that cover what runs now. Needs no CRD and no running podgate
    Suggest(suggest::Command),
    /// Serve a read-only page of queues, waiting pods and preemptions on this machine
    Dashboard(dashboard::Command),
    /// Serve the webhook and, while leading, decide which pods start
    Run(Box<run::Run>),
    /// Print or install the CustomResourceDefinitions
    Crds(crds::Command),
    /// Remove the gate from pods, whatever the quota says. Needs no running podgate
    Release(release::Release),
    /// Move a namespace or a tree to podgate, or take over all that a stopped Kueue has left
    Migrate(migrate::Migrate),
    /// Print a shell's completion script
    Completion(completion::Command),
}

pub fn main() -> ExitCode {
    let mut cli = Cli::command();
    if completion::is_run_as(completion::PLUGIN_COMPLETER) {
        return output::exit_code(completion::complete_for_kubectl(cli));
    }
    if completion::is_run_as(completion::PLUGIN) {
        cli = cli.bin_name("kubectl podgate");
    }
    let parsed = Cli::from_arg_matches(&cli.get_matches());
    let Cli { command, cluster } = parsed.unwrap_or_else(|error| error.exit());
    let result = match command {
        Command::Why(why) => block_on(why.run(&cluster)),
        Command::Wait(wait) => block_on(wait.run(&cluster)),
        Command::Status(status) => block_on(status.run(&cluster)),
        Command::Usage(usage) => block_on(usage.run(&cluster)),
        Command::Check(check) => block_on(check.run(&cluster)),
        Command::Simulate(simulate) => block_on(simulate.run(&cluster)),
        Command::Dashboard(dashboard) => block_on(dashboard.run(&cluster)),
        Command::Completion(completion) => completion.run(Cli::command()),
        Command::Run(run) => return run.run(&cluster),
        Command::Crds(crds) => block_on(crds.run(&cluster)),
        Command::Suggest(suggest) => block_on(suggest.run(&cluster)),
        Command::Release(release) => block_on(release.run(&cluster)),
        Command::Migrate(migrate) => block_on(migrate.run(&cluster)),
    };
    output::exit_code(result)
}
