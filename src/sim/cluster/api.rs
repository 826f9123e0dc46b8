//! How the API server answers the engine's requests.

use std::sync::Arc;

use super::{Cluster, PodNumber};
use crate::api::preemption::Action;
use crate::api::{Name, names};
use crate::engine::effects::{Effect, Eviction, Exemption, Outcome, Release};
use crate::engine::facts::{Fact, OwnerRef, Reading, Unread};
use crate::sim::model::Event;

impl Cluster {
    pub fn execute(&mut self, effect: Effect) -> Outcome {
        self.try_execute(effect).err().unwrap_or(Outcome::Done)
    }

    fn try_execute(&mut self, effect: Effect) -> Result<(), Outcome> {
        match effect {
            Effect::Release(release) if release.pod.job().is_some() => self.resume(*release)?,
            Effect::Release(release) => self.release(*release)?,
            Effect::Adopt { pod, reservation } => {
                self.update(self.find(&pod.uid, None)?, None, |stored| {
                    stored.managed = true;
                    stored.pod.reservation = Some(reservation);
                })
            }
            Effect::Evict(eviction) => self.evict(*eviction)?,
            Effect::Suspend(suspension) => self.suspend(*suspension)?,
            Effect::Hasten { pod, grace } => self.hasten(self.find(&pod.uid, None)?, grace),
            Effect::Explain {
                pod,
                version,
                text,
                marks,
            } if pod.job().is_some() => self.explain_job(pod, version, text, marks)?,
            Effect::Explain {
                pod, version, text, ..
            } => {
                let number = self.find(&pod.uid, Some(version))?;
                self.update(number, Some(Event::Waiting(text.clone())), |stored| {
                    stored.pod.waiting = Some(text)
                });
            }
            Effect::SaveRecord(record) => self.configure(Fact::Record(record)),
            Effect::DeleteRecord(name) => {
                _ = self.objects.remove(&("Record", Name::default(), name))
            }
            Effect::LookUpOwner { namespace, owner } if !owner.kind.is_watched() => {
                let stored = self.object("Reading", &namespace, &owner.uid).cloned();
                let found = match self.object("Owner", "", &owner.uid) {
                    Some(Fact::Owner(_, Some(own))) if own.shape.is_some() => Ok((**own).clone()),
                    _ => Err(Unread::Gone),
                };
                let reading = Reading {
                    namespace,
                    owner,
                    found,
                };
                self.published
                    .push(stored.unwrap_or(Fact::Reading(Box::new(reading))));
            }
            Effect::LookUpOwner { owner, .. } => {
                let found = self.object("Owner", "", &owner.uid).cloned();
                self.published
                    .push(found.unwrap_or(Fact::Owner(owner.uid, None)));
            }
            Effect::Confirm {
                namespace,
                exemption,
            } => {
                let holds = match exemption {
                    Exemption::OptedOut => !self.opted_in(&namespace),
                    Exemption::NoQueue { controller } => {
                        self.object("LocalQueue", &namespace, names::DEFAULT_NAME)
                            .is_none()
                            && !self.names_queue(&namespace, controller.as_ref())
                    }
                };
                return if holds { Ok(()) } else { Err(Outcome::Stale) };
            }
        }
        Ok(())
    }

    fn find(&self, uid: &Name, version: Option<u64>) -> Result<PodNumber, Outcome> {
        let number = *self.numbers.get(uid).ok_or(Outcome::Gone)?;
        let current = version.is_none_or(|version| self.pods[&number].pod.version == version);
        current.then_some(number).ok_or(Outcome::Stale)
    }

    pub fn names_queue(&self, namespace: &Name, owner: Option<&OwnerRef>) -> bool {
        let Some(Fact::Owner(_, Some(owner))) =
            owner.and_then(|owner| self.object("Owner", "", &owner.uid))
        else {
            return false;
        };
        owner.namespace == *namespace
            && (owner.labels.get(names::QUEUE_LABEL).is_some()
                || self.names_queue(namespace, owner.controller.as_ref()))
    }

    fn release(&mut self, release: Release) -> Result<(), Outcome> {
        let number = self.find(&release.pod.uid, Some(release.version))?;
        if release.dry_run {
            return Ok(());
        }
        self.update(
            number,
            Some(Event::Released(release.reservation.clone())),
            |stored| {
                stored.managed = release.reservation.is_some();
                let pod = &mut stored.pod;
                (pod.gated, pod.waiting, pod.reservation) = (false, None, release.reservation);
                if !release.node_selector.is_empty() || !release.tolerations.is_empty() {
                    let template = Arc::make_mut(&mut pod.template);
                    template.node_selector = template
                        .node_selector
                        .iter()
                        .chain(&release.node_selector)
                        .cloned()
                        .collect();
                    template.tolerations.extend(release.tolerations);
                }
            },
        );
        self.schedule_start(number);
        Ok(())
    }

    pub(super) fn evict(&mut self, eviction: Eviction) -> Result<(), Outcome> {
        let number = self.find(&eviction.pod.uid, None)?;
        if eviction.action == Action::Evict && !self.budgets_allow(&self.pods[&number].pod) {
            return Err(Outcome::Refused(
                "the eviction would violate the pod's disruption budget".into(),
            ));
        }
        if !eviction.dry_run {
            self.delete_pod(
                number,
                eviction.grace,
                Event::Evicted {
                    rule: eviction.rule,
                    message: eviction.message,
                },
            );
        }
        Ok(())
    }
}
