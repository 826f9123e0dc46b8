//! Gives a scenario nodes, and ties some of its workloads to them.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::scenario::{Action, Dice, FLAVORS, MEMORY_FLAVORS, Scenario, ZONE};
use crate::api::names;
use crate::engine::facts::Fact;
use crate::engine::items::ItemKind;
use crate::engine::spec::Flavor;
use crate::sim::tests::fixtures::*;
use crate::sim::{Kind, Workload};

const NODES: [&str; 3] = ["n0", "n1", "n2"];
/// No flavor has this label, so only nodes show which flavors reach a rack.
const RACK: &str = "rack";
const RACKS: [&str; 2] = ["r0", "r1"];
const VOLUMES: [&str; 3] = ["local", "zonal", "racked"];

impl Scenario {
    pub(super) fn with_nodes(mut self) -> Self {
        let mut dice = Dice {
            rng: Rng::with_seed(!self.seed),
            ..Dice::default()
        };
        self.settings.unschedulable_timeout = secs(dice.pick(&[2, 20, 300]));
        self.settings.short_flavor_duration = secs(dice.pick(&[10, 900]));
        self.configuration.extend(dice.sites());

        let mut seeds = BTreeMap::new();
        for (_, action) in &mut self.script {
            if let Action::Apply(workload) = action {
                // Every version of a workload gets the same ties.
                let seed = *seeds
                    .entry(workload.name.clone())
                    .or_insert(dice.rng.u64(..));
                let mut own = Dice {
                    rng: Rng::with_seed(seed),
                    ..Dice::default()
                };
                *workload = own.tie(workload.clone());
                // A pod that finds no node would time out, and be submitted again, for ever.
                self.settings
                    .ready_timeout
                    .take_if(|_| workload.behaviour.resubmitted_after.is_some());
            }
        }
        for _ in 0..dice.pick(&[0, 0, 1, 3]) {
            let (at, pause) = (
                dice.rng.usize(..=self.script.len()),
                secs(dice.pick(&[0, 1, 30])),
            );
            let name = dice.pick(&NODES);
            let fact = match dice.rng.u32(0..4) {
                0 => item(ItemKind::Node, name, None),
                1 => local_queue(names::DEFAULT_NAME, "q0"),
                _ => dice.node(name),
            };
            self.script.insert(at, (pause, Action::Configure(fact)));
        }
        self
    }
}

impl Dice {
    fn node(&mut self, name: &str) -> Fact {
        node(
            name,
            &[(ZONE, self.pick(&FLAVORS)), (RACK, self.pick(&RACKS))],
        )
    }

    /// Now and then a flavor has no node.
    fn sites(&mut self) -> Vec<Fact> {
        let count = self.rng.usize(2..=NODES.len());
        let mut facts = Vec::from_iter(NODES[..count].iter().map(|name| self.node(name)));
        let reaches = [
            only(names::HOSTNAME_LABEL, self.pick(&NODES)),
            only(ZONE, self.pick(&FLAVORS)),
            only(RACK, self.pick(&RACKS)),
        ];
        facts.extend(
            VOLUMES
                .into_iter()
                .zip(reaches)
                .flat_map(|(name, reach)| volume(name, reach)),
        );
        for name in MEMORY_FLAVORS {
            let label = [(ZONE, self.pick(&FLAVORS)), (RACK, self.pick(&RACKS))];
            let node_labels =
                labels(&label[self.pick(&[0..0, 0..1, 0..1, 1..2].each_ref()).clone()]);
            facts.push(Fact::Flavor(
                name.into(),
                Some(Flavor {
                    node_labels,
                    ..Flavor::default()
                }),
            ));
        }
        facts
    }

    fn tie(&mut self, mut workload: Workload) -> Workload {
        if let Some(child) = &mut workload.behaviour.child {
            child.behaviour.follows_parent = self.chance(70);
        }
        if matches!(workload.kind, Kind::StatefulSet { .. }) && self.chance(70) {
            return workload.with_volumes_by(self.pick(&[names::HOSTNAME_LABEL, ZONE, RACK]));
        }
        let is_loose = workload.kind == Kind::Pod && workload.template.group.is_none();
        match self.rng.u32(0..10) {
            0 | 1 => workload.pinned_to(self.pick(&NODES)),
            2 | 3 => workload.mounting(self.pick(&VOLUMES)),
            // It runs before it has a queue, and is adopted wherever it has landed.
            4 if is_loose => workload.without_queue(),
            _ => workload,
        }
    }
}
