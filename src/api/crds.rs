//! The CustomResourceDefinitions, generated from the resource types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Resource;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::kueue::{self, Kind};
use super::names::APP_LABEL;
use super::preemption::{Preemption, PreemptionSpec, PreemptionStatus};
use super::usage;

pub fn all() -> Vec<CustomResourceDefinition> {
    let queues = Kind::ALL.map(queue_definition);
    (queues
        .into_iter()
        .chain([preemption_definition(), usage_definition()]))
    .map(|definition| serde_json::from_value(definition).expect("a test generates every CRD"))
    .collect()
}

/// Every CRD, as one YAML stream.
pub fn yaml() -> String {
    let documents: Vec<String> = all().iter().map(document).collect();
    documents.join("---\n")
}

fn document(crd: &CustomResourceDefinition) -> String {
    serde_saphyr::to_string(crd).expect("all keys are strings")
}

fn queue_definition(kind: Kind) -> Value {
    let count = |name, field: &str| column(name, "integer", &format!(".status.{field}"));
    let pending = count("Pending Workloads", "pendingWorkloads");
    let admitted = count("Admitted Workloads", "admittedWorkloads");
    let active = column(
        "Active",
        "string",
        ".status.conditions[?(@.type==\"Active\")].status",
    );
    let (short_names, columns, mut schema, description): (&[&str], _, _, _) = match kind {
        Kind::ClusterQueue => (
            &["cq"],
            vec![
                column("Cohort", "string", ".spec['cohortName','cohort']"),
                wide(column("Strategy", "string", ".spec.queueingStrategy")),
                pending,
                wide(admitted),
                active,
            ],
            with_status::<kueue::ClusterQueueSpec, kueue::ClusterQueueStatus>(),
            "A pool of quota. Pods reach it through a LocalQueue.",
        ),
        Kind::Cohort => (
            &["co"],
            vec![column("Parent", "string", ".spec['parentName','parent']")],
            with_status::<kueue::CohortSpec, kueue::CohortStatus>(),
            "A group of ClusterQueues and other cohorts that lend each other idle quota.",
        ),
        Kind::LocalQueue => (
            &["lq", "queue", "queues"],
            vec![
                column("ClusterQueue", "string", ".spec.clusterQueue"),
                pending,
                admitted,
                active,
            ],
            with_status::<kueue::LocalQueueSpec, kueue::LocalQueueStatus>(),
            "A namespace's way into a ClusterQueue. Pods name it in the label \
             kueue.x-k8s.io/queue-name; the one called default takes pods that name none.",
        ),
        Kind::ResourceFlavor => (
            &["rf", "flavor", "flavors"],
            vec![],
            json!({"properties": {"spec": schema_of::<kueue::ResourceFlavorSpec>()}}),
            "A kind of node with its own quota, such as spot instances or one model of GPU.",
        ),
        Kind::WorkloadPriorityClass => (
            &["wpc"],
            vec![column("Value", "integer", ".value")],
            schema_of::<kueue::WorkloadPriorityClass>(),
            "A priority that counts only in queues. Pods name it in the label \
             kueue.x-k8s.io/priority-class; the one called default serves pods that name none.",
        ),
    };
    if kind == Kind::LocalQueue {
        schema["required"] = json!(["spec"]);
    }
    let subresources = (schema["properties"].get("status")).map(|_| json!({"status": {}}));
    let mut version = version(schema, description, columns);
    version["subresources"] = json!(subresources);
    let names = json!({"kind": kind.name(), "plural": kind.plural(), "shortNames": short_names});
    definition(
        kueue::GROUP,
        names,
        kind.namespaced(),
        kind.versions(),
        &version,
    )
}

/// No status subresource: a record's spec and status go in one write.
fn preemption_definition() -> Value {
    let mut schema = with_status::<PreemptionSpec, PreemptionStatus>();
    schema["required"] = json!(["spec"]);
    let columns = vec![
        column("ClusterQueue", "string", ".spec.clusterQueue"),
        column("For", "string", ".spec.claimants[0].pod.name"),
        column("First Victim", "string", ".spec.victims[0].pod.name"),
        column("Rule", "string", ".spec.victims[0].rule"),
        column("Phase", "string", ".status.phase"),
    ];
    let description = "One decision to take quota away from pods. Only podgate writes these.";
    definition(
        &Preemption::group(&()),
        json!({"kind": Preemption::kind(&()), "plural": Preemption::plural(&())}),
        false,
        &[&Preemption::version(&())],
        &version(schema, description, columns),
    )
}

fn usage_definition() -> Value {
    let schema =
        json!({"properties": {"spec": schema_of::<usage::Checkpoint>()}, "required": ["spec"]});
    let columns = vec![
        column("Since", "string", ".spec.since"),
        column("Written", "date", ".spec.at"),
    ];
    let description =
        "The past usage of the ClusterQueue of the same name, which `podgate usage` reads.";
    definition(
        &Preemption::group(&()),
        json!({"kind": usage::KIND, "plural": usage::PLURAL}),
        false,
        &[&Preemption::version(&())],
        &version(schema, description, columns),
    )
}

fn definition(group: &str, names: Value, namespaced: bool, all: &[&str], shared: &Value) -> Value {
    let versions = all.iter().map(|name| {
        let mut version = shared.clone();
        version["name"] = json!(name);
        version["storage"] = json!(*name == all[0]);
        version
    });
    json!({
        "metadata": {
            "name": format!("{}.{group}", names["plural"].as_str().unwrap_or_default()),
            "labels": {APP_LABEL: "podgate"},
        },
        "spec": {
            "group": group,
            "names": names,
            "scope": if namespaced { "Namespaced" } else { "Cluster" },
            "conversion": {"strategy": "None"},
            "versions": versions.collect::<Vec<_>>(),
        },
    })
}

fn version(mut schema: Value, description: &str, mut columns: Vec<Value>) -> Value {
    schema["type"] = json!("object");
    schema["description"] = json!(description);
    columns.push(column("Age", "date", ".metadata.creationTimestamp"));
    json!({
        "served": true,
        "schema": {"openAPIV3Schema": schema},
        "additionalPrinterColumns": columns,
    })
}

fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

fn wide(mut column: Value) -> Value {
    column["priority"] = json!(1);
    column
}

fn with_status<Spec: JsonSchema, Status: JsonSchema>() -> Value {
    json!({"properties": {"spec": schema_of::<Spec>(), "status": schema_of::<Status>()}})
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    (settings.with_transform(RecursiveTransform(make_structural)))
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// Leaves only what the API server accepts. A null is then pruned, as if the field were absent.
fn make_structural(schema: &mut Schema) {
    schema.remove("title");
    schema.remove("nullable");
    if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
        schema.remove("additionalProperties");
    }
    // Rust's zero values must not be stored in objects; the API's own defaults are all enums.
    match schema.get_mut("enum") {
        Some(Value::Array(values)) => values.retain(|value| !value.is_null()),
        _ => drop(schema.remove("default")),
    }
    if schema
        .get("format")
        .is_some_and(|format| format == "uint32")
    {
        schema.insert("format".into(), json!("int64"));
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    #[test]
    fn the_shipped_crds_are_current() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("manifests/crds");
        for crd in all() {
            let path = folder.join(format!("{}.yaml", crd.spec.names.plural));
            if std::env::var_os("UPDATE_MANIFESTS").is_some() {
                fs::write(&path, document(&crd)).unwrap();
            }
            assert!(
                fs::read_to_string(&path).is_ok_and(|text| text == document(&crd)),
                "{} is stale; run `UPDATE_MANIFESTS=1 cargo test --workspace --lib shipped`",
                path.display()
            );
        }
        assert_eq!(fs::read_dir(folder).unwrap().count(), all().len());
    }

    #[test]
    fn the_printed_stream_holds_every_crd() {
        let printed: Vec<CustomResourceDefinition> = serde_saphyr::from_multiple(&yaml()).unwrap();
        assert_eq!(printed, all());
    }
}
