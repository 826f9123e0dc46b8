//! What has happened to a scene's pods, and what follows from it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use super::{PodState, Stage};

#[derive(Clone, Default)]
pub struct History {
    states: Vec<Arc<PodState>>,
    /// Each pod's place in `latest`.
    places: HashMap<String, usize>,
    latest: Vec<Arc<PodState>>,
}

impl History {
    pub(crate) fn push(&mut self, state: Arc<PodState>) {
        match self.places.get(&state.uid) {
            Some(&place) => self.latest[place] = state.clone(),
            None => {
                self.places.insert(state.uid.clone(), self.latest.len());
                self.latest.push(state.clone());
            }
        }
        self.states.push(state);
    }

    /// Every state of every pod, in the order in which the API server stored them.
    pub fn states(&self) -> impl DoubleEndedIterator<Item = &PodState> + ExactSizeIterator {
        self.states.iter().map(Arc::as_ref)
    }

    /// The last state of each pod that ever existed, oldest pod first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &PodState> {
        self.latest.iter().map(Arc::as_ref)
    }

    /// The part that concerns one app.
    pub fn of(&self, app: &str) -> Self {
        self.only(|pod| pod.app == app)
    }

    pub fn only(&self, keep: impl Fn(&PodState) -> bool) -> Self {
        let mut part = Self::default();
        for state in self.states.iter().filter(|state| keep(state)) {
            part.push(state.clone());
        }
        part
    }

    /// The app's pods that are now at `stage`, oldest first.
    pub fn at(&self, app: &str, stage: Stage) -> Vec<PodState> {
        let pods = self
            .all()
            .filter(|pod| pod.app == app && pod.stage == stage);
        pods.cloned().collect()
    }

    pub fn count(&self, app: &str, stage: Stage) -> usize {
        self.all()
            .filter(|pod| pod.app == app && pod.stage == stage)
            .count()
    }

    /// Each pod as it was when it first passed `test`, in that order.
    pub fn firsts(&self, test: impl Fn(&PodState) -> bool) -> Vec<&PodState> {
        let mut seen = HashSet::new();
        self.states()
            .filter(|pod| test(pod) && seen.insert(&pod.uid))
            .collect()
    }

    pub fn evictions(&self) -> Vec<&PodState> {
        self.firsts(|pod| pod.evicted)
    }

    pub fn releases(&self) -> Vec<&PodState> {
        self.firsts(PodState::uses_resources)
    }

    /// The millicores in use now.
    pub fn in_use(&self) -> u64 {
        let users = self.all().filter(|pod| pod.uses_resources());
        users.map(|pod| pod.millicores).fold(0, u64::saturating_add)
    }

    /// The most millicores that were ever in use at once.
    pub fn peak(&self) -> u64 {
        let mut shares = HashMap::new();
        let (mut total, mut peak) = (0, 0);
        for pod in self.states() {
            let share = if pod.uses_resources() {
                u128::from(pod.millicores)
            } else {
                0
            };
            total = total + share - shares.insert(&pod.uid, share).unwrap_or(0);
            peak = peak.max(total);
        }
        peak.try_into().unwrap_or(u64::MAX)
    }

    /// One line for each change that a person would care about.
    pub fn timeline(&self) -> Vec<(Instant, String)> {
        let mut previous = HashMap::new();
        let mut lines = Vec::new();
        for pod in self.states() {
            for change in changes(previous.insert(&pod.uid, pod), pod) {
                let line = format!("{:24} {:>5}m  {change}", pod.name, pod.millicores);
                lines.push((pod.seen, line));
            }
        }
        lines
    }
}

fn changes(before: Option<&PodState>, now: &PodState) -> Vec<String> {
    let mut changes = Vec::new();
    if now.evicted && !before.is_some_and(|before| before.evicted) {
        changes.push("EVICTED".to_owned());
    }
    let from = before.map(|before| before.stage);
    let step = match (from, now.stage) {
        (Some(from), to) if from == to => None,
        (None, Stage::Gated) => Some("created, gated"),
        (None, Stage::Released) => Some("created with no gate"),
        (_, Stage::Gated) => Some("gated"),
        (_, Stage::Released) => Some("released"),
        (_, Stage::Running) => Some("running"),
        (_, Stage::Stopping) => Some("stopping"),
        (Some(Stage::Stopping), _) => Some("stopped"),
        (_, Stage::Succeeded) => Some("succeeded"),
        (_, Stage::Failed) => Some("failed"),
        (Some(Stage::Succeeded | Stage::Failed), Stage::Gone) => None,
        (_, Stage::Gone) => Some("deleted"),
    };
    changes.extend(step.map(str::to_owned));
    let news = now
        .waiting()
        .filter(|&text| before.and_then(PodState::waiting) != Some(text));
    changes.extend(news.map(|text| format!("waits. {text}")));
    changes
}
