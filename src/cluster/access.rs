//! A cluster's address and credentials, from which any number of clients can be made.

use std::sync::Arc;

use kube::client::middleware::AuthLayer;
use kube::client::{ClientBuilder, ConfigExt};
use kube::{Client, Config};
use tower::{BoxError, Layer, service_fn};

use super::fence::Fence;

#[derive(Clone)]
pub struct Access {
    pub config: Config,
    /// A token from a plugin or an OIDC provider, which all clients share and renew.
    token: Option<Arc<AuthLayer>>,
}

impl Access {
    /// kube would run a plugin three times for each client, and each run may ask for a password.
    pub fn new(mut config: Config) -> kube::Result<Self> {
        let is_fetched =
            config.auth_info.exec.is_some() || config.auth_info.auth_provider.is_some();
        let token = if is_fetched {
            config.auth_layer()?
        } else {
            None
        };
        if token.is_some() {
            (config.auth_info.exec, config.auth_info.auth_provider) = (None, None);
        }
        let token = token.map(Arc::new);
        Ok(Self { config, token })
    }

    pub fn client(&self) -> kube::Result<Client> {
        self.fenced_client(None)
    }

    pub(super) fn fenced_client(&self, fence: Option<&Fence>) -> kube::Result<Client> {
        let config = self.config.clone();
        let plain = match fence {
            Some(fence) => ClientBuilder::try_from((config, fence.clone()))?.build(),
            None => config.try_into()?,
        };
        let Some(token) = &self.token else {
            return Ok(plain);
        };
        let send = service_fn(move |request| {
            let plain = plain.clone();
            async move { plain.send(request).await.map_err(BoxError::from) }
        });
        Ok(Client::new(
            token.layer(send),
            &self.config.default_namespace,
        ))
    }
}
