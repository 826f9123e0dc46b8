//! PodDisruptionBudgets, read as the Eviction API reads them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::{Metadata, Object, queues};
use crate::engine::facts::{Budget, Fact};

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawBudget {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    selector: Option<LabelSelector>,
    unhealthy_pod_eviction_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    disruptions_allowed: i32,
    current_healthy: i32,
    desired_healthy: i32,
}

pub fn translate(json: &str) -> serde_json::Result<Object> {
    let RawBudget {
        metadata,
        spec,
        status,
    } = serde_json::from_str(json)?;
    let is_current = status.observed_generation >= metadata.generation;
    let allowed = u32::try_from(status.disruptions_allowed).unwrap_or(0);
    let budget = Budget {
        selector: (spec.selector.as_ref()).and_then(|selector| queues::selector(selector).ok()),
        allowed: if is_current { allowed } else { 0 },
        unready_is_free: spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow")
            || (status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy),
    };
    let fact = Fact::Budget {
        namespace: metadata.namespace.clone(),
        name: metadata.name.clone(),
        budget: Some(budget),
    };
    Ok(Object::new(&metadata, fact))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::facts::Kind;
    use crate::cluster::facts::tests::translate;

    #[test]
    fn a_lagging_status_allows_nothing() {
        for (observed, expected) in [(2, 3), (1, 0)] {
            let budget = json!({
                "metadata": {"generation": 2},
                "status": {"observedGeneration": observed, "disruptionsAllowed": 3},
            });
            let Some(Fact::Budget { budget, .. }) = translate(Kind::Budget, &budget).fact else {
                panic!("not a budget");
            };
            assert_eq!(budget.unwrap().allowed, expected);
        }
    }
}
