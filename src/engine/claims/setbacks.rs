//! Counts the workloads that are displaced soon after they evicted others, whose victims thus went
//! in vain. A change in demand causes that once; a count that keeps rising shows a loop.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use crate::api::preemption::{Action, PreemptionSpec};
use crate::api::{Name, Time};

const SOON: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub(super) struct Setbacks {
    /// By UID, the first claimant of each recent preemption that evicts, and when that was.
    recent: HashMap<Name, Time>,
    oldest_first: VecDeque<(Time, Name)>,
    count: u64,
}

impl Setbacks {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn note_claim(&mut self, spec: &PreemptionSpec) {
        let evicts = (spec.victims.iter()).any(|victim| victim.action != Action::TakeOver);
        if let Some(claimant) = spec.claimants.first().filter(|_| evicts) {
            let (uid, at) = (&claimant.pod.uid, spec.decided_at);
            self.recent.insert(uid.clone(), at);
            self.oldest_first.push_back((at, uid.clone()));
        }
    }

    /// For a new record.
    pub fn note_victims(&mut self, spec: &PreemptionSpec) {
        let is_old = |(at, _): &mut (Time, Name)| *at + SOON < spec.decided_at;
        while let Some((at, uid)) = self.oldest_first.pop_front_if(is_old) {
            if self.recent.get(&uid) == Some(&at) {
                self.recent.remove(&uid);
            }
        }
        for victim in spec.victims.iter().filter(|_| !spec.claimants.is_empty()) {
            self.count += u64::from(self.recent.remove(&victim.pod.uid).is_some());
        }
    }
}
