//! The decision loop: one engine, from a fresh read until it can no longer be trusted.

mod checkpoints;
mod clock;
mod dispatch;
mod intake;
mod versions;

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Sleep, sleep_until, timeout};
use tracing::{debug, debug_span, info};

use self::checkpoints::Checkpoints;
use self::clock::Clock;
use self::dispatch::{CHORE_SLOTS, Finished};
use self::versions::Versions;
use super::Context;
use super::observe::status::Statuses;
use super::observe::waiters::Waiters;
use super::observe::warnings::{self, Warnings};
use super::write::{Events, Writer};
use crate::api::Time;
use crate::cluster::facts::Kind;
use crate::cluster::read::{Feeds, Reader};
use crate::engine::Engine;
use crate::engine::effects::{Concern, Warning};
use crate::engine::facts::OwnerKind;
use crate::engine::report::Report;
use crate::engine::settings::{Kueue, Settings};

/// How often health, metrics, status and warnings are brought up to date.
const TICK: Duration = Duration::from_secs(1);
/// How often it is checked that Kueue is kept apart.
const LOOK_FOR_OVERLAPS: Duration = Duration::from_secs(10);
/// How long the last Events may delay a hand-over.
const FAREWELL: Duration = Duration::from_millis(300);

pub struct Session {
    context: Arc<Context>,
    writer: Arc<Writer>,
    feeds: Feeds,
    engine: Engine,
    clock: Clock,
    /// How many there have been. The log names each by its number.
    passes: u64,
    /// Nothing is decided until this is empty.
    unlisted: Vec<Kind>,
    /// Nor while one of these, each with its cause, cannot be read.
    failing: Vec<(Kind, String)>,
    versions: HashMap<Kind, Versions>,
    decisions: JoinSet<Finished>,
    chores: JoinSet<Finished>,
    is_reasons_turn: bool,
    /// When a decision last went unanswered. It may still land for a while.
    last_doubt: Option<Instant>,
    checkpoints: Checkpoints,
    statuses: Statuses,
    warnings: Warnings,
    waiters: Waiters,
    events: Events,
    /// `None` unless Kueue runs.
    overlaps_due: Option<Instant>,
    /// The last report, and the engine's revision at that time.
    reported: Option<(u64, Arc<Report>)>,
}

impl Session {
    pub fn new(
        context: Arc<Context>,
        reader: &Reader,
        writer: Arc<Writer>,
        kueue: Option<Kueue>,
    ) -> Self {
        // Only a job that has no pods yet needs the classes.
        let frameworks = &context.settings.frameworks;
        let suspends = frameworks.suspends_jobs() || frameworks.suspended_kinds().next().is_some();
        let kinds = Vec::from_iter(
            reader
                .kinds()
                .filter(|kind| *kind != Kind::PriorityClass || suspends),
        );
        let overlaps_due = kueue.is_some().then(Instant::now);
        let mut engine = Engine::new(Settings {
            kueue,
            ..context.settings.clone()
        });
        engine.note_handover(context.health.counted_until());
        Self {
            feeds: Feeds::start(
                reader,
                &kinds,
                &context.metrics.watch_restarts,
                context.resync,
            ),
            overlaps_due,
            engine,
            context,
            writer,
            clock: Clock::new(),
            passes: 0,
            unlisted: kinds,
            failing: Vec::new(),
            versions: HashMap::default(),
            decisions: JoinSet::new(),
            chores: JoinSet::new(),
            is_reasons_turn: false,
            last_doubt: None,
            checkpoints: Checkpoints::default(),
            statuses: Statuses::default(),
            warnings: Warnings::default(),
            waiters: Waiters::default(),
            events: Events::default(),
            reported: None,
        }
    }

    /// Decides until the watches fail for good, and returns why. Safe to cancel.
    pub async fn run(&mut self) -> String {
        let mut next_tick = Instant::now();
        let mut alarm = pin!(sleep_until(next_tick.into()));
        loop {
            let is_informed = self.unlisted.is_empty() && self.failing.is_empty();
            let (began, now) = (Instant::now(), self.clock.now());
            if is_informed {
                if let Some(since) = self.context.health.take_outage() {
                    self.engine.note_outage(now, since);
                }
                self.passes += 1;
                let _span = debug_span!("pass", number = self.passes).entered();
                let revision = self.engine.revision();
                self.engine.decide(now);
                if revision != self.engine.revision() {
                    debug!(took = ?began.elapsed(), "decided");
                }
                for warning in self.engine.take_warnings() {
                    self.warn(warning, began);
                }
                let took = began.elapsed().as_secs_f64();
                self.context.metrics.passes.observe(took);
            }
            if began >= next_tick || (is_informed && self.reported.is_none()) {
                next_tick = began + TICK;
                self.tick(began, is_informed);
            }
            let mut wake = next_tick;
            if is_informed {
                self.dispatch(now);
                let wanted = self.engine.wake_at().and_then(|at| self.clock.instant(at));
                // The floor keeps a wake-up that is already due from starving the connections.
                let floor = began + Duration::from_millis(1);
                wake = wanted.map_or(wake, |wanted| wanted.max(floor).min(wake));
            }
            if alarm.deadline() != wake.into() {
                alarm.as_mut().reset(wake.into());
            }

            if let Err(cause) = self.wait_for_news(alarm.as_mut()).await {
                return cause;
            }
        }
    }

    /// Takes in all that has arrived by then, so that one pass serves it.
    async fn wait_for_news(&mut self, mut alarm: Pin<&mut Sleep>) -> Result<(), String> {
        loop {
            let mut update = None;
            tokio::select! {
                Some(joined) = self.decisions.join_next() => self.join(joined),
                Some(joined) = self.chores.join_next() => self.join(joined),
                received = self.feeds.updates.recv() => update = received,
                () = &mut alarm => {}
            }
            let mut has_news = update.is_none();
            while let Some(joined) = self.decisions.try_join_next() {
                self.join(joined);
                has_news = true;
            }
            let now = self.clock.now();
            while let Some(update) = update.take().or_else(|| self.feeds.updates.try_recv().ok()) {
                has_news |= self.take_in(now, update)?;
            }
            if has_news {
                return Ok(());
            }
        }
    }

    /// Returns once no decision of this session can land any more, so that a fresh read is final.
    pub async fn close(mut self) {
        let context = self.context.clone();
        context.health.rest();
        // The next engine must know what this one knew of outages.
        self.engine
            .outage_since(self.clock.now())
            .inspect(|since| context.health.note_outage(*since));
        context.metrics.deciding.set(0);
        context.metrics.unschedulable.set(0);
        context.metrics.show(None);
        context.metrics.show_usage(Vec::new());
        context.is_observing.send_replace(false);
        let patience = context.settings.write_timeout;
        let answers = async {
            while let Some(joined) = self.decisions.join_next().await {
                self.join(joined);
            }
        };
        if timeout(patience, answers).await.is_err() {
            self.decisions.shutdown().await;
            self.last_doubt = Some(Instant::now());
        }
        if self.reported.is_some() {
            let now = self.clock.now();
            context.health.note_counted(now);
            let last_checkpoints = async {
                loop {
                    while self.chores.len() < CHORE_SLOTS
                        && self.start_checkpoint(now, Time(i64::MAX))
                    {}
                    // What fails now is not tried again.
                    if self.chores.join_next().await.is_none() {
                        break;
                    }
                }
            };
            timeout(patience, last_checkpoints)
                .await
                .unwrap_or_default();
        }
        let farewell = async {
            while self.start_event() || !self.chores.is_empty() {
                if let Some(joined) = self.chores.join_next().await {
                    self.join(joined);
                }
            }
        };
        timeout(FAREWELL, farewell).await.unwrap_or_default();
        let last_doubt = self.last_doubt;
        drop(self);
        if let Some(doubt) = last_doubt {
            sleep_until((doubt + patience).into()).await;
        }
    }

    fn warn(&mut self, warning: Warning, now: Instant) {
        let is_job = warning.object.kind == OwnerKind::Job;
        let stays_suspended = warning.concern == Concern::Paused
            || (is_job && warning.concern == Concern::FrameworkOff);
        let event = warnings::of_engine(warning);
        if stays_suspended {
            self.waiters.keep(event.clone(), now);
        }
        self.events.push(event);
    }

    fn join(&mut self, joined: Result<Finished, JoinError>) {
        let finished = joined.expect("a panic ends the process, and no aborted task is joined");
        let now = self.clock.now();
        self.finish(now, finished);
    }

    fn tick(&mut self, now: Instant, is_informed: bool) {
        self.context.health.turned(now);
        let obstacle = self.failing.first().map(|(_, cause)| cause.clone());
        self.context.health.set_obstacle(obstacle);
        if !is_informed {
            self.context.metrics.deciding.set(0);
            return;
        }
        if self.reported.is_none() {
            self.report_lost_history();
        }
        let metrics = &self.context.metrics;
        metrics.show_usage(self.engine.counters(self.clock.now()));
        metrics
            .usage_stored
            .set(self.checkpoints.are_stored().into());
        let revision = self.engine.revision();
        if (self.reported.as_ref()).is_none_or(|(last, _)| *last != revision) {
            let report = Arc::new(self.engine.report());
            let earlier = self.reported.replace((revision, report.clone()));
            let growth = |count: fn(&Report) -> u64| {
                count(&report).saturating_sub(earlier.as_ref().map_or(0, |(_, last)| count(last)))
            };
            (metrics.loops_prevented).inc_by(growth(|report| report.loops_prevented));
            (metrics.claimants_displaced).inc_by(growth(|report| report.claimants_displaced));
            metrics.rebuilds.inc_by(growth(|report| report.rebuilds));
            metrics.show(Some(report.clone()));
            (self.context.is_observing).send_if_modified(|is_observing| {
                std::mem::replace(is_observing, report.has_observed_namespaces) != *is_observing
            });
            self.statuses.show(report);
            if earlier.is_none() {
                info!("the cluster has been read; deciding");
            }
        }
        let reports = self.reported.iter();
        let mut queues = reports.flat_map(|(_, report)| &report.cluster_queues);
        let has_say = self.overlaps_due.is_none() || queues.any(|queue| !queue.is_left_to_kueue());
        metrics.deciding.set(has_say.into());
        match self.overlaps_due {
            // Kueue writes the status of every queue, and two writers would take turns for ever.
            None => self.statuses.plan(now),
            Some(due) if due <= now => {
                self.overlaps_due = Some(now + LOOK_FOR_OVERLAPS.min(self.context.resync));
                for overlap in self.engine.overlaps() {
                    let queue = self.statuses.cluster_queue(&overlap.name);
                    let event = queue.and_then(|queue| warnings::of_overlap(queue, overlap));
                    event.into_iter().for_each(|event| self.events.push(event));
                }
            }
            Some(_) => {}
        }
        self.warnings.report(&mut self.events);
        self.waiters.report(&mut self.events, now);
        let unschedulable = self.warnings.unschedulable_pods();
        metrics.unschedulable.set(unschedulable as i64);
    }
}
