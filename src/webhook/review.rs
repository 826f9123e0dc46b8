//! An AdmissionReview in, its answer out. A pure function, so any replica can answer.

use base64::prelude::{BASE64_STANDARD, Engine};
use json_patch::Patch;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;

use super::job::Job;
use super::mutation::Object;
use crate::api::Frameworks;
use crate::api::names::PROBE;
use crate::api::names::exempt_namespaces;

const API_VERSION: &str = "admission.k8s.io/v1";

pub struct Reviewer {
    pub own_namespace: String,
    pub frameworks: Frameworks,
    /// Told to a probe, so that a replica can see whether its own URL is the one being called.
    pub url: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error("the body is not an AdmissionReview: {0}")]
    Review(serde_json::Error),
    #[error("apiVersion is not {API_VERSION}; set admissionReviewVersions to [v1]")]
    Version,
    #[error("request.object cannot be read: {0}")]
    Object(serde_json::Error),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: String,
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    uid: String,
    kind: Kind,
    operation: String,
    namespace: Option<String>,
    #[serde(default)]
    user_info: User,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Kind {
    #[serde(default)]
    group: String,
    #[serde(default)]
    version: String,
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
    groups: Option<Vec<String>>,
}

impl Reviewer {
    /// Only a pod that is past a limit is denied: many clients take a denial for a permanent failure.
    pub fn answer(&self, body: &[u8]) -> Result<Vec<u8>, Malformed> {
        let review: Review = serde_json::from_slice(body).map_err(Malformed::Review)?;
        if review.api_version != API_VERSION {
            return Err(Malformed::Version);
        }
        let mut response = json!({"uid": review.request.uid, "allowed": true});
        match self.patch(&review.request)? {
            Ok(patch) if patch.is_empty() => {}
            Ok(patch) => {
                response["patchType"] = json!("JSONPatch");
                response["patch"] = BASE64_STANDARD.encode(patch.to_string()).into();
            }
            Err(message) => {
                response["allowed"] = json!(false);
                response["status"] = json!({"code": 422, "reason": "Invalid", "message": message});
            }
        }
        let answer =
            json!({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response});
        Ok(answer.to_string().into_bytes())
    }

    /// The inner error is why the object is denied.
    fn patch(&self, request: &Request) -> Result<Result<Patch, String>, Malformed> {
        let object = || parse::<Object>(request.object);
        let namespace = request.namespace.as_deref().unwrap_or_default();
        let exempt = exempt_namespaces(&self.own_namespace).contains(&namespace);
        let patch = match (
            &*request.operation,
            &*request.kind.group,
            &*request.kind.kind,
        ) {
            ("CREATE", "", "Pod") if !exempt => {
                let pod = object()?;
                match pod.excess() {
                    _ if pod.claims_to_mirror() && request.user_info.is_node() => Patch::default(),
                    Some(excess) => return Ok(Err(excess)),
                    None => pod.gate(),
                }
            }
            ("CREATE", "batch", "Job") if !exempt && self.frameworks.suspends_jobs() => {
                parse::<Job>(request.object)?.queue()
            }
            ("UPDATE", "batch", "Job") => {
                parse::<Job>(request.object)?.unmark(&parse(request.old_object)?)
            }
            ("CREATE", "coordination.k8s.io", "Lease") => {
                object()?.annotate(PROBE, self.url.as_deref().unwrap_or("service"))
            }
            (operation, group, kind) => {
                let mut kinds = self.frameworks.suspended_kinds();
                let found = kinds.find(|own| own.names() == [kind, &request.kind.version, group]);
                let job = |own, object: Option<&RawValue>| {
                    Job::described(own, object.map_or("null", RawValue::get))
                        .map_err(Malformed::Object)
                };
                match (operation, found) {
                    ("CREATE", Some(own)) if !exempt => job(own, request.object)?.queue(),
                    ("UPDATE", Some(own)) => {
                        job(own, request.object)?.unmark(&job(own, request.old_object)?)
                    }
                    _ => Patch::default(),
                }
            }
        };
        Ok(Ok(patch))
    }
}

fn parse<T: DeserializeOwned>(object: Option<&RawValue>) -> Result<T, Malformed> {
    serde_json::from_str(object.map_or("null", RawValue::get)).map_err(Malformed::Object)
}

impl User {
    fn is_node(&self) -> bool {
        self.username.starts_with("system:node:")
            && self.groups.iter().flatten().any(|g| g == "system:nodes")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn answer(body: &[u8]) -> Result<Value, Malformed> {
        let reviewer = Reviewer {
            own_namespace: "podgate-system".into(),
            frameworks: Frameworks::all(),
            url: None,
        };
        Ok(serde_json::from_slice(&reviewer.answer(body)?).unwrap())
    }

    /// The review of a tenant's new pod, with `changes` merged into the request.
    fn review(changes: Value) -> Vec<u8> {
        let mut request = json!({
            "uid": "7", "kind": {"group": "", "kind": "Pod"}, "operation": "CREATE",
            "namespace": "team", "userInfo": {"username": "tenant"}, "object": {},
        });
        json_patch::merge(&mut request, &changes);
        serde_json::to_vec(&json!({"apiVersion": API_VERSION, "request": request})).unwrap()
    }

    fn is_patched(changes: Value) -> bool {
        let response = &answer(&review(changes)).unwrap()["response"];
        assert_eq!(response["uid"], "7");
        assert_eq!(response["allowed"], true);
        response.get("patch").is_some()
    }

    #[test]
    fn only_new_pods_outside_the_system_namespaces_are_patched() {
        assert!(is_patched(json!({})));
        for changes in [
            json!({"namespace": "kube-system"}),
            json!({"namespace": "podgate-system"}),
            json!({"operation": "UPDATE"}),
            json!({"operation": "DELETE", "object": null}),
            json!({"kind": {"group": "apps", "kind": "Deployment"}}),
            json!({"kind": {"kind": "Binding"}}),
        ] {
            assert!(!is_patched(changes.clone()), "{changes}");
        }
    }

    #[test]
    fn a_mirror_pod_is_known_by_its_creator() {
        let mirror = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}});
        let node = json!({"username": "system:node:n1", "groups": ["system:nodes"]});
        assert!(!is_patched(json!({"object": mirror, "userInfo": node})));
        assert!(is_patched(json!({"object": mirror})));
        assert!(is_patched(json!({"userInfo": node})));
        let namesake = json!({"username": "system:node:n1"});
        assert!(is_patched(json!({"object": mirror, "userInfo": namesake})));
    }

    #[test]
    fn a_pod_that_cannot_be_read_is_never_let_through() {
        for body in [
            b"".to_vec(),
            b"\xff\xfe".to_vec(),
            b"[".repeat(100_000),
            br#"{"apiVersion": "admission.k8s.io/v1"}"#.to_vec(),
            review(json!({"uid": null})),
            review(json!({"object": null})),
            review(json!({"object": {"spec": {"schedulingGates": {}}}})),
        ] {
            assert!(answer(&body).is_err(), "{}", String::from_utf8_lossy(&body));
        }
    }

    #[test]
    fn unknown_fields_may_nest_to_any_depth() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        let body = String::from_utf8(review(json!({"object": {"later": "DEEP"}}))).unwrap();
        let response = answer(body.replace("\"DEEP\"", &deep).as_bytes()).unwrap();
        assert_eq!(response["response"]["patchType"], "JSONPatch");
    }

    proptest::proptest! {
        #[test]
        fn a_damaged_review_is_refused_or_answered(edits: Vec<(proptest::sample::Index, u8)>) {
            let spec = json!({"nodeName": "n", "schedulingGates": [{"name": "g"}], "affinity": {}});
            let whole = review(json!({"object": {"metadata": {"labels": {}}, "spec": spec}}));
            for (position, byte) in edits {
                let mut body = whole.clone();
                *position.get_mut(&mut body) = byte;
                if let Ok(answer) = answer(&body) {
                    assert_eq!(answer["response"]["allowed"], true);
                }
            }
        }
    }
}
