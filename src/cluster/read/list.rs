//! Consistent lists, read page by page so that only one page of JSON is in memory.

use serde::Deserialize;
use serde_json::value::RawValue;
use tracing::warn;

use super::Reader;
use crate::api::names;
use crate::cluster::api_server::{ApiServer, Failure};
use crate::cluster::facts::{Kind, Metadata, Note, Object, Sharing};
use crate::cluster::paths::escape;
use crate::engine::facts::Fact;

const PAGE_SIZE: usize = 250;

/// All objects of one kind as of `version`.
#[derive(Debug, Default)]
pub struct Listing {
    pub version: u64,
    pub objects: Vec<Object>,
    /// The kind is not served or may not be read, so there may be objects all the same.
    pub is_unavailable: bool,
}

impl Listing {
    pub fn unavailable() -> Self {
        Self {
            is_unavailable: true,
            ..Self::default()
        }
    }

    pub fn into_facts(self, kind: Kind) -> Vec<Fact> {
        let objects = self.objects.into_iter();
        match kind {
            Kind::Pod => vec![Fact::PodList {
                version: self.version,
                pods: objects.filter_map(Object::into_pod).collect(),
            }],
            Kind::Item(kind) if self.is_unavailable => vec![Fact::Readable(kind, false)],
            _ => objects.filter_map(|object| object.fact).collect(),
        }
    }
}

/// A part of a list.
pub(super) struct Page {
    pub version: u64,
    /// `None` on the last.
    pub next: Option<String>,
}

impl Reader {
    /// One page of a list that only checks a watch. Objects other than pods have only their identity.
    pub(super) async fn page_to_check(
        &self,
        kind: Kind,
        token: Option<&str>,
    ) -> Result<(Page, Vec<Object>), Failure> {
        let (api, read_as) = match kind {
            Kind::Pod => (self.api.clone(), kind),
            _ => (self.api.clone().metadata_only(), Kind::Definition),
        };
        let mut objects = Vec::new();
        let visit = |json: &str| objects.extend(self.translator.translate(read_as, json));
        let page = read_page(&api, &self.selection(kind, None), token, visit).await?;
        Ok((page, objects))
    }

    /// Of pods, only the managed ones.
    pub async fn list(&self, kind: Kind, namespace: Option<&str>) -> Result<Listing, Failure> {
        let selection = self.selection(kind, namespace);
        let mut objects = Vec::new();
        let mut sharing = Sharing::default();
        let version = for_each_item(&self.api, &selection, |json| {
            if let Some(mut object) = self.translate_or_warn(kind, json) {
                sharing.share(&mut object);
                objects.push(object);
            }
        })
        .await?;
        Ok(Listing {
            version,
            objects,
            is_unavailable: false,
        })
    }

    /// A path that ends in a query.
    pub(super) fn selection(&self, kind: Kind, namespace: Option<&str>) -> String {
        let labels = match kind {
            Kind::Pod if self.reads_unlabelled => format!(
                "{}&fieldSelector={}",
                escape(&format!("{}!=true", names::MANAGED_LABEL)),
                escape("status.phase!=Succeeded,status.phase!=Failed"),
            ),
            Kind::Pod => escape(&format!("{}=true", names::MANAGED_LABEL)),
            _ => String::new(),
        };
        let collection = self.catalog.collection(kind, namespace);
        format!("{collection}?labelSelector={labels}")
    }

    pub(super) fn translate_or_warn(&self, kind: Kind, json: &str) -> Option<Object> {
        let translated = self.translator.translate(kind, json);
        let object = translated
            .inspect_err(|error| warn!(kind = kind.name(), %error, "skipping an unreadable object"))
            .ok()?;
        if let Some(Note::Unreadable(error)) = &object.note {
            let (namespace, name) = (&*object.identity.namespace, &*object.identity.name);
            let (kind, error) = (kind.name(), &**error);
            warn!(
                kind,
                namespace, name, error, "skipping an unreadable object"
            );
        }
        Some(object)
    }
}

/// Visits the JSON of each item of a list, and returns the list's version.
pub async fn for_each_item(
    api: &ApiServer,
    path: &str,
    mut visit: impl FnMut(&str),
) -> Result<u64, Failure> {
    let mut token = None;
    loop {
        let page = read_page(api, path, token.as_deref(), &mut visit).await?;
        token = page.next;
        if token.is_none() {
            return Ok(page.version);
        }
    }
}

async fn read_page(
    api: &ApiServer,
    path: &str,
    token: Option<&str>,
    visit: impl FnMut(&str),
) -> Result<Page, Failure> {
    #[derive(Deserialize)]
    struct List<'a> {
        metadata: Metadata,
        #[serde(borrow)]
        items: Option<Vec<&'a RawValue>>,
    }

    let separator = if path.contains('?') { '&' } else { '?' };
    let rest = token.map(|token| format!("&continue={}", escape(token)));
    let path = format!(
        "{path}{separator}limit={PAGE_SIZE}{}",
        rest.unwrap_or_default()
    );
    let json = api.get(&path).await?;
    let List { metadata, items } = serde_json::from_str(&json).map_err(Failure::no_answer)?;
    (items.into_iter().flatten().map(RawValue::get)).for_each(visit);
    Ok(Page {
        version: metadata.resource_version,
        next: Some(metadata.next_page).filter(|token| !token.is_empty()),
    })
}
