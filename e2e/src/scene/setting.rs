//! Creates a scene's queues, workloads and users.

use anyhow::{Result, ensure};
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::api::PostParams;
use kube::{Api, Client};
use serde_json::{Value, json};

use super::Scene;
use crate::{Queue, Workload, condition, eventually, reference};

const KUEUE: &str = "kueue.x-k8s.io/v1beta2";

impl Scene {
    /// Like [`apply_queue`](Self::apply_queue), and waits until podgate reports it as active.
    pub async fn queue(&self, queue: &Queue) -> Result<Value> {
        let stored = self.apply_queue(queue).await?;
        let generation = &stored["metadata"]["generation"];
        let current =
            |queue: &Value| condition(queue, "Active")["observedGeneration"] == *generation;
        self.until_object(&stored, "podgate has read the ClusterQueue", current)
            .await?;
        let local = reference(KUEUE, "LocalQueue", self.namespace(), &queue.name);
        let active = |queue: &Value| condition(queue, "Active")["status"] == "True";
        self.until_object(&local, "the LocalQueue is active", active)
            .await?;
        Ok(stored)
    }

    /// Creates or edits a ClusterQueue, with its flavors and a LocalQueue of the unprefixed name.
    pub async fn apply_queue(&self, queue: &Queue) -> Result<Value> {
        let stored = self.apply_with_flavors(queue, "ClusterQueue").await?;
        self.local_queue(self.namespace(), &queue.name, &queue.name)
            .await?;
        Ok(stored)
    }

    /// Creates or edits a Cohort, with its flavors.
    pub async fn cohort(&self, cohort: &Queue) -> Result<Value> {
        self.apply_with_flavors(cohort, "Cohort").await
    }

    pub async fn local_queue(
        &self,
        namespace: &str,
        name: &str,
        cluster_queue: &str,
    ) -> Result<Value> {
        let mut queue = reference(KUEUE, "LocalQueue", namespace, name);
        queue["spec"] = json!({"clusterQueue": self.name(cluster_queue)});
        self.apply(&queue).await
    }

    /// Creates or edits a ResourceFlavor. A queue creates those that it misses, with no spec.
    pub async fn flavor(&self, name: &str, spec: Value) -> Result<Value> {
        let mut flavor = self.kueue_object("ResourceFlavor", name);
        flavor["spec"] = spec;
        self.apply(&flavor).await
    }

    /// A reference to one of the scene's cluster-scoped queue objects.
    pub fn kueue_object(&self, kind: &str, name: &str) -> Value {
        json!({"apiVersion": KUEUE, "kind": kind, "metadata": {"name": self.name(name)}})
    }

    /// The workload as a `Pod`, `Deployment`, `StatefulSet` or `Job`, not yet sent.
    pub async fn manifest(&self, kind: &str, workload: &Workload) -> Result<Value> {
        let class = self.name(&format!("priority{}", workload.priority));
        let mut object = reference("scheduling.k8s.io/v1", "PriorityClass", "", &class);
        if !self.owns(&object) {
            object["value"] = json!(workload.priority);
            self.apply(&object).await?;
            self.admits_priority_class(&class).await?;
        }
        Ok(self.placed(&workload.manifest(kind, &class)))
    }

    /// Creates one bare pod.
    pub async fn pod(&self, workload: &Workload) -> Result<Value> {
        self.create(&self.manifest("Pod", workload).await?).await
    }

    /// Creates or edits a Deployment.
    pub async fn deployment(&self, workload: &Workload) -> Result<Value> {
        self.apply(&self.manifest("Deployment", workload).await?)
            .await
    }

    /// Creates or edits a StatefulSet.
    pub async fn stateful_set(&self, workload: &Workload) -> Result<Value> {
        self.apply(&self.manifest("StatefulSet", workload).await?)
            .await
    }

    pub async fn job(&self, workload: &Workload) -> Result<Value> {
        self.create(&self.manifest("Job", workload).await?).await
    }

    /// Protects all `replicas` of an app, and waits until the budget is in force.
    pub async fn protect(&self, app: &str, replicas: u32) -> Result<Value> {
        let mut budget = reference("policy/v1", "PodDisruptionBudget", self.namespace(), app);
        budget["spec"] =
            json!({"minAvailable": replicas, "selector": {"matchLabels": {"app": app}}});
        self.apply(&budget).await?;
        let counted =
            |budget: &Value| budget["status"]["currentHealthy"].as_u64() >= Some(replicas.into());
        self.until_object(&budget, "the budget counts its pods", counted)
            .await
    }

    /// A user with every right within the scene's namespace, and none outside it.
    pub async fn tenant(&self) -> Result<Client> {
        let user = self.name("tenant");
        let rbac = "rbac.authorization.k8s.io/v1";
        let mut binding = reference(rbac, "RoleBinding", self.namespace(), &user);
        binding["roleRef"] = json!({"kind": "ClusterRole", "name": "cluster-admin"});
        binding["subjects"] = json!([{"kind": "User", "name": user}]);
        self.apply(&binding).await?;

        let client = self.client_as(&user, &[])?;
        let reviews = Api::<SelfSubjectAccessReview>::all(client.clone());
        let request = json!({"namespace": self.namespace(), "verb": "create", "resource": "pods"});
        let review = serde_json::from_value(json!({"spec": {"resourceAttributes": request}}))?;
        eventually("the tenant has its rights", async || {
            let answer = reviews.create(&PostParams::default(), &review).await?;
            ensure!(answer.status.is_some_and(|status| status.allowed), "denied");
            Ok(())
        })
        .await?;
        Ok(client)
    }

    /// Admission reads priority classes from a cache. Its complaint about a missing one comes
    /// before any webhook is called, so this works while podgate is down too.
    async fn admits_priority_class(&self, class: &str) -> Result<()> {
        let mut pod = Workload::unqueued("probe", 1).manifest("Pod", class);
        pod["metadata"]["namespace"] = json!(self.namespace());
        // Contradicts the class, so that the pod is refused either way.
        pod["spec"]["priority"] = json!(i32::MIN);
        eventually("the priority class is known", async || {
            let message = crate::refusal(self.cluster.create(&pod).await)?;
            ensure!(!message.contains("no PriorityClass"), "{message}");
            Ok(())
        })
        .await
    }

    async fn apply_with_flavors(&self, queue: &Queue, kind: &str) -> Result<Value> {
        for name in queue.flavors() {
            let flavor = self.kueue_object("ResourceFlavor", name);
            if !self.owns(&flavor) {
                self.apply(&flavor).await?;
            }
        }
        self.apply(&queue.manifest(kind, |name| self.name(name)))
            .await
    }

    fn owns(&self, object: &Value) -> bool {
        let key = |object: &Value| (object["kind"].clone(), object["metadata"]["name"].clone());
        let state = self.state.lock().unwrap();
        state
            .cluster_scoped
            .iter()
            .any(|own| key(own) == key(object))
    }
}
