use super::*;

fn findings(text: &str) -> Findings {
    let sources = [Source::parse("mistakes.yaml", text, "team")];
    let (defaults, settings) = (Defaults::default(), Settings::default());
    Findings::new(check_files(&sources, Vec::new(), defaults, &settings))
}

#[test]
fn each_mistake_is_found_on_its_line() {
    let text = include_str!("fixtures/mistakes.yaml");
    let marked = (1..).zip(text.lines());
    let marked = marked.filter_map(|(n, line)| Some((Some(n), line.split_once(" # ")?.1.into())));
    let findings = findings(text).findings;
    let found = findings.iter().map(|f| (f.line, format!("{:?}", f.code)));
    assert_eq!(Vec::from_iter(found), Vec::<(_, String)>::from_iter(marked));
}

#[test]
fn an_unreadable_object_does_not_make_others_dangle() {
    let text = "
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: main, labels: {v: 1}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: q}, spec: {clusterQueue: main}}";
    assert_eq!(
        serde_json::json!(findings(text)),
        serde_json::json!({"errors": 1, "warnings": 0, "findings": [{
            "file": "mistakes.yaml",
            "line": 2,
            "severity": "Error",
            "code": "Unreadable",
            "message": "ClusterQueue main: invalid type: integer `1`, expected a string",
            "fix": "put the value in quotes",
        }]})
    );
}

#[test]
fn a_pod_that_must_borrow_and_may_not_be_preempted_never_fits() {
    let text = "
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: all}, spec: {resourceGroups: [
  {coveredResources: [cpu], flavors: [{name: any, resources: [{name: cpu, nominalQuota: 10}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: a}, spec: {
  cohortName: all, namespaceSelector: {}, resourceGroups: [
  {coveredResources: [cpu], flavors: [{name: any, resources: [{name: cpu, nominalQuota: 1}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default}, spec: {clusterQueue: a}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p, annotations: {podgate.dev/preemptible: 'false'}},
  spec: {containers: [{name: main, resources: {requests: {cpu: 2}}}]}}";
    let findings = findings(text).findings;
    let codes = Vec::from_iter(findings.iter().map(|found| format!("{:?}", found.code)));
    assert_eq!(codes, ["NeverFits"]);
    assert!(findings[0].message.contains("only the nominal quota"));
}

#[test]
fn a_queue_that_only_lends_needs_no_selector() {
    let queue = |name: &str, selector: &str| {
        format!("
---
{{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {{name: {name}}}, spec: {{
  cohortName: all, {selector} resourceGroups: [
  {{coveredResources: [cpu], flavors: [{{name: any, resources: [{{name: cpu, nominalQuota: 1}}]}}]}}]}}}}")
    };
    let others = "
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default}, spec: {clusterQueue: user}}";
    let with = |selector| {
        findings(&[others, &queue("lender", ""), &queue("user", selector)].concat()).findings
    };
    assert_eq!(with("namespaceSelector: {},"), []);
    assert_eq!(
        Vec::from_iter(with("").iter().map(|one| one.code)),
        [Code::NoNamespaceSelector]
    );
}

#[test]
fn a_weight_for_a_resource_that_no_queue_covers_is_named() {
    let text = "
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: a}, spec: {
  admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}, namespaceSelector: {}, resourceGroups: [
  {coveredResources: [cpu], flavors: [{name: any, resources: [{name: cpu, nominalQuota: 1}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default}, spec: {clusterQueue: a}}";
    let mut settings = Settings::default();
    settings.admission_sharing.weights = [("cpu", 1.0), ("gpu", 5.0)].into_iter().collect();
    let sources = [Source::parse("queues.yaml", text, "team")];
    let found = check_files(&sources, Vec::new(), Defaults::default(), &settings);
    let messages = Vec::from_iter(
        Findings::new(found)
            .findings
            .into_iter()
            .map(|one| one.message),
    );
    assert_eq!(
        messages,
        ["admissionFairSharing.resourceWeights names gpu, which no ClusterQueue covers"]
    );
}
