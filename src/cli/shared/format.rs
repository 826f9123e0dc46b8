//! The `-o` flag. A field of JSON output is never renamed or removed; new ones may appear.

use std::io::{self, Write};

use serde::Serialize;

use super::page::Page;

const API_VERSION: &str = "cli.podgate.dev/v1";

/// A command's answer.
pub trait Answer: Serialize {
    const KIND: &str;

    fn render(&self, page: &mut Page);
}

#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Style,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Style {
    Text,
    Json,
    Yaml,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a, A> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(flatten)]
    answer: &'a A,
}

impl Format {
    pub const TEXT: Self = Self {
        output: Style::Text,
    };
    pub const JSON: Self = Self {
        output: Style::Json,
    };
    pub const YAML: Self = Self {
        output: Style::Yaml,
    };

    pub fn is_text(self) -> bool {
        self.output == Style::Text
    }

    pub fn encode<A: Answer>(self, answer: &A) -> anyhow::Result<String> {
        let envelope = Envelope {
            api_version: API_VERSION,
            kind: A::KIND,
            answer,
        };
        Ok(match self.output {
            Style::Json => serde_json::to_string_pretty(&envelope)? + "\n",
            Style::Yaml => format!("---\n{}", serde_saphyr::to_string(&envelope)?),
            Style::Text => {
                let mut page = Page::for_stdout();
                answer.render(&mut page);
                page.into_text()
            }
        })
    }

    pub fn print(self, answer: &impl Answer) -> anyhow::Result<()> {
        Ok(io::stdout().write_all(self.encode(answer)?.as_bytes())?)
    }
}
