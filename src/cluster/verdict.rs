//! What a failed write means. Wherever an `Err` is passed on, the write may have landed.

use crate::cluster::api_server::Failure;
use crate::engine::effects::Outcome;

/// Refusals that their status code does not show: a webhook may pick any code, one that cannot be
/// called gives 500, and a budget gives 429 like throttling or, if there are two, 500.
const REFUSALS: [&str; 5] = [
    "admission webhook \"",
    "failed calling webhook",
    "ValidatingAdmissionPolicy '",
    "disruption budget",
    "more than one PodDisruptionBudget",
];

pub fn plain(written: Result<(), Failure>) -> Result<Outcome, Failure> {
    let Err(failure) = written else {
        return Ok(Outcome::Done);
    };
    let Failure::Status { code, message, .. } = &failure else {
        return Err(failure);
    };
    match code {
        _ if REFUSALS.iter().any(|sign| message.contains(sign)) => {
            Ok(Outcome::Refused(message.clone()))
        }
        404 => Ok(Outcome::Gone),
        409 if message.contains("Precondition failed: UID") => Ok(Outcome::Gone),
        401 | 408 | 409 | 429 => Err(failure),
        400..500 => Ok(Outcome::Refused(message.clone())),
        _ => Err(failure),
    }
}

/// For a write that names a `resourceVersion`.
pub fn conditional(written: Result<(), Failure>) -> Result<Outcome, Failure> {
    plain(written).or_else(|failure| match failure.code() {
        Some(409) => Ok(Outcome::Stale),
        _ => Err(failure),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failed(code: u16, message: &str) -> Result<(), Failure> {
        let message = message.into();
        Err(Failure::Status {
            code,
            message,
            retry_after: None,
        })
    }

    #[test]
    fn a_refusal_is_known_by_its_words_whatever_the_code() {
        for (code, message) in [
            (
                500,
                r#"Internal error occurred: failed calling webhook "x""#,
            ),
            (500, "This pod has more than one PodDisruptionBudget"),
            (429, "it would violate the pod's disruption budget."),
            (409, r#"admission webhook "x" denied the request"#),
            (404, r#"admission webhook "x" denied the request"#),
            (403, "forbidden"),
        ] {
            let outcome = conditional(failed(code, message)).unwrap();
            assert_eq!(outcome, Outcome::Refused(message.into()));
        }
    }

    #[test]
    fn throttling_and_server_faults_settle_nothing() {
        for code in [401, 429, 500, 503, 504] {
            assert!(conditional(failed(code, "try again")).is_err(), "{code}");
        }
    }

    #[test]
    fn a_conflict_is_news_only_where_a_version_was_named() {
        let conflict = || failed(409, "the object has been modified");
        assert_eq!(conditional(conflict()).unwrap(), Outcome::Stale);
        assert!(plain(conflict()).is_err());
    }
}
