//! How far each group of pods has come, by the harness's own watch. It knows no controller.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use podgate_e2e::{Changes, Context, PATIENCE, PodState, Result, Scene, Stage};
use tokio::time::timeout;

/// Longer than podgate lets a pod wait before it writes the reason.
const QUIET: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Milestone {
    Created,
    /// Behind no gate, whoever's it was.
    Released,
    Running,
    Evicted,
    Gone,
}

/// A pod's group is its app up to the first `-`.
pub struct Progress {
    changes: Changes,
    namespace_prefix: String,
    passed: HashSet<(String, Milestone)>,
    arrivals: HashMap<(String, Milestone), Vec<Arc<PodState>>>,
    last_change: Instant,
}

impl Progress {
    pub fn of(scene: &Scene) -> Self {
        Self {
            changes: scene.changes(),
            namespace_prefix: scene.namespace().into(),
            passed: HashSet::new(),
            arrivals: HashMap::new(),
            last_change: Instant::now(),
        }
    }

    /// The group's pods that have come that far, each as it was then, in that order.
    pub fn arrived(&self, group: &str, milestone: Milestone) -> &[Arc<PodState>] {
        let arrivals = self.arrivals.get(&(group.into(), milestone));
        arrivals.map_or(&[], Vec::as_slice)
    }

    /// Waits until `count` pods of the group have come that far, and returns when the last did.
    pub async fn nth(&mut self, group: &str, milestone: Milestone, count: u32) -> Result<Instant> {
        self.last_change = Instant::now();
        loop {
            let arrived = self.arrived(group, milestone);
            if let Some(pod) = arrived.get(count as usize - 1) {
                return Ok(pod.seen);
            }
            let arrived = arrived.len();
            self.read_within(PATIENCE).await.with_context(|| {
                format!(
                    "{arrived} of {count} pods of {group} are {milestone:?}, \
                     and none has changed for {PATIENCE:?}"
                )
            })??;
        }
    }

    /// Waits until the pods have stopped changing.
    pub async fn quiet(&mut self) -> Result<()> {
        self.last_change = Instant::now();
        while let Some(read) = self.read_within(QUIET).await {
            read?;
        }
        Ok(())
    }

    /// `None` once none of the scene's pods has changed for that long.
    async fn read_within(&mut self, silence: Duration) -> Option<Result<()>> {
        let left = silence.checked_sub(self.last_change.elapsed())?;
        let batch = timeout(left, self.changes.next_batch()).await.ok()?;
        Some(batch.map(|batch| batch.iter().for_each(|pod| self.note(pod))))
    }

    fn note(&mut self, pod: &Arc<PodState>) {
        if !pod.namespace.starts_with(&self.namespace_prefix) {
            return;
        }
        self.last_change = self.last_change.max(pod.seen);
        let spec = pod.object.spec.as_ref();
        let gates = spec.and_then(|spec| spec.scheduling_gates.as_ref());
        let group = pod.app.split('-').next().unwrap_or_default();
        for (milestone, reached) in [
            (Milestone::Created, true),
            (Milestone::Released, gates.is_none_or(Vec::is_empty)),
            (Milestone::Running, pod.stage == Stage::Running),
            (
                Milestone::Evicted,
                pod.evicted || pod.stage == Stage::Stopping,
            ),
            (Milestone::Gone, pod.stage == Stage::Gone),
        ] {
            if reached && self.passed.insert((pod.uid.clone(), milestone)) {
                let arrivals = self.arrivals.entry((group.into(), milestone));
                arrivals.or_default().push(pod.clone());
            }
        }
    }
}
