use std::collections::BTreeMap;

use podgate_e2e::examples::{self, ALL, Example};
use podgate_e2e::{
    Context, Queue, Result, Stage, Test, Value, Workload, documents, json, podgate_binary, run,
    shared, shared_with,
};

async fn simulate(t: &Test, words: &str) -> Result<Value> {
    let output = run(t, &format!("simulate -o json {words}")).await?;
    Ok(serde_json::from_str(&output.success()?)?)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn events<'a>(outcome: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    let events = items(&outcome["steps"]).flat_map(|step| items(&step["events"]));
    events.filter(move |event| event["event"] == kind)
}

/// Compares, for each app, how many pods run, wait and were evicted, and why they wait.
async fn both_end_alike(t: &Test, example: &Example) -> Result<()> {
    let mut apps = BTreeMap::new();
    let mut words = example.flags.join(" ");
    for path in example.paths() {
        words += &format!(" {}", path.display());
        for object in documents(&std::fs::read_to_string(path)?)? {
            let pod = object["spec"].get("template").unwrap_or(&object);
            if let Some(app) = pod["metadata"]["labels"]["app"].as_str() {
                apps.insert(object["metadata"]["name"].to_string(), app.to_owned());
            }
        }
    }
    let outcome = simulate(t, &words).await?;
    example.play(t).await?;
    for app in apps.values() {
        let is_app = |name: &Value| apps.get(&name.to_string()) == Some(app);
        let endings = || items(&outcome["workloads"]).filter(|w| is_app(&w["workload"]["name"]));
        let sum = |field| endings().filter_map(|w| w[field].as_u64()).sum::<u64>() as usize;
        let evicted = events(&outcome, "Evicted").filter(|event| is_app(&event["workload"]));
        let real = t.pods();
        if let Some(ending) = endings().find(|ending| ending["suspended"] == true) {
            let (job, reason) = (
                &ending["workload"],
                ending["reason"].as_str().context("it has a reason")?,
            );
            let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"namespace": job["namespace"], "name": job["name"]}});
            t.queued(&job, reason).await?;
            assert_eq!((sum("released"), real.count(app, Stage::Running)), (0, 0));
            continue;
        }
        assert_eq!(
            (sum("released"), sum("waiting"), evicted.count()),
            (
                real.count(app, Stage::Running),
                real.count(app, Stage::Gated),
                real.of(app).evictions().len()
            ),
            "{app} in {}: running, waiting and evicted, simulated against real",
            example.name
        );
        if let Some(reason) = endings().find_map(|w| w["reason"].as_str()) {
            t.waiting(app, sum("waiting"), reason).await?;
        }
    }
    Ok(())
}

#[test]
fn every_example_ends_as_on_a_real_control_plane() -> Result<()> {
    std::thread::scope(|scope| {
        let play = |example: Example| {
            scope.spawn(move || {
                shared_with(example.setup(), async |t| both_end_alike(t, &example).await)
            })
        };
        let mut plays = ALL.map(play).into_iter();
        plays.try_for_each(|play| play.join().ok().context("an example differs")?)
    })
}

#[test]
fn a_prediction_from_the_cluster_changes_nothing_and_comes_true() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 300).within("LowerPriority"))
            .await?;
        let kept = Workload::new("kept", "a", 100).priority(80);
        t.deployment(&kept).await?;
        t.deployment(&Workload::new("low", "a", 100).replicas(2))
            .await?;
        t.running("kept", 1).await?;
        t.running("low", 2).await?;
        let urgent = t
            .manifest(
                "Deployment",
                &Workload::new("urgent", "a", 100).priority(102),
            )
            .await?;
        let text = format!("{}\n{urgent}", t.manifest("Deployment", &kept).await?);
        let file = t
            .control_plane()
            .sandbox()
            .write(&t.name("change.json"), text)?;

        let outcome = simulate(t, &format!("--from-cluster {}", file.display())).await?;
        let ours = |kind| {
            let ours = events(&outcome, kind).filter(|event| event["namespace"] == t.namespace());
            Value::from_iter(ours.map(|event| event["workload"].clone()))
        };
        assert_eq!(ours("Evicted"), json!(["low"]));
        assert_eq!(ours("Released"), json!(["urgent"]));
        assert_eq!(
            ours("Created"),
            json!(["urgent", "low"]),
            "an unchanged file rolls nothing out"
        );
        assert_eq!(t.settle().await?.all().count(), 3);

        t.apply(&urgent).await?;
        t.running("urgent", 1).await?;
        t.expect_evicted(&["low"])
    })
}

/// The first block of YAML in a guide that has this text.
fn example_in(guide: &str, text: &str) -> Result<String> {
    let guide =
        std::fs::read_to_string(podgate_e2e::repository().join("docs/workloads").join(guide))?;
    let mut blocks = guide
        .split("```")
        .filter_map(|block| block.strip_prefix("yaml"));
    Ok(blocks
        .find(|block| block.contains(text))
        .context("it has none")?
        .into())
}

#[test]
fn the_guides_jobs_and_their_described_kind_are_sized_from_files() -> Result<()> {
    shared(async |t| {
        let pod = json!({"template": {"spec": {"containers": [{"resources": {"requests": {"cpu": 1}}}]}}});
        let own = json!({
            "apiVersion": "example.com/v1", "kind": "Simulation",
            "metadata": {"name": "own", "labels": {podgate_e2e::QUEUE_LABEL: "research"}},
            "spec": {"coordinator": pod, "pools": [{"name": "a", "size": 3, "template": pod["template"]}], "report": pod},
        });
        let write =
            |name: &str, text: String| t.control_plane().sandbox().write(&t.name(name), text);
        let config = write("config.yaml", example_in("training.md", "kinds:")?)?;
        for (job, quota, released, waiting) in [
            (example_in("training.md", "PyTorchJob")?, 4, 4, 0),
            (example_in("training.md", "PyTorchJob")?, 3, 0, 4),
            (example_in("ray-and-spark.md", "RayCluster")?, 4, 4, 1),
            (own.to_string(), 5, 5, 0),
            (own.to_string(), 4, 0, 4),
        ] {
            let names = ["cpu", "nvidia.com/gpu"];
            let resources = names.map(|name| json!({"name": name, "nominalQuota": quota}));
            let groups = json!([{"coveredResources": names, "flavors": [{"name": "research", "resources": resources}]}]);
            let queues = [
                ("ResourceFlavor", json!({})),
                (
                    "ClusterQueue",
                    json!({"namespaceSelector": {}, "resourceGroups": groups}),
                ),
                ("LocalQueue", json!({"clusterQueue": "research"})),
            ];
            let queues = queues.map(|(kind, spec)| {
                json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": "research"}, "spec": spec}).to_string()
            });
            let file = write(
                "job.yaml",
                format!("{}\n---\n{job}", queues.join("\n---\n")),
            )?;
            let words = format!(
                "--frameworks=all --config {} {}",
                config.display(),
                file.display()
            );
            let ending = simulate(t, &words).await?["workloads"][0].take();
            assert_eq!(
                (&ending["released"], &ending["waiting"]),
                (&json!(released), &json!(waiting)),
                "{ending}"
            );
            let report = run(t, &format!("check {words}")).await?.stdout;
            assert_eq!(report.contains("NeverFits"), released == 0, "{report}");
        }
        Ok(())
    })
}

#[tokio::test]
async fn the_examples_of_the_guides_end_as_they_say() -> Result<()> {
    for (file, expected) in [("training.yaml", (4, 4)), ("ray.yaml", (4, 1))] {
        let path = examples::folder().join("../docs/workloads").join(file);
        let mut command = tokio::process::Command::new(podgate_binary()?);
        command
            .args(["simulate", "--frameworks=all", "-ojson"])
            .arg(path);
        let outcome: Value = serde_json::from_slice(&command.output().await?.stdout)?;
        let sum = |field| {
            items(&outcome["workloads"])
                .filter_map(|own| own[field].as_u64())
                .sum::<u64>()
        };
        assert_eq!((sum("released"), sum("waiting")), expected, "{file}");
    }
    Ok(())
}
