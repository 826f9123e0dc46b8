//! `cargo demo`: plays an example on a local control plane and prints what really happens.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use podgate_e2e::examples::{ALL, Example, PREEMPTION_LOOP};
use podgate_e2e::{ControlPlane, History, Podgate, Result, Scene, Stage, podgate_binary};

/// Plays an example against a real Kubernetes control plane on this machine.
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Arguments {
    /// A folder under examples/
    #[arg(default_value = PREEMPTION_LOOP.name, value_parser = PossibleValuesParser::new(ALL.map(|e| e.name)))]
    example: String,
    /// Leave the cluster up until Ctrl-C, and print how to reach it
    #[arg(long)]
    keep: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    demo(Arguments::parse()).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

async fn demo(arguments: Arguments) -> Result<ExitCode> {
    let example = Example::named(&arguments.example)?;
    println!("Building podgate");
    podgate_binary()?;
    println!("Starting etcd, the API server, the controller manager and the scheduler");
    let control_plane = Arc::new(ControlPlane::start().await?);
    control_plane.install_crds().await?;
    let podgate = Podgate::install(control_plane.clone(), &example.setup()).await?;

    println!(
        "Playing examples/{}, as a pod watch sees it\n",
        example.name
    );
    let scene = Scene::open(control_plane.cluster()).await?;
    let code = match play_aloud(&example, &scene).await {
        Ok(pods) => {
            summarize(&example, &pods);
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!(
                "\n{}\n\nThe result is wrong: {error:#}",
                podgate.log_tails()
            );
            ExitCode::FAILURE
        }
    };
    if arguments.keep {
        let kubectl = control_plane.kubectl().await.unwrap_or("kubectl".into());
        println!("\nThe cluster stays up until Ctrl-C. In another terminal:\n");
        println!(
            "  export KUBECONFIG={}",
            control_plane.kubeconfig().display()
        );
        println!(
            "  {} get clusterqueues,preemptions,pods -A",
            kubectl.display()
        );
        tokio::signal::ctrl_c().await?;
    }
    Ok(code)
}

async fn play_aloud(example: &Example, scene: &Scene) -> Result<History> {
    let mut play = std::pin::pin!(example.play(scene));
    let mut printed = 0;
    loop {
        let outcome = tokio::time::timeout(Duration::from_millis(100), &mut play).await;
        for line in scene.timeline().into_iter().skip(printed) {
            println!("{line}");
            printed += 1;
        }
        if let Ok(outcome) = outcome {
            return outcome;
        }
    }
}

fn summarize(example: &Example, pods: &History) {
    let apps = |stage| {
        let mut apps: Vec<_> = pods
            .all()
            .filter(|p| p.stage == stage)
            .map(|p| &*p.app)
            .collect();
        apps.sort_unstable();
        apps.join(" ")
    };
    println!("\nRunning:    {}", apps(Stage::Running));
    println!("Waiting:    {}", apps(Stage::Gated));
    println!("Evictions:  {}, then quiet", pods.evictions().len());
    println!("Peak use:   {}m of {}m", pods.peak(), example.quota);
}
