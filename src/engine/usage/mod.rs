//! Past usage: the exact integral of what released pods ask for, from their release to their end.
//!
//! It is the one thing that cannot be rebuilt from the cluster, so each ClusterQueue has a
//! checkpoint. Reports, the order of admission and allowances all read it.

mod account;
mod allowances;
mod recovery;
mod saves;
mod series;

use std::collections::BTreeMap;
use std::sync::Arc;

use account::Account;
pub use account::Local;
pub use allowances::Allowances;
use recovery::Survivor;
use saves::Saves;
pub use series::{FADED_AFTER, remainder};

use super::books::{Books, Sources};
use super::config::Config;
use super::ids::{Column, MemberId, TreeId};
use super::pool::Pool;
use super::quota::{Charge, Pair};
use super::report::Counted;
use super::roster::{Kind, Roster};
use super::settings::Settings;
use super::timers::Timers;
use crate::api::usage::{Checkpoint, Date, INTERVAL, UnitTime};
use crate::api::{Name, Time};

#[derive(Default)]
pub struct Meter {
    /// By ClusterQueue. They outlive it.
    accounts: BTreeMap<Name, Account>,
    running: Column<Arc<Use>>,
    uses: Pool<Use>,
    allowances: Allowances,
    saves: Saves,
    /// What has been read, until the first count.
    stored: BTreeMap<Name, Arc<Checkpoint>>,
    /// Until when the last engine kept the checkpoints current.
    handover: Option<Time>,
    has_counted: bool,
    /// The trees that edits have made since the last count. `None` if there was no edit.
    new_trees: Option<Vec<TreeId>>,
    pruned_on: Date,
}

/// What one pod adds to the rates.
#[derive(PartialEq, Eq, Hash)]
struct Use {
    queue: Name,
    local: Local,
    charge: Charge,
}

/// What a count has changed.
#[derive(Default)]
pub struct Count {
    /// The trees in which an allowance has run out or begun anew.
    pub trees: Vec<TreeId>,
    /// The fading averages need refreshing: the configuration was edited, or usage has changed in a
    /// queue that goes by past usage.
    pub moves_averages: bool,
}

/// The layers that a count reads.
pub struct Scene<'a> {
    pub now: Time,
    pub settings: &'a Settings,
    pub config: &'a mut Config,
    pub roster: &'a Roster,
    pub books: &'a Books,
}

impl Scene<'_> {
    /// A pod counts with its own requests. Room and loans only move charges between pods.
    fn use_of(&self, id: MemberId) -> Option<Use> {
        let (entry, member) = (&self.books[id], self.roster.get(id)?);
        let runs = (entry.position.is_running() || entry.position.is_stopping())
            && member.kind() == Kind::Pod
            && !member.fact().gated;
        let granted = entry.assignment().filter(|_| runs)?;
        let (settings, config, roster) = (self.settings, &*self.config, self.roster);
        let mut charge = (config.queue(entry.queue?)?).price(
            config.pairs(),
            &granted.flavors,
            &member.demand().own,
        );
        let shared = self.books.borne_by(
            Sources {
                settings,
                config,
                roster,
            },
            id,
        );
        shared.for_each(|(_, claim)| charge.add_all(&claim));
        Some(Use {
            queue: granted.cluster_queue.clone(),
            local: (member.namespace().clone(), granted.local_queue.clone()),
            charge,
        })
    }

    fn quota(&self, queue: &str) -> impl Fn(Pair) -> i128 + use<'_> {
        let found = self
            .config
            .find(queue)
            .and_then(|(id, _)| Some((self.config.tree(id.tree)?, id.node)));
        move |pair| found.map_or(0, |(tree, node)| tree.limits().quota(node, pair))
    }
}

impl Meter {
    pub fn take_stored(&mut self, now: Time, queue: Name, checkpoint: Option<Arc<Checkpoint>>) {
        match (self.has_counted, checkpoint) {
            (false, Some(checkpoint)) => _ = self.stored.insert(queue, checkpoint),
            (false, None) => _ = self.stored.remove(&queue),
            (true, None) if self.accounts.contains_key(&queue) => {
                self.saves.note_change(&queue, now)
            }
            (true, _) => {}
        }
    }

    pub fn note_handover(&mut self, at: Time) {
        self.handover = Some(at);
    }

    pub fn note_edit(&mut self, added: &[TreeId]) {
        self.new_trees.get_or_insert_default().extend(added);
    }

    /// Brings the rates up to date with these members. The books must reflect every fact.
    pub fn count(
        &mut self,
        mut scene: Scene,
        members: Vec<MemberId>,
        timers: &mut Timers,
    ) -> Count {
        let mut count = Count::default();
        if !std::mem::replace(&mut self.has_counted, true) {
            self.recover(&mut scene, &members);
        }
        if let Some(added) = self.new_trees.take() {
            self.follow_edit(&scene, &added);
            count.moves_averages = true;
        }
        for id in members {
            let new = scene.use_of(id);
            if self.running.get(id).map(|old| &**old) == new.as_ref() {
                continue;
            }
            let (old, new) = (
                self.running.remove(id),
                new.map(|new| self.uses.intern(Arc::new(new))),
            );
            for (one, sign) in old
                .iter()
                .map(|old| (old, -1))
                .chain(new.iter().map(|new| (new, 1)))
            {
                count.moves_averages |= self.shift(&scene, one, sign);
            }
            new.into_iter().for_each(|new| self.running.insert(id, new));
        }
        count.trees = (self.allowances).review(scene.now, scene.config, &mut self.accounts, timers);
        count
    }

    /// Returns whether the queue goes by past usage.
    fn shift(
        &mut self,
        scene: &Scene,
        Use {
            queue,
            local,
            charge,
        }: &Use,
        sign: i128,
    ) -> bool {
        let (now, half_life) = (scene.now, scene.settings.admission_sharing.half_life);
        let account = self
            .accounts
            .entry(queue.clone())
            .or_insert_with(|| Account::new(now, now, half_life));
        account.shift(now, local, charge, sign, scene.quota(queue));
        self.saves.note_change(queue, now);
        scene
            .config
            .find(queue)
            .filter(|(_, found)| !found.deleted)
            .is_some_and(|(id, found)| {
                self.allowances.shift(now, scene.config, id, charge, sign);
                found.spec.time.is_usage_based
            })
    }

    fn follow_edit(&mut self, scene: &Scene, added: &[TreeId]) {
        for (queue, account) in &mut self.accounts {
            if account.set_quota(scene.now, scene.quota(queue)) {
                self.saves.note_change(queue, scene.now);
            }
        }
        self.allowances.follow(scene.config, added);
    }

    fn recover(&mut self, scene: &mut Scene, members: &[MemberId]) {
        let (now, half_life) = (scene.now, scene.settings.admission_sharing.half_life);
        for &id in members {
            if let Some(one) = scene.use_of(id) {
                self.running.insert(id, self.uses.intern(Arc::new(one)));
            }
        }
        let mut survivors = BTreeMap::<Name, Vec<Survivor>>::from_iter(
            self.stored.keys().map(|queue| (queue.clone(), Vec::new())),
        );
        for (id, one) in self.running.iter() {
            let released_at = scene.books[id]
                .grant
                .as_ref()
                .map_or(now, |grant| grant.released_at.min(now));
            let (local, charge) = (&one.local, &one.charge);
            survivors
                .entry(one.queue.clone())
                .or_default()
                .push(Survivor {
                    released_at,
                    local,
                    charge,
                });
        }
        // An engine that is told of no hand-over only looks, while another writes.
        let handover = self.handover.unwrap_or(now - INTERVAL).min(now);
        for (queue, survivors) in survivors {
            let stored = self.stored.remove(&queue);
            let at = stored
                .as_ref()
                .map_or(first_day(now, scene.settings).start(), |stored| {
                    stored.at.min(now)
                });
            let mut account = match stored {
                Some(stored) => Account::restored(&stored, at, half_life, scene.config),
                None => Account::new(now, at, half_life),
            };
            account.set_quota(at, scene.quota(&queue));
            self.saves.note_saved(&queue, at);
            if recovery::bridge(
                &mut account,
                (at, handover),
                &survivors,
                scene.quota(&queue),
            ) {
                self.saves.note_change(&queue, now);
            }
            account.advance(now);
            account.reset_counters();
            self.accounts.insert(queue, account);
        }
    }

    pub fn allowances(&self) -> &Allowances {
        &self.allowances
    }

    pub fn allowances_mut(&mut self) -> &mut Allowances {
        &mut self.allowances
    }

    /// Of a LocalQueue or the whole ClusterQueue: for each pair, the fading average in thousandths.
    pub fn averages(
        &self,
        queue: &str,
        local: Option<&Local>,
        now: Time,
        settings: &Settings,
    ) -> Vec<(Pair, f64)> {
        let average = |(pair, series): (_, &series::Series)| {
            (
                pair,
                series.average(now, settings.admission_sharing.half_life),
            )
        };
        match (self.accounts.get(queue), local) {
            (Some(account), Some(local)) => account.parts(local).map(average).collect(),
            (Some(account), None) => account.totals().map(average).collect(),
            (None, _) => Vec::new(),
        }
    }

    /// What the LocalQueue's pods use now, and when that last changed.
    pub fn rates(&self, queue: &str, local: &Local) -> (Charge, Option<Time>) {
        let parts = || {
            self.accounts
                .get(queue)
                .into_iter()
                .flat_map(|account| account.parts(local))
        };
        let changed_at = parts().map(|(_, series)| series.changed_at()).max();
        (
            parts()
                .map(|(pair, series)| (pair, series.rate()))
                .collect(),
            changed_at,
        )
    }

    #[cfg(test)]
    pub fn next_save(&self) -> Option<Time> {
        self.saves.next_due()
    }

    /// The next checkpoint that is due by then, or `None` in its place if it is to be deleted.
    pub fn poll_save(
        &mut self,
        now: Time,
        by: Time,
        config: &Config,
        settings: &Settings,
    ) -> Option<(Name, Option<Checkpoint>)> {
        self.prune(now, settings);
        let queue = self.saves.pop(by)?;
        let checkpoint = self
            .accounts
            .get_mut(&queue)
            .map(|account| account.checkpoint(now, config.pairs()).fitted());
        match checkpoint {
            Some(_) => self.saves.note_saved(&queue, now),
            None => self.saves.forget(&queue),
        }
        Some((queue, checkpoint))
    }

    /// The write is tried again when the next would be due.
    pub fn note_failed_save(&mut self, now: Time, queue: &Name) {
        self.saves.note_saved(queue, now);
        self.saves.note_change(queue, now);
    }

    /// Old days leave a checkpoint with its next write. One that has no other days is deleted.
    fn prune(&mut self, now: Time, settings: &Settings) {
        if !self.has_counted
            || std::mem::replace(&mut self.pruned_on, Date::of(now)) == self.pruned_on
        {
            return;
        }
        self.accounts.retain(|queue, account| {
            account.advance(now);
            account.drop_before(first_day(now, settings)) || {
                self.saves.note_change(queue, now);
                false
            }
        });
    }

    /// Every queue's history up to now, whatever its size.
    pub fn history(&mut self, now: Time, config: &Config) -> BTreeMap<Name, Checkpoint> {
        let accounts = self.accounts.iter_mut();
        accounts
            .map(|(queue, account)| (queue.clone(), account.checkpoint(now, config.pairs())))
            .collect()
    }

    pub fn counters(&mut self, now: Time, config: &Config) -> Vec<Counted> {
        let mut all = Vec::new();
        for (queue, account) in &mut self.accounts {
            account.advance(now);
            let counted = account
                .series()
                .map(|(local, pair, series)| (local, pair, series.counted()));
            all.extend(counted.filter(|one| one.2.0 > UnitTime::ZERO).map(
                |(local, pair, (used, borrowed))| Counted {
                    cluster_queue: queue.clone(),
                    local_queue: local.cloned(),
                    flavor: config.pairs().flavor(pair).clone(),
                    resource: config.pairs().resource(pair).clone(),
                    used,
                    borrowed,
                },
            ));
        }
        all
    }
}

fn first_day(now: Time, settings: &Settings) -> Date {
    Date::of(now) + 1 - settings.usage_days
}
