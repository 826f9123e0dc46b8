//! Reads a kubeconfig through kube, and makes up for where that differs from kubectl.

use std::net::IpAddr;
use std::path::Path;

use http::Uri;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

pub async fn load(file: Option<&Path>, context: Option<String>) -> Result<Config, KubeconfigError> {
    let stored = file.map_or_else(from_environment, Kubeconfig::read_from)?;
    let own_proxy = proxy_url(&stored, context.as_ref());
    let options = KubeConfigOptions {
        context,
        ..KubeConfigOptions::default()
    };
    let mut config = Config::from_custom_kubeconfig(stored, &options).await?;

    // NO_PROXY does not apply to `proxy-url`, and HTTPS_PROXY does not apply to this machine.
    let ambient = config
        .proxy_url
        .take()
        .filter(|_| !is_loopback(&config.cluster_url));
    config.proxy_url = own_proxy.or(ambient).map(|proxy| match proxy.scheme() {
        Some(_) => proxy,
        None => format!("http://{proxy}").parse().unwrap_or(proxy),
    });

    // kube would send the line's end as part of the token.
    let user = &mut config.auth_info;
    let token = user
        .token_file
        .as_ref()
        .and_then(|path| std::fs::read_to_string(path).ok());
    if let Some(token) = token.filter(|token| token != token.trim()) {
        user.token.get_or_insert(token.trim().into());
    }
    Ok(config)
}

/// kubectl passes over the files in `KUBECONFIG` that do not exist.
fn from_environment() -> Result<Kubeconfig, KubeconfigError> {
    let paths = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut files = std::env::split_paths(&paths)
        .filter(|path| path.exists())
        .map(Kubeconfig::read_from);
    let first = files.next().unwrap_or_else(Kubeconfig::read)?;
    files.try_fold(first, |merged, next| merged.merge(next?))
}

fn proxy_url(stored: &Kubeconfig, context: Option<&String>) -> Option<Uri> {
    let name = context.or(stored.current_context.as_ref())?;
    let context = stored
        .contexts
        .iter()
        .find(|one| one.name == *name)?
        .context
        .as_ref()?;
    let cluster = stored
        .clusters
        .iter()
        .find(|one| one.name == context.cluster)?;
    cluster.cluster.as_ref()?.proxy_url.as_ref()?.parse().ok()
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}
