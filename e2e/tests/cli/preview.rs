//! What an edit or a deletion would do to the pods that run.

use podgate_e2e::{Queue, Result, Test, Value, Workload, assert_says, json, run, shared};

/// Both commands must warn alike. Each finding is its code, its object's name and its message.
async fn preview(t: &Test, words: &str) -> Result<String> {
    let mut answers = Vec::new();
    for command in ["check", "simulate"] {
        let words = format!(
            "{command} --from-cluster -o json -n {} {words}",
            t.namespace()
        );
        let output = run(t, &words).await?;
        let answer: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
        let findings = answer["findings"].as_array().into_iter().flatten();
        let is_about_pods = |one: &&Value| {
            ["Overdrawn", "ChargedElsewhere", "ReplicasAtRisk"]
                .iter()
                .any(|code| one["code"] == *code)
        };
        let is_ours = |one: &&Value| one["object"].to_string().contains(t.namespace());
        let line = |one: &Value| {
            format!(
                "{} {} {}",
                one["code"], one["object"]["name"], one["message"]
            )
            .replace('"', "")
        };
        let mut lines = Vec::from_iter(findings.filter(is_about_pods).filter(is_ours).map(line));
        lines.sort();
        answers.push(lines.join("\n").replace(&t.name(""), ""));
    }
    assert_eq!(answers[0], answers[1]);
    Ok(answers.remove(0))
}

#[test]
fn check_and_simulate_say_whom_an_edit_would_harm() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 200).cohort("all")).await?;
        let b = t.queue(&Queue::new("b", 300).cohort("all")).await?;
        t.deployment(&Workload::new("within", "a", 100).replicas(2))
            .await?;
        t.deployment(&Workload::new("over", "b", 100).replicas(3))
            .await?;
        t.running("within", 2).await?;
        t.running("over", 3).await?;
        let other = t.flavor("other", json!({})).await?;
        let edited = |pointer: &str, value: Value| {
            let mut queue = b.clone();
            *queue.pointer_mut(pointer).expect("the field is set") = value;
            let file = t
                .control_plane()
                .sandbox()
                .write(&t.name("edit.json"), queue.to_string());
            file.map(|file| file.display().to_string())
        };
        let (flavor, quota) = (
            "/spec/resourceGroups/0/flavors/0/name",
            "/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota",
        );

        assert_eq!(preview(t, &edited(quota, json!("400m"))?).await?, "");
        let cut = preview(t, &edited(quota, json!("100m"))?).await?;
        assert_says(
            &cut,
            &[
                "Overdrawn all",
                "falls on ClusterQueue b",
                "ReplicasAtRisk over",
            ],
        );
        assert!(!cut.contains("within"), "{cut}");
        let renamed = preview(t, &edited(flavor, other["metadata"]["name"].clone())?).await?;
        assert_says(
            &renamed,
            &["ChargedElsewhere over", "stays in flavor default"],
        );
        let moved = preview(t, &edited("/spec/cohortName", json!(t.name("new")))?).await?;
        assert_says(&moved, &["ChargedElsewhere over", "out of Cohort all"]);

        let deleted = preview(t, &format!("--delete clusterqueue/{}", t.name("b"))).await?;
        assert_says(
            &deleted,
            &[
                "Overdrawn all",
                "deleted ClusterQueue b",
                "ReplicasAtRisk over",
            ],
        );
        assert_says(
            &preview(t, "--delete localqueue/a").await?,
            &["ReplicasAtRisk within", "LocalQueue a does not exist"],
        );
        for (target, error) in [
            ("cohort/none", "there is no Cohort none"),
            ("pod/x", "KIND is one of"),
        ] {
            assert_says(
                &run(t, &format!("check --from-cluster --delete {target}"))
                    .await?
                    .failure()?,
                &[error],
            );
        }
        t.expect_evicted(&[])
    })
}
