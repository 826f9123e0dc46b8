//! `cargo kind`: installs the image and the chart into kind, and runs them with real kubelets.

mod assembly;
mod cluster;
mod lifecycle;
mod rendering;
mod shell;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use podgate_e2e::{Result, Sandbox, block_on, ensure, repository};

use cluster::Kind;
use shell::Shell;

const MAX_IMAGE_SIZE: u64 = 25_000_000;

/// Builds the image, and takes podgate from installation to removal in a kind cluster.
///
/// Needs Linux, docker, kind, helm and kubectl. Where kind's node image cannot be pulled, one is
/// assembled from packages; that needs root, dockerd, iptables, iproute2, mmdebstrap, and etcd and
/// the Kubernetes server and node programs.
#[derive(Parser)]
#[command(name = "cargo kind", bin_name = "cargo kind")]
struct Arguments {
    /// Package this static binary instead of making a release build
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// The static binary that the first release's chart runs before the upgrade [default: the same]
    #[arg(long, value_name = "FILE")]
    first_binary: Option<PathBuf>,
    /// Accept a debug build, which is too large for an image, and make one if no binary is given
    #[arg(long)]
    debug: bool,
    /// Assemble the node image without trying to pull one
    #[arg(long)]
    offline: bool,
    /// Only check the chart and the kustomize base, which needs just helm and kubectl
    #[arg(long)]
    render_only: bool,
    /// At the end, open a shell that can reach the cluster
    #[arg(long)]
    shell: bool,
    /// The scratch folder, when this process runs in the namespaces of an offline run.
    #[arg(long, hide = true)]
    inside: Option<PathBuf>,
    /// What cargo passes on from the alias.
    #[arg(long, hide = true)]
    quiet: bool,
}

fn main() -> ExitCode {
    let Err(error) = run(&Arguments::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(arguments: &Arguments) -> Result<()> {
    if let Some(folder) = &arguments.inside {
        let shell = assembly::start_docker(folder)?;
        return exercise(&Kind::assembled(&shell)?, arguments);
    }
    let sandbox = Sandbox::new()?;
    let shell = Shell::new(sandbox.folder());
    rendering::check(&shell)?;
    if arguments.render_only {
        return Ok(());
    }
    let binary = match &arguments.binary {
        Some(binary) => repository().join(binary),
        None => build(&shell, arguments.debug)?,
    };
    let first = arguments
        .first_binary
        .as_ref()
        .map(|file| repository().join(file));
    cluster::stage(&shell, &binary, cluster::IMAGE_TAG)?;
    cluster::stage(
        &shell,
        first.as_ref().unwrap_or(&binary),
        cluster::FIRST_IMAGE_TAG,
    )?;
    // The image holds nothing else.
    let size = binary.metadata()?.len();
    ensure!(
        arguments.debug || size < MAX_IMAGE_SIZE,
        "the binary takes {size} bytes, over the image's limit of {MAX_IMAGE_SIZE}"
    );
    if !arguments.offline {
        match cluster::pull(&shell) {
            Ok(()) => return exercise(&Kind::stock(&shell)?, arguments),
            Err(error) => println!("No image can be pulled: {error:#}"),
        }
    }
    assembly::run_isolated(&shell)
}

fn exercise(kind: &Kind, arguments: &Arguments) -> Result<()> {
    let outcome = block_on(lifecycle::run(kind.shell));
    if outcome.is_err() {
        eprintln!("{}", lifecycle::diagnosis(kind.shell));
    }
    if arguments.shell {
        println!("{outcome:?}\nThe cluster is removed when this shell ends.");
        kind.shell.command("bash").status()?;
    }
    outcome
}

fn build(shell: &Shell, debug: bool) -> Result<PathBuf> {
    ensure!(
        cfg!(target_os = "linux"),
        "give a static Linux binary with --binary"
    );
    shell.step("Building a static binary");
    let (profile, folder) = if debug {
        ("dev", "debug")
    } else {
        ("release", "release")
    };
    let arguments = format!(
        "rustc --locked --profile={profile} --bin=podgate -- -C target-feature=+crt-static"
    );
    let status = shell.command("cargo").args(arguments.split(' ')).status()?;
    ensure!(status.success(), "the build failed");
    let metadata = shell.json("cargo metadata --no-deps --format-version=1")?;
    let target = metadata["target_directory"].as_str().unwrap_or("target");
    Ok(PathBuf::from(target).join(folder).join("podgate"))
}
