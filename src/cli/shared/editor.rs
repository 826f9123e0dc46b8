//! Edits many objects, for commands that mend a cluster. One that fails does not stop the rest.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::ensure;
use foldhash::HashSet;
use futures::StreamExt;
use serde_json::Value;

use super::output::printable;
use crate::cluster::api_server::{ApiServer, Failure, Verb};
use crate::cluster::read::for_each_item;
use crate::cluster::retry::Backoff;
use crate::cluster::verdict;
use crate::engine::effects::Outcome;

const CONCURRENT_EDITS: usize = 16;
const MAX_ROUNDS: usize = 6;

pub struct Edit {
    /// Such as `pod team/web-0`.
    pub subject: String,
    /// What is said of the subject afterwards, such as `released`.
    pub result: String,
    pub path: String,
    /// A merge patch that names the `resourceVersion` or the UID that it was planned for.
    pub patch: Value,
}

pub struct Editor {
    pub api: ApiServer,
    pub dry_run: bool,
    edited: usize,
    /// By subject.
    failures: BTreeMap<String, String>,
}

impl Editor {
    pub fn new(api: ApiServer, dry_run: bool) -> Self {
        Self {
            api,
            dry_run,
            edited: 0,
            failures: BTreeMap::new(),
        }
    }

    /// Lists and edits until `plan`, given the JSON of each item, asks for nothing more.
    pub async fn edit_all(
        &mut self,
        list: &str,
        mut plan: impl FnMut(&str) -> Option<Edit>,
    ) -> Result<(), Failure> {
        let mut settled = HashSet::default();
        let mut backoff = Backoff::default();
        let mut unanswered = BTreeMap::new();
        for round in 0.. {
            let mut edits = Vec::new();
            for_each_item(&self.api, list, |json| edits.extend(plan(json))).await?;
            edits.retain(|edit| !settled.contains(&edit.path));
            if edits.is_empty() || self.dry_run {
                edits.iter().for_each(|edit| self.announce(edit));
                break;
            }
            if round == MAX_ROUNDS {
                for edit in edits {
                    let why = unanswered.remove(&edit.path);
                    let why =
                        why.unwrap_or_else(|| "it is new or keeps changing; try again".into());
                    self.leave(edit.subject, why);
                }
                break;
            }

            let api = self.api.clone();
            let send = async |edit: Edit| {
                let written = api.write(Verb::Merge, &edit.path, &edit.patch).await;
                (edit, verdict::conditional(written.map(drop)))
            };
            let mut results = futures::stream::iter(edits)
                .map(send)
                .buffered(CONCURRENT_EDITS);
            while let Some((edit, outcome)) = results.next().await {
                match outcome {
                    Ok(Outcome::Done) => self.announce(&edit),
                    Ok(Outcome::Refused(why)) => {
                        settled.insert(edit.path);
                        self.leave(edit.subject, why);
                    }
                    Ok(_) => {}
                    Err(failure) => _ = unanswered.insert(edit.path, failure.to_string()),
                }
            }
            if !unanswered.is_empty() {
                backoff.pause().await;
            }
        }
        Ok(())
    }

    /// Records something that the command cannot do, so that it fails in the end.
    pub fn leave(&mut self, subject: String, why: String) {
        self.failures.insert(subject, why);
    }

    pub fn has_left_any(&self) -> bool {
        !self.failures.is_empty()
    }

    /// What has been left so far, each with its cause and on a new line.
    pub fn left(&self) -> String {
        let lines = (self.failures.iter()).map(|(subject, why)| format!("\n  {subject}: {why}"));
        lines.collect()
    }

    pub fn finish(self, if_idle: &str) -> anyhow::Result<()> {
        let lines = self.left();
        ensure!(lines.is_empty(), "these were left as they are:{lines}");
        if self.edited == 0 {
            say(if_idle);
        }
        Ok(())
    }

    fn announce(&mut self, edit: &Edit) {
        self.edited += 1;
        let suffix = if self.dry_run { " (dry run)" } else { "" };
        say(&format!("{} {}{suffix}", edit.subject, edit.result));
    }
}

/// A closed pipe must not stop the work halfway.
pub fn say(line: &str) {
    drop(writeln!(std::io::stdout(), "{}", printable(line)));
}
