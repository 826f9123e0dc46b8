//! What the page's address asks for.

use foldhash::HashMap;
use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::shared::ObjectId;

const MAX_WORDS: usize = 16;

pub struct Query {
    /// In lower case. A row must hold them all.
    words: Vec<String>,
    parameters: HashMap<String, String>,
}

impl Query {
    pub fn parse(query: &str) -> Self {
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        let parameters: HashMap<_, _> = pairs.collect();
        let words = parameters.get("filter").into_iter();
        let words = words.flat_map(|filter| filter.split_whitespace().take(MAX_WORDS));
        Self {
            words: words.map(str::to_lowercase).collect(),
            parameters,
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.parameters
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// What the page is about. `None` for the overview.
    pub fn subject(&self) -> Option<ObjectId> {
        let named = |parameter, kind| Some(ObjectId::new(kind, "", self.get(parameter)?));
        named("queue", "ClusterQueue")
            .or_else(|| named("cohort", "Cohort"))
            .or_else(|| {
                let mut parts = self.get("workload")?.splitn(3, '/');
                let [namespace, kind, name] =
                    std::array::from_fn(|_| parts.next().unwrap_or_default());
                Some(ObjectId::new(kind, namespace, name))
            })
    }

    pub fn is_search(&self) -> bool {
        !self.words.is_empty()
    }

    pub fn matches(&self, text: impl FnOnce() -> String) -> bool {
        self.words.is_empty() || {
            let text = text().to_lowercase();
            self.words.iter().all(|word| text.contains(word))
        }
    }

    /// Only the rows that are shown go through `draw`.
    pub fn page<T, R: Serialize>(
        &self,
        list: &str,
        size: usize,
        rows: &[T],
        draw: impl FnMut(&T) -> R,
    ) -> Value {
        let asked = self.get(list).and_then(|page| page.parse().ok());
        let last = rows.len().saturating_sub(1) / size;
        let page = asked.map_or(0, |page: usize| page.min(last));
        let shown = rows.chunks(size).nth(page).unwrap_or_default();
        json!({"total": rows.len(), "page": page, "size": size, "rows": Vec::from_iter(shown.iter().map(draw))})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_into_pages() {
        let rows = Vec::from_iter(0..10_001);
        let page = |query: &str| Query::parse(query).page("waiting", 2, &rows, |row| *row);
        assert_eq!(page("waiting=1")["rows"], json!([2, 3]));
        assert_eq!(page("waiting=1")["total"], 10_001);
        assert_eq!(page("waiting=999999")["rows"], json!([10_000]));
        assert_eq!(page("waiting=-1&tree=3")["rows"], json!([0, 1]));
    }
}
