//! `podgate wait`

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, bail};
use tokio::time::{Instant, sleep};

use super::live::Live;
use super::shared::output::printable;
use super::shared::words::age;
use super::shared::{Cluster, ObjectId, SettingsFlags};
use super::why::{Scope, Target, Why, look_at_namespace};
use crate::api::{duration, names};
use crate::cluster::api_server::{Denial, Failure};
use crate::cluster::facts::{Kind, Object};
use crate::engine::Reason;
use crate::engine::facts::Fact;

/// Each look lists the namespace, so the pause grows with the wait, between these.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const RESTART_TIME: Duration = Duration::from_secs(30);
/// For an owner that is known only through its pods. After this, its name is taken to be wrong.
const TIME_TO_MAKE_PODS: Duration = Duration::from_secs(30);
const CLEAR_LINE: &str = "\r\x1b[2K";

#[derive(clap::Args)]
pub struct Command {
    /// POD, or KIND/NAME for any owner of pods, such as job/train
    #[arg(value_name = "NAME", num_args = 1..=2, required = true)]
    target: Vec<String>,
    /// Fail after this long [default: wait for ever]
    #[arg(long, value_name = "DURATION", value_parser = duration::at_least(1))]
    timeout: Option<Duration>,
    #[command(flatten)]
    settings: SettingsFlags,
}

enum State {
    Released,
    /// In a few words, and in full.
    Waiting(String, String),
}

impl Command {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        let target = Target::parse(&self.target)?;
        let live = Live::connect(cluster, &self.settings).await?;
        let result = self.follow(&live, &target).await;
        if io::stderr().is_terminal() {
            drop(write!(io::stderr(), "{CLEAR_LINE}"));
        }
        result?;
        Ok(writeln!(
            io::stdout(),
            "{} released",
            printable(&format!("{}/{}", target.word, target.name))
        )?)
    }

    async fn follow(&self, live: &Live, target: &Target) -> anyhow::Result<()> {
        let (began, mut shown, mut excused_at) = (Instant::now(), String::new(), None);
        loop {
            let (brief, full) = match state(live, target, began.elapsed()).await {
                Ok(State::Released) => return Ok(()),
                Ok(State::Waiting(brief, full)) => {
                    excused_at = Some(Instant::now());
                    (brief, full)
                }
                Err(error) if is_passing(&error, &mut excused_at) => {
                    ("the cluster cannot be read".into(), format!("{error:#}"))
                }
                Err(error) => return Err(error),
            };
            let waited = began.elapsed();
            let left = self
                .timeout
                .map_or(LONGEST_PAUSE, |limit| limit.saturating_sub(waited));
            if left.is_zero() {
                bail!("gave up after {}: {full}", age(waited));
            }
            // Progress is a courtesy, and its stream may be closed.
            if io::stderr().is_terminal() {
                drop(write!(
                    io::stderr(),
                    "{CLEAR_LINE}{} {}",
                    age(waited),
                    printable(&brief)
                ));
            } else if brief != shown {
                drop(writeln!(io::stderr(), "{}", printable(&full)));
            }
            shown = brief;
            sleep((waited / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE).min(left)).await;
        }
    }
}

/// An API server that has just restarted refuses everybody until it has read the roles. The restart
/// may fall between two looks, so a refusal is excused after a good look as after an outage.
fn is_passing(error: &anyhow::Error, excused_at: &mut Option<Instant>) -> bool {
    if error.downcast_ref().is_some_and(Failure::is_outage) {
        *excused_at = Some(Instant::now());
    }
    (error.is::<Failure>() || error.is::<Denial>())
        && excused_at.is_some_and(|at| at.elapsed() < RESTART_TIME)
}

/// Goes by what the server has recorded, so it needs rights in the namespace only.
async fn state(live: &Live, target: &Target, waited: Duration) -> anyhow::Result<State> {
    let namespace = live.namespace();
    let operated = || {
        live.operated_kinds()
            .into_iter()
            .find(|kind| target.is_of_kind(kind.name()))
    };
    let object = match target.kind().or_else(operated) {
        Some(kind) => Some((
            kind,
            target
                .get(live, kind)
                .await?
                .with_context(|| target.missing(live, kind))?,
        )),
        None => None,
    };
    let wanted = object
        .as_ref()
        .map_or(Some(1), |(kind, object)| pods_wanted(*kind, object));
    if wanted == Some(0) && target.kind().is_some() {
        return Ok(State::Released);
    }
    let snapshot = look_at_namespace(live, object.as_ref().map(|found| &found.1)).await?;
    let why = match &object {
        Some((kind, object)) if target.kind().is_some() => Some(Why::new(
            &snapshot,
            Scope::Namespace,
            ObjectId::new(kind.name(), namespace, &target.name),
            object,
        )),
        _ => Why::of_owner(&snapshot, Scope::Namespace, namespace, target),
    };
    let (released, waiting) = why
        .as_ref()
        .map_or((0, 0), |why| (why.released, why.waiting));
    let waits = || why.iter().flat_map(Why::waits);
    why.iter().try_for_each(check_can_start)?;
    // The annotation does not say whether such a pod waits for other pods or for ever.
    if waits().any(|wait| wait.cause.reason == Some(Reason::NominalQuotaOnly))
        && let Ok(why) = target.explain(live).await
    {
        check_can_start(&why)?;
    }
    if let Some(wait) = waits().next() {
        let brief = format!("{released} released, {waiting} waiting: {}", wait.reason);
        return Ok(State::Waiting(
            brief.clone(),
            format!("{brief}: {}", wait.message),
        ));
    }
    if wanted.is_some_and(|wanted| released >= wanted) {
        return Ok(State::Released);
    }
    let own = live
        .reader
        .get(Kind::Namespace, None, namespace)
        .await
        .ok()
        .flatten();
    if own.is_some_and(|own| !own.is_opted_in()) {
        bail!(
            "namespace {namespace} lacks the label {}=true, so podgate releases nothing there",
            names::MANAGED_LABEL
        );
    }
    if object.is_none() && waited >= TIME_TO_MAKE_PODS {
        bail!(target.unknown(namespace));
    }
    let text = format!("{released} released, and its other pods have not been made");
    Ok(State::Waiting(text.clone(), text))
}

fn check_can_start(why: &Why) -> anyhow::Result<()> {
    match why.waits().find(|wait| wait.cause.is_endless) {
        Some(wait) => bail!(
            "it cannot start as things are: {}: {}",
            wait.reason,
            wait.message
        ),
        None => Ok(()),
    }
}

/// How many must have been released. `None` while it is suspended.
fn pods_wanted(kind: Kind, object: &Object) -> Option<usize> {
    match &object.fact {
        Some(Fact::Pod(pod)) => Some(pod.gated.into()),
        Some(Fact::Owner(_, Some(owner))) => match (&owner.job, kind) {
            (Some(job), _) if job.suspended => None,
            // Its resumption reserves the quota, and its pods may come and go unseen.
            (_, Kind::Operated(_)) | (None, Kind::Job) => Some(0),
            (Some(job), _) => Some(job.wanted.min(1) as usize),
            (None, _) => Some(owner.replicas as usize),
        },
        _ => Some(0),
    }
}
