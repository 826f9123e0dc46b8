use schemars::JsonSchema;
use serde::Deserialize;

/// This kind has no spec: its fields are at the top level.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct WorkloadPriorityClass {
    /// Higher goes first, and may evict lower. The pod's own spec.priority is left as it is.
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    pub value: i32,
    /// A note for people on when to use this class.
    #[serde(rename = "description")]
    #[schemars(length(max = 2048))]
    _description: Option<String>,
}
