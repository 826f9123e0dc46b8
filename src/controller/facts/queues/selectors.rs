//! Kubernetes selectors, taints and tolerations in the engine's terms.

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use crate::api::Name;
use crate::engine::selector::{Requirement, Selector, Taint, Test, Toleration};

pub fn selector(spec: &LabelSelector) -> Result<Selector, String> {
    let labels = (spec.match_labels.iter().flatten())
        .map(|(key, value)| requirement(key, "In", std::slice::from_ref(value)));
    let expressions = spec.match_expressions.iter().flatten().map(|expression| {
        let values = expression.values.as_deref().unwrap_or_default();
        requirement(&expression.key, &expression.operator, values)
    });
    (labels.chain(expressions).collect::<Result<_, _>>()).map(Selector)
}

/// The error continues a sentence that starts with the field's name.
pub fn requirement(key: &str, operator: &str, values: &[String]) -> Result<Requirement, String> {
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
        format!(
            "cannot test {key:.64} with \"{operator:.16}\"; \
             use In, NotIn, Exists or DoesNotExist, or Gt or Lt with one whole number"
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
