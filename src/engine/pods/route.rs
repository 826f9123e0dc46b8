//! Finds a pod's queue and priority, or what keeps it from standing in line.

use std::time::Duration;

use super::PodId;
use crate::api::{Name, names};
use crate::engine::State;
use crate::engine::effects::Exemption;
use crate::engine::queues::stopped_fault;
use crate::engine::quota::NodeId;
use crate::engine::spec::{Fault, LocalQueue, StopPolicy};
use crate::engine::waiting::{Reason, Wait};

pub enum Route {
    Line(NodeId),
    /// The pod goes uncharged, if the API server confirms what the caches say.
    Exempt(Exemption),
}

impl State {
    /// Sets the gated pod's queues and priority as far as they can be found.
    pub fn route(&mut self, id: PodId) -> Result<Route, Wait> {
        self.find_queue(id);
        let priority = self.find_priority(id);
        let pod = &mut self.pods[id];
        pod.priority = *priority.as_ref().unwrap_or(&pod.fact.template.priority);

        let pod = &self.pods[id];
        let (namespace, template) = (pod.namespace(), &pod.fact.template);
        if let Some(refusal) = pod.standing_refusal() {
            let text = format!(
                "the API server refused to remove the gate, and podgate keeps trying: {}",
                refusal.message
            );
            return Err(Wait::new(Reason::ReleaseRefused, text));
        }
        match self.catalog.opted_in(namespace) {
            Some(false) => return Ok(Route::Exempt(Exemption::OptedOut)),
            Some(true) if pod.identity.is_some() => {}
            _ => {
                return Err(Wait::new(
                    Reason::AwaitingLookUp,
                    "podgate has not yet read the pod's namespace and owner",
                ));
            }
        }
        if self.has_lost_its_queue(id) {
            let text = "the pod's owner no longer exists, so its queue is unknown; delete the pod, or remove its ownerReferences";
            return Err(Wait::new(Reason::InvalidPod, text));
        }
        let Some(name) = &pod.local_queue else {
            let controller = template.controller.clone();
            return Ok(Route::Exempt(Exemption::NoQueue { controller }));
        };
        if let Some(fault) = &template.fault {
            return Err(Wait::new(Reason::InvalidPod, &**fault));
        }
        let queue = self.open_queue(namespace, name)?;
        priority?;
        self.time_limit(id)?;
        let ignored = &self.settings.ignored_gates;
        if let Some(gate) = template
            .other_gates
            .iter()
            .find(|gate| !ignored.contains(gate))
        {
            let text =
                format!("the pod takes no quota until its scheduling gate {gate} is removed");
            return Err(Wait::new(Reason::OtherGate, text));
        }
        self.ready_backoff(id).map_or(Ok(Route::Line(queue)), Err)
    }

    pub fn find_queue(&mut self, id: PodId) {
        let pod = &self.pods[id];
        let default = || {
            let name = Name::from(names::DEFAULT_NAME);
            self.catalog
                .local_queue(pod.namespace(), &name)
                .map(|_| name)
        };
        let of_parent = || self.pods.get(pod.parent()?)?.local_queue.as_ref();
        let labelled = self.label(id, names::QUEUE_LABEL);
        let name = labelled.or_else(of_parent).cloned().or_else(default);
        let local = name
            .as_ref()
            .and_then(|name| self.catalog.local_queue(pod.namespace(), name));
        let queue = local.and_then(|local| self.queues.find(&local.cluster_queue));
        let pod = &mut self.pods[id];
        pod.local_queue = name;
        pod.queue = queue.filter(|queue| !self.queues[*queue].deleted);
    }

    /// A child is as urgent as its parent, which cannot finish without it.
    pub fn find_priority(&self, id: PodId) -> Result<i32, Wait> {
        let pod = &self.pods[id];
        let classes = &self.catalog.priority_classes;
        let own = match self.label(id, names::PRIORITY_CLASS_LABEL) {
            Some(class) => *classes.get(class).ok_or_else(|| {
                let label = names::PRIORITY_CLASS_LABEL;
                let text = format!("WorkloadPriorityClass {class} does not exist; create it or correct the label {label}");
                Wait::new(Reason::PriorityClassNotFound, text)
            })?,
            None => *classes.get(names::DEFAULT_NAME).unwrap_or(&pod.fact.template.priority),
        };
        let parent = pod.parent().and_then(|parent| self.pods.get(parent));
        Ok(parent.map_or(own, |parent| own.max(parent.priority)))
    }

    pub fn time_limit(&self, id: PodId) -> Result<Option<Duration>, Wait> {
        let label = names::MAX_EXEC_TIME_LABEL;
        let Some(text) = self.label(id, label) else {
            return Ok(None);
        };
        match text.parse() {
            Ok(seconds @ 1..) => Ok(Some(Duration::from_secs(seconds))),
            _ => Err(Wait::new(
                Reason::InvalidPod,
                format!("label {label} is {text:?}; write a positive number of seconds"),
            )),
        }
    }

    fn open_queue(&self, namespace: &Name, name: &Name) -> Result<NodeId, Wait> {
        let Some(local) = self.catalog.local_queue(namespace, name) else {
            let label = names::QUEUE_LABEL;
            let text = format!(
                "LocalQueue {name} does not exist in namespace {namespace}; create it or correct the label {label}"
            );
            return Err(Wait::new(Reason::LocalQueueNotFound, text));
        };
        if let Some(fault) = own_fault(local) {
            return Err(Wait::new(
                Reason::QueueInactive,
                format!("LocalQueue {name} is inactive: {}", fault.message),
            ));
        }
        let target = &local.cluster_queue;
        let Some(id) = self
            .queues
            .find(target)
            .filter(|id| !self.queues[*id].deleted)
        else {
            let text = format!(
                "LocalQueue {name} points to ClusterQueue {target}, which does not exist; create it"
            );
            return Err(Wait::new(Reason::ClusterQueueNotFound, text));
        };
        let queue = &self.queues[id];
        if let Some(fault) = &queue.fault {
            return Err(Wait::new(
                Reason::QueueInactive,
                format!("ClusterQueue {target} is inactive: {}", fault.message),
            ));
        }
        let labels = self.catalog.namespaces.get(namespace);
        let text = match &queue.spec.namespace_selector {
            Some(selector) if labels.is_some_and(|labels| selector.matches(labels)) => {
                return Ok(id);
            }
            Some(_) => format!(
                "spec.namespaceSelector of ClusterQueue {target} does not match namespace {namespace}; label the namespace or widen the selector"
            ),
            None => format!(
                "ClusterQueue {target} has no spec.namespaceSelector, so it matches no namespace; set it to {{}} to match all"
            ),
        };
        Err(Wait::new(Reason::NamespaceNotSelected, text))
    }

    pub fn local_queue_fault(&self, local: &LocalQueue) -> Option<Fault> {
        let name = &local.cluster_queue;
        let (reason, state) = match self.queues.find(name).map(|id| &self.queues[id]) {
            Some(queue) if !queue.deleted => match &queue.fault {
                Some(fault) => (
                    "ClusterQueueIsInactive",
                    format!("is inactive: {}", fault.message),
                ),
                None => return own_fault(local),
            },
            _ => (
                "ClusterQueueDoesNotExist",
                "does not exist; create it".into(),
            ),
        };
        own_fault(local).or(Some(Fault {
            reason,
            message: format!("ClusterQueue {name} {state}"),
        }))
    }
}

fn own_fault(local: &LocalQueue) -> Option<Fault> {
    let stopped = || (local.stop != StopPolicy::None).then(stopped_fault);
    local.fault.clone().or_else(stopped)
}
