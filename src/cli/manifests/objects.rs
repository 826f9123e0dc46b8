//! One manifest, put through the same translation as an object from a cluster.

use serde_json::{Value, json};

use super::Node;
use super::yaml::SyntaxError;
use crate::api::{Frameworks, Name, Problem, kueue, names};
use crate::cli::shared::ObjectId;
use crate::cluster::facts::keys::Remark;
use crate::cluster::facts::{Kind, Metadata, Note, Object, Translator, unwatched_owner};
use crate::engine::facts::{Fact, Owner, OwnerKind, OwnerRef, Reading, Terms};

#[derive(Clone)]
pub struct Manifest {
    pub file: Name,
    pub id: ObjectId,
    pub node: Node,
    pub content: Content,
    pub remarks: Vec<Remark>,
}

#[derive(Clone)]
pub enum Content {
    /// A namespace, a queue object, a disruption budget, a node, a volume or a claim.
    Fact(Fact),
    Pods(Box<Pods>),
    /// A ResourceQuota that limits this resource, which gated pods use up.
    CountsGatedPods(Name),
    /// An object of an unknown kind, with keys that are meant for its pods.
    Owner(Box<Reading>),
    /// A PriorityClass or a LimitRange.
    Default,
}

/// A pod, or an object that makes pods.
#[derive(Clone)]
pub struct Pods {
    /// `None` for a pod and a DaemonSet. For a CronJob, one of its Jobs.
    pub owner: Option<Owner>,
    /// A CronJob or a DaemonSet itself. Their files do not say how many pods there will be.
    pub unwatched: Option<Reading>,
    pub template: Node,
}

impl Manifest {
    /// `None` for an object that has no bearing on quota.
    pub(super) fn read(
        file: &Name,
        node: &Node,
        (api_version, kind): (&str, &str),
        namespace: &str,
    ) -> Result<Option<Self>, SyntaxError> {
        let known = Kind::find(api_version, kind);
        if known.is_none() && is_misspelt(api_version, kind) {
            return Err(SyntaxError {
                line: node.nearest(&["kind"]).line,
                message: Problem::new(
                    format!("there is no kind \"{kind:.64}\""),
                    "correct its spelling",
                ),
            });
        }
        let template: Option<&[&str]> = match (api_version, kind) {
            ("v1", "Pod") => Some(&[]),
            ("apps/v1", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet")
            | ("batch/v1", "Job") => Some(&["spec", "template"]),
            ("batch/v1", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template"]),
            ("v1", "LimitRange") | ("scheduling.k8s.io/v1", "PriorityClass") => None,
            _ if known.is_none() => {
                return Ok(Self::of_unknown_kind(
                    file,
                    node,
                    (api_version, kind),
                    namespace,
                ));
            }
            _ if matches!(known, Some(Kind::Runner | Kind::Preemption)) => return Ok(None),
            _ => None,
        };
        let id = identify(node, kind, known, namespace)?;
        let about = |error: SyntaxError| SyntaxError {
            message: error.message.after(format!("{id}: ")),
            line: error.line,
        };
        let refuse = |path: &[&str], message: Problem| {
            let line = node.nearest(path).line;
            about(SyntaxError { line, message })
        };
        let version = api_version.rsplit('/').next().unwrap_or_default();
        if let Some(served) = known.map(Kind::versions).filter(|v| !v.contains(&version)) {
            let message = Problem::new(
                format!("{api_version} is not served"),
                format!("use {}", served.join(" or ")),
            );
            return Err(refuse(&["apiVersion"], message));
        }

        let job = node
            .find(&["spec", "jobTemplate"])
            .filter(|_| kind == "CronJob");
        let read = known
            .filter(|kind| *kind != Kind::PriorityClass)
            .zip(Some(node))
            .or(job.map(|job| (Kind::Job, job)));
        let object = read.map(|(kind, node)| translate(kind, node, &id));
        let Object {
            fact,
            note,
            mut remarks,
            ..
        } = object.transpose().map_err(about)?.unwrap_or_default();
        let content = match (template, fact, note) {
            (Some(path), fact, _) => {
                let missing = || {
                    refuse(
                        path,
                        Problem::new(format!("{} is missing", path.join(".")), "add it"),
                    )
                };
                let template = node.find(path).ok_or_else(missing)?.clone();
                let pod = translate(Kind::Pod, &template, &id).map_err(about)?;
                if !matches!(kind, "Pod" | "Job" | "CronJob") {
                    remarks.extend(pod.remarks);
                }
                let unwatched = known
                    .is_none()
                    .then(|| reading(node, api_version, &id))
                    .flatten();
                let unwatched = unwatched.map(|(reading, own)| {
                    remarks.extend(own);
                    reading
                });
                let owner = match fact {
                    Some(Fact::Owner(_, owner)) => owner.map(|owner| *owner),
                    _ => None,
                };
                Content::Pods(Box::new(Pods {
                    owner,
                    unwatched,
                    template,
                }))
            }
            (_, Some(Fact::PriorityClass(_, None)), _) => {
                return Err(refuse(&["value"], "value must be a whole number".into()));
            }
            (_, Some(fact), _) => Content::Fact(fact),
            (_, _, Some(Note::CountsGatedPods(resource))) => Content::CountsGatedPods(resource),
            _ if read.is_some() => return Ok(None),
            _ => Content::Default,
        };
        Ok(Some(Self {
            file: file.clone(),
            id,
            node: node.clone(),
            content,
            remarks,
        }))
    }

    /// `None` unless it has a key of podgate's or of Kueue's, or is of a kind that Kueue queues.
    fn of_unknown_kind(
        file: &Name,
        node: &Node,
        (api_version, kind): (&str, &str),
        namespace: &str,
    ) -> Option<Self> {
        let id = identify(node, kind, None, namespace).ok()?;
        let (reading, mut remarks) =
            reading(node, api_version, &id).filter(|_| !api_version.starts_with(kueue::GROUP))?;
        let owner = reading.found.as_ref().ok()?;
        let paths = [&["spec", "suspend"][..], &["spec", "runPolicy", "suspend"]];
        let is_suspended = paths.iter().any(|path| {
            node.find(path)
                .is_some_and(|field| field.to_value() == true)
        });
        if is_suspended && owner.labels.get(names::QUEUE_LABEL).is_some() {
            let text = Problem::new(
                "it is suspended, and podgate would not resume it",
                format!("add a {kind} to --frameworks, or set suspend to false"),
            );
            remarks.push(Remark {
                key: "suspend".into(),
                problem: text.at("suspend"),
            });
        }
        let matters = !remarks.is_empty()
            || !owner.labels.is_empty()
            || owner.terms != Terms::default()
            || Frameworks::knows_kind(&kind.to_ascii_lowercase());
        matters.then(|| Self {
            file: file.clone(),
            id,
            node: node.clone(),
            content: Content::Owner(Box::new(reading)),
            remarks,
        })
    }
}

/// The object as a look-up would find it.
fn reading(node: &Node, api_version: &str, id: &ObjectId) -> Option<(Reading, Vec<Remark>)> {
    let metadata = json!({"metadata": node.get("metadata")?.to_value()});
    let metadata = Metadata::of(&stored(metadata, id).to_string()).ok()?;
    let (found, remarks) = unwatched_owner(OwnerKind::Other, &metadata);
    let owner = OwnerRef {
        kind: OwnerKind::Other,
        api_version: api_version.into(),
        kind_name: id.kind.clone(),
        name: id.name.clone(),
        uid: metadata.uid,
    };
    Some((
        Reading {
            namespace: id.namespace.clone(),
            owner,
            found: Ok(found),
        },
        remarks,
    ))
}

/// Such an object would otherwise be skipped as one of an unrelated kind.
fn is_misspelt(api_version: &str, kind: &str) -> bool {
    let is_meant = |known: Kind| {
        known.name().eq_ignore_ascii_case(kind) && Kind::find(api_version, known.name()).is_some()
    };
    !kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') || Kind::all().any(is_meant)
}

fn identify(
    node: &Node,
    kind: &str,
    known: Option<Kind>,
    namespace: &str,
) -> Result<ObjectId, SyntaxError> {
    let field = |name| {
        let text = node.find(&["metadata", name]).and_then(Node::text);
        text.filter(|text| !text.is_empty())
    };
    let generated = || Some(format!("{}{}", field("generateName")?, node.line));
    let name = field("name").map(String::from).or_else(generated);
    let namespaced = match known {
        Some(Kind::Queue(kind)) => kueue::Kind::namespaced(kind),
        Some(Kind::Item(kind)) => kind.is_namespaced(),
        _ => !matches!(kind, "Namespace" | "PriorityClass"),
    };
    let name = name.ok_or_else(|| SyntaxError {
        line: node.nearest(&["metadata", "name"]).line,
        message: Problem::new(
            format!("the {kind} has no metadata.name, or one that is not text"),
            "write one",
        ),
    })?;
    let namespace = namespaced.then(|| field("namespace").unwrap_or(namespace));
    for (key, text) in [("name", Some(&*name)), ("namespace", namespace)] {
        if let Some(text) = text.filter(|text| !is_subdomain(text)) {
            return Err(SyntaxError {
                line: node.nearest(&["metadata", key]).line,
                message: Problem::new(
                    format!("the {kind}'s {key} \"{text:.64}\" is invalid"),
                    "use up to 253 lower-case letters and digits, with - or . between them",
                ),
            });
        }
    }
    Ok(ObjectId::new(kind, namespace.unwrap_or_default(), &name))
}

fn is_subdomain(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_label = |label: &str| {
        !label.is_empty() && label.trim_matches('-') == label && label.chars().all(is_allowed)
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

/// The object as written is tried first, because only its errors can be traced to a line.
fn translate(kind: Kind, node: &Node, id: &ObjectId) -> Result<Object, SyntaxError> {
    let (json, lines) = node.to_json();
    let locate = |message: &str| {
        let (cause, position) = message.rsplit_once(" at line ").unwrap_or((message, ""));
        let index = position.split(' ').next().and_then(|n| n.parse().ok());
        let line = index.and_then(|index: usize| lines.get(index.checked_sub(1)?));
        let cause = cause.split_once("be read (").map_or(cause, |parts| parts.1);
        SyntaxError {
            line: *line.unwrap_or(&node.line),
            message: in_plain_words(&format!("{cause:.300}")),
        }
    };
    let translator = Translator::new(names::DEFAULT_NAMESPACE);
    let attempt = |json: &str| {
        let object = translator.translate(kind, json);
        let object = object.map_err(|error| locate(&error.to_string()))?;
        let problem = match (&object.fact, &object.note) {
            (_, Some(Note::Unreadable(problem))) => Some(&**problem),
            (Some(Fact::Pod(pod)), _) => (pod.template.fault.as_ref().map(Problem::what))
                .filter(|fault| fault.contains(" at line ")),
            _ => None,
        };
        match problem {
            Some(problem) => Err(locate(problem)),
            None => Ok(object),
        }
    };
    if node.get("metadata").is_some() {
        Metadata::of(&json).map_err(|error| locate(&error.to_string()))?;
    }
    attempt(&json)?;
    attempt(&stored(node.to_value(), id).to_string())
}

/// serde names Rust's types.
fn in_plain_words(cause: &str) -> Problem {
    let Some((found, wanted)) = cause.rsplit_once(", expected ") else {
        return cause.into();
    };
    let (wanted, way_out) = match wanted {
        "a string" if found.contains('`') => ("a string", Some("put the value in quotes")),
        "u32" | "u64" => (
            "a whole number, 0 or more",
            Some("write one without quotes"),
        ),
        "i32" | "i64" => ("a whole number", Some("write one without quotes")),
        "a sequence" => ("a list", None),
        _ if wanted.starts_with("struct ") => ("a mapping", None),
        _ => (wanted, None),
    };
    let problem = Problem::from(format!("{found}, expected {wanted}"));
    way_out.into_iter().fold(problem, Problem::with_way_out)
}

/// Fills in what the API server would. Status is dropped, as it is when a file is applied, except
/// for that of a Node, which brings its own.
pub(super) fn stored(mut object: Value, id: &ObjectId) -> Value {
    let mut patch = json!({
        "metadata": {"name": id.name, "namespace": id.namespace, "uid": id.to_string()},
    });
    if &*id.kind != "Node" {
        patch["status"] = Value::Null;
    }
    if &*id.kind == "Namespace" {
        patch["metadata"]["labels"] = json!({names::NAMESPACE_NAME_LABEL: id.name});
    }
    json_patch::merge(&mut object, &patch);
    object
}
