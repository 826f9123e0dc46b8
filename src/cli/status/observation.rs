//! The observed namespaces: what they use, and what would have waited.

use std::collections::BTreeMap;

use serde::Serialize;

use super::render_tree;
use super::tree::{Node, entered_from, tree};
use crate::api::{Name, Resources};
use crate::cli::live::{Observed, Snapshot};
use crate::cli::shared::ObjectId;
use crate::cli::shared::page::{Cell, DIM, Page, WARNING};
use crate::cli::shared::words::amounts;
use crate::engine::{Reason, WorkloadRef};

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Observation {
    pub namespaces: Vec<Namespace>,
    /// The trees that they lead to, with their pods charged beside the others.
    pub tree: Vec<Node>,
    pub would_wait: Vec<Waiter>,
}

#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Namespace {
    pub name: Name,
    pub pods: u32,
    pub without_queue: u32,
    pub would_wait: u32,
    pub requests: Resources,
}

/// A workload's pods that would wait for one reason.
#[derive(Clone, PartialEq, Serialize)]
pub struct Waiter {
    pub workload: WorkloadRef,
    pub pods: u32,
    pub reason: String,
    pub message: String,
}

impl Observation {
    /// `None` if `only` is not observed.
    pub fn new(observed: &Observed, only: Option<&str>) -> Option<Self> {
        let names = observed
            .namespaces
            .iter()
            .filter(|name| only.is_none_or(|only| only == &***name));
        let blank = |name: &Name| Namespace {
            name: name.clone(),
            ..Namespace::default()
        };
        let mut namespaces = BTreeMap::from_iter(names.map(|name| (name.clone(), blank(name))));
        let Snapshot { survey, config, .. } = &observed.adopted;
        for view in survey.pods.iter().filter(|view| view.pod.job().is_none()) {
            if let Some(own) = namespaces.get_mut(&*view.pod.namespace) {
                own.pods += 1;
                own.without_queue += u32::from(view.cluster_queue.is_none());
                own.requests = own.requests.plus(&view.requests);
            }
        }
        let would_wait = waiters(&observed.gated, |name| namespaces.contains_key(name));
        for waiter in &would_wait {
            (namespaces.entry(waiter.workload.namespace.clone()))
                .and_modify(|own| own.would_wait += waiter.pods);
        }
        let tree = entered_from(&tree(&survey.report, config), config, |name| {
            namespaces.contains_key(name)
        });
        let namespaces = Vec::from_iter(namespaces.into_values());
        (!namespaces.is_empty()).then_some(Self {
            namespaces,
            tree,
            would_wait,
        })
    }

    pub fn render(&self, page: &mut Page) {
        page.heading("Observed, and not gated");
        let rows = self.namespaces.iter().map(|own| {
            vec![
                (&own.name).into(),
                own.pods.into(),
                own.without_queue.into(),
                Cell::styled(
                    if own.would_wait > 0 { WARNING } else { DIM },
                    own.would_wait,
                ),
                amounts(&own.requests).into(),
            ]
        });
        page.table(
            "",
            &["NAMESPACE", "PODS", "NO QUEUE", "WOULD WAIT", "REQUESTS"],
            rows.collect(),
        );
        if !self.tree.is_empty() {
            page.heading("With their pods charged");
            render_tree(&self.tree, page);
        }
        if !self.would_wait.is_empty() {
            page.heading("Would have waited");
            let rows = self.would_wait.iter().map(|own| {
                let why = format!("{}: {}", own.reason, own.message);
                vec![
                    ObjectId::from(&own.workload).into(),
                    own.pods.into(),
                    why.into(),
                ]
            });
            page.table("", &["WORKLOAD", "PODS", "WHY"], rows.collect());
        }
    }
}

fn waiters(gated: &Snapshot, is_wanted: impl Fn(&str) -> bool) -> Vec<Waiter> {
    let mut found = BTreeMap::<_, Waiter>::new();
    let pods = (gated.survey.pods.iter())
        .filter(|view| view.pod.job().is_none() && is_wanted(&view.pod.namespace));
    for view in pods {
        // These come of the pod having no queue, or of its gang's others having ended since.
        let is_real = |reason| !matches!(reason, Reason::AwaitingLookUp | Reason::GangIncomplete);
        if let Some(wait) = gated
            .survey
            .wait(&view.pod.uid)
            .filter(|wait| is_real(wait.reason))
        {
            let waiter = found
                .entry((&view.workload, wait.reason))
                .or_insert_with(|| Waiter {
                    workload: view.workload.clone(),
                    pods: 0,
                    reason: wait.reason.to_string(),
                    message: wait.problem.to_string(),
                });
            waiter.pods += 1;
        }
    }
    found.into_values().collect()
}
