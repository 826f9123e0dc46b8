//! The engine's picture of the cluster: the layers that hold facts, side by side.
//!
//! Deciding takes `&Model`, so it cannot write. Every move of a member goes through
//! [`Model::transition`].

use super::books::{Books, Entry, Place, Position, Sources};
use super::config::{Config, Edit};
use super::effects::Warning;
use super::ids::{MemberId, Members, RecordId, TreeId};
use super::inventory::Inventory;
use super::lanes::Lane;
use super::outbox::{Outbox, Task};
use super::roster::{EMPTY_SEAT_LIMIT, Kind, Member, Roster};
use super::settings::Settings;
use super::timers::{Timer, Timers};
use super::usage::{Meter, Scene};
use crate::api::{Name, Reservation, Time};

#[derive(Default)]
pub struct Model {
    pub settings: Settings,
    pub now: Time,
    pub config: Config,
    pub inventory: Inventory,
    pub roster: Roster,
    pub books: Books,
    pub meter: Meter,
    pub outbox: Outbox,
    pub timers: Timers,
    pub warnings: Vec<Warning>,
    /// The last time in which pods could not report their end: from, and until.
    pub outage: Option<(Time, Time)>,
    revision: u64,
}

impl Model {
    pub fn new(settings: Settings) -> Self {
        Self {
            config: Config::new(&settings),
            roster: Roster::new(&settings),
            settings,
            ..Self::default()
        }
    }

    pub fn sources(&self) -> Sources<'_> {
        Sources {
            settings: &self.settings,
            config: &self.config,
            roster: &self.roster,
        }
    }

    /// Writes the member's entry, and marks whatever depends on it for another look.
    pub fn transition(&mut self, id: MemberId, entry: Entry) {
        if !self.roster.vouch_for(id) {
            return;
        }
        let old = &self.books[id];
        if let Some(new) = entry.assignment()
            && old.assignment().is_none_or(|old| !std::ptr::eq(old, new))
        {
            self.config.learn_flavors(new);
        }
        let has_moved = old.position != entry.position;
        let pays_differently = old.position.is_running() != entry.position.is_running()
            || old.queue != entry.queue
            || (old.assignment().zip(entry.assignment()))
                .is_some_and(|(old, new)| !std::ptr::eq(old, new) && old.flavors != new.flavors);
        // A pod group need not be lined up again each time that one of its released pods starts.
        let keeps_lineup = entry.position.is_running()
            && !pays_differently
            && old.is_pinned() == entry.is_pinned()
            && self.roster.group_size(id).is_some()
            && self.roster[id].part().is_none()
            && self.roster.job_member(id).is_none();
        self.roster.set_role(id, entry.role());
        if !(self.write(id, Some(entry)) || has_moved) {
            return;
        }
        self.revision += 1;
        if !keeps_lineup {
            self.roster.mark_gang_of(id);
        }
        // A parent's ledgers depend on whether a child waits; a child's on whether the parent runs.
        let mut relatives: Members = self.roster[id].parent().into_iter().collect();
        if pays_differently {
            let children: Members = self.roster.children_of(id).collect();
            self.roster.mark(children.iter().copied());
            relatives.extend(children);
        }
        relatives.into_iter().for_each(|id| self.repost(id));
    }

    pub fn move_to(&mut self, id: MemberId, position: Position) {
        let entry = self.books[id].clone();
        self.transition(id, Entry { position, ..entry });
    }

    /// Brings the member's posting up to date with its relatives.
    pub fn repost(&mut self, id: MemberId) {
        if self.books[id].queue.is_some() {
            self.revision += u64::from(self.write(id, Some(self.books[id].clone())));
        }
    }

    /// The members take one place together, each with its grant.
    pub fn take_place(
        &mut self,
        grants: Vec<(MemberId, Reservation)>,
        claim: Option<RecordId>,
        is_paid: bool,
    ) {
        let place = Place {
            since: self.books.next_step(),
            together: grants.len() as u32,
            is_paid,
            claim,
        };
        for (id, mut grant) in grants {
            grant.charged_to = grant.charged_to.map(|granted| self.roster.share(granted));
            let entry = Entry {
                position: Position::Placed(place),
                queue: self.books[id].queue,
                grant: Some(grant.into()),
            };
            self.transition(id, entry);
            self.roster.forget_rehearsal(id);
            self.drop_own_seat(id);
        }
    }

    /// Holds quota for a replica's successor. The time for that runs once the replica has ended.
    pub fn hold_seat(&mut self, seat: Member) {
        let grant = seat.fact().reservation.clone();
        let (id, awaits_end) = self.roster.add_seat(seat);
        let until = (!awaits_end).then_some(self.now + EMPTY_SEAT_LIMIT);
        let (position, queue) = (Position::Held { until }, None);
        self.refresh_seat(
            id,
            Entry {
                position,
                queue,
                grant,
            },
        );
    }

    /// Files the seat in its queue. It is given up if that is inactive or its time is over.
    pub fn refresh_seat(&mut self, id: MemberId, entry: Entry) {
        let found =
            (entry.assignment()).and_then(|granted| self.config.find(&granted.cluster_queue));
        let queue = found
            .filter(|found| found.1.fault.is_none())
            .map(|found| found.0);
        match entry.position {
            Position::Held { until }
                if queue.is_some() && until.is_none_or(|until| until > self.now) =>
            {
                self.transition(id, Entry { queue, ..entry });
                self.timers.set_deadline(id, until);
            }
            _ => self.remove(id),
        }
    }

    /// A pod with an ordinal has found quota, so its seat needs holding no longer.
    fn drop_own_seat(&mut self, id: MemberId) {
        let (roster, member) = (&self.roster, &self.roster[id]);
        let own = member.seat().index.and_then(|index| {
            let mut seats = roster.replicas(&member.owner_key())?.held_seats();
            seats.find(|seat| roster[*seat].seat().index == Some(index))
        });
        own.into_iter().for_each(|seat| self.remove(seat));
    }

    /// Frees the quota that is held for pods that do not exist. A Job's member outlives its room.
    pub fn drop_room(&mut self, id: MemberId) {
        if self.roster[id].kind() != Kind::Job {
            return self.remove(id);
        }
        self.roster.set_room(id, 0, None);
        self.timers.set_deadline(id, None);
        let position = Position::Held { until: None };
        self.transition(
            id,
            Entry {
                position,
                ..Entry::default()
            },
        );
    }

    /// Forgets a member, and frees whatever it holds.
    pub fn remove(&mut self, id: MemberId) {
        self.revision += u64::from(self.write(id, None));
        self.timers.set_deadline(id, None);
        self.inventory.follow(id, &[]);
        // Its children may have inherited their queue from it.
        self.roster
            .mark(Vec::from_iter(self.roster.children_of(id)));
        self.roster.remove(id);
    }

    fn write(&mut self, id: MemberId, entry: Option<Entry>) -> bool {
        let sources = Sources {
            settings: &self.settings,
            config: &self.config,
            roster: &self.roster,
        };
        self.books.transition(sources, id, entry)
    }

    /// Moves the members of the trees that an edit removed into those that it added.
    pub fn follow(&mut self, edit: &Edit) {
        self.meter.note_edit(&edit.added);
        let homeless = self.books.follow(&self.config, edit);
        for &id in &homeless {
            let entry = self.books[id].clone();
            let granted = entry.assignment().filter(|_| !entry.position.is_in_line());
            let found = granted.and_then(|granted| self.config.find(&granted.cluster_queue));
            let queue = found.map(|(queue, _)| queue);
            match self.roster.get(id) {
                Some(_) => self.transition(id, Entry { queue, ..entry }),
                None => self.remove(id),
            }
        }
        self.roster.mark(homeless);
        self.revision += 1;
    }

    /// Brings past usage up to date with the books. Returns whether an average has been set moving.
    pub fn count_usage(&mut self) -> bool {
        let members = self.books.take_unmetered();
        let scene = Scene {
            now: self.now,
            settings: &self.settings,
            config: &mut self.config,
            roster: &self.roster,
            books: &self.books,
        };
        let count = self.meter.count(scene, members, &mut self.timers);
        count
            .trees
            .into_iter()
            .for_each(|tree| self.revisit_tree(Some(tree)));
        count.moves_averages
    }

    /// Has the namespace's pods try the flavor last until then. Returns whether that is news.
    pub fn mark_short(
        &mut self,
        namespace: &Name,
        flavor: &Name,
        until: Time,
        witness: Option<&Name>,
    ) -> bool {
        let is_news = self.now < until
            && (self.inventory.short_flavors_mut()).mark(namespace, flavor, until, witness);
        if is_news {
            self.timers.set(Timer::ShortFlavors, until);
            self.touch();
        }
        is_news
    }

    pub fn submit(&mut self, task: Task) {
        let lane = self.lane_for(&task);
        self.outbox.submit(task, lane);
    }

    /// Does nothing if the task is pending already.
    pub fn submit_at(&mut self, task: Task, at: Time) {
        let lane = self.lane_for(&task);
        self.outbox.submit_at(task, lane, at);
    }

    /// Evictions are for other tenants' sake, so they do not wait behind a namespace's own work.
    fn lane_for(&self, task: &Task) -> Lane {
        let is_eviction = matches!(
            task,
            Task::Evict(_) | Task::Hasten(_) | Task::RehearseEviction(_)
        );
        let member = task.member();
        let namespace = match task {
            Task::LookUpOwner(key) => Some(&key.0),
            Task::Confirm(key) => Some(&key.0),
            _ => member.and_then(|id| Some(self.roster.get(id)?.namespace())),
        };
        Lane::of(
            (namespace, is_eviction),
            member.and_then(|id| self.books[id].queue),
        )
    }

    /// The pods of this member's workload whose entries pass the test, in a fixed order.
    pub fn mates(&self, id: MemberId, test: impl Fn(&Entry) -> bool) -> Members {
        let workload = self.roster.workload(id);
        let members = workload.members().iter().copied();
        let is_room = |mate: MemberId| {
            let mate = &self.roster[mate];
            mate.kind() == Kind::Job && !mate.fact().gated && workload.lineup().is_some()
        };
        members
            .filter(|mate| test(&self.books[*mate]) && !is_room(*mate))
            .collect()
    }

    /// The same across the stages of an operated job, all of whose pods stop when it is suspended.
    pub fn pods_of_job(&self, id: MemberId, test: impl Fn(&Entry) -> bool) -> Members {
        match self.roster.head(id) {
            Some(_) => self
                .roster
                .job_pods(id)
                .filter(|pod| test(&self.books[*pod]))
                .collect(),
            None => self.mates(id, test),
        }
    }

    /// The members that took their place together with this one.
    pub fn placed_with(&self, id: MemberId) -> Members {
        let place = self.books[id].position.place();
        self.mates(id, |mate| place.is_some() && mate.position.place() == place)
    }

    /// Has the member's tree looked at again, for a change that moves no quota.
    pub fn revisit(&mut self, id: MemberId) {
        self.revisit_tree(self.books[id].queue.map(|queue| queue.tree));
    }

    pub fn revisit_queue(&mut self, name: &str) {
        self.revisit_tree(self.config.find(name).map(|(queue, _)| queue.tree));
    }

    fn revisit_tree(&mut self, tree: Option<TreeId>) {
        tree.into_iter().for_each(|tree| self.books.mark(tree));
        self.touch();
    }

    /// Grows whenever a report or a reason may have changed.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn touch(&mut self) {
        self.revision += 1;
    }

    pub fn is_opted_in(&self, id: MemberId) -> Option<bool> {
        (self.config.namespaces()).opted_in(self.roster[id].namespace())
    }

    /// Whether the ledgers and lines reflect every fact, so that a pass may rely on them.
    pub fn is_current(&self) -> bool {
        !self.config.is_edited() && self.roster.is_settled()
    }

    /// Whether everything has been decided that can be.
    pub fn is_settled(&self) -> bool {
        self.is_current() && self.books.is_settled()
    }
}
