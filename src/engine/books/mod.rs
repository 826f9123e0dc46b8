//! Where every member stands, and the ledgers, lines and indexes that follow from that.
//!
//! [`Books::transition`] is the only way to change them, and [`Books::audit`] recomputes them.

mod budget_run;
pub mod children;
mod holders;
mod line;
mod notes;
mod position;
mod posting;
mod residents;
mod sharers;
mod stall;
mod tree;

use std::collections::BTreeSet;
use std::ops::Index;
use std::sync::Arc;

pub use holders::{Holders, Holding};
pub use line::{Class, Line};
pub use notes::{Notes, Withheld};
pub use position::{Entry, Place, Position, Release};
use posting::Filing;
pub use posting::{Posting, Sources};
use residents::Residents;
use sharers::Sharers;
pub use stall::{LeastRequest, Needs, Stall};
pub use tree::{Doubt, TreeBooks};

use super::config::{Config, Edit};
use super::ids::{Column, FixedMap, MemberId, QueueId, Step, TreeId};
use super::pool::Pool;
use super::quota::{Charge, Ledger, Overdraft};
use crate::api::Name;

#[derive(Default)]
pub struct Books {
    accounts: Column<Account>,
    trees: FixedMap<TreeId, TreeBooks>,
    /// The trees that need a pass.
    changed: BTreeSet<TreeId>,
    /// The members whose use of resources may have changed.
    to_meter: Vec<MemberId>,
    /// The members whose entries have been written since they were last counted.
    to_count: Vec<MemberId>,
    residents: Residents,
    sharers: Sharers,
    charges: Pool<Charge>,
    last_step: Step,
}

struct Account {
    entry: Entry,
    posting: Option<Posting>,
}

static UNSEEN: Entry = Entry {
    position: Position::New,
    queue: None,
    grant: None,
};

impl Books {
    /// Gives the member a new entry or, with `None`, closes its account. Call it with the old
    /// entry after a change to the member's facts. Returns whether the ledgers or indexes changed.
    pub fn transition(&mut self, sources: Sources, id: MemberId, entry: Option<Entry>) -> bool {
        self.count_again(id);
        let home = |entry: &Entry| entry.queue.map(|queue| queue.tree);
        let old = self.accounts.remove(id);
        let (from, to) = (
            old.as_ref().map(|old| home(&old.entry)),
            entry.as_ref().map(home),
        );
        if from != to {
            from.inspect(|tree| self.residents.remove(*tree, id));
            to.inspect(|tree| {
                self.residents
                    .insert(*tree, id, sources.roster[id].namespace())
            });
        }
        let old = old.and_then(|account| account.posting);
        if let Some(entry) = entry {
            let posting = None;
            self.accounts.insert(id, Account { entry, posting });
        }
        let mut new = self.derive(sources, id, old.as_ref());
        let ripple = self.sharers.involves(sources, id).then(|| {
            let released_at = self[id].grant.as_ref().map(|grant| grant.released_at);
            let ripple =
                (self.sharers).file(sources, id, new.as_ref(), released_at.unwrap_or_default());
            new = self.derive(sources, id, old.as_ref());
            ripple
        });
        if old.iter().chain(&new).any(Posting::is_released) {
            self.to_meter.push(id);
        }
        let is_changed = old != new;
        if is_changed {
            self.refile(id, old.as_ref(), new.as_ref());
        }
        if let Some(account) = self.accounts.get_mut(id) {
            account.posting = new;
        }
        if let Some(ripple) = ripple {
            for other in ripple.bearers {
                self.transition(sources, other, Some(self[other].clone()));
            }
            let queues = ripple.waiters.iter().filter_map(|other| self[*other].queue);
            self.changed
                .extend(Vec::from_iter(queues.map(|queue| queue.tree)));
        }
        is_changed
    }

    fn derive(&mut self, sources: Sources, id: MemberId, old: Option<&Posting>) -> Option<Posting> {
        let mut charges = std::mem::take(&mut self.charges);
        let new = posting::derive(self, sources, id, |charge| match old {
            Some(old) if *old.charge == charge => old.charge.clone(),
            _ => charges.intern(Arc::new(charge)),
        });
        self.charges = charges;
        new
    }

    fn refile(&mut self, id: MemberId, old: Option<&Posting>, new: Option<&Posting>) {
        let tree = new.and_then(|new| self.trees.get(&new.queue.tree));
        let needs_pass = (tree.zip(new)).is_none_or(|(tree, new)| tree.is_affected(old, new));
        let moves_usage =
            old.and_then(Posting::settled_usage) != new.and_then(Posting::settled_usage);
        for (posting, present) in [(old, false), (new, true)] {
            if let Some(posting) = posting
                && let Some(tree) = self.trees.get_mut(&posting.queue.tree)
            {
                tree.file(id, posting, present);
                if moves_usage {
                    tree.note_usage(posting.queue.node);
                }
                tree.doubt = tree
                    .doubt
                    .max(doubt_after(old, posting).filter(|_| present));
                self.changed
                    .extend(needs_pass.then_some(posting.queue.tree));
            }
        }
    }

    /// Opens empty books for the trees that an edit made. Returns the members of those that it
    /// removed, which each need a transition.
    pub fn follow(&mut self, config: &Config, edit: &Edit) -> Vec<MemberId> {
        let mut homeless = Vec::new();
        for id in &edit.removed {
            self.trees.remove(id);
            self.changed.remove(id);
            homeless.extend(self.residents.dissolve(*id));
        }
        homeless.sort_unstable_by_key(|id| id.slot());
        for &id in &homeless {
            if let Some(account) = self.accounts.get_mut(id) {
                account.entry.queue = None;
                let was_released = account.posting.take().is_some_and(|old| old.is_released());
                self.to_meter.extend(was_released.then_some(id));
            }
        }
        for id in &edit.added {
            (self.trees).extend(config.tree(*id).map(|tree| (*id, TreeBooks::new(tree))));
        }
        homeless
    }

    /// Recomputes every posting, ledger and index from the entries, and compares.
    #[cfg(test)]
    pub fn audit(&self, sources: Sources) -> Result<(), String> {
        let config = sources.config;
        let open = |id| Some((id, TreeBooks::new(config.tree(id)?)));
        let mut fresh: FixedMap<TreeId, TreeBooks> = config.tree_ids().filter_map(open).collect();
        for (id, account) in self.accounts.iter() {
            let member = (sources.roster.get(id)).ok_or("the books hold a member that is gone")?;
            let posting = posting::derive(self, sources, id, Arc::new);
            if !(self.residents).has(account.entry.queue.map(|queue| queue.tree), id) {
                return Err(format!("{} is not listed in its tree", member.reference()));
            }
            if posting != account.posting {
                return Err(format!("the posting of {} is stale", member.reference()));
            }
            if let Some(posting) = &posting {
                let tree = fresh.get_mut(&posting.queue.tree);
                (tree.ok_or("a member is in a tree that is gone")?).file(id, posting, true);
            }
        }
        let agrees = |(id, tree): (_, &TreeBooks)| {
            (self.trees.get(id)).is_some_and(|own| own.agrees_with(tree))
        };
        match fresh.len() == self.trees.len() && fresh.iter().all(agrees) {
            true => Ok(()),
            false => Err("a ledger or an index does not match the members' postings".into()),
        }
    }

    pub fn tree(&self, id: TreeId) -> Option<&TreeBooks> {
        self.trees.get(&id)
    }

    pub fn entries(&self) -> impl Iterator<Item = (MemberId, &Entry)> {
        (self.accounts.iter()).map(|(id, account)| (id, &account.entry))
    }

    /// In no useful order. With `None`, those that have no queue.
    pub fn members_of(&self, tree: Option<TreeId>) -> impl Iterator<Item = MemberId> + '_ {
        self.residents.of(tree)
    }

    pub fn posting(&self, id: MemberId) -> Option<&Posting> {
        self.accounts.get(id)?.posting.as_ref()
    }

    /// The sum of what the members are charged.
    pub fn charge_of(&self, members: &[MemberId]) -> Charge {
        let postings = members.iter().filter_map(|id| self.posting(*id));
        postings.flat_map(|posting| posting.charge.iter()).collect()
    }

    pub fn is_in(&self, id: MemberId, ledger: Ledger) -> bool {
        (self.posting(id)).is_some_and(|posting| posting.ledgers.contains(ledger))
    }

    /// The queue in whose line the member stands, and its class there.
    pub fn line_of(&self, id: MemberId) -> Option<(QueueId, Class)> {
        let posting = self.posting(id)?;
        match posting.filing {
            Filing::Line { class, .. } => Some((posting.queue, class)),
            _ => None,
        }
    }

    pub fn next_step(&mut self) -> Step {
        self.last_step += 1;
        self.last_step
    }

    pub fn mark(&mut self, tree: TreeId) {
        self.changed.insert(tree);
    }

    /// Marks the trees in which the namespace's pods could be victims.
    pub fn mark_trees_of(&mut self, namespace: &Name) {
        self.changed.extend(self.residents.trees_of(namespace));
    }

    /// Call it once the namespace has no members left.
    pub fn forget_namespace(&mut self, namespace: &Name) {
        self.residents.forget(namespace);
    }

    pub fn is_settled(&self) -> bool {
        self.changed.is_empty()
    }

    pub fn take_changed(&mut self) -> BTreeSet<TreeId> {
        std::mem::take(&mut self.changed)
    }

    pub fn take_unmetered(&mut self) -> Vec<MemberId> {
        std::mem::take(&mut self.to_meter)
    }

    pub fn count_again(&mut self, id: MemberId) {
        if self.to_count.last() != Some(&id) {
            self.to_count.push(id);
        }
    }

    #[cfg(test)]
    pub fn has_uncounted(&self) -> bool {
        !self.to_count.is_empty()
    }

    pub fn take_uncounted(&mut self) -> Vec<MemberId> {
        std::mem::take(&mut self.to_count)
    }

    /// Has the tree's places checked again in its next pass.
    pub fn doubt_places(&mut self, tree: TreeId) {
        if let Some(tree) = self.trees.get_mut(&tree) {
            tree.doubt = tree.doubt.max(Some(Doubt::Own));
        }
    }

    /// Whether the tree's places may no longer fit. The caller checks them.
    pub fn take_doubt(&mut self, tree: TreeId) -> Option<Doubt> {
        self.trees.get_mut(&tree)?.doubt.take()
    }

    /// Tolerates these overdrafts in place of the earlier ones, or with `None` keeps those. Either
    /// way, what has been paid back is tolerated no longer.
    pub fn tolerate(&mut self, tree: TreeId, overdrafts: Option<&[Overdraft]>) {
        if let Some(ledgers) = self.trees.get_mut(&tree).map(TreeBooks::ledgers_mut) {
            overdrafts.inspect(|overdrafts| ledgers.tolerate(overdrafts));
            ledgers.lower_tolerance();
        }
    }

    pub fn note(&mut self, tree: TreeId, change: impl FnOnce(&mut Notes)) {
        if let Some(tree) = self.trees.get_mut(&tree) {
            change(&mut tree.notes);
        }
    }

    pub fn withhold(&mut self, queue: QueueId, withheld: Withheld) {
        if let Some((ledgers, notes)) = self.trees.get_mut(&queue.tree).map(TreeBooks::split) {
            notes.withhold(ledgers, queue.node, withheld);
        }
    }
}

impl Index<MemberId> for Books {
    type Output = Entry;

    fn index(&self, id: MemberId) -> &Entry {
        (self.accounts.get(id)).map_or(&UNSEEN, |account| &account.entry)
    }
}

fn doubt_after(old: Option<&Posting>, new: &Posting) -> Option<Doubt> {
    // A victim whose charge has moved with its node may yet be spared.
    if old.is_some_and(|old| {
        matches!(old.filing, Filing::Stop { .. }) && new.charge.exceeds(&old.charge)
    }) {
        return Some(Doubt::Imposed);
    }
    let is_settled =
        |one: &Posting| one.queue == new.queue && one.ledgers.contains(Ledger::Settled);
    let has_grown = match old.filter(|old| is_settled(old)) {
        Some(old) => new.charge.exceeds(&old.charge),
        // A place is only ever taken after a check of fit.
        None => !matches!(new.filing, Filing::Place { .. }),
    };
    let doubt = match (old.map(|old| old.filing), new.filing) {
        (
            Some(
                Filing::Stop { .. }
                | Filing::Run {
                    overdraft: true, ..
                },
            ),
            _,
        ) => Doubt::Own,
        (_, Filing::Run { .. }) => Doubt::Imposed,
        _ => Doubt::Own,
    };
    (is_settled(new) && has_grown).then_some(doubt)
}
