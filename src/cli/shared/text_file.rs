//! Reads a file however it was saved, up to a limit.

use std::io::Read;

use anyhow::ensure;

use crate::api::Problem;

/// Windows PowerShell saves redirected output as UTF-16.
pub fn read_text(input: impl Read, max_mib: u64) -> anyhow::Result<String> {
    let (mut bytes, limit) = (Vec::new(), max_mib << 20);
    input.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= limit,
        Problem::new(format!("the file is over {max_mib} MiB"), "split it")
    );
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !malformed,
        Problem::new(
            format!("the file is not valid {}", encoding.name()),
            "save it as UTF-8"
        )
    );
    Ok(text.into_owned())
}
