//! Turns the devices that a pod claims into amounts of the resources that their classes map to.

use std::collections::BTreeMap;

use super::{Inquiry, Uncharged};
use crate::api::{Name, Problem, Quantity, names};
use crate::engine::facts::Template;
use crate::engine::items::{ClaimSource, DeviceClaim, Item, ItemKind};
use crate::engine::model::Model;
use crate::engine::reason::{Reason, Wait, printable};
use crate::engine::roster::{Tie, add_amount};

type Amounts = BTreeMap<Name, Quantity>;

pub(super) fn may_have(model: &Model, template: &Template) -> bool {
    let mut requests = template.requests.iter();
    !template.device_claims.is_empty()
        || (!model.settings.device_classes.is_empty()
            && requests.any(|(name, _)| charged_as(model, name).is_some()))
}

/// For an extended resource that a mapped DeviceClass stands behind.
fn charged_as<'a>(model: &'a Model, resource: &str) -> Option<&'a Name> {
    let implied = resource.strip_prefix(names::DEVICE_CLASS_PREFIX);
    let class = implied.or_else(|| model.inventory.class_behind(resource).map(|name| &**name))?;
    model.settings.device_classes.get(class)
}

fn raise(amounts: &mut Amounts, resource: &Name, least: Quantity) {
    let amount = amounts.entry(resource.clone()).or_default();
    *amount = least.max(*amount);
}

impl<'a> Inquiry<'a> {
    pub(super) fn count_devices(&mut self) {
        let (model, template) = (self.model, self.member.template());
        let (mut devices, mut others) = (Amounts::new(), Vec::new());
        for (resource, amount) in &template.requests {
            match charged_as(model, resource) {
                Some(mapped) => add_amount(&mut devices, mapped, *amount),
                None => others.push((resource.clone(), *amount)),
            }
        }
        self.found.circumstances.requests =
            (!devices.is_empty()).then(|| others.into_iter().collect());

        let mut is_final = true;
        for source in &template.device_claims {
            match source {
                ClaimSource::Shared(name) => self.share(name),
                ClaimSource::Template { entry, template } => {
                    let claim = self.own_claim(entry, template);
                    is_final &= claim.is_some_and(|claim| claim.allocation.is_some());
                    for (resource, amount) in
                        claim.map(|claim| self.amounts(claim)).unwrap_or_default()
                    {
                        add_amount(&mut devices, &resource, amount);
                    }
                }
            }
        }
        // A claim without devices can be deleted and made again, which must free no quota meanwhile.
        let record = model.books[self.id].grant.as_ref().or(self
            .member
            .fact()
            .reservation
            .as_ref());
        let granted = record.and_then(|record| record.charged_to.as_ref());
        if let Some(granted) = granted.filter(|_| !is_final && !self.member.fact().gated) {
            (granted.devices.iter())
                .for_each(|(resource, amount)| raise(&mut devices, resource, *amount));
        }
        self.found.circumstances.devices = devices.into_iter().collect();
    }

    fn claim(&mut self, kind: ItemKind, name: &Name) -> Option<&'a DeviceClaim> {
        match self.consult(kind, name)? {
            Item::Claim(claim) => Some(claim),
            _ => None,
        }
    }

    /// The template stands in until the claim that was made from it has been seen.
    fn own_claim(&mut self, entry: &Name, template: &Name) -> Option<&'a DeviceClaim> {
        let made = (self.member.fact().scheduling.as_ref()).and_then(|own| own.claims.get(entry));
        let claim = made.and_then(|name| self.claim(ItemKind::Claim, name));
        claim.or_else(|| self.require(ItemKind::ClaimTemplate, template))
    }

    fn share(&mut self, name: &Name) {
        let claim = self.require(ItemKind::Claim, name);
        let amounts = claim.map(|claim| self.amounts(claim)).unwrap_or_default();
        let key = ItemKind::Claim.key(self.member.namespace(), name);
        let shared = &mut self.found.circumstances.shared;
        if !amounts.is_empty() && shared.iter().all(|other| other.0 != key) {
            shared.push((key, amounts.into_iter().collect()));
        }
    }

    fn require(&mut self, kind: ItemKind, name: &Name) -> Option<&'a DeviceClaim> {
        let claim = self.claim(kind, name);
        if claim.is_none() && !self.model.inventory.is_readable(kind) {
            self.found.uncharged = Some(Uncharged::Unreadable(kind));
        } else if claim.is_none() {
            let (kind, name, namespace) = (kind.name(), printable(name), self.member.namespace());
            let text = Problem::new(
                format!("{kind} {name} does not exist in namespace {namespace}"),
                "create it or correct spec.resourceClaims",
            );
            (self.found.missing).get_or_insert(Wait::new(Reason::ResourceClaimNotFound, text));
        }
        claim
    }

    /// What the claim has been given or, until then, the most that it could be.
    fn amounts(&mut self, claim: &'a DeviceClaim) -> Amounts {
        let mut total = Amounts::new();
        if let Some(allocation) = &claim.allocation {
            self.affinities.push((Tie::Device, &allocation.affinity));
            for (class, count) in &allocation.devices {
                (self.price(class, *count))
                    .inspect(|(resource, amount)| add_amount(&mut total, resource, *amount));
            }
            return total;
        }
        for alternatives in &claim.requests {
            let mut most = Amounts::new();
            for request in alternatives {
                self.require_class(&request.class);
                (self.price(&request.class, request.count))
                    .inspect(|(resource, amount)| raise(&mut most, resource, *amount));
            }
            (most.iter()).for_each(|(resource, amount)| add_amount(&mut total, resource, *amount));
        }
        total
    }

    fn price(&mut self, class: &Name, count: u32) -> Option<(&'a Name, Quantity)> {
        let resource = self.model.settings.device_classes.get(class);
        if resource.is_none() {
            (self.found.uncharged).get_or_insert_with(|| Uncharged::Unmapped(class.clone()));
        }
        Some((resource?, Quantity::from_millis(1000 * i128::from(count))))
    }

    fn require_class(&mut self, class: &Name) {
        let inventory = &self.model.inventory;
        if inventory.is_readable(ItemKind::DeviceClass) && !inventory.has_class(class) {
            let text = Problem::new(
                format!("DeviceClass {} does not exist", printable(class)),
                "install its driver or correct the claim's deviceClassName",
            );
            (self.found.missing).get_or_insert(Wait::new(Reason::DeviceClassNotFound, text));
        }
    }
}
