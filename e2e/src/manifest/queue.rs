//! A ClusterQueue or a Cohort in a few words.

use serde_json::{Value, json};

use super::merge;

/// Its names are local to a scene, which prefixes them. It selects every namespace.
#[derive(Clone)]
pub struct Queue {
    pub(crate) name: String,
    pub(crate) version: &'static str,
    cohort: Option<String>,
    /// Each group's flavors, with their `resources` lists.
    groups: Vec<Vec<(String, Vec<Value>)>>,
    patch: Value,
}

impl Queue {
    /// A nominal quota of `millicores` in the flavor `default`.
    pub fn new(name: &str, millicores: u64) -> Self {
        Self::empty(name).group("default", &[("cpu", &format!("{millicores}m"))])
    }

    /// Covers nothing yet.
    pub fn empty(name: &str) -> Self {
        Self {
            name: name.into(),
            version: "v1beta2",
            cohort: None,
            groups: Vec::new(),
            patch: json!({}),
        }
    }

    /// Starts a resource group with its first flavor's nominal quotas.
    pub fn group(mut self, flavor: &str, quotas: &[(&str, &str)]) -> Self {
        self.groups.push(Vec::new());
        self.flavor(flavor, quotas)
    }

    /// Adds a flavor to the last resource group.
    pub fn flavor(mut self, flavor: &str, quotas: &[(&str, &str)]) -> Self {
        let resources = quotas.iter();
        let resources = resources.map(|(name, quota)| json!({"name": name, "nominalQuota": quota}));
        let group = self.groups.last_mut().expect("a group comes first");
        group.push((flavor.into(), resources.collect()));
        self
    }

    /// Sets `borrowingLimit` or `lendingLimit` on the last resource named.
    pub fn limit(mut self, field: &str, quantity: &str) -> Self {
        let flavors = self.groups.iter_mut().flatten();
        let resource = flavors.flat_map(|(_, resources)| resources).last();
        resource.expect("a resource comes first")[field] = json!(quantity);
        self
    }

    /// A ClusterQueue's cohort, or a Cohort's parent.
    pub fn cohort(mut self, cohort: &str) -> Self {
        self.cohort = Some(cohort.into());
        self
    }

    /// The API version to write it in, with that version's spellings.
    pub fn version(mut self, version: &'static str) -> Self {
        self.version = version;
        self
    }

    pub fn within(self, policy: &str) -> Self {
        self.spec(json!({"preemption": {"withinClusterQueue": policy}}))
    }

    pub fn reclaim(self, policy: &str) -> Self {
        self.spec(json!({"preemption": {"reclaimWithinCohort": policy}}))
    }

    /// Lets it preempt while borrowing, up to that priority.
    pub fn borrow(self, threshold: i32) -> Self {
        let policy = json!({"policy": "LowerPriority", "maxPriorityThreshold": threshold});
        self.spec(json!({"preemption": {"borrowWithinCohort": policy}}))
    }

    pub fn weight(self, weight: u32) -> Self {
        self.spec(json!({"fairSharing": {"weight": weight}}))
    }

    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        merge(
            &mut self.patch,
            json!({"metadata": {"annotations": {key: value}}}),
        );
        self
    }

    /// Merges anything else into the spec.
    pub fn spec(mut self, patch: Value) -> Self {
        merge(&mut self.patch, json!({"spec": patch}));
        self
    }

    pub(crate) fn flavors(&self) -> impl Iterator<Item = &str> {
        self.groups.iter().flatten().map(|(name, _)| name.as_str())
    }

    pub(crate) fn manifest(&self, kind: &str, prefixed: impl Fn(&str) -> String) -> Value {
        let mut spec = json!({});
        if kind == "ClusterQueue" {
            spec["namespaceSelector"] = json!({});
        }
        let field = match (kind, self.version) {
            ("Cohort", "v1alpha1") => "parent",
            ("Cohort", _) => "parentName",
            (_, "v1beta1") => "cohort",
            _ => "cohortName",
        };
        if let Some(cohort) = &self.cohort {
            spec[field] = json!(prefixed(cohort));
        }
        let groups = self.groups.iter().map(|flavors| {
            let covered: Vec<_> = flavors[0].1.iter().map(|r| &r["name"]).collect();
            let flavors = flavors.iter();
            let flavors =
                flavors.map(|(name, list)| json!({"name": prefixed(name), "resources": list}));
            json!({"coveredResources": covered, "flavors": flavors.collect::<Value>()})
        });
        if !self.groups.is_empty() {
            spec["resourceGroups"] = groups.collect();
        }
        let mut manifest = json!({
            "apiVersion": format!("kueue.x-k8s.io/{}", self.version),
            "kind": kind,
            "metadata": {"name": prefixed(&self.name)},
            "spec": spec,
        });
        merge(&mut manifest, self.patch.clone());
        manifest
    }
}
