//! Why a pod waits. What the server has recorded is the fact, and a new engine only explains it:
//! that knows of no refusal, and plans preemptions that nobody carries out.

use std::time::Duration;

use serde::Serialize;

use super::account::Scope;
use crate::api::{Problem, names};
use crate::cli::shared::words::{age, first_of};
use crate::engine::{PodView, Reason, Recorded, Survey, Wait};

/// Far longer than the server takes to write a first reason, even behind a large backlog.
const OVERDUE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Cause {
    /// `None` for one that only a newer server knows.
    pub reason: Option<Reason>,
    pub name: String,
    pub problem: Problem,
    pub is_endless: bool,
    /// What the cluster's present state comes to, where that is not what the server has recorded.
    pub worked_out: Option<Finding>,
}

#[derive(Clone, Serialize)]
pub struct Finding {
    pub reason: String,
    pub message: String,
}

impl Cause {
    pub fn of(survey: &Survey, scope: Scope, view: &PodView) -> Self {
        let own = worked_out(survey, view);
        // A job that does not ask for quota shows that by itself, and may have no annotation.
        if view.pod.job().is_some() && own.reason.is_dormant() {
            return own.into();
        }
        let own = Some(own).filter(|_| scope == Scope::Cluster);
        match (view.recorded.as_deref().map(Recorded::read), own) {
            // The same cause, with today's figures.
            (Some(recorded), Some(own)) if recorded.reason() == Some(own.reason) => own.into(),
            (Some(recorded), own) => Self {
                reason: recorded.reason(),
                name: recorded.name.into(),
                problem: recorded.sentence.into(),
                is_endless: recorded.reason().is_some_and(Reason::needs_an_edit),
                worked_out: own.map(|own| Finding {
                    reason: own.reason.to_string(),
                    message: own.problem.to_string(),
                }),
            },
            (None, Some(own)) => own.into(),
            (None, None) => {
                let text = match survey.time.since(view.created_at) {
                    waited if waited < OVERDUE => {
                        "podgate has not written a reason yet, which takes 2 s".into()
                    }
                    waited => format!(
                        "podgate has written no {} in {}, so it may not be at work",
                        names::WAITING_ANNOTATION,
                        age(waited)
                    ),
                };
                Wait::new(Reason::Pending, text).into()
            }
        }
    }
}

impl From<Wait> for Cause {
    fn from(wait: Wait) -> Self {
        Self {
            reason: Some(wait.reason),
            name: wait.reason.to_string(),
            is_endless: wait.is_endless || wait.reason.needs_an_edit(),
            problem: wait.problem,
            worked_out: None,
        }
    }
}

fn worked_out(survey: &Survey, view: &PodView) -> Wait {
    let text = match (
        survey.unrecorded_victims(&view.pod.uid),
        survey.wait(&view.pod.uid),
    ) {
        ([], Some(wait)) => return wait,
        ([], None) => "nothing stands in the way, and the release is due".into(),
        (victims, _) => format!(
            "evicting {} would make room, and podgate has recorded no such preemption",
            first_of(victims.iter().map(|victim| &victim.pod))
        ),
    };
    Wait::new(Reason::Pending, text)
}
