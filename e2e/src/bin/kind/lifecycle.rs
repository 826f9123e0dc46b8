//! podgate's life in a cluster, under the shipped RBAC: install, upgrade, use, remove.

use std::cell::Cell;
use std::time::Duration;

use podgate_e2e::*;

use crate::cluster::{FIRST_IMAGE_TAG, IMAGE_TAG};
use crate::rendering::TEMPLATE;
use crate::shell::Shell;

const KUBECTL: &str = "kubectl --namespace=podgate-system";
const UNINSTALL: &str = "helm uninstall podgate --namespace=podgate-system --wait --timeout=90s";
const FIRST_CHART: &str = "e2e/tests/faults/first-release/podgate-0.1.0.tgz";
const THEIR_CRD: &str = "kubectl get crd clusterqueues.kueue.x-k8s.io --output=json";
const CA_BUNDLE: &str = "kubectl get mutatingwebhookconfiguration podgate --output=jsonpath={.webhooks[0].clientConfig.caBundle}";

pub async fn run(shell: &Shell) -> Result<()> {
    shell.step("Dry runs of both renderings");
    // The namespace enforces the restricted Pod Security level.
    shell.run("kubectl apply --filename=manifests/base/namespace.yaml")?;
    let dry_run = "kubectl apply --dry-run=server --warnings-as-errors";
    shell.run(&format!("{dry_run} --kustomize=manifests/jobs"))?;
    shell.run(&format!("{TEMPLATE} | {dry_run} --filename=-"))?;

    shell.step("Installing the first release's chart");
    shell.run(
        &helm("install", "")
            .replace("manifests/chart", FIRST_CHART)
            .replace(IMAGE_TAG, FIRST_IMAGE_TAG),
    )?;
    reachable(shell).await?;
    let (cluster, bundle) = (
        Cluster::connect(&shell.kubeconfig()).await?,
        shell.run(CA_BUNDLE)?,
    );
    shell.step("Upgrading from it under a stream of new pods");
    let upgrade = helm("upgrade", "--reuse-values");
    scene(&cluster, async |t| {
        replace_under_load(t, shell, &upgrade).await
    })
    .await?;
    shell
        .run("kubectl diff --server-side --force-conflicts --filename=manifests/crds")
        .context("the CRDs were not upgraded")?;
    shell.step("The preemption loop ends");
    scene(&cluster, scenarios::the_preemption_loop_ends).await?;
    shell.step("Freed quota goes to the preemptor");
    scene(&cluster, scenarios::freed_quota_goes_to_the_preemptor).await?;
    shell.step("A rollout keeps its quota");
    scene(&cluster, scenarios::a_rollout_keeps_its_quota).await?;
    has_every_right(shell)?;

    let settings = "--set=frameworks[0]=batch/job --set=fairSharing=true --set=config.resources.excludeResourcePrefixes={x.test/}";
    shell.step("Changing its settings under a stream of new pods");
    let upgrade = helm("upgrade", settings);
    scene(&cluster, async |t| {
        replace_under_load(t, shell, &upgrade).await
    })
    .await?;
    ensure!(shell.run(CA_BUNDLE)? == bundle, "the CA bundle has changed");
    shell.step("A preempted Job is suspended, and comes back");
    scene(
        &cluster,
        scenarios::a_preempted_job_is_suspended_and_comes_back,
    )
    .await?;
    has_every_right(shell)?;

    shell.step("Uninstalling with pods and a Job waiting");
    scene(&cluster, async |t| uninstall(t, shell).await).await?;
    shell.step("Installing beside a CRD of Kueue's, with a certificate of the user's own");
    let theirs = disown_a_crd(shell)?;
    bring_a_certificate(shell).await?;
    ensure!(shell.run(THEIR_CRD)? == theirs, "Kueue's CRD was touched");
    shell.step("Installing the kustomize base, twice");
    apply_the_base_twice(shell).await?;
    shell.step("Everything passed");
    Ok(())
}

pub fn diagnosis(shell: &Shell) -> String {
    let script = format!(
        "kubectl get pods --all-namespaces | head -n 40; {KUBECTL} get events | tail -n 20; {}",
        logs(40)
    );
    (shell.run(&script)).unwrap_or_else(|error| error.to_string())
}

fn helm(verb: &str, flags: &str) -> String {
    format!(
        "helm {verb} podgate manifests/chart --namespace=podgate-system --wait --timeout=3m \
         --set=image.tag={IMAGE_TAG} {flags}"
    )
}

fn logs(lines: i32) -> String {
    format!("{KUBECTL} logs --selector=app.kubernetes.io/name=podgate --prefix --tail={lines}")
}

async fn scene(cluster: &Cluster, play: impl AsyncFnOnce(&Scene) -> Result<()>) -> Result<()> {
    let scene = Scene::open(cluster).await?;
    if let Err(error) = play(&scene).await {
        eprintln!("{}", scene.timeline().join("\n"));
        return Err(error);
    }
    scene.close().await
}

/// The Service's rules are written a moment after its pods are ready.
async fn reachable(shell: &Shell) -> Result<()> {
    let mut lease = reference(
        "coordination.k8s.io/v1",
        "Lease",
        PODGATE_NAMESPACE,
        "probe",
    );
    lease["metadata"]["labels"] = json!({"podgate.dev/probe": "true"});
    let probe = format!("kubectl create --dry-run=server --output=json --filename=- <<<'{lease}'");
    eventually("the API server calls the webhook", async || {
        let answer = shell.json(&probe)?;
        ensure!(
            answer["metadata"]["annotations"]["podgate.dev/probe"] == "service",
            "{answer}"
        );
        Ok(())
    })
    .await
}

fn has_every_right(shell: &Shell) -> Result<()> {
    let logs = shell.run(&logs(-1))?;
    let refused = logs.lines().find(|line| line.contains("is forbidden"));
    ensure!(
        refused.is_none(),
        "the shipped RBAC lacks a right: {refused:?}"
    );
    Ok(())
}

/// Creates pods until `script` has replaced every replica. None may fail, and all get released.
async fn replace_under_load(t: &Scene, shell: &Shell, script: &str) -> Result<()> {
    t.queue(&Queue::new("a", 100_000)).await?;
    // No scheduler has this name, which spares the node the containers.
    let unplaced = json!({
        "metadata": {"name": null, "generateName": "stream-"},
        "spec": {"schedulerName": "absent"},
    });
    let mut pod = t.manifest("Pod", &Workload::new("stream", "a", 1)).await?;
    merge(&mut pod, unplaced);

    let old = shell.run(&format!("{KUBECTL} get pods --output=name"))?;
    let old = old.replace('\n', " ");
    let replaced = Cell::new(false);
    let replace = async {
        let script = format!(
            "{script}
             {KUBECTL} rollout status deployment/podgate --timeout=3m
             {KUBECTL} wait --for=delete --timeout=1m {old}"
        );
        shell.run_beside(&script).await.map(|_| replaced.set(true))
    };
    let stream = async {
        let (mut created, mut pace) = (0, tokio::time::interval(Duration::from_millis(50)));
        while !replaced.get() {
            pace.tick().await;
            t.create(&pod).await?;
            created += 1;
        }
        Ok(created)
    };
    let ((), created) = tokio::try_join!(replace, stream)?;
    t.reach("stream", created, Stage::Released).await?;
    let gated = t.pods().firsts(|pod| pod.stage == Stage::Gated).len();
    ensure!(
        gated == created,
        "only {gated} of {created} pods were gated"
    );
    shell.step(&format!("All {created} were created, gated and released"));
    Ok(())
}

async fn uninstall(t: &Scene, shell: &Shell) -> Result<()> {
    let queue = t.queue(&Queue::new("a", 50)).await?;
    t.deployment(&Workload::new("web", "a", 50).replicas(3))
        .await?;
    t.waiting("web", 2, "InsufficientQuota").await?;
    let gated = t.pods().at("web", Stage::Gated)[0].reference();
    let ungate = json!({"spec": {"schedulingGates": null}});
    let refused = refusal(t.through(t.tenant().await?).patch(&gated, ungate).await)?;
    ensure!(refused.contains(GATE), "{refused}");

    let job = t.job(&Workload::new("job", "a", 50)).await?;
    t.queued(&job, "InsufficientQuota").await?;

    shell.run(UNINSTALL)?;
    t.running("web", 3).await?;
    t.running("job", 1).await?;
    t.get(&queue).await.context("the queue must stay")?;
    t.pod(&Workload::new("later", "a", 50)).await?;
    t.running("later", 1).await?;
    let kinds = "all,secrets,roles,clusterroles,clusterrolebindings,priorityclasses,\
                 mutatingwebhookconfigurations,validatingadmissionpolicies";
    eventually("nothing is left", async || {
        let names = shell.run(&format!("{KUBECTL} get {kinds} --output=name"))?;
        let left = names.lines().find(|name| name.contains("/podgate"));
        ensure!(left.is_none(), "{left:?} is");
        Ok(())
    })
    .await
}

/// Makes one CRD look like Kueue's, and returns it. podgate's own must be installed anew.
fn disown_a_crd(shell: &Shell) -> Result<String> {
    let patch = json!([
        {"op": "add", "path": "/metadata/labels/app.kubernetes.io~1name", "value": "kueue"},
        {"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/description", "value": "theirs"},
    ]);
    shell.run(&format!(
        "kubectl patch crd clusterqueues.kueue.x-k8s.io --field-manager=kueue --type=json --patch='{patch}'
         kubectl delete crd preemptions.podgate.dev queueusages.podgate.dev >&2"
    ))?;
    shell.run(THEIR_CRD)
}

async fn bring_a_certificate(shell: &Shell) -> Result<()> {
    let pair = rcgen::generate_simple_self_signed(["podgate.podgate-system.svc".to_owned()])?;
    std::fs::write(shell.scratch.join("tls.crt"), pair.cert.pem())?;
    std::fs::write(
        shell.scratch.join("tls.key"),
        pair.signing_key.serialize_pem(),
    )?;
    shell.run(&format!(
        r#"{KUBECTL} create secret tls own --cert="$SCRATCH/tls.crt" --key="$SCRATCH/tls.key""#
    ))?;
    let values = r#"--set=tls.secretName=own --set-file=tls.caBundle="$SCRATCH/tls.crt""#;
    shell.run(&helm("install", values))?;
    reachable(shell).await?;
    has_every_right(shell)?;
    shell.run(UNINSTALL).map(drop)
}

/// What a GitOps tool does. The second round must find nothing to change.
async fn apply_the_base_twice(shell: &Shell) -> Result<()> {
    let rendered = format!(
        "kubectl kustomize manifests/base | sed 's|localhost/podgate:.*|localhost/podgate:{IMAGE_TAG}|'"
    );
    let apply = format!("{rendered} | kubectl apply --filename=-");
    shell.run(&format!(
        "{apply}; {KUBECTL} rollout status deployment/podgate --timeout=3m"
    ))?;
    reachable(shell).await?;
    let bundle = shell.run(CA_BUNDLE)?;
    shell.run(&format!("{rendered} | kubectl diff --filename=-; {apply}"))?;
    ensure!(
        shell.run(CA_BUNDLE)? == bundle,
        "applying again changed the CA bundle"
    );
    Ok(())
}
