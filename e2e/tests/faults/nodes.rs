//! What watching nodes costs.

use podgate_e2e::*;

use crate::support::{deciding, metric};

const PASSES: &str = "podgate_decision_duration_seconds_count";
const HEARTBEATS: u32 = 200;

#[test]
fn the_heartbeats_of_nodes_cause_no_pass() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let late = t.name("late");
        t.pod(&Workload::new("pinned", "a", 100).spec(json!({"nodeName": late})))
            .await?;
        t.waiting("pinned", 1, "NodeNotFound").await?;
        let leader = t.podgate().leader().await?;
        deciding(&leader).await?;

        let before = metric(&leader, PASSES).await?;
        for beat in 0..HEARTBEATS {
            let ready = json!({"type": "Ready", "status": "True", "message": beat.to_string()});
            t.patch_status(&node("node-1"), json!({"conditions": [ready]}))
                .await?;
        }
        // One watch brings all news of nodes in order, so this comes after the heartbeats.
        t.create(&node(&late)).await?;
        t.running("pinned", 1).await?;
        let passes = metric(&leader, PASSES).await? - before;
        // Releasing the pod takes some, and so do timers.
        assert!(
            (1.0..f64::from(HEARTBEATS / 4)).contains(&passes),
            "{passes}"
        );
        Ok(())
    })
}
