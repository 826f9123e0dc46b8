//! Bounds the warnings that one namespace's failing requests put in the log.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::HashMap;

const PERIOD: Duration = Duration::from_secs(60);
const LINES_PER_PERIOD: u32 = 30;

#[derive(Default)]
pub struct Complaints(Mutex<Option<(Instant, HashMap<String, u32>)>>);

impl Complaints {
    /// Whether the namespace may have one more line. The metrics count the rest.
    pub fn admit(&self, namespace: &str, now: Instant) -> bool {
        let mut period = self.0.lock().expect("a panic ends the process");
        period.take_if(|(start, _)| now >= *start + PERIOD);
        let (_, lines) = period.get_or_insert_with(|| (now, HashMap::default()));
        let written = lines.entry(namespace.into()).or_default();
        *written = written.saturating_add(1);
        *written <= LINES_PER_PERIOD
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_noisy_namespace_is_silenced_alone_and_for_a_while() {
        let (complaints, now) = (Complaints::default(), Instant::now());
        let admitted = (0..1000).filter(|_| complaints.admit("noisy", now));
        assert_eq!(admitted.count(), LINES_PER_PERIOD as usize);
        assert!(complaints.admit("quiet", now));
        assert!(complaints.admit("noisy", now + PERIOD));
    }
}
