//! Flags and habits that subcommands have in common.

mod cluster;
mod config_file;
pub mod editor;
mod format;
pub mod job_kinds;
mod kubeconfig;
mod logging;
mod object_id;
pub mod output;
pub mod page;
mod settings;
mod text_file;
pub mod words;

pub use cluster::Cluster;
pub use format::{Answer, Format};
pub use logging::Logging;
pub use object_id::ObjectId;
pub use settings::SettingsFlags;
pub use text_file::read_text;

/// Runs a client command.
pub fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build()?.block_on(command)
}
