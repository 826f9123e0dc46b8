//! Copies a real cluster into the model.

use std::collections::BTreeMap;

use super::{World, convert};
use crate::api::Name;
use crate::cli::live::Live;
use crate::cli::manifests::{Content, Defaults, Manifest, Node, Source};
use crate::cluster::api_server::Failure;
use crate::cluster::facts::{Kind, is_managed};
use crate::cluster::read::for_each_item;
use crate::engine::facts::{Fact, Owner, OwnerKind, Pod, PodPhase};
use crate::engine::items::ItemKind;
use crate::sim;

impl World {
    /// `relabelled` are the namespaces that may be about to opt in, which charges what runs there.
    pub(super) async fn import(&mut self, live: &Live, relabelled: &[Name]) -> anyhow::Result<()> {
        self.defaults = Defaults::of_cluster(&live.reader.api).await?;
        let (mut owners, mut pods) = (BTreeMap::<Name, Owner>::new(), Vec::new());
        for fact in live.facts_with(relabelled, |_, _| {}).await? {
            match fact {
                Fact::PodList { pods: listed, .. } | Fact::UnlabelledPods { pods: listed, .. } => {
                    pods.extend(listed);
                }
                Fact::Owner(uid, owner) => owners.extend(owner.map(|owner| (uid, *owner))),
                Fact::Budget { .. } => {}
                fact => {
                    if matches!(&fact, Fact::Item(key, _) if key.kind == ItemKind::Node) {
                        self.notes.insert(convert::limits_of(ItemKind::Node).into());
                    }
                    self.configure(fact)
                }
            }
        }
        pods.retain(|pod| matches!(pod.phase, PodPhase::Pending | PodPhase::Running));
        pods.sort_by_key(|pod| (pod.created_at, pod.version));
        let mut families = BTreeMap::<Option<Name>, Vec<Pod>>::new();
        for pod in pods {
            let direct = pod.template.controller.as_ref();
            let set = direct.filter(|direct| direct.kind == OwnerKind::ReplicaSet);
            let above = set.and_then(|set| owners.get(&set.uid)?.controller.as_ref());
            let top = above.or(direct).map(|top| top.uid.clone());
            families.entry(top).or_default().push(pod);
        }

        for budget in self.read(live, Kind::Budget).await? {
            self.model.apply_budget(convert::budget(&budget)?);
        }
        for kind in [Kind::Deployment, Kind::StatefulSet, Kind::Job] {
            for mut manifest in self.read(live, kind).await? {
                let namespace = &manifest.id.namespace;
                let matters = self
                    .config
                    .namespaces
                    .get(namespace)
                    .is_some_and(is_managed)
                    || relabelled.contains(namespace);
                let uid = manifest
                    .node
                    .find(&["metadata", "uid"])
                    .and_then(Node::text);
                let uid = Name::from(uid.unwrap_or_default());
                if let Content::Pods(pods) = &mut manifest.content {
                    // Unlike a manifest, this has its status: a Job may have finished.
                    pods.owner = owners.get(&uid).cloned();
                }
                match matters.then(|| convert::workload(&manifest, &self.defaults)) {
                    Some(Ok(Some(workload))) => {
                        let pods = families.remove(&Some(uid.clone())).unwrap_or_default();
                        self.adopt(manifest, workload, uid, pods);
                    }
                    Some(Err(error)) => {
                        _ = self.notes.insert(format!(
                            "the pods of {} are not recreated: {error}",
                            manifest.id
                        ))
                    }
                    _ => {}
                }
            }
        }
        // Nothing in the model recreates the pods of other controllers.
        let mut rest: Vec<_> = families.into_values().flatten().collect();
        rest.sort_by_key(|pod| (pod.created_at, pod.version));
        for pod in rest {
            let workload = sim::Workload::bare(&pod.name, pod.template.clone());
            self.model.import(workload, pod.uid.clone(), vec![pod]);
        }
        Ok(())
    }

    fn adopt(&mut self, manifest: Manifest, workload: sim::Workload, uid: Name, pods: Vec<Pod>) {
        self.model.import(workload.clone(), uid, pods);
        let id = manifest.id.clone();
        self.imported.insert(id, (manifest, workload));
    }

    /// Stored objects take the same path as files.
    async fn read(&mut self, live: &Live, kind: Kind) -> anyhow::Result<Vec<Manifest>> {
        let path = live.reader.catalog.collection(kind, None);
        let (group, name) = (kind.group(), kind.name());
        let mut manifests = Vec::new();
        let listed = for_each_item(&live.reader.api, &path, |json| {
            let list =
                format!(r#"{{"apiVersion":"{group}/v1","kind":"{name}List","items":[{json}]}}"#);
            let source = Source::parse("cluster", &list, "");
            let left_out = source
                .errors
                .iter()
                .map(|e| format!("a {name} is left out: {}", e.message));
            self.notes.extend(left_out);
            manifests.extend(source.manifests);
        });
        listed.await.map_err(Failure::with_advice)?;
        Ok(manifests)
    }
}
