//! The digest of a tree's configuration, which every `Preemption` stores.
//!
//! A chain holds only while its record's digest is current, so the same configuration must give
//! the same digest in every release. A field that is added later may write nothing at its default.

use std::hash::Hasher;

use fnv::FnvHasher;

use crate::api::{Name, Quantity};
use crate::engine::selector::{Selector, Test};
use crate::engine::spec::{ClusterQueue, Cohort, Fault, Flavor, ResourceGroup};

/// FNV-1a over little-endian fields. Lengths, variants and absence take eight bytes.
#[derive(Default)]
pub struct Digest(FnvHasher);

impl Digest {
    pub fn add_queue(&mut self, name: &Name, spec: &ClusterQueue) {
        self.text(name);
        self.optional(&spec.cohort, Self::text);
        self.optional(&spec.namespace_selector, Self::selector);
        self.flags(&[spec.strict_fifo]);
        self.list(&spec.resource_groups, Self::group);
        self.flags(&[
            spec.fungibility.try_next_before_borrowing,
            spec.fungibility.stop_at_preemption,
            spec.fungibility.prefer_preemption,
        ]);
        self.tag(spec.preemption.within as usize);
        self.tag(spec.preemption.reclaim as usize);
        self.optional(&spec.preemption.borrow_threshold, |digest, most| {
            digest.0.write(&most.to_le_bytes())
        });
        self.tag(spec.stop as usize);
        self.0.write(&spec.weight.0.to_le_bytes());
        self.tag(spec.rollout as usize);
        self.0.write(&spec.max_bypass.0.as_secs().to_le_bytes());
        (self.0).write(&spec.max_bypass.0.subsec_nanos().to_le_bytes());
        self.optional(&spec.fault, Self::fault);
    }

    pub fn add_flavor(&mut self, flavor: &Flavor) {
        self.list(flavor.node_labels.iter().as_slice(), |digest, label| {
            digest.text(&label.0);
            digest.text(&label.1);
        });
        self.list(&flavor.taints, |digest, taint| {
            for text in [&taint.key, &taint.value, &taint.effect] {
                digest.text(text);
            }
        });
        self.list(&flavor.tolerations, |digest, toleration| {
            digest.text(&toleration.key);
            digest.optional(&toleration.value, Self::text);
            digest.text(&toleration.effect);
            digest.optional(&toleration.seconds, Self::number);
        });
        self.optional(&flavor.fault, Self::fault);
    }

    pub fn add_cohort(&mut self, name: &Name, spec: &Cohort) {
        self.text(name);
        self.optional(&spec.parent, Self::text);
        self.list(&spec.resource_groups, Self::group);
        self.0.write(&spec.weight.0.to_le_bytes());
        self.optional(&spec.fault, Self::fault);
    }

    pub fn finish(self) -> String {
        format!("{:016x}", self.0.finish())
    }

    fn group(&mut self, group: &ResourceGroup) {
        self.list(&group.flavors, |digest, flavor| {
            digest.text(&flavor.name);
            digest.list(&flavor.resources, |digest, quota| {
                digest.text(&quota.resource);
                digest.quantity(&quota.nominal);
                digest.optional(&quota.borrowing_limit, Self::quantity);
                digest.optional(&quota.lending_limit, Self::quantity);
            });
        });
    }

    fn selector(&mut self, selector: &Selector) {
        self.list(&selector.0, |digest, requirement| {
            digest.text(&requirement.key);
            let (tag, values, bound) = match &requirement.test {
                Test::In(values) => (0, Some(values), None),
                Test::NotIn(values) => (1, Some(values), None),
                Test::Exists => (2, None, None),
                Test::DoesNotExist => (3, None, None),
                Test::GreaterThan(bound) => (4, None, Some(bound)),
                Test::LessThan(bound) => (5, None, Some(bound)),
            };
            digest.tag(tag);
            values.inspect(|values| digest.list(values, Self::text));
            bound.inspect(|bound| digest.number(bound));
        });
    }

    fn fault(&mut self, fault: &Fault) {
        self.text(&fault.reason);
        self.text(&fault.message.to_string());
    }

    fn quantity(&mut self, quantity: &Quantity) {
        self.0.write(&quantity.millis().to_le_bytes());
    }

    fn number(&mut self, number: &i64) {
        self.0.write(&number.to_le_bytes());
    }

    fn text(&mut self, text: &impl AsRef<str>) {
        self.0.write(text.as_ref().as_bytes());
        self.0.write(&[0xff]);
    }

    fn flags(&mut self, flags: &[bool]) {
        flags
            .iter()
            .for_each(|flag| self.0.write(&[(*flag).into()]));
    }

    fn tag(&mut self, tag: usize) {
        self.0.write(&(tag as u64).to_le_bytes());
    }

    fn optional<T>(&mut self, value: &Option<T>, add: impl Fn(&mut Self, &T)) {
        self.list(value.as_slice(), add);
    }

    fn list<T>(&mut self, items: &[T], add: impl Fn(&mut Self, &T)) {
        self.tag(items.len());
        items.iter().for_each(|item| add(self, item));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::selector::{Requirement, Taint, Toleration};
    use crate::engine::spec::*;

    #[test]
    fn the_released_digest_is_kept() {
        let fault = Some(Fault {
            reason: "Reason",
            message: "message".into(),
        });
        let quota = Quota {
            resource: "cpu".into(),
            nominal: Quantity::from_millis(1500),
            borrowing_limit: Some(Quantity::ONE),
            lending_limit: None,
        };
        let resource_groups = vec![ResourceGroup {
            flavors: vec![FlavorQuotas {
                name: "spot".into(),
                resources: vec![quota],
            }],
        }];
        let tests = [
            Test::In(vec!["a".into(), "b".into()]),
            Test::NotIn(vec!["c".into()]),
            Test::Exists,
            Test::DoesNotExist,
            Test::GreaterThan(3),
            Test::LessThan(-4),
        ];
        let requirement = |test| Requirement {
            key: "team".into(),
            test,
        };
        let queue = ClusterQueue {
            cohort: Some("org".into()),
            namespace_selector: Some(Selector(tests.map(requirement).into())),
            strict_fifo: true,
            resource_groups: resource_groups.clone(),
            fungibility: Fungibility {
                stop_at_preemption: true,
                ..Fungibility::default()
            },
            preemption: PreemptionPolicy {
                within: Within::LowerOrNewerEqualPriority,
                reclaim: Reclaim::LowerPriority,
                borrow_threshold: Some(100),
            },
            stop: StopPolicy::HoldAndDrain,
            rollout: RolloutPolicy::Swap,
            fault: fault.clone(),
            ..ClusterQueue::default()
        };
        let flavor = Flavor {
            node_labels: [("pool", Name::from("spot"))].into_iter().collect(),
            taints: vec![Taint {
                key: "k".into(),
                value: "v".into(),
                effect: "NoSchedule".into(),
            }],
            tolerations: vec![Toleration {
                key: "k".into(),
                value: Some("v".into()),
                effect: "NoExecute".into(),
                seconds: Some(30),
            }],
            fault: None,
        };
        let cohort = Cohort {
            parent: Some("root".into()),
            resource_groups,
            weight: Weight(5),
            time: TimePolicy::default(),
            fault,
        };
        let mut digest = Digest::default();
        digest.add_queue(&"ci".into(), &queue);
        digest.add_flavor(&flavor);
        digest.add_cohort(&"org".into(), &cohort);
        assert_eq!(digest.finish(), "c400baf4a38d1f26");
    }
}
