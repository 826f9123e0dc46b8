//! A job that another operator runs, and that podgate suspends and resumes.
//!
//! Like a whole Job it has members beside its pods, but one for each pod set that it begins with,
//! since each set needs flavors of its own. The first, the *head*, speaks for the object. While the
//! job is suspended they are a gang. Once it is resumed they are its room, until its pods come.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Kind, Roster, Sighting, jobs};
use crate::api::preemption::PodRef;
use crate::api::{Name, Reservation};
use crate::engine::facts::{Job, Owner, OwnerKey, Pod, Shape, Template};
use crate::engine::ids::{MemberId, Members};

#[derive(Default)]
pub(super) struct Operated {
    runs: HashMap<OwnerKey, Run>,
    /// For an owner that has no shape itself, the UID of the one below it that has.
    children: HashMap<OwnerKey, Name>,
}

struct Run {
    members: Members,
    /// With the UID of the owner that has it. `None` until that is known.
    shape: Option<(Name, Arc<Shape>)>,
}

impl Roster {
    /// Of the operated job that the member stands for or has a part in, the head first.
    pub fn job_members(&self, id: MemberId) -> &[MemberId] {
        self.run(id).map_or(&[], |run| &run.members)
    }

    pub fn head(&self, id: MemberId) -> Option<MemberId> {
        self.job_members(id).first().copied()
    }

    pub fn job_shape(&self, id: MemberId) -> Option<&Shape> {
        Some(&self.run(id)?.shape.as_ref()?.1)
    }

    /// The pods that have a part in that job.
    pub fn job_pods(&self, id: MemberId) -> impl Iterator<Item = MemberId> + '_ {
        self.job_stages(id).flat_map(|stage| {
            let first = self.relations.gangs.get(&stage).into_iter();
            let first = first.flat_map(|gang| gang.members.iter().copied());
            first.chain(self.relations.outsiders.of(&stage))
        })
    }

    /// Those that ask for quota on behalf of a stage of that job.
    pub fn stage_leaders(&self, id: MemberId) -> impl Iterator<Item = MemberId> + '_ {
        let gangs = (self.job_stages(id)).filter_map(|stage| self.relations.gangs.get(&stage));
        gangs.filter_map(|gang| gang.lineup.quorum.first().copied())
    }

    fn job_stages(&self, id: MemberId) -> impl Iterator<Item = OwnerKey> + '_ {
        let shape = self.run(id).and_then(|run| run.shape.as_ref());
        shape.into_iter().flat_map(move |(uid, shape)| {
            (0..shape.stage_count()).map(move |stage| self[id].key_of(&Shape::gang(uid, stage)))
        })
    }

    fn run(&self, id: MemberId) -> Option<&Run> {
        let (runs, member) = (&self.operated.runs, &self[id]);
        let uid = match member.kind {
            _ if runs.is_empty() => return None,
            Kind::Job => member.controller()?.clone(),
            _ => member.part()?.gang.split_once('/')?.0.into(),
        };
        let key = member.key_of(&uid);
        runs.get(&key).or_else(|| {
            let above = member.key_of(&self.owners.of(&key)?.controller.as_ref()?.uid);
            runs.get(&above)
                .filter(|_| self.operated.children.get(&above) == Some(&uid))
        })
    }

    pub(super) fn suspended_operated(&self) -> impl Iterator<Item = MemberId> + '_ {
        let members = self.operated.runs.values().flat_map(|run| &run.members);
        members.copied().filter(|id| self[*id].fact.gated)
    }

    /// After a change to the owner. `either` is what it is now, or was last.
    pub(super) fn follow_operated(&mut self, uid: &Name, either: &Owner) {
        let key = |uid: &Name| OwnerKey {
            namespace: either.namespace.clone(),
            uid: uid.clone(),
        };
        self.renew_run(key(uid));
        let above = either.controller.as_ref().filter(|above| {
            let description = self
                .frameworks
                .description(&above.api_version, &above.kind_name);
            description.is_some_and(|own| own.sized_by_child)
        });
        if let Some(above) = above.map(|above| key(&above.uid)) {
            if self.owners.of(&key(uid)).is_some() {
                self.operated.children.insert(above.clone(), uid.clone());
            } else if self.operated.children.get(&above) == Some(uid) {
                self.operated.children.remove(&above);
            }
            self.renew_run(above);
        }
    }

    /// Gives the job the members that its present state calls for, if any.
    fn renew_run(&mut self, key: OwnerKey) {
        let head = |roster: &Self| roster.operated.runs.get(&key)?.members.first().copied();
        let state = |roster: &Self| head(roster).map(|head| (head, roster[head].fact.gated));
        let (before, earlier_pods) = (
            state(self),
            head(self).map(|head| Vec::from_iter(self.job_pods(head))),
        );
        let mut earlier = self
            .operated
            .runs
            .remove(&key)
            .map(|run| run.members)
            .unwrap_or_default();

        let job = self.owners.of(&key).and_then(|owner| owner.job.clone());
        let is_ours = |job: &Arc<Job>| {
            job.left_to.is_none() || (job.suspended && !self.is_part_of_operated(&key))
        };
        if let Some(job) = job.filter(is_ours) {
            let shaped = self.operated.children.get(&key).unwrap_or(&key.uid);
            let shape = self
                .owners
                .get(&key.namespace, shaped)
                .and_then(|owner| owner.shape.clone());
            let shape = shape.map(|shape| (shaped.clone(), shape));
            let mut sets = shape
                .as_ref()
                .map(|(_, shape)| shape.first_pods())
                .unwrap_or_default();
            if sets.is_empty() {
                sets.push((Template::default(), 0));
            }
            let sets = sets.into_iter().enumerate();
            let members: Members = sets
                .filter_map(|(number, set)| self.put_set(&key.uid, &job, number, set))
                .collect();
            earlier.retain(|id| !members.contains(id));
            self.operated
                .runs
                .insert(key.clone(), Run { members, shape });
        }
        self.lose(earlier.to_vec());

        // Its pods wait for as long as it is suspended.
        if state(self) != before {
            let pods = Vec::from_iter(head(self).into_iter().flat_map(|head| self.job_pods(head)));
            self.changed
                .extend(pods.into_iter().chain(earlier_pods.into_iter().flatten()));
        }
    }

    /// Whether an operator above the owner suspends and resumes it along with its own object.
    pub fn is_part_of_operated(&self, key: &OwnerKey) -> bool {
        let above = self
            .owners
            .of(key)
            .and_then(|owner| owner.controller.as_ref());
        above.is_some_and(|above| {
            self.frameworks
                .description(&above.api_version, &above.kind_name)
                .is_some()
        })
    }

    fn put_set(
        &mut self,
        uid: &Name,
        job: &Job,
        number: usize,
        (template, pods): (Template, u32),
    ) -> Option<MemberId> {
        let (own, head) = (job.template.controller.as_ref()?, jobs::as_pod(uid, job));
        let record = head
            .reservation
            .clone()
            .map(|record| match number.checked_sub(1) {
                None => record,
                Some(further) => Arc::new(Reservation {
                    charged_to: (record.further_sets.as_ref())
                        .and_then(|sets| sets.get(further))
                        .cloned(),
                    ..Reservation::clone(&record)
                }),
            });
        let fact = Pod {
            uid: PodRef::set_uid(
                uid,
                jobs::run_number(job),
                number,
                &own.kind_name,
                &own.api_version,
            ),
            index: (number > 0).then_some(number as u32),
            template: Arc::new(Template {
                namespace: job.template.namespace.clone(),
                controller: Some(own.clone()),
                ..template
            }),
            reservation: record,
            waiting: head.waiting.clone().filter(|_| number == 0),
            ..head
        };
        let (own_uid, order) = (fact.uid.clone(), self.store.next_order());
        let is_new = self.find(&own_uid).is_none();
        self.put(Kind::Job, fact, order, Sighting::Watched);
        let id = self.find(&own_uid)?;
        if is_new || job.suspended {
            self.set_room(id, pods, None);
        }
        if let Some(record) = job.reservation.as_ref().filter(|_| is_new) {
            self.set_history(id, record.history);
        }
        Some(id)
    }
}
