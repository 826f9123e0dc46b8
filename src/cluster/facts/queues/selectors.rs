//! Kubernetes selectors, taints and tolerations in the engine's terms.

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use crate::api::{Name, Problem, names};
use crate::engine::selector::{Requirement, Selector, Taint, Test, Toleration};

pub fn selector(spec: &LabelSelector) -> Result<Selector, Problem> {
    let labels = (spec.match_labels.iter().flatten())
        .map(|(key, value)| requirement(key, "In", std::slice::from_ref(value)));
    let expressions = spec.match_expressions.iter().flatten().map(|expression| {
        let values = expression.values.as_deref().unwrap_or_default();
        requirement(&expression.key, &expression.operator, values)
    });
    (labels.chain(expressions).collect::<Result<_, _>>()).map(Selector)
}

/// The terms of a node affinity. The error continues a sentence that starts with the field's name.
pub fn node_terms(selector: Option<&core::NodeSelector>) -> Result<Vec<Selector>, Problem> {
    let term = |term: &core::NodeSelectorTerm| {
        let labels = (term.match_expressions.iter().flatten()).map(|test| (&*test.key, test));
        // The name is the only field that Kubernetes lets a term test.
        let fields = (term.match_fields.iter().flatten()).map(|test| (names::NODE_NAME_KEY, test));
        let requirements = labels.chain(fields).map(|(key, test)| {
            requirement(
                key,
                &test.operator,
                test.values.as_deref().unwrap_or_default(),
            )
        });
        requirements.collect::<Result<_, _>>().map(Selector)
    };
    let terms = selector
        .iter()
        .flat_map(|selector| &selector.node_selector_terms);
    terms.map(term).collect()
}

/// The error continues a sentence that starts with the field's name.
fn requirement(key: &str, operator: &str, values: &[String]) -> Result<Requirement, Problem> {
    let names = || values.iter().map(|value| value.as_str().into()).collect();
    let number = || match values {
        [value] => value.parse().ok(),
        _ => None,
    };
    let test = match operator {
        "In" => Some(Test::In(names())),
        "NotIn" => Some(Test::NotIn(names())),
        "Exists" => Some(Test::Exists),
        "DoesNotExist" => Some(Test::DoesNotExist),
        "Gt" => number().map(Test::GreaterThan),
        "Lt" => number().map(Test::LessThan),
        _ => None,
    };
    let test = test.ok_or_else(|| {
        Problem::new(
            format!("cannot test {key:.64} with \"{operator:.16}\""),
            "use In, NotIn, Exists or DoesNotExist, or Gt or Lt with one whole number",
        )
    })?;
    Ok(Requirement {
        key: key.into(),
        test,
    })
}

pub fn taint(spec: &core::Taint) -> Taint {
    Taint {
        key: spec.key.as_str().into(),
        value: text(&spec.value),
        effect: spec.effect.as_str().into(),
    }
}

pub fn toleration(spec: &core::Toleration) -> Toleration {
    Toleration {
        key: text(&spec.key),
        value: (spec.operator.as_deref() != Some("Exists")).then(|| text(&spec.value)),
        effect: text(&spec.effect),
        seconds: spec.toleration_seconds,
    }
}

fn text(field: &Option<String>) -> Name {
    field.as_deref().unwrap_or_default().into()
}
