//! Scenarios that hold on any cluster where podgate runs, with real or simulated kubelets.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::examples::PREEMPTION_LOOP;
use crate::{Queue, Scene, Stage, Workload};

/// Plays `examples/preemption-loop`: two evictions, then quiet.
pub async fn the_preemption_loop_ends(t: &Scene) -> Result<()> {
    PREEMPTION_LOOP.play(t).await.map(drop)
}

/// The quick victims' successors may not take what is freed while a slow victim still stops.
pub async fn freed_quota_goes_to_the_preemptor(t: &Scene) -> Result<()> {
    preempt_slow_and_quick_victims(t).await?;
    only_the_preemptor_runs(t).await
}

/// The first half of [`freed_quota_goes_to_the_preemptor`], up to the preemptor's creation.
pub async fn preempt_slow_and_quick_victims(t: &Scene) -> Result<()> {
    t.cohort(&Queue::empty("root").version("v1alpha1")).await?;
    t.cohort(
        &Queue::new("guaranteed", 300)
            .cohort("root")
            .version("v1alpha1"),
    )
    .await?;
    let borrower = |name, cohort| Queue::new(name, 0).cohort(cohort).version("v1beta1");
    t.queue(
        &borrower("g", "guaranteed")
            .reclaim("LowerPriority")
            .borrow(100),
    )
    .await?;
    t.queue(&borrower("a", "root")).await?;
    t.queue(&borrower("b", "root")).await?;

    t.deployment(&Workload::new("slow", "a", 100).stops_after(10))
        .await?;
    t.deployment(&Workload::new("quick", "b", 50).replicas(4))
        .await?;
    t.running("slow", 1).await?;
    t.running("quick", 4).await?;
    t.deployment(&Workload::new("urgent", "g", 300).priority(102))
        .await
        .map(drop)
}

/// The second half of [`freed_quota_goes_to_the_preemptor`].
pub async fn only_the_preemptor_runs(t: &Scene) -> Result<()> {
    t.running("urgent", 1).await?;
    t.waiting("quick", 4, "InsufficientQuota").await?;
    t.waiting("slow", 1, "InsufficientQuota").await?;
    let releases = t.settle().await?.releases().len();
    ensure!(
        releases == 6,
        "{releases} releases: a victim's successor got in"
    );
    t.expect_evicted(&["slow", "quick", "quick", "quick", "quick"])?;
    t.expect_peak(300)
}

/// In a full queue, each old replica's quota passes to its successor, past older waiting pods.
pub async fn a_rollout_keeps_its_quota(t: &Scene) -> Result<()> {
    t.queue(&Queue::new("a", 300)).await?;
    let strategy = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
    let web = Workload::new("web", "a", 100).replicas(3);
    let web = t
        .deployment(&web.owner(json!({"spec": {"strategy": strategy}})))
        .await?;
    t.running("web", 3).await?;
    t.deployment(&Workload::new("rival", "a", 100).replicas(3))
        .await?;
    t.waiting("rival", 3, "InsufficientQuota").await?;

    t.change_image(&web).await?;
    t.rolled_out("web", 3).await?;
    ensure!(t.pods().count("rival", Stage::Gated) == 3, "a rival got in");
    t.expect_evicted(&[])?;
    t.expect_peak(300)
}

/// `borrower` runs 300m against its 100m, until `urgent` takes 100m back for `lender`.
pub async fn reclaim_one_replica(t: &Scene) -> Result<()> {
    t.queue(&Queue::new("lender", 200).cohort("org").reclaim("Any"))
        .await?;
    t.queue(&Queue::new("borrower", 100).cohort("org")).await?;
    t.deployment(&Workload::new("web", "borrower", 100).replicas(3))
        .await?;
    t.running("web", 3).await?;
    t.pod(&Workload::new("urgent", "lender", 100)).await?;
    t.running("urgent", 1).await?;
    t.waiting("web", 1, "InsufficientQuota").await.map(drop)
}

/// A policy denies all evictions in the namespace, so `urgent` waits behind `holder`.
pub async fn an_urgent_pod_whose_victim_cannot_be_evicted(t: &Scene) -> Result<()> {
    let (version, name) = ("admissionregistration.k8s.io/v1", t.name("no-evictions"));
    let mut policy = crate::reference(version, "ValidatingAdmissionPolicy", "", &name);
    policy["spec"] = json!({
        "matchConstraints": {
            "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": t.namespace()}},
        },
        "validations": [{"expression": "false", "message": "nobody leaves"}],
    });
    let mut binding = crate::reference(version, "ValidatingAdmissionPolicyBinding", "", &name);
    binding["spec"] = json!({"policyName": name, "validationActions": ["Deny"]});
    t.apply(&policy).await?;
    t.apply(&binding).await?;
    t.queue(&Queue::new("a", 100).within("LowerPriority"))
        .await?;
    t.pod(&Workload::new("holder", "a", 100)).await?;
    t.running("holder", 1).await?;
    let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(t.client(), t.namespace());
    let rehearsal = json!({
        "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "holder"}, "deleteOptions": {"dryRun": ["All"]},
    });
    crate::eventually("the policy is in force", async || {
        let tried = pods
            .create_subresource::<_, crate::Value>(
                "eviction",
                "holder",
                &Default::default(),
                &rehearsal,
            )
            .await;
        crate::refusal(tried)
    })
    .await?;
    t.pod(&Workload::new("urgent", "a", 100).priority(102))
        .await?;
    t.waiting("urgent", 1, "BlockedByBudget").await.map(drop)
}

/// An urgent pod stops a Job that can bear no failure, and the Job comes back whole afterwards.
pub async fn a_preempted_job_is_suspended_and_comes_back(t: &Scene) -> Result<()> {
    t.queue(&Queue::new("a", 200).within("LowerPriority"))
        .await?;
    let fragile = json!({"spec": {"backoffLimit": 0, "suspend": true}});
    let job = t
        .job(&Workload::new("job", "a", 100).replicas(2).owner(fragile))
        .await?;
    t.running("job", 2).await?;
    let urgent = t
        .pod(&Workload::new("urgent", "a", 100).priority(102))
        .await?;
    t.running("urgent", 1).await?;
    t.queued(&job, "InsufficientQuota").await?;
    t.gone("job").await?;

    t.delete(&urgent).await?;
    t.running("job", 2).await?;
    let status = t.get(&job).await?["status"].take();
    ensure!(
        status["failed"].is_null(),
        "the Job has spent a retry: {status}"
    );
    t.expect_evicted(&[])?;
    t.expect_peak(200)
}
