//! Keeps a `Preemption` within what etcd stores, whatever names tenants choose.

use super::{Candidate, rule};
use crate::api::Name;
use crate::engine::ids::MemberId;
use crate::engine::model::Model;

/// etcd's default limit is 1.5 MiB.
pub const MAX_RECORD_BYTES: usize = 1280 << 10;
/// About ten owners. Longer loops are left to the look ahead.
const MAX_CHAIN_BYTES: usize = 400;
/// The keys and numbers of one entry.
const VICTIM_BYTES: usize = 300;
const CLAIMANT_BYTES: usize = 130;
const RESOURCE_BYTES: usize = 24;

/// The chain that a victim's successor gets, the most recent links first in importance.
pub fn chain_for(model: &Model, claimants: &[MemberId], victim: MemberId) -> Vec<Name> {
    // A gang is displaced as one, so its first pods' owners protect all of it.
    let links = claimants.iter().take(2).flat_map(|id| {
        [model.roster[*id].owner()]
            .into_iter()
            .chain(rule::chain(model, *id))
    });
    let (mut chain, mut bytes) = (Vec::new(), 0);
    for link in links.chain(rule::chain(model, victim)) {
        if !chain.contains(link) && (chain.is_empty() || bytes + link.len() <= MAX_CHAIN_BYTES) {
            bytes += link.len() + 3;
            chain.push(link.clone());
        }
    }
    chain.sort();
    chain
}

/// `longest_name` is that of the tree's queues and flavors.
pub fn is_recordable(
    model: &Model,
    claimants: &[MemberId],
    victims: &[Candidate],
    longest_name: usize,
) -> bool {
    let entry = |id: MemberId, per_resource: usize| {
        let member = &model.roster[id];
        let resources = member.demand().total.iter();
        let names = [
            member.namespace(),
            &member.fact().name,
            &member.fact().uid,
            member.owner(),
        ];
        names
            .into_iter()
            .chain(member.controller())
            .map(|name| name.len())
            .sum::<usize>()
            + resources
                .map(|(name, _)| RESOURCE_BYTES + 2 * name.len() + per_resource)
                .sum::<usize>()
    };
    let of_victim = |id: &MemberId| {
        let chain = chain_for(model, claimants, *id);
        let links: usize = chain.iter().map(|link| link.len() + 3).sum();
        // The status lists its UID again.
        VICTIM_BYTES + entry(*id, 0) + longest_name + links + model.roster[*id].fact().uid.len()
    };
    let of_claimants = claimants
        .iter()
        .map(|id| CLAIMANT_BYTES + entry(*id, longest_name));
    let of_victims = victims
        .iter()
        .flat_map(|victim| &victim.members)
        .map(of_victim);
    of_claimants.chain(of_victims).sum::<usize>() <= MAX_RECORD_BYTES
}
