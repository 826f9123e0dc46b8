//! Flags and habits that subcommands have in common.

mod cluster;
mod config_file;
pub mod editor;
mod logging;
pub mod output;
mod settings;

pub use cluster::Cluster;
pub use logging::Logging;
pub use settings::SettingsFlags;

/// Runs a client command.
pub fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build()?.block_on(command)
}
