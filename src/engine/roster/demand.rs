//! What a pod asks of its queue, after exclusions and transformations.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::api::{Labels, Name, Quantity, Resources, Table, names};
use crate::engine::config::GroupFlavor;
use crate::engine::facts::{Template, Terms};
use crate::engine::ids::FixedMap;
use crate::engine::items::ItemKey;
use crate::engine::pool::Parts;
use crate::engine::selector::{Requirement, Selector, Toleration};
use crate::engine::settings::Settings;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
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
    pub circumstances: Circumstances,
}

/// The part of a demand that follows from nodes, volumes and claims. It names none of them but
/// shared claims, so that a DaemonSet's pods in one pool still ask for the same thing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Circumstances {
    /// The flavors in which the pod cannot run, each with what rules it out.
    pub barred: Table<Tie>,
    /// Those whose present nodes would not do, although a new one might.
    pub distant: Table<Tie>,
    /// The requests that are left where a DeviceClass stands behind some.
    pub requests: Option<Resources>,
    /// What it claims for itself.
    pub devices: Resources,
    /// Each is charged once, however many pods use it.
    pub shared: Vec<(ItemKey, Resources)>,
}

/// What keeps a pod to some nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tie {
    Node,
    Volume,
    Device,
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
        let is_about_labels = |one: &&Requirement| &*one.key != names::NODE_NAME_KEY;
        let terms = template.node_affinity.iter();
        let terms =
            terms.map(|term| Selector(term.0.iter().filter(is_about_labels).cloned().collect()));
        let reserve = charged(&template.reserve_for_children, settings);
        Self {
            reserve: reserve.into_iter().collect(),
            never_preempt: template.never_preempt,
            never_evicts: template.never_evicts,
            node_selector: template.node_selector.clone(),
            node_affinity: terms.collect(),
            tolerations: template.tolerations.clone(),
            ..Self::default()
        }
        .with_amounts(template, settings)
    }

    fn with_amounts(self, template: &Template, settings: &Settings) -> Self {
        let Circumstances {
            requests, devices, ..
        } = &self.circumstances;
        let mut own = charged(requests.as_ref().unwrap_or(&template.requests), settings);
        own.insert(names::PODS_RESOURCE.into(), Quantity::ONE);
        for (resource, amount) in devices {
            add(&mut own, resource, *amount);
        }
        let mut total = own.clone();
        for (resource, amount) in &self.reserve {
            add(&mut total, resource, *amount);
        }
        Self {
            own: own.into_iter().collect(),
            total: total.into_iter().collect(),
            ..self
        }
    }

    /// With those of its shared claims, so some may come twice.
    pub fn resources(&self) -> impl Iterator<Item = &Name> {
        let shared = self.circumstances.shared.iter().flat_map(|claim| &claim.1);
        self.total
            .iter()
            .chain(shared)
            .map(|(resource, _)| resource)
    }

    pub fn draws_on(&self, resource: &Name) -> bool {
        self.resources().any(|own| own == resource)
    }

    pub fn shares_claim_with(&self, other: &Self) -> bool {
        let theirs = &other.circumstances.shared;
        (self.circumstances.shared.iter()).any(|own| theirs.iter().any(|claim| claim.0 == own.0))
    }

    /// Whether a node with these labels could satisfy its node affinity.
    pub fn allows(&self, labels: &Labels) -> bool {
        let terms = &self.node_affinity;
        terms.is_empty() || terms.iter().any(|term| term.allows(labels))
    }

    /// Why the pod cannot run on the flavor's nodes, if it cannot.
    pub fn mismatch<'a>(&self, entry: &'a GroupFlavor) -> Option<Mismatch<'a>> {
        let flavor = &*entry.flavor;
        let tolerations = || self.tolerations.iter().chain(&flavor.tolerations);
        let mut taints = flavor.taints.iter().filter(|taint| taint.repels());
        if let Some(taint) = taints.find(|taint| !tolerations().any(|t| t.tolerates(taint))) {
            return Some(Mismatch::Taint(&taint.key));
        }
        if let Some(key) = conflict(&flavor.node_labels, &self.node_selector) {
            return Some(Mismatch::Label(key));
        }
        if !self.allows(&flavor.node_labels) {
            return Some(Mismatch::Affinity);
        }
        self.circumstances
            .barred
            .get(&entry.name)
            .copied()
            .map(Mismatch::Tie)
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
    Tie(Tie),
}

/// A key to which the two give different values.
pub fn conflict<'a>(labels: &'a Labels, other: &Labels) -> Option<&'a Name> {
    let differs = |(key, value): &&(Name, Name)| other.get(key).is_some_and(|v| v != value);
    labels.iter().find(differs).map(|(key, _)| key)
}

/// Saturates: an amount at the maximum is more than any real quota.
pub fn add(amounts: &mut BTreeMap<Name, Quantity>, resource: &Name, amount: Quantity) {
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
    let [mut amounts, mut generated, mut allowed] = [const { BTreeMap::new() }; 3];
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
        for (factors, sums) in [
            (&rule.outputs, &mut generated),
            (&rule.allowances, &mut allowed),
        ] {
            (factors.iter()).for_each(|(output, factor)| add(sums, output, times(input, *factor)));
        }
    }
    for (output, amount) in &generated {
        let allowance = allowed.get(output).map_or(0, |own| own.millis());
        add(
            &mut amounts,
            output,
            Quantity::from_millis(amount.millis() - allowance),
        );
    }
    amounts
}

/// Keeps one copy of each template and demand, however many pods have it.
#[derive(Default)]
pub struct Templates {
    settings: Settings,
    templates: HashMap<Arc<Template>, SharedDemand>,
    /// The same by address: the pods of a list come with their templates shared already.
    by_address: FixedMap<usize, SharedDemand>,
    demands: HashMap<Arc<Demand>, SharedDemand>,
    last_number: u64,
    purge_at: usize,
    purge_demands_at: usize,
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

    /// The same demand under other circumstances.
    pub fn amend(
        &mut self,
        demand: &Demand,
        template: &Template,
        circumstances: Circumstances,
    ) -> SharedDemand {
        let amended = Demand {
            circumstances,
            ..demand.clone()
        };
        self.number(amended.with_amounts(template, &self.settings))
    }

    fn number(&mut self, demand: Demand) -> SharedDemand {
        if self.demands.len() >= self.purge_demands_at {
            (self.demands).retain(|_, demand| Arc::strong_count(demand) > 1);
            self.purge_demands_at = 2 * self.demands.len() + 64;
        }
        let shared = (self.demands.entry(Arc::new(demand))).or_insert_with_key(|demand| {
            self.last_number += 1;
            Arc::new(NumberedDemand {
                number: self.last_number,
                demand: demand.clone(),
            })
        });
        shared.clone()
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
            self.purge_at = 2 * self.templates.len() + 64;
        }
        if let Some(template) = Arc::get_mut(template) {
            parts.share_template(template);
        }
        let shared = self.number(Demand::new(template, &self.settings));
        self.templates.insert(template.clone(), shared.clone());
        self.by_address.insert(address(template), shared.clone());
        shared
    }
}

fn address(template: &Arc<Template>) -> usize {
    Arc::as_ptr(template).addr()
}
