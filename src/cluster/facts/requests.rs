//! A pod's effective request, by the scheduler's formula.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::api::{Name, Problem, Quantity, Resources};

/// Left unparsed, so that one bad amount does not hide the others.
pub type RawAmounts = BTreeMap<Name, Box<RawValue>>;
type Amounts = BTreeMap<Name, Quantity>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    name: String,
    resources: Requirements,
    restart_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Requirements {
    requests: RawAmounts,
    limits: RawAmounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    name: String,
    resources: Option<Requirements>,
    allocated_resources: RawAmounts,
}

pub struct Demand<'a> {
    pub containers: &'a [Container],
    pub init_containers: &'a [Container],
    pub pod_level: &'a Requirements,
    pub overhead: &'a RawAmounts,
    pub statuses: [&'a [ContainerStatus]; 2],
    /// What the kubelet has granted at pod level.
    pub granted: Option<&'a Requirements>,
    /// The kubelet has turned a resize down for good, so the spec overstates the pod.
    pub resize_infeasible: bool,
}

impl Demand<'_> {
    /// Whatever could be read, and the first thing that could not.
    pub fn total(&self) -> (Resources, Option<Problem>) {
        let mut sum = Sum::default();
        let mut running = Amounts::new();
        let mut starting = Amounts::new();
        for container in self.init_containers {
            let mut own = self.container(&mut sum, "initContainers", container);
            if container.restart_policy.as_deref() == Some("Always") {
                sum.add(&mut running, &own);
            } else {
                // It runs beside the sidecars that were started before it.
                sum.add(&mut own, &running);
                raise(&mut starting, own);
            }
        }
        for container in self.containers {
            let own = self.container(&mut sum, "containers", container);
            sum.add(&mut running, &own);
        }
        raise(&mut running, starting);

        self.apply_pod_level(&mut sum, &mut running);
        let overhead = sum.parse(self.overhead, || "spec.overhead".into());
        sum.add(&mut running, &overhead);
        running.retain(|_, amount| *amount != Quantity::ZERO);
        (running.into_iter().collect(), sum.fault)
    }

    fn container(&self, sum: &mut Sum, list: &str, container: &Container) -> Amounts {
        let field = |part| format!("spec.{list}[{}].resources.{part}", container.name);
        let Requirements { requests, limits } = &container.resources;
        // The API server fills requests from limits; a manifest in a file has not been through it.
        let unrequested = limits.iter().filter(|(k, _)| !requests.contains_key(*k));
        let mut amounts = sum.parse(unrequested, || field("limits"));
        amounts.extend(sum.parse(requests, || field("requests")));

        let mut statuses = self.statuses.into_iter().flatten();
        let Some(status) = statuses.find(|status| status.name == container.name) else {
            return amounts;
        };
        let Some(actual) = &status.resources else {
            return amounts;
        };
        if self.resize_infeasible {
            amounts.retain(|name, _| !matches!(&**name, "cpu" | "memory"));
        }
        for held in [&actual.requests, &status.allocated_resources] {
            let field = || format!("the status of container {}", container.name);
            raise(&mut amounts, sum.parse(held, field));
        }
        amounts
    }

    fn apply_pod_level(&self, sum: &mut Sum, total: &mut Amounts) {
        let limits = sum.parse(&self.pod_level.limits, || "spec.resources.limits".into());
        for (name, limit) in limits {
            total.entry(name).or_insert(limit);
        }
        let requests = &self.pod_level.requests;
        total.extend(sum.parse(requests, || "spec.resources.requests".into()));
        if let Some(granted) = self.granted {
            let held = (granted.requests.iter()).filter(|(name, _)| requests.contains_key(*name));
            raise(total, sum.parse(held, || "status.resources".into()));
        }
    }
}

fn raise(amounts: &mut Amounts, floor: Amounts) {
    for (name, least) in floor {
        let amount = amounts.entry(name).or_default();
        *amount = least.max(*amount);
    }
}

/// Arithmetic that carries on past a fault.
#[derive(Default)]
struct Sum {
    fault: Option<Problem>,
}

impl Sum {
    fn parse<'a>(
        &mut self,
        raw: impl IntoIterator<Item = (&'a Name, &'a Box<RawValue>)>,
        field: impl Fn() -> String,
    ) -> Amounts {
        let mut amounts = Amounts::new();
        for (name, value) in raw {
            let text = value.get().trim_matches('"');
            match text.parse::<Quantity>() {
                Ok(amount) => _ = amounts.insert(name.clone(), amount),
                Err(error) => {
                    let describe = || {
                        Problem::from(error)
                            .after(format!("{name}: {text:.64} in {} ", field()))
                            .at(field())
                    };
                    self.fault.get_or_insert_with(describe);
                }
            }
        }
        amounts
    }

    fn add(&mut self, total: &mut Amounts, more: &Amounts) {
        for (name, more) in more {
            let amount = total.entry(name.clone()).or_default();
            *amount = amount.checked_add(*more).unwrap_or_else(|| {
                self.fault.get_or_insert_with(|| {
                    Problem::new(
                        format!("the requests for {name} add up to more than 1e21"),
                        "request less",
                    )
                });
                Quantity::MAX
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::cluster::facts::pod::tests::template;

    fn cpu(name: &str, amount: &str) -> Value {
        json!({"name": name, "resources": {"requests": {"cpu": amount}}})
    }

    fn sidecar(name: &str, amount: &str) -> Value {
        let mut container = cpu(name, amount);
        container["restartPolicy"] = "Always".into();
        container
    }

    fn total(pod: Value) -> Value {
        let template = template(pod);
        assert_eq!(template.fault, None);
        json!(template.requests)
    }

    #[test]
    fn containers_add_up_and_init_containers_take_turns() {
        let with_init = |first, second| {
            total(json!({"spec": {
                "containers": [cpu("a", "1"), cpu("b", "2")],
                "initContainers": [cpu("i", first), cpu("j", second)],
            }}))
        };
        assert_eq!(with_init("2", "2"), json!({"cpu": "3"}));
        assert_eq!(with_init("4", "5"), json!({"cpu": "5"}));
    }

    #[test]
    fn a_sidecar_counts_beside_everything_that_starts_after_it() {
        let with_init = |init: Value| {
            total(json!({"spec": {"containers": [cpu("a", "1")], "initContainers": init}}))
        };
        let (side, init) = (sidecar("s", "2"), cpu("i", "4"));
        assert_eq!(with_init(json!([side])), json!({"cpu": "3"}));
        assert_eq!(with_init(json!([side, init])), json!({"cpu": "6"}));
        assert_eq!(with_init(json!([init, side])), json!({"cpu": "4"}));
    }

    #[test]
    fn pod_level_requests_replace_the_sum_and_overhead_comes_on_top() {
        let pod = json!({"spec": {
            "containers": [{"name": "a", "resources": {"requests": {"cpu": 1, "memory": "1Gi"}}}],
            "resources": {"requests": {"cpu": "4"}, "limits": {"cpu": "8", "memory": "2Gi"}},
            "overhead": {"cpu": "250m"},
        }});
        assert_eq!(total(pod), json!({"cpu": "4250m", "memory": "1Gi"}));
    }

    #[test]
    fn limits_fill_in_for_absent_requests_only() {
        let pod = json!({"spec": {"containers": [{"name": "a", "resources": {
            "requests": {"cpu": 0.5, "memory": "0"},
            "limits": {"cpu": "2", "memory": "1Gi", "nvidia.com/gpu": 1},
        }}]}});
        assert_eq!(total(pod), json!({"cpu": "500m", "nvidia.com/gpu": "1"}));
    }

    #[test]
    fn a_resize_is_charged_at_the_larger_amount_unless_it_is_infeasible() {
        let resizing = |wanted, held, reason| {
            total(json!({
                "spec": {"containers": [cpu("a", wanted)]},
                "status": {
                    "containerStatuses": [cpu("a", held)],
                    "conditions": [{"type": "PodResizePending", "reason": reason}],
                },
            }))
        };
        assert_eq!(resizing("1", "3", "Deferred"), json!({"cpu": "3"}));
        assert_eq!(resizing("5", "3", "Deferred"), json!({"cpu": "5"}));
        assert_eq!(resizing("5", "3", "Infeasible"), json!({"cpu": "3"}));
    }

    #[test]
    fn a_bad_amount_is_named_and_the_rest_is_still_charged() {
        let pod = json!({"spec": {"containers": [cpu("a", "1"), cpu("big", "1e30")]}});
        let template = template(pod);
        assert_eq!(json!(template.requests), json!({"cpu": "1"}));
        let fault = template.fault.unwrap();
        assert!(
            fault
                .what()
                .contains("cpu: 1e30 in spec.containers[big].resources.requests is larger")
        );
    }

    #[test]
    fn a_sum_past_the_range_is_a_fault() {
        let pod = json!({"spec": {"containers": [cpu("a", "600E"), cpu("b", "600E")]}});
        assert!(
            template(pod)
                .fault
                .unwrap()
                .what()
                .contains("add up to more")
        );
    }
}
