//! Checks of the manifests that need no cluster.

use std::collections::BTreeMap;

use podgate_e2e::{Context, Result, Value, ensure, json};

use crate::shell::Shell;

pub const TEMPLATE: &str = "helm template podgate manifests/chart --namespace=podgate-system";

pub fn check(shell: &Shell) -> Result<()> {
    shell.require(&["helm", "kubectl"])?;
    shell.step("Linting the chart, and comparing it with the kustomize base");
    shell.run("helm lint --strict manifests/chart")?;
    ensure!(
        shell.run(TEMPLATE)? == shell.run(TEMPLATE)?,
        "two renderings differ"
    );
    let stale = r#"manifests/generate.sh "$SCRATCH/plain" && cd "$SCRATCH/plain"
        for file in */*; do diff "$file" "$OLDPWD/manifests/$file"; done"#;
    shell.run(stale).context("run manifests/generate.sh")?;
    // Flux drops them when it reads a chart from Git.
    ensure!(
        shell.run("find manifests/chart -type l")?.is_empty(),
        "the chart has a symbolic link"
    );
    suits_other_platforms(shell)?;
    compare(shell, "manifests/base", "")?;
    compare(shell, "manifests/jobs", "--set=frameworks[0]=batch/job")?;
    compare(shell, "certs", "--values=certs/values.yaml")?;

    let metadata = shell.json("cargo metadata --no-deps --format-version=1")?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let chart = shell.objects("cat manifests/chart/Chart.yaml")?.remove(0);
    ensure!(
        packages.any(|p| p["name"] == "podgate" && p["version"] == chart["appVersion"]),
        "the chart's appVersion is not the crate's version"
    );
    Ok(())
}

fn suits_other_platforms(shell: &Shell) -> Result<()> {
    let flags =
        "--include-crds --set=monitoring.enabled=true --set=monitoring.labels.release=stack";
    let objects = shell.objects(&format!("{TEMPLATE} {flags}"))?;
    let find = |kind: &str| {
        objects
            .iter()
            .find(|object| object["kind"] == kind)
            .unwrap_or(&Value::Null)
    };
    ensure!(
        find("CustomResourceDefinition").is_null(),
        "Helm 4 would apply CRDs over Kueue's"
    );
    ensure!(
        !json!(objects).to_string().contains("runAsUser"),
        "OpenShift assigns the user"
    );
    let annotations = &find("MutatingWebhookConfiguration")["metadata"]["annotations"];
    ensure!(
        annotations["admissions.enforcer/disabled"] == "true",
        "AKS would edit the webhooks"
    );
    for mut plain in shell.objects("kubectl kustomize manifests/monitoring")? {
        plain["metadata"]["labels"]["release"] = json!("stack");
        ensure!(
            objects.contains(&plain),
            "the chart lacks the labelled {}",
            plain["kind"]
        );
    }
    Ok(())
}

fn compare(shell: &Shell, folder: &str, values: &str) -> Result<()> {
    let chart = by_name(shell.objects(&format!("{TEMPLATE} --no-hooks {values}"))?);
    let base = by_name(shell.objects(&format!("kubectl kustomize {folder}"))?);
    for name in chart.keys().chain(base.keys()) {
        let [left, right] = [&chart, &base].map(|side| side.get(name).unwrap_or(&Value::Null));
        ensure!(
            left == right,
            "{name} differs.\nThe chart: {left}\n{folder}: {right}"
        );
    }
    Ok(())
}

/// Leaves out what users of the chart create themselves.
fn by_name(objects: Vec<Value>) -> BTreeMap<String, Value> {
    (objects.into_iter())
        .filter(|o| o["kind"] != "Namespace" && o["apiVersion"] != "cert-manager.io/v1")
        .map(|o| (format!("{} {}", o["kind"], o["metadata"]["name"]), o))
        .collect()
}
