//! Picks the flavors of several resource groups at once, since one node must have all their labels.

use super::{Choice, NoFlavor, Score, prospects, rate};
use crate::api::Labels;
use crate::engine::config::{FlavorGroup, Queue};
use crate::engine::policy::View;
use crate::engine::policy::assess::{Ask, PodSet};
use crate::engine::quota::Charge;
use crate::engine::roster::conflict;

/// How many flavors one search may lay beside others. Two groups of 64 need no more.
const MAX_STEPS: usize = 64 * 65;

/// Whether the choice in one group can rule out flavors of another.
pub fn is_needed(queue: &Queue) -> bool {
    let has_labels = |group: &&FlavorGroup| {
        (group.flavors.iter()).any(|entry| !entry.flavor.node_labels.is_empty())
    };
    queue.groups.len() > 1 && queue.groups.iter().filter(has_labels).count() > 1
}

/// Lower is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    is_blocked: bool,
    /// How many signs there are that no node would come.
    doubts: usize,
    /// The score of the worst flavor, without `is_short`, which `doubts` counts.
    worst: Score,
    /// How many flavors would not have ended a search of their own.
    compromises: usize,
}

struct Search<'a> {
    view: &'a View<'a>,
    set: &'a PodSet,
    heeds_nodes: bool,
    /// For each group that the pods draw on, its number and its flavors with their labels.
    groups: Vec<(usize, Vec<(Choice, &'a Labels)>)>,
    /// One position in each of the first of those.
    path: Vec<usize>,
    steps: usize,
    deepest: usize,
    best: Option<(Merit, Vec<usize>)>,
}

/// One entry for each of the queue's groups, which is `None` if the pods need nothing from it.
pub fn choose(
    view: &View,
    ask: &Ask,
    set: &PodSet,
    so_far: &Charge,
) -> Result<Vec<Option<Choice>>, NoFlavor> {
    let (queue, mut groups) = (view.queue(ask.queue), Vec::new());
    for (number, group) in queue.groups.iter().enumerate() {
        let rated = prospects(view, ask, &set.demand, number)?
            .into_iter()
            .map(|prospect| {
                let labels = &group.flavors[prospect.flavor].flavor.node_labels;
                (rate(view, ask, set, number, prospect, so_far), labels)
            });
        groups.extend(Some((number, Vec::from_iter(rated))).filter(|own| !own.1.is_empty()));
    }
    let mut search = Search {
        view,
        set,
        heeds_nodes: ask.flavors.heeds_nodes(),
        groups,
        path: Vec::new(),
        steps: 0,
        deepest: 0,
        best: None,
    };
    search.extend(&Labels::default());

    let Some((_, path)) = search.best else {
        return Err(NoFlavor(
            search.groups.get(search.deepest).map_or(0, |own| own.0),
        ));
    };
    let mut chosen = Vec::from_iter(queue.groups.iter().map(|_| None));
    for ((number, mut rated), position) in search.groups.into_iter().zip(path) {
        chosen[number] = Some(rated.swap_remove(position).0);
    }
    Ok(chosen)
}

impl Search<'_> {
    /// `labels` are those of all flavors on the path.
    fn extend(&mut self, labels: &Labels) {
        let depth = self.path.len();
        if depth == self.groups.len() {
            let merit = self.merit(labels);
            if self.best.as_ref().is_none_or(|best| merit < best.0) {
                self.best = Some((merit, self.path.clone()));
            }
            return;
        }
        self.deepest = self.deepest.max(depth);
        for position in 0..self.groups[depth].1.len() {
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return;
            }
            let own = self.groups[depth].1[position].1;
            if conflict(labels, own).is_some() {
                continue;
            }
            let both: Labels = labels.iter().chain(own).cloned().collect();
            if self.set.demand.allows(&both) {
                self.path.push(position);
                self.extend(&both);
                self.path.pop();
            }
        }
    }

    fn merit(&self, labels: &Labels) -> Merit {
        let chosen =
            || (self.groups.iter().zip(&self.path)).map(|(group, position)| &group.1[*position]);
        let scores = || chosen().map(|(choice, _)| choice.score);
        let has_node = |labels| {
            (self.view.model.inventory.nodes().kinds_with(labels))
                .next()
                .is_some()
        };
        // A flavor that has no node at all may be a pool that scales from zero.
        let is_disjoint =
            self.heeds_nodes && !has_node(labels) && chosen().all(|(_, own)| has_node(own));
        let is_blocked = scores().any(|score| score.is_blocked);
        let doubts = scores().filter(|score| score.is_short).count() + usize::from(is_disjoint);
        Merit {
            is_blocked,
            doubts: if is_blocked { 0 } else { doubts },
            worst: (scores()
                .map(|score| Score {
                    is_short: false,
                    ..score
                })
                .max())
            .unwrap_or_default(),
            compromises: scores().filter(|score| score.cost.is_some()).count(),
        }
    }
}
