//! Short ways to write queues and workloads. Amounts are millicores unless a resource is named.

use std::sync::Arc;
use std::time::Duration;

use crate::api::{Labels, Name, Quantity, Resources, Time, names};
use crate::engine::facts::{Fact, Group, Job, OwnerKind, OwnerRef, Template, Terms};
use crate::engine::items::{
    ClaimSource, DeviceClaim, DeviceClass, DeviceRequest, Item, ItemKind, Node,
};
use crate::engine::selector::{Requirement, Selector, Test};
use crate::engine::spec::{ClusterQueue, Cohort, FlavorQuotas, LocalQueue, Quota, ResourceGroup};
use crate::sim::{Behaviour, BudgetLimit, BudgetSpec, Kind, Workload};

pub const NAMESPACE: &str = "team";
pub const OTHER_NAMESPACE: &str = "others";
pub const FLAVOR: &str = "standard";
pub const START: Time = Time(1_800_000_000_000);

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn labels(entries: &[(&str, &str)]) -> Labels {
    entries
        .iter()
        .map(|&(key, value)| (key, Name::from(value)))
        .collect()
}

pub fn resources(entries: &[(&str, i128)]) -> Resources {
    entries
        .iter()
        .map(|&(name, amount)| (name, Quantity::from_millis(amount)))
        .collect()
}

pub fn quota(resource: &str, nominal: i128) -> Quota {
    Quota {
        resource: resource.into(),
        nominal: Quantity::from_millis(nominal),
        ..Quota::default()
    }
}

pub fn flavor_quotas(name: &str, resources: Vec<Quota>) -> FlavorQuotas {
    FlavorQuotas {
        name: name.into(),
        resources,
    }
}

pub fn cpu_group(flavors: &[(&str, i128)]) -> Vec<ResourceGroup> {
    let flavors = flavors
        .iter()
        .map(|&(name, nominal)| flavor_quotas(name, vec![quota("cpu", nominal)]));
    vec![ResourceGroup {
        flavors: flavors.collect(),
    }]
}

pub fn queue(cohort: Option<&str>, nominal: i128) -> ClusterQueue {
    ClusterQueue {
        cohort: cohort.map(Name::from),
        namespace_selector: Some(Selector::default()),
        resource_groups: cpu_group(&[(FLAVOR, nominal)]),
        ..ClusterQueue::default()
    }
}

pub fn cohort(parent: Option<&str>, nominal: i128) -> Cohort {
    Cohort {
        parent: parent.map(Name::from),
        resource_groups: cpu_group(&[(FLAVOR, nominal)]),
        ..Cohort::default()
    }
}

pub fn namespace(opted_in: bool) -> Fact {
    let value = if opted_in { "true" } else { "false" };
    Fact::Namespace(
        NAMESPACE.into(),
        Some(labels(&[(names::MANAGED_LABEL, value)])),
    )
}

pub fn local_queue(name: &str, cluster_queue: &str) -> Fact {
    let queue = LocalQueue {
        cluster_queue: cluster_queue.into(),
        ..LocalQueue::default()
    };
    Fact::LocalQueue {
        namespace: NAMESPACE.into(),
        name: name.into(),
        queue: Some(queue),
    }
}

pub fn no_local_queue(name: &str) -> Fact {
    Fact::LocalQueue {
        namespace: NAMESPACE.into(),
        name: name.into(),
        queue: None,
    }
}

/// The same namespace or LocalQueue, for [`OTHER_NAMESPACE`].
pub fn elsewhere(mut fact: Fact) -> Fact {
    if let Fact::Namespace(namespace, _) | Fact::LocalQueue { namespace, .. } = &mut fact {
        *namespace = OTHER_NAMESPACE.into();
    }
    fact
}

pub fn item(kind: ItemKind, name: &str, item: Option<Item>) -> Fact {
    Fact::Item(kind.key(&NAMESPACE.into(), &name.into()), item)
}

pub fn node(name: &str, own: &[(&str, &str)]) -> Fact {
    let all = labels(&[own, &[(names::HOSTNAME_LABEL, name)]].concat());
    let node = Node::new(name.into(), &all, Resources::default());
    item(ItemKind::Node, name, Some(Item::Node(node)))
}

/// A node affinity for one value of one label.
pub fn only(key: &str, value: &str) -> Vec<Selector> {
    let (key, test) = (key.into(), Test::In(vec![value.into()]));
    vec![Selector(vec![Requirement { key, test }])]
}

/// A volume and its claim, which have the same name.
pub fn volume(name: &str, affinity: Vec<Selector>) -> [Fact; 2] {
    [
        item(ItemKind::Volume, name, Some(Item::Volume(affinity))),
        item(
            ItemKind::VolumeClaim,
            name,
            Some(Item::VolumeClaim(Some(name.into()))),
        ),
    ]
}

/// The name of a DeviceClass, and of the resource that the tests map it to.
pub const GPU: &str = "gpu";

pub fn device_class(name: &str, extended_resource: Option<&str>) -> Fact {
    let class = DeviceClass {
        extended_resource: extended_resource.map(Name::from),
        ..DeviceClass::default()
    };
    item(ItemKind::DeviceClass, name, Some(Item::DeviceClass(class)))
}

/// One request, with a class and a count for each of its alternatives.
pub fn devices(alternatives: &[(&str, u32)]) -> DeviceClaim {
    let request = |&(class, count): &(&str, u32)| DeviceRequest {
        class: class.into(),
        count,
    };
    DeviceClaim {
        requests: vec![alternatives.iter().map(request).collect()],
        allocation: None,
    }
}

/// A ResourceClaim or a template.
pub fn claim(kind: ItemKind, name: &str, claim: DeviceClaim) -> Fact {
    item(kind, name, Some(Item::Claim(Box::new(claim))))
}

/// Has plenty of CPU.
pub fn gpu_queue(cohort: Option<&str>, gpus: i128) -> ClusterQueue {
    let quotas = vec![quota("cpu", 1_000_000), quota(GPU, 1000 * gpus)];
    ClusterQueue {
        resource_groups: vec![ResourceGroup {
            flavors: vec![flavor_quotas(FLAVOR, quotas)],
        }],
        ..queue(cohort, 0)
    }
}

/// Covers the pods of one workload.
pub fn budget(workload: &str, limit: BudgetLimit) -> BudgetSpec {
    let requirement = Requirement {
        key: "app".into(),
        test: Test::In(vec![workload.into()]),
    };
    BudgetSpec {
        namespace: NAMESPACE.into(),
        name: workload.into(),
        selector: Some(Selector(vec![requirement])),
        limit,
    }
}

pub fn workload(kind: Kind, name: &str, queue: &str, replicas: u32, cpu: i128) -> Workload {
    let template = Template {
        namespace: NAMESPACE.into(),
        labels: labels(&[("app", name), (names::QUEUE_LABEL, queue)]),
        requests: resources(&[("cpu", cpu)]),
        grace: secs(30),
        ..Template::default()
    };
    Workload {
        kind,
        name: name.into(),
        labels: Labels::default(),
        terms: Terms::default(),
        job: Job {
            retries_left: Some(6),
            ..Job::default()
        },
        replicas,
        template: Arc::new(template),
        version: 0,
        behaviour: Behaviour::default(),
    }
}

pub fn deployment(name: &str, queue: &str, replicas: u32, cpu: i128) -> Workload {
    workload(
        Kind::Deployment {
            max_surge: 1,
            max_unavailable: 0,
        },
        name,
        queue,
        replicas,
        cpu,
    )
}

pub fn bare(name: &str, queue: &str, count: u32, cpu: i128) -> Workload {
    workload(Kind::Pod, name, queue, count, cpu)
}

/// With the queue label on the Job alone, and one completion for each pod.
pub fn job(name: &str, queue: &str, pods: u32, cpu: i128) -> Workload {
    let kind = Kind::Job {
        completions: pods,
        gang: false,
    };
    workload(kind, name, queue, pods, cpu).queue_on_owner()
}

impl Workload {
    pub fn with(mut self, change: impl FnOnce(&mut Template)) -> Self {
        change(Arc::make_mut(&mut self.template));
        self
    }

    pub fn with_job(mut self, change: impl FnOnce(&mut Job)) -> Self {
        change(&mut self.job);
        self
    }

    pub fn priority(self, priority: i32) -> Self {
        self.with(|template| template.priority = priority)
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(|template| {
            template.labels = template
                .labels
                .iter()
                .cloned()
                .chain([(key.into(), value.into())])
                .collect()
        })
    }

    /// Moves the queue label from the pods to their owner.
    pub fn queue_on_owner(mut self) -> Self {
        self.labels = self.template.labels.clone();
        self.without_queue()
    }

    pub fn without_queue(self) -> Self {
        self.with(|t| {
            t.labels = t
                .labels
                .iter()
                .filter(|(key, _)| &**key != names::QUEUE_LABEL)
                .cloned()
                .collect()
        })
    }

    pub fn runs_for(mut self, seconds: u64) -> Self {
        self.behaviour.runs_for = Some(secs(seconds));
        self.with(|template| template.finite = true)
    }

    pub fn stops_after(mut self, seconds: u64) -> Self {
        self.behaviour.stops_after = Some(secs(seconds));
        self.with(|template| template.grace = template.grace.max(secs(seconds)))
    }

    /// With `has_owner`, as a CI runner whose owner object is replaced along with its pod.
    pub fn resubmitted_after(mut self, seconds: u64, has_owner: bool) -> Self {
        self.behaviour.resubmitted_after = Some(secs(seconds));
        let owner = OwnerRef::new(OwnerKind::Runner, self.name.clone(), self.name.clone());
        self.with(|template| template.controller = has_owner.then_some(owner))
    }

    pub fn never_ready(mut self) -> Self {
        self.behaviour.becomes_ready = false;
        self
    }

    pub fn in_group(self, name: &str, size: u32) -> Self {
        self.with(|template| {
            template.group = Some(Group {
                name: name.into(),
                size,
            })
        })
    }

    /// Each pod makes one child without a queue label, and ends a second after it.
    pub fn with_child(mut self, cpu: i128, reserved: i128) -> Self {
        self.behaviour.child = Some(Box::new(
            bare("child", "", 1, cpu).without_queue().runs_for(5),
        ));
        self.runs_for(1)
            .with(|template| template.reserve_for_children = resources(&[("cpu", reserved)]))
    }

    pub fn pinned_to(self, node: &str) -> Self {
        self.with(|template| template.pin_to(&node.into()))
    }

    pub fn mounting(self, claim: &str) -> Self {
        self.with(|template| template.volume_claims = vec![claim.into()])
    }

    /// Each pod gets a claim of its own, under the template's name.
    pub fn claiming(self, template: &str) -> Self {
        let (entry, template) = (template.into(), template.into());
        self.with(|own| {
            own.device_claims
                .push(ClaimSource::Template { entry, template })
        })
    }

    pub fn sharing(self, claim: &str) -> Self {
        self.with(|own| own.device_claims.push(ClaimSource::Shared(claim.into())))
    }

    /// Each replica gets a volume that reaches as far as this label's value on its first node.
    pub fn with_volumes_by(mut self, label: &str) -> Self {
        self.behaviour.volume_templates = vec!["data".into()];
        self.behaviour.volumes_bind_to = Some(label.into());
        self
    }

    pub fn next_version(&self) -> Self {
        Self {
            version: self.version + 1,
            ..self.clone()
        }
    }

    pub fn scaled(&self, replicas: u32) -> Self {
        Self {
            replicas,
            ..self.clone()
        }
    }
}
