//! Prints each figure as soon as it is known.

use std::fmt::Display;
use std::time::Duration;

pub fn row(name: &str, value: impl Display) {
    println!("  {name:36} {value}");
}

pub fn seconds(time: Duration) -> String {
    format!("{:.2} s", time.as_secs_f64())
}

pub fn millis(time: Duration) -> String {
    format!("{:.2} ms", time.as_secs_f64() * 1e3)
}

pub fn mebibytes(kibibytes: u64) -> String {
    format!("{:.1} MiB", kibibytes as f64 / 1024.0)
}

pub fn against(time: Duration, floor: Duration) -> String {
    format!("({:.2} x floor)", time.div_duration_f64(floor))
}
