//! Reads the fields that a description names. Every error names the field and the way out.

use serde_json::Value;

use crate::api::{MAX_LIST_LEN, Problem};

/// Of any one count. Far more than a gang may have, since extras and lone pods count too.
const MAX_COUNT: u64 = 1_000_000;

/// One place in an object.
#[derive(Clone)]
pub struct Cursor<'a> {
    object: &'a Value,
    /// A JSON Pointer.
    at: String,
}

impl<'a> Cursor<'a> {
    pub fn new(object: &'a Value) -> Self {
        Self {
            object,
            at: String::new(),
        }
    }

    pub fn value(&self) -> &'a Value {
        self.object.pointer(&self.at).unwrap_or(&Value::Null)
    }

    /// As users write it, such as `spec.workerGroupSpecs.0.replicas`.
    pub fn name(&self) -> String {
        let name = self
            .at
            .trim_start_matches('/')
            .replace('/', ".")
            .replace("~1", "/");
        format!("{name:.200}")
    }

    fn go(&self, field: &str) -> Self {
        let at = match field.starts_with('/') {
            true => field.into(),
            false => format!("{}/{field}", self.at),
        };
        Self {
            object: self.object,
            at,
        }
    }

    /// The first of the alternatives that is present.
    pub fn find(&self, field: &str) -> Option<Self> {
        alternatives(field)
            .map(|one| self.go(one))
            .find(|place| !place.value().is_null())
    }

    pub fn text(&self, field: &str) -> Result<&'a str, Problem> {
        let place = self.find(field).ok_or_else(|| self.missing(field))?;
        place.value().as_str().ok_or_else(|| place.wrong("text"))
    }

    pub fn number(&self, field: Option<&str>) -> Result<Option<u32>, Problem> {
        for one in field.into_iter().flat_map(alternatives) {
            if let Ok(literal) = one.parse() {
                return Ok(Some(literal));
            }
            if let Some(place) = self.find(one) {
                let number = place
                    .value()
                    .as_u64()
                    .and_then(|number| number.try_into().ok());
                return number
                    .map(Some)
                    .ok_or_else(|| place.wrong("a whole number, 0 or more"));
            }
        }
        Ok(None)
    }

    pub fn check_count(&self, count: u64) -> Result<u32, Problem> {
        match count <= MAX_COUNT {
            true => Ok(count as u32),
            false => Err(Problem::new(
                format!("{} asks for {count} pods", self.name()),
                format!("ask for at most {MAX_COUNT}"),
            )),
        }
    }

    /// Where the first test that holds looks.
    pub fn holding(&self, tests: &[String]) -> Option<Self> {
        tests.iter().find_map(|test| {
            let (field, wanted) = test
                .split_once('=')
                .map_or((&**test, None), |parts| (parts.0, Some(parts.1)));
            self.find(field)
                .filter(|place| match (wanted, place.value()) {
                    (Some(wanted), Value::String(text)) => text == wanted,
                    (Some(wanted), value) => {
                        wanted.parse::<Value>().is_ok_and(|wanted| wanted == *value)
                    }
                    (None, value) => *value != false,
                })
        })
    }

    /// The entries of a list or a mapping, the latter with their keys.
    pub fn entries(&self) -> Result<Vec<(Option<&'a str>, Self)>, Problem> {
        let escaped = |key: &str| key.replace('~', "~0").replace('/', "~1");
        match self.value() {
            Value::Array(items) if items.len() <= MAX_LIST_LEN => Ok((0..items.len())
                .map(|index| (None, self.go(&index.to_string())))
                .collect()),
            Value::Object(map) if map.len() <= MAX_LIST_LEN => Ok(map
                .keys()
                .map(|key| (Some(&**key), self.go(&escaped(key))))
                .collect()),
            _ => Err(self.wrong(&format!(
                "a list or a mapping of up to {MAX_LIST_LEN} entries"
            ))),
        }
    }

    pub fn missing(&self, field: &str) -> Problem {
        let first = alternatives(field).next().unwrap_or_default();
        Problem::new(format!("{} is missing", self.go(first).name()), "add it")
    }

    pub fn wrong(&self, wanted: &str) -> Problem {
        Problem::new(
            format!("{} is {:.64}", self.name(), self.value().to_string()),
            format!("write {wanted}"),
        )
    }
}

fn alternatives(field: &str) -> impl Iterator<Item = &str> {
    field.split('|').map(str::trim)
}
