//! `podgate check`

pub mod aftermath;
mod finding;
mod ignored;
mod installation;
mod kueue;
mod nodes;
mod queues;
mod rehearsal;
#[cfg(test)]
mod tests;
mod time;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;

pub use finding::Finding;
use finding::{Code, Findings};

use super::live::{Live, Snapshot, now};
use super::manifests::{Content, Defaults, Inputs, Manifest, Source, Suppositions};
use super::shared::words::count;
use super::shared::{Cluster, Format, ObjectId, SettingsFlags};
use crate::api::Problem;
use crate::cluster::facts::{Kind, Note, is_managed};
use crate::engine::effects::Concern;
use crate::engine::facts::Fact;
use crate::engine::settings::Settings;

#[derive(clap::Args)]
#[command(after_help = "Without files, checks the cluster; -n then leaves out other namespaces.")]
pub struct Command {
    #[command(flatten)]
    inputs: Inputs,
    /// Check the files as an edit of the cluster, and say what it would do to the pods that run
    #[arg(long)]
    from_cluster: bool,
    #[command(flatten)]
    suppositions: Suppositions,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Check every namespace, which is the default
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    settings: SettingsFlags,
}

impl Command {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        let findings = if self.inputs.is_empty() && self.suppositions.is_empty() {
            let live = Live::connect(cluster, &self.settings).await?;
            let mut found = check_cluster(&live).await?;
            if let Some(namespace) = cluster.named_namespace().filter(|_| !self.all_namespaces) {
                let elsewhere = |id: &ObjectId| !["", namespace].contains(&&*id.namespace);
                found.retain(|finding| !finding.object.as_ref().is_some_and(elsewhere));
            }
            found
        } else if self.from_cluster {
            let live = self.suppositions.connect(cluster, &self.settings).await?;
            let sources = self.inputs.read(live.namespace())?;
            let defaults = Defaults::of_cluster(&live.reader.api).await?;
            let relabelled = self.suppositions.relabelled(&sources);
            let stored = live.facts_with(&relabelled, |_, _| {}).await?;
            let supposed = [
                self.suppositions.deletions(&live).await?,
                self.suppositions.opt_ins(&live).await?,
            ]
            .concat();
            let mut found = check_edit(&sources, &stored, &supposed, &live.settings_for(&stored));
            found.extend(check_files(
                &sources,
                [stored, supposed].concat(),
                defaults,
                &live.settings,
            ));
            found
        } else {
            let sources = (self.inputs).read(cluster.named_namespace().unwrap_or("default"))?;
            let settings = self.settings.load()?;
            let base = Vec::from_iter(Source::unknown_classes(&sources));
            check_files(&sources, base, Defaults::default(), &settings)
        };
        let findings = Findings::new(findings);
        // A closed pipe must not turn a failure into a success.
        let printed = self.format.print(&findings);
        let failures = findings.errors + if self.strict { findings.warnings } else { 0 };
        ensure!(failures == 0, "found {}", count(failures, "problem"));
        printed
    }
}

async fn check_cluster(live: &Live) -> anyhow::Result<Vec<Finding>> {
    let mut found = Vec::new();
    let facts = live.facts(|kind, object| {
        if !object.remarks.is_empty() {
            let author = object.author(kind);
            let id = ObjectId::new(&author.kind_name, &object.identity.namespace, &author.name);
            found.extend(ignored::keys(&id, &object.remarks));
        }
    });
    let mut snapshot = live.snapshot_of(facts.await?);
    // One finding on the queue or the namespace stands for all its pods.
    for warning in
        (snapshot.survey.warnings.iter()).filter(|one| one.concern != Concern::KueueRunning)
    {
        let id = ObjectId::new(
            &warning.object.kind_name,
            &warning.namespace,
            &warning.object.name,
        );
        found.push(ignored::warning(&id, warning));
    }
    // Elsewhere the keys may be meant for Kueue.
    let is_ours = |id: &ObjectId| {
        snapshot
            .config
            .namespaces
            .get(&id.namespace)
            .is_none_or(is_managed)
    };
    found.retain(|finding| finding.object.as_ref().is_none_or(is_ours));
    found.extend(installation::check(live).await);
    found.extend(queues::check(&snapshot));
    found.extend(aftermath::check(&snapshot));
    found.extend(kueue::overlaps(&snapshot));
    found.extend(kueue::controllers(live, &snapshot).await);
    found.extend(nodes::quotas(&snapshot.config));
    found.extend(nodes::oversized(&snapshot, |view| (&view.workload).into()));
    found.extend(nodes::unread(&snapshot.config));
    found.extend(workloads::stuck(&mut snapshot, |view| {
        (&view.workload).into()
    }));
    found.extend(workloads::rollouts(&mut snapshot));
    let quotas = live.reader.list(Kind::ResourceQuota, None).await;
    if let Err(failure) = &quotas {
        found.push(installation::not_checked(
            "overlap with ResourceQuotas",
            &failure.to_string(),
        ));
    }
    for quota in quotas.unwrap_or_default().objects {
        if let Some(Note::CountsGatedPods(resource)) = &quota.note {
            let (namespace, name) = (&quota.identity.namespace, &quota.identity.name);
            let id = ObjectId::new("ResourceQuota", namespace, name);
            found.extend(overlap(&snapshot, &id, resource));
        }
    }
    Ok(found)
}

/// What the edit would newly do to the cluster's own pods and queues.
fn check_edit(
    sources: &[Source],
    stored: &[Fact],
    supposed: &[Fact],
    settings: &Settings,
) -> Vec<Finding> {
    if sources.iter().any(|source| !source.errors.is_empty()) {
        return Vec::new();
    }
    let manifests = Vec::from_iter(sources.iter().flat_map(|source| &source.manifests));
    let applied = manifests
        .iter()
        .filter_map(|manifest| match &manifest.content {
            Content::Fact(fact) => Some(fact),
            _ => None,
        });
    let is_in_files = |finding: &Finding| {
        manifests
            .iter()
            .any(|manifest| finding.object.as_ref() == Some(&manifest.id))
    };
    let findings = |facts: Vec<Fact>| {
        let snapshot = Snapshot::take(facts, settings, now());
        let mut found = queues::check(&snapshot);
        found.retain(|finding| !is_in_files(finding));
        found.extend(aftermath::check(&snapshot));
        found.extend(kueue::overlaps(&snapshot));
        found
    };
    let after = findings(
        stored
            .iter()
            .chain(supposed)
            .chain(applied)
            .cloned()
            .collect(),
    );
    aftermath::new_in(after, &findings(stored.to_vec()))
}

/// `base` is what the files are applied to. Only what the files hold is reported.
fn check_files(
    sources: &[Source],
    mut base: Vec<Fact>,
    mut defaults: Defaults,
    settings: &Settings,
) -> Vec<Finding> {
    let all = || sources.iter().flat_map(|source| &source.manifests);
    let latest: BTreeMap<&ObjectId, &Manifest> = all().map(|m| (&m.id, m)).collect();
    base.retain(|fact| {
        !matches!(
            fact,
            Fact::PodList { .. }
                | Fact::UnlabelledPods { .. }
                | Fact::Owner(..)
                | Fact::Reading(_)
                | Fact::Record(_)
        )
    });
    for manifest in all() {
        defaults.learn(manifest);
        if let Content::Fact(fact) = &manifest.content {
            base.push(fact.clone());
        }
    }

    let snapshot = Snapshot::take(base.clone(), settings, now());
    let mut found = queues::check(&snapshot);
    let manifests: Vec<_> = latest.values().copied().collect();
    found.extend(rehearsal::rehearse(
        &manifests,
        &snapshot.config,
        base,
        &defaults,
        settings,
    ));
    for manifest in manifests {
        let described = manifest.described(&settings.frameworks, &defaults);
        found.extend(ignored::keys(
            &manifest.id,
            described
                .as_ref()
                .map_or(&manifest.remarks, |own| &own.remarks),
        ));
        if let Content::CountsGatedPods(resource) = &manifest.content {
            found.extend(overlap(&snapshot, &manifest.id, resource));
        }
    }
    found.retain_mut(|finding| {
        let manifest = finding.object.as_ref().and_then(|id| latest.get(id));
        manifest.map(|manifest| finding.locate(manifest)).is_some()
    });
    found.extend(quotas_in_files(&snapshot, &latest));

    // With an object missing, the rest would report references to it as dangling.
    if sources.iter().any(|source| !source.errors.is_empty()) {
        found.clear();
    }
    for source in sources {
        for error in &source.errors {
            let finding = Finding::new(Code::Unreadable, None, &error.message);
            found.push(finding.in_file(&source.name, error.line));
        }
        for (key, line) in &source.repeated_keys {
            let message = Problem::new(
                format!("the key {key:.64} overrides an earlier one"),
                "remove one of them",
            );
            let finding = Finding::new(Code::RepeatedKey, None, &message).warning();
            found.push(finding.in_file(&source.name, Some(*line)));
        }
    }
    found
}

/// The flavors that the files define or give quota in, wherever the flavor itself is.
fn quotas_in_files(snapshot: &Snapshot, files: &BTreeMap<&ObjectId, &Manifest>) -> Vec<Finding> {
    let groups = files
        .values()
        .filter_map(|manifest| match &manifest.content {
            Content::Fact(Fact::ClusterQueue(_, Some(queue))) => Some(&queue.resource_groups),
            Content::Fact(Fact::Cohort(_, Some(cohort))) => Some(&cohort.resource_groups),
            _ => None,
        });
    let listed = BTreeSet::from_iter(
        groups
            .flatten()
            .flat_map(|group| &group.flavors)
            .map(|flavor| &flavor.name),
    );
    let mut found = nodes::quotas(&snapshot.config);
    found.retain_mut(|finding| {
        let is_listed = finding
            .object
            .as_ref()
            .is_some_and(|id| listed.contains(&id.name));
        let manifest = finding.object.as_ref().and_then(|id| files.get(id));
        manifest.map(|manifest| finding.locate(manifest)).is_some() || is_listed
    });
    found.extend(nodes::unread(&snapshot.config));
    found
}

fn overlap(snapshot: &Snapshot, quota: &ObjectId, resource: &str) -> Option<Finding> {
    let labels = snapshot.config.namespaces.get(&quota.namespace);
    let mut local = snapshot.config.local_queues.keys();
    let has_queue = || local.any(|(namespace, _)| *namespace == quota.namespace);
    labels.map_or_else(has_queue, is_managed).then(|| {
        let message = Problem::new(format!("it limits {resource}, which waiting pods use up, so new pods are refused instead of queued"), "remove that limit, or set it well above the queue's quota");
        let finding = Finding::new(Code::ResourceQuotaOverlap, Some(quota), &message);
        finding.warning().at(resource)
    })
}
