//! Text for a terminal, or the same in blocks for the dashboard. Whatever is put in is made printable here.

use std::fmt::Display;

use anstream::{AutoStream, ColorChoice};

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

use super::output::printable;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

#[derive(Default)]
pub struct Page {
    text: String,
    coloured: bool,
    /// In place of the text.
    blocks: Option<Vec<Block>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Block {
    Heading(String),
    Line(String),
    Table {
        header: Vec<String>,
        rows: Vec<Vec<String>>,
    },
}

/// A run of text whose parts may have different styles.
#[derive(Clone, Default)]
pub struct Cell(Vec<(Style, String)>);

impl Cell {
    pub fn styled(style: Style, text: impl Display) -> Self {
        Self::default().and(style, text)
    }

    pub fn and(mut self, style: Style, text: impl Display) -> Self {
        self.0.push((style, printable(&text.to_string())));
        self
    }

    pub fn then(self, text: impl Display) -> Self {
        self.and(Style::new(), text)
    }

    fn plain(&self) -> String {
        self.0.iter().map(|(_, text)| &**text).collect()
    }

    fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.chars().count()).sum()
    }
}

impl<T: Display> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::default().then(text)
    }
}

impl Page {
    pub fn for_stdout() -> Self {
        Self {
            text: String::new(),
            blocks: None,
            coloured: AutoStream::choice(&std::io::stdout()) != ColorChoice::Never,
        }
    }

    pub fn of_blocks() -> Self {
        Self {
            blocks: Some(Vec::new()),
            ..Self::default()
        }
    }

    pub fn into_blocks(self) -> Vec<Block> {
        self.blocks.unwrap_or_default()
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn line(&mut self, cell: impl Into<Cell>) {
        match &mut self.blocks {
            Some(blocks) => blocks.push(Block::Line(cell.into().plain())),
            None => self.table("", &[], vec![vec![cell.into()]]),
        }
    }

    /// An empty line, except at the top and after another.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn warn(&mut self, text: Option<&str>) {
        if let Some(text) = text {
            self.line(Cell::styled(BAD, "warning: ").then(text));
            self.gap();
        }
    }

    pub fn heading(&mut self, text: impl Display) {
        if let Some(blocks) = &mut self.blocks {
            return blocks.push(Block::Heading(Cell::from(text).plain()));
        }
        self.gap();
        self.line(Cell::styled(BOLD, text));
    }

    /// A column with nothing in it is left out.
    pub fn table(&mut self, indent: &str, header: &[&str], mut rows: Vec<Vec<Cell>>) {
        let width = |rows: &[Vec<Cell>], column: usize| {
            let cells = rows.iter().filter_map(|row| row.get(column));
            cells.map(Cell::width).max().unwrap_or(0)
        };
        let count = rows.iter().map(Vec::len).max().unwrap_or(0);
        let columns: Vec<_> = (0..count).filter(|c| width(&rows, *c) > 0).collect();
        if let Some(blocks) = &mut self.blocks {
            let cells = |row: &Vec<Cell>| {
                columns
                    .iter()
                    .map(|c| row.get(*c).map(Cell::plain).unwrap_or_default())
                    .collect()
            };
            return blocks.extend((!rows.is_empty()).then(|| {
                Block::Table {
                    header: columns
                        .iter()
                        .filter_map(|c| Some(header.get(*c)?.to_string()))
                        .collect(),
                    rows: rows.iter().map(cells).collect(),
                }
            }));
        }
        if !header.is_empty() && !rows.is_empty() {
            rows.insert(0, header.iter().map(|h| Cell::styled(DIM, h)).collect());
        }
        let columns: Vec<_> = columns.iter().map(|c| (*c, width(&rows, *c))).collect();
        for row in &rows {
            let mut line = indent.to_owned();
            for (cell, width) in columns.iter().filter_map(|(c, w)| Some((row.get(*c)?, w))) {
                for (style, text) in &cell.0 {
                    match self.coloured && !text.is_empty() {
                        true => line += &format!("{style}{text}{style:#}"),
                        false => line += text,
                    }
                }
                line += &" ".repeat(width - cell.width() + 2);
            }
            self.text += line.trim_end();
            self.text.push('\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_the_colours_and_control_characters() {
        let mut page = Page {
            coloured: true,
            ..Page::default()
        };
        let rows = vec![
            vec![Cell::styled(BOLD, "é"), "".into(), "x".into()],
            vec!["a\n".into(), "".into(), "y".into()],
        ];
        page.table("", &[], rows);
        assert_eq!(page.into_text(), "\x1b[1mé\x1b[0m    x\na\\n  y\n");
    }
}
