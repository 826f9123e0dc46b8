//! What tenants may not do to a Job, what podgate may not, and what happens when it is refused.

use podgate_e2e::*;

use crate::owners::{experiment, three_pods_of};
use crate::{event, job, with_jobs};

#[test]
fn a_tenant_can_forge_neither_the_mark_nor_the_record() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let tenant = t.through(t.tenant().await?);
        let forged = json!({"metadata": {"annotations": {RESERVATION_ANNOTATION: r#"{"v":1}"#}}});
        let job = tenant
            .create(
                &t.manifest("Job", &job("job", 1).owner(forged.clone()))
                    .await?,
            )
            .await?;
        assert!(job["metadata"]["annotations"][RESERVATION_ANNOTATION].is_null());
        t.running("job", 1).await?;
        let refused = eventually("the policy is in force", async || {
            refusal(tenant.try_patch(&job, forged.clone()).await)
        });
        assert_says(&refused.await?, &[RESERVATION_ANNOTATION]);

        let mark = json!({"metadata": {"annotations": {SUSPENDED_ANNOTATION: "Queued"}}});
        let mut both = mark.clone();
        both["spec"] = json!({"suspend": true});
        assert!(
            tenant.patch(&job, both).await?["metadata"]["annotations"][SUSPENDED_ANNOTATION]
                .is_null()
        );
        assert_says(
            &refusal(tenant.patch(&job, mark).await)?,
            &["only podgate sets"],
        );
        Ok(())
    })
}

#[test]
fn while_podgate_is_down_a_pause_cannot_pass_for_its_own() -> Result<()> {
    exclusive(Setup::jobs(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let job = t.job(&job("job", 2)).await?;
        t.queued(&job, "ExceedsMaximumQuota").await?;
        t.podgate().leader().await?.terminate().await?;
        t.set_suspend(&job, false).await?;
        assert_says(
            &refusal(t.set_suspend(&job, true).await)?,
            &["would undo this pause"],
        );
        let pause = json!({"metadata": {"annotations": {SUSPENDED_ANNOTATION: null}}, "spec": {"suspend": true}});
        t.patch(&job, pause).await.map(drop)
    })
}

async fn shipped_roles(t: &Test, files: &[&str]) -> Result<()> {
    for file in files {
        for object in documents(&std::fs::read_to_string(
            repository().join("manifests").join(file),
        )?)? {
            t.apply(&object).await?;
        }
    }
    Ok(())
}

#[test]
fn the_shipped_rights_suffice_and_the_policy_holds_podgate_to_suspend() -> Result<()> {
    exclusive(
        Setup::default()
            .flags(&["--frameworks=all"])
            .replicas(0)
            .disposable(),
        async |t| {
            shipped_roles(t, &["chart/shared/roles.yaml", "jobs/roles.yaml"]).await?;
            t.control_plane()
                .restrict_podgate(&["podgate", "podgate-jobs", "podgate-owners"])
                .await?;
            let replica = t.podgate().start().await?;
            scenarios::a_preempted_job_is_suspended_and_comes_back(t).await?;
            // These roles are for Jobs alone, and the other kinds are optional.
            let other_kinds = [
                "kubeflow.org",
                "ray.io",
                "jobset.x-k8s.io",
                "sparkoperator.k8s.io",
            ];
            let lacks_right = |line: &&str| {
                line.contains("is forbidden")
                    && !other_kinds.iter().any(|group| line.contains(group))
            };
            assert_eq!(replica.log().lines().find(lacks_right), None);

            let podgate = t.through(t.control_plane().podgate_client().await?);
            let job = reference("batch/v1", "Job", t.namespace(), "job");
            for patch in [
                json!({"spec": {"parallelism": 9}}),
                json!({"spec": {"ttlSecondsAfterFinished": 1}}),
                json!({"metadata": {"labels": {"a": "b"}}}),
                json!({"metadata": {"annotations": {"a": "b"}}}),
                json!({"metadata": {"finalizers": ["example.com/a"]}}),
            ] {
                assert_says(
                    &refusal(podgate.patch(&job, patch).await)?,
                    &["only spec.suspend"],
                );
            }
            let elsewhere =
                json!({"metadata": {"namespace": t.add_namespace("free", false).await?}});
            let free = t
                .job(&Workload::unqueued("free", 1).owner(elsewhere))
                .await?;
            let refused = refusal(
                podgate
                    .patch(&free, json!({"spec": {"suspend": true}}))
                    .await,
            )?;
            assert_says(&refused, &["only a Job that it has suspended"]);

            three_pods_of(t, &experiment(t, json!({QUEUE_LABEL: "a"})).await?).await?;
            t.running("worker", 3).await?;
            assert_says(
                &event(t, "OwnerNotRead").await?,
                &["podgate.dev/aggregate-to-owners"],
            );
            Ok(())
        },
    )
}

#[test]
fn a_refused_patch_loses_no_quota() -> Result<()> {
    exclusive(Setup::jobs().replicas(0).disposable(), async |t| {
        shipped_roles(t, &["chart/shared/roles.yaml"]).await?;
        t.control_plane().restrict_podgate(&["podgate"]).await?;
        t.podgate().start().await?;
        t.queue(&Queue::new("a", 200).within("LowerPriority"))
            .await?;
        let job = t.job(&job("job", 2)).await?;
        assert_says(
            &event(t, "ReleaseRefused").await?,
            &["could not be resumed", "forbidden"],
        );
        t.pod(&Workload::new("other", "a", 200).finishes_after(1))
            .await?;
        t.reach("other", 1, Stage::Succeeded).await?;

        t.set_suspend(&job, false).await?;
        t.running("job", 2).await?;
        t.pod(&Workload::new("urgent", "a", 200).priority(102))
            .await?;
        t.running("urgent", 1).await?;
        assert_says(&event(t, "SuspensionRefused").await?, &["forbidden"]);
        t.expect_evicted(&["job", "job"])?;
        t.expect_peak(200)
    })
}
