//! Notices when a CRD is installed, so that a kind which is absent need not be asked for.

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::watch::Sender;
use tokio::time::sleep;

use super::Reader;
use super::Restarts;
use super::watch::{Event, watch};
use crate::cluster::facts::Kind;
use crate::cluster::retry::jittered;

/// Signals whenever one of `kinds` may have come to be served. Without the right to watch CRDs,
/// that is after each `pause`.
pub async fn follow(
    mut reader: Reader,
    kinds: Vec<Kind>,
    restarts: Restarts,
    pause: Duration,
    signal: Sender<()>,
) {
    reader.api = reader.api.metadata_only();
    let names = Vec::from_iter(
        kinds
            .iter()
            .map(|kind| format!("{}.{}", kind.plural(), kind.group())),
    );
    let is_wanted = |name: &str| names.iter().any(|wanted| wanted == name);
    loop {
        match reader.list(Kind::Definition, None).await {
            Ok(listing) => {
                signal.send_if_modified(|()| {
                    listing
                        .objects
                        .iter()
                        .any(|own| is_wanted(&own.identity.name))
                });
                let mut events = pin!(watch(&reader, &restarts, Kind::Definition, listing.version));
                drop(listing);
                while let Some(event) = events.next().await {
                    signal.send_if_modified(
                        |()| matches!(&event, Event::Put(own) if is_wanted(&own.identity.name)),
                    );
                }
            }
            Err(_) => signal.send_replace(()),
        }
        sleep(jittered(pause)).await;
    }
}
