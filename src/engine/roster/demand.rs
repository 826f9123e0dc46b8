//! What a pod asks of its queue, after exclusions and transformations.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use rustc_hash::FxHashMap;

use crate::api::{Labels, Name, Quantity, Resources, names};
use crate::engine::facts::{Template, Terms};
use crate::engine::pool::Parts;
use crate::engine::selector::{Selector, Toleration};
use crate::engine::settings::Settings;
use crate::engine::spec::Flavor;

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Demand {
    /// Includes one of `pods`, which counts only where the queue covers it.
    pub own: Resources,
    pub reserve: Resources,
    /// `own` plus `reserve`.
    pub total: Resources,
    pub never_preempt: bool,
    pub never_evicts: bool,
    node_selector: Labels,
    node_affinity: Vec<Selector>,
    tolerations: Vec<Toleration>,
}

pub type SharedDemand = Arc<NumberedDemand>;

/// Pods with the same number ask for the same thing.
#[derive(Debug, Default)]
pub struct NumberedDemand {
    pub number: u64,
    demand: Arc<Demand>,
}

impl std::ops::Deref for NumberedDemand {
    type Target = Demand;

    fn deref(&self) -> &Demand {
        &self.demand
    }
}

impl Demand {
    fn new(template: &Template, settings: &Settings) -> Self {
        let mut own = charged(&template.requests, settings);
        own.insert(names::PODS_RESOURCE.into(), Quantity::ONE);
        let reserve = charged(&template.reserve_for_children, settings);
        let mut total = own.clone();
        for (resource, amount) in &reserve {
            add(&mut total, resource, *amount);
        }
        Self {
            own: own.into_iter().collect(),
            reserve: reserve.into_iter().collect(),
            total: total.into_iter().collect(),
            never_preempt: template.never_preempt,
            never_evicts: template.never_evicts,
            node_selector: template.node_selector.clone(),
            node_affinity: template.node_affinity.clone(),
            tolerations: template.tolerations.clone(),
        }
    }

    /// Why the pod cannot run on the flavor's nodes, if it cannot. Real nodes are not consulted.
    pub fn mismatch<'a>(&self, flavor: &'a Flavor) -> Option<Mismatch<'a>> {
        let tolerations = || self.tolerations.iter().chain(&flavor.tolerations);
        let mut taints = flavor.taints.iter().filter(|taint| taint.repels());
        if let Some(taint) = taints.find(|taint| !tolerations().any(|t| t.tolerates(taint))) {
            return Some(Mismatch::Taint(&taint.key));
        }
        if let Some(key) = conflict(&flavor.node_labels, &self.node_selector) {
            return Some(Mismatch::Label(key));
        }
        let terms = &self.node_affinity;
        let allowed = terms.is_empty() || terms.iter().any(|term| term.allows(&flavor.node_labels));
        (!allowed).then_some(Mismatch::Affinity)
    }
}

/// For amounts that have been transformed already. It is in no class with others.
pub(super) fn exactly(amounts: &Resources) -> SharedDemand {
    let demand = Arc::new(Demand {
        own: amounts.clone(),
        total: amounts.clone(),
        ..Demand::default()
    });
    Arc::new(NumberedDemand { number: 0, demand })
}

pub enum Mismatch<'a> {
    Taint(&'a Name),
    Label(&'a Name),
    Affinity,
}

/// A key to which the two give different values.
pub fn conflict<'a>(labels: &'a Labels, other: &Labels) -> Option<&'a Name> {
    let differs = |(key, value): &&(Name, Name)| other.get(key).is_some_and(|v| v != value);
    labels.iter().find(differs).map(|(key, _)| key)
}

/// Saturates: an amount at the maximum is more than any real quota.
fn add(amounts: &mut BTreeMap<Name, Quantity>, resource: &Name, amount: Quantity) {
    if amount > Quantity::ZERO {
        let sum = amounts.entry(resource.clone()).or_default();
        *sum = sum.checked_add(amount).unwrap_or(Quantity::MAX);
    }
}

fn charged(requests: &Resources, settings: &Settings) -> BTreeMap<Name, Quantity> {
    let times = |a: Quantity, b: Quantity| a.checked_mul(b).unwrap_or(Quantity::MAX);
    let excluded = |name: &str| {
        settings
            .excluded_resource_prefixes
            .iter()
            .any(|p| name.starts_with(&**p))
    };
    let mut amounts = BTreeMap::new();
    for (resource, amount) in requests.iter().filter(|(name, _)| !excluded(name)) {
        let rule = settings
            .transformations
            .iter()
            .find(|rule| rule.input == *resource);
        if rule.is_none_or(|rule| !rule.replace) {
            add(&mut amounts, resource, *amount);
        }
        let Some(rule) = rule else { continue };
        let multiplier = rule.multiply_by.as_ref().filter(|name| !excluded(name));
        let multiplier = multiplier.and_then(|name| requests.get(name));
        let input = multiplier.map_or(*amount, |by| times(*amount, *by));
        for (output, factor) in &rule.outputs {
            add(&mut amounts, output, times(input, *factor));
        }
    }
    amounts
}

/// Keeps one copy of each template and demand, however many pods have it.
#[derive(Default)]
pub struct Templates {
    settings: Settings,
    templates: HashMap<Arc<Template>, SharedDemand>,
    /// The same by address: the pods of a list come with their templates shared already.
    by_address: FxHashMap<usize, SharedDemand>,
    demands: HashMap<Arc<Demand>, SharedDemand>,
    last_number: u64,
    purge_at: usize,
}

impl Templates {
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            ..Self::default()
        }
    }

    /// The demand of a pod whose owners set these terms. What the pod says itself holds.
    pub fn under(&mut self, own: &Template, terms: &Terms, parts: &mut Parts) -> SharedDemand {
        let mut template = own.clone();
        template.never_preempt |= !own.declared_preemptible && terms.preemptible == Some(false);
        if own.reserve_for_children.is_empty() {
            template.reserve_for_children = terms.reserve_for_children.clone();
        }
        self.intern(&mut Arc::new(template), parts)
    }

    pub fn intern(&mut self, template: &mut Arc<Template>, parts: &mut Parts) -> SharedDemand {
        if let Some(demand) = self.by_address.get(&address(template)) {
            return demand.clone();
        }
        if let Some((known, demand)) = self.templates.get_key_value(&**template) {
            *template = known.clone();
            return demand.clone();
        }
        if self.templates.len() >= self.purge_at {
            let unused = |template: &Arc<Template>, _: &mut _| Arc::strong_count(template) == 1;
            for (template, _) in self.templates.extract_if(unused) {
                self.by_address.remove(&address(&template));
            }
            self.demands
                .retain(|_, demand| Arc::strong_count(demand) > 1);
            self.purge_at = 2 * self.templates.len() + 64;
        }
        if let Some(template) = Arc::get_mut(template) {
            parts.share_template(template);
        }
        let entry = self
            .demands
            .entry(Arc::new(Demand::new(template, &self.settings)));
        let shared = entry.or_insert_with_key(|demand| {
            self.last_number += 1;
            Arc::new(NumberedDemand {
                number: self.last_number,
                demand: demand.clone(),
            })
        });
        let shared = shared.clone();
        self.templates.insert(template.clone(), shared.clone());
        self.by_address.insert(address(template), shared.clone());
        shared
    }
}

fn address(template: &Arc<Template>) -> usize {
    Arc::as_ptr(template).addr()
}
