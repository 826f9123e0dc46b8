//! Turns tasks into requests.

use super::{Subjects, Task};
use crate::api::Name;
use crate::engine::State;
use crate::engine::effects::{Effect, Release, Request};
use crate::engine::pods::{PodId, Stage};

impl State {
    pub fn next_request(&mut self) -> Option<Request> {
        loop {
            let task = self.outbox.pop()?;
            match self.build(&task) {
                Some((effect, subjects)) => {
                    return Some(Request {
                        id: self.outbox.send(task, subjects),
                        effect,
                    });
                }
                None => self.outbox.finish(task),
            }
        }
    }

    pub fn subject(&self, id: PodId) -> Subjects {
        self.pods
            .get(id)
            .map(|pod| (id, pod.fact.version))
            .into_iter()
            .collect()
    }

    fn build(&mut self, task: &Task) -> Option<(Effect, Subjects)> {
        let effect = match *task {
            Task::Release(id) => {
                let pod = self.pods.get(id)?;
                let due =
                    pod.stage == Stage::Running && pod.fact.gated && pod.judged == pod.fact.version;
                return due.then(|| (Effect::Release(self.release(id, false)), self.subject(id)));
            }
            Task::RehearseRelease(id) => {
                let due = self.pods.get(id)?.is_waiting();
                return due.then(|| (Effect::Release(self.release(id, true)), self.subject(id)));
            }
            Task::Adopt(id) => {
                let pod = self
                    .pods
                    .get(id)
                    .filter(|pod| !pod.fact.gated && !pod.departed)?;
                let grant = pod
                    .grant
                    .as_ref()
                    .filter(|_| pod.unlabelled || pod.grant != pod.fact.reservation)?;
                Effect::Adopt {
                    pod: pod.reference(),
                    reservation: grant.clone(),
                }
            }
            Task::Evict(id) => {
                let eviction = self.eviction(id)?;
                self.pods[id].doom.as_mut()?.sent = true;
                Effect::Evict(Box::new(eviction))
            }
            Task::RehearseEviction(id) => {
                self.pods
                    .get(id)
                    .filter(|pod| pod.stage == Stage::Running && !pod.fact.gated)?;
                Effect::Evict(Box::new(self.rehearsal(id)?))
            }
            Task::SaveRecord(id) => {
                Effect::SaveRecord(Box::new(self.records.get(id)?.record.clone()))
            }
            Task::DeleteRecord(ref name) => Effect::DeleteRecord(name.clone()),
            Task::LookUpOwner(ref namespace, ref owner) => {
                self.awaited_owners.get(&owner.uid)?;
                Effect::LookUpOwner {
                    namespace: namespace.clone(),
                    owner: owner.clone(),
                }
            }
            Task::Confirm(ref namespace, ref exemption) => {
                let pods = self
                    .unconfirmed
                    .remove(&(namespace.clone(), exemption.clone()))?;
                let subjects = pods.into_iter().flat_map(|id| self.subject(id)).collect();
                return Some((
                    Effect::Confirm {
                        namespace: namespace.clone(),
                        exemption: exemption.clone(),
                    },
                    subjects,
                ));
            }
            // Reasons are polled for separately, behind everything here.
            Task::Explain(_) => return None,
        };
        Some((effect, Subjects::new()))
    }

    /// A rehearsal repeats the patch that was refused, if there was one.
    fn release(&self, id: PodId, dry_run: bool) -> Box<Release> {
        let pod = &self.pods[id];
        let template = &pod.fact.template;
        let mut labels: Vec<(Name, Name)> = Vec::new();
        let mut tolerations = Vec::new();
        let chosen = pod
            .assignment()
            .into_iter()
            .flat_map(|granted| &granted.flavors);
        for flavor in chosen.filter_map(|(_, name)| self.catalog.flavors.get(name)) {
            labels.extend(
                flavor
                    .node_labels
                    .iter()
                    .filter(|(key, _)| template.node_selector.get(key).is_none())
                    .cloned(),
            );
            for toleration in &flavor.tolerations {
                if !template.tolerations.contains(toleration) && !tolerations.contains(toleration) {
                    tolerations.push(toleration.clone());
                }
            }
        }
        let opted_in = self.catalog.opted_in(pod.namespace()) == Some(true);
        Box::new(Release {
            pod: pod.reference(),
            version: pod.fact.version,
            reservation: pod
                .grant
                .clone()
                .or((dry_run && opted_in).then(Default::default)),
            node_selector: labels.into_iter().collect(),
            tolerations,
            own_tolerations: template.tolerations.len(),
            other_gates: template.other_gates.clone(),
            dry_run,
            waited: self.now.since(pod.fact.created_at),
        })
    }
}
