//! Metrics of the namespaces that are only observed.
//!
//! It reads the cluster by itself, on a thread of its own, and only while there is such a
//! namespace. So what happens there can delay no decision.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tracing::warn;

use crate::cli::live::{Live, Mirror};
use crate::cli::shared::block_on;
use crate::cli::status::Observation;
use crate::controller::Context;

const INTERVAL: Duration = Duration::from_secs(30);
/// Of one namespace. Its tenants can make up any number.
const MAX_RESOURCES: usize = 16;

type Gauges<const N: usize> = Family<[(&'static str, String); N], Gauge<f64, AtomicU64>>;

#[derive(Default)]
pub struct Observer {
    pods: Gauges<1>,
    would_wait: Gauges<1>,
    requests: Gauges<2>,
}

impl Observer {
    pub fn register(registry: &mut Registry) -> Self {
        let own = Self::default();
        registry.register(
            "observed_pods",
            "The pods of an observed namespace",
            own.pods.clone(),
        );
        registry.register(
            "observed_waiting_pods",
            "Those that would have waited",
            own.would_wait.clone(),
        );
        registry.register(
            "observed_requests",
            "What they all ask for",
            own.requests.clone(),
        );
        own
    }

    /// It ends with the context.
    pub fn start(self, context: &Context) -> std::io::Result<()> {
        let (access, settings) = (context.cluster.clone(), context.settings.clone());
        let (namespace, interval) = (context.namespace.clone(), INTERVAL.min(context.resync));
        let mut is_wanted = context.is_observing.subscribe();
        let serve = async move {
            loop {
                is_wanted.wait_for(|is_wanted| *is_wanted).await?;
                let follow = async {
                    let live = Live::new(access.clone(), settings.clone(), &namespace).await?;
                    self.follow(Mirror::start(live), interval).await
                };
                let failure = tokio::select! {
                    Err(error) = follow => Some(error),
                    _ = is_wanted.wait_for(|is_wanted| !is_wanted) => None,
                };
                self.show(None);
                if let Some(error) = failure {
                    warn!(error = format!("{error:#}"), "cannot count observed pods");
                    tokio::time::sleep(interval).await;
                }
            }
        };
        let thread = std::thread::Builder::new().name("observe".into());
        thread.spawn(|| block_on::<()>(serve)).map(drop)
    }

    async fn follow(&self, mut mirror: Mirror, interval: Duration) -> anyhow::Result<()> {
        loop {
            let observed = mirror.next().await?.observed;
            self.show(observed.and_then(|observed| Observation::new(&observed, None)));
            mirror.rest(interval);
        }
    }

    fn show(&self, observation: Option<Observation>) {
        self.pods.clear();
        self.would_wait.clear();
        self.requests.clear();
        for own in observation.into_iter().flat_map(|all| all.namespaces) {
            // Prometheus gives each series the label `namespace` of podgate's own pod.
            let label = || ("observed_namespace", own.name.to_string());
            self.pods.get_or_create(&[label()]).set(own.pods.into());
            self.would_wait
                .get_or_create(&[label()])
                .set(own.would_wait.into());
            let (usual, others): (Vec<_>, Vec<_>) = own
                .requests
                .iter()
                .partition(|(name, _)| !name.contains('/'));
            for (resource, amount) in usual.into_iter().chain(others).take(MAX_RESOURCES) {
                let labels = [label(), ("resource", resource.to_string())];
                self.requests
                    .get_or_create(&labels)
                    .set(amount.millis() as f64 / 1000.0);
            }
        }
    }
}
