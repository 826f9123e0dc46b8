//! What podgate says about owners and Jobs that it will not act on.

use crate::api::{Frameworks, Name, Problem, Time, names};
use crate::engine::effects::{Concern, Warning};
use crate::engine::facts::{Job, Mark, OwnerKind, OwnerRef, Reading, Terms, Unread};
use crate::engine::policy::circumstances::Uncharged;
use crate::engine::policy::jobs::GITOPS_RULE;
use crate::engine::reason::{MAX_QUOTED_CHARS, Reason, Wait, printable};
use crate::engine::roster::{Break, Kind, MAX_OWNERS, Member};

fn on_member(member: &Member, concern: Concern, problem: Problem) -> Warning {
    let fact = member.fact();
    let job = (fact.template.controller.clone()).filter(|_| member.kind() == Kind::Job);
    let pod = || OwnerRef::new(OwnerKind::Other, fact.name.clone(), fact.uid.clone());
    Warning {
        namespace: member.namespace().clone(),
        object: job.unwrap_or_else(pod),
        concern,
        problem,
    }
}

fn describe(owner: &OwnerRef) -> String {
    printable(&format!("{} {}", owner.kind_name, owner.name))
}

/// For a member that will not run unless somebody acts.
pub fn on_wait(member: &Member, job: Option<&Job>, wait: &Wait) -> Option<Warning> {
    let mut text = wait.problem.clone();
    let concern = match wait.reason {
        Reason::FrameworkOff => Concern::FrameworkOff,
        Reason::KueueRunning => Concern::KueueRunning,
        Reason::Paused => Concern::Paused,
        Reason::TimeLimitExceeded => Concern::TimeLimitExceeded,
        _ => return None,
    };
    if concern == Concern::Paused && job.is_some_and(|job| job.reservation.is_some()) {
        text = text.before(format!(". {GITOPS_RULE}"));
    }
    Some(on_member(member, concern, text))
}

pub fn on_job_change(namespace: &Name, old: &Job, new: &Job) -> Option<Warning> {
    let was_queued = old.suspended && old.mark == Some(Mark::Queued);
    let object = new.template.controller.clone()?;
    // podgate's own patch changes the record.
    let is_overruled = !new.suspended && old.reservation == new.reservation;
    (was_queued && is_overruled).then(|| Warning {
        namespace: namespace.clone(),
        problem: Problem::new(format!("somebody else resumed the {}, so its pods wait at the gate while its deadline runs", object.kind_name), format!("leave its field suspend to podgate. {GITOPS_RULE}")),
        object,
        concern: Concern::ResumedWithoutQuota,
    })
}

pub fn on_break(member: &Member, broken: &Break) -> Warning {
    let problem = match broken {
        Break::Gone(owner) => format!("its owner {} does not exist", describe(owner)),
        Break::InOtherNamespace(owner) => format!(
            "its owner {} has the UID of an object in another namespace",
            describe(owner)
        ),
        Break::Endless => format!("its owners form a cycle, or a chain of more than {MAX_OWNERS}"),
    };
    let text = Problem::new(
        format!("{problem}, so it goes on with the labels that could be read"),
        "correct the ownerReferences",
    );
    on_member(member, Concern::OwnerNotRead, text)
}

pub fn on_reading(frameworks: &Frameworks, reading: &Reading) -> Option<Warning> {
    let Reading {
        namespace,
        owner,
        found,
    } = reading;
    let is_covered = frameworks.covers(&owner.api_version, &owner.kind_name);
    let name = printable(&Frameworks::name_for(&owner.api_version, &owner.kind_name));
    let (kind, role) = (printable(&owner.kind_name), names::OWNERS_ROLE_LABEL);
    let (concern, text) = match (found, is_covered) {
        (Ok(found), false) => {
            let terms = (found.terms != Terms::default()).then_some("podgate's annotations");
            let ignored = found
                .labels
                .iter()
                .map(|(key, _)| &**key)
                .chain(terms)
                .next()?;
            (
                Concern::FrameworkOff,
                Problem::new(
                    format!(
                        "its pods do not inherit {ignored}, since podgate does not read a {kind}"
                    ),
                    format!("add {name} to --frameworks, or put that on the pods"),
                ),
            )
        }
        (Ok(found), true) => (
            Concern::OwnerNotRead,
            found
                .shape
                .as_ref()?
                .fault()?
                .clone()
                .after("its pods are admitted one by one, since ")
                .bounded(MAX_QUOTED_CHARS),
        ),
        (Err(Unread::Forbidden), false) => (
            Concern::FrameworkOff,
            Problem::new(
                format!("its pods name no queue, and podgate does not read a {kind} for one"),
                format!("if it has a queue label, add {name} to --frameworks"),
            ),
        ),
        (Err(Unread::Forbidden), true) => (
            Concern::OwnerNotRead,
            Problem::new(
                "it may not be read, so its pods inherit nothing from it",
                format!("allow `get` on a {kind} in a ClusterRole with the label {role}=true"),
            ),
        ),
        (Err(Unread::Malformed(why)), true) => (
            Concern::OwnerNotRead,
            Problem::new(
                format!(
                    "it cannot be read ({}), so its pods inherit nothing from it",
                    printable(why)
                ),
                "correct it or the ownerReferences that name it",
            ),
        ),
        _ => return None,
    };
    Some(Warning {
        namespace: namespace.clone(),
        object: owner.clone(),
        concern,
        problem: text,
    })
}

/// A pod whose annotations are full has no room for the reason that says so.
pub fn on_unwritten_reason(member: &Member, wait: &Wait, error: &str) -> Option<Warning> {
    (wait.reason == Reason::InvalidPod).then(|| {
        let text = wait
            .problem
            .clone()
            .before(format!(". This could not be written on it: {error}"));
        on_member(member, Concern::InvalidPod, text.bounded(MAX_QUOTED_CHARS))
    })
}

/// The warning goes to the pod's controller, if any, since all its pods have the same claims.
pub fn on_uncharged_devices(member: &Member, cause: &Uncharged) -> Warning {
    let text = match cause {
        Uncharged::Unmapped(class) => Problem::new(
            format!(
                "its devices of DeviceClass {} are not charged",
                printable(class)
            ),
            "to limit them, add the class to resources.deviceClassMappings in podgate's configuration",
        ),
        Uncharged::Unreadable(kind) => Problem::new(
            format!(
                "its devices are not charged, since podgate may not read a {}",
                kind.name()
            ),
            "apply the ClusterRole podgate of this release",
        ),
    };
    let warning = on_member(member, Concern::DevicesNotCharged, text);
    Warning {
        object: member
            .template()
            .controller
            .clone()
            .unwrap_or(warning.object),
        ..warning
    }
}

pub fn on_short_flavor(member: &Member, flavor: &Name, until: Time) -> Warning {
    let text = Problem::new(
        format!(
            "it has found no node in flavor {flavor}, so the pods of its namespace try other flavors first until {until}"
        ),
        "add nodes, or recreate the pod to move it",
    );
    on_member(member, Concern::FlavorShort, text)
}
