//! The namespaces and ClusterQueues that move together. Two engines cannot share a tree.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{bail, ensure};
use serde_json::json;

use super::{parse, subject, text};
use crate::api::{Labels, Name, kueue, names};
use crate::cli::live::{Config, kueue_config};
use crate::cli::shared::editor::{Edit, Editor, say};
use crate::cluster::api_server::{ApiServer, Failure};
use crate::cluster::facts::{Kind, is_managed};
use crate::cluster::paths::escape;
use crate::cluster::read::Reader;
use crate::engine::KUEUE_EXCLUSION;
use crate::engine::settings::Kueue;

const QUEUES: Kind = Kind::Queue(kueue::Kind::ClusterQueue);

pub enum Wish<'a> {
    Namespace(&'a str),
    /// By the name of any ClusterQueue or Cohort in it.
    Tree(&'a str),
}

pub struct Scope {
    reader: Reader,
    /// With the labels that they will have.
    namespaces: BTreeMap<Name, Labels>,
    queues: BTreeSet<Name>,
}

impl<'a> Wish<'a> {
    pub fn new(namespace: Option<&'a str>, tree: Option<&'a str>) -> anyhow::Result<Option<Self>> {
        ensure!(namespace.and(tree).is_none(), "give either -n or --tree");
        Ok(namespace.map(Self::Namespace).or(tree.map(Self::Tree)))
    }
}

/// A ClusterQueue's own name if it is in no cohort, and whether that is so.
fn root_of<'a>(config: &'a Config, queue: &'a Name) -> (&'a Name, bool) {
    let cohort = config
        .cluster_queues
        .get(queue)
        .and_then(|own| own.cohort.as_ref());
    config
        .ancestry(cohort)
        .last()
        .map_or((queue, true), |root| (root, false))
}

impl Scope {
    /// Fails if moving it would take a tree from a namespace that stays.
    pub async fn find(api: &ApiServer, wish: &Wish<'_>) -> anyhow::Result<Self> {
        let reader = Reader::discover(api.clone(), names::DEFAULT_NAMESPACE).await?;
        let mut config = Config::default();
        for kind in kueue::Kind::ALL
            .map(Kind::Queue)
            .into_iter()
            .chain([Kind::Namespace])
        {
            let listing = reader
                .list(kind, None)
                .await
                .map_err(Failure::with_advice)?;
            listing
                .into_facts(kind)
                .iter()
                .for_each(|fact| config.learn(fact));
        }
        let uses =
            Vec::from_iter((config.local_queues.iter()).map(|((namespace, _), local)| {
                (namespace, root_of(&config, &local.cluster_queue))
            }));
        let mut moving = BTreeSet::new();
        let mut roots = BTreeSet::new();
        match *wish {
            Wish::Namespace(name) => match config.namespaces.get_key_value(name) {
                Some((name, _)) => _ = moving.insert(name),
                None => bail!("there is no namespace {name:.253}; correct -n"),
            },
            Wish::Tree(name) => {
                let is_meant = |queue: &&Name| {
                    let cohort = config.cluster_queues[*queue].cohort.as_ref();
                    config
                        .ancestry(cohort)
                        .chain([*queue])
                        .any(|own| &**own == name)
                };
                roots.extend(
                    config
                        .cluster_queues
                        .keys()
                        .filter(is_meant)
                        .map(|queue| root_of(&config, queue)),
                );
                ensure!(
                    !roots.is_empty(),
                    "no ClusterQueue or cohort of one is called {name:.253}; correct --tree"
                );
                moving.extend(
                    uses.iter()
                        .filter(|one| roots.contains(&one.1))
                        .map(|one| one.0),
                );
            }
        }
        roots.extend(
            uses.iter()
                .filter(|one| moving.contains(one.0))
                .map(|one| one.1),
        );
        let stays = |namespace: &Name| {
            !moving.contains(namespace) && !config.namespaces.get(namespace).is_some_and(is_managed)
        };
        let is_ours = |root| {
            (config.cluster_queues.iter())
                .all(|(name, queue)| queue.is_managed || root_of(&config, name) != root)
        };
        if let Some((namespace, (root, _))) = uses
            .iter()
            .find(|one| roots.contains(&one.1) && stays(one.0) && !is_ours(one.1))
        {
            bail!(
                "nothing was changed: namespace {namespace} also uses the tree {root}, which cannot be shared; \
                 move them together with --tree {root}, or point the LocalQueues at a tree of their own"
            );
        }
        let opted_in = |name: &Name| {
            Some((
                name.clone(),
                Config::labels_on_opting_in(config.namespaces.get(name)?),
            ))
        };
        Ok(Self {
            namespaces: moving.into_iter().filter_map(opted_in).collect(),
            queues: (config
                .cluster_queues
                .keys()
                .filter(|queue| roots.contains(&root_of(&config, queue))))
            .cloned()
            .collect(),
            reader,
        })
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(|name| &**name)
    }

    /// What would keep Kueue at work in the namespaces. Its configuration is the administrator's.
    pub async fn obstacles(&self, api: &ApiServer, kueue: &Kueue) -> Vec<String> {
        let selected = |test: &dyn Fn(&Labels) -> bool| {
            Some(self.namespaces.iter().find(|(_, labels)| test(labels))?.0)
        };
        let mut obstacles = Vec::from_iter(selected(&|labels| kueue.acts_in(labels)).map(|name| {
            format!("Kueue's webhooks select namespace {name} also once it has opted in; add {KUEUE_EXCLUSION} to their namespaceSelector")
        }));
        match kueue_config::managed_namespaces(api, kueue).await {
            Ok(selector) => obstacles.extend(
                selected(&|labels| selector.matches(labels))
                    .map(|name| kueue_config::objection(name).to_string()),
            ),
            Err(error) => say(&format!(
                "Kueue's managedJobsNamespaceSelector was not checked ({error:#}); it must have {KUEUE_EXCLUSION}"
            )),
        }
        obstacles
    }

    pub async fn opt_in(&self, editor: &mut Editor) -> Result<(), Failure> {
        let is_meant = |name: &str| self.namespaces.contains_key(name);
        self.label(editor, Kind::Namespace, is_meant, "has opted in")
            .await
    }

    pub async fn claim_queues(&self, editor: &mut Editor) -> Result<(), Failure> {
        // Kueue may still admit into a namespace that could not be labelled.
        if editor.has_left_any() {
            editor.leave(
                "the queues".into(),
                "they move once all else has; run this again".into(),
            );
            return Ok(());
        }
        self.label(
            editor,
            QUEUES,
            |name| self.queues.contains(name),
            "is podgate's",
        )
        .await
    }

    async fn label(
        &self,
        editor: &mut Editor,
        kind: Kind,
        is_meant: impl Fn(&str) -> bool,
        result: &str,
    ) -> Result<(), Failure> {
        let (catalog, label) = (&self.reader.catalog, names::MANAGED_LABEL);
        let plan = |json: &str| {
            let object = parse(json);
            let name = text(&object["metadata"]["name"]);
            is_meant(name).then(|| Edit {
                subject: subject(kind.name(), &object),
                result: result.into(),
                path: catalog.object(kind, None, name),
                patch: json!({"metadata": {"uid": object["metadata"]["uid"], "labels": {label: "true"}}}),
            })
        };
        let unlabelled = format!(
            "{}?labelSelector={}",
            catalog.collection(kind, None),
            escape(&format!("{label}!=true"))
        );
        editor.edit_all(&unlabelled, plan).await
    }
}
