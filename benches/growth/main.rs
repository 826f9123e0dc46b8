//! How the cost of `podgate simulate`, and of the engine within it, grows with ten times the input.
//! `docs/performance.md` explains the figures. Arguments choose shapes by name.

mod shapes;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const RUNS: usize = 3;

/// The medians for the whole command and for its engine. It has one thread and waits for nothing,
/// so these are CPU times.
fn time(folder: &Path) -> [Duration; 2] {
    let run = |_| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_podgate"));
        command
            .args(["simulate", "--engine-time", "--frameworks=batch/job"])
            .arg(folder);
        let start = Instant::now();
        let output = command.stdout(Stdio::null()).output();
        let (whole, output) = (start.elapsed(), output.expect("podgate starts"));
        let text = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{text}");
        let seconds = text.trim().parse().expect("it prints nothing else there");
        [whole, Duration::from_secs_f64(seconds)]
    };
    let mut runs = Vec::from_iter((0..RUNS).map(run));
    [0, 1].map(|part| {
        runs.sort_unstable_by_key(|run| run[part]);
        runs[RUNS / 2][part]
    })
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
        for (index, part) in ["simulate", "engine"].into_iter().enumerate() {
            let (small, large) = (times[0][index], times[1][index]);
            println!(
                "{name}/{part}: {size} in {small:.1?}, {} in {large:.1?}: {:.1} times",
                10 * size,
                large.div_duration_f64(small)
            );
        }
    }
    Ok(())
}
