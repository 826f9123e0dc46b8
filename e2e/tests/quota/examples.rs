//! Every file under `examples/`, applied unchanged. The preemption loop is in `preemption`.

use podgate_e2e::examples::{self, ALL, Example};
use podgate_e2e::{Result, files_in, shared_with};

macro_rules! play {
    ($($test:ident),*) => {
        const PLAYED: &[&str] = &["preemption_loop", $(stringify!($test)),*];
        $(#[test]
        fn $test() -> Result<()> {
            let example = Example::named(&stringify!($test).replace('_', "-"))?;
            shared_with(example.setup(), async |t| example.play(t).await.map(drop))
        })*
    };
}

play!(
    basic,
    borrowing,
    priority,
    flavors,
    gpu_pools,
    fair_sharing,
    services,
    jobs,
    actions_runner_controller,
    awx
);

#[test]
fn no_file_goes_unplayed() -> Result<()> {
    assert_eq!(ALL.map(|example| example.name.replace('-', "_")), PLAYED);
    let mut known: Vec<_> = ALL.iter().flat_map(Example::paths).collect();
    known.sort();
    let mut found = Vec::new();
    for entry in files_in(&examples::folder())? {
        if !entry.ends_with("README.md") {
            found.extend(files_in(&entry)?);
        }
    }
    assert_eq!(found, known, "list every file in e2e/src/examples.rs");
    Ok(())
}
