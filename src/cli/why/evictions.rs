//! The evictions on record, with who displaced whom.

use k8s_openapi::api::core::v1::Event;
use serde::Serialize;
use serde_json::Value;

use super::text::INDENT;
use crate::api::preemption::{PodRef, Rule, Victim};
use crate::api::{Name, Resources, Time};
use crate::cli::live::{Live, Snapshot};
use crate::cli::shared::page::{Cell, DIM, Page};
use crate::cli::shared::words::{age, amounts};
use crate::cluster::paths::{self, escape};
use crate::engine::eviction_message;

const MAX_SHOWN: usize = 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Eviction {
    pub time: Time,
    pub pod: Name,
    pub rule: Rule,
    pub preemption: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimant: Option<PodRef>,
    pub message: String,
    pub evicted: Party,
    /// All the claimants together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub displaced_by: Option<Party>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Party {
    cluster_queue: Name,
    priority: i32,
    requests: Resources,
}

/// Newest first.
pub fn on_record(snapshot: &Snapshot, is_meant: impl Fn(&Victim) -> bool) -> Vec<Eviction> {
    let mut found = Vec::new();
    for record in &snapshot.records {
        let (spec, spared) = (&record.spec, &record.status.spared);
        let victims = spec
            .victims
            .iter()
            .filter(|one| is_meant(one) && !spared.contains(&one.pod.uid));
        let first = spec.claimants.first();
        found.extend(victims.map(|victim| Eviction {
            time: spec.decided_at,
            pod: victim.pod.name.clone(),
            rule: victim.rule,
            preemption: record.name.clone(),
            claimant: first.map(|first| first.pod.clone()),
            message: eviction_message(record, victim),
            evicted: Party {
                cluster_queue: victim.cluster_queue.clone(),
                priority: victim.priority,
                requests: victim.requests.clone(),
            },
            displaced_by: first.map(|first| {
                Party {
                    cluster_queue: spec.cluster_queue.clone(),
                    priority: first.priority,
                    requests: (spec.claimants.iter())
                        .fold(Resources::default(), |sum, one| sum.plus(&one.requests)),
                }
            }),
        }));
    }
    found
}

/// What podgate told the pod as it evicted it. A tenant may read that, and no `Preemption`.
pub async fn last_event(live: &Live, pod: &str) -> Option<String> {
    let selector = escape(&format!(
        "involvedObject.kind=Pod,involvedObject.name={pod},reason=Preempted"
    ));
    let path = format!(
        "{}?fieldSelector={selector}",
        paths::collection::<Event>(Some(live.namespace()))
    );
    let list: Value = live.reader.api.find_as(&path).await.ok()??;
    let ours = list["items"]
        .as_array()?
        .iter()
        .filter(|event| event["reportingComponent"] == "podgate.dev/podgate");
    let last = ours.max_by_key(|event| event["eventTime"].as_str())?;
    Some(last["message"].as_str()?.into())
}

impl Eviction {
    pub fn render(&self, page: &mut Page) {
        let figures = |party: &Party| {
            let Party {
                cluster_queue,
                priority,
                requests,
            } = party;
            let requests =
                Resources::from_iter(requests.iter().filter(|own| &*own.0 != "pods").cloned());
            format!(
                "{} at priority {priority} in ClusterQueue {cluster_queue}",
                amounts(&requests)
            )
        };
        page.line(format!("{INDENT}{}", self.message));
        page.gap();
        let displacer = self.claimant.as_ref().zip(self.displaced_by.as_ref());
        let displacer = displacer.map(|(pod, party)| {
            (
                "For",
                format!("{}, which needed {}", pod.with_kind(), figures(party)),
            )
        });
        let facts = [("It held", figures(&self.evicted))]
            .into_iter()
            .chain(displacer);
        let rows = facts.map(|(label, value)| vec![Cell::styled(DIM, label), value.into()]);
        page.table(INDENT, &[], rows.collect());
    }
}

pub fn render_all(evictions: &[Eviction], now: Time, page: &mut Page) {
    if !evictions.is_empty() {
        page.heading("Evictions on record");
    }
    let rows = evictions.iter().take(MAX_SHOWN).map(|eviction| {
        vec![
            age(now.since(eviction.time)).into(),
            (&eviction.pod).into(),
            format!("{:?}", eviction.rule).into(),
            eviction
                .claimant
                .as_ref()
                .map(Cell::from)
                .unwrap_or_default(),
            (&eviction.preemption).into(),
        ]
    });
    page.table(
        INDENT,
        &["AGE", "POD", "RULE", "FOR", "PREEMPTION"],
        rows.collect(),
    );
    if let Some(more @ 1..) = evictions.len().checked_sub(MAX_SHOWN) {
        page.line(format!("{INDENT}and {more} more"));
    }
}
