//! What a member's entry comes to: its charge, its ledgers, and the index that it is in.

use std::sync::Arc;

use super::{Books, Class, Position, children};
use crate::engine::config::Config;
use crate::engine::facts::{PodPhase, Readiness};
use crate::engine::ids::{LocalId, MemberId, QueueId, Step};
use crate::engine::quota::{Charge, Ledger, Ledgers};
use crate::engine::roster::{Kind, Rank, Roster};
use crate::engine::settings::Settings;

/// The layers that a posting follows from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub settings: &'a Settings,
    pub config: &'a Config,
    pub roster: &'a Roster,
}

/// Kept with the member, so that it can be taken out again after the facts have changed.
#[derive(Clone, PartialEq)]
pub struct Posting {
    pub queue: QueueId,
    pub charge: Arc<Charge>,
    pub ledgers: Ledgers,
    pub(super) pinned: bool,
    /// `LocalId::default()` unless the queue goes by the past usage of its LocalQueues.
    pub(super) local: LocalId,
    pub(super) filing: Filing,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Filing {
    Line {
        class: Class,
        rank: Rank,
        /// A child whose parent has room, or a running gang's replacement: it is tried before the
        /// lines.
        favoured: bool,
        kept_waiting: bool,
    },
    Place {
        since: Step,
        rank: Rank,
    },
    Run {
        priority: i32,
        overdraft: bool,
        /// Whether the pod is gated, whether it is ready, and its phase: all bear on its eviction.
        condition: (bool, bool, PodPhase),
    },
    Stop {
        since: Step,
    },
    Room {
        priority: i32,
    },
}

impl Posting {
    /// What it adds to the ledgers that decisions go by.
    pub(super) fn settled_usage(&self) -> Option<(QueueId, &Charge, bool)> {
        let is_lasting = self.ledgers.contains(Ledger::Lasting);
        (self.ledgers.contains(Ledger::Settled)).then_some((self.queue, &*self.charge, is_lasting))
    }

    pub(super) fn is_released(&self) -> bool {
        matches!(self.filing, Filing::Run { .. } | Filing::Stop { .. })
    }
}

/// `None` for a member that is in no ledger and no index.
pub(super) fn derive(
    books: &Books,
    sources: Sources,
    id: MemberId,
    share: impl FnOnce(Charge) -> Arc<Charge>,
) -> Option<Posting> {
    let entry = &books[id];
    let queue = entry.queue?;
    let member = &sources.roster[id];
    let is_usage_based =
        (sources.config.tree(queue.tree)).is_some_and(|tree| tree.is_usage_based(queue.node));
    let local = member.local_queue().filter(|_| is_usage_based);
    let local = local
        .map(|name| LocalId::of(member.namespace(), name))
        .unwrap_or_default();
    let filing = filing(books, sources.roster, id, local)?;
    let settled = |lasting| Ledgers::from(Ledger::Settled).with_if(Ledger::Lasting, lasting);
    let lasting = || !member.template().finite || children::any_waits(books, sources.roster, id);
    let ledgers = match filing {
        _ if entry.assignment().is_none() => Ledgers::default(),
        Filing::Line { .. } => Ledgers::default(),
        Filing::Place { .. } => settled(lasting()),
        Filing::Run { .. } => settled(lasting()).with_if(Ledger::Now, true),
        Filing::Room { .. } if member.kind() == Kind::Seat => settled(true),
        // A Job was resumed because all of it could run at once, and that must stay true until its
        // pods come. But a pod that is still stopping is counted already, in place of its successor.
        Filing::Room { .. } => {
            let workload = sources.roster.workload(id);
            let mut mates = workload.members().iter();
            settled(lasting()).with_if(
                Ledger::Now,
                !mates.any(|mate| books[*mate].position.is_stopping()),
            )
        }
        Filing::Stop { .. } => {
            let is_free = sources.settings.release_on_delete && member.has_departed();
            Ledgers::default().with_if(Ledger::Now, !is_free)
        }
    };
    let charge = match filing {
        Filing::Line { .. } => None,
        _ => charge(books, sources, id, queue),
    };
    Some(Posting {
        queue,
        charge: share(charge.unwrap_or_default()),
        ledgers,
        pinned: entry.is_pinned() && ledgers.contains(Ledger::Settled),
        local,
        filing,
    })
}

fn filing(books: &Books, roster: &Roster, id: MemberId, local: LocalId) -> Option<Filing> {
    let (member, entry) = (&roster[id], &books[id]);
    let (rank, priority) = (member.rank(id), member.priority());
    Some(match entry.position {
        Position::New | Position::Parked(_) | Position::Over => return None,
        Position::InLine { kept_waiting_since } => {
            let workload = roster.workload(id);
            if !workload.leads() {
                return None;
            }
            let (lineup, quorum) = (workload.lineup(), workload.quorum());
            let (demand, pods) = (member.demand().number, member.pods());
            Filing::Line {
                class: match quorum.len() > 1 || member.parent().is_some() {
                    true => Class::Alone(id),
                    false => Class::Alike {
                        demand,
                        pods,
                        priority,
                        local,
                    },
                },
                rank,
                favoured: match lineup {
                    Some(lineup) => lineup.is_favoured,
                    None => children::parent_with_room(books, roster, id).is_some(),
                },
                kept_waiting: kept_waiting_since.is_some(),
            }
        }
        Position::Placed(place) => Filing::Place {
            since: place.since,
            rank,
        },
        Position::Releasing(_) | Position::Running { .. } => {
            let fact = member.fact();
            Filing::Run {
                priority,
                overdraft: entry.has_overdraft(),
                condition: (fact.gated, fact.readiness == Readiness::Ready, fact.phase),
            }
        }
        Position::Stopping { since } => Filing::Stop { since },
        Position::Held { .. } if member.pods() == 0 => return None,
        Position::Held { .. } => Filing::Room { priority },
    })
}

fn charge(books: &Books, sources: Sources, id: MemberId, queue: QueueId) -> Option<Charge> {
    let (config, member) = (sources.config, &sources.roster[id]);
    let grant = books[id].grant.as_ref()?;
    let (assignment, queue) = (grant.charged_to.as_ref()?, config.queue(queue)?);
    let price = |amounts| queue.price(config.pairs(), &assignment.flavors, amounts);
    let mut charge = price(&member.demand().own);
    // A chosen victim may yet be spared, so its room counts until it is really leaving.
    if !member.has_departed() {
        charge.add_all(&price(&assignment.reserved_for_children));
    }
    if member.pods() != 1 {
        charge = charge.times(member.pods());
    }
    let loan = grant.overdraft.as_ref().map(|loan| &loan.amounts);
    let paid_by_others = loan.or_else(|| children::drawn(books, sources.roster, id));
    if let Some(amounts) = paid_by_others {
        charge.remove_all(&price(amounts));
    }
    (books.borne_by(sources, id)).for_each(|(_, claim)| charge.add_all(&claim));
    Some(charge)
}
