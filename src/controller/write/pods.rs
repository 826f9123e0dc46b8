//! Writes to pods, and those to a suspended Job that it has in common with a gated pod.
//!
//! The patches are JSON merge patches. Unlike a JSON patch, one applies to a pod of any shape, so
//! a pod that has changed always gives a conflict and never an unexplained 422.

use std::time::{Duration, Instant};

use k8s_openapi::api::batch::v1::Job;
use serde_json::{Value, json};

use super::Writer;
use crate::api::preemption::{Action, PodRef};
use crate::api::{Reservation, names};
use crate::cluster::api_server::{Failure, Verb};
use crate::cluster::facts::{Kind, Metadata};
use crate::cluster::patches::{resuming_patch, ungating_patch};
use crate::cluster::paths;
use crate::cluster::verdict;
use crate::engine::effects::{Eviction, Outcome, Release};
use crate::engine::selector::Toleration;

/// Just over the longest time-out that a webhook can have.
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(32);

impl Writer {
    pub(super) async fn release(&self, release: &Release) -> Result<Outcome, Failure> {
        let path = self.path(&release.pod);
        let patch = match release.pod.job() {
            Some(_) => Some(resuming_patch(
                self.suspend_field(&release.pod),
                release.version,
                release.reservation.as_deref(),
            )),
            None => self.releasing_patch(release).await?,
        };
        let Some(patch) = patch else {
            return Ok(Outcome::Gone);
        };
        let dry_run = format!("{path}?dryRun=All");
        let target = if release.dry_run { &dry_run } else { &path };
        let began = Instant::now();
        let outcome = match verdict::conditional(self.write(Verb::Merge, target, &patch).await) {
            Err(failure) if began.elapsed() >= self.reader.api.timeout() => {
                self.slow_refusal(&dry_run, &patch).await.ok_or(failure)?
            }
            outcome => outcome?,
        };
        self.verify(outcome, &release.pod, Some(release.version))
            .await
    }

    /// `None` if the pod is gone.
    async fn releasing_patch(&self, release: &Release) -> Result<Option<Value>, Failure> {
        let mut patch = ungating_patch(release.version, &release.other_gates);
        match &release.reservation {
            Some(reservation) => {
                let annotations = &mut patch["metadata"]["annotations"];
                annotations[names::RESERVATION_ANNOTATION] = reservation.to_annotation().into();
            }
            None => patch["metadata"]["labels"] = json!({names::MANAGED_LABEL: null}),
        }
        if !release.node_selector.is_empty() {
            patch["spec"]["nodeSelector"] = json!(release.node_selector);
        }
        if !release.tolerations.is_empty() {
            let mut tolerations = Vec::new();
            if release.own_tolerations > 0 {
                // A merge patch replaces a list whole, and the pod's own must come back unchanged.
                let Some(pod) = self
                    .reader
                    .api
                    .find_as::<Value>(&self.path(&release.pod))
                    .await?
                else {
                    return Ok(None);
                };
                let own = pod["spec"]["tolerations"].as_array();
                tolerations.extend(own.into_iter().flatten().cloned());
            }
            tolerations.extend(release.tolerations.iter().map(toleration));
            patch["spec"]["tolerations"] = tolerations.into();
        }
        Ok(Some(patch))
    }

    /// A webhook that hangs outlasts every write, and the pod would keep its quota for ever with
    /// no answer. A dry run cannot land, so it may wait for the verdict.
    async fn slow_refusal(&self, dry_run: &str, patch: &Value) -> Option<Outcome> {
        let patient = self.reader.api.clone().with_timeout(WEBHOOK_PATIENCE);
        let written = patient.write(Verb::Merge, dry_run, patch).await;
        let outcome = verdict::conditional(written.map(drop)).ok();
        outcome.filter(|outcome| matches!(outcome, Outcome::Refused(_)))
    }

    pub(super) async fn adopt(
        &self,
        pod: &PodRef,
        reservation: &Reservation,
    ) -> Result<Outcome, Failure> {
        let patch = json!({"metadata": {
            "uid": pod.uid,
            "labels": {names::MANAGED_LABEL: "true"},
            "annotations": {names::RESERVATION_ANNOTATION: reservation.to_annotation()},
        }});
        let outcome = verdict::plain(self.write(Verb::Merge, &self.path(pod), &patch).await)?;
        self.verify(outcome, pod, None).await
    }

    pub(super) async fn explain(
        &self,
        pod: &PodRef,
        version: u64,
        text: &str,
        marks: bool,
    ) -> Result<Outcome, Failure> {
        let mut patch = json!({"metadata": {
            "resourceVersion": version.to_string(),
            "annotations": {names::WAITING_ANNOTATION: text},
        }});
        if marks {
            patch["metadata"]["annotations"][names::SUSPENDED_ANNOTATION] = names::QUEUED.into();
        }
        verdict::conditional(self.write(Verb::Merge, &self.path(pod), &patch).await)
    }

    pub(super) async fn evict(&self, eviction: &Eviction) -> Result<Outcome, Failure> {
        let pod = &eviction.pod;
        let options = json!({
            "preconditions": {"uid": pod.uid},
            "gracePeriodSeconds": eviction.grace.map(|grace| grace.as_secs().max(1)),
            "dryRun": eviction.dry_run.then_some(["All"]),
        });
        let written = if eviction.action == Action::Delete {
            if !eviction.dry_run {
                self.mark_disrupted(eviction).await;
            }
            self.write(Verb::Delete, &self.path(pod), &options).await
        } else {
            let body = json!({
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"namespace": pod.namespace, "name": pod.name},
                "deleteOptions": options,
            });
            // Admission webhooks are told of a dry run only if the query has it too.
            let query = if eviction.dry_run { "?dryRun=All" } else { "" };
            let path = format!("{}/eviction{query}", self.path(pod));
            self.write(Verb::Create, &path, &body).await
        };
        match verdict::plain(written) {
            // Either another pod has the name by now, or the budget was too busy to update.
            Err(failure) if failure.code() == Some(409) => {
                let unknown = Outcome::Unknown(failure.to_string());
                self.verify(unknown, pod, None).await
            }
            outcome => outcome,
        }
    }

    pub(super) async fn hasten(&self, pod: &PodRef, grace: Duration) -> Result<Outcome, Failure> {
        let options = json!({
            "preconditions": {"uid": pod.uid},
            "gracePeriodSeconds": grace.as_secs().max(1),
        });
        verdict::conditional(self.write(Verb::Delete, &self.path(pod), &options).await)
    }

    /// The Eviction API sets this condition and a deletion does not. A Job's `podFailurePolicy`
    /// needs it to tell a preemption from a failure.
    async fn mark_disrupted(&self, eviction: &Eviction) {
        let patch = json!({
            "metadata": {"uid": eviction.pod.uid},
            "status": {"conditions": [{
                "type": "DisruptionTarget",
                "status": "True",
                "reason": "PreemptionByPodgate",
                "message": eviction.message,
                "lastTransitionTime": format!("{:.0}", jiff::Timestamp::now()),
            }]},
        });
        let path = format!("{}/status", self.path(&eviction.pod));
        if let Err(failure) = self.write(Verb::StrategicMerge, &path, &patch).await {
            let (pod, error) = (eviction.pod.to_string(), failure.to_string());
            tracing::warn!(pod, error, "cannot mark a victim as disrupted");
        }
    }

    /// A refusal may be about another pod, or a later version, than the one that was judged.
    async fn verify(
        &self,
        outcome: Outcome,
        pod: &PodRef,
        version: Option<u64>,
    ) -> Result<Outcome, Failure> {
        if !matches!(outcome, Outcome::Refused(_) | Outcome::Unknown(_)) {
            return Ok(outcome);
        }
        let Some(json) = self.reader.api.find(&self.path(pod)).await? else {
            return Ok(Outcome::Gone);
        };
        let stored = Metadata::of(&json).map_err(Failure::no_answer)?;
        Ok(if *stored.uid != *pod.job().unwrap_or(&pod.uid) {
            Outcome::Gone
        } else if version.is_some_and(|version| version != stored.resource_version) {
            Outcome::Stale
        } else {
            outcome
        })
    }

    pub(super) fn path(&self, pod: &PodRef) -> String {
        let (api_version, kind) = pod.kind();
        match (pod.job(), self.frameworks.description(api_version, kind)) {
            (None, _) => paths::pod(&pod.namespace, &pod.name),
            (_, None) => paths::object::<Job>(Some(&pod.namespace), &pod.name),
            (_, Some(own)) => {
                (self.reader.catalog).object(Kind::Operated(own), Some(&pod.namespace), &pod.name)
            }
        }
    }
}

fn toleration(toleration: &Toleration) -> Value {
    json!({
        "key": toleration.key,
        "operator": if toleration.value.is_some() { "Equal" } else { "Exists" },
        "value": toleration.value,
        "effect": toleration.effect,
        "tolerationSeconds": toleration.seconds,
    })
}
