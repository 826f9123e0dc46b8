//! How the cost of `podgate simulate`, and so of the engine, grows with ten times the input.
//! `docs/performance.md` explains the figures. Arguments choose shapes by name.

mod shapes;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const RUNS: usize = 3;

/// The median. The command has one thread and waits for nothing, so this is its CPU time.
fn time(folder: &Path) -> Duration {
    let run = |_| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_podgate"));
        let start = Instant::now();
        let status = command
            .arg("simulate")
            .arg(folder)
            .stdout(Stdio::null())
            .status();
        assert!(status.expect("podgate starts").success());
        start.elapsed()
    };
    let mut times = Vec::from_iter((0..RUNS).map(run));
    times.sort_unstable();
    times[RUNS / 2]
}

fn main() -> std::io::Result<()> {
    // `cargo test --all-targets` runs this too, without the flag and without optimisation.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let wanted = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|argument| !argument.starts_with('-')),
    );
    for (name, size, steps) in shapes::ALL {
        if !wanted.is_empty() && !wanted.iter().any(|wanted| wanted == name) {
            continue;
        }
        let mut times = Vec::new();
        for size in [size, 10 * size] {
            // Kept, so that a profiler can be pointed at them.
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{size}"));
            std::fs::create_dir_all(&folder)?;
            for (number, objects) in steps(size).into_iter().enumerate() {
                let documents = Vec::from_iter(objects.iter().map(ToString::to_string));
                std::fs::write(
                    folder.join(format!("{number}.yaml")),
                    documents.join("\n---\n"),
                )?;
            }
            times.push(time(&folder));
        }
        let (small, large) = (times[0], times[1]);
        println!(
            "{name}: {size} in {small:.1?}, {} in {large:.1?}: {:.1} times",
            10 * size,
            large.div_duration_f64(small)
        );
    }
    Ok(())
}
