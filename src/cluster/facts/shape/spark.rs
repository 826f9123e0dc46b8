//! The pod that Spark makes of a driver's or an executor's settings.

use serde_json::{Value, json};

use super::fields::Cursor;
use crate::api::Problem;

const DEFAULT_MIB: f64 = 1024.0;
const LEAST_OVERHEAD_MIB: f64 = 384.0;

pub fn template(set: &Cursor) -> Result<Value, Problem> {
    let value = |field| set.find(field).map(|place| place.value().clone());
    let memory = mebibytes(set, "memory")?.unwrap_or(DEFAULT_MIB);
    // Python and R live outside the JVM's heap.
    let is_jvm = set
        .holding(&["/spec/type=Python".into(), "/spec/type=R".into()])
        .is_none();
    let factor = set
        .text("/spec/memoryOverheadFactor")
        .ok()
        .and_then(|text| text.parse().ok());
    let factor: f64 = factor.unwrap_or(if is_jvm { 0.1 } else { 0.4 });
    let overhead =
        mebibytes(set, "memoryOverhead")?.unwrap_or((memory * factor).max(LEAST_OVERHEAD_MIB));
    let mut requests = json!({
        "cpu": value("coreRequest|cores").unwrap_or(json!(1)),
        "memory": format!("{}Mi", (memory + overhead).floor()),
    });
    if let Some((name, count)) = set.text("gpu/name").ok().zip(value("gpu/quantity")) {
        requests[name] = count;
    }
    let mut template = json!({"spec": {"restartPolicy": "Never", "containers": [{"resources": {"requests": requests}}]}});
    let patch = json!({
        "metadata": {"labels": value("labels"), "annotations": value("annotations")},
        "spec": {
            "nodeSelector": value("nodeSelector|/spec/nodeSelector"),
            "affinity": value("affinity"),
            "tolerations": value("tolerations"),
            "priorityClassName": value("priorityClassName"),
        },
    });
    json_patch::merge(&mut template, &patch);
    Ok(template)
}

/// The JVM's sizes, such as `512m`, are binary, and in MiB without a unit.
fn mebibytes(set: &Cursor, field: &str) -> Result<Option<f64>, Problem> {
    let Some(place) = set.find(field) else {
        return Ok(None);
    };
    let text = place
        .value()
        .as_str()
        .map_or_else(|| place.value().to_string(), str::to_ascii_lowercase);
    let (digits, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let power = match unit {
        "b" => Some(-2),
        "k" | "kb" => Some(-1),
        "" | "m" | "mb" => Some(0),
        "g" | "gb" => Some(1),
        "t" | "tb" => Some(2),
        _ => None,
    };
    let size = digits.parse::<u32>().ok().zip(power);
    let size = size.map(|(number, power)| f64::from(number) * 1024_f64.powi(power));
    size.map(Some)
        .ok_or_else(|| place.wrong("a size such as 512m or 4g"))
}
