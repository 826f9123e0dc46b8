//! The flags that shape decisions. A command that predicts the server must take the same ones.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};

use super::{config_file, output};
use crate::api::{duration, usage};
use crate::engine::settings::{FairStrategy, Settings};

#[derive(clap::Args)]
#[command(next_help_heading = "Decisions")]
pub struct SettingsFlags {
    /// The kinds of owner to read labels from: batch/job also queues Jobs whole. Kueue's names, Kind.version.group, or all
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    frameworks: Vec<String>,
    /// Admit and preempt by weighted shares of borrowed quota
    #[arg(long)]
    fair_sharing: bool,
    /// Have a pod without a queue wait, where it would run uncharged
    #[arg(long)]
    require_queue: bool,
    /// When a deleted pod's quota is free
    #[arg(long, value_name = "WHEN", default_value = "stop")]
    release_on: ReleaseOn,
    /// The longest grace period that a victim gets
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = duration::at_least(1))]
    max_grace_period: Duration,
    /// How long a PodDisruptionBudget may keep borrowed quota from its owner
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration::at_least(0))]
    budget_patience: Duration,
    /// Another controller's scheduling gate that does not keep a pod from taking quota
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    ignore_gate: Vec<String>,
    /// How long a surge pod may overdraw a queue whose rollout policy is Overdraft
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration::at_least(1))]
    max_overdraft: Duration,
    /// How long a released pod may find no node before its flavor is marked short
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration::at_least(1))]
    unschedulable_timeout: Duration,
    /// How long the pods of its namespace then try that flavor last; 0s marks none
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = duration::at_least(0))]
    short_flavor_duration: Duration,
    /// How long a finished Preemption stays as the audit trail
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration::at_least(0))]
    preemption_retention: Duration,
    /// For how many days past usage is kept. An allowance may need a whole month
    #[arg(long, value_name = "DAYS", default_value = "62", value_parser = clap::value_parser!(u16).range(31..=i64::from(usage::MAX_DAYS)))]
    usage_days: u16,
    /// A YAML file in the form of Kueue's Configuration
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum ReleaseOn {
    /// Once it has stopped
    Stop,
    /// At once, so a queue is over its limit while the pod and the next one both run
    Delete,
}

impl SettingsFlags {
    /// Names on standard error the keys of the file that have no effect.
    pub fn load(&self) -> anyhow::Result<Settings> {
        self.load_noting(|note| output::warn(&format!("--config: {note}")))
    }

    pub fn load_noting(&self, note: impl FnMut(String)) -> anyhow::Result<Settings> {
        let mut settings = Settings {
            require_queue: self.require_queue,
            fair_sharing: self.fair_sharing.then(|| FairStrategy::DEFAULT.into()),
            release_on_delete: self.release_on == ReleaseOn::Delete,
            max_grace: self.max_grace_period,
            budget_patience: self.budget_patience,
            ignored_gates: self.ignore_gate.iter().map(|g| g.trim().into()).collect(),
            max_overdraft: self.max_overdraft,
            unschedulable_timeout: self.unschedulable_timeout,
            short_flavor_duration: self.short_flavor_duration,
            usage_days: self.usage_days,
            record_retention: self.preemption_retention,
            ..Settings::default()
        };
        for name in self
            .frameworks
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
        {
            (settings.frameworks.add(name)).map_err(|error| anyhow!("--frameworks: {error}"))?;
        }
        if let Some(path) = &self.config {
            config_file::read(path)
                .and_then(|text| config_file::apply(&text, &mut settings))
                .with_context(|| format!("--config {}", path.display()))?
                .into_iter()
                .for_each(note);
        }
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    #[test]
    fn no_flags_give_the_engines_defaults() {
        let matches = SettingsFlags::augment_args(Command::new("test")).get_matches_from(["test"]);
        let flags = SettingsFlags::from_arg_matches(&matches).unwrap();
        assert_eq!(flags.load().unwrap(), Settings::default());
    }
}
