//! Flags and habits that subcommands have in common.

mod cluster;
mod config_file;
pub mod editor;
mod format;
mod logging;
mod object_id;
pub mod output;
pub mod page;
mod settings;

pub use cluster::Cluster;
pub use config_file::decode;
pub use format::{Answer, Format};
pub use logging::Logging;
pub use object_id::ObjectId;
pub use settings::SettingsFlags;

/// Runs a client command.
pub fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build()?.block_on(command)
}
