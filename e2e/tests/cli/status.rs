use podgate_e2e::scenarios::reclaim_one_replica;
use podgate_e2e::{
    Context, Queue, Result, Setup, Value, Workload, assert_says, command, ensure, eventually, json,
    run, shared, shared_with,
};

#[test]
fn the_tree_shows_loans_and_waiting_pods() -> Result<()> {
    shared(async |t| {
        reclaim_one_replica(t).await?;
        let words = format!("status -n {} -o json", t.namespace());
        let status: Value = serde_json::from_str(&run(t, &words).await?.success()?)?;
        let rows = status["tree"]
            .as_array()
            .context("no tree")?
            .iter()
            .map(|node| {
                let cpu = &node["resources"][0];
                json!([
                    node["name"],
                    node["depth"],
                    node["waiting"],
                    cpu["used"],
                    cpu["borrowed"],
                    cpu["lent"]
                ])
            });
        let expected = json!([
            [t.name("org"), 0, 1, "300m", "0", "0"],
            [t.name("borrower"), 1, 1, "200m", "100m", "0"],
            [t.name("lender"), 1, 0, "100m", "0", "100m"],
        ]);
        assert_eq!(Value::from_iter(rows), expected);
        assert_eq!(status["apiVersion"], "cli.podgate.dev/v1");
        assert_eq!(status["fairSharing"], false);
        Ok(())
    })
}

#[test]
fn watching_shows_a_claim_while_it_is_under_way() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100).within("LowerPriority"))
            .await?;
        t.pod(&Workload::new("slow", "a", 100).stops_after(600))
            .await?;
        t.running("slow", 1).await?;
        let plane = t.control_plane();
        let mut watch = command(
            plane.kubeconfig(),
            &format!("status -w -n {}", t.namespace()),
        )?;
        let watch = plane
            .sandbox()
            .spawn(&t.name("watch"), watch.as_std_mut())?;
        let shows = async |words: &str| {
            eventually(words, async || {
                ensure!(watch.log().contains(words), "{}", watch.log());
                Ok(())
            })
            .await
        };
        shows("QUEUE").await?;
        t.pod(&Workload::new("urgent", "a", 100).priority(102))
            .await?;
        shows("Claims under way").await?;
        assert_says(&watch.log(), &["/urgent", "/slow"]);
        t.let_stop("slow").await
    })
}

#[test]
fn fair_sharing_is_learnt_from_the_cluster() -> Result<()> {
    shared_with(Setup::fair_sharing(), async |t| {
        t.queue(&Queue::new("a", 100).cohort("org")).await?;
        assert_says(
            &run(t, "status -o yaml").await?.success()?,
            &["fairSharing: true"],
        );
        Ok(())
    })
}
