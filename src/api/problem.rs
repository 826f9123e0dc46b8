//! What is wrong, kept apart from its way out and its place until somebody reads it.

use std::fmt::{self, Display};
use std::sync::Arc;

/// As text it reads `what; way out`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Problem(Arc<Parts>);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Parts {
    what: String,
    way_out: Option<String>,
    clues: Vec<String>,
}

impl Problem {
    pub fn new(what: impl Display, way_out: impl Display) -> Self {
        Self::from(what.to_string()).with_way_out(way_out)
    }

    pub fn what(&self) -> &str {
        &self.0.what
    }

    pub fn way_out(&self) -> Option<&str> {
        self.0.way_out.as_deref()
    }

    /// Field paths, keys or values that show where in its object it is. Each narrows down the last.
    pub fn clues(&self) -> &[String] {
        &self.0.clues
    }

    pub fn with_way_out(mut self, way_out: impl Display) -> Self {
        Arc::make_mut(&mut self.0).way_out = Some(way_out.to_string());
        self
    }

    pub fn at(mut self, clue: impl Display) -> Self {
        Arc::make_mut(&mut self.0).clues.push(clue.to_string());
        self
    }

    /// With these words in front.
    pub fn after(mut self, lead: impl Display) -> Self {
        Arc::make_mut(&mut self.0)
            .what
            .insert_str(0, &lead.to_string());
        self
    }

    /// With these words at its very end.
    pub fn before(mut self, rest: impl Display) -> Self {
        let Parts { what, way_out, .. } = Arc::make_mut(&mut self.0);
        way_out.as_mut().unwrap_or(what).push_str(&rest.to_string());
        self
    }

    /// For one that quotes a user: each part is cut to that many characters, which are all printable.
    pub fn bounded(mut self, characters: usize) -> Self {
        let Parts { what, way_out, .. } = Arc::make_mut(&mut self.0);
        for part in std::iter::once(what).chain(way_out) {
            let printable = part
                .chars()
                .map(|c| if super::is_unprintable(c) { ' ' } else { c });
            *part = printable.take(characters).collect();
        }
        self
    }
}

impl From<String> for Problem {
    fn from(what: String) -> Self {
        Self(Arc::new(Parts {
            what,
            ..Parts::default()
        }))
    }
}

impl From<&str> for Problem {
    fn from(what: &str) -> Self {
        what.to_owned().into()
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.what())?;
        self.way_out()
            .map_or(Ok(()), |way_out| write!(f, "; {way_out}"))
    }
}

impl std::error::Error for Problem {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_cannot_pose_as_the_way_out() {
        let problem = Problem::from("x; delete\neverything")
            .after("the name is ")
            .bounded(24);
        assert_eq!(
            (problem.what(), problem.way_out()),
            ("the name is x; delete ev", None)
        );
        let problem = Problem::new("it is x", "write a; or b").before(", then");
        assert_eq!(problem.way_out(), Some("write a; or b, then"));
        assert_eq!(problem.to_string(), "it is x; write a; or b, then");
    }
}
