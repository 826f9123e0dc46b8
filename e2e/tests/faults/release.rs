//! `podgate release`

use std::process::Stdio;

use podgate_e2e::{
    Queue, Result, Setup, Stage, Workload, assert_says, command, ensure, exclusive, json, run,
    shared,
};

#[test]
fn a_pod_a_namespace_or_everything_is_released_with_podgate_dead() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        t.queue(&Queue::new("a", 0)).await?;
        t.pod(&Workload::new("one", "a", 100)).await?;
        t.deployment(&Workload::new("web", "a", 100).replicas(3))
            .await?;
        let gates = json!({"schedulingGates": [{"name": "example.com/approval"}]});
        let held = t.pod(&Workload::new("held", "a", 100).spec(gates)).await?;
        let mut far = t.manifest("Pod", &Workload::new("far", "a", 100)).await?;
        far["metadata"]["namespace"] = json!(t.add_namespace("far", true).await?);
        t.create(&far).await?;
        t.reach("web", 3, Stage::Gated).await?;
        t.settle().await?;
        t.podgate().leader().await?.kill();
        let namespace = t.namespace();

        let plan = run(t, &format!("release --all -n {namespace} --dry-run")).await?;
        assert_eq!(plan.success()?.matches("(dry run)").count(), 5);

        let nameless = run(t, &format!("release -n {namespace} pod/")).await?;
        assert_says(&nameless.failure()?, &["name is empty"]);

        let one = run(t, &format!("-n {namespace} release missing pod/one")).await?;
        assert_eq!(one.stdout, format!("pod {namespace}/one released\n"));
        assert_says(&one.failure()?, &["/missing: not found"]);
        assert_eq!(t.running("one", 1).await?[0].waiting(), None);
        assert_eq!(t.pods().count("web", Stage::Gated), 3);

        let all = run(t, &format!("release --all -n {namespace}")).await?;
        assert_says(
            &all.success()?,
            &["/held released, but still behind example"],
        );
        t.running("web", 3).await?;
        let gates = &t.get(&held).await?["spec"]["schedulingGates"];
        assert_eq!(*gates, json!([{"name": "example.com/approval"}]));
        assert_eq!(t.pods().count("far", Stage::Gated), 1);

        // Nobody reads the output, and the work is done all the same.
        let (reader, writer) = std::io::pipe()?;
        drop(reader);
        let mut everything = command(t.control_plane().kubeconfig(), "release --all -A")?;
        ensure!(
            everything
                .stdout(Stdio::from(writer))
                .status()
                .await?
                .success()
        );
        t.running("far", 1).await?;
        assert_eq!(
            run(t, "release --all -A").await?.success()?,
            "no pod is gated\n"
        );
        Ok(())
    })
}

#[test]
fn a_pod_released_by_hand_is_charged() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.pod(&Workload::new("large", "a", 200)).await?;
        run(t, &format!("release large -n {}", t.namespace()))
            .await?
            .success()?;
        t.running("large", 1).await?;
        t.reports_usage("a", "200m").await?;
        t.pod(&Workload::new("next", "a", 100)).await?;
        t.waiting("next", 1, "InsufficientQuota").await.map(drop)
    })
}
