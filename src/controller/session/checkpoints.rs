//! Stores the checkpoints of past usage, and says when history has been lost.

use std::collections::{BTreeMap, BTreeSet};

use tracing::{info, warn};

use super::Session;
use super::dispatch::Finished;
use crate::api::{Name, Time, kueue};
use crate::cluster::facts::{Kind, Note, Object};
use crate::cluster::read::Listing;
use crate::controller::write::Event;
use crate::engine::effects::Outcome;

#[derive(Default)]
pub struct Checkpoints {
    /// `None` until they have been listed.
    are_available: Option<bool>,
    /// The engine began with those that were stored. Without that it must overwrite none.
    were_read: bool,
    /// By ClusterQueue, why one could not be read.
    damaged: BTreeMap<Name, Name>,
    /// A later release wrote these, and they stay as they are.
    foreign: BTreeSet<Name>,
}

impl Checkpoints {
    /// Fails if the engine must begin anew.
    pub fn note_listing(&mut self, listing: &Listing) -> Result<(), String> {
        let (is_available, earlier) = (!listing.is_unavailable, self.are_available);
        if is_available && earlier.is_some() && !self.were_read && !listing.objects.is_empty() {
            self.are_available = Some(false);
            return Err("the checkpoints of past usage can now be read".into());
        }
        match (earlier, is_available) {
            (None | Some(true), false) => warn!(
                "past usage is kept in memory only, and lost at a restart: queueusages.podgate.dev cannot be read. Run `podgate crds --apply`, and apply this release's ClusterRole podgate"
            ),
            (Some(false), true) => info!("past usage can now be stored"),
            _ => {}
        }
        self.are_available = Some(is_available);
        self.were_read |= is_available;
        Ok(())
    }

    pub fn are_stored(&self) -> bool {
        self.are_available == Some(true)
    }

    pub fn put(&mut self, queue: &Name, object: &Object) {
        self.remove(queue);
        match &object.note {
            Some(Note::Unreadable(cause)) => _ = self.damaged.insert(queue.clone(), cause.clone()),
            Some(Note::LaterFormat(version)) => {
                let cause =
                    format!("its version is {version}, and only a later release knows that");
                self.damaged.insert(queue.clone(), cause.into());
                self.foreign.insert(queue.clone());
            }
            _ => {}
        }
    }

    pub fn remove(&mut self, queue: &Name) {
        self.damaged.remove(queue);
        self.foreign.remove(queue);
    }
}

impl Session {
    /// Starts the write of a checkpoint that is due `by` then, if there is one.
    pub(super) fn start_checkpoint(&mut self, now: Time, by: Time) -> bool {
        while self.checkpoints.are_stored()
            && let Some((queue, checkpoint)) = self.engine.poll_checkpoint(now, by)
        {
            if !self.checkpoints.foreign.contains(&queue) {
                let writer = self.writer.clone();
                self.chores.spawn(async move {
                    let outcome = writer.save_checkpoint(&queue, checkpoint).await;
                    Finished::Checkpoint(queue, outcome)
                });
                return true;
            }
        }
        false
    }

    pub(super) fn finish_checkpoint(&mut self, now: Time, queue: &Name, outcome: Outcome) {
        if let Outcome::Refused(why) = &outcome {
            let note = format!(
                "Its past usage cannot be stored, and would be lost at a restart; podgate keeps trying: {why}"
            );
            self.tell_queue(queue, "UsageNotStored", note);
        }
        if matches!(outcome, Outcome::Refused(_) | Outcome::Unknown(_)) {
            self.engine.note_failed_checkpoint(now, queue);
        }
    }

    /// Call it before the first status is written. A later loss is mended from memory.
    pub(super) fn report_lost_history(&mut self) {
        let missing = self
            .statuses
            .without_their_checkpoint()
            .filter(|_| self.checkpoints.are_stored());
        let mut lost = BTreeMap::from_iter(
            missing.map(|queue| (queue.clone(), "has been deleted".to_owned())),
        );
        let damaged = self.checkpoints.damaged.iter();
        lost.extend(
            damaged.map(|(queue, cause)| (queue.clone(), format!("cannot be read ({cause})"))),
        );
        for (queue, fate) in lost {
            let next = match self.checkpoints.foreign.contains(&queue) {
                true => {
                    "Nothing is stored for this queue until you upgrade podgate again, or delete that object"
                }
                false => {
                    "To have it back, stop podgate and restore that object from a backup, with each rate in it set to 0"
                }
            };
            let note = format!(
                "QueueUsage {queue} {fate}, so reports, fair sharing and allowances lack the pods that have ended. {next}."
            );
            warn!(cluster_queue = &*queue, note, "history has been lost");
            self.context.metrics.histories_lost.inc();
            self.tell_queue(&queue, "UsageHistoryLost", note);
        }
    }

    fn tell_queue(&mut self, queue: &Name, reason: &'static str, note: String) {
        if let Some(queue) = self.statuses.cluster_queue(queue) {
            let regarding = Kind::Queue(kueue::Kind::ClusterQueue).reference(queue);
            self.events
                .push(Event::finding(&queue.namespace, regarding, reason, note));
        }
    }
}
