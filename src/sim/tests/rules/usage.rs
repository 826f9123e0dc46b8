//! The ledger of past usage, and its checkpoints.

use std::sync::Arc;

use super::*;
use crate::api::usage::{Checkpoint, Day};
use crate::engine::Engine;

const DAY: i64 = 86_400;

impl World {
    fn checkpoint(&self, queue: &str) -> Option<Arc<Checkpoint>> {
        match self.0.cluster.object("Usage", "", queue)? {
            Fact::Usage(_, stored) => stored.clone(),
            _ => None,
        }
    }

    /// As `podgate usage` finds them, for a LocalQueue or, with no name, for the whole queue.
    fn days(&self, queue: &str, local: &str) -> Vec<Day> {
        let mut engine = Engine::new(self.0.driver.settings.clone());
        self.0
            .facts()
            .into_iter()
            .for_each(|fact| _ = engine.handle(self.0.now(), fact));
        let all = engine
            .survey(self.0.now())
            .history()
            .remove(queue)
            .map(|own| own.series)
            .unwrap_or_default();
        all.iter()
            .filter(|series| &*series.local_queue == local)
            .flat_map(|series| series.days.iter())
            .collect()
    }

    /// Used and borrowed, in whole core-seconds.
    fn core_seconds(&self, queue: &str, local: &str) -> (i64, i64) {
        let sum = |figure: fn(&Day) -> f64| {
            self.days(queue, local)
                .iter()
                .map(figure)
                .sum::<f64>()
                .round() as i64
        };
        (
            sum(|day| day.used.seconds()),
            sum(|day| day.borrowed.seconds()),
        )
    }
}

#[test]
fn borrowing_is_shared_among_local_queues_by_their_use() {
    let mut world = World::single(queue(Some("org"), 2000));
    world.cohort("org", cohort(None, 2000));
    world.0.configure(local_queue("other", "a"));
    world.0.apply(deployment("steady", "a", 1, 1000));
    world.pass(100);
    world
        .0
        .apply(deployment("burst", "other", 1, 3000).stops_after(0));
    world.pass(100);
    world.delete("burst");
    world.pass(100);
    assert_eq!(world.core_seconds("a", ""), (600, 200));
    assert_eq!(
        (
            world.core_seconds("a", "a"),
            world.core_seconds("a", "other")
        ),
        ((300, 50), (300, 150))
    );
    assert_eq!(world.days("a", "")[0].peak.millis(), 4000);
}

#[test]
fn a_steady_queue_is_counted_for_days_without_a_write() {
    let mut world = World::single(queue(None, 1000));
    world.run(deployment("web", "a", 1, 1000));
    let first = world.checkpoint("a").unwrap();
    world.pass(3 * DAY);
    world.restart();
    world.pass(DAY);
    assert_eq!(world.checkpoint("a"), Some(first));
    let hours = world.days("a", "").into_iter().map(|day| day.used.hours());
    assert_eq!(Vec::from_iter(hours)[1..4], ["24", "24", "24"]);
}

#[test]
fn a_busy_queue_is_written_once_a_minute_also_across_a_crash() {
    let mut world = World::single(queue(None, 100));
    world.0.apply(bare("short", "a", 400, 100).runs_for(1));
    let mut times = Vec::new();
    for second in 0..400 {
        world.pass(1);
        times.extend(
            world
                .checkpoint("a")
                .map(|stored| stored.at)
                .filter(|at| times.last() != Some(at)),
        );
        if second == 70 {
            world.0.driver.crash(world.0.now());
        }
    }
    assert!(
        times.len() >= 6
            && times
                .windows(2)
                .all(|pair| pair[1].since(pair[0]) >= secs(60)),
        "{times:?}"
    );
}

#[test]
fn a_crash_loses_nothing_of_a_pod_that_outlasts_it() {
    let mut world = World::single(queue(None, 3000));
    world.0.apply(deployment("early", "a", 1, 1000));
    world.pass(10);
    world.0.apply(deployment("late", "a", 1, 2000));
    world.pass(10);
    world.restart();
    world.pass(50);
    assert_eq!(world.core_seconds("a", ""), (100 + 2 * 90, 0));
}

#[test]
fn a_pod_that_ends_during_a_long_downtime_counts_until_the_crash() {
    let mut world = World::single(queue(None, 1000));
    world.0.apply(deployment("web", "a", 1, 1000));
    world.pass(1000);
    world.0.driver.settings.write_timeout = secs(5000);
    world.0.driver.crash(world.0.now());
    world.delete("web");
    world.pass(6000);
    assert_eq!(world.core_seconds("a", ""), (1000, 0));
}

#[test]
fn a_hand_over_loses_no_pod_that_has_ended() {
    let mut world = World::single(queue(None, 2000));
    world
        .0
        .apply(deployment("web", "a", 1, 2000).stops_after(0));
    world.pass(10);
    world.delete("web");
    world.pass(20);
    world.0.driver.hand_over(&mut world.0.cluster);
    world.pass(100);
    assert_eq!(world.core_seconds("a", ""), (20, 0));
}

#[test]
fn a_checkpoint_that_is_deleted_under_a_running_engine_is_written_again() {
    let mut world = World::single(queue(None, 1000));
    world.run(bare("once", "a", 1, 1000).runs_for(10));
    world.pass(200);
    let before = world.core_seconds("a", "");
    world.0.configure(Fact::Usage("a".into(), None));
    world.pass(5);
    assert!(before.0 >= 10 && world.core_seconds("a", "") == before);
}

#[test]
fn a_clock_that_has_gone_back_takes_nothing_away_and_stops_no_count() {
    let mut world = World::single(queue(None, 1000));
    world
        .0
        .apply(deployment("web", "a", 1, 1000).stops_after(0));
    world.pass(100);
    world.0.driver.crash(world.0.now());
    let mut ahead = Checkpoint::clone(&world.checkpoint("a").unwrap());
    ahead.at = ahead.at + secs(365 * DAY as u64);
    world
        .0
        .configure(Fact::Usage("a".into(), Some(ahead.into())));
    world.pass(100);
    world.delete("web");
    world.pass(100);
    assert!(
        (70..=102).contains(&world.core_seconds("a", "").0),
        "{:?}",
        world.days("a", "")
    );
}

#[test]
fn old_days_go_and_with_the_last_the_checkpoint() {
    let mut world = World::single(queue(None, 1000));
    world.queue("b", queue(None, 1000));
    world.run(bare("once", "a", 1, 1000).runs_for(10));
    world.run(deployment("web", "b", 1, 100));
    world.pass(70 * DAY);
    world.run(deployment("more", "b", 1, 100));
    assert_eq!(
        (world.checkpoint("a"), world.days("b", "").len()),
        (None, 62)
    );
}

#[test]
fn a_record_that_has_lost_its_oldest_days_begins_later() {
    let mut world = World::single(queue(None, 1000));
    world.run(deployment("web", "a", 1, 100));
    world.pass(70 * DAY);
    world.run(deployment("more", "a", 1, 100));
    let first = world.days("a", "")[0].date;
    assert_eq!(world.checkpoint("a").unwrap().since, first.start());
}

#[test]
fn a_local_queue_that_did_not_fit_the_checkpoint_is_not_counted_twice() {
    let mut world = World::single(queue(None, 1000));
    world
        .0
        .apply(deployment("web", "a", 1, 1000).stops_after(0));
    world.pass(100);
    world.0.driver.crash(world.0.now());
    let mut cut = Checkpoint::clone(&world.checkpoint("a").unwrap());
    cut.series.retain(|series| series.is_total());
    world.0.configure(Fact::Usage("a".into(), Some(cut.into())));
    world.pass(100);
    world.delete("web");
    world.pass(100);
    assert_eq!(world.core_seconds("a", ""), (200, 0));
}
