//! Which cluster and namespace to use, chosen as kubectl chooses them.

use std::path::PathBuf;

use anyhow::Context;
use kube::Config;

use super::kubeconfig;
use crate::api::names;
use crate::cluster::Access;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Cluster {
    /// The kubeconfig file [default: KUBECONFIG, then ~/.kube/config, then the pod's own account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace to act in [default: the context's]. For `run`, podgate's own [default:
    /// POD_NAMESPACE, else podgate-system]
    #[arg(short, long, global = true, value_name = "NAME")]
    namespace: Option<String>,
}

impl Cluster {
    /// Its `default_namespace` is the one to act in.
    pub async fn access(&self) -> anyhow::Result<Access> {
        let loaded = kubeconfig::load(self.kubeconfig.as_deref(), self.context.clone());
        // Whoever names a cluster must not get another one because of a typing error.
        let is_named = self.kubeconfig.is_some()
            || self.context.is_some()
            || std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
        let mut config = match loaded.await {
            Err(error) if !is_named => Config::incluster().map_err(|_| error),
            loaded => loaded,
        }
        // kube's messages already hold their causes.
        .map_err(|error| anyhow::anyhow!("{error}"))
        .context("no cluster to use; name one with KUBECONFIG, --kubeconfig or --context")?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Access::new(config).map_err(|error| anyhow::anyhow!("cannot get credentials: {error}"))
    }

    /// Only one that was given with `-n`.
    pub fn named_namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The namespace that the server keeps its Lease and certificate in.
    pub fn own_namespace(&self) -> String {
        (self.namespace.clone())
            .or_else(|| std::env::var("POD_NAMESPACE").ok())
            .filter(|namespace| !namespace.is_empty())
            .unwrap_or_else(|| names::DEFAULT_NAMESPACE.into())
    }
}
