//! Reads the cluster: once, for commands that only look, or for good, for the decision loop.

mod catalog;
mod definitions;
mod feed;
mod fingerprints;
mod list;
mod owners;
mod sweep;
mod watch;

use anyhow::Context;
use futures::future::try_join_all;

pub use catalog::Catalog;
pub use feed::{Change, Feeds, Update};
pub use list::{Listing, for_each_item};
pub use sweep::adoptable;
pub use watch::Restarts;

use super::api_server::{ApiServer, Failure};
use super::facts::{Kind, Object, Translator};
use crate::api::{Frameworks, Name};
use crate::engine::facts::Fact;

#[derive(Clone)]
pub struct Reader {
    pub api: ApiServer,
    pub catalog: Catalog,
    pub translator: Translator,
    pub served: owners::Served,
    /// Its pods are those without podgate's label.
    reads_unlabelled: bool,
    operated: Vec<Kind>,
}

impl Reader {
    /// Fails with advice if the cluster cannot be reached or lacks a CRD.
    pub async fn discover(api: ApiServer, own_namespace: &str) -> anyhow::Result<Self> {
        Ok(Self::new(
            Catalog::discover(&api).await?,
            api,
            own_namespace,
        ))
    }

    pub fn new(catalog: Catalog, api: ApiServer, own_namespace: &str) -> Self {
        Self {
            catalog,
            translator: Translator::new(own_namespace),
            served: owners::Served::default(),
            api,
            reads_unlabelled: false,
            operated: Vec::new(),
        }
    }

    /// Also reads the kinds that these have podgate suspend.
    pub fn with_frameworks(self, frameworks: &Frameworks) -> Self {
        let operated = frameworks.suspended_kinds().map(Kind::Operated).collect();
        Self { operated, ..self }
    }

    /// All that an engine is told of.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> + '_ {
        Kind::all().chain(self.operated.iter().copied())
    }

    pub fn through(&self, api: ApiServer) -> Self {
        Self {
            api,
            ..self.clone()
        }
    }

    /// Lists and watches the pods that lack podgate's label and have not ended, in place of those that have it.
    pub fn of_unlabelled_pods(&self) -> Self {
        Self {
            reads_unlabelled: true,
            ..self.clone()
        }
    }

    /// All that a new engine needs before it decides. `visit` sees each object that is watched.
    pub async fn everything(
        &self,
        mut visit: impl FnMut(Kind, &Object),
    ) -> anyhow::Result<Vec<Fact>> {
        let lists = self.kinds().map(|kind| async move {
            match self.list(kind, None).await {
                Err(failure) if is_dispensable(kind, &failure) => {
                    Ok((kind, Listing::unavailable()))
                }
                listed => listed
                    .map(|listing| (kind, listing))
                    .with_context(|| format!("cannot list {}", kind.plural())),
            }
        });
        let mut facts = Vec::new();
        let mut opted_in = Vec::new();
        for (kind, listing) in try_join_all(lists).await? {
            opted_in.extend(opted_in_names(&listing.objects));
            listing
                .objects
                .iter()
                .for_each(|object| visit(kind, object));
            facts.extend(listing.into_facts(kind));
        }
        let unlabelled = self.sweep(&opted_in).await;
        facts.extend(unlabelled.context("cannot list the pods of opted-in namespaces")?);
        Ok(facts)
    }

    /// One object, fresh from the API server. Give no namespace for a cluster-scoped kind.
    pub async fn get(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Object>, Failure> {
        let path = self.catalog.object(kind, namespace, name);
        let json = self.api.find(&path).await?;
        let object = json.map(|json| self.translator.translate(kind, &json));
        object.transpose().map_err(Failure::no_answer)
    }
}

pub fn is_dispensable(kind: Kind, failure: &Failure) -> bool {
    match failure.code() {
        Some(403 | 404) => kind.is_optional(),
        // Another operator's conversion webhook must not stop every decision, nor must a checkpoint.
        Some(500) => matches!(kind, Kind::Operated(_) | Kind::Usage),
        _ => false,
    }
}

fn opted_in_names(objects: &[Object]) -> impl Iterator<Item = Name> {
    let opted_in = objects.iter().filter(|object| object.is_opted_in());
    opted_in.map(|namespace| namespace.identity.name.clone())
}
