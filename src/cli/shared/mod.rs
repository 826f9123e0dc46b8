//! Flags and habits that subcommands have in common.

mod cluster;
mod config_file;
mod logging;
pub mod output;
mod settings;

pub use cluster::Cluster;
pub use logging::Logging;
pub use settings::SettingsFlags;
