//! Waits for a scene's Jobs, which may have no pods to watch.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Scene;
use crate::cluster::text;
use crate::{RESERVATION_ANNOTATION, SUSPENDED_ANNOTATION, WAITING_ANNOTATION, condition};

fn annotation<'a>(job: &'a Value, key: &str) -> &'a str {
    text(&job["metadata"]["annotations"][key])
}

/// Of any kind.
pub fn is_suspended(job: &Value) -> bool {
    job["spec"]["suspend"] == true || job["spec"]["runPolicy"]["suspend"] == true
}

impl Scene {
    /// Waits until the Job is suspended and gives `reason`. Returns its waiting annotation.
    pub async fn queued(&self, job: &Value, reason: &str) -> Result<String> {
        let says_so = |job: &Value| {
            is_suspended(job) && annotation(job, WAITING_ANNOTATION).starts_with(reason)
        };
        let what = format!(
            "{} is suspended with the reason {reason}",
            job["metadata"]["name"]
        );
        let job = self.until_object(job, &what, says_so).await?;
        Ok(annotation(&job, WAITING_ANNOTATION).into())
    }

    /// Waits until the Job has the condition `Complete` or `Failed`, whichever is named.
    pub async fn ended(&self, job: &Value, how: &str) -> Result<Value> {
        let what = format!("{} is {how}", job["metadata"]["name"]);
        self.until_object(job, &what, |job| condition(job, how)["status"] == "True")
            .await
    }

    /// As a person would.
    pub async fn set_suspend(&self, job: &Value, suspend: bool) -> Result<Value> {
        self.note(format!(
            "set suspend of {} to {suspend}",
            job["metadata"]["name"]
        ));
        self.patch(job, json!({"spec": {"suspend": suspend}})).await
    }

    /// The name and the waiting annotation of each.
    pub async fn suspended_jobs(&self) -> Result<Vec<(String, String)>> {
        let jobs = self.jobs().await?;
        let suspended = jobs.iter().filter(|job| job["spec"]["suspend"] == true);
        let entry = |job: &Value| {
            (
                text(&job["metadata"]["name"]).into(),
                annotation(job, WAITING_ANNOTATION).into(),
            )
        };
        Ok(suspended.map(entry).collect())
    }

    pub(super) async fn jobs_caught_up(&self) -> Result<()> {
        for job in self.jobs().await? {
            let (status, has) = (&job["status"], |key| !annotation(&job, key).is_empty());
            let is_at_rest = match (job["spec"]["suspend"] == true, has(RESERVATION_ANNOTATION)) {
                (true, _) => has(WAITING_ANNOTATION) || !has(SUSPENDED_ANNOTATION),
                (false, true) => ["active", "succeeded", "failed"]
                    .iter()
                    .any(|count| status[count].as_u64() > Some(0)),
                (false, false) => status["startTime"].is_string(),
            };
            ensure!(is_at_rest, "Job {} lags", job["metadata"]["name"]);
        }
        Ok(())
    }

    async fn jobs(&self) -> Result<Vec<Value>> {
        let (namespaces, mut jobs) = (self.state.lock().unwrap().namespaces.clone(), Vec::new());
        for namespace in &namespaces {
            jobs.extend(self.list("batch/v1", "Job", Some(namespace)).await?);
        }
        Ok(jobs)
    }
}
