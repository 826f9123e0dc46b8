//! Disruption budgets, and how much of each is spoken for.

use std::collections::BTreeMap;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::api::Name;
use crate::engine::facts::{Budget, Pod, PodPhase, Readiness};
use crate::engine::ids::MemberId;
use crate::engine::selector::Selectors;

#[derive(Default)]
pub struct Budgets {
    by_namespace: HashMap<Name, Namespace>,
    has_turn_ended: bool,
}

#[derive(Default)]
struct Namespace {
    accounts: BTreeMap<Name, Account>,
    selectors: Selectors<Name>,
}

struct Account {
    budget: Budget,
    /// Victims that are chosen, and whose eviction the API server has not yet counted.
    promised: u32,
    /// Evictions that it has counted, but that `budget` does not show yet.
    unseen: u32,
    /// Grows with each report.
    edition: u64,
    /// The victim whose eviction is on its way.
    turn: Option<MemberId>,
}

/// What evicting some pods takes from one budget.
#[derive(Clone, Debug)]
pub struct Spending {
    pub namespace: Name,
    pub name: Name,
    pub pods: u32,
    pub allowed: u32,
    edition: u64,
}

impl Spending {
    pub fn is_of_same_budget(&self, other: &Self) -> bool {
        self.name == other.name && self.namespace == other.namespace
    }

    pub fn add_to(self, total: &mut Vec<Self>) {
        match total
            .iter_mut()
            .find(|other| other.is_of_same_budget(&self))
        {
            Some(other) => other.pods += self.pods,
            None => total.push(self),
        }
    }
}

impl Budgets {
    /// Returns whether anything changed.
    pub fn store(&mut self, namespace: &Name, name: Name, budget: Option<Budget>) -> bool {
        let Namespace {
            accounts,
            selectors,
        } = self.by_namespace.entry(namespace.clone()).or_default();
        let old = accounts.remove(&name);
        (old.iter().flat_map(|old| &old.budget.selector))
            .for_each(|old| selectors.remove(&name, old));
        (budget.iter().flat_map(|new| &new.selector)).for_each(|new| selectors.insert(&name, new));
        self.has_turn_ended |= budget.is_none();
        let changed = old.as_ref().map(|old| (&old.budget, old.unseen))
            != budget.as_ref().map(|new| (new, 0));
        if let Some(budget) = budget {
            let (promised, edition, turn) = old.map_or((0, 0, None), |old| {
                (old.promised, old.edition + 1, old.turn)
            });
            accounts.insert(
                name,
                Account {
                    budget,
                    promised,
                    unseen: 0,
                    edition,
                    turn,
                },
            );
        } else if accounts.is_empty() {
            self.by_namespace.remove(namespace);
        }
        changed
    }

    /// `None` if the pod's eviction touches no budget.
    pub fn spending(&self, pod: &Pod) -> Option<Spending> {
        let template = &pod.template;
        let Namespace {
            accounts,
            selectors,
        } = self
            .by_namespace
            .get(&template.namespace)
            .filter(|_| pod.phase == PodPhase::Running)?;
        let candidates = (selectors.candidates(&template.labels))
            .filter_map(|name| accounts.get_key_value(name));
        let covering = candidates.filter(|(_, account)| {
            account
                .budget
                .selector
                .as_ref()
                .is_some_and(|selector| selector.matches(&template.labels))
        });
        let covering = SmallVec::<[_; 1]>::from_iter(covering);
        let &(name, account) = covering.iter().min_by_key(|(name, _)| *name)?;
        // The Eviction API refuses any pod that two budgets cover.
        let allowed = match covering.get(1) {
            Some(_) => 0,
            None if pod.readiness != Readiness::Ready && account.budget.unready_is_free => {
                return None;
            }
            None => account
                .budget
                .allowed
                .saturating_sub(account.promised + account.unseen),
        };
        Some(Spending {
            namespace: template.namespace.clone(),
            name: name.clone(),
            pods: 1,
            allowed,
            edition: account.edition,
        })
    }

    fn account(&mut self, spending: &Spending) -> Option<&mut Account> {
        self.by_namespace
            .get_mut(&spending.namespace)?
            .accounts
            .get_mut(&spending.name)
    }

    pub fn promise(&mut self, spending: &Spending) {
        if let Some(account) = self.account(spending) {
            account.promised += 1;
        }
    }

    /// Whether the victim may be evicted now. Its turn lasts until it is discharged.
    pub fn take_turn(&mut self, spending: &Spending, victim: MemberId) -> bool {
        (self.account(spending)).is_none_or(|account| *account.turn.get_or_insert(victim) == victim)
    }

    /// Whether a turn has ended since the last call.
    pub fn take_ended_turn(&mut self) -> bool {
        std::mem::take(&mut self.has_turn_ended)
    }

    /// A report that arrived since the promise is taken to show the eviction already. If it does
    /// not, the next eviction is refused, which is safe; counting twice could block for ever.
    pub fn discharge(&mut self, spending: &Spending, victim: MemberId, evicted: bool) {
        self.has_turn_ended = true;
        if let Some(account) = self.account(spending) {
            account.turn.take_if(|turn| *turn == victim);
            account.promised = account.promised.saturating_sub(1);
            account.unseen += u32::from(evicted && account.edition == spending.edition);
        }
    }
}
