//! Stands between the model cluster and the engine, as the controller does in a real one.

use std::mem::{Discriminant, discriminant};
use std::time::{Duration, Instant};

use fastrand::Rng;
use foldhash::HashMap;

use super::agenda::Agenda;
use super::cluster::Cluster;
#[cfg(test)]
use super::witness::{BlindSpot, Blindness};
#[cfg(test)]
use crate::api::usage::INTERVAL;
use crate::api::{Name, Time};
use crate::engine::Engine;
use crate::engine::effects::{Effect, Outcome, Request, RequestId, Warning};
use crate::engine::facts::Fact;
use crate::engine::items::ItemKind;
use crate::engine::report::Report;
use crate::engine::settings::Settings;

const LATENCY: Duration = Duration::from_millis(5);

/// None by default. Rates are per thousand requests.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// The most by which a watch lags. Each kind has its own watch, so they race.
    pub watch_lag: Duration,
    /// The most that a request, and then its answer, is delayed.
    pub write_lag: Duration,
    /// The request never arrives.
    pub dropped: u32,
    /// The request lands, perhaps only after the caller has given up on it.
    pub unanswered: u32,
    /// podgate dies as it sends the request, which still lands.
    pub crashes: u32,
    /// The API server refuses to store a `Preemption`.
    pub refused_records: u32,
    /// Another admission policy denies every change to these workloads and their pods.
    pub denied: Vec<Name>,
    /// Another webhook never answers for the pods of this namespace.
    pub hung: Option<Name>,
    /// A policy denies the suspension of any Job.
    pub denied_suspensions: bool,
}

pub struct Driver {
    pub(super) settings: Settings,
    engine: Option<Engine>,
    agenda: Agenda<Task>,
    /// When each watch delivers its latest event; a watch keeps its order.
    watches: HashMap<(Discriminant<Fact>, Option<ItemKind>), Time>,
    pod_watch_is_cut: bool,
    pub(super) faults: Faults,
    pub(super) rng: Rng,
    pub(super) crashes: u32,
    crashed_at: Option<Time>,
    #[cfg(test)]
    pub(super) witness: super::witness::Witness,
    pub(super) warnings: Vec<Warning>,
    pub(super) stopwatch: Stopwatch,
}

/// Adds up real time, for benchmarks. Nothing in a simulation depends on it.
#[derive(Default)]
pub(super) struct Stopwatch(pub Duration);

impl Stopwatch {
    fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (began, result) = (Instant::now(), work());
        self.0 += began.elapsed();
        result
    }
}

enum Task {
    Start,
    Deliver(Fact),
    #[cfg_attr(not(test), expect(dead_code, reason = "only tests cut the watch"))]
    Relist,
    /// With the request that waits for the answer, if any still does.
    Execute(Option<RequestId>, Effect),
    Answer(RequestId, Outcome),
}

fn is_about_pods(fact: &Fact) -> bool {
    matches!(fact, Fact::Pod(_) | Fact::PodGone(_) | Fact::PodList { .. })
}

impl Driver {
    pub fn new(settings: Settings, start: Time) -> Self {
        let mut agenda = Agenda::default();
        agenda.add(start, Task::Start);
        Self {
            settings,
            engine: None,
            agenda,
            watches: HashMap::default(),
            pod_watch_is_cut: false,
            faults: Faults::default(),
            rng: Rng::with_seed(0),
            crashes: 0,
            crashed_at: None,
            #[cfg(test)]
            witness: Default::default(),
            warnings: Vec::new(),
            stopwatch: Stopwatch::default(),
        }
    }

    pub fn report(&self) -> Report {
        self.engine.as_ref().map(Engine::report).unwrap_or_default()
    }

    #[cfg(test)]
    pub(super) fn engine(&mut self) -> Option<&mut Engine> {
        self.engine.as_mut()
    }

    pub fn next_due(&self) -> Option<Time> {
        let due = self
            .agenda
            .next_due()
            .into_iter()
            .chain(self.engine.as_ref().and_then(Engine::wake_at));
        #[cfg(test)]
        let due = due.chain(self.engine.as_ref().and_then(Engine::next_checkpoint));
        due.min()
    }

    fn lag(&mut self, most: Duration) -> Duration {
        // Mostly short, so that both tight races and long ones occur.
        let most = most.as_millis() as u64 >> self.rng.u32(0..6);
        LATENCY + Duration::from_millis(self.rng.u64(0..=most))
    }

    /// Puts the cluster's latest changes on their watches.
    pub fn watch(&mut self, cluster: &mut Cluster) {
        for fact in cluster.published.drain(..) {
            if self.engine.is_some() && !(self.pod_watch_is_cut && is_about_pods(&fact)) {
                self.deliver(cluster.now, fact);
            }
        }
    }

    fn deliver(&mut self, now: Time, fact: Fact) {
        let watch = match &fact {
            Fact::UnlabelledPods { namespace, .. } => {
                discriminant(&Fact::Namespace(namespace.clone(), None))
            }
            _ if is_about_pods(&fact) => discriminant(&Fact::PodGone(Name::default())),
            _ => discriminant(&fact),
        };
        let item = match &fact {
            Fact::Item(key, _) => Some(key.kind),
            _ => None,
        };
        let due = now + self.lag(self.faults.watch_lag);
        let latest = self.watches.entry((watch, item)).or_default();
        *latest = due.max(*latest);
        self.agenda.add(*latest, Task::Deliver(fact));
    }

    pub fn step(&mut self, cluster: &mut Cluster) {
        let now = cluster.now;
        while let Some(task) = self.agenda.pop_due(now) {
            match (task, &mut self.engine) {
                (Task::Start, _) => {
                    let mut engine = Engine::new(self.settings.clone());
                    self.crashed_at
                        .inspect(|since| engine.note_outage(now, *since));
                    engine.note_handover(self.crashed_at.unwrap_or(now));
                    #[cfg(test)]
                    self.witness.note_start(now);
                    for fact in cluster.list_everything() {
                        #[cfg(test)]
                        self.witness.note_fact(&fact);
                        engine.handle(now, fact);
                    }
                    (self.engine, self.pod_watch_is_cut) = (Some(engine), false);
                }
                (Task::Deliver(fact), Some(engine)) => {
                    #[cfg(test)]
                    self.witness.note_fact(&fact);
                    self.stopwatch.time(|| engine.handle(now, fact));
                }
                (Task::Relist, Some(_)) => {
                    self.pod_watch_is_cut = false;
                    self.deliver(now, cluster.pod_list());
                }
                (Task::Answer(id, outcome), Some(engine)) => {
                    self.stopwatch.time(|| engine.answer(now, id, outcome))
                }
                (Task::Execute(id, effect), _) => {
                    let is_record = matches!(effect, Effect::SaveRecord(_));
                    let is_unlucky = is_record
                        && self.faults.refused_records > 0
                        && self.rng.u32(0..1000) < self.faults.refused_records;
                    let outcome = if is_unlucky || self.is_denied(cluster, &effect) {
                        Outcome::Refused("denied by another policy".into())
                    } else {
                        cluster.execute(effect.clone())
                    };
                    #[cfg(test)]
                    if matches!(outcome, Outcome::Refused(_)) {
                        self.witness.note_refusal(cluster, &effect);
                    }
                    if let Some(id) = id {
                        let due = now + self.lag(self.faults.write_lag);
                        self.agenda.add(due, Task::Answer(id, outcome));
                    }
                    // One write a step, so that a checker sees the cluster after each.
                    break;
                }
                (_, None) => {}
            }
        }
        if let Some(engine) = &mut self.engine {
            #[cfg(test)]
            self.witness.listen(engine);
            self.stopwatch.time(|| engine.decide(now));
            #[cfg(test)]
            self.witness.listen(engine);
            for warning in engine.take_warnings() {
                if !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
            }
        }
        while let Some(engine) = &mut self.engine
            && let Some(request) = self.stopwatch.time(|| {
                engine
                    .poll_request(now)
                    .or_else(|| engine.poll_explanation(now))
            })
        {
            self.send(now, request);
        }
        #[cfg(test)]
        self.store_checkpoints(cluster, now);
    }

    /// Those that are due `by` then. `podgate simulate` has no use for them.
    #[cfg(test)]
    fn store_checkpoints(&mut self, cluster: &mut Cluster, by: Time) {
        let now = cluster.now;
        while let Some(engine) = &mut self.engine
            && let Some((queue, checkpoint)) = engine.poll_checkpoint(now, by)
        {
            // Dice of its own, so that the requests meet the same luck with and without checkpoints.
            let is_lost =
                by == now && Rng::with_seed(now.0 as u64).u32(0..1000) < self.faults.dropped;
            self.witness.note_checkpoint(now, &queue, by > now, is_lost);
            match is_lost {
                true => engine.note_failed_checkpoint(now, &queue),
                false => cluster.configure(Fact::Usage(queue, checkpoint.map(Into::into))),
            }
        }
    }

    /// A replica is told to stop, and another takes over.
    #[cfg(test)]
    pub(super) fn hand_over(&mut self, cluster: &mut Cluster) {
        self.store_checkpoints(cluster, Time(i64::MAX));
        self.witness.has_stored_all = self.engine.is_some();
        self.crash(cluster.now);
    }

    fn is_denied(&self, cluster: &Cluster, effect: &Effect) -> bool {
        let (uid, version) = match effect {
            Effect::Release(release) if release.pod.job().is_some() => {
                let mut jobs = cluster.suspended_jobs();
                let is_untouched = jobs.any(|(job, _)| job.version == release.version);
                return is_untouched && self.faults.denied.contains(&release.pod.name);
            }
            Effect::Suspend(suspension) => {
                return self.faults.denied_suspensions
                    || self.faults.denied.contains(&suspension.job.name);
            }
            Effect::Release(release) => (&release.pod.uid, Some(release.version)),
            Effect::Evict(eviction) => (&eviction.pod.uid, None),
            Effect::Adopt { pod, .. } => (&pod.uid, None),
            _ => return false,
        };
        !self.faults.denied.is_empty()
            && cluster.pods().any(|(pod, workload)| {
                let untouched =
                    version.map_or(pod.deleted_at.is_none(), |version| version == pod.version);
                pod.uid == *uid && untouched && self.faults.denied.contains(&workload.name)
            })
    }

    fn send(&mut self, now: Time, Request { id, effect }: Request) {
        #[cfg(test)]
        self.witness.note_request(now, &effect);
        let lands = now + self.lag(self.faults.write_lag);
        let Faults {
            dropped,
            unanswered,
            crashes,
            ..
        } = self.faults;
        let luck = self.rng.u32(0..1000);
        let updated = match &effect {
            Effect::Release(release) => Some(&release.pod),
            Effect::Explain { pod, .. } => Some(pod),
            _ => None,
        };
        if updated.is_some_and(|pod| Some(&pod.namespace) == self.faults.hung.as_ref()) {
            let timed_out = Task::Answer(id, Outcome::Unknown("timed out".into()));
            self.agenda
                .add(now + self.settings.write_timeout, timed_out);
        } else if luck < dropped + unanswered {
            let gives_up = now + self.lag(self.faults.write_lag);
            self.agenda.add(
                gives_up,
                Task::Answer(id, Outcome::Unknown("timed out".into())),
            );
            if luck >= dropped {
                self.agenda.add(lands, Task::Execute(None, effect));
            }
        } else {
            self.agenda.add(lands, Task::Execute(Some(id), effect));
        }
        if self.rng.u32(0..1000) < crashes {
            self.crash(now);
        }
    }

    /// The next leader starts only when the writes of the last can no longer land.
    pub(super) fn crash(&mut self, now: Time) {
        if self.engine.take().is_none() {
            return;
        }
        (self.crashes, self.crashed_at) = (self.crashes + 1, Some(now));
        #[cfg(test)]
        self.witness.note_stop(now);
        self.watches.clear();
        self.agenda.retain(|task| matches!(task, Task::Execute(..)));
        let downtime = self.settings.write_timeout + self.lag(Duration::from_secs(20));
        self.agenda.add(now + downtime, Task::Start);
    }

    /// The controller discards its engine, and what was on its way is lost with the API server.
    #[cfg(test)]
    pub(super) fn note_restore(&mut self, backed_up_at: Time, now: Time) {
        self.witness.blind_spots.push(BlindSpot {
            from: backed_up_at - INTERVAL,
            until: now,
            cause: Blindness::Downtime,
        });
        self.crash(now);
        self.agenda.retain(|task| matches!(task, Task::Start));
    }

    /// Loses the pod events on their way, and a relist too if one is.
    #[cfg(test)]
    pub(super) fn cut_pod_watch(&mut self, now: Time, span: Duration) {
        self.pod_watch_is_cut = true;
        self.witness.blind_spots.push(BlindSpot {
            from: now,
            until: now + span,
            cause: Blindness::CutWatch,
        });
        self.agenda.retain(|task| {
            !matches!(task, Task::Relist)
                && !matches!(task, Task::Deliver(fact) if is_about_pods(fact))
        });
        self.agenda.add(now + span, Task::Relist);
    }
}
