//! The server's log.

use std::io;

use anstream::{AutoStream, ColorChoice};
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct Logging {
    /// How to write the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// A level, or a filter such as info,podgate=debug
    #[arg(long, value_name = "FILTER", env = "RUST_LOG", default_value = "info", value_parser = check)]
    log_level: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    /// Also makes a panic on any thread end the process: half of podgate is worse than none.
    pub fn start(&self) {
        let level = Some(self.log_level.as_str()).filter(|level| !level.is_empty());
        // kube logs each failed request, and podgate does so too, with what it was for.
        let filter = format!("kube_client=off,{}", level.unwrap_or("info"));
        let log = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_target(false)
            .log_internal_errors(false)
            .with_writer(io::stderr);
        match self.log_format {
            Format::Text => log
                .with_ansi(AutoStream::choice(&io::stderr()) != ColorChoice::Never)
                .init(),
            Format::Json => log.json().flatten_event(true).init(),
        }
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(
                panic = panic.to_string(),
                "this is a bug in podgate; exiting"
            );
            std::process::abort();
        }));
    }
}

/// A bare word is a valid filter for a module of that name, so `verbose` would silence the log.
fn check(filter: &str) -> Result<String, String> {
    EnvFilter::try_new(filter).map_err(|error| error.to_string())?;
    let is_level = |word: &str| word.parse::<tracing::level_filters::LevelFilter>().is_ok();
    if filter
        .split(',')
        .all(|part| part.contains('=') || is_level(part))
    {
        return Ok(filter.into());
    }
    Err("write error, warn, info, debug or trace, or a filter such as info,podgate=debug".into())
}
