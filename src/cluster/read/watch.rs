//! One kind's stream of changes, resumed across broken and silent connections.
//!
//! kube-runtime's watcher would not do: it shows neither a list's version nor bookmarks, and both
//! are needed to tell which of a list and an event is the newer.

use std::time::Duration;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;
use tracing::warn;

use super::Reader;
use crate::api::kueue;
use crate::cluster::api_server::Failure;
use crate::cluster::facts::{Kind, Metadata, Object};
use crate::cluster::retry::{Backoff, jittered};

/// The server is asked to end each watch after this long. A quiet kind and a dead connection look
/// alike until then; one that then does not end is dead.
const LIFETIME: Duration = Duration::from_secs(25);
const SILENCE_MARGIN: Duration = Duration::from_secs(5);
/// After this many the feed turns to listing, whose failure stops decisions.
const MAX_FAILURES: u32 = 3;

/// How often watches had to be started again, by kind and cause. Clones share the counts.
#[derive(Clone, Default)]
pub struct Restarts(Family<[(&'static str, &'static str); 2], Counter>);

impl Restarts {
    pub fn register(registry: &mut Registry) -> Self {
        let restarts = Self::default();
        registry.register(
            "watch_restarts",
            "Watches that failed, went silent or expired",
            restarts.0.clone(),
        );
        restarts
    }

    fn count(&self, kind: Kind, cause: &'static str) {
        self.0
            .get_or_create(&[("kind", kind.name()), ("cause", cause)])
            .inc();
    }
}

#[derive(Clone, Debug)]
pub enum Event {
    Put(Object),
    Delete(Object),
    Bookmark(u64),
}

impl Event {
    pub fn version(&self) -> u64 {
        match self {
            Self::Put(object) | Self::Delete(object) => object.identity.version,
            Self::Bookmark(version) => *version,
        }
    }
}

/// The events after `position`. The stream ends when only a new list can help.
pub fn watch<'a>(
    reader: &'a Reader,
    restarts: &'a Restarts,
    kind: Kind,
    position: u64,
) -> impl Stream<Item = Event> + 'a {
    let watch = Watch {
        reader,
        restarts,
        kind,
        position,
        connection: None,
        failures: 0,
        was_broken: false,
        backoff: Backoff::default(),
    };
    futures::stream::unfold(watch, |mut watch| async {
        Some((watch.next().await?, watch))
    })
}

struct Watch<'a> {
    reader: &'a Reader,
    restarts: &'a Restarts,
    kind: Kind,
    position: u64,
    connection: Option<Connection>,
    /// How many attempts in a row have failed to open a connection.
    failures: u32,
    was_broken: bool,
    backoff: Backoff,
}

enum Break {
    Ended,
    Silent,
    /// It could go on, but not be trusted to.
    Doubtful,
    Failed(Failure),
}

impl Watch<'_> {
    async fn next(&mut self) -> Option<Event> {
        loop {
            let cause = match self.read().await {
                Ok(event) => {
                    self.position = self.position.max(event.version());
                    return Some(event);
                }
                Err(cause) => cause,
            };
            self.failures = self.connection.as_ref().map_or(self.failures + 1, |_| 0);
            let mut asked = Duration::ZERO;
            let opened = (self.connection.take()).map_or_else(Instant::now, |c| c.opened);
            let has_lasted = opened.elapsed() > LIFETIME / 2;
            if has_lasted {
                self.backoff = Backoff::default();
            }
            let kind = self.kind.name();
            match cause {
                Break::Ended if has_lasted => continue,
                Break::Ended => {}
                Break::Doubtful => return None,
                Break::Silent => {
                    warn!(kind, "a watch has gone silent; restarting it");
                    self.restarts.count(self.kind, "silent");
                    self.reader.api.distrust_connections(opened.into());
                }
                Break::Failed(failure) if failure.code() == Some(403) => {
                    warn!(
                        kind,
                        error = failure.to_string(),
                        "not allowed to watch; listing instead"
                    );
                    self.restarts.count(self.kind, "failed");
                    return None;
                }
                Break::Failed(failure) if matches!(failure.code(), Some(404 | 410)) => {
                    self.restarts.count(self.kind, "expired");
                    return None;
                }
                Break::Failed(failure) => {
                    warn!(
                        kind,
                        error = failure.to_string(),
                        "a watch broke; resuming it"
                    );
                    self.restarts.count(self.kind, "failed");
                    (asked, self.was_broken) = (failure.retry_after(), true);
                }
            }
            if self.failures == MAX_FAILURES {
                tokio::time::sleep(asked).await;
                return None;
            }
            self.backoff.pause_at_least(asked).await;
        }
    }

    async fn read(&mut self) -> Result<Event, Break> {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }

        let unreadable = |error| Break::Failed(Failure::no_answer(error));
        let connection = match &mut self.connection {
            Some(connection) => connection,
            empty => empty.insert(Connection::open(self.reader, self.kind, self.position).await?),
        };
        // A watch resumes without complaint on a restored etcd that has taken as many writes again.
        // A list shows that, and these objects are few, and change with every release.
        if self.was_broken && self.kind == Kind::Queue(kueue::Kind::ClusterQueue) {
            return Err(Break::Doubtful);
        }
        loop {
            let text = connection.line().await?;
            let line: Line = match serde_json::from_str(&text) {
                // The stream has ended within this line, and the next will repeat it.
                Err(error) if error.is_eof() => return Err(Break::Ended),
                parsed => parsed.map_err(unreadable)?,
            };
            let json = line.object.get();
            let event = match line.r#type {
                "ERROR" => return Err(Break::Failed(Failure::from_status(500, json.as_bytes()))),
                "BOOKMARK" => {
                    let metadata = Metadata::of(json).map_err(unreadable)?;
                    return Ok(Event::Bookmark(metadata.resource_version));
                }
                "DELETED" => Event::Delete,
                _ => Event::Put,
            };
            if let Some(object) = self.reader.translate_or_warn(self.kind, json) {
                return Ok(event(object));
            }
        }
    }
}

struct Connection {
    lines: BoxStream<'static, Result<String, LinesCodecError>>,
    opened: Instant,
}

impl Connection {
    async fn open(reader: &Reader, kind: Kind, position: u64) -> Result<Self, Break> {
        let path = format!(
            "{}&watch=true&allowWatchBookmarks=true&resourceVersion={position}&timeoutSeconds={}",
            reader.selection(kind, None),
            jittered(LIFETIME).as_secs()
        );
        let body = reader.api.open(&path).await.map_err(Break::Failed)?;
        let bytes = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
        Ok(Self {
            lines: FramedRead::new(bytes, LinesCodec::new()).boxed(),
            opened: Instant::now(),
        })
    }

    async fn line(&mut self) -> Result<String, Break> {
        let deadline = (self.opened + LIFETIME).max(Instant::now()) + SILENCE_MARGIN;
        timeout_at(deadline, self.lines.next())
            .await
            .map_err(|_| Break::Silent)?
            .ok_or(Break::Ended)?
            .map_err(|error| Break::Failed(Failure::no_answer(error)))
    }
}
