//! The queue objects that a preview takes as deleted.

use anyhow::Context;

use crate::cli::live::Live;
use crate::controller::api_server::Failure;
use crate::controller::facts::Kind;
use crate::engine::facts::Fact;

#[derive(clap::Args)]
pub struct Deletions {
    /// Take this queue object as deleted before the files are applied, such as clusterqueue/ci
    #[arg(long, value_name = "KIND/NAME", requires = "from_cluster", value_parser = parse)]
    delete: Vec<(Kind, String)>,
}

fn parse(text: &str) -> Result<(Kind, String), String> {
    let kinds = || Kind::all().filter(|kind| matches!(kind, Kind::Queue(_)));
    let found = text
        .split_once('/')
        .filter(|(_, name)| !name.is_empty())
        .and_then(|(word, name)| {
            let is_meant = |kind: &Kind| {
                [kind.name(), kind.plural()]
                    .iter()
                    .any(|own| own.eq_ignore_ascii_case(word))
            };
            Some((kinds().find(is_meant)?, name.into()))
        });
    found.ok_or_else(|| {
        let names = Vec::from_iter(kinds().map(|kind| kind.name().to_lowercase()));
        format!("write KIND/NAME, where KIND is one of {}", names.join(", "))
    })
}

impl Deletions {
    pub fn is_empty(&self) -> bool {
        self.delete.is_empty()
    }

    /// Fails if one of them does not exist.
    pub async fn facts(&self, live: &Live) -> anyhow::Result<Vec<Fact>> {
        let mut facts = Vec::new();
        for (kind, name) in &self.delete {
            let is_namespaced = matches!(kind, Kind::Queue(kind) if kind.namespaced());
            let namespace = is_namespaced.then_some(&*live.config.default_namespace);
            let found = live
                .reader
                .get(*kind, namespace, name)
                .await
                .map_err(Failure::with_advice)?;
            let object = found.with_context(|| {
                let advice = namespace.map_or("correct its name".into(), |own| {
                    format!("is {own} its namespace (-n)?")
                });
                format!(
                    "--delete: there is no {} {name:.253}; {advice}",
                    kind.name()
                )
            })?;
            facts.extend(kind.gone(&kind.key(&object.identity)));
        }
        Ok(facts)
    }
}
