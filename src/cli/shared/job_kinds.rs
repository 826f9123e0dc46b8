//! The kinds of job that a cluster serves, for the commands that edit jobs without an engine.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use serde_json::Value;

use crate::api::{Frameworks, SUSPEND_FIELDS};
use crate::cluster::api_server::{ApiServer, Failure};
use crate::cluster::paths::{self, Endpoint};

pub struct JobKind {
    /// In lower case.
    pub word: String,
    endpoint: Endpoint,
}

impl JobKind {
    /// Of Job, the built-in kinds and `others`, which are each `Kind.version.group`.
    pub async fn served(api: &ApiServer, others: &[String]) -> Result<Vec<Self>, Failure> {
        let all = Frameworks::all();
        let names = all.suspended_kinds().map(|own| &own.kind).chain(others);
        let mut served = vec![Self {
            word: "job".into(),
            endpoint: Endpoint::new("batch", "v1", "jobs"),
        }];
        for name in names {
            let mut parts = name.splitn(3, '.');
            let [kind, version, group] = std::array::from_fn(|_| parts.next().unwrap_or_default());
            let list = api
                .find_as::<APIResourceList>(&paths::discovery(group, version))
                .await?;
            let mut resources = list.unwrap_or_default().resources.into_iter();
            let found = resources.find(|one| one.kind == kind && !one.name.contains('/'));
            served.extend(found.map(|found| Self {
                word: kind.to_ascii_lowercase(),
                endpoint: Endpoint::new(group, version, &found.name),
            }));
        }
        Ok(served)
    }

    pub fn collection(&self, namespace: Option<&str>) -> String {
        self.endpoint.collection(namespace)
    }

    pub fn object(&self, namespace: &str, name: &str) -> String {
        self.endpoint.object(Some(namespace), name)
    }
}

/// The field by which the job is suspended, if it is.
pub fn suspended_by(job: &Value) -> Option<&'static str> {
    SUSPEND_FIELDS
        .into_iter()
        .find(|field| job.pointer(field).is_some_and(|value| *value == true))
}
