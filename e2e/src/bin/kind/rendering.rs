//! Checks of the manifests that need no cluster.

use std::collections::BTreeMap;

use podgate_e2e::{Result, Value, ensure};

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
