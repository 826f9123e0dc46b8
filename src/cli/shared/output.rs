//! How commands print and end. Write to standard output with `writeln!(..)?`, never `println!`,
//! which panics on a closed pipe.

use std::io::{self, Write};
use std::process::ExitCode;

pub fn exit_code(result: anyhow::Result<()>) -> ExitCode {
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            let lines: Vec<_> = format!("{error:#}").lines().map(printable).collect();
            // There is nowhere left to report a failure of this.
            drop(writeln!(io::stderr(), "error: {}", lines.join("\n")));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<io::Error>();
    error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Spells out control characters, so that text from a cluster cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match crate::api::is_unprintable(character) {
            true => safe.extend(character.escape_default()),
            false => safe.push(character),
        }
    }
    safe
}

/// On standard error, which may be closed.
pub fn warn(text: &str) {
    drop(writeln!(io::stderr(), "warning: {}", printable(text)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\né\u{202e}"), r"a\u{1b}[2J\né\u{202e}");
    }
}
