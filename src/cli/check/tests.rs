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
