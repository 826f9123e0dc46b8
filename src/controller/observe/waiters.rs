//! Events for pods and jobs that wait. A few in each namespace speak for the rest, so that a
//! backlog of any size costs the same.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::api::Name;
use crate::cluster::facts::{Identity, Kind, Object};
use crate::controller::write::{Event, Events, REMINDER};
use crate::engine::facts::Fact;

/// After the first reason, which itself takes two seconds.
const PATIENCE: Duration = Duration::from_secs(3);
const PER_NAMESPACE: usize = 50;
const PER_OWNER: usize = 3;
/// How long a turn stays taken once its pod has gone on. It bounds the rate in a line that moves.
const REST: Duration = Duration::from_secs(60);

/// By namespace.
#[derive(Default)]
pub struct Waiters(HashMap<Name, Vec<Turn>>);

struct Turn {
    owner: Name,
    event: Event,
    is_told: bool,
    has_left: bool,
    /// When to send the Event or, once the pod has left, to give the turn up.
    due: Instant,
}

impl Waiters {
    pub fn put(&mut self, kind: Kind, object: &Object, now: Instant) {
        let (id, (reason, owner)) = (
            &object.identity,
            match &object.fact {
                Some(Fact::Pod(pod)) => (
                    pod.waiting
                        .as_ref()
                        .filter(|_| pod.gated && pod.deleted_at.is_none()),
                    pod.template.controller.as_ref(),
                ),
                Some(Fact::Owner(_, Some(owner))) => (
                    owner
                        .job
                        .as_ref()
                        .filter(|job| job.suspended)
                        .and_then(|job| job.waiting.as_ref()),
                    owner.controller.as_ref(),
                ),
                _ => return,
            },
        );
        let Some(reason) = reason else {
            let is_paused = matches!(&object.fact, Some(Fact::Owner(_, Some(owner))) if owner.job.iter().any(|job| job.suspended));
            if !is_paused {
                self.leave(id, now);
            }
            return;
        };
        let event = Event {
            topic: Some(reason.clone()),
            action: "Queue",
            ..Event::finding(
                &id.namespace,
                kind.reference(id),
                "Waiting",
                reason.to_string(),
            )
        };
        self.take_turn(owner.map_or(&id.uid, |owner| &owner.uid), event, now);
    }

    /// For a suspended job that podgate will not resume. It has no annotation, so this Event is all
    /// that says so, and is repeated until the job is resumed or deleted.
    pub fn keep(&mut self, event: Event, now: Instant) {
        self.take_turn(&event.regarding.uid.clone(), event, now);
    }

    fn take_turn(&mut self, owner: &Name, event: Event, now: Instant) {
        let turns = self.0.entry(event.namespace.clone()).or_default();
        if let Some(turn) = turns
            .iter_mut()
            .find(|turn| turn.event.regarding.uid == event.regarding.uid)
        {
            if turn.has_left || turn.event.note != event.note {
                (turn.event, turn.has_left) = (event, false);
                turn.due = turn.due.min(now + PATIENCE);
            }
        } else if turns.len() < PER_NAMESPACE
            && turns.iter().filter(|turn| turn.owner == *owner).count() < PER_OWNER
        {
            turns.push(Turn {
                owner: owner.clone(),
                event,
                is_told: false,
                has_left: false,
                due: now + PATIENCE,
            });
        }
    }

    /// For an object whose namespace is no longer known.
    pub fn remove(&mut self, uid: &Name, now: Instant) {
        (self.0.values_mut()).for_each(|turns| leave(turns, uid, now));
    }

    /// `pods` are all that there are.
    pub fn replace_pods(&mut self, pods: &[Object], now: Instant) {
        for turns in self.0.values_mut() {
            turns.retain(|turn| &*turn.event.regarding.kind_name != Kind::Pod.name());
        }
        pods.iter().for_each(|pod| self.put(Kind::Pod, pod, now));
    }

    pub fn leave(&mut self, id: &Identity, now: Instant) {
        self.0
            .get_mut(&id.namespace)
            .into_iter()
            .for_each(|turns| leave(turns, &id.uid, now));
    }

    pub fn report(&mut self, events: &mut Events, now: Instant) {
        self.0.retain(|_, turns| {
            turns.retain(|turn| !turn.has_left || turn.due > now);
            for turn in turns.iter_mut().filter(|turn| turn.due <= now) {
                events.push(turn.event.clone());
                (turn.is_told, turn.due) = (true, now + REMINDER);
            }
            !turns.is_empty()
        });
    }
}

fn leave(turns: &mut Vec<Turn>, uid: &Name, now: Instant) {
    if let Some(index) = turns
        .iter()
        .position(|turn| !turn.has_left && turn.event.regarding.uid == *uid)
    {
        match turns[index].is_told {
            true => (turns[index].has_left, turns[index].due) = (true, now + REST),
            false => _ = turns.swap_remove(index),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::names;
    use crate::cluster::facts::Translator;

    fn pod(number: usize, owner: usize, reason: Option<&str>) -> Object {
        let json = json!({
            "metadata": {
                "namespace": "team", "name": format!("p{number}"), "uid": format!("p{number}"),
                "annotations": reason.map_or(json!({}), |reason| json!({names::WAITING_ANNOTATION: reason})),
                "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": format!("j{owner}"), "controller": true}],
            },
            "spec": {"schedulingGates": [{"name": names::GATE}]},
        });
        Translator::new("")
            .translate(Kind::Pod, &json.to_string())
            .unwrap()
    }

    /// How many Events are sent by then.
    fn sent(waiters: &mut Waiters, at: Instant) -> usize {
        let mut events = Events::default();
        waiters.report(&mut events, at);
        std::iter::from_fn(|| events.pop().map(|event| events.finish(event, true))).count()
    }

    #[test]
    fn a_backlog_is_bounded_for_each_owner_and_namespace() {
        for (owners, expected) in [(1, PER_OWNER), (10_000, PER_NAMESPACE)] {
            let (mut waiters, now) = (Waiters::default(), Instant::now());
            (0..10_000)
                .for_each(|n| waiters.put(Kind::Pod, &pod(n, n % owners, Some("A: a")), now));
            assert_eq!(
                (sent(&mut waiters, now), sent(&mut waiters, now + PATIENCE)),
                (0, expected)
            );
        }
    }

    #[test]
    fn a_paused_job_is_spoken_of_until_it_is_resumed() {
        let job = |suspend: bool| {
            let json = json!({"metadata": {"namespace": "team", "name": "j", "uid": "j"}, "spec": {"suspend": suspend, "template": {}}});
            Translator::new("")
                .translate(Kind::Job, &json.to_string())
                .unwrap()
        };
        let (mut waiters, now) = (Waiters::default(), Instant::now());
        waiters.keep(
            Event::finding(
                &"team".into(),
                Kind::Job.reference(&job(true).identity),
                "Paused",
                String::new(),
            ),
            now,
        );
        waiters.put(Kind::Job, &job(true), now);
        assert_eq!(
            [1, 3].map(|n| sent(&mut waiters, now + REMINDER * n)),
            [1, 1]
        );
        waiters.put(Kind::Job, &job(false), now + REMINDER * 3);
        assert_eq!(sent(&mut waiters, now + REMINDER * 9), 0);
    }

    #[test]
    fn a_line_that_moves_sends_no_more_until_its_turns_have_rested() {
        let (mut waiters, now) = (Waiters::default(), Instant::now());
        let mut round = |first: usize, at: Instant| {
            waiters.report(&mut Events::default(), at);
            (first..first + 5).for_each(|n| waiters.put(Kind::Pod, &pod(n, 0, Some("A: a")), at));
            let count = sent(&mut waiters, at + PATIENCE);
            (first..first + 5)
                .for_each(|n| waiters.put(Kind::Pod, &pod(n, 0, None), at + PATIENCE));
            count
        };
        assert_eq!(
            [
                round(0, now),
                round(5, now + REST / 2),
                round(10, now + REST * 2)
            ],
            [PER_OWNER, 0, PER_OWNER]
        );
    }
}
