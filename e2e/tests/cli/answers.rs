//! The answer to "why" is the server's, wherever it is read, and its advice works.

use podgate_e2e::scenarios::reclaim_one_replica;
use podgate_e2e::*;

use crate::why::why;

async fn events(t: &Test, namespace: &str) -> Result<Vec<Value>> {
    let mut events = t.list("v1", "Event", Some(namespace)).await?;
    events.retain(|event| event["reportingInstance"] == "podgate");
    Ok(events)
}

#[test]
fn a_preemption_that_the_server_could_not_make_is_not_reported() -> Result<()> {
    shared(async |t| {
        scenarios::an_urgent_pod_whose_victim_cannot_be_evicted(t).await?;
        let answer = why(t, "urgent").await?;
        assert_says(
            &answer,
            &[
                "waits: BlockedByBudget",
                "nobody leaves",
                "loosen",
                "recorded no such preemption",
            ],
        );
        assert!(!answer.contains("see Preemption"), "{answer}");
        assert_says(&why(t, "").await?, &["BlockedByBudget"]);
        Ok(())
    })
}

#[test]
fn a_controller_that_is_not_at_work_is_named() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.deployment(&Workload::new("web", "a", 100).replicas(2))
            .await?;
        t.waiting("web", 1, "InsufficientQuota").await?;
        assert!(!why(t, "deploy/web").await?.contains("warning"));
        t.podgate().leader().await?.terminate().await?;
        assert_says(
            &why(t, "deploy/web").await?,
            &["warning: no replica renews the Lease", "InsufficientQuota"],
        );
        Ok(())
    })
}

#[test]
fn advice_allows_for_other_queues_that_are_ahead_and_for_every_limit() -> Result<()> {
    shared(async |t| {
        let own = |millicores| {
            Queue::new("a", millicores)
                .cohort("org")
                .limit("borrowingLimit", "0")
        };
        t.queue(&own(100)).await?;
        t.queue(&Queue::new("b", 100).cohort("org")).await?;
        t.pod(&Workload::new("first", "a", 100)).await?;
        t.running("first", 1).await?;
        t.deployment(&Workload::new("others", "b", 100).replicas(3))
            .await?;
        t.waiting("others", 2, "InsufficientQuota").await?;
        t.pod(&Workload::new("late", "a", 100)).await?;
        t.waiting("late", 1, "InsufficientQuota").await?;
        let limits = format!(
            "at the borrowingLimit of ClusterQueue {} and at Cohort {}",
            t.name("a"),
            t.name("org")
        );
        assert_says(
            &why(t, "late").await?,
            &[&limits, "raise the nominalQuota", "by 100m cpu"],
        );
        t.apply_queue(&own(200)).await?;
        t.running("late", 1).await?;

        let own = |millicores| Queue::new("c", millicores).cohort("org");
        t.queue(&own(0)).await?;
        t.deployment(&Workload::new("elder", "c", 100).replicas(2).priority(102))
            .await?;
        t.waiting("elder", 2, "InsufficientQuota").await?;
        t.pod(&Workload::new("last", "c", 100)).await?;
        t.waiting("last", 1, "InsufficientQuota").await?;
        assert_says(&why(t, "last").await?, &["by 300m cpu", "covers 2 pods in"]);
        t.apply_queue(&own(300)).await?;
        t.running("last", 1).await.map(drop)
    })
}

#[test]
fn advice_allows_for_a_borrower_that_is_ahead_in_another_queue() -> Result<()> {
    shared(async |t| {
        let own = |millicores| Queue::new("a", millicores).cohort("org");
        t.queue(&own(0)).await?;
        t.queue(&Queue::new("lender", 200).cohort("org")).await?;
        t.queue(&Queue::new("b", 0).cohort("org")).await?;
        t.pod(&Workload::new("holder", "a", 200)).await?;
        t.running("holder", 1).await?;
        t.pod(&Workload::new("ahead", "b", 100).priority(102))
            .await?;
        t.pod(&Workload::new("late", "a", 100)).await?;
        t.waiting("ahead", 1, "InsufficientQuota").await?;
        t.waiting("late", 1, "InsufficientQuota").await?;
        let ahead = format!("covers 1 pod in ClusterQueue {}", t.name("b"));
        assert_says(&why(t, "late").await?, &["1 of 1", "by 200m cpu", &ahead]);
        t.apply_queue(&own(200)).await?;
        t.running("late", 1).await.map(drop)
    })
}

#[test]
fn an_evicted_pod_is_explained_by_its_name_and_its_tenant_learns_no_other() -> Result<()> {
    shared(async |t| {
        t.queue(
            &Queue::new("a", 100)
                .within("LowerPriority")
                .spec(json!({"namespaceSelector": {}})),
        )
        .await?;
        let other = t.add_namespace("secret", true).await?;
        t.local_queue(&other, "a", "a").await?;
        t.pod(&Workload::new("victim", "a", 100)).await?;
        t.running("victim", 1).await?;
        t.pod(
            &Workload::new("merger", "a", 100)
                .priority(102)
                .in_namespace(&other),
        )
        .await?;
        t.gone("victim").await?;
        t.warning("victim").await?;
        let parts = [
            "was evicted",
            "InClusterQueue",
            "100m cpu at priority 70",
            &format!("pod {other}/merger"),
            "at priority 102",
        ];
        assert_says(&why(t, "victim").await?, &parts);

        t.tenant().await?;
        let answer = run_with(&t.kubeconfig_as(&t.name("tenant"))?, "why victim")
            .await?
            .success()?;
        assert_says(
            &answer,
            &[
                "no longer exists",
                "a pod in another namespace",
                "priority 102 against 70",
            ],
        );
        let readable = answer + &json!(events(t, t.namespace()).await?).to_string();
        assert!(
            !readable.contains("merger") && !readable.contains(&other),
            "{readable}"
        );
        Ok(())
    })
}

#[test]
fn a_few_of_an_owners_waiting_pods_get_an_event_for_each_reason() -> Result<()> {
    shared(async |t| {
        t.deployment(&Workload::new("web", "a", 100).replicas(6))
            .await?;
        let told = async |reason: &str| {
            let annotation = t.waiting("web", 6, reason).await?;
            eventually("three pods have the Event", async || {
                let events = events(t, t.namespace()).await?;
                let count = events
                    .iter()
                    .filter(|event| event["reason"] == "Waiting" && event["message"] == *annotation)
                    .count();
                ensure!(count == 3, "{count} have");
                Ok(events.len())
            })
            .await
        };
        assert_eq!(told("LocalQueueNotFound").await?, 3);
        t.queue(&Queue::new("a", 50)).await?;
        told("ExceedsMaximumQuota").await.map(drop)
    })
}

#[test]
fn a_file_is_told_whether_it_would_start_and_whom_it_would_evict() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100).within("LowerPriority"))
            .await?;
        t.pod(&Workload::new("holder", "a", 100)).await?;
        t.running("holder", 1).await?;
        let ask = async |workload: Workload| {
            let manifest = t.manifest("Pod", &workload).await?.to_string();
            let file = t
                .control_plane()
                .sandbox()
                .write(&t.name("pod.json"), manifest)?;
            why(t, &format!("-f {}", file.display())).await
        };
        assert_says(
            &ask(Workload::new("plain", "a", 100)).await?,
            &[
                "plain would wait",
                "InsufficientQuota",
                "Nobody would be evicted",
            ],
        );
        let urgent = ask(Workload::new("urgent", "a", 100).priority(102)).await?;
        assert_says(
            &urgent,
            &[
                "urgent would start",
                "1 pod would be evicted",
                "/holder",
                "InClusterQueue",
            ],
        );
        t.expect_evicted(&[])
    })
}

#[test]
fn a_script_waits_on_while_the_api_server_restarts() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.tenant().await?;
        let holder = t.pod(&Workload::new("holder", "a", 100)).await?;
        t.running("holder", 1).await?;
        t.pod(&Workload::new("next", "a", 100)).await?;
        let mut command = command(&t.kubeconfig_as(&t.name("tenant"))?, "wait next")?;
        let script = t
            .control_plane()
            .sandbox()
            .spawn("wait", command.as_std_mut())?;
        let shows = async |text| {
            ensure!(script.log().contains(text), "it does not");
            Ok(())
        };
        eventually("it shows progress", async || {
            shows("InsufficientQuota").await
        })
        .await?;
        t.control_plane().kill_api_server();
        eventually("it tells of the outage", async || {
            shows("cannot reach").await
        })
        .await?;
        t.control_plane().restart_api_server().await?;
        eventually("the holder is deleted", async || t.delete(&holder).await).await?;
        assert!(script.exited().await?.success(), "{}", script.log());
        assert_says(&script.log(), &["pod/next released"]);
        Ok(())
    })
}

#[test]
fn a_script_waits_for_the_release_and_fails_at_once_if_there_can_be_none() -> Result<()> {
    shared_with(Setup::jobs(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.tenant().await?;
        let config = t.kubeconfig_as(&t.name("tenant"))?;
        let holder = t.pod(&Workload::new("holder", "a", 100)).await?;
        assert_says(
            &run_with(&config, "wait holder").await?.success()?,
            &["pod/holder released"],
        );
        t.pod(&Workload::new("huge", "a", 500)).await?;
        assert_says(
            &run_with(&config, "wait huge").await?.failure()?,
            &["cannot start", "ExceedsMaximumQuota"],
        );
        assert_says(
            &run_with(&config, "wait job/nothing").await?.failure()?,
            &["does not exist"],
        );

        let job = t.job(&Workload::new("next", "a", 100)).await?;
        t.queued(&job, "InsufficientQuota").await?;
        assert_says(
            &run_with(&config, "wait job/next --timeout 1s")
                .await?
                .failure()?,
            &["gave up", "InsufficientQuota"],
        );
        let mut command = command(&config, "wait job/next")?;
        let script = t
            .control_plane()
            .sandbox()
            .spawn(&t.name("wait"), command.as_std_mut())?;
        eventually("it shows progress", async || {
            ensure!(script.log().contains("InsufficientQuota"), "it does not");
            Ok(())
        })
        .await?;
        assert!(script.exit_status().is_none());
        t.delete(&holder).await?;
        assert!(script.exited().await?.success(), "{}", script.log());
        t.running("next", 1).await?;
        assert_eq!(
            eventually("a pod that waits has an Event", async || {
                let events = events(t, t.namespace()).await?;
                events
                    .into_iter()
                    .find(|event| event["involvedObject"]["name"] == "huge")
                    .context("it has not")
            })
            .await?["reason"],
            "Waiting"
        );
        Ok(())
    })
}

#[test]
fn the_debug_log_follows_a_pod_from_arrival_to_release() -> Result<()> {
    exclusive(
        Setup::default().flags(&["--log-level=info,podgate=debug"]),
        async |t| {
            reclaim_one_replica(t).await?;
            let log = t.podgate().leader().await?.log();
            let own = format!("workload={}/urgent", t.namespace());
            let mut lines = log.lines().filter(|line| line.contains(&own));
            for step in ["arrived", "name=\"SaveRecord\"", "name=\"Release\""] {
                assert!(lines.any(|line| line.contains(step)), "no {step} in {log}");
            }
            assert_says(&log, &["pass{number=", "decided"]);
            Ok(())
        },
    )
}
