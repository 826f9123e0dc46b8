//! Durations as Kubernetes writes them: `90s`, `5m`, `1h30m`.

use std::time::Duration;

use jiff::SignedDuration;

const TEN_YEARS: u64 = 87_600 * 3600;

/// A parser for durations between two numbers of seconds.
pub fn within(least: u64, most: u64) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| {
        let parsed = match text {
            "0" => SignedDuration::ZERO,
            text => (text.parse()).map_err(|_| "write a duration such as 90s, 5m or 1h30m")?,
        };
        let (least, most) = (Duration::from_secs(least), Duration::from_secs(most));
        Duration::try_from(parsed)
            .ok()
            .filter(|duration| (least..=most).contains(duration))
            .ok_or_else(|| format!("write a duration from {} to {}", show(least), show(most)))
    }
}

pub fn at_least(seconds: u64) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    within(seconds, TEN_YEARS)
}

pub fn show(duration: Duration) -> String {
    let signed = SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX);
    format!("{signed:#}").replace(' ', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_needs_a_unit_and_must_be_in_range() {
        let parse = within(3, 7200);
        assert_eq!(parse("1h30m"), Ok(Duration::from_secs(5400)));
        assert!(parse("15").unwrap_err().contains("such as 90s"));
        for text in ["0", "-5s", "3h"] {
            assert_eq!(parse(text).unwrap_err(), "write a duration from 3s to 2h");
        }
    }
}
