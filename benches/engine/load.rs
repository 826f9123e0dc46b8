//! A full cluster with a backlog in every queue, and just enough of an API server to keep it going.
//!
//! Queues sit in cohorts of up to twenty under their root, and may preempt and reclaim. Each has
//! quota for about forty pods. Pods come in four sizes and three priorities. A pod that ends or is
//! evicted is followed by a new one, so the backlog keeps its size.

use std::collections::VecDeque;
use std::iter::from_fn;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use crate::api::{Name, Quantity, Time, names};
use crate::engine::Engine;
use crate::engine::effects::{Effect, Outcome, Request};
use crate::engine::facts::{Fact, Pod, PodPhase, Template};
use crate::engine::pool::{Parts, Pool};
use crate::engine::selector::Selector;
use crate::engine::settings::{FairStrategy, Settings};
use crate::engine::spec::*;

const SIZES: [i128; 4] = [500, 1000, 1000, 2000];
const PRIORITIES: [i32; 4] = [0, 0, 10, 100];
const NOMINAL: i128 = 45_000;
const COHORT: usize = 20;
const GIB: i128 = 1 << 30;
const FIRST_REASON_AFTER: Duration = Duration::from_secs(2);
const EVENT_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub struct Shape {
    pub queues: usize,
    pub trees: usize,
    pub pods: usize,
    pub fair: bool,
    /// Every pod has been overtaken for too long, so every queue collects quota for one.
    pub overdue: bool,
}

pub struct Load {
    shape: Shape,
    engine: Engine,
    rng: Rng,
    now: Time,
    version: u64,
    /// By pod number: its queue, its kind and when it was made.
    pods: Vec<(u16, u8, Time)>,
    running: Vec<u32>,
    watch: VecDeque<Fact>,
    list: Option<Fact>,
}

fn name(prefix: &str, number: usize) -> Name {
    format!("{prefix}-{number}").into()
}

fn uid(number: u32) -> Name {
    format!("00000000-0000-4000-8000-{number:012}").into()
}

fn number(uid: &str) -> u32 {
    uid[24..].parse().expect("made by `uid`")
}

impl Load {
    fn new(shape: Shape) -> Self {
        let fair_sharing = shape.fair.then(|| FairStrategy::DEFAULT.to_vec());
        let mut load = Self {
            shape,
            engine: Engine::new(Settings {
                fair_sharing,
                ..Settings::default()
            }),
            rng: Rng::with_seed(1),
            now: Time(1_800_000_000_000),
            version: 0,
            pods: Vec::with_capacity(shape.pods),
            running: Vec::with_capacity(shape.pods),
            watch: VecDeque::new(),
            list: None,
        };
        load.engine.handle(
            load.now,
            Fact::Flavor("default".into(), Some(Flavor::default())),
        );
        (0..shape.queues).for_each(|queue| load.apply_queue(queue, NOMINAL));
        load
    }

    /// Every pod is gated, and the engine has not seen the list yet.
    pub fn listed(shape: Shape) -> Self {
        let mut load = Self::new(shape);
        let mut numbers: Vec<u32> = (0..shape.pods)
            .map(|_| load.add_pod(0..shape.queues))
            .collect();
        // An API server lists by namespace.
        numbers.sort_by_key(|number| load.pods[*number as usize].0);
        let mut pods: Vec<_> = numbers
            .into_iter()
            .map(|number| Pod {
                version: u64::from(number) + 1,
                ..load.pod(number)
            })
            .collect();
        // The controller does the same while it reads a list.
        let (mut templates, mut parts) = (Pool::default(), Parts::default());
        for pod in &mut pods {
            parts.share_template(Arc::make_mut(&mut pod.template));
            pod.template = templates.intern(pod.template.clone());
        }
        load.list = Some(Fact::PodList {
            version: load.version,
            pods,
        });
        load
    }

    pub fn plan(&mut self) {
        self.list
            .take()
            .into_iter()
            .for_each(|list| _ = self.engine.handle(self.now, list));
        self.engine.decide(self.now);
    }

    /// Every waiting pod has its reason, and the next review of them all has just begun.
    pub fn settled(shape: Shape) -> Self {
        let mut load = Self::listed(shape);
        load.plan();
        load.explain_all();
        load.wait();
        load
    }

    /// One cohort at a time, so that no list is in memory and waiting pods have their reasons.
    pub fn gradually(shape: Shape) -> Self {
        let mut load = Self::new(shape);
        for first in (0..shape.queues).step_by(COHORT) {
            for _ in 0..shape.pods * COHORT / shape.queues {
                let pod = Fact::Pod(Box::new(load.new_pod(first..first + COHORT)));
                load.engine.handle(load.now, pod);
            }
            load.explain_all();
        }
        load
    }

    fn explain_all(&mut self) {
        self.come_to_rest();
        self.now = self.now + FIRST_REASON_AFTER;
        self.come_to_rest();
    }

    pub fn own_bytes(&self) -> usize {
        size_of_val(&self.pods[..]) + size_of_val(&self.running[..])
    }

    fn come_to_rest(&mut self) {
        while let Some(request) = self.next_request() {
            self.carry_out(vec![request]);
            for fact in self.watch.drain(..) {
                self.engine.handle(self.now, fact);
            }
        }
    }

    /// In the controller's order, but with a decision only when there is nothing else to do.
    fn next_request(&mut self) -> Option<Request> {
        let (engine, now) = (&mut self.engine, self.now);
        loop {
            let request = engine.poll_request(now).or_else(|| {
                engine.decide(now);
                engine
                    .poll_request(now)
                    .or_else(|| engine.poll_explanation(now))
            });
            if request.is_some() || engine.wake_at().is_none_or(|at| at > now) {
                return request;
            }
        }
    }

    fn apply_queue(&mut self, queue: usize, nominal: i128) {
        let quota = |resource: &str, millis| Quota {
            resource: resource.into(),
            nominal: Quantity::from_millis(millis),
            ..Quota::default()
        };
        let resources = vec![quota("cpu", nominal), quota("memory", NOMINAL * 4 * GIB)];
        let cohort = name("cohort", queue / COHORT);
        let spec = ClusterQueue {
            cohort: Some(cohort.clone()),
            namespace_selector: Some(Selector::default()),
            resource_groups: vec![ResourceGroup {
                flavors: vec![FlavorQuotas {
                    name: "default".into(),
                    resources,
                }],
            }],
            preemption: PreemptionPolicy {
                within: Within::LowerPriority,
                reclaim: Reclaim::Any,
                borrow_threshold: None,
            },
            max_bypass: if self.shape.overdue {
                MaxBypass(Duration::ZERO)
            } else {
                MaxBypass::default()
            },
            ..ClusterQueue::default()
        };
        let parent = Some(name("root", queue / COHORT % self.shape.trees));
        let local = LocalQueue {
            cluster_queue: name("queue", queue),
            ..LocalQueue::default()
        };
        let opted_in = [(names::MANAGED_LABEL, Name::from("true"))]
            .into_iter()
            .collect();
        for fact in [
            Fact::Cohort(
                cohort,
                Some(Cohort {
                    parent,
                    ..Cohort::default()
                }),
            ),
            Fact::ClusterQueue(name("queue", queue), Some(Box::new(spec))),
            Fact::LocalQueue {
                namespace: name("team", queue),
                name: "main".into(),
                queue: Some(local),
            },
            Fact::Namespace(name("team", queue), Some(opted_in)),
        ] {
            self.engine.handle(self.now, fact);
        }
    }

    fn new_pod(&mut self, queues: Range<usize>) -> Pod {
        let number = self.add_pod(queues);
        self.pod(number)
    }

    fn add_pod(&mut self, queues: Range<usize>) -> u32 {
        let (queue, kind) = (self.rng.usize(queues), self.rng.u8(..16));
        self.pods.push((queue as u16, kind, self.now));
        self.pods.len() as u32 - 1
    }

    fn pod(&mut self, number: u32) -> Pod {
        let (queue, kind, created_at) = self.pods[number as usize];
        let size = SIZES[usize::from(kind % 4)];
        let requests = [("cpu", size), ("memory", size * 2 * GIB)];
        let template = Template {
            namespace: name("team", queue.into()),
            labels: [
                (names::QUEUE_LABEL, Name::from("main")),
                (names::MANAGED_LABEL, "true".into()),
            ]
            .into_iter()
            .collect(),
            requests: requests
                .into_iter()
                .map(|(resource, millis)| (resource, Quantity::from_millis(millis)))
                .collect(),
            priority: PRIORITIES[usize::from(kind / 4)],
            finite: true,
            ..Template::default()
        };
        self.version += 1;
        Pod {
            uid: uid(number),
            name: name("worker-6d4cf56db6", number as usize),
            version: self.version,
            created_at,
            template: Arc::new(template),
            gated: true,
            ..Pod::default()
        }
    }

    /// What the engine's own writes caused, or else the end of a random running pod.
    pub fn next_fact(&mut self) -> Fact {
        if self.watch.is_empty() {
            let ended = self
                .running
                .swap_remove(self.rng.usize(..self.running.len()));
            self.replace(ended);
        }
        self.watch.pop_front().expect("just filled")
    }

    fn replace(&mut self, number: u32) {
        let successor = Fact::Pod(Box::new(self.new_pod(0..self.shape.queues)));
        self.watch.extend([Fact::PodGone(uid(number)), successor]);
    }

    /// One turn of the controller's loop: the decision, a waiting reason if one is due, and each
    /// second the report.
    pub fn decide(&mut self, fact: Fact) -> Vec<Request> {
        self.now = self.now + EVENT_INTERVAL;
        self.engine.handle(self.now, fact);
        self.engine.decide(self.now);
        if self.now.0 % 1000 == 0 {
            self.report();
        }
        let mut requests = Vec::from_iter(from_fn(|| self.engine.poll_request(self.now)));
        requests.extend(self.engine.poll_explanation(self.now));
        requests
    }

    /// Adds that much to the quota of one queue.
    pub fn edit(&mut self, millicores: i128) {
        self.apply_queue(0, NOMINAL + millicores);
        self.engine.decide(self.now);
    }

    pub fn report(&mut self) {
        std::hint::black_box((self.engine.report(), self.engine.counters(self.now)));
    }

    /// Lets the next reasons fall due.
    pub fn wait(&mut self) {
        self.now = self.engine.wake_at().unwrap_or(self.now).max(self.now);
        self.engine.decide(self.now);
    }

    pub fn explain(&mut self) -> Vec<Request> {
        Vec::from_iter(self.engine.poll_explanation(self.now))
    }

    pub fn carry_out(&mut self, requests: Vec<Request>) {
        for Request { id, effect } in requests {
            match effect {
                Effect::Release(release) if !release.dry_run => {
                    let number = number(&release.pod.uid);
                    let pod = Pod {
                        gated: false,
                        phase: PodPhase::Running,
                        reservation: release.reservation,
                        ..self.pod(number)
                    };
                    self.running.push(number);
                    self.watch.push_back(Fact::Pod(Box::new(pod)));
                }
                Effect::Evict(eviction) => {
                    let number = number(&eviction.pod.uid);
                    if let Some(position) = self.running.iter().position(|other| *other == number) {
                        self.running.swap_remove(position);
                        self.replace(number);
                    }
                }
                Effect::Explain { pod, text, .. } => {
                    let pod = Pod {
                        waiting: Some(text),
                        ..self.pod(number(&pod.uid))
                    };
                    self.watch.push_back(Fact::Pod(Box::new(pod)));
                }
                _ => {}
            }
            self.engine.answer(self.now, id, Outcome::Done);
        }
    }
}
