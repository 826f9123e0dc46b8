//! Beside a running Kueue, a tree is podgate's only if all its ClusterQueues are labelled.

use super::*;
use crate::api::names;
use crate::engine::selector::{Requirement, Selector, Test};
use crate::engine::settings::Kueue;
use crate::engine::spec::StopPolicy;

/// Its webhooks leave out the namespaces whose label has this value.
fn beside_kueue(excluded: &str) -> World {
    let (key, test) = (
        names::MANAGED_LABEL.into(),
        Test::NotIn(vec![excluded.into()]),
    );
    let selectors = vec![Selector(vec![Requirement { key, test }])];
    let kueue = Some(Kueue {
        selectors,
        ..Kueue::default()
    });
    World::with(Settings {
        kueue,
        ..Settings::default()
    })
    .unchecked()
}

fn labelled(cohort: Option<&str>) -> ClusterQueue {
    ClusterQueue {
        is_managed: true,
        ..queue(cohort, 100)
    }
}

impl World {
    #[track_caller]
    fn assert_overlaps(&mut self, expected: &[(&str, &str, bool)]) {
        self.pass(4);
        let found = self.0.driver.engine().unwrap().overlaps();
        assert_eq!(found.len(), expected.len(), "{found:?}");
        for (one, (name, part, is_latent)) in found.iter().zip(expected) {
            assert!(
                &*one.name == *name
                    && one.problem.to_string().contains(part)
                    && one.is_latent == *is_latent,
                "{one:?}"
            );
        }
    }
}

#[test]
fn one_unlabelled_queue_stops_its_tree_and_no_other() {
    let mut world = beside_kueue("true");
    world.queue("alone", labelled(None));
    world.queue("a", labelled(Some("all")));
    world.queue("b", queue(Some("all"), 100));
    world.run(bare("free", "alone", 1, 100));
    world.run(bare("held", "a", 1, 100));
    assert_eq!(world.running("free"), 1);
    world.assert_waits("held", &["KueueRunning", "ClusterQueue b lacks the label"]);
    world.assert_overlaps(&[
        ("a", "partly labelled", false),
        ("b", "namespace team", false),
    ]);

    world.queue("b", labelled(Some("all")));
    world.assert_overlaps(&[]);
    assert_eq!(world.running("held"), 1);
}

#[test]
fn nobody_is_evicted_from_a_tree_that_has_gone_back() {
    let mut world = beside_kueue("true");
    world.queue("a", labelled(None));
    world.run(bare("web", "a", 1, 100));
    world.queue(
        "a",
        ClusterQueue {
            stop: StopPolicy::HoldAndDrain,
            ..queue(None, 100)
        },
    );
    world.pass(60);
    world.assert_evicted(&[]);
}

#[test]
fn a_pod_with_both_gates_waits_for_both_and_says_why() {
    let mut world = beside_kueue("other");
    world.queue("a", labelled(None));
    world.run(
        bare("both", "a", 1, 100)
            .with(|own| own.other_gates = vec!["kueue.x-k8s.io/admission".into()]),
    );
    world.assert_waits("both", &["KueueRunning", "Kueue's gate"]);
    world.assert_warned("both", "Kueue's gate");
    world.assert_overlaps(&[("a", "Kueue's webhooks select it too", false)]);
}

#[test]
fn a_queue_that_selects_a_namespace_of_kueues_is_reported_and_stays_podgates() {
    let mut world = beside_kueue("true");
    world.queue("a", labelled(None));
    world.0.configure(elsewhere(namespace(false)));
    world.assert_overlaps(&[("a", "selects namespace others", true)]);
    world.0.configure(elsewhere(local_queue("a", "a")));
    world.assert_overlaps(&[("a", "selects namespace others", false)]);
    world.run(bare("web", "a", 1, 100));
    assert_eq!(world.running("web"), 1);
}
