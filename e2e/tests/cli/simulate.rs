use std::collections::BTreeMap;

use podgate_e2e::examples::{ALL, Example};
use podgate_e2e::{
    Context, Queue, Result, Stage, Test, Value, Workload, documents, json, run, shared, shared_with,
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
