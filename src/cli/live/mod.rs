//! Reads a cluster for the commands that only look. Nothing here writes.

mod bystanders;
mod capacity;
pub mod installed;
pub mod kueue_config;
mod mirror;
mod observed;
mod own_queues;
mod snapshot;

use serde_json::Value;

pub use capacity::Pool;
pub use mirror::Mirror;
pub use observed::Observed;
pub use own_queues::OwnQueue;
pub use snapshot::{Config, Snapshot};

use super::shared::{Cluster, SettingsFlags};
use crate::api::{Frameworks, Name, Time, kueue, names};
use crate::cluster::Access;
use crate::cluster::api_server::{ApiServer, Failure};
use crate::cluster::facts::{Kind, Object};
use crate::cluster::kueue::detect as detect_kueue;
use crate::cluster::read::Reader;
use crate::engine::facts::{Fact, OwnerKind, Pod};
use crate::engine::settings::{AdmissionSharing, FairStrategy, Settings};

#[derive(Clone)]
pub struct Live {
    pub reader: Reader,
    pub settings: Settings,
    pub access: Access,
    /// From the flags or from the server.
    knows_frameworks: bool,
}

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

fn is_uncharged(pod: &Pod) -> bool {
    (pod.reservation.as_ref()).is_none_or(|record| record.charged_to.is_none())
}

pub fn is_forbidden(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(Failure::code) == Some(403)
}

impl Live {
    pub async fn connect(cluster: &Cluster, flags: &SettingsFlags) -> anyhow::Result<Self> {
        let settings = flags.load()?;
        let mut live =
            Self::new(cluster.access().await?, settings, names::DEFAULT_NAMESPACE).await?;
        let server = installed::flags(&live.reader.api).await;
        if live.settings.frameworks.is_empty() {
            live.knows_frameworks = server.frameworks.is_some();
            live.settings.frameworks = server.frameworks.unwrap_or_default();
        }
        live.reader = live.reader.with_frameworks(&live.settings.frameworks);
        let is_fair = match server.fair_sharing {
            Some(is_fair) => is_fair,
            None => live.settings.kueue.is_none() && live.reports_shares().await,
        };
        if is_fair {
            (live.settings.fair_sharing).get_or_insert(FairStrategy::DEFAULT.into());
        }
        if live.settings.admission_sharing == AdmissionSharing::default() {
            live.settings.admission_sharing = server.admission_sharing.unwrap_or_default();
        }
        live.settings.require_queue |= server.require_queue == Some(true);
        Ok(live)
    }

    /// `settings` are taken as they are, but for whether Kueue runs.
    pub async fn new(
        access: Access,
        mut settings: Settings,
        own_namespace: &str,
    ) -> anyhow::Result<Self> {
        let reader = Reader::discover(ApiServer::connect(&access)?, own_namespace).await?;
        let reader = reader.with_frameworks(&settings.frameworks);
        settings.kueue = detect_kueue(&reader.api).await.ok().flatten();
        Ok(Self {
            reader,
            settings,
            access,
            knows_frameworks: true,
        })
    }

    /// The one to act in.
    pub fn namespace(&self) -> &str {
        &self.access.config.default_namespace
    }

    /// For those who may not read the Lease. The server puts shares in a queue's status only when
    /// it runs with fair sharing.
    async fn reports_shares(&self) -> bool {
        let kind = Kind::Queue(kueue::Kind::ClusterQueue);
        let path = format!("{}?limit=20", self.reader.catalog.collection(kind, None));
        let list = self.reader.api.find_as::<Value>(&path).await;
        let list = list.ok().flatten().unwrap_or_default();
        let mut queues = list["items"].as_array().into_iter().flatten();
        queues.any(|queue| queue["status"]["fairSharing"].is_object())
    }

    /// `visit` sees each object that the server watches.
    pub async fn facts(&self, visit: impl FnMut(Kind, &Object)) -> anyhow::Result<Vec<Fact>> {
        self.facts_with(&[], visit).await
    }

    /// Also with every pod of these namespaces, which are about to opt in.
    pub async fn facts_with(
        &self,
        namespaces: &[Name],
        visit: impl FnMut(Kind, &Object),
    ) -> anyhow::Result<Vec<Fact>> {
        let read = self.reader.everything(visit).await;
        let mut facts = read.map_err(|error| match is_forbidden(&error) {
            true => error.context(
                "this needs the read rights of the ClusterRole podgate-queue-admin; \
                 `podgate why` works with rights in one namespace",
            ),
            false => error,
        })?;
        let is_swept = |name: &Name| {
            (facts.iter()).any(
                |fact| matches!(fact, Fact::UnlabelledPods { namespace, .. } if namespace == name),
            )
        };
        let others = Vec::from_iter(namespaces.iter().filter(|name| !is_swept(name)).cloned());
        facts.extend(
            self.reader
                .sweep(&others)
                .await
                .map_err(Failure::with_advice)?,
        );
        self.add_owners(&mut facts, is_uncharged).await;
        Ok(facts)
    }

    /// Adds the owners that are not watched, for the pods that pass the test.
    pub async fn add_owners(&self, facts: &mut Vec<Fact>, test: fn(&Pod) -> bool) {
        let frameworks = self.settings_for(facts).frameworks;
        facts.extend(self.reader.read_owners(facts, &frameworks, test).await);
    }

    /// Those that the server suspends beside Jobs or, if it may not be asked, those that it might.
    pub fn operated_kinds(&self) -> Vec<Kind> {
        let all = (!self.knows_frameworks).then(Frameworks::all);
        let frameworks = all.as_ref().unwrap_or(&self.settings.frameworks);
        frameworks.suspended_kinds().map(Kind::Operated).collect()
    }

    /// For a user who may not ask the server, its marks on jobs show that it suspends them.
    pub fn settings_for(&self, facts: &[Fact]) -> Settings {
        let mut settings = self.settings.clone();
        for fact in facts.iter().filter(|_| !self.knows_frameworks) {
            if let Fact::Owner(_, Some(owner)) = fact
                && let Some(job) = &owner.job
                && (job.mark.is_some() || job.reservation.is_some())
            {
                if owner.kind != OwnerKind::Job {
                    settings.frameworks = Frameworks::all();
                    break;
                }
                settings.frameworks = Frameworks::jobs();
            }
        }
        settings
    }

    pub async fn snapshot(&self) -> anyhow::Result<Snapshot> {
        Ok(self.snapshot_of(self.facts(|_, _| {}).await?))
    }

    /// With what the observed namespaces would come to.
    pub async fn overview(&self) -> anyhow::Result<Snapshot> {
        let facts = self.facts(|_, _| {}).await?;
        let pods = self.reader.sweep(&observed::namespaces(&facts)).await;
        Ok(self
            .overview_of(facts, pods.map_err(Failure::with_advice)?)
            .await)
    }

    /// `pods` has one [`Fact::UnlabelledPods`] for each observed namespace.
    async fn overview_of(&self, facts: Vec<Fact>, pods: Vec<Fact>) -> Snapshot {
        let mut observed = None;
        if !pods.is_empty() {
            let mut all = [facts.clone(), pods].concat();
            self.add_owners(&mut all, is_uncharged).await;
            observed = Some(Box::new(Observed::new(
                all,
                &self.settings_for(&facts),
                now(),
            )));
        }
        Snapshot {
            observed,
            ..self.snapshot_of(facts)
        }
    }

    pub fn snapshot_of(&self, facts: Vec<Fact>) -> Snapshot {
        let settings = self.settings_for(&facts);
        Snapshot::with_trials(facts, &settings, now())
    }
}
