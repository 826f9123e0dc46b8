//! The API server refuses a bad queue and names the field.

use podgate_e2e::*;

/// An object of `kind` from YAML, in which `CPU(…)` stands for a group with those quota fields.
fn object(t: &Test, version: &str, kind: &str, spec: &str) -> Result<Value> {
    let spec = spec
        .replace(
            "CPU(",
            "{coveredResources: [cpu], flavors: [{name: f, resources: [{name: cpu, ",
        )
        .replace(')', "}]}]}");
    let version = format!("kueue.x-k8s.io/{version}");
    let mut object = reference(&version, kind, t.namespace(), &t.name("q"));
    object["spec"] = documents(&format!("{{{spec}}}"))?.remove(0);
    Ok(object)
}

/// Each line holds a kind, a spec, and the field that its refusal must name.
const REFUSED: &str = "\
ClusterQueue | cohort: a, cohortName: b | spec.cohort:
ClusterQueue | cohortName: Not_A_Name | spec.cohortName:
ClusterQueue | queueingStrategy: LIFO | spec.queueingStrategy:
ClusterQueue | resourceGroups: [CPU(nominalQuota: -1)] | resources[0].nominalQuota:
ClusterQueue | resourceGroups: [CPU(nominalQuota: 0.5)] | resources[0].nominalQuota:
ClusterQueue | resourceGroups: [CPU(nominalQuota: '1e999999999')] | resources[0].nominalQuota:
ClusterQueue | resourceGroups: [CPU(nominalQuota: 1, borrowingLimit: 1)] | borrowingLimit needs a cohort
ClusterQueue | cohort: c, resourceGroups: [CPU(nominalQuota: 1, lendingLimit: 1001m)] | resources[0].lendingLimit:
ClusterQueue | cohort: c, resourceGroups: [CPU(nominalQuota: 1500m, lendingLimit: 2)] | resources[0].lendingLimit:
ClusterQueue | resourceGroups: [CPU(nominalQuota: 1), CPU(nominalQuota: 1)] | a resource is in the coveredResources of two
ClusterQueue | resourceGroups: [CPU(nominalQuota: 1), CPU(nominalQuota: 1)] | a flavor is in two groups
ClusterQueue | resourceGroups: [{coveredResources: [cpu], flavors: [{name: f, resources: [{name: pods, nominalQuota: 1}]}]}] | resourceGroups[0].flavors:
ClusterQueue | flavorFungibility: {preference: PreemptionOverBorrowing} | spec.flavorFungibility.preference:
ClusterQueue | preemption: {borrowWithinCohort: {policy: LowerPriority}} | spec.preemption.borrowWithinCohort:
ClusterQueue | fairSharing: {weight: 1n} | spec.fairSharing.weight:
ClusterQueue | namespaceSelector: {matchExpressions: [{key: a, operator: In}]} | matchExpressions[0].values:
Cohort | parent: a, parentName: b | spec.parent:
Cohort | resourceGroups: [CPU(nominalQuota: 1, lendingLimit: 1)] | set parentName
LocalQueue | stopPolicy: Hold | spec.clusterQueue:
ResourceFlavor | nodeLabels: {a b: c} | spec.nodeLabels:
ResourceFlavor | nodeTaints: [{key: a, effect: NoSchedule}, {key: a, effect: NoSchedule}] | spec.nodeTaints[1]:
ResourceFlavor | tolerations: [{value: a}] | spec.tolerations[0].key:
ResourceFlavor | tolerations: [{key: a, operator: Exists, value: b}] | spec.tolerations[0].value:
ResourceFlavor | tolerations: [{key: a, tolerationSeconds: 1}] | spec.tolerations[0].tolerationSeconds:";

#[test]
fn a_refusal_names_the_field() -> Result<()> {
    shared(async |t| {
        for line in REFUSED.lines() {
            let [kind, spec, field] = line.split(" | ").collect::<Vec<_>>()[..] else {
                bail!("{line} has not three parts");
            };
            for version in ["v1beta1", "v1beta2"] {
                let outcome = t.create(&object(t, version, kind, spec)?).await;
                let message = refusal(outcome).context(line)?;
                let is_verdict = !message.contains("evaluating rule");
                assert!(message.contains(field) && is_verdict, "{line}: {message}");
            }
        }
        let local = |target| {
            object(
                t,
                "v1beta2",
                "LocalQueue",
                &format!("clusterQueue: {target}"),
            )
        };
        t.apply(&local("a")?).await?;
        assert!(refusal(t.apply(&local("b")?).await)?.contains("spec.clusterQueue:"));
        Ok(())
    })
}

#[test]
fn the_largest_queue_that_the_api_allows_is_accepted() -> Result<()> {
    shared(async |t| {
        let group = |g: usize| {
            let names: Vec<_> = (0..16).map(|r| format!("example.com/r{g}-{r}")).collect();
            let quota = |name| json!({"name": name, "nominalQuota": "2Gi", "lendingLimit": 1});
            let resources: Vec<_> = names.iter().map(quota).collect();
            let flavor = |f| json!({"name": format!("f{g}-{f}"), "resources": resources});
            json!({"coveredResources": names, "flavors": (0..16).map(flavor).collect::<Vec<_>>()})
        };
        let mut queue = t.kueue_object("ClusterQueue", "large");
        let groups: Vec<_> = (0..16).map(group).collect();
        queue["spec"] = json!({"cohortName": t.name("c"), "resourceGroups": groups});
        let stored = t.create(&queue).await?;
        assert_eq!(
            stored["spec"]["resourceGroups"],
            queue["spec"]["resourceGroups"]
        );
        Ok(())
    })
}

#[test]
fn an_unsupported_field_is_accepted_and_stops_its_queue() -> Result<()> {
    shared(async |t| {
        let checks = json!({"admissionChecksStrategy": {"admissionChecks": [{"name": "x"}]}});
        let queue = t.apply_queue(&Queue::new("a", 100).spec(checks)).await?;
        let inactive = |queue: &Value| condition(queue, "Active")["reason"] == "UnsupportedFeature";
        let queue = t
            .until_object(&queue, "the queue is inactive", inactive)
            .await?;
        let active = condition(&queue, "Active");
        assert_eq!(active["status"], "False");
        assert!(
            active["message"]
                .to_string()
                .contains("spec.admissionChecksStrategy")
        );
        Ok(())
    })
}
