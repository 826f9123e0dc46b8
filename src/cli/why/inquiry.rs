//! From the name that a user gives to what there is to say about it.

use anyhow::{Context, bail};

use super::account::{Scope, Why};
use super::{evictions, outdated};
use crate::api::kueue;
use crate::cli::live::{Config, Live, Snapshot, installed, is_forbidden};
use crate::cli::shared::ObjectId;
use crate::cluster::api_server::Failure;
use crate::cluster::facts::{Kind, Object};
use crate::cluster::read::is_dispensable;
use crate::engine::facts::Fact;

pub struct Target {
    /// As it was typed, but in lower case and without its group.
    pub word: String,
    pub name: String,
}

impl Target {
    /// `words` are `NAME`, `KIND/NAME` or `KIND NAME`.
    pub fn parse(words: &[String]) -> anyhow::Result<Self> {
        let text = words.join("/");
        let (kind, name) = text.split_once('/').unwrap_or(("pod", &text));
        if name.is_empty() || name.contains('/') {
            bail!("{text:?} names no object; write POD or KIND/NAME");
        }
        let word = kind
            .split('.')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        Ok(Self {
            word,
            name: name.into(),
        })
    }

    pub fn is_of_kind(&self, kind: &str) -> bool {
        matches!(
            self.word.strip_prefix(&kind.to_ascii_lowercase()),
            Some("" | "s" | "es")
        )
    }

    /// `None` for an owner that is known only through its pods.
    pub fn kind(&self) -> Option<Kind> {
        let kinds = [
            (Kind::Pod, "po"),
            (Kind::Deployment, "deploy"),
            (Kind::StatefulSet, "sts"),
            (Kind::Job, "job"),
        ];
        let found = kinds
            .into_iter()
            .find(|(kind, short)| self.word == *short || self.is_of_kind(kind.name()));
        found.map(|(kind, _)| kind)
    }

    pub fn unknown(&self, namespace: &str) -> String {
        let Self { word, name } = self;
        format!(
            "no pod in namespace {namespace} belongs to a {word:?} named {name:?}; \
             it has made none, or its kind is not in --frameworks; give a namespace with -n"
        )
    }

    pub async fn get(&self, live: &Live, kind: Kind) -> anyhow::Result<Option<Object>> {
        let found = live
            .reader
            .get(kind, Some(live.namespace()), &self.name)
            .await;
        found.map_err(Failure::with_advice)
    }

    pub fn missing(&self, live: &Live, kind: Kind) -> String {
        let id = ObjectId::new(kind.name(), live.namespace(), &self.name);
        format!("{id} does not exist; is the namespace (-n) right?")
    }

    pub async fn explain(&self, live: &Live) -> anyhow::Result<Why> {
        let namespace = live.namespace();
        let object = match self.kind() {
            Some(kind) => self.get(live, kind).await?,
            None => None,
        };
        let (snapshot, scope) = look(live, object.as_ref()).await?;
        let mut why = match (self.kind(), &object) {
            (None, _) => Why::of_owner(&snapshot, scope, namespace, self)
                .with_context(|| self.unknown(namespace))?,
            (Some(kind), Some(object)) => Why::new(
                &snapshot,
                scope,
                ObjectId::new(kind.name(), namespace, &self.name),
                object,
            ),
            (Some(kind), None) => {
                let mut why = Why::of_departed(
                    &snapshot,
                    scope,
                    ObjectId::new(kind.name(), namespace, &self.name),
                );
                if why.evictions.is_empty() {
                    let told = match kind {
                        Kind::Pod => evictions::last_event(live, &self.name).await,
                        _ => None,
                    };
                    let told = told.with_context(|| self.missing(live, kind))?;
                    why.note = Some(format!("it no longer exists. {told}"));
                }
                why
            }
        };
        outdated::advise(live, &snapshot, &mut why).await;
        if why.waiting > 0 {
            why.standstill = installed::standstill(&live.reader.api).await;
            if scope == Scope::Namespace {
                why.own_queues = live.own_queues().await.unwrap_or_default();
                let pods = &why.pods;
                why.own_queues.retain(|queue| {
                    pods.iter()
                        .any(|pod| pod.local_queue.as_ref() == Some(&queue.name))
                });
            }
        }
        Ok(why)
    }
}

/// The whole cluster or, for a user who may not read that, their namespace.
pub async fn look(live: &Live, target: Option<&Object>) -> anyhow::Result<(Snapshot, Scope)> {
    match live.snapshot().await {
        Err(error) if is_forbidden(&error) => {
            Ok((look_at_namespace(live, target).await?, Scope::Namespace))
        }
        snapshot => Ok((snapshot?, Scope::Cluster)),
    }
}

/// As much of it as the user may read.
pub async fn look_at_namespace(live: &Live, target: Option<&Object>) -> anyhow::Result<Snapshot> {
    let namespace = live.namespace();
    let mut facts = vec![Config::assumed_namespace(&namespace.into())];
    let kinds = [
        Kind::Pod,
        Kind::Deployment,
        Kind::ReplicaSet,
        Kind::StatefulSet,
        Kind::Job,
        Kind::Queue(kueue::Kind::LocalQueue),
    ];
    for kind in kinds.into_iter().chain(live.operated_kinds()) {
        let known = target.and_then(|target| target.fact.clone());
        let known = known.filter(|fact| matches!(fact, Fact::Pod(_)));
        match live.reader.list(kind, Some(namespace)).await {
            Ok(listing) => facts.extend(listing.into_facts(kind)),
            Err(failure) if is_dispensable(kind, &failure) => {}
            Err(failure) if failure.code() == Some(403) && kind != Kind::Pod => {}
            Err(failure) if failure.code() == Some(403) && known.is_some() => facts.extend(known),
            Err(failure) => return Err(failure.with_advice()),
        }
    }
    live.add_owners(&mut facts, |pod| pod.gated).await;
    Ok(live.snapshot_of(facts))
}
